"""A time keeps both its local clock and its instant, however it is written or held."""

import datetime as dt
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarefind.frames.convert import as_frame
from rarefind.frames.formats import Format
from rarefind.frames.parsing import type_column
from rarefind.frames.text import as_text
from rarefind.frames.zones import on_clock
from rarefind.reading.table import read_batches, read_table

INSTANTS = [dt.datetime(2024, month, 3 * month, 2 * month, 15, tzinfo=dt.UTC) for month in (1, 3, 7, 9)]
OFFSETS = [dt.timezone(dt.timedelta(minutes=minutes)) for minutes in (0, -300, 330, -570, 840)]
ZONES = [*OFFSETS, ZoneInfo("Europe/Berlin"), ZoneInfo("Australia/Lord_Howe")]
LAYOUTS = ["%Y-%m-%dT%H:%M:%S%z", "%d/%b/%Y:%H:%M:%S %z", "%a %b %d %H:%M:%S %z %Y", "%a %b %d %Y %H:%M:%S GMT%z"]


def written(times):
    return [time.isoformat(" ") for time in times]


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 2 * 10**9), st.sampled_from(ZONES)), min_size=1, max_size=5),
    st.sampled_from(LAYOUTS),
    st.sampled_from([("America/New_York", ZoneInfo("America/New_York")), ("-09:30", OFFSETS[3]), ("UTC", dt.UTC)]),
)
def test_instants_read_the_same_in_any_zone(stamps, layout, target):
    times = [dt.datetime.fromtimestamp(*stamp) for stamp in stamps]
    text = pl.Series([time.strftime(layout) for time in times])
    name, zone = target
    on_target = type_column(text, Format("date", zone=name, learned=True)).values
    assert on_target.to_list() == [time.astimezone(zone).replace(tzinfo=None) for time in times]
    assert type_column(text).values.to_list() == [time.replace(tzinfo=None) for time in times]


@pytest.mark.parametrize("zone", ZONES, ids=str)
def test_every_container_keeps_clock_and_instant(zone, tmp_path):
    times = [instant.astimezone(zone) for instant in INSTANTS]
    (tmp_path / "times.csv").write_text("t,n\n" + "".join(f"{time.isoformat()},1\n" for time in times) + ",2\n")
    cells = [*times, None]
    tables = [{"t": cells}, pd.DataFrame({"t": cells}), pa.table({"t": cells}), read_table(tmp_path / "times.csv")]
    for table in tables:
        assert as_text(as_frame(table)["t"]).to_list() == [*written(times), None]


@pytest.mark.parametrize(
    ("zones", "dtype"),
    [
        ([OFFSETS[1]], pl.Datetime("us", "Etc/GMT+5")),
        ([OFFSETS[2]], pl.Datetime("us", "Asia/Kolkata")),
        ([ZoneInfo("America/Toronto")], pl.Datetime("us", "America/New_York")),
        (OFFSETS, pl.String),
    ],
)
def test_a_column_is_text_only_where_no_zone_fits(zones, dtype, tmp_path):
    times = [instant.astimezone(zone) for instant in INSTANTS for zone in zones]
    (tmp_path / "times.csv").write_text("t,n\n" + "".join(f"{time.isoformat()},1\n" for time in times))
    column = read_table(tmp_path / "times.csv")["t"]
    assert column.dtype == dtype
    assert as_text(column).to_list() == written(times)


@pytest.mark.parametrize("late", ["2024-07-01 09:00:00-04:00", "2024-07-01 09:00:00"])
@pytest.mark.parametrize("early", ["2024-01-01 09:00:00-05:00", "2024-01-01 09:00:00"])
def test_batches_with_other_offsets_can_be_joined(early, late, tmp_path):
    (tmp_path / "times.csv").write_text("t,n\n" + f"{early},1\n" * 600 + f"{late},1\n")
    frames = [batch.frame for batch in read_batches(tmp_path / "times.csv", batch_bytes=1)]
    assert len(frames) > 1
    joined = as_text(pl.concat(frames, how="diagonal_relaxed")["t"]).gather([0, -1])
    assert joined.str.replace(".000000", "", literal=True).to_list() == [early, late]


@pytest.mark.parametrize("zone", ["Z", " UTC", " +0000", " +0000 UTC", "+00:00[Europe/London]", " GMT+0"])
def test_ways_to_name_a_zone(zone):
    text = pl.Series([f"2024-01-31 14:00:00{zone}", "2024-01-31 09:00:00 EST", "2024-01-31 14:00:00"])
    assert type_column(text, Format(zone="UTC")).values.to_list() == [dt.datetime(2024, 1, 31, 14)] * 3


def test_a_typed_column_on_another_clock():
    column = pl.Series(INSTANTS[:1]).dt.convert_time_zone("Asia/Tokyo")
    assert on_clock(column, "-05:00")[0] == dt.datetime(2024, 1, 2, 21, 15)
    assert on_clock(column, "")[0] == dt.datetime(2024, 1, 3, 11, 15)
