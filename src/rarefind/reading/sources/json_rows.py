"""JSON objects as rows: one on each line, or all in one array, which an object may wrap."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rarefind.compute.memory import require_memory
from rarefind.errors import InputError
from rarefind.frames.convert import as_frame
from rarefind.frames.mixing import mix
from rarefind.limits import check_width
from rarefind.reading.choosing import chosen_table
from rarefind.reading.file import HEAD_BYTES, File
from rarefind.reading.notes import Notes
from rarefind.reading.source import ReadRequest, Source

BLOCK_BYTES = 2**21  # at most, since each row of a block gets a cell for every name in the block
DEEPEST = 32  # levels of nesting; polars' memory grows so fast with them that a few hundred end the process
MANY_CELLS = 2**25  # half a gigabyte as text, from which on a table that is nearly all gaps is refused
SPARSEST = 0.01  # the share of filled cells below which field names are taken to be data
SAMPLED_BYTES = 1_024  # in a stretch, which holds some dozens of names
SAMPLED_ONE_IN = 8  # stretches; counting the names in all of them makes reading a fifth slower
PYTHON_GROWTH = 10  # memory for each byte of JSON, as Python objects

_OBJECT = re.compile(rb'\s*\{\s*["}]')
_ARRAY = re.compile(rb'\s*\[\s*(\{\s*["}]|[\["]|\]\s*$)')


class JsonLines(Source):
    """polars parses each block: with Python's `json` alone, reading 100,000 orders took 3.6 times as long.

    `json` takes over where polars fails, since polars names no line, and takes neither NaN, which Python writes, nor a
    field that is a list in one row and not in another.
    """

    is_streamed = True

    @staticmethod
    def recognises(file: File) -> bool:
        return bool(_OBJECT.match(_start(file)))

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        path = self.file.path
        first_line = 1
        seen: dict[str, pl.DataType] = {}
        for block in self.file.blocks(repeat(min(request.chunk_bytes, BLOCK_BYTES)), request.notes):
            frame, n_lines = parsed_by_polars(block, path)
            if frame is None:
                lines = enumerate(block.splitlines(), first_line)
                frame = _frame_of([_parsed(text, path, line) for line, text in lines if text.strip()], path)
            first_line += n_lines
            frame = as_frame(frame)
            seen |= frame.schema
            yield _with_absent_fields(frame, seen, path)


class JsonDocument(Source):
    """One array of rows, or one object that holds it, as CloudTrail and most web services write."""

    is_streamed = True

    @staticmethod
    def recognises(file: File) -> bool:
        start = _start(file)
        if _ARRAY.match(start):
            return True
        return bool(_OBJECT.match(start)) and not _is_line_by_line(file)

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        path = self.file.path
        require_memory(PYTHON_GROWTH * path.stat().st_size, f"reading {path}", "save it as JSON Lines")
        text = b"".join(self.file.as_utf8(repeat(request.chunk_bytes), request.notes))
        document = _parsed(text, path, line=1)
        if isinstance(document, dict):
            document = self._unwrapped(document, request.notes)
        yield _frame_of(document, path)

    def _unwrapped(self, document: dict[str, Any], notes: Notes) -> list[Any]:
        fields = dict(_fields(document, self.file.path))
        lists = [name for name, value in fields.items() if value and isinstance(value, list)]
        tables = [name for name in lists if isinstance(fields[name][0], dict)]
        if not tables and _is_by_columns(document):
            raise InputError(
                f"{self.file.path} holds a table column by column, or as lists without names; "
                'write an object for each row, as pandas does with to_json(orient="records")'
            )
        if not tables:
            return [] if list(fields.values()) == [[]] else [document]
        name = chosen_table(tables, self.file)
        if len(fields) > 1:
            notes.set_aside.append(f'read the rows of the list "{name}", and left out the fields beside it')
        return fields[name]


def _start(file: File) -> bytes:
    """Not the first lines, since a whole document is often one line."""
    return next(file.as_utf8([HEAD_BYTES], Notes()))


def _is_line_by_line(file: File) -> bool:
    """Whether the first line holds a whole object, and more follows. A lone object is a row where the name says so."""
    seen = b""
    for piece in file.as_utf8(repeat(HEAD_BYTES), Notes()):
        seen = (seen[-HEAD_BYTES:] + piece).lstrip()
        first, _, rest = seen.partition(b"\n")
        if rest.strip():
            return first.rstrip().endswith(b"}") and not rest.lstrip().startswith((b",", b"]", b"}"))
    return bool({".jsonl", ".ndjson"} & file.suffixes)


def _fields(record: dict[str, Any], path: Path, prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    """The values that are not objects, by their dotted names. Unlike `flat`, it does not look into lists."""
    _check_depth([], depth, path)
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, path, f"{prefix}{name}.", depth + 1)
        else:
            yield prefix + name, value


def _is_by_columns(document: dict[str, Any]) -> bool:
    """Whether an object is one of the other layouts of a table that pandas and its like write."""
    values = list(document.values())
    if isinstance(document.get("data"), list) and "columns" in document:
        return True
    if len(values) > 1 and all(isinstance(value, list) for value in values):
        return len(set(map(len, values))) == 1
    return len(values) > 1 and all(isinstance(value, dict) and "".join(value).isdecimal() for value in values)


def _with_absent_fields(frame: pl.DataFrame, seen: dict[str, pl.DataType], path: Path) -> pl.DataFrame:
    """A field that earlier rows had is a gap in a block that lacks it."""
    if len(seen) == frame.width:
        return frame
    _check_shape(len(frame), len(seen), len(frame) * frame.width, path)
    present = frame.to_dict()
    gaps = pl.Series([None]).new_from_index(0, len(frame))
    return pl.DataFrame({name: present[name] if name in present else gaps.cast(dtype) for name, dtype in seen.items()})


def parsed_by_polars(block: bytes, path: Path) -> tuple[pl.DataFrame | None, int]:
    """The rows, or None if polars cannot be given them or fails; and the number of line ends."""
    codes = np.frombuffer(block, np.uint8)
    line_ends = np.flatnonzero(codes == ord("\n"))
    _check_field_names(block, len(line_ends), path)
    frame = None
    if not _is_deep(block, codes, line_ends):
        with suppress(pl.exceptions.PolarsError, OSError):
            # The line end rules out a compressed stream.
            frame = pl.read_ndjson(b"\n" + block, infer_schema_length=None)
    return frame, len(line_ends)


def _is_deep(block: bytes, codes: np.ndarray, line_ends: np.ndarray) -> bool:
    """Whether a line nests too deep. Only those with that many brackets are looked at."""
    openings = np.flatnonzero((codes == ord("{")) | (codes == ord("[")))
    bounds = np.concatenate([[0], line_ends, [len(codes)]])
    crowded = np.flatnonzero(np.diff(np.searchsorted(openings, bounds)) > DEEPEST)
    if not len(crowded):
        return False
    lines = pl.Series([block[bounds[i] : bounds[i + 1]] for i in crowded]).cast(pl.String)
    brackets = lines.str.replace_all(r'(?:"(?:[^"\\]|\\.)*"|[^"\[\]{}])+|"', "").str.join("").item()
    is_opening = np.isin(np.frombuffer(brackets.encode(), np.uint8), list(b"[{"))
    depths = np.cumsum(np.where(is_opening, 1, -1))
    return bool(depths.max(initial=0) - depths.min(initial=0) > DEEPEST)


def _check_field_names(block: bytes, n_rows: int, path: Path) -> None:
    """Count the names before polars takes time and memory for rows × names, in full only if a sample has many."""
    starts = range(0, len(block), SAMPLED_BYTES * SAMPLED_ONE_IN)
    n_sampled, _ = _count_names(b"".join(block[start : start + SAMPLED_BYTES] for start in starts))
    if n_sampled * SAMPLED_ONE_IN * n_rows > MANY_CELLS:
        _check_shape(n_rows, *_count_names(block), path)


def _count_names(block: bytes) -> tuple[int, int]:
    """How many different names, and how many in all. Each is told by its first, middle and last eight bytes."""
    padded = np.frombuffer(block + bytes(8), np.uint8)
    quotes = np.flatnonzero(padded == ord('"'))
    if b"\\" in block:
        quotes = quotes[padded[quotes - 1] != ord("\\")]  # those of JSON inside a string
    is_name = padded[quotes[1:] + 1] == ord(":")
    starts = quotes[:-1][is_name] + 1
    lengths = quotes[1:][is_name] - starts
    words = np.ndarray(len(block) + 1, "<u8", padded, strides=(1,))  # the eight bytes from each position on
    unused_bits = (8 * np.maximum(8 - lengths, 0)).astype(np.uint64)
    hashes = words[starts] << unused_bits
    is_long = lengths > 8
    last = lengths[is_long] - 8
    for offset in (last // 2, last):
        hashes[is_long] = mix(hashes[is_long]) + words[starts[is_long] + offset]
    return pl.Series(hashes).n_unique(), len(hashes)


def _check_shape(n_rows: int, n_names: int, n_values: int, path: Path) -> None:
    n_cells = n_rows * n_names
    if n_cells > MANY_CELLS and n_values < SPARSEST * n_cells:
        raise InputError(
            f"{path} has {n_names:,} field names or more in {n_rows:,} rows, nearly all of them empty; "
            'write such names as values, as in {"name": ..., "value": ...}'
        )
    check_width(n_names)


def _parsed(text: bytes, path: Path, line: int) -> Any:
    try:
        return json.loads(text.decode())
    except json.JSONDecodeError as error:
        place = f"{path}, line {line + error.lineno - 1:,}"
        raise InputError(f"{place}: not JSON ({error.msg}); put one object on each line") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path}, line {line:,}: JSON that nests too deep, or has too long a number") from None


def _frame_of(records: list[Any], path: Path) -> pl.DataFrame:
    for record in records:
        if not isinstance(record, dict):
            raise InputError(f"{path}: {str(record)[:40]} is not a JSON object; make each row an object")
    if not records:
        return pl.DataFrame()
    rows = [flat(record, path) for record in records]
    names = {name for row in rows for name in row}
    _check_shape(len(rows), len(names), sum(map(len, rows)), path)
    return as_frame(rows)


def flat(record: dict[str, Any], path: Path | str, prefix: str = "", depth: int = 1) -> dict[str, Any]:
    """Each field of a nested object as a cell of its own."""
    _check_depth([], depth, path)
    cells: dict[str, Any] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            cells |= flat(value, path, f"{prefix}{name}.", depth + 1)
            continue
        if isinstance(value, list):
            _check_depth(value, depth + 1, path)
        cells[prefix + name] = value
    return cells


def _check_depth(values: Iterable[Any], depth: int, path: Path | str) -> None:
    if depth > DEEPEST:
        raise InputError(f"{path} nests deeper than the limit of {DEEPEST} levels; flatten its objects")
    for value in values:
        if isinstance(value, dict):
            _check_depth(value.values(), depth + 1, path)
        elif isinstance(value, list):
            _check_depth(value, depth + 1, path)
