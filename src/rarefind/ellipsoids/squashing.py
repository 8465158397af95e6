"""Free the columns of their units and tame their long tails, by an inverse hyperbolic sine about the median.

Unlike the encoder's scales, which are linear and tell flags from amounts, this bends each column and then evens out
the columns' spreads, because a learned metric starts from all columns being equal.
"""

from typing import NamedTuple

import numpy as np

from rarefind.compute.blocks import map_blocks, run_blocks

SAMPLE_ROWS = 4096  # puts a median within about 2% of a standard deviation
LEAST_SPREAD = 0.5  # keeps a rare indicator from being stretched without limit
LEAST_DEVIATION = 1e-300  # the reciprocal of a smaller one could overflow
FARTHEST = 60.0  # in squashed units; 1e13 typical deviations
BLOCK_CELLS = 2**17  # a megabyte of float64, which stays in the cache


class Squashing(NamedTuple):
    """Columns become `unit · asinh((x − median) · gain)`."""

    median: np.ndarray
    gain: np.ndarray
    unit: np.ndarray


def fit_squashing(X: np.ndarray, rng: np.random.Generator) -> Squashing:
    """A squashing that is near linear within two typical deviations, and leaves each column a spread of at most 1."""
    sample = X
    if len(X) > SAMPLE_ROWS:
        sample = X[rng.choice(len(X), SAMPLE_ROWS, replace=False)]
    block_size = BLOCK_CELLS // len(sample)
    blocks = map_blocks(_fit_columns, X, sample, n_items=X.shape[1], block_size=block_size, local=True)
    parts = [part for _, part in blocks]
    return Squashing(*map(np.concatenate, zip(*parts, strict=True)))


def _fit_columns(X: np.ndarray, sample: np.ndarray, start: int, stop: int) -> Squashing:
    X = X[:, start:stop]
    sample = np.asfortranarray(sample[:, start:stop])  # each column is sorted and summed on its own
    median = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
    halves = _half_deviations(X, sample, median)
    gain = np.divide(0.25, halves, out=np.zeros(len(halves)), where=halves > LEAST_DEVIATION)
    unit = np.full(len(gain), 2.0)  # with which a small value counts typical deviations
    spread = squash(Squashing(median, gain, unit), sample).std(axis=0, dtype=np.float64)
    return Squashing(median, gain, unit / np.maximum(spread, LEAST_SPREAD))


def _half_deviations(X: np.ndarray, sample: np.ndarray, median: np.ndarray) -> np.ndarray:
    """Half of each column's median non-zero distance from its median. Halving keeps a difference from overflowing."""
    deviations = np.sort(np.abs(sample / 2 - median / 2), axis=0)
    n_ties = np.count_nonzero(deviations == 0, axis=0)
    halves = deviations[(n_ties + len(sample) - 1) // 2, np.arange(X.shape[1])]
    if len(sample) < len(X):
        for column in np.flatnonzero(halves == 0):  # it may vary in a few rows that the sample missed
            halves[column] = np.abs(X[:, column] / 2 - median[column] / 2).max()
    return halves


def squash(squashing: Squashing, X: np.ndarray) -> np.ndarray:
    """The squashed rows, in float32."""
    with np.errstate(over="ignore"):
        scaled = np.multiply(X, 0.5, dtype=np.float64)
        scaled -= squashing.median / 2
        scaled *= 2 * squashing.gain
    limit = np.sinh(FARTHEST / 2)
    np.clip(scaled, -limit, limit, out=scaled)
    squashed = np.arcsinh(scaled.astype(np.float32))
    squashed *= squashing.unit.astype(np.float32)
    return squashed


def squash_all(squashing: Squashing, X: np.ndarray) -> np.ndarray:
    """`squash` on all threads, with no float64 copy of the whole."""
    squashed = np.empty(X.shape, np.float32)
    run_blocks(_squash_block, squashing, X, squashed, n_items=len(X), block_size=max(1, BLOCK_CELLS // X.shape[1]))
    return squashed


def _squash_block(squashing: Squashing, X: np.ndarray, squashed: np.ndarray, start: int, stop: int) -> None:
    squashed[start:stop] = squash(squashing, X[start:stop])
