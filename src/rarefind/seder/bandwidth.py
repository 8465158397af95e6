"""Bandwidths for one standardised feature, given as sorted distinct values and their counts.

Both rules are unbiased (least-squares) cross-validation (Rudemo, 1982; Bowman, 1984), with the sums over pairs taken on
a grid by Fourier transform. The oversmoothed bandwidth is Terrell's (1990).
"""

import numpy as np
from scipy import fft

from rarefind.seder.binning import KERNEL_REACH, make_grid

CANDIDATES = np.geomspace(0.1, 1, 41)  # as fractions of the widest one, 6% apart
STEP = CANDIDATES[0] / 6  # of the grid; the error of cubic binning goes with its fourth power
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


def oversmoothed(n_rows: float) -> float:
    """Terrell's bound: no density of unit variance is best estimated with a wider kernel."""
    return 1.144 * max(n_rows, 1) ** -0.2


def _pairs_by_lag(values: np.ndarray, counts: np.ndarray, unit: float) -> np.ndarray:
    """How many ordered pairs of rows lie at each of `LAGS * unit` from each other. A row pairs with itself too."""
    totals = make_grid(values, STEP * unit, LAGS[-1] * unit).totals(counts)
    length = fft.next_fast_len(max(len(totals), len(LAGS)) + len(LAGS), real=True)
    power = np.abs(fft.rfft(totals, length)) ** 2
    pairs = fft.irfft(power, length)[: len(LAGS)]  # the autocorrelation
    pairs[1:] *= 2  # the negative lags
    return pairs


def _least_error(values: np.ndarray, counts: np.ndarray, widest: float) -> float:
    """The candidate up to `widest` with the least leave-one-out estimate of integrated squared error."""
    n_rows = max(counts.sum(), 2)
    pairs = _pairs_by_lag(values, counts, widest)
    roughness = CONVOLVED_KERNELS @ pairs / n_rows**2
    fit = (KERNELS @ pairs - n_rows * KERNELS[:, 0]) / (n_rows * (n_rows - 1))
    return float(widest * CANDIDATES[np.argmin(roughness - 2 * fit)])


def unbiased_cv(values: np.ndarray, counts: np.ndarray) -> float:
    """Plain unbiased cross-validation. Tied rows predict each other perfectly, which drives it to its lower bound."""
    return _least_error(values, counts, oversmoothed(counts.sum()))


def distinct_cv(values: np.ndarray, counts: np.ndarray) -> float:
    """Unbiased cross-validation that counts each value once, so that no row can predict its own copy."""
    gaps = np.diff(values, prepend=-np.inf)
    distinct = values[gaps > SAME_VALUE / len(values)]
    n_rows = max(counts.sum(), 1)
    widest = max(oversmoothed(n_rows), BIN_SPAN / n_rows ** (1 / 3), LEVEL_SPAN / len(distinct))
    return _least_error(distinct, np.ones(len(distinct)), widest)


RULES = {"cv": distinct_cv, "ucv": unbiased_cv}
