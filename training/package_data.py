"""Read the public tables that pip packages ship, without importing those packages."""

import io
from importlib.util import find_spec
from pathlib import Path

import pandas as pd


def data_file(package, name):
    spec = find_spec(package)
    if spec is None:
        raise SystemExit(f"{package} is missing; run: pip install --no-deps --group tables")
    return Path(spec.origin).parent / name


def read_delimited(package, name, *, separator=","):
    """A table with columns c0, c1 and so on. The declarations and comments of KEEL and ARFF files are left out."""
    text = data_file(package, f"data/{name}").read_text(encoding="latin1")
    lines = [line for line in text.splitlines() if line.strip() and line[0] not in "@%"]
    frame = pd.read_csv(
        io.StringIO("\n".join(lines)),
        sep=separator,
        header=0 if name.endswith(".csv") else None,
        na_values="?",
        skipinitialspace=True,
        low_memory=False,
    )
    frame.columns = [f"c{j}" for j in range(frame.shape[1])]
    return frame
