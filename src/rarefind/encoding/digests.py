"""Digests that stand for values, so that a model can recognise a card number without holding it.

They are cut short, so that each stands for a great many possible texts. They still confirm a guess.
"""

import numpy as np
import polars as pl

from rarefind.kernels.digests import caseless_fnv1a

LEAST_BITS = 32
SPARE_BITS = 20  # a new value is taken for a known one less than once in a million
MOST_BITS = 63  # fits a signed integer
JOINED_CELLS = 2**16  # at a time, since joining copies their bytes


def digests_of(text: pl.Series) -> np.ndarray:
    """64 bits for each cell, whatever the case of its ASCII letters. A gap counts as the empty text."""
    digests = np.empty(len(text), np.uint64)
    for start in range(0, len(text), JOINED_CELLS):
        cells = text.slice(start, JOINED_CELLS)
        joined = np.frombuffer(cells.str.join("").cast(pl.Binary).item(), np.uint8)
        lengths = cells.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)
        caseless_fnv1a(joined, lengths, digests[start : start + JOINED_CELLS])
    return digests


def digest_of(cell: str, n_bits: int) -> int:
    """One cell's digest, cut short, without the cost of a series."""
    digests = np.empty(1, np.uint64)
    utf8 = cell.encode()
    caseless_fnv1a(np.frombuffer(utf8, np.uint8), np.array([len(utf8)], np.int64), digests)
    return digests.item() >> (64 - n_bits)


def cut(digests: np.ndarray, n_bits: int) -> np.ndarray:
    return (digests >> np.uint64(64 - n_bits)).view(np.int64)


def short_digests(values: pl.Series) -> tuple[list[int], int]:
    """The shortest digests that keep these folded values apart from each other and from new ones, and their bits."""
    digests = digests_of(values)
    n_bits = max(LEAST_BITS, len(values).bit_length() + SPARE_BITS)
    while n_bits < MOST_BITS and pl.Series(cut(digests, n_bits)).n_unique() < len(values):
        n_bits += 1
    return cut(digests, n_bits).tolist(), n_bits


def look_up(text: pl.Series, known: pl.Series, n_bits: int) -> pl.Series:
    """The position of each cell's digest among the known ones, or null."""
    digests = pl.Series(cut(digests_of(text), n_bits))
    positions = pl.int_range(len(known), dtype=pl.Int32, eager=True)
    return digests.replace_strict(known, positions, default=None, return_dtype=pl.Int32)


def validate_digests(digests: list[int], n_bits: int, counts: list[int]) -> None:
    if not LEAST_BITS <= n_bits <= MOST_BITS or not all(0 <= digest < 2**n_bits for digest in digests):
        raise ValueError("a column's digests are out of range")
    if not len({*digests}) == len(digests) == len(counts) or not all(0 < count < 2**53 for count in counts):
        raise ValueError("a column's values and counts do not agree")
