"""What the encoder knows about each kind of column, and how it takes readings from one.

A reading is one number per row, NaN at a gap: a value, a category's code, the sine of the hour.
"""

import datetime as dt
import math
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rarefind.errors import InputError
from rarefind.frames.convert import series_of
from rarefind.frames.dates import as_moments
from rarefind.frames.parsing import type_column
from rarefind.frames.spelling import GAP_WORDS, Spelling, place
from rarefind.frames.text import as_text, folded
from rarefind.limits import MAX_COLUMNS

DAY = 86_400.0
PERIODS = {"hour": DAY, "weekday": 7 * DAY}
MAX_ONE_HOT = 100  # values; a column with more keeps indicators for the most frequent only
MOST_FREQUENT = 16
UNSEEN = -1

Part = tuple[str, str | None]  # a reading's kind, and which one of that kind it is

_MICROSECOND = dt.timedelta(microseconds=1)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d{1,6})?Z?)?")
_SIMPLE_WORDS = re.compile(r"(?!-?\d+\.0+$)[!-~]+( [!-~]+)*(?<!\.)")  # folding these changes only their case
_EPOCH = dt.datetime(1970, 1, 1)
_PLAIN_NUMBERS = {pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt32, pl.UInt16, pl.UInt8}


@dataclass
class Column:
    """A column's role and the reason for it. This base class is a column that gives no features.

    The roles in use are number, boolean, duration, category, date, text and vector. The others are id, counter,
    constant and ignored.
    """

    name: str
    role: str
    reason: str

    def parts(self) -> list[Part]:
        return []

    def read(self, column: pl.Series) -> list[pl.Series]:
        """One series for each part."""
        return []

    def read_cell(self, cell: Any) -> list[float]:
        """The readings of one Python object. Subclasses answer for ordinary cells without the cost of a series."""
        return [math.nan if part[0] is None else part[0] for part in self.read(series_of(self.name, [cell]))]


@dataclass
class Parsed(Column):
    """A column that may arrive as text. Its decimal mark and date order stay as they were when fitting."""

    decimal: str = ""
    date_order: str = ""
    unit: str = ""
    has_strays: bool = False  # words among the values were reported when fitting

    def typed(self, column: pl.Series) -> pl.Series:
        if column.dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Object):
            return column
        text = as_text(column)
        hint = Spelling("", self.decimal, self.date_order, self.unit)
        typed = type_column(text, hint) if self.role == "date" else None  # dates, times of day or numbers
        if typed is None or typed.spelling.kind == "text":
            typed = type_column(text, hint._replace(kind=self.role))
        if len(typed.strays) and not self.has_strays:
            problem = f"{place(self.name, typed.strays[0], text[typed.strays[0]])} is not a {self.role}"
            if len(typed.strays) > 2 and not typed.values.count():
                raise InputError(f"{problem}, as the column was when fitting; mend it, or check the table")
            warnings.warn(f"{problem}; {len(typed.strays):,} such cell(s) count as gaps", stacklevel=2)
        return typed.values

    def refuse(self, column: pl.Series) -> InputError:
        return InputError(f'column "{self.name}" held a {self.role} when fitting, and now holds {column.dtype}')


@dataclass
class Number(Parsed):
    """Numbers, booleans, and durations in seconds."""

    def parts(self) -> list[Part]:
        return [("number", None)]

    def read(self, column: pl.Series) -> list[pl.Series]:
        if type(column.dtype) in _PLAIN_NUMBERS:
            return [column]
        column = self.typed(column)
        if column.dtype == pl.Duration:
            return [column.dt.total_microseconds() / 1e6]
        if column.dtype.is_numeric() or column.dtype == pl.Boolean or column.null_count() == len(column):
            return [column.cast(pl.Float64)]
        raise self.refuse(column)

    def read_cell(self, cell: Any) -> list[float]:
        if isinstance(cell, float | int):
            return [cell]
        if isinstance(cell, dt.timedelta):
            return [cell // _MICROSECOND / 1e6]
        return [math.nan] if cell is None else super().read_cell(cell)


@dataclass
class Date(Parsed):
    """A moment as points on the daily and weekly circles, so that later rows are not strange for being later."""

    cycles: list[str] = field(default_factory=list)

    def parts(self) -> list[Part]:
        return [(cycle, axis) for cycle in self.cycles for axis in ("sin", "cos")]

    def seconds(self, column: pl.Series) -> np.ndarray:
        """Seconds from 1970 by the local clock."""
        column = self.typed(column)
        if column.dtype.is_numeric() or column.null_count() == len(column):
            column = as_moments(column.cast(pl.Float64))
        if column.dtype == pl.Time:
            return column.to_physical().to_numpy() / 1e9
        if column.dtype == pl.Date:
            return column.to_physical().to_numpy() * DAY
        if column.dtype == pl.Datetime:
            return column.dt.replace_time_zone(None).dt.epoch("us").to_numpy() / 1e6
        raise self.refuse(column)

    def _circles(self, seconds: Any) -> list[Any]:
        angles = [np.float32(seconds % PERIODS[cycle] * (2 * np.pi / PERIODS[cycle])) for cycle in self.cycles]
        return [wave(angle) for angle in angles for wave in (np.sin, np.cos)]

    def read(self, column: pl.Series) -> list[pl.Series]:
        with np.errstate(invalid="ignore"):  # an infinite time is a gap
            return [pl.Series(np.atleast_1d(wave)) for wave in self._circles(self.seconds(column))]

    def read_cell(self, cell: Any) -> list[float]:
        if isinstance(cell, str) and _ISO_DATE.fullmatch(cell):
            with suppress(ValueError):
                cell = dt.datetime.fromisoformat(cell)
        if type(cell) is dt.date:
            return self._circles((cell - _EPOCH.date()).days * DAY)
        if isinstance(cell, dt.datetime) and cell == cell:  # pandas' NaT is a datetime too
            return self._circles((cell.replace(tzinfo=None) - _EPOCH).total_seconds())
        return super().read_cell(cell)


@dataclass
class Category(Column):
    """Values as first written, the most frequent first. Its readings are a code and, for many values, a frequency."""

    values: list[str] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)

    @property
    def n_indicators(self) -> int:
        if len(self.values) <= 2:
            return 0  # the code itself is the one indicator
        return len(self.values) if len(self.values) <= MAX_ONE_HOT else MOST_FREQUENT

    @cached_property
    def surprise(self) -> float:
        """The Good–Turing chance that a new row's value has been seen: near 1, an unseen one is a surprise."""
        return 1 - self.counts.count(1) / sum(self.counts)

    def parts(self) -> list[Part]:
        code: Part = ("code", None) if self.n_indicators else ("category", self.values[-1])
        return [code, ("frequency", None)] if len(self.values) > MAX_ONE_HOT else [code]

    @cached_property
    def _readings(self) -> np.ndarray:
        """For each part, the reading of each value, then of an unseen value, then of a gap."""
        codes = np.arange(len(self.values))
        if not self.n_indicators:
            return np.array([[*codes, 2, np.nan]], np.float32)
        code = np.append(np.minimum(codes, self.n_indicators), [UNSEEN, np.nan])
        frequency = np.log2(np.append(self.counts, [1 - self.surprise / 2, np.nan]))
        return np.array([code, frequency], np.float32)[: len(self.parts())]

    @cached_property
    def _as_written(self) -> pl.Enum:
        return pl.Enum(self.values)

    @cached_property
    def _as_folded(self) -> pl.Series:
        return folded(pl.Series(self.values, dtype=pl.String))

    @cached_property
    def _positions(self) -> dict[str | None, int]:
        return {value: position for position, value in enumerate(self.values)} | {None: -1}

    @cached_property
    def _folded_positions(self) -> dict[str, int]:
        return {value: position for position, value in enumerate(self._as_folded.to_list())}

    def read(self, column: pl.Series) -> list[pl.Series]:
        text = as_text(column)
        found = text.cast(self._as_written, strict=False).to_physical().cast(pl.Int32)
        if found.null_count() > text.null_count():
            rows = (found.is_null() & text.is_not_null()).arg_true()
            others = text.gather(rows)
            spellings = others.unique()
            plain = folded(spellings)
            positions = plain.replace_strict(
                self._as_folded, range(len(self.values)), default=-2, return_dtype=pl.Int32
            )
            found = found.scatter(rows, others.replace_strict(spellings, positions.set(plain.is_null(), -1)))
        indices = found.fill_null(-1).to_numpy()
        return [pl.Series(readings[indices]) for readings in self._readings]

    def read_cell(self, cell: Any) -> list[float]:
        position = self._positions.get(cell if cell is None else str(cell))
        if position is None and isinstance(cell, str) and _SIMPLE_WORDS.fullmatch(cell):
            plain = cell.lower()
            position = -1 if plain in GAP_WORDS else self._folded_positions.get(plain, -2)
        return super().read_cell(cell) if position is None else self._readings[:, position].tolist()


@dataclass
class Text(Column):
    """Free text, read for its length, its share of digits and of symbols, and how usual its words are."""

    values: list[str] = field(default_factory=list)  # the common words
    counts: list[int] = field(default_factory=list)

    def parts(self) -> list[Part]:
        return [("text", measure) for measure in ("length", "digits", "symbols", "word frequency")]

    def read(self, column: pl.Series) -> list[pl.Series]:
        text = folded(as_text(column))
        length = text.str.len_chars()
        weight = pl.element().replace_strict(self.values, np.log2(self.counts), default=0.0, return_dtype=pl.Float64)
        usual = words(text).list.eval(weight).list.mean().fill_null(0.0).set(text.is_null(), None)
        return [
            length.log(2),
            text.str.count_matches(r"\d") / length,
            text.str.count_matches(r"[^\w ]") / length,
            usual,
        ]


def words(text: pl.Series) -> pl.Series:
    return text.str.extract_all(r"\p{L}+")


@dataclass
class Vector(Parsed):
    """A list of numbers of one length in each cell, such as an embedding."""

    width: int = 0

    def parts(self) -> list[Part]:
        return [("number", str(j)) for j in range(self.width)]

    def read(self, column: pl.Series) -> list[pl.Series]:
        column = self.typed(column)
        try:
            inner = pl.Float32 if getattr(column.dtype, "inner", None) == pl.Float32 else pl.Float64
            if column.dtype == pl.List:
                column = column.to_frame().select(pl.when(pl.first().list.len() > 0).then(pl.first())).to_series()
            matrix = column.cast(pl.Array(inner, self.width)).to_numpy()
        except pl.exceptions.PolarsError as error:
            raise InputError(f'column "{self.name}" must hold a list of {self.width} numbers in each cell') from error
        return pl.from_numpy(matrix, orient="row").get_columns()

    def read_cell(self, cell: Any) -> list[float]:
        if isinstance(cell, list | np.ndarray) and len(cell) == self.width and np.asarray(cell).dtype.kind in "fi":
            return list(cell)
        return super().read_cell(cell)


_COLUMN_TYPES: dict[str, type[Column]] = {
    **dict.fromkeys(("number", "boolean", "duration"), Number),
    "date": Date,
    "category": Category,
    "text": Text,
    "vector": Vector,
    **dict.fromkeys(("id", "counter", "constant", "ignored"), Column),
}
_FIELD_CHECKS: dict[str, Callable[[Any], bool]] = {
    "values": lambda values: type(values) is list and {*map(type, values)} <= {str} and len({*values}) == len(values),
    "counts": lambda counts: type(counts) is list and all(type(n) is int and 0 < n < 2**53 for n in counts),
    "cycles": lambda cycles: type(cycles) is list and set(cycles) <= set(PERIODS),
    "width": lambda width: type(width) is int and 0 < width <= MAX_COLUMNS,
    "has_strays": lambda flag: type(flag) is bool,
    "decimal": lambda mark: mark in ("", ".", ","),
    "date_order": lambda order: order in ("", "dmy", "mdy", "ymd"),
}


def stored_column(stored: dict[str, Any]) -> Column:
    """The column that these fields describe. Raises a built-in error if they do not describe one."""
    column = _COLUMN_TYPES[stored["role"]](**stored)
    fields = vars(column)
    for name, value in fields.items():
        if not _FIELD_CHECKS.get(name, lambda text: type(text) is str)(value):
            raise ValueError(f"a column's {name} cannot be used")
    if len(fields.get("values", ())) != len(fields.get("counts", ())) or (type(column) is not Column) != bool(
        column.parts()
    ):
        raise ValueError("a column is incomplete")
    return column
