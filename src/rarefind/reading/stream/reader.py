"""Tell a stream's format from its first line and from the wanted columns, and read it."""

import codecs
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from rarefind.errors import InputError, option
from rarefind.frames.convert import array_names, find_columns
from rarefind.limits import check_width
from rarefind.reading.header import column_names
from rarefind.reading.log_shapes import ENTRY_STARTS
from rarefind.reading.notes import shown
from rarefind.reading.options import NO_SEPARATOR, ReadOptions
from rarefind.reading.separators import SEPARATORS
from rarefind.reading.sheet import TOP_ROWS
from rarefind.reading.splitting import Splitter
from rarefind.reading.stream.csv_lines import CsvRows
from rarefind.reading.stream.fields import Fields, Piece
from rarefind.reading.stream.json_lines import JsonRows
from rarefind.reading.stream.log_lines import LogRows

Rows = JsonRows | CsvRows | LogRows

UNKNOWN_START = (
    "is neither a JSON object nor a header with the model's columns; "
    "a stream is JSON Lines, or CSV from its header on, as `tail -n +1 -f` gives it"
)


def read_stream(runs: Iterable[bytes], fields: Fields, trained: list[str], options: ReadOptions) -> Iterator[Piece]:
    """The rows in these runs of whole lines. `trained` names the training table's columns, in their order.

    Raises
    ------
    InputError
        If the first lines are in no format that the model could be given, or the header lacks a column.
    """
    start = _Start(fields, trained, options)
    for text in runs:
        while text and start.rows is None:
            line, end, text = text.partition(b"\n")
            yield from start.read(line + end)
        if start.rows:
            yield from start.rows.read(text)
    if start.rows:
        yield from start.rows.read(b"", is_last=True)
    elif start.unknown:
        raise start.refusal()


class _Start:
    """The lines up to the one that shows the format. One before it may be a damaged row, and so gets an error."""

    def __init__(self, fields: Fields, trained: list[str], options: ReadOptions) -> None:
        self._fields = fields
        self._trained = trained
        self._options = options
        self._takes_lines = len(fields.used) == 1 and fields.used[0].format.kind == "text"
        self._problem = UNKNOWN_START
        if self._takes_lines:
            self._problem += f"; for plain lines, set {option('separator', NO_SEPARATOR)}"
        self._n_lines = 0
        self.rows: Rows | None = None
        self.unknown: list[str] = []

    def read(self, line: bytes) -> list[Piece]:
        self._n_lines += 1
        line = line.removeprefix(codecs.BOM_UTF8)
        text = line.decode(errors="replace").strip()
        if not text or self._n_lines < (self._options.header or 0):
            return []
        self.rows = self._from_header(text)
        if self.rows:
            return []
        self.rows = self._from_row(text)
        if self.rows:
            return self.rows.read(line)
        if text.startswith(("#", "sep=")):  # the latter is Excel's
            return []
        self.unknown.append(shown([text]))
        if len(self.unknown) > TOP_ROWS:
            raise self.refusal()
        return [self._fields.typed({}, 1, {0: f"{self.unknown[-1]} {self._problem}"})]

    def refusal(self) -> InputError:
        return InputError(f"the stream starts with {self.unknown[0]}, which {self._problem}")

    def _from_header(self, line: str) -> Rows | None:
        """The reader for the separator that makes most of the model's names of this line, if any makes one."""
        if self._options.header == 0 or self._options.separator == NO_SEPARATOR or line.startswith(("{", "[{")):
            return None
        headers = {separator: column_names(cells) for separator, cells in self._splits(line).items()}
        used = self._fields.used
        n_found = {mark: sum(self._fields.find(name) in used for name in names) for mark, names in headers.items()}
        separator = max(n_found, key=n_found.__getitem__, default="")
        if not n_found.get(separator) or (separator == " " and n_found[separator] < min(2, len(headers[separator]))):
            return None
        return self._csv(headers[separator], separator)

    def _from_row(self, line: str) -> Rows | None:
        options = self._options
        if options.separator == NO_SEPARATOR:
            if not self._takes_lines:
                raise InputError(f"{option('separator', NO_SEPARATOR)} needs a model that uses one column, of text")
        elif re.match(r'\{\s*["}]', line):
            return JsonRows(self._fields.written_as(options))
        elif options.header == 0 or self._trained == array_names(len(self._trained)):
            return self._without_names(line)
        elif len(self._trained) > 1:  # this may as well be that table, under a misspelt header
            return None
        if self._takes_lines:
            return LogRows(self._fields, [self._fields.used[0].name])
        return None

    def _without_names(self, line: str) -> Rows | None:
        """Cells in the order of the training table. A log's message may hold the separator of its fields."""
        width = len(self._trained)
        last = self._fields.find(self._trained[-1])
        is_entry = last and last.format.kind == "text" and any(re.match(pattern, line) for pattern in ENTRY_STARTS)
        for separator, cells in self._splits(line).items():
            if is_entry and separator in "|\t" and len(cells) >= width > 1:
                return LogRows(self._fields.written_as(self._options), self._trained, separator)
            if len(cells) == width:
                return self._csv(self._trained, separator)
        return None

    def _splits(self, line: str) -> dict[str, list[str]]:
        """The line's cells under each possible separator, the comma first."""
        splits = {}
        for separator in self._options.separator or dict.fromkeys(f",{SEPARATORS} "):
            records = Splitter(Path(), separator).records([line], first_line=1, width=None, is_last=True)
            try:
                splits[separator] = next(records).cells
            except InputError:  # a cell past the limit
                continue
        return splits

    def _csv(self, names: list[str], separator: str) -> CsvRows:
        check_width(len(names))
        find_columns([field.name for field in self._fields.all if field.is_required], names)
        return CsvRows(self._fields.written_as(self._options, separator), names, separator, pad=self._options.pad)
