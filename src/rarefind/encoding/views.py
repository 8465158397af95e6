"""Views of an encoded matrix in which distances mean something."""

import numpy as np

from rarefind.compute.blocks import run_blocks

BLOCK_CELLS = 2**17  # a block stays in the processor's cache
INDICATOR_LENGTH = 1.5  # a change of category weighs about as much as a number 1.6 typical deviations out


def robust_view(matrix: np.ndarray, is_indicator: np.ndarray) -> np.ndarray:
    """Numbers as 2·asinh(z/2), which keeps a long tail from drowning the other columns, and indicators as 1.5·z."""
    view = np.empty_like(matrix)
    factors = np.where(is_indicator, 2 * INDICATOR_LENGTH, 2).astype(matrix.dtype)
    numbers = np.flatnonzero(~is_indicator)

    def fill(start: int, stop: int) -> None:
        block = np.multiply(matrix[start:stop], 0.5, out=view[start:stop])
        if len(numbers) == len(factors):
            np.arcsinh(block, out=block)
        else:
            block[..., numbers] = np.arcsinh(block[..., numbers])
        block *= factors

    if matrix.size <= BLOCK_CELLS:
        fill(0, len(matrix))
    else:
        run_blocks(fill, n_items=len(matrix), block_size=BLOCK_CELLS // len(factors) + 1)
    return view
