"""The rows of delimited text, once their columns' names are known."""

import math
import re
from pathlib import Path

import numpy as np
import polars as pl

from rarefind.errors import InputError, option
from rarefind.reading.rows import blank_and_header_rows
from rarefind.reading.sources.delimited import wrong_width
from rarefind.reading.splitting import BROKEN_QUOTE, Record, Splitter, lines_of
from rarefind.reading.stream.fields import Errors, Fields, Piece

# A quote that is never closed would hold up all later rows. It is given up on when the lines after it have no quote and
# just a row's width, for this many separators on end, which a real cell hardly has.
PROVING_SEPARATORS = 20
UNREAD = "?"  # in each cell of a row that has an error: a gap, which does not make the row a blank one

_NOT_UTF8 = re.compile("[\udc80-\udcff]")


class CsvRows:
    def __init__(self, fields: Fields, names: list[str], separator: str, *, pad: bool = False) -> None:
        self._fields = fields
        self._names = names
        self._pad = pad
        self._splitter = Splitter(Path(), separator)
        self._n_named = max((j for j, name in enumerate(names, 1) if name != f"column_{j}"), default=len(names))
        self._n_proving = math.ceil(PROVING_SEPARATORS / (len(names) - 1)) if len(names) > 1 else math.inf
        self._wanted: dict[str, str] = {}  # the header's name for each field
        self._numbers = {}
        for name in names:
            field = fields.find(name)
            if field and (field.name not in self._wanted or name == field.name):
                self._wanted[field.name] = name
                if field.format.kind == "number" and field.format.decimal == ".":
                    self._numbers[name] = pl.Float64()
        self._held = b""  # the start of a row whose quoted cell goes on

    def read(self, text: bytes, *, is_last: bool = False) -> list[Piece]:
        """The rows that these whole lines complete. As in a file, blank lines and repeats of the header are none."""
        if not text and not is_last:
            return []
        text = self._held + text
        self._held = b""
        pieces = []
        block = self._splitter.regular_block(text, self._names, self._numbers) if text else None
        if block and np.diff(block.starts, append=block.n_lines).max(initial=0) <= self._n_proving + 1:
            pieces.append(self._piece(block.frame, {}))
            text = text[block.n_bytes :]
        if text:
            pieces.append(self._one_by_one(lines_of(text), is_last=is_last))
        return [piece for piece in pieces if len(piece.frame)]

    def _one_by_one(self, lines: list[str], *, is_last: bool) -> Piece:
        width = len(self._names)
        rows: list[list[str]] = []
        errors: Errors = {}
        padded = [*lines, "\n"]  # only a cell that is still open reaches this line, so nothing else waits for more
        start = 0
        while start < len(lines):
            try:
                record = self._record_at(padded, start, is_last=is_last)
            except InputError:
                problem: str | None = BROKEN_QUOTE
                record = Record([], start, start + 1)
            else:
                if record is None:
                    break
                problem = self._problem(record.cells)
            if problem:
                errors[len(rows)] = problem
            rows.append([UNREAD] * width if problem else (record.cells + [""] * width)[:width])
            start = record.stop
        self._held = "".join(lines[start:]).encode(errors="surrogateescape")
        return self._piece(pl.DataFrame(rows, dict.fromkeys(self._names, pl.String), orient="row"), errors)

    def _record_at(self, lines: list[str], start: int, *, is_last: bool) -> Record | None:
        """The row that starts on this line, or None if more lines may complete it."""
        width = len(self._names)
        if '"' in lines[start] and not self._are_rows(lines, start + 1):
            return next(self._splitter.records(lines, first_line=1, width=width, is_last=is_last, start=start), None)
        [record] = self._splitter.records([lines[start]], first_line=1, width=width, is_last=True)
        return Record(record.cells, start, start + 1)

    def _are_rows(self, lines: list[str], start: int) -> bool:
        if start + self._n_proving > len(lines):
            return False
        n_separators = len(self._names) - 1
        later = lines[start : start + int(self._n_proving)]
        return all('"' not in line and line.count(self._splitter.separator) == n_separators for line in later)

    def _problem(self, cells: list[str]) -> str | None:
        if _NOT_UTF8.search("".join(cells)):
            return f"not UTF-8 text; set {option('encoding')}"
        is_long = any(map(str.strip, cells[len(self._names) :]))
        is_short = len(cells) < self._n_named and not self._pad and any(map(str.strip, cells))
        return wrong_width(cells, self._names) if is_long or is_short else None

    def _piece(self, cells: pl.DataFrame, errors: Errors) -> Piece:
        dropped = np.unique(np.concatenate(blank_and_header_rows(cells)))
        if len(dropped):
            cells = cells.filter(~np.isin(np.arange(len(cells)), dropped))
            errors = {row - int(np.searchsorted(dropped, row)): problem for row, problem in errors.items()}
        return self._fields.typed({field: cells[name] for field, name in self._wanted.items()}, len(cells), errors)
