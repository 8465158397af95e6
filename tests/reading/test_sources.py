import datetime as dt
import json
import pickle
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from rarefind.errors import InputError
from rarefind.reading.sources.parquet import parquet_files
from rarefind.reading.table import load_table, read_batches, read_table


def write_part(path, *values):
    path.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"x": values}).write_parquet(path)


def test_every_data_file_of_a_folder_is_read(tmp_path):
    folder = tmp_path / "x=9" / "table"
    write_part(folder / "_day=1" / "000000_0", 1)
    write_part(folder / "_day=2" / "data.parq", 2)
    write_part(tmp_path / "elsewhere" / "part.parquet", 3)
    write_part(folder / "_day=__HIVE_DEFAULT_PARTITION__" / "part.parquet", 4)
    write_part(folder / "_temporary" / "part.parquet", 5)
    (folder / "_day=3").symlink_to(tmp_path / "elsewhere")
    (folder / "_day=1" / "loop").symlink_to(folder)
    assert read_table(folder).rows() == [(1, 1), (2, 2), (3, 3), (4, None)]
    files = pickle.loads(pickle.dumps(parquet_files(folder)))
    assert files[1].scan().collect().rows() == [(2, "2")]
    (folder / "_day=2" / "late.csv").write_text("x\n6\n")
    assert "late.csv" in load_table(folder).notes[0]
    assert parquet_files(folder) == []


def test_a_delta_table_gives_its_present_rows(tmp_path):
    deltalake = pytest.importorskip("deltalake")
    rows = pl.DataFrame({"x": range(10), "day": [1, 2] * 5})
    rows.write_delta(tmp_path, delta_write_options={"partition_by": "day"})
    deltalake.DeltaTable(tmp_path).delete("x >= 4")
    assert sorted(read_table(tmp_path).rows()) == rows.head(4).rows()
    with pytest.raises(InputError, match="give that folder itself"):
        read_table(tmp_path / "day=1")


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("_delta_log/0.json", r'Delta table.*pip install "\.\[sql\]"'),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_a_folder_with_deleted_rows_is_not_read_as_parquet(tmp_path, monkeypatch, marker, message):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    write_part(tmp_path / "data" / "part.parquet", 1)
    (tmp_path / marker).parent.mkdir()
    (tmp_path / marker).touch()
    with pytest.raises(InputError, match=message):
        read_table(tmp_path)
    assert parquet_files(tmp_path) == []


def test_int96_times_reach_past_2262(tmp_path):
    times = [dt.datetime(2025, 5, 6, 7), dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1)]
    pq.write_table(pa.table({"until": times}), tmp_path / "t", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_table(tmp_path / "t")["until"].to_list() == times


def test_periods_of_pandas_are_read(tmp_path):
    pd.DataFrame({"day": pd.period_range("2025-03-30", periods=2, freq="D")}).to_parquet(tmp_path / "t")
    assert read_table(tmp_path / "t")["day"].to_list() == [dt.date(2025, 3, 30), dt.date(2025, 3, 31)]


def test_a_known_format_is_refused_by_its_name(saved):
    with pytest.raises(InputError, match="is a PDF document"):
        read_table(saved(b"%PDF-1.7\n1,2\n"))


def test_a_stray_cell_far_away_is_named(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Data").write_column(0, 0, ["n", 1, 2])
        scratch = book.add_worksheet("Scratch")
        scratch.write("A1", 1)
        scratch.write("XAB1000000", "x")
    with pytest.raises(InputError, match='"Scratch" is nearly empty but reaches to XAB1000000'):
        read_table(tmp_path / "book.xlsx")
    assert read_table(tmp_path / "book.xlsx", sheet="Data").rows() == [(1,), (2,)]


@pytest.mark.parametrize("margin", [0, 2])
def test_a_cell_merged_over_rows_gives_each_its_value(tmp_path, margin):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range(margin, margin, margin, margin + 2, "Title")
        for row, cells in enumerate([["n", "m", "site"], [1, 5], [2, 7], [4, 6, "south"], [9, 1]], margin + 1):
            sheet.write_row(row, margin, cells)
        sheet.merge_range(margin + 2, margin + 2, margin + 3, margin + 2, "north")
    frame, _ = load_table(tmp_path / "book.xlsx")
    assert frame.rows() == [(1, 5, "north"), (2, 7, "north"), (4, 6, "south"), (9, 1, None)]


@pytest.mark.parametrize("opening", ['{"a":', "[", '{"]}":'])
def test_deep_json_is_refused(saved, opening):
    closing = "]" if opening == "[" else "}"
    line = '{"a":' + opening * 400 + "1" + closing * 400 + "}"
    for content in ('{"a":1}\n' + line, f"[{line}]"):
        with pytest.raises(InputError, match="deeper than the limit"):
            read_table(saved(content))


def test_many_brackets_are_not_depth(saved):
    row = {"text": "[" * 99, "v": [[1]] * 99}
    assert read_table(saved(json.dumps(row)))["text"].to_list() == [row["text"]]


@pytest.mark.parametrize("name", ["user{}", "{}@mail.example.org", "customer-{}-last-seen"])
def test_json_whose_names_are_data_is_refused(saved, name):
    rows = [{name.format(n): n} for n in range(9_000)]
    for content in ("\n".join(map(json.dumps, rows)), json.dumps(rows)):
        with pytest.raises(InputError, match="field names or more"):
            read_table(saved(content))


def test_a_field_that_later_rows_lack_is_a_gap_in_their_batches(saved):
    path = saved('{"n": 1, "port": "080"}\n\n{"n": 2}\n{"n": 3}')
    rows = [row for frame, _ in read_batches(path, text=["port"], batch_bytes=1) for row in frame.rows()]
    assert rows == read_table(path, text=["port"]).rows() == [(1, "080"), (2, None), (3, None)]


def test_elapsed_times_in_a_workbook_are_durations(tmp_path):
    days = [0.25, 1.5, 400]
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["waited", "born"])
        sheet.write_column("B3", days, book.add_format({"num_format": "[h]:mm"}))
        sheet.write_column("C3", [1, 2, 400], book.add_format({"num_format": "yyyy-mm-dd"}))
    frame = read_table(tmp_path / "book.xlsx")
    assert frame["waited"].to_list() == [dt.timedelta(days=n) for n in days]
    assert frame["born"][0] == dt.date(1900, 1, 1)
