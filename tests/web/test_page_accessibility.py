"""axe-core finds nothing serious in any view or dialog, in either theme. RAREFIND_AXE is the path of axe.min.js."""

import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from browsers import needed
from generated_logs import log
from PIL import Image
from playwright.sync_api import expect
from workbench import kind_of, saved, sensors

from rarefind.project.opening import load_project
from rarefind.project.view import Answer
from rarefind.report.document import report_html

# Only colours differ between the themes, so the second one gets the rules on colour alone.
AUDIT = """async () => {
  const view = document.querySelector("dialog[open]") ?? document;
  const found = [];
  for (const [theme, runOnly] of [["light", undefined], ["dark", ["cat.color"]]]) {
    document.documentElement.dataset.theme = theme;
    for (const animation of document.getAnimations()) animation.cancel();
    const rules = { "color-contrast-enhanced": { enabled: false }, "target-size": { enabled: !runOnly } };
    const { violations } = await axe.run(view, { runOnly, rules, preload: false, resultTypes: ["violations"] });
    for (const { id, impact, nodes } of violations) {
      if (impact !== "serious" && impact !== "critical") continue;
      found.push(`${theme}: ${id}: ${nodes.map((node) => node.target)}`);
    }
  }
  return found;
}"""


class Auditor:
    def __init__(self, script):
        self.script = script
        self.findings = []
        self.dialogs = set()

    def __call__(self, page, view):
        if not page.evaluate("'axe' in window"):
            page.evaluate(self.script)
        self.findings += [f"{view}, {finding}" for finding in page.evaluate(AUDIT)]
        self.dialogs |= set(dialog_ids(page, "dialog[open]"))


def dialog_ids(page, selector):
    return page.locator(selector).evaluate_all("dialogs => dialogs.map((dialog) => dialog.id)")


@pytest.fixture
def audit():
    return Auditor(Path(needed(os.environ.get("RAREFIND_AXE"), "axe-core at RAREFIND_AXE")).read_text())


def test_the_audit_notices_faint_text_in_the_dark_theme_alone(audit, browser):
    with browser.new_page() as page:
        style = "<style>[data-theme=dark] p { color: #333; background: #222 }</style>"
        page.set_content(f'<html lang="en"><title>A</title>{style}<p>Some words</p></html>')
        audit(page, "faint")
    assert audit.findings == ["faint, dark: color-contrast: p"]


def test_a_table_of_numbers_with_every_dialog_and_its_report(audit, open_page, browser, tmp_path):
    frame = sensors().with_columns(heat=pl.col("heat").cast(pl.String).replace(str(sensors()["heat"][5]), "ERR"))
    project = load_project(saved(frame, tmp_path))
    project.record([Answer(row, kind_of(row), "a note") for row in (1, 2, 3, 4, 0, 20, 40, 7)])
    project.record([Answer(7, "hot", author="another")])
    tab = open_page(project)
    page = tab.page
    tab.enter("g", "8")
    expect(tab["#advice"]).not_to_be_empty()
    audit(page, "a disputed row")
    for button in ("#new-class", "#edit-classes", "#to-disagreements", "#show-notes", "#help", "#train"):
        tab.click(button)
        if button == "#train":
            expect(tab["#download-model"]).to_be_enabled()
        audit(page, button)
        tab.press("Escape")
    assert audit.dialogs == set(dialog_ids(page, "dialog"))

    tab.search("heat > 90")
    tab.press("ArrowDown", "Space")
    audit(page, "a list")
    tab.press("Escape")
    tab.fail_once("answer")
    tab.press("s")
    page.set_viewport_size({"width": 400, "height": 700})
    expect(tab["#failure"]).to_be_visible()
    audit(page, "a failed save in a narrow window")

    with browser.new_page() as report:
        report.set_content(report_html(project))
        audit(report, "the report")
    assert audit.findings == []


def test_pictures_texts_vectors_and_entities(audit, open_page, tmp_path):
    Image.new("RGB", (30, 20), "teal").save(tmp_path / "0.png")
    rng = np.random.default_rng(0)
    lines, _ = log()
    frame = lines.head(200).with_columns(
        photo=pl.format("./{}.png", pl.int_range(200) % 2),
        spectrum=pl.Series(rng.normal(size=(200, 20))),
        host=pl.Series(rng.choice(list("abcde"), 200)),
        load=pl.Series(rng.lognormal(size=200)),
        time=pl.from_epoch(1_700_000_000 + 600 * pl.int_range(200)),
    )
    frame.write_parquet(tmp_path / "log.parquet")
    tab = open_page(
        load_project(tmp_path / "log.parquet", roles={"entity": ["host"]}), viewport={"width": 1280, "height": 1200}
    )
    audit(tab.page, "no classes yet")
    tab.enter("n", "usual")
    tab.enter("g", "101")
    expect(tab["#earlier"]).to_be_visible()
    expect(tab["#columns"]).to_contain_text("times this host's usual")
    audit(tab.page, "a row with a picture")
    tab.search("load > 5")
    tab.page.keyboard.press("=")
    tab["#find"].fill("load > lots")
    tab.press("Enter")
    expect(tab["#find-error"]).to_be_visible()
    expect(tab["#list canvas"].first).to_be_visible()
    audit(tab.page, "a grid under a faulty search")
    assert audit.findings == []
