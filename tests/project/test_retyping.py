"""Cells that were kept as text come back as they were."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_series_equal

from rarefind.frames.sparse import sparse_column
from rarefind.frames.text import as_text
from rarefind.project.earlier import joined
from rarefind.project.retyping import typed_like

TIMES = pl.Series([datetime(2026, 3, 29, 0, 30, 0, 125_000), datetime(2026, 10, 25, 1, 30), None])
COLUMNS = [
    pl.Series([0.1, 1e-300, -3.0, float("inf"), None]),
    pl.Series([0.1, 7.0], dtype=pl.Float32),
    pl.Series([2**63 - 1, -5, None]),
    pl.Series([Decimal("1.10"), None]),
    pl.Series([True, False, None]),
    pl.Series([date(2026, 1, 2), None]),
    TIMES,
    TIMES.dt.cast_time_unit("ns").dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/London"),
    pl.Series([time(1, 2, 3), None]),
    pl.Series([timedelta(days=3, seconds=1.5), timedelta(seconds=-5), None]),
    pl.Series([b"\x00\xff", None]),
    pl.Series([[1.5, 2.0], None], dtype=pl.Array(pl.Float32, 2)),
    pl.Series([["a", "é"], [], None]),
    sparse_column("", np.array([[0, 2.5, 1], [3, 0, 0]]), ["a", "b", "c"]),
]


@pytest.mark.parametrize("column", COLUMNS, ids=lambda column: str(column.dtype)[:20])
def test_text_gives_the_cells_back(column):
    assert_series_equal(typed_like(as_text(column), column), column, check_exact=True)


@pytest.mark.parametrize(
    ("earlier", "now", "expected"),
    [
        (pl.Series([1.5, 300.0]), pl.Series([2], dtype=pl.Int8), [2, 1.5, 300]),
        (pl.Series(["7", "n/a"]), pl.Series([2.5]), [2.5, 7, None]),
        (pl.Series([7]), pl.Series(["A7"]), ["A7", "7"]),
        (pl.Series(["new"]), pl.Series(["old"], dtype=pl.Enum(["old"])), ["old", "new"]),
        (pl.Series(["new"]), pl.Series(["old"], dtype=pl.Categorical), ["old", "new"]),
        (pl.Series([[1.0]]), pl.Series([[1.0, 2.0]], dtype=pl.Array(pl.Float64, 2)), [[1, 2], None]),
    ],
)
def test_a_column_whose_type_has_changed_joins_the_new_one(earlier, now, expected):
    assert joined([now.to_frame("x"), typed_like(earlier, now).to_frame("x")])["x"].to_list() == expected


def test_sparse_rows_keep_the_features_that_are_still_there():
    earlier = sparse_column("x", np.array([[1, 2.0]]), ["gone", "b"])
    now = sparse_column("x", np.array([[3, 0.0]]), ["b", "new"])
    assert as_text(joined([now.to_frame(), typed_like(earlier, now).to_frame()])["x"]).to_list() == ["b: 3", "b: 2"]
