import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from rarefind.compute import logistic

LOG_ODDS = np.array([-np.inf, -800, -40, -1, -1e-3, 0, 1e-3, 1, 40, 800, np.inf])
SCORES = np.random.default_rng(0).normal(size=(5, 4)) * [1, 10, 1000, 0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("name", "values", "options"),
    [
        ("expit", LOG_ODDS, {}),
        ("log_expit", LOG_ODDS, {}),
        ("logit", np.array([0, 1e-30, 0.01, 0.5, 0.7, 0.999, 1]), {}),
        ("softmax", SCORES, {}),
        ("softmax", SCORES, {"axis": 1}),
        ("log_softmax", SCORES, {"axis": 1}),
    ],
)
def test_each_function_matches_scipy(name, values, options, dtype):
    expected = getattr(special, name)(values.astype(dtype), **options)
    result = getattr(logistic, name)(values.astype(dtype), **options)
    assert result.dtype == dtype
    assert_allclose(result, expected, rtol=8 * np.finfo(dtype).eps)
