"""Fit each feature alone: its mean and scale, the paper's bandwidth σ, and its shrinkage b."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rarefind.compute.blas import serial_blas
from rarefind.compute.blocks import map_blocks
from rarefind.errors import InputError
from rarefind.kernels.binned import Tallies, tally_values
from rarefind.seder.bandwidth import RULES, oversmoothed
from rarefind.seder.shrinkage import shrinkage

Bandwidths = np.ndarray | Callable[[Tallies], np.ndarray]  # one for each feature, or a rule that chooses them

ROUNDING = 4  # a column whose values lie within this many units in the last place is constant
BANDWIDTH_RANGE = 1e-9, 1e9  # past these, float64 cannot tell the kernels from spikes or from a flat line
CACHED_CELLS = 2**16  # a block of short features stays in the cache through all of its steps
BLOCK_CELLS = 2**20  # a block of long ones is sorted in about a tenth of a second,
BLOCK_FEATURES = 8  # and need hold no more than a cache line of each row
ANNOUNCED_CELLS = 2 * BLOCK_CELLS


class FeatureFits(NamedTuple):
    """Each has an entry for every feature."""

    means: np.ndarray
    scales: np.ndarray
    bandwidths: np.ndarray
    shrinkage: np.ndarray
    varies: np.ndarray


def checked_bandwidths(bandwidth: Any, n_features: int) -> Bandwidths:
    """What the `bandwidth` option means."""
    if isinstance(bandwidth, str) and bandwidth in RULES:
        return RULES[bandwidth]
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
    return values


def fit_features(
    points: np.ndarray, rows: np.ndarray, weights: np.ndarray, bandwidths: Bandwidths, *, shrink: bool
) -> FeatureFits:
    """Fit every column of `points` on its `rows`, which occur `weights` times each."""
    n_features = points.shape[1]
    block_size = max(CACHED_CELLS // len(rows), min(BLOCK_CELLS // len(rows), BLOCK_FEATURES), 1)
    description = "Choosing bandwidths" if len(rows) * n_features > ANNOUNCED_CELLS else None
    shared = points, rows, weights, bandwidths, shrink
    with serial_blas():
        blocks = map_blocks(
            _fit_block, *shared, n_items=n_features, block_size=block_size, description=description, local=True
        )
        fits = [fit for _, fit in blocks]
    return FeatureFits(*map(np.concatenate, zip(*fits, strict=True)))


def _fit_block(
    points: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    bandwidths: Bandwidths,
    shrink: bool,
    start: int,
    stop: int,
) -> FeatureFits:
    block = points[:, start:stop]
    if len(rows) < len(points):
        block = block[rows]
    # Sorting values is far quicker than sorting positions, so only the weighted rows are looked up afterwards.
    ordered = block.T.copy()
    ordered.sort()
    ordered = ordered.astype(np.float64, copy=False)
    low = ordered[:, 0]
    high = ordered[:, -1]
    magnitudes = np.maximum(-low, high)
    with np.errstate(over="ignore"):
        varies = high - low > ROUNDING * float(np.finfo(points.dtype).eps) * magnitudes
    fits = FeatureFits(
        means=low.copy(),
        scales=np.ones(len(low)),
        bandwidths=np.full(len(low), oversmoothed(weights.sum())),
        shrinkage=np.ones(len(low)),
        varies=varies,
    )
    if not callable(bandwidths):
        fits.bandwidths[:] = bandwidths[start:stop]
    if not varies.any():
        return fits

    is_weighted = weights != 1
    weighted = np.ascontiguousarray(block[is_weighted].T[varies], np.float64)
    tallies = tally_values(ordered[varies], weighted, weights[is_weighted])
    fits.means[varies], fits.scales[varies] = _standardize(tallies, magnitudes[varies])
    if callable(bandwidths):
        fits.bandwidths[varies] = bandwidths(tallies)
    if shrink:
        fits.shrinkage[varies] = shrinkage(tallies, fits.bandwidths[varies])
    return fits


def _standardize(tallies: Tallies, magnitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn the values into z-scores, and return the means and scales. Only numbers below 4 are squared."""
    _, exponents = np.frexp(magnitudes)
    units = np.ldexp(0.5, exponents)  # powers of two, so dividing by them rounds nothing
    z, counts, _ = tallies
    n_rows = tallies.sums(counts)
    z /= tallies.repeat(units)
    means = tallies.sums(counts * z) / n_rows
    z -= tallies.repeat(means)
    scales = np.sqrt(tallies.sums(counts * z * z) / n_rows)
    z /= tallies.repeat(scales)
    return means * units, scales * units
