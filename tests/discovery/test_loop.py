import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from awkward_tables import AWKWARD_TABLES
from hypothesis import given, settings
from hypothesis import strategies as st

from rarefind import NNDM, Discovery, InputError, Interleave, make_payments, resources

STRATEGIES = ["auto", "seder", "kernel", "farthest", "random", NNDM({0: 0.8, 1: 0.15, 2: 0.05}), Interleave(3)]
every_strategy = pytest.mark.parametrize("strategy", STRATEGIES, ids=lambda strategy: str(strategy)[:10])


def questions(discovery, n, truth=lambda row: row % 3):
    rows = []
    while len(rows) < n and len(asked := discovery.ask()):
        rows.append(int(asked[0]))
        discovery.tell(rows[-1], truth(rows[-1]))
    return rows


@pytest.fixture(scope="module")
def payments():
    return make_payments(600).drop("kind")


@every_strategy
def test_every_row_is_asked_once_and_duplicates_come_last(strategy):
    distinct = np.random.default_rng(0).normal(size=(15, 2))
    points = np.random.default_rng(1).permutation(np.arange(40) % 15)
    discovery = Discovery(distinct[points], strategy=strategy)
    rows = questions(discovery, 100)
    assert sorted(rows) == list(range(40))
    assert len(set(points[rows[:15]])) == 15
    assert discovery.ask(3).shape == (0,)
    assert discovery.ask().dtype.kind == "i"


@every_strategy
def test_asking_and_undoing_change_no_later_question(strategy, payments):
    expected = questions(Discovery(payments, strategy=strategy), 14)
    discovery = Discovery(payments, strategy=strategy)
    for row in expected:
        assert discovery.ask(5)[0] == row
        discovery.tell(row, "a slip")
        discovery.skip(discovery.ask()[0])
        discovery.ask()
        discovery.undo()
        discovery.undo()
        assert discovery.ask()[0] == row
        discovery.tell(row, row % 3)


@every_strategy
def test_starting_from_earlier_labels_is_like_having_given_them(strategy, payments):
    discovery = Discovery(payments, strategy=strategy)
    questions(discovery, 11)
    resumed = Discovery(payments, strategy=strategy, labels=discovery.labels)
    assert questions(resumed, 5) == questions(discovery, 5)


@pytest.mark.parametrize("strategy", ["auto", "seder", "farthest"])
def test_units_order_and_names_do_not_change_the_questions(strategy, payments):
    changed = payments.with_columns(
        pl.col("amount") * 1e-6,
        pl.col("km_from_home") * 1000 + 1e6,
        pl.col("merchant").str.reverse(),
        pl.lit(7).alias("constant"),
    )[:, ::-1]
    expected = questions(Discovery(payments, strategy=strategy), 25)
    assert questions(Discovery(changed, strategy=strategy), 25) == expected


def test_every_kind_of_frame_and_thread_count_gives_the_same_questions():
    values = np.random.default_rng(0).lognormal(size=(9000, 12))
    frame = pd.DataFrame(values, index=np.arange(9000)[::-1] % 7).add_prefix("c")
    with resources(threads=1):
        expected = questions(Discovery(values), 12)
    with resources(threads=3):
        for table in (frame, pl.from_pandas(frame), pa.Table.from_pandas(frame, preserve_index=False)):
            assert questions(Discovery(table), 12) == expected


@pytest.mark.parametrize("strategy", ["auto", "seder", "farthest"])
@pytest.mark.parametrize("name", AWKWARD_TABLES)
def test_awkward_tables_get_distinct_questions(name, strategy):
    table = AWKWARD_TABLES[name]
    discovery = Discovery(table, strategy=strategy)
    rows = [*questions(discovery, 6), *discovery.ask(4)]
    assert len(set(rows)) == len(rows) == min(10, len(table))
    assert discovery.explain(rows[-1]).reason
    assert 0 <= discovery.outlook().chance_of_new_class <= 1


@pytest.mark.parametrize("strategy", ["auto", "farthest"])
def test_a_batch_spreads_over_the_groups(strategy):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(5), [400, 30, 30, 30, 30])
    values = 12 * np.eye(5)[group] + rng.normal(size=(520, 5))
    assert set(group[Discovery(values, strategy=strategy).ask(7)]) == set(range(5))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(["tell", "skip", "rename", "mark"]), st.integers(0, 5), st.integers(0, 2))))
def test_undo_retraces_any_history(steps):
    discovery = Discovery(np.random.default_rng(0).normal(size=(30, 2)), strategy="farthest")

    def state():
        return discovery.labels, discovery.skipped, discovery.classes, discovery.ask(2).tolist()

    history = []
    for action, row, label in steps:
        if action in ("rename", "mark") and label not in discovery.labels.values():
            continue
        history.append(state())
        match action:
            case "tell":
                discovery.tell(row, label)
            case "skip":
                discovery.skip(row)
            case "rename":
                discovery.rename(label, row)
            case "mark":
                discovery.mark(label, normal=row > 2)
        assert not set(discovery.labels) & set(discovery.skipped)
        assert sum(summary.n_labeled for summary in discovery.classes) == len(discovery.labels)
    for before in reversed(history):
        assert discovery.undo()
        assert state() == before
    assert discovery.undo() is None


def test_a_rename_keeps_the_role_and_a_merge_takes_that_of_the_receiver(payments):
    discovery = Discovery(payments, labels={0: "a", 1: "b", 2: "c"}, normal=["a"])
    discovery.mark("b", normal=True)
    discovery.rename("a", "first")
    discovery.rename("b", "c")
    assert discovery.labels == {0: "first", 1: "c", 2: "c"}
    assert [(each.label, each.normal) for each in discovery.classes] == [("first", True), ("c", False)]


def test_labels_keep_their_type(payments):
    discovery = Discovery(payments, labels={0: np.int64(1), 1: "1", 2: np.str_("x"), 3: 1.0})
    assert [(type(label), label) for label in discovery.labels.values()] == [(int, 1), (str, "1"), (str, "x"), (int, 1)]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda d: d.tell(600, "a"), "no row 600; the rows are 0 to 599"),
        (lambda d: d.skip(-1), "no row -1"),
        (lambda d: d.explain(1.5), "one integer"),
        (lambda d: d.tell(0, None), "cannot name a class"),
        (lambda d: d.tell(0, float("nan")), "cannot name a class"),
        (lambda d: d.tell(0, " "), "cannot name a class"),
        (lambda d: d.ask(-1), "0 or more"),
        (lambda d: d.ask(goal="find"), "no goal 'find'"),
        (lambda d: d.ask(like="a"), 'goal="collect"'),
        (lambda d: d.ask(goal="collect", like="b"), "no row has the label 'b'; the classes are: 'a'"),
        (lambda d: d.ask(goal="collect"), "no class of interest"),
        (lambda d: d.rename("b", "c"), "no row has the label"),
        (lambda d: d.detector(), "labels of a class of interest"),
    ],
)
def test_a_bad_call_names_its_cause_and_changes_nothing(action, message, payments):
    discovery = Discovery(payments, strategy="random", labels={5: "a"}, normal=["a"])
    with pytest.raises(InputError, match=message):
        action(discovery)
    assert (discovery.labels, discovery.skipped) == ({5: "a"}, [])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (np.empty((0, 2)), {}, "no rows"),
        (np.ones((1, 2)), {}, "one row"),
        (np.ones((9, 2)), {}, "equal"),
        ({"a": [1, 5, 2]}, {"ignore": ["a"]}, "no column is usable"),
        ({"a": [1, 5, 2]}, {"ignore": ["b"]}, '"b"'),
        ({"a": [1, 5, 2]}, {"strategy": "best"}, "no strategy 'best'"),
        ({"a": [1, 5, 2]}, {"strategy": "nndm"}, "NNDM"),
    ],
)
def test_an_unusable_table_or_option_names_its_cause(table, options, message):
    with pytest.raises(InputError, match=message):
        Discovery(table, **options)


def test_a_table_whose_preparation_cannot_fit_is_refused_at_once(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=50e6))
    with pytest.raises(InputError, match="Discovery on 300,000 distinct rows of 20 features needs about"):
        Discovery(np.random.default_rng(0).random((300_000, 20), np.float32))


@every_strategy
def test_a_discovery_pickles_after_any_goal_and_goes_on_as_before(strategy, payments):
    discovery = Discovery(payments, strategy=strategy, normal=[0])
    questions(discovery, 8)
    goals = ["discover", "collect", "refine", "audit"]
    expected = [discovery.ask(2, goal=goal).tolist() for goal in goals]
    outlook = discovery.outlook()
    copy = pickle.loads(pickle.dumps(discovery))
    assert [copy.ask(2, goal=goal).tolist() for goal in goals] == expected
    assert copy.outlook() == outlook
