"""Text as archives, R and banks write it, and the formats of other programs."""

import datetime as dt
import gzip
import io
import json
import pickle
import tarfile
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import scipy.sparse
import xlsxwriter
from sklearn.datasets import dump_svmlight_file
from xopen import xopen

from rarefind.errors import InputError
from rarefind.frames.keys import row_keys
from rarefind.frames.sparse import is_sparse
from rarefind.reading.table import load_table, read_batches, read_table

MATRIX = np.array([[0.5, 0, 7.25], [1.5, 2.5, 0], [0, 4.5, 1.25], [3.5, 0.5, 2.75]])
TABLE = pl.DataFrame(MATRIX, schema=["x0", "x1", "x2"])
NAMED = pl.DataFrame(MATRIX, schema=["ra", "dec", "mag"])


def text_of(separator, end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in MATRIX)


def written(write, *arguments, **options):
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


ARFF = "% about\n@RELATION r\n" + "".join(f"@attribute x{j} numeric\n" for j in range(3)) + "@data\n" + text_of(",")
SAME = {
    "zip": zipped({"a/t.csv": TABLE.write_csv(), "a/": "", "__MACOSX/a/._t.csv": "\0"}),
    "wrapped JSON": json.dumps({"Records": TABLE.to_dicts()}),
    "indented JSON": json.dumps({"Records": TABLE.to_dicts()}, indent=2),
    "JSON with a row on each line": json.dumps({"Records": TABLE.to_dicts()}).replace("}, ", "}\n, "),
    "spaces": text_of(" "),
    "aligned": "".join("".join(f"{cell:8}" for cell in row) + "\r\n" for row in MATRIX),
    "trailing spaces": text_of(" ", "  \n"),
    "quoted between spaces": '"' + text_of('" "', '"\n"')[:-1],
    "ARFF": ARFF,
    "npz": written(np.savez_compressed, MATRIX),
    "npz of columns": written(np.savez, **TABLE.to_dict()),
    "sparse npz": written(scipy.sparse.save_npz, scipy.sparse.csr_array(MATRIX)),
    "mat": written(scipy.io.savemat, {"X": MATRIX}),
    "sparse mat": written(scipy.io.savemat, {"X": scipy.sparse.csc_array(MATRIX)}),
    "Matrix Market": gzip.compress(written(scipy.io.mmwrite, scipy.sparse.coo_array(MATRIX))),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
@pytest.mark.parametrize("name", ["table.data", "table.csv"])
def test_every_format_gives_the_same_table(saved, content, name):
    path = saved(content, name)
    assert read_table(path).equals(TABLE)
    assert row_keys(pl.concat(batch.frame for batch in read_batches(path))).equals(row_keys(TABLE))


def test_zstd(tmp_path):
    with xopen(tmp_path / "table.csv.zst", "w", threads=0) as file:
        file.write(TABLE.write_csv())
    assert read_table(tmp_path / "table.csv.zst").equals(TABLE)


@pytest.mark.parametrize(
    "content",
    [
        zipped({"a": "about", "b": TABLE.write_csv()}),
        json.dumps({"a": [{"n": 1}], "b": TABLE.to_dicts()}),
        written(np.savez, a=np.eye(2), b=MATRIX),
    ],
    ids=["zip", "JSON", "npz"],
)
def test_one_of_several_tables_is_named_by_the_user(saved, content):
    with pytest.raises(InputError, match='holds "a", "b"; name one, as in table="a"'):
        read_table(saved(content))
    with pytest.raises(InputError, match='no table "c"'):
        read_table(saved(content), table="c")
    assert load_table(saved(content), table="b").frame.equals(TABLE)


def test_a_json_wrapper_with_other_fields(saved):
    frame, notes = load_table(saved(json.dumps({"took": 3, "tags": ["a"], "hits": {"hits": [{"user": {"n": 1}}] * 2}})))
    assert frame.to_dict(as_series=False) == {"user.n": [1, 1]}
    assert '"hits.hits"' in notes[0]


def test_json_that_is_no_wrapper(saved):
    order = json.dumps({"id": 1, "items": [{"n": 1}, {"n": 2}]})
    assert len(read_table(saved(order, "order.jsonl"))) == 1
    assert read_table(saved(f"{order}\n" * 3))["id"].to_list() == [1] * 3
    assert read_table(saved('{"from": {"port": 1}, "to": {"port": 2}}')).rows() == [(1, 2)]


REMARKS = "".join(f'# COLUMN c{n}: a, "b, c\n' for n in range(400))
COMMENTED = {
    "long block": REMARKS + "#\n" + NAMED.write_csv(),
    "as wide as the table": "# by Ann, Bo, Cy\n# at 9, 10, 11\n" + NAMED.write_csv(),
    "names after the mark": "# ra,dec,mag\n" + text_of(","),
    "names between spaces": REMARKS + "#   ra  dec  mag\n#\n" + text_of(" "),
    "names between spaces above tabs": "#ra dec mag\n" + text_of("\t"),
    "words above names": "# made in March\nra dec mag\n" + text_of(" "),
    "W3C": "#Version: 1.0\n#Fields: ra dec mag\n" + text_of(" ").replace("\n", "\n#Date: 2024-01-01\n", 1),
    "Orange": "ra\tdec\tmag\nc\tcontinuous\td\n\t\tclass\n" + text_of("\t"),
    "Orange without roles": "ra\tdec\tmag\nc\tc\tc\n\t\t\n" + text_of("\t"),
}


@pytest.mark.parametrize("content", COMMENTED.values(), ids=COMMENTED)
def test_names_are_found_among_comments_and_types(saved, content):
    assert load_table(saved(content, "table.dat")).frame.equals(NAMED)
    assert pl.concat(batch.frame for batch in read_batches(saved(content, "t"), batch_bytes=1)).equals(NAMED)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("#,name\n1,a\n2,b\n", ["#", "name"]),
        ("#id,name\nk,a\nl,b\n", ["#id", "name"]),
        ("# of rooms,price\n1,5\n2,7\n", ["# of rooms", "price"]),
        ("#ff0000,1.5\n#00ff00,2.5\n", ["x0", "x1"]),
        ("# no names in this line\n1,2\n3,5\n", ["x0", "x1"]),
        ("net weight\n12 kg\n13 kg\n", ["net weight"]),
        ("address\n12 Main\n7 High\n", ["address"]),
    ],
)
def test_what_only_resembles_comments_or_spaces(saved, content, names):
    frame = load_table(saved(content)).frame
    assert (frame.columns, len(frame)) == (names, 2)


def test_words_between_spaces_are_not_one_column_in_silence(saved):
    path = saved("p x s n\ne x s y\ne b s w\n", "caps.data")
    with pytest.raises(InputError, match='separator="space"'):
        read_table(path)
    assert read_table(path, separator="space", header=0).shape == (3, 4)


@pytest.mark.parametrize(
    "content", ["a\tb\nr1\t1\t2\nr2\t3\t4\n", '"a" "b"\n"r1" 1 2\n"r2" 3 4\n', '"a","b"\n"r1",1,2\n"r2",3,4\n']
)
def test_the_row_names_of_r(saved, content):
    frame = read_table(saved(content, "genes"))
    assert frame.to_dict(as_series=False) == {"column_1": ["r1", "r2"], "a": [1, 3], "b": [2, 4]}


def test_short_rows_are_padded_on_request(saved):
    path = saved("day,sum,code,bank\n1,2.5\n2,3.5,k,north\n3,1.5\n4,0.5\n")
    with pytest.raises(InputError, match=r"line 2.*pad=True"):
        read_table(path)
    assert read_table(path, pad=True).rows()[:2] == [(1, 2.5, None, None), (2, 3.5, "k", "north")]
    with pytest.raises(InputError, match="line 3: 3 cells"):
        read_table(saved("a,b\n1\n1,2,3\n4,5\n"), pad=True)


def test_a_statement_with_continuation_lines(saved):
    rows = "".join(f"2{n}/04/2023,CARD,{n}.50,\n,shop {n}\n" for n in range(8))
    path = saved('Account:,Savings 12\nBalance,"2,000.00"\n\nHistory\nDate,Text,Out,In\n' + rows)
    with pytest.raises(InputError, match=r"line 7.*pad=True"):
        read_table(path)
    frame = load_table(path, pad=True).frame
    assert frame.rows()[:2] == [(dt.date(2023, 4, 20), "CARD", 0.5, None), (None, "shop 0", None, None)]
    assert len(frame) == 16


def test_the_account_line_of_a_statement_is_set_aside(saved):
    rows = "".join(f"|fee {n}|2024031{n}|bank|-{n}.25|\n" for n in range(6))
    frame, notes = load_table(saved("A|555|987654|CHF\n" + rows, "export.dat"))
    assert frame["x4"].to_list() == [-n - 0.25 for n in range(6)]
    assert notes[0].startswith("set aside line 1 above the table")
    with pytest.raises(InputError, match="cells where"):
        read_table(saved("1,2\n1,2,3,4\n5,6,7,8\n2,4,6,9\n"))


def test_an_empty_sheet_is_named_beside_those_that_are_not(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Front")
        book.add_worksheet("Sales").write_column(0, 0, ["n", 1, 2])
    with pytest.raises(InputError, match='sheet "Front" is empty; these are not: "Sales"'):
        read_table(tmp_path / "book.xlsx", sheet="Front")


def test_arff_with_words_and_gaps(saved):
    top = "@relation r\n@attribute 'n of' integer\n@attribute kind {a,'b c'}\n@data\n"
    assert read_table(saved(top + "1,a\n?,'b c'\n3,?\n")).to_dict(as_series=False) == {
        "n of": [1, None, 3],
        "kind": ["a", "b c", None],
    }


@pytest.mark.parametrize("write", [lambda file, arrays: np.savez(file, **arrays), scipy.io.savemat])
def test_vectors_stand_beside_their_matrix(saved, write):
    frame, notes = load_table(saved(written(write, {"X": MATRIX, "y": np.array([0, 0, 1, 0]), "w": np.ones(3)})))
    assert frame.equals(TABLE.with_columns(y=pl.Series([0, 0, 1, 0])))
    assert notes[0].startswith('left out "w"')


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_columns_are_named_by_their_indices(saved, first):
    file = io.BytesIO()
    dump_svmlight_file(MATRIX, [1, -1, -1, 1], file, zero_based=not first, comment="made here")
    frame = read_table(saved(file.getvalue()))
    assert frame.columns == [f"x{first + j}" for j in range(3)] + ["label"]
    assert np.array_equal(frame.to_numpy(), np.c_[MATRIX, [1, -1, -1, 1]])


def test_wide_libsvm_stays_sparse_and_clock_times_are_not_libsvm(saved):
    assert is_sparse(read_table(saved("1 3:0.5 90000:2\n0 7:1\n")).dtypes[0])
    assert read_table(saved("1 9:30\n2 10:15\n", "times.txt")).columns == ["x0", "x1"]


def tar_of(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("table.csv"))


FRAME = pd.DataFrame({"a": [1.5, 2.5], "b": [1, 2]})
REFUSED = {
    "Stata": (written(FRAME.to_stata), "a Stata file.*pandas.read_stata"),
    "new Stata": (written(FRAME.to_stata, version=118), "a Stata file"),
    "ORC": (written(FRAME.to_orc), "an ORC file"),
    "Avro": (written(TABLE.write_avro), "an Avro file"),
    "Arrow stream": (written(TABLE.write_ipc_stream), "an Arrow stream"),
    "pickle": (pickle.dumps(FRAME), "a Python pickle"),
    "tar": (written(tar_of), "a tar archive.*unpack"),
    "HTML": (FRAME.to_html(), "is HTML"),
    "XML": ('<?xml version="1.0"?>\n<data/>', "is XML"),
    "GIF": (b"GIF89a\x01\x00\x01\x00" + bytes(30), "Graphics interchange format"),
    "JSON by columns": (FRAME.to_json(), 'orient="records"'),
    "ARFF with strings": ("@relation r\n@attribute a string\n@data\nx\n", "as ARFF.*save it as CSV"),
    "Parquet in a zip": (zipped({"t": written(TABLE.write_parquet)}), "unzip it first"),
    "cut mat": (SAME["mat"][:-20], "as a MATLAB file"),
    "objects": (written(np.savez, np.array([{}])), "as a NumPy archive"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_other_formats_are_refused_by_their_names(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content))


@pytest.mark.parametrize("name", ["BM", "MZ", "RIFF", "ORC", "ID3", "root"])
def test_a_name_that_is_some_signature_is_still_a_name(saved, name):
    assert read_table(saved(f"{name},b\n1,2\n3,4\n")).columns == [name, "b"]


def test_a_matlab_file_with_a_damaged_tag_is_refused(saved):
    content = bytearray(written(scipy.io.savemat, {"X": MATRIX}))
    content[-MATRIX.nbytes - 8] = 0xF0  # the type of the matrix's numbers
    with pytest.raises(InputError, match="as a MATLAB file"):
        read_table(saved(bytes(content)))
