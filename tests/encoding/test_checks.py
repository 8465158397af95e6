"""Later batches: other spellings are understood, broken columns are named, and honest ones pass."""

import numpy as np
import polars as pl
import pytest
from awkward_tables import mixed_table
from numpy.testing import assert_array_equal

from rarefind.encoding.encoder import Encoder
from rarefind.errors import InputError


def table_of(n_rows, seed, month):
    rng = np.random.default_rng(seed)
    return mixed_table(n_rows, seed).with_columns(
        month=pl.Series(month + rng.integers(0, 3, n_rows)),
        period=pl.Series([f"2025-{month + step:02d}" for step in rng.integers(0, 3, n_rows)]),
        session=pl.Series([f"t{month}-{i}" for i in rng.integers(0, 150, n_rows)]),
        rate=pl.col("placed").dt.ordinal_day().sin() + 5,
        fault=pl.Series(np.where(rng.random(n_rows) < 0.01, 1.5 + rng.random(n_rows), np.nan)),
    )


ENCODER = Encoder().fit(table_of(3_000, seed=0, month=1))
LATER = table_of(6_000, seed=1, month=4)

HONEST = {
    "new months": LATER,
    "five rows": LATER[:5],
    "thirty rows": LATER[:30],
    "one day": LATER.filter(pl.col("placed").dt.ordinal_day() == 9),
    "one night": LATER.filter(pl.col("placed").dt.hour() == 0),
    "one month": LATER.filter(pl.col("month") == 4),
    "one channel": LATER.filter(pl.col("channel") == "phone"),
    "one new channel": LATER.with_columns(channel=pl.lit("app")),
    "one count": LATER.filter(pl.col("items") == 2),
    "large amounts": LATER.filter(pl.col("amount") > 100),
}


@pytest.mark.parametrize("batch", HONEST.values(), ids=HONEST)
def test_honest_batches_pass(batch):
    assert ENCODER.check(batch) == []


@pytest.mark.parametrize("rule", [~pl.col("paid"), pl.col("items") == 0, pl.col("amount") > 300])
def test_an_unusual_filter_is_never_called_broken(rule):
    assert not any(finding.is_broken for finding in ENCODER.check(LATER.filter(rule)))


BROKEN = [
    ("amount", pl.lit(None), "empty"),
    ("amount", pl.lit(np.nan), "empty"),
    ("channel", pl.lit(""), "empty"),
    ("comment", pl.lit(None, pl.String), "empty"),
    ("amount", pl.lit(0), "constant"),
    ("weight", pl.lit(70.0), "constant"),
    ("channel", pl.col("channel").str.slice(0, 1), "unseen"),
    ("seller", pl.col("seller").str.slice(1), "unseen"),
    ("placed", pl.col("placed").dt.date(), "dates"),
    ("placed", pl.col("placed").dt.to_string("%Y-%m-%d"), "dates"),
    ("amount", pl.col("amount") * 1000, "units"),
    ("weight", pl.col("weight") / 1000, "units"),
]


@pytest.mark.parametrize(("name", "cells", "kind"), BROKEN)
@pytest.mark.parametrize("n_rows", [100, 6_000])
def test_a_broken_column_is_named(name, cells, kind, n_rows):
    [finding] = ENCODER.check(LATER[:n_rows].with_columns(cells.alias(name)))
    assert (finding.column, finding.kind, finding.is_broken) == (name, kind, True)
    assert f'"{name}"' in finding.message


def test_gaps_that_a_filter_could_pick_are_broken_only_in_a_larger_batch():
    [picked] = ENCODER.check(LATER.filter(pl.col("weight").is_null())[:200])
    [emptied] = ENCODER.check(LATER.with_columns(weight=None))
    assert (picked.kind, picked.is_broken) == ("empty", False)
    assert (emptied.kind, emptied.is_broken) == ("empty", True)


def test_one_value_outside_the_checked_sample_is_enough():
    for row in (0, 1, 2, 3):
        amounts = pl.Series("amount", [None] * len(LATER), pl.Float64).scatter(row, 12.0)
        assert ENCODER.check(LATER.with_columns(amounts)) == []


@pytest.mark.parametrize("n_rows", [1, 300])
def test_an_optional_column_may_be_absent_and_another_may_not(n_rows):
    batch = LATER[:n_rows]
    empty = batch.with_columns(weight=None, fault=None)
    assert_array_equal(ENCODER.transform(batch.drop("weight", "fault")), ENCODER.transform(empty))
    assert not any(finding.is_broken for finding in ENCODER.check(batch.drop("weight", "fault")))
    with pytest.raises(InputError, match='no column "amount"'):
        ENCODER.transform(batch.drop("amount"))


SYNONYMS = [
    (["00777", "01200", "90210"], [777, 1200, 90210]),
    (["00777", "01200", "90210"], ["777.0", "1200", "090210"]),
    ([f"{i:05d}" for i in range(200)], list(range(200))),
    (["yes", "no"], ["Y", "N"]),
    (["yes", "no"], [True, False]),
    (["N", "Y"], [0, 1]),
    (["T", "F"], ["true", "FALSE"]),
    (["2.50", "3.00", "n/k"], [2.5, 3.0]),
]


@pytest.mark.parametrize(("fitted", "later"), SYNONYMS)
def test_spellings_of_one_value_are_one_value(fitted, later):
    encoder = Encoder(categorical="c").fit({"c": fitted * 5})
    expected = encoder.transform({"c": fitted[: len(later)] * 5})
    assert_array_equal(encoder.transform({"c": later * 5}), expected)
    assert_array_equal(encoder.transform({"c": later[:2]}), expected[:2])


@pytest.mark.parametrize(
    ("values", "n_different"),
    [
        (["yes", "Y", "no", "0"], 2),
        (["00777", "777", "00012"], 2),
        (["n", "t", "y"], 3),
        (["1.1", "1.10", "2.0"], 3),
        (["y", "yes", "maybe"], 3),
    ],
)
def test_spellings_are_joined_only_where_the_column_bears_it_out(values, n_different):
    table = {"c": values * 5}
    assert len(Encoder(categorical="c").fit(table).distinct_rows(table)[0]) == n_different


def test_a_column_of_unreadable_cells_is_quoted():
    [finding] = ENCODER.check(LATER.with_columns(amount=pl.lit("see log")))
    assert 'no readable value in any row, only cells such as "see log"' in finding.message
