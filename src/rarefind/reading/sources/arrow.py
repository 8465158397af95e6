"""Arrow's file format, also known as Feather."""

from collections.abc import Iterator

import polars as pl

from rarefind.reading.file import File
from rarefind.reading.source import ReadRequest, Source, lazy_chunks


class Arrow(Source):
    @staticmethod
    def recognises(file: File) -> bool:
        return file.head.startswith(b"ARROW1\0")

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        return lazy_chunks(pl.scan_ipc(self.file.path, glob=False), request)
