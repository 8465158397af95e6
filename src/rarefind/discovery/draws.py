"""A random order of a table's rows that depends on their cells, and not on where they stand.

Each row's place comes from a digest of its cells: permanent random numbers, in the terms of survey sampling (Ohlsson,
1995). A sample therefore survives sorting the table's rows or columns and deleting rows, with nothing stored.
"""

import hashlib

import numpy as np
import polars as pl

from rarefind.compute.blocks import map_blocks
from rarefind.discovery.pool import Pool
from rarefind.frames.convert import plain_name
from rarefind.frames.keys import cell_bits
from rarefind.frames.mixing import mix, number_bits

MAX_DRAWS = 100_000  # more than anyone labels
BLOCK_ROWS = 2**19  # a column of words costs some 10 ms a block, however short that is
DROPPED_BITS = 20  # of a number's 52, so that a spreadsheet's rounding to 15 digits changes nothing


def random_order(pool: Pool, seed: int) -> np.ndarray:
    """The points of the first rows in a random order. A point with duplicates may come several times."""
    priorities = point_digests(pool, seed)
    points = np.arange(len(priorities))
    if np.any(pool.counts != 1):
        points = np.repeat(points, pool.counts)
        starts = np.cumsum(pool.counts) - pool.counts
        copy_numbers = np.arange(pool.n_rows) - starts[points]
        priorities = priorities[points] + copy_numbers.astype(np.uint64)
    priorities = mix(priorities)
    n_draws = min(MAX_DRAWS, len(points))
    first = np.argpartition(priorities, n_draws - 1)[:n_draws]
    return points[first[np.argsort(priorities[first], kind="stable")]]


def point_digests(pool: Pool, seed: int) -> np.ndarray:
    """64 random bits for each point, from its cells in use."""
    used = {feature.column for feature in pool.features}
    cells = pl.DataFrame([column for column in pool.frame if column.name in used])
    salts = [_salt(name, seed) for name in cells.columns]
    blocks = map_blocks(_digest, cells, salts, n_items=len(cells), block_size=BLOCK_ROWS, local=True)
    return np.concatenate([digests for _, digests in blocks])[pool.first_row]


def _salt(name: str, seed: int) -> np.uint64:
    """Without one for each column, rows that have the same cells in another order would be drawn together."""
    digest = hashlib.sha256(f"{seed} {plain_name(name)}".encode()).digest()
    return np.uint64(int.from_bytes(digest[:8]))


def _digest(cells: pl.DataFrame, salts: list[np.uint64], start: int, stop: int) -> np.ndarray:
    digests = np.zeros(stop - start, np.uint64)
    for column, salt in zip(cells[start:stop], salts, strict=True):
        digests += mix(_rounded_bits(column) ^ salt)
    return mix(digests)


def _rounded_bits(column: pl.Series) -> np.ndarray:
    if not column.dtype.is_numeric():
        return cell_bits(column)
    bits = number_bits(column.cast(pl.Float64).to_numpy())
    bits += np.uint64(1 << (DROPPED_BITS - 1))
    return bits >> np.uint64(DROPPED_BITS)
