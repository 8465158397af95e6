import numpy as np
import pytest

from rarefind.learning.sampling import class_cap, sampling_rates


@pytest.mark.parametrize("seed", range(5))
def test_class_cap_spends_the_budget(seed):
    sizes = np.random.default_rng(seed).geometric(0.01, 9)
    assert np.minimum(sizes, class_cap(sizes, sizes.sum() / 3)).sum() == pytest.approx(sizes.sum() / 3)
    assert class_cap(sizes, sizes.sum()) >= sizes.max()


def test_a_class_keeps_its_fewest_rows_past_the_budget():
    codes = np.repeat([0, 2, 3], [2, 10, 100])
    assert np.bincount(codes, sampling_rates(codes, 3, fewest=5)) == pytest.approx([2, 0, 5, 5])
