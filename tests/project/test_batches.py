"""A project that grows by batches, through the commands."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from workbench import kind_of, labelled_project, labels_of, run, saved, sensors

import rarefind
from rarefind.project import batches, following
from rarefind.project.adding import add_batches
from rarefind.project.opener import Opener
from rarefind.project.opening import load_project
from rarefind.project.store import Store, StoreError
from rarefind.project.view import Answer

ROWS = (1, 2, 3, 4, 5, 6, 8, 9, 0, 20, 40, 60, 7, 57, 107)
FORMAT1 = Path(__file__).with_name("version1")


def month(folder, number, change=lambda frame: frame):
    return saved(change(sensors(seed=number)), folder, f"month{number}.csv")


def added(project, *arguments):
    result = run("add", project, *arguments)
    assert result.code == 0, result.err
    return result


def opened(table, path=None, **options):
    return load_project(table, path, discover=False, **options)


def trained_rows(project):
    """The heat and the label of each row that a detector would be trained on."""
    discovery = project.discovery
    return sorted((discovery.pool.frame["heat"][row], label) for row, label in discovery.labels.items())


FIRST_LABELS = sorted((sensors(seed=1)["heat"][row], kind_of(row)) for row in ROWS)


@pytest.fixture(scope="module")
def project_bytes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    added(path := folder / "plant.rarefind", table := month(folder, 1), "--ignore", "hours", "--normal", "fine")
    labelled_project(path, ROWS)
    table.unlink()
    return path.read_bytes()


@pytest.fixture
def project(tmp_path, project_bytes):
    """One batch with labels, which has been moved here with its table."""
    month(tmp_path, 1)
    (path := tmp_path / "plant.rarefind").write_bytes(project_bytes)
    return path


def test_classes_keys_roles_options_and_labels_outlive_their_file(project, tmp_path):
    keys = opened(project).history.shortcuts
    (tmp_path / "month1.csv").unlink()
    assert added(project, month(tmp_path, 2)).out == "batch 2: month2.csv, 200 rows\n"
    second = opened(project)
    assert (second.name, second.answers, second.orphans, second.notes) == ("month2.csv", {}, [], [])
    assert (second.history.shortcuts, second.index.ignored) == (keys, {"hours"})
    assert [found.label for found in second.discovery.classes if found.normal] == ["fine"]
    assert trained_rows(second) == FIRST_LABELS
    assert sorted(second.rows(list(second.discovery.labels))["heat"]) == [heat for heat, _ in FIRST_LABELS]
    assert max(second.ask(30)) < 200
    assert [second.suggestion(row) for row in (1, 20, 57)] == ["fine", "hot", "loose"]
    assert run("train", project, "-o", tmp_path / "m.model").code == 0
    predicted = rarefind.load(tmp_path / "m.model").predict(sensors(seed=3))
    assert np.mean(predicted == [kind_of(row) for row in range(200)]) > 0.98


def test_an_earlier_labelled_row_can_be_shown_and_traced(project, tmp_path):
    added(project, month(tmp_path, 2, lambda frame: frame.with_columns(load=pl.col("heat") * 2)))
    second = opened(project)
    row = next(row for row, label in second.discovery.labels.items() if label == "loose")
    assert (second.origin(row).batch, second.origin(row).row, second.origin(3)) == (1, 8, None)
    assert second.rows([3, row]).select("shake", "load").rows() == [
        second.frame.select("shake", "load").row(3),
        (sensors(seed=1)["shake"][7], None),
    ]
    first = second.rows_of(second.batches[0])
    assert (len(first.sample), sorted(first.labels)) == (200, sorted(map(kind_of, ROWS)))
    assert first.lacking == ["hours", "load"]


@pytest.mark.parametrize(
    "change",
    [lambda frame: frame, lambda frame: frame.with_columns(line=pl.int_range(pl.len()) % 3).drop("site")],
    ids=["same columns", "other columns"],
)
def test_a_row_seen_before_keeps_its_answer_and_trains_once(project, tmp_path, monkeypatch, change):
    overlapping = change(pl.concat([sensors(seed=2), sensors(seed=1)[:10]]))
    assert "10 rows of both.csv had been answered" in added(project, saved(overlapping, tmp_path, "both.csv")).err
    monkeypatch.setattr(following, "link", None)  # the search is made once, when the batch is added
    second = opened(project)
    assert labels_of(second) == {200 + row: kind_of(row) for row in range(10)}
    assert trained_rows(second) == FIRST_LABELS
    second.record([Answer(207, "worn")])
    assert (second.history.counts["loose"], len(trained_rows(opened(project)))) == (2, len(ROWS))


def test_the_same_unit_a_month_later_is_a_new_row(project, tmp_path):
    later = sensors(seed=1).with_columns(pl.col("shake") + 0.5)
    added(project, saved(later, tmp_path, "later.csv"))
    assert labels_of(opened(project)) == {}
    assert trained_rows(opened(project)) == FIRST_LABELS


def test_a_new_column_does_not_mark_the_old_labels(project, tmp_path):
    def with_news(frame):
        return frame.with_columns(load=np.random.default_rng(0).normal(size=len(frame)), month=pl.lit("May"))

    added(project, month(tmp_path, 2, with_news))
    second = opened(project)
    assert second.discovery.pool.frame["load"].null_count() == 0
    alerts = second.detector().assess(second.frame)["alert"]
    assert np.mean(alerts.to_numpy() == [kind_of(row) != "fine" for row in range(200)]) > 0.98


def test_nor_does_a_category_whose_values_are_bygone(tmp_path):
    def export(number):
        week = pl.format("week {}", pl.int_range(200) % 3 + 3 * number)
        return month(tmp_path, number, lambda frame: frame.with_columns(week=week))

    added(path := tmp_path / "p.rarefind", export(1))
    labelled_project(path, ROWS)
    added(path, export(2))
    second = opened(path)
    rows = list(second.discovery.labels)
    trained = second.discovery.pool.frame[rows]
    assert set(trained["week"]) <= set(second.frame["week"])
    assert trained["site"].equals(second.rows(rows)["site"])
    assert set(second.rows(rows)["week"]) == {"week 3", "week 4", "week 5"}


def test_columns_that_only_tell_the_batches_apart_are_left_out(tmp_path):
    def export(number):
        alarm = (pl.int_range(200) % 20 == 0) & (number == 1)
        columns = {"month": pl.lit(f"m{number}"), "line": pl.int_range(200), "alarm": alarm}
        return month(tmp_path, number, lambda frame: frame.with_columns(**columns))

    added(path := tmp_path / "p.rarefind", export(1), export(2))
    unused = {column.name: column.role for column in opened(path).columns if not column.is_used}
    assert unused == {"unit_id": "id", "month": "constant", "line": "counter"}


def test_a_role_waits_for_its_column_to_come_back(project, tmp_path):
    assert "lacks columns" in added(project, month(tmp_path, 2, lambda frame: frame.drop("hours"))).err
    assert opened(project).index.ignored == set()
    added(project, month(tmp_path, 3))
    assert opened(project).index.ignored == {"hours"}
    assert 'no column "hots"' in run("add", project, month(tmp_path, 4), "--ignore", "hots").err


def test_the_same_rows_are_not_added_twice_and_a_moved_file_is_followed(project, tmp_path):
    (tmp_path / "month1.csv").unlink()
    sensors(seed=1).reverse().write_parquet(copy := tmp_path / "copy.parquet")
    assert "same rows as batch 1" in added(project, copy, copy).err
    assert [batch.name for batch in opened(project).batches] == ["copy.parquet"]
    assert labels_of(opened(project)) == {199 - row: kind_of(row) for row in ROWS}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("city,people,heat\na,1,2\nb,2,3\n", "looks like another table than month2.csv: it lacks unit_id"),
        ("unit_id,label\n1,a\n2,b\n", "looks like another table"),
        ("unit_id,heat,shake,hours,site\n", "has no rows"),
    ],
)
def test_one_bad_file_adds_none(project, tmp_path, content, message):
    (tmp_path / "bad.csv").write_text(content)
    before = project.read_bytes()
    result = run("add", project, month(tmp_path, 2), tmp_path / "bad.csv")
    assert (result.code, project.read_bytes()) == (1, before)
    assert message in result.err


def test_a_table_is_never_taken_for_the_project_or_written_over(project, tmp_path):
    assert "is not a project" in run("add", month(tmp_path, 2), month(tmp_path, 3)).err
    assert "is a project" in run("add", project, project).err
    assert "there is no project" in run("status", tmp_path / "other.rarefind").err
    assert "is the table of batch 1" in run("next", project, "-o", tmp_path / "month1.csv", "--force").err


def test_an_older_file_still_opens_its_own_batch(tmp_path):
    labelled_project(first := month(tmp_path, 1), ROWS)
    added(first, month(tmp_path, 2))
    assert "month1.csv is batch 1 of 2" in run("tell", first, 100, "worn").err
    latest = opened(Path(f"{first}.rarefind"))
    assert (latest.name, latest.answers) == ("month2.csv", {})
    assert trained_rows(latest) == sorted([*FIRST_LABELS, (sensors(seed=1)["heat"][99], "worn")])


def test_each_month_may_be_exported_under_one_name(tmp_path):
    labelled_project(table := saved(sensors(seed=1), tmp_path), ROWS)
    for number in (2, 3):
        saved(sensors(seed=number), tmp_path)
        assert ("rarefind add" in run("tell", table, "--normal", "fine").err) == (number == 2)
        added(table, table)
    assert (len(opened(table).batches), opened(table).batch.number) == (3, 3)
    assert trained_rows(opened(table)) == FIRST_LABELS


def test_a_file_that_has_been_written_over_is_not_taken_for_its_batch(project, tmp_path):
    saved(sensors(seed=2), tmp_path, "month1.csv")
    assert "month1.csv holds other rows now" in opened(project).notes[0]
    assert trained_rows(opened(project)) == FIRST_LABELS
    added(project, tmp_path / "month1.csv")
    opener = Opener(Store(project), None, None)
    assert opener.open_stored(opener.batches[0]).frame["heat"].equals(sensors(seed=1)["heat"])


def test_without_the_latest_file_labels_train_and_nothing_counts_rows(project, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "SAMPLE_ROWS", 120)
    added(project, second := month(tmp_path, 2))
    labelled_project(project, ROWS)
    before = trained_rows(opened(project))
    moved = second.rename(tmp_path / "moved.csv")
    assert trained_rows(opened(project, needs_rows=False)) == before
    assert run("train", project, "-o", tmp_path / "m.model").code == 0
    assert len(run("export", project).sheet) == 2 * len(ROWS)
    assert f"there is no {second} any more" in run("tell", project, 12, "hot").err
    assert run("tell", moved, 12, "fine", "--project", project).code == 0
    assert len(labels_of(opened(project))) == len(ROWS) + 1


def test_a_project_can_be_moved_with_its_table_or_without_it(project, tmp_path, tmp_path_factory):
    assert opened(project).folder_of(0) == tmp_path
    assert opened(project.rename(tmp_path_factory.mktemp("elsewhere") / "labels.db")).folder_of(0) == tmp_path


def test_an_ignored_column_leaves_the_samples_too(project, tmp_path):
    added(project, month(tmp_path, 2), "--ignore", "site")
    view = opened(project)
    assert [batches.kept_sample(view.store, batch).columns for batch in view.batches] == [
        ["unit_id", "heat", "shake"],
        ["unit_id", "heat", "shake", "hours"],
    ]


def test_draws_measure_only_the_batch_that_they_came_from(project, tmp_path):
    first = opened(project)
    first.record([Answer(row, kind_of(row)) for row in first.ask(12, "verify")])
    assert first.can_be_measured
    changed = pl.concat([sensors(seed=1)[:-1], sensors(seed=2)[-1]])  # as long, and with nearly all the drawn rows
    added(project, saved(changed, tmp_path, "next.csv"))
    second = opened(project)
    second.record([Answer(row, answer.label, "seen again") for row, answer in second.answers.items()])
    assert not second.can_be_measured
    assert not second.detector().quality_.is_measured
    assert opened(tmp_path / "month1.csv", project).can_be_measured


@pytest.mark.parametrize("is_table_there", [True, False])
def test_a_project_of_format_1_takes_a_second_batch(tmp_path, is_table_there):
    path = Path(shutil.copy(FORMAT1 / "project.sqlite", tmp_path / "table.csv.rarefind"))
    if is_table_there:
        shutil.copy(FORMAT1 / "table.csv", tmp_path)
    later = pl.read_csv(FORMAT1 / "table.csv", infer_schema=False).with_columns(pl.col("unit_id", "heat") + "7")
    assert ("kept no cells" in added(path, saved(later, tmp_path)).err) != is_table_there
    if not is_table_there:
        assert opened(FORMAT1 / "table.csv", path).batch.number == 1
    assert sorted(opened(path).discovery.labels.values()) == ["cold", "fine", "fine", "überhitzt"]


def test_two_adds_at_once_do_not_share_a_number(project, tmp_path):
    slow = add_batches(project, [month(tmp_path, 2)])
    added(project, month(tmp_path, 3))
    with pytest.raises(StoreError, match="gained a batch meanwhile"):
        slow.save()
    assert [batch.name for batch in opened(project).batches] == ["month1.csv", "month3.csv"]


def test_a_damaged_sample_is_reported(project, tmp_path):
    added(project, month(tmp_path, 2))
    with closing(sqlite3.connect(project)) as connection:
        connection.executescript("UPDATE frames SET parquet = substr(parquet, 2) WHERE name = 'sample 1'")
    with pytest.raises(StoreError, match="damaged"):
        load_project(project)


def test_a_kill_during_add_and_migration_leaves_a_project_that_opens_whole(tmp_path):
    path = Path(shutil.copy(FORMAT1 / "project.sqlite", tmp_path / "table.csv.rarefind"))
    table = Path(shutil.copy(FORMAT1 / "table.csv", tmp_path))
    later = saved(pl.read_csv(table, infer_schema=False)[2:], tmp_path)
    script = """
import os
from rarefind.cli.app import main
from rarefind.project import store
insert = store._insert
def insert_spill_and_die(connection, changes):
    connection.execute("PRAGMA cache_size = 1")
    insert(connection, changes)
    connection.execute("CREATE TABLE filler AS SELECT zeroblob(1000000)")
    os._exit(9)
store._insert = insert_spill_and_die
main()
"""
    before = path.read_bytes()
    assert subprocess.run([sys.executable, "-c", script, "add", path, later], check=False).returncode == 9
    assert path.read_bytes() != before
    assert (len(opened(path).batches), len(opened(path).answers)) == (1, 5)
    added(path, later)
    assert len(opened(path).batches) == 2


def test_flagged_rows_come_with_the_models_classes_on_keys(project, tmp_path):
    run("train", project, "-o", model := tmp_path / "m.model")
    second = month(tmp_path, 2, lambda frame: frame.with_columns(frame["heat"].clone().scatter(11, -500)))
    run("score", model, second, "-o", scored := tmp_path / "scored.csv")
    result = run("label", second, "--terminal", "--flagged", scored, typed="2\n")
    assert "[1] fine   [2] hot   [3] loose" in result.out
    assert "The detector says" in result.out
    resumed = opened(second)
    assert labels_of(resumed) == {11: "hot"}
    resumed.undo()
    assert (resumed.history.shortcuts, resumed.last_action()) == ({"fine": "1", "hot": "2", "loose": "3"}, None)


def test_adding_names_an_empty_column_and_refuses_one_in_other_units(tmp_path):
    path = tmp_path / "plant.rarefind"
    assert "note" not in added(path, month(tmp_path, 1), month(tmp_path, 2)).err
    spoilt = month(tmp_path, 3, lambda frame: frame.with_columns(pl.col("heat") * 100, site=None))
    refusal = run("add", path, spoilt)
    assert refusal.code == 1
    assert "--allow-broken" in refusal.err
    assert len(load_project(path).batches) == 2
    notes = added(path, spoilt, "--allow-broken").err
    assert 'column "site" is empty in month3.csv' in notes
    assert 'column "heat" is typically 60' in notes
    assert "shake" not in notes


def test_a_batch_that_a_remembered_separator_garbles_is_told_so(tmp_path):
    sensors().write_csv(tmp_path / "first.csv", separator=";")
    added(tmp_path / "plant.rarefind", tmp_path / "first.csv", "--separator", ";")
    assert "The project remembers --separator" in run("add", tmp_path / "plant.rarefind", month(tmp_path, 2)).err
