"""What a project holds: an append-only log of answers, the answered rows' cells, open questions, and options."""

import getpass
import json
import os
import secrets
import sqlite3
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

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

__all__ = ["SUFFIX", "TIME_FORMAT", "Entry", "KeptRow", "Store", "StoreError", "project_path"]

SUFFIX = ".rarefind"
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
USER_SETTINGS = ("reading", "roles")  # the others can be worked out again


class Entry(NamedTuple):
    """One line of the log. The entries of one `action` are saved, and undone, together.

    ======  =========================================================================================
    kind    meaning
    ======  =========================================================================================
    label   the row `key` is of the class `label`; `value` is the key that the row had before a change
    skip    the row `key` is left without a class; `value` as above
    forget  the row `key` is unanswered again
    rename  the class `label` becomes, or joins, the class `value`
    mark    the class `label` is `value`, "normal" or "interest"; without a label, every class is
    undo    the action `value` no longer counts
    ======  =========================================================================================

    `row` (from 1) and `id` are the row's at the time. Only format 1 wrote `content_key` and `sketch`.
    `offer` is the question that the row first answered, as `offers.py` writes it.
    """

    kind: str
    label: str | None = None
    value: str | None = None
    note: str | None = None
    key: str | None = None
    row: int | None = None
    id: str | None = None
    content_key: str | None = None
    sketch: str | None = None
    action: str = ""
    time: str = ""
    batch: int = 1
    author: str | None = None
    offer: str | None = None


class KeptRow(NamedTuple):
    """An answered row's cells, and what the last search for it found."""

    key: str
    cells: str | None = None  # a JSON object of text and nulls; none for a row that has not been seen since format 1
    id_column: str | None = None
    is_whole: int = 0  # whether the row had no other cells, as of an ignored column
    found_key: str | None = None  # its key then or, without `found_row`, a digest of the table that lacked it
    found_row: int | None = None  # from 1
    is_edited: int = 0


@dataclass
class _Changes:
    settings: dict[str, Any] = field(default_factory=dict)
    actions: dict[str, list[Entry]] = field(default_factory=dict)
    kept_rows: dict[str, KeptRow] = field(default_factory=dict)
    offers: dict[str, str] = field(default_factory=dict)
    needs_offers: bool = False

    @property
    def are_the_users(self) -> bool:
        """Whether anything would be lost without them. The rest only saves later work."""
        return bool(self.actions) or self.needs_offers or any(name in self.settings for name in USER_SETTINGS)


def project_path(table: Path, given: Path | None = None) -> Path:
    """Where a table's labels live. Every path to one table, links included, gives the same file."""
    return given or Path(f"{os.path.realpath(table)}{SUFFIX}")


class Store:
    """One project file. Whatever is read from it has been checked against its checksum."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._database = ProjectDatabase(path)
        self._author = _login_name()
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
        self._held = _Changes()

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
        elif changes.settings or changes.kept_rows or changes.offers or self._is_outdated:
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

    def keep_offers(self, offers: Mapping[str, str], *, are_needed: bool) -> None:
        """Add or replace offers, by key. Unless they are needed, a project that cannot be written goes without."""
        self._change(_Changes(offers=dict(offers), needs_offers=are_needed))

    def remember(self, settings: Mapping[str, Any]) -> None:
        self._change(_Changes(settings=dict(settings)))

    def keep(self, rows: Iterable[KeptRow]) -> None:
        """Add or replace kept rows."""
        self._change(_Changes(kept_rows={row.key: row for row in rows}))

    def append(self, entries: Iterable[Entry], action: str | None = None, rows: Iterable[KeptRow] = ()) -> None:
        """Save all of the entries and their rows, or none. An `action` that is in the log already adds no entry."""
        action = action or secrets.token_hex(8)
        time = datetime.now(UTC).strftime(TIME_FORMAT)
        stamped = [entry._replace(action=action, time=time, author=self._author) for entry in entries]
        self._change(_Changes(actions={action: stamped}, kept_rows={row.key: row for row in rows}))

    def _change(self, changes: _Changes) -> None:
        if self._held is not None:
            self._held.settings |= changes.settings
            self._held.kept_rows |= changes.kept_rows
            self._held.offers |= changes.offers
            self._held.needs_offers |= changes.needs_offers
            for action, entries in changes.actions.items():
                self._held.actions.setdefault(action, entries)
        elif changes.are_the_users:
            self._write(changes)
        else:
            with suppress(StoreError):
                self._write(changes)

    def _write(self, changes: _Changes) -> None:
        with self._database.writing() as connection:
            if changes.settings:
                _check_settings(connection)  # or else the new checksum would vouch for damage
                settings = [(name, json.dumps(value)) for name, value in changes.settings.items()]
                connection.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", settings)
                connection.execute("UPDATE seal SET settings = ?", [settings_checksum(connection)])
            offers = ((key, offer, checksum(key, offer)) for key, offer in changes.offers.items())
            connection.executemany("INSERT OR REPLACE INTO offers (key, offer, checksum) VALUES (?, ?, ?)", offers)
            for action, entries in changes.actions.items():
                if not connection.execute("SELECT 1 FROM log WHERE action = ?", [action]).fetchone():
                    _insert_entries(connection, entries)
            _insert_kept_rows(connection, changes.kept_rows)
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


def _login_name() -> str | None:
    try:
        return getpass.getuser().encode(errors="replace").decode()
    except (KeyError, OSError, ImportError):  # a container's user may have no name
        return None
