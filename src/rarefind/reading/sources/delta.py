"""A Delta Lake table. Its folder also holds the files of deleted rows, so only its log tells which rows are present."""

from collections.abc import Iterator

import polars as pl

from rarefind.errors import InputError
from rarefind.reading.file import File
from rarefind.reading.source import Request, Source, lazy_chunks


class Delta(Source):
    @staticmethod
    def recognises(file: File) -> bool:
        return (file.path / "_delta_log").is_dir()

    def chunks(self, request: Request) -> Iterator[pl.DataFrame]:
        path = self.file.path
        try:
            from deltalake import DeltaTable
            from deltalake.exceptions import DeltaError
        except ImportError:
            raise InputError(f'{path} is a Delta table; to read it, run: pip install "rarefind[sql]"') from None
        try:
            yield from lazy_chunks(pl.scan_delta(DeltaTable(path)), request)
        except DeltaError as error:
            raise InputError(f"cannot read the Delta table {path}: {str(error).splitlines()[0]}") from error
