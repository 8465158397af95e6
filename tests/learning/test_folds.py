import numpy as np
import pytest

from rarefind.learning.folds import deal_folds


@pytest.mark.parametrize("n_folds", [2, 4, 7])
def test_each_stratum_and_the_whole_are_spread_evenly(n_folds):
    rng = np.random.default_rng(n_folds)
    strata = rng.permutation(np.repeat([0, 1, 5], [3, 10, 101]))
    folds = deal_folds(strata, n_folds, rng)
    for chosen in (strata == 0, strata == 1, strata == 5, strata <= 1, strata >= 0):
        assert np.ptp(np.bincount(folds[chosen], minlength=n_folds)) <= 1


def test_the_seed_decides_the_folds():
    first, again, other = (deal_folds(np.zeros(50), 4, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).any()
