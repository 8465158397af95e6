"""Files that can be recognised but not read. Each is refused by its name, and not taken for text."""

from collections.abc import Iterator

import polars as pl

from rarefind.errors import InputError
from rarefind.reading.file import File
from rarefind.reading.source import Request, Source

SIGNATURES = {
    b"SQLite format": "an SQLite database",
    b"%PDF": "a PDF document",
    b"\x89PNG": "a PNG image",
    b"\x89HDF": "an HDF5 file",
    b"\x80\x04": "a Python pickle",
    b"\x80\x05": "a Python pickle",
}


class Foreign(Source):
    @staticmethod
    def recognises(file: File) -> bool:
        return file.head.startswith(tuple(SIGNATURES))

    def chunks(self, request: Request) -> Iterator[pl.DataFrame]:
        name = next(name for signature, name in SIGNATURES.items() if self.file.head.startswith(signature))
        raise InputError(
            f"{self.file.path} is {name}, not a table that can be read; save it as CSV, xlsx, Parquet or JSON Lines"
        )
