"""A Delta Lake table. Its folder also holds the files of deleted rows, so only its log tells which rows are present."""

from collections.abc import Iterator

import polars as pl

from rarefind.errors import InputError
from rarefind.extras import require
from rarefind.reading.file import File
from rarefind.reading.source import ReadRequest, Source, lazy_chunks


class Delta(Source):
    @staticmethod
    def recognises(file: File) -> bool:
        return (file.path / "_delta_log").is_dir()

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        path = self.file.path
        deltalake = require("deltalake", extra="sql", purpose="reading a Delta table")
        try:
            yield from lazy_chunks(pl.scan_delta(deltalake.DeltaTable(path)), request)
        except deltalake.exceptions.DeltaError as error:
            raise InputError(f"cannot read the Delta table {path}: {str(error).splitlines()[0]}") from error
