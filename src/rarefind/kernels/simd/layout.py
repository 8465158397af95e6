"""The shape of SIMD values, and arrays that suit them."""

import math

import numpy as np
from numpy.typing import DTypeLike

WIDTH = 64  # lanes in a value: as many as an int64 has bits for a mask
KEY_GROUP = 16  # `insert_sorted` moves this many keys at a time: two AVX-512 vectors, or four of AVX2
CACHE_LINE = 64  # bytes


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An array that starts on a cache line. A vector that straddles two lines takes twice as long to load."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(n_bytes + CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % CACHE_LINE
    return raw[skip : skip + n_bytes].view(dtype).reshape(shape)
