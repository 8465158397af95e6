"""Neighbours of every row in time linear in the rows: exact where that is affordable, and from a shortlist if not."""

from collections.abc import Iterator

import numpy as np

from rarefind.kernels.ranking import PAIR_OVERHEAD, Neighbors
from rarefind.kernels.tree import Tree, build_tree, leaf_rows
from rarefind.neighbors.exact import checked_points, empty_neighbors, nearest_neighbors, search_leaves, search_tree
from rarefind.neighbors.inverted_file import search_cells

SHORTLIST = 2**14  # rows that each row is compared with
MIN_SHORTLIST = 2**12
ROW_WORK = SHORTLIST * 400  # past about 400 features the shortlist shrinks, to hold the time a row
EXACTNESS_WORTH = 2  # exact search may take this many times the shortlist's work
TRIAL_ROWS, TRIAL_LEAVES = 2**17, 24
WORK_GROWTH = 0.4  # a query's work in the tree grows as about this power of the rows


def approximate_neighbors(points: np.ndarray, k: int) -> Neighbors:
    """Like `nearest_neighbors(points, k)`, but in linear time on any data.

    The result is exact for up to some 30,000 rows, and for larger tables that a tree can prune. Otherwise each row
    is compared with the 16,000 or so in the k-means cells nearest to it. The listed distances are then still true,
    and a small tight group gets its true neighbours, but a row in a diffuse cloud gets some that are a little farther
    than its nearest. The choice depends on the points alone, never on the clock or the threads.
    """
    indices, sq_dist = empty_neighbors(len(points), k)
    for rows, neighbors in neighbor_blocks(points, k):
        indices[rows], sq_dist[rows] = neighbors
    return indices, sq_dist


def neighbor_blocks(points: np.ndarray, k: int) -> Iterator[tuple[np.ndarray, Neighbors]]:
    """`approximate_neighbors` in pieces: `(rows, (indices, sq_dist))`, each row once, in no useful order.

    Besides the points it holds one copy of them and about 30 bytes a row.
    """
    points = checked_points(points, k, own=True)
    pair_work = points.shape[1] + PAIR_OVERHEAD
    shortlist = max(min(SHORTLIST, ROW_WORK // pair_work), MIN_SHORTLIST, 32 * k)
    if len(points) <= EXACTNESS_WORTH * shortlist or k == 0:
        return iter([(np.arange(len(points)), nearest_neighbors(points, k))])
    step = -(-len(points) // max(TRIAL_ROWS, 4 * k))
    tree = build_tree(points[::step])
    if _is_within(tree, k, EXACTNESS_WORTH * shortlist * pair_work / step**WORK_GROWTH):
        return search_tree(tree if step == 1 else build_tree(points), k)
    return search_cells(points, k, shortlist)


def _is_within(tree: Tree, k: int, work_per_query: float) -> bool:
    """Whether the queries of some evenly spaced leaves take at most this much work on average."""
    leaves = np.linspace(0, len(tree.leaves), TRIAL_LEAVES, endpoint=False).astype(int).tolist()
    allowance = work_per_query * sum(len(leaf_rows(tree, leaf, leaf + 1)) for leaf in leaves)
    for leaf in leaves:
        allowance -= search_leaves(tree, None, k, leaf, leaf + 1)[2]
        if allowance < 0:
            return False
    return True
