"""A raw log: a row for each line, except that a stack trace stays with the line above it."""

import re
from collections.abc import Iterator
from itertools import repeat

import numpy as np
import polars as pl

from rarefind.errors import InputError, option
from rarefind.frames.convert import array_names, unique_names
from rarefind.reading.file import File
from rarefind.reading.log_shapes import LogShape, log_shape
from rarefind.reading.options import NO_SEPARATOR
from rarefind.reading.source import Request, Source

NAME = "line"
LONGEST_TRACE = 5_000  # lines in one row; Java prints 1,024 frames for an exception, and this many fit the cell limit
ANY_LINE = LogShape(entry_start="^")


class Log(Source):
    is_streamed = True

    @staticmethod
    def recognises(file: File) -> bool:
        options = file.options
        if options.separator is not None:
            return options.separator == NO_SEPARATOR
        return not options.format1 and not options.header and _shape_of(file) is not None

    def __init__(self, file: File) -> None:
        super().__init__(file)
        self._shape = _shape_of(file) or ANY_LINE
        if file.options.separator == NO_SEPARATOR:
            self._shape = LogShape(self._shape.entry_start)
        self.separator = self._shape.separator

    def chunks(self, request: Request) -> Iterator[pl.DataFrame]:
        if self.file.options.separator is None:
            request.notes.guesses.append(
                f"read the file as a log, with a row for each line and its stack trace; "
                f"set {option('separator')} if it is a table"
            )
        blank_lines: list[int] = []
        for first_line, lines, is_last in self._whole_entries(request):
            rows, blank = _joined_traces(lines, self._shape.entry_start)
            blank_lines += (first_line + blank).tolist()
            if is_last:
                request.notes.lines_set_aside(blank_lines, "as blank")
            yield self._fields(rows)

    def _whole_entries(self, request: Request) -> Iterator[tuple[int, pl.Series, bool]]:
        """Runs of lines that cut no trace, each with the number of its first line, and whether it is the last."""
        blocks = map(_lines_of, self.file.blocks(repeat(request.chunk_bytes), request.notes))
        held = next(blocks, pl.Series(NAME, [], pl.String))
        n_above = self.file.options.header or 0
        if n_above:
            while len(held) < n_above:
                held = held.append(self._next_block(blocks))
            request.notes.lines_set_aside(range(1, n_above), "above the table")
            held = held[n_above:].alias(unique_names([held[n_above - 1].strip()])[0])
        first_line = 1 + n_above
        for lines in blocks:
            cut = _last_entry(held, self._shape.entry_start)
            if cut:
                yield first_line, held[:cut], False
            first_line += cut
            held = held[cut:].append(lines)
        yield first_line, held, True

    def _next_block(self, blocks: Iterator[pl.Series]) -> pl.Series:
        lines = next(blocks, None)
        if lines is None:
            raise InputError(f"{self.file.path} has no line {self.file.options.header}; check {option('header')}")
        return lines

    def _fields(self, rows: pl.Series) -> pl.DataFrame:
        if not self._shape.separator:
            return rows.to_frame()
        fields = rows.str.splitn(self._shape.separator, self._shape.n_fields)
        return fields.struct.rename_fields(array_names(self._shape.n_fields)).struct.unnest()


def _shape_of(file: File) -> LogShape | None:
    return log_shape(re.split(r"\r\n?|\n", file.first_lines), is_named_log=".log" in file.suffixes)


def _lines_of(block: bytes) -> pl.Series:
    if b"\n" not in block:
        block = block.replace(b"\r", b"\n")
    if block.startswith(b"x"):  # polars would take "x^" for the start of a compressed stream
        return _lines_of(b"\n" + block)[1:]
    return pl.read_lines(block, name=NAME).to_series()


def _last_entry(lines: pl.Series, entry_start: str) -> int:
    """Where the last entry starts, whose trace may go on in the next block."""
    for position in reversed(range(max(0, len(lines) - LONGEST_TRACE), len(lines))):
        if re.match(entry_start, lines[position]):
            return position
    return len(lines)


def _joined_traces(lines: pl.Series, entry_start: str) -> tuple[pl.Series, np.ndarray]:
    """The rows, and the positions of the blank lines that are left out.

    The lines between two entries are a trace if one of them is indented. Otherwise each is a row, since a line
    without a time, such as "Segmentation fault", may be just what the user is looking for.
    """
    low = (lines < "!").arg_true()  # "!" sorts after spaces and tabs
    if low.is_empty():
        return lines, low.to_numpy()
    is_blank = np.zeros(len(lines), bool)
    is_blank[low.to_numpy()] = lines.gather(low).str.strip_chars() == ""
    is_entry = lines.str.contains(entry_start).to_numpy()
    is_indented = (lines < "!").to_numpy() & ~is_blank & ~is_entry
    entry = np.cumsum(is_entry)
    has_trace = np.bincount(entry, weights=is_indented) > 0
    in_trace = has_trace[entry] & ~is_entry
    place_in_entry = np.arange(len(lines)) - np.searchsorted(entry, entry)
    starts_row = ~in_trace | (place_in_entry % LONGEST_TRACE == 0)
    numbered = pl.DataFrame({"text": lines, "row": np.cumsum(starts_row)}).set_sorted("row")
    rows = numbered.group_by("row", maintain_order=True).agg(pl.col("text").str.join("\n"))["text"]
    starts = np.flatnonzero(starts_row)
    is_left_out = is_blank[starts] & (np.diff(starts, append=len(lines)) == 1)
    return rows.filter(~is_left_out).alias(lines.name), starts[is_left_out]
