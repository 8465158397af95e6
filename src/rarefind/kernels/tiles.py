"""Pack rows as the kernels read them: 64 to a tile, feature by feature, so that each row has a SIMD lane."""

import numpy as np
from numpy.typing import DTypeLike

from rarefind.kernels.simd.lanes import WIDTH, aligned_empty


def as_tiles(matrix: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """The rows as an array of shape (n_tiles, n_features, 64). Copies of the last row fill the last tile."""
    n_tiles = -(-len(matrix) // WIDTH)
    tiles = aligned_empty((n_tiles, matrix.shape[1], WIDTH), dtype)
    pack_tiles(matrix, tiles)
    return tiles


def pack_tiles(matrix: np.ndarray, tiles: np.ndarray) -> None:
    """`as_tiles`, into an array that the caller has."""
    n_full, n_left = divmod(len(matrix), WIDTH)
    tiles[:n_full] = matrix[: n_full * WIDTH].reshape(n_full, WIDTH, matrix.shape[1]).transpose(0, 2, 1)
    if n_left:
        tiles[-1] = matrix[-1, :, None]
        tiles[-1, :, :n_left] = matrix[-n_left:].T
