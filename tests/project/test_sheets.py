"""Sheets fit a spreadsheet, come back as typed, and are not lost with unsaved work in them."""

import codecs
import io
import os
import time

import numpy as np
import polars as pl
import pytest
from workbench import labels_of, saved, sensors

from rarefind.errors import InputError
from rarefind.project.incoming import import_labels
from rarefind.project.opening import load_project
from rarefind.project.sheets import csv_bytes, label_sheet, labelled_table, question_sheet
from rarefind.project.unsaved import unsaved_work
from rarefind.project.view import Answer


@pytest.fixture
def project(tmp_path):
    return load_project(saved(sensors(), tmp_path), discover=False)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sheet.csv"


def test_a_sheet_for_excel_has_the_byte_order_mark_even_if_it_is_ascii(project):
    assert csv_bytes(label_sheet(project), for_excel=True).startswith(codecs.BOM_UTF8 + b"row,key")


@pytest.mark.parametrize(("name", "encoding"), [("перегрев", "cp1251"), ("過熱", "cp932"), ("počet", "cp1250")])
def test_a_sheet_in_a_code_page_gives_the_names_as_typed_or_asks_for_the_encoding(project, path, name, encoding):
    path.write_bytes(f"key,label\r\n{project.index.keys([3])[0]},{name}\r\n".encode(encoding))
    with pytest.raises(InputError, match='encoding="cp1251"'):
        import_labels(project, path)
    assert unsaved_work(project, path)
    import_labels(project, path, encoding=encoding)
    assert labels_of(project) == {3: name}


def test_a_sheet_of_a_wide_table_with_long_cells_fits_a_spreadsheet_and_comes_back(tmp_path, path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(30, 260))
    values[4, 255] = 50
    frame = pl.DataFrame(values).with_columns(vector=rng.normal(size=(30, 1536)), essay=pl.lit("word " * 9000))
    frame.write_parquet(table := tmp_path / "t.parquet")
    project = load_project(table)
    content = csv_bytes(question_sheet(project, [4, 9]).with_columns(label=pl.lit("a")))
    sheet = pl.read_csv(io.BytesIO(content), infer_schema=False)
    assert sheet.width == 204
    assert "column_255" in sheet
    assert max(len(cell or "") for row in sheet.rows() for cell in row) == 16_000
    path.write_bytes(content)
    import_labels(project, path)
    assert labels_of(project) == {4: "a", 9: "a"}


def test_notes_are_kept_when_the_table_has_a_column_note_too(tmp_path, path):
    project = load_project(saved(sensors().rename({"site": "note"}), tmp_path), discover=False)
    path.write_text(f"row,label,note\n1,a,call back\n2,a,{sensors()['site'][1]}\n")
    import_labels(project, path)
    assert [answer.note for answer in project.answers.values()] == ["call back", None]


def test_a_note_without_a_label_is_kept_and_takes_no_label_away(project, path):
    project.record([Answer(0, "a")])
    path.write_text("row,label,note\n1,,sure?\n2,,ask someone\n")
    import_labels(project, path)
    assert label_sheet(project).select("label", "note").rows() == [("a", "sure?"), (None, "ask someone")]


@pytest.mark.parametrize("columns", [["key", "label"], pl.all()], ids=["keys only", "whole"])
def test_a_sheet_comes_back_after_a_column_was_renamed(tmp_path, path, columns):
    frame = sensors().drop("unit_id")
    project = load_project(table := saved(frame, tmp_path))
    question_sheet(project, [4, 9]).with_columns(label=pl.lit("a")).select(columns).write_csv(path)
    frame.rename({"heat": "degrees"}).reverse().write_csv(table)
    project = load_project(table, discover=False)
    import_labels(project, path)
    assert labels_of(project) == {195: "a", 190: "a"}


def test_an_export_gives_no_label_to_other_records_with_its_ids(project, tmp_path, path):
    project.record([Answer(row, "a") for row in range(20)])
    label_sheet(project).write_csv(path)
    other = saved(sensors(seed=1).with_columns(sensors()["unit_id"]), tmp_path, "other.csv")
    with pytest.raises(InputError, match="made from this table"):
        import_labels(load_project(other, discover=False), path)


@pytest.mark.parametrize("write", [label_sheet, labelled_table])
def test_unsaved_corrections_notes_and_columns_are_named(project, path, write):
    project.record([Answer(0, "a", "seen"), Answer(1, "b")])
    sheet = write(project)
    edits = {
        None: [],
        "1 correction that is not saved yet": [pl.col("label").replace("a", "b")],
        "1 note that is not saved yet": [pl.when(pl.col("row") == 2).then(pl.lit("hm")).alias("note")],
        'columns that neither the table nor the project has: "mine"': [pl.lit("x").alias("mine")],
    }
    for expected, edit in edits.items():
        sheet.with_columns(edit).write_csv(path)
        assert unsaved_work(project, path) == expected


def test_an_export_that_is_only_out_of_date_is_safe_to_lose(project, path):
    project.record([Answer(0, "a"), Answer(1, "b")])
    label_sheet(project).write_csv(path)
    project.rename("a", "first")
    project.record([Answer(1, "c")])
    assert unsaved_work(project, path) is None
    os.utime(path, (time.time() + 60,) * 2)  # typed in after those changes, "a" still names the renamed class
    assert unsaved_work(project, path) == "1 correction that is not saved yet"


@pytest.mark.parametrize("content", [b'key,label\n"r0123456789abcdef,a\n1,2,3,4\n', b"PAR1\0\xff" * 9, b"a,b\n1,2\n"])
def test_a_file_that_is_no_readable_sheet_is_not_taken_for_empty(project, path, content):
    path.write_bytes(content)
    assert unsaved_work(project, path)


def test_a_word_among_numbers_is_shown_and_its_row_comes_back(tmp_path, path):
    frame = sensors().drop("unit_id").cast({"heat": pl.String})
    frame[4, "heat"] = "ERR"
    project = load_project(saved(frame, tmp_path), discover=False)
    sheet = labelled_table(project).with_columns(label=pl.lit("a"))[3:6]
    assert sheet["heat"][1] == "ERR"
    sheet.drop("row").write_csv(path)
    import_labels(project, path)
    assert list(labels_of(project)) == [3, 4, 5]
