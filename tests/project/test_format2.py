"""What the project file keeps, and how it comes through damage, migration and failure."""

import getpass
import json
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path, PureWindowsPath

import numpy as np
import polars as pl
import pytest
from workbench import labels_of, saved, sensors

from rarefind.project import database, following
from rarefind.project.opening import load_project
from rarefind.project.records import Hold
from rarefind.project.sheets import label_sheet, unchecked_export
from rarefind.project.store import Store, StoreError
from rarefind.project.view import Answer

FIXTURE = Path(__file__).with_name("version1")
OLD_LABELS = {0: "fine", 1: "überhitzt", 2: "fine", 3: None, 4: "cold"}


def opened(table, **options):
    return load_project(table, discover=False, **options)


def version_of(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


@pytest.fixture
def table(tmp_path):
    return saved(sensors(), tmp_path)


@pytest.fixture
def old(tmp_path):
    """A table and its project of format 1, which anyone can read."""
    path = Path(shutil.copy(FIXTURE / "project.sqlite", tmp_path / "table.csv.rarefind"))
    path.chmod(0o644)
    return shutil.copy(FIXTURE / "table.csv", tmp_path / "table.csv"), path


def test_an_answer_keeps_its_cells_batch_and_author(table, monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "analyst")
    project = opened(table, roles={"ignore": ["hours"]})
    project.record([Answer(3, "a")])
    [entry] = Store(project.store.path).entries()
    cells = json.loads(Store(project.store.path).kept_rows()[entry.key].cells)
    assert (entry.batch, entry.author) == (1, "analyst")
    assert cells == sensors().drop("hours").cast(pl.String).row(3, named=True)


def test_a_column_that_is_ignored_later_leaves_the_file(tmp_path):
    table = saved(sensors().with_columns(owner=pl.format("secret-{}", pl.int_range(200) % 9)), tmp_path)
    project = opened(table)
    project.record([Answer(row, "a") for row in range(100)])
    assert b"secret-" in project.store.path.read_bytes()
    assert len(labels_of(opened(table, roles={"ignore": ["owner"]}))) == 100
    assert b"secret-" not in project.store.path.read_bytes()


def test_damage_is_reported_or_changes_nothing(table):
    project = opened(table)
    project.record([Answer(row, f"class {row % 3}", f"note {row}") for row in range(30)])
    project.rename("class 1", "other")
    offers = {f"r{row:016x}": '["audit",null,200,1]' for row in range(30)}
    project.store.claim(Hold("sheet", dict.fromkeys(offers, 0), 2**40), offers, lambda hold: False)
    path = project.store.path
    content = path.read_bytes()

    def everything():
        store = Store(path)
        return store.settings(), store.entries(), store.kept_rows(), store.offers(), store.holds()

    expected = everything()
    rng = np.random.default_rng(0)
    filled = np.flatnonzero(np.frombuffer(content, np.uint8))
    n_reported = 0
    for position in [*range(100), *rng.choice(filled, 400)]:  # the header, and then anywhere
        damaged = bytearray(content)
        damaged[position] ^= int(rng.integers(1, 256))
        path.write_bytes(damaged)
        n_reported += 1
        with suppress(StoreError):
            assert everything() == expected
            n_reported -= 1
    assert n_reported > 300


def test_a_lost_end_of_the_log_is_reported(table):
    project = opened(table)
    project.record([Answer(1, "a"), Answer(2, "b")])
    with closing(sqlite3.connect(project.store.path)) as connection:
        connection.executescript("DROP TRIGGER no_delete; DELETE FROM log WHERE position = 2")
    with pytest.raises(StoreError, match="damaged"):
        opened(table)


def test_migration_makes_the_file_private_and_keeps_labels_whose_rows_are_gone(old):
    table, path = old
    frame = pl.read_csv(table, infer_schema=False)
    frame[1:].write_csv(table)
    assert [answer.label for answer in opened(table).orphans] == ["fine"]
    assert (version_of(path), stat.S_IMODE(path.stat().st_mode)) == (2, 0o600)
    frame.write_csv(table)
    assert labels_of(opened(table)) == OLD_LABELS
    frame.drop("unit_id").rename({"heat": "degrees"}).write_csv(table)
    assert labels_of(opened(table, roles={"id": ""})) == OLD_LABELS


def test_the_ids_of_format_1_take_no_label_to_another_record(old):
    table, _ = old
    frame = pl.read_csv(table, infer_schema=False)
    frame.with_columns(pl.col("heat", "hours") + "7", pl.col("checked").str.replace("2026", "2027")).write_csv(table)
    assert labels_of(opened(table)) == {}


def test_a_kill_during_migration_leaves_a_project_that_opens_whole(old):
    table, path = old
    script = f"""
import os, pathlib
from rarefind.project import store
def spill_and_die(connection, rows):
    connection.execute("PRAGMA cache_size = 1")
    connection.execute("CREATE TABLE filler AS SELECT zeroblob(1000000)")
    os._exit(9)
store._insert_kept_rows = spill_and_die
store.Store(pathlib.Path({str(path)!r})).remember({{"id_column": "heat"}})
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert Path(f"{path}-journal").exists()
    assert labels_of(opened(table)) == OLD_LABELS


def test_a_read_only_project_of_format_1_exports_with_its_table_and_without(old, monkeypatch):
    table, path = old
    before = path.read_bytes()
    monkeypatch.setattr(database, "sqlite_uri", lambda path: f"{path.as_uri()}?mode=ro")  # modes do not bind root
    project = opened(table)
    assert label_sheet(project)["status"].to_list() == ["ok"] * 4
    assert unchecked_export(Store(path))["label"].to_list() == label_sheet(project)["label"].to_list()
    with pytest.raises(StoreError, match="read-only"):
        project.record([Answer(5, "a")])
    assert path.read_bytes() == before


def test_held_changes_are_seen_but_not_written_until_they_are_saved(table):
    project = opened(table, roles={"ignore": ["hours"]}, hold=True)
    project.set_normal(["fine"])
    project.record([Answer(1, "fine")])
    assert labels_of(project) == {1: "fine"}
    assert list(table.parent.iterdir()) == [table]
    project.save()
    before = project.store.path.read_bytes()
    opened(table, roles={"ignore": [""]}, hold=True).set_normal(["other"])
    assert project.store.path.read_bytes() == before
    again = opened(table)
    assert (labels_of(again), again.history.is_normal("fine"), again.index.ignored) == ({1: "fine"}, True, {"hours"})


def test_answers_given_elsewhere_while_changes_are_held_are_kept(table):
    other = opened(table)
    project = opened(table, hold=True)
    project.record([Answer(1, "mine")])
    other.record([Answer(2, "theirs")])
    project.record([Answer(3, "mine")])
    project.save()
    assert labels_of(project) == labels_of(other) == {1: "mine", 2: "theirs", 3: "mine"}


def test_the_table_is_searched_once_for_each_change(table, monkeypatch):
    opened(table).record([Answer(0, "deleted"), Answer(5, "moved")])
    sensors()[1:].rename({"heat": "degrees"}).write_csv(table)
    assert labels_of(opened(table)) == {4: "moved"}
    monkeypatch.setattr(following, "link", None)
    monkeypatch.setattr("rarefind.project.opener.earlier_keys", lambda *arguments: 1 / 0)
    assert labels_of(opened(table)) == {4: "moved"}


def test_the_id_column_is_remembered(table):
    opened(table).record([Answer(5, "a")])
    edited = sensors().with_columns(pl.col("hours") + 1000).reverse().with_row_index("id", 1)
    pl.concat([edited, edited[:40]]).write_csv(table)
    project = opened(table)
    assert (project.index.id_column, labels_of(project), project.edited) == ("unit_id", {194: "a"}, {194})


def test_a_label_that_is_gone_exports_with_its_old_number_and_cells(table):
    opened(table).record([Answer(2, "a")])
    sensors()[3:].write_csv(table)
    [line] = label_sheet(opened(table)).rows(named=True)
    assert (line["row"], line["old_row"], line["status"]) == (None, 3, "gone")
    assert json.loads(line["cells"]) == sensors().cast(pl.String).row(2, named=True)


def test_a_path_on_a_windows_share_has_no_host_in_its_uri():
    assert database.sqlite_uri(PureWindowsPath(r"\\server\share\a b.rarefind")).startswith("file:////server/share/a%20")
    assert database.sqlite_uri(PureWindowsPath(r"C:\data\a.rarefind")) == "file:///C:/data/a.rarefind?mode=rw"
