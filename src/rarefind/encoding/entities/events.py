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
MINUTE = 60.0
CLOCK_STEPS = (MINUTE, 1.0)  # in seconds; a spreadsheet cuts or rounds a time to one of these
FEWEST_CUT = 5  # different times; so many are all whole minutes by chance once in a billion
JUDGED_TIMES = 1000  # spread over a table; more would say no more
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


def are_resent(earlier: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Whether each earlier event comes again, where just one of the two exports has had its seconds cut.

    The ids are not compared, so that this serves a table that has none.
    """
    is_resent = np.zeros(len(earlier), bool)
    start = np.fmin.reduce(events[:, TIME], initial=np.inf)
    overlap = np.flatnonzero(earlier[:, TIME] > start - MINUTE)
    before = earlier[overlap]
    step_before = _clock_step(before[:, TIME])
    step_now = _clock_step(events[:, TIME])
    if step_before is None or step_now is None or step_before == step_now:
        return is_resent
    step = max(step_before, step_now)
    for shift in (0, step / 2):  # cut, and rounded
        is_resent[overlap] |= np.isin(_digests(before, step, shift), _digests(events, step, shift))
    return is_resent


def _clock_step(times: np.ndarray) -> float | None:
    """The step of which all the times are multiples: 0 if there is none, and None if they are too few to tell."""
    times = times[:: len(times) // JUDGED_TIMES + 1]
    times = np.unique(times[~np.isnan(times)])
    if len(times) < FEWEST_CUT:
        return None
    return next((step for step in CLOCK_STEPS if not (times % step).any()), 0.0)


def _digests(events: np.ndarray, step: float, shift: float) -> np.ndarray:
    """Of each event without its id, and with its time in whole steps."""
    steps = (events[:, TIME] + shift) // step
    return pl.from_numpy(events[:, 2:], orient="row").with_columns(steps=steps).hash_rows().to_numpy()


class Timeline(NamedTuple):
    """Events by entity, then by time, then as they came. Left out are copies, and rows without an entity or a time."""

    rows: np.ndarray  # positions in the matrix
    n_earlier: np.ndarray  # for each of `rows`, in its entity
    copies: np.ndarray  # the positions of the rows that repeat another
    originals: np.ndarray  # and of the rows that they repeat

    @classmethod
    def of(cls, events: np.ndarray, entity: int, slack: float = 0.0) -> "Timeline":
        """`entity` is a column of `events`. A copy that has its original's id may be up to `slack` later."""
        order = np.flatnonzero(~np.isnan(events[:, entity] + events[:, TIME]))
        order = order[events[order, TIME].argsort(kind="stable")]
        keys = events[order, entity]
        by_entity = _stable_order(keys)
        order = order[by_entity]
        keys = keys[by_entity]
        n_earlier = group_positions(keys)
        first = first_copies(events, order, np.minimum(n_earlier, DEPTH), slack)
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

    def since(self, start: int) -> "Timeline":
        """Only the rows that the events from this position on are compared with, and those events themselves."""
        is_wanted = self.rows >= start
        if len(self.copies):
            is_wanted |= np.isin(self.rows, self.originals[self.copies >= start])
        places = np.arange(len(self.rows))
        reach = np.where(is_wanted, places - np.minimum(self.n_earlier, DEPTH), len(places))
        is_needed = np.minimum.accumulate(reach[::-1])[::-1] <= places  # some wanted row looks back this far
        entities = np.cumsum(self.n_earlier == 0, dtype=np.float64)
        return self._replace(rows=self.rows[is_needed], n_earlier=group_positions(entities[is_needed]))

    def last_rows(self, n: int = KEPT) -> np.ndarray:
        """The last `n` of each entity's `rows`."""
        is_kept = np.ones(len(self.rows), bool)
        is_kept[:-n] = self.n_earlier[n:] < n  # the row so many places on is another entity's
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
