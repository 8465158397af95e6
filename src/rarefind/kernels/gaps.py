"""Distances in float32 from a run of points to a few centres."""

import numpy as np

from rarefind.kernels.simd.jit import bare_kernel, kernel, summing_kernel


@summing_kernel
def _sq_dist(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = np.float32(0)
    for j in range(len(a)):
        total += (a[j] - b[j]) ** 2
    return total


@summing_kernel
def lower_to_nearest(points: np.ndarray, centers: np.ndarray, nearest: np.ndarray, start: int, stop: int) -> None:
    """Lower each of `nearest` to its point's squared distance from any centre."""
    for i in range(start, stop):
        least = nearest[i]
        for c in range(len(centers)):
            total = np.float32(0)
            for j in range(points.shape[1]):
                total += (points[i, j] - centers[c, j]) ** 2
            least = min(least, total)
        nearest[i] = least


@bare_kernel
def fill_sq_distances(queries: np.ndarray, by_feature: np.ndarray, sums: np.ndarray, sq_dist: np.ndarray) -> None:
    """From each query to each column of `by_feature`, summed in float64 and rounded once. `sums` is scratch."""
    for i in range(len(queries)):
        for point in range(len(sums)):
            sums[point] = 0.0
        for j in range(len(by_feature)):
            for point in range(len(sums)):
                offset = by_feature[j, point] - queries[i, j]
                sums[point] += offset * offset
        for point in range(len(sums)):
            sq_dist[i, point] = sums[point]


@kernel
def lower_to_nearest_box(
    points: np.ndarray, centers: np.ndarray, scale: np.ndarray, nearest: np.ndarray, start: int, stop: int
) -> None:
    bits = nearest.view(np.int32)  # floats that are not negative sort as their bits do, and integer maxima vectorise
    for i in range(start, stop):
        point = points[i]
        for c in range(len(centers)):
            widest = np.int32(0)
            for j in range(len(point)):
                widest = max(widest, np.float32(abs(point[j] - centers[c, j]) * scale[j]).view(np.int32))
            bits[i] = min(bits[i], widest)


@summing_kernel
def traverse_farthest(
    points: np.ndarray, chosen: np.ndarray, owner: np.ndarray, sq_dist: np.ndarray, start: int, stop: int
) -> None:
    """Make the choices from `start` to `stop`, and keep each point's nearest choice and its distance up to date."""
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
