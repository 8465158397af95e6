"""A project written in format 1 must open in every later version. Never write its files again."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from workbench import labels_of

from rarefind.project.opening import load_project
from rarefind.project.view import Answer

FIXTURE = Path(__file__).with_name("version1")
LABELS = {0: "fine", 1: "überhitzt", 2: "fine", 3: None, 4: "cold"}


@pytest.fixture
def table(tmp_path):
    shutil.copy(FIXTURE / "project.sqlite", tmp_path / "table.csv.rarefind")
    return shutil.copy(FIXTURE / "table.csv", tmp_path / "table.csv")


def test_it_opens_by_its_keys_with_its_notes_roles_and_options_and_takes_more(table):
    project = load_project(table)
    assert (labels_of(project), project.edited, project.index.id_column) == (LABELS, set(), "unit_id")
    assert project.answers[1].note == "smells burnt"
    assert [(found.normal, found.normal_is_guessed) for found in project.discovery.classes] == [
        (True, False),
        (False, False),
        (False, False),
    ]
    assert sorted(project.ask(10)) == [5, 6]
    project.record([Answer(5, "cold")])
    assert labels_of(load_project(table)) == LABELS | {5: "cold"}


def test_its_answers_follow_renumbered_and_edited_rows(table):
    frame = pl.read_csv(table, infer_schema=False)
    frame.reverse().with_columns(unit_id=pl.int_range(1, 8)).write_csv(table)
    assert labels_of(load_project(table)) == {6 - row: label for row, label in LABELS.items()}
    frame.with_columns(heat=pl.col("heat") + "1").write_csv(table)
    assert labels_of(load_project(table)) == LABELS
