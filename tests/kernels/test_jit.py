"""Compilation, the cache, threads and fork, each in a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rarefind

GROUP_ROWS = """
import contextlib, numpy as np
from rarefind.compute.progress import listening
from rarefind.neighbors.duplicates import distinct_rows

def announce(description, total):
    print(description)
    return contextlib.nullcontext(lambda steps: None)

with listening(announce):
    print(len(distinct_rows(np.arange(10**6).reshape(-1, 2) % 6)[0]), "groups")
"""

FIT = """
import numpy as np, rarefind
X = np.random.default_rng(0).normal(size=(4000, 3))

def fit(_=None):
    with rarefind.resources(threads=2):
        return rarefind.SEDER().fit(X).log_scores_.tobytes()
"""


def run(code, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment = (inherited if "PYTHONPATH" in environment else os.environ) | {
        k: str(v) for k, v in environment.items()
    }
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def package(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(rarefind.__file__).parent, tmp_path / "rarefind", ignore=ignore)


def test_compiling_is_announced_once_and_again_only_when_a_callee_changes(package):
    assert run(GROUP_ROWS, PYTHONPATH=package.parent).count("Compiling") == 1
    assert run(GROUP_ROWS, PYTHONPATH=package.parent) == "3 groups\n"
    with (package / "kernels" / "simd" / "intrinsics.py").open("a") as callee:
        callee.write("# changed\n")
    assert "Compiling" in run(GROUP_ROWS, PYTHONPATH=package.parent)


def test_stored_code_runs_without_the_compiler():
    code = """
import sys, rarefind
payments = rarefind.make_payments(3000)
kinds = payments.drop_in_place("kind")
scored = rarefind.RareDetector().fit(payments, kinds).assess(payments)
print(rarefind.Discovery(payments).ask(3), scored.hash_rows().sum())
print("numba.np.arraymath" in sys.modules)
"""
    first = run(code).splitlines()
    assert run(code).splitlines() == [first[0], "False"]


def test_an_install_with_nowhere_to_cache_works(package):
    # A file where a folder should be stops even root, whom permissions do not.
    blocked = package / "kernels" / "__pycache__"
    blocked.touch()
    assert run(GROUP_ROWS, PYTHONPATH=package.parent, HOME=blocked, XDG_CACHE_HOME=blocked).endswith("3 groups\n")
    assert not list(package.rglob("*.nbi"))


def test_importing_compiles_nothing_and_a_small_seder_only_its_bandwidths_kernels(tmp_path):
    run("from rarefind import SEDER", NUMBA_CACHE_DIR=tmp_path)
    assert not list(tmp_path.rglob("*.nbi"))
    code = """
import numpy as np, rarefind
X = np.random.default_rng(0).normal(size=(400, 8))
rarefind.SEDER().fit(X).score_samples(X)
"""
    run(code, NUMBA_CACHE_DIR=tmp_path)
    assert {path.name.partition(".")[0] for path in tmp_path.rglob("*.nbi")} == {"binned"}


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
def test_fits_agree_side_by_side_and_across_a_fork():
    code = """
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(3) as threads:
    fits = list(threads.map(fit, range(3)))
with multiprocessing.get_context("fork").Pool(1) as children:
    fits += children.map(fit, [0])
print(len({*fits, fit()}))
"""
    assert run(FIT + code, NUMBA_THREADING_LAYER="workqueue") == "1\n"


@pytest.mark.skipif(sys.platform == "win32", reason="sends itself a signal")
def test_an_interrupt_ends_a_fit_and_the_next_one_is_unharmed():
    code = """
import contextlib, signal, threading
from rarefind.compute.progress import listening

def interrupt(description, total):
    scoring = description == "Scoring rows"
    return contextlib.nullcontext(lambda steps: scoring and signal.raise_signal(signal.SIGINT))

signal.signal(signal.SIGINT, signal.default_int_handler)
before = fit()
try:
    with listening(interrupt), rarefind.resources(threads=2):
        rarefind.SEDER(3.0).fit(np.random.default_rng(1).normal(size=(50_000, 2)))
except KeyboardInterrupt:
    print(threading.active_count(), fit() == before)
"""
    assert run(FIT + code) == "1 True\n"
