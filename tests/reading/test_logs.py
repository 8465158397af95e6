import datetime as dt
import gzip

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarefind.errors import InputError
from rarefind.reading.table import load_table, read_batches, read_table

MESSAGES = [
    "session opened for user anna",
    "cache warmed, 12 entries; took 3 ms",
    'bad request "GET /x',
    "connection from 10.0.0.7 closed by peer after two tries",
    "done",
]
STYLES = {
    "syslog": "Mar  3 09:15:{s:02} web1 sshd[{n}]: {message}",
    "PAM": "Mar  3 09:15:{s:02} web1 su(pam)[{n}]: failure; {message}",
    "supercomputer": "- 1709457300 2024.03.03 R7-N{n} 2024-03-03-09.15.{s:02}.000001 node {message}",
    "syslog 5424": "<34>1 2024-03-03T09:15:{s:02}.003Z web1 su - ID47 - {message}",
    "Python": "2024-03-03 09:15:{s:02},{n:03} - app - INFO - {message}",
    "Python's default": "WARNING:root:{message} {n}",
    "log4j": "2024-03-03 09:15:{s:02},{n:03} [main] ERROR com.shop.Cart - {message}",
    "Apache's errors": "[Sun Mar 03 09:15:{s:02} 2024] [error] {message}",
    "access": '10.0.0.{n} - - [03/Mar/2024:09:15:{s:02} +0000] "GET /p/{n} HTTP/1.1" 200 {n}',
    "combined access": '::1 - bo [03/Mar/2024:09:15:{s:02} +0000] "GET /?a=1,{n} HTTP/1.1" 200 9 "-" "M/5 (X11; a, b)"',
    "glog": "I0303 09:15:{s:02}.000{n:03}    7 main.go:9] {message}",
    "kernel": "[ {n:4}.000123] usb 1-1: {message}",
    "logfmt": 'time=2024-03-03T09:15:{s:02}Z level=info took={n}ms msg="a, b"',
    "digits": "240303 0915{s:02} {n} INFO store.Block: {message}",
    "no level": "2024-03-03 09:15:{s:02} {message}",
    "a comma in every line": "2024-03-03 09:15:{s:02} INFO epoch {n}, loss 0.{n}",
}
JAVA = """\
java.lang.IllegalStateException: empty cart, id 7
\tat com.shop.Cart.total(Cart.java:41)
Caused by: java.io.IOException: closed at 2024-03-03 09:15:00
\t... 12 more"""
PYTHON = """\
Traceback (most recent call last):
  File "app.py", line 3, in <module>
KeyError: 'a'

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "app.py", line 5, in <module>
shop.Refused: no"""


def log_lines(style, n_lines=40):
    return [STYLES[style].format(n=n, s=n % 60, message=MESSAGES[n % len(MESSAGES)]) for n in range(n_lines)]


def batched(path, **options):
    return pl.concat(batch.frame for batch in read_batches(path, batch_bytes=1, **options))


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("name", "line_end"), [("messages", "\n"), ("app.txt", "\r\n")])
def test_a_log_has_a_row_for_each_line(saved, style, name, line_end):
    lines = log_lines(style)
    assert read_table(saved(line_end.join(lines), name)).to_dict(as_series=False) == {"line": lines}


@pytest.mark.parametrize(("style", "trace"), [("log4j", JAVA), ("Python", PYTHON)])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_stack_trace_stays_with_its_line(saved, style, trace, line_end):
    rows = log_lines(style)
    for row in (0, 17, 39):
        rows[row] += "\n" + trace
    rows.insert(5, "Segmentation fault")
    path = saved(gzip.compress("\n".join([*rows, ""]).replace("\n", line_end).encode()), "app.1.gz")
    assert read_table(path)["line"].to_list() == batched(path)["line"].to_list() == rows


def test_a_log_may_start_with_a_banner_or_inside_a_trace(saved):
    lines = log_lines("log4j")
    for first in ("-- Journal begins at boot --", "\tat com.shop.Cart.total(Cart.java:41)"):
        assert read_table(saved("\n".join([first, *lines])))["line"].to_list() == [first.strip(), *lines]


def test_blank_lines_of_a_log_are_named(saved):
    lines = log_lines("syslog")
    path = saved("\n".join([*lines[:3], "", *lines[3:], " "]))
    frame, notes = load_table(path)
    assert frame["line"].to_list() == batched(path)["line"].to_list() == lines
    assert notes[0] == "set aside lines 4, 42 as blank"


@pytest.mark.parametrize("start", ["20240303-09:15:{:02}:100|Steps|", "2024-03-03 09:15:{:02},100 | INFO | "])
def test_fields_between_bars_are_columns_and_the_message_keeps_its_own(saved, start):
    messages = [*MESSAGES * 4, "state a|b|c"]
    frame = read_table(saved("".join(f"{start.format(n)}{text}\n" for n, text in enumerate(messages))))
    assert frame.width == 3
    assert frame["x2"].to_list() == messages


def test_lines_without_times(saved):
    lines = [f"{text} {n}" for n, text in enumerate(MESSAGES * 4) if "," not in text]
    text = "\n".join(lines)
    assert read_table(saved(text, "app.log"))["line"].to_list() == lines
    for name in ("notes", "notes.txt"):
        with pytest.raises(InputError, match='separator="none"'):
            read_table(saved(text, name))
        assert read_table(saved(text, name), separator="none")["line"].to_list() == lines
    with pytest.warns(UserWarning, match='name of the only column; set separator="none"'):
        read_table(saved(text, "notes.csv"))
    assert read_table(saved("said\n" + text), separator="none", header=1)["said"].to_list() == lines


TIMES = [f"2024-03-03 09:15:{second:02}" for second in range(20)]


@pytest.mark.parametrize("name", ["table.csv", "table.log"])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("row", ["{},ERROR,disk is full,3", "{};a b;c d;3", "7, {}, INFO, a", "{}\tshop a\t3\tx y"])
def test_a_table_with_times_is_no_log_even_if_it_is_ragged(saved, row, header, name):
    separator = next(mark for mark in ",;\t" if mark in row)
    lines = [row.format(time) for time in TIMES]
    top = [separator.join("abcd")] if header else []
    assert load_table(saved("\n".join(top + lines), name)).frame.shape == (20, 4)
    for ragged in (lines[9] + separator + "more", lines[9].rpartition(separator)[0]):
        with pytest.raises(InputError, match="cells where the header has 4"):
            read_table(saved("\n".join([*top, *lines[:9], ragged, *lines[10:]]), name))


def test_other_tables_that_resemble_logs(saved):
    lines = log_lines("access", 5)
    frame = pl.DataFrame({"text": lines, "label": "a"})
    assert read_table(saved(frame.write_csv())).equals(frame)
    assert read_table(saved(frame.drop("label").write_csv(), "lines.log"))["text"].to_list() == lines
    assert read_table(saved("".join(f"{time} 1.5 7\n" for time in TIMES), "meter.txt")).shape == (20, 4)
    rows = "".join(f'"{time}" "{"long " * (n % 3)}name" {n} 2.5\n' for n, time in enumerate(TIMES))
    for top in ("", "seen who count size\n"):
        assert read_table(saved(top + rows, "visits.txt")).shape == (20, 4)
    assert read_table(saved("\n".join(["seen at", *TIMES]))).shape == (20, 1)


def test_format_1_reads_a_log_as_it_did(saved):
    lines = log_lines("access")
    assert load_table(saved("\n".join(lines), "access.log"), format1=True).frame.columns == lines[:1]


ZEEK_TOP = """\
#separator \\x09
#set_separator\t,
#empty_field\t(empty)
#unset_field\t-
#path\thttp
#fields\tts\tuid\tid.resp_p\turi\tlocal\tduration
#types\ttime\tstring\tport\tstring\tbool\tinterval
"""
ZEEK_ROWS = '1700000000.250000\tCa1\t80\t"/a#b\tT\t0.5\n1700000001.000001\tCb2\t80\t(empty)\tF\t-\n'
ZEEK_END = "#close\t2023-11-14-23-00-00\n"


@pytest.mark.parametrize(("end", "n_logs"), [("", 1), (ZEEK_END, 1), (ZEEK_END + "\n", 2)])
def test_zeek(saved, end, n_logs):
    path = saved((ZEEK_TOP + ZEEK_ROWS + end) * n_logs)
    frame = read_table(path)
    assert frame.columns == ["ts", "uid", "id.resp_p", "uri", "local", "duration"]
    rows = [
        (dt.datetime(2023, 11, 14, 22, 13, 20, 250_000), "Ca1", 80, '"/a#b', True, 0.5),
        (dt.datetime(2023, 11, 14, 22, 13, 21, 1), "Cb2", 80, None, False, None),
    ]
    assert frame.rows() == rows * n_logs
    assert [row for batch in read_batches(path, batch_bytes=1) for row in batch.frame.rows()] == rows * n_logs


@pytest.mark.parametrize(
    ("end", "message"),
    [("1700000002.0\tCc3", "line 10: 2 cells"), (ZEEK_TOP.replace("uri", "query"), "different #fields")],
)
def test_a_broken_zeek_log_is_refused(saved, end, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(ZEEK_TOP + ZEEK_ROWS + end))


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["INFO up", "INFO up", "word", "word", "word", "\tat a", ""]), max_size=60))
def test_traces_are_joined_as_by_a_plain_loop_in_blocks_of_any_size(tmp_path_factory, lines):
    lines = ["INFO a", *lines]
    entries = []
    for line in lines:
        if line.startswith("INFO"):
            entries.append([])
        entries[-1].append(line)
    expected = []
    for entry in entries:
        expected += ["\n".join(entry).strip()] if "\tat a" in entry else filter(None, entry)
    top = ["INFO start of the day"] * 60
    path = tmp_path_factory.mktemp("log") / "app.log"
    path.write_text("\n".join([*top, *lines, ""]))
    batches = read_batches(path, batch_bytes=90)
    assert load_table(path).frame["line"].to_list() == top + expected
    assert pl.concat(batch.frame for batch in batches)["line"].to_list() == top + expected


@pytest.mark.parametrize("punctuation", ["; ", "|"])
@pytest.mark.parametrize("step", [1, 2])
def test_a_named_column_of_lines_is_not_split_at_their_punctuation(saved, punctuation, step):
    lines = [f"10:{n:02} check pass{punctuation if n % step == 0 else ' '}no such user as that" for n in range(40)]
    assert load_table(saved("\n".join(["line", *lines]), "lines.csv")).frame["line"].to_list() == lines


def test_a_title_of_one_word_is_not_the_name_of_the_only_column(saved):
    rows = [f"{n};the pump is leaking again" for n in range(40)]
    assert load_table(saved("\n".join(["Report", "unit;remark", *rows]), "report.csv")).frame.columns == [
        "unit",
        "remark",
    ]
