"""A file to read, compressed or not, as bytes or as text."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

import polars as pl
from xopen import xopen

from rarefind.errors import InputError, option
from rarefind.reading.notes import Notes, shown
from rarefind.reading.options import ReadOptions

HEAD_BYTES = 2**13  # enough lines to tell a dialect by; that takes about 30 ms, and grows with the sample
LONGEST_LINE = 2**26  # bytes; a row of 20,000 long numbers is a hundredth of this
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # offered more, charset-normalizer takes "São" for Polish or Chinese
_FOREIGN_WORD = r"([[:alpha:]]*(?:[[:^ascii:]][[:alpha:]]*)+)"


@dataclass
class File:
    """A path, which may be a folder's, with what the user said about it."""

    path: Path
    options: ReadOptions

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        # Opened by its descriptor, the file has no name, so its content decides the compression.
        with self.path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as nameless:
            try:
                with xopen(nameless, "rb", threads=0) as stream:
                    yield stream
            except (OSError, ValueError, MemoryError):
                raise
            except Exception as error:  # each decompressor has an error of its own, and they share no other base
                raise OSError(str(error)) from error

    @property
    def suffixes(self) -> set[str]:
        """All parts of the name's ending, in small letters. They count only where the content leaves a doubt."""
        return set(Path(self.path.name.lower()).suffixes)

    @cached_property
    def head(self) -> bytes:
        """The first bytes, decompressed. A folder has none."""
        if self.path.is_dir():
            return b""
        with self.open() as stream:
            return stream.read(HEAD_BYTES)

    @cached_property
    def first_lines(self) -> str:
        return next(self.blocks([HEAD_BYTES], Notes()), b"").decode()

    def blocks(self, sizes: Iterable[int], notes: Notes) -> Iterator[bytes]:
        """The text as UTF-8, in runs of whole lines of about these sizes. Line ends stay as written."""
        rest = b""
        for data in self.as_utf8(sizes, notes):
            # A CR at the very end may be the first half of CR LF.
            end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
            if end:
                yield b"".join([rest, memoryview(data)[:end]])
                rest = data[end:]
            else:
                rest += data
            if len(rest) > LONGEST_LINE:
                raise InputError(f"{self.path} has a line longer than the limit of {LONGEST_LINE:,} bytes")
        if rest:
            yield rest

    def as_utf8(self, sizes: Iterable[int], notes: Notes) -> Iterator[bytes]:
        """The text in pieces. ASCII is UTF-8 already, so the encoding is settled by the first piece that needs one."""
        encoding = self.options.encoding
        decoder = None
        with self.open() as stream:
            for size in sizes:
                data = _read_whole_characters(stream, size)
                if encoding is None and not data.isascii():
                    encoding = self._encoding_of(data, notes)
                if encoding is None:
                    yield data
                elif decoder is None:
                    decoder = codecs.getincrementaldecoder(encoding)()
                    yield decoder.decode(data).encode().removeprefix(codecs.BOM_UTF8)
                else:
                    yield decoder.decode(data, final=not data).encode()
                if not data:
                    return

    def _encoding_of(self, data: bytes, notes: Notes) -> str:
        from charset_normalizer import from_bytes

        # With no samples to judge (chunk_size=0), the first encoding that fits wins. With any, a lone "ü" in UTF-8
        # can look messier than "Ã¼": 13 of 160 small UTF-8 tables were misread with the default samples.
        match = from_bytes(data, steps=1, chunk_size=0, cp_isolation=ENCODINGS, preemptive_behaviour=False).best()
        if match is None:
            raise InputError(f"{self.path} is not text in UTF-8, UTF-16 or Windows-1252; set {option('encoding')}")
        if match.encoding == "cp1252":
            word = pl.Series([str(match)]).str.extract(_FOREIGN_WORD).item()
            notes.set_aside.append(
                f"read the text as Windows-1252, as in {shown([word])}; "
                f"if those letters are wrong, set {option('encoding')} to another, such as cp1251 or cp932"
            )
        return match.encoding


def _read_whole_characters(stream: IO[bytes], size: int) -> bytes:
    """No character of UTF-8 or UTF-16 goes on past two ASCII bytes that end at an even place."""
    parts = [stream.read(size + size % 2)]
    while not parts[-1][-2:].isascii() and len(parts) < LONGEST_LINE // 64:
        parts.append(stream.read(2))
    return b"".join(parts)
