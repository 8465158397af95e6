"""Sums over all pairs of one feature's values, taken on an even grid, where they become convolutions.

Each value is shared among the six nearest bins by Lagrange's weights, so a smooth function's sum over the bins equals
its sum over the values, to order step⁶. Most bins of a long tail or of a few levels are empty, and cost nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from rarefind.kernels.simd.jit import inner_kernel, kernel, summing_kernel

KERNEL_REACH = 8  # standard deviations; a Gaussian is 1e-14 of its peak there
N_NODES = 6  # bins that share a value
# Lagrange's weight for node k is this factor times the value's offsets from all other nodes.
FACTORS = np.array([1 / math.prod(k - m for m in range(N_NODES) if m != k) for k in range(N_NODES)])


class Tallies(NamedTuple):
    """The sorted distinct values of several features, end to end, and how often each occurs."""

    values: np.ndarray
    counts: np.ndarray
    starts: np.ndarray  # (n_features + 1,)

    def sums(self, terms: np.ndarray) -> np.ndarray:
        """From a term for each value to their sum for each feature."""
        return np.add.reduceat(terms, self.starts[:-1])

    def repeat(self, by_feature: np.ndarray) -> np.ndarray:
        """From a number for each feature to that number for each of its values."""
        return np.repeat(by_feature, np.diff(self.starts))


@kernel
def tally_values(ordered: np.ndarray, weighted: np.ndarray, weights: np.ndarray) -> Tallies:
    """Count the values in each sorted row of `ordered`. Those that `weighted` repeats count as `weights`, not as 1."""
    values = np.empty(ordered.size)
    counts = np.empty(ordered.size)
    starts = np.empty(len(ordered) + 1, np.int64)
    starts[0] = 0
    places = np.empty(len(weights), np.int64)
    stop = 0
    for j in range(len(ordered)):
        for i in range(ordered.shape[1]):
            if i == 0 or ordered[j, i] != ordered[j, i - 1]:
                values[stop] = ordered[j, i]
                first_copy = i
                stop += 1
            counts[stop - 1] = i + 1 - first_copy
        starts[j + 1] = stop
        for i in range(len(weights)):
            places[i] = _find(values, starts[j], stop, weighted[j, i])
            counts[places[i]] -= 1
        for i in range(len(weights)):  # only now, or a tiny weight would be lost beside the 1
            counts[places[i]] += weights[i]
    return Tallies(values[:stop], counts[:stop], starts)


@inner_kernel
def _find(values: np.ndarray, start: int, stop: int, value: float) -> int:
    while stop - start > 1:
        middle = (start + stop) // 2
        if values[middle] <= value:
            start = middle
        else:
            stop = middle
    return start


@kernel
def _binned(values: np.ndarray, weights: np.ndarray, step: float, reach: int) -> np.ndarray:
    """The weight in each bin, with `reach` empty bins at either end.

    Gaps are cut down to just over `reach` bins, so that far outliers add few.
    """
    positions = np.empty(len(values))
    position = 0.0
    for i in range(len(values)):
        if i > 0:
            position += min((values[i] - values[i - 1]) / step, reach + N_NODES)
        positions[i] = position
    shift = -position / 2 % 1  # the middle falls on a bin, so a mirrored feature gets a mirrored grid
    totals = np.zeros(int(position + shift) + N_NODES + 2 * reach)
    for i in range(len(values)):
        first = int(positions[i] + shift)
        from_first = positions[i] + shift - first + (N_NODES // 2 - 1)
        for k in range(N_NODES):
            share = FACTORS[k]
            for m in range(N_NODES):
                if m != k:
                    share *= from_first - m
            totals[np.uint64(reach + first + k)] += share * weights[i]
    return totals


@summing_kernel
def pairs_by_lag(tallies: Tallies, steps: np.ndarray, n_lags: int) -> np.ndarray:
    """For each feature, how many pairs of rows lie 0, 1, 2, ... of its steps apart. A row pairs with itself too."""
    values, counts, starts = tallies
    pairs = np.zeros((len(steps), n_lags))
    for j in range(len(steps)):
        totals = _binned(values[starts[j] : starts[j + 1]], counts[starts[j] : starts[j + 1]], steps[j], n_lags)
        for i in range(n_lags, len(totals) - n_lags):
            total = totals[i]
            if total != 0:
                following = totals[i : i + n_lags]
                for lag in range(n_lags):
                    pairs[j, lag] += total * following[lag]
    return pairs


@summing_kernel
def summed_local_means(tallies: Tallies, moments: np.ndarray, steps: np.ndarray, window: np.ndarray) -> np.ndarray:
    """For each feature, the sum over its rows of Σ window · moments / Σ window · counts around the row."""
    values, counts, starts = tallies
    reach = len(window) // 2
    sums = np.zeros(len(steps))
    for j in range(len(steps)):
        own = slice(starts[j], starts[j + 1])
        totals = _binned(values[own], counts[own], steps[j], reach)
        moment_totals = _binned(values[own], moments[own], steps[j], reach)
        for i in range(reach, len(totals) - reach):
            if totals[i] == 0:
                continue
            near = totals[i - reach :]
            near_moments = moment_totals[i - reach :]
            density = 0.0
            moment = 0.0
            for lag in range(len(window)):
                density += window[lag] * near[lag]
                moment += window[lag] * near_moments[lag]
            if density > 0:
                sums[j] += totals[i] * moment / density
    return sums
