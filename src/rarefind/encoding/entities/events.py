"""A table's rows as events: all that a standing depends on, as one matrix of numbers."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.kinds.date import Date
from rarefind.encoding.kinds.protocol import Column, Part
from rarefind.encoding.readings import ColumnReader
from rarefind.frames.gaps import GAP_WORDS, SPACES
from rarefind.frames.text import as_text, folded
from rarefind.kernels.windows import first_copies, group_positions

TIME = 0  # the matrix's first column. The second is the row's id.
# The rows before it that a row is compared with. Their median is within about a fifth of their spread of the true one,
# and still follows a change of habit.
DEPTH = 40
# The rows that a tail keeps of each entity. A row that comes again or up to `DEPTH` rows late then has all it needs.
KEPT = 2 * DEPTH
BLOCK_ROWS = 2**15  # their events stay in the processor's cache while the measures go over them
EXACT = 2**52  # a float holds as many whole numbers from 0, and as many hashes above those
SPARE_BITS = 12  # of a 64-bit hash
WHOLE_NUMBER = re.compile(r"0*([0-9]+?)(?:\.0+)?")


@dataclass
class Key(Column):
    """Values that are only compared: a whole number as itself, and else a hash, which never outlives its process.

    7, 007 and 7.0 are one value. If it `ignores_case`, so are all the spellings that a category joins, and true and 1.
    """

    ignores_case: bool = False

    def parts(self) -> list[Part]:
        return [Part("key")]

    def read(self, cells: pl.Series) -> list[pl.Series]:
        if cells.dtype.is_integer():
            numbers = cells.cast(pl.Float64)
            if numbers.is_between(0, EXACT - 1).all():
                return [numbers]
        text = as_text(cells)
        if not self.ignores_case:
            return [_keys(text)]
        spellings = text.drop_nulls().unique()
        return [text.replace_strict(spellings, _category_keys(spellings), default=None, return_dtype=pl.Float64)]

    def read_cell(self, cell: Any) -> list[float] | None:
        if cell is None:
            return [math.nan]
        if isinstance(cell, bool):
            cell = str(cell).lower()
        if type(cell) not in (str, int):
            return None
        if self.ignores_case:
            return [_category_key(str(cell))]
        text = str(cell).strip(SPACES)
        if text.lower() in GAP_WORDS:
            return [math.nan]
        if number := WHOLE_NUMBER.fullmatch(text):
            text = number[1]
            if float(text) < EXACT:
                return [float(text)]
        return [_hashed(text)]


def _keys(text: pl.Series) -> pl.Series:
    cell = pl.col("cell").str.strip_chars(SPACES)
    plain = cell.str.replace(f"^{WHOLE_NUMBER.pattern}$", "${1}")
    values = text.to_frame("cell").select(pl.when(~cell.str.to_lowercase().is_in(GAP_WORDS)).then(plain))
    number = pl.col("cell").cast(pl.UInt64, strict=False)
    is_itself = (number < EXACT) & ~pl.col("cell").str.starts_with("+")
    key = pl.when(is_itself).then(number).otherwise(pl.col("cell").hash() // 2**SPARE_BITS + EXACT)
    return values.select(pl.when(pl.col("cell").is_not_null()).then(key).cast(pl.Float64)).to_series()


def _category_keys(text: pl.Series) -> pl.Series:
    return _keys(folded(text).replace({"true": "1", "false": "0"}))


@lru_cache(maxsize=4096)  # a category's values come again and again
def _category_key(text: str) -> float:
    return _category_keys(pl.Series([text])).fill_null(math.nan)[0]


@lru_cache(maxsize=4096)  # and so do the busiest entities
def _hashed(text: str) -> float:
    return pl.Series([text]).hash()[0] // 2**SPARE_BITS + EXACT


@dataclass
class Moment(Date):
    """A date as seconds from 1970. With the zone UTC, a change to summer time leaves the order alone."""

    def parts(self) -> list[Part]:
        return [Part("seconds")]

    def from_seconds(self, seconds: Any) -> list[Any]:
        return [seconds]


def read_events(reader: ColumnReader, frame: pl.DataFrame) -> np.ndarray:
    """The frame's rows, with a column for each that the reader has. NaN is a gap, and stands for an infinity too."""
    events = np.array(reader.read(frame).take(slice(None)), np.float64, order="C")
    events[np.isinf(events)] = np.nan
    return events


class Timeline(NamedTuple):
    """Events by entity, then by time, then as they came. Left out are copies, and rows without an entity or a time."""

    rows: np.ndarray  # positions in the matrix
    n_earlier: np.ndarray  # for each of `rows`, in its entity
    copies: np.ndarray  # the positions of the rows that repeat another
    originals: np.ndarray  # and of the rows that they repeat

    @classmethod
    def of(cls, events: np.ndarray, entity: int) -> "Timeline":
        """`entity` is a column of `events`."""
        order = np.flatnonzero(~np.isnan(events[:, entity] + events[:, TIME]))
        order = order[events[order, TIME].argsort(kind="stable")]
        keys = events[order, entity]
        by_entity = _stable_order(keys)
        order = order[by_entity]
        keys = keys[by_entity]
        n_earlier = group_positions(keys)
        first = first_copies(events, order, np.minimum(n_earlier, DEPTH))
        is_copy = first != np.arange(len(first))
        if not is_copy.any():
            return cls(order, n_earlier, order[:0], order[:0])
        return cls(order[~is_copy], group_positions(keys[~is_copy]), order[is_copy], order[first[is_copy]])

    def blocks(self) -> list[slice]:
        """Stretches of `rows` that each hold whole entities."""
        if len(self.rows) <= BLOCK_ROWS:
            return [slice(None)]
        places = np.arange(0, len(self.rows), BLOCK_ROWS)
        starts = np.unique(places - self.n_earlier[places]).tolist()
        return [slice(start, stop) for start, stop in pairwise([*starts, len(self.rows)])]

    def last_rows(self) -> np.ndarray:
        """The `KEPT` last of each entity's `rows`."""
        is_kept = np.ones(len(self.rows), bool)
        is_kept[:-KEPT] = self.n_earlier[KEPT:] < KEPT  # the row so many places on is another entity's
        return self.rows[is_kept]


def _stable_order(keys: np.ndarray) -> np.ndarray:
    """`argsort` of whole numbers, as a radix sort. Sorting values with their places packed in is far quicker."""
    if len(keys) <= BLOCK_ROWS:
        return keys.argsort(kind="stable")
    numbers = keys.astype(np.uint64)
    places = np.arange(len(keys), dtype=np.uint64)
    order = np.sort(numbers << 32 | places).astype(np.uint32)
    if numbers.max() >> 32:
        order = order[np.sort(numbers[order] >> 32 << 32 | places).astype(np.uint32)]
    return order
