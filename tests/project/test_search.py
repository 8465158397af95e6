import datetime as dt
from contextlib import suppress

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workbench import saved, sensors

from rarefind.errors import InputError
from rarefind.project.opening import load_project
from rarefind.project.search import search

N_ROWS = 60
REMARKS = ["Pump LEAKS badly", "a.*b (c) [d]", "user=root and more", "Größe ÄNDERN", None, "the pump is fine"]
ALL = set(range(N_ROWS))


def with_remark(*positions):
    return {row for row in ALL if row % len(REMARKS) in positions}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    start = dt.datetime(2026, 3, 1)
    prices = [f"{row},5" for row in range(N_ROWS)]
    prices[10:13] = "ERR", "<0,5", None
    frame = sensors(N_ROWS).with_columns(
        pl.Series("unit price", prices),
        remark=pl.Series(REMARKS * 10),
        seen=pl.Series([f"{start + dt.timedelta(hours=8 * row):%d/%m/%Y %H:%M}" for row in range(N_ROWS)]),
        serial=pl.int_range(N_ROWS) + 2**60,
        is_new=pl.int_range(N_ROWS) < 2,
    )
    return load_project(saved(frame, tmp_path_factory.mktemp("searched")), discover=False)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("pump", with_remark(0, 5)),
        ("leaks PUMP", with_remark(0)),
        ('"leaks pump"', set()),
        ("“pump leaks”", with_remark(0)),
        ("größe ändern", with_remark(3)),
        (".*", with_remark(1)),
        ("(c", with_remark(1)),
        ("p.mp", set()),
        ('"user=root and"', with_remark(2)),
        (str(2**60 + 7), {7}),
        ("err", {10}),
        ("heat>90", {0, 20, 40}),
        ("pump AND Heat ≥ 90", {0}),
        ("unit price <= 2.5", {0, 1, 2}),
        ('"unit price" = 2,5', {2}),
        ("unit price > 9 and unit price < 14", {9, 13}),
        ('unit price = "<0,5"', {11}),
        ("unit price < 1,250", {0}),
        ("unit price < 1.250", ALL - {10, 11, 12}),
        ("unit price is empty", {12}),
        ("remark is not empty", ALL - with_remark(4)),
        ("remark = the PUMP is fine", with_remark(5)),
        ("remark = pump", set()),
        ("remark != the pump is fine", ALL - with_remark(5)),
        ("remark contains [d]", with_remark(1)),
        ("seen = 2026-03-02", {3, 4, 5}),
        ("seen <= 02/03/2026", {0, 1, 2, 3, 4, 5}),
        ("seen < 2026-03-02 08:00", {0, 1, 2, 3}),
        (f"serial == {2**60 + 1}", {1}),
        ("is_new = yes", {0, 1}),
    ],
)
def test_words_and_conditions_find_their_rows(project, text, rows):
    assert set(search(project, text).rows) == rows


def test_the_columns_that_matched_are_named(project):
    assert search(project, "pump and heat > 90").columns == ["remark", "heat"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("haet > 5", 'did you mean "heat"'),
        ("user=root", "put them in quotes"),
        ("heat > warm", "needs a number"),
        ("heat > 5k", "needs a number"),
        ("seen > soon", "needs a date"),
        ("heat => 5", "is no comparison"),
        ("heat >", "give a value"),
        ("> 5", "name a column"),
        ("site > north", "holds text"),
        ("site = north or south", "one value"),
        ("heat > 5 shake < 2", 'Join several with "and"'),
        ('"pump', "no partner"),
        (" and ", "type some words"),
        ("x" * 501, "at most 500"),
    ],
)
def test_a_mistyped_search_says_what_is_wrong(project, text, message):
    with pytest.raises(InputError, match=message):
        search(project, text)


def test_typed_columns_compare_as_they_are_shown(tmp_path):
    moments = pl.datetime_range(dt.datetime(2026, 1, 1), dt.datetime(2026, 1, 1, 3), "1h", eager=True)
    frame = pl.DataFrame(
        {
            "at": moments.dt.replace_time_zone("Asia/Tokyo"),
            "level": pl.Series([0.1, float("nan"), 7, 8], dtype=pl.Float32),
            "small": pl.Series([1, 2, 3, 4], dtype=pl.UInt8),
            "vector": [[1.0, 2.0]] * 4,
        }
    )
    frame.write_parquet(tmp_path / "t.parquet")
    project = load_project(tmp_path / "t.parquet", discover=False)
    expected = {
        "at > 2026-01-01 01:30": [2, 3],
        "at = 2025-12-31T16:00:00Z": [1],
        "level > 1": [2, 3],
        "level = 0.1": [0],
        "level is empty": [1],
        "small > -1000 and small < 1.5": [0],
        "word": [],
    }
    assert {text: search(project, text).rows.tolist() for text in expected} == expected
    with pytest.raises(InputError, match="several values"):
        search(project, "vector > 1")


PIECES = ["heat", "seen", "remark", "serial", "is_new", "and", "contains", "is empty", "9" * 30, "1e999", "nan", '""']


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from([*PIECES, *'<>="\\(*', "!="]) | st.text(max_size=3), max_size=4))
def test_any_text_gives_rows_or_a_message(project, pieces):
    with suppress(InputError):
        assert set(search(project, " ".join(pieces)).rows) <= ALL
