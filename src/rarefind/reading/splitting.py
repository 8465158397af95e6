"""Split delimited text into cells.

RFC 4180 decides what a quote means. Only a row that breaks its rules is tried as Spark writes it, with a backslash
before a quote, or as databases write tab-separated text, with no quoting at all.

There are two parsers. polars takes every block whose quotes and rows are regular: with Python's `csv` alone, reading
200,000 orders took 4.5 times as long, and 140,000 rows of numbers 9 times. `csv` takes the other blocks, since polars
pads a short row in silence, guesses at a stray quote and names no line.
"""

import csv
import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from rarefind.errors import InputError, option
from rarefind.limits import MAX_CELL_BYTES
from rarefind.reading.options import NO_SEPARATOR

if TYPE_CHECKING:
    from _csv import Reader

QUOTE = ord('"')
SPACE = ord(" ")
ZERO = ord("0")
CR = ord("\r")
LF = ord("\n")
SCANNED_BYTES = 2**17  # at a time; the masks then stay in the processor's cache, which is five times as fast
BROKEN_QUOTE = 'a quoted cell is not closed where it should be; close it, and write a quote inside it as ""'


class Record(NamedTuple):
    """A row's cells, and the lines that it takes, counted from 0."""

    cells: list[str]
    start: int
    stop: int


class Block(NamedTuple):
    """The rows at the start of some text. The rest of the text is the start of a row."""

    frame: pl.DataFrame
    starts: np.ndarray  # each row's first line, from 0
    n_lines: int
    n_bytes: int


@dataclass
class Splitter:
    path: Path
    separator: str

    def regular_block(self, text: bytes, names: list[str], types: Mapping[str, pl.DataType]) -> Block | None:
        """polars' reading of whole lines, unless it may be wrong."""
        if not self.separator.isascii():
            return None
        if self.separator == " " and b'"' not in text:
            block = self._regular_block(_single_spaced(text), names, types)
            return block and block._replace(n_bytes=len(text))  # without quotes, every line is a whole row
        if self.separator == " " and _single_spaced(text) != text:
            return None
        return self._regular_block(text, names, types)

    def _regular_block(self, text: bytes, names: list[str], types: Mapping[str, pl.DataType]) -> Block | None:
        line_end = b"\n" if b"\n" in text else b"\r"
        # A line end in front gives every quote a byte before it, and keeps polars from seeing a compressed stream.
        data = line_end + text if text.endswith(line_end) else line_end + text + line_end
        codes = np.frombuffer(data, np.uint8)
        if line_end == b"\n" and b"\r" in text and (codes[np.flatnonzero(codes == CR) + 1] != LF).any():
            return None
        quotes = self._regular_quotes(data, codes)
        if quotes is None:
            return None
        starts = None
        if len(quotes):
            line_ends = np.flatnonzero(codes == ord(line_end))
            starts = np.flatnonzero(np.searchsorted(quotes, line_ends) % 2 == 0)
            if len(starts) < 2:
                return None
            data = data[: line_ends[starts[-1]] + 1]
        frame = self._parsed(data, names, types, is_quoted=starts is not None)
        if frame is None or not self._has_full_rows(frame, codes[: len(data)], quotes):
            return None
        if starts is None:
            starts = np.arange(len(frame) + 1)
        elif len(starts) != len(frame) + 1:
            return None
        return Block(frame, starts[:-1], int(starts[-1]), n_bytes=len(data) - 1)

    def _regular_quotes(self, data: bytes, codes: np.ndarray) -> np.ndarray | None:
        """Where the quotes are, or None if they break the RFC. Those of 5" pipes quote nothing, and do not count."""
        if b'"' not in data:
            return np.empty(0, np.intp)
        quotes = np.flatnonzero(codes == QUOTE)
        is_edge = np.zeros(256, bool)
        is_edge[[ord(self.separator), CR, LF]] = True
        if not is_edge[codes[quotes - 1]].any():
            return None if b' "' in data else quotes[:0]
        is_edge[QUOTE] = True  # a doubled quote closes and opens again
        if is_edge[codes[quotes[0::2] - 1]].all() and is_edge[codes[quotes[1::2] + 1]].all():
            return quotes
        return None

    def _parsed(
        self, data: bytes, names: list[str], types: Mapping[str, pl.DataType], *, is_quoted: bool
    ) -> pl.DataFrame | None:
        """With the columns in `types` as numbers if they all still are, and else as text."""
        if pl.Int64 in types.values() and self._has_padded_digits(data):
            types = {name: dtype for name, dtype in types.items() if dtype != pl.Int64}
        for attempt in [types, {}] if types else [types]:
            with suppress(pl.exceptions.PolarsError):
                return pl.read_csv(
                    data,
                    has_header=False,
                    skip_lines=1,
                    separator=self.separator,
                    quote_char='"' if is_quoted else None,
                    eol_char=chr(data[0]),
                    schema={name: attempt.get(name, pl.String) for name in names},
                )
        return None

    def _has_padded_digits(self, data: bytes) -> bool:
        """Whether any cell starts like 007, which as an integer would lose its zeros."""
        codes = np.frombuffer(data, np.uint8)
        for start in range(0, len(codes), SCANNED_BYTES):
            part = codes[start : start + SCANNED_BYTES + 2]
            may_start = (part[:-2] == ord(self.separator)) | (part[:-2] <= QUOTE)  # also a line end or a space
            edges = start + np.flatnonzero(may_start & (part[1:-1] == ZERO) & _is_digit(part[2:]))
            is_inside_cell = (codes[edges] == SPACE) & _is_digit(codes[edges - 1])  # as in 2024-01-31 09:30
            if len(edges) and (self.separator == " " or not is_inside_cell.all()):
                return True
        return False

    def _has_full_rows(self, frame: pl.DataFrame, codes: np.ndarray, quotes: np.ndarray) -> bool:
        """polars refuses a long row, so no row is short if the separators outside quotes add up."""
        if not frame.to_series(-1).has_nulls():
            return True
        separator = ord(self.separator)
        parts = (codes[start : start + SCANNED_BYTES] for start in range(0, len(codes), SCANNED_BYTES))
        n_separators = sum(np.count_nonzero(part == separator) for part in parts)
        if len(quotes):
            n_before = np.searchsorted(np.flatnonzero(codes == separator), quotes[quotes < len(codes)])
            n_separators -= (n_before[1::2] - n_before[0::2]).sum()
        n_missing = len(frame) * (frame.width - 1) - n_separators
        if not n_missing:
            return True
        line_ends = np.flatnonzero(codes == codes[0])
        line_ends = line_ends[np.searchsorted(quotes, line_ends) % 2 == 0]
        lengths = np.diff(line_ends) - 1
        is_blank = (lengths == 0) | ((lengths == 1) & (codes[line_ends[1:] - 1] == CR))
        return bool(n_missing == np.count_nonzero(is_blank) * (frame.width - 1))

    def records(
        self, lines: list[str], *, first_line: int, width: int | None, is_last: bool, start: int = 0
    ) -> Iterator[Record]:
        """The rows by Python's `csv`. Unless these lines are the last, it stops at a row that more may complete.

        While the `width` is not known, a line with a stray quote may be a title, and is split as well as it can be.
        """
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
        while start < len(lines):
            offset = start
            reader = self._reader(lines, offset)
            try:
                for cells in reader:
                    record = Record(cells, start, offset + reader.line_num)
                    if width not in (None, len(cells)) and '"' in lines[start]:
                        other = self._in_other_quoting(lines, start)
                        if other and len(other.cells) == width:
                            record = other
                    yield record
                    start = record.stop
                    if start != offset + reader.line_num:
                        break
            except csv.Error:
                stop = offset + reader.line_num
                if stop == len(lines) and not is_last:
                    return
                mended = self._in_other_quoting(lines, start)
                if mended is None and width is None:
                    mended = self._first_record(lines[: start + 1], start, strict=False)
                if mended is None:
                    raise self._unreadable(lines[start:stop], first_line + start) from None
                yield mended
                start = mended.stop

    def _in_other_quoting(self, lines: list[str], start: int) -> Record | None:
        record = None
        if '\\"' in lines[start]:
            record = self._first_record(lines, start, escapechar="\\")
        if record is None and self.separator == "\t":
            record = self._first_record(lines, start, quoting=csv.QUOTE_NONE)
        return record

    def _first_record(self, lines: list[str], start: int, **dialect: Any) -> Record | None:
        reader = self._reader(lines, start, **dialect)
        try:
            return Record(next(reader), start, start + reader.line_num)
        except csv.Error:
            return None

    def _reader(self, lines: list[str], start: int, *, strict: bool = True, **dialect: Any) -> "Reader":
        later: Iterator[str] = map(lines.__getitem__, range(start, len(lines)))
        if self.separator == " ":
            later = map(str.strip, later)
        return csv.reader(later, delimiter=self.separator, skipinitialspace=True, strict=strict, **dialect)

    def _unreadable(self, lines: list[str], line: int) -> InputError:
        if sum(map(len, lines)) > MAX_CELL_BYTES:
            problem = f"a cell is over the limit of {MAX_CELL_BYTES:,} bytes, or a quote is never closed"
        else:
            problem = BROKEN_QUOTE
        if self.separator == " ":
            problem += f"; or set {option('separator', NO_SEPARATOR)} to make each line a row"
        return InputError(f"{self.path}, line {line:,}: {problem}")


def lines_of(text: bytes) -> list[str]:
    """With their ends. A byte that is not UTF-8 becomes a lone surrogate."""
    return io.StringIO(text.decode(errors="surrogateescape"), newline="").readlines()


def _is_digit(codes: np.ndarray) -> np.ndarray:
    return codes - ZERO < 10  # lower codes wrap around


def _single_spaced(text: bytes) -> bytes:
    """Lines with one space between their cells, and none at their ends."""
    codes = np.frombuffer(b"\n" + text + b"\n", np.uint8)
    is_low = codes <= SPACE  # spaces and line ends; other control codes are rare, and take the longer way
    if not (is_low[1:-1] & is_low[:-2]).any() and codes[-2] != SPACE:
        return text
    is_space = codes == SPACE
    is_end = (codes == LF) | (codes == CR)
    codes = codes[np.append(True, ~(is_space[1:] & (is_space | is_end)[:-1]))]
    is_end = (codes == LF) | (codes == CR)
    return codes[np.append(~((codes[:-1] == SPACE) & is_end[1:]), True)][1:-1].tobytes()
