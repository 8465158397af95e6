import io

import polars as pl
import pytest
import xlsxwriter
from workbench import kind_of, labels_of, saved, sensors

from rarefind.errors import InputError
from rarefind.project.flagged import flag_scored
from rarefind.project.incoming import import_labels
from rarefind.project.opening import load_project
from rarefind.project.sheets import csv_bytes, label_sheet, question_sheet
from rarefind.project.view import Answer

ROWS, LABELS = [20, 7, 3, 5], ["überhitzt", "=loose", "fine, I think", None]
EXPECTED = dict(zip(ROWS[:3], LABELS, strict=False))


@pytest.fixture
def project(tmp_path):
    return load_project(saved(sensors(), tmp_path))


@pytest.fixture
def filled(project):
    sheet = question_sheet(project, ROWS).with_columns(label=pl.Series(LABELS))
    return pl.read_csv(io.BytesIO(csv_bytes(sheet)), infer_schema=False)


def imported(project, content, **options):
    path = project.store.path.with_name("sheet.csv")
    path.write_bytes(content if isinstance(content, bytes) else content.write_csv().encode())
    return import_labels(project, path, **options)


def mangled(sheet):
    """Zeros stripped from ids and numbers rounded to decimal commas."""
    return sheet.with_columns(pl.col("unit_id").cast(int), pl.col("heat", "shake").str.replace(r"\.(.).*", ",$1"))


SAVED_AS = {
    "as written": lambda sheet: sheet.write_csv().encode(),
    "re-sorted": lambda sheet: sheet.sort("heat").write_csv().encode(),
    "German Excel": lambda sheet: mangled(sheet).write_csv(separator=";", line_terminator="\r\n").encode("cp1252"),
    "Unicode text": lambda sheet: sheet.write_csv(separator="\t").encode("utf-16"),
    "with a BOM and empty rows": lambda sheet: (sheet.write_csv() + ",,,,,,,,\n\n").encode("utf-8-sig"),
    "cut to two columns": lambda sheet: sheet.select(pl.col("label").alias(" Label"), "key").write_csv().encode(),
    "without keys": lambda sheet: sheet.drop("key").write_csv().encode(),
    "ids only": lambda sheet: mangled(sheet).select("unit_id", "label").write_csv().encode(),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_sheet_comes_back_to_the_right_rows_of_a_re_sorted_table(tmp_path, filled, way):
    project = load_project(saved(sensors().reverse(), tmp_path), discover=False)
    assert imported(project, SAVED_AS[way](filled))[:2] == (3, 3)
    assert labels_of(project) == {199 - row: label for row, label in EXPECTED.items()}


def test_a_sheet_saved_as_a_workbook_comes_back(project, filled, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "sheet.xlsx") as workbook:
        filled.with_columns(pl.col("row", "unit_id").cast(int), label=pl.Series([1, 2, 1, None])).write_excel(workbook)
    import_labels(project, tmp_path / "sheet.xlsx")
    assert labels_of(project) == {20: "1", 7: "2", 3: "1"}


def test_a_sheet_given_twice_doubles_nothing_and_is_undone_at_once(project, filled):
    imported(project, filled)
    assert imported(project, filled)[:2] == (3, 0)
    assert len(project.store.entries()) == 3
    project.undo()
    assert labels_of(project) == {}


def test_replaced_labels_and_words_for_nothing_are_reported(project):
    project.record([Answer(0, "old")])
    notes = imported(project, b"row,label,note\n1,new,look\n2,NA,\n3.0,NEW ,\n4,NA,\n5,NA,\n").notes
    assert labels_of(project) == {0: "new", 2: "new"}
    assert project.answers[0].note == "look"
    assert all(words in " ".join(notes) for words in ['took "NA"', "replaces 1 earlier label", "today's order"])


def test_a_copy_of_a_table_without_ids_matches_by_its_cells(tmp_path):
    frame = sensors().drop("unit_id")
    project = load_project(saved(frame, tmp_path), discover=False)
    copy = frame.with_columns(kind=pl.Series(map(kind_of, range(200)))).reverse()
    imported(project, copy.write_csv(separator=";", decimal_comma=True).encode(), column="kind")
    assert labels_of(project) == {row: kind_of(row) for row in range(200)}


def test_the_tables_own_label_row_and_key_columns_stay_apart(tmp_path):
    frame = sensors().rename({"site": "Label", "hours": "row", "unit_id": "key"})
    project = load_project(saved(frame, tmp_path))
    sheet = question_sheet(project, [4, 9])
    assert sheet.columns[:4] == ["row", "key", "key (table)", "reason"]
    assert sheet["Label (table)"].to_list() == frame["Label"][[4, 9]].to_list()
    imported(project, sheet.with_columns(label=pl.lit("a")))
    assert labels_of(project) == {4: "a", 9: "a"}


@pytest.mark.parametrize("name", ["time", "Status", "label", "note"])
def test_an_id_named_like_a_column_of_the_export_stays_apart(tmp_path, name):
    project = load_project(saved(sensors().rename({"unit_id": name}), tmp_path), roles={"id": name}, discover=False)
    project.record([Answer(3, "a")])
    export = label_sheet(project)
    assert export[f"{name} (table)"].to_list() == [sensors()["unit_id"][3]]
    assert imported(project, export)[:2] == (1, 0)


def test_an_export_rebuilds_a_project_with_its_orphans_and_notes(project, tmp_path):
    project.record([Answer(0, "@gone"), Answer(50, "-kept", "+1, see\nbelow")])
    table = saved(sensors()[1:], tmp_path)
    export = label_sheet(load_project(table, discover=False))
    fresh = load_project(table, tmp_path / "fresh.rarefind", discover=False)
    assert "kept 1 label" in imported(fresh, csv_bytes(export)).notes[-1]
    assert label_sheet(fresh).drop("time").equals(export.drop("time"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"row,class\n1,a\n", 'no column "label".*with column'),
        (b"row,label\n1,\n2,\n", "is empty"),
        (b"heat,label\n1,a\n", "does not say which rows"),
        (b"row,label\n1,a\n0,b\n201,c\n", 'row 2 of .*: "0" is not a row number from 1 to 200.*1 more'),
        (b"row,label\n1,a\n1.5,b\n", '"1.5" is not a row number'),
        (b"row,label\n1,a\n1,b\n", 'gives row 1 the label "b", and row 1 of .* gives it "a"'),
        (b"unit_id,label\n1.2E+07,a\n", r'"1.2E\+07" is not in "unit_id"'),
        (b"key,label\nr0123456789abcdef,a\n", "made from this table"),
        (b"key,label\nr0123456789abcdef,a\nr01,b\n", '"r01" is not a key'),
        (b"key,label\nr0123456789abcdef,a\n,b\n", '"" is not a key'),
    ],
)
def test_a_file_that_cannot_be_matched_saves_nothing(project, content, message):
    with pytest.raises(InputError, match=message):
        imported(project, content)
    assert project.store.entries() == []


def test_flagged_rows_are_asked_about_the_most_novel_first_and_then_the_most_unlike(project, tmp_path):
    novelty = [9.0 if row == 40 else 5.0 if kind_of(row) == "hot" else 1.0 for row in range(200)]
    unknown = [kind_of(row) != "fine" for row in range(200)]
    scored = pl.DataFrame({"row": range(1, 201), "novelty": novelty, "unknown": unknown})
    flag_scored(project, saved(scored, tmp_path, "scored.csv"))
    rows = project.ask(100, "unknown")
    assert (rows[0], kind_of(rows[1])) == (40, "loose")
    assert sorted(rows) == [row for row in range(200) if unknown[row]]
    project.record([Answer(row, "a") for row in rows])
    assert project.ask(1, "unknown") == []
