"""The columns that are wanted of each row, and their cells typed one by one."""

import datetime as dt
import re
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from rarefind.errors import option
from rarefind.frames.convert import plain_name
from rarefind.frames.dates import ISO_DATE, plausible_dates
from rarefind.frames.formats import SHOWN_CHARACTERS, Format, Typed
from rarefind.frames.gaps import GAP_WORDS, SPACES, blanked, without
from rarefind.frames.numbers import plausible_numbers
from rarefind.frames.parsing import type_each
from rarefind.frames.series import series_of
from rarefind.frames.text import FEW_CELLS, as_text
from rarefind.frames.writing import unguarded
from rarefind.frames.zones import fixed_zone, join_zone
from rarefind.limits import MAX_CELL_BYTES
from rarefind.reading.options import ReadOptions
from rarefind.wording import shortened

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_GAPS = [word for word in GAP_WORDS if word != "na"]  # NA may be a country; the encoder takes it for a gap itself
_UNCLEAN = re.compile(rf"^[{SPACES}']|[{SPACES}]$|^(?i:{'|'.join(map(re.escape, _GAPS))})$")

Errors = dict[int, str]  # by the row's position in its piece


class Field(NamedTuple):
    name: str
    format: Format = Format("text")
    is_used: bool = False  # the scores depend on it
    is_required: bool = False  # a row must have it, if only as a gap
    takes_words: bool = False  # a cell that is not of its type is a gap, and no error


class Piece(NamedTuple):
    """Some rows, with a column for each field. A row that has an error is there too, with what could be read of it."""

    frame: pl.DataFrame
    errors: Errors
    n_replaced: int = 0  # of the rows before it, which have turned out to be incomplete


class Fields:
    """The fields of one stream. `others` are the names of columns that are known, but not wanted."""

    def __init__(self, fields: Iterable[Field], others: Iterable[str] = ()) -> None:
        self.all = list(fields)
        self.used = [field for field in self.all if field.is_used]
        self.others = set(others)
        self._by_name = {plain_name(field.name): field for field in self.all} | {f.name: f for f in self.all}

    def find(self, name: str) -> Field | None:
        return self._by_name.get(name) or self._by_name.get(plain_name(name))

    def written_as(self, options: ReadOptions, separator: str = "") -> "Fields":
        """With the user's decimal mark and date order. If no mark is known, it is the point, except beside ";"."""
        usual_mark = "" if separator == ";" else "."
        fields = []
        for field in self.all:
            written = field.format._replace(
                decimal=options.decimal or field.format.decimal or usual_mark,
                date_order=options.date_order or field.format.date_order,
                zone="",  # each clock stays as it is written, as in a file
            )
            fields.append(field._replace(format=written))
        return Fields(fields, self.others)

    def typed(self, cells: dict[str, pl.Series], n_rows: int, errors: Errors) -> Piece:
        """The piece that these columns make, by the fields' names. A field that is not among them is all gaps."""
        columns = {}
        for field in self.all:
            column = cells.get(field.name)
            if column is None or column.null_count() == n_rows:
                columns[field.name] = pl.Series([None] * n_rows, dtype=pl.Null)
            else:
                columns[field.name], problems = _typed_column(field, column)
                errors = problems | errors
        return Piece(pl.DataFrame(columns), errors)


def _typed_column(field: Field, cells: pl.Series) -> tuple[pl.Series, Errors]:
    kind = field.format.kind
    if _is_typed(cells.dtype, kind):
        return cells, {}
    if kind == "number" and cells.dtype == pl.Boolean:
        return cells.cast(pl.Int64), {}
    text = cells if cells.dtype == pl.String else as_text(cells)
    if kind == "text":
        return _clean(field, text)
    if not kind:  # dates that were numbers in training
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() == text.null_count():
            return numbers, {}
        field = field._replace(format=field.format._replace(kind="date"))
    if field.format.kind == "date" and (moments := _few_moments(text)) is not None:
        return moments, {}
    typed = type_each(text, field.format)
    values = typed.values if typed.utc_offsets is None else join_zone(typed.values, typed.utc_offsets)
    return values, _problems(field, typed)


def _is_typed(dtype: pl.DataType, kind: str) -> bool:
    if kind in ("number", ""):
        return dtype.is_numeric()
    if kind == "boolean":
        return dtype == pl.Boolean
    if kind == "vector":
        return isinstance(dtype, pl.List) and dtype.inner.is_numeric()
    return kind == "text" and dtype != pl.String


def _clean(field: Field, text: pl.Series) -> tuple[pl.Series, Errors]:
    most_characters = MAX_CELL_BYTES // 4
    if len(text) <= FEW_CELLS:
        cells = [cell for cell in text.to_list() if cell is not None]
        if not any(len(cell) > most_characters or _UNCLEAN.search(cell) for cell in cells):
            return text, {}
    is_long = text.str.len_bytes() > MAX_CELL_BYTES
    rows = is_long.arg_true()
    if len(rows):
        text = without(text, is_long)
    problem = f'column "{field.name}" is over the limit of {MAX_CELL_BYTES:,} bytes for a cell'
    return unguarded(blanked(text, _GAPS)), dict.fromkeys(rows, problem)


def _few_moments(text: pl.Series) -> pl.Series | None:
    """A shortcut for a few cells in ISO 8601, which spares a request 1 ms, or 4 if they have offsets."""
    if len(text) > FEW_CELLS:
        return None
    cells = text.to_list()
    if not all(cell and ISO_DATE.fullmatch(cell) for cell in cells):
        return None
    try:
        moments = list(map(dt.datetime.fromisoformat, cells))
    except ValueError:
        return None
    offset, *others = {moment.utcoffset() for moment in moments}
    if offset is not None and not others and (zone := fixed_zone(int(offset.total_seconds()))):
        microseconds = [(moment - _EPOCH) // dt.timedelta(microseconds=1) for moment in moments]
        return pl.Series(text.name, microseconds).cast(pl.Datetime("us", zone))
    return series_of(text.name, moments)


def _problems(field: Field, typed: Typed) -> Errors:
    rows = typed.unparsed
    if rows.is_empty():
        return {}
    cells = typed.cells.gather(rows)
    kind = field.format.kind
    is_plausible = [False] * len(rows)
    doubt = ""
    if kind == "number":
        is_plausible = plausible_numbers(cells, field.format._replace(learned=True)).is_not_null().to_list()
        doubt = f"is not written as the training table's numbers were; set {option('decimal')}"
    elif kind == "date":
        is_plausible = plausible_dates(cells, Format()).is_not_null().to_list()
        doubt = f"is not written as the training table's dates were; set {option('date_order')}"
    problems = {}
    for row, cell, is_doubted in zip(rows, cells, is_plausible, strict=True):
        place = f'column "{field.name}": "{shortened(cell, SHOWN_CHARACTERS)}"'
        if is_doubted:
            problems[row] = f"{place} {doubt}"
        elif not field.takes_words:
            problems[row] = f"{place} is not a {kind}"
    return problems
