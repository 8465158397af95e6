"""Score rows against many ellipsoids. Each row has a lane of its own, so its result never depends on the others."""

from typing import NamedTuple

import numpy as np

from rarefind.kernels.simd.jit import bare_kernel, inner_kernel, read_only
from rarefind.kernels.simd.lanes import WIDTH, aligned_empty, load, spread, store

# Closeness is (1 + SHARPNESS · distance² / R)⁻⁴. Its heavy tail still ranks the rows that are outside every ellipsoid.
SHARPNESS = 4.0


class EllipsoidSet(NamedTuple):
    """Ellipsoid j has M = I + VᵀV, with V the rows of `factors` from `factor_starts[j]` to `factor_starts[j + 1]`."""

    centers: np.ndarray  # (n_ellipsoids, width)
    sq_radii: np.ndarray  # (n_ellipsoids,)
    factor_starts: np.ndarray  # (n_ellipsoids + 1,)
    factors: np.ndarray  # (n_factor_rows, width)

    def factor(self, j: int) -> np.ndarray:
        return self.factors[self.factor_starts[j] : self.factor_starts[j + 1]]


def closeness(projected: np.ndarray, ellipsoids: EllipsoidSet) -> np.ndarray:
    """How close each point is to each ellipsoid, from 0 to 1, as an array of shape (n_ellipsoids, n_points)."""
    result = np.empty((len(ellipsoids.centers), len(projected)))
    scratch = aligned_empty((2, projected.shape[1] + 1, WIDTH), np.float32)
    _fill_closeness(read_only(projected, np.float32), _as_kernel_input(ellipsoids), scratch, result)
    return result


def summed_closeness(
    points: np.ndarray,
    projections: np.ndarray,
    center_starts: np.ndarray,
    ellipsoids: EllipsoidSet,
    weights: np.ndarray,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """For each of several sets of ellipsoids, the weighted sum of each point's closeness to them.

    Set t runs from `center_starts[t]`, and lies in the space of all but the last column of `projections[t]`. The second
    result is the points' value along that last column. Both have shape (n_sets, n_points). `groups` has a number for
    each ellipsoid and for each point, and a point leaves out the ellipsoids that share its number.
    """
    n_sets, n_features, n_columns = projections.shape
    sums, trends = np.zeros((2, n_sets, len(points)))
    if groups is None:
        groups = np.zeros(len(weights), np.int64), np.ones(len(points), np.int64)  # none is shared
    center_groups, point_groups = groups
    _add_closeness(
        read_only(points, np.float32),
        read_only(point_groups, np.int64),
        read_only(projections, np.float64),
        read_only(center_starts, np.int64),
        _as_kernel_input(ellipsoids),
        read_only(weights, np.float64),
        read_only(center_groups, np.int64),
        aligned_empty((n_features + 2 * n_columns, WIDTH), np.float32),
        sums,
        trends,
    )
    return sums, trends


def sq_distance_ratio(closeness: np.ndarray) -> np.ndarray:
    """The squared distance over the squared radius that gives this closeness: under 1 is inside."""
    return (closeness**-0.25 - 1) / SHARPNESS


def _as_kernel_input(ellipsoids: EllipsoidSet) -> EllipsoidSet:
    return EllipsoidSet(
        centers=read_only(ellipsoids.centers, np.float32),
        sq_radii=read_only(ellipsoids.sq_radii, np.float64),
        factor_starts=read_only(ellipsoids.factor_starts, np.int64),
        factors=read_only(ellipsoids.factors, np.float32),
    )


@inner_kernel
def _load_points(points: np.ndarray, first: int, tile: np.ndarray) -> int:
    """Put up to 64 points in the lanes, and return how many there were."""
    count = min(WIDTH, len(points) - first)
    if count < WIDTH:
        for f in range(points.shape[1]):
            store(tile, f, spread(np.float32(0)))
    for lane in range(count):
        point = points[first + lane]
        for f in range(len(point)):
            tile[f, lane] = point[f]
    return count


@inner_kernel
def _measure(tile: np.ndarray, ellipsoids: EllipsoidSet, j: int, offsets: np.ndarray) -> None:
    """Leave the lanes' squared distances from ellipsoid j in the last row of `offsets`."""
    centers, _, factor_starts, factors = ellipsoids
    width = centers.shape[1]
    zero = spread(np.float32(0))
    center = centers[j]
    total = zero
    for f in range(width):
        offset = load(tile, f) - center[f]
        store(offsets, f, offset)
        total = total + offset * offset
    row = factor_starts[j]
    stop = factor_starts[j + 1]
    while row + 3 <= stop:  # three rows share each load, and keep the multipliers busy
        row_a = factors[row]
        row_b = factors[row + 1]
        row_c = factors[row + 2]
        a = zero
        b = zero
        c = zero
        for f in range(width):
            offset = load(offsets, f)
            a = a + offset * row_a[f]
            b = b + offset * row_b[f]
            c = c + offset * row_c[f]
        total = total + a * a + b * b + c * c
        row += 3
    for last in range(row, stop):
        row_a = factors[last]
        a = zero
        for f in range(width):
            a = a + load(offsets, f) * row_a[f]
        total = total + a * a
    store(offsets, width, total)


@inner_kernel
def _closeness_at(sharpened_ratio: float) -> float:
    root = 1 / (1 + sharpened_ratio)
    return (root * root) * (root * root)


@bare_kernel
def _fill_closeness(projected: np.ndarray, ellipsoids: EllipsoidSet, scratch: np.ndarray, result: np.ndarray) -> None:
    tile = scratch[0]
    offsets = scratch[1]
    sq_distances = scratch[1, -1]
    for first in range(0, len(projected), WIDTH):
        count = _load_points(projected, first, tile)
        for j in range(len(result)):
            _measure(tile, ellipsoids, j, offsets)
            scale = SHARPNESS / ellipsoids.sq_radii[j]
            out = result[j, first : first + count]
            for lane in range(count):
                out[lane] = _closeness_at(scale * sq_distances[lane])


@bare_kernel
def _add_closeness(
    points: np.ndarray,
    point_groups: np.ndarray,
    projections: np.ndarray,
    center_starts: np.ndarray,
    ellipsoids: EllipsoidSet,
    weights: np.ndarray,
    center_groups: np.ndarray,
    scratch: np.ndarray,
    sums: np.ndarray,
    trends: np.ndarray,
) -> None:
    n_sets, n_features, n_columns = projections.shape
    tile = scratch[n_features : n_features + n_columns]
    offsets = scratch[n_features + n_columns :]
    sq_distances = offsets[-1]
    for first in range(0, len(points), WIDTH):
        count = _load_points(points, first, scratch)
        groups = point_groups[first : first + count]
        for t in range(n_sets):
            for column in range(n_columns):
                store(tile, column, spread(np.float32(0)))
            for f in range(n_features):
                values = load(scratch, f)
                coefficients = projections[t, f]
                for column in range(n_columns):
                    store(tile, column, load(tile, column) + values * coefficients[column])
            out = sums[t, first : first + count]
            for lane in range(count):
                trends[t, first + lane] = tile[-1, lane]
            for j in range(center_starts[t], center_starts[t + 1]):
                _measure(tile, ellipsoids, j, offsets)
                scale = SHARPNESS / ellipsoids.sq_radii[j]
                weight = weights[j]
                group = center_groups[j]
                for lane in range(count):
                    out[lane] += (weight if groups[lane] != group else 0.0) * _closeness_at(scale * sq_distances[lane])
