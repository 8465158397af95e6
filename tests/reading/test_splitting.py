import csv
import io

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarefind.errors import InputError
from rarefind.reading.file import File
from rarefind.reading.options import ReadOptions
from rarefind.reading.source import ReadRequest
from rarefind.reading.sources import open_source
from rarefind.reading.table import load_table, read_table

cells = st.lists(
    st.sampled_from(["a", "é", "b c", ",", ";", "\t", '"', "\\", "'", "\r\n", "\n", "\r", "#"]), max_size=4
)
tables = st.integers(1, 4).flatmap(lambda n: st.lists(st.tuples(*[cells.map("".join)] * n), min_size=1, max_size=6))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(tables, st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), st.sampled_from([1, 300]), st.booleans())
def test_any_rfc_4180_file_splits_as_the_csv_module_does(tmp_path_factory, rows, quoting, n_copies, ends_open):
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows([list("wxyz")[: len(rows[0])], *rows * n_copies])
    content = text.getvalue().removesuffix("\r\n") if ends_open else text.getvalue()
    path = tmp_path_factory.mktemp("rfc") / "table.csv"
    path.write_bytes(content.encode())
    source = open_source(File(path, ReadOptions(separator=",", header=1)))
    frame = pl.concat(source.chunks(ReadRequest(chunk_bytes=1, every_row=True)))
    assert list(map(list, frame.fill_null("").rows())) == list(csv.reader(io.StringIO(content, newline="")))[1:]


PLAIN = "".join(f"{n},ls\n" for n in range(500))


@pytest.mark.parametrize(
    ("written", "cell"),
    [
        (r'"echo \""hi\"""', r"echo \"hi\""),
        (r'"C:\temp\"', "C:\\temp\\"),
        (r'"echo \"hi\""', 'echo "hi"'),  # as Spark writes it
        (r'"a \", b"', 'a ", b'),
        (r'"5\""', '5"'),
        ('"two\r\nlines"', "two\r\nlines"),
        ('5" pipe', '5" pipe'),
    ],
)
def test_a_cell_reads_the_same_early_and_late(saved, written, cell):
    frame = read_table(saved(f"n,command\n0,{written}\n{PLAIN * 40}0,{written}\n{PLAIN}"))
    assert len(frame) == 20_502
    assert frame["command"].gather([0, 20_001]).to_list() == [cell, cell]


def test_tab_separated_text_may_have_bare_quotes(saved):
    cells = ['"Hi" she said', "plain", '"open', 'a "b" c']
    text = "n\ttext\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells))
    assert read_table(saved(text))["text"].to_list() == cells


def test_a_short_row_is_found_among_quotes_gaps_and_blank_lines(saved):
    rows = 'a,"x,y",\r\n\r\nb,"\r\n\r\n",\r\n'
    assert len(load_table(saved("p,q,r\r\n" + rows * 2)).frame) == 4
    with pytest.raises(InputError, match="line 7: 2 cells"):
        read_table(saved("p,q,r\r\n" + rows + 'c,"x,y"\r\n' + rows))


def test_format_1_has_its_line_ends(saved):
    assert load_table(saved('n,text\r\n1,"a\r\nb"\r\n'), format1=True).frame.rows() == [(1, "a\nb")]
