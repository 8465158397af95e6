import datetime as dt
import io
import json
import os
import time
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarefind import InputError, read_table
from rarefind.frames.formats import Format
from rarefind.reading.options import ReadOptions
from rarefind.reading.stream import arrivals, fields, json_lines, log_lines
from rarefind.reading.stream.arrivals import Arrivals
from rarefind.reading.stream.fields import Field, Fields
from rarefind.reading.stream.reader import read_stream

PROPERTY = settings(derandomize=True, deadline=None, max_examples=15, database=None)


def table(decimal=".", date_order=""):
    return [
        Field("amount", Format("number", decimal), is_used=True, is_required=True),
        Field("day", Format("date", date_order=date_order), is_used=True, is_required=True),
        Field("user.name", is_used=True),
        Field("paid", Format("boolean"), is_used=True),
    ]


LINE = [Field("line", is_used=True, is_required=True)]
HEADER = "amount,day,user.name,paid\n"


def rows_of(runs, wanted, **options):
    """Each row's cells, or its error."""
    rows = []
    for piece in read_stream(runs, Fields(wanted), [field.name for field in wanted], ReadOptions(**options)):
        del rows[len(rows) - piece.n_replaced :]
        rows += [piece.errors.get(position, cells) for position, cells in enumerate(piece.frame.rows())]
    return rows


def read(text, wanted=None, cuts=(), **options):
    lines = io.BytesIO(text.encode(errors="surrogateescape")).readlines()
    runs = [b"".join(lines[start:stop]) for start, stop in pairwise([0, *sorted(cuts), len(lines)])]
    return rows_of(runs, wanted or table(), **options)


def read_every_way(text, wanted=None, **options):
    """The rows, which must be the same line by line as in one piece that takes no shortcut for being small."""
    by_line = read(text, wanted, cuts=range(text.count("\n")), **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_lines, "FEW_BYTES", 0)
        patch.setattr(fields, "FEW_CELLS", 0)
        assert read(text, wanted, **options) == by_line
    return by_line


AMOUNTS = ["1.234", "1,234", "2,5", "2.5", "$12", "(7)", "abc", "", "n/a", "1e3", "true"]
DAYS = ["2024-01-31", "2024-01-31T09:30:00", "01/02/2024", "13/02/2024", "02/13/2024", "01.02.2024", "soon", ""]
NAMES = ["ann", " ann ", "NA", "null", "'=1", "7", "a,b", 'say "hi"', "two\nlines", "a;b\n\nc"]
FORMATS = st.tuples(st.sampled_from([".", ",", ""]), st.sampled_from(["", "dmy", "mdy"]))


@PROPERTY
@given(
    st.lists(st.tuples(*map(st.sampled_from, [AMOUNTS, DAYS, NAMES, ["true", "0", "", "x"]])), min_size=2, max_size=5),
    st.sampled_from(",;"),
    FORMATS,
)
def test_a_csv_row_is_read_alike_in_any_company(rows, separator, written):
    frame = pl.DataFrame([*rows, ("1", "", "", "")], [field.name for field in table()], orient="row")
    assert len(read_every_way(frame.write_csv(separator=separator), table(*written))) >= 1


@PROPERTY
@given(
    st.lists(
        st.fixed_dictionaries(
            {"amount": st.sampled_from([1.234, 7, None, True, [1], 2**100, "1.234", "2,5"])},
            optional={
                "day": st.sampled_from([None, "2024-01-31", "13/02/2024", 45_000]),
                "user": st.sampled_from([{"name": "ann"}, {"name": None}, {"Name": "bo"}, "cy", None]),
                "paid": st.sampled_from([True, 0, "no", None, 2]),
                "paidd": st.sampled_from([True, None]),
            },
        ),
        min_size=2,
        max_size=4,
    ),
    FORMATS,
)
def test_a_json_row_is_read_alike_in_any_company(rows, written):
    text = "".join(json.dumps({"day": "2024-01-31"} | row) + "\n" for row in rows)
    assert len(read_every_way(text, table(*written))) == len(rows)


def test_a_cell_that_needs_its_neighbours_names_the_option():
    text = "amount;day\n1,234;2024-02-01\n2,5;01/02/2024\n2,5;13/02/2024\n"
    number, day, clear = read_every_way(text, table(decimal=""))
    assert "decimal" in number
    assert "date_order" in day
    assert clear[:2] == (2.5, dt.datetime(2024, 2, 13))
    settled = read_every_way(text, table(decimal=""), decimal=",", date_order="dmy")
    assert [row[:2] for row in settled[:2]] == [(1.234, dt.datetime(2024, 2, 1)), (2.5, dt.datetime(2024, 2, 1))]


def test_a_cell_that_contradicts_training_is_refused():
    number, day = read_every_way("amount;day\n2,5;\n1;02/13/2024\n", table(".", "dmy"))
    assert "decimal" in number
    assert "date_order" in day


def test_malformed_json_lines_get_their_own_errors():
    good = '{"amount": 1, "day": null}'
    bad = {
        'ount": 1}': "neither a JSON object",
        '{"amount": ': "not JSON",
        "[1]": "not a JSON object",
        '{"amount": "\udcff"}': "not UTF-8",
        '{"a":' * 50 + "1" + "}" * 50: "nests deeper",
        '{"day": null}': 'no column "amount"',
        '{"amount": 1, "day": null, "user": {"nme": "ann"}}': 'but "user.nme"',
        "{}": "none of the model's columns",
    }
    rows = read_every_way("".join(f"{line}\n\n{good}\n" for line in bad))
    assert rows[1::2] == [(1, None, None, None)] * len(bad)
    for error, words in zip(rows[::2], bad.values(), strict=True):
        assert words in error


def test_an_absent_field_is_told_from_a_null_in_a_regular_block():
    rows = read_every_way('{"amount": 1, "day": null}\n{"day": null}\n{"amount": null, "day": null}\n')
    assert [isinstance(row, str) for row in rows] == [False, True, False]


def test_malformed_csv_lines_get_their_own_errors():
    good = "1,,ann,true\n"
    bad = {"1,\n": "2 cells", "1,,a,true,x\n": "5 cells", '1,,"a"b,\n': "not closed", "1,,K\udcf6ln,\n": "not UTF-8"}
    rows = read_every_way("\ufeff# made today\n" + HEADER + "".join(f"{line}\n{HEADER}{good}" for line in bad))
    assert rows[1::2] == [(1, None, "ann", True)] * len(bad)
    for error, words in zip(rows[::2], bad.values(), strict=True):
        assert words in error


def test_a_quote_that_is_never_closed_does_not_hold_up_the_stream():
    def runs():
        yield f'{HEADER}1,,"ann,true\n'.encode()
        yield from [b"2,,bo,true\n"] * 8
        raise TimeoutError

    answered = []
    with pytest.raises(TimeoutError):
        answered.extend(read_stream(runs(), Fields(table()), [], ReadOptions()))
    assert sum(len(piece.frame) for piece in answered) == 9
    assert list(answered[0].errors) == [0]
    closed_much_later = HEADER + '1,,"ann,true\n' + "2,,bo,true\n" * 8 + '3,,5",true\n'
    assert len(read_every_way(closed_much_later)) == 10


@pytest.mark.parametrize(
    ("text", "words"), [("amount,dya\n1,2\n", 'no column "day"'), ("1,2,3\n4,5,6\n", "tail -n +1"), ("x\n" * 99, '"x"')]
)
def test_a_stream_of_another_table_is_refused(text, words):
    with pytest.raises(InputError) as refusal:
        read(text)
    assert words in str(refusal.value)


def test_rows_without_a_header_follow_the_training_table():
    assert read_every_way("1\t2024-01-31\tann\tno\n", header=0) == [(1, dt.datetime(2024, 1, 31), "ann", False)]


LOG = """2024-01-31 09:30:00 INFO started
2024-01-31 09:30:01 ERROR failed
Traceback (most recent call last):
  File "job.py", line 1

OSError: FATAL: no disk
2024-01-31 09:30:02 INFO again

Segmentation fault
2024-01-31 09:30:03 WARN slow
\tat Main.run(Main.java:3)
"""


@pytest.mark.parametrize("wait", [0, 60])
def test_a_log_has_the_files_rows_however_late_its_traces_come(tmp_path, monkeypatch, wait):
    monkeypatch.setattr(log_lines, "TRACE_SECONDS", wait)
    (tmp_path / "a.log").write_text(LOG)
    with pytest.warns(UserWarning, match="blank"):
        expected = read_table(tmp_path / "a.log").rows()
    assert len(expected) == 5
    assert read_every_way(LOG, LINE) == expected


def test_the_latest_entry_is_answered_after_a_pause():
    def runs():
        yield b"2024-01-31 09:30:00 INFO started\n"
        time.sleep(2 * log_lines.TRACE_SECONDS)
        yield b""
        raise TimeoutError

    assert len(next(read_stream(runs(), Fields(LINE), ["line"], ReadOptions())).frame) == 1


def test_a_model_of_a_table_takes_plain_lines_only_when_told():
    wanted = [Field("id"), *LINE]
    with pytest.raises(InputError, match="for plain lines"):
        read("id,lines\n1,started\n", wanted)
    assert read("started\n", wanted, separator="none") == [(None, "started")]


def test_a_logs_fields_leave_the_message_whole():
    wanted = [Field(name, is_used=True) for name in ("x0", "x1", "x2")]
    assert read_every_way("09:30:00|INFO|a|b\n", wanted) == [("09:30:00", "INFO", "a|b")]


@pytest.mark.parametrize("encoding", [None, "utf-16"])
def test_arrivals_are_whole_lines_wherever_the_bytes_are_cut(monkeypatch, encoding):
    monkeypatch.setattr(arrivals, "READ_BYTES", 3)
    monkeypatch.setattr(arrivals, "MOST_READS", 1)
    text = "Köln\r\n東京\nno end"
    runs = list(filter(None, Arrivals(io.BytesIO(text.encode(encoding or "utf-8")), encoding)))
    assert b"".join(runs).decode() == text
    assert all(run.endswith(b"\n") for run in runs[:-1])


def test_stopping_leaves_out_an_incomplete_line():
    reading, writing = os.pipe()
    os.write(writing, b"whole\nhal")
    os.set_blocking(reading, False)
    with os.fdopen(reading, "rb", buffering=0) as pipe, os.fdopen(writing, "wb"):
        lines = Arrivals(pipe)
        runs = []
        for run in lines:
            runs.append(run)
            if run:
                lines.stop()
    assert b"".join(runs) == b"whole\n"
