"""What a condition reads of a column: its number, its text, or its hour or weekday.

These readings are plainer than the encoder's, because `sql.py` has to give each of them exactly, in every dialect.
Python reads a column of any type. `stored` says which types a database may hold it in, which decides on the SQL.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from rarefind.frames.gaps import without
from rarefind.frames.text import as_text
from rarefind.frames.zones import on_clock

# The patterns mean the same to Rust, RE2, Java and PostgreSQL.
NUMBER = r"^([ \t\r\n]*[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]{1,3})?[ \t\r\n]*|-?inf|-?infinity)$"
_CLOCK = r"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?"
_OFFSET = "(Z|[-+][0-9]{2}(:?[0-9]{2})?)$"
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
CLOCK = f"^{_CLOCK}$"
LOCAL_TIME = f"^{_DAY}([T ]{_CLOCK})?$"
INSTANT = f"^{_DAY}[T ]{_CLOCK}{_OFFSET}"

PADDING = " \t\n\r\xa0"
# Lower case is one small letter for each capital, wherever it stands. Libraries disagree on these three.
ODD_CAPITALS = {"İ": "i", "\u212a": "k", "Σ": "σ"}
SECONDS = {"hour": 3_600, "weekday": 86_400}
STEPS = {"hour": 24, "weekday": 7}
EPOCH_WEEKDAY = 4  # 1970 began on a Thursday, and the week begins at 0 on Sunday, as in most dialects
LAST_SECOND = 1e11  # a count beyond it is in another unit, or is no time


@dataclass(frozen=True)
class NumberOf:
    """The column as doubles, with NaN for a gap and for text that is not a number as a program writes it."""

    column: str
    stored: Literal["integer", "float", "anything"]

    def read(self, cells: pl.Series) -> pl.Series:
        if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            text = as_text(cells).str.to_lowercase()
            cells = without(text, ~text.str.contains(NUMBER)).str.strip_chars()
        return pl.Series(cells.cast(pl.Float64).to_numpy())


@dataclass(frozen=True)
class TextOf:
    """The column in lower case and without padding. A null is the empty text."""

    column: str
    stored: Literal["ascii", "anything"]

    @property
    def padding(self) -> str:
        return " " if self.stored == "ascii" else PADDING

    def read(self, cells: pl.Series) -> pl.Series:
        text = as_text(cells).fill_null("").str.strip_chars(self.padding)
        if self.stored == "anything":
            text = text.str.replace_many(ODD_CAPITALS)
        return text.str.to_lowercase()


@dataclass(frozen=True)
class TimeOf:
    """The hour from 0 to 23, or the weekday from 0 for Sunday, on the clock of `zone` or else as written."""

    column: str
    stored: Literal["timestamp", "text", "clock", "count"]
    cycle: str
    zone: str = ""
    count: NumberOf | None = None  # of ticks from 1970, if it is stored so
    ticks: int = 1  # in a second

    def read(self, cells: pl.Series) -> pl.Series:
        if self.count is not None:
            return self._of_count(self.count.read(cells).to_numpy())
        if self.stored == "clock":
            text = as_text(cells)
            return without(text, ~text.str.contains(CLOCK)).str.head(2).cast(pl.Int8)
        moments = on_clock(self._moments(cells), self.zone)
        if self.cycle == "hour":
            return moments.dt.hour()
        return moments.dt.weekday() % STEPS["weekday"]

    def _of_count(self, counts: np.ndarray) -> pl.Series:
        counts = np.where((counts >= 0) & (counts <= LAST_SECOND * self.ticks), counts, np.nan)
        steps = np.floor(counts / (SECONDS[self.cycle] * self.ticks))
        if self.cycle == "weekday":
            steps += EPOCH_WEEKDAY
        return pl.Series(steps % STEPS[self.cycle], nan_to_null=True).cast(pl.Int8)

    def _moments(self, cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.Datetime:
            return cells
        text = as_text(cells)
        text = without(text, ~text.str.contains(INSTANT if self.zone else LOCAL_TIME))
        to_the_minute = (text.str.head(16).str.replace("T", " ") + " 00:00").str.head(16)
        if not self.zone:
            return to_the_minute.str.to_datetime("%Y-%m-%d %H:%M", strict=False)
        offsets = text.str.replace("Z", "+00").str.extract(_OFFSET)
        return (to_the_minute + offsets).str.to_datetime("%Y-%m-%d %H:%M%#z", time_zone="UTC", strict=False)


Operand = NumberOf | TextOf | TimeOf
