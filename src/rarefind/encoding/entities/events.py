"""A table's rows as events: all that a standing depends on, as one matrix of numbers."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.kinds.date import Date
from rarefind.encoding.kinds.protocol import Column, Part
from rarefind.frames.gaps import GAP_WORDS, SPACES
from rarefind.frames.text import as_text
from rarefind.kernels.windows import first_copies

TIME = 0  # the first columns of the matrix
ROW_ID = 1
# The rows before it that a row is compared with. Their median is within about a fifth of their spread of the true one,
# and still follows a change of habit.
DEPTH = 40
# The rows that a tail keeps of each entity. A row that comes again or up to `DEPTH` rows late then has all it needs.
KEPT = 2 * DEPTH
SPARE_BITS = 11  # of a 64-bit hash, which a float does not hold
WHOLE_NUMBER = r"^0*([0-9]+?)(?:\.0+)?$"


@dataclass
class Key(Column):
    """Values that are only compared, as hashes. 7, 007 and 7.0 are one value. No hash outlives its process."""

    ignores_case: bool = False

    def parts(self) -> list[Part]:
        return [Part("key")]

    def read(self, cells: pl.Series) -> list[pl.Series]:
        text = as_text(cells)
        if not cells.dtype.is_numeric():
            text = text.to_frame("cell").select(self._plain).to_series()
        return [pl.Series(np.where(text.is_null().to_numpy(), np.nan, text.hash().to_numpy() >> SPARE_BITS))]

    @cached_property
    def _plain(self) -> pl.Expr:
        cell = pl.col("cell").str.strip_chars(SPACES)
        lower = cell.str.to_lowercase()
        plain = (lower if self.ignores_case else cell).str.replace(WHOLE_NUMBER, "${1}")
        return pl.when(~lower.is_in(GAP_WORDS)).then(plain)

    def read_cell(self, cell: Any) -> list[float] | None:
        if cell is None:
            return [math.nan]
        if type(cell) not in (str, int):
            return None
        text = re.sub(WHOLE_NUMBER, r"\1", str(cell).strip(SPACES))
        if text.lower() in GAP_WORDS:
            return [math.nan]
        return [pl.Series([text.lower() if self.ignores_case else text]).hash()[0] >> SPARE_BITS]


@dataclass
class Moment(Date):
    """A date as seconds from 1970. With the zone UTC, a change to summer time leaves the order alone."""

    def parts(self) -> list[Part]:
        return [Part("seconds")]

    def from_seconds(self, seconds: Any) -> list[Any]:
        return [seconds]


class Timeline(NamedTuple):
    """Events by entity, then by time, then as they came. Left out are copies, and rows without an entity or a time."""

    rows: np.ndarray  # positions in the matrix
    n_earlier: np.ndarray  # for each of `rows`, in its entity
    place_of: np.ndarray  # for each row of the matrix, its or its first copy's place in `rows`; else -1

    @classmethod
    def of(cls, events: np.ndarray, entity: int) -> "Timeline":
        """`entity` is a column of `events`."""
        order = np.flatnonzero(~np.isnan(events[:, entity] + events[:, TIME]))
        order = order[np.argsort(events[order, TIME], kind="stable")]
        order = order[np.argsort(events[order, entity], kind="stable")]
        n_earlier = _n_earlier(events[order, entity])
        first = first_copies(events, order, np.minimum(n_earlier, DEPTH))
        is_first = first == np.arange(len(first))
        place_of = np.full(len(events), -1)
        place_of[order] = (np.cumsum(is_first) - 1)[first]
        if is_first.all():
            return cls(order, n_earlier, place_of)
        rows = order[is_first]
        return cls(rows, _n_earlier(events[rows, entity]), place_of)

    def last_rows(self) -> np.ndarray:
        """The `KEPT` last of each entity's `rows`."""
        is_kept = np.ones(len(self.rows), bool)
        is_kept[:-KEPT] = self.n_earlier[KEPT:] < KEPT  # the row so many places on is another entity's
        return self.rows[is_kept]


def _n_earlier(keys: np.ndarray) -> np.ndarray:
    places = np.arange(len(keys), dtype=np.int32)
    starts = places.copy()
    starts[1:][keys[1:] == keys[:-1]] = 0
    return places - np.maximum.accumulate(starts)
