"""Type the text columns of a file, chunk after chunk, in one way."""

import math
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from rarefind.compute.blocks import map_blocks
from rarefind.errors import InputError
from rarefind.frames.names import CODE_NAME, DATE_NAME
from rarefind.frames.numbers import EITHER_MARK
from rarefind.frames.parsing import Typed, clean_text, type_column
from rarefind.frames.spelling import UNKNOWN, AmbiguousCell, Spelling, distinct_if_few, place
from rarefind.frames.writing import unguarded
from rarefind.limits import MAX_CELL_BYTES
from rarefind.reading.layout import Notes

FIRST_CELLS = 16
CELLS_PER_BLOCK = 2**18  # of text to clean; fewer are not worth a thread

_USUAL_GAPS = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "NaN", "nan", "?"]
_PLAIN = (Spelling(), Spelling("number"), Spelling("number", "."))
_ORDER_NAMES = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}


def _plain_numbers(text: pl.DataFrame) -> dict[str, pl.Series]:
    """The columns that hold only plain numbers, typed. Each step takes all columns at once, for wide tables."""
    heads = pl.concat(text.head(FIRST_CELLS).get_columns(), rechunk=True)

    def count(cells: pl.Series) -> np.ndarray:
        return cells.fill_null(False).to_numpy().reshape(text.width, -1).sum(axis=1)

    n_filled = count(~heads.is_in(_USUAL_GAPS))
    is_whole = count(heads.cast(pl.Int64, strict=False).is_not_null()) == n_filled
    is_number = count(heads.cast(pl.Float64, strict=False).is_not_nan()) == n_filled
    shows_point = dict(zip(text.columns, count(_shows_point(heads)), strict=True))
    found, columns = {}, text.get_columns()
    whole = _cast_all(compress(columns, is_whole), pl.Int64)
    if whole:
        cell = pl.selectors.by_name(whole)
        padded = text.select((cell.str.starts_with("0") & (cell != "0")).any()).row(0)
        found = {name: values for (name, values), is_code in zip(whole.items(), padded, strict=True) if not is_code}
    fractional = is_number & np.array([name not in whole for name in text.columns])
    for name, values in _cast_all(compress(columns, fractional), pl.Float64).items():
        if not CODE_NAME.search(name) and (shows_point[name] or _shows_point(text[name]).any()):
            found[name] = values
    return found


def _cast_all(text: Iterable[pl.Series], dtype: type[pl.DataType]) -> dict[str, pl.Series]:
    """The columns in which every cell is of this type or is a usual word for a gap."""
    pairs = ((cells, cells.cast(dtype, strict=False)) for cells in text)
    return {
        values.name: values
        for cells, values in pairs
        if values.null_count() == cells.null_count() or cells.filter(values.is_null()).is_in(_USUAL_GAPS).all()
    }


def _shows_point(text: pl.Series) -> pl.Series:
    return text.str.contains(".", literal=True) & ~text.str.contains(EITHER_MARK)


def _cleaned_columns(texts: list[pl.Series], first_row: int, start: int, stop: int) -> list[pl.Series]:
    return [_cleaned(text, first_row) for text in texts[start:stop]]


def _cleaned(text: pl.Series, first_row: int) -> pl.Series:
    spellings = distinct_if_few(text)
    if (spellings.str.len_bytes() > MAX_CELL_BYTES).any():
        row = text.str.len_bytes().arg_max() or 0
        where = place(text.name, first_row + row, text[row])
        raise InputError(f"{where} is over the limit of {MAX_CELL_BYTES:,} bytes for a cell; shorten it")
    cells = unguarded(clean_text(spellings))
    if spellings is text:
        return cells
    return text if cells.equals(spellings) else text.replace_strict(spellings, cells)


@dataclass
class Schema:
    """Remembers each column's kind, decimal mark and date order from the first chunk that shows them."""

    given: Spelling  # the user's decimal mark and date order
    separator: str
    number_types: dict[str, Any]  # shared with the source, which can type these columns faster while it splits them
    notes: Notes = field(default_factory=Notes)
    spellings: dict[str, Spelling] = field(default_factory=dict)
    n_rows: int = 0

    def with_plain_numbers(self, chunk: pl.DataFrame, leaving: Container[str] = ()) -> pl.DataFrame:
        """The chunk with numbers in place of the text that needs no thought. `learn` would find the same values."""
        candidates = [
            j
            for j, (name, dtype) in enumerate(zip(chunk.columns, chunk.dtypes, strict=True))
            if dtype == pl.String and self.spellings.get(name, UNKNOWN) in _PLAIN
            if name not in leaving and not DATE_NAME.search(name)
        ]
        if not candidates:
            return chunk
        columns = chunk.get_columns()
        floats = {name for name, dtype in self.number_types.items() if dtype == pl.Float64}
        found = _cast_all((columns[j] for j in candidates if columns[j].name in floats), pl.Float64)
        if unproven := [columns[j] for j in candidates if columns[j].name not in floats]:
            found |= _plain_numbers(pl.DataFrame(unproven))
        for j in candidates:
            name = columns[j].name
            self.number_types.pop(name, None)
            if (values := found.get(name)) is None:
                continue
            if values.null_count() == columns[j].null_count() < len(values):
                self.number_types[name] = values.dtype
            if values.dtype == pl.Float64:
                self.spellings[name] = Spelling("number", ".")
            elif values.null_count() < len(values):
                self.spellings.setdefault(name, Spelling("number"))
            columns[j] = values
        return pl.DataFrame(columns)

    def learn(self, chunk: pl.DataFrame) -> tuple[dict[str, Typed], list[pl.Series]]:
        """The text columns that can be typed by what they hold, and the ones that are ambiguous."""
        typed, doubtful = {}, []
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
                typed[column.name] = self._type(column, self._usual(column))
            except AmbiguousCell as doubt:
                raise AmbiguousCell(doubt.column, self.n_rows + doubt.row, doubt.cell, doubt.problem) from None
        texts = [c for c in chunk if c.name in typed and typed[c.name].spelling.kind == "text"]
        size = CELLS_PER_BLOCK // (len(chunk) + 1) + 1
        blocks = map_blocks(_cleaned_columns, texts, self.n_rows, n_items=len(texts), block_size=size, local=True)
        done = {column.name: column for _, block in blocks for column in block}
        done |= {c.name: self._finished(typed[c.name], c) for c in chunk if c.name in typed and c.name not in done}
        columns = [done[c.name] if c.name in done else self._without_nan(c) for c in chunk]
        self.n_rows += len(chunk)
        return pl.DataFrame(columns)

    def _without_nan(self, column: pl.Series) -> pl.Series:
        was_text = column.name in self.spellings and column.dtype == pl.Float64
        return column.fill_nan(None) if was_text and math.isnan(column.sum()) else column

    def _type(self, column: pl.Series, usual: Spelling) -> Typed:
        name, known = column.name, self.spellings.get(column.name, Spelling())
        hint = known._replace(decimal=known.decimal or usual.decimal, date_order=known.date_order or usual.date_order)
        typed = type_column(column, hint)
        found = typed.spelling
        if found.kind == "text" and not known.kind and not clean_text(column.drop_nulls().head(100)).count():
            return typed  # nothing but gaps so far
        if found.kind == "number":
            found = found._replace(date_order="")
        elif found.kind != "text":
            found = found._replace(decimal="", date_order=found.date_order if found.kind == "date" else "")
        for old, new, what in zip(known[1:3], found[1:3], ("decimal mark", "order of day and month"), strict=True):
            if old and new != old and old not in self.given:
                raise InputError(f'column "{name}" changes its {what} part-way through the file; write it in one way')
        guesses = [
            "a decimal comma" if found.decimal == "," and known.decimal != "," else "",
            f"dates as {_ORDER_NAMES[found.date_order]}" if found.date_order != known.date_order else "",
            f'numbers in "{found.unit}"' if found.unit != known.unit else "",
        ]
        if any(guesses):
            self.notes.columns_read_as.setdefault(" and ".join(filter(None, guesses)), []).append(name)
        self.spellings[name] = found
        return typed

    def _usual(self, column: pl.Series) -> Spelling:
        """What the other columns agree on. Where none shows a decimal mark, the point is usual except beside ";"."""
        marks = {spelling.decimal for spelling in self.spellings.values()} - {""}
        orders = {spelling.date_order for spelling in self.spellings.values()} - {""}
        if not marks and (self.separator == "," or (self.separator != ";" and not column.str.contains(",").any())):
            marks = {"."}
        return Spelling("", marks.pop() if len(marks) == 1 else "", orders.pop() if len(orders) == 1 else "")

    def _finished(self, typed: Typed, text: pl.Series) -> pl.Series:
        if n_strays := len(typed.strays):
            row, kind = typed.strays[0], typed.spelling.kind
            problem = f"{place(text.name, self.n_rows + row, text[row])} is not a {kind}"
            if n_strays > 2 and not typed.values.count():
                raise InputError(f"{problem}, and nor is any cell near it; check that this is the right table")
            others = f", like {n_strays - 1:,} more in the column" if n_strays > 1 else ""
            self.notes.set_aside.append(f"{problem} and counts as a gap{others}; --categorical keeps such cells")
        return typed.values
