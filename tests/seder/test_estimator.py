import math

import numpy as np
import pandas as pd
import pytest
from awkward_points import KINDS, awkward_points
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.utils.estimator_checks import parametrize_with_checks

from rarefind import SEDER, InputError, resources
from rarefind.seder import mixture


@pytest.fixture(params=["all pairs", "tree"])
def route(request, monkeypatch):
    monkeypatch.setattr(mixture, "SMALL_WORK", np.inf if request.param == "all pairs" else 0)


def direct(model, X, queries):
    """The logs of equation 2.3 and of Theorem 2.4, term by term. NaN where the terms cancel down to rounding."""
    varies = np.ptp(X, axis=0) > 0
    z, at = (((points - model.mean_) / model.scale_)[:, varies] for points in (X, queries))
    b, sigma = model.shrinkage_[varies], model.bandwidths_[varies]
    log_density, log_gradient = [], []
    for x in at:
        offsets = x - b * z
        log_terms = -(offsets**2 / (2 * sigma**2 * b) + np.log(np.sqrt(2 * np.pi * b) * sigma)).sum(axis=1)
        log_terms -= np.log(len(z))
        log_density.append(logsumexp(log_terms))
        log_terms[~offsets.any(axis=1)] = -np.inf
        terms = np.exp(log_terms - log_terms.max())[:, None] * offsets / (sigma**2 * b)
        length = np.linalg.norm(terms.sum(axis=0))
        log_gradient.append(log_terms.max() + np.log(length if length > 1e-10 * np.abs(terms).sum() else np.nan))
    return np.array(log_density), np.array(log_gradient)


def assert_matches(actual, expected):
    known = ~np.isnan(expected)
    assert known.mean() > 0.9
    assert_allclose(actual[known], expected[known], rtol=1e-12, atol=1e-4)


@parametrize_with_checks([SEDER(), SEDER("ucv", shrink=False)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("options", [{}, {"bandwidth": "ucv"}, {"bandwidth": "ucv", "shrink": False}], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_scores_match_a_direct_evaluation(kind, options, route):
    X = awkward_points(kind, 400)
    model = SEDER(**options).fit(X)
    assert_matches(model.log_scores_, direct(model, X, X)[1])


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits, load_wine])
@pytest.mark.parametrize("bandwidth", ["cv", "ucv"])
def test_real_tables_match_and_keep_their_top_100(load, bandwidth):
    X = load().data[:700]
    model = SEDER(bandwidth).fit(X)
    expected = direct(model, X, X)[1]
    assert_allclose(model.log_scores_, expected, atol=1e-4, rtol=0)
    assert set(np.argsort(-model.log_scores_)[:100]) == set(np.argsort(-expected)[:100])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(kind=st.sampled_from(KINDS), seed=st.integers(0, 99), log_bandwidth=st.floats(-3, 1), shrink=st.booleans())
def test_new_points_match_near_and_far(kind, seed, log_bandwidth, shrink):
    X = awkward_points(kind, 1500, seed)
    queries = awkward_points(kind, 90, seed + 100) * np.repeat([1, 1.5, 40], 30)[:, None]
    model = SEDER(10**log_bandwidth, shrink=shrink).fit(X)
    log_density, log_gradient = direct(model, X, queries)
    assert_matches(model.score_samples(queries), log_density)
    assert_matches(model.log_gradient_norm(queries), log_gradient)


def test_a_gradient_that_nearly_cancels_is_searched_again():
    # The near centres balance at the query, so its whole gradient comes from a group that their size would prune.
    X = np.concatenate([np.repeat([-1.0, 1.0], 64) * np.tile(np.linspace(0.5, 1, 64), 2), np.linspace(7, 7.5, 900)])[
        :, None
    ]
    model = SEDER(1 / X.std(), shrink=False).fit(X)
    assert_allclose(model.log_gradient_norm([[0.0]]), direct(model, X, np.zeros((1, 1)))[1], atol=1e-4)


@pytest.mark.parametrize("bandwidth", ["cv", 1.0])
def test_rows_at_a_mode_match_although_float32_cannot_resolve_them(bandwidth):
    X = awkward_points("one column", 8000)
    model = SEDER(bandwidth).fit(X)
    flattest = np.argsort(model.log_scores_)[:100]
    assert_matches(model.log_scores_[flattest], direct(model, X, X[flattest])[1])


@pytest.mark.parametrize("distance", [1e3, 1e10, 1e25, 1e80])
def test_points_beyond_the_range_of_float32_match(distance):
    X = awkward_points("one column", 3000)
    model, queries = SEDER().fit(X), np.array([[-distance], [distance]])
    assert_matches(model.log_gradient_norm(queries), direct(model, X, queries)[1])


def test_a_point_on_a_lone_centre_matches_beside_its_neighbours():
    X = np.append(awkward_points("one column", 3000), 500)[:, None]
    model, queries = SEDER(shrink=False).fit(X), np.array([[499.0], [500.0], [502.0]])
    assert_matches(model.log_gradient_norm(queries), direct(model, X, queries)[1])


def test_the_density_integrates_to_one(route):
    model = SEDER().fit(awkward_points("clusters", 200)[:, :2])
    axis = np.arange(-5, 5, model.bandwidths_.min() / 1.2)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    mass = np.exp(model.score_samples(grid * model.scale_ + model.mean_)).sum() * (axis[1] - axis[0]) ** 2
    assert mass == pytest.approx(1, abs=1e-6)


def test_each_kernel_is_a_normal_density_around_the_shrunken_row():
    model = SEDER(0.5).fit([[-1.0], [1.0]])
    [b] = model.shrinkage_
    assert model.score_samples([[0.3]])[0] == pytest.approx(np.log(norm.pdf(0.3, [-b, b], 0.5 * math.sqrt(b)).mean()))


def test_the_gradient_matches_finite_differences(route):
    X = awkward_points("gaussian", 300) * [1, 10, 0.1, 3, 5]
    model, queries, step = SEDER().fit(X), X[:20] * 0.9, 1e-4
    slopes = [
        (np.exp(model.score_samples(queries + move)) - np.exp(model.score_samples(queries - move))) / (2 * step)
        for move in np.diag(step * model.scale_)
    ]
    assert_allclose(np.exp(model.log_gradient_norm(queries)), np.linalg.norm(slopes, axis=0), rtol=1e-4)


@pytest.mark.parametrize("bandwidth", ["cv", "ucv"])
@pytest.mark.parametrize("kind", ["gaussian", "grid", "one-hot", "mostly zeros", "heavy tails"])
def test_units_signs_offsets_order_and_constant_columns_change_nothing(kind, bandwidth):
    X, rng = awkward_points(kind, 1200), np.random.default_rng(1)
    units = rng.choice([-1, 1], X.shape[1]) * 10 ** rng.uniform(-200, 200, X.shape[1])
    changed = ((X + rng.uniform(-100, 100, X.shape[1])) * units)[::-1, rng.permutation(X.shape[1])]
    changed = np.column_stack([changed, np.full(len(X), 7.0), rng.choice([0.3, 0.1 + 0.2], len(X))])
    assert_allclose(SEDER(bandwidth).fit(changed).log_scores_[::-1], SEDER(bandwidth).fit(X).log_scores_, atol=1e-4)


def test_weights_count_as_copies(route):
    X, counts = awkward_points("mostly zeros", 300), np.random.default_rng(0).integers(4, size=300)
    weighted, copied = SEDER().fit(X, sample_weight=counts), SEDER().fit(X.repeat(counts, axis=0))
    assert_allclose(weighted.log_scores_, copied.log_gradient_norm(X), atol=3e-5)
    assert_allclose(weighted.log_scores_.repeat(counts), copied.log_scores_, atol=3e-5)


def test_a_row_scores_the_same_fitted_alone_and_in_a_batch():
    X = awkward_points("clusters", 3000)
    model = SEDER().fit(X)
    assert_allclose(model.log_gradient_norm(X), model.log_scores_, atol=3e-5)
    assert_allclose([model.log_gradient_norm(X[[row]])[0] for row in range(20)], model.log_scores_[:20], atol=3e-5)


def test_threads_and_block_sizes_change_nothing(monkeypatch):
    X = awkward_points("one-hot", 20_000)
    with resources(threads=1):
        alone = SEDER("ucv").fit(X).log_scores_
    monkeypatch.setattr(mixture, "BLOCK_WORK", 1e8)
    with resources(threads=3):
        assert_array_equal(SEDER("ucv").fit(X).log_scores_, alone)


@pytest.mark.parametrize("X", [[[1.0, 2.0]], np.ones((50, 3)), [[0.0], [1.0]], [[-1.0], [0.0], [1.0]], np.eye(3, 900)])
@pytest.mark.parametrize("options", [{}, {"bandwidth": "ucv", "shrink": False}], ids=str)
def test_tiny_and_flat_tables_get_finite_results(X, options, route):
    model = SEDER(**options).fit(X)
    far = np.full((1, model.n_features_in_), 1e308)
    for values in (model.log_scores_, model.score_samples(X), model.score_samples(far), model.log_gradient_norm(far)):
        assert np.isfinite(values).all()


@pytest.mark.parametrize(
    ("X", "options", "weights", "message"),
    [
        (np.empty((0, 2)), {}, None, "0 sample"),
        (np.empty((3, 0)), {}, None, "0 feature"),
        ([[1, 2], [3, np.inf]], {}, None, "row 1, column 1: inf"),
        (pd.DataFrame({"mass": [1, None]}), {}, None, "row 1, column 'mass': NaN"),
        (pd.DataFrame({"kind": ["a", "b"]}), {}, None, "Discovery takes raw tables"),
        (np.eye(2), {"bandwidth": "scott"}, None, "bandwidth must be"),
        (np.eye(2), {"bandwidth": 0}, None, "bandwidth must be"),
        (np.eye(2), {"bandwidth": [1, 1, 1]}, None, "each of the 2 features"),
        (np.eye(2), {}, [1, -1], "not negative"),
        (np.eye(2), {}, [1, np.nan], "finite"),
        (np.eye(2), {}, [1], "each of the 2 rows"),
    ],
)
def test_bad_input_is_named(X, options, weights, message):
    with pytest.raises(InputError, match=message):
        SEDER(**options).fit(X, sample_weight=weights)
