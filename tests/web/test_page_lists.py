"""Lists, search and the map."""

import numpy as np
import polars as pl
import pytest
from generated_logs import log
from PIL import Image
from playwright.sync_api import expect
from workbench import MARKUP, kind_of, labelled_project, labels_of, run, saved, sensors

from rarefind.project.opening import load_project
from rarefind.project.view import Answer

SHORT = {"width": 1280, "height": 600}


def new_labels(project, n_earlier=15):
    return dict(list(labels_of(project).items())[n_earlier:])


def test_fifty_rows_are_collected_in_three_actions_and_undone_in_one(open_page, tmp_path):
    project = labelled_project(saved(sensors(1500), tmp_path), [1, 2, 3, 4, 0, 20])
    tab = open_page(project, viewport={"width": 1440, "height": 940})
    expect(tab["#like"]).to_have_value("hot")
    tab.press("*")
    tab.await_seen()
    tab.press("PageDown")
    expect(tab["#list-count"]).to_contain_text("50 rows")
    listed = tab.listed
    tab.press("2")
    assert new_labels(project, 6) == dict.fromkeys(listed, "hot")
    assert {kind_of(row) for row in listed} == {"hot"}
    assert not set(tab.listed) & set(listed)
    tab.press("u")
    assert (new_labels(project, 6), tab.listed) == ({}, listed)


def test_only_ticked_rows_that_were_on_screen_get_the_label(open_page, table):
    tab = open_page(project := labelled_project(table), viewport=SHORT)
    tab.search("heat < 80")
    listed = tab.listed
    tab.press("ArrowDown", "ArrowDown", "Space")
    tab["#list-rows tr"].nth(3).locator("td").last.click()
    tab["#list-rows input"].nth(5).click(modifiers=["Shift"])
    tab.page.evaluate(  # the middle of the list is in view for a frame or two
        """async () => {
          const rows = document.getElementById("list-rows");
          for (const top of [rows.clientHeight, 9999]) {
            rows.scrollTop = top;
            await new Promise(requestAnimationFrame);
          }
        }"""
    )
    expect(tab["#list-rows tr"].last).not_to_have_class("unseen")
    tab.write_note("all quiet")
    tab.press("Enter", "1")
    labelled = new_labels(project)
    unticked = [listed[place] for place in (1, 3, 4, 5)]
    assert {listed[0], listed[2], listed[6], listed[-1]} <= labelled.keys()
    assert labelled.keys().isdisjoint([*unticked, *listed[20:30]])
    assert {project.answers[row].note for row in labelled} == {"all quiet"}
    assert set(tab.listed) >= set(listed[20:30])
    assert set(tab.listed).isdisjoint(unticked)

    tab.press("Escape", "u")
    expect(tab["#note"]).to_have_value("all quiet")
    assert tab.listed == listed
    expect(tab["#list-rows input:not(:checked)"]).to_have_count(len(unticked))


def test_a_list_obeys_the_turns_and_outlasts_a_failed_save_a_reload_and_a_look_at_a_row(open_page, table):
    tab = open_page(project := labelled_project(table))
    expect(tab["#like"]).to_have_value("loose")
    with tab.stalled("list"):
        tab.page.keyboard.type("*3")
        expect(tab["#notice"]).to_contain_text("did not count")
    tab.search("heat > 80")
    first, second, *rest = tab.listed
    tab.press("ArrowDown", "Space", "ArrowDown", "Enter")
    assert tab.row == second
    tab.press("Escape")
    tab.reload()
    expect(tab["#list-count"]).to_contain_text("5 rows")
    tab.fail_once("label")
    tab.press("2")
    expect(tab["#failure"]).to_contain_text("the answers for 5 rows")
    run("tell", table, second + 1, "fine")
    tab.click("#retry")
    expect(tab["#notice"]).to_contain_text("1 row kept an answer")
    assert new_labels(project) == {second: "fine"} | dict.fromkeys(rest, "hot")
    tab.press("2")
    expect(tab["#notice"]).to_contain_text("Nothing was labelled")
    tab.press("Escape")
    assert first not in project.answers
    expect(tab["#row-title"]).to_be_visible()


def test_a_verifying_question_that_is_answered_in_a_list_is_no_draw(open_page, table):
    tab = open_page(project := labelled_project(table))
    tab.press("v")
    row = tab.row
    tab.search(f"unit_id = {sensors()['unit_id'][row]}")
    tab.press("1")
    assert project.discovery.offer(row) == ("list", None)


def test_a_mistyped_search_keeps_the_row_and_the_keyboard(open_page, table):
    tab = open_page(project := labelled_project(table))
    row = tab.row
    tab.enter("=", f"haet{MARKUP[:4]}")
    expect(tab["#find-error"]).to_contain_text('did you mean "heat"')
    tab.press("1", "Escape")
    assert (tab.row, new_labels(project)) == (row, {})
    tab.search(f'"{MARKUP}"')
    expect(tab["#list-title"]).to_contain_text(MARKUP)
    expect(tab["#list-summary"]).to_have_text("No row fits")


def test_a_templates_lines_get_a_new_class_together(open_page, tmp_path):
    lines, kinds = log()
    replicas = np.flatnonzero(kinds == 6).tolist()
    tab = open_page(project := load_project(saved(lines, tmp_path, "log.csv")))
    tab.enter("g", str(replicas[0] + 1))
    tab.press("#")
    tab.await_seen()
    tab.enter("n", "replica")
    assert labels_of(project) == dict.fromkeys(replicas, "replica")


def test_pictures_make_a_grid_and_count_only_once_they_are_drawn(open_page, tmp_path):
    frame = sensors(40).with_columns(photo=pl.format("p{}.png", pl.int_range(40)))
    for name in frame["photo"]:
        Image.new("L", (8, 8), 90).save(tmp_path / name)
    project = load_project(saved(frame, tmp_path))
    project.record([Answer(1, "fine")])
    tab = open_page(project)
    with tab.stalled("picture"):
        tab.enter("=", "heat > 80")
        tab.press("1")
        expect(tab["#notice"]).to_contain_text("Nothing was labelled")
    tab.await_seen()
    tops = [picture.bounding_box()["y"] for picture in tab["#list-rows canvas"].all()]
    assert tops == [tops[0]] * 2
    tab.press("1")
    assert list(labels_of(project)) == [1, 0, 20]


@pytest.fixture
def on_map(open_page, table):
    """A tab that shows a labelled row of the hot island, with the place of its ring."""
    tab = open_page(project := labelled_project(table))
    tab.enter("g", "21")
    expect(tab["#curve circle"]).to_have_count(3)
    ring = tab["#map-ring"].bounding_box()
    return tab, project, ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2


def test_clicks_on_a_labelled_dot_reach_each_unlabelled_one_by_it(on_map):
    tab, project, x, y = on_map
    tab.page.mouse.move(x, y)
    expect(tab["#map-tip"]).to_contain_text("no label, closest to “hot”")
    expect(tab["#map-tip"]).to_contain_text("heat: ")
    opened = []
    for _ in range(3):
        tab.page.mouse.click(x, y)
        tab.settle()
        opened.append(tab.row)
    assert len(set(opened) - set(project.answers)) == 3


def test_a_region_of_the_map_lists_its_rows_at_any_zoom(on_map):
    tab, project, x, y = on_map
    mouse = tab.page.mouse
    box = tab["#map"].bounding_box()
    mouse.move(box["x"] + 1, box["y"] + 1)
    mouse.down()
    mouse.move(box["x"] + box["width"] - 1, box["y"] + box["height"] - 1, steps=2)
    mouse.up()
    expect(tab["#list-summary"]).to_contain_text("200 rows, 15 answered")
    mouse.move(x, y)
    mouse.wheel(0, -400)
    tab["#list-map"].press("Enter")
    expect(tab["#list-summary"]).not_to_contain_text("200 rows")
    assert set(range(0, 200, 20)) - set(project.answers) <= set(tab.listed)
    assert len(tab.listed) < 30
