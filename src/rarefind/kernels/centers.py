"""Compare rows with a few thousand centres in float64, by direct differences. Each centre has a lane."""

from typing import Any

import numpy as np

from rarefind.kernels.simd.jit import bare_kernel, inner_kernel
from rarefind.kernels.simd.lanes import WIDTH, at_most, load, pop_lane, smallest, spread

FEATURES_BETWEEN_CHECKS = 8  # a check costs about what one feature does


@inner_kernel
def _sq_distances(tile: np.ndarray, row: np.ndarray, limit: float) -> Any:
    """The row's squared distance from each centre; it stops adding once all are beyond `limit`."""
    sums = spread(0.0)
    for first in range(0, len(row), FEATURES_BETWEEN_CHECKS):
        for f in range(first, min(first + FEATURES_BETWEEN_CHECKS, len(row))):
            offset = load(tile, f) - row[np.uint64(f)]
            sums = sums + offset * offset
        if at_most(sums, limit) == 0:
            break
    return sums


@bare_kernel
def mark_within(rows: np.ndarray, tile: np.ndarray, sq_radius: float, masks: np.ndarray) -> None:
    """For each row, set a bit of its mask for each centre within the radius."""
    for i in range(len(rows)):
        masks[i] = at_most(_sq_distances(tile, rows[i], sq_radius), sq_radius)


@bare_kernel
def find_nearest(rows: np.ndarray, tiles: np.ndarray, n_centers: int, barred: np.ndarray, nearest: np.ndarray) -> None:
    """The nearest centre to each row other than its `barred` one; the first among equals."""
    for i in range(len(rows)):
        best = np.inf
        nearest[i] = 0
        for t in range(len(tiles)):
            sq_distances = _sq_distances(tiles[t], rows[i], best)
            closer = at_most(sq_distances, best)
            if barred[i] // WIDTH != t and closer:
                closer = at_most(sq_distances, smallest(sq_distances))
            while closer:
                lane, closer = pop_lane(closer)
                center = t * WIDTH + np.int64(lane)
                sq_distance = 0.0
                if center < n_centers and center != barred[i]:
                    for f in range(rows.shape[1]):
                        sq_distance += (tiles[t, f, lane] - rows[i, f]) ** 2
                    if sq_distance < best:
                        best = sq_distance
                        nearest[i] = center


@bare_kernel
def measure_in_own_metric(
    rows: np.ndarray,
    chosen: np.ndarray,
    centers: np.ndarray,
    factor_starts: np.ndarray,
    factors: np.ndarray,
    sq_distances: np.ndarray,
) -> None:
    """Each row's squared distance from its `chosen` centre, under that centre's M = I + VᵀV."""
    for i in range(len(rows)):
        row = rows[i]
        center = centers[chosen[i]]
        sq_distance = 0.0
        for f in range(len(row)):
            sq_distance += (row[f] - center[f]) ** 2
        for v in range(factor_starts[chosen[i]], factor_starts[chosen[i] + 1]):
            direction = factors[v]
            along = 0.0
            for f in range(len(row)):
                along += (row[f] - center[f]) * direction[f]
            sq_distance += along * along
        sq_distances[i] = sq_distance if sq_distance < np.inf else np.inf  # overflow can also give NaN
