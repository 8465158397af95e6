"""Digests that stand for values, so that a model can recognise a card number without holding it.

A digest is Karp and Rabin's polynomial in the text's bytes, modulo 2^64, and then scrambled. It is cut short, so that
it stands for a great many possible texts. It still confirms a guess. Models store digests, so the recipe is fixed.
"""

from functools import lru_cache

import numpy as np
import polars as pl

from rarefind.frames.mixing import mix

LEAST_BITS = 32
SPARE_BITS = 20  # a new value is taken for a known one less than once in a million
MOST_BITS = 63  # fits a signed integer
FLOAT_BITS = 53  # what a float holds exactly
BASE = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio; it is odd, and so has an inverse
JOINED_BYTES = 2**18  # at a time, which stay in the processor's cache as 64-bit words

_INVERSE = pow(BASE, -1, 2**64)


def digests_of(text: pl.Series) -> np.ndarray:
    """64 bits for each cell, whatever the case of its ASCII letters. A gap counts as the empty text."""
    lengths = text.str.len_bytes().fill_null(0).to_numpy().astype(np.intp)
    ends = np.cumsum(lengths)
    digests = np.zeros(len(text), np.uint64)
    start = 0
    while start < len(text):
        stop = max(start + 1, int(ends.searchsorted(ends[start] - lengths[start] + JOINED_BYTES, "right")))
        joined = text.slice(start, stop - start).str.join("").cast(pl.Binary).item()
        digests[start:stop] = _polynomials(joined, lengths[start:stop])
        start = stop
    return mix(digests)


def digest_of(cell: str, n_bits: int) -> int:
    """One cell's digest, cut short, without the cost of a series."""
    return mix(_terms(cell.encode()).sum(keepdims=True)).item() >> (64 - n_bits)


def _polynomials(joined: bytes, lengths: np.ndarray) -> np.ndarray:
    """Sum the terms of all the cells as if they were one text, and then shift each cell's sum back to its own start."""
    is_filled = lengths > 0
    starts = (np.cumsum(lengths) - lengths)[is_filled]
    sums = np.zeros(len(lengths), np.uint64)
    sums[is_filled] = np.add.reduceat(_terms(joined), starts) * _powers(_INVERSE, JOINED_BYTES)[starts]
    return sums


def _terms(utf8: bytes) -> np.ndarray:
    powers = _powers(BASE, max(len(utf8), JOINED_BYTES))[: len(utf8)]
    return np.frombuffer(utf8.lower(), np.uint8) * powers


@lru_cache(maxsize=3)  # the base, its inverse, and the base for one long cell
def _powers(base: int, count: int) -> np.ndarray:
    """The powers from the zeroth up, modulo 2^64."""
    factors = np.full(count, base, np.uint64)
    factors[0] = 1
    return np.cumprod(factors)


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
