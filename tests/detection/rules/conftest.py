import os
import sqlite3
from contextlib import closing

import polars as pl
import postgresql
import pytest


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    """Runs an expression on a frame's rows. The session's zone is neither UTC nor that of any test."""

    def __init__(self, dialect, connection):
        self.dialect = dialect
        self.connection = connection

    def truths(self, expression, frame):
        plain = pl.DataFrame({f"c{j}": column for j, column in enumerate(frame)})
        self._load(plain.with_columns(position=pl.int_range(pl.len())))
        with closing(self.connection.cursor()) as cursor:
            for j, name in enumerate(frame.columns):
                cursor.execute(f"ALTER TABLE loaded RENAME COLUMN c{j} TO {quoted(name)}")
            cursor.execute(f"SELECT {expression} FROM loaded ORDER BY position")
            return [truth for (truth,) in cursor.fetchall()]

    def _load(self, frame):
        if self.dialect == "duckdb":
            self.connection.from_arrow(frame.to_arrow()).query("rows", "CREATE OR REPLACE TABLE loaded AS FROM rows")
        elif self.dialect == "postgresql":
            with self.connection.cursor() as cursor:
                cursor.adbc_ingest("loaded", frame.to_arrow(), mode="replace")
        else:
            temporal = [name for name, dtype in frame.schema.items() if dtype.is_temporal()]
            rows = frame.with_columns(pl.col(temporal).cast(pl.String)).rows()
            self.connection.execute("DROP TABLE IF EXISTS loaded")
            self.connection.execute(f"CREATE TABLE loaded ({', '.join(frame.columns)})")
            self.connection.executemany(f"INSERT INTO loaded VALUES ({', '.join('?' * frame.width)})", rows)


@pytest.fixture(scope="session", params=["duckdb", "sqlite", "postgresql"])
def database(request):
    pytest.importorskip("sqlglot")
    if request.param == "sqlite":
        with closing(sqlite3.connect(":memory:")) as connection:
            yield Database("sqlite", connection)
    elif request.param == "duckdb":
        with pytest.importorskip("duckdb").connect(config={"threads": 1}) as connection:
            connection.execute("SET GLOBAL TimeZone = 'Pacific/Chatham'")
            yield Database("duckdb", connection)
    else:
        driver = pytest.importorskip("adbc_driver_postgresql.dbapi")
        if not postgresql.programs():
            reason = "there is no PostgreSQL server to start (no initdb), so its SQL is not run"
            pytest.fail(reason) if os.environ.get("RAREFIND_REQUIRE_POSTGRESQL") else pytest.skip(reason)
        with postgresql.running() as address, driver.connect(address, autocommit=True) as connection:
            with connection.cursor() as cursor:
                cursor.execute("SET TIME ZONE 'Pacific/Chatham'")
            yield Database("postgresql", connection)
