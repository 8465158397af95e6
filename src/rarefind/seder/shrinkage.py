"""The paper's b, which pulls each kernel towards the mean so that the density keeps the data's variance."""

import numpy as np

from rarefind.compute.memory import require_memory
from rarefind.kernels.binned import KERNEL_REACH, N_NODES, Tallies, summed_local_means

BINS_PER_BANDWIDTH = 10  # the error of binning is then about 1e-7
REACH = KERNEL_REACH * BINS_PER_BANDWIDTH
WINDOW = np.exp(-((np.arange(-REACH, REACH + 1) / BINS_PER_BANDWIDTH) ** 2) / 2)
BYTES_PER_BIN = 16  # a count and a sum of squares


def shrinkage(tallies: Tallies, bandwidths: np.ndarray) -> np.ndarray:
    """Equation 2.4 for each standardised feature."""
    values, counts, starts = tallies
    steps = bandwidths / BINS_PER_BANDWIDTH
    spans = values[starts[1:] - 1] - values[starts[:-1]]
    n_bins = np.minimum(spans / steps, np.diff(starts) * (REACH + N_NODES))
    require_memory(BYTES_PER_BIN * n_bins.max(), "Binning a feature", "use a larger bandwidth")

    n_rows = tallies.sums(counts)
    squares = counts * values**2
    a = summed_local_means(tallies, squares, steps, WINDOW) / n_rows  # the paper's A
    sq_bandwidths = bandwidths**2
    variances = tallies.sums(squares) / n_rows  # 1, up to rounding
    # The positive root of A·b² + σ²·b = variance, written without a subtraction.
    roots = np.sqrt(sq_bandwidths**2 + 4 * a * variances)
    return 2 * variances / (sq_bandwidths + roots)
