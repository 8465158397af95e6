"""The same work on threads and on a Dask cluster of as many one-thread worker processes, on generated tables."""

import argparse
import filecmp
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import psutil
from distributed import Client, LocalCluster
from harness import print_table

from rarefind import SEDER, ME2Classifier, RareDetector, resources
from rarefind.compute.blocks import thread_count
from rarefind.neighbors.approximate import approximate_neighbors

FILE_ROWS, N_FEATURES = 250_000, 20


def rows_with_classes(n_rows, seed):
    """Gaussian rows, among which each of three compact classes has one row in a thousand."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, N_FEATURES), dtype=np.float32)
    y = rng.choice(4, n_rows, p=[0.997, 0.001, 0.001, 0.001])
    X[y > 0] = 0.3 * X[y > 0] + 4 * np.eye(N_FEATURES)[y[y > 0]]
    return X, y


def timed(job, X, y):
    start = time.perf_counter()
    return job(X, y), time.perf_counter() - start


def in_python(client):
    jobs = {
        "SEDER, 200,000 × 5": (lambda X, y: SEDER().fit(X[:, :5]).log_scores_, 200_000),
        "32 neighbours, 500,000 × 20": (lambda X, y: approximate_neighbors(X, 32)[0], 500_000),
        "ME2Classifier, fit and score 200,000 × 20": (lambda X, y: ME2Classifier().fit(X, y).predict_proba(X), 200_000),
    }
    for name, (job, n_rows) in jobs.items():
        X, y = rows_with_classes(n_rows, 0)
        warm_up = X[:40_000], y[:40_000]  # loads the kernels
        job(*warm_up)
        here, here_seconds = timed(job, X, y)
        with resources(client=client):
            job(*warm_up)
            there, there_seconds = timed(job, X, y)
        yield name, {"threads, s": here_seconds, "cluster, s": there_seconds, "equal": np.array_equal(here, there)}


def command_costs(arguments):
    """Wall seconds, and the command's own CPU seconds and peak memory."""
    start, peak = time.perf_counter(), 0
    command = psutil.Popen([Path(sys.executable).with_name("rarefind"), *arguments], stderr=subprocess.DEVNULL)
    while not (ended := os.wait4(command.pid, os.WNOHANG))[0]:
        peak = max(peak, command.memory_info().rss)
        time.sleep(0.02)
    if ended[1]:
        raise RuntimeError(f"rarefind {arguments} failed")
    cpu_seconds = ended[2].ru_utime + ended[2].ru_stime
    return {"seconds": time.perf_counter() - start, "its CPU, s": cpu_seconds, "its peak, GB": peak / 1e9}


def worker_seconds(client):
    return sum(client.run(time.process_time).values())


def score_folder(client, folder, sizes):
    model, parts = folder / "model", folder / "parts"
    X, y = rows_with_classes(50_000, 0)
    RareDetector().fit(pl.from_numpy(X), y).save(model)
    parts.mkdir()
    for n_files in sizes:
        for index in range(n_files):
            pl.from_numpy(rows_with_classes(FILE_ROWS, index + 1)[0]).write_parquet(parts / f"{index:04}.parquet")
        for name, options in {"threads": [], "cluster": ["--scheduler", client.scheduler.address]}.items():
            before = worker_seconds(client)
            costs = command_costs(["score", model, parts, "-o", folder / f"{name}.csv", *options])
            costs["workers' CPU, s"] = worker_seconds(client) - before
            costs["output, GB"] = (folder / f"{name}.csv").stat().st_size / 1e9
            yield f"{n_files * FILE_ROWS:,} rows, {name}", costs
        if not filecmp.cmp(folder / "threads.csv", folder / "cluster.csv", shallow=False):
            raise RuntimeError("the cluster's scores differ from the threads'")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["python", "score"], default=["python", "score"])
    parser.add_argument("--files", nargs="+", type=int, default=[2, 12], help=f"of {FILE_ROWS:,} rows; ascending")
    args = parser.parse_args()
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=thread_count(), **options) as cluster, Client(cluster) as client:
        if "python" in args.parts:
            print_table(pd.DataFrame.from_dict(dict(in_python(client)), orient="index"))
        if "score" in args.parts:
            with tempfile.TemporaryDirectory() as folder:
                costs = dict(score_folder(client, Path(folder), args.files))
            print_table(pd.DataFrame.from_dict(costs, orient="index"))


if __name__ == "__main__":
    main()
