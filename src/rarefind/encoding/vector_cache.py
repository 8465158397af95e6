"""Keep texts' embeddings, so that each distinct text goes through the model once.

A process has a temporary store, which its discoveries and detectors share, and a project has a file. Both are SQLite
tables from a digest of the model and the text to the vector. Vectors are rounded to half precision whether they are
kept or not, so a result never depends on what a cache held.
"""

import atexit
import hashlib
import os
import sqlite3
import threading
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from rarefind.compute.blocks import map_blocks
from rarefind.encoding.text_model import TextModel

APPLICATION = int.from_bytes(b"rfvc")  # in the SQLite header; a database without it is not ours to write to
KEY_BYTES = 16
BLOCK_TEXTS = 32  # well under a second unless they are pages long, so an interrupt is heard soon
SAVED_TOGETHER = 2048  # texts, a few seconds' work
MOST_TEMPORARY = 1_000_000  # vectors, some 800 MB of disk; then the oldest go, so that a service can run for ever


class _Store:
    def __init__(self, path: Path | None) -> None:
        self._is_temporary = path is None
        self._lock = threading.Lock()
        if path is not None and not path.exists():
            path.touch(mode=0o600)  # an embedding gives away much of its text
        # SQLite keeps a database without a name in memory, and spills it to a private file that it has already deleted.
        self._database = sqlite3.connect(path or "", check_same_thread=False)
        try:
            self._prepare()
        except sqlite3.Error:
            self.close()
            raise

    def _prepare(self) -> None:
        [application] = self._database.execute("PRAGMA application_id").fetchone()
        [n_tables] = self._database.execute("SELECT count(*) FROM sqlite_master").fetchone()
        if application != APPLICATION:
            if n_tables:
                raise sqlite3.DatabaseError("it is another database")
            self._database.execute(f"PRAGMA application_id = {APPLICATION}")
        self._database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB)")

    def read(self, keys: list[bytes], rows: list[int], into: np.ndarray) -> list[int]:
        """Fill those of the rows that are here, and return the others."""
        missing = []
        with self._lock, self._database:
            self._database.execute("BEGIN")  # one lock on the file for all
            for row in rows:
                found = self._database.execute("SELECT vector FROM vectors WHERE key = ?", (keys[row],)).fetchone()
                if found is not None and isinstance(found[0], bytes) and len(found[0]) == into[row].nbytes:
                    into[row] = np.frombuffer(found[0], into.dtype)
                else:
                    missing.append(row)
        return missing

    def write(self, keys: list[bytes], rows: list[int], vectors: np.ndarray) -> None:
        with self._lock, self._database:
            pairs = ((keys[row], vectors[row].tobytes()) for row in rows)
            self._database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", pairs)
            if self._is_temporary:
                forget = "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?"
                self._database.execute(forget, (MOST_TEMPORARY,))

    def close(self) -> None:
        self._database.close()


def cached_vectors(model: TextModel, texts: list[str], path: Path | None) -> np.ndarray:
    """The model's vector for each text. What is embedded before an interrupt is kept in the file at `path`."""
    prefix = "".join(sorted(model.files.values()))
    keys = [hashlib.sha256((prefix + text).encode()).digest()[:KEY_BYTES] for text in texts]
    vectors = np.empty((len(texts), model.width), "<f2")
    temporary = _temporary_store(os.getpid())
    rows = list(range(len(texts)))
    unsaved = rows
    if path is not None:
        with _unless_broken(path), closing(_Store(path)) as store:
            unsaved = store.read(keys, rows, vectors)
        temporary.write(keys, sorted(set(rows).difference(unsaved)), vectors)
    missing = temporary.read(keys, unsaved, vectors)
    done = sorted(set(unsaved).difference(missing))

    def save() -> None:
        temporary.write(keys, done, vectors)
        if path is not None and done:
            with _unless_broken(path), closing(_Store(path)) as store:
                store.write(keys, done, vectors)
        done.clear()

    wanted = [texts[row] for row in missing]
    description = "Embedding texts" if len(wanted) > BLOCK_TEXTS else None
    try:
        for block, embedded in map_blocks(
            _embed, model, wanted, n_items=len(wanted), block_size=BLOCK_TEXTS, description=description, local=True
        ):
            vectors[missing[block]] = embedded
            done.extend(missing[block])
            if len(done) >= SAVED_TOGETHER:
                save()
    finally:
        save()
    return vectors.astype(np.float32)


def _embed(model: TextModel, texts: list[str], start: int, stop: int) -> np.ndarray:
    return np.array([model.vector(text) for text in texts[start:stop]])


@cache
def _temporary_store(process: int) -> _Store:
    """One for each process, since a connection must not cross a fork."""
    store = _Store(None)
    atexit.register(store.close)
    return store


@contextmanager
def _unless_broken(path: Path) -> Iterator[None]:
    """A cache that cannot be used costs time, and nothing else."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        warnings.warn(f"cannot keep the embeddings in {path} ({error}); move or delete that file", stacklevel=2)
