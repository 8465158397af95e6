"""Find the equal rows of a matrix with a hash table, by open addressing and linear probing."""

import numpy as np

from rarefind.kernels.simd.jit import bare_kernel
from rarefind.kernels.simd.lanes import float_bits


@bare_kernel
def enter_rows(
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
        row = matrix[i]
        code = np.uint64(0)
        for j in range(len(row)):
            bits = np.uint64(float_bits(np.float64(row[j]) + 0.0))  # adding zero turns −0.0 into 0.0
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
                row = matrix[i]
                other_row = matrix[other]
                n_different = 0
                for j in range(len(row)):
                    n_different += row[j] != other_row[j]
                if n_different == 0:
                    earliest[i] = other
                    break
            slot += 1
