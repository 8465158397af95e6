"""Name each row by its cells. Project files store these keys, so the recipe must never change."""

from collections.abc import Callable

import numpy as np
import polars as pl

from rarefind.compute.blocks import map_blocks
from rarefind.frames.convert import plain_name
from rarefind.frames.gaps import GAP_WORDS, blanked, distinct_if_few, without
from rarefind.frames.mixing import mix, number_bits
from rarefind.frames.numbers import CODE, EXACT_INTEGERS
from rarefind.frames.sparse import feature_names, is_sparse, row_blocks
from rarefind.frames.text import as_text

BLOCK_ITEMS = 2**16  # letters or entries at a time, whose words then stay in the processor's cache
COLUMN_BLOCKS = 8  # each holds a digest for every row, so more would cost memory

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
    digests = np.zeros(len(frame), np.uint64)
    block_size = frame.width // COLUMN_BLOCKS + 1
    for _, part in map_blocks(_digest_columns, frame, n_items=frame.width, block_size=block_size, local=True):
        digests += part
    digits = np.frombuffer(mix(digests).astype(">u8").tobytes().hex().encode(), "S16")
    return ("r" + pl.Series(digits, dtype=pl.Binary).cast(pl.String)).alias("key")


def _digest_columns(frame: pl.DataFrame, start: int, stop: int) -> np.ndarray:
    digests = np.zeros(len(frame), np.uint64)
    columns = frame[:, start:stop]
    names = _text_bits(pl.Series(list(map(plain_name, columns.columns)), dtype=pl.String))
    for column, name in zip(columns, names, strict=True):
        bits = cell_bits(column)
        filled = bits != _GAP
        bits ^= name
        np.add(digests, mix(bits), out=digests, where=True if filled.all() else filled)
    return digests


def cell_bits(column: pl.Series) -> np.ndarray:
    """64 bits for each cell. A number or an ISO date has the same bits whether it is typed or is text."""
    if column.dtype == pl.Float32:  # 0.1 in single precision is the 0.1 that a text file would hold
        column = column.cast(pl.String).cast(pl.Float64)
    elif column.dtype == pl.Duration:
        column = column.dt.total_microseconds()
    elif column.dtype == pl.Time:
        column = column.to_physical() // 1000
    dtype = column.dtype
    if dtype == pl.Float64 or (dtype.is_integer() and not (column.cast(pl.Float64).abs() >= EXACT_INTEGERS).any()):
        return number_bits(column.cast(pl.Float64).to_numpy())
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
    bits = _written_bits(distinct)
    if distinct is text:
        return bits
    return text.replace_strict(distinct, bits, return_dtype=pl.UInt64).to_numpy(writable=True)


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
