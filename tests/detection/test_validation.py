"""A fully labelled table's figures hold for later rows and for other entities."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import beta

from rarefind import RareDetector, load
from rarefind.detection.held_out import HeldOut

N_ROWS = 800
TIMES = pl.Series("time", [dt.datetime(2024, 1, 1) + dt.timedelta(hours=hour) for hour in range(N_ROWS)])


def siblings():
    """Each customer's rows are nearly equal, and whether they are faults has nothing to do with their values."""
    rng = np.random.default_rng(0)
    customers = rng.integers(100, size=N_ROWS)
    values = rng.normal(size=(100, 4))[customers] + 0.02 * rng.normal(size=(N_ROWS, 4))
    return pl.DataFrame(values).with_columns(customer_id=customers), customers % 5 == 0


def test_siblings_do_not_vouch_for_each_other():
    frame, y = siblings()
    assert RareDetector().fit(frame.drop("customer_id"), y).quality_.f1 > 0.9
    quality = RareDetector(ignore="customer_id").fit(frame, y).quality_
    assert quality.f1 < 0.45
    assert "customer_id" in " ".join(quality.basis)


def test_with_a_time_too_the_ranges_span_both_tests(tmp_path):
    frame, y = siblings()
    detector = RareDetector().fit(frame.with_columns(TIMES), y)
    detector.save(tmp_path / "model")
    quality = load(tmp_path / "model").quality_
    assert quality.f1 < 0.45
    assert quality.f1_range == detector.quality_.f1_range
    assert quality.f1_range[1] > 0.9


@pytest.mark.parametrize("times", [TIMES, TIMES.cast(pl.String)])
def test_a_kind_that_appears_late_is_missed_in_time_order(times):
    values = np.random.default_rng(0).normal(size=(N_ROWS, 2))
    y = np.where(np.arange(N_ROWS) % 10 == 0, "fault", "ok").astype(object)
    y[600::10] = "a new fault"
    values[:600:10, 0] += 6
    values[600::10, 1] -= 6
    order = np.random.default_rng(1).permutation(N_ROWS)
    quality = RareDetector().fit(pl.DataFrame(values).with_columns(times)[order], y[order]).quality_
    assert quality.recall < 0.4


def test_the_range_of_independent_rows_is_jeffreys():
    codes = np.repeat([1, 0], [20, 30])
    logits = np.where(np.arange(50) < 14, 1.0, -1.0)
    held_out = HeldOut(logits, np.ones(50), codes * 0, codes * 0 + 1, codes, np.arange(50))
    figures = held_out.figures(0, np.array([False, True]))
    assert_allclose(figures.recall, [0.7, *beta(14.5, 6.5).interval(0.9)])
    assert_allclose([figures.precision.high, figures.f1.value], [1, 28 / 34])
