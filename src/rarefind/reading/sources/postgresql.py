"""A PostgreSQL server, through its ADBC driver, which streams a result as Arrow."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import polars as pl

from rarefind.errors import InputError
from rarefind.extras import require
from rarefind.reading.address import POSTGRESQL, Address
from rarefind.reading.database import Database, arrow_chunks
from rarefind.reading.file import File
from rarefind.reading.source import ReadRequest

# Tables, partitioned tables, views, materialised views and foreign tables that the user may read.
_TABLES = """
    SELECT nspname::text, relname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
      AND nspname !~ '^pg_' AND nspname <> 'information_schema' AND has_any_column_privilege(pg_class.oid, 'SELECT')
    ORDER BY 1, 2
"""


class PostgreSql(Database):
    @staticmethod
    def recognises(file: File) -> bool:
        return isinstance(file.path, Address)

    def __init__(self, file: File) -> None:
        assert isinstance(file.path, Address)
        if file.path.scheme != POSTGRESQL:
            raise InputError(
                f"cannot read a {file.path.scheme}:// address; give a file on this machine, such as an SQLite or "
                "DuckDB database or an export, or a postgresql:// address"
            )
        super().__init__(file)
        self._address = file.path

    def driver_error(self) -> tuple[type[Exception], ...]:
        return _library().Error, OSError, _library("pyarrow").ArrowException  # the last two come from a later batch

    def explained(self, error: Exception) -> str:
        message = super().explained(error)
        if self._address.secrets:  # libpq repeats an address that it cannot parse
            return message.replace(self._address.secrets, "")
        return message

    def connect(self) -> Any:
        return _library().connect(self._address.with_secrets())

    def tables(self, connection: Any) -> list[tuple[str, str]]:
        with connection.cursor() as cursor:
            cursor.execute(_TABLES)
            return cursor.fetchall()

    def results(self, connection: Any, query: str, request: ReadRequest) -> Iterator[pl.DataFrame]:
        with connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION READ ONLY")
            # The driver prepares a query first, and the server prepares only one statement: none can end this mode.
            fields = cursor.adbc_execute_schema(query)
            if not len(fields):
                raise InputError(f"{self.file.path} is open read-only; write one SELECT statement")
            cursor.adbc_statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(request.chunk_bytes)})
            cursor.execute(_in_plain_types(query, fields))
            yield from arrow_chunks(cursor.fetch_record_batch(), fields.names)


def _in_plain_types(query: str, fields: Any) -> str:
    """The query with text in place of types such as inet, uuid and interval, which the driver gives as bytes."""
    types = _library("pyarrow").types
    aliases = [f"c{position}" for position in range(len(fields))]
    columns = []
    for alias, field in zip(aliases, fields, strict=True):
        kind = getattr(field.type, "value_type", field.type)  # of an array's items
        is_plain = types.is_primitive(kind) and not types.is_interval(kind)
        columns.append(alias if is_plain else f"concat({alias})")  # as psql shows it; a cast adds /32 to an inet
    return f"SELECT {', '.join(columns)} FROM (\n{query}\n) AS result ({', '.join(aliases)})"


def _library(module: str = "adbc_driver_postgresql.dbapi") -> ModuleType:
    return require(module, extra="sql", purpose="reading from PostgreSQL")
