from itertools import combinations

import numpy as np
import pytest

from rarefind.kernels.simd.jit import read_only
from rarefind.kernels.subsets import CYCLIC, MOST_NAMED, NAMED, ORDERED, best_subsets, bins_of

N_BINS = 8


@pytest.mark.parametrize("n_edges", [1, 2, 5, 256])
def test_bins_agree_with_searchsorted(n_edges):
    edges = np.arange(n_edges) - 0.5
    values = np.array([*np.arange(-2, n_edges + 1, 0.5), np.inf, -np.inf])
    expected = np.searchsorted(edges, values, "right") + 1
    assert bins_of(read_only(np.append(values, np.nan)), edges).tolist() == [*expected, 0]


def allowed_subsets(order):
    filled = list(range(1, N_BINS))
    if order == ORDERED:
        sides = [side for cut in range(N_BINS) for side in (filled[:cut], filled[cut:])]
        return sides + [[0, *side] for side in sides]
    if order == CYCLIC:
        return [(filled * 2)[first : first + n] for first in range(len(filled)) for n in range(1, 6)]
    few = [list(some) for n in range(1, MOST_NAMED + 1) for some in combinations(filled, n)]
    return few + [[b for b in range(N_BINS) if b not in some] for some in few]


@pytest.mark.parametrize("seed", range(20))
def test_no_allowed_subset_is_better(seed):
    rng = np.random.default_rng(seed)
    orders = np.array([ORDERED, CYCLIC, NAMED])
    bins = read_only(rng.integers(N_BINS, size=(300, 3)), np.uint16)
    weights = rng.normal(size=300)
    rows = np.flatnonzero(rng.random(300) < 0.8)
    costs = np.array([1.0, 0.6])
    is_chosen, wanted, unwanted = best_subsets(bins, rows, weights, N_BINS * np.arange(4), orders, costs, 0.0)
    for c, cost in enumerate(costs):
        gains = np.where(weights > 0, weights, cost * weights)[rows]
        for j, order in enumerate(orders):
            subsets = allowed_subsets(order)
            chosen = np.flatnonzero(is_chosen[c].reshape(3, N_BINS)[j])
            best = max(gains[np.isin(bins[rows, j], subset)].sum() for subset in subsets)
            assert set(chosen) in map(set, subsets)
            assert gains[np.isin(bins[rows, j], chosen)].sum() == pytest.approx(best)
            assert wanted[c, j] - cost * unwanted[c, j] == pytest.approx(best)
