"""Zeek's tab-separated logs, whose first lines give the columns' names and types."""

import re
from collections.abc import Iterator
from itertools import repeat

import numpy as np
import polars as pl

from rarefind.errors import InputError
from rarefind.frames.convert import unique_names
from rarefind.limits import check_width
from rarefind.reading.file import File
from rarefind.reading.source import ReadRequest, Source

DTYPES = {
    "time": pl.Float64,  # seconds since 1970
    "interval": pl.Float64,
    "double": pl.Float64,
    "count": pl.Int64,
    "int": pl.Int64,
    "port": pl.Int64,
}
_DIRECTIVE = re.compile(rb"^#(\w+)[\t ]([^\r\n]*)", re.MULTILINE)


class Zeek(Source):
    is_streamed = True

    @staticmethod
    def recognises(file: File) -> bool:
        options = file.options
        is_left_to_us = not options.format1 and options.separator is None and options.header is None
        return is_left_to_us and file.first_lines.startswith("#separator \\x09")

    def __init__(self, file: File) -> None:
        super().__init__(file)
        found = reversed(_DIRECTIVE.findall(file.first_lines.encode()))
        directives = {name.decode(): value.decode().strip() for name, value in found}
        self._fields = directives.get("fields", "")
        names = unique_names(self._fields.split("\t"))
        types = directives.get("types", "").split("\t")
        if not self._fields or len(names) != len(types):
            raise InputError(f"{file.path} is a Zeek log whose #fields and #types lines are missing or do not match")
        check_width(len(names))
        self._types = dict(zip(names, types, strict=True))
        self._gaps = [directives.get("unset_field", "-"), directives.get("empty_field", "(empty)")]

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        schema = {name: DTYPES.get(kind, pl.String) for name, kind in self._types.items()}
        times = (self._columns_of("time") * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        truths = self._columns_of("bool") == "T"
        first_line = 1
        for block in self.file.blocks(repeat(request.chunk_bytes), request.notes):
            rows = self._rows(block).lstrip(b"\r\n")
            n_tabs = np.count_nonzero(np.frombuffer(rows, np.uint8) == ord("\t"))
            try:
                frame = pl.read_csv(
                    b"\n" + rows,  # the line end rules out a compressed stream
                    skip_lines=1,
                    has_header=False,
                    separator="\t",
                    quote_char=None,
                    schema=schema,
                    null_values=self._gaps,
                    raise_if_empty=False,
                )
            except pl.exceptions.PolarsError:
                self._check_widths(block, first_line)
                raise
            n_lines = len(frame) if rows is block else block.count(b"\n")
            if n_tabs != len(frame) * (frame.width - 1):  # polars pads a short row in silence
                self._check_widths(block, first_line)
                frame = frame.filter(~pl.all_horizontal(pl.all().is_null()))
            first_line += n_lines
            yield frame.with_columns(times, truths)

    def _columns_of(self, kind: str) -> pl.Expr:
        return pl.col([name for name, its_kind in self._types.items() if its_kind == kind])

    def _rows(self, block: bytes) -> bytes:
        """Without the directives. Zeek ends a log with #close, and logs that were joined repeat all of them."""
        if b"#" not in block:
            return block
        text = b"\n" + block
        for fields in re.findall(rb"\n#fields\t([^\n]*)", text):
            if fields.decode().strip() != self._fields:
                raise InputError(f"{self.file.path} joins Zeek logs with different #fields; keep one kind in a file")
        return re.sub(rb"\n#[^\n]*", b"", text)[1:]

    def _check_widths(self, block: bytes, first_line: int) -> None:
        for line, text in enumerate(block.splitlines(), first_line):
            n_cells = 1 + text.count(b"\t")
            if text.strip() and not text.startswith(b"#") and n_cells != len(self._types):
                raise InputError(
                    f"{self.file.path}, line {line:,}: {n_cells} cells where #fields has {len(self._types)}; "
                    "mend or delete the line, which may have been cut short"
                )
