"""The page while a huge table is being prepared."""

from playwright.sync_api import expect
from workbench import hold_up_preparation, labelled_project, labels_of


def test_the_page_says_what_is_being_prepared_and_keeps_its_row_when_that_ends(open_page, table, monkeypatch):
    may_finish = hold_up_preparation(monkeypatch)
    project = labelled_project(table)
    project.prepare_in_background()
    tab = open_page(project)
    expect(tab["#goal-hint"]).to_contain_text("Still preparing · Finding neighbours, 25%")
    row = tab.row
    may_finish.set()
    expect(tab["#goal-hint"]).to_contain_text("Discover: the chance")
    tab.press("2")
    assert labels_of(project)[row] == "hot"
