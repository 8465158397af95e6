"""A row is set aside only on evidence, and never without its line."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarefind.reading.table import load_table, read_batches

HEADER = "payee,paid,items\n"


def payments(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    return [(f"Shop {row % 7}", round(rng.lognormal(4, 1), 2), int(rng.integers(1, 5))) for row in range(n_rows)]


def total(name, rows):
    return name, round(sum(row[1] for row in rows), 2), sum(row[2] for row in rows)


def written(rows):
    return HEADER + "".join(",".join(map(str, row)) + "\n" for row in rows)


def lines_set_aside(notes):
    listed = re.findall(r"set aside lines? (\d+(?:, \d+)*)", " ".join(notes))
    return sorted(int(line) for lines in listed for line in lines.split(", "))


def in_batches(path):
    batches = list(read_batches(path, batch_bytes=1))
    return sum(len(batch.frame) for batch in batches), [note for batch in batches for note in batch.notes]


ODD_ROWS = [
    ("Total Offshore AS", 7700.0, 2),
    ("Total Beverage", 8000.0, ""),
    ("Subtotal", 5e6, 1),
    ("Total", 1e9, ""),
    ("", 1e12, 2),
    ("Shop 1", 1e12, ""),
    ("Average", 1, ""),
    ("Shop 9", "timeout", "refused"),
    ("", "ERR", "ERR"),
    ("kernel panic not syncing", "", ""),
]


@pytest.mark.parametrize("odd", ODD_ROWS, ids=str)
def test_an_odd_row_is_kept_wherever_it_is(saved, odd):
    for place in (0, 400, 800):
        rows = payments(800)
        rows.insert(place, odd)
        path = saved(written(rows))
        assert len(load_table(path).frame) == in_batches(path)[0] == 801


def test_real_totals_are_set_aside_by_their_lines_however_long_the_file(saved):
    east, west, single = payments(900), payments(700, seed=1), payments(1, seed=2)
    data = east + west + single
    rows = [*east, total("East Total", east), *west, total("West Total", west), *single, total("Subtotal", single)]
    path = saved(written([*rows, total("Grand Total", data)]))
    frame, notes = load_table(path)
    assert frame.rows() == data
    assert lines_set_aside(notes) == [902, 1603, 1605, 1606]
    assert in_batches(path) == (len(data), notes)


@pytest.mark.parametrize("name", ["Total", ""])
def test_a_total_at_either_end_must_add_up(saved, name):
    data = payments(900)
    right = total(name, data)
    assert lines_set_aside(in_batches(saved(written([right, *data])))[1]) == [2]
    assert lines_set_aside(in_batches(saved(written([*data, right])))[1]) == [902]
    wrong = (name, 1.01 * right[1], 2 * right[2])
    assert in_batches(saved(written([wrong, *data, wrong]))) == (902, [])


def test_lines_count_the_line_ends_inside_cells(saved):
    notes = load_table(saved('Report\r\n\r\nnote,n\r\n"a\r\nb",1\r\n\r\n"c\nd\ne",2\r\nf,4\r\nTotal,7\r\n')).notes
    assert lines_set_aside(notes) == [1, 6, 11]


@pytest.mark.parametrize("ending", ["Source: the ledger,,\n", ",,\nPrepared by Accounts,,\n", "Prepared by Accounts\n"])
def test_a_remark_below_the_table_is_set_aside(saved, ending):
    frame, notes = load_table(saved(written(payments(9)) + ending))
    assert len(frame) == 9
    assert lines_set_aside(notes)[-1] == 10 + ending.count("\n")


OTHER_ROWS = [*ODD_ROWS, ("", "", ""), ("payee", "paid", "items"), ("", "EUR", "pieces"), ("Note: draft", "", "")]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from([0, 1, 20, 99]), st.sampled_from([*OTHER_ROWS, "sum"])), max_size=4))
def test_rows_in_equal_rows_out_unless_a_line_is_named(tmp_path_factory, insertions):
    rows = data = payments(40)
    for place, row in insertions:
        rows = [*rows[:place], total("Total", data) if row == "sum" else row, *rows[place:]]
    path = tmp_path_factory.mktemp("rows") / "table.csv"
    path.write_text(written(rows))
    frame, notes = load_table(path, text=["payee"])
    named = lines_set_aside(notes)
    kept = [row for line, row in enumerate([HEADER, *rows], 1) if line > 1 and line not in named]
    assert [payee or "" for payee in frame["payee"]] == [row[0] for row in kept]
    assert all(row in kept for row in data)
