"""Batches side by side: shares, new classes and drift."""

from datetime import datetime, timedelta
from html import unescape

import numpy as np
import polars as pl
import pytest
from scipy.stats import fisher_exact
from workbench import MARKUP, kind_of, run, saved, sensors

from rarefind.project import batches
from rarefind.project.adding import add_batches
from rarefind.project.opening import load_project
from rarefind.project.view import Answer
from rarefind.report.document import report_html
from rarefind.report.drift import _effect, drifted_columns
from rarefind.report.timeline import timeline


def month(number, n_rows=1000):
    """Only the ids, the counters and the times differ from month to month."""
    rng = np.random.default_rng(number)
    seconds = np.sort(rng.integers(30 * 86400, size=n_rows)) + number * 30 * 86400
    return pl.DataFrame(
        {
            "order": [f"A{number}-{row}" for row in range(n_rows)],
            "line": np.arange(n_rows) + number * n_rows,
            "customer_id": rng.integers(100, size=n_rows) + 60 * number,
            "at": [datetime(2024, 1, 1) + timedelta(seconds=int(second)) for second in seconds],
            "odometer": rng.permutation(seconds),
            "week": rng.integers(4, size=n_rows) + 4 * number,
            "month": f"month {number}",
            "amount": rng.lognormal(size=n_rows),
            "items": rng.poisson(2, n_rows),
            "channel": rng.choice(["web", "shop", "phone"], n_rows, p=[0.6, 0.39, 0.01]),
        }
    )


@pytest.mark.parametrize("n_rows", [20, 150, 1000])
def test_ids_counters_times_and_chance_are_no_drift(n_rows):
    assert [drifted_columns(month(n, n_rows), month(n + 1, n_rows)) for n in range(4)] == [[]] * 4


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("amount", pl.col("amount") * 100, "to"),
        ("amount", pl.lit(1.5), "1.5"),
        ("items", pl.lit(None, pl.Int64), "empty in 100%"),
        ("channel", pl.when(pl.col("items") == 4).then(pl.lit("app")).otherwise("channel"), "app in"),
        ("at", pl.when(pl.col("items") > 1).then("at"), "empty in"),
    ],
)
def test_a_changed_column_is_named_alone(name, change, words):
    [drift] = drifted_columns(month(0), month(1).with_columns(change.alias(name)))
    assert drift.column == name
    assert words in drift.now
    assert drift.now != drift.before


def test_a_difference_counts_up_to_the_level_of_fishers_test():
    before = np.repeat([0.0, 1.0], [30, 10])
    now = np.repeat([0.0, 1.0], [20, 30])
    p_value = 2 * fisher_exact([[30, 10], [20, 30]], alternative="greater").pvalue
    assert _effect(before, now, 1.01 * p_value) == pytest.approx(2 * (np.arcsin(0.75**0.5) - np.arcsin(0.4**0.5)))
    assert _effect(before, now, 0.99 * p_value) == 0


@pytest.fixture
def path(tmp_path, monkeypatch):
    """In April a third of the units are hot, and some are worn. March's file is gone."""
    monkeypatch.setattr(batches, "SAMPLE_ROWS", 400)
    path = tmp_path / "units.rarefind"
    project = add_batches(path, [saved(sensors(800), tmp_path, "march.csv")])
    project.record([Answer(row, kind_of(row)) for row in [*range(30), 40, 60, 80, 57, 107]])
    project.save()
    rows = pl.int_range(800)
    april = sensors(800, seed=1).with_columns(
        heat=pl.when(rows % 20 < 7).then(100 + (rows % 9) / 3).otherwise("heat"),
        hours=pl.when(rows % 100 == 11).then(9000 + rows).otherwise("hours"),
    )
    project = add_batches(path, [saved(april, tmp_path, "april.csv")])
    project.record([Answer(11, MARKUP), Answer(111, MARKUP), Answer(1, "hot"), Answer(12, "fine")])
    project.save()
    (tmp_path / "march.csv").unlink()
    return path


def test_shares_new_classes_and_drift_are_compared_without_the_old_file(path):
    compared = timeline(load_project(path), 6)
    before, now = compared.shares["hot"]
    assert before.low <= 0.05 <= before.high < now.low <= 0.35 <= now.high
    assert compared.shares[MARKUP][0].estimate < 0.005
    assert compared.new == [MARKUP]
    assert [drift.column for drift in compared.drifts] == ["heat"]


def test_status_and_the_report_say_the_same(path):
    project = load_project(path)
    status = run("status", path).out
    html = report_html(project)
    compared = timeline(project, 6)
    assert any(sentence.startswith('"hot" rose') for sentence in compared.news)
    for words in [*compared.news, compared.drift_heading, "39 labels"]:
        assert words in status
        assert words in unescape(html)
    assert "8 of batch 1" in html
    assert "<img src=x" not in html


def test_a_first_table_that_left_no_sample_is_said_to_have_none(tmp_path):
    march = saved(sensors(), tmp_path, "march.csv")
    run("tell", march, 1, "hot")
    march.unlink()
    path = tmp_path / "march.csv.rarefind"
    run("add", path, saved(sensors(seed=1), tmp_path, "april.csv"))
    status = run("status", path).out
    assert "no sample" in status
    assert "cannot be compared" in status
