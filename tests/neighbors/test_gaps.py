import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from rarefind.kernels.votes import near_votes
from rarefind.neighbors.gaps import box_dist_to_nearest, farthest_first, sq_dist_to_nearest


@pytest.mark.parametrize("n_features", [1, 7, 40])
def test_gaps_match_scipy(n_features):
    rng = np.random.default_rng(0)
    points, widths = rng.normal(size=(3000, n_features)).astype(np.float32), rng.uniform(1, 3, n_features)
    centers = points[:50] + 1
    assert_allclose(sq_dist_to_nearest(points, centers), cdist(points, centers, "sqeuclidean").min(axis=1), rtol=1e-5)
    boxes = cdist(points / widths, centers / widths, "chebyshev").min(axis=1)
    assert_allclose(box_dist_to_nearest(points, centers, widths), boxes, rtol=1e-5, atol=1e-6)
    assert np.isposinf(sq_dist_to_nearest(points, centers[:0])).all()


def test_farthest_first_matches_the_plain_loop():
    points = np.random.default_rng(0).lognormal(size=(500, 3)).astype(np.float32)
    expected = [0]
    while len(expected) < 100:
        expected.append(cdist(points, points[expected]).min(axis=1).argmax())
    assert farthest_first(points, 100).tolist() == expected


def test_votes_match_their_definition():
    rng = np.random.default_rng(0)
    sq_dist, classes = rng.uniform(0.1, 2, (20, 300)).astype(np.float32), np.arange(20) % 3
    least, votes, nearest = near_votes(sq_dist, classes, 3)
    weights = (sq_dist.min(axis=0) / sq_dist) ** 4
    assert_allclose(least, [sq_dist[classes == label].min(axis=0) for label in range(3)])
    assert_allclose(votes, [weights[classes == label].sum(axis=0) for label in range(3)], rtol=1e-5)
    assert nearest.tolist() == sq_dist.argmin(axis=0).tolist()
