import datetime as dt
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from rarefind.encoding.encoder import Encoder
from rarefind.errors import InputError
from rarefind.frames.convert import as_frame, unique_names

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
    assert encoder.transform(frame).tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 0]]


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
        (scipy.sparse.eye(3), "sparse"),
    ],
)
def test_what_is_not_a_table(data, message):
    with pytest.raises(InputError, match=message):
        as_frame(data)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_every_sparse_format_is_refused_by_name(layout):
    with pytest.raises(InputError, match="sparse input"):
        as_frame(scipy.sparse.eye_array(3, format=layout))
