"""An SQLite database, through Python's own driver."""

import sqlite3
from collections.abc import Iterator

import polars as pl

from rarefind.errors import InputError
from rarefind.frames.convert import as_frame, unique_names
from rarefind.reading.database import Database
from rarefind.reading.file import File
from rarefind.reading.source import FEWEST_ROWS, ReadRequest

OBJECT_BYTES = 32  # the driver gives each cell as a Python object

_TABLES = r"""
    SELECT 'main', name FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name
"""


class Sqlite(Database):
    @staticmethod
    def recognises(file: File) -> bool:
        return file.head.startswith(b"SQLite format 3\0")

    def driver_error(self) -> type[Exception]:
        return sqlite3.Error

    def connect(self) -> sqlite3.Connection:
        address = f"{self.file.path.resolve().as_uri()}?mode=ro"
        connection = sqlite3.connect(address, uri=True, check_same_thread=False)
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH and VACUUM INTO would write other files
        return connection

    def tables(self, connection: sqlite3.Connection) -> list[tuple[str, str]]:
        return connection.execute(_TABLES).fetchall()

    def results(self, connection: sqlite3.Connection, query: str, request: ReadRequest) -> Iterator[pl.DataFrame]:
        cursor = connection.execute(query)
        if cursor.description is None:
            raise InputError("the query gives no table; write one SELECT statement")
        names = unique_names(column[0] for column in cursor.description)
        n_rows = max(FEWEST_ROWS, request.chunk_bytes // (OBJECT_BYTES * len(names)))
        rows = cursor.fetchmany(n_rows)
        while True:
            yield _frame_of(rows, names)
            rows = cursor.fetchmany(n_rows)
            if not rows:
                return


def _frame_of(rows: list[tuple], names: list[str]) -> pl.DataFrame:
    """Any cell may have any type in SQLite, so all of them decide a column's type."""
    try:
        return as_frame(pl.DataFrame(rows, names, orient="row", infer_schema_length=None))
    except pl.exceptions.SchemaError:  # blobs among numbers
        return as_frame(dict(zip(names, zip(*rows, strict=True), strict=True)))
