"""Gaussian kernels and distances between rows and centres, in float64 and by direct differences.

Each centre has a lane of a tile. A row's result never depends on the other rows.
"""

from typing import Any

import numpy as np

from rarefind.kernels.simd.jit import bare_kernel, inner_kernel
from rarefind.kernels.simd.lanes import clamp, dot, exp2, load, spread, store

LEAST_EXPONENT = -900.0  # `exp2` must give a normal number, and still one when it is weighted
GROUP = 3  # rows that share each load of a tile; the sums of a fourth would not fit in the registers


@inner_kernel
def _measure_group(rows: np.ndarray, first: int, tile: np.ndarray, sq_distances: np.ndarray) -> int:
    """Write the squared distances of the next few rows from each centre, and return how many rows those are."""
    last = len(rows) - 1
    row_a = rows[first]
    row_b = rows[min(first + 1, last)]
    row_c = rows[min(first + 2, last)]
    a = spread(0.0)
    b = spread(0.0)
    c = spread(0.0)
    for f in range(len(tile)):
        values = load(tile, f)
        offset = values - row_a[f]
        a = a + offset * offset
        offset = values - row_b[f]
        b = b + offset * offset
        offset = values - row_c[f]
        c = c + offset * offset
    store(sq_distances, 0, a)
    store(sq_distances, 1, b)
    store(sq_distances, 2, c)
    return min(GROUP, len(rows) - first)


@inner_kernel
def _gaussian(sq_distances: Any, gamma: float) -> Any:
    return exp2(clamp(sq_distances * (-gamma / np.log(2.0)), LEAST_EXPONENT, 0.0))


@bare_kernel
def add_gaussians(
    rows: np.ndarray, tiles: np.ndarray, weights: np.ndarray, gamma: float, scratch: np.ndarray, sums: np.ndarray
) -> None:
    """Add Σ weight · exp(−gamma · squared distance) to each row's sum. `weights` has a row for each tile."""
    for t in range(len(tiles)):
        for first in range(0, len(rows), GROUP):
            for k in range(_measure_group(rows, first, tiles[t], scratch)):
                sums[first + k] += dot(_gaussian(load(scratch, k), gamma), load(weights, t))


@bare_kernel
def fill_sq_distances(
    rows: np.ndarray, tiles: np.ndarray, gamma: float, scale: float, scratch: np.ndarray, result: np.ndarray
) -> None:
    """`scale` times the squared distances, of shape (n_rows, n_tiles, 64).

    They are those of the Gaussian kernel's feature space, or the plain ones if `gamma` is 0.
    """
    for t in range(len(tiles)):
        for first in range(0, len(rows), GROUP):
            for k in range(_measure_group(rows, first, tiles[t], scratch)):
                sq_distances = load(scratch, k)
                if gamma > 0:
                    sq_distances = (spread(1.0) - _gaussian(sq_distances, gamma)) * 2.0
                store(result[first + k], t, sq_distances * scale)
