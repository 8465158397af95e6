"""The same work on threads and on a local Dask cluster of as many one-thread processes."""

import filecmp
import time
from contextlib import contextmanager

import numpy as np
import polars as pl
from distributed import Client, LocalCluster

import rarefind
from benchmarks.generated_tables import compact_classes
from benchmarks.harness import run_command, scratch_folder, seconds, table_of

FILE_ROWS = 250_000
JOBS = {
    "SEDER on 5 columns": lambda X, y: rarefind.SEDER().fit(X[:, :5]).log_scores_,
    "ME2Classifier, fit and score": lambda X, y: rarefind.ME2Classifier().fit(X, y).predict_proba(X),
}


@contextmanager
def local_client():
    cluster = LocalCluster(threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster) as client:
        yield client


def estimators(settings):
    """Seconds on 200,000 generated rows. On the same cores, the difference is the cluster's overhead."""
    X, y = compact_classes(settings.rows(200_000), 0)
    results = {}
    with local_client() as client:
        for name, job in JOBS.items():
            expected = job(X, y)  # also loads the kernels
            results[name] = {"threads": seconds(job, X, y)}
            with rarefind.resources(client=client):
                np.testing.assert_array_equal(job(X, y), expected)
                results[name]["cluster"] = seconds(job, X, y)
    yield table_of(results, "seconds")


def worker_seconds(client):
    return sum(client.run(time.process_time).values())


def score_costs(client, model, parts, output, *options):
    before = worker_seconds(client)
    cost = run_command("score", model, parts, "-o", output, *options)
    return cost._asdict() | {"workers' cpu_seconds": worker_seconds(client) - before}


def score(settings):
    """`rarefind score` on Parquet folders of 20 numeric columns. Processor time and memory are the command's own."""
    file_rows = settings.rows(FILE_ROWS)
    results = {}
    with local_client() as client, scratch_folder() as folder:
        model = folder / "model"
        X, y = compact_classes(settings.rows(50_000), 0)
        rarefind.RareDetector().fit(pl.from_numpy(X), y).save(model)
        parts = folder / "parts"
        parts.mkdir()
        for n_files in settings.some([2, 12]):
            for index in range(n_files):
                X, _ = compact_classes(file_rows, index + 1)
                pl.from_numpy(X).write_parquet(parts / f"{index:04}.parquet")
            for name, options in {"threads": [], "cluster": ["--scheduler", client.scheduler.address]}.items():
                costs = score_costs(client, model, parts, folder / f"{name}.csv", *options)
                results[f"{n_files * file_rows:,} rows, {name}"] = costs
            if not filecmp.cmp(folder / "threads.csv", folder / "cluster.csv", shallow=False):
                raise RuntimeError("the cluster's scores differ from the threads'")
    yield table_of(results, "score")


PARTS = [estimators, score]
