"""A DuckDB database."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import polars as pl

from rarefind.errors import InputError
from rarefind.extras import require
from rarefind.reading.database import Database, arrow_chunks, quoted
from rarefind.reading.file import File
from rarefind.reading.library import rows_in_chunk
from rarefind.reading.source import ReadRequest

AS_TEXT = ("interval", "time with time zone", "bit", "union", "bignum")  # polars has no such types

_TABLES = "SELECT table_schema, table_name FROM information_schema.tables ORDER BY ALL"


class DuckDb(Database):
    @staticmethod
    def recognises(file: File) -> bool:
        return file.head[8:12] == b"DUCK" and b"\0" in file.head[12:20]  # a checksum, the mark, and a version

    def driver_error(self) -> tuple[type[Exception], ...]:
        return _library().Error, OSError  # pyarrow passes on an error in a later batch as the second

    def connect(self) -> Any:
        settings = {"autoinstall_known_extensions": False}  # reading a table downloads no code
        connection = _library().connect(str(self.file.path.resolve()), read_only=True, config=settings)
        connection.execute("SET TimeZone = 'UTC'")  # row keys follow the clock, which must not depend on the machine
        connection.execute("SET enable_progress_bar = false")
        return connection

    def tables(self, connection: Any) -> list[tuple[str, str]]:
        return connection.execute(_TABLES).fetchall()

    def results(self, connection: Any, query: str, request: ReadRequest) -> Iterator[pl.DataFrame]:
        # A read-only connection still lets COPY and EXPORT write other files.
        statements = connection.extract_statements(query)
        if [statement.type for statement in statements] != [_library().StatementType.SELECT]:
            raise InputError(f"{self.file.path} is open read-only; write one SELECT statement")
        result = connection.sql(query)
        columns = [
            f"#{position}{'::VARCHAR' if kind.id in AS_TEXT else ''} AS {quoted(name)}"
            for position, (name, kind) in enumerate(zip(result.columns, result.types, strict=True), 1)
        ]
        reader = result.project(", ".join(columns)).to_arrow_reader(rows_in_chunk(request, len(columns)))
        return arrow_chunks(reader)


def _library() -> ModuleType:
    require("pyarrow", extra="sql", purpose="reading a DuckDB database")
    return require("duckdb", extra="sql", purpose="reading a DuckDB database")
