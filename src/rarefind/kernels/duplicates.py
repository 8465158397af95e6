"""Group the equal rows of a matrix."""

import numpy as np

from rarefind.compute.memory import require_memory
from rarefind.kernels.simd.jit import bare_kernel, read_only
from rarefind.kernels.simd.lanes import float_bits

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
    elif matrix.size <= SMALL and n_rows <= SMALL // 16:
        cells = (matrix + 0).view(f"V{n_columns * matrix.itemsize}").ravel()
        _, first, inverse = np.unique(cells, return_index=True, return_inverse=True)
        earliest = first[inverse]
    else:
        earliest = _earliest_equals(matrix)
    is_first = earliest == np.arange(n_rows)
    inverse = (np.cumsum(is_first) - 1)[earliest]
    return np.flatnonzero(is_first), inverse, np.bincount(inverse)


def _earliest_equals(matrix: np.ndarray) -> np.ndarray:
    n_rows, n_columns = matrix.shape
    require_memory(64 * n_rows, f"Finding duplicates among {n_rows:,} rows")
    salts = np.frombuffer(np.random.default_rng(0).bytes(8 * n_columns), np.uint64) | 1
    table = np.full(2 ** int(1.5 * n_rows).bit_length(), -1, np.int32)
    hashes, earliest = np.empty(n_rows, np.uint64), np.empty(n_rows, np.int64)
    step = max(1, BLOCK // (n_columns + 8))
    for start in range(0, n_rows, step):
        _enter_rows(matrix, salts, table, hashes, earliest, start, min(start + step, n_rows))
    return earliest


@bare_kernel
def _enter_rows(
    matrix: np.ndarray,
    salts: np.ndarray,
    table: np.ndarray,
    hashes: np.ndarray,
    earliest: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Look rows up in an open-addressed hash table of earlier rows, and add those that are new."""
    half = np.uint64(32)
    for i in range(start, stop):
        row, code = matrix[i], np.uint64(0)
        for j in range(len(row)):
            bits = np.uint64(float_bits(np.float64(row[j]) + 0.0))
            mixed = (bits ^ bits >> half) * salts[j]
            code += mixed ^ mixed >> half
        hashes[i] = code
    for i in range(start, stop):
        slot = np.int64(hashes[i] >> half)
        while True:
            slot &= len(table) - 1
            other = table[slot]
            if other < 0:
                table[slot] = earliest[i] = i
                break
            if hashes[other] == hashes[i]:
                row, other_row, n_different = matrix[i], matrix[other], 0
                for j in range(len(row)):
                    n_different += row[j] != other_row[j]
                if n_different == 0:
                    earliest[i] = other
                    break
            slot += 1
