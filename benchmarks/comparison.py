"""Run the same parts on this checkout's source and on another's, in turns, and print the ratios of their figures."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import geometric_mean, markdown

ROOT = Path(__file__).parents[1]
N_ROUNDS = 2  # the better of two drops a round in which kernels were compiled or the machine was busy


def tables_from(checkout, names, settings):
    """The numeric columns of each table, from a new process that imports rarefind from `checkout`."""
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "tables.pickle"
        command = [sys.executable, "-m", "benchmarks", *names, "--size", settings.size, "--save", saved]
        if settings.data:
            command += ["--data", settings.data.resolve()]
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve() / "src")}
        subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL, check=True)
        return [table.select_dtypes("number") for table in pickle.loads(saved.read_bytes())]


def smallest(rounds):
    return [np.minimum.reduce([table.to_numpy(float) for table in tables]) for tables in zip(*rounds, strict=True)]


def compare(names, settings, other):
    if not (other / "src/rarefind").is_dir():
        sys.exit(f"{other} is not a checkout of rarefind")  # Python would fall back on the installed package
    ours = []
    theirs = []
    for _ in range(N_ROUNDS):
        ours.append(tables_from(ROOT, names, settings))
        theirs.append(tables_from(other, names, settings))
    print(f"Figures here over those of {other}, each the smallest of {N_ROUNDS} runs. Above 1, a time is longer.\n")
    for table, here, there in zip(ours[0], smallest(ours), smallest(theirs), strict=True):
        ratios = table.astype(float)
        ratios[:] = here / there
        ratios["geometric mean"] = geometric_mean(ratios, axis=1)
        print(markdown(ratios))
