"""Databases and scientific formats beside their own libraries, and sparse counts."""

import runpy
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import anndata
import deltalake
import duckdb
import flowio
import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse as sp
from adbc_driver_postgresql import dbapi
from astropy.table import Table
from sklearn.decomposition import PCA

import rarefind
from benchmarks.generated_counts import RARE_SHARES, cell_counts
from benchmarks.harness import (
    cpu_seconds,
    geometric_mean,
    in_new_process,
    peak_gigabytes,
    run_command,
    scratch_folder,
    table_of,
)

POSTGRESQL = runpy.run_path(str(Path(__file__).parents[2] / "tests/postgresql.py"))
QUERY = "SELECT * FROM readings"
MOST_QUESTIONS = 100
RARE_TYPES = [f"rare {j}" for j in range(len(RARE_SHARES))]


def readings(n_rows):
    """An id, a category, two counts and eight measurements."""
    rng = np.random.default_rng(0)
    columns = {"name": "J" + pl.Series(rng.permutation(n_rows)).cast(pl.String), "band": rng.choice([*"ugriz"], n_rows)}
    columns |= {f"n{j}": rng.integers(1000, size=n_rows) for j in range(2)}
    return pl.DataFrame(columns | {f"x{j}": rng.normal(size=n_rows) for j in range(8)})


def beside(source, n_rows, library):
    """`library` reads the same source into a frame, or into the library's own kind of table."""
    ours = cpu_seconds(rarefind.read_table, source)
    theirs = cpu_seconds(library)
    return {"rows": f"{n_rows:,}", "read_table": ours, "its library": theirs, "ratio": ours / theirs}


def fetched(connect):
    with closing(connect()) as connection:
        return pl.read_database(QUERY, connection)


def databases(settings):
    """Processor seconds to read a table, beside polars' `read_database` on the same driver, or its `read_delta`."""
    frame = readings(settings.rows(1_000_000))
    times = {}
    with scratch_folder() as folder:
        fewer = frame.head(settings.rows(200_000))
        with closing(sqlite3.connect(folder / "t.sqlite")) as connection:
            fewer.to_pandas().to_sql("readings", connection, index=False)
        times["SQLite"] = beside(
            folder / "t.sqlite", len(fewer), lambda: fetched(lambda: sqlite3.connect(folder / "t.sqlite"))
        )
        with duckdb.connect(folder / "t.duckdb") as connection:
            connection.from_arrow(frame.to_arrow()).create("readings")
        times["DuckDB"] = beside(
            folder / "t.duckdb",
            len(frame),
            lambda: fetched(lambda: duckdb.connect(folder / "t.duckdb", read_only=True)),
        )
        deltalake.write_deltalake(folder / "delta", frame.to_arrow())
        times["Delta"] = beside(folder / "delta", len(frame), lambda: pl.read_delta(folder / "delta"))
    if POSTGRESQL["programs"]():
        with POSTGRESQL["running"]() as address:
            with dbapi.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
                cursor.adbc_ingest("readings", frame.to_arrow())
            times["PostgreSQL"] = beside(address, len(frame), lambda: fetched(lambda: dbapi.connect(address)))
    yield table_of(times, "processor seconds")


def write_h5ad(path, counts):
    data = anndata.AnnData(sp.csr_matrix(counts))
    data.obs_names = pd.Index([f"cell{j}" for j in range(counts.shape[0])], dtype=object)
    data.var_names = pd.Index([f"gene{j}" for j in range(counts.shape[1])], dtype=object)
    data.write_h5ad(path)


def science(settings):
    """Processor seconds to read a file, beside `Table.read(...).to_pandas()`, FlowIO's `as_array` and `read_h5ad`."""
    times = {}
    with scratch_folder() as folder:
        for layout, full in {"fits": 1_000_000, "ascii.ecsv": 50_000, "votable": 20_000, "ipac": 20_000}.items():
            path = folder / layout
            n_rows = settings.rows(full)
            Table({c.name: np.array(c.to_list()) for c in readings(n_rows)}).write(str(path), format=layout)
            times[layout] = beside(path, n_rows, lambda p=str(path), f=layout: Table.read(p, format=f).to_pandas())
        events = np.random.default_rng(0).normal(size=(settings.rows(500_000), 20))
        with (folder / "fcs").open("wb") as file:
            flowio.create_fcs(file, events.ravel().tolist(), [f"FL{j}" for j in range(20)])
        times["fcs"] = beside(folder / "fcs", len(events), lambda: flowio.FlowData(str(folder / "fcs")).as_array())
        counts, _ = cell_counts(np.random.default_rng(0), settings.rows(20_000), settings.count(30_000, tiny=300))
        write_h5ad(folder / "t.h5ad", counts)
        times["h5ad"] = beside(folder / "t.h5ad", counts.shape[0], lambda: anndata.read_h5ad(folder / "t.h5ad"))
    yield table_of(times, "processor seconds")


def usual_components(counts):
    """The usual recipe: log counts per 10,000, the 2,000 most dispersed genes by bin, scaled, and 50 components."""
    logs = (sp.diags_array(1e4 / counts.sum(axis=1)) @ counts)[:, counts.sum(axis=0) > 0]
    means = logs.mean(axis=0)
    dispersions = pd.Series(np.log(logs.power(2).mean(axis=0) / means - means))
    bins = dispersions.groupby(pd.cut(np.log1p(means), 20), observed=True)
    genes = ((dispersions - bins.transform("mean")) / bins.transform("std")).nlargest(2000).index
    chosen = logs[:, genes].log1p().toarray()
    return PCA(50, random_state=0).fit_transform(np.minimum((chosen - chosen.mean(axis=0)) / chosen.std(axis=0), 10))


def questions_to_find(table, types, budget):
    discovery = rarefind.Discovery(table)
    found_at = {}
    for question in range(1, budget + 1):
        [row] = discovery.ask()
        discovery.tell(row, str(types[row]))
        found_at.setdefault(types[row], question)
        if found_at.keys() >= set(RARE_TYPES):
            break
    return [found_at.get(name, budget) for name in RARE_TYPES]


def rare_cells(settings):
    """Questions until each of five rare types (0.1% to 0.5% of the cells) is found; 100 if it is not.

    The figures are geometric means over the types and three seeds, none of which the design was chosen on. The peer is
    the same discovery on the 50 principal components of the usual recipe.
    """
    budget = settings.count(MOST_QUESTIONS, tiny=3)
    rows = {}
    for n_markers in settings.some([20, 10]):
        found = {"sparse counts": [], "usual components": []}
        for seed in range(10, 10 + settings.count(3)):
            shape = settings.rows(10_000), settings.count(10_000, tiny=300)
            counts, types = cell_counts(np.random.default_rng(seed), *shape, depth=2000, n_markers=n_markers)
            found["sparse counts"] += questions_to_find(counts, types, budget)
            found["usual components"] += questions_to_find(usual_components(counts), types, budget)
        rows[f"{n_markers} markers"] = {name: geometric_mean(questions) for name, questions in found.items()}
        rows[f"{n_markers} markers"]["random order, expected"] = geometric_mean(1 / np.array(RARE_SHARES))
    yield table_of(rows, "questions")


def first_question(path, types):
    counts = sp.load_npz(path)
    start = time.perf_counter()
    discovery = rarefind.Discovery(counts)
    discovery.ask()
    cost = {"seconds": time.perf_counter() - start, "processor seconds": time.process_time()}
    asked = []
    for _ in range(20):
        [row] = discovery.ask()
        discovery.tell(row, str(types[row]))
        asked.append(types[row])
    return cost | {"peak GB": peak_gigabytes(), "rare types in 20 questions": len(set(asked) & set(RARE_TYPES))}


def large_counts(settings):
    """From 100,000 cells by 30,000 genes to the first question. Peak memory includes the caller's own matrix."""
    counts, types = cell_counts(np.random.default_rng(10), settings.rows(100_000), settings.count(30_000, tiny=300))
    title = f"{counts.shape[0]:,} × {counts.shape[1]:,}, {counts.nnz:,} entries"
    with scratch_folder() as folder:
        sp.save_npz(folder / "counts.npz", counts, compressed=False)
        write_h5ad(folder / "counts.h5ad", counts)
        del counts
        rows = {"Discovery(matrix)": in_new_process(first_question, folder / "counts.npz", types)}
        cost = run_command("next", folder / "counts.h5ad")
    rows["rarefind next counts.h5ad"] = dict(zip(("seconds", "processor seconds", "peak GB"), cost, strict=True))
    yield table_of(rows, title)


PARTS = [databases, science, rare_cells, large_counts]
