"""Numbers, booleans, and durations in seconds."""

import datetime as dt
import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rarefind.encoding.candidates import Candidate
from rarefind.encoding.display import most_frequent, rounded
from rarefind.encoding.findings import CHANCE, MIN_COMPARED, Finding, is_beyond_a_filter
from rarefind.encoding.histograms import Histogram, histogram_of_amounts, histogram_of_bars
from rarefind.encoding.kinds.parsed import Parsed
from rarefind.encoding.kinds.protocol import Column, Feature, Part
from rarefind.encoding.scaling import LARGEST, Scale, beyond, fit_scale
from rarefind.frames.formats import Format
from rarefind.wording import percent

CHANGED_RATIO = 8  # below the usual change of units, 10, and above the drift between two samples
MOSTLY = 0.75  # of a batch; a new season moves a column less far out of its range
FEW_VALUES = 31  # up to a month's days, a filter may well pick one value

UNPARSED = Part("unparsed")
AMOUNT = Part("number", is_amount=True)
_MICROSECOND = dt.timedelta(microseconds=1)
_PLAIN_TEXT = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_PLAIN_NUMBERS = {pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt32, pl.UInt16, pl.UInt8}


@dataclass
class Number(Parsed):
    roles = ("number", "boolean", "duration")

    marks_unparsed: bool = False  # a word among the numbers, such as ERR or <0.5, is more than a gap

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
        column.marks_unparsed = column.with_spelling_of(candidate).has_strays
        return column

    def parts(self) -> list[Part]:
        return [AMOUNT, UNPARSED] if self.marks_unparsed else [AMOUNT]

    def spelling(self) -> Format:
        return Format("text") if self.marks_unparsed else super().spelling()

    def read(self, cells: pl.Series) -> list[pl.Series]:
        if not self.marks_unparsed:
            return [self._amounts(cells)]
        is_unparsed = np.zeros(len(cells), np.uint8)
        is_unparsed[self.unparsed_rows(cells)] = 1
        return [self._amounts(cells), pl.Series(is_unparsed)]

    def _amounts(self, cells: pl.Series) -> pl.Series:
        if type(cells.dtype) in _PLAIN_NUMBERS:
            return cells
        cells = self.typed(cells)
        if cells.dtype == pl.Duration:
            return cells.dt.total_microseconds() / 1e6
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean or cells.null_count() == len(cells):
            return cells.cast(pl.Float64)
        raise self.wrong_type(cells)

    def read_cell(self, cell: Any) -> list[float] | None:
        if isinstance(cell, dt.timedelta):
            cell = cell // _MICROSECOND / 1e6
        elif cell is None:
            cell = math.nan
        elif isinstance(cell, str) and self._reads_plainly and _PLAIN_TEXT.fullmatch(cell):
            cell = float(cell)
        elif not isinstance(cell, float | int):
            return None
        return [cell, 0] if self.marks_unparsed else [cell]

    @property
    def _reads_plainly(self) -> bool:
        is_pointed = self.written_as.get("decimal", ".") == "."
        return self.role == "number" and is_pointed and not (self.format1 or self.written_as.get("unit"))

    def identity(self, cells: pl.Series) -> list[pl.Series]:
        """A float does not hold the last digits of a huge integer."""
        if cells.dtype in (pl.Int64, pl.UInt64):
            ends = [cells.min() or 0, cells.max() or 0]
            return [cells % 2**32] if np.abs(np.array(ends, float)).max() >= 2**53 else []
        return super().identity(cells)

    def check(self, cells: pl.Series, readings: list[pl.Series], scales: list[Scale | None]) -> Finding | None:
        fitted = scales[0]
        values = readings[0].to_numpy().astype(np.float64)
        values = values[np.abs(values) < LARGEST]
        if fitted is None or len(values) < MIN_COMPARED:
            return None
        now = fit_scale(values)
        if now is None:
            return self._constant(float(values[0]), len(values), fitted)
        return self._changed_units(values, now, fitted)

    def _constant(self, value: float, n_cells: int, fitted: Scale) -> Finding | None:
        """One value throughout is usual for a month's number, a day's exchange rate or a column that was filtered."""
        message = f'column "{self.name}" is {value:.6g} in every row'
        if value == 0:
            zero_share = fitted.zero_share if fitted.low <= 0 <= fitted.high else 0.0
            if zero_share**n_cells > CHANCE:
                return None
            is_broken = zero_share == 0
            if zero_share and fitted.n_distinct > FEW_VALUES and fitted.distinct_share:
                n_sampled = fitted.n_distinct / fitted.distinct_share
                is_broken = is_beyond_a_filter(n_cells, share=zero_share, n_fitted=zero_share * n_sampled)
            return Finding(
                self.name, "constant", f"{message}, and was in {percent(zero_share)} when fitting", is_broken
            )
        lowest, highest = beyond(fitted.low, fitted.high)
        is_broken = fitted.distinct_share > 0.5 and fitted.n_distinct > FEW_VALUES
        if is_broken or not lowest <= value <= highest:
            was = f"varied from {fitted.low:.6g} to {fitted.high:.6g}"
            is_what_if = fitted.low <= value <= fitted.high
            return Finding(self.name, "constant", f"{message}, and {was} when fitting", is_broken, is_what_if)
        return None

    def _changed_units(self, values: np.ndarray, now: Scale, fitted: Scale) -> Finding | None:
        if fitted.two_valued:
            return None
        is_varied = now.n_distinct >= MIN_COMPARED
        # A few values just past the range are the next months or versions.
        low, high = (fitted.low, fitted.high) if is_varied else beyond(fitted.low, fitted.high)
        outside = np.mean((values < low) | (values > high))
        # A mostly tied column's spread jumps when its median does, so its size has to have changed as well.
        size = float(np.median(np.abs(values[values != 0])))
        is_resized = _factor(size, abs(fitted.center) + fitted.scale) > CHANGED_RATIO / 2
        is_rescaled = is_varied and is_resized and _factor(now.scale, fitted.scale) > CHANGED_RATIO
        if not (is_rescaled or outside > MOSTLY):
            return None
        message = (
            f'column "{self.name}" is now typically {np.median(values):.6g} ± {abs(now.scale):.3g}, and was '
            f"{fitted.center:.6g} ± {fitted.scale:.3g} when fitting; check its units"
        )
        # A filter can change the scale, but cannot take rows out of the range.
        return Finding(self.name, "units", message, is_broken=bool(is_rescaled and outside > 0.5))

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
