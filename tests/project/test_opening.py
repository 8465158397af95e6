"""Labels follow their rows, whatever has happened to the table between two runs."""

import shutil

import polars as pl
import pytest
from workbench import kind_of, labelled_project, labels_of, saved, sensors

from rarefind.errors import InputError
from rarefind.project.opening import load_project
from rarefind.project.view import Answer

ROWS = (0, 7, 33, 150)
CHANGES = {
    "re-sorted": lambda frame: frame.sort("heat"),
    "extended": lambda frame: pl.concat([sensors(50, seed=1).select(frame.columns), frame]),
    "extended with decimals": lambda frame: pl.concat(
        [frame.tail(1).with_columns(hours=0.5), frame], how="vertical_relaxed"
    ),
    "columns reordered": lambda frame: frame.select(reversed(frame.columns)).reverse(),
    "column added": lambda frame: frame.with_columns(ratio=pl.col("heat") / 7).reverse(),
    "names in capitals": lambda frame: frame.rename(str.upper).reverse(),
}


def reopened(table, frame, **options):
    frame.write_csv(table)
    return load_project(table, discover=False, **options)


def labels_by_cells(project):
    heat, shake = (project.frame[name if name in project.frame else name.upper()] for name in ("heat", "shake"))
    return {(heat[row], shake[row]): label for row, label in labels_of(project).items()}


def numbered(frame):
    return frame.select(pl.int_range(1, pl.len() + 1).alias("id"), pl.exclude("unit_id"))


@pytest.mark.parametrize("has_id", [True, False])
@pytest.mark.parametrize("small_cells", [10**6, 0], ids=["small", "as if large"])
@pytest.mark.parametrize("change", CHANGES)
def test_labels_follow_their_rows(tmp_path, monkeypatch, change, small_cells, has_id):
    monkeypatch.setattr("rarefind.project.row_index.SMALL_TABLE_CELLS", small_cells)
    frame = sensors() if has_id else sensors().drop("unit_id")
    before = labels_by_cells(labelled_project(table := saved(frame, tmp_path), ROWS))
    project = reopened(table, CHANGES[change](frame))
    assert labels_by_cells(project) == before
    assert (project.orphans, project.edited) == ([], set())


def test_a_table_moved_and_converted_resumes(tmp_path):
    before = labelled_project(saved(sensors(), tmp_path), ROWS)
    (tmp_path / "elsewhere").mkdir()
    sensors().reverse().write_parquet(table := tmp_path / "elsewhere/s.parquet")
    shutil.move(before.store.path, f"{table}.rarefind")
    assert labels_of(load_project(table)) == {199 - row: kind_of(row) for row in ROWS}


def test_a_renamed_table_is_told_of_its_old_project(tmp_path):
    labelled_project(table := saved(sensors(), tmp_path), ROWS)
    assert "sensors.csv.rarefind has no table" in load_project(table.rename(tmp_path / "new.csv")).notes[-1]


def test_labels_whose_rows_are_gone_are_kept_reported_and_come_back(tmp_path):
    labelled_project(table := saved(sensors(), tmp_path), ROWS)
    project = reopened(table, sensors()[10:])
    assert labels_of(project) == {23: "fine", 140: "fine"}
    assert [answer.label for answer in project.orphans] == ["hot", "loose"]
    assert "2 labels have no row" in project.notes[-1]
    project.rename("hot", "burning")
    assert labels_of(reopened(table, sensors()))[0] == "burning"


@pytest.mark.parametrize("with_ids", [lambda frame: frame, numbered])
def test_an_edited_row_is_found_by_its_id_and_can_be_labelled_again(tmp_path, with_ids):
    frame = with_ids(sensors())
    labelled_project(table := saved(frame, tmp_path), ROWS)
    edited = frame.with_columns(frame["hours"].clone().scatter(7, 5))
    project = reopened(table, edited)
    assert (labels_of(project)[7], project.edited) == ("loose", {7})
    assert "cells have changed: row 8" in project.notes[-1]
    project.record([Answer(7, "new")])
    project = reopened(table, edited)
    assert (labels_of(project)[7], project.edited, project.history.counts["loose"]) == ("new", set(), 0)


@pytest.mark.parametrize("ids", ["none", "repeated"])
def test_an_edited_row_without_a_unique_id_is_orphaned(tmp_path, ids):
    frame = sensors().drop("unit_id") if ids == "none" else sensors()
    labelled_project(table := saved(frame, tmp_path), [7])
    edited = frame.with_columns(frame["hours"].clone().scatter(7, 5))
    project = reopened(table, pl.concat([edited, edited[7].with_columns(hours=pl.lit(6, pl.Int64))]))
    assert (labels_of(project), len(project.orphans)) == ({}, 1)


def test_row_numbers_made_anew_do_not_take_labels_to_other_rows(tmp_path):
    before = labels_by_cells(labelled_project(table := saved(numbered(sensors()), tmp_path), ROWS))
    project = reopened(table, numbered(sensors()[1:].sort("shake")))
    assert labels_by_cells(project) == dict(list(before.items())[1:])
    assert len(project.orphans) == 1


def test_another_export_under_the_same_name_and_numbers_gets_no_labels(tmp_path):
    load_project(table := saved(numbered(sensors()), tmp_path)).record([Answer(row, "a") for row in range(100)])
    project = reopened(table, numbered(sensors(seed=5)).sort("heat"))
    assert (labels_of(project), len(project.orphans)) == ({}, 100)


def test_when_two_rows_become_one_both_labels_are_kept(tmp_path):
    frame = pl.concat([sensors(), sensors()[0]])
    load_project(table := saved(numbered(frame), tmp_path)).record([Answer(0, "first"), Answer(200, "second")])
    project = reopened(table, numbered(sensors().sort("heat")))
    assert [answer.label for answer in (*project.orphans, *project.answers.values())] == ["first", "second"]


def test_options_are_remembered_replaced_and_dropped(tmp_path):
    table = saved(sensors(), tmp_path)
    labelled_project(table, ROWS)
    ignored = []
    for roles in {"ignore": ["hours"]}, {}, {"ignore": ["heat"], "categorical": ["hours"]}, {"ignore": [""]}:
        project = load_project(table, roles=roles, discover=False)
        ignored.append([column.name for column in project.columns if column.role == "ignored"])
        assert (list(labels_of(project)), project.edited) == (list(ROWS), set())
    assert ignored == [["hours"], ["hours"], ["heat"], []]


def test_labels_survive_a_corrected_date_order(tmp_path):
    frame = sensors().drop("unit_id").with_columns(day=pl.format("0{}/02/2024", pl.int_range(200) % 7 + 3))
    table = saved(frame, tmp_path)
    load_project(table, reading={"date_order": "mdy"}).record([Answer(4, "a")])
    assert labels_of(reopened(table, frame.reverse(), reading={"date_order": "dmy"})) == {195: "a"}


def test_labels_survive_a_change_in_which_columns_are_kept_as_written(tmp_path):
    (table := tmp_path / "t.csv").write_text(sensors().drop("unit_id").write_csv(separator=";", decimal_comma=True))
    labelled_project(table, ROWS)
    project = load_project(table, roles={"ignore": ["heat"]}, discover=False)
    project.record([Answer(7, "changed"), Answer(8, "added")])
    expected = {row: kind_of(row) for row in ROWS} | {7: "changed", 8: "added"}
    project = load_project(table, roles={"ignore": [""]}, discover=False)
    assert (labels_of(project), project.history.counts.total()) == (expected, 5)


def test_a_bad_option_or_table_is_not_remembered(tmp_path):
    table = saved(sensors(), tmp_path)
    with pytest.raises(InputError, match='no column "hots"'):
        load_project(table, roles={"ignore": ["hots"]})
    assert list(tmp_path.iterdir()) == [table]
    load_project(table, roles={"ignore": ["hours"]})
    with pytest.raises(InputError, match='remembers ignore="hours"'):
        reopened(table, sensors().drop("hours"))
