"""Open a file, compressed or not, as bytes or as text."""

import bz2
import codecs
import gzip
import io
import lzma
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import IO, Any

from rarefind.errors import InputError

SAMPLE_BYTES = 2**20
LONGEST_LINE = 2**26

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh91AY": bz2.open, b"\xfd7zXZ": lzma.open}


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        start = file.read(8)
    return next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), open)(path, "rb")


@dataclass
class TextFile:
    path: Path
    encoding: str

    @classmethod
    def sniff(cls, path: Path, encoding: str | None) -> "TextFile":
        if encoding is None:
            from charset_normalizer import from_bytes

            # The library's own ranking takes a lone "ü" in UTF-8 for "Ã¼", so ours decides among what it accepts.
            matches = from_bytes(_telling_bytes(path), cp_isolation=_ENCODINGS, threshold=1.0)
            possible = [name for match in matches for name in match.could_be_from_charset]
            if not possible:
                raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; name it with --encoding")
            encoding = min(possible, key=_ENCODINGS.index)
        try:
            "".encode(encoding)
        except LookupError:
            raise InputError(f'there is no encoding "{encoding}"; examples are utf-8, utf-16 and cp1250') from None
        return cls(path, "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)

    def open(self) -> IO[str]:
        return io.TextIOWrapper(open_bytes(self.path), self.encoding)

    def blocks(self, sizes: Iterable[int], *, skip_lines: int = 0) -> Iterator[str]:
        """The text in runs of whole lines, with every kind of line end as "\\n"."""
        with self.open() as stream:
            for _ in islice(stream, skip_lines):
                pass
            for block in takewhile(bool, map(stream.read, sizes)):
                if len(rest := stream.readline(LONGEST_LINE)) == LONGEST_LINE:
                    raise InputError(f"{self.path} has a line longer than the limit of {LONGEST_LINE:,} characters")
                yield block + rest


def _telling_bytes(path: Path) -> bytes:
    """The first stretch that is not plain ASCII, which reads the same in UTF-8 and in Windows-1252."""
    with open_bytes(path) as stream:
        while block := stream.read(SAMPLE_BYTES):
            if not block.isascii():
                return block if b"\0" in block else block + stream.readline(SAMPLE_BYTES)
    return b""
