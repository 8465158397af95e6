"""Group the rows whose readings are equal."""

import numpy as np

from rarefind.compute.blocks import map_blocks
from rarefind.encoding.readings import Readings
from rarefind.frames.mixing import mix, number_bits

Groups = tuple[np.ndarray, np.ndarray, np.ndarray]


def group_rows(readings: Readings, block_size: int) -> Groups:
    """Each group's first row, each row's group and each group's size, in order of first appearance."""
    n_rows = len(readings)
    digests = np.empty(n_rows, np.uint64)
    for rows, block in map_blocks(_digest, readings, n_items=n_rows, block_size=block_size, local=True):
        digests[rows] = block
    ordered = np.sort(digests)
    if (ordered[1:] != ordered[:-1]).all():
        every_row = np.arange(n_rows)
        return every_row, every_row, np.ones(n_rows, np.intp)
    earliest = _earliest_equal(digests)
    is_first = earliest == np.arange(n_rows)
    group_of = (np.cumsum(is_first) - 1)[earliest]
    return np.flatnonzero(is_first), group_of, np.bincount(group_of)


def _earliest_equal(digests: np.ndarray) -> np.ndarray:
    """For each digest, the first position that has it."""
    order = digests.argsort()
    ordered = digests[order]
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    sizes = np.diff(starts, append=len(order))
    earliest = np.empty_like(order)
    earliest[order] = np.repeat(np.minimum.reduceat(order, starts), sizes)
    return earliest


def _digest(readings: Readings, start: int, stop: int) -> np.ndarray:
    bits = number_bits(readings.take(slice(start, stop)))
    bits ^= mix(np.arange(1, bits.shape[1] + 1, dtype=np.uint64))
    return mix(bits).sum(axis=1)
