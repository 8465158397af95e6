"""An SQLite database, through Python's own driver."""

import sqlite3
from collections.abc import Iterator
from operator import itemgetter

import polars as pl

from rarefind.errors import InputError
from rarefind.frames.convert import as_frame, unique_names
from rarefind.reading.database import Database, rows_in_chunk
from rarefind.reading.file import File
from rarefind.reading.source import Request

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

    def results(self, connection: sqlite3.Connection, query: str, request: Request) -> Iterator[pl.DataFrame]:
        cursor = connection.execute(query)
        if cursor.description is None:
            raise InputError("the query gives no table; write one SELECT statement")
        names = unique_names(column[0] for column in cursor.description)
        n_rows = rows_in_chunk(request, len(names))
        rows = cursor.fetchmany(n_rows)
        while True:
            # Any cell may have any type in SQLite, so the columns are typed by what they hold.
            yield as_frame({name: list(map(itemgetter(j), rows)) for j, name in enumerate(names)})
            rows = cursor.fetchmany(n_rows)
            if not rows:
                return
