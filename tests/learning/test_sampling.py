import numpy as np
import pytest

from rarefind.learning.sampling import class_cap


@pytest.mark.parametrize("seed", range(5))
def test_class_cap_spends_the_budget(seed):
    sizes = np.random.default_rng(seed).geometric(0.01, 9)
    assert np.minimum(sizes, class_cap(sizes, sizes.sum() / 3)).sum() == pytest.approx(sizes.sum() / 3)
    assert class_cap(sizes, sizes.sum()) >= sizes.max()
