"""Logs, prose and sparse rows, as the page, the terminal, sheets and the report show them."""

import numpy as np
import polars as pl
import pytest
from generated_logs import log
from playwright.sync_api import expect
from scipy.sparse import csr_array
from workbench import labels_of, run, saved

from rarefind.frames.sparse import sparse_column
from rarefind.project.opening import load_project
from rarefind.project.view import Answer
from rarefind.report.document import report_html
from rarefind.web.views import Views

ODD_LINE = "🔥🔥 <b>furnace</b> <img src=x onerror=alert(1)> overheated badly"
REPLICA = 6  # a template of eight lines


@pytest.fixture
def labelled_log(tmp_path):
    """The project, whose last row is the odd line, and each other row's template."""
    lines, kinds = log()
    project = load_project(saved(pl.concat([lines, pl.DataFrame({"line": [ODD_LINE]})]), tmp_path, "log.csv"))
    rows = [int(np.flatnonzero(kinds == kind)[0]) for kind in (0, 1, 7)]
    project.record([Answer(row, label) for row, label in zip(rows, ["normal", "normal", "damage"], strict=True)])
    return project, kinds


def test_a_log_line_comes_with_its_template_and_a_class_with_its_terms(labelled_log):
    project, kinds = labelled_log
    row = int(np.flatnonzero(kinds == REPLICA)[0])
    views = Views(project)
    question = views.row(row)
    [column] = question["columns"]
    assert "one of 8 lines" in question["reason"]
    assert "".join(part["text"] for part in column["parts"]) == project.frame["line"][row]
    assert "replica" in [part["text"] for part in column["parts"] if part["mark"] == "term"]
    assert any(part["examples"] for part in column["parts"])
    assert "checksum" in views.overview(None)["classes"][1]["terms"]
    assert '<span class="chip">checksum</span>' in report_html(project)


def test_the_page_marks_words_as_text_and_saves_a_suggested_name_only_once_it_is_taken(open_page, labelled_log):
    project, _ = labelled_log
    row = len(project.frame) - 1
    tab = open_page(project)
    tab.enter("g", str(row + 1))
    expect(tab["#columns .prose > .cell"]).to_have_text(ODD_LINE)
    assert set(tab["#columns mark"].all_inner_texts()) & {"furnace", "overheated"}
    tab.press("n", "Enter")
    assert row not in project.answers
    tab.click("#prompt-suggestion")
    name = tab["#prompt-input"].input_value()
    assert row not in project.answers
    tab.press("Enter")
    assert labels_of(project)[row] == name


def test_the_terminal_takes_the_name_that_it_suggests(labelled_log, tmp_path):
    project, _ = labelled_log
    row = len(project.frame) - 1
    result = run("label", tmp_path / "log.csv", "--terminal", typed=f"/row {row + 1}\n/new\n")
    assert ODD_LINE in result.out
    assert f'suggested name "{labels_of(project)[row]}"' in result.out


def test_sparse_rows_are_shown_short_and_keep_their_labels_when_a_column_is_added(tmp_path):
    counts = np.random.default_rng(0).poisson(0.5, (120, 300))
    counts[5, 17] = 90
    frame = sparse_column("counts", csr_array(counts), [f"G{gene}" for gene in range(300)]).to_frame()
    frame.write_parquet(table := tmp_path / "cells.parquet")
    project = load_project(table)
    project.record([Answer(5, "odd"), Answer(6, "usual")])
    text = Views(project).row(5)["columns"][0]["value"]["text"]
    assert text.startswith("G17: 90, ")
    assert text.endswith(f"and {np.count_nonzero(counts[5]) - 40} more")
    frame.with_columns(batch=pl.int_range(120) % 2).reverse().rename({"counts": "genes"}).write_parquet(table)
    assert labels_of(load_project(table, discover=False)) == {114: "odd", 113: "usual"}
