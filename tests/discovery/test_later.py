"""The search for what is new in a later batch."""

import numpy as np
import polars as pl
import pytest

from rarefind import Discovery
from rarefind.discovery import newness
from rarefind.discovery.strategies import later

N_COLUMNS = 6


def usual_rows(rng, n_rows, *, leak_share=0.05):
    """Their long tails draw any search for outliers. Leaks lie far out in the first column."""
    X = rng.standard_t(4, size=(n_rows, N_COLUMNS))
    y = np.where(rng.random(n_rows) < leak_share, "leak", "usual").astype(object)
    X[y == "leak", 0] += 12
    return X, y


def group(rng, n_rows, center, width):
    return np.pad(center, (0, N_COLUMNS - len(center))) + width * rng.normal(size=(n_rows, N_COLUMNS))


def second_month(rng, parts, *, n_earlier=1000, n_labels=60):
    """`parts` are the batch's rows with their classes."""
    X, y = map(np.concatenate, zip(usual_rows(rng, n_earlier), *parts, strict=True))
    first = Discovery(X[:n_earlier], strategy="farthest")
    labels = {row: y[row] for row in first.ask(n_labels).tolist()}
    return Discovery(X, labels=labels, since=n_earlier), y


def questions_until(discovery, y, label, most=40):
    for n_asked in range(1, most + 1):
        [row] = discovery.ask()
        discovery.tell(row, y[row])
        if y[row] == label:
            return n_asked
    return most


def between(rng, n_rows=10):
    return group(rng, n_rows, [6, 0], 0.5), np.full(n_rows, "new")


def drifted(rng):
    shift = [3, -4, 2, 0, 5, -3]
    return [(X + shift, y) for X, y in (usual_rows(rng, 1000), between(rng))]


BATCHES = {
    "between two known classes": lambda rng: [usual_rows(rng, 1000), between(rng)],
    "inside the bulk": lambda rng: [usual_rows(rng, 1000), (group(rng, 15, [0.5, 0.5], 0.05), np.full(15, "new"))],
    "a known class floods": lambda rng: [usual_rows(rng, 1000, leak_share=0.6), between(rng)],
    "a new class floods": lambda rng: [
        usual_rows(rng, 600),
        (group(rng, 400, [0, 25], 3), np.full(400, "flood")),
        between(rng),
    ],
    "everything drifts": drifted,
}


@pytest.mark.parametrize("case", BATCHES)
def test_a_new_class_of_one_row_in_a_hundred_comes_up_early(case):
    rngs = map(np.random.default_rng, range(3))
    waits = [questions_until(*second_month(rng, BATCHES[case](rng)), "new") for rng in rngs]
    assert np.median(waits) <= 8


def test_a_group_that_the_sample_of_a_large_batch_misses_is_found(monkeypatch):
    monkeypatch.setattr(newness, "MOST_SAMPLED", 300)
    rng = np.random.default_rng(0)
    far = group(rng, 4, [-9, 9, -9, 9], 0.3), np.full(4, "new")
    discovery, y = second_month(rng, [usual_rows(rng, 5000), far], n_earlier=300)
    assert any(y[row] == "new" for row in discovery.ask(3))


def test_a_new_kind_of_message_is_the_first_question():
    rng = np.random.default_rng(0)
    forms = ["user {} logged in", "job {} finished well", "cache {} was flushed", "session {} timed out"]
    kinds = rng.choice(len(forms), 600, p=[0.6, 0.3, 0.08, 0.02])
    lines = [forms[kind].format(rng.integers(10**6)) for kind in kinds]
    lines[450] = "user 17 logged out forcibly"
    labels = {row: forms[kinds[row]] for row in range(20)}
    assert Discovery(pl.DataFrame({"line": lines}), labels=labels, since=300).ask().tolist() == [450]


def test_questions_depend_on_the_answers_alone_and_the_batch_is_compared_once(monkeypatch):
    calls = []
    monkeypatch.setattr(later, "newness", lambda *given: calls.append(given) or newness.newness(*given))
    rng = np.random.default_rng(0)
    discovery, y = second_month(rng, [usual_rows(rng, 300)], n_earlier=300)
    questions_until(discovery, y, "new", most=9)
    assert len(calls) == 1
    anew = Discovery(discovery.pool, labels=discovery.labels)
    assert anew.ask(5).tolist() == discovery.ask(5).tolist()


@pytest.mark.parametrize(("n_earlier", "n_later"), [(1, 1), (1, 30), (30, 1), (3, 2)])
@pytest.mark.parametrize("n_labels", [0, 1, 2])
def test_tiny_batches_are_asked_whole(n_earlier, n_later, n_labels):
    X = np.random.default_rng(0).normal(size=(n_earlier + n_later, 2))
    labels = {row: row for row in range(min(n_labels, n_earlier))}
    assert sorted(Discovery(X, labels=labels, since=n_earlier).ask(99)) == list(range(n_earlier, len(X)))
