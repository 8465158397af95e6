import datetime as dt
import struct

import numpy as np
import polars as pl
import pytest
from awkward_tables import mixed_table

from rarefind.frames.keys import as_digests, row_digests, row_keys
from rarefind.reading.table import read_table


def test_keys_never_change():
    frame = pl.DataFrame(
        {
            "n": [1.5, None],
            "s": ["Köln", "007"],
            "d": [dt.date(2024, 1, 31), None],
            "b": [True, False],
            "v": [[0.1, 2.0], None],
            "big": [2**60 + 1, 3],
            "t": [dt.time(9, 30), None],
            "w": [None, dt.timedelta(seconds=90)],
        }
    )
    assert row_keys(frame).to_list() == ["rc09f98d0bf239a97", "r9cafa50d27b5102d"]
    assert as_digests([*row_keys(frame), "r12", "A7", None]) == [*row_digests(frame), None, None, None]


def test_keys_follow_the_recipe_in_plain_integers():
    def mix(x):
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    def digest(text):
        return sum(mix(byte ^ mix(position)) for position, byte in enumerate(text.encode(), 1)) % 2**64

    total = mix(int.from_bytes(struct.pack("<d", 1.5), "little") ^ digest("n")) + mix(digest("Köln") ^ digest("s"))
    assert row_keys(pl.DataFrame({"n": [1.5], "S": ["Köln"]}))[0] == f"r{mix(total % 2**64):016x}"


def test_order_storage_and_empty_columns_do_not_matter():
    frame = mixed_table()
    changed = frame.with_columns(
        pl.col("items").cast(pl.Float64),
        pl.col("amount").cast(pl.Float32),
        pl.col("weight").fill_null(np.nan),
        pl.col("channel").cast(pl.Categorical),
        pl.col("placed").dt.cast_time_unit("ns").dt.replace_time_zone("UTC"),
        pl.col("embedding").cast(pl.Array(pl.Float32, 3)),
        empty=None,
    )
    assert row_keys(changed[::-1, ::-1]).to_list() == row_keys(frame).to_list()[::-1]
    assert row_keys(frame.clear()).to_list() == []


def test_other_rows_do_not_matter():
    keys = row_keys(pl.DataFrame({"x": [1, 20]})).to_list()
    cells = pl.DataFrame({"x": ["1,5", "2", "NA", "DE", "3 kg", "01/02/2024", "2024-01-31", "007", "TRUE", "9" * 20]})
    assert [row_keys(cells[row])[0] for row in range(len(cells))] == row_keys(cells).to_list()
    words = pl.DataFrame({"x": ["a", None, "bc " * 40_000]})
    assert row_keys(pl.concat([words[:2]] * 600 + [words])).tail(3).equals(row_keys(words))
    for column in ([1.0, 20.0, 0.5], [1, 20, 2**62], ["1", "20", "007"], ["1", "20", "a", "b", "c"]):
        assert row_keys(pl.DataFrame({"x": column})).to_list()[:2] == keys


def test_blocks_of_rows_and_joined_columns_do_not_matter(monkeypatch):
    frame = mixed_table().with_columns(huge=2**60, unpaid=pl.when("paid").then(False))
    expected = row_keys(frame)
    monkeypatch.setattr("rarefind.frames.keys.BLOCK_ROWS", len(frame) // 3 + 1)
    monkeypatch.setattr("rarefind.frames.keys.JOINED_CELLS", 1)
    assert row_keys(frame).equals(expected)


@pytest.mark.parametrize("writer", ["write_csv", "write_parquet", "write_ndjson", "write_excel"])
@pytest.mark.parametrize("text", [(), ("items", "placed", "paid", "amount")])
def test_file_formats_and_columns_kept_as_text_do_not_matter(tmp_path, writer, text):
    frame = mixed_table().drop("embedding", "waited", "weight")
    getattr(frame, writer)(tmp_path / "table.xlsx")
    assert row_keys(read_table(tmp_path / "table.xlsx", text=text)).to_list() == row_keys(frame).to_list()


def test_different_rows_have_different_keys():
    assert row_keys(pl.DataFrame({"x": [f"u{i}" for i in range(200_000)]})).is_unique().all()
    grid = np.indices((30, 30, 30)).reshape(3, -1).T
    assert row_keys(pl.from_numpy(grid)).n_unique() == len(grid)
    for column in (
        ["7", "007", "07"],
        [2**60, 2**60 + 1],
        ["1" * 20, "1" * 19 + "2"],
        [[1, 2], [2, 1], [1]],
        [0, None],
    ):
        assert row_keys(pl.DataFrame({"x": column})).is_unique().all()
