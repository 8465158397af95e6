"""Reading beside polars and pandas, and encoding beside scikit-learn's ColumnTransformer."""

import numpy as np
import pandas as pd
import polars as pl

import rarefind
from benchmarks.generated_tables import categories, mostly_missing, numbers, orders
from benchmarks.harness import scratch_folder, seconds, table_of
from benchmarks.peers import column_transformer


def tables(settings):
    rng = np.random.default_rng(0)
    frames = {
        "tall": numbers(rng, settings.rows(700_000), 20),
        "wide": numbers(rng, 1000, settings.count(10_000, tiny=100)),
        "categorical": categories(rng, settings.rows(600_000), 20, 8),
        "many-valued": categories(rng, settings.rows(500_000), 4, 100_000),
        "mostly missing": mostly_missing(rng, settings.rows(200_000)),
        "ids and dates": orders(rng, settings.rows(1_500_000)),
        "small": orders(rng, settings.rows(5000)),
    }
    return {f"{name}, {frame.height:,} × {frame.width:,}": frame for name, frame in frames.items()}


def reading_seconds(frame):
    with scratch_folder() as folder:
        path = folder / "table.csv"
        frame.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
        return {
            "read_table": seconds(rarefind.read_table, path, repeats=2),
            "polars": seconds(pl.read_csv, path, repeats=2),
            "polars, with dates": seconds(pl.read_csv, path, try_parse_dates=True, repeats=2),
            "pandas": seconds(pd.read_csv, path, repeats=2),
        }


def csv(settings):
    """Read a clean CSV file. `read_table` also checks each row's width, keeps padded ids and types dates."""
    yield table_of({name: reading_seconds(frame) for name, frame in tables(settings).items()}, "seconds")


def encode(frame):
    """The public way to the encoded matrix. It also finds the distinct rows, and asks a trivial question."""
    rarefind.Discovery(frame, strategy="farthest").ask()


def encoding(settings):
    """From a frame to a matrix. The peer is told to drop ids and dates; rarefind guesses, and uses the dates."""
    results = {
        name: {
            "rarefind": seconds(encode, frame, repeats=2),
            "ColumnTransformer": seconds(column_transformer().fit_transform, frame.to_pandas()),
        }
        for name, frame in tables(settings).items()
    }
    yield table_of(results, "seconds")


PARTS = [csv, encoding]
