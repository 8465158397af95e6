import re
from html import unescape

import polars as pl
import pytest
from awkward_tables import AWKWARD_TABLES
from sklearn.metrics import roc_auc_score
from workbench import MARKUP, kind_of, labelled_project, saved, sensors

from rarefind.errors import InputError
from rarefind.learning.descriptions import ranged, threshold_text
from rarefind.project.opening import load_project
from rarefind.project.summary import size_range
from rarefind.project.view import Answer
from rarefind.report.contrasts import contrasts
from rarefind.report.document import report_html
from rarefind.report.table_map import TableMap


def contrasts_of(project):
    pool = project.discovery.pool
    return contrasts(pool, TableMap(pool), project.discovery.labels)


def test_each_class_is_told_by_its_planted_column(tmp_path):
    frame = sensors().with_columns(site=pl.when(pl.int_range(200) % 50 == 7).then(pl.lit("attic")).otherwise("site"))
    project = load_project(saved(frame, tmp_path))
    project.record([Answer(row, kind_of(row)) for row in range(200)])
    found = contrasts_of(project)
    assert found["hot"][0].column == "heat"
    assert {contrast.column: contrast[2:] for contrast in found["loose"]}["site"] == ("attic in 100%", "attic in 0%")
    assert [float(words.split()[0]) for words in found["hot"][0][2:]] == pytest.approx([100, 60], abs=2)


def test_separation_agrees_with_the_area_under_the_roc_curve(tmp_path):
    project = load_project(saved(sensors(), tmp_path))
    is_old = [hours + 3 * row > 800 for row, hours in enumerate(sensors()["hours"])]
    project.record([Answer(row, "old" if old else "new") for row, old in enumerate(is_old)])
    [contrast] = contrasts_of(project)["old"]
    assert contrast.column == "hours"
    assert contrast.separation == pytest.approx(2 * roc_auc_score(is_old, sensors()["hours"]) - 1)


def test_a_class_of_interest_is_described_by_rules(tmp_path):
    project = load_project(saved(sensors(), tmp_path))
    project.record([Answer(row, kind_of(row)) for row in range(200)])
    assert re.search(r"<li><code>heat >= \d+</code>", unescape(report_html(project)))


def test_the_report_has_every_part_and_refers_to_nothing_outside(tmp_path):
    project = labelled_project(saved(sensors(), tmp_path))
    html = report_html(project)
    for found in project.discovery.classes:
        section = html.split(f'id="class-{list(project.history.counts).index(found.label) + 1}"')[1].split(
            "</section>"
        )[0]
        example = next(row for row in project.answers if kind_of(row) == found.label)
        assert f"an estimated {found.estimated_rows} rows ({size_range(found)})" in section
        assert sensors()["unit_id"][example] in section
    assert all(words in html for words in ["chance of a new class", "discovery curve", "What sets it apart"])
    assert project.discovery.advice().sentence in unescape(html)
    assert "have not been measured" in html
    assert "(recall)" not in html
    assert all(target.startswith(("#", "data:")) for target in re.findall(r'(?:src|href)="([^"]*)', html))
    assert not re.search(r"url\(|@import|<script|https?:", html)


def test_a_verified_report_plots_the_workloads_and_states_ranges(tmp_path):
    project = labelled_project(saved(sensors(600), tmp_path))
    project.record([Answer(row, kind_of(row)) for row in project.ask(15, "verify")])
    quality = project.detector().quality_
    html = report_html(project)
    assert f"{ranged(quality.recall, *quality.recall_range)} of the rows of interest" in html
    assert "against the number of alerts" in html
    assert "not been measured" not in html


def test_rounding_never_narrows_a_range_or_turns_a_threshold_into_one():
    assert ranged(0.824, 0.709, 0.911) == "82% (70–92%)"
    assert ranged(0.5, 0.29, 0.57) == "50% (29–57%)"
    assert [threshold_text(value) for value in (0.5, 0.000123456, 0.99995678)] == ["0.5", "0.000123", "0.9999568"]


def test_markup_is_escaped_and_one_class_is_enough(tmp_path):
    project = load_project(saved(sensors().with_columns((MARKUP + pl.col("site")).alias(MARKUP)), tmp_path))
    with pytest.raises(InputError, match="has a label yet"):
        report_html(project)
    project.record([Answer(0, MARKUP, MARKUP)])
    html = report_html(project)
    assert "<img src=x" not in html
    assert html.count("&lt;img src=x onerror=alert(1)&gt;[bold]{{7*7}}") >= 5
    assert "label 2 more of" in html


@pytest.mark.parametrize("name", AWKWARD_TABLES)
def test_awkward_tables_have_contrasts_in_words(tmp_path, name):
    AWKWARD_TABLES[name].write_parquet(table := tmp_path / "t.parquet")
    project = load_project(table)
    project.record([Answer(row, f"class {i % 2}") for i, row in enumerate(project.ask(4))])
    found = [contrast for of_class in contrasts_of(project).values() for contrast in of_class]
    assert all(contrast.in_class and "nan" not in contrast.in_class and contrast.separation <= 1 for contrast in found)
