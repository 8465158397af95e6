"""Numbers, booleans, and durations in seconds."""

import datetime as dt
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rarefind.encoding.candidates import Candidate
from rarefind.encoding.display import most_frequent, rounded
from rarefind.encoding.findings import MIN_COMPARED, Finding
from rarefind.encoding.histograms import Histogram, histogram_of_amounts, histogram_of_bars
from rarefind.encoding.kinds.parsed import Parsed
from rarefind.encoding.kinds.protocol import Column, Feature, Part
from rarefind.encoding.scaling import LARGEST, Scale, fit_scale

CHANGED_RATIO = 8  # below the usual change of units, 10, and above the drift between two samples
MOSTLY = 0.75  # of a batch; a new season moves a column less far out of its range

AMOUNT = Part("number", is_amount=True)
_MICROSECOND = dt.timedelta(microseconds=1)
_PLAIN_NUMBERS = {pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt32, pl.UInt16, pl.UInt8}


@dataclass
class Number(Parsed):
    roles = ("number", "boolean", "duration")

    @classmethod
    def recognize(cls, candidate: Candidate) -> Column | None:
        dtype = candidate.values.dtype
        if dtype.is_numeric():
            column = cls(candidate.name, "number", "numbers")
        elif dtype == pl.Boolean:
            column = cls(candidate.name, "boolean", "true or false")
        elif dtype == pl.Duration:
            column = cls(candidate.name, "duration", "lengths of time, in seconds")
        else:
            return None
        return column.with_spelling_of(candidate)

    def parts(self) -> list[Part]:
        return [AMOUNT]

    def read(self, cells: pl.Series) -> list[pl.Series]:
        if type(cells.dtype) in _PLAIN_NUMBERS:
            return [cells]
        cells = self.typed(cells)
        if cells.dtype == pl.Duration:
            return [cells.dt.total_microseconds() / 1e6]
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean or cells.null_count() == len(cells):
            return [cells.cast(pl.Float64)]
        raise self.wrong_type(cells)

    def read_cell(self, cell: Any) -> list[float] | None:
        if isinstance(cell, float | int):
            return [cell]
        if isinstance(cell, dt.timedelta):
            return [cell // _MICROSECOND / 1e6]
        if cell is None:
            return [math.nan]
        return None

    def check(self, cells: pl.Series, scales: list[Scale | None]) -> Finding | None:
        [fitted] = scales
        values = self.read(cells)[0].to_numpy().astype(np.float64)
        values = values[np.abs(values) < LARGEST]
        if fitted is None or fitted.two_valued or len(values) < MIN_COMPARED:
            return None
        return self._changed_units(values, fitted)

    def _changed_units(self, values: np.ndarray, fitted: Scale) -> Finding | None:
        now = fit_scale(values)
        outside = np.mean((values < fitted.low) | (values > fitted.high))
        is_rescaled = False
        if now and len(np.unique(values)) >= MIN_COMPARED:
            # A mostly tied column's spread jumps when its median does, so its size has to have changed as well.
            size = float(np.median(np.abs(values[values != 0])))
            is_resized = _factor(size, abs(fitted.center) + fitted.scale) > CHANGED_RATIO / 2
            is_rescaled = is_resized and _factor(now.scale, fitted.scale) > CHANGED_RATIO
        if not (is_rescaled or outside > MOSTLY):
            return None
        spread = f" ± {abs(now.scale):.3g}" if now else ""
        message = (
            f'column "{self.name}" is now typically {np.median(values):.6g}{spread}, and was '
            f"{fitted.center:.6g} ± {fitted.scale:.3g} when fitting; check its units"
        )
        return Finding(self.name, "units", message, is_broken=False)

    def usual(self, cells: pl.Series) -> str | float | None:
        if self.role == "boolean":
            value, count = most_frequent(cells)
            return value if count > len(cells) / 2 else None
        if not cells.dtype.is_numeric():
            return None
        values = np.sort(cells.cast(pl.Float64).to_numpy())  # gaps go last
        return float(values[np.count_nonzero(values == values) // 2])

    def contrast(self, feature: Feature, own: pl.Series, rest: pl.Series) -> tuple[str, str]:
        if feature.kind == "number" and own.dtype.is_numeric():
            return _range_in_words(own), _range_in_words(rest)
        return super().contrast(feature, own, rest)

    def histogram(self, cells: pl.Series, sample: pl.Series) -> Histogram | None:
        if cells.dtype == pl.Boolean:
            return histogram_of_bars(sample, lambda truths: truths, 2, ("false", "true"))
        if cells.dtype.is_numeric():
            return histogram_of_amounts(cells, sample)
        return None


def _factor(one: float, other: float) -> float:
    return max(one / other, other / one)


def _range_in_words(cells: pl.Series) -> str:
    """The median, and the range of the middle nine tenths."""
    values = cells.cast(pl.Float64).to_numpy()
    values = values[np.isfinite(values)]
    if not len(values):
        return "empty"
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95], method="nearest").tolist()
    spread = high - low
    if not spread:
        return rounded(middle)
    return f"{rounded(middle, spread)} ({rounded(low, spread)} to {rounded(high, spread)})"
