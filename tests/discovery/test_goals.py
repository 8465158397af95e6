"""Collecting, explanations, the outlook and the audit."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

from rarefind import Discovery, make_payments
from rarefind.discovery.simulate import answer_from


def collect(discovery, truth, label, n):
    found = 0
    for _ in range(n):
        [row] = discovery.ask(goal="collect", like=label)
        discovery.tell(row, truth[row])
        found += truth[row] == label
    return found


@pytest.mark.parametrize("n_rows", [3000, 12_000])
def test_collecting_finds_most_of_a_class_from_one_example_and_then_runs_dry(n_rows):
    table = make_payments(n_rows)
    truth = table.drop_in_place("kind").to_list()
    size = truth.count("card testing")
    discovery = Discovery(table, labels={truth.index("card testing"): "card testing"})
    assert not discovery.has_run_dry("card testing")
    assert collect(discovery, truth, "card testing", size) >= 0.8 * size
    collect(discovery, truth, "card testing", 30)
    assert discovery.has_run_dry("card testing")


def test_collecting_learns_which_columns_matter():
    found = by_nearness = 0
    for seed in range(4):
        values = np.random.default_rng(seed).normal(size=(3000, 25))
        truth = (values[:, 3] > 2).astype(int)
        first = int(values[:, 3].argmax())
        by_nearness += truth[np.argsort(np.linalg.norm(values - values[first], axis=1))[1:41]].sum()
        found += collect(Discovery(values, labels={first: 1}), truth, 1, 40)
    assert found > 2 * by_nearness


def test_collecting_without_a_class_serves_every_class_of_interest():
    table = make_payments(5000)
    truth = table.drop_in_place("kind").to_list()
    discovery = Discovery(table, labels={truth.index(kind): kind for kind in sorted(set(truth))}, normal=["legitimate"])
    assert len({truth[row] for row in discovery.ask(5, goal="collect")} - {"legitimate"}) >= 4
    assert set(answer_from(discovery, truth, 12, goal="collect")) >= set(truth) - {"legitimate"}


def test_an_explanation_is_in_the_tables_own_columns_and_units():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {"mass": rng.normal(500, 5, 400), "site": rng.choice(["north", "south"], 400), "n": rng.normal(size=400)}
    )
    odd = pl.DataFrame({"mass": [900.0, 900.0, 900.01], "site": ["moon"] * 3, "n": [0.0] * 3})
    table = pl.concat([table, odd])
    discovery = Discovery(table, labels={0: "usual", 402: "odd"})
    explanation = discovery.explain(400)
    mass = next(finding for finding in explanation.columns if finding.column == "mass")
    assert [finding.column for finding in explanation.columns][-1] == "n"
    assert (mass.value, mass.side, mass.closest_value) == (900, "high", 900.01)
    assert mass.share == pytest.approx(3 / 403)
    assert mass.typical == pytest.approx(table["mass"].median())
    assert explanation[3:7] == (402, "odd", 2, 3)
    assert "mass is 900 (0.7% of rows are as high" in explanation.reason
    assert "site is moon" in str(explanation)


def test_a_time_or_a_vector_is_unusual_only_where_few_rows_are_like_it():
    rng = np.random.default_rng(0)
    hours = np.append(rng.uniform(5, 19, 999), 1)  # the sine peaks at 6, where rows are common
    times = np.datetime64("2026-01-01", "ms") + (3.6e6 * (24 * rng.integers(28, size=1000) + hours)).astype(int)
    discovery = Discovery(pl.DataFrame({"time": times, "vector": rng.normal(size=(1000, 100))}))
    assert "time is" in discovery.explain(999).reason
    assert "time is" not in discovery.explain(np.abs(hours - 6).argmin()).reason
    assert sum("vector is" in discovery.explain(row).reason for row in range(50)) < 5


def test_the_outlook_falls_as_questions_stop_paying_and_sizes_follow_the_table():
    table = make_payments(8000)
    truth = table.drop_in_place("kind").to_list()
    discovery = Discovery(table)
    assert discovery.outlook().chance_of_new_class == 1
    answer_from(discovery, truth, 5)
    assert discovery.outlook().chance_of_new_class > 0.5
    answer_from(discovery, truth, 195)
    outlook = discovery.outlook()
    assert outlook.chance_of_new_class < 0.2
    assert [each.label for each in outlook.classes if each.normal] == ["legitimate"]
    assert sum(each.estimated_rows for each in outlook.classes) == pytest.approx(8000, abs=3)
    assert all(1 / 5 < each.estimated_rows / truth.count(each.label) < 5 for each in outlook.classes)


def test_the_one_label_of_a_compact_group_does_not_claim_the_rows_around_it():
    values = np.random.default_rng(0).normal(size=(2000, 4))
    values[:30] = 0.3 + 0.02 * values[:30]
    usual, tight = Discovery(values, labels={100: "usual", 200: "usual", 0: "tight"}).classes
    assert tight.estimated_range[0] <= 30 <= tight.estimated_rows < 120
    assert (usual.normal, tight.normal) == (True, False)


def test_the_audit_bound_is_clopper_pearson():
    values = np.random.default_rng(0).normal(size=(5000, 2))
    discovery = Discovery(values, labels={0: "usual"})
    assert discovery.outlook().audit == (0, 0, 1, 0)
    rows = discovery.ask(100, goal="audit")
    for number, row in enumerate(rows):
        discovery.tell(row, "new" if number in (5, 9) else "usual")
    discovery.skip(rows[50])
    audit = discovery.outlook().audit
    assert audit[:2] == (100, 2)
    assert audit.unseen_share_bound == pytest.approx(binomtest(2, 100, alternative="less").proportion_ci().high)


def test_the_audit_bound_holds_on_a_table_of_many_small_classes_and_duplicates():
    rng = np.random.default_rng(0)
    truth = np.where(rng.random(1500) < 0.06, rng.integers(1, 60, 1500), 0)
    pool = Discovery(np.column_stack([truth, rng.integers(8, size=1500)])).pool
    held = []
    for seed in range(60):
        discovery = Discovery(pool, random_state=seed)
        seen = answer_from(discovery, truth, 12, batch=12, goal="audit")
        held.append(np.mean(~np.isin(truth, seen)) <= discovery.outlook().audit.unseen_share_bound < 0.5)
    assert np.mean(held) >= 0.95


def test_early_labels_of_outliers_do_not_claim_the_crowd_beside_them():
    table = make_payments(6000)
    truth = table.drop_in_place("kind").to_list()
    discovery = Discovery(table)
    answer_from(discovery, truth, 25)
    rare = [each for each in discovery.classes if each.label != "legitimate"]
    assert sum(each.estimated_rows for each in rare) < 3 * sum(truth.count(each.label) for each in rare)
    assert all(each.estimated_range[0] <= truth.count(each.label) for each in rare)


def audited(table, n_rows):
    discovery = Discovery(table)
    return table[discovery.ask(n_rows, goal="audit")]["payment_id"]


def audit_of(table, ids):
    rows = table["payment_id"].is_in(ids.implode()).arg_true()
    return Discovery(table, labels=dict.fromkeys(rows, "usual"))


def test_an_audit_survives_sorting_rounding_and_deleting_rows():
    table = make_payments(3000).drop("kind").with_columns(pl.col("amount") / 7)
    ids = audited(table, 80)
    changed = table.sort("merchant", "amount").filter(pl.col("payment_id") != ids[3])[:, ::-1]
    changed = changed.with_columns(pl.col("amount").round_sig_figs(15))
    assert audit_of(changed, ids).outlook().audit.n_rows == 79


@pytest.mark.parametrize(("n_before", "most_waiting"), [(2700, 25), (1500, 120)])
def test_an_audit_says_how_many_answers_it_lacks_once_rows_are_added(n_before, most_waiting):
    table = make_payments(3000).drop("kind")
    ids = audited(table[:n_before], 80)
    discovery = audit_of(table, ids)
    n_waiting = discovery.outlook().audit.n_waiting
    assert 0 < n_waiting < most_waiting
    for row in discovery.ask(n_waiting, goal="audit"):
        discovery.tell(row, "usual")
    assert discovery.outlook().audit.n_rows >= 80


def test_an_audit_draws_rows_with_the_same_cells_in_another_order_apart():
    bits = np.random.default_rng(0).integers(2, size=(2000, 12))
    rows = Discovery(bits).ask(200, goal="audit")
    assert np.mean(np.diff(bits[rows].sum(axis=1)) == 0) < 0.3


def test_flagged_rows_are_asked_most_novel_first_and_then_far_apart():
    values = np.random.default_rng(0).normal(size=(100, 2))
    values[:10] += 20
    values[10] = -20
    values[11] = values[0]
    discovery = Discovery(values)
    assert not len(discovery.ask(goal="unknown"))
    discovery.flag([3, *range(12)])
    rows = discovery.ask(20, goal="unknown").tolist()
    assert rows[:2] == [3, 10]
    assert sorted(rows) == list(range(11))
