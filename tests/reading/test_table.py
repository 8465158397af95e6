import bz2
import csv
import datetime as dt
import gzip
import io
import json
import lzma
import random
import re

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from rarefind.encoding.encoder import Encoder
from rarefind.errors import InputError
from rarefind.reading import splitting
from rarefind.reading import table as reading
from rarefind.reading.table import load_table, read_batches, read_table

CLEAN = """\
id,day,amount,count,city,paid
007,2024-01-31,1234.5,3,Zürich,true
010,2024-02-01,-12.25,1200,São Paulo,false
013,2024-02-05,,7,"Köln, Süd",true
024,2024-03-04,0.125,40,Zürich,true
"""
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)
EXPECTED = pl.DataFrame(
    {
        "id": ["007", "010", "013", "024"],
        "day": [dt.date(2024, 1, 31), dt.date(2024, 2, 1), dt.date(2024, 2, 5), dt.date(2024, 3, 4)],
        "amount": [1234.5, -12.25, None, 0.125],
        "count": [3, 1200, 7, 40],
        "city": ["Zürich", "São Paulo", "Köln, Süd", "Zürich"],
        "paid": [True, False, True, True],
    }
)
GERMAN = """\
id;day;amount;count;city;paid
007;31.01.2024;1.234,50 €;3;Zürich;WAHR
010;01.02.2024;-12,25 €;1.200;São Paulo;FALSCH
013;05.02.2024;-;7;Köln, Süd;WAHR
024;04.03.2024;0,125 €;40;Zürich;WAHR
"""


def rewritten(**dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(csv.reader(CLEAN.splitlines()))
    return text.getvalue()


SAME = {
    "clean": CLEAN,
    "semicolons": rewritten(delimiter=";"),
    "tabs": rewritten(delimiter="\t"),
    "pipes": rewritten(delimiter="|"),
    "all quoted": rewritten(quoting=csv.QUOTE_ALL),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "spaces after separators": CLEAN.replace(",", ", ").replace(",  ", ", "),
    "separator after each line": CLEAN.replace("\n", ",\n"),
    "separator after each row": HEADER + BODY.replace("\n", ",\n"),
    "separator after the header": HEADER.replace("\n", ",\n") + BODY,
    "word for a gap": CLEAN.replace(",,", ",N/A,"),
    "padding": CLEAN.replace("Paulo", "Paulo\0\0"),
    "spreadsheet days": re.sub(
        r"2024-..-..", lambda day: str(dt.date.fromisoformat(day[0]).toordinal() - 693_594), CLEAN
    ),
    "German": GERMAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16")},
    **{packer.__name__: packer.compress(CLEAN.encode()) for packer in (gzip, bz2, lzma)},
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_ordinary_ways_to_save_give_the_same_table(saved, content):
    assert_frame_equal(read_table(saved(content, "a [copy]*.csv")), EXPECTED)


SET_ASIDE = {
    "title": ("Sales, by city\n\n" + CLEAN, "above the table"),
    "padded title": ("Sales,,,,,\n,,,,,\n" + CLEAN, "above the table"),
    "comments": ("# from: a, b, c, d\n# on Monday\n" + CLEAN, "lines 1, 2 above"),
    "separator line": ("sep=;\n" + GERMAN, "above the table"),
    "group names": ("Order,When,Sums,,Place,\n" + CLEAN, "above the table"),
    "units": (HEADER + ",,EUR,pieces,,\n" + BODY, "as units"),
    "totals": (CLEAN + "Total,,1222.375,1250,,\n", "as totals"),
    "totals without a word": (CLEAN + ",,1222.38,1250,,\n", "as totals"),
    "totals and means": (CLEAN + "Sum,,1222.375,1250,,\nAverage,,407.46,312.5,,\n", "as totals"),
    "totals on top": (HEADER + "Total,,1222.375,1250,,\n" + BODY, "as totals"),
    "subtotals": (HEADER + "".join(LINES[:2]) + "Feb Total,,1222.25,1203,,\n" + "".join(LINES[2:]), "as totals"),
    "details as wide as the table": ("From,2024-01-01,To,2024-04-01,By,Ann\n\n" + CLEAN, "above the table"),
    "Windows-1252": (GERMAN.encode("cp1252"), 'Windows-1252, as in "€"'),
    "footer": (CLEAN + "(4 rows)\n", "below the table"),
    "blank rows": (HEADER + LINES[0] + "\n  \n,,,,,\n" + "".join(LINES[1:]), "lines 3, 4, 5 as blank"),
    "joined files": (HEADER + LINES[0] + HEADER + "".join(LINES[1:]), "line 3 as a repeat of the header"),
}


@pytest.mark.parametrize(("content", "note"), SET_ASIDE.values(), ids=SET_ASIDE)
def test_what_is_not_data_is_set_aside_with_a_warning(saved, content, note):
    with pytest.warns(UserWarning, match=note):
        assert_frame_equal(read_table(saved(content)), EXPECTED)
    batches = list(read_batches(saved(content)))
    assert sum(len(batch.frame) for batch in batches) == 4
    assert note in " ".join(note for batch in batches for note in batch.notes)


@pytest.mark.parametrize(
    "content",
    [
        "brand,price\nShell,1.5\nEsso,1.7\nBP,1.6\nTotal,1.8\n",
        "brand,price,town\nShell,1.5,A\nTotal,,B\nTotal,1.6,C\nBP,1.8,D\n",
        "name,age,note\nAnn,31,a\nBob,45,b\nEve,27,c\nMax,52,\n",
        "a,b\n1,2\n2,3\n3,5\n6,10\n",
        "name,mass\nAnn,heavy\nBob,71\nEve,64\nJoe,80\n",
        "x,y\nabout 3,p\n1,q\n2,r\n4,s\n",
        "name,a,b,c\nAnn,1,2,3\nBob,4,5,6\nEve,7,8,8\nJoe,,,\n",
        "name,2019,2020\na,5,7\nb,1,2\nc,3,4\nd,9,9\n",
        "0,1,2\n5,7,1\n1,2,2\n3,4,3\n9,9,4\n",
        ",x\n0,1.5\n1,2.5\n2,0.5\n3,7.5\n",
        "1.5,a\n2.5,b\n0.5,a\n7.5,b\n",
        'size,n\n5" pipe,1\n7" pipe,2\n3" pipe,3\nnone,4\n',
        "word\nNew York\nSan Jose\nOslo\nLa Paz\n",
        "x^,y\n1,2\n3,4\n5,6\n7,9\n",
    ],
)
def test_real_rows_are_kept(saved, content):
    assert len(load_table(saved(content)).frame) == 4


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_one_letter_is_enough_to_tell_the_encoding(saved, encoding):
    for word in ["Müller", "São", "°C", "Ærø", "€", "“q”", "µm"]:
        assert load_table(saved(f"a,b\n1,x{word}\n".encode(encoding))).frame["b"][0] == f"x{word}"


def test_names_and_text(saved):
    frame, notes = load_table(saved("a,,a, b \n1,NA,x,NA\n2,DE,y,-\n"), text="A_2")
    assert frame.to_dict(as_series=False) == {
        "a": [1, 2],
        "column_2": ["NA", "DE"],
        "a_2": ["x", "y"],
        "b": [None, "-"],
    }
    assert notes == []
    assert read_table(saved("a,b\n1.50,2\n"), text=["a"]).rows() == [("1.50", 2)]
    assert read_table(saved("a,b\n")).shape == (0, 2)
    assert read_table(saved("column_1\nNA\n")).rows() == [(None,)]


def test_everything_as_written(saved):
    frame = read_table(saved("a;b\n1.234;NA\n01/02/03;'=x\n;\nTotal;-\n"), text=True)
    assert frame.rows() == [("1.234", "NA"), ("01/02/03", "=x"), (None, None), ("Total", "-")]


def test_a_stray_word_is_a_gap_with_its_place(saved):
    with pytest.warns(UserWarning, match='row 2, column "amount": "ca. 12" is not a number'):
        assert read_table(saved(CLEAN.replace("-12.25", "ca. 12")))["amount"].to_list() == [1234.5, None, None, 0.125]


@pytest.mark.parametrize(
    ("content", "message", "options", "value"),
    [
        ("a;b\n1.234;x\n17;y\n", 'row 1, column "a".*decimal', {"decimal": ","}, 1234),
        ("a\tb\n1,234\tx\n17\ty\n", "decimal", {"decimal": ","}, 1.234),
        ("a,b\n01/02/2024,x\n", "date.order", {"date_order": "mdy"}, dt.date(2024, 1, 2)),
        ("a,b\né,1\n".encode("utf-16-le"), "set encoding=", {"encoding": "utf-16-le"}, "é"),
    ],
)
def test_an_option_settles_what_is_ambiguous(saved, content, message, options, value):
    with pytest.raises(InputError, match=message):
        read_table(saved(content))
    assert read_table(saved(content), **options)["a"][0] == value


def test_other_layout_options(saved):
    assert read_table(saved("a  b\n 1  2\n10 20\n"), separator="space").rows() == [(1, 2), (10, 20)]
    assert read_table(saved("a,b\nc,d\n"), header=0).rows() == [("a", "b"), ("c", "d")]
    assert load_table(saved("a,b\nc,d\n1,2\n"), header=2).frame.to_dicts() == [{"c": 1, "d": 2}]


BAD = {
    "short row": (CLEAN.replace(",1200", ""), {}, 'line 3: 5 cells .*"paid"'),
    "long row": (CLEAN.replace('"', ""), {}, 'line 4: 7 cells .*"true"'),
    "short and long rows": (CLEAN.replace(",1200", "").replace('"', ""), {}, "line 3"),
    "row of one cell": (HEADER + LINES[0] + "oops\n" + LINES[1], {}, "line 3"),
    "short header": ("a,b\n1,2,3\n4,5,6\n7,8,9\n", {}, "line 2"),
    "cut short": (CLEAN[:-12], {}, "line 5"),
    "open quote": (CLEAN.replace('Süd"', "Süd"), {}, "line 4: a quoted cell"),
    "huge cell": (CLEAN + "025,2024-03-04,1,1," + "x" * 1_000_001 + ",true\n", {}, "limit of 1,000,000"),
    "too wide": (",".join("a" * 20_001), {}, "limit is 20,000"),
    "empty": ("", {}, "empty"),
    "blank": ("\n \n", {}, "empty"),
    "binary": (np.random.default_rng(0).bytes(5000), {}, "not text"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-20], {}, "damaged or cut short"),
    "cut Parquet": (b"PAR1\x15\0" * 9, {}, "damaged or cut short"),
    "zip": (b"PK\x03\x04" + bytes(50), {}, "not a readable workbook"),
    "bad JSON": ('{"a": 1}\n{"a": 2,}\n', {}, "line 2: not JSON"),
    "JSON number": ('{"a": 1}\n3\n', {}, "not a JSON object"),
    "wrong encoding": (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "set encoding="),
    "unknown encoding": (CLEAN, {"encoding": "klingon"}, "no encoding"),
    "unknown column": (CLEAN, {"text": ["town"]}, 'no column "town"'),
    "long separator": (CLEAN, {"separator": "::"}, "one character"),
    "unknown mark": (CLEAN, {"decimal": ";"}, "decimal mark"),
    "unknown order": (CLEAN, {"date_order": "dym"}, "date order"),
    "header past the end": (CLEAN, {"header": 99}, "line 99"),
}


@pytest.mark.parametrize(("content", "options", "message"), BAD.values(), ids=BAD)
def test_bad_files_name_the_cause(saved, content, options, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content), **options)
    with pytest.raises(InputError, match=message):
        list(read_batches(saved(content), **options))


def test_missing_file_and_empty_folder(tmp_path):
    with pytest.raises(InputError, match="no file"):
        read_table(tmp_path / "none.csv")
    with pytest.raises(InputError, match="no Parquet files"):
        read_table(tmp_path)


@pytest.mark.parametrize("writer", ["write_parquet", "write_ipc", "write_ndjson", "write_json", "write_excel"])
def test_other_formats_are_known_by_their_content(tmp_path, writer):
    getattr(EXPECTED, writer)(content := io.BytesIO())
    (tmp_path / "table").write_bytes(content.getvalue())
    assert_frame_equal(read_table(tmp_path / "table"), EXPECTED)


def test_workbook_with_several_sheets_keeps_every_digit(tmp_path):
    rows = [[1 / 3, 1.234, "1,5"], [1e-12, 2.345, 2], [5, 3.456, "3.250"]]
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Notes").write_column(0, 0, ["about", "this"])
        sheet = book.add_worksheet("Data")
        sheet.write(0, 0, "Measurements")
        for i, row in enumerate([["a", "b", "c"], *rows]):
            sheet.write_row(i + 2, 1, row)
    frame, notes = load_table(tmp_path / "book.xlsx")
    assert frame.rows() == [(1 / 3, 1.234, 1.5), (1e-12, 2.345, 2), (5, 3.456, 3250)]
    assert any('"Data"' in note for note in notes)
    assert read_table(tmp_path / "book.xlsx", sheet="Notes").rows() == [("this",)]
    with pytest.raises(InputError, match="its sheets are Notes, Data"):
        read_table(tmp_path / "book.xlsx", sheet="Other")


def test_json_lines_with_nesting_mixed_types_and_nan(saved):
    records = [{"a": 1, "b": {"c": "x"}, "v": [1, 2]}, {"a": "2.5", "v": [0.5, 3]}, {"a": float("nan"), "b": None}]
    frame = read_table(saved("\n".join(map(json.dumps, records))))
    assert frame.select("a", "b.c", "v").rows() == [(1, "x", [1, 2]), (2.5, None, [0.5, 3]), (None, None, None)]


def test_npy(tmp_path):
    np.save(tmp_path / "x.npy", array := np.arange(6.0).reshape(3, 2))
    assert read_table(tmp_path / "x.npy").to_dict(as_series=False) == {"x0": [0, 2, 4], "x1": [1, 3, 5]}
    np.save(tmp_path / "x.npy", array.astype(object))
    with pytest.raises(InputError, match="Python objects"):
        read_table(tmp_path / "x.npy")


def test_a_folder_of_parquet_files_is_one_table(tmp_path):
    for folder, name, value in [("year=2023", "part-2", 1), ("year=2023", "part-10", 2.5), ("year=2024", "part-1", 3)]:
        (tmp_path / folder).mkdir(exist_ok=True)
        pl.DataFrame({"x": [value], "v": [[1.0, 2.0]]}).write_parquet(tmp_path / folder / f"{name}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path).rows() == [(1, [1, 2], 2023), (2.5, [1, 2], 2023), (3, [1, 2], 2024)]


def long_file(saved, early, late, n_rows=3_000):
    return saved("n;x\n" + "".join(f"{i};{early}\n" for i in range(n_rows)) + f"{n_rows};{late}\n")


@pytest.mark.parametrize(
    ("early", "late", "first", "last"),
    [
        ("1", "2.5", 1, 2.5),
        ("1.234", "5,5", 1234, 5.5),
        ("1,234", "5,5", 1.234, 5.5),
        ("1,234", "5.5", 1234, 5.5),
        ("", "a", None, "a"),
        ("", "7", None, 7),
        ("01/02/2024 09:00", "01/31/2024 09:00", dt.datetime(2024, 1, 2, 9), dt.datetime(2024, 1, 31, 9)),
        ("01/02/2024 09:00", "31/01/2024 09:00", dt.datetime(2024, 2, 1, 9), dt.datetime(2024, 1, 31, 9)),
    ],
)
def test_the_last_row_can_settle_the_first(saved, monkeypatch, early, late, first, last):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 1)
    path = long_file(saved, early, late)
    batches = [batch.frame["x"].to_list() for batch in read_batches(path, batch_bytes=1)]
    assert len(batches) > 2
    assert [cell for batch in batches for cell in batch] == read_table(path)["x"].to_list() == [first] * 3_000 + [last]


def test_late_surprises(saved, monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 1)
    assert read_table(long_file(saved, "10", "007"))["x"].gather([0, -1]).to_list() == ["10", "007"]
    assert list(read_batches(saved("id\n" + "10\n" * 3_000 + "007\n"), batch_bytes=1))[-1].frame["id"][-1] == "007"
    assert read_table(long_file(saved, "1.5", "nan"))["x"].gather([0, -1]).to_list() == [1.5, None]
    assert read_table(long_file(saved, "1", "1" * 20))["x"].gather([0, -1]).to_list() == ["1", "1" * 20]
    assert 'row 3,001, column "x"' in list(read_batches(long_file(saved, "1", "oops"), batch_bytes=1))[-1].notes[0]
    for late in ("2;3", "2\n7\n8;9", "2\nend\n8;9"):
        with pytest.raises(InputError, match=r"line 3,00[23]"):
            read_table(long_file(saved, "1", late))
    assert len(load_table(long_file(saved, "1", "1\n;\nn;x\n5;5\nTotal;3006")).frame) == 3_002
    with pytest.raises(InputError, match='column "x"'):
        list(read_batches(long_file(saved, "31/01/2024", "01/31/2024"), batch_bytes=1))
    late_accent = b"n,x\n" + b"1,plain\n" * 200_000 + "2,café\n".encode("cp1252")
    assert load_table(saved(late_accent)).frame["x"][-1] == "café"


@pytest.mark.parametrize(
    ("usual", "last", "expected"),
    [
        ("2024-01-31T09:30:00.250", "2024-01-31T09:30:00.5", dt.datetime(2024, 1, 31, 9, 30, 0, 500_000)),
        ("2024-01-31", "1 Feb 2024", dt.date(2024, 2, 1)),
        ("2024-01-31", "NA", None),
        ("2024-01-31", 45_323, dt.date(2024, 2, 1)),
        ("TRUE", "FALSE", False),
        ("true", "no", False),
        ("true", 0, False),
    ],
)
def test_dates_and_truths_may_change_their_spelling_late(saved, monkeypatch, usual, last, expected):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 1)
    lines = "".join(json.dumps({"x": cell}) + "\n" for cell in [usual] * 20 + [last])
    for path in (saved("n,x\n" + f"1,{usual}\n" * 200 + f"1,{last}\n"), saved(lines, "table.jsonl")):
        column = read_table(path)["x"]
        assert column[-1] == expected
        assert column.null_count() == (expected is None)


def test_zeros_in_front_are_seen_anywhere_in_a_long_block(saved, monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 1)
    monkeypatch.setattr(splitting, "SCANNED_BYTES", 2)
    for last in ("09:30,007", "9:30,007", "9:30, 007"):
        path = saved("at,x\n" + "2024-01-31 09:30,1\n" * 300 + f"2024-01-31 {last}\n")
        assert read_table(path)["x"][-1] == "007"


def test_batches_take_their_kinds_from_an_encoder(saved):
    encoder = Encoder().fit({"code": ["1.50", "A", "B"], "size": [1, 2, 4], "ok": [True, False, True]})
    ((frame, _),) = read_batches(saved("ref,Code,size,ok\n1e3,1.50,007,yes\n12,2,NA,0\n"), like=encoder.spellings())
    assert frame.rows() == [("1e3", "1.50", 7, True), ("12", "2", None, False)]
    with pytest.raises(InputError, match='row 1, column "size": "big" is not a number'):
        list(read_batches(saved("code,size,ok\n" + "A,big,true\n" * 5), like=encoder.spellings()))


@pytest.mark.parametrize("seed", range(6))
def test_chunks_of_awkward_text_agree_with_the_csv_module(saved, monkeypatch, seed):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 1)
    rng = random.Random(seed)
    pieces = ["a", "b c", ",", '"', "\n", "é", ";", '""', ",\n,"]
    rows = [["k" + "".join(rng.choices(pieces, k=rng.randrange(4))) + "z" for _ in range(3)] for _ in range(1_500)]

    def written(cell):  # odd seeds leave a quote inside a cell bare, as hand-made files do
        bare = not set(cell) & set(",\n" if seed % 2 else ',\n"')
        return cell if bare else '"' + cell.replace('"', '""') + '"'

    text = "p,q,r\n" + "".join(",".join(map(written, row)) + "\n" for row in rows)
    assert list(csv.reader(io.StringIO(text)))[1:] == rows
    assert read_table(saved(text)).rows() == list(map(tuple, rows))


def test_labels_may_be_words_for_a_gap(saved):
    path = saved("n,Kind\nNA,NA\n2,null\n3,\n4,01\n")
    ((batch, _),) = read_batches(path, labels="kind")
    assert (
        batch.rows()
        == load_table(path, labels="kind").frame.rows()
        == [(None, "NA"), (2, "null"), (3, None), (4, "01")]
    )
