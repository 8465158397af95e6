"""A robust centre and scale for one reading."""

from typing import NamedTuple

import numpy as np

from rarefind.encoding.sampling import sample_rows

LARGEST = 1e150  # leaves room to subtract any two readings
MIN_DEVIATIONS = 1_000  # a sample with fewer non-zero deviations than this says too little about a rare value
# Relative differences that arithmetic alone makes: a few hundred last bits of a double, as after a long sum, and two
# of a single, which has few to spare.
ROUNDING = {np.dtype(np.float64): 1e-13, np.dtype(np.float32): 2.4e-7}
CLEAR_OF_NOISE = 1_000  # times the noise; with deviations nearer than that, the small ones are the data's own


class Scale(NamedTuple):
    center: float
    scale: float  # negative for a two-valued reading whose rarer value is the lower one
    low: float  # the finite extremes
    high: float
    two_valued: bool
    noise: float = 0.0  # values this near the centre are the centre; 0 if none was seen
    zero_share: float = 1.0  # these three describe a sample, for checks; their defaults make a check find nothing
    distinct_share: float = 0.0
    n_distinct: int = 0


def beyond(low: np.ndarray | float, high: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """What stands in for the two infinities: one whole range past the finite values."""
    reach = np.where(high > low, high - low, np.abs(high) + 1)
    return low - reach, high + reach


def fit_scale(values: np.ndarray) -> Scale | None:
    """The median, and the median of the distances from it that are more than rounding noise; None for a constant.

    `values` has no NaN.
    """
    if not len(values):
        return None
    least = low = float(values.min())
    most = high = float(values.max())
    if max(-least, most) > LARGEST:
        values, low, high = _bounded(values)
        least = float(values.min())
        most = float(values.max())
    if most - least <= _noise_at(least, values.dtype):
        return None
    sample = np.sort(values[sample_rows(len(values))]).astype(np.float64, copy=False)
    n_distinct = 1 + int(np.count_nonzero(sample[1:] != sample[:-1]))
    n_zeros = int(sample.searchsorted(0, "right") - sample.searchsorted(0))
    two_values = _two_values(values, sample, least, most)
    center, scale, noise = two_values or _median_and_deviation(values, sample)
    return Scale(
        center,
        scale,
        low,
        high,
        two_valued=two_values is not None,
        noise=noise,
        zero_share=n_zeros / len(sample),
        distinct_share=n_distinct / len(sample),
        n_distinct=n_distinct,
    )


def _bounded(values: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The values with stand-ins for the infinite and the huge, and their finite extremes."""
    is_finite = np.isfinite(values)
    values = np.clip(values, -LARGEST, LARGEST, dtype=np.float64)
    finite = values[is_finite] if is_finite.any() else np.zeros(1)
    low = float(finite.min())
    high = float(finite.max())
    return np.where(is_finite, values, np.clip(values, *beyond(low, high))), low, high


def _noise_at(value: float, dtype: np.dtype) -> float:
    noise = abs(value) * ROUNDING.get(dtype, 0.0)
    if abs(value) <= 2**53:
        return min(noise, 0.5)  # whole numbers are exact, however large
    return noise


def _two_values(values: np.ndarray, sample: np.ndarray, least: float, most: float) -> tuple[float, float, float] | None:
    """The commoner value, the step to the rarer one, and the noise; None if there is a third value."""
    low_noise = _noise_at(least, values.dtype)
    high_noise = _noise_at(most, values.dtype)
    if most - least < CLEAR_OF_NOISE * max(low_noise, high_noise):
        low_noise = high_noise = 0.0
    if sample.searchsorted(least + low_noise, "right") != sample.searchsorted(most - high_noise):
        return None
    n_least = np.count_nonzero(values <= least + low_noise)
    n_most = np.count_nonzero(values >= most - high_noise)
    if n_least + n_most != len(values):
        return None
    common, rare, noise = (least, most, low_noise) if n_least >= n_most else (most, least, high_noise)
    is_exact = not noise or np.count_nonzero(values == common) == max(n_least, n_most)
    return common, rare - common, 0.0 if is_exact else noise


def _median_and_deviation(values: np.ndarray, sample: np.ndarray) -> tuple[float, float, float]:
    center = _middle(sample)
    noise = _noise_at(center, values.dtype)
    deviations = np.sort(np.abs(sample[sample != center] - center))
    n_noisy = deviations.searchsorted(noise, "right")
    if len(deviations) - n_noisy < MIN_DEVIATIONS and len(sample) < len(values):
        deviations = np.sort(np.abs(values[values != center].astype(np.float64) - center))
        n_noisy = deviations.searchsorted(noise, "right")
    if 0 < n_noisy < len(deviations) and deviations[n_noisy] > CLEAR_OF_NOISE * noise:
        return center, _middle(deviations[n_noisy:]), noise
    return center, _middle(deviations), 0.0


def _middle(ordered: np.ndarray) -> float:
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
