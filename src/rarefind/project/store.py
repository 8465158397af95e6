"""What a project holds: an append-only log of answers, the answered rows' cells, open questions, and options."""

import json
import os
import secrets
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rarefind.files import has_project_header
from rarefind.project.database import (
    FORMAT_VERSION,
    LOG_COLUMNS,
    DamageError,
    ProjectDatabase,
    StoreError,
    checksum,
    settings_checksum,
    verified,
)
from rarefind.project.records import Entry, Hold, KeptRow

__all__ = ["SUFFIX", "TIME_FORMAT", "Entry", "KeptRow", "Store", "StoreError", "is_project", "project_path", "time_now"]

SUFFIX = ".rarefind"
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
USER_SETTINGS = ("reading", "roles")  # the others can be worked out again
BLOB_BYTES = 2**24  # of a frame in one line; SQLite refuses a value of a gigabyte

_HOLDS = "SELECT holder, rows, until, checksum FROM holds"


@dataclass
class _Changes:
    settings: dict[str, Any] = field(default_factory=dict)
    actions: dict[str, list[Entry]] = field(default_factory=dict)
    kept_rows: dict[str, KeptRow] = field(default_factory=dict)
    offers: dict[str, str] = field(default_factory=dict)  # an empty one is withdrawn
    holds: dict[str, Hold] = field(default_factory=dict)
    frames: dict[str, bytes] = field(default_factory=dict)
    new_settings: set[str] = field(default_factory=set)  # those that no other process may have written meanwhile

    @property
    def are_the_users(self) -> bool:
        """Whether anything would be lost without them. The rest only saves later work."""
        has_options = any(name in self.settings for name in USER_SETTINGS)
        return has_options or bool(self.actions or self.frames or self.new_settings)

    def extend(self, later: "_Changes") -> None:
        self.settings |= later.settings
        self.kept_rows |= later.kept_rows
        self.offers |= later.offers
        self.holds |= later.holds
        self.frames |= later.frames
        self.new_settings |= later.new_settings
        for action, entries in later.actions.items():
            self.actions.setdefault(action, entries)


def is_project(path: Path) -> bool:
    """Whether this names a project file, and not a table."""
    return path.suffix == SUFFIX or has_project_header(path)


def project_path(table: Path, given: Path | None = None) -> Path:
    """Where a table's labels live. Every path to one table, links included, gives the same file."""
    if given is None and is_project(table):
        return table
    return given or Path(f"{os.path.realpath(table)}{SUFFIX}")


def time_now() -> str:
    return datetime.now(UTC).strftime(TIME_FORMAT)


class Store:
    """One project file. Whatever is read from it has been checked against its checksum."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._database = ProjectDatabase(path)
        self._held: _Changes | None = None
        self._is_unmade = False
        self._is_outdated = False
        self._n_stored = 0  # the log's entries when it was last read

    def create(self) -> None:
        """Make the file unless it is there. While changes are held, only check that it can be made."""
        if self._held is None:
            self._database.create()
            self._write(_Changes())
        else:
            self._database.check_folder()
            self._is_unmade = True

    def hold(self) -> None:
        """Keep all changes in memory until `save`. They are read back as if they were stored."""
        self._held = self._held or _Changes()

    def save(self) -> None:
        """Write the held changes in one transaction, and hold no more."""
        changes = self._held
        if changes is None:
            return
        if self._is_unmade:
            self._database.create()
            self._write(changes)
        elif changes.are_the_users:
            self._write(changes)
        elif changes.settings or changes.kept_rows or changes.holds or self._is_outdated:
            with suppress(StoreError):  # a project that cannot be written can still be read
                self._write(changes)
        self._held = None
        self._is_unmade = False

    def settings(self) -> dict[str, Any]:
        stored = self._stored_settings() if self.path.exists() else {}
        return stored | (self._held.settings if self._held else {})

    def entries(self, after: int = 0) -> list[Entry]:
        """The log, without its first `after` entries. Held entries hide what others have added since."""
        if self._held and self._held.actions:
            held = [entry for entries in self._held.actions.values() for entry in entries]
            if after >= self._n_stored:
                return held[after - self._n_stored :]
            n_stored = self._n_stored
            stored = self._stored_entries(after)[: n_stored - after]
            self._n_stored = n_stored
            return stored + held
        return self._stored_entries(after)

    def kept_rows(self, keys: Collection[str] | None = None) -> dict[str, KeptRow]:
        """The kept rows with these keys, or all."""
        held = self._held.kept_rows if self._held else {}
        if keys is not None:
            held = {key: held[key] for key in keys if key in held}
        return self._stored_kept_rows(keys) | held

    def lacks_cells(self) -> bool:
        """Whether some answered row is kept without its cells, or not at all, as in format 1."""
        if self._is_outdated:
            return True
        return bool(self._select("SELECT 1 FROM kept_rows WHERE cells IS NULL LIMIT 1"))

    def offers(self) -> dict[str, str]:
        """The last question that each key's row was put as, unless it has been answered since; in the order asked."""
        stored = self._select("SELECT key, offer, checksum FROM offers ORDER BY position", is_checked=True)
        return dict(stored) | (self._held.offers if self._held else {})

    def holds(self) -> list[Hold]:
        return _as_holds(self._select(_HOLDS, is_checked=True))

    def claim(self, hold: Hold, offers: Mapping[str, str], yields_to: Callable[[Hold], bool]) -> bool:
        """Store a holder's questions in the place of its earlier hold, unless a hold that it yields to has one of them.

        Other processes must see them at once, so they are not held back if the file exists.
        """
        changes = _Changes(offers=dict(offers), holds={hold.holder: hold})
        if self._is_unmade:
            self._change(changes)
            return True
        with self._database.writing() as connection:
            others = _as_holds(verified(connection.execute(_HOLDS)))
            if any(yields_to(other) and other.rows.keys() & hold.rows.keys() for other in others):
                return False
            _insert(connection, changes)
        return True

    def withdraw(self, keys: Iterable[str]) -> None:
        """Forget that these rows were asked about."""
        self._change(_Changes(offers=dict.fromkeys(keys, "")))

    def release(self, holders: Iterable[str]) -> None:
        self._change(_Changes(holds={holder: Hold(holder, {}, 0) for holder in holders}))

    def frame(self, name: str) -> bytes:
        """What `keep_frame` was given under this name, which the settings vouch for."""
        if self._held and name in self._held.frames:
            return self._held.frames[name]
        with self._database.reading() as (connection, _):
            query = "SELECT parquet, checksum FROM frames WHERE name = ? ORDER BY position"
            parts = connection.execute(query, [name]).fetchall()
            content = b"".join(part for part, _ in parts if isinstance(part, bytes))
            if {crc for _, crc in parts} != {zlib.crc32(content)}:
                raise DamageError
        return content

    def keep_frame(self, name: str, parquet: bytes) -> None:
        """Add or replace a frame. No bytes delete it."""
        self._change(_Changes(frames={name: parquet}))

    def remember(self, settings: Mapping[str, Any], *, are_new: bool = False) -> None:
        """If they `are_new`, saving fails where another process has been quicker with one of these names."""
        self._change(_Changes(settings=dict(settings), new_settings=set(settings if are_new else ())))

    def keep(self, rows: Iterable[KeptRow]) -> None:
        """Add or replace kept rows."""
        self._change(_Changes(kept_rows={row.key: row for row in rows}))

    def append(self, entries: Iterable[Entry], action: str | None = None, rows: Iterable[KeptRow] = ()) -> None:
        """Save all of the entries and their rows, or none. An `action` that is in the log already adds no entry."""
        action = action or secrets.token_hex(8)
        time = time_now()
        stamped = [entry._replace(action=action, time=time) for entry in entries]
        self._change(_Changes(actions={action: stamped}, kept_rows={row.key: row for row in rows}))

    def _change(self, changes: _Changes) -> None:
        if self._held is not None:
            self._held.extend(changes)
        elif changes.are_the_users:
            self._write(changes)
        else:
            with suppress(StoreError):
                self._write(changes)

    def _write(self, changes: _Changes) -> None:
        with self._database.writing() as connection:
            taken = connection.execute("SELECT name FROM settings WHERE value != 'null'").fetchall()
            if any(name in changes.new_settings for (name,) in taken):
                raise StoreError(f"nothing was saved to {self.path}, which has gained a batch meanwhile; try again")
            _insert(connection, changes)
        self._is_outdated = False

    def _select(self, query: str, *, is_checked: bool = False) -> list[tuple]:
        """The result of a query on a table that format 1 lacks. If `is_checked`, its last column is a checksum."""
        if self._is_unmade:
            return []
        with self._database.reading() as (connection, version):
            if version < 2:
                return []
            rows = connection.execute(query)
            return list(verified(rows) if is_checked else rows)

    def _stored_settings(self) -> dict[str, Any]:
        with self._database.reading() as (connection, version):
            if not version:
                return {}
            self._is_outdated = version < FORMAT_VERSION
            if version > 1:
                _check_settings(connection)
            try:
                return {name: json.loads(text) for name, text in connection.execute("SELECT name, value FROM settings")}
            except (ValueError, TypeError):
                raise DamageError from None

    def _stored_entries(self, after: int) -> list[Entry]:
        if self._is_unmade:
            return []
        with self._database.reading() as (connection, version):
            if not version:
                return []
            if not after:
                _check_structure(connection, "log")
            if not after and version > 1:
                _check_structure(connection, "settings")
                _check_structure(connection, "offers")
            source = "FROM log WHERE position > ? ORDER BY position"
            rows: Iterable[tuple]
            if version == 1:
                rows = connection.execute(f"SELECT {LOG_COLUMNS[1]} {source}", [after])
            else:
                rows = verified(connection.execute(f"SELECT {LOG_COLUMNS[2]}, checksum {source}", [after]))
            entries = [Entry._make(row[1:]) for row in rows]
            if version > 1 and after + len(entries) != _sealed(connection, "n_entries"):
                raise DamageError
        self._n_stored = after + len(entries)
        return entries

    def _stored_kept_rows(self, keys: Collection[str] | None) -> dict[str, KeptRow]:
        if self._is_unmade:
            return {}
        with self._database.reading() as (connection, version):
            if version < 2:
                return {}
            query = f"SELECT {', '.join(KeptRow._fields)}, checksum FROM kept_rows"
            if keys is None:
                _check_structure(connection, "kept_rows")
                rows = connection.execute(query).fetchall()
                if len(rows) != _sealed(connection, "n_kept_rows"):
                    raise DamageError
            else:
                rows = [row for key in keys for row in connection.execute(f"{query} WHERE key = ?", [key])]
            return {row[0]: KeptRow(*row) for row in verified(rows)}


def _insert(connection: sqlite3.Connection, changes: _Changes) -> None:
    if changes.settings:
        _check_settings(connection)  # or else the new checksum would vouch for damage
        settings = [(name, json.dumps(value)) for name, value in changes.settings.items()]
        connection.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", settings)
        connection.execute("UPDATE seal SET settings = ?", [settings_checksum(connection)])
    offers = ((key, offer, checksum(key, offer)) for key, offer in changes.offers.items())
    connection.executemany("INSERT OR REPLACE INTO offers (key, offer, checksum) VALUES (?, ?, ?)", offers)
    withdrawn = [[key] for key, offer in changes.offers.items() if not offer]
    connection.executemany("DELETE FROM offers WHERE key = ?", withdrawn)
    for action, entries in changes.actions.items():
        if not connection.execute("SELECT 1 FROM log WHERE action = ?", [action]).fetchone():
            _insert_entries(connection, entries)
    for hold in changes.holds.values():
        _insert_hold(connection, hold)
    for name, parquet in changes.frames.items():
        _insert_frame(connection, name, parquet)
    _insert_kept_rows(connection, changes.kept_rows)


def _insert_hold(connection: sqlite3.Connection, hold: Hold) -> None:
    """Holds that have run out are deleted on the way."""
    line = (hold.holder, json.dumps(hold.rows), hold.until)
    connection.execute("INSERT OR REPLACE INTO holds VALUES (?, ?, ?, ?)", [*line, checksum(*line)])
    connection.execute("DELETE FROM holds WHERE until < ?", [datetime.now(UTC).timestamp()])


def _as_holds(lines: Iterable[tuple]) -> list[Hold]:
    return [Hold(holder, json.loads(rows), until) for holder, rows, until in lines]


def _insert_frame(connection: sqlite3.Connection, name: str, parquet: bytes) -> None:
    connection.execute("DELETE FROM frames WHERE name = ?", [name])
    crc = zlib.crc32(parquet)
    parts = ((name, crc, parquet[start : start + BLOB_BYTES]) for start in range(0, len(parquet), BLOB_BYTES))
    connection.executemany("INSERT INTO frames (name, checksum, parquet) VALUES (?, ?, ?)", parts)


def _insert_entries(connection: sqlite3.Connection, entries: list[Entry]) -> None:
    first = _sealed(connection, "n_entries") + 1
    rows = ((position, *entry, checksum(position, *entry)) for position, entry in enumerate(entries, first))
    marks = ", ".join(["?"] * (len(Entry._fields) + 2))
    connection.executemany(f"INSERT INTO log ({LOG_COLUMNS[2]}, checksum) VALUES ({marks})", rows)
    connection.execute("UPDATE seal SET n_entries = n_entries + ?", [len(entries)])
    connection.executemany("DELETE FROM offers WHERE key = ?", ([entry.key] for entry in entries if entry.offer))


def _insert_kept_rows(connection: sqlite3.Connection, rows: Mapping[str, KeptRow]) -> None:
    n_replaced = connection.executemany("DELETE FROM kept_rows WHERE key = ?", ([key] for key in rows)).rowcount
    marks = ", ".join(["?"] * (len(KeptRow._fields) + 1))
    connection.executemany(f"INSERT INTO kept_rows VALUES ({marks})", ((*row, checksum(*row)) for row in rows.values()))
    connection.execute("UPDATE seal SET n_kept_rows = n_kept_rows + ?", [len(rows) - n_replaced])


def _check_structure(connection: sqlite3.Connection, table: str) -> None:
    if connection.execute(f"PRAGMA integrity_check({table})").fetchone() != ("ok",):
        raise DamageError


def _check_settings(connection: sqlite3.Connection) -> None:
    if settings_checksum(connection) != _sealed(connection, "settings"):
        raise DamageError


def _sealed(connection: sqlite3.Connection, name: str) -> int:
    """A figure from the seal, which shows that nothing is missing."""
    match connection.execute(f"SELECT {name} FROM seal").fetchall():
        case [(int(figure),)]:
            return figure
    raise DamageError
