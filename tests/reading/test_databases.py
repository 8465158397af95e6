"""SQLite, DuckDB and PostgreSQL. Each has the table `sensors` unless a test says otherwise."""

import os
import sqlite3
import traceback
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import postgresql
import pytest
from workbench import kind_of, run, sensors

from rarefind import Discovery, InputError, RareDetector, read_table, score_file
from rarefind.frames.keys import row_keys
from rarefind.reading.table import read_batches


class Sample(NamedTuple):
    location: Any
    connect: Any

    def execute(self, *statements):
        with closing(self.connect()) as connection:
            for statement in statements:
                with closing(connection.cursor()) as cursor:
                    cursor.execute(statement)
            connection.commit()


@pytest.fixture(scope="module")
def server():
    pytest.importorskip("adbc_driver_postgresql")
    if not postgresql.programs():
        reason = "there is no PostgreSQL server to start (no initdb), so reading from one is not tested"
        pytest.fail(reason) if os.environ.get("RAREFIND_REQUIRE_POSTGRESQL") else pytest.skip(reason)
    with postgresql.running() as address:
        yield address


def literal(cell):
    if cell is None:
        return "NULL"
    return repr(cell) if isinstance(cell, int) else f"'{cell}'"


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def database(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "plant #1?.db"
    if request.param == "sqlite":
        sample = Sample(path, lambda: sqlite3.connect(path))
    elif request.param == "duckdb":
        path = tmp_path / "plant.db"
        duckdb = pytest.importorskip("duckdb")
        sample = Sample(path, lambda: duckdb.connect(path))
    else:
        address = request.getfixturevalue("server")
        driver = pytest.importorskip("adbc_driver_postgresql.dbapi")
        sample = Sample(address, lambda: driver.connect(address))
        sample.execute("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    frame = sensors()
    types = {pl.Float64: "DOUBLE PRECISION", pl.Int64: "BIGINT", pl.String: "TEXT"}
    columns = ", ".join(f'"{name}" {types.get(dtype, "TIMESTAMP")}' for name, dtype in frame.schema.items())
    rows = ", ".join(f"({', '.join(map(literal, row))})" for row in frame.rows())
    sample.execute(f"CREATE TABLE sensors ({columns})", f"INSERT INTO sensors VALUES {rows}")
    return sample


def only(*names):
    return pytest.mark.parametrize("database", names, indirect=True)


@pytest.fixture(scope="module")
def detector():
    return RareDetector().fit(sensors(), [kind_of(row) for row in range(len(sensors()))])


def test_keys_questions_and_scores_are_those_of_the_frame(database, detector):
    frame = read_table(database.location)
    assert row_keys(frame).equals(row_keys(sensors()))
    assert Discovery(frame).ask(5).tolist() == Discovery(sensors()).ask(5).tolist()
    scored = pl.concat(batch.frame for batch in score_file(detector, database.location, table="sensors"))
    assert scored.drop("row").equals(detector.assess(sensors()))


def test_one_of_several_tables_is_chosen_by_name(database):
    database.execute('CREATE VIEW "odd "" name; x" AS SELECT 7 AS x')
    with pytest.raises(InputError, match=r'odd " name; x.*sensors.*table='):
        read_table(database.location)
    assert read_table(database.location, table='odd " name; x').rows() == [(7,)]
    with pytest.raises(InputError, match=r'no table "sensor".*sensors'):
        read_table(database.location, table="sensor")


@only("duckdb", "postgresql")
def test_a_name_in_two_schemas_needs_its_schema(database):
    database.execute("CREATE SCHEMA old", "CREATE TABLE old.sensors AS SELECT 1 AS x")
    try:
        with pytest.raises(InputError, match=r"old\.sensors"):
            read_table(database.location, table="sensors")
        assert read_table(database.location, table="old.sensors").rows() == [(1,)]
    finally:
        database.execute("DROP SCHEMA old CASCADE")


@pytest.mark.parametrize("ending", ["", ";", " -- a comment", "; -- a comment\n"])
def test_a_query_keeps_its_order_and_its_repeated_names(database, ending):
    query = f"SELECT 1 AS a, 'x;--%s?' AS a UNION ALL SELECT 2, NULL ORDER BY 1 DESC{ending}"
    assert read_table(database.location, query=query).to_dict(as_series=False) == {
        "a": [2, 1],
        "a_2": [None, "x;--%s?"],
    }


def test_a_query_without_rows_keeps_its_columns(database):
    assert read_table(database.location, query="SELECT * FROM sensors WHERE 1 = 0").columns == sensors().columns


def test_rows_come_before_the_query_has_ended(database):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1e10) SELECT i FROM n"
    if str(database.location).endswith("plant.db"):  # DuckDB finishes a recursion before it gives a row
        endless = "SELECT range AS i FROM range(10000000000)"
    with closing(read_batches(database.location, query=endless, batch_bytes=2**12)) as batches:
        first, second = next(batches).frame, next(batches).frame
    assert [*first["i"], *second["i"]] == list(range(first["i"][0], second["i"][-1] + 1))


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM sensors",
        "DELETE FROM sensors RETURNING *",
        "DROP TABLE sensors",
        "COMMIT; DELETE FROM sensors",
        "SELECT 1; DELETE FROM sensors",
        "WITH gone AS (DELETE FROM sensors RETURNING *) SELECT * FROM gone",
        "VACUUM INTO 'copy.db'",
        "COPY sensors TO 'copy.db'",
        "SELECT no_such_column FROM sensors",
    ],
)
def test_a_query_changes_nothing(database, query):
    with pytest.raises(InputError):
        read_table(database.location, query=query)
    assert len(read_table(database.location)) == len(sensors())
    assert not Path("copy.db").exists()


@only("postgresql")
def test_the_server_refuses_a_function_that_writes(database):
    database.execute("CREATE FUNCTION tidy() RETURNS int AS 'DELETE FROM sensors RETURNING 1' LANGUAGE sql")
    with pytest.raises(InputError, match="read-only transaction"):
        read_table(database.location, query="SELECT tidy()")


@only("duckdb", "postgresql")
def test_the_databases_own_types_are_read_as_people_see_them(database):
    code = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    query = f"""SELECT 12.50::numeric(9, 2) AS amount, '{code}'::uuid AS code, true AS paid, DATE '2024-03-01' AS due,
        TIMESTAMPTZ '2024-03-01 12:00:00+02' AS sent, INTERVAL '1 month 2 days' AS term,
        ARRAY[1.5, 2]::float8[] AS place"""
    *cells, term, place = read_table(database.location, query=query).row(0)
    assert cells == [12.5, code, True, date(2024, 3, 1), datetime(2024, 3, 1, 10, tzinfo=UTC)]
    assert term.startswith("1 mon")
    assert place == [1.5, 2]


@only("postgresql")
def test_postgresql_gives_addresses_and_documents_as_text(database):
    query = """SELECT '10.0.0.1'::inet AS source, '{"a": 1}'::jsonb AS body, ARRAY['x'] AS tags, NULL AS none"""
    assert read_table(database.location, query=query).row(0) == ("10.0.0.1", '{"a": 1}', "{x}", None)


@only("sqlite")
def test_sqlite_cells_of_several_types_are_one_column_across_batches(database):
    rows = ", ".join(f"({cell})" for cell in ["NULL"] * 300 + ["1"] * 300 + ["2.5", "'3'", "''"])
    database.execute("CREATE TABLE mixed (x)", f"INSERT INTO mixed VALUES {rows}")
    expected = [None] * 300 + [1] * 300 + [2.5, 3, None]
    assert read_table(database.location, table="mixed")["x"].to_list() == expected
    batches = read_batches(database.location, table="mixed", batch_bytes=1)
    assert [cell for batch in batches for cell in batch.frame["x"]] == expected


@only("sqlite")
@pytest.mark.parametrize(
    "cells", ["(1), ('a'), ('b')", "('a'), (x'00ff')", "(x'00ff'), (1)", "(9007199254740993), (1)"]
)
def test_sqlite_loses_no_cell_of_a_mixed_column(database, cells):
    frame = read_table(database.location, query=f"VALUES {cells}")
    assert row_keys(frame).n_unique() == frame.to_series().count() == cells.count("(")


@only("sqlite", "postgresql")
def test_every_command_takes_a_database_and_no_password_is_left_behind(database, tmp_path):
    table = database.location
    pl.DataFrame({"row": range(1, 121), "label": map(kind_of, range(120))}).write_csv("labels.csv")
    results = [
        run("status", table),
        run("next", table, "--query", "SELECT * FROM sensors", "-o", "sheet.csv"),
        run("tell", table, "--from", "labels.csv"),
        run("status", table),
        run("export", table, "-o", "export.csv"),
        run("report", table),
        run("train", table, "-o", "plant.model"),
        run("score", "plant.model", table, "--table", "sensors", "-o", "scores.csv"),
        run("score", table, "plant.model"),
    ]
    assert [result.code for result in results] == [1, 0, 0, 0, 0, 0, 0, 0, 1], results
    assert len(pl.read_csv("export.csv")) == 120
    assert len(pl.read_csv("scores.csv")) == len(sensors())
    assert len(list(tmp_path.glob("*.rarefind"))) == len(list(tmp_path.glob("*.report.html"))) == 1
    left = [repr(results), *(f"{path} {path.read_bytes()}" for path in tmp_path.iterdir())]
    assert not any("tr0ub4dor" in text for text in left)


@only("postgresql")
@pytest.mark.parametrize(("right", "wrong"), [("4dor", "4dor-x"), ("/postgres", "/absent"), ("@127", "@[127")])
def test_a_failed_connection_says_why_without_the_password(database, right, wrong):
    address = wrong.join(database.location.rsplit(right, 1))
    with pytest.raises(InputError, match=r"authentication failed|does not exist|IPv6") as caught:
        read_table(address)
    assert "tr0ub4dor" not in "".join(traceback.format_exception(caught.value))


@only("sqlite")
def test_another_query_does_not_take_the_labels(database):
    table = database.location
    first = ["--query", "SELECT * FROM sensors LIMIT 100"]
    second = ["--table", "sensors"]
    assert run("next", table, *second).code == 0  # no labels yet, so the choice is free
    assert run("tell", table, *first, "3", "worn").code == 0
    assert run("status", table, "--query", "SELECT *\n  FROM sensors LIMIT 100;").code == 0
    refused = run("tell", table, *second, "4", "fine")
    assert refused.code == 1
    assert "--project" in refused.err
    assert run("tell", table, *second, "--project", "other.rarefind", "4", "fine").code == 0
    assert run("export", table).sheet["label"].to_list() == ["worn"]
    assert run("export", table, *second, "--project", f"{table}.rarefind").sheet["label"].to_list() == ["worn"]


def test_a_query_needs_a_database(saved):
    with pytest.raises(InputError, match="not an SQLite or DuckDB database"):
        read_table(saved("a,b\n1,2\n"), query="SELECT 1")
    with pytest.raises(InputError, match="not both"):
        read_table(saved("a,b\n1,2\n"), query="SELECT 1", table="t")


@only("sqlite", "duckdb")
def test_a_database_that_is_cut_short_is_named(database):
    database.location.write_bytes(database.location.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"cannot read .*plant"):
        read_table(database.location)
