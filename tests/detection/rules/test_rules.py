import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score
from workbench import run

import rarefind
from rarefind.detection import sample
from rarefind.detection.rules.files import rules_for_file
from rarefind.detection.rules.fitting import find_rules
from rarefind.detection.rules.rounding import round_threshold
from rarefind.errors import InputError
from rarefind.payments import make_payments


@pytest.fixture(scope="module")
def payments():
    table = make_payments()
    detector = rarefind.RareDetector().fit(table.drop("kind"), table["kind"])
    return detector, table.drop("kind"), detector.rules(table.drop("kind"))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """A model's and a table's file. One class is a box, and the other a thin slab that lies across four columns."""
    values = np.random.default_rng(0).normal(size=(3000, 5))
    kinds = np.where(values[:, 1:].sum(axis=1) > 3.6, "slab", "ok")
    kinds[values[:, 0] > 2] = "box"
    table = pl.DataFrame(values, list("abcde"))
    folder = tmp_path_factory.mktemp("planted")
    table.write_csv(folder / "table.csv")
    rarefind.RareDetector(normal="ok").fit(table, kinds).save(folder / "model")
    return folder / "model", folder / "table.csv"


def test_short_rules_keep_the_detectors_f1_on_new_payments(payments):
    detector, _, rules = payments
    new = make_payments(random_state=1)
    is_fraud = (new["kind"] != "legitimate").to_numpy()
    assert f1_score(is_fraud, rules.select(new)) >= 0.95 * f1_score(is_fraud, detector.predict(new) != "legitimate")
    for found in rules.classes:
        assert all(1 <= len(rule.conditions) <= 4 for rule in found.rules)
        assert f1_score(new["kind"] == found.label, rules.select(new, found.label)) > 0.8


def test_rules_print_with_their_figures_and_survive_pickling(payments):
    _, table, rules = payments
    assert "card testing: coverage 100% (20 of 20), agreement" in str(rules)
    assert "merchant is 'gift cards'" in str(rules)
    assert (pickle.loads(pickle.dumps(rules)).select(table.to_pandas()) == rules.select(table)).all()


def test_the_figures_are_of_rows_that_the_rules_were_not_fitted_to(payments):
    """Verdicts that are noise can be learned by heart on a small table, and not predicted."""
    detector, table, _ = payments
    table = table.head(200)
    verdicts = np.random.default_rng(0).choice(["card testing", "legitimate"], len(table), p=[0.3, 0.7])
    rules = find_rules(detector.model_, table, verdicts)
    assert f1_score(verdicts != "legitimate", rules.select(table)) > rules.held_out.f1 + 0.1
    assert not any(found.follows for found in rules.classes)


def test_a_sample_of_a_large_table_is_scaled_up(payments, monkeypatch):
    detector, table, _ = payments
    monkeypatch.setattr(sample, "MOST_ROWS", 4000)
    is_small = (table["amount"] < 30).to_numpy()
    verdicts = np.where(is_small & (np.random.default_rng(1).random(len(table)) < 0.7), "card testing", "legitimate")
    held_out = find_rules(detector.model_, table, verdicts).held_out
    assert held_out.agreement == pytest.approx(0.7, abs=0.05)
    assert held_out.n_alerts == pytest.approx(0.7 * is_small.sum() / 4, rel=0.1)


def test_a_class_without_alerts_or_with_few_says_so(payments):
    detector, table, _ = payments
    predicted = detector.predict(table)
    rows = [np.flatnonzero(predicted == label)[:n] for label, n in (("card testing", 7), ("refund abuse", 2))]
    few = table[np.concatenate([*rows, np.flatnonzero(predicted == "legitimate")[:2000]])]
    caveats = {found.label: found.caveat for found in detector.rules(few).classes}
    assert "too few to show whether rules follow" in caveats["card testing"]
    assert "there is no rule, since none fits" in caveats["refund abuse"]
    quiet = detector.rules(table.filter(predicted == "legitimate").head(500))
    assert all("raises no such alert" in found.caveat for found in quiet.classes)
    assert not quiet.select(table).any()


def test_bad_input_is_named(payments):
    detector, table, rules = payments
    with pytest.raises(InputError, match="no rows"):
        detector.rules(table.clear())
    with pytest.raises(InputError, match='no column "amount"'):
        rules.select(table.drop("amount"))
    with pytest.raises(InputError, match="no class of interest"):
        rules.select(table, "legitimate")


def test_what_sql_cannot_express_is_left_out_and_named():
    rng = np.random.default_rng(0)
    size = rng.normal(size=400)
    table = pl.DataFrame(
        {
            "size": size,
            "shape": rng.normal(size=(400, 3)),
            "wait": pl.Series(rng.integers(10**9, size=400)).cast(pl.Duration("us")),
            "day": [f"{day}/03/2026" for day in rng.integers(13, 29, 400)],
            "weight": [f"{x:.1f} kg" for x in rng.uniform(size=400) * 50],
            "Twin": rng.normal(size=400),
            "twin": rng.normal(size=400),
        }
    )
    rules = rarefind.RareDetector(normal="ok").fit(table, np.where(size > 1, "big", "ok")).rules(table)
    assert set(rules.left_out) == set(table.columns) - {"size"}
    assert "Note: left out of the rules (numbers written with units" in str(rules)
    assert [str(rule) for rule in rules.classes[0].rules] == ["size >= 1"]


def test_ids_are_not_learned_by_heart():
    rng = np.random.default_rng(0)
    size = rng.normal(size=600)
    is_big = size > 2.3
    nodes = np.where(is_big, [f"big{i}" for i in range(600)], [f"n{i}" for i in rng.integers(120, size=600)])
    table = pl.DataFrame({"node": nodes, "size": size})
    detector = rarefind.RareDetector(normal=0, categorical="node").fit(table, is_big.astype(int))
    [rule] = find_rules(detector.model_, table, is_big.astype(int)).classes[0].rules
    assert [condition.operand.column for condition in rule.conditions] == ["size"]


def test_an_entitys_history_is_left_out(tmp_path):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"user_id": rng.integers(40, size=1200), "amount": rng.lognormal(size=1200)})
    table = table.with_columns(time=pl.datetime(2026, 1, 1) + pl.duration(hours=pl.int_range(1200)))
    table.write_csv(tmp_path / "table.csv")
    detector = rarefind.RareDetector(normal="ok", entity="user_id")
    detector.fit(table, np.where(table["amount"] > 5, "large", "ok"))
    rules, _ = rules_for_file(detector, tmp_path / "table.csv")
    assert set(rules.left_out) == set(detector.model_.encoder.standings_.names)
    assert str(rules) == str(detector.rules(table))
    assert rules.classes[0].follows
    table[600:].write_csv(tmp_path / "later.csv")
    later, _ = rules_for_file(detector, tmp_path / "later.csv", history=tmp_path / "table.csv")
    assert str(later) == str(detector.rules(table[600:], history=table))


def test_an_arrays_columns_go_by_position(planted):
    detector = rarefind.load(planted[0])
    values = pl.read_csv(planted[1]).to_numpy()
    rules = detector.rules(values)
    assert [str(rule) for rule in rules.classes[0].rules] == ["x0 >= 2"]
    assert (rules.select(values, "box") == (values[:, 0] >= 2)).all()


@given(
    values=st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=2, max_size=9, unique=True),
    n_low=st.integers(1, 8),
)
@settings(derandomize=True, deadline=None, database=None)
def test_a_rounded_threshold_parts_the_same_values(values, n_low):
    values = np.sort(values)
    is_high = np.arange(len(values)) >= min(n_low, len(values) - 1)
    threshold = round_threshold(values, np.where(is_high, 1.0, -1.0), slack=0, is_single=True)
    assert ((values >= threshold) == is_high).all()
    assert ((values >= np.float32(threshold)) == is_high).all()


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(1.87, 2.21, 2), (2, 3, 3), (380.5, 640, 500), (-0.3, 0.2, 0), (1013.21, 1013.4, 1013.3)],
)
def test_a_threshold_is_the_roundest_near_the_middle_of_the_gap(low, high, expected):
    assert round_threshold(np.array([low, high], float), np.array([-1.0, 1.0]), slack=0, is_single=False) == expected


def test_the_command_prints_rules_for_people(planted):
    result = run("rules", *planted)
    assert "  1. a >= 2\n" in result.out
    assert "slab: rules cannot follow the detector" in result.out


def test_the_command_writes_only_sql_and_says_what_it_misses(planted):
    pytest.importorskip("sqlglot")
    result = run("rules", *planted, "--sql", "duckdb")
    assert result.out == rarefind.load(planted[0]).rules(pl.read_csv(planted[1])).to_sql("duckdb") + "\n"
    assert 'for "slab", rules cannot follow the detector' in result.err
    assert "choose one of duckdb" in run("rules", *planted, "--sql", "oracle").err
