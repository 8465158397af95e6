"""Every goal and figure of a pool whose frame also holds earlier rows."""

import numpy as np
import polars as pl
import pytest

from rarefind import Discovery, InputError
from rarefind.discovery.goals import GOALS
from rarefind.discovery.pool import Pool
from rarefind.encoding.encoder import Encoder

CENTERS = {"usual": (0, 0, 0), "leak": (7, 0, 0), "jam": (0, 7, 0), "surge": (0, 0, 7)}


def month(sizes, seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(list(sizes), list(sizes.values()))).astype(object)
    return np.array([CENTERS[label] for label in y]) + rng.normal(size=(len(y), 3)), y


def two_months(later, *, earlier_first=True):
    """A discovery with 36 labels on the earlier month, which has leaks and jams; and every row's class."""
    months = [month({"usual": 900, "leak": 50, "jam": 50}, 0), month(later, 1)]
    if not earlier_first:
        months.reverse()
    X, y = map(np.concatenate, zip(*months, strict=True))
    n_later = sum(later.values())
    batch = range(1000, len(y)) if earlier_first else range(n_later)
    earlier = np.setdiff1d(np.arange(len(y)), batch)
    sizes = {"usual": 20, "leak": 8, "jam": 8}
    labels = {row: label for label, size in sizes.items() for row in earlier[y[earlier] == label][:size]}
    return Discovery(Pool(pl.DataFrame(X), Encoder(), batch=batch), labels=labels), y


def answer(discovery, y, n, goal):
    rows = discovery.ask(n, goal=goal)
    for row in rows:
        discovery.tell(row, y[row])
    return rows


@pytest.mark.parametrize("earlier_first", [True, False])
def test_every_goal_asks_about_the_batch_alone(earlier_first):
    discovery, y = two_months({"usual": 400, "leak": 20, "surge": 10}, earlier_first=earlier_first)
    discovery.flag(np.arange(len(y)))
    for goal in GOALS:
        rows = answer(discovery, y, 6, goal)
        assert len(rows) == 6
        assert all(row in discovery.pool.batch for row in rows.tolist())


@pytest.mark.parametrize("strategy", ["auto", "seder", "farthest", "random"])
def test_a_batch_is_asked_to_its_end_even_where_it_repeats_earlier_rows(strategy):
    X = np.random.default_rng(0).normal(size=(40, 2))
    discovery = Discovery(np.vstack([X, X[:5], X[:5] + 1]), since=40, strategy=strategy)
    assert sorted(discovery.ask(99)) == list(range(40, 50))


@pytest.mark.parametrize("goal", ["auto", "discover", "refine", "audit"])
def test_the_first_question_of_all_is_in_the_batch_though_the_centre_is_not(goal):
    X, _ = month({"usual": 200}, 0)
    assert Discovery(np.vstack([X, X[:10] + 9]), since=200).ask(goal=goal)[0] >= 200


def test_sizes_are_those_of_the_batch():
    discovery, y = two_months({"usual": 500, "leak": 200})
    answer(discovery, y, 15, "discover")
    classes = {summary.label: summary for summary in discovery.classes}
    assert sum(summary.estimated_rows for summary in classes.values()) == 700
    assert 150 < classes["leak"].estimated_rows < 250
    assert classes["jam"].estimated_range[0] == 0
    assert classes["jam"].estimated_rows < 5


def test_an_earlier_label_counts_its_copies_in_the_batch_until_one_has_its_own():
    X = np.repeat([[0.0], [5.0], [0.0], [5.0]], [50, 50, 7, 3], axis=0)
    discovery = Discovery(X, labels={0: "low", 50: "high"}, since=100)
    assert [summary.estimated_rows for summary in discovery.classes] == [7, 3]
    discovery.tell(109, "other")
    assert [summary.estimated_rows for summary in discovery.classes] == [7, 0, 3]


def test_a_class_of_interest_that_floods_the_batch_keeps_its_role():
    months = month({"usual": 900, "leak": 30}, 0), month({"usual": 100, "leak": 3000}, 1)
    X, y = map(np.concatenate, zip(*months, strict=True))
    y[y == "usual"] = "steady"  # a name that says nothing of its role
    first = Discovery(X[:930])
    answer(first, y, 1, "discover")
    answer(first, y, 30, "discover")
    both = Discovery(X, labels=first.labels, since=930)
    assert {summary.label: summary.normal for summary in both.classes} == {"steady": True, "leak": False}


def test_earlier_questions_count_towards_neither_advice_nor_audit_nor_figures():
    X, y = map(np.concatenate, zip(month({"usual": 300, "leak": 30}, 0), month({"usual": 300}, 1), strict=True))
    first = Discovery(X[:330], strategy="farthest")
    for goal, n in [("discover", 40), ("audit", 20), ("verify", 20)]:
        answer(first, y, n, goal)
    both = Discovery(X, since=330)
    for row, label in first.labels.items():
        both.tell(row, label, offer=first.offer(row))
    assert first.advice().goal != "discover"
    assert both.advice().goal == "discover"
    assert both.outlook().chance_of_new_class > 0.5
    assert both.outlook().audit.n_rows == 0
    assert np.isnan(both.detector().quality_.recall)


def test_the_detector_learns_from_earlier_labels_and_is_measured_on_the_batch():
    discovery, y = two_months({"usual": 500, "leak": 100})
    answer(discovery, y, 30, "verify")
    detector = discovery.detector()
    assert detector.predict(pl.DataFrame(np.array([CENTERS["jam"]], float))).tolist() == ["jam"]
    n_open_leaks = np.count_nonzero(y[1000:] == "leak") - sum(
        y[row] == "leak" for row in discovery.labels if row >= 1000
    )
    assert detector.model_.survey.figures(detector.model_.best_cut).n_alerts == pytest.approx(n_open_leaks, abs=4)


@pytest.mark.parametrize("since", [-1, 20, 2.5, "5"])
def test_a_batch_outside_the_table_is_refused(since):
    with pytest.raises(InputError, match="since"):
        Discovery(np.arange(20.0)[:, None] ** 2, since=since)


def test_a_batch_of_the_whole_table_changes_no_question():
    X, _ = month({"usual": 200, "leak": 10}, 0)
    assert Discovery(X, since=0).ask(5).tolist() == Discovery(X).ask(5).tolist()
