import json
import re

import polars as pl
import pytest
from workbench import kind_of, labelled_project, labels_of, run, saved, sensors

from rarefind.project.opening import load_project


@pytest.fixture
def table(tmp_path):
    return saved(sensors(), tmp_path)


def session(table, *lines):
    result = run("label", table, "--terminal", typed="".join(f"{line}\n" for line in lines))
    assert result.code == 0
    shown = [int(number) - 1 for number in re.findall(r"^Row (\d+)(?: \(unit_id \d+\))?:", result.out, re.MULTILINE)]
    return shown, result, load_project(table, discover=False)


def test_names_keys_skips_and_notes_go_to_the_rows_shown(table):
    shown, _, project = session(table, "first", "second", "/note odd", "1", "/skip", "SECOND")
    assert labels_of(project) == dict(zip(shown, ["first", "second", "first", None, "second"], strict=False))
    assert [answer.note for answer in project.answers.values()] == [None, None, "odd", None, None]
    resumed, result, _ = session(table, "/quit")
    assert resumed == shown[-1:]
    assert "Resuming with 4 labels in 2 classes, 1 skipped" in result.err


def test_undo_goes_back_to_the_row(table):
    shown, _, project = session(table, "/note kept", "wrong", "/undo", "right")
    assert project.answers[shown[0]].note == "kept"
    assert shown[2] == shown[0]
    assert labels_of(project) == {shown[0]: "right"}


def test_slips_save_nothing_and_the_session_goes_on(table):
    shown, result, project = session(table, "/undo", "/more", "a", "7", "", "/what", "/row 999", "/new", "/new 7")
    assert labels_of(project) == {shown[0]: "a", shown[1]: "7"}
    assert all(words in result.err for words in ["nothing to undo", "no class has the key 7", "no row 999", "blank"])


def test_classes_named_by_numbers_are_taken_by_name(table):
    assert list(labels_of(session(table, "0", "1", "0", "12")[2]).values()) == ["0", "1", "0", "12"]


def test_more_rename_roles_and_opening_a_row(table):
    labelled_project(table)
    shown, _, project = session(table, "/more hot", "/rename hot = very hot", "2", "/row 2", "3", "/normal loose")
    assert [kind_of(row) for row in shown[1:3]] == ["hot", "hot"]
    assert (labels_of(project)[shown[1]], labels_of(project)[1]) == ("very hot", "loose")
    assert project.history.is_normal("loose")


def test_the_terminal_follows_the_advice_and_verifies(table):
    advice = labelled_project(table).discovery.advice()
    shown, result, project = session(table, "1", "/verify", "1")
    assert advice.sentence in result.out
    assert [json.loads(project.answers[row].offer)[0] for row in (shown[0], shown[2])] == [advice.goal, "verify"]


def test_the_session_ends_with_the_table(tmp_path):
    _, result, project = session(saved(pl.DataFrame({"x": [1, 4, 9]}), tmp_path), "a", "a", "a", "unread")
    assert "No row is left" in result.out
    assert list(labels_of(project).values()) == ["a"] * 3
