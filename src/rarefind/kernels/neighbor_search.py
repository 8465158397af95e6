"""The inner loops of the two neighbour searches: through a kd-tree, and through the lists of an inverted file."""

from typing import NamedTuple

import numpy as np

from rarefind.kernels.ranking import PAIR_OVERHEAD, Ranking, kth_distance, offer_tile
from rarefind.kernels.simd.jit import bare_kernel
from rarefind.kernels.simd.lanes import WIDTH, count_lanes, first_lanes
from rarefind.kernels.tree import Tree
from rarefind.kernels.walk import Walk, next_leaf, start_walk, unpack_tile


class InvertedLists(NamedTuple):
    """Points as tiles, list by list. Each list starts a new tile."""

    rows: np.ndarray  # (n_points,) row numbers
    edges: np.ndarray  # (n_tiles + 1,) where each tile starts in `rows`
    list_edges: np.ndarray  # (n_lists + 1,) each list's first tile
    values: np.ndarray  # (n_tiles, n_features, 64)


@bare_kernel
def rank_in_tree(tree: Tree, query_tree: Tree, own: bool, walk: Walk, ranking: Ranking, start: int, stop: int) -> int:
    """Fill `ranking` for the points of a run of the query tree's leaves, and return the work that it took.

    With `own`, the two trees are one, and no point lists itself.
    """
    work = 0
    n_done = 0
    for leaf in range(start, stop):
        home = query_tree.leaves[leaf]
        query_rows = query_tree.rows[query_tree.spans[home, 0] : query_tree.spans[home, 1]]
        for lane in range(len(query_rows)):
            ranking.slots[lane] = n_done + lane
            ranking.own_rows[lane] = query_rows[lane] if own else -1
        n_done += len(query_rows)
        unpack_tile(query_tree, home, walk.queries)
        top = start_walk(tree, walk, first_lanes(len(query_rows)))
        while True:
            top = next_leaf(tree, walk, top, ranking.k + 1)
            if top < 0:
                break
            node = walk.nodes[top]
            mask = walk.masks[top]
            tile = tree.values[tree.first_value[node] :]
            features = tree.features[node, : tree.n_varying[node]]
            rows = tree.rows[tree.spans[node, 0] : tree.spans[node, 1]]
            offer_tile(ranking, walk.queries, mask, walk.limits[0], walk.fixed[top], tile, features, rows)
            work += (count_lanes(mask) + PAIR_OVERHEAD) * WIDTH * (len(features) + PAIR_OVERHEAD)
    return work


@bare_kernel
def rank_in_lists(
    lists: InvertedLists,
    queries: np.ndarray,
    own_rows: np.ndarray,
    slots: np.ndarray,
    visits: np.ndarray,
    features: np.ndarray,
    lanes: np.ndarray,
    ranking: Ranking,
) -> None:
    """Each row of `visits` has a run of `slots`, which are rows of `queries`, and the run of tiles to offer them.

    `lanes` is scratch: 64 queries feature by feature, then their limits, then zeros.
    """
    limits = lanes[-2]
    zeros = lanes[-1]
    for visit in range(len(visits)):
        stop = visits[visit, 1]
        for start in range(visits[visit, 0], stop, WIDTH):
            count = WIDTH if stop - start > WIDTH else stop - start
            for lane in range(count):
                slot = np.uint64(slots[start + lane])
                ranking.slots[lane] = slot
                ranking.own_rows[lane] = own_rows[slot]
                limits[lane] = kth_distance(ranking.keys, slot, ranking.k)
                for j in range(len(features)):
                    lanes[j, lane] = queries[slot, j]
            for tile in range(visits[visit, 2], visits[visit, 3]):
                rows = lists.rows[lists.edges[tile] : lists.edges[tile + 1]]
                offer_tile(ranking, lanes, first_lanes(count), limits, zeros, lists.values[tile], features, rows)
