"""The page as a widget in a real JupyterLab. One visit covers all, since JupyterLab is slow to start."""

import json
from importlib.util import find_spec

import polars as pl
import psutil
import pytest
from browsers import needed
from playwright.sync_api import expect
from tabs import Tab
from workbench import sensors

PATIENCE = 120_000  # milliseconds; the kernel may have to compile
IS_READY = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
SHOW, LABELS, TELL, PROCESS = range(4)
CELLS = [
    'import os, polars, rarefind\nproject = rarefind.Project("a.rarefind", polars.read_parquet("a.parquet"))\nproject',
    "print(project.labels)",
    'project.tell(101, "told")',
    "print(os.getpid())",
]


class Widget(Tab):
    def __getitem__(self, selector):
        return self.page.frame_locator(".jp-OutputArea iframe").locator(selector)


class Notebook:
    def __init__(self, page):
        self.page = page
        self.cells = page.locator(".jp-Notebook .jp-Cell")
        self.widget = Widget(page)

    def command(self, name):
        self.page.evaluate("name => jupyterapp.commands.execute(name).then(() => null)", name)

    def run(self, cell):
        self.page.evaluate("cell => { jupyterapp.shell.currentWidget.content.activeCellIndex = cell }", cell)
        self.command("notebook:run-cell")

    def printed(self, cell):
        self.run(cell)
        output = self.cells.nth(cell).locator(".jp-OutputArea-output")
        expect(output).not_to_be_empty(timeout=PATIENCE)  # JupyterLab draws the text after it adds the element
        return output.inner_text().strip()

    def enter_page(self):
        self.widget.click("#row-title")


@pytest.fixture
def notebook(browser, tmp_path):
    needed(find_spec("jupyterlab"), "JupyterLab")
    from jupyter_lab import jupyter_lab, write_notebook

    sensors().write_parquet(tmp_path / "a.parquet")
    write_notebook(tmp_path / "a.ipynb", CELLS)
    with jupyter_lab(tmp_path) as address, browser.new_context(viewport={"width": 1280, "height": 1000}) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE)
        page.goto(address.format("a.ipynb"))
        page.wait_for_function(IS_READY, polling=200)
        yield Notebook(page)


def test_labelling_in_jupyterlab(notebook, tmp_path):
    page = notebook.page
    widget = notebook.widget
    notebook.run(SHOW)
    widget.settle()
    kernel = psutil.Process(int(notebook.printed(PROCESS)))

    # To the notebook, 1 makes a cell a heading, and B adds a cell.
    notebook.enter_page()
    first = widget.row
    widget.enter("n", "usual")
    second = widget.row
    widget.press("1", "b")
    labels = {first: "usual", second: "usual"}
    assert notebook.printed(LABELS) == str(labels)
    expect(page.locator(".jp-Notebook .jp-CodeCell")).to_have_count(len(CELLS))

    # To the page, 1 is an answer and S is a skip.
    third = widget.row
    notebook.cells.nth(LABELS).locator(".jp-InputPrompt").click()
    page.keyboard.press("s")
    notebook.run(TELL)
    labels[101] = "told"
    expect(widget["#classes"]).to_contain_text("told")
    assert widget.row == third

    with page.expect_download() as export:
        widget["#export"].click()
    assert sorted(pl.read_csv(export.value.path())["label"]) == sorted(labels.values())

    # A kernel that does not reply saves the answer later.
    notebook.enter_page()
    kernel.suspend()
    try:
        page.keyboard.press("2")
        expect(page.get_by_text("The kernel is busy")).to_be_visible()
    finally:
        kernel.resume()
    widget.settle()
    labels[third] = "told"
    assert notebook.printed(LABELS) == str(labels)
    expect(page.get_by_text("The kernel is busy")).to_be_hidden()

    notebook.command("docmanager:save")
    saved = (tmp_path / "a.ipynb").read_text()
    assert json.loads(saved)["metadata"]["widgets"]
    assert not [text for text in ("shake", "north", *sensors()["unit_id"]) if text in saved]

    # An answer given after a restart waits in the tab for the next page.
    fourth = widget.row
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    notebook.enter_page()
    page.keyboard.press("1")
    expect(page.get_by_text("run the cell again")).to_be_visible()
    notebook.run(SHOW)
    expect(widget["#failure"]).to_contain_text(f"Not saved: the answer for row {fourth + 1}")
    widget.settle()
    widget.click("#retry")
    assert notebook.printed(LABELS) == str(labels | {fourth: "usual"})
