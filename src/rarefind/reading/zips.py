"""A file inside a zip archive."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO

from rarefind.errors import InputError
from rarefind.reading.choosing import chosen_table
from rarefind.reading.file import File

ZIP = b"PK\x03\x04"
WORKBOOK_MEMBERS = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}  # of xlsx and ods


@dataclass
class ZipMember(File):
    member: str = ""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as stream:
                yield stream
        except zipfile.BadZipFile as error:
            raise OSError(str(error)) from error
        except RuntimeError as error:
            raise InputError(f"{self.path} has a password, or is packed in an unusual way; unzip it first") from error

    @property
    def suffixes(self) -> set[str]:
        return set(PurePosixPath(self.member.lower()).suffixes)


def members_of(file: File) -> list[str]:
    """The files in a zip archive, without the hidden ones that macOS adds. Any other file has none."""
    if not file.head.startswith(ZIP):
        return []
    try:
        with zipfile.ZipFile(file.path) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, ValueError, RuntimeError):
        return []  # left for `Workbook` to refuse
    return [name for name in names if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")]


def is_npz(members: list[str]) -> bool:
    return bool(members) and all(name.endswith(".npy") for name in members)


def unzipped(file: File) -> File:
    """The table in a zip archive. Any other file, also one of a format that is zipped by nature, is itself."""
    members = members_of(file)
    if not members or WORKBOOK_MEMBERS & set(members) or is_npz(members):
        return file
    return ZipMember(file.path, file.options, member=chosen_table(members, file))
