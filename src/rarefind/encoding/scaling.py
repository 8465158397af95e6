"""A robust centre and scale for one reading."""

from typing import NamedTuple

import numpy as np

from rarefind.encoding.sampling import sample_rows

LARGEST = 1e150  # leaves room to subtract any two readings
MIN_DEVIATIONS = 1_000  # a sample with fewer non-zero deviations than this says too little about a rare value


class Scale(NamedTuple):
    center: float
    scale: float  # negative for a two-valued reading whose rarer value is the lower one
    low: float  # the finite extremes
    high: float
    two_valued: bool


def beyond(low: np.ndarray | float, high: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """What stands in for the two infinities: one whole range past the finite values."""
    reach = np.where(high > low, high - low, np.abs(high) + 1)
    return low - reach, high + reach


def fit_scale(values: np.ndarray) -> Scale | None:
    """The median, and the median of the non-zero distances from it; None for a constant. `values` has no NaN."""
    if not len(values):
        return None
    least, most = low, high = float(values.min()), float(values.max())
    if least == most:
        return None
    if max(-least, most) > LARGEST:
        finite = np.isfinite(values)
        values = np.clip(values, -LARGEST, LARGEST, dtype=np.float64)
        low, high = (float(values[finite].min()), float(values[finite].max())) if finite.any() else (0.0, 0.0)
        values = np.where(finite, values, np.clip(values, *beyond(low, high)))
        least, most = float(values.min()), float(values.max())
        if least == most:
            return None
    sample = np.sort(values[sample_rows(len(values))]).astype(np.float64, copy=False)
    if sample.searchsorted(least, "right") == sample.searchsorted(most):
        n_least, n_most = np.count_nonzero(values == least), np.count_nonzero(values == most)
        if n_least + n_most == len(values):
            common, rare = (least, most) if n_least >= n_most else (most, least)
            return Scale(common, rare - common, low, high, True)
    center = _middle(sample)
    others = sample[sample != center]
    if len(others) < MIN_DEVIATIONS and len(sample) < len(values):
        others = values[values != center].astype(np.float64)
    return Scale(center, _middle(np.sort(np.abs(others - center))), low, high, False)


def _middle(ordered: np.ndarray) -> float:
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
