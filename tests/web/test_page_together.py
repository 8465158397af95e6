"""Several tabs, several people, a later batch and entities."""

import datetime as dt

import numpy as np
import polars as pl
from playwright.sync_api import expect
from workbench import kind_of, labelled_project, labels_of, run, saved, sensors

from rarefind.project.opening import load_project
from rarefind.project.view import Answer


def test_two_tabs_get_different_rows_and_undo_their_own_answers(open_page, table):
    project = labelled_project(table)
    first, second = open_page(project), open_page(project)
    rows = first.row, second.row
    assert rows[0] != rows[1]
    first.press("1")
    second.press("2")
    first.reload()
    first.press("u")
    assert list(labels_of(project).items())[15:] == [(rows[1], "hot")]
    run("tell", table, 200, "from outside")
    expect(first["#classes .name"]).to_have_text(["fine", "hot", "loose", "from outside"])


def test_a_tab_replaces_another_tabs_answer_only_once_it_has_shown_it(open_page, table):
    project = labelled_project(table)
    first, second = open_page(project), open_page(project)
    row = first.row
    second.enter("g", str(row + 1))
    second.write_note("mine")
    first.press("1")
    second.press("Enter", "s")
    expect(second["#notice"]).to_contain_text("elsewhere meanwhile")
    expect(second["#row-answer"]).to_have_text("Labelled “fine”")
    assert labels_of(project)[row] == "fine"
    second.press("2")
    assert (project.answers[row].label, project.answers[row].note) == ("hot", "mine")


def test_disagreements_are_listed_and_settled_in_the_list_or_on_the_row(open_page, table):
    project = labelled_project(table)
    project.record([Answer(row, "fine", author="ann") for row in (10, 11)])
    tab = open_page(project)
    for row in 10, 11:
        tab.enter("g", str(row + 1))
        tab.press("2")
        expect(tab["#notice"]).to_contain_text("“fine” by ann")
    assert (labels_of(project)[10], len(project.disagreements)) == ("fine", 2)
    tab.click("#to-disagreements")
    tab.click("#disagreement-list > :first-child button:has-text('hot')")
    tab.click("#disagreement-list button:has-text('Open row 12')")
    expect(tab["#dispute"]).to_contain_text("ann said “fine”")
    tab.write_note("looked together")
    tab.press("Enter")
    assert len(project.disagreements) == 1
    tab.press("3")
    assert [labels_of(project)[row] for row in (10, 11)] == ["hot", "loose"]
    assert project.answers[11].note == "looked together"
    expect(tab["#to-disagreements"]).to_be_hidden()


def test_a_later_batch_shows_its_number_and_the_earlier_detectors_class_as_a_hint(open_page, table, tmp_path):
    path = labelled_project(table, range(120)).store.path
    assert run("add", path, saved(sensors(seed=1), tmp_path, "april.csv")).code == 0
    tab = open_page(project := load_project(path))
    expect(tab["#batch"]).to_have_text("batch 2 of 2")
    expect(tab["#history .where"].first).to_have_text("batch 1")
    tab.enter("g", "21")
    expect(tab["#suggestion"]).to_have_text(f"Detector: {kind_of(20)}")
    tab.press("Enter", "Space")
    assert labels_of(project) == {}
    expect(tab["#classes [aria-current=true]"]).to_have_count(0)


def test_flagged_rows_are_counted_down_and_are_in_the_help(open_page, table):
    project = load_project(table)
    project.flagged = np.array([7, 57, 107])
    project.scored = dict.fromkeys([7, 57, 107], *project.declare(["hot"]))
    tab = open_page(project)
    expect(tab["#suggestion"]).to_have_text("Detector: hot")
    expect(tab["#goal-hint"]).to_contain_text("3 left")
    expect(tab["#list-like"]).to_be_disabled()
    tab.press("1")
    expect(tab["#goal-hint"]).to_contain_text("2 left")
    tab.press("?")
    expect(tab["#guide dt"].filter(has_text="F")).to_have_count(1)


def test_a_row_comes_with_its_entitys_earlier_rows(open_page, tmp_path):
    rows = np.arange(200)
    times = [dt.datetime(2026, 3, 1) + dt.timedelta(minutes=int(97 * row + row**2 % 50)) for row in rows]
    frame = sensors().with_columns(customer_id=pl.Series([f"P{row % 20}" for row in rows]), seen=pl.Series(times))
    table = saved(frame, tmp_path)
    expect(open_page(load_project(table))["#tip"]).to_contain_text('entity="customer_id" compares')
    assert run("tell", table, 22, "fine", "--entity", "customer_id").code == 0
    tab = open_page(load_project(table))
    tab.enter("g", "62")
    expect(tab["#earlier-title"]).to_contain_text("The last 3 rows of customer_id P1")
    expect(tab["#earlier tbody th"]).to_have_text(["62", "42", "22", "2"])
    expect(tab["#earlier tbody tr"].nth(2)).to_contain_text("fine")
    tab.click("#earlier tbody tr:last-child button")
    expect(tab["#earlier-title"]).to_contain_text("No row")
