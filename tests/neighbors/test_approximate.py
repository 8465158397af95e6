import numpy as np
import pytest
from awkward_points import KINDS, awkward_points
from numpy.testing import assert_allclose, assert_array_equal

from rarefind import resources
from rarefind.neighbors import approximate, inverted_file
from rarefind.neighbors.approximate import neighbor_blocks
from rarefind.neighbors.exact import nearest_neighbors


@pytest.fixture(autouse=True)
def short_list(monkeypatch):
    monkeypatch.setattr(approximate, "SHORTLIST", 1024)
    monkeypatch.setattr(approximate, "MIN_SHORTLIST", 1024)


@pytest.fixture
def never_exact(monkeypatch):
    monkeypatch.setattr(approximate, "EXACTNESS_WORTH", 0)


def gathered_neighbors(points, k):
    indices = np.empty((len(points), k), np.int32)
    sq_dist = np.empty((len(points), k), np.float32)
    for rows, neighbors in neighbor_blocks(points, k):
        indices[rows], sq_dist[rows] = neighbors
    return indices, sq_dist


def planted(n, d, sizes):
    """Gaussian noise, and the rows of tight groups that lie inside it."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(n, d)).astype(np.float32)
    groups = np.split(rng.permutation(n)[: sum(sizes)], np.cumsum(sizes)[:-1])
    for rows in groups:
        points[rows] = points[rows[0]] + 0.15 * rng.normal(size=(len(rows), d))
    return points, groups


@pytest.mark.parametrize("d", [20, 128])
def test_tight_groups_get_their_true_neighbours_where_others_do_not(d):
    points, groups = planted(20_000, d, [8, 15, 30, 50] * 10)
    indices, sq_dist = gathered_neighbors(points, 7)
    members, others = np.concatenate(groups), np.arange(0, len(points), 50)
    assert (indices[members] == nearest_neighbors(points, 8, points[members])[0][:, 1:]).all(axis=1).mean() > 0.99
    ratios = np.sqrt(sq_dist[others, -1] / nearest_neighbors(points, 8, points[others])[1][:, -1])
    assert 1.001 < ratios.mean() < 1.1


def test_a_group_that_borders_cut_up_is_found_by_searching_on(monkeypatch):
    points, groups = planted(20_000, 20, [8] * 40)
    monkeypatch.setattr(inverted_file, "MIN_PROBES", 2)

    def recall():
        found = np.empty((len(points), 7), int)
        for rows, (indices, _) in inverted_file.search_inverted_file(
            approximate.checked_points(points, 7, True), 7, shortlist=256
        ):
            found[rows] = indices
        return np.mean([np.isin(found[rows], rows).mean() for rows in groups])

    searching_on = recall()
    monkeypatch.setattr(inverted_file, "TIGHT", 0)
    assert recall() < 0.99 < searching_on


@pytest.mark.parametrize("kind", KINDS)
def test_lists_hold_other_rows_once_with_their_true_distances(kind, never_exact):
    points = awkward_points(kind, 5000).astype(np.float32)
    indices, sq_dist = gathered_neighbors(points, 12)
    assert_allclose(sq_dist, ((points[indices] - points[:, None]) ** 2).sum(axis=2), rtol=1e-5)
    assert (np.diff(sq_dist, axis=1) >= 0).all()
    with_own = np.sort(np.column_stack([indices, np.arange(len(points))]))
    assert (np.diff(with_own, axis=1) > 0).all()


def test_rows_in_lists_too_small_still_get_k_neighbours():
    points = approximate.checked_points(awkward_points("heavy tails", 1000), 1, True)
    blocks = list(inverted_file.search_inverted_file(points, 700, shortlist=64))
    assert max(indices.max() for _, (indices, _) in blocks) < len(points)


@pytest.mark.parametrize(("kind", "n"), [("wide", 2000), ("one column", 30_000), ("mostly duplicates", 30_000)])
def test_small_or_prunable_tables_are_exact(kind, n):
    points = awkward_points(kind, n)
    assert_array_equal(gathered_neighbors(points, 5), nearest_neighbors(points, 5))


def test_a_huge_table_s_tree_is_exact_within_half_the_last_distance(monkeypatch):
    points, groups = planted(20_000, 4, [30] * 5)
    monkeypatch.setattr(approximate, "EXACTNESS_WORTH", 9)
    monkeypatch.setattr(approximate, "MOST_EXACT", len(points) - 1)
    _, found = gathered_neighbors(points, 64)
    _, true = nearest_neighbors(points, 64)
    is_sure = true < 0.99 * found[:, -1:] / (1 + approximate.TOLERANCE) ** 2
    assert_array_equal(found[is_sure], true[is_sure])
    assert is_sure[np.concatenate(groups), :3].mean() > 0.5
    assert 1 < np.sqrt(found / true).mean() < 1.05


def test_threads_and_block_sizes_do_not_change_the_result(monkeypatch):
    points, _ = planted(8000, 20, [10])
    with resources(threads=1):
        alone = gathered_neighbors(points, 10)
    monkeypatch.setattr(inverted_file, "BLOCK_WORK", 1e7)
    with resources(threads=3):
        assert_array_equal(gathered_neighbors(points, 10), alone)
        rows = [rows for rows, _ in neighbor_blocks(points, 10)]
    assert len(rows) > 3
    assert_array_equal(np.sort(np.concatenate(rows)), np.arange(len(points)))
