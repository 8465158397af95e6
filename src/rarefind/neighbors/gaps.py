"""Distances from every point to a few centres."""

from collections.abc import Callable

import numpy as np

from rarefind.compute.blocks import map_blocks
from rarefind.kernels.simd.jit import kernel, summing_kernel

BLOCK_OPERATIONS = 4_000_000  # about a millisecond, below which a thread costs more than it saves


@summing_kernel
def _sq_dist(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = np.float32(0)
    for j in range(len(a)):
        total += (a[j] - b[j]) ** 2
    return total


@summing_kernel
def _nearest_sq_dist(points: np.ndarray, centers: np.ndarray, start: int, stop: int) -> np.ndarray:
    nearest = np.full(stop - start, np.inf, np.float32)
    for i in range(start, stop):
        for c in range(len(centers)):
            total = np.float32(0)
            for j in range(points.shape[1]):
                total += (points[i, j] - centers[c, j]) ** 2
            nearest[i - start] = min(nearest[i - start], total)
    return nearest


@kernel
def _nearest_box(points: np.ndarray, centers: np.ndarray, scale: np.ndarray, start: int, stop: int) -> np.ndarray:
    nearest = np.full(stop - start, np.inf, np.float32)
    bits = nearest.view(np.int32)  # floats that are not negative sort as their bits do, and integer maxima vectorise
    for i in range(start, stop):
        point = points[i]
        for c in range(len(centers)):
            widest = np.int32(0)
            for j in range(len(point)):
                widest = max(widest, np.float32(abs(point[j] - centers[c, j]) * scale[j]).view(np.int32))
            bits[i - start] = min(bits[i - start], widest)
    return nearest


def _over_points(
    function: Callable[..., np.ndarray], points: np.ndarray, centers: np.ndarray, *more: np.ndarray
) -> np.ndarray:
    block_size = max(256, BLOCK_OPERATIONS // max(1, centers.size))
    blocks = map_blocks(function, points, centers, *more, n_items=len(points), block_size=block_size, local=True)
    return np.concatenate([result for _, result in blocks])


def sq_dist_to_nearest(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Each float32 point's squared distance to its nearest centre."""
    return _over_points(_nearest_sq_dist, points, centers)


def box_dist_to_nearest(points: np.ndarray, centers: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The half-size, in `widths`, of the smallest box around a centre that holds each float32 point."""
    return _over_points(_nearest_box, points, centers, (1 / widths).astype(np.float32))


def farthest_first(points: np.ndarray, n: int) -> np.ndarray:
    """`n` of the float32 points, from the first on, each the farthest from those before it."""
    chosen, owner = np.zeros(n, np.intp), np.zeros(len(points), np.intp)
    sq_dist = np.full(len(points), np.inf, np.float32)
    for start in range(0, n, 64):  # returning to Python lets an interrupt through
        _traverse(points, chosen, owner, sq_dist, start, min(start + 64, n))
    return chosen


@summing_kernel
def _traverse(
    points: np.ndarray, chosen: np.ndarray, owner: np.ndarray, sq_dist: np.ndarray, start: int, stop: int
) -> None:
    to_chosen = np.zeros(stop, np.float32)
    for step in range(start, stop):
        chosen[step] = sq_dist.argmax()
        center = points[chosen[step]]
        for earlier in range(step):
            to_chosen[earlier] = _sq_dist(center, points[chosen[earlier]])
        for i in range(len(points)):
            # By the triangle inequality, a centre twice as far from a point's owner as the point cannot be nearer.
            if to_chosen[owner[i]] < 4 * sq_dist[i]:
                to_center = _sq_dist(center, points[i])
                if to_center < sq_dist[i]:
                    sq_dist[i] = to_center
                    owner[i] = step
