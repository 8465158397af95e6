import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from rarefind.project import database
from rarefind.project.store import Entry, Store, StoreError, project_path


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "what? #1 100%.csv.rarefind")
    store.create()
    return store


def told(key, label="a", note=None):
    return Entry("label", label, key=key, note=note)


def test_entries_come_back_in_order_with_their_time(store):
    store.append([told("r1", note="späť\n2"), told("r2")])
    store.append([told("r3")])
    entries = Store(store.path).entries()
    assert [(entry.key, entry.note) for entry in entries] == [("r1", "späť\n2"), ("r2", None), ("r3", None)]
    assert entries[0].action == entries[1].action != entries[2].action
    assert entries[0].time.endswith("Z")
    assert store.entries(after=2) == entries[2:]


def test_the_file_is_private_and_alone(store):
    store.append([told("r1")])
    assert stat.S_IMODE(store.path.stat().st_mode) == 0o600
    assert list(store.path.parent.iterdir()) == [store.path]


def test_a_repeated_action_changes_nothing(store):
    for label in "ab":
        store.append([told("r1", label)], "same")
    assert [entry.label for entry in store.entries()] == ["a"]


@pytest.mark.parametrize("statement", ["DELETE FROM log", "UPDATE log SET label = 'b'"])
def test_the_log_cannot_be_rewritten(store, statement):
    store.append([told("r1")])
    with closing(sqlite3.connect(store.path)) as connection, pytest.raises(sqlite3.Error, match="append-only"):
        connection.execute(statement)


def test_writers_that_race_to_create_the_file_lose_nothing(tmp_path):
    def write(writer):
        store = Store(tmp_path / "p")
        store.create()
        for i in range(10):
            store.append([told(f"{writer}-{i}")])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, range(4)))
    keys = [entry.key for entry in Store(tmp_path / "p").entries()]
    assert len(keys) == len(set(keys)) == 40


def test_a_full_disk_saves_none_of_an_action_and_keeps_the_rest(store, monkeypatch):
    store.append([told("r0")])
    connect = sqlite3.connect

    def without_room(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 1")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", without_room)
        with pytest.raises(StoreError, match=r"nothing was saved.*disk is full"):
            store.append([told(f"r{i}") for i in range(1, 500)])
    store.append([told("later")])
    assert [entry.key for entry in store.entries()] == ["r0", "later"]


def test_a_deleted_file_confirms_no_answer(store):
    store.path.unlink()
    with pytest.raises(StoreError, match="moved or deleted"):
        store.append([told("r1")])


def test_a_lock_held_by_another_program_is_named(store, monkeypatch):
    monkeypatch.setattr(database, "LOCK_SECONDS", 0.01)
    with closing(sqlite3.connect(store.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(StoreError, match="locked"):
            store.append([told("r1")])


def test_a_newer_format_is_refused_by_name(store):
    with closing(sqlite3.connect(store.path)) as connection:
        connection.execute("PRAGMA user_version = 7")
    with pytest.raises(StoreError, match=r"format 7.*upgrade"):
        store.entries()


@pytest.mark.parametrize("is_database", [False, True])
def test_another_kind_of_file_is_refused_and_left_alone(tmp_path, is_database):
    path = tmp_path / "other"
    if is_database:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("CREATE TABLE log (x)")
    else:
        path.write_text("a,b\n1,2\n")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="not a rarefind project"):
        Store(path).append([told("r1")])
    assert path.read_bytes() == before


def test_every_path_to_a_table_gives_one_project(tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    (tmp_path / "t.csv").touch()
    (tmp_path / "sub/link.csv").symlink_to(tmp_path / "t.csv")
    monkeypatch.chdir(tmp_path)
    paths = ["t.csv", "./sub/../t.csv", "sub/link.csv", tmp_path / "t.csv"]
    assert {project_path(type(tmp_path)(path)) for path in paths} == {tmp_path.resolve() / "t.csv.rarefind"}
