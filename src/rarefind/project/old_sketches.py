"""Find renumbered and edited rows by what format 1 kept in place of their cells.

That is the row's id, its key without the id column, and a sketch: the 32 smallest 16-bit digests of its cells.
"""

import zlib
from collections.abc import Sequence

import numpy as np
import polars as pl

from rarefind.frames.formats import Format
from rarefind.frames.keys import row_keys
from rarefind.frames.text import as_text
from rarefind.project.comparing import Comparable
from rarefind.project.linkage import NO_ROW, Links, Vouching, as_rows
from rarefind.project.row_index import RowIndex, find_values
from rarefind.project.store import Entry

SKETCH_CELLS = 32
SKETCH_RANGE = 2**16


def find_by_sketch(index: RowIndex, entries: Sequence[Entry], hint: Format, n_unchanged: int) -> Links:
    is_edited = np.zeros(len(entries), bool)
    content = pl.DataFrame([column for column in index.frame if column.name != index.id_column])
    if not content.width or not any(entry.content_key for entry in entries):
        return Links(np.full(len(entries), NO_ROW), is_edited)
    rows = as_rows(find_values(row_keys(content), [entry.content_key for entry in entries], unique=True))
    id_rows = as_rows(index.find_ids([entry.id if entry.content_key else None for entry in entries]))
    n_moved = np.count_nonzero((rows != NO_ROW) & (rows != id_rows))
    n_found = np.count_nonzero(rows != NO_ROW) + n_unchanged
    if n_moved and n_found >= (len(entries) + n_unchanged) / 2:  # renumbered; among other records, a few would be twins
        return Links(rows, is_edited)
    rows[rows != id_rows] = NO_ROW
    vouching = _vouching(content, entries, id_rows, hint)
    is_edited = vouching.is_vouched(id_rows != NO_ROW, len(content), n_unchanged) & (rows == NO_ROW)
    return Links(np.where(is_edited, id_rows, rows), is_edited)


def _vouching(content: pl.DataFrame, entries: Sequence[Entry], id_rows: np.ndarray, hint: Format) -> Vouching:
    sketches = [{int(digest, 16) for digest in (entry.sketch or "").split()} for entry in entries]
    # A full sketch says nothing of the digests above its largest.
    reach = np.array([max(sketch) if len(sketch) == SKETCH_CELLS else SKETCH_RANGE for sketch in sketches])
    rows = id_rows.clip(min=0)
    vouching = Vouching(len(entries))
    for column in content:
        cells = as_text(column.gather(rows)).to_list()
        digests = [zlib.crc32(f"{column.name}={cell}".encode()) % SKETCH_RANGE for cell in cells]
        is_sketched = np.array([cell not in (None, "", "0") for cell in cells]) & (np.array(digests) <= reach)
        is_in_sketch = np.array([digest in sketch for digest, sketch in zip(digests, sketches, strict=True)])
        comparable = Comparable(column, hint)
        bits = comparable.bits(comparable.values[rows])
        vouching.add(is_sketched & is_in_sketch, is_sketched & ~is_in_sketch, bits)
    return vouching
