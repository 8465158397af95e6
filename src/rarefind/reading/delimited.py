"""Split delimited text into chunks of cells, with every row of the header's width."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from rarefind.compute.blocks import thread_count
from rarefind.errors import InputError
from rarefind.limits import MAX_CELL_BYTES, check_width
from rarefind.reading.layout import TOP_ROWS, Notes, find_header, shown
from rarefind.reading.streams import TextFile

if TYPE_CHECKING:
    from _csv import Reader

SNIFFED_CHARACTERS = 8_000
READ_AHEAD = 3
COUNTED_AT_ONCE = 2**18  # characters; larger copies get fresh pages from the system, which costs more than counting
UNTYPED_PIECES = 2  # the caller sees the first piece, and so its types, only once the second has come
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def _count(text: str, character: str) -> int:
    """Several times as fast as `str.count`, and other threads run meanwhile."""
    parts = (text[start : start + COUNTED_AT_ONCE].encode() for start in range(0, len(text), COUNTED_AT_ONCE))
    return sum(int(np.count_nonzero(np.frombuffer(part, np.uint8) == ord(character))) for part in parts)


@dataclass
class Delimited:
    file: TextFile
    separator: str
    quote: str | None
    escape: str | None
    number_types: dict[str, Any]  # the caller adds each column that has shown only plain numbers; these come typed

    @classmethod
    def sniff(cls, file: TextFile, separator: str | None, number_types: dict[str, Any]) -> "Delimited":
        import clevercsv

        separator = _SEPARATOR_NAMES.get((separator or "").lower(), separator)
        if separator and (len(separator) != 1 or separator in '"\r\n'):
            raise InputError(f"the separator must be one character, or tab or space, not {separator!r}")
        start = next(file.blocks([SNIFFED_CHARACTERS]), "")[: 2 * SNIFFED_CHARACTERS].replace("\0", "")
        start = re.sub(r"(\w{40})\w+", r"\1", start)  # the library's time grows with the square of a word's length
        spaces = " " if {".txt", ".dat"} & set(Path(file.path.name.lower()).suffixes) else ""
        dialect = clevercsv.Sniffer().sniff(start, delimiters=list(separator or ",;\t|" + spaces))
        if dialect is None and not separator:
            raise InputError(f"cannot tell what separates the cells of {file.path}; name it with --separator")
        separator = separator or (dialect and dialect.delimiter) or ","
        unquoted = dialect and separator == "\t" and '"' in start and dialect.quotechar != '"'
        escape = "\\" if dialect and dialect.escapechar == "\\" and '\\"' in start else None
        return cls(file, separator, None if unquoted else '"', escape, number_types)

    def chunks(self, header: int | None, size: int, notes: Notes) -> Iterator[pl.DataFrame]:
        """The rows below the header as text, about `size` characters at a time."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
        with self.file.open() as stream:
            reader = self._reader(stream, strict=False)
            try:
                top = [(row, reader.line_num) for row in islice(reader, TOP_ROWS + (header or 0))]
            except csv.Error as error:
                raise self._unreadable(reader.line_num, error) from None
        check_width(max((len(row) for row, _ in top), default=0))
        names, n_above = find_header([row for row, _ in top], header, notes)
        line = top[n_above - 1][1] if n_above else 0
        rest, found = "", False
        for text, frame in self._split_ahead(self._pieces(size, len(names), line), names):
            found = True
            if rest or frame is None:
                text = rest + text
                frame, end = self._split_carefully(text, names, line, None)
                text, rest = text[:end], text[end:]
            line += _count(text, "\n") if '"' in text else len(frame)
            yield frame
        if rest:
            yield self._split_carefully(rest, names, line, notes)[0]
        elif not found:
            yield pl.DataFrame(schema=dict.fromkeys(names, pl.String))

    def _pieces(self, size: int, width: int, skip_lines: int) -> Iterator[str]:
        """Runs of whole rows. The first are short, since they are split before any column's type is known."""
        sizes = chain([max(size // 16, 200 * width)] * UNTYPED_PIECES, repeat(max(size, 2_000 * width)))
        rest = ""
        for block in self.file.blocks(sizes, skip_lines=skip_lines):
            text = rest + block
            end = self._end_of_rows(text)
            if end or len(text) > MAX_CELL_BYTES:
                text, rest = (text[:end], text[end:]) if end else (text, "")
                yield text
            else:
                rest = text
        if rest:
            yield rest

    def _split_ahead(self, pieces: Iterator[str], names: list[str]) -> Iterator[tuple[str, pl.DataFrame | None]]:
        """Split the next pieces on threads while the caller works. polars uses one core for a piece this small."""
        for piece in islice(pieces, UNTYPED_PIECES):
            yield piece, self._split_quickly(piece, names, {})
        with ThreadPoolExecutor(min(thread_count(), READ_AHEAD)) as pool:
            pending: deque[tuple[str, Future[pl.DataFrame | None]]] = deque()
            for piece in chain(pieces, [""] * READ_AHEAD):
                pending.append((piece, pool.submit(self._split_quickly, piece, names, dict(self.number_types))))
                if len(pending) > READ_AHEAD:
                    text, frame = pending.popleft()
                    yield text, frame.result()

    def _reader(self, lines: Iterator[str], *, strict: bool) -> "Reader":
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )

    def _end_of_rows(self, text: str) -> int:
        """The end of the last line that is not inside a quoted cell, if the quotes come in pairs."""
        end = len(text)
        odd = bool(self.quote) and '"' in text and _count(text, '"') % 2
        while odd and end > max(0, len(text) - MAX_CELL_BYTES):
            start = text.rfind("\n", 0, end - 1) + 1
            odd ^= text.count('"', start, end) % 2
            end = start
        return 0 if odd else end

    def _split_quickly(self, text: str, names: list[str], types: dict[str, Any]) -> pl.DataFrame | None:
        """polars' reading, unless it may be wrong: it pads short rows, and knows only regular quoting."""
        if not text or self.escape or self.separator == " " or not self.separator.isascii():
            return None
        data = ("\n" + text).encode()  # a first line of our own, or polars may take the bytes for a compressed stream
        if pl.Int64 in types.values() and self._has_padded_digits(text):
            types = {name: dtype for name, dtype in types.items() if dtype != pl.Int64}
        frame = self._read(data, names, types) if types else None
        if frame is None and (frame := self._read(data, names, {})) is None:
            return None
        cells = pl.selectors.string()
        quoted = bool(self.quote) and '"' in text
        if (
            quoted
            and f'{self.separator} "' in text
            and any(c[0] for c in frame.select(cells.str.starts_with(' "').any()))
        ):
            return None
        if not frame.to_series(-1).has_nulls():
            return frame
        n_separators = _count(text, self.separator)
        if quoted:
            n_separators -= sum(_count(joined[0], self.separator) for joined in frame.select(cells.str.join("")))
        n_blank = len(text) - len(text.rstrip("\n")) - 1 if text.endswith("\n\n") else 0
        return frame if n_separators == (len(frame) - n_blank) * (len(names) - 1) else None

    def _read(self, data: bytes, names: list[str], types: dict[str, Any]) -> pl.DataFrame | None:
        schema = {name: types.get(name, pl.String) for name in names}
        try:
            return pl.read_csv(
                data, has_header=False, skip_lines=1, separator=self.separator, quote_char=self.quote, schema=schema
            )
        except pl.exceptions.PolarsError:
            return None

    def _has_padded_digits(self, text: str) -> bool:
        """Whether any cell starts like 007, which as an integer would lose its zeros."""
        return pl.Series(["\n" + text[:2], text]).str.contains(rf'[\x{ord(self.separator):02x}\n"]0[0-9]').any()

    def _split_carefully(self, text: str, names: list[str], line: int, last: Notes | None) -> tuple[pl.DataFrame, int]:
        """The rows, and the end of the text that they cover. Unless it is the `last`, the rest may yet be completed."""
        lines = io.StringIO(text).readlines()
        reader = self._reader(map(str.strip, lines) if self.separator == " " else iter(lines), strict=True)
        rows: list[list[str]] = []
        width, n_lines = len(names), 0
        needed = max((j for j, name in enumerate(names, 1) if name != f"column_{j}"), default=width)
        footer: list[tuple[int, list[str]]] = []  # lines of one cell, which are ragged rows if anything else follows
        try:
            for row in reader:
                filled = width if len(row) == width else max((j for j, c in enumerate(row, 1) if c.strip()), default=0)
                if filled == len(row) == 1 < needed and not row[0].replace(".", "").isdecimal():
                    footer.append((line + reader.line_num, row))
                elif filled and (footer or filled > width or len(row) < needed):
                    raise self._ragged(*(footer[0] if footer else (line + n_lines + 1, row)), names)
                elif not footer:
                    rows.append(row if len(row) == width else (row + [""] * width)[:width])
                    n_lines = reader.line_num
        except csv.Error as error:
            if last or "end of data" not in str(error):
                raise self._unreadable(line + n_lines + 1, error) from None
        if len(footer) > TOP_ROWS:
            raise self._ragged(*footer[0], names)
        if footer and last:
            last.set_aside.append(f"set aside {len(footer)} line(s) below the table, from {shown(footer[0][1])}")
        columns = zip(*rows, strict=True) if rows else [()] * width
        frame = pl.DataFrame([pl.Series(name, cells, pl.String) for name, cells in zip(names, columns, strict=True)])
        return frame, sum(map(len, lines[:n_lines]))

    def _ragged(self, line: int, row: list[str], names: list[str]) -> InputError:
        if len(row) < len(names):
            detail = f'nothing for column "{names[len(row)]}"'
        else:
            detail = f'"{next(filter(str.strip, row[len(names) :]))[:40]}" comes after the last column, "{names[-1]}"'
        return InputError(
            f"{self.file.path}, line {line:,}: {len(row)} cells where the header has {len(names)} "
            f"({detail}); mend the line, quote cells that hold {self.separator!r}, or set --separator or --header"
        )

    def _unreadable(self, line: int, error: csv.Error) -> InputError:
        if "limit" in str(error):
            problem = f"a cell is over the limit of {MAX_CELL_BYTES:,} bytes, or a quote is never closed"
        else:
            problem = 'a quoted cell is not closed where it should be; close it, and write a quote inside it as ""'
        return InputError(f"{self.file.path}, line {line:,}: {problem}")
