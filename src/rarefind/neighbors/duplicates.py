"""Group the equal rows of a matrix: by sorting if it is small, and else by hashing."""

import numpy as np

from rarefind.compute.memory import require_memory
from rarefind.kernels.row_hashes import enter_rows
from rarefind.kernels.simd.jit import read_only

SMALL = 2**19  # cells; NumPy sorts this many in some 20 ms, so it is not worth loading or compiling a kernel
BLOCK = 2**23  # cells between chances for an interrupt


def distinct_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Group equal rows, in order of first appearance. `-0.0` equals `0.0`; the matrix holds no NaN.

    Returns
    -------
    first : the first row of each group
    inverse : the group of each row, so that ``matrix[first][inverse]`` is the matrix
    counts : the size of each group

    Examples
    --------
    >>> [part.tolist() for part in distinct_rows(np.array([[5.0], [2.0], [5.0]]))]
    [[0, 1], [0, 1, 0], [2, 1]]
    """
    n_rows, n_columns = matrix.shape
    matrix = read_only(matrix, np.float32 if matrix.dtype == np.float32 else np.float64)
    if matrix.size == 0:
        earliest = np.zeros(n_rows, np.int64)
    elif n_rows * max(n_columns, 16) <= SMALL:  # sorting a row costs at least what 16 cells do
        earliest = _earliest_by_sorting(matrix)
    else:
        earliest = _earliest_by_hashing(matrix)
    is_first = earliest == np.arange(n_rows)
    inverse = (np.cumsum(is_first) - 1)[earliest]
    return np.flatnonzero(is_first), inverse, np.bincount(inverse)


def _earliest_by_sorting(matrix: np.ndarray) -> np.ndarray:
    """For each row, the first row that equals it."""
    unsigned_zeros = matrix + 0
    as_bytes = unsigned_zeros.view(f"V{matrix.shape[1] * matrix.itemsize}").ravel()
    _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    return first[inverse]


def _earliest_by_hashing(matrix: np.ndarray) -> np.ndarray:
    n_rows, n_columns = matrix.shape
    require_memory(64 * n_rows, f"Finding duplicates among {n_rows:,} rows")
    salts = np.frombuffer(np.random.default_rng(0).bytes(8 * n_columns), np.uint64) | 1  # an odd factor loses no bits
    n_slots = 2 ** int(1.5 * n_rows).bit_length()  # at most two thirds fill up, which keeps the probes short
    table = np.full(n_slots, -1, np.int32)
    hashes = np.empty(n_rows, np.uint64)
    earliest = np.empty(n_rows, np.int64)
    step = max(1, BLOCK // (n_columns + 8))  # a row's probe costs about what 8 cells do
    for start in range(0, n_rows, step):
        enter_rows(matrix, salts, table, hashes, earliest, start, min(start + step, n_rows))
    return earliest
