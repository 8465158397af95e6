"""Small histograms that place a cell among the rest of its column."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.display import rounded

N_BINS = 32  # about five pixels each on the page
LONG_TAIL = 25  # a range of this many typical deviations would leave a linear axis nearly empty


class Histogram(NamedTuple):
    """`place` gives each cell's position from 0 to 1, or NaN for a gap. `ends` name the two ends of the axis."""

    counts: list[int]
    ends: tuple[str, str]
    place: Callable[[pl.Series], np.ndarray]
    is_compressed: bool = False


def histogram_of_bars(
    sample: pl.Series, bar_of: Callable[[pl.Series], pl.Series], n_bars: int, ends: tuple[str, str]
) -> Histogram:
    """A histogram from a function that gives each cell's bar, from 0, or null for a gap."""

    def place(cells: pl.Series) -> np.ndarray:
        return (_floats(bar_of(cells)) + 0.5) / n_bars

    return Histogram(_counts(place(sample), n_bars), ends, place)


def histogram_of_amounts(cells: pl.Series, sample: pl.Series) -> Histogram | None:
    """The sample's numbers on an axis that spans all the cells, and is logarithmic if they have a long tail."""
    values = _floats(sample)
    values = values[np.isfinite(values)]
    if not len(values):
        return None
    finite = cells.filter(cells.is_finite())
    low = float(finite.min())  # type: ignore[arg-type]
    high = float(finite.max())  # type: ignore[arg-type]
    half_range = high / 2 - low / 2  # halves cannot overflow
    if not half_range:
        return None
    center = float(np.median(values))
    deviations = np.abs(values[values != center] / 2 - center / 2)
    scale = float(np.median(deviations)) if len(deviations) else half_range
    scale = max(scale, half_range * 1e-30)  # so that the ratio below stays finite
    is_compressed = half_range > LONG_TAIL * scale

    def axis(numbers: np.ndarray) -> np.ndarray:
        scaled = (numbers.clip(low, high) / 2 - center / 2) / scale
        return np.arcsinh(scaled) if is_compressed else scaled

    start, stop = axis(np.array([low, high]))
    n_bins = N_BINS
    if not is_compressed and high - low < 2 * N_BINS and (values == values.round()).all():
        n_bins = round(high - low) + 1  # one bar for each whole number

    def place(series: pl.Series) -> np.ndarray:
        return ((axis(_floats(series)) - start) / (stop - start) * (n_bins - 1) + 0.5) / n_bins

    ends = (rounded(low, high - low), rounded(high, high - low))
    return Histogram(_counts(place(sample), n_bins), ends, place, is_compressed)


def _floats(cells: pl.Series) -> np.ndarray:
    return cells.cast(pl.Float64).to_numpy()


def _counts(places: np.ndarray, n_bins: int) -> list[int]:
    bins = (places[np.isfinite(places)] * n_bins).astype(int)
    return np.bincount(bins, minlength=n_bins).tolist()
