"""Delimited text, such as CSV and TSV. Every row must have the header's width."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, repeat

import numpy as np
import polars as pl

from rarefind.errors import InputError, option
from rarefind.frames.convert import array_names, unique_names
from rarefind.limits import check_width
from rarefind.reading.comments import COMMENT, names_in_comment, read_top
from rarefind.reading.file import HEAD_BYTES, File
from rarefind.reading.header import find_header, has_row_names, is_orange_header
from rarefind.reading.notes import Notes, shown
from rarefind.reading.options import NO_SEPARATOR
from rarefind.reading.rows import data_rows
from rarefind.reading.separators import check_single_column, sniffed_separator
from rarefind.reading.sheet import TOP_ROWS, Rows, count_filled
from rarefind.reading.source import ReadRequest, Source
from rarefind.reading.splitting import Block, Record, Splitter, lines_of

UNTYPED_BLOCKS = 2  # the caller sees the first block, and so its types, only once the second has come
UNTYPED_BYTES = 2**20  # in each of those; a smaller file is one chunk, which spares it a third of its time
UNTYPED_COLUMN_BYTES = 200  # in each at least: some 20 cells, which show whether a column has plain numbers
COLUMN_BYTES = 2_000  # in a later block at least; with less, the calls for each column cost more than its cells


class Delimited(Source):
    is_streamed = True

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
        self._comments, sample = read_top(file)
        self.separator = file.options.separator or sniffed_separator(file, sample)
        self._splitter = Splitter(file.path, self.separator)

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        chunks = self._rows(request)
        if not request.every_row:
            chunks = data_rows(chunks, lambda: self._rows(replace(request, notes=Notes())), request.notes)
        return (rows.frame for rows in chunks)

    def _rows(self, request: ReadRequest) -> Iterator[Rows]:
        names, n_above = self._header(request.notes)
        line = 1 + n_above
        rest = b""
        for text in self._blocks(request, len(names), n_above):
            text = rest + text
            block = None
            if not (self._comments and b"#" in text and re.search(rb"(?m)^#", text)):
                block = self._splitter.regular_block(text, names, request.number_types)
            if block is None:
                block = self._irregular_block(text, names, line, request.notes, is_last=False)
            yield Rows(block.frame, line + block.starts)
            line += block.n_lines
            rest = text[block.n_bytes :]
        if rest or line == 1 + n_above:
            block = self._irregular_block(rest, names, line, request.notes, is_last=True)
            yield Rows(block.frame, line + block.starts)

    def _header(self, notes: Notes) -> tuple[list[str], int]:
        """The column names, and the number of lines before the data."""
        header = self.file.options.header
        n_comments = len(self._comments)
        top = self._top_records(TOP_ROWS + (header or 0))
        check_width(max((len(record.cells) for record in top), default=0))
        rows = [[line] for line in self._comments] + [record.cells for record in top]
        lines = [*range(1, 1 + n_comments), *(1 + n_comments + record.start for record in top)]
        if not self.file.options.format1 and (found := self._names_from_comment(rows)):
            header, names = found
            rows[header - 1] = names
        elif header and header <= n_comments:
            rows[header - 1] = self._comments[header - 1].split(self.separator)
        names, n_above = find_header(rows, lines, header, notes, n_comments)
        below = [row for row in rows[n_above:] if count_filled(row)]
        is_guess = self.file.options.header is None and not self.file.options.format1
        if is_guess and len(names) == 1 and self.file.options.separator is None:
            cells = [row[0] for row in rows[max(n_comments, n_above - 1) :] if count_filled(row)]
            check_single_column(self.file, cells, notes, has_name=names != array_names(1))
        if is_guess and is_orange_header(rows[n_above : n_above + 2], len(names)):
            notes.lines_set_aside(lines[n_above : n_above + 2], "as the types and roles of Orange's format")
            n_above += 2
        n_lines = n_above
        if n_above > n_comments:
            n_lines = n_comments + top[n_above - n_comments - 1].stop
        if n_above and has_row_names(len(names), below) and self._is_written_by_r(lines[n_above - 1]):
            names = unique_names(["", *names])
        return names, n_lines

    def _names_from_comment(self, rows: list[list[str]]) -> tuple[int, list[str]] | None:
        """The line of the last comment and the names in it, if it has them and the user named no other line."""
        line = max((line for line, text in enumerate(self._comments, 1) if text.strip("# \r\n")), default=0)
        below = [row for row in rows[len(self._comments) :] if count_filled(row)]
        if not line or not below or self.file.options.header not in (None, line):
            return None
        names = names_in_comment(self._comments[line - 1], self.separator, below)
        return (line, names) if names else None

    def _is_written_by_r(self, header_line: int) -> bool:
        """Between commas, a row with one more cell is mostly a slip. R quotes its names unless it is told not to."""
        if self.separator in "\t ":
            return True
        lines = self.file.first_lines.splitlines()[header_line - 1 :]
        return bool(lines) and all(line.startswith('"') for line in lines if line)

    def _top_records(self, n_records: int) -> list[Record]:
        """The first records below the comments, with lines counted from there."""
        n_skipped = len(self._comments)
        lines: list[str] = []
        sizes = (HEAD_BYTES * 2**doublings for doublings in chain(range(10), repeat(10)))
        for text in self.file.blocks(sizes, Notes()):
            new_lines = lines_of(text)
            lines += new_lines[n_skipped:]
            n_skipped = max(0, n_skipped - len(new_lines))
            if len(lines) > n_records:
                top = list(islice(self._splitter.records(lines, first_line=1, width=None, is_last=False), n_records))
                if len(top) == n_records:
                    return top
        return list(islice(self._splitter.records(lines, first_line=1, width=None, is_last=True), n_records))

    def _blocks(self, request: ReadRequest, width: int, n_skipped: int) -> Iterator[bytes]:
        """The text after the first lines. The first blocks are short, since no column's type is known yet."""
        untyped = max(min(request.chunk_bytes, UNTYPED_BYTES), UNTYPED_COLUMN_BYTES * width)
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

    def _irregular_block(self, text: bytes, names: list[str], line: int, notes: Notes, *, is_last: bool) -> Block:
        """The rows one by one. Lines of one cell wait for the last block: they are remarks if nothing follows."""
        lines = lines_of(text)
        width = len(names)
        n_named = max((j for j, name in enumerate(names, 1) if name != f"column_{j}"), default=width)
        kept: list[Record] = []
        remarks: list[Record] = []
        comments: list[Record] = []
        for record in self._splitter.records(lines, first_line=line, width=width, is_last=is_last):
            cells = record.cells
            if self._comments and COMMENT.match(lines[record.start]):
                comments.append(record)
                continue
            if len(cells) == width and not remarks:
                kept.append(record)
                continue
            n_used = max((j for j, cell in enumerate(cells, 1) if cell.strip()), default=0)
            if self.file.options.pad and n_used <= width:
                kept.append(record._replace(cells=(cells + [""] * width)[:width]))
            elif n_used == len(cells) == 1 < n_named and not cells[0].replace(".", "").isdecimal():
                remarks.append(record)
            elif n_used and (remarks or n_used > width or len(cells) < n_named):
                raise self._ragged(remarks[0] if remarks else record, line, names)
            elif not remarks:
                kept.append(record._replace(cells=(cells + [""] * width)[:width]))
        if len(remarks) > TOP_ROWS:
            raise self._ragged(remarks[0], line, names)
        if remarks and is_last:
            remark_lines = [line + record.start for record in remarks]
            notes.lines_set_aside(remark_lines, f"below the table, from {shown(remarks[0].cells)}")
        columns = zip(*(record.cells for record in kept), strict=True) if kept else [()] * width
        frame = pl.DataFrame([pl.Series(name, cells, pl.String) for name, cells in zip(names, columns, strict=True)])
        n_lines = kept[-1].stop if kept else 0
        comment_lines = [line + record.start for record in comments if is_last or record.start < n_lines]
        notes.lines_set_aside(comment_lines, "as comments")
        n_bytes = len(text) - len("".join(lines[n_lines:]).encode())
        return Block(frame, np.array([record.start for record in kept], np.int64), n_lines, n_bytes)

    def _ragged(self, record: Record, line: int, names: list[str]) -> InputError:
        cells = record.cells
        if len(cells) < len(names):
            ways_out = [f"set {option('pad', True)} to fill short rows with gaps"]
        else:
            ways_out = [f"quote cells that hold {self.separator!r}"]
        ways_out.append(f"set {option('separator')} or {option('header')}")
        if " " in "".join(cells).strip() or self.separator == " ":
            ways_out.append(f"for a log, set {option('separator', NO_SEPARATOR)}")
        return InputError(
            f"{self.file.path}, line {line + record.start:,}: {wrong_width(cells, names)}; "
            f"mend the line, or {'; or '.join(ways_out)}"
        )


def wrong_width(cells: list[str], names: list[str]) -> str:
    if len(cells) < len(names):
        detail = f'nothing for column "{names[len(cells)]}"'
    else:
        extra = next(filter(str.strip, cells[len(names) :]))
        detail = f'{shown([extra])} comes after the last column, "{names[-1]}"'
    return f"{len(cells)} cells where the header has {len(names)} ({detail})"
