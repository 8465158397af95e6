"""The exact neighbour search beside a tuned cKDTree and scikit-learn's brute force."""

from functools import partial

import numpy as np
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors

from benchmarks.harness import cpu_seconds, table_of
from benchmarks.peers import z_scores
from benchmarks.public_tables import DISCOVERY, own_tables
from rarefind.neighbors.exact import nearest_neighbors

N_NEIGHBORS = 64
N_RUNS = 8  # the peers are timed on this many runs of consecutive queries in tree order, and scaled
RUN_LENGTH = 64


def search_seconds(X):
    build = partial(cKDTree, X, leafsize=32, balanced_tree=False)
    tree = build()
    starts = np.linspace(0, len(X) - RUN_LENGTH, N_RUNS).astype(int)
    sample = X[tree.indices[(starts[:, None] + np.arange(RUN_LENGTH)).ravel()]]
    scale = len(X) / len(sample)
    brute = NearestNeighbors(n_neighbors=N_NEIGHBORS + 1, algorithm="brute").fit(X.astype(np.float32))
    return {
        "rarefind": cpu_seconds(nearest_neighbors, X, N_NEIGHBORS, repeats=2),
        "cKDTree": cpu_seconds(build, repeats=1) + scale * cpu_seconds(tree.query, sample, N_NEIGHBORS + 1, repeats=1),
        "brute force": scale * cpu_seconds(brute.kneighbors, sample.astype(np.float32)),
    }


def exact(settings):
    """Processor time on one thread for 64 neighbours of every distinct row, building included."""
    rng = np.random.default_rng(0)
    results = {}
    for n_rows, n_columns in settings.some([(100_000, 10), (20_000, 384)]):
        X = rng.normal(size=(settings.rows(n_rows), n_columns))
        results[f"Gaussian, {len(X):,} × {n_columns}"] = search_seconds(X)
    for name, reader in ({"letter": DISCOVERY["letter"]} | own_tables(settings, "large")).items():
        frame, _ = reader()
        results[name] = search_seconds(z_scores(frame[: settings.rows(len(frame))].drop_duplicates()))
    yield table_of(results, "seconds")


PARTS = [exact]
