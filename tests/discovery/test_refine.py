import numpy as np
import pytest
from sklearn.metrics import f1_score

from rarefind import Discovery, resources


def two_rare_corners(seed, n_rows):
    X = np.random.default_rng(seed).normal(size=(n_rows, 4))
    return X, np.select([X[:, 0] + X[:, 1] > 2.8, (X[:, 2] < -1.5) & (X[:, 3] > 1)], [1, 2], 0)


def started(X, y):
    rows = np.concatenate([np.flatnonzero(y == label)[:count] for label, count in enumerate([6, 1, 1])])
    return Discovery(X, strategy="random", normal=[0], labels={row: y[row] for row in rows})


@pytest.mark.parametrize("n_rows", [3000, 20_000])  # the larger pool is screened first
def test_refining_beats_random_labels(n_rows):
    (X, y), (new, truth) = two_rare_corners(0, n_rows), two_rare_corners(1, 10_000)
    scores = {}
    for goal in ("refine", "discover"):
        discovery = started(X, y)
        for _ in range(60):
            (row,) = discovery.ask(goal=goal)
            discovery.tell(row, y[row])
        scores[goal] = f1_score(truth, discovery.detector().predict(new), average="macro")
    assert scores["refine"] > max(0.85, scores["discover"] + 0.15)


def test_questions_depend_on_the_answers_alone():
    X, y = two_rare_corners(0, 3000)
    discovery = started(X, y)
    batch = discovery.ask(8, goal="refine")
    assert len(set(batch) - set(discovery.labels)) == 8
    discovery.tell(batch[0], 0)
    discovery.ask(goal="refine")
    discovery.undo()
    with resources(threads=3):
        assert discovery.ask(8, goal="refine").tolist() == batch.tolist()


def test_a_forest_grown_in_parts_asks_the_same_as_in_a_new_run_and_near_the_boundary():
    X, y = two_rare_corners(0, 3000)
    discovery = Discovery(X, strategy="random", labels={row: y[row] for row in range(250)})
    asked = []
    for _ in range(20):
        asked += discovery.ask(goal="refine").tolist()
        discovery.tell(asked[-1], y[asked[-1]])
    anew = Discovery(X, strategy="random", labels=discovery.labels)
    assert anew.ask(3, goal="refine").tolist() == discovery.ask(3, goal="refine").tolist()
    assert np.mean(y[asked] > 0) > 5 * np.mean(y > 0)


@pytest.mark.parametrize("label", [0, 1, "a new class"])
def test_after_looking_ahead_a_question_grows_no_tree_and_is_the_same(label, monkeypatch):
    X, y = two_rare_corners(0, 20_000)
    labels = {row: y[row] for row in range(250)}
    expected = Discovery(X, strategy="random", labels=labels | {250: label}).ask(goal="refine")
    discovery = Discovery(X, strategy="random", labels=labels)
    discovery.look_ahead("refine")
    discovery.tell(250, label)
    monkeypatch.delattr("rarefind.discovery.goals.refine.grow_trees")
    assert discovery.ask(goal="refine") == expected


def test_the_first_label_of_a_second_class_is_never_left_out():
    X, y = two_rare_corners(0, 3000)
    rows = [*np.flatnonzero(y == 0)[:250], np.flatnonzero(y == 1)[0]]
    discovery = Discovery(X, strategy="random", labels={row: y[row] for row in rows})
    assert np.mean(y[discovery.ask(5, goal="refine")] == 1) > 0.5


def test_every_row_is_asked_in_the_end():
    discovery = Discovery(np.random.default_rng(0).normal(size=(12, 2)), labels={0: "a", 1: "b"})
    assert sorted(discovery.ask(99, goal="refine")) == list(range(2, 12))
