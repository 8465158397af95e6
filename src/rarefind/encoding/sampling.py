"""The rows that stand for a long column."""

from functools import lru_cache

import numpy as np

SAMPLE_ROWS = 100_000  # a median of this many is within about 0.5% of the spread


@lru_cache(maxsize=2)
def sample_rows(n_rows: int) -> np.ndarray | slice:
    """The same rows every time. They are drawn at random because a stride can fall in step with the data."""
    if n_rows <= 2 * SAMPLE_ROWS:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n_rows, SAMPLE_ROWS, replace=False))
