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
        log_radii = (0.5 * np.log(sq_dist / np.float32(variance) + TINY))[:, ranks]
        near[rows] = log_radii[:, NEAR - 1]
        far[rows] = log_radii[:, FAR - 1]
        np.add.at(times_listed, neighbors[:, :REVERSE].ravel(), np.int32(1))
        is_kept = is_wanted[rows]
        if not is_kept.all():
            n_best = min(len(rows), math.ceil(KEPT_PER_REASON * len(rows) / n_points))
            for reason in _reasons_to_keep(view[rows], log_radii):
                is_kept[np.argpartition(-reason, n_best - 1)[:n_best]] = True
        kept.append((rows[is_kept], neighbors[is_kept][:, ranks], log_radii[is_kept]))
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


def _reasons_to_keep(block: np.ndarray, log_radii: np.ndarray) -> list[np.ndarray]:
    alone = log_radii[:, 2]
    in_a_far_group = log_radii[:, -1]
    in_a_small_tight_group = log_radii[:, FAR - 1] - log_radii[:, NEAR - 1]
    in_a_larger_tight_group = log_radii[:, -1] - log_radii[:, 15]
    off_center = np.square(block - block.mean(axis=0)).sum(axis=1)  # finds far groups of any size
    return [alone, in_a_far_group, in_a_small_tight_group, in_a_larger_tight_group, off_center]
