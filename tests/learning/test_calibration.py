import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from rarefind.learning.calibration import fit_logistic, fit_wide_logistic, platt_scaling
from rarefind.learning.thresholds import best_f1_threshold


@pytest.mark.parametrize("seed", range(8))
def test_the_peak_has_the_best_f1_of_any_cut(seed):
    rng = np.random.default_rng(seed)
    y, weights = np.arange(80) < 12, rng.uniform(0.5, 3, 80)
    scores = (rng.normal(size=80) + 1.5 * y).round(1)
    best = max(f1_score(y, scores >= cut, sample_weight=weights) for cut in np.unique(scores))
    threshold = best_f1_threshold(scores, y, weights, near_best=1)
    assert_allclose(f1_score(y, scores > threshold, sample_weight=weights), best)


def test_separable_scores_are_cut_in_the_middle():
    assert best_f1_threshold([0] * 50 + [1, 2] + [6] * 30, [0] * 52 + [1] * 30) == 4


def test_tied_scores_and_no_positives():
    assert best_f1_threshold([3, 3, 3], [0, 1, 0]) < 3
    assert best_f1_threshold([1, 2, 3], [0, 0, 0]) == 3


def test_platt_scaling_recovers_the_true_curve():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=100_000)
    y = rng.random(100_000) < expit(2 * scores - 3)
    assert_allclose(platt_scaling(scores, y), [2, -3], rtol=0.03)


@pytest.mark.parametrize("scores", [[0, 0, 0, 0], [0.1] * 4, [3, 2, 1, 0]])
def test_useless_scores_give_the_base_rate(scores):
    slope, intercept = platt_scaling(scores, [0, 0, 0, 1])
    assert slope == 0
    assert_allclose(expit(intercept), (3 / 5 + 2 / 3) / 4)


def test_separable_scores_give_modest_probabilities():
    slope, intercept = platt_scaling([0, 0, 0, 9], [0, 0, 0, 1])
    assert_allclose(expit([intercept, 9 * slope + intercept]), [1 / 5, 2 / 3], rtol=1e-4)


@pytest.mark.parametrize(("fit", "tolerance"), [(fit_logistic, 1e-4), (fit_wide_logistic, 1e-2)])
def test_logistic_fit_agrees_with_scikit_learn(fit, tolerance):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 5)), rng.uniform(0.2, 4, 300)
    y = X[:, 0] + rng.normal(size=300) > 1.5
    reference = LogisticRegression(tol=1e-10).fit(X, y, sample_weight=weights / 2)  # halving them doubles the ridge
    coefficients, intercept = fit(X, 1.0 * y, weights, ridge=2)
    assert_allclose([*coefficients, intercept], [*reference.coef_[0], *reference.intercept_], atol=tolerance)
