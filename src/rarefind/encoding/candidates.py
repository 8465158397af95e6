"""A column as the kinds see it while they decide whose it is. What several of them ask is worked out once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from rarefind.encoding.sampling import SAMPLE_ROWS, sample_rows
from rarefind.errors import InputError, option
from rarefind.frames.formats import UNKNOWN, AmbiguousCell, Format, Typed, place
from rarefind.frames.name_patterns import ACCOUNT_NAME, CODE_NAME, SERIAL_NAME
from rarefind.frames.parsing import type_column
from rarefind.frames.text import as_text, with_folded
from rarefind.frames.zones import moved

MIN_ROWS = 20  # with fewer, distinct or evenly spaced values happen by chance
NEARLY_ALL = 0.95  # leaves room for a few rows that were exported twice
HEAD_NUMBERS = 200  # enough to rule out most guesses without a pass over the column
ACCOUNT_NUMBERS = 1e5  # from here up, a column named like "card_no" holds no page or part numbers with an order
# Fifteen digits from 34 to 37, and sixteen digits past the microseconds since 1970 of any year before 2039.
CARD_NUMBERS = ((3.4e14, 3.8e14), (2.2e15, 1e16))
MOST_TURNS = 0.03  # of a clock's steps may go backwards, as when log lines arrive late
MOST_BEND = 0.15  # of the range: a sorted bell curve strays further from a straight line, and a clock less


@dataclass
class Candidate:
    """`written` has the cells as they came, and `values` has them typed: numbers or dates where text holds those.

    With `may_be_code` false, numbers are always measurements, and never ids, codes, dates or counters.
    """

    written: pl.Series
    values: pl.Series
    spelling: Format = UNKNOWN
    unparsed_rows: pl.Series | None = None
    may_be_code: bool = True

    @classmethod
    def of(cls, cells: pl.Series, *, may_be_code: bool = True) -> Self:
        if cells.dtype not in (pl.String, pl.Object):
            return cls(cells, cells, may_be_code=may_be_code)
        text = as_text(cells)
        typed = _typed(text)
        values = typed.values
        if typed.utc_offsets is not None:
            values, _ = moved(values, typed.utc_offsets, typed.format.zone)
        return cls(text, values, typed.format, typed.unparsed, may_be_code)

    @property
    def name(self) -> str:
        return self.written.name

    @cached_property
    def is_text(self) -> bool:
        """Whether the cells are anything but numbers, truth values and times."""
        dtype = self.values.dtype
        return not (dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean)

    @cached_property
    def sample(self) -> pl.Series:
        return self.written[sample_rows(len(self.written))]

    @cached_property
    def sample_counts(self) -> pl.DataFrame:
        """`value_counts` of a sample of the rows."""
        return value_counts(self.sample)

    @cached_property
    def counts(self) -> pl.DataFrame:
        """`value_counts` of all the rows."""
        if isinstance(sample_rows(len(self.written)), slice):
            return self.sample_counts
        return value_counts(self.written)

    @cached_property
    def head(self) -> np.ndarray:
        """The first finite numbers. There are none unless the column has numbers that may be codes."""
        if not (self.may_be_code and self.values.dtype.is_numeric()):
            return np.empty(0)
        head = self.values.head(HEAD_NUMBERS).cast(pl.Float64).to_numpy()
        if np.isfinite(head).all():
            return head
        head = self.filled.head(HEAD_NUMBERS).cast(pl.Float64).to_numpy()
        return head[np.isfinite(head)]

    @cached_property
    def filled(self) -> pl.Series:
        """The values without the gaps, be those null or NaN."""
        filled = self.values.drop_nulls()
        return filled.drop_nans() if filled.dtype.is_float() else filled

    @cached_property
    def numbers(self) -> np.ndarray:
        return self.filled.cast(pl.Float64).to_numpy()

    @cached_property
    def is_whole(self) -> bool:
        return len(self.head) > 0 and bool((self.head == np.rint(self.head)).all())

    @cached_property
    def is_code(self) -> bool:
        """Whether the cells are whole numbers that stand for things, by the column's name or by their length."""
        if not self.is_whole:
            return False
        if CODE_NAME.search(self.name):
            return True
        if self.head.min() >= ACCOUNT_NUMBERS and (SERIAL_NAME.search(self.name) or ACCOUNT_NAME.search(self.name)):
            return True
        if self.head.max() < CARD_NUMBERS[0][0]:
            return False
        cards = np.concatenate([self.head[(self.head > low) & (self.head < high)] for low, high in CARD_NUMBERS])
        is_rounded = (cards % 1000 == 0).all()  # as a huge amount is
        return len(cards) > len(self.head) / 2 and not is_rounded

    @cached_property
    def is_ordered(self) -> bool:
        """Whether the first numbers hardly ever rise, or hardly ever fall."""
        head = self.head
        if len(head) < MIN_ROWS:
            return False
        n_rises = np.count_nonzero(head[1:] > head[:-1])
        n_falls = np.count_nonzero(head[1:] < head[:-1])
        return bool(min(n_rises, n_falls) < MOST_TURNS * len(head))

    @cached_property
    def is_steady(self) -> bool:
        """Whether all the numbers keep near a straight line from first to last."""
        numbers = self.numbers
        with np.errstate(all="ignore"):
            progress = (numbers - numbers[0]) / (numbers[-1] - numbers[0])
            return bool(np.abs(progress - np.linspace(0, 1, len(numbers))).max() < MOST_BEND)


def recurs(count: int, n_filled: int) -> bool:
    """Whether a value's rows are too many to be one record exported again: 2% of all, but from three to ten."""
    return bool(count >= np.clip(0.02 * n_filled, 3, 10))


def value_counts(cells: pl.Series) -> pl.DataFrame:
    """Each `value` as first written, its `plain` form and its `count`: the most frequent first, then the earliest."""
    parts = as_text(cells).to_frame("value").iter_slices(SAMPLE_ROWS)  # grouping takes memory for every row
    spellings = pl.concat(part.group_by("value", maintain_order=True).len("count") for part in parts)
    values = with_folded(spellings.lazy()).drop_nulls().group_by("plain", maintain_order=True)
    counts = values.agg(pl.col("value").first(), pl.col("count").sum())
    return counts.sort("count", descending=True, maintain_order=True).collect(engine="in-memory")


def _typed(text: pl.Series) -> Typed:
    try:
        return type_column(text)
    except AmbiguousCell as doubt:
        if doubt.option == "decimal" and "," not in doubt.cell:  # in a program, 1.234 has a decimal point
            return type_column(text, Format(decimal="."))
        problem = f"{place(doubt.column, doubt.row, doubt.cell)} {doubt.problem}"
        raise InputError(f"{problem}; convert the column, or leave it out with {option('ignore', text.name)}") from None
