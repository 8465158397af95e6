"""Look up kept cells in a column of today's table, allowing for what a save or a spreadsheet does to them.

Every column becomes an array of floats: numbers as they are, times in microseconds, and text by its hash. A kept cell
that the column lacks may still stand for a neighbouring value, but only as far as the whole column has been rounded.
"""

from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.digests import FLOAT_BITS, cut
from rarefind.frames.formats import AmbiguousCell, Format
from rarefind.frames.gaps import GAP_WORDS, blanked
from rarefind.frames.keys import cell_bits
from rarefind.frames.numbers import EXACT_INTEGERS
from rarefind.frames.parsing import type_column
from rarefind.frames.sparse import as_sparse, feature_names, is_sparse
from rarefind.frames.text import as_text
from rarefind.project.retyping import kind_of

GAP = -1e300  # an empty cell, which agrees with an empty cell only
COMMON_SHARE = 0.02  # flags and broad categories go together, so the rarities of commoner values cannot be added up
LAST_DIGITS = 1e-14  # relative; a spreadsheet keeps 15 digits
HARMLESS_ROUNDING = 1e-7  # relative; single precision, or a spreadsheet's column of usual width
FEWEST_DIGITS = 3  # a column of 10, 20 and 30 is not thereby rounded to one digit
PRECISION_SAMPLE = 200  # values; nine in ten show their column's last digit
CLOCK_STEPS = (86_400e6, 60e6, 1e6, 1e3)  # a day, a minute, a second and a millisecond, in microseconds

_PADDED = r"^0+([0-9]+)$"


class Lookup(NamedTuple):
    """For each kept cell, what stands for it in a column."""

    values: np.ndarray  # NaN if nothing does
    rivals: np.ndarray  # a second value that it may have been rounded to, or NaN
    is_exact: np.ndarray  # whether nothing that could tell two records apart was lost
    bits: np.ndarray  # the evidence, should a row have this value

    def agrees_with(self, values: np.ndarray) -> np.ndarray:
        return (values == self.values) | (values == self.rivals)


class Comparable:
    """A column of the table, ready for looking up cells.

    Attributes
    ----------
    values : float array of shape (n_rows,)
    """

    def __init__(self, column: pl.Series, hint: Format) -> None:
        self._column = _typed(column, hint)
        self._hint = hint
        self._kind = _kind(self._column)
        self._strips_zeros = self._kind == "text" and _can_strip_zeros(as_text(self._column))
        self.values = self._as_floats(self._column)

    def look_up(self, cells: pl.Series) -> Lookup:
        wanted = self._read(cells)
        distinct = self._distinct
        above = np.searchsorted(distinct, wanted).clip(max=len(distinct) - 1)
        values = np.where(distinct[above] == wanted, wanted, np.nan)
        rivals = np.full(len(wanted), np.nan)
        is_exact = ~np.isnan(values)
        if self._kind in ("number", "date", "time", "duration") and not is_exact.all():
            lacking = np.flatnonzero(~is_exact & (wanted != GAP))
            below = (np.searchsorted(distinct, wanted[lacking]) - 1).clip(min=0)
            lower = self._if_rounded(wanted[lacking], distinct[below])
            upper = self._if_rounded(wanted[lacking], distinct[above[lacking]])
            values[lacking] = np.fmin(lower, upper)
            rivals[lacking] = np.where(lower < upper, upper, np.nan)
            if self._kind == "number":
                is_close = np.isclose(values, wanted, rtol=HARMLESS_ROUNDING, atol=0)
                is_exact |= is_close & (wanted != np.rint(wanted))  # every digit of a whole number may count
        return Lookup(values, rivals, is_exact, self.bits(values))

    def counts(self, values: np.ndarray) -> np.ndarray:
        """The rows that have each value, and at least 1."""
        positions = np.searchsorted(self._distinct, values).clip(max=len(self._distinct) - 1)
        return np.where(self._distinct[positions] == values, self._counts[positions], 1)

    def bits(self, values: np.ndarray) -> np.ndarray:
        """How surprising it is that another record has each value: −log₂ of its share, and 0 if it is common."""
        n_rows = len(self.values)
        counts = self.counts(values)
        is_rare = (counts <= max(COMMON_SHARE * n_rows, np.sqrt(n_rows))) & (values != GAP)
        bits = np.where(is_rare, np.log2(n_rows / counts), 0.0)
        if self._column.dtype.is_float():
            # A measurement that occurs once is rarer than one in n, by the Good–Turing estimate.
            n_once = np.count_nonzero(self._counts == 1)
            n_twice = np.count_nonzero(self._counts == 2)
            is_single = is_rare & (counts == 1) & (values != np.rint(values))
            bits[is_single] += np.log2(max(n_once / (2 * n_twice + 1), 1))
        return bits

    @cached_property
    def _tally(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.values, return_counts=True)

    @property
    def _distinct(self) -> np.ndarray:
        return self._tally[0]

    @property
    def _counts(self) -> np.ndarray:
        return self._tally[1]

    def _read(self, cells: pl.Series) -> np.ndarray:
        """Kept text as this column's floats, in which a cell of another type is a gap, as it is to the reader."""
        cells = blanked(cells, GAP_WORDS).alias(self._column.name)
        if self._kind == "text":
            return self._as_floats(cells)
        if self._kind == "sparse":
            return self._as_floats(as_sparse(cells, feature_names(self._column).to_list()))
        floats = np.full(len(cells), GAP)
        if self._kind == "number":
            floats = self._as_floats(cells.cast(pl.Float64, strict=False))
        is_unread = (floats == GAP) & cells.is_not_null().to_numpy()
        if is_unread.any():
            floats[is_unread] = np.nan  # where it is ambiguous
            with suppress(AmbiguousCell):
                typed = type_column(cells.filter(is_unread), self._hint._replace(kind=self._kind)).values
                floats[is_unread] = self._as_floats(typed)
        return floats

    def _as_floats(self, column: pl.Series) -> np.ndarray:
        if self._kind == "text":
            text = blanked(as_text(column), GAP_WORDS)
            if text.str.contains("\r", literal=True).any():
                text = text.str.replace_all(r"\r\n?", "\n")
            if self._strips_zeros and text.str.starts_with("0").any():
                text = text.str.replace(_PADDED, "${1}")
            return _hashes(text)
        if self._kind == "sparse":  # the text of a whole column can be gigabytes
            return _exact_floats(cell_bits(column))
        if self._kind == "vector":
            return _hashes(column.cast(pl.List(pl.Float32)))
        if column.dtype == pl.Datetime:
            column = column.dt.replace_time_zone(None)
        if self._kind == "date":
            column = column.dt.epoch("us")
        elif self._kind == "duration":
            column = column.dt.total_microseconds()
        elif self._kind == "time":
            column = column.to_physical() // 1000
        elif column.dtype == pl.Float32:  # 0.1 in single precision is the 0.1 that its text gives
            column = column.cast(pl.String)
        return column.cast(pl.Float64).fill_nan(None).fill_null(GAP).to_numpy(writable=True)

    def _if_rounded(self, wanted: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
        """Each neighbour if the wanted value would become it at the column's precision, and otherwise NaN."""
        sample = self._distinct[np.isfinite(self._distinct) & (self._distinct != GAP)]
        if not len(sample):
            return np.full(len(wanted), np.nan)
        sample = sample[:: len(sample) // PRECISION_SAMPLE + 1]
        with np.errstate(all="ignore"):  # infinities and gaps are near nothing
            if self._kind == "number":
                reach = _rounding_error(sample, neighbors)
                reach = reach + np.where(wanted == np.rint(wanted), 0, LAST_DIGITS * np.abs(wanted))
                is_near = np.abs(wanted - neighbors) <= reach
            else:  # a clock is cut as often as it is rounded
                step = next((step for step in CLOCK_STEPS if not (sample % step).any()), 1)
                is_near = (neighbors > wanted - step) & (neighbors <= wanted + step / 2)
        return np.where(is_near & np.isfinite(neighbors) & np.isfinite(wanted), neighbors, np.nan)


def _rounding_error(sample: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Half a unit in the last place of each value, if it has the decimals or the digits that the sample shows."""
    written = [Decimal(repr(value)).normalize().as_tuple() for value in sample.tolist()]
    n_decimals = max(0, *(-int(number.exponent) for number in written))
    n_digits = max(FEWEST_DIGITS, *(len(number.digits) for number in written))
    magnitudes = np.floor(np.log10(np.abs(values)))
    return 0.5 * 10.0 ** np.maximum(-n_decimals, magnitudes + 1 - n_digits)


def _typed(column: pl.Series, hint: Format) -> pl.Series:
    """A column that a role keeps as written is compared by its values, like any other."""
    if column.dtype == pl.String:
        with suppress(AmbiguousCell):
            values = type_column(column, hint).values
            if values.null_count() == blanked(column, GAP_WORDS).null_count():
                return values
    return column


def _kind(column: pl.Series) -> str:
    """The kind, as `type_column` names them, in which the column is compared."""
    dtype = column.dtype
    if dtype.is_integer() and (column.cast(pl.Float64).abs() >= EXACT_INTEGERS).any() and (column % 10 != 0).any():
        return "text"  # floats would lose the last digits, which no spreadsheet has zeroed
    if is_sparse(dtype):
        return "sparse"
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        return "vector"
    return kind_of(dtype)


def _can_strip_zeros(text: pl.Series) -> bool:
    """Whether the column's values stay apart without their leading zeros, which spreadsheets take off."""
    if not text.str.starts_with("0").any():
        return True
    distinct = text.unique()
    return distinct.str.replace(_PADDED, "${1}").n_unique() == len(distinct)


def _exact_floats(hashes: np.ndarray) -> np.ndarray:
    return cut(hashes, FLOAT_BITS).astype(np.float64)


def _hashes(column: pl.Series) -> np.ndarray:
    floats = _exact_floats(column.hash().to_numpy())
    floats[column.is_null().to_numpy()] = GAP
    return floats
