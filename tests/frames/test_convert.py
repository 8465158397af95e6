import datetime as dt
import decimal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_series_equal

from rarefind.encoding.encoder import Encoder
from rarefind.errors import InputError
from rarefind.frames.convert import as_frame, unique_names
from rarefind.reading.table import read_table

COLUMNS = {"x0": [1.5, None, 3.0], "x1": ["a", "b", None]}
ROWS = [[1.5, "a"], [np.nan, "b"], [3, None]]


@pytest.mark.parametrize(
    "data",
    [
        COLUMNS,
        ROWS,
        np.array(ROWS, dtype=object),
        [{"x0": 1.5, "x1": "a"}, {"x1": "b"}, {"x0": 3}],
        pd.DataFrame(ROWS, index=[9, 9, 2]),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame(COLUMNS).astype({"x1": "category"}),
        pd.DataFrame(COLUMNS).astype({"x1": "string[python]"}),
        pa.table(COLUMNS),
        pl.LazyFrame(COLUMNS),
    ],
)
def test_every_holder_gives_the_same_cells(data):
    assert as_frame(data).fill_nan(None).to_dict(as_series=False) == COLUMNS


@pytest.mark.parametrize(
    "column",
    [
        np.array([1, 2, 9], ">i4"),
        np.array([1, 2, 9], np.float16),
        np.array([1, 2, 9], np.uint64),
        np.array([1, 2, 9], "m8[s]"),
        [1, "2", 9.0],
        [decimal.Decimal(n) for n in (1, 2, 9)],
        [dt.timedelta(days=n) for n in (1, 2, 9)],
        pd.Series([1, 2, 9], dtype="Sparse[int]"),
    ],
)
def test_unusual_number_types(column):
    np.testing.assert_allclose(Encoder().fit_transform({"x": column}).ravel(), [-0.25, 0, 1.75], rtol=1e-6)


@pytest.mark.parametrize(
    "column",
    [
        pd.cut([1, 5, 9, 1], 3),
        pd.PeriodIndex(["2024-01", "2024-02", "2024-03", "2024-01"], freq="M"),
        [b"a", b"\xff", b"c", b"a"],
        [{1}, {2}, {3}, {1}],
        [1, "a", (2, 3), 1],
    ],
)
def test_other_objects_are_categories(column):
    frame = pd.DataFrame({"x": column})
    encoder = Encoder().fit(frame)
    assert encoder.transform(pd.concat([frame, frame]))[:4].tolist() == encoder.transform(frame).tolist()
    matrix = encoder.transform(frame)
    assert (matrix @ matrix.T).tolist() == [[1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 1]]


def test_masked_cells_are_gaps_and_records_are_flattened():
    assert as_frame(np.ma.masked_equal([[1], [0]], 0)).fill_nan(None).rows() == [(1,), (None,)]
    assert as_frame([{"a": {"b": 1, "c": {"d": 2}}}]).to_dicts() == [{"a.b": 1, "a.c.d": 2}]


def test_blank_and_repeated_names():
    assert unique_names(["a", "", "a", "a_2", "a"]) == ["a", "column_2", "a_3", "a_2", "a_4"]
    assert as_frame(pd.DataFrame([[1, 2]], columns=["a", "a"])).columns == ["a", "a_2"]
    assert as_frame(pl.DataFrame({"^GSPC in $": [1], "": [2]})).columns == ["^GSPC in $_", "column_2"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("table.csv", "read_table"),
        (np.arange(3), "2D"),
        (None, "2D"),
        ([[1, 2], [3]], "rows of one length"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        ({"a": 1}, "single value"),
        ({"a": "text"}, "single value"),
        (np.ones((2, 2), complex), "Complex"),
    ],
)
def test_what_is_not_a_table(data, message):
    with pytest.raises(InputError, match=message):
        as_frame(data)


def masked(values):
    return np.ma.array(values, mask=[False, True, False])


@pytest.mark.parametrize("values", [[0.5, 1e20, 2.5], [2**60 + 1, 9, 3], [True, True, False], ["a", "hidden", "c"]])
def test_a_masked_cell_is_a_gap_in_any_container(values):
    column = masked(values)
    records = np.ma.zeros(3, [("x0", column.dtype)])
    records["x0"] = column
    tables = [
        {"x0": column},
        {"x0": list(column)},
        [{"x0": cell} for cell in column],
        column[:, None],
        list(column[:, None]),
        [[cell] for cell in column],
        records,
    ]
    for table in tables:
        assert as_frame(table)["x0"].to_list() == [values[0], None, values[2]]


def test_masked_entries_of_vectors_and_masked_dates():
    assert as_frame({"v": [masked([1.0, 9.0, 3.0])]})["v"].to_list() == [[1, None, 3]]
    days = masked(np.array(["2024-01-01", "2024-01-02", "2024-01-03"], "M8[D]"))
    assert as_frame({"day": days})["day"].dt.day().to_list() == [1, None, 3]


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(
    st.one_of(
        st.lists(cell, min_size=1, max_size=6)
        for cell in (st.integers(-(10**9), 10**9), st.integers(-999, 999).map(lambda n: n + 0.25), st.booleans())
    )
)
def test_a_column_with_gaps_is_the_same_in_every_container(tmp_path_factory, cells):
    columns = {"x": [*cells, None], "other": ["a"] * (len(cells) + 1)}
    expected = pl.DataFrame(columns)
    path = tmp_path_factory.mktemp("table") / "table.csv"
    expected.write_csv(path)
    tables = [
        columns,
        {"x": [*cells, pd.NA], "other": columns["other"]},
        pd.DataFrame(columns),
        pd.DataFrame(columns).convert_dtypes(),
        pa.table(columns),
        read_table(path, header=1),
    ]
    for table in tables:
        assert_series_equal(as_frame(table)["x"], expected["x"])


def test_categories_of_numbers_are_written_as_the_numbers_are():
    for values in ([7, 12, 7], [7.0, 12.0, 7.0]):
        column = as_frame(pd.DataFrame({"x": pd.Categorical([*values, None])}))["x"]
        assert column.to_list() == ["7", "12", "7", None]


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "D", "h", "min", "s"])
def test_periods_are_the_same_from_pandas_and_from_parquet(frequency, tmp_path):
    periods = pd.PeriodIndex(["1965-11-30 10:20:30", None, "2024-02-29 23:59:01"], freq=frequency)
    frame = pd.DataFrame({"p": periods})
    frame.to_parquet(tmp_path / "periods.parquet")
    for table in (frame, pl.read_parquet(tmp_path / "periods.parquet"), pa.table(frame)):
        assert as_frame(table)["p"].to_list() == [str(periods[0]), None, str(periods[2])]


def test_pandas_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from rarefind.frames.convert import as_frame
frame = pd.DataFrame({"s": ["a", None], "t": pd.to_datetime(["2024-01-31T09:00-05:00", None])})
frame["c"] = frame["s"].astype("category")
text, time, category = as_frame(frame).row(0)
assert (text, time.isoformat(), category) == ("a", "2024-01-31T09:00:00-05:00", "a")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
