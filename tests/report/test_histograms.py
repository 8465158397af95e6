import datetime as dt

import numpy as np
import polars as pl
import pytest

from rarefind.encoding.display import rounded
from rarefind.encoding.encoder import Encoder
from rarefind.report.histograms import Histograms

_NORMAL = np.random.default_rng(0).normal(size=500)


def histogram_of(cells):
    frame = pl.DataFrame({"x": cells, "other": np.random.default_rng(1).normal(size=len(cells))})
    return Histograms(frame, Encoder().fit(frame).columns_)["x"], frame["x"]


@pytest.mark.parametrize(
    "cells",
    [_NORMAL, 1e9 + _NORMAL, 1e-9 * _NORMAL, np.exp(8 * _NORMAL), np.append(_NORMAL, [1e300, -1e300]), _NORMAL.round()],
)
def test_each_cell_is_marked_on_the_bar_that_counts_it(cells):
    histogram, column = histogram_of(cells)
    places = histogram.place(column)
    assert np.histogram(places, len(histogram.counts), (0, 1))[0].tolist() == histogram.counts
    assert (np.diff(places[np.argsort(cells)]) >= 0).all()
    assert np.count_nonzero(histogram.counts) >= 3
    assert histogram.ends[0] != histogram.ends[1]


def test_gaps_have_no_mark_and_infinities_go_to_the_ends():
    histogram, column = histogram_of([None, np.nan, np.inf, -np.inf, *_NORMAL])
    places = histogram.place(column)
    assert np.isnan(places[:2]).all()
    assert (places[2], places[3]) == (places[4:].max(), places[4:].min())


def test_categories_go_by_frequency_whatever_their_case():
    histogram, column = histogram_of(["b", "a", "A ", "a", None, "b", "c"] * 10)
    assert (histogram.counts, histogram.ends) == ([30, 20, 10], ("a", "c"))
    np.testing.assert_allclose(histogram.place(column[:5]) * 3, [1.5, 0.5, 0.5, 0.5, np.nan])


def test_times_are_placed_in_the_day():
    histogram, column = histogram_of([dt.datetime(2024, 1, 1 + i % 20, 3 + i % 2 * 12) for i in range(100)])
    assert np.flatnonzero(histogram.counts).tolist() == [3, 15]
    assert histogram.place(column)[1] == 15.5 / 24


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (0.0, 0, "0"),
        (1234567.8, 0, "1,234,568"),
        (0.012345, 0, "0.0123"),
        (100.0, 0, "100"),
        (1e9 + 0.25, 1, "1,000,000,000.25"),
        (-2e20, 0, "-2e+20"),
    ],
)
def test_figures_are_rounded_to_what_tells_them_apart(value, spread, text):
    assert rounded(value, spread) == text
