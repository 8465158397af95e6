"""Neighbour search: exact beside a tuned cKDTree and scikit-learn's brute force, and the shortlist at scale."""

import signal
import threading
import time

import numpy as np
import pandas as pd
from harness import best_seconds, data_parser, peak_gigabytes, print_table
from scipy.spatial import cKDTree
from seder_speed import TABLES, distinct_table
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from rarefind import SEDER, resources
from rarefind.neighbors.approximate import neighbor_blocks
from rarefind.neighbors.exact import nearest_neighbors

PEER_RUNS, RUN_LENGTH = 40, 64  # peers are timed on this many runs of queries in tree order, and scaled
GROUP_SIZES = [8, 15, 30, 50] * 10


def exact(args):
    """Seconds for 64 neighbours of every distinct row, building included. One thread each."""
    tables = {name: distinct_table(args.data, name)[0] for name in TABLES}
    tables["Gaussian 100,000 × 10"] = np.random.default_rng(0).normal(size=(100_000, 10))
    tables["Gaussian 20,000 × 384"] = np.random.default_rng(0).normal(size=(20_000, 384))
    with resources(threads=1), threadpool_limits(1):
        yield from ((name, exact_seconds(X)) for name, X in tables.items())


def exact_seconds(X):
    start = time.perf_counter()
    tree = cKDTree(X, leafsize=32, balanced_tree=False)
    building = time.perf_counter() - start
    starts = np.linspace(0, len(X) - RUN_LENGTH, PEER_RUNS).astype(int)
    sample = X[tree.indices[(starts[:, None] + np.arange(RUN_LENGTH)).ravel()]]
    few = sample[:: 16 if X.shape[1] > 200 else 1]
    kd_tree = building + best_seconds(lambda: tree.query(few, 65), 1) * len(X) / len(few)
    brute = NearestNeighbors(n_neighbors=65, algorithm="brute").fit(X.astype(np.float32))
    brute_force = best_seconds(lambda: brute.kneighbors(sample.astype(np.float32)), 1) * len(X) / len(sample)
    ours = best_seconds(lambda: nearest_neighbors(X, 64), 2)
    return {"cKDTree": kd_tree, "brute force": brute_force, "ours": ours, "speed-up": min(kd_tree, brute_force) / ours}


def mixture(n_rows, n_features):
    """Five round Gaussians that no tree can prune, and the rows of tight groups hidden inside them."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features), dtype=np.float32)
    for part in np.array_split(X, 5):
        part += 2 * rng.standard_normal(n_features, dtype=np.float32)
    members = rng.choice(n_rows, sum(GROUP_SIZES), replace=False)
    for rows in np.split(members, np.cumsum(GROUP_SIZES)[:-1]):
        X[rows] = X[rows[0]] + 0.2 * rng.normal(size=(len(rows), n_features))
    return X, members


def shortlist(args):
    """32 neighbours of every row on all cores. Recall is of the 7 nearest; the ratio is of the 32nd distance."""
    for shape in args.shapes:
        X, members = mixture(*map(int, shape.split("x")))
        checked = np.append(members, np.setdiff1d(np.arange(0, len(X), len(X) // 200), members))
        place = np.full(len(X), -1, np.int32)
        place[checked] = np.arange(len(checked))
        found, found_sq_dist = np.empty((2, len(checked), 32))
        start = time.perf_counter()
        for rows, (indices, sq_dist) in neighbor_blocks(X, 32):
            kept = place[rows] >= 0
            found[place[rows[kept]]], found_sq_dist[place[rows[kept]]] = indices[kept], sq_dist[kept]
        row = {"seconds": time.perf_counter() - start, "peak so far, GB": peak_gigabytes()}
        true, true_sq_dist = nearest_neighbors(X, 33, X[checked])
        recall = (true[:, 1:8, None] == found[:, None]).any(axis=2).mean(axis=1)
        ratio = np.sqrt(found_sq_dist[:, -1] / true_sq_dist[:, -1])
        n = len(members)
        yield (
            shape,
            row | {"groups' recall": recall[:n].mean(), "others'": recall[n:].mean(), "ratio": ratio[n:].mean()},
        )


def interrupts(args):
    """The longest wait after Ctrl-C, in seconds, over interrupts 0.1 to 6 seconds into work on 10,000,000 × 20."""
    X = mixture(10_000_000, 20)[0]
    jobs = {
        "SEDER": SEDER().fit,
        "exact": lambda X: nearest_neighbors(X, 4),
        "shortlist": lambda X: [*neighbor_blocks(X, 4)],
    }
    for name, job in jobs.items():
        job(X[:50_000])  # compiles
        yield name, {"longest wait": max(wait_after_interrupt(job, X, delay) for delay in (0.1, 0.5, 1, 2, 4, 6))}


def wait_after_interrupt(job, X, delay):
    due = time.perf_counter() + delay
    threading.Timer(delay, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    try:
        job(X)
    except KeyboardInterrupt:
        return time.perf_counter() - due
    raise RuntimeError("the work ended before its interrupt")


def main():
    parts = {part.__name__: part for part in (shortlist, exact, interrupts)}
    parser = data_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--shapes", nargs="+", default=["1000000x20", "200000x384", "10000000x20"])
    args = parser.parse_args()
    for name in args.parts:
        print(parts[name].__doc__, end="\n\n")
        print_table(pd.DataFrame.from_dict(dict(parts[name](args)), orient="index"))


if __name__ == "__main__":
    main()
