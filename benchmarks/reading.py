"""Time reading beside polars and pandas, and encoding beside scikit-learn's ColumnTransformer.

Usage: python benchmarks/reading.py DATA [--only read encode row whole] [--scale 1]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import best_seconds, data_parser, print_table
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, RobustScaler

from rarefind.encoding.encoder import Encoder
from rarefind.frames.keys import row_keys
from rarefind.reading.table import load_table, read_table

# Run in a process of its own, which has loaded none of the peers. Linux only: the usual peak counts the parent's too.
WHOLE_JOB = """
import pathlib, re, sys, time
from rarefind.encoding.encoder import Encoder
from rarefind.reading.table import read_table
start = time.perf_counter()
frame = read_table(sys.argv[1])
encoder = Encoder(ignore="label").fit(frame)
encoder.transform(frame, rows=encoder.distinct_rows(frame)[0])
peak = int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) / 1024
print(f"kddcup from its file to the matrix of distinct rows: {time.perf_counter() - start:.2f} s, {peak:.0f} MiB")
"""


def numbers(rng, n_rows, n_columns):
    return pl.from_numpy(rng.lognormal(size=(n_rows, n_columns)).round(4))


def categories(rng, n_rows, n_columns, n_values):
    names = pl.Series([f"value {i}" for i in range(n_values)])
    return pl.DataFrame({f"c{j}": names.gather(rng.zipf(1.3, n_rows) % n_values) for j in range(n_columns)})


def orders(rng, n_rows):
    return pl.DataFrame(
        {
            "order_id": "A" + pl.Series(rng.permutation(n_rows)).cast(pl.String),
            "placed": np.datetime64("2024-01-01", "ms") + rng.integers(0, 3 * 10**7, n_rows) * 1000,
            "amount": rng.lognormal(5, 2, n_rows).round(2),
            "items": rng.poisson(3, n_rows),
            "paid": rng.random(n_rows) < 0.9,
            "note": rng.choice(["", "late, again", "gift", "call first"], n_rows),
            **categories(rng, n_rows, 2, 12).to_dict(),
        }
    ).with_columns(pl.col("note").replace("", None))


def tables(data, scale):
    rng = np.random.default_rng(0)
    n = int(100_000 * scale)
    yield "tall", numbers(rng, 7 * n, 20)
    yield "wide", numbers(rng, n // 100, 10_000)
    yield "all categorical", categories(rng, 6 * n, 20, 8)
    yield "many values", categories(rng, 5 * n, 4, 100_000)
    yield "mostly missing", numbers(rng, 2 * n, 50).select(pl.when(pl.all() > 3.6).then(pl.all()))
    yield "mostly duplicates (kddcup)", read_table(data / "large" / "kddcup99_10pct.csv.gz").drop("label")
    yield "orders with ids and dates", orders(rng, 15 * n)
    yield "small", orders(rng, 5_000)


def column_transformer():
    """The nearest equivalent: medians, gap indicators, robust scales, and one-hot blocks of bounded width."""
    scaled = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), RobustScaler())
    one_hot = OneHotEncoder(max_categories=100, handle_unknown="ignore", sparse_output=False, dtype=np.float32)
    parts = [
        ("numbers", scaled, make_column_selector(dtype_include="number")),
        ("categories", one_hot, make_column_selector("^(?!order_id)", dtype_exclude=["number", "datetime"])),
    ]
    return ColumnTransformer(parts, sparse_threshold=0)


def time_reading(frame):
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(path := Path(folder) / "table.csv", datetime_format="%Y-%m-%d %H:%M:%S")
        return {
            "MB": path.stat().st_size / 1e6,
            "read_table": best_seconds(lambda: load_table(path), 2),
            "polars": best_seconds(lambda: pl.read_csv(path), 2),
            "polars, with dates": best_seconds(lambda: pl.read_csv(path, try_parse_dates=True), 1),
            "pandas": best_seconds(lambda: pd.read_csv(path), 1),
            "row keys": best_seconds(lambda: row_keys(frame), 1),
        }


def time_encoding(frame):
    as_pandas = frame.to_pandas()
    return {
        "Encoder, polars": best_seconds(lambda: Encoder().fit_transform(frame), 2),
        "Encoder, pandas": best_seconds(lambda: Encoder().fit_transform(as_pandas), 1),
        "ColumnTransformer": best_seconds(lambda: column_transformer().fit_transform(as_pandas), 1),
    }


def time_one_row():
    rng = np.random.default_rng(0)
    plain = numbers(rng, 2_000, 40)
    mixed = pl.concat([plain[:, :32], orders(rng, 2_000)], how="horizontal")
    cases = {"NumPy": plain.to_numpy(), "polars": mixed, "pandas": mixed.to_pandas()}
    fitted = {name: (Encoder().fit(table), table[:1]) for name, table in cases.items()}
    fitted["ColumnTransformer, pandas"] = column_transformer().fit(cases["pandas"]), cases["pandas"][:1]
    return {name: 1e3 * best_seconds(lambda e=e, row=row: e.transform(row), 200) for name, (e, row) in fitted.items()}


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--only", nargs="+", default=["read", "encode", "row", "whole"])
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows of the generated tables")
    arguments = parser.parse_args()
    for part, measure in (("read", time_reading), ("encode", time_encoding)):
        if part in arguments.only:
            seconds = {
                f"{name}, {frame.height:,} × {frame.width:,}": measure(frame)
                for name, frame in tables(arguments.data, arguments.scale)
            }
            print_table(pd.DataFrame(seconds).T.rename_axis(f"{part}, seconds"))
    if "row" in arguments.only:
        print_table(pd.Series(time_one_row(), name="ms").rename_axis("one row of 40 columns").to_frame())
    if "whole" in arguments.only:
        subprocess.run(
            [sys.executable, "-c", WHOLE_JOB, arguments.data / "large" / "kddcup99_10pct.csv.gz"], check=True
        )


if __name__ == "__main__":
    main()
