import numpy as np
import polars as pl
import pytest

from rarefind import InputError, make_payments, simulate
from rarefind.discovery.strategies.names import NAMES


def test_every_strategy_runs_and_only_random_ones_repeat():
    simulation = simulate(make_payments(400), "kind", strategies=NAMES, seeds=2, budget=400)
    assert [run.strategy for run in simulation.runs if run.seed == 1] == ["random", "interleave"]
    assert all(run.found_at.keys() == simulation.class_sizes.keys() for run in simulation.runs)
    assert all(run.n_asked == max(run.found_at.values()) for run in simulation.runs)


def test_the_truth_never_reaches_the_features():
    values = np.random.default_rng(0).normal(size=(500, 2))
    table = pl.DataFrame(values).with_columns(truth=1000 * (pl.int_range(500) == np.abs(values).sum(1).argsort()[9]))
    simulation = simulate(table, "Truth", strategies=["farthest"], budget=30)
    assert simulation.labels_to_find("farthest") == np.inf
    assert [column.role for column in simulation.columns] == ["number", "number", "ignored"]


def test_random_order_needs_the_labels_that_theory_expects():
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 2))).with_columns(rare=pl.int_range(200) < 9)
    runs = simulate(table, "rare", strategies=["random"], seeds=300).runs
    assert np.mean([run.found_at["true"] for run in runs]) == pytest.approx(201 / 10, rel=0.15)


def test_case_and_spaces_make_no_class_and_an_empty_truth_is_skipped():
    table = {"size": [1.0, 1.2, 0.7, 30.0, 9.0], "kind": ["Cat", " cat ", "CAT", "", "dog"]}
    simulation = simulate(table, "kind", strategies=["farthest"])
    assert simulation.class_sizes == {"Cat": 3, "dog": 1}


@pytest.mark.parametrize(
    ("truth", "options", "message"),
    [("knd", {}, "kind"), ("payment_id", {}, "more than 1,000 classes"), ("kind", {"budget": 0}, "1 or more")],
)
def test_a_bad_option_names_its_cause(truth, options, message):
    with pytest.raises(InputError, match=message):
        simulate(make_payments(1200), truth, **options)


def test_a_strategy_of_ones_own_runs_for_every_seed():
    class Shuffled:
        def prepare(self, pool, seed):
            order = np.random.default_rng(seed).random(len(pool.counts))
            return lambda evidence: evidence.best(order)

    runs = simulate(make_payments(400), "kind", strategies=[Shuffled()], seeds=4).runs
    assert len({run.n_asked for run in runs}) == 4


def test_the_default_strategies_include_farthest_first():
    assert simulate(make_payments(200), "kind", seeds=1).labels_to_find("farthest") < 200
