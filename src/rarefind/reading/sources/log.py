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
from rarefind.reading.source import ReadRequest, Source

NAME = "line"
LONGEST_TRACE = 5_000  # lines in one row; Java prints 1,024 frames for an exception, and this many fit the cell limit
FIRST_REACH = 3  # lines around an indented one that are looked at first; Python puts as many between two tracebacks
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

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        if self.file.options.separator is None:
            request.notes.guesses.append(
                f"read the file as a log, with a row for each line and its stack trace; "
                f"set {option('separator')} if it is a table"
            )
        blank_lines: list[int] = []
        for first_line, lines, is_last in self._whole_entries(request):
            rows, blank = joined_traces(lines, self._shape.entry_start)
            blank_lines += (first_line + blank).tolist()
            if is_last:
                request.notes.lines_set_aside(blank_lines, "as blank")
            yield log_fields(rows, self._shape)

    def _whole_entries(self, request: ReadRequest) -> Iterator[tuple[int, pl.Series, bool]]:
        """Runs of lines that cut no trace, each with the number of its first line, and whether it is the last."""
        blocks = map(log_lines, self.file.blocks(repeat(request.chunk_bytes), request.notes))
        held = next(blocks, pl.Series(NAME, [], pl.String))
        n_above = self.file.options.header or 0
        if n_above:
            while len(held) < n_above:
                held = held.append(self._next_block(blocks))
            request.notes.lines_set_aside(range(1, n_above), "above the table")
            held = held[n_above:].alias(unique_names([held[n_above - 1].strip()])[0])
        first_line = 1 + n_above
        for lines in blocks:
            cut = last_entry(held, self._shape.entry_start)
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


def log_fields(rows: pl.Series, shape: LogShape) -> pl.DataFrame:
    if not shape.separator:
        return rows.to_frame()
    fields = rows.str.splitn(shape.separator, shape.n_fields)
    return fields.struct.rename_fields(array_names(shape.n_fields)).struct.unnest()


def _shape_of(file: File) -> LogShape | None:
    return log_shape(re.split(r"\r\n?|\n", file.first_lines), is_named_log=".log" in file.suffixes)


def log_lines(block: bytes) -> pl.Series:
    if b"\n" not in block:
        block = block.replace(b"\r", b"\n")
    if block.startswith(b"x"):  # polars would take "x^" for the start of a compressed stream
        return log_lines(b"\n" + block)[1:]
    return pl.read_lines(block, name=NAME).to_series().rechunk()


def last_entry(lines: pl.Series, entry_start: str) -> int:
    """Where the last entry starts, whose trace may go on in the next block."""
    for position in reversed(range(max(0, len(lines) - LONGEST_TRACE), len(lines))):
        if re.match(entry_start, lines[position]):
            return position
    return len(lines)


def joined_traces(lines: pl.Series, entry_start: str) -> tuple[pl.Series, np.ndarray]:
    """The rows, and the positions of the blank lines that are left out.

    The lines between two entries are a trace if one of them is indented. Otherwise each is a row, since a line
    without a time, such as "Segmentation fault", may be just what the user is looking for.
    """
    is_low = (lines < "!").to_numpy()  # "!" sorts after spaces and tabs
    if not is_low.any():
        return lines, np.empty(0, int)
    loose = _loose_lines(lines, np.flatnonzero(is_low), entry_start)
    is_blank = (lines.gather(loose).str.strip_chars() == "").to_numpy()
    run = np.cumsum(np.diff(loose, prepend=-2) > 1)
    has_indentation = np.bincount(run, weights=is_low[loose] & ~is_blank) > 0
    place_in_run = 1 + np.arange(len(loose)) - np.searchsorted(run, run)
    continues = has_indentation[run] & (loose > 0) & (place_in_run % LONGEST_TRACE > 0)
    is_row = np.ones(len(lines), bool)
    is_row[loose[continues]] = False
    blank = loose[is_blank & ~has_indentation[run]]
    members = np.union1d(loose[continues] - 1, loose[continues])
    numbered = pl.DataFrame({"text": lines.gather(members), "row": np.cumsum(is_row[members])})
    joined = numbered.group_by("row", maintain_order=True).agg(pl.col("text").str.join("\n"))["text"]
    places = np.arange(len(lines), dtype=np.uint32)  # of each row's text, among the lines and then the joined ones
    places[members[is_row[members]]] = len(lines) + np.arange(len(joined))
    is_row[blank] = False
    return pl.concat([lines, joined.alias(lines.name)], rechunk=True).gather(places[is_row]), blank


def _loose_lines(lines: pl.Series, seeds: np.ndarray, entry_start: str) -> np.ndarray:
    """The lines that start no entry, in the runs that reach one of `seeds`.

    The search widens from the seeds until it meets entries, since matching every line takes ten times as long as
    reading it.
    """
    is_tested = np.zeros(len(lines), bool)
    found = [np.empty(0, int)]
    edge = seeds
    reach = FIRST_REACH
    while len(edge):
        is_near = np.zeros(len(lines), bool)
        for step in range(-reach, reach + 1):
            is_near[np.clip(edge + step, 0, len(lines) - 1)] = True
        near = np.flatnonzero(is_near & ~is_tested)
        is_tested[near] = True
        loose = near[~lines.gather(near).str.contains(entry_start).to_numpy()]
        found.append(loose)
        edge = loose[~is_tested[np.maximum(loose - 1, 0)] | ~is_tested[np.minimum(loose + 1, len(lines) - 1)]]
        reach *= 2
    return np.sort(np.concatenate(found))
