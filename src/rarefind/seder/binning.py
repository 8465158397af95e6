"""Put one feature's values on an even grid, where sums over all pairs become convolutions."""

from typing import NamedTuple

import numpy as np

from rarefind.compute.memory import require_memory

BYTES_PER_BIN = 100  # with the transforms that follow
KERNEL_REACH = 8  # standard deviations; a Gaussian is 1e-14 of its peak there

# Lagrange's weights for the four bins around a value, as polynomials in its offset from the second.
_SHARES = np.array([[0, -2, 3, -1], [6, -3, -6, 3], [0, 6, 3, -3], [0, -1, 0, 1]]) / 6


class Grid(NamedTuple):
    """Cubic binning: a smooth function's sum over the bins equals its sum over the values, to order step⁴."""

    bins: np.ndarray  # for each run of values, the first of its four bins
    run_starts: np.ndarray
    offsets: np.ndarray  # of each value, from 0 to 1

    def totals(self, weights: np.ndarray) -> np.ndarray:
        moments = [np.add.reduceat(weights, self.run_starts)]
        for _ in range(3):
            weights = weights * self.offsets
            moments.append(np.add.reduceat(weights, self.run_starts))
        shares = np.einsum("bm,mr->br", _SHARES, moments)
        return np.bincount((self.bins + np.arange(4)[:, None]).ravel(), shares.ravel())


def make_grid(values: np.ndarray, step: float, reach: float) -> Grid:
    """Bin sorted values `step` apart. Gaps are cut down to `reach`, so that far outliers cost no empty bins."""
    positions = np.zeros(len(values))
    gaps = np.minimum(np.diff(values), reach + 4 * step)  # a value spreads over four bins
    np.cumsum(gaps, out=positions[1:])
    positions /= step
    require_memory(BYTES_PER_BIN * positions[-1], "Binning a feature", "use a larger bandwidth")
    positions += -positions[-1] / 2 % 1  # the middle falls on a bin, so a mirrored feature gets a mirrored grid
    bins = np.floor(positions)
    run_starts = np.flatnonzero(np.append(True, bins[1:] != bins[:-1]))
    return Grid(bins[run_starts].astype(np.intp), run_starts, positions - bins)
