"""next, tell, status, export and report."""

import subprocess
import sys

import polars as pl
import pytest
from workbench import MARKUP, kind_of, labelled_project, run, saved, sensors


@pytest.fixture
def table(tmp_path):
    return saved(sensors(), tmp_path)


def exported(table, *options):
    return dict(run("export", table, *options).sheet.select(pl.col("row").cast(int), "label").iter_rows())


def test_next_writes_a_sheet_with_the_cells_as_written_and_changes_nothing(table):
    before = table.read_bytes()
    sheet = run("next", table, "-n", 4).sheet
    assert sheet.columns == ["row", "key", "unit_id", "reason", "heat", "shake", "hours", "site", "label"]
    assert sheet["unit_id"].to_list() == sensors()["unit_id"][sheet["row"].cast(int) - 1].to_list()
    assert (sheet["label"].null_count(), sheet["reason"].null_count()) == (4, 0)
    assert run("next", table, "-n", 4).sheet.equals(sheet)
    assert table.read_bytes() == before


def test_rounds_of_sheets_find_every_class(table, tmp_path):
    for _ in range(2):
        run("next", table, "-o", path := tmp_path / "sheet.csv")
        sheet = pl.read_csv(path)
        sheet.with_columns(label=pl.Series([kind_of(row - 1) for row in sheet["row"]])).write_csv(path)
        assert "saved 10 labels" in run("tell", table, "--from", path).out
    labels = exported(table)
    assert labels == {row: kind_of(row - 1) for row in labels}
    assert (len(labels), set(labels.values())) == (20, {"fine", "hot", "loose"})


def test_next_collects_refines_and_audits(table):
    labelled = set(labelled_project(table).answers)
    rows = run("next", table, "--like", "HOT", "-n", 3).sheet["row"].cast(int) - 1
    assert [kind_of(row) for row in rows] == ["hot"] * 3
    assert labelled.isdisjoint(run("next", table, "--goal", "refine").sheet["row"].cast(int) - 1)
    for row in run("next", table, "--goal", "audit", "-n", 8).sheet["row"]:
        run("tell", table, row, kind_of(int(row) - 1))
    assert "with 95% confidence, at most" in run("status", table).out


def test_tell_labels_skips_forgets_renames_merges_and_undoes(table):
    assert '"hot", a new class' in run("tell", table, 1, "hot", "--note", "smells").out
    run("tell", table, sensors()["unit_id"][1], "warm")
    run("tell", table, 3, "--skip")
    run("tell", table, 4, "-1")
    assert exported(table, "--skipped") == {1: "hot", 2: "warm", 3: None, 4: "-1"}
    run("tell", table, 4, "--forget")
    assert "merged into" in run("tell", table, "--rename", "warm", "Hot").out
    assert "renamed to" in run("tell", table, "--rename", "hot", "Heat").out
    assert exported(table) == {1: "Heat", 2: "Heat"}
    assert "undone" in run("tell", table, "--undo").out
    assert 'it was "hot"' in run("tell", table, run("export", table).sheet["key"][0], "cold").out
    assert run("export", table).sheet.select("label", "note").rows() == [("cold", "smells"), ("hot", None)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tell"], "give one of"),
        (["tell", 1], "give a ROW and then"),
        (["tell", "sheet.csv"], "sheet goes after --from"),
        (["tell", 1, "a", "--skip"], "give a ROW and then"),
        (["tell", 1, "a", "--undo"], "give one of"),
        (["tell", 1, "--skpi"], "no option --skpi"),
        (["tell", 0, "a"], "no row 0"),
        (["tell", "9" * 30, "a"], "is not a row"),
        (["tell", 1, ""], "cannot be blank"),
        (["tell", "--rename", "cold", "x"], 'no class "cold"; the classes are: "hot"'),
        (["tell", "--from", "absent.csv"], "absent.csv"),
        (["tell", "--normal", "hto"], 'no class "hto"'),
        (["status", "--normal", "hto"], 'no class "hto"'),
        (["next", "--like", "cold"], 'no class "cold"'),
        (["next", "--like", "hot", "--goal", "audit"], "leave one of them out"),
        (["next", "-o", "sheet.xlsx"], "output is CSV"),
        (["next", "-o", "sensors.csv"], "is the table"),
        (["export", "-o", "sensors.csv.rarefind"], "is the project file"),
        (["report", "-o", "./sensors.csv"], "is the table"),
        (["report", "-o", "absent/report.html"], "cannot write"),
        (["next", "--project", "sensors.csv"], "not a rarefind project"),
        (["next", "--project", "absent/p"], "cannot create the project"),
        (["next", "--project", "."], "is a folder"),
        (["export", "--project", "absent"], "no labels yet"),
    ],
)
def test_bad_input_gets_a_message_and_changes_nothing(table, monkeypatch, arguments, message):
    monkeypatch.chdir(table.parent)
    run("tell", table, 1, "hot")
    before = table.read_bytes()
    result = run(arguments[0], table, *arguments[1:])
    assert (result.code, result.out) == (1, "")
    assert message in result.err
    assert (exported(table), table.read_bytes()) == ({1: "hot"}, before)


def test_a_sheet_that_holds_unsaved_labels_is_not_overwritten(table, tmp_path):
    path = tmp_path / "sheet.csv"
    run("next", table, "-o", path)
    again = run("next", table, "-o", path)
    assert again.code == 0
    assert f"rarefind tell {table} --from {path}" in again.err
    pl.read_csv(path).with_columns(label=pl.lit("mine")).write_csv(path)
    assert "10 labels that are not saved yet" in run("next", table, "-o", path).err
    assert "mine" in path.read_text()
    run("tell", table, "--from", path)
    assert run("next", table, "-o", path).code == 0


def test_status_shows_sizes_and_roles_and_remembers_normal(table):
    labelled_project(table)
    lines = {line.split()[0]: line.split() for line in run("status", table).out.splitlines() if line.strip()}
    assert (lines["class"][-2:], lines["fine"][-1]) == (["guessed", "role"], "normal")
    assert lines["hot"][1] == "4"
    assert 5 <= int(lines["hot"][2]) <= 20
    run("tell", table, "--normal", "hot")
    assert [line.split()[0] for line in run("status", table).out.splitlines() if "normal" in line] == ["hot"]


@pytest.mark.parametrize("damage", ["deleted", "garbage", "one row", "cache"])
def test_export_works_whatever_is_broken(table, damage):
    project = labelled_project(table, [0, 7])
    if damage == "deleted":
        table.unlink()
    elif damage == "cache":
        table.with_name(f"{project.store.path.name}.cache").write_bytes(b"junk")
    else:
        table.write_bytes(b"PAR1\0\xff" * 9 if damage == "garbage" else b"a,b\n1,2\n")
    sheet = run("export", table).sheet
    ids = sensors()["unit_id"]
    assert sheet.select("row", "unit_id", "label").rows() == [("1", ids[0], "hot"), ("8", ids[7], "loose")]
    assert set(sheet["status"]) == {"ok" if damage == "cache" else "unchecked"}


def test_export_of_all_rows_has_the_table_and_its_labels(table):
    labelled_project(table, [0, 7])
    sheet = run("export", table, "--all-rows").sheet
    assert sheet["unit_id"].equals(sensors()["unit_id"])
    assert sheet.drop_nulls("label").select("row", "label").rows() == [("1", "hot"), ("8", "loose")]


def test_cells_that_start_like_formulas_stay_text(tmp_path):
    table = saved(sensors().with_columns(pl.format("=cmd|{}", "site").alias("@site")).drop("site"), tmp_path)
    run("tell", table, 1, "=1+1", "--note", "+SUM(A1)")
    for result in run("next", table), run("export", table), run("export", table, "--all-rows"):
        sheet = result.sheet
        cells = [*sheet.columns, *(cell for row in sheet.rows() for cell in row if cell)]
        assert not any(cell.startswith(("=", "+", "@")) for cell in cells)
        assert any(cell.startswith("'=") for cell in cells)


def test_markup_and_escapes_show_as_text_in_the_terminal(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    nasty = "[red]\x1b[2J\x07x"
    table = saved(sensors().with_columns((nasty + pl.col("site")).alias(nasty)), tmp_path)
    results = [
        run("tell", table, 1, nasty),
        run("tell", table, 2, MARKUP),
        run("status", table),
        run("label", table, "--terminal", typed="/all\n"),
        run("tell", table, "--rename", "absent", "x"),
    ]
    shown = "".join(result.out + result.err for result in results)
    assert not {"\x1b", "\x07"} & set(shown)
    assert "[red]\\x1b[2J\\x07xnorth" in shown or "[red]\\x1b[2J\\x07xsouth" in shown or "x07xeast" in shown
    assert MARKUP in shown


def test_rows_that_a_projects_detector_does_not_know_are_labelled_next(table, tmp_path):
    labelled_project(table)
    fresh = sensors(seed=1)
    fresh = saved(fresh.with_columns(fresh["hours"].clone().scatter([11, 12], 90_000)), tmp_path, "fresh.csv")
    assert run("train", table, "-o", model := tmp_path / "m.model").code == 0
    assert run("score", model, fresh, "-o", scored := tmp_path / "scored.csv").code == 0
    assert run("next", fresh, "--flagged", scored, "-n", 1).sheet["row"][0] in ("12", "13")
    assert 'no column "unknown"' in run("next", fresh, "--flagged", table).err


def test_report_writes_one_file(table):
    assert "no labels yet" in run("report", table).err
    labelled_project(table)
    assert run("report", table).code == 0
    assert "<h1>What is in sensors.csv</h1>" in table.with_name("sensors.csv.report.html").read_text()


def test_the_quick_commands_load_no_heavy_library(table):
    model = table.with_name("sensors.model")
    labelled_project(table)
    run("train", table, "-o", model)
    storing = [["tell", str(table), "1", "a"], ["export", str(table)]]
    computing = [["next", str(table)], ["status", str(table)], ["score", str(model), str(table)]]
    for arguments in storing + computing:  # compiling loads SciPy
        run(*arguments)
    script = f"""
import sys
from rarefind.cli.app import app
for arguments in {storing}:
    app(arguments, standalone_mode=False)
assert not {{"numba", "sklearn", "matplotlib", "scipy"}} & set(sys.modules)
for arguments in {computing}:
    app(arguments, standalone_mode=False)
assert not {{"sklearn", "matplotlib", "scipy.special", "scipy.linalg", "clevercsv"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)


def test_a_class_named_by_a_dash_is_written_as_it_is(table):
    run("tell", table, 1, "-")
    assert exported(table) == {1: "-"}
