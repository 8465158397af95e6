"""Questions are stored with their answers, so that commands and pages give the figures that Python gives."""

import numpy as np
import polars as pl
import pytest
from rich.console import Console
from workbench import Client, kind_of, labelled_project, run, saved, sensors, serving

from rarefind import Discovery
from rarefind.cli import tell
from rarefind.detection.quality_text import summary
from rarefind.project.opening import load_project
from rarefind.project.view import Answer

N_ROWS = 600


@pytest.fixture
def table(tmp_path):
    table = saved(sensors(N_ROWS), tmp_path)
    labelled_project(table)
    return table


def in_python(table):
    project = load_project(table)
    return Discovery(project.frame, labels={row: answer.label for row, answer in project.answers.items()})


def offers_by_id(discovery):
    ids = discovery.pool.frame["unit_id"]
    return [(ids[row], discovery.offer(row)) for row in (*discovery.labels, *discovery.skipped)]


def figures(discovery):
    quality = discovery.detector().quality_
    assert quality.is_measured
    return [quality.precision, *quality.precision_range, quality.recall, *quality.recall_range]


def filled_sheet(table, *options):
    """A sheet that has been filled in and then sorted, and its rows in the order asked."""
    sheet = run("next", table, *options).sheet
    rows = (sheet["row"].cast(int) - 1).to_list()
    filled = sheet.with_columns(label=pl.Series(map(kind_of, rows), dtype=pl.String)).sort("key")
    return saved(filled, table.parent, "sheet.csv"), rows


def test_a_sorted_sheet_for_a_sorted_table_gives_the_figures_of_python(table):
    discovery = in_python(table)
    sheet, rows = filled_sheet(table, "--goal", "verify", "-n", 20)
    assert discovery.ask(20, goal="verify").tolist() == rows
    for row in rows:
        discovery.tell(row, kind_of(row))

    saved(sensors(N_ROWS).sort("hours", "unit_id"), table.parent)
    assert run("tell", table, "--from", sheet).code == 0
    assert offers_by_id(load_project(table).discovery) == offers_by_id(discovery)
    saved(sensors(N_ROWS), table.parent)
    assert figures(load_project(table).discovery) == figures(discovery)
    status = run("status", table).out
    assert summary(discovery.detector().quality_) in status
    assert discovery.advice().sentence in status


def test_a_draw_survives_a_new_column_between_the_sheet_and_its_answers(table):
    sheet, rows = filled_sheet(table, "--goal", "verify", "-n", 5)
    saved(sensors(N_ROWS).with_columns(line=pl.int_range(N_ROWS) % 3), table.parent)
    assert run("tell", table, "--from", sheet).code == 0
    discovery = load_project(table).discovery
    assert all(discovery.offer(row).detail for row in rows)


def test_the_page_keeps_draws_through_skips_changes_undo_and_restarts(table):
    discovery = in_python(table)
    rows = []
    with serving(load_project(table)) as server, Client(server.url) as client:
        for turn in range(13):
            row = client.call("question", goal="verify").json()["question"]["row"] - 1
            assert discovery.ask(goal="verify").tolist() == [row]
            rows.append(row)
            if turn in (1, 2):
                state = client.call("answer", row=row + 1).json()
                discovery.skip(row)
            else:
                state = client.call("answer", row=row + 1, label=kind_of(row)).json()
                discovery.tell(row, kind_of(row))
        client.call("undo", target=state["state"]["undo"]["action"]).raise_for_status()
        discovery.undo()
    for row, label in (rows[-1], kind_of(rows[-1])), (rows[1], kind_of(rows[1])), (rows[0], "loose"):
        load_project(table, discover=False).record([Answer(row, label)])
        discovery.tell(row, label)
    resumed = load_project(table).discovery
    assert offers_by_id(resumed) == offers_by_id(discovery)
    assert figures(resumed) == figures(discovery)


def test_draws_stop_measuring_once_the_table_has_grown(table):
    sheet, _ = filled_sheet(table, "--goal", "verify", "-n", 12)
    run("tell", table, "--from", sheet)
    assert load_project(table).can_be_measured
    saved(pl.concat([sensors(N_ROWS), sensors(200, seed=1)]), table.parent)
    status = run("status", table)
    assert "have not been measured" in status.out
    assert "no longer measure the detector" in status.err


def test_an_answer_keeps_the_goal_that_auto_followed_and_an_unasked_one_has_none(table, monkeypatch):
    monkeypatch.setattr(tell, "stderr", Console(stderr=True, force_terminal=True, highlight=False, soft_wrap=True))
    sheet, [row] = filled_sheet(table, "--goal", "auto", "-n", 1)
    told = run("tell", table, "--from", sheet)
    run("tell", table, 500, "fine")
    discovery = load_project(table).discovery
    assert (discovery.offer(row).goal, discovery.offer(499)) == ("discover", None)
    assert told.err.splitlines()[-1].startswith(f"  rarefind next {table} --goal discover")


def test_a_snapshot_keeps_its_answers_while_the_project_takes_more(table):
    project = load_project(table)
    before = project.discovery.labels
    snapshot = project.snapshot()
    project.record([Answer(500, "new")])
    project.rename("hot", "burning")
    assert project.discovery.labels[500] == "new"
    assert snapshot.discovery.labels == before


def test_the_detector_remembers_decimal_commas(tmp_path):
    table = tmp_path / "commas.csv"
    sensors().write_csv(table, separator=";", decimal_comma=True)
    model = tmp_path / "page.model"
    with serving(labelled_project(table)) as server, Client(server.url) as client:
        client.call("train").raise_for_status()
        model.write_bytes(client.call("model").content)
    later = tmp_path / "later.csv"
    later.write_text("unit_id;heat;shake;hours;site\n1;60,125;3,125;500;north\n2;100,125;3,125;500;north\n")
    scores = run("score", model, later).sheet
    assert np.array_equal(scores["class"], ["fine", "hot"])
