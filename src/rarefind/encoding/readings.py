"""From a table in any container to the readings of the columns in use."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from rarefind.compute.blocks import map_blocks
from rarefind.encoding.kinds.number import Number
from rarefind.encoding.kinds.protocol import Column
from rarefind.errors import InputError
from rarefind.frames.convert import (
    array_names,
    as_frame,
    find_columns,
    is_number_array,
    is_pandas,
    pandas_names,
    plain_name,
    series_of,
)

FEW_ROWS = 4  # up to here, going cell by cell costs less than handling each column as a series
THREADED_ROWS = 20_000  # shorter columns gain nothing from threads

NO_COLUMN = ""  # no table has this name, so an optional column that has it reads as gaps

Read = Callable[[Column, pl.Series], list[pl.Series]]
Positions = Sequence[int | None]  # of the columns in use; None for an optional one that is absent


@dataclass
class Readings:
    """Readings that stay in the table's own memory and types until a block of them is wanted."""

    table: pl.DataFrame | np.ndarray
    columns: np.ndarray | slice = field(default_factory=lambda: slice(None))
    rows: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.table if self.rows is None else self.rows)

    def take(self, rows: slice | np.ndarray) -> np.ndarray:
        block = self.table[rows if self.rows is None else self.rows[rows]]
        if isinstance(block, pl.DataFrame):
            return block.to_numpy()
        return block[:, self.columns]


class ColumnReader:
    """Finds the columns in use in a table, by name or else by position, and reads them."""

    def __init__(self, columns: list[Column]) -> None:
        self._width = len(columns)
        self.fitted_positions = [j for j, column in enumerate(columns) if column.is_used]
        self.used = [columns[j] for j in self.fitted_positions]
        self._names = [column.name for column in self.used]
        self._all_are_numbers = all(type(column) is Number and len(column.parts()) == 1 for column in self.used)
        self.has_text = any(column.is_text for column in self.used)
        self._last_match: tuple[list[str], Positions] = ([], [])  # kept for scoring row after row

    def read(self, data: Any, rows: np.ndarray | None = None) -> Readings:
        """The readings of all the rows, or of those at these positions."""
        if rows is not None and self.has_text and not is_number_array(data):  # a text costs more to read than to copy
            return self._read_cells([cells.gather(rows) for cells in self.cells(as_frame(data))])
        readings = self._read_all(data)
        readings.rows = rows
        return readings

    def _read_all(self, data: Any) -> Readings:
        if is_number_array(data):
            positions = self._array_positions(data.shape[1])
            if self._all_are_numbers:
                return Readings(data, as_index(positions))
        if type(data) is np.ndarray and data.ndim == 2 and data.dtype.kind in "fiuO" and 0 < len(data) <= FEW_ROWS:
            return self._read_rows(array_names(data.shape[1]), data.tolist())
        if is_pandas(data) and 0 < len(data) <= FEW_ROWS:
            return self._read_rows(pandas_names(data), data.to_numpy(dtype=object, na_value=None).tolist())
        frame = as_frame(data)
        if 0 < len(frame) <= FEW_ROWS:
            return self._read_rows(frame.columns, frame.rows())
        return self._read_cells(self.cells(frame))

    def _read_cells(self, columns: list[pl.Series]) -> Readings:
        return _joined(self._over_columns(lambda column, cells: column.read(cells), columns))

    def _over_columns(self, read: Read, columns: list[pl.Series]) -> list[pl.Series]:
        """What `read` gives for each column in use, in their order. A text spreads its own work over the threads."""

        def read_some(start: int, stop: int) -> list[pl.Series]:
            return [series for j in range(start, stop) for series in read(self.used[j], columns[j])]

        if self.has_text or len(columns[0]) <= THREADED_ROWS:
            return read_some(0, len(columns))
        blocks = map_blocks(read_some, n_items=len(columns), block_size=1, local=True)
        return [series for _, block in blocks for series in block]

    def read_identities(self, data: Any) -> Readings:
        """Each column's key or else its readings, and after them whatever else tells the rows' cells apart."""
        if is_number_array(data) and self._all_are_numbers:
            return self.read(data)
        columns = self.cells(as_frame(data))
        readings = self._over_columns(key_or_readings, columns)
        return _joined(readings + self._over_columns(lambda column, cells: column.identity(cells), columns))

    def cells(self, frame: pl.DataFrame) -> list[pl.Series]:
        """The cells of each column in use. An absent one is all gaps."""
        columns = frame.get_columns()
        found = zip(self._names, self.positions(frame.columns), strict=True)
        return [pl.Series(name, dtype=pl.String).clear(len(frame)) if j is None else columns[j] for name, j in found]

    def _read_rows(self, names: list[str], rows: Sequence[Sequence[Any]]) -> Readings:
        found = list(zip(self.used, self.positions(names), strict=True))
        table = []
        for row in rows:
            readings: list[float] = []
            for column, j in found:
                cell = None if j is None else row[j]
                readings += column.read_cell(cell) or _read_as_series(column, cell)
            table.append(readings)
        return Readings(np.array(table, np.float64))

    def positions(self, names: list[str]) -> Positions:
        last_names, positions = self._last_match
        if names and names == last_names:
            return positions
        if names == array_names(len(names)) and not set(self._names) <= {*names, NO_COLUMN}:
            return self._array_positions(len(names))
        position_of = {name: j for j, name in enumerate(names)}
        plain_names = set(map(plain_name, names))
        absent = {column.name for column in self.used if is_optional(column)} - set(names)
        absent = {name for name in absent if plain_name(name) not in plain_names}
        if len(absent) == len(self.used):  # this is another table
            absent = set()
        present = [name for name in self._names if name not in absent]
        found = dict(zip(present, find_columns(present, names), strict=True))
        positions = [None if name in absent else position_of[found[name]] for name in self._names]
        self._last_match = (names, positions)
        return positions

    def _array_positions(self, width: int) -> list[int]:
        if width != self._width:
            raise InputError(f"X has {width} features, but the encoder is expecting {self._width} as input")
        return self.fitted_positions


def key_or_readings(column: Column, cells: pl.Series) -> list[pl.Series]:
    key = column.key(cells)
    return column.read(cells) if key is None else [key]


def is_optional(column: Column) -> bool:
    """A field that some rows lacked when fitting may be lacking from all the rows of a batch."""
    return column.gap_share > 0 and not column.names_rows


def _joined(readings: list[pl.Series]) -> Readings:
    return Readings(pl.DataFrame({str(j): as_numbers(reading) for j, reading in enumerate(readings)}))


def as_numbers(reading: pl.Series) -> pl.Series:
    """NumPy has no truth values with gaps."""
    if reading.dtype == pl.Boolean:
        return reading.cast(pl.Float32)
    return reading


def _read_as_series(column: Column, cell: Any) -> list[float]:
    readings = [reading[0] for reading in column.read(series_of(column.name, [cell]))]
    return [math.nan if reading is None else reading for reading in readings]


def as_index(positions: list[int]) -> np.ndarray | slice:
    """Rising positions as a slice where one will do, since it copies nothing."""
    if positions and positions[-1] - positions[0] == len(positions) - 1:
        return slice(positions[0], positions[-1] + 1)
    return np.array(positions, np.intp)
