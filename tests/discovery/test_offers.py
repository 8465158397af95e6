"""Each answer knows the question that it answered."""

import json

import numpy as np
import pytest

from rarefind import Discovery
from rarefind.learning.answers import Offer


@pytest.fixture
def discovery():
    return Discovery(np.random.default_rng(0).normal(size=(60, 2)), strategy="farthest", labels={0: "a"})


def test_an_answer_keeps_its_first_question(discovery):
    told, skipped = discovery.ask(2, goal="audit")
    discovery.tell(told, "a")
    discovery.skip(skipped)
    discovery.tell(told, "b", offer=Offer("refine"))
    discovery.tell(skipped, "b")
    assert [discovery.offer(row) for row in (0, told, skipped)] == [None, Offer("audit"), Offer("audit")]


def test_the_last_question_counts_and_survives_undo(discovery):
    discovery.ask(59, goal="audit")
    (row,) = discovery.ask()
    discovery.tell(row, "a")
    discovery.undo()
    discovery.tell(row, "b")
    assert discovery.offer(row) == Offer("discover")


def test_a_replay_has_only_the_offers_that_it_is_given(discovery):
    first, second = discovery.ask(2)
    stored = json.dumps(discovery.offer(first))
    discovery.clear()
    discovery.tell(first, "a", offer=Offer(*json.loads(stored)))
    discovery.tell(second, "a")
    assert [discovery.offer(first), discovery.offer(second)] == [Offer("discover"), None]


def test_answers_to_points_of_many_copies_are_not_the_remains_of_an_audit():
    values = np.random.default_rng(0).normal(size=(1000, 2))
    values[200:] = values[np.arange(800) % 3]
    assert Discovery(values, labels=dict.fromkeys(range(3), "a")).outlook().audit.n_waiting == 0
