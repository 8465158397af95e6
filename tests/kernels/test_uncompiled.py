"""Every kernel runs as plain Python under NUMBA_DISABLE_JIT=1, and agrees with its compiled form."""

import os
import subprocess
import sys

import numpy as np
from numpy.testing import assert_allclose

from rarefind import SEDER, ME2Classifier, MinimumEnclosingBall, max_excluding_ellipsoid
from rarefind.kernels.forest import count_votes, credit_features, grow_tree
from rarefind.kernels.simd.jit import read_only
from rarefind.kernels.tiles import as_tiles
from rarefind.kernels.votes import near_votes
from rarefind.neighbors import duplicates, exact, gaps
from rarefind.neighbors.inverted_file import search_inverted_file
from rarefind.seder import mixture


def one_tree(points, codes):
    """Its votes for the first tile, and its credit to each feature."""
    n_rows, n_features = points.shape
    links, planes = grow_tree(
        read_only(points.T),
        read_only(codes, np.int32),
        read_only(np.ones(n_rows), np.float32),
        np.argsort(codes).astype(np.uint32),
        np.arange(n_features, dtype=np.int32)[::-1, None].copy(),
        np.full((n_features, 1), 0.5, np.float32),
        np.arange(n_features, dtype=np.int32),
        3,
        np.array([7], np.uint64),
    )
    forest = read_only(np.array([0, len(links)])), read_only(links), read_only(planes)
    scratch = np.empty((len(links), 1), np.int64), np.empty((len(links), 2), np.int64)
    votes = np.zeros((1, 2, 64), np.int16)
    count_votes(as_tiles(points[:64], np.float32), *forest, np.full((1, 1), -1), *scratch, votes)
    credit = np.zeros(points.shape, np.float32)
    credit_features(points, read_only(codes, np.int64), *forest, credit)
    return {"votes": votes, "credit": credit}


def through_every_kernel():
    X = np.random.default_rng(0).normal(size=(140, 3))
    X[:6] = 3 + X[:6] / 3
    y = (np.arange(len(X)) < 6).astype(int)
    points = read_only(X, np.float32)
    return one_tree(points, y) | {
        "kd-tree": exact.nearest_neighbors(points, 3)[1],
        "inverted file": np.vstack([sq_dist for _, (_, sq_dist) in search_inverted_file(points, 3, shortlist=64)]),
        "duplicates": duplicates.distinct_rows(X.round())[1],
        "nearest centre": gaps.sq_dist_to_nearest(points, points[:4]),
        "nearest box": gaps.box_dist_to_nearest(points, points[:4], np.ones(3)),
        "farthest first": gaps.farthest_first(points, 5),
        "near votes": near_votes(np.abs(points[:4]), np.array([0, 1, 1, 0]), 2)[1],
        "seder": SEDER().fit(X).log_scores_,
        "ellipsoid": max_excluding_ellipsoid(X[0], X[6:], bound=20, mu=0.01, lam=0.01).metric,
        "default": ME2Classifier().fit(X[:50], y[:50]).explain(X).sq_distance,
        "paper": ME2Classifier(method="paper", bound=20, mu=0.01, lam=0.01).fit(X, y).decision_function(X),
        "ball": MinimumEnclosingBall(kernel="rbf").fit(X[:40]).decision_function(X),
    }


SHORT_CUTS = [(exact, "SMALL_WORK"), (mixture, "SMALL_WORK"), (duplicates, "SMALL")]  # around the kernels


def test_uncompiled_kernels_agree_with_compiled_ones(tmp_path, monkeypatch):
    output = tmp_path / "uncompiled.npz"
    command = [sys.executable, "-W", "error", __file__, output]
    done = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for module, name in SHORT_CUTS:
        monkeypatch.setattr(module, name, 0)
    with np.load(output) as uncompiled:
        for name, compiled in through_every_kernel().items():
            assert_allclose(uncompiled[name], compiled, rtol=1e-4, atol=1e-5, err_msg=name)


if __name__ == "__main__":
    for module, name in SHORT_CUTS:
        setattr(module, name, 0)
    np.savez(sys.argv[1], **through_every_kernel())
