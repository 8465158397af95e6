"""What every file format offers. The formats are in `sources/`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from rarefind.frames.convert import as_frame
from rarefind.limits import check_width
from rarefind.reading.file import File
from rarefind.reading.notes import Notes

MEASURED_ROWS = 100  # to find how many rows fill a chunk
FEWEST_ROWS = 256  # in a chunk; with fewer, the calls for each column cost more than its cells


@dataclass(frozen=True)
class ReadRequest:
    """What the caller wants of one pass over a source."""

    chunk_bytes: int  # roughly
    notes: Notes = field(default_factory=Notes)
    every_row: bool = False  # also totals and the like
    # The columns that have shown only plain numbers so far. The caller keeps this up to date between chunks, and a
    # source may give these columns as numbers.
    number_types: Mapping[str, pl.DataType] = field(default_factory=dict)


class Source(ABC):
    """A file format. It splits a file into cells, and leaves text as text for `Schema` to type."""

    separator = ""  # between cells, where there is one; it hints at the decimal mark
    is_streamed = False  # it reads through `File.open` alone, so the file may lie in a zip archive

    def __init__(self, file: File) -> None:
        self.file = file

    @staticmethod
    @abstractmethod
    def recognises(file: File) -> bool:
        """Whether the file is in this format, by its content. Names often lie."""

    @abstractmethod
    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        """The rows in order, in at least one frame. Each call starts from the first row."""


def lazy_chunks(table: pl.LazyFrame, request: ReadRequest) -> Iterator[pl.DataFrame]:
    """The chunks of a format that polars scans."""
    check_width(len(table.collect_schema()))
    head = table.head(MEASURED_ROWS).collect()
    if len(head) < MEASURED_ROWS:
        yield as_frame(head)
        return
    row_bytes = max(1, head.estimated_size() / MEASURED_ROWS)
    n_rows = max(FEWEST_ROWS, int(request.chunk_bytes / row_bytes))
    yield from map(as_frame, table.collect_batches(chunk_size=n_rows))
