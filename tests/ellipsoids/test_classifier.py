import numpy as np
import pandas as pd
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from rarefind.compute.blocks import resources
from rarefind.ellipsoids.classifier import ME2Classifier
from rarefind.ellipsoids.ellipsoid import max_excluding_ellipsoid
from rarefind.errors import InputError

ONE_WORKER = {"n_workers": 1, "silence_logs": 50, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
LEAST_F1 = {"auto": 0.8, "paper": 0.6}  # on `two_pockets`
both_methods = pytest.mark.parametrize("method", ["auto", "paper"])


def two_pockets(seed, n_negatives=1000, n_positives=40, n_features=4):
    """A rare class on both sides of the first column, so that no line separates it."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_negatives + n_positives, n_features)), np.repeat([0, 1], [n_negatives, n_positives])
    X[y == 1, 0] = np.resize([3.5, -3.5], n_positives) + 0.3 * X[y == 1, 0]
    return X, y


def expected_failures(estimator):
    reason = "the published rule predicts a class inside its ellipsoids, where it need not be the most probable"
    return {"check_classifiers_train": reason} if estimator.method == "paper" else {}


@parametrize_with_checks(
    [ME2Classifier(), ME2Classifier(method="paper", cv=2)], expected_failed_checks=expected_failures, xfail_strict=True
)
def test_estimator_checks(estimator, check):
    check(estimator)


@both_methods
def test_finds_a_class_that_no_line_separates(method):
    model, (X, y) = ME2Classifier(method=method).fit(*two_pockets(0)), two_pockets(1, 5000, 200)
    assert f1_score(y, model.predict(X)) > LEAST_F1[method]
    assert_allclose(model.predict_proba(X)[:, 1].mean(), y.mean(), rtol=0.2)


def test_paper_method_is_the_nearest_centre_rule():
    (X, y), new = two_pockets(0, 600, 150), two_pockets(1, 300, 300)[0]
    options = {"bound": 3.0, "mu": 0.002, "lam": 0.001}
    ellipsoids = [max_excluding_ellipsoid(center, X[y == 0], **options) for center in X[y == 1]]
    nearest = cdist(new, X[y == 1]).argmin(axis=1)
    expected = [ellipsoids[j].contains([row])[0] for j, row in zip(nearest, new, strict=True)]
    model = ME2Classifier(method="paper", **options).fit(X, y)
    assert 200 < sum(expected) < 400
    assert_array_equal(model.predict(new), expected)
    assert_array_equal(model.explain(new).example, 600 + nearest)


def test_paper_method_searches_the_lists_that_it_is_given():
    model = ME2Classifier(method="paper", bound=[0.01, 4], mu=[1e-9, 1e-3], lam=0.01).fit(*two_pockets(0))
    assert model.best_params_ == [{"bound": 4, "mu": 1e-3, "lam": 0.01}]


@both_methods
def test_works_in_a_pipeline_and_a_grid_search(method):
    grid = {"me2classifier__method": [method], "me2classifier__random_state": [0, 1]}
    search = GridSearchCV(make_pipeline(StandardScaler(), ME2Classifier()), grid, scoring="f1", cv=2)
    assert search.fit(*two_pockets(0, 400)).best_score_ > 0.6


@both_methods
def test_a_row_scores_the_same_alone_shuffled_and_on_any_threads(method):
    (X, y), new = two_pockets(0, n_features=13), two_pockets(1, 9000, 500, 13)[0]
    with resources(threads=1):
        model = ME2Classifier(method=method).fit(X, y)
        scores = model.decision_function(new)
    with resources(threads=3):
        assert_array_equal(ME2Classifier(method=method).fit(X, y).decision_function(new[::-1]), scores[::-1])
    assert_array_equal([model.decision_function(row[None])[0] for row in new[::97]], scores[::97])


def test_default_ignores_units_and_constant_columns():
    (X, y), new = two_pockets(0), two_pockets(1)[0]
    expected = ME2Classifier().fit(X, y).predict_proba(new)

    def converted(rows):
        return np.column_stack([rows * [1e-9, 1e9, 1, 1e200] + [0, 0, 1e6, 0], np.full(len(rows), 7.0)])

    assert_allclose(ME2Classifier().fit(converted(X), y).predict_proba(converted(new)), expected, atol=0.01)


@pytest.mark.parametrize("scale", [1e-40, 1e40])
def test_paper_grid_follows_the_scale_of_the_table(scale):
    (X, y), new = two_pockets(0), two_pockets(1)[0]
    expected = ME2Classifier(method="paper").fit(X, y).predict(new)
    assert_array_equal(ME2Classifier(method="paper").fit(X * scale, y).predict(new * scale), expected)


def test_default_learns_past_many_noise_columns():
    model, (X, y) = ME2Classifier().fit(*two_pockets(0, n_features=40)), two_pockets(1, n_features=40)
    assert average_precision_score(y, model.decision_function(X)) > 0.85


def test_probabilities_stay_near_the_base_rate_where_there_is_no_signal():
    rng = np.random.default_rng(0)
    model = ME2Classifier().fit(rng.normal(size=(300, 60)), np.arange(300) < 30)
    assert model.predict_proba(rng.normal(size=(2000, 60)))[:, 1].max() < 0.4


@both_methods
def test_a_distant_row_is_no_alert(method):
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(500, 2)), rng.normal([3, 0], 0.4, size=(30, 2))])
    model = ME2Classifier(method=method).fit(X, np.arange(530) >= 500)
    far = [[1e4, 0], [1e308, -1e308], [-1e308, 0]]
    assert not model.predict(far).any()
    assert np.isfinite(model.predict_proba(far)).all()


@both_methods
@pytest.mark.parametrize("n_positives", [1, 2, 3, 5])
def test_very_few_positives(method, n_positives):
    rng = np.random.default_rng(n_positives)
    negatives, positives = rng.normal(size=(1400, 5)), rng.normal([4, 4, 0, 0, 0], 0.3, size=(100, 5))
    X = np.vstack([negatives[:400], positives[:n_positives]])
    model = ME2Classifier(method=method).fit(X, np.arange(len(X)) >= 400)
    assert model.predict(positives[:n_positives]).all()
    assert model.predict(positives).mean() > 0.9
    assert model.predict(negatives[400:]).mean() < 0.02


@both_methods
def test_a_positive_that_duplicates_many_negatives_raises_no_alerts_on_them(method):
    (X, y), (new, truth) = two_pockets(0), two_pockets(1)
    X[:500] = X[-1] = new[:500] = 0
    model = ME2Classifier(method=method).fit(X, y)
    assert not model.predict(new[:1])[0]
    assert average_precision_score(truth, model.decision_function(new)) > LEAST_F1[method]


@both_methods
def test_a_class_of_one_repeated_row(method):
    X, y = two_pockets(0)
    X[y == 1] = X[-1]
    predicted = ME2Classifier(method=method).fit(X, y).predict(X)
    assert f1_score(y, predicted) > 0.9


@pytest.mark.parametrize("options", [{}, {"method": "paper", "bound": 1.0, "mu": 1e-3, "lam": 1e-4}])
def test_thousands_of_positives(options):
    model, (X, y) = ME2Classifier(**options).fit(*two_pockets(0, 20_000, 4000)), two_pockets(1, 5000, 1000)
    assert f1_score(y, model.predict(X)) > 0.9
    assert_allclose(model.predict_proba(X)[:, 1].mean(), y.mean(), rtol=0.05)


@both_methods
def test_more_columns_than_rows(method):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(240, 1500)), np.arange(240) % 8 == 0
    X[y, :60] += 3
    model = ME2Classifier(method=method).fit(X[:80], y[:80])
    assert average_precision_score(y[80:], model.decision_function(X[80:])) > 0.95


@both_methods
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 10**6), n_rows=st.integers(2, 14), n_values=st.integers(1, 4), n_classes=st.integers(2, 4))
def test_any_tiny_tied_table_gives_probabilities(method, seed, n_rows, n_values, n_classes):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(n_values, size=(n_rows, rng.integers(1, 4))), rng.integers(n_classes, size=n_rows)
    y[:2] = 0, 1
    model = ME2Classifier(method=method).fit(X, y)
    assert_allclose(model.predict_proba(np.vstack([X, X + 0.5])).sum(axis=1), 1)
    assert np.isfinite(model.explain(X).toward).all()


@both_methods
@pytest.mark.parametrize("names", [["1", "10", "2"], ["normal", "1", "a"], [5, -1, 0]])
def test_several_rare_classes_keep_their_names(method, names):
    (X, y), (new, truth) = two_pockets(0), two_pockets(1)
    y, truth = (np.array(names)[labels * (1 + (rows[:, 0] > 0))] for rows, labels in ((X, y), (new, truth)))
    model = ME2Classifier(method=method).fit(X, y)
    assert set(model.classes_[model.targets_]) == set(names[1:])
    assert f1_score(truth, model.predict(new), average="macro") > LEAST_F1[method]
    assert_array_equal(y[model.explain(new[-40:]).example], truth[-40:])
    assert set(y[model.explain(new, label=names[1]).example]) == {names[1]}


@pytest.mark.parametrize(("n_columns", "shift"), [(10, 2.0), (2000, 0.2)])
def test_default_finds_sparse_and_dense_signal_in_a_wide_table(n_columns, shift):
    X, y = np.random.default_rng(0).normal(size=(900, 2000)), np.arange(900) % 15 == 0
    X[y, :n_columns] += shift
    assert f1_score(y[300:], ME2Classifier().fit(X[:300], y[:300]).predict(X[300:])) > 0.8


def test_classes_without_signal_do_not_claim_the_background():
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(9), [400, 1, 2, 2, 3, 5, 8, 15, 30])
    model = ME2Classifier().fit(rng.normal(size=(len(y), 10)), y)
    assert (model.predict(rng.normal(size=(2000, 10))) == 0).mean() > 0.85


def test_fits_and_scores_the_same_on_a_dask_cluster():
    X, y = two_pockets(0, 9000, 150)
    y[-50:] = 2
    models = ME2Classifier(), ME2Classifier(method="paper", bound=1.0, mu=[1e-4, 1e-3], lam=1e-4)
    expected = [model.fit(X, y).decision_function(X) for model in models]
    with Client(**ONE_WORKER) as client, resources(client=client):
        assert_array_equal([model.fit(X, y).decision_function(X) for model in models], expected)


def test_balanced_classes_all_get_ellipsoids():
    X, y = load_digits(return_X_y=True)
    model = ME2Classifier().fit(X[::4], y[::4])
    assert len(model.targets_) == 10
    assert model.score(X[1::4], y[1::4]) > 0.93


@both_methods
def test_explanations_name_the_columns_and_add_up(method):
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(800, 5)), rng.normal([3, 0, -3, 0, 0], 0.3, size=(20, 5))])
    model = ME2Classifier(method=method).fit(X, np.arange(820) >= 800)
    why = model.explain([X[810], [3, 0, 1, 0, 0]])
    assert (why.example[0], why.sq_distance[0]) == (810, pytest.approx(0, abs=1e-6))
    assert set(np.argsort(why.toward[0])[-2:]) == {0, 2}
    assert why.sq_distance[1] > 1
    assert why.apart[1].argmax() == 2
    assert_allclose(why.apart.sum(axis=1), why.sq_distance, rtol=1e-4, atol=1e-6)


def test_thresholds_move_without_refitting():
    X, y = two_pockets(0)
    model = ME2Classifier().fit(X, y)
    n_alerts = model.predict(X).sum()
    model.thresholds_ -= 5
    assert model.predict(X).sum() > n_alerts


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({}, [[0], [1]], ["fraud", "fraud"], "only one class, 'fraud'"),
        ({}, [[0], [1]], [0, 1, 1], "2 rows and y has 3"),
        ({}, [[0], [1]], [0.5, 1.2], "one class, all as text"),
        ({}, [[0], [1], [2]], ["a", None, "b"], "every row one class"),
        ({}, [[0], [1], [2]], [0, np.nan, 1], "every row one class"),
        ({}, np.zeros((3003, 1)), np.arange(3003) // 3, "1,001 classes"),
        ({}, pd.DataFrame({"mass": [0, None]}), [0, 1], "row 1, column 'mass': NaN"),
        ({}, [["red"], ["blue"]], [0, 1], "RareDetector takes raw tables"),
        ({"method": "best"}, [[0], [1]], [0, 1], "method must be"),
        ({"mu": 1}, [[0], [1]], [0, 1], 'add method="paper"'),
        ({"method": "paper", "lam": [1, -1]}, [[0], [1]], [0, 1], "lam must be a number above 0, not -1"),
        ({"method": "paper", "bound": []}, [[0], [1]], [0, 1], "bound must be"),
        ({"method": "paper", "cv": 1}, [[0], [1]], [0, 1], "cv must be"),
        ({"method": "paper"}, [[0], [1e200]], [0, 1], "scale the columns"),
    ],
)
def test_bad_input_names_the_cause(options, X, y, message):
    with pytest.raises(InputError, match=message):
        ME2Classifier(**options).fit(X, y)


def test_the_background_has_no_explanation():
    model = ME2Classifier().fit(*two_pockets(0, 100))
    with pytest.raises(InputError, match=r"class 0 has no ellipsoids; choose from \[1\]"):
        model.explain(np.zeros((1, 4)), label=0)


@pytest.mark.parametrize("dtype", ["S5", object])
def test_labels_as_bytes_are_predicted_as_bytes(dtype):
    X = np.random.default_rng(0).normal(size=(60, 3))
    X[:6] += 6
    y = np.array([b"odd"] * 6 + [b"usual"] * 54, dtype)
    model = ME2Classifier().fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert model.explain(X[:1], label=b"odd").example[0] < 6
