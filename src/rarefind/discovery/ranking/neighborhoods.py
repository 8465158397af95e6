"""One pass over every point's neighbours, which keeps the points that could be worth a question."""

import math
from typing import NamedTuple

import numpy as np

from rarefind.discovery.ranking.algebra import TINY
from rarefind.neighbors.approximate import neighbor_blocks

N_NEIGHBORS = 64  # a group smaller than this shows as a jump in the distances
KEPT_PER_REASON = 6000  # as many as the shortlist holds, so that it can choose
# The ranks whose distances are kept for every point: one inside the smallest groups sought, and one beyond most.
NEAR = 6
FAR = 24
ALONE = 3  # a point this far from its neighbours is in no group
MIDDLE = 16  # inside a group that is too large for FAR to leave it
JUDGED_RANKS = (ALONE, NEAR, MIDDLE, FAR, N_NEIGHBORS)
REVERSE = 8  # the k of the reverse k-nearest-neighbour count, which is low for outliers (Hautamäki et al., 2004)


class Neighborhoods(NamedTuple):
    """The kept points with their neighbours, nearest first, and three figures for every point of the pool.

    A log radius is that of a distance over the table's spread.
    """

    points: np.ndarray
    neighbors: np.ndarray
    log_radii: np.ndarray
    all_near: np.ndarray
    all_far: np.ndarray
    all_times_listed: np.ndarray  # among others' `REVERSE` nearest

    def log_radius(self, rank: int) -> np.ndarray:
        """To each kept point's neighbour of this rank, from 1."""
        return self.log_radii[:, rank - 1]


def survey(view: np.ndarray, variance: float, wanted: np.ndarray) -> Neighborhoods:
    """Keep the `wanted` points, and in each region those that are most isolated or most tightly grouped."""
    n_points = len(view)
    is_wanted = np.zeros(n_points, bool)
    is_wanted[wanted] = True
    near = np.empty(n_points, np.float32)
    far = np.empty(n_points, np.float32)
    times_listed = np.zeros(n_points, np.int32)
    ranks = np.minimum(np.arange(N_NEIGHBORS), n_points - 2)  # a tiny table repeats its farthest neighbour
    kept = []
    for rows, (neighbors, sq_dist) in neighbor_blocks(view, ranks[-1] + 1):
        log_radius = {rank: _log_radii(sq_dist[:, ranks[rank - 1]], variance) for rank in JUDGED_RANKS}
        near[rows] = log_radius[NEAR]
        far[rows] = log_radius[FAR]
        np.add.at(times_listed, neighbors[:, :REVERSE].ravel(), np.int32(1))
        is_kept = is_wanted[rows]
        if not is_kept.all():
            n_best = min(len(rows), math.ceil(KEPT_PER_REASON * len(rows) / n_points))
            for reason in _reasons_to_keep(view.take(rows, axis=0), log_radius):
                is_kept[np.argpartition(-reason, n_best - 1)[:n_best]] = True
        log_radii = _log_radii(sq_dist[is_kept][:, ranks], variance)
        kept.append((rows[is_kept], neighbors[is_kept][:, ranks], log_radii))
    points, neighbors, log_radii = map(np.concatenate, zip(*kept, strict=True))
    order = points.argsort()
    return Neighborhoods(
        points=points[order],
        neighbors=neighbors[order],
        log_radii=log_radii[order],
        all_near=near,
        all_far=far,
        all_times_listed=times_listed,
    )


def _log_radii(sq_dist: np.ndarray, variance: float) -> np.ndarray:
    return 0.5 * np.log(sq_dist / np.float32(variance) + TINY)


def _reasons_to_keep(block: np.ndarray, log_radius: dict[int, np.ndarray]) -> list[np.ndarray]:
    alone = log_radius[ALONE]
    in_a_far_group = log_radius[N_NEIGHBORS]
    in_a_small_tight_group = log_radius[FAR] - log_radius[NEAR]
    in_a_larger_tight_group = log_radius[N_NEIGHBORS] - log_radius[MIDDLE]
    offsets = block - np.full(len(block), 1 / len(block), np.float32) @ block
    off_center = np.einsum("ij,ij->i", offsets, offsets)  # finds far groups of any size
    return [alone, in_a_far_group, in_a_small_tight_group, in_a_larger_tight_group, off_center]
