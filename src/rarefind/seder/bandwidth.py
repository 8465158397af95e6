"""Bandwidths for standardised features.

Both rules are unbiased (least-squares) cross-validation (Rudemo, 1982; Bowman, 1984), with the sums over pairs taken on
a grid. The oversmoothed bandwidth is Terrell's (1990).
"""

import numpy as np

from rarefind.kernels.binned import KERNEL_REACH, Tallies, pairs_by_lag

CANDIDATES = np.geomspace(0.1, 1, 41)  # as fractions of the widest one, 6% apart
STEP = CANDIDATES[0] / 4  # of the grid; the error of binning is then about 2e-5 for the narrowest candidate
LAGS = np.arange(int(KERNEL_REACH * np.sqrt(2) / STEP)) * STEP


def _normal_densities(scales: np.ndarray) -> np.ndarray:
    """At each of `LAGS`, with a row for each scale."""
    scales = scales[:, None]
    return np.exp(-((LAGS / scales) ** 2) / 2) / (np.sqrt(2 * np.pi) * scales)


KERNELS = _normal_densities(CANDIDATES)
CONVOLVED_KERNELS = _normal_densities(np.sqrt(2) * CANDIDATES)  # each kernel convolved with itself

SAME_VALUE = 1e-3  # of a typical gap: values this close differ by arithmetic, as 0.1 + 0.2 and 0.3 do
# The default may go wider than the oversmoothed bandwidth, which takes fewer labels on real tables.
BIN_SPAN = 4.5  # over the cube root of the rows, as a histogram's bins shrink; chosen on labelled tables
LEVEL_SPAN = 2.0  # over the number of values: half the spacing of a yes/no column, however many rows it has


def oversmoothed(n_rows: np.ndarray | float) -> np.ndarray:
    """Terrell's bound: no density of unit variance is best estimated with a wider kernel."""
    return 1.144 * np.maximum(n_rows, 1) ** -0.2


def _least_error(tallies: Tallies, widest: np.ndarray) -> np.ndarray:
    """The candidate up to `widest` with the least leave-one-out estimate of integrated squared error."""
    n_rows = np.maximum(tallies.sums(tallies.counts), 2)
    pairs = pairs_by_lag(tallies, STEP * widest, len(LAGS)).T
    pairs[1:] *= 2  # the negative lags
    roughness = CONVOLVED_KERNELS @ pairs / n_rows**2
    fit = (KERNELS @ pairs - n_rows * KERNELS[:, :1]) / (n_rows * (n_rows - 1))
    return widest * CANDIDATES[np.argmin(roughness - 2 * fit, axis=0)]


def unbiased_cv(tallies: Tallies) -> np.ndarray:
    """Plain unbiased cross-validation. Tied rows predict each other perfectly, which drives it to its lower bound."""
    return _least_error(tallies, oversmoothed(tallies.sums(tallies.counts)))


def distinct_cv(tallies: Tallies) -> np.ndarray:
    """Unbiased cross-validation that counts each value once, so that no row can predict its own copy."""
    gaps = np.diff(tallies.values, prepend=0)
    gaps[tallies.starts[:-1]] = np.inf
    is_distinct = gaps > tallies.repeat(SAME_VALUE / np.diff(tallies.starts))
    once = tallies._replace(counts=is_distinct.astype(float))
    n_rows = np.maximum(tallies.sums(tallies.counts), 1)
    bounds = [oversmoothed(n_rows), BIN_SPAN / n_rows ** (1 / 3), LEVEL_SPAN / once.sums(once.counts)]
    return _least_error(once, np.max(bounds, axis=0))


RULES = {"cv": distinct_cv, "ucv": unbiased_cv}
