"""What holds for every table."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from awkward_tables import mixed_table
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rarefind import RareDetector
from rarefind.encoding.encoder import Encoder

quick = settings(derandomize=True, deadline=None, max_examples=25, database=None)

# Each makes cells from whole numbers, with different cells for different numbers.
MAKERS = {
    "amount": lambda n: n * 0.37,
    "word": lambda n: f"w{n}",
    "meter_id": lambda n: 500 + 3 * n,
    "sentence": lambda n: "the pump stopped at " + "".join("ghijklmnop"[int(digit)] for digit in str(n)),
    "day": lambda n: dt.date(2025, 1, 1) + dt.timedelta(n),
    "moment": lambda n: dt.datetime(2025, 1, 1) + dt.timedelta(hours=7 * n),
    "pair": lambda n: [float(n % 7), float(n // 7)],
}


@st.composite
def tables(draw):
    """A table, and the whole numbers that its cells were made from, with -1 for a gap."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows = draw(st.sampled_from([30, 400]))
    numbers = {"flag": np.arange(n_rows) % 2}
    columns = {"flag": numbers["flag"] > 0}
    for name in draw(st.lists(st.sampled_from(sorted(MAKERS)), min_size=1, max_size=3, unique=True)):
        drawn = rng.integers(draw(st.sampled_from([2, 9, 150, 700])), size=n_rows)
        numbers[name] = np.where(rng.random(n_rows) < draw(st.sampled_from([0, 0.1, 0.7])), -1, drawn)
        columns[name] = [None if n < 0 else MAKERS[name](n) for n in numbers[name].tolist()]
    return pl.DataFrame(columns), numbers


@quick
@given(tables())
def test_rows_are_one_point_exactly_if_their_cells_in_use_are_equal(drawn):
    table, numbers = drawn
    encoder = Encoder().fit(table)
    used = [column for column in encoder.columns_ if column.is_used]
    cells = np.column_stack([numbers[c.name] < 0 if c.role == "presence" else numbers[c.name] for c in used])
    first, point_of, _ = encoder.distinct_rows(table)
    assert_array_equal(cells[first][point_of], cells)
    assert len(first) == len(np.unique(cells, axis=0))


@quick
@given(tables(), st.integers(0, 20), st.integers(1, 9))
def test_a_row_does_not_depend_on_its_batch_or_container(drawn, start, length):
    table, _ = drawn
    encoder = Encoder().fit(table)
    expected = encoder.transform(table)[start : start + length]
    batch = table.slice(start, length)
    as_text = batch.with_columns(pl.exclude("pair").cast(pl.String))
    for container in (batch, batch.to_pandas(), batch.to_dicts(), batch.to_arrow(), as_text, batch[:, ::-1]):
        assert_array_equal(encoder.transform(container), expected)


@quick
@given(tables())
def test_the_matrix_does_not_depend_on_the_order_or_names_of_columns(drawn):
    table, _ = drawn
    changed = table[:, ::-1].rename(lambda name: f"{len(name) % 3}_{name}")
    assert_array_equal(Encoder().fit_transform(changed), Encoder().fit_transform(table))


def test_columns_that_differ_only_late_in_a_long_table_keep_their_order():
    table = np.zeros((70_000, 5))
    table[:, 0] = np.random.default_rng(0).normal(size=len(table))
    table[[69_000, 69_001, 69_002], [1, 2, 3]] = 1
    table[:, 4] = table[:, 0] ** 3
    table[69_003, 0] = table[69_004, 4] = np.nan
    assert_array_equal(Encoder().fit_transform(table[:, ::-1]), Encoder().fit_transform(table))


@pytest.mark.filterwarnings("ignore:column .* alone tells")
def test_reversed_columns_give_the_same_model():
    table = mixed_table()
    labels = (table["amount"] > 60) & table["paid"]
    scores = [RareDetector().fit(columns, labels).alert_score(table) for columns in (table, table[:, ::-1])]
    assert_array_equal(*scores)
