import csv
import io

import polars as pl
from awkward_tables import mixed_table
from polars.testing import assert_frame_equal

from rarefind.frames.text import as_text
from rarefind.frames.writing import write_csv
from rarefind.reading.table import read_table

RISKY = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "'=already", "'-", '=HYPERLINK("x", "y")']
HARMLESS = ["-12.5", "-", "a=b", "'quoted'", 'commas, "quotes"\nand lines']


def written(frame, **options):
    write_csv(frame, file := io.BytesIO(), **options)
    return file.getvalue()


def test_formulas_stay_text_and_numbers_stay_numbers():
    cells = [*RISKY, "\t=1", *HARMLESS]
    frame = pl.DataFrame({"=name": cells}).with_columns(n=-1.5, low=float("-inf"))
    header, *rows = csv.reader(io.StringIO(written(frame).decode()))
    assert header == ["'=name", "n", "low"]
    assert [row[0] for row in rows] == ["'" + cell for cell in [*RISKY, "\t=1"]] + HARMLESS
    assert rows[0][1:] == ["-1.5", "'-inf"]
    assert written(frame[0], header=False) == b"'=1+1,-1.5,'-inf\n"


def test_what_is_written_reads_back(tmp_path):
    frame = mixed_table(len(RISKY + HARMLESS)).with_columns(pl.Series("=text", RISKY + HARMLESS))
    frame = frame.with_columns(pl.Series("extreme", [float("-inf"), 1e-300, 1.234] * 4), late=-pl.col("waited"))
    (tmp_path / "table.csv").write_bytes(written(frame))
    assert_frame_equal(read_table(tmp_path / "table.csv"), frame, check_exact=True)


def test_cells_are_shown_plainly():
    assert as_text(pl.Series([12.0, 0.1, float("nan"), None])).to_list() == ["12", "0.1", None, None]
    assert as_text(pl.Series(["2024-01-31T09:30:00"]).str.to_datetime()).to_list() == ["2024-01-31 09:30:00"]


def test_no_spreadsheet_sees_a_formula_wherever_it_splits(tmp_path):
    cells = ["x;=1+1;", 'x;"=1+1', "x; @A1", "x\n=1+1", "x;'=1", "=1;=2", "\tindented", "a;b"]
    text = written(pl.DataFrame({"n": range(len(cells)), "note": cells})).decode()
    for separator in ",;":
        seen = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert not [cell for cell in seen if cell.strip().startswith(("=", "@"))]
    assert text.endswith('6,"\tindented"\n7,"a;b"\n')
    (tmp_path / "sheet.csv").write_text(text)
    assert read_table(tmp_path / "sheet.csv", text=True)["note"].to_list() == [cell.strip() for cell in cells]
