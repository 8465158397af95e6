"""One pass over every point's neighbours, which keeps the points that could be worth a question."""

from typing import NamedTuple

import numpy as np

from rarefind.discovery.ranking.algebra import TINY
from rarefind.neighbors.approximate import neighbor_blocks

N_NEIGHBORS = 64  # a group smaller than this shows as a jump in the distances
KEPT_PER_REASON = 6000
NEAR, FAR = 6, 24  # the ranks whose distances are kept for every point
REVERSE = 8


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


def survey(view: np.ndarray, variance: float, wanted: np.ndarray) -> Neighborhoods:
    """Keep the `wanted` points, and in each region those that are most isolated or most tightly grouped."""
    n_points = len(view)
    is_wanted = np.zeros(n_points, bool)
    is_wanted[wanted] = True
    near, far, times_listed = (
        np.empty(n_points, np.float32),
        np.empty(n_points, np.float32),
        np.zeros(n_points, np.int32),
    )
    ranks = np.minimum(np.arange(N_NEIGHBORS), n_points - 2)  # a tiny table repeats its farthest neighbour
    kept = []
    for rows, (neighbors, sq_dist) in neighbor_blocks(view, ranks[-1] + 1):
        radii = (0.5 * np.log(sq_dist / np.float32(variance) + TINY))[:, ranks]
        near[rows], far[rows] = radii[:, NEAR - 1], radii[:, FAR - 1]
        np.add.at(times_listed, neighbors[:, :REVERSE].ravel(), np.int32(1))
        keep = is_wanted[rows]
        if not keep.all():
            n_best = min(len(rows), -(-KEPT_PER_REASON * len(rows) // n_points))
            block = view[rows]
            offsets = np.square(block - block.mean(axis=0)).sum(axis=1)  # finds far groups of any size
            for reason in (radii[:, 2], radii[:, -1], far[rows] - near[rows], radii[:, -1] - radii[:, 15], offsets):
                keep[np.argpartition(-reason, n_best - 1)[:n_best]] = True
        kept.append((rows[keep], neighbors[keep][:, ranks], radii[keep]))
    points, neighbors, radii = map(np.concatenate, zip(*kept, strict=True))
    order = points.argsort()
    return Neighborhoods(points[order], neighbors[order], radii[order], near, far, times_listed)
