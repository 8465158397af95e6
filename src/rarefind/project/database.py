"""The project file as an SQLite database: its schema and formats, transactions, checksums and errors."""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from urllib.parse import quote

from rarefind.errors import InputError, option
from rarefind.files import PROJECT_APPLICATION

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(PROJECT_APPLICATION)
LOCK_SECONDS = 30  # a writer holds the lock for milliseconds, so only another program can make us wait this long

# The log's columns in format 1, and the values that its entries have in the columns that format 2 adds.
LOG_COLUMNS_1 = "position, kind, label, value, note, key, row, id, content_key, sketch, action, time"
LOG_COLUMNS = {1: f"{LOG_COLUMNS_1}, 1, NULL, NULL, NULL", 2: f"{LOG_COLUMNS_1}, batch, author, offer, holder"}

_NO_UPDATE = "CREATE TRIGGER no_update BEFORE UPDATE ON log BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END"
# The statements that lead to each format from the one before. A new file goes through them all.
_STEPS = {
    1: (
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        """CREATE TABLE log (
            position INTEGER PRIMARY KEY, kind TEXT NOT NULL, label TEXT, value TEXT, note TEXT,
            key TEXT, row INTEGER, id TEXT, content_key TEXT, sketch TEXT, action TEXT NOT NULL, time TEXT NOT NULL)""",
        "CREATE INDEX log_by_action ON log (action)",
        _NO_UPDATE,
        "CREATE TRIGGER no_delete BEFORE DELETE ON log BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END",
        f"PRAGMA application_id = {APPLICATION_ID}",
    ),
    2: (
        "ALTER TABLE log ADD COLUMN batch INTEGER",
        "ALTER TABLE log ADD COLUMN author TEXT",
        "ALTER TABLE log ADD COLUMN offer TEXT",
        "ALTER TABLE log ADD COLUMN holder TEXT",
        "ALTER TABLE log ADD COLUMN checksum INTEGER",
        "DROP TRIGGER no_update",
        f"UPDATE log SET batch = 1, checksum = checksum({LOG_COLUMNS[1]})",
        _NO_UPDATE,
        """CREATE TABLE kept_rows (
            key TEXT PRIMARY KEY, cells TEXT, id_column TEXT, is_whole INTEGER NOT NULL,
            found_key TEXT, found_row INTEGER, is_edited INTEGER NOT NULL, standings TEXT,
            checksum INTEGER NOT NULL)""",
        """INSERT INTO kept_rows SELECT DISTINCT key, NULL, NULL, 0, NULL, NULL, 0, NULL,
            checksum(key, NULL, NULL, 0, NULL, NULL, 0, NULL) FROM log WHERE kind IN ('label', 'skip')""",
        "CREATE INDEX rows_without_cells ON kept_rows (key) WHERE cells IS NULL",
        """CREATE TABLE offers (
            position INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, offer TEXT NOT NULL, checksum INTEGER NOT NULL)""",
        """CREATE TABLE holds (
            holder TEXT PRIMARY KEY, rows TEXT NOT NULL, until INTEGER NOT NULL, checksum INTEGER NOT NULL)""",
        """CREATE TABLE frames (
            position INTEGER PRIMARY KEY, name TEXT NOT NULL, checksum INTEGER NOT NULL, parquet BLOB NOT NULL)""",
        "CREATE TABLE seal (n_entries INTEGER NOT NULL, n_kept_rows INTEGER NOT NULL, settings INTEGER NOT NULL)",
    ),
}


class StoreError(InputError):
    """The project file could not be read or written. What it held before is untouched."""


class DamageError(sqlite3.DatabaseError):
    """A checksum or a count is wrong. It is reported like the damage that SQLite finds itself."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


def checksum(*values: object) -> int:
    """The CRC-32 of some text, integers and nulls, which any change to one stretch of four bytes alters."""
    return zlib.crc32(ascii(values).encode())


def verified(rows: Iterable[tuple]) -> Iterator[tuple]:
    """Each row without its last value, which is the checksum of the others."""
    for row in rows:
        values = row[:-1]
        if checksum(*values) != row[-1]:
            raise DamageError
        yield values


def settings_checksum(connection: sqlite3.Connection) -> int:
    return checksum(*connection.execute("SELECT name, value FROM settings ORDER BY name"))


def sqlite_uri(path: PurePath) -> str:
    """SQLite takes no host in a URI, so the server of a Windows share goes into the path (sqlite.org/uri.html)."""
    name = path.as_posix()
    if not name.startswith("/"):
        name = f"/{name}"
    return f"file://{quote(os.fsencode(name), safe='/:')}?mode=rw"


class ProjectDatabase:
    """One file, which any number of threads and processes may share.

    Each transaction opens the file anew. A connection kept open would go on confirming answers into a deleted file.
    """

    def __init__(self, path: Path) -> None:
        self._name = path
        self._path = Path(os.path.realpath(path))

    def create(self) -> None:
        """Make the file unless it is there, readable by its owner alone."""
        try:
            os.close(os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except FileExistsError:
            return
        except OSError as error:
            raise self._cannot_create(error.strerror) from error

    def check_folder(self) -> None:
        """Fail now if `create` is bound to."""
        if not self._path.parent.is_dir():
            raise self._cannot_create("there is no such folder")
        if not os.access(self._path.parent, os.W_OK):
            raise self._cannot_create("its folder is read-only")

    @contextmanager
    def reading(self) -> Iterator[tuple[sqlite3.Connection, int]]:
        """Yields the connection and the file's format, which is 0 while the file is empty."""
        with self._connection(f"cannot read the project {self._name}") as connection:
            connection.execute("BEGIN")
            yield connection, self._version(connection)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which first brings the file to today's format. A kill leaves the file as it was."""
        with self._connection(f"nothing was saved to the project {self._name}") as connection:
            # The rollback journal, unlike WAL, leaves one file that is safe to copy and works on network drives.
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("PRAGMA fullfsync = ON")
            connection.execute("PRAGMA secure_delete = ON")  # the cells of a column that is ignored later
            connection.execute("BEGIN IMMEDIATE")
            version = self._version(connection)
            if version < FORMAT_VERSION:
                self._migrate(connection, version)
            yield connection
            connection.execute("COMMIT")

    def _migrate(self, connection: sqlite3.Connection, version: int) -> None:
        with suppress(OSError):  # some file systems have no modes, and only its owner can change a file's
            self._path.chmod(self._path.stat().st_mode & 0o700)
        connection.create_function("checksum", -1, checksum)
        for step in range(version + 1, FORMAT_VERSION + 1):
            for statement in _STEPS[step]:
                connection.execute(statement)
        connection.execute(
            "INSERT INTO seal SELECT count(*), (SELECT count(*) FROM kept_rows), ? FROM log",
            [settings_checksum(connection)],
        )
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def _connection(self, failure: str) -> Iterator[sqlite3.Connection]:
        if self._path.is_dir():
            raise StoreError(f"{failure}: it is a folder; name a file with {option('project')}")
        try:
            connection = sqlite3.connect(sqlite_uri(self._path), timeout=LOCK_SECONDS, uri=True, isolation_level=None)
            with closing(connection):
                yield connection
        except (sqlite3.Error, UnicodeDecodeError) as error:
            # Text that cannot be decoded, and a table or column that is missing, have no code of their own.
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            raise StoreError(f"{failure}: {_way_out(code) or error}") from error

    def _version(self, connection: sqlite3.Connection) -> int:
        application, version = connection.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
        names = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        if not (application or names):
            return 0
        if application != APPLICATION_ID:
            raise StoreError(f"cannot use {self._name}: {_way_out(sqlite3.SQLITE_NOTADB)}")
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{self._name} has project format {version}, and this rarefind reads up to {FORMAT_VERSION}; "
                "upgrade rarefind"
            )
        if version < 1 or (version == 1 and "seal" in names):
            raise DamageError
        return version

    def _cannot_create(self, cause: str | None) -> StoreError:
        return StoreError(
            f"cannot create the project {self._name}: {cause}; choose another place with {option('project')}"
        )


def _way_out(code: int) -> str | None:
    project = option("project")
    damaged = "it is damaged; restore a copy, or start a new project and import an earlier export into it"
    return {
        sqlite3.SQLITE_FULL: "the disk is full; free some space and try again",
        sqlite3.SQLITE_IOERR: "the disk refused; check that it is connected and is not full, and try again",
        sqlite3.SQLITE_BUSY: "another program has it locked; close that program and try again",
        sqlite3.SQLITE_READONLY: f"it or its folder is read-only; copy it to a folder of yours, and give {project}",
        sqlite3.SQLITE_CANTOPEN: "it was moved or deleted, or its disk is full or closed to you; check, and try again",
        sqlite3.SQLITE_NOTADB: f"it is not a rarefind project; name another file with {project}",
        sqlite3.SQLITE_CORRUPT: damaged,
        sqlite3.SQLITE_ERROR: damaged,
    }.get(code)
