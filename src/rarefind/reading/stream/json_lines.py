"""Rows that are JSON objects: the lines of a stream, or the list in a request."""

import difflib
import json
from collections.abc import Container
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from rarefind.errors import InputError
from rarefind.frames.convert import as_frame, plain_name
from rarefind.frames.formats import SHOWN_CHARACTERS
from rarefind.frames.series import series_of
from rarefind.reading.sources.json_rows import flat, parsed_by_polars
from rarefind.reading.stream.fields import Errors, Field, Fields, Piece
from rarefind.wording import shortened

FEW_BYTES = 2**13  # polars needs a millisecond to start, in which `json` reads about this many
MISSPELT = 0.85  # difflib's likeness of two names; one slip in seven letters is above it, src_bytes and dst_bytes below
REMEMBERED_NAMES = 256  # of the fields that rows have beside the wanted ones


class JsonRows:
    """A row lacks a field if it has no such name. With null, it has a gap there."""

    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._known = fields.others | {field.name for field in fields.all}
        self._required = {field.name for field in fields.used if field.is_required}
        self._used = {field.name for field in fields.used}
        self._resembled = lru_cache(REMEMBERED_NAMES)(self._find_resembled)

    def read(self, text: bytes, *, is_last: bool = False) -> list[Piece]:
        """The rows on these whole lines. Blank lines are no rows."""
        if not text.strip():
            return []
        piece = self._by_polars(text) if len(text) > FEW_BYTES else None
        return [piece or self.of_values(list(map(_value_of, _filled_lines(text))))]

    def of_values(self, values: list[Any]) -> Piece:
        """A row for each value that `json` has read."""
        rows = []
        errors: Errors = {}
        for position, value in enumerate(values):
            row, problem = self._row(value)
            rows.append(row)
            if problem:
                errors[position] = problem
        cells = {field.name: _column(field, [row.get(field.name) for row in rows]) for field in self._fields.all}
        return self._fields.typed(cells, len(rows), errors)

    def _row(self, value: Any) -> tuple[dict[str, Any], str | None]:
        """The cells by the fields' own names, and what is wrong with the names."""
        if isinstance(value, InputError):
            return {}, str(value)
        if not isinstance(value, dict):
            return {}, f"{_shown(value)} is not a JSON object; make each row an object"
        try:
            row = flat(value, "the row")
        except InputError as error:
            return {}, str(error)
        unknown = []
        for name in sorted(row.keys() - self._known):
            if field := self._fields.find(name):
                row.setdefault(field.name, row[name])
            elif row[name] is not None:
                unknown.append(name)
        return row, self._lack(row.keys() & self._used, unknown)

    def _lack(self, present: set[str], unknown: list[str]) -> str | None:
        for name in unknown:
            meant = self._resembled(name[:SHOWN_CHARACTERS])
            if meant and meant not in present:
                return f'the row has no column "{meant}", but "{shortened(name, SHOWN_CHARACTERS)}"; is that misspelt?'
        if not present:
            return "the row has none of the model's columns"
        if lacking := self._required - present:
            return f'the row has no column "{min(lacking)}"; if it is empty, give it as null'
        return None

    def _find_resembled(self, name: str) -> str | None:
        names = {plain_name(used): used for used in self._used}
        close = difflib.get_close_matches(plain_name(name), sorted(names), n=1, cutoff=MISSPELT)
        return names[close[0]] if close else None

    def _by_polars(self, text: bytes) -> Piece | None:
        """What `of_values` would give, three times as fast; or None where that is not sure."""
        frame = None
        with suppress(InputError):  # too many names for a frame; `of_values` keeps only the wanted ones
            frame, _ = parsed_by_polars(text, Path())
            frame = frame if frame is None else as_frame(frame)
        if frame is None or not frame.width or any(isinstance(dtype, pl.Struct) for dtype in frame.dtypes):
            return None
        cells: dict[str, pl.Series] = {}
        suspects = []
        for column in frame:
            field = self._fields.find(column.name)
            if self._may_be_mixed(column, field, cells):
                return None
            if field:
                cells[field.name] = column
            elif column.name not in self._known and self._resembled(column.name[:SHOWN_CHARACTERS]):
                suspects.append(column.is_not_null())
        gaps = {name: cells[name].is_null() for name in self._used & cells.keys()}
        if not gaps or not self._required <= cells.keys():
            return None
        suspects += [gaps[name] for name in self._required] or [pl.select(pl.all_horizontal(gaps.values())).to_series()]
        rows = pl.select(pl.any_horizontal(suspects)).to_series().arg_true()
        return self._fields.typed(cells, len(frame), self._problems_at(rows, text))

    def _may_be_mixed(self, column: pl.Series, field: Field | None, taken: Container[str]) -> bool:
        """Whether a field has two spellings here, or polars may have made text of its numbers or of an object."""
        if field and field.name in taken:
            return True
        if column.dtype != pl.String and not column.dtype.is_nested():
            return False
        if field and field.format.kind == "number" and field.format.decimal != ".":
            return True
        return any(plain_name(wanted.name).startswith(f"{plain_name(column.name)}.") for wanted in self._fields.all)

    def _problems_at(self, rows: pl.Series, text: bytes) -> Errors:
        """polars does not tell an absent field from a null, so these rows are read again."""
        lines = _filled_lines(text) if len(rows) else []
        problems = {row: self._row(_value_of(lines[row]))[1] for row in rows}
        return {row: problem for row, problem in problems.items() if problem}


def _filled_lines(text: bytes) -> list[bytes]:
    return list(filter(bytes.strip, text.split(b"\n")))


def parse_json(text: bytes) -> Any:
    try:
        return json.loads(text.decode())
    except json.JSONDecodeError as error:
        raise InputError(f"not JSON ({error.msg}: character {error.pos + 1:,})") from None
    except UnicodeError:
        raise InputError("not UTF-8 text") from None
    except (ValueError, RecursionError):
        raise InputError("JSON that nests too deep, or has too long a number") from None


def _value_of(line: bytes) -> Any:
    """What the line holds, or the error that says why it holds nothing."""
    try:
        return parse_json(line)
    except InputError as error:
        return error.with_traceback(None)


def _shown(value: Any) -> str:
    return "a list" if isinstance(value, list) else shortened(json.dumps(value), SHOWN_CHARACTERS)


def _column(field: Field, cells: list[Any]) -> pl.Series:
    """Cells of one type as they are. Mixed ones become text, from which each is read as it would be alone."""
    types = set(map(type, cells)) - {type(None)}
    if types != {str} and (len(types) <= 1 or types == {int, float}):
        with suppress(UnicodeError):
            column = series_of(field.name, cells)
            if column.dtype != pl.String:
                return column
    if types != {str}:
        cells = [_as_written(field, cell) for cell in cells]
    try:
        return pl.Series(field.name, cells, pl.String)
    except UnicodeError:  # JSON can spell half a character
        return pl.Series(field.name, [cell and cell.encode(errors="replace").decode() for cell in cells], pl.String)


def _as_written(field: Field, cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    text = json.dumps(cell, ensure_ascii=False)
    if isinstance(cell, float) and field.format.kind == "number" and field.format.decimal == ",":
        return text.replace(".", ",")
    return text
