"""Neighbours of every row in linear time: by the kd-tree where that is affordable, and else by the inverted file."""

import math
from collections.abc import Iterator

import numpy as np

from rarefind.kernels.ranking import PAIR_OVERHEAD, Neighbors
from rarefind.kernels.tree import Tree, leaf_rows
from rarefind.neighbors.exact import checked_points, nearest_neighbors, search_leaves, search_tree
from rarefind.neighbors.inverted_file import search_inverted_file
from rarefind.neighbors.kd_tree import build_tree

SHORTLIST = 2**14  # rows that each row is compared with: some 7 µs a row at 20 features
MIN_SHORTLIST = 2**12  # however wide the table is
SHORTLIST_PER_NEIGHBOR = 32  # at least, so that the k nearest are a small part of it
ROW_WORK = SHORTLIST * 400  # past about 400 features the shortlist shrinks, to hold the time a row
EXACTNESS_WORTH = 2  # exact search may take this many times the shortlist's work
TRIAL_ROWS = 2**17  # a tree of this many is built in a small part of the time that the search takes
TRIAL_LEAVES = 24  # some 1,500 queries, from all parts of that tree
WORK_GROWTH = 0.4  # a query's work in the tree grows as about this power of the rows
MOST_EXACT = 3_000_000  # rows, whose exact search takes about half a minute of one core; a tolerance may cost labels
TOLERANCE = 1.0  # past that: a third of the time, for a 6th neighbour 0.1% too far on average and a 64th 4%


def neighbor_blocks(points: np.ndarray, k: int) -> Iterator[tuple[np.ndarray, Neighbors]]:
    """Each row's `k` neighbours, in pieces of `(rows, (indices, sq_dist))`: each row once, in no useful order.

    The result is exact for up to some 30,000 rows, and for up to three million that a kd-tree can prune. Among more,
    it passes over the boxes beyond half the distance to the `k`-th neighbour. Where it cannot prune, an inverted-file
    index compares each row with 16,000 or so others. Either way the listed distances are still true, and a small
    tight group gets its true neighbours, but a row in a diffuse cloud gets some that are a little farther than its
    nearest. The choice depends on the points alone, never on the clock or the threads.

    Besides the points it holds one copy of them and about 30 bytes a row.
    """
    points = checked_points(points, k, own=True)
    pair_work = points.shape[1] + PAIR_OVERHEAD
    shortlist = min(SHORTLIST, ROW_WORK // pair_work)
    shortlist = max(shortlist, MIN_SHORTLIST, SHORTLIST_PER_NEIGHBOR * k)
    if len(points) <= EXACTNESS_WORTH * shortlist or k == 0:
        return iter([(np.arange(len(points)), nearest_neighbors(points, k))])
    step = math.ceil(len(points) / max(TRIAL_ROWS, 4 * k))
    tree = build_tree(points[::step])
    affordable = EXACTNESS_WORTH * shortlist * pair_work
    if not _is_within(tree, k, affordable / step**WORK_GROWTH):
        return search_inverted_file(points, k, shortlist)
    if step > 1:
        tree = build_tree(points)
    return search_tree(tree, k, tolerance=TOLERANCE if len(points) > MOST_EXACT else 0.0)


def _is_within(tree: Tree, k: int, work_per_query: float) -> bool:
    """Whether the queries of some evenly spaced leaves take at most this much work on average."""
    leaves = np.linspace(0, len(tree.leaves), TRIAL_LEAVES, endpoint=False).astype(int).tolist()
    allowance = work_per_query * sum(len(leaf_rows(tree, leaf, leaf + 1)) for leaf in leaves)
    for leaf in leaves:
        allowance -= search_leaves(tree, None, k, 0.0, leaf, leaf + 1)[2]
        if allowance < 0:
            return False
    return True
