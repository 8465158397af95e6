"""Keep the nearest points seen so far for each query.

A key is a float32 squared distance in the high half of an int64 and a row number in the low half. Sorting keys
sorts by distance, then by row.
"""

from typing import NamedTuple

import numpy as np

from rarefind.kernels.simd.jit import inner_kernel
from rarefind.kernels.simd.lanes import (
    KEY_GROUP,
    WIDTH,
    aligned_empty,
    at_most,
    first_lanes,
    float32_from_bits,
    float_bits,
    insert_sorted,
    load,
    pop_lane,
    spread,
    store,
)

Neighbors = tuple[np.ndarray, np.ndarray]

# Work is counted as pairs × (features + PAIR_OVERHEAD). A core does about 6e10 a second.
PAIR_OVERHEAD = 8  # ranking a pair costs about what this many features do
BLOCK_WORK = 1e10  # a sixth of a second, which an interrupt can wait for

NO_ROW = 2**31 - 1
NO_KEY = int(np.float32(np.inf).view(np.int32)) << 32 | NO_ROW


class Ranking(NamedTuple):
    keys: np.ndarray  # (n_queries, k or a little more) sorted rows
    k: int
    slots: np.ndarray  # (64,) the row of `keys` that each query of the current tile fills
    own_rows: np.ndarray  # (64,) the row that each of them must not list, or -1
    sq_dist: np.ndarray  # (64, 64) scratch


def new_ranking(n_queries: int, k: int) -> Ranking:
    n_groups = -(-k // KEY_GROUP)
    keys = aligned_empty((n_queries, n_groups * KEY_GROUP), np.int64)
    keys.fill(NO_KEY)
    return Ranking(keys, k, np.zeros(WIDTH, np.int64), np.full(WIDTH, -1), aligned_empty((WIDTH, WIDTH), np.float32))


def split_keys(keys: np.ndarray) -> Neighbors:
    """Row numbers and squared distances."""
    return keys.astype(np.int32), (keys >> 32).astype(np.int32).view(np.float32)


@inner_kernel
def offer_tile(
    ranking: Ranking,
    queries: np.ndarray,
    mask: int,
    limits: np.ndarray,
    fixed: np.ndarray,
    tile: np.ndarray,
    features: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Rank the points `rows` for the queries in `mask`, and lower their `limits` to their k-th distance.

    `tile` holds the points' `features`, and `fixed` each query's squared distance along all the others.
    """
    sq_dist = ranking.sq_dist
    keys = ranking.keys
    waiting = mask
    improving = 0
    while waiting:
        # Four queries share each load from the tile.
        a, waiting = pop_lane(waiting)
        b, waiting = pop_lane(waiting)
        c, waiting = pop_lane(waiting)
        d, waiting = pop_lane(waiting)
        to_a = spread(fixed[a])
        to_b = spread(fixed[b])
        to_c = spread(fixed[c])
        to_d = spread(fixed[d])
        for j in range(len(features)):
            values = load(tile, j)
            feature = features[j]
            offset = values - queries[feature, a]
            to_a = to_a + offset * offset
            offset = values - queries[feature, b]
            to_b = to_b + offset * offset
            offset = values - queries[feature, c]
            to_c = to_c + offset * offset
            offset = values - queries[feature, d]
            to_d = to_d + offset * offset
        store(sq_dist, a, to_a)
        store(sq_dist, b, to_b)
        store(sq_dist, c, to_c)
        store(sq_dist, d, to_d)
        improving |= np.int64(at_most(to_a, limits[a]) != 0) << a | np.int64(at_most(to_b, limits[b]) != 0) << b
        improving |= np.int64(at_most(to_c, limits[c]) != 0) << c | np.int64(at_most(to_d, limits[d]) != 0) << d
    improving &= mask
    while improving:
        query, improving = pop_lane(improving)
        slot = np.uint64(ranking.slots[query])
        hits = at_most(load(sq_dist, query), limits[query]) & first_lanes(len(rows))
        while hits:
            lane, hits = pop_lane(hits)
            if rows[lane] != ranking.own_rows[query]:
                insert_sorted(keys, slot, float_bits(sq_dist[query, lane]) << 32 | rows[lane])
        limits[query] = kth_distance(keys, slot, ranking.k)


@inner_kernel
def kth_distance(keys: np.ndarray, slot: np.uint64, k: int) -> float:
    return float32_from_bits(keys[slot, np.uint64(k - 1)] >> 32)
