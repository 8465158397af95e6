"""Any row can be read, in any window."""

import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from workbench import labelled_project, saved, sensors

from rarefind.project.opening import load_project
from rarefind.report.document import report_html

# WCAG 2's contrast ratio of an element's text. A canvas turns any CSS colour into sRGB bytes.
CONTRAST = """(node) => {
  const luminance = (colour) => {
    const context = new OffscreenCanvas(1, 1).getContext("2d");
    context.fillStyle = colour;
    context.fillRect(0, 0, 1, 1);
    const linear = (byte) => (byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...context.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const ratio = luminance(getComputedStyle(node).color) / luminance(getComputedStyle(node).backgroundColor);
  return Math.max(ratio, 1 / ratio);
}"""


def test_long_text_vectors_and_long_numbers_can_be_read(open_page, tmp_path):
    text = "the pump was running as usual " * 60 + "until it caught fire"
    frame = sensors().with_columns(
        remark=pl.Series([text, *(f"routine visit number {row}" for row in range(199))]),
        embedding=pl.Series(np.random.default_rng(0).normal(size=(200, 32))),
        ratio=pl.col("hours") / 700 + 1 / 3e6,
    )
    frame.write_parquet(tmp_path / "visits.parquet")
    tab = open_page(load_project(tmp_path / "visits.parquet"))
    tab.enter("g", "1")
    expect(tab[".prose > .cell"]).to_have_text(text)
    assert tab[".prose > .cell"].bounding_box()["width"] > 0.65 * tab["#cells"].bounding_box()["width"]
    expect(tab[".own .vector"]).to_have_attribute("aria-label", "32 numbers")
    ratio = tab["#columns tr"].filter(has_text=re.compile("^ratio")).locator(".own .cell")
    assert float(ratio.inner_text()) == pytest.approx(frame["ratio"][0], rel=1e-5)
    assert float(ratio.get_attribute("title")) == frame["ratio"][0]
    assert ratio.bounding_box()["height"] < 30

    tab.press("PageDown")
    paged = tab["#cells"].evaluate("cells => cells.scrollTop")
    tab.press("ArrowUp")
    assert 0 < tab["#cells"].evaluate("cells => cells.scrollTop") < paged
    tab.press("/", "e", "m", "b")
    expect(tab["#columns tr"]).to_have_count(1)
    tab.press("Escape")
    expect(tab["#columns th"]).to_have_count(7)


def test_the_row_and_the_classes_share_the_screen_in_any_window(open_page, table):
    project = labelled_project(table)
    project.notes.append("a note, which takes room in the header")
    tab = open_page(project)
    for width, height in (1280, 600), (640, 300), (930, 600), (400, 700):  # the second is the first at 200%
        tab.page.set_viewport_size({"width": width, "height": height})
        for part in "#columns tr:nth-child(2)", "#classes [data-key='3']", "#skip", "#save-state", "#help":
            expect(tab[part]).to_be_in_viewport(ratio=0.99)
        assert tab.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        if width == 1280:
            expect(tab["#history button"].nth(2)).to_be_in_viewport(ratio=0.99)
        tab.press("e")
        assert tab["#editor-classes .clipped"].first.bounding_box()["width"] > 150
        tab.press("Escape", "*")
        for part in "#list-rows tr:nth-child(2)", "#list-count", "#close-list", "#classes [data-key='3']":
            expect(tab[part]).to_be_in_viewport(ratio=0.99)
        tab.press("Escape")


def test_the_keys_can_be_read_and_the_report_has_the_pages_colours(open_page, table):
    project = labelled_project(table)
    project.rename("fine", "loose")
    tab = open_page(project)
    for _ in "light", "dark":
        assert min(key.evaluate(CONTRAST) for key in tab["#classes kbd"].all()) > 4.5
        tab.click("#theme")
    colour = "node => node.style.getPropertyValue('--colour').trim()"
    on_page = {button.get_attribute("data-name"): button.evaluate(colour) for button in tab["#classes button"].all()}

    report = tab.page.context.new_page()
    report.set_viewport_size({"width": 400, "height": 700})
    report.set_content(report_html(load_project(table)))
    sections = report.locator("section[id^=class]").all()
    assert {part.locator("h2").inner_text().split()[0]: part.evaluate(colour) for part in sections} == on_page
    n_lines = "cell => { const all = new Range(); all.selectNodeContents(cell); return all.getClientRects().length }"
    assert report.get_by_text(sensors()["unit_id"][0]).evaluate(n_lines) == 1


def test_any_row_can_be_opened_when_no_question_is_left(open_page, tmp_path):
    tab = open_page(load_project(saved(pl.DataFrame({"x": [1, 4, 9]}), tmp_path)))
    tab.press("s", "s", "s")
    expect(tab["#no-question"]).to_contain_text("No row is left")
    tab.enter("g", "2")
    expect(tab["#row-answer"]).to_have_text("Skipped")
