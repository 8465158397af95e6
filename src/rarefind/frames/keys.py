"""Name each row by its cells. Project files store these keys, so the recipe must never change."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from rarefind.compute.blocks import run_blocks
from rarefind.frames.convert import plain_name
from rarefind.frames.gaps import GAP_WORDS, blanked, distinct_if_few, without
from rarefind.frames.mixing import mix, number_bits
from rarefind.frames.numbers import CODE, EXACT_INTEGERS
from rarefind.frames.sparse import feature_names, is_sparse, row_blocks
from rarefind.frames.text import as_text

BLOCK_ITEMS = 2**16  # letters or entries at a time, whose words then stay in the processor's cache
BLOCK_ROWS = 2**17  # for one thread at a time; fewer repeat the work on a column's few distinct cells too often
JOINED_CELLS = 2**15  # short columns are digested end to end up to this, since the calls cost more than their cells

_KEY = re.compile("r[0-9a-f]{16}")
_TRUTHS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
_ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]{8,18})?$"
_GAP = number_bits(np.array([np.nan]))[0]


def row_keys(frame: pl.DataFrame) -> pl.Series:
    """For each row, "r" and 16 hex digits that depend only on its cells and on their columns' names.

    The order of rows and columns, the file format, the letter case of names, a number's storage type and empty cells
    make no difference. A time counts by its local clock. Identical rows have the same key.

    Examples
    --------
    >>> row_keys(pl.DataFrame({"a": [1], "b": ["x"]}))[0] == row_keys(pl.DataFrame({"B": ["x"], "a": [1.0]}))[0]
    True
    """
    return as_keys(row_digests(frame))


def row_digests(frame: pl.DataFrame) -> np.ndarray:
    """The numbers that `row_keys` spells out. They take a quarter of the keys' memory."""
    digests = np.zeros(len(frame), np.uint64)
    names = _text_bits(pl.Series(list(map(plain_name, frame.columns)), dtype=pl.String))
    run_blocks(_digest_rows, frame, names, digests, n_items=len(frame), block_size=BLOCK_ROWS)
    return digests


def as_keys(digests: np.ndarray) -> pl.Series:
    keys = pl.Series("key", dtype=pl.String)
    for start in range(0, len(digests), BLOCK_ROWS):
        digits = digests[start : start + BLOCK_ROWS].astype(">u8").tobytes().hex("r", bytes_per_sep=8)
        keys.append(pl.read_lines(b"r" + digits.encode().replace(b"r", b"\nr")).to_series())
    return keys


def as_digests(keys: Iterable[str | None]) -> list[int | None]:
    """The numbers that keys spell, with None for anything that is no key."""
    return [int(key[1:], 16) if key and _KEY.fullmatch(key) else None for key in keys]


def _digest_rows(frame: pl.DataFrame, names: np.ndarray, digests: np.ndarray, start: int, stop: int) -> None:
    """Each row's digest is the sum of its filled cells, each mixed with its column's name, and mixed once more."""
    sums = digests[start:stop]
    for positions, cells in _joined_columns(frame[start:stop]):
        bits = cell_bits(cells).reshape(len(positions), -1)
        is_filled = bits != _GAP
        bits ^= names[positions, np.newaxis]
        mix(bits)
        if not is_filled.all():
            bits *= is_filled
        for column_bits in bits:
            sums += column_bits
    mix(sums)


def _joined_columns(frame: pl.DataFrame) -> Iterator[tuple[list[int], pl.Series]]:
    """Columns of one type end to end, with their positions."""
    columns = frame.get_columns()
    positions_by_type: dict[pl.DataType, list[int]] = {}
    for position, dtype in enumerate(frame.dtypes):
        positions_by_type.setdefault(dtype, []).append(position)
    n_joined = max(1, JOINED_CELLS // len(frame))
    for alike in positions_by_type.values():
        for first in range(0, len(alike), n_joined):
            positions = alike[first : first + n_joined]
            yield positions, pl.concat([columns[position] for position in positions], rechunk=True)


def cell_bits(column: pl.Series) -> np.ndarray:
    """64 bits for each cell. A number or an ISO date has the same bits whether it is typed or is text."""
    if column.dtype == pl.Float32:  # 0.1 in single precision is the 0.1 that a text file would hold
        column = column.cast(pl.String).cast(pl.Float64)
    elif column.dtype == pl.Duration:
        column = column.dt.total_microseconds()
    elif column.dtype == pl.Time:
        column = column.to_physical() // 1000
    dtype = column.dtype
    if dtype == pl.Float64 or (dtype.is_integer() and _are_exact_as_floats(column)):
        return number_bits(column.cast(pl.Float64).to_numpy())
    if dtype == pl.Boolean:
        return _truth_bits().take(column.cast(pl.UInt8).fill_null(2).to_numpy())
    if dtype == pl.Datetime:
        column = column.dt.replace_time_zone(None)
    if dtype in (pl.Date, pl.Datetime):
        return number_bits(column.dt.epoch("us").to_numpy())
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        return _vector_bits(column.cast(pl.List(pl.Float32)))
    if is_sparse(dtype):
        return _sparse_bits(column)
    text = as_text(column)
    distinct = distinct_if_few(text)
    if distinct is text:
        return _written_bits(text)
    words = distinct.drop_nulls()
    codes = text.cast(pl.Enum(words)).to_physical().cast(pl.UInt32).fill_null(len(words))
    return np.append(_written_bits(words), _GAP).take(codes.to_numpy())


def _are_exact_as_floats(integers: pl.Series) -> bool:
    ends: list[Any] = [integers.min(), integers.max()]
    return all(end is None or abs(end) < EXACT_INTEGERS for end in ends)


@cache
def _truth_bits() -> np.ndarray:
    return _text_bits(pl.Series(["false", "true", None]))


def _written_bits(text: pl.Series) -> np.ndarray:
    """The bits of the plain number or ISO date that a cell holds, or else those of its letters."""
    cells = blanked(text, GAP_WORDS).str.normalize("NFC").replace(_TRUTHS)
    numbers = cells.cast(pl.Float64, strict=False)
    numbers = without(numbers, cells.str.contains(CODE) | (numbers.abs() >= EXACT_INTEGERS))
    is_date = cells.str.contains(_ISO_DATE)
    if is_date.any():
        dates = without(cells, ~is_date).str.replace("T", " ")
        dates = dates.str.replace("^(.{10})$", "${1} 00:00:00")
        numbers = numbers.fill_null(dates.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False).dt.epoch("us"))
    bits = number_bits(numbers.to_numpy())
    is_word = numbers.is_null() & cells.is_not_null()
    bits[is_word.to_numpy()] = _text_bits(cells.filter(is_word))
    return bits


def _text_bits(text: pl.Series) -> np.ndarray:
    def utf8(cells: pl.Series) -> np.ndarray:
        return np.frombuffer(cells.str.join("").cast(pl.Binary).item(), np.uint8).astype(np.uint64)

    return _sequence_bits(text, text.str.len_bytes(), utf8)


def _vector_bits(lists: pl.Series) -> np.ndarray:
    """Lists of numbers count in single precision, in which embeddings are usually stored."""
    return _sequence_bits(lists, lists.list.len(), lambda cells: number_bits(cells.explode().to_numpy()))


def _sparse_bits(column: pl.Series) -> np.ndarray:
    """For each sparse row, the sum of its values, each mixed with its feature's name. A row of zeros is a gap."""
    names = _text_bits(feature_names(column))
    bits = np.full(len(column), _GAP)
    for rows, block in row_blocks(column):
        words = mix(names[block.indices] ^ block.data.view(np.uint32))
        is_filled = np.diff(block.indptr) > 0
        bits[rows][is_filled] = np.add.reduceat(words, block.indptr[:-1][is_filled])
    return bits


def _sequence_bits(column: pl.Series, lengths: pl.Series, items: Callable[[pl.Series], np.ndarray]) -> np.ndarray:
    """For each cell, the sum of its items, each mixed with its position. An empty cell is a gap."""
    bits = np.full(len(column), _GAP)
    rows = (lengths > 0).arg_true().to_numpy()
    sizes = lengths.gather(rows).to_numpy().astype(np.intp)
    salts = mix(np.arange(1, sizes.max(initial=0) + 1, dtype=np.uint64))
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // BLOCK_ITEMS)) + 1
    column = column.rechunk()
    for part, part_sizes in zip(np.split(rows, cuts), np.split(sizes, cuts), strict=True):
        if len(part):
            firsts = np.cumsum(part_sizes) - part_sizes
            words = items(column.gather(part))
            words ^= salts[np.arange(len(words)) - np.repeat(firsts, part_sizes)]
            bits[part] = np.add.reduceat(mix(words), firsts)
    return bits
