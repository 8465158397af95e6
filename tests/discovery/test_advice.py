"""The outlook under any mix of goals, the advice, and the goal that follows it."""

import re
from itertools import groupby

import numpy as np
import pytest

from rarefind import Discovery, make_payments
from rarefind.discovery.groups import striking_groups
from rarefind.discovery.outlook import LITTLE
from rarefind.discovery.simulate import answer_from
from rarefind.learning.answers import Offer


def islands(sizes, seed=0):
    """A bulk of 1,500 rows, and tighter groups of these sizes that lie apart from it."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes) + 1), [1500, *sizes])
    centers = 12 * np.eye(6, k=-1)
    spreads = np.where(truth == 0, 1, 0.5)[:, None]
    return centers[truth] + spreads * rng.normal(size=(len(truth), 6)), truth


def searched_in_vain(values, **options):
    """As if 300 Discover questions had all met the bulk."""
    discovery = Discovery(values, **options)
    for row in range(300):
        discovery.tell(row, 0, offer=Offer("discover"))
    return discovery


def test_only_discover_questions_lower_the_chance():
    table = make_payments(4000)
    truth = table.drop_in_place("kind").to_list()
    discovery = Discovery(table)
    answer_from(discovery, truth, 2)
    for row in discovery.ask(30, goal="collect", like=discovery.classes[-1].label):
        discovery.tell(row, truth[row])
    answer_from(discovery, truth, 96, batch=96, goal="audit")
    assert len(discovery.classes) < len(set(truth))
    assert discovery.outlook().chance_of_new_class > 0.5
    assert discovery.advice().goal == "discover"


def test_imported_labels_do_not_say_that_little_is_left():
    values, _ = islands([])
    outlook = Discovery(values, labels=dict.fromkeys(range(800), "usual")).outlook()
    assert outlook.chance_of_new_class > 0.5
    assert "Little" not in outlook.verdict


@pytest.mark.parametrize("size", [10, 400])
@pytest.mark.parametrize("answer", [1, None])
def test_a_group_without_an_answer_keeps_the_search_going(size, answer):
    values, truth = islands([size])
    discovery = searched_in_vain(values)
    assert discovery.outlook().chance_of_new_class >= LITTLE
    stated = re.fullmatch(r"Discover: a group of about (\d+) rows has no label yet.", discovery.advice().sentence)
    assert int(stated[1]) == pytest.approx(size, rel=0.2)
    [row] = discovery.ask(goal="auto")
    assert truth[row] == 1
    answer_from(discovery, [answer] * len(truth), 1)
    assert "group" not in discovery.advice().sentence


def test_little_is_left_in_the_end_on_a_table_of_one_class():
    discovery = searched_in_vain(islands([])[0])
    assert discovery.outlook().verdict.startswith("Little is left")
    assert discovery.advice().sentence.startswith("Little is left")
    assert len(discovery.ask(goal="auto")) == 1


@pytest.mark.parametrize("n_columns", [3, 10])
def test_plain_noise_is_one_group(n_columns):
    pool = Discovery(np.random.default_rng(0).normal(size=(3000, n_columns))).pool
    assert len(striking_groups(pool)) == 1


def test_following_the_advice_leads_through_the_whole_job():
    values, truth = islands([60, 20])
    discovery = Discovery(values, normal=[0])
    goals = []
    while (advice := discovery.advice()).goal != "train" and len(goals) < 400:
        [row] = discovery.ask(goal="auto")
        assert discovery.offer(row).goal == advice.goal
        if len(goals) % 20 == 0:
            assert discovery.ask(goal=advice.goal, like=advice.like)[0] == row
        discovery.tell(row, truth[row])
        goals.append(advice.goal)
    stages = [goal for goal, _ in groupby(goals)]
    assert advice.goal == "train"
    assert [goal for goal in dict.fromkeys(stages) if goal != "collect"] == ["discover", "refine", "verify"]
    assert len(stages) < len(goals) / 8
    assert discovery.outlook().chance_of_new_class < LITTLE
    assert discovery.detector().quality_.is_measured
    assert len(discovery.ask(goal="auto")) == 1


def test_the_advice_names_the_class_that_has_too_few_labels():
    values, truth = islands([60])
    discovery = searched_in_vain(values, normal=[0])
    discovery.tell(1500, "stray")
    assert discovery.advice() == ("collect", "stray", 'Collect more of "stray": it has 1 label.')
    assert truth[discovery.ask(goal="auto")[0]] == 1


def test_the_goal_asks_about_every_row_of_a_small_table_and_then_the_advice_is_to_train():
    values, truth = islands([5])
    discovery = Discovery(values[-40:], normal=[0])
    assert len(answer_from(discovery, truth[-40:], 100, goal="auto")) == 40
    assert discovery.advice().goal == "train"
