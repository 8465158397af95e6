import threading

import pytest
from workbench import Client, hold_up_preparation, kind_of, labelled_project, labels_of, saved, sensors, serving

from rarefind.discovery.strategies.auto import Auto
from rarefind.errors import InputError
from rarefind.project import background
from rarefind.project.opening import load_project


@pytest.fixture
def table(tmp_path):
    return saved(sensors(), tmp_path)


def test_answers_given_meanwhile_are_saved_and_guide_the_usual_questions_afterwards(table, monkeypatch):
    may_finish = hold_up_preparation(monkeypatch)
    project = load_project(table)
    project.prepare_in_background()
    given = {}
    with serving(project) as server, Client(server.url) as client:
        for _ in range(6):
            row = client.call("question", goal="auto").json()["question"]["row"] - 1
            given[row] = kind_of(row)
            reply = client.call("answer", row=row + 1, label=given[row], isNew=True).json()
        assert reply["state"]["preparing"] == "Finding neighbours, 25%"
        may_finish.set()
        project.preparation.picker.result()
        assert client.call("state").json()["state"]["preparing"] is None
    assert len(given) == 6
    assert set(given.values()) == {"fine", "hot", "loose"}
    reopened = load_project(table)
    assert labels_of(reopened) == given
    assert project.ask(10) == reopened.ask(10)


def test_a_small_table_is_prepared_before_its_first_question(table):
    project = labelled_project(table)
    usual = project.ask(5)
    project.prepare_in_background()
    assert project.ask(5) == usual
    assert project.preparation.step is None


def test_a_failed_preparation_is_the_next_question_s_error(table, monkeypatch):
    may_fail = threading.Event()

    def refuse(self, pool, seed):
        may_fail.wait()
        raise InputError("too little memory")

    monkeypatch.setattr(background, "MOST_AWAITED", 0)
    monkeypatch.setattr(Auto, "prepare", refuse)
    project = load_project(table)
    project.prepare_in_background()
    project.ask()
    may_fail.set()
    project.preparation.picker.exception()
    with pytest.raises(InputError, match="too little memory"):
        project.ask()
    assert project.preparation.step is None
