"""Write a file whole or not at all."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

from rarefind.errors import InputError

# These name a descriptor that is open already, even where the shell has pointed it at a regular file.
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/self)/fd/[0-9]+")

# A project is an SQLite database, whose header has four bytes for the application (sqlite.org/fileformat.html).
PROJECT_APPLICATION = b"rare"
_SQLITE_START = b"SQLite format 3\0"
_SQLITE_APPLICATION = slice(68, 72)


def has_project_header(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(_SQLITE_APPLICATION.stop)
    return header.startswith(_SQLITE_START) and header[_SQLITE_APPLICATION] == PROJECT_APPLICATION


def check_replaceable(path: Path) -> None:
    """Refuse a folder, and a project, which holds the only copy of its labels."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file")
    if has_project_header(path):
        raise InputError(f"{path} is a project, and holds labels; choose another name for the output")


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe, a device or an open descriptor, which can be written to but not replaced."""
    if _DESCRIPTOR.fullmatch(str(path)):
        return True
    return path.exists() and not path.is_file() and not path.is_dir()


@contextmanager
def atomic_writer(path: str | Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once the block succeeds. A private file is readable by its owner alone.

    A stream is written to as the block runs.
    """
    if is_stream(Path(path)):
        with _opened(Path(path), "ab", private=private, shown_as=path) as stream:
            yield stream
        return
    check_replaceable(Path(path))
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    handle = _opened(draft, "xb", private=private, shown_as=path)
    try:
        with handle:
            if target.exists() and not private:
                shutil.copymode(target, draft)
            yield handle
            handle.flush()
            os.fsync(handle.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _opened(path: Path, mode: Literal["ab", "xb"], *, private: bool, shown_as: str | Path) -> BinaryIO:
    permissions = 0o600 if private else 0o666
    try:
        return open(path, mode, opener=lambda name, flags: os.open(name, flags, permissions))
    except OSError as error:
        raise InputError(f"cannot write {shown_as}: {error.strerror}") from error
