"""Distances from every point to a few centres."""

from collections.abc import Callable

import numpy as np

from rarefind.compute.blocks import run_blocks
from rarefind.kernels.gaps import lower_to_nearest, lower_to_nearest_box, traverse_farthest

BLOCK_OPERATIONS = 4_000_000  # about a millisecond, below which a thread costs more than it saves
MIN_BLOCK_ROWS = 256  # so that the centres are loaded into the cache for more than a few rows
STEPS_PER_CALL = 64  # returning to Python lets an interrupt through


def _over_points(kernel: Callable[..., None], points: np.ndarray, centers: np.ndarray, *more: np.ndarray) -> np.ndarray:
    block_size = max(MIN_BLOCK_ROWS, BLOCK_OPERATIONS // max(1, centers.size))
    nearest = np.full(len(points), np.inf, np.float32)
    run_blocks(kernel, points, centers, *more, nearest, n_items=len(points), block_size=block_size)
    return nearest


def sq_dist_to_nearest(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Each float32 point's squared distance to its nearest centre."""
    return _over_points(lower_to_nearest, points, centers)


def box_dist_to_nearest(points: np.ndarray, centers: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The half-size, in `widths`, of the smallest box around a centre that holds each float32 point."""
    return _over_points(lower_to_nearest_box, points, centers, (1 / widths).astype(np.float32))


def farthest_first(points: np.ndarray, n: int) -> np.ndarray:
    """`n` of the float32 points, from the first on, each the farthest from those before it (Gonzalez, 1985)."""
    chosen = np.zeros(n, np.intp)
    owner = np.zeros(len(points), np.intp)
    sq_dist = np.full(len(points), np.inf, np.float32)
    for start in range(0, n, STEPS_PER_CALL):
        traverse_farthest(points, chosen, owner, sq_dist, start, min(start + STEPS_PER_CALL, n))
    return chosen
