import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from awkward_tables import AWKWARD_TABLES, mixed_table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import average_precision_score, f1_score, precision_score, recall_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from rarefind import InputError, RareDetector, load, make_payments, resources
from rarefind.detection import sample

METHODS = ["predict", "predict_proba", "decision_function", "alert_score", "novelty"]
separable = pytest.mark.filterwarnings("ignore:column .* alone tells")


def overlapping(seed, n_rows=2000):
    """About 5% of rows are of interest, in a corner with a soft edge."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    return X, (np.minimum(X[:, 0], X[:, 1]) + 0.25 * rng.normal(size=n_rows) > 0.8).astype(int)


@pytest.fixture(scope="module")
def binary():
    return RareDetector().fit(*overlapping(0))


@pytest.fixture(scope="module")
def payments():
    table = make_payments(6000)
    return RareDetector().fit(table.drop("kind"), table["kind"]), make_payments(3000, random_state=1)


def expected_failures(estimator):
    return {"check_classifiers_train": "the tuned threshold makes predict differ from the most probable class"}


@separable
@parametrize_with_checks([RareDetector()], expected_failed_checks=expected_failures, xfail_strict=True)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_ranks_as_well_as_extra_trees_and_is_calibrated(binary):
    X, y = overlapping(1, 20_000)
    peer = ExtraTreesClassifier(50, random_state=0).fit(*overlapping(0)).predict_proba(X)[:, 1]
    assert average_precision_score(y, binary.alert_score(X)) > average_precision_score(y, peer)
    assert_allclose(binary.alert_score(X).mean(), y.mean(), rtol=0.2)
    best = max(f1_score(y, binary.alert_score(X) > cut) for cut in (0.2, 0.3, 0.4, 0.5, 0.6))
    assert f1_score(y, binary.predict(X)) > best - 0.03


def test_the_methods_agree_on_many_classes(payments):
    detector, new = payments
    predicted, probabilities, scored = detector.predict(new), detector.predict_proba(new), detector.assess(new)
    assert detector.normal_ == ["legitimate"]
    assert f1_score(new["kind"], predicted, average="macro") > 0.7
    assert_array_equal(detector.classes_[detector.decision_function(new).argmax(axis=1)], predicted)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(probabilities[:, detector.classes_ != "legitimate"].sum(axis=1), detector.alert_score(new))
    assert_array_equal(predicted != "legitimate", detector.alert_score(new) > detector.threshold_)
    assert_array_equal(scored["class"], predicted)
    assert_array_equal(scored["probability"], probabilities[predicted[:, None] == detector.classes_])
    assert_array_equal(scored["unknown"], detector.is_unknown(new))
    assert_array_equal(scored["reason"].is_not_null(), scored["alert"] | scored["unknown"])


@pytest.mark.parametrize("method", METHODS)
def test_a_row_scores_alike_alone_in_pieces_and_on_threads(payments, method):
    detector, new = payments
    score, new = getattr(detector, method), pl.concat([new.sort(pl.col("kind") == "legitimate")] * 8)
    with resources(threads=3):
        whole = score(new)
    assert_array_equal(np.concatenate([score(new[i : i + 1]) for i in range(40)]), whole[:40])
    assert_array_equal(score(new[-777:].select(reversed(new.columns)).to_pandas()), whole[-777:])
    assert len(score(new[:0])) == 0


def test_fitting_ignores_threads_and_units(binary):
    (X, y), new = overlapping(0), overlapping(1)[0]
    with resources(threads=3):
        assert_array_equal(RareDetector().fit(X, y).alert_score(new), binary.alert_score(new))
    units = np.array([1e-6, 1, 1e6, 3, 7])
    other = RareDetector().fit(X * units + 5, y).alert_score(new * units + 5)
    assert np.abs(other - binary.alert_score(new)).mean() < 0.003


@separable
@pytest.mark.parametrize("name", AWKWARD_TABLES)
@pytest.mark.parametrize("n_positives", [1, 3])
def test_awkward_tables_give_finite_scores_that_survive_saving(name, n_positives, tmp_path):
    frame = AWKWARD_TABLES[name]
    y = np.arange(len(frame)) < min(n_positives, len(frame) - 1)
    detector = RareDetector().fit(frame, y, unlabeled=frame if n_positives == 3 else None)
    detector.save(tmp_path / "model")
    scored = detector.assess(frame)
    assert np.isfinite(scored.select("probability", "alert_score", "novelty").to_numpy()).all()
    assert load(tmp_path / "model").assess(frame).equals(scored)
    assert load(tmp_path / "model").quality_ == detector.quality_


@pytest.mark.parametrize("labels", [["1", "01"], [True, False], [-7, 3], [2.0, 5.0], ["ok", 4]], ids=str)
def test_classes_keep_their_type(labels, tmp_path):
    X, y = overlapping(0, 300)
    RareDetector().fit(X, [labels[code] for code in y]).save(tmp_path / "model")
    predicted = load(tmp_path / "model").predict([[0.0] * 5, [2.0] * 5]).tolist()
    assert (predicted, list(map(type, predicted))) == (labels, list(map(type, labels)))
    assert len(load(tmp_path / "model").assess(X)) == 300


def test_the_class_of_interest_may_sort_first_or_be_the_largest():
    X, y = overlapping(0, 500)
    flipped = RareDetector().fit(X, 1 - y)
    assert flipped.normal_ == [1]
    assert_allclose(flipped.alert_score(X), flipped.predict_proba(X)[:, 0])
    assert_array_equal(flipped.decision_function(X) > 0, flipped.predict(X) == 1)
    assert RareDetector(normal=1).fit(X, y).alert_score(X).mean() > 0.9


def hidden_pocket(seed, n_rows):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, 6)), rng.random(n_rows) < 0.02
    X[y, :3] = 2 + 0.4 * X[y, :3]
    return X, y


@pytest.mark.parametrize("n_positives", [1, 3, 10])
def test_a_few_positives_and_a_pool_are_enough(n_positives):
    (pool, hidden), (X, y) = hidden_pocket(0, 2000), hidden_pocket(1, 4000)
    examples = np.flatnonzero(hidden)[:n_positives]
    detector = RareDetector().fit(pool[examples], ["fraud"] * n_positives, unlabeled=np.delete(pool, examples, axis=0))
    assert detector.classes_.tolist() == ["fraud", "normal"]
    assert average_precision_score(y, detector.alert_score(X)) > 0.75
    assert f1_score(y, detector.predict(X) == "fraud") > 0.45
    assert not detector.quality_.is_measured


def test_a_far_outlier_does_not_outrank_rows_like_the_few_examples():
    rng = np.random.default_rng(0)
    examples, alike = rng.normal(size=(2, 10, 4)) * 0.3 + [5, 5, 0, 0]
    detector = RareDetector().fit(examples, [1] * 10, unlabeled=rng.normal(size=(1500, 4)))
    assert detector.alert_score([[500.0, 500, 0, 0]])[0] < np.median(detector.alert_score(alike))


def test_the_pool_corrects_labels_that_miss_the_bulk():
    (pool, hidden), (X, y) = hidden_pocket(0, 3000), hidden_pocket(1, 4000)
    rows = np.append(np.flatnonzero(hidden)[:12], np.argsort(pool[:, :3].sum(axis=1))[:4])  # normal ones far out
    alone = RareDetector(normal=False).fit(pool[rows], hidden[rows])
    helped = RareDetector(normal=False).fit(pool[rows], hidden[rows], unlabeled=np.delete(pool, rows, axis=0))
    assert f1_score(y, helped.predict(X)) > max(0.75, f1_score(y, alone.predict(X)) + 0.3)
    assert "seldom a random sample" in " ".join(helped.quality_.basis)


@separable
def test_a_pool_row_that_is_plainly_of_interest_is_not_learned_as_normal():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    y = np.arange(3000) % 8 == 0
    X[y] += 9
    assert_array_equal(RareDetector().fit(X[:400], y[:400], unlabeled=X[400:]).predict(X), y)


def test_copies_of_a_labelled_row_in_the_pool_are_not_learned_as_normal():
    pool = np.random.default_rng(0).normal(size=(1000, 3))
    pool[:100] = 2.5
    detector = RareDetector().fit(pool[:1], ["flood"], unlabeled=pl.LazyFrame(pool[1:]))
    assert detector.predict(pool[:100]).tolist() == ["flood"] * 100


def test_a_normal_class_with_one_label_gets_no_quality_figure():
    pool, hidden = hidden_pocket(0, 600)
    rows = np.append(np.flatnonzero(hidden)[:6], np.flatnonzero(~hidden)[0])
    usual, _ = RareDetector(normal=False).fit(pool[rows], hidden[rows]).quality_.classes
    assert_array_equal([usual.n_labels, usual.precision, usual.recall], [1, np.nan, np.nan])


def test_roles_are_guessed_from_the_pool_not_from_the_label_counts():
    pool, hidden = hidden_pocket(0, 3000)
    rows = np.append(np.flatnonzero(hidden)[:40], np.flatnonzero(~hidden)[:12])
    assert RareDetector().fit(pool[rows], hidden[rows], unlabeled=pool).normal_ == [False]


@pytest.mark.parametrize("rate", [0.03, 0.1])
def test_the_alert_rate_changes_without_refitting(binary, rate):
    detector, (X, y) = pickle.loads(pickle.dumps(binary)).set_params(alert_rate=rate), overlapping(1, 20_000)
    assert_allclose(detector.predict(X).mean(), rate, rtol=0.3)
    quality = detector.quality_
    assert_allclose(quality.alert_rate, rate, rtol=0.1)
    real = precision_score(y, detector.predict(X)), recall_score(y, detector.predict(X))
    assert_allclose([quality.precision, quality.recall], real, atol=0.1)
    detector.set_params(alert_rate=None, threshold=0.9)
    assert_array_equal(detector.predict(X), detector.alert_score(X) > 0.9)


def test_sampling_a_large_class_keeps_probabilities_and_rates(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 3000)
    detector, (X, y) = RareDetector().fit(*overlapping(0, 20_000)), overlapping(1, 20_000)
    assert_allclose(detector.alert_score(X).mean(), y.mean(), rtol=0.15)
    assert_allclose(detector.quality_.precision, precision_score(y, detector.predict(X)), atol=0.12)  # 3 sigma
    assert_allclose(detector.set_params(alert_rate=0.1).predict(X).mean(), 0.1, rtol=0.15)


def test_duplicate_rows_never_straddle_the_folds():
    rng = np.random.default_rng(0)
    copies = np.repeat(np.arange(300), 4)
    X, y = rng.normal(size=(300, 20))[copies], (rng.random(300) < 0.1)[copies]
    assert RareDetector().fit(X, y).quality_.f1 < 0.35  # the labels are noise; a copy in training would give 1


@pytest.mark.parametrize("n_rows", [60, 3000])
def test_an_unseen_kind_is_unknown_and_says_why(n_rows):
    X, y = overlapping(0, n_rows)
    detector, new = RareDetector().fit(X, y), overlapping(1, 3000)[0]
    assert detector.is_unknown(new).mean() < 0.06
    strange = new[new[:, 0] < 0][:100] + np.array([0, 0, 0, 0, 25])
    scored = detector.assess(strange)
    assert scored["unknown"].mean() > 0.95
    assert scored["reason"].str.starts_with("x4 is 2").mean() > 0.95


def clocks(first, n_rows):
    steps = np.arange(first, first + n_rows)
    return {
        "counter": 1000 + 3 * steps,
        "datetime": [dt.datetime(2024, 1, 1) + dt.timedelta(minutes=37 * int(step)) for step in steps],
        "epoch": 1_700_000_000 + 2220 * steps,
        "irregular": np.cumsum(np.random.default_rng(0).lognormal(0, 1.5, first + n_rows))[first:],
    }


@pytest.mark.parametrize("clock", clocks(0, 1))
@pytest.mark.parametrize("n_labels", [1500, 150])
def test_later_rows_are_not_unknown_for_being_later(clock, n_labels):
    (X, y), later = overlapping(0, 1500), overlapping(1, 1500)[0]
    table, later = (
        pl.DataFrame(v).with_columns(when=pl.Series(clocks(at, 1500)[clock])) for v, at in ((X, 0), (later, 30_000))
    )
    rows = np.random.default_rng(0).permutation(1500)[:n_labels]
    is_labeled = np.isin(np.arange(1500), rows)
    detector = RareDetector().fit(table.filter(is_labeled), y[is_labeled], unlabeled=table.filter(~is_labeled))
    assert detector.is_unknown(later).mean() < 0.05


@pytest.mark.parametrize("leak", ["score", "label", "kinds", "gap"])
def test_a_column_that_gives_the_target_away_is_named(leak):
    (X, y), rng = overlapping(0, 1000), np.random.default_rng(1)
    column = {
        "score": -y + rng.random(1000),
        "label": np.where(y, "Fraud", "ok"),
        "kinds": np.where(y, rng.choice(["scam", "theft"], 1000), rng.choice(["web", "shop", "post"], 1000)),
        "gap": np.where(y, rng.random(1000), np.nan),
    }[leak]
    table = pd.DataFrame(X).add_prefix("v").assign(outcome=column)
    with pytest.warns(UserWarning, match='column "outcome" alone tells'):
        assert len(RareDetector().fit(table, y).warnings_) == 1
    assert RareDetector(ignore="outcome").fit(table, y).warnings_ == []


def test_reasons_name_the_cells_that_matter_and_ids_stay_as_written():
    table = mixed_table(1500)
    y = (table["amount"] > 60) & (table["channel"] == "phone")
    scored = RareDetector().fit(table, y).assess(table)
    assert scored["order_id"].equals(table["order_id"])
    reasons = scored.filter("alert")["reason"]
    assert reasons.str.contains(r"channel is phone \(usually web\)").mean() > 0.9
    assert reasons.str.contains(r"amount is [\d.]+ \(usually (19|20)").mean() > 0.9


def test_categories_match_without_case_or_stray_spaces(payments):
    detector, new = payments
    retyped = new.with_columns(pl.col(pl.String).str.to_uppercase() + " ")
    assert_array_equal(detector.alert_score(retyped), detector.alert_score(new))


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, ["a"] * 4, "only one class, 'a'"),
        ({}, ["a", "b", None, "a"], "row 2: None is no label"),
        ({}, ["a", "b", np.nan, "a"], "row 2: nan is no label"),
        ({}, [0.5, 1, 1, 1], "continuous"),
        ({}, [0, 1, 1], "4 rows and y has 3"),
        ({"normal": "c"}, list("abab"), "no row has the label 'c'"),
        ({"normal": ["a", "b"]}, list("abab"), "every class is marked as normal"),
        ({"alert_rate": 5}, list("abab"), "between 0 and 1"),
        ({"alert_rate": 0.1, "threshold": 0.5}, list("abab"), "not both"),
        ({"ignore": "mass"}, list("abab"), 'no column "mass"'),
        ({"random_state": "x"}, list("abab"), "random_state"),
    ],
)
def test_bad_input_is_named(options, y, message):
    with pytest.raises(InputError, match=message):
        RareDetector(**options).fit(np.eye(4), y)


@pytest.mark.parametrize("label", [0, False, "normal"])
def test_normal_labels_alone_are_not_taken_for_a_class_of_interest(label):
    with pytest.raises(InputError, match="only one class"):
        RareDetector().fit(np.eye(4), [label] * 4, unlabeled=np.ones((9, 4)))


def test_a_mistyped_normal_class_is_not_taken_for_the_pool():
    X, y = overlapping(0, 300)
    with pytest.raises(InputError, match="no row has the label 'Genuin'"):
        RareDetector(normal="Genuin").fit(X, np.where(y, "fraud", "genuine"), unlabeled=X)


def test_too_many_classes_and_missing_columns_are_refused(payments):
    with pytest.raises(InputError, match="more than 1,000 classes"):
        RareDetector().fit(np.random.default_rng(0).random((1500, 2)), np.arange(1500))
    detector, new = payments
    with pytest.raises(InputError, match='no column "amount"'):
        detector.predict(new.drop("amount"))
    with pytest.raises(InputError, match="unlabeled needs the columns of X"):
        RareDetector().fit(new.drop("kind"), new["kind"], unlabeled=new.drop("amount"))
