"""The paper's b, which pulls each kernel towards the mean so that the density keeps the data's variance."""

import numpy as np
from scipy import fft

from rarefind.seder.binning import KERNEL_REACH, make_grid

BINS_PER_BANDWIDTH = 32  # the error of cubic binning goes with the fourth power of this: about 1e-6


def shrinkage(values: np.ndarray, counts: np.ndarray, bandwidth: float) -> float:
    """Equation 2.4 for one standardised feature, given as sorted distinct values and their counts."""
    grid = make_grid(values, bandwidth / BINS_PER_BANDWIDTH, KERNEL_REACH * bandwidth)
    shares = counts / counts.sum()
    squares = values**2
    binned = np.array([grid.totals(shares), grid.totals(shares * squares)])
    n_bins = binned.shape[1]
    length = fft.next_fast_len(n_bins + KERNEL_REACH * BINS_PER_BANDWIDTH, real=True)
    transfer = np.exp(-2 * (np.pi * fft.rfftfreq(length)) ** 2 * BINS_PER_BANDWIDTH**2)  # the kernel's transform
    density, moment = fft.irfft(fft.rfft(binned, length) * transfer, length)[:, :n_bins]
    local_squares = np.divide(moment, density, out=np.zeros(n_bins), where=density > 0)
    a = (binned[0] * local_squares).sum()  # the paper's A
    sq_bandwidth = bandwidth**2
    variance = (shares * squares).sum()  # 1, up to rounding
    # The positive root of A·b² + σ²·b = variance, written without a subtraction.
    root = np.sqrt(sq_bandwidth * sq_bandwidth + 4 * a * variance)
    return float(2 * variance / (sq_bandwidth + root))
