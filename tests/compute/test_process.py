"""polars' threads, each case in a process of its own."""

import os
import subprocess
import sys

import pytest

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")

IN_A_CHILD = """
import os, signal, sys
import numpy as np, rarefind

def in_a_child(call):
    '''What becomes of a call in a forked child.'''
    if os.fork() == 0:
        signal.alarm(60)
        try:
            eval(call)
        except rarefind.InputError as error:
            os._exit(1 if "spawn" in str(error) else 2)
        except BaseException:
            os._exit(2)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    return {0: "works", 1: "names spawn", 2: "fails"}.get(status, "hangs")

X = np.random.default_rng(0).normal(size=(50, 3))
X[:5] += 5
y = ["rare"] * 5 + ["usual"] * 45
"""


def run(code, cwd=None, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=inherited | environment, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(
    ("environment", "expected"),
    [({"RAREFIND_THREADS": "7"}, "7"), ({"RAREFIND_THREADS": "7", "POLARS_MAX_THREADS": "5"}, "5")],
)
def test_the_thread_setting_reaches_polars_unless_it_has_its_own(environment, expected):
    assert run("import rarefind, polars; print(polars.thread_pool_size())", **environment) == expected


def test_a_bad_thread_setting_is_named_by_work_and_not_by_the_import():
    code = """
from rarefind.compute.blocks import InputError, thread_count
try:
    thread_count()
except InputError as error:
    print(error)
"""
    assert "RAREFIND_THREADS must be a whole number" in run(code, RAREFIND_THREADS="many")


@needs_fork
def test_a_child_works_if_its_parent_only_imported_polars():
    code = "import polars\nrarefind.make_payments\nprint(in_a_child('rarefind.make_payments(2000)'))"
    assert run(IN_A_CHILD + code) == "works"


@needs_fork
def test_no_public_call_hangs_in_the_child_of_a_process_that_used_polars(tmp_path):
    code = """
import polars as pl
frame = pl.DataFrame(X, schema=["a", "b", "c"])
frame.write_csv("table.csv")
detector = rarefind.RareDetector().fit(frame, y)
detector.save("detector.model")
discovery = rarefind.Discovery(frame)
discovery.ask()
discovery.tell(0, "rare")
discovery.tell(9, "usual")
for call in [
    "rarefind.RareDetector().fit(X, y)",
    "detector.assess(frame)",
    "detector.predict(frame)",
    "detector.novelty(frame)",
    "detector.save('again.model')",
    "rarefind.load('detector.model')",
    "list(rarefind.score_file(detector, 'table.csv'))",
    "rarefind.read_table('table.csv')",
    "rarefind.make_payments(2000)",
    "rarefind.simulate(X, y)",
    "rarefind.Discovery(X)",
    "discovery.ask()",
    "discovery.tell(1, 'rare')",
    "discovery.classes",
    "discovery.explain(3)",
    "rarefind.SEDER().fit(frame)",
    "rarefind.ME2Classifier().fit(frame, y)",
    "rarefind.ME2Classifier().fit(X, pl.Series(y))",
    "rarefind.max_excluding_ellipsoid(X[0], frame, bound=1, mu=1, lam=1)",
]:
    outcome = in_a_child(call)
    if outcome not in ("works", "names spawn"):
        print(call, outcome)
print(in_a_child("rarefind.ME2Classifier().fit(X, y)"))
"""
    assert run(IN_A_CHILD + code, cwd=tmp_path) == "works"
