import numpy as np
import pytest
from awkward_points import KINDS, awkward_points
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from rarefind import InputError, resources
from rarefind.neighbors import exact as neighbors
from rarefind.neighbors.exact import nearest_neighbors, search_leaves
from rarefind.neighbors.kd_tree import build_tree


@pytest.fixture(params=["all pairs", "tree"])
def route(request, monkeypatch):
    monkeypatch.setattr(neighbors, "SMALL_WORK", np.inf if request.param == "all pairs" else 0)


@pytest.mark.parametrize("kind", KINDS)
def test_neighbours_match_scipy(kind, route):
    points = awkward_points(kind, 900).astype(np.float32)
    queries = awkward_points(kind, 150, seed=1).astype(np.float32) * 2
    oracle = cKDTree(points, balanced_tree=False)
    for asked, expected in [(None, oracle.query(points, 21)[0][:, 1:]), (queries, oracle.query(queries, 20)[0])]:
        indices, sq_dist = nearest_neighbors(points, 20, asked)
        assert_allclose(sq_dist, expected**2, rtol=1e-5)
        offsets = points[indices] - (points if asked is None else asked)[:, None]
        assert_allclose(sq_dist, (offsets**2).sum(axis=2), rtol=1e-5)
        assert (np.diff(np.sort(indices), axis=1) > 0).all()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    n=st.integers(2, 700), d=st.integers(1, 5), levels=st.integers(1, 6), k=st.integers(1, 150), seed=st.integers(0, 99)
)
def test_ties_go_to_the_lower_row(n, d, levels, k, seed):
    points = np.random.default_rng(seed).integers(levels, size=(n, d))
    k = min(k, n - 1)
    expected = (cdist(points, points, "sqeuclidean") + np.diag(np.full(n, np.inf))).argsort(kind="stable")[:, :k]
    for small_work in (0, np.inf):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(neighbors, "SMALL_WORK", small_work)
            assert_array_equal(nearest_neighbors(points, k)[0], expected)


def test_threads_do_not_change_the_result():
    points = awkward_points("clusters", 40_000)
    with resources(threads=1):
        alone = nearest_neighbors(points, 5)
    with resources(threads=3):
        assert_array_equal(nearest_neighbors(points, 5), alone)


@pytest.mark.parametrize("kind", ["mostly duplicates", "one-hot", "heavy tails"])
def test_work_grows_about_linearly(kind):
    def work(n):
        tree = build_tree(awkward_points(kind, n).astype(np.float32))
        return search_leaves(tree, None, 10, 0.0, 0, len(tree.leaves))[2]

    assert work(50_000) < 10**1.4 * work(5_000)


def test_distances_past_float32_are_infinite_but_rows_are_still_listed(route):
    indices, sq_dist = nearest_neighbors(np.arange(200.0)[:, None] * 1e30, 2)
    assert np.isinf(sq_dist).all()
    assert indices[:3].tolist() == [[1, 2], [0, 2], [0, 1]]


def test_nothing_to_list():
    assert nearest_neighbors(np.zeros((1, 2)), 0)[0].shape == (1, 0)
    assert nearest_neighbors(np.zeros((5, 2)), 3, np.zeros((0, 2)))[1].shape == (0, 3)


@pytest.mark.parametrize(
    ("points", "k", "queries", "message"),
    [
        (np.zeros((3, 2)), 3, None, "3 neighbours among 3 rows"),
        (np.zeros((3, 0)), 1, None, "at least one column"),
        (np.array([[0.0], [np.nan]]), 1, None, "finite"),
        (np.array([[0.0], [1e300]]), 1, None, "range of float32"),
        (np.zeros((3, 2)), 1, np.zeros((1, 3)), "3 features"),
        (np.zeros((3_000_000, 1)), 2_000_000, None, "GB of memory"),
    ],
)
def test_bad_input_is_named(points, k, queries, message):
    with pytest.raises(InputError, match=message):
        nearest_neighbors(points, k, queries)
