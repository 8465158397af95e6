"""Exact nearest neighbours, by branch and bound in a kd-tree (Friedman, Bentley and Finkel, 1977).

The queries get a tree of their own, so that the 64 of a leaf lie close together and can walk as one.
"""

from collections.abc import Iterator

import numpy as np

from rarefind.compute.blocks import map_blocks
from rarefind.compute.memory import require_memory
from rarefind.errors import InputError
from rarefind.kernels.gaps import fill_sq_distances
from rarefind.kernels.neighbor_search import rank_in_tree
from rarefind.kernels.ranking import (
    BLOCK_WORK,
    NO_KEY,
    PAIR_OVERHEAD,
    Neighbors,
    new_ranking,
    split_keys,
)
from rarefind.kernels.simd.jit import read_only
from rarefind.kernels.simd.lanes import WIDTH
from rarefind.kernels.tree import Tree, leaf_rows
from rarefind.kernels.walk import new_walk
from rarefind.neighbors.kd_tree import build_tree

SMALL_WORK = 2e7  # comparing all pairs then takes some 10 ms, so a tree is not worth building, let alone compiling
BLOCK_LEAVES = 32  # at most, since pruning makes the work of a block uneven, and small blocks even it out
TOLERANT_BLOCK_LEAVES = 128  # some 30 ms: such a search is chosen only once a trial has shown that the tree prunes


def nearest_neighbors(points: np.ndarray, k: int, queries: np.ndarray | None = None) -> Neighbors:
    """The `k` nearest points to each query, by Euclidean distance in float32.

    Parameters
    ----------
    points : array of shape (n_points, n_features)
    k : int
        At most the number of points that a query can list.
    queries : array of shape (n_queries, n_features), optional
        By default the points themselves, each leaving out its own row (but not its duplicates).

    Returns
    -------
    indices : int32 array of shape (n_queries, k)
        Nearest first, and the lower row first among equal distances.
    sq_dist : float32 array of shape (n_queries, k)

    Notes
    -----
    Time is near linear on most real tables, and quadratic where the points fill more than about ten dimensions.

    Examples
    --------
    >>> nearest_neighbors(np.array([[0.0], [1.0], [3.0]]), 1)[0].ravel().tolist()
    [1, 0, 1]
    """
    own = queries is None
    points = checked_points(points, k, own)
    queries = points if queries is None else checked_points(queries, 0, own=False)
    if queries.shape[1] != points.shape[1]:
        raise InputError(f"the queries have {queries.shape[1]} features and the points have {points.shape[1]}")
    require_memory(8 * len(queries) * k, f"Listing {k:,} neighbours of {len(queries):,} rows")
    indices = np.empty((len(queries), k), np.int32)
    sq_dist = np.empty((len(queries), k), np.float32)
    if indices.size == 0:
        return indices, sq_dist
    if len(points) * len(queries) * (points.shape[1] + PAIR_OVERHEAD) <= SMALL_WORK:
        return _by_all_pairs(points, queries, k, own)
    tree = build_tree(points)
    for rows, block in search_tree(tree, k, None if own else build_tree(queries)):
        indices[rows], sq_dist[rows] = block
    return indices, sq_dist


def checked_points(points: np.ndarray, k: int, own: bool) -> np.ndarray:
    """The points as the kernels take them."""
    with np.errstate(over="ignore"):
        points = read_only(points, np.float32)
    if points.ndim != 2 or points.shape[1] == 0:
        raise InputError(f"points must be a matrix with at least one column, not of shape {points.shape}")
    n_listable = len(points) - 1 if own else len(points)
    if not 0 <= k <= max(n_listable, 0):
        raise InputError(f"cannot list {k} neighbours among {len(points)} rows")
    if points.size and not np.isfinite([points.min(), points.max()]).all():
        raise InputError("points must be finite and within the range of float32")
    return points


def _by_all_pairs(points: np.ndarray, queries: np.ndarray, k: int, own: bool) -> Neighbors:
    sq_dist = np.empty((len(queries), len(points)), np.float32)
    fill_sq_distances(queries, read_only(points.T, np.float64), np.empty(len(points)), sq_dist)
    keys = sq_dist.view(np.int32).astype(np.int64) << 32 | np.arange(len(points))
    if own:
        np.fill_diagonal(keys, NO_KEY)
    keys.partition(k - 1)
    return split_keys(np.sort(keys[:, :k]))


def search_tree(
    tree: Tree, k: int, query_tree: Tree | None = None, *, tolerance: float = 0.0
) -> Iterator[tuple[np.ndarray, Neighbors]]:
    """Yield the row numbers of a block of queries, and their neighbours.

    With a `tolerance` of ε, each is at most 1 + ε times as far as the true one of its rank (Arya et al., 1998).
    """
    n_leaves = len((query_tree or tree).leaves)
    distance_work = len(tree.rows) * (tree.lower.shape[1] + PAIR_OVERHEAD)  # if nothing is pruned
    sorting_work = 4 * k * k  # each of some 4k insertions moves k keys
    leaf_work = WIDTH * (distance_work + sorting_work)
    block_size = int(np.clip(BLOCK_WORK // leaf_work, 1, BLOCK_LEAVES))
    if tolerance:
        block_size = TOLERANT_BLOCK_LEAVES
    description = "Finding neighbours" if n_leaves * leaf_work > BLOCK_WORK else None
    blocks = map_blocks(
        search_leaves, tree, query_tree, k, tolerance, n_items=n_leaves, block_size=block_size, description=description
    )
    for _, (rows, neighbors, _) in blocks:
        yield rows, neighbors


def search_leaves(
    tree: Tree, query_tree: Tree | None, k: int, tolerance: float, start: int, stop: int
) -> tuple[np.ndarray, Neighbors, int]:
    """The rows in some leaves of the query tree, their neighbours, and the work that it took."""
    queries = query_tree or tree
    rows = leaf_rows(queries, start, stop)
    ranking = new_ranking(len(rows), k)
    work = rank_in_tree(tree, queries, query_tree is None, new_walk(tree, tolerance), ranking, start, stop)
    return rows, split_keys(ranking.keys[:, :k]), work
