"""An order of the features that follows from their values alone, and not from the order or names of the columns.

Sums then round alike, ties break alike and random draws pick the same features, so a table gives one model.
"""

import zlib
from collections import defaultdict

import numpy as np
import polars as pl

from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.layout import Layout
from rarefind.encoding.points import group_rows
from rarefind.encoding.readings import ColumnReader, Readings, as_numbers, key_or_readings
from rarefind.frames.convert import series_of
from rarefind.frames.mixing import number_bits

SIGNATURE_POINTS = 4096  # distinct rows; all but the rarest indicators differ within these
SEARCHED_ROWS = (SIGNATURE_POINTS, 2**14, 2**16)  # for those, in turn


def order_by_content(table: pl.DataFrame | np.ndarray, reader: ColumnReader, layout: Layout) -> list[int]:
    """Sort by a weighted sum over the first distinct rows. Checksums of a column's start, then of all, settle ties."""
    for n_rows in SEARCHED_ROWS:
        points = reader.read_identities(table[:n_rows])
        first_rows = group_rows(points, layout.block_size)[0]
        if len(first_rows) >= SIGNATURE_POINTS or n_rows >= len(table):
            break
    points.rows = first_rows[:SIGNATURE_POINTS]
    if reader.has_text:  # its key stood for its readings
        points = reader.read(table[:n_rows], points.rows)
    signatures = _signatures(points, layout)
    is_whole_table = n_rows >= len(table) and len(first_rows) <= SIGNATURE_POINTS
    keys: list[tuple] = list(signatures)
    if not is_whole_table:
        for n_rows in sorted({min(SEARCHED_ROWS[-1], len(table)), len(table)}):
            checksums = _checksums_of_ties(table[:n_rows], reader, layout, keys)
            keys = [(*key, checksums.get(j, 0)) for j, key in enumerate(keys)]
    return sorted(range(len(keys)), key=keys.__getitem__)


def _signatures(points: Readings, layout: Layout) -> list[tuple[float, float]]:
    """For each feature, the weighted sums of its sizes and of its values."""
    weights = np.sin(np.arange(1.0, len(points) + 1))[:, None]  # no two sets of rows have the same total
    sums = np.zeros((2, len(layout.features)))
    for start in range(0, len(points), layout.block_size):
        rows = slice(start, start + layout.block_size)
        matrix = np.empty((len(weights[rows]), len(layout.features)), np.float32)
        layout.fill(points.take(rows), matrix)
        sums[0] += (np.abs(matrix) * weights[rows]).sum(axis=0)
        sums[1] += (matrix * weights[rows]).sum(axis=0)
    return list(zip(*sums.tolist(), strict=True))


def _checksums_of_ties(
    table: pl.DataFrame | np.ndarray, reader: ColumnReader, layout: Layout, signatures: list[tuple]
) -> dict[int, int]:
    """A checksum for each feature that ties with another column's. Within a column, the order is its kind's."""
    tied_columns = defaultdict(set)
    for feature, signature in zip(layout.features, signatures, strict=True):
        tied_columns[signature].add(feature.column)
    wanted = {name for names in tied_columns.values() if len(names) > 1 for name in names}
    of_column = {}
    for column, position in zip(reader.used, reader.fitted_positions, strict=True):
        if column.name in wanted:
            of_column[column.name] = _checksums(column, series_of(column.name, table[:, position]))
    checksums = {}
    for j, feature in enumerate(layout.features):
        if feature.column in wanted:
            of_values, of_gaps = of_column[feature.column]
            checksums[j] = of_gaps if feature.kind == "gap" else of_values  # columns may share a gap indicator
    return checksums


def _checksums(column: Column, cells: pl.Series) -> tuple[int, int]:
    readings = [as_numbers(reading).to_numpy() for reading in key_or_readings(column, cells)]
    of_values = 0
    for reading in readings:
        of_values = zlib.crc32(number_bits(reading).data, of_values)
    return of_values, zlib.crc32(np.packbits(np.isnan(readings[0])).data)
