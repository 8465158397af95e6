"""Small histograms that place a cell among the rest of its column."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.columns import Category, Column, Date
from rarefind.frames.text import as_text, folded
from rarefind.report.cells import rounded
from rarefind.wording import shortened

SAMPLE_ROWS = 20_000
N_BINS = 32
N_CATEGORIES = 15  # the less frequent ones share one more bar
LONG_TAIL = 25  # a range of this many typical deviations would leave a linear axis nearly empty


class Histogram(NamedTuple):
    """`place` gives each cell's position from 0 to 1, or NaN for a gap. `ends` name the two ends of the axis."""

    counts: list[int]
    ends: tuple[str, str]
    place: Callable[[pl.Series], np.ndarray]
    is_compressed: bool = False


class Histograms:
    """Each column's histogram over a sample of the rows, made when it is first wanted."""

    def __init__(self, frame: pl.DataFrame, columns: list[Column]) -> None:
        self._frame, self._columns = frame, {column.name: column for column in columns}
        self._rows = np.sort(np.random.default_rng(0).choice(len(frame), min(len(frame), SAMPLE_ROWS), replace=False))
        self._made: dict[str, Histogram | None] = {}

    def __getitem__(self, name: str) -> Histogram | None:
        if name not in self._made:
            self._made[name] = self._make(self._frame[name], self._columns[name])
        return self._made[name]

    def _make(self, cells: pl.Series, column: Column) -> Histogram | None:
        sample = cells.gather(self._rows)
        if isinstance(column, Date) and cells.dtype in (pl.Datetime, pl.Date, pl.Time):
            return _cycle(sample, "hour" in column.cycles)
        if column.role == "number" and cells.dtype.is_numeric():
            return _amounts(cells, sample)
        if cells.dtype == pl.Boolean and column.parts():
            return _categories(["false", "true"], [int((~cells).sum()), int(cells.sum())])
        return _categories(column.values, column.counts) if isinstance(column, Category) else None


def _floats(cells: pl.Series) -> np.ndarray:
    return cells.cast(pl.Float64).to_numpy()


def _amounts(cells: pl.Series, sample: pl.Series) -> Histogram | None:
    finite = cells.filter(cells.is_finite()) if cells.dtype.is_float() else cells.drop_nulls()
    values = _floats(sample)
    if not len(values := values[np.isfinite(values)]):
        return None
    low, high = float(finite.min()), float(finite.max())  # type: ignore[arg-type]
    center = float(np.median(values))
    deviations = np.abs(values[values != center] / 2 - center / 2)  # halves cannot overflow
    half_range = high / 2 - low / 2
    if not half_range:
        return None
    scale = max(float(np.median(deviations)) if len(deviations) else half_range, half_range * 1e-30)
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

    ends = rounded(low, high - low), rounded(high, high - low)
    return Histogram(_counts(place(sample), n_bins), ends, place, is_compressed=is_compressed)


def _cycle(sample: pl.Series, by_hour: bool) -> Histogram:
    n_bins = 24 if by_hour else 7

    def place(series: pl.Series) -> np.ndarray:
        return (_floats(series.dt.hour() if by_hour else series.dt.weekday() - 1) + 0.5) / n_bins

    return Histogram(_counts(place(sample), n_bins), ("00:00", "24:00") if by_hour else ("Monday", "Sunday"), place)


def _categories(values: list[str], counts: list[int]) -> Histogram:
    bar_of = {plain: bar for bar, plain in enumerate(folded(pl.Series(values[:N_CATEGORIES])))}
    has_rest = len(values) > N_CATEGORIES
    counts = counts[:N_CATEGORIES] + [sum(counts[N_CATEGORIES:])] * has_rest

    def place(series: pl.Series) -> np.ndarray:
        bars = [np.nan if cell is None else bar_of.get(cell, len(counts) - 1) for cell in folded(as_text(series))]
        return (np.array(bars) + 0.5) / len(counts)

    last = "rarer" if has_rest else values[-1] if len(values) > 1 else ""
    return Histogram(counts, (shortened(values[0], 16), shortened(last, 16)), place)


def _counts(places: np.ndarray, n_bins: int) -> list[int]:
    return np.bincount((places[np.isfinite(places)] * n_bins).astype(int), minlength=n_bins).tolist()
