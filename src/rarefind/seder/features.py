"""Fit each feature alone: its mean and scale, the paper's bandwidth σ, and its shrinkage b."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rarefind.compute.blocks import map_blocks
from rarefind.errors import InputError
from rarefind.seder.bandwidth import RULES, oversmoothed
from rarefind.seder.shrinkage import shrinkage

Bandwidth = float | Callable[[np.ndarray, np.ndarray], float]  # a number, or a rule that chooses one

ROUNDING = 4  # a column whose values lie within this many units in the last place is constant
BANDWIDTH_RANGE = 1e-9, 1e9  # past these, float64 cannot tell the kernels from spikes or from a flat line
THREADED_ROWS = 20_000  # shorter features take many brief NumPy calls, in which threads only wait for each other
BLOCK_CELLS = 2**20  # sorted in about a tenth of a second
BLOCK_FEATURES = 8  # at most: a cache line of each row
ANNOUNCED_CELLS = 2 * BLOCK_CELLS


class FeatureFit(NamedTuple):
    mean: float
    scale: float
    bandwidth: float
    shrinkage: float
    varies: bool


def checked_bandwidths(bandwidth: Any, n_features: int) -> list[Bandwidth]:
    """What the `bandwidth` option means for each feature."""
    if isinstance(bandwidth, str) and bandwidth in RULES:
        return [RULES[bandwidth]] * n_features
    low, high = BANDWIDTH_RANGE
    problem = InputError(
        f'bandwidth must be "cv", "ucv", a number from {low:g} to {high:g}, or one such number for each of the '
        f"{n_features} features, not {bandwidth!r}"
    )
    try:
        values = np.broadcast_to(np.asarray(bandwidth, dtype=float), n_features)
    except (TypeError, ValueError):
        raise problem from None
    if not ((low <= values) & (values <= high)).all():
        raise problem
    return values.tolist()


def fit_features(
    points: np.ndarray, rows: np.ndarray, weights: np.ndarray, bandwidths: list[Bandwidth], *, shrink: bool
) -> list[FeatureFit]:
    """Fit every column of `points` on its `rows`, which occur `weights` times each."""
    n_features = points.shape[1]
    block_size = n_features
    if len(rows) > THREADED_ROWS:
        block_size = int(np.clip(BLOCK_CELLS // len(rows), 1, BLOCK_FEATURES))
    description = "Choosing bandwidths" if len(rows) * n_features > ANNOUNCED_CELLS else None
    shared = points, rows, weights, bandwidths, shrink
    blocks = map_blocks(
        _fit_block, *shared, n_items=n_features, block_size=block_size, description=description, local=True
    )
    return [fit for _, fits in blocks for fit in fits]


def _fit_block(
    points: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    bandwidths: list[Bandwidth],
    shrink: bool,
    start: int,
    stop: int,
) -> list[FeatureFit]:
    block = points[:, start:stop]
    if len(rows) < len(points):
        block = block[rows]
    repeated = np.flatnonzero(weights != 1)
    fits = []
    for column, bandwidth in zip(np.ascontiguousarray(block.T), bandwidths[start:stop], strict=True):
        # Sorting values is far quicker than sorting positions, so only the repeated rows are looked up afterwards.
        values, occurrences = np.unique(column, return_counts=True)
        places = np.searchsorted(values, column[repeated])
        n_single = occurrences - np.bincount(places, minlength=len(values))
        counts = n_single + np.bincount(places, weights[repeated], minlength=len(values)).astype(float)
        fits.append(_fit_feature(values, counts, bandwidth, shrink))
    return fits


def _fit_feature(values: np.ndarray, counts: np.ndarray, bandwidth: Bandwidth, shrink: bool) -> FeatureFit:
    """From sorted distinct values and their counts."""
    low = float(values[0])
    high = float(values[-1])
    last_place = float(np.finfo(values.dtype).eps) * max(-low, high)
    if high - low <= ROUNDING * last_place:
        if callable(bandwidth):
            bandwidth = oversmoothed(counts.sum())
        return FeatureFit(mean=low, scale=1.0, bandwidth=bandwidth, shrinkage=1.0, varies=False)
    z, mean, scale = _standardized(values.astype(np.float64, copy=False), counts)
    if callable(bandwidth):
        bandwidth = bandwidth(z, counts)
    b = shrinkage(z, counts, bandwidth) if shrink else 1.0
    return FeatureFit(mean=mean, scale=scale, bandwidth=bandwidth, shrinkage=b, varies=True)


def _standardized(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Z-scores of sorted values, and the mean and scale. Squares are taken of numbers below 4, so none overflows."""
    _, exponent = math.frexp(max(-values[0], values[-1]))
    unit = math.ldexp(0.5, exponent)  # a power of two, so dividing by it rounds nothing
    shares = counts / counts.sum()
    z = values / unit
    mean = (shares * z).sum()
    z -= mean
    scale = math.sqrt((shares * z * z).sum())
    z /= scale
    return z, mean * unit, scale * unit
