import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM
from sklearn.utils.estimator_checks import parametrize_with_checks

from rarefind.compute.blocks import resources
from rarefind.ellipsoids import svdd
from rarefind.ellipsoids.ball import MinimumEnclosingBall
from rarefind.errors import InputError

KERNELS = ["linear", "rbf"]


@parametrize_with_checks([MinimumEnclosingBall(), MinimumEnclosingBall(kernel="rbf")])
def test_estimator_checks(estimator, check):
    check(estimator)


def rows_of(kind, rng, n, d):
    if kind == "lattice":
        return rng.integers(-2, 3, size=(n, d)).astype(float)
    rows = rng.standard_t(5, size=(n, d))
    return rows[rng.integers(n // 3, size=n)] if kind == "duplicates" else rows


def primal_by_cvxpy(X, mu):
    """With t = R² − ‖c‖² the constraints are linear, and an interior-point method finds c to full precision."""
    center, t, slack = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(X), nonneg=True)
    excess = (X**2).sum(axis=1) - 2 * X @ center - t
    penalty, constraint = (0, excess <= 0) if mu == np.inf else (mu * cp.sum(slack) / len(X), excess <= slack)
    problem = cp.Problem(cp.Minimize(t + cp.sum_squares(center) + penalty), [constraint])
    problem.solve(solver=cp.CLARABEL, tol_gap_abs=1e-14, tol_gap_rel=1e-14, tol_feas=1e-12)
    return center.value, t.value + center.value @ center.value, problem.value


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("kind", ["smooth", "lattice", "duplicates"])
@pytest.mark.parametrize("mu", [1.003, 3.07, 10.9, 1e4, np.inf])
@pytest.mark.parametrize(("n", "d"), [(20, 1), (90, 3), (700, 6), (15, 40)])
def test_plain_ball_agrees_with_cvxpy(kind, mu, n, d):
    X = rows_of(kind, np.random.default_rng(n), n, d)
    ball = MinimumEnclosingBall(mu=mu).fit(X)
    center, sq_radius, objective = primal_by_cvxpy(X, mu)
    excess = np.maximum(-ball.score_samples(X) - ball.radius_**2, 0).mean()
    assert_allclose(ball.center_, center, atol=1e-6 * np.sqrt(objective))
    assert_allclose(ball.radius_**2, sq_radius, atol=1e-6 * objective)
    assert_allclose(ball.radius_**2 + min(mu, n) * excess, objective, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("mu", [3.07, np.inf])
def test_kernel_ball_agrees_with_cvxpy_in_the_feature_space(mu):
    X = np.random.default_rng(0).normal(size=(40, 3))
    features = np.linalg.cholesky(np.exp(-0.4 * ((X[:, None] - X) ** 2).sum(axis=2)))
    center, sq_radius, _ = primal_by_cvxpy(features, mu)
    ball = MinimumEnclosingBall(mu=mu, kernel="rbf", gamma=0.4).fit(X)
    assert_allclose(ball.radius_**2, sq_radius, atol=1e-6)
    assert_allclose(-ball.score_samples(X), ((features - center) ** 2).sum(axis=1), atol=1e-6)


@pytest.mark.parametrize("kind", ["smooth", "duplicates"])
@pytest.mark.parametrize(("n", "d", "mu", "gamma"), [(200, 2, 7.3, 0.5), (1500, 5, 21.0, 0.2), (900, 12, 3.3, 0.3)])
def test_kernel_ball_is_the_one_class_svm(kind, n, d, mu, gamma):
    rng = np.random.default_rng(0)
    X, new = rows_of(kind, rng, n, d), rng.normal(size=(300, d))
    ball = MinimumEnclosingBall(mu=mu, kernel="rbf", gamma=gamma).fit(X)
    svm = OneClassSVM(nu=1 / mu, gamma=gamma, tol=1e-9).fit(X)
    assert_allclose(ball.decision_function(new), 2 * mu / n * svm.decision_function(new), atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "n_columns", "gamma", "n_cached"),
    [("smooth", 2, 5.0, 0), ("lattice", 70, 0.03, 1000), ("lattice", 70, 0.03, 400)],
)
def test_a_ball_with_hundreds_of_rows_on_its_boundary_is_optimal(kind, n_columns, gamma, n_cached, monkeypatch):
    monkeypatch.setattr(svdd, "CACHED_CELLS", 1000 * n_cached)
    X = rows_of(kind, np.random.default_rng(0), 1000, n_columns)
    ball = MinimumEnclosingBall(kernel="rbf", gamma=gamma).fit(X)
    alpha = np.bincount(ball.support_, ball.dual_coef_, minlength=len(X))
    gram = np.exp(-gamma * cdist(X, X, "sqeuclidean"))
    excess = 1 - 2 * gram @ alpha + alpha @ gram @ alpha - ball.radius_**2
    may_gain = alpha < ball.mu / len(X)
    assert np.count_nonzero(may_gain & (alpha > 0)) > 256
    assert alpha.sum() == pytest.approx(1, abs=1e-12)
    assert excess[may_gain].max() < ball.tol
    assert excess[alpha > 0].min() > -ball.tol


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-140, 0), (1e140, 0), (1, 1e9)])
def test_one_row_in_mu_is_outside_in_any_units(kernel, scale, shift):
    X = np.random.default_rng(0).normal(size=(500, 3))
    expected = MinimumEnclosingBall(kernel=kernel).fit_predict(X)
    assert 35 < (expected == -1).sum() <= 50
    assert_array_equal(MinimumEnclosingBall(kernel=kernel).fit_predict(X * scale + shift), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_huge_fill_value_is_one_more_outlier_to_the_kernel_ball(dtype):
    X = np.random.default_rng(0).normal(size=(300, 2)).astype(dtype)
    scores = []
    for fill_value in 1e3, 9.97e36:
        X[0, 0] = fill_value
        scores.append(MinimumEnclosingBall(kernel="rbf", gamma=0.5).fit(X).decision_function(X))
    assert_allclose(*scores, atol=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("X", [[[0.1, 2.0]], [[0.1, 2.0]] * 30, [[1, 2], [1, 2 + 1e-9], [1 + 1e-9, 2]]])
def test_accepts_its_own_tight_rows(kernel, X):
    ball = MinimumEnclosingBall(kernel=kernel).fit(X)
    assert (ball.predict(X) == 1).all()
    assert_array_equal(ball.predict([[5, 5], [1e300, -1e300]]), [-1, -1])


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_row_scores_the_same_alone_and_on_any_threads(kernel):
    X = np.random.default_rng(0).normal(size=(400, 11))
    ball = MinimumEnclosingBall(kernel=kernel).fit(X)
    with resources(threads=3):
        together = ball.score_samples(np.tile(X, (60, 1)))[-400:]
    assert_array_equal([ball.score_samples(row[None])[0] for row in X[:50]], together[:50])


def test_works_in_a_pipeline_and_a_grid_search():
    rng = np.random.default_rng(0)
    angles, is_outlier = rng.uniform(0, 2 * np.pi, 300), np.arange(300) % 30 == 0
    ring = np.column_stack([np.cos(angles), 50 * np.sin(angles)]) * np.where(is_outlier, 0.1, 1)[:, None]
    pipeline = make_pipeline(StandardScaler(), MinimumEnclosingBall(gamma=2.0, mu=3, tol=1e-4))
    search = GridSearchCV(pipeline, {"minimumenclosingball__kernel": KERNELS}, scoring="roc_auc", cv=3)
    assert search.fit(ring, np.where(is_outlier, -1, 1)).best_params_ == {"minimumenclosingball__kernel": "rbf"}


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"mu": 0.5}, [[0.0]], "at least 1"),
        ({"kernel": "poly"}, [[0.0]], "kernel must be"),
        ({"gamma": "auto"}, [[0.0]], "gamma"),
        ({}, [[0.0], [np.nan]], "row 1, column 0: NaN"),
        ({}, [["a"]], "table of numbers"),
        ({}, [[0.0], [1e200]], "too large"),
    ],
)
def test_bad_input_names_the_cause(options, X, message):
    with pytest.raises(InputError, match=message):
        MinimumEnclosingBall(**options).fit(X)
