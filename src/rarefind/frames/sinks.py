"""Write a table piece by piece, in bounded memory, as CSV, JSON Lines or Parquet."""

import tempfile
from abc import ABC, abstractmethod
from pathlib import Path
from typing import IO

import polars as pl

from rarefind.frames.pile import Pile, common_dtype, converted
from rarefind.frames.text import as_text
from rarefind.frames.writing import write_csv

SPOOLED_ROWS = 2**16  # in one temporary file; some megabytes


class Sink(ABC):
    """It needs at least one piece, which may have no rows, and then `finish`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    @abstractmethod
    def write(self, frame: pl.DataFrame) -> None: ...

    def finish(self) -> None:
        self._file.flush()


class CsvSink(Sink):
    _has_header = False

    def write(self, frame: pl.DataFrame) -> None:
        write_csv(frame, self._file, header=not self._has_header)
        self._has_header = True
        self._file.flush()


class JsonLinesSink(Sink):
    def write(self, frame: pl.DataFrame) -> None:
        columns = [as_text(column) if column.dtype == pl.Binary else column for column in frame]
        self._file.write(pl.DataFrame(columns).write_ndjson().encode())
        self._file.flush()


class ParquetSink(Sink):
    """A Parquet file has one type for each column, which only the last piece settles. So the pieces wait on disk."""

    def __init__(self, file: IO[bytes], folder: Path | None = None) -> None:
        super().__init__(file)
        self._folder = tempfile.TemporaryDirectory(prefix=".rarefind-", dir=folder)
        self._pile = Pile()
        self._dtypes: dict[Path, list[pl.DataType]] = {}  # of each temporary file

    def write(self, frame: pl.DataFrame) -> None:
        if self._pile.n_rows >= SPOOLED_ROWS:
            self._spool()
        self._pile.add(frame)

    def finish(self) -> None:
        self._spool()
        dtypes = map(common_dtype, zip(*self._dtypes.values(), strict=True))
        common = [pl.String() if dtype == pl.Null else dtype for dtype in dtypes]
        for path, own in self._dtypes.items():
            if own != common:
                columns = map(converted, pl.read_parquet(path.read_bytes()), common)
                pl.DataFrame(list(columns)).write_parquet(path, compression="lz4")
        pl.scan_parquet(list(self._dtypes), glob=False, hive_partitioning=False).sink_parquet(self._file)
        super().finish()

    def close(self) -> None:
        """Delete the temporary files."""
        self._folder.cleanup()

    def _spool(self) -> None:
        frame = self._pile.take()
        path = Path(self._folder.name) / f"{len(self._dtypes)}.parquet"
        frame.write_parquet(path, compression="lz4")
        self._dtypes[path] = frame.dtypes
