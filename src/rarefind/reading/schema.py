"""Type the text columns of a file, chunk after chunk, in one way."""

from collections.abc import Container
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import polars as pl

from rarefind.compute.blocks import map_blocks
from rarefind.errors import InputError, option
from rarefind.frames.formats import NO_UNIT, UNKNOWN, AmbiguousCell, Format, Typed, place
from rarefind.frames.gaps import distinct_if_few, without_nan
from rarefind.frames.name_patterns import DATE_NAME
from rarefind.frames.parsing import clean_text, type_column
from rarefind.frames.text import as_text
from rarefind.frames.writing import unguarded
from rarefind.frames.zones import as_iso_text, join_zone
from rarefind.limits import MAX_CELL_BYTES
from rarefind.reading.notes import Notes
from rarefind.reading.plain_cells import cast_all, likely_plain_kind, plain_numbers, plain_values

CELLS_PER_BLOCK = 2**18  # of text to clean; fewer are not worth a thread
PROBED_CELLS = 100  # if these are all words for a gap, a column's kind is left for a later chunk to show
MOST_WRITTEN = 4_000_000  # cells whose text is kept beside their values, in about 130 MB
LEAST_MISFITS = 3  # a chunk with this many unparsed cells and no value at all is not a slip

_ORDER_NAMES = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}


@dataclass
class Schema:
    """Remembers each column's format from the first chunk that shows it.

    A chunk goes through `with_plain_numbers`, `learn` and `finish`. Between the last two, the caller may let it learn
    from later chunks, to settle a column that is ambiguous so far.
    """

    given: Format  # the user's decimal mark and date order
    separator: str
    number_types: dict[str, Any]  # shared with the source, which can type these columns faster while it splits them
    notes: Notes = field(default_factory=Notes)
    formats: dict[str, Format] = field(default_factory=dict)
    n_rows: int = 0
    unparsed: dict[str, pl.DataFrame] = field(default_factory=dict)  # "row" and "text", in the last finished chunk
    written: dict[str, pl.Series] = field(default_factory=dict)  # its cells such as "$1,200" and "yes", if not too many
    _date_types: dict[str, pl.DataType] = field(default_factory=dict)

    def with_plain_numbers(self, chunk: pl.DataFrame, leaving: Container[str] = ()) -> pl.DataFrame:
        """The chunk with numbers in place of the text that needs no thought. `learn` would find the same values."""
        names = [
            name
            for name, dtype in zip(chunk.columns, chunk.dtypes, strict=True)
            if dtype == pl.String and name not in leaving and self._may_be_plain(name)
        ]
        if not names:
            return chunk
        columns = dict(zip(chunk.columns, chunk.get_columns(), strict=True))
        floats = {name for name, dtype in self.number_types.items() if dtype == pl.Float64}
        found = cast_all((columns[name] for name in names if name in floats), pl.Float64)
        if unproven := [columns[name] for name in names if name not in floats]:
            found |= plain_numbers(pl.DataFrame(unproven))
        for name in names:
            self.number_types.pop(name, None)
        for name, values in found.items():
            self._remember_plain(columns[name], values)
        return pl.DataFrame(list((columns | found).values()))

    def with_plain_dates_and_truths(self, chunk: pl.DataFrame, leaving: Container[str], is_first: bool) -> pl.DataFrame:
        """The same for ISO dates and for true and false. The first chunk shows which columns hold them."""
        columns = chunk.get_columns()
        for position, column in enumerate(columns):
            name = column.name
            kind = self.formats.get(name, UNKNOWN).kind
            if is_first and not kind and name not in leaving and column.dtype == pl.String:
                kind = likely_plain_kind(column)
            if kind not in ("date", "boolean"):
                continue
            columns[position] = as_text(column)  # in JSON, a later chunk may have another type
            if (values := plain_values(columns[position], kind)) is not None:
                columns[position] = values
                date_order = self.given.date_order if kind == "date" else ""
                self.formats[name] = Format(kind, date_order=date_order, format1=self.given.format1)
        return pl.DataFrame(columns)

    def _may_be_plain(self, name: str) -> bool:
        known = self.formats.get(name, UNKNOWN)
        is_number = known.kind == "number" or (not known.kind and not known.learned)
        return is_number and known.decimal != "," and known.unit in ("", NO_UNIT) and not DATE_NAME.search(name)

    def _remember_plain(self, text: pl.Series, values: pl.Series) -> None:
        name = text.name
        dtype = values.dtype
        is_float = isinstance(dtype, pl.Float64)
        n_gaps = values.null_count()
        if not is_float and n_gaps == len(values):
            return
        if not n_gaps or n_gaps == text.null_count():
            self.number_types[name] = dtype
        self.formats[name] = _plain_format(self.formats.get(name, UNKNOWN), is_float, self.given.format1)

    def learn(self, chunk: pl.DataFrame) -> tuple[dict[str, Typed], list[pl.Series]]:
        """The text columns that can be typed by what they hold, and the ones that are ambiguous."""
        typed = {}
        doubtful = []
        for column in chunk:
            if column.dtype == pl.String:
                try:
                    typed[column.name] = self._type(column, self.given)
                except AmbiguousCell:
                    doubtful.append(column)
        return typed, doubtful

    def finish(self, chunk: pl.DataFrame, typed: dict[str, Typed], doubtful: list[pl.Series]) -> pl.DataFrame:
        """The typed chunk, from what `learn` returned. The other columns settle an ambiguous one if they can."""
        for column in doubtful:
            try:
                typed[column.name] = self._type(column, self._usual_format(column))
            except AmbiguousCell as doubt:
                raise doubt.after(self.n_rows) from None
        self.unparsed = {}
        self.written = {
            name: found.cells for name, found in typed.items() if found.format.kind not in ("text", "vector")
        }
        if len(self.written) * len(chunk) > MOST_WRITTEN:
            self.written = {}
        texts = [found.values for found in typed.values() if found.format.kind == "text"]
        size = CELLS_PER_BLOCK // (len(chunk) + 1) + 1
        blocks = map_blocks(_cleaned_columns, texts, self.n_rows, n_items=len(texts), block_size=size, local=True)
        cleaned = {column.name: column for _, block in blocks for column in block}
        columns = []
        for column in chunk:
            if column.name in cleaned:
                columns.append(cleaned[column.name])
            elif column.name in typed:
                self._report_unparsed(typed[column.name], column)
                columns.append(self._with_zone(typed[column.name]))
            else:
                columns.append(self._without_nan(column))
        self.n_rows += len(chunk)
        return pl.DataFrame(columns)

    def _type(self, column: pl.Series, fallback: Format) -> Typed:
        known = self._known(column.name)
        hint = known._replace(
            decimal=known.decimal or fallback.decimal,
            date_order=known.date_order or fallback.date_order,
            zone="",  # a table keeps each clock as it is written
            format1=known.format1 or self.given.format1,
        )
        typed = type_column(column, hint)
        found = typed.format
        if found.kind == "text" and not known.kind and not clean_text(column.drop_nulls().head(PROBED_CELLS)).count():
            return typed  # nothing but gaps so far
        if found.kind != "number":
            found = found._replace(decimal="")
        if found.kind != "date":
            found = found._replace(date_order="")
        self._check_unchanged(column.name, known, found)
        if guesses := _guesses(known, found):
            self.notes.columns_read_as.setdefault(" and ".join(guesses), []).append(column.name)
        self.formats[column.name] = found._replace(zone=known.zone or found.zone)
        return typed

    def _known(self, name: str) -> Format:
        """A column's format so far. An option says that the file is not written as the training table was."""
        known = self.formats.get(name, UNKNOWN)
        if known.learned and known.kind == "number" and self.given.decimal:
            return known._replace(decimal="", learned=False)
        if known.learned and known.kind == "number" and not known.decimal and self.separator == ",":
            return known._replace(decimal=".")  # training saw no text, and this mark must not depend on the batch
        if known.learned and known.kind == "date" and self.given.date_order:
            return known._replace(date_order="", learned=False)
        return known

    def _check_unchanged(self, name: str, known: Format, found: Format) -> None:
        if known.decimal not in ("", found.decimal, self.given.decimal):
            changed = "decimal mark"
        elif known.date_order not in ("", found.date_order, self.given.date_order):
            changed = "order of day and month"
        else:
            return
        raise InputError(f'column "{name}" changes its {changed} part-way through the file; write it in one way')

    def _usual_format(self, column: pl.Series) -> Format:
        """What the other columns agree on. Where none shows a decimal mark, the point is usual except beside ";"."""
        marks = {known.decimal for known in self.formats.values()} - {""}
        orders = {known.date_order for known in self.formats.values()} - {""}
        if not marks and (self.separator == "," or (self.separator != ";" and not column.str.contains(",").any())):
            marks = {"."}
        return Format(decimal=_the_one(marks), date_order=_the_one(orders))

    def _report_unparsed(self, typed: Typed, text: pl.Series) -> None:
        rows = typed.unparsed
        if rows.is_empty():
            return
        self.unparsed[text.name] = pl.DataFrame({"row": rows, "text": typed.cells.gather(rows)})
        problem = f"{place(text.name, self.n_rows + rows[0], text[rows[0]])} is not a {typed.format.kind}"
        if len(rows) >= LEAST_MISFITS and not typed.values.count() and not _are_placeholders(typed):
            raise InputError(f"{problem}, and nor is any cell near it; check that this is the right table")
        problem += " and counts as a gap"
        if len(rows) > 1:
            problem += f", like {len(rows) - 1:,} more in the column"
        self.notes.set_aside.append(f"{problem}; {option('categorical', text.name)} keeps such cells")

    def _with_zone(self, typed: Typed) -> pl.Series:
        """The values, with their offsets if they are times. A chunk that the first one's type cannot hold is text."""
        clock = typed.values
        if clock.dtype != pl.Datetime:
            return clock
        first_type = self._date_types.get(clock.name)
        zone = getattr(first_type, "time_zone", None) or ""
        if not clock.count():
            return clock.cast(first_type or clock.dtype)
        if typed.utc_offsets is not None:
            values = join_zone(clock, typed.utc_offsets, zone if first_type else None)
        elif zone or first_type == pl.String:
            values = as_iso_text(clock, None)
        else:
            values = clock
        self._date_types.setdefault(clock.name, values.dtype)
        return values

    def _without_nan(self, column: pl.Series) -> pl.Series:
        was_text = column.name in self.formats and column.dtype == pl.Float64
        return without_nan(column) if was_text else column


@lru_cache  # thousands of columns share a few formats
def _plain_format(known: Format, is_float: bool, format1: bool) -> Format:
    known = known._replace(kind="number")
    if is_float:
        known = known._replace(decimal=".")
    if not (known.format1 or format1):
        known = known._replace(unit=NO_UNIT)
    return known


def _the_one(choices: set[str]) -> str:
    return choices.pop() if len(choices) == 1 else ""


def _are_placeholders(typed: Typed) -> bool:
    """Whether a column of dates holds one word throughout, as the latest rows of a statement hold "Pending"."""
    return typed.format.kind == "date" and typed.cells.drop_nulls().n_unique() == 1


def _guesses(known: Format, found: Format) -> list[str]:
    """What is new in a column's format, and worth telling the user."""
    guesses = []
    if found.decimal == "," and known.decimal != ",":
        guesses.append("a decimal comma")
    if found.date_order not in ("", known.date_order):
        guesses.append(f"dates as {_ORDER_NAMES[found.date_order]}")
    if found.unit not in ("", NO_UNIT, known.unit):
        guesses.append(f'numbers in "{found.unit}"')
    if found.sides != known.sides:
        guesses.append(f'amounts marked "{found.sides.partition("/")[2].capitalize()}" as negative')
    return guesses


def _cleaned_columns(texts: list[pl.Series], first_row: int, start: int, stop: int) -> list[pl.Series]:
    return [_cleaned(text, first_row) for text in texts[start:stop]]


def _cleaned(text: pl.Series, first_row: int) -> pl.Series:
    distinct = distinct_if_few(text)
    if (distinct.str.len_bytes() > MAX_CELL_BYTES).any():
        row = text.str.len_bytes().arg_max() or 0
        where = place(text.name, first_row + row, text[row])
        raise InputError(f"{where} is over the limit of {MAX_CELL_BYTES:,} bytes for a cell; shorten it")
    cells = unguarded(clean_text(distinct))
    if distinct is text:
        return cells
    if cells.equals(distinct):
        return text
    return text.replace_strict(distinct, cells)
