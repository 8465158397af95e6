"""Delimited text, such as CSV and TSV. Every row must have the header's width."""

import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np
import polars as pl

from rarefind.errors import InputError, option
from rarefind.limits import check_width
from rarefind.reading.file import HEAD_BYTES, File
from rarefind.reading.header import find_header
from rarefind.reading.notes import Notes, shown
from rarefind.reading.rows import data_rows
from rarefind.reading.sheet import TOP_ROWS, Rows
from rarefind.reading.source import Request, Source
from rarefind.reading.splitting import Block, Record, Splitter

UNTYPED_BLOCKS = 2  # the caller sees the first block, and so its types, only once the second has come
UNTYPED_COLUMN_BYTES = 200  # in each of those: some 20 cells, which show whether a column has plain numbers
COLUMN_BYTES = 2_000  # in a later block at least; with less, the calls for each column cost more than its cells


class Delimited(Source):
    @staticmethod
    def recognises(file: File) -> bool:
        return True

    def __init__(self, file: File) -> None:
        super().__init__(file)
        if "\0" in file.first_lines[:2]:
            raise InputError(
                f"{file.path} is not text, or is UTF-16 without its mark; for that, set "
                + option("encoding", "utf-16-le")
            )
        self.separator = file.options.separator or _sniffed_separator(file)
        self._splitter = Splitter(file.path, self.separator)

    def chunks(self, request: Request) -> Iterator[pl.DataFrame]:
        chunks = self._rows(request)
        if not request.every_row:
            chunks = data_rows(chunks, lambda: self._rows(replace(request, notes=Notes())), request.notes)
        return (rows.frame for rows in chunks)

    def _rows(self, request: Request) -> Iterator[Rows]:
        names, n_above = self._header(request.notes)
        line = 1 + n_above
        rest = b""
        for text in self._blocks(request, len(names), n_above):
            text = rest + text
            block = self._splitter.regular_block(text, names, request.number_types)
            if block is None:
                block = self._irregular_block(text, names, line, last=None)
            yield Rows(block.frame, line + block.starts)
            line += block.n_lines
            rest = text[block.n_bytes :]
        if rest or line == 1 + n_above:
            block = self._irregular_block(rest, names, line, last=request.notes)
            yield Rows(block.frame, line + block.starts)

    def _header(self, notes: Notes) -> tuple[list[str], int]:
        """The column names, and the number of lines before the data."""
        header = self.file.options.header
        top = self._top_records(TOP_ROWS + (header or 0))
        check_width(max((len(record.cells) for record in top), default=0))
        rows = [record.cells for record in top]
        names, n_above = find_header(rows, [1 + record.start for record in top], header, notes)
        return names, top[n_above - 1].stop if n_above else 0

    def _top_records(self, n_records: int) -> list[Record]:
        lines: list[str] = []
        sizes = (HEAD_BYTES * 2**doublings for doublings in chain(range(10), repeat(10)))
        for text in self.file.blocks(sizes, Notes()):
            lines += _lines(text)
            if len(lines) > n_records:
                top = list(islice(self._splitter.records(lines, first_line=1, width=None, is_last=False), n_records))
                if len(top) == n_records:
                    return top
        return list(islice(self._splitter.records(lines, first_line=1, width=None, is_last=True), n_records))

    def _blocks(self, request: Request, width: int, n_skipped: int) -> Iterator[bytes]:
        """The text after the first lines. The first blocks are short, since no column's type is known yet."""
        untyped = max(request.chunk_bytes // 16, UNTYPED_COLUMN_BYTES * width)
        sizes = chain([untyped] * UNTYPED_BLOCKS, repeat(max(request.chunk_bytes, COLUMN_BYTES * width)))
        for text in self.file.blocks(sizes, request.notes):
            if n_skipped:
                skipped = text.splitlines(keepends=True)[:n_skipped]
                n_skipped -= len(skipped)
                text = text[sum(map(len, skipped)) :]
            if self.file.options.format1:
                text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if text:
                yield text

    def _irregular_block(self, text: bytes, names: list[str], line: int, last: Notes | None) -> Block:
        """The rows one by one. Lines of one cell wait for the `last` block: they are remarks if nothing follows."""
        lines = _lines(text)
        width = len(names)
        n_named = max((j for j, name in enumerate(names, 1) if name != f"column_{j}"), default=width)
        kept: list[Record] = []
        remarks: list[Record] = []
        for record in self._splitter.records(lines, first_line=line, width=width, is_last=last is not None):
            cells = record.cells
            if len(cells) == width and not remarks:
                kept.append(record)
                continue
            n_used = max((j for j, cell in enumerate(cells, 1) if cell.strip()), default=0)
            if n_used == len(cells) == 1 < n_named and not cells[0].replace(".", "").isdecimal():
                remarks.append(record)
            elif n_used and (remarks or n_used > width or len(cells) < n_named):
                raise self._ragged(remarks[0] if remarks else record, line, names)
            elif not remarks:
                kept.append(record._replace(cells=(cells + [""] * width)[:width]))
        if len(remarks) > TOP_ROWS:
            raise self._ragged(remarks[0], line, names)
        if remarks and last is not None:
            remark_lines = [line + record.start for record in remarks]
            last.lines_set_aside(remark_lines, f"below the table, from {shown(remarks[0].cells)}")
        columns = zip(*(record.cells for record in kept), strict=True) if kept else [()] * width
        frame = pl.DataFrame([pl.Series(name, cells, pl.String) for name, cells in zip(names, columns, strict=True)])
        n_lines = kept[-1].stop if kept else 0
        n_bytes = len(text) - len("".join(lines[n_lines:]).encode())
        return Block(frame, np.array([record.start for record in kept], np.int64), n_lines, n_bytes)

    def _ragged(self, record: Record, line: int, names: list[str]) -> InputError:
        cells = record.cells
        if len(cells) < len(names):
            detail = f'nothing for column "{names[len(cells)]}"'
        else:
            extra = next(filter(str.strip, cells[len(names) :]))
            detail = f'{shown([extra])} comes after the last column, "{names[-1]}"'
        return InputError(
            f"{self.file.path}, line {line + record.start:,}: {len(cells)} cells where the header has {len(names)} "
            f"({detail}); mend the line, quote cells that hold {self.separator!r}, "
            f"or set {option('separator')} or {option('header')}"
        )


def _sniffed_separator(file: File) -> str:
    import clevercsv

    separators = [",", ";", "\t", "|"]
    if {".txt", ".dat"} & set(Path(file.path.name.lower()).suffixes):
        separators.append(" ")
    sample = file.first_lines.replace("\0", "")  # CleverCSV refuses the padding that old exports leave in cells
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=separators)
    if dialect is None:
        raise InputError(f"cannot tell what separates the cells of {file.path}; set {option('separator')}")
    return dialect.delimiter or ","  # a table of one column has none


def _lines(text: bytes) -> list[str]:
    return io.StringIO(text.decode(), newline="").readlines()
