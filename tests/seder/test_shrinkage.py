import numpy as np
import pytest
from awkward_points import awkward_points
from scipy.optimize import brentq
from scipy.special import softmax

from rarefind import SEDER, InputError
from rarefind.compute import memory

KINDS = ["gaussian", "grid", "mostly zeros", "heavy tails", "clusters", "one-hot"]


def fitted(kind, sigma):
    column = awkward_points(kind, 500)[:, 1]
    return (column - column.mean()) / column.std(), SEDER(sigma).fit(column[:, None]).shrinkage_[0]


@pytest.mark.parametrize("sigma", [0.01, 0.1, 0.5, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_b_is_equation_2_4(kind, sigma):
    z, b = fitted(kind, sigma)
    a = (softmax(-((z[:, None] - z) ** 2) / (2 * sigma**2), axis=1) @ z**2).mean()
    expected = (-(sigma**2) + np.sqrt(sigma**4 + 4 * a)) / (2 * a)
    assert 1 - b == pytest.approx(1 - expected, rel=2e-5)


@pytest.mark.parametrize("sigma", [0.03, 0.1, 0.3])
@pytest.mark.parametrize("kind", KINDS)
def test_b_is_close_to_the_root_of_equation_2_2(kind, sigma):
    z, b = fitted(kind, sigma)

    def excess(b):
        shares = softmax(((1 - b) * z**2 - (z[:, None] - z) ** 2) / (2 * sigma**2), axis=1)
        return (shares @ (b * sigma**2 + b**2 * z**2)).mean() - 1

    # Equation 2.4 drops the (1 - b)·z² term. That is exact for values far apart, and otherwise moves b by about σ².
    root = brentq(excess, 1 - 2 * sigma**2, 1, xtol=1e-14)
    assert b == pytest.approx(root, abs=1e-10 if kind in ("grid", "one-hot") and sigma <= 0.1 else sigma**2)


def test_a_grid_too_fine_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "_rooms", lambda: [(10**8, "")])
    with pytest.raises(InputError, match="use a larger bandwidth"):
        SEDER(1e-9).fit(np.arange(300_000.0)[:, None])
