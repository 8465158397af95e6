"""What `-o`, `--plot` and `--save` replace, and what a failed command leaves behind."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from workbench import COMMAND, labelled_project, run, saved, sensors

from rarefind import InputError
from rarefind.cli.outputs import scores_loss
from rarefind.files import atomic_writer

SIMULATE = ["simulate", "--truth", "site", "--strategy", "random", "--seeds", "1", "--plot"]
WRITERS = {
    "next": ["next", "-o"],
    "export": ["export", "-o"],
    "all rows": ["export", "--all-rows", "-o"],
    "report": ["report", "-o"],
    "plot": SIMULATE,
}


@pytest.fixture
def table(tmp_path):
    path = saved(sensors(), tmp_path)
    labelled_project(path)
    return path


def write(kind, table, output, *more):
    command, *options = WRITERS[kind]
    return run(command, table, *options, output, *more)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".cache"}


@pytest.mark.parametrize("kind", WRITERS)
def test_only_an_earlier_output_is_replaced_unasked(table, kind):
    output = table.with_name("out.svg")
    output.touch()
    assert [write(kind, table, output).code for _ in range(2)] == [0, 0]

    output.write_text("name,label\nmine,precious\n")
    refused = write(kind, table, output)
    assert (refused.code, "--force" in refused.err) == (1, True)
    assert "precious" in output.read_text()
    assert write(kind, table, output, "--force").code == 0
    assert b"precious" not in output.read_bytes()


@pytest.mark.parametrize("kind", WRITERS)
def test_no_project_and_no_input_is_replaced_even_with_force(table, tmp_path, kind):
    shutil.copy(f"{table}.rarefind", tmp_path / "other.svg")
    (tmp_path / "link.svg").symlink_to(table)
    (tmp_path / "twin.svg").hardlink_to(table)
    before = contents(tmp_path)
    for name, cause in ("other.svg", "is a project"), ("link.svg", "is the table"), ("twin.svg", "is the table"):
        assert cause in write(kind, table, tmp_path / name, "--force").err
    assert contents(tmp_path) == before


def test_the_library_replaces_no_project_either(table):
    with pytest.raises(InputError, match="is a project"), atomic_writer(f"{table}.rarefind"):
        pass


def test_the_reports_default_name_and_the_flagged_file_are_guarded(table):
    mine = table.with_name("sensors.csv.report.html")
    mine.write_text("row,unknown\n5,true\n")
    assert "--force" in run("report", table).err
    assert "is the flagged file" in run("next", table, "--flagged", mine, "-o", mine, "--force").err
    assert mine.read_text() == "row,unknown\n5,true\n"


def test_nothing_is_written_into_a_folder_that_is_read(tmp_path):
    folder = tmp_path / "table"
    elsewhere = tmp_path / "elsewhere"
    for place in folder / "day=1", elsewhere:
        place.mkdir(parents=True)
        sensors().write_parquet(place / "part")
    (folder / "day=2").symlink_to(elsewhere)
    before = contents(tmp_path)
    for output in folder / "sheet.csv", folder / "day=1" / "part", elsewhere / "sheet.csv":
        assert "write it outside the folder" in run("next", folder, "-o", output, "--force").err
    assert contents(tmp_path) == before
    assert run("next", folder, "-o", folder / ".." / "sheet.csv").code == 0


@pytest.mark.parametrize("kind", ["next", "export", "all rows"])
@pytest.mark.parametrize("column", ["label", "note", "my remarks"])
def test_a_sheet_that_someone_has_typed_into_is_kept(table, kind, column):
    output = table.with_name("sheet.csv")
    write(kind, table, output)
    pl.read_csv(output, infer_schema=False).with_columns(pl.lit("mine").alias(column)).write_csv(output)
    assert "--force" in write(kind, table, output).err
    assert "mine" in output.read_text()


def test_an_export_without_its_table_is_guarded_too(table):
    output = table.with_name("labels.csv")
    write("export", table, output)
    table.unlink()
    assert [write("export", table, output).code for _ in range(2)] == [0, 0]
    output.write_text(output.read_text(encoding="utf-8").replace("loose", "corrected"), encoding="utf-8")
    assert "--force" in write("export", table, output).err


HEADER = "row,unit,class,probability,alert,alert_score,unknown,novelty,reason"
LINE = "1,a7,fine,0.9,false,0.1,false,0.2,"


@pytest.mark.parametrize(
    ("text", "is_safe"),
    [
        (f"{HEADER}\n", True),
        (f"{HEADER}\n{LINE}\n", True),
        (f"{HEADER},verdict\n{LINE},real\n", False),
        (f"{HEADER}\n" + f"{LINE}\n" * 500 + f"{LINE},real\n", False),
        (f"{HEADER}\n{LINE.replace('false', 'FALSE')}\n", False),
        ("row,label\n1,fine\n", False),
    ],
    ids=["no rows", "as written", "a column", "a cell", "saved by a spreadsheet", "not scores"],
)
def test_scores_are_safe_to_lose_only_as_they_were_written(tmp_path, text, is_safe):
    (tmp_path / "scored.csv").write_text(text)
    assert (scores_loss(tmp_path / "scored.csv", "unit") is None) == is_safe


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="named pipes and /dev/stdout need POSIX")
def test_a_pipe_and_stdout_are_written_to(table, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as threads:
        received = threads.submit(pipe.read_bytes)
        assert run("export", table, "-o", pipe).code == 0
    assert len(pl.read_csv(received.result())) == 15
    assert pipe.is_fifo()

    log = tmp_path / "log"
    log.write_bytes(b"earlier\n")
    with log.open("ab") as stdout:
        subprocess.run([*COMMAND, "export", table, "-o", "/dev/stdout"], stdout=stdout, check=True)
    assert log.read_bytes() == b"earlier\n" + received.result()


@pytest.mark.parametrize("is_new", [False, True])
@pytest.mark.parametrize(
    "arguments",
    [
        ["tell", "--from", "absent.csv"],
        ["tell", "999", "fine"],
        ["next", "--like", "absent"],
        ["next", "-o", "mine.csv"],
        ["next", "--flagged", "mine.csv"],
        ["label", "--proxy", "nowhere"],
        ["report", "-o", "mine.csv"],
    ],
    ids=" ".join,
)
def test_a_failed_command_changes_nothing(tmp_path, monkeypatch, arguments, is_new):
    monkeypatch.chdir(tmp_path)
    table = saved(sensors(), tmp_path)
    (tmp_path / "mine.csv").write_text("a,b\n1,2\n")
    if not is_new:
        labelled_project(table)
    before = contents(tmp_path)
    assert run(arguments[0], table, *arguments[1:], "--normal", "hot", "--ignore", "hours").code == 1
    assert contents(tmp_path) == before


@pytest.mark.parametrize("table_encoding", ["utf-8", "cp1251"])
def test_the_encoding_of_a_sheet_is_not_the_tables(tmp_path, table_encoding):
    table = tmp_path / "t.csv"
    table.write_text(sensors().with_columns("цех " + pl.col("site")).write_csv(), encoding=table_encoding)
    sheet = tmp_path / "labels.csv"
    for row, encoding, name in (1, "cp1251", "шум"), (2, "cp932", "故障"):
        sheet.write_text(f"row,label\n{row},{name}\n", encoding=encoding)
        assert run("tell", table, "--from", sheet, "--encoding", encoding).code == 0
    exported = run("export", table, "--all-rows").sheet
    assert exported["label"][:2].to_list() == ["шум", "故障"]
    assert exported["literal"].str.starts_with("цех ").all()


def test_a_note_on_a_skipped_row_is_exported(table):
    run("tell", table, 100, "--skip", "--note", "ask the fitter")
    assert run("export", table).sheet.select("row", "label", "note").row(-1) == ("100", None, "ask the fitter")
