import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from rarefind.ellipsoids.metric import _regression_gradients
from rarefind.ellipsoids.scorer import Scorer, check_scorer, explain_rows, fit_scorer, score_rows
from rarefind.errors import InputError
from rarefind.kernels.closeness import EllipsoidSet, closeness, sq_distance_ratio, summed_closeness


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 6)), np.repeat([0, 1, 2], [560, 25, 15])
    X[y == 1, 0] += 3
    X[y == 2, 1] -= 4
    return X, y, fit_scorer(X, y, [1, 2])[0]


@pytest.mark.parametrize("n_points", [0, 1, 64, 150])
def test_closeness_matches_dense_metrics(n_points):
    rng = np.random.default_rng(0)
    points, centers, factors = (rng.normal(size=(n, 5)).astype(np.float32) for n in (n_points, 4, 12))
    starts, sq_radii = np.array([0, 0, 1, 4, 12]), rng.uniform(1, 5, 4)
    ratios = sq_distance_ratio(closeness(points, EllipsoidSet(centers, sq_radii, starts, factors)))
    for j, factor in enumerate(np.split(factors, starts[1:-1])):
        offsets = points - centers[j]
        expected = np.einsum("if,fg,ig->i", offsets, np.eye(5) + factor.T @ factor, offsets) / sq_radii[j]
        assert_allclose(ratios[j], expected, rtol=1e-5)


def test_summed_closeness_projects_weighs_and_leaves_out():
    rng = np.random.default_rng(0)
    points, projections, weights = rng.normal(size=(70, 9)), rng.normal(size=(2, 9, 4)), rng.random(5)
    shapes = EllipsoidSet(rng.normal(size=(5, 3)), rng.uniform(1, 5, 5), np.arange(6), rng.normal(size=(5, 3)))
    groups = np.arange(5), np.arange(70) % 7
    sums, trends = summed_closeness(points, projections, np.array([0, 2, 5]), shapes, weights, groups)
    for t, own in enumerate([slice(0, 2), slice(2, 5)]):
        close = closeness(points @ projections[t, :, :-1], shapes) * (groups[0][:, None] != groups[1])
        assert_allclose(sums[t], weights[own] @ close[own], rtol=1e-4)
        assert_allclose(trends[t], points @ projections[t, :, -1], atol=1e-5)


def test_regression_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    points, targets = rng.normal(size=(30, 3)), (np.arange(30) < 6) * 1.0
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    reach = distances.mean()
    weights = np.linalg.solve(np.exp(-distances / reach) + 0.02 * np.eye(30), targets - targets.mean())

    def fit_at(rows):
        return np.exp(-np.linalg.norm(rows[:, None] - points, axis=2) / reach) @ weights

    expected = np.column_stack([(fit_at(points + step) - fit_at(points - step)) / 2e-5 for step in 1e-5 * np.eye(3)])
    assert_allclose(_regression_gradients(points, targets) / reach, expected, atol=1e-3 * np.abs(expected).max())


def test_survives_a_file_without_pickle(fitted, tmp_path):
    X, _, scorer = fitted
    np.savez(tmp_path / "model.npz", **scorer._asdict())
    with np.load(tmp_path / "model.npz", allow_pickle=False) as arrays:
        loaded = Scorer(**arrays)
    check_scorer(loaded)
    assert_array_equal(score_rows(loaded, X), score_rows(scorer, X))


DAMAGE = {
    "shortened": lambda array: array[:-1],
    "flattened": lambda array: array.ravel()[0],
    "text": lambda array: array.astype(str),
    "out of range": lambda array: array - 10**6 if array.dtype.kind == "i" else array * np.nan,
}


@pytest.mark.parametrize("field", Scorer._fields)
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_array_is_refused(fitted, field, damage):
    scorer = fitted[2]
    with pytest.raises(InputError, match="damaged"):
        check_scorer(scorer._replace(**{field: np.asarray(DAMAGE[damage](getattr(scorer, field)))}))


@pytest.mark.parametrize("field", ["center_starts", "factor_starts"])
def test_starts_out_of_order_are_refused(fitted, field):
    starts = getattr(fitted[2], field).copy()
    starts[1] = 2**62
    with pytest.raises(InputError, match="out of range"):
        check_scorer(fitted[2]._replace(**{field: starts}))


def test_toward_is_measured_from_the_row_of_medians(fitted):
    X, y, scorer = fitted
    row = X[y == 2][:1]
    why = explain_rows(scorer, row, 1)
    only_that = scorer._replace(precisions=1.0 * (scorer.example_rows == why.example[0]))
    typical = explain_rows(only_that, scorer.median[None], 1)
    assert_allclose(why.toward.sum(), typical.sq_distance - why.sq_distance, rtol=1e-4)
    assert_allclose(typical.toward, 0, atol=1e-9)


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_held_out_scores_know_nothing_of_random_labels_though_rows_repeat(jitter):
    rng = np.random.default_rng(0)
    groups = np.tile(np.arange(400), 3)
    X, y = rng.normal(size=(400, 30))[groups] + jitter * rng.normal(size=(1200, 30)), (groups < 80) * 1
    scorer, held_out = fit_scorer(X, y, [1], groups=groups if jitter else None)
    assert roc_auc_score(y, held_out[:, 0]) < 0.6 < 0.9 < roc_auc_score(y, score_rows(scorer, X)[:, 0])


def test_held_out_scores_of_a_thinned_table_predict_new_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120_000, 5)), (np.arange(120_000) % 200 == 0) * 1
    X[y == 1, :2] = 0.4 * X[y == 1, :2] + 2
    scorer, held_out = fit_scorer(X[:60_000], y[:60_000], [1])
    logits = score_rows(scorer, X[60_000:])[:, 0]
    expected = average_precision_score(y[:60_000], held_out[:, 0])
    assert_allclose(average_precision_score(y[60_000:], logits), expected, atol=0.08)
    assert_allclose(expit(logits).sum(), 300, rtol=0.2)


def test_weights_set_the_base_rate(fitted):
    X, y, _ = fitted
    weights = np.where(y == 0, 20.0, 1.0)
    held_out = fit_scorer(X, y, [1], weights=weights)[1]
    assert_allclose(weights @ expit(held_out[:, 0]), 25, rtol=0.05)
