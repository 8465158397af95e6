"""The goal "verify", from the draws to the figures that a saved detector states."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rarefind import Discovery, InputError, load
from rarefind.discovery.goals import verify

N_ROWS = 1500


def table(seed=0):
    """Faults overlap the normal rows, so that no detector is perfect."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N_ROWS, 3))
    is_fault = X[:, 0] + 0.4 * rng.normal(size=N_ROWS) > 1.4
    return X, np.where(is_fault, "fault", "ok").astype(object)


def started(X, y):
    rows = [*np.flatnonzero(y == "fault")[:12], *np.flatnonzero(y == "ok")[:20]]
    return Discovery(X, labels={row: y[row] for row in rows}, normal=["ok"], strategy="farthest")


def answer(discovery, y, n, goal="verify"):
    rows = discovery.ask(n, goal=goal)
    for row in rows:
        discovery.tell(row, y[row])
    return rows


def covered(discovery, detector, X, y):
    """Whether the range of precision holds the truth, and whether that of recall does."""
    rest = np.setdiff1d(np.arange(len(y)), list(discovery.labels))
    is_alert = detector.predict(X[rest]) != "ok"
    is_positive = y[rest] != "ok"
    quality = detector.quality_
    return [
        quality.precision_range[0] <= is_positive[is_alert].mean() <= quality.precision_range[1],
        quality.recall_range[0] <= is_alert[is_positive].mean() <= quality.recall_range[1],
    ]


def assert_covered(discovery, detector, X, y):
    assert all(covered(discovery, detector, X, y))


@pytest.fixture(scope="module")
def verified():
    X, y = table()
    discovery = started(X, y)
    answer(discovery, y, 50)
    return discovery, discovery.detector(), X, y


def test_nothing_is_stated_until_enough_draws_are_answered():
    X, y = table()
    discovery = started(X, y)
    answer(discovery, y, 9)
    answer(discovery, y, 20, "audit")
    quality = discovery.detector().quality_
    assert np.isnan([quality.precision, quality.recall, *quality.precision_range, *quality.recall_range]).all()
    assert quality.curve is None
    assert 'goal="verify"' in " ".join(quality.basis)


@pytest.mark.parametrize("options", [{}, {"alert_rate": 0.05}, {"threshold": 0.1}, {"threshold": 1e-12}])
def test_the_ranges_follow_the_threshold_and_survive_saving(verified, options, tmp_path):
    discovery, detector, X, y = verified
    detector.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.quality_ == detector.quality_
    assert_covered(discovery, loaded.set_params(**options), X, y)
    assert loaded.quality_.n_verified == 50


def test_no_alert_has_no_precision(verified, monkeypatch):
    _, detector, _, _ = verified
    monkeypatch.setattr(detector, "threshold", 1 - 1e-12)
    assert math.isnan(detector.quality_.precision)
    assert detector.quality_.recall_range == (0, 0)


def test_the_curve_runs_to_all_unlabelled_rows(verified):
    discovery, detector, _, _ = verified
    curve = detector.quality_.curve
    assert np.all(np.diff(curve.n_alerts) > 0)
    assert np.all(np.diff(curve.recall) >= 0)
    assert (curve.n_alerts[-1], curve.recall_low[-1]) == (N_ROWS - len(discovery.labels), 1)
    assert detector.quality_.n_alerts in curve.n_alerts


def test_the_ranking_is_made_once_and_a_batch_is_the_single_questions(monkeypatch):
    X, y = table()
    discovery = started(X, y)
    batch = discovery.ask(8, goal="verify")
    monkeypatch.delattr(verify, "fit_on_labels")
    assert_array_equal([answer(discovery, y, 1)[0] for _ in batch], batch)


@pytest.mark.parametrize("whole_ranks", [verify.WHOLE_RANKS, 300])
def test_the_stated_chances_count_the_rows(whole_ranks, monkeypatch):
    monkeypatch.setattr(verify, "WHOLE_RANKS", whole_ranks)
    X, y = table()
    X[-300:] = X[-600:-300]
    discovery = started(X, y)
    chances = [discovery.offer(row).detail["chance"] for row in discovery.ask(40, goal="verify")]
    assert_allclose(np.mean(1 / np.array(chances)), N_ROWS - 32, rtol=0.12)


def covered_after_changes(seed):
    X, y = table(seed)
    y[X[:, 1] > 2] = "leak"
    discovery = started(X, y)
    first = answer(discovery, y, 25)
    for row in first:
        discovery.tell(row, "fault")
    answer(discovery, y, 10, "refine")
    answer(discovery, y, 5, "discover")
    for row in first:
        discovery.tell(row, y[row])
    answer(discovery, y, 40)
    assert "leak" in discovery.labels.values()
    return covered(discovery, discovery.detector(), X, y)


def test_other_goals_changed_answers_and_a_new_class_in_between():
    n_held = np.sum([covered_after_changes(seed) for seed in range(6)])
    assert n_held >= 9  # of twelve 90% ranges, fewer hold once in forty times


def test_skipping_the_misses_does_not_flatter_recall():
    X, y = table()
    discovery = started(X, y)
    for row in discovery.ask(70, goal="verify"):
        if y[row] == "fault" and X[row, 0] < 1.6:
            discovery.skip(row)
        else:
            discovery.tell(row, y[row])
    detector = discovery.detector()
    assert_covered(discovery, detector, X, y)
    assert "skipped" in " ".join(detector.quality_.basis)


def test_a_class_that_is_all_labelled_is_judged_on_the_whole_table():
    X = np.random.default_rng(0).normal(size=(N_ROWS, 3))
    X[:12] += 6
    y = np.where(np.arange(N_ROWS) < 12, "fault", "ok")
    discovery = started(X, y)
    answer(discovery, y, 30)
    detector = discovery.detector()
    assert_array_equal(detector.predict(X), y)
    assert detector.quality_.precision > 0.9


def test_verifying_a_small_table_ends_with_its_rows():
    X, y = table()
    discovery = started(X[:200], y[:200])
    assert len(answer(discovery, y, 1000)) == 200 - 32
    assert not len(discovery.ask(goal="verify"))
    assert discovery.detector().quality_.is_measured


def test_verifying_needs_a_class_of_interest_and_training_a_few_of_each():
    discovery = Discovery(table()[0], labels={0: "ok"}, normal=["ok"])
    with pytest.raises(InputError, match="verifying needs labels of a class of interest"):
        discovery.ask(goal="verify")
    discovery.tell(1, "fault")
    assert discovery.labels_needed() == {"fault": 2}
