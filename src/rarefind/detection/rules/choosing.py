"""Which operands a table's columns offer to rules, and why the other columns are left out.

The SQL has to work on the table that a database made from the same frame or file. A database loads a CSV column as
numbers or timestamps only if every cell is plainly one, so a single "N/A" calls for SQL that can take text.
"""

from collections import Counter
from enum import IntEnum

import polars as pl

from rarefind.detection.rules.operands import (
    CLOCK,
    INSTANT,
    LAST_SECOND,
    LOCAL_TIME,
    NumberOf,
    Operand,
    TextOf,
    TimeOf,
)
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.kinds.category import Category
from rarefind.encoding.kinds.date import Date
from rarefind.encoding.kinds.protocol import Column
from rarefind.frames.convert import array_names, find_columns, plain_name
from rarefind.frames.dates import LEAST_TICKS
from rarefind.frames.gaps import NO_VALUE_WORDS, blanked, distinct_if_few
from rarefind.frames.numbers import EXACT_INTEGERS, plausible_numbers
from rarefind.frames.text import as_text

WORDED_ROLES = ("message", "parameters", "text", "embedded text")
TICKS = (1, 10**3, 10**6, 10**9)  # in a second
TRUTHS = ["true", "false", "t", "f", "yes", "no", "y", "n", "1", "0", "1.0", "0.0"]  # loaders turn one into another
FOREIGN_TRUTHS = ["wahr", "falsch", "vrai", "faux"]  # which rarefind's reader types, and a database does not

_TIDY_NUMBER = r"^(?:-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)?$"
_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)


class Writing(IntEnum):
    """How a column's cells are written, from the easiest for SQL to the hardest."""

    TIDY = 0  # a database holds numbers and times as such, and text is ASCII alone
    UNTIDY = 1  # it may hold numbers and times as text, with words among them, and text has any characters
    FORMATTED = 2  # as in $1,234.50 and 31/01/2026


def columns_in(encoder: Encoder, names: list[str]) -> dict[str, Column]:
    """The columns that the detector reads, by their names in a table that has them."""
    fitted = encoder.table_names
    if names == array_names(len(fitted)) and not set(names) & set(fitted):
        by_name = dict(zip(names, encoder.columns_, strict=False))  # an entity's standings come last
    else:
        plain_names = set(map(plain_name, names))
        present = [column for column in encoder.columns_ if column.is_used and plain_name(column.name) in plain_names]
        by_name = dict(zip(find_columns([column.name for column in present], names), present, strict=True))
    return {name: column for name, column in by_name.items() if column.is_used}


def writing_of(column: Column, cells: pl.Series, *, decimal: str, is_delimited: bool = False) -> Writing:
    """A database types the text of a delimited file if it can, and keeps any other text as it is."""
    if cells.dtype not in _TEXT_TYPES:
        return Writing.TIDY
    text = distinct_if_few(as_text(cells).drop_nulls())
    if isinstance(column, Date):
        writing = _writing_of_times(text, may_be_counts=not column.cell_kind)
    elif column.role == "number":
        writing = _writing_of_numbers(text, decimal)
    else:
        is_untidy = text.str.contains("[^ -~]") | text.str.to_lowercase().is_in(FOREIGN_TRUTHS)
        return Writing.UNTIDY if is_untidy.any() else Writing.TIDY
    return writing if is_delimited else max(writing, Writing.UNTIDY)


def _writing_of_numbers(text: pl.Series, decimal: str) -> Writing:
    if decimal == "," and text.str.contains(r"[0-9]\.[0-9]").any():
        return Writing.FORMATTED
    odd = text.filter(~text.str.contains(_TIDY_NUMBER))
    if odd.is_empty():
        return Writing.TIDY
    unread = blanked(odd.filter(NumberOf("", "anything").read(odd).is_nan()), NO_VALUE_WORDS)
    is_value = plausible_numbers(unread).is_not_null() | unread.str.to_lowercase().is_in(TRUTHS + FOREIGN_TRUTHS)
    return Writing.FORMATTED if is_value.any() else Writing.UNTIDY


def _writing_of_times(text: pl.Series, *, may_be_counts: bool) -> Writing:
    is_time = text.str.contains("[0-9]")
    times = text.filter(is_time)
    patterns = [LOCAL_TIME, INSTANT, CLOCK]
    if may_be_counts:
        patterns.append(_TIDY_NUMBER)
    if not any(times.str.contains(pattern).all() for pattern in patterns):
        return Writing.FORMATTED
    return Writing.TIDY if (is_time | (text == "")).all() else Writing.UNTIDY


def choose_operands(
    encoder: Encoder, frame: pl.DataFrame, writings: dict[str, Writing]
) -> tuple[list[tuple[Column, Operand]], dict[str, str]]:
    """The operands, and the reason for each column that has none. `frame` may be a sample, but `writings` is of all."""
    operands = []
    left_out = {column.name: "the history of an entity" for column in encoder.columns_ if column.role == "history"}
    n_alike = Counter(name.lower() for name in frame.columns)
    for name, column in columns_in(encoder, frame.columns).items():
        if n_alike[name.lower()] > 1 or "\0" in name:
            left_out[name] = "a name that SQL cannot single out"
        elif column.role != "history":
            found = _operands(column, frame[name], writings.get(name, Writing.UNTIDY))
            if isinstance(found, str):
                left_out[name] = found
            else:
                operands += [(column, operand) for operand in found]
    return operands, left_out


def _operands(column: Column, cells: pl.Series, writing: Writing) -> list[Operand] | str:
    """The operands, or why there is none."""
    if isinstance(column, Date):
        return _times(column, cells, writing)
    is_number = column.role == "number" and cells.dtype != pl.Boolean
    if is_number and writing == Writing.FORMATTED:
        return "numbers written with units, separators or a decimal comma"
    if is_number:
        return [_number(cells, writing)]
    if isinstance(column, Category) and _are_number_codes(column, cells):
        return [_number(cells, writing)]
    textual_roles = ["boolean", "presence"]
    # The text of any other type differs by database.
    if cells.dtype in (*_TEXT_TYPES, pl.Boolean, pl.Null) or cells.dtype.is_integer():
        textual_roles += ["number", "category", *WORDED_ROLES]
    if column.role in textual_roles:
        return [TextOf(cells.name, "anything" if writing >= Writing.UNTIDY else "ascii")]
    return "vectors, durations or the like"


def _are_number_codes(column: Category, cells: pl.Series) -> bool:
    """A database may hold the code 00777 as that text, as 777 or as 777.0, which only agree as numbers."""
    if column.synonyms != "number":
        return False
    if cells.dtype in _TEXT_TYPES:
        cells = blanked(as_text(cells).unique(), NO_VALUE_WORDS).drop_nulls()
    elif cells.dtype.is_numeric():
        cells = cells.cast(pl.Float64).drop_nans().drop_nulls()
    numbers = NumberOf(cells.name, "anything").read(cells)
    return bool(((numbers == numbers.round()) & (numbers.abs() < EXACT_INTEGERS)).all())


def _number(cells: pl.Series, writing: Writing) -> NumberOf:
    if writing >= Writing.UNTIDY or not cells.dtype.is_numeric():
        return NumberOf(cells.name, "anything")
    if cells.dtype.is_integer() and not cells.has_nulls():  # with gaps, pandas would have made them NaN
        return NumberOf(cells.name, "integer")
    return NumberOf(cells.name, "float")


def _times(column: Date, cells: pl.Series, writing: Writing) -> list[Operand] | str:
    reason = "dates that are neither ISO 8601 nor counted from 1970"
    if writing == Writing.FORMATTED:
        return reason
    name = cells.name
    if column.cell_kind == "time":
        return [TimeOf(name, "clock", "hour")]
    if not cells.dtype.is_temporal():
        typical = NumberOf(name, "anything").read(cells).drop_nans().median()
        if isinstance(typical, float) and typical < LEAST_TICKS:
            return reason
        if isinstance(typical, float):
            ticks = next((ticks for ticks in TICKS if typical < LAST_SECOND * ticks), 1)
            return [TimeOf(name, "count", cycle, "UTC", _number(cells, writing), ticks) for cycle in column.cycles]
    zone = getattr(cells.dtype, "time_zone", None) or ""
    if cells.dtype in _TEXT_TYPES and as_text(cells).str.contains(INSTANT).any():
        zone = "UTC"
    if zone and column.zone[:1].isalpha():  # dialects disagree on the sign of a bare offset
        zone = column.zone
    return [TimeOf(name, "text" if writing == Writing.UNTIDY else "timestamp", cycle, zone) for cycle in column.cycles]
