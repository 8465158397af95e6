"""What release 0.1.0 stored must open in every later one, however its tables are read by then."""

import json
import shutil
import warnings
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose
from workbench import run

import rarefind

FOLDER = Path(__file__).with_name("files")
TABLES = sorted([*FOLDER.glob("*.csv"), *FOLDER.glob("*.xlsx")])

each_table = pytest.mark.parametrize("table", TABLES, ids=lambda table: table.stem)


def expected_of(table):
    return json.loads(table.with_suffix(".json").read_text())


def assert_scores_as_released(scored, table):
    expected = expected_of(table)
    if len(scored) > len(expected["scored_rows"]):  # the release dropped a row that looked like a total
        scored = scored[expected["scored_rows"]]
    for name in ("alert_score", "novelty"):
        assert_allclose(scored[name], expected[name], rtol=1e-3, atol=1e-5)


@each_table
def test_a_project_opens_with_every_label_on_its_row(table, tmp_path):
    copy = shutil.copy(table, tmp_path)
    shutil.copy(table.with_suffix(".project"), f"{copy}.rarefind")
    expected = expected_of(table)
    for _ in range(2):  # as it was stored, and as opening it left it
        labels = run("export", copy, "--all-rows").sheet["label"].to_list()
        places = expected["scored_rows"] if len(labels) == len(expected["scored_rows"]) else range(len(labels))
        found = {str(place): label for place, label in zip(places, labels, strict=True) if label}
        assert found == expected["labels"]


@each_table
def test_a_model_scores_a_file_as_it_did(table):
    detector = rarefind.load(table.with_suffix(".model"))
    assert_scores_as_released(pl.concat(frame for frame, _ in rarefind.score_file(detector, table)), table)


# `read_table` now fills the workbook's merged cells, which makes it another table.
@pytest.mark.parametrize("table", sorted(FOLDER.glob("*.csv")), ids=lambda table: table.stem)
def test_a_model_scores_a_table_from_read_table_as_it_did(table):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of cells that were set aside
        scored = rarefind.load(table.with_suffix(".model")).assess(rarefind.read_table(table))
    assert_scores_as_released(scored, table)


@each_table
def test_a_model_that_is_saved_again_scores_as_it_did(table, tmp_path):
    rarefind.load(table.with_suffix(".model")).save(tmp_path / "again.model")
    detector = rarefind.load(tmp_path / "again.model")
    assert_scores_as_released(pl.concat(frame for frame, _ in rarefind.score_file(detector, table)), table)
