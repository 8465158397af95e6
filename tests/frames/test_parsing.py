import datetime as dt
import math

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarefind.errors import InputError
from rarefind.frames.formats import Format
from rarefind.frames.gaps import LONG_COLUMN, blanked
from rarefind.frames.parsing import type_column


def typed(cells, name="x", **hint):
    return type_column(pl.Series(name, cells, pl.String), Format(**hint))


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-12", "0.25"],
        ["1,234.5", "(12)", ".25"],
        ["1.234,5", "12-", "0,25"],
        ["1\u202f234,50", "−12", ",25"],
        ["1'234.50", "–12.00", "+0.25"],
        ["$1,234.50", "-$12.00", "0.25"],
        ["$ 1,234.50", "$ (12.00)", "$0.25"],
        ["EUR 1.234,50", "EUR -12", "EUR 0,25"],
        ["1234,5 €", "-12 €", "0,25 €"],
        ["1234.5 kg", "-12kg", "0.25 kg"],
        ["1234.5 m²", "-12 m²", "0.25"],
        ["123450%", "-1200 %", "25%"],
        ["1,2345E+03", "-1,2e1", "2,5E-01"],
        ["１２３４.５", " -12 ", "'0.25"],
    ],
)
def test_formats_of_numbers(cells):
    result = typed([*cells, "n/a", "-", "None", None])
    assert result.values.to_list() == [1234.5, -12, 0.25, None, None, None, None]
    assert result.unparsed.is_empty()


def test_other_cells_settle_a_thousands_mark():
    assert typed(["1,234", "12,34,567"]).values.to_list() == [1234, 1234567]
    assert typed(["1,234", "0,5"]).values.to_list() == [1.234, 0.5]
    assert typed(["1.234", "1.234.567"]).values.to_list() == [1234, 1234567]
    assert typed(["1.234", "7"], decimal=",").values.to_list() == [1234, 7]
    assert typed(["1,5", "-inf", "∞"]).values.to_list() == [1.5, -math.inf, math.inf]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amounts_survive_any_marks(cents, marks):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    assert typed(cells).values.to_list() == [n / 100 for n in cents]


MOMENTS = [dt.datetime(2024, 1, 31, 0, 5), dt.datetime(2023, 5, 4, 12, 30), dt.datetime(1999, 12, 1, 23, 59)]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M",
        "%Y-%m-%dT%H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S+02:00",
        "%Y/%m/%d %H:%M:%S UTC",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %H:%M",
        "%d.%m.%Y, %H:%M",
        "%d-%b-%y %H:%M",
        "%d %B %Y %H:%M",
        "%b %d, %Y %I:%M%p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%d/%b/%Y:%H:%M:%S -0700",
        "%a %b %d %H:%M:%S %Y",
    ],
)
def test_formats_of_dates(form):
    assert typed([moment.strftime(form) for moment in MOMENTS]).values.to_list() == MOMENTS


def test_a_date_with_the_month_first_and_no_time():
    assert typed(["Jan 31, 2024", "May 4, 2023"]).values.dt.day().to_list() == [31, 4]


def test_short_years():
    assert typed(["99-01-31", "98-05-06", "97-01-01"]).values[0] == dt.datetime(1999, 1, 31)
    assert typed(["13/01/24", "14/01/24", "15/02/24", "31/02/24"]).values.dt.year().to_list() == [2024] * 3 + [None]


def test_lists_of_numbers():
    assert typed(["[1, -2.5]", "[ 3e2 0.\n]", None]).values.to_list() == [[1, -2.5], [300, 0], None]


def test_times_durations_and_booleans():
    assert typed(["0:05", "12:30:15.5", "1:00 pm"]).values.to_list() == [
        dt.time(0, 5),
        dt.time(12, 30, 15, 500_000),
        dt.time(13),
    ]
    assert typed(["36:10:00", "1 days 12:10:00", "0:01"]).values.dt.total_minutes().to_list() == [2170, 2170, 1]
    assert typed(["TRUE", "false", "?"]).values.to_list() == [True, False, None]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["12", "1,234"], 'row 2, column "x": "1,234" .*decimal'),
        (["01/01/2024", "01/02/2024"], 'row 2, column "x": "01/02/2024" .*date.order'),
        ([f"24-01-{day}" for day in range(10, 20)], "year first"),
        (["31/01/2024", "01/31/2024"], 'row 2, .* other way round from "31/01/2024"'),
    ],
)
def test_ambiguous_cells_are_not_guessed(cells, message):
    with pytest.raises(InputError, match=message):
        typed(cells)


@pytest.mark.parametrize(("order", "day"), [("dmy", "2003-02-01"), ("mdy", "2003-01-02"), ("ymd", "2001-02-03")])
def test_the_date_order_settles_them(order, day):
    assert typed(["01/02/03"], date_order=order).values[0] == dt.datetime.fromisoformat(day)


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12", "130"],
        ["12345678901234567890", "12345678901234567891"],
        ["10.0.0.1", "192.168.100.200", "172.116.254.101"],
        ["192.168.100.200", "172.116.254.101"],
        ["1.2.3", "1.2.10", "2.0.1"],
        ["10-19", "20-29", "30-39"],
        ["12A", "14B", "3C"],
        ["3G", "4G", "5G", "4G"],
        ["5 kg", "300 g", "2 lb", "4 kg"],
        ["555-123-4567", "555-987-6543"],
        ["1", "2", "3", "X"] * 9,
        [*map(str, range(5000, 5100)), "C5001", "C5002", "C5003"],
        ["5 Jan", "6 Jan"],
        ["5k", "1.2k", "900", "3k"],
        ["yes", "no"],
        ["+", "-"],
    ],
)
def test_codes_stay_as_written(cells):
    assert typed(cells).values.to_list() == cells


@pytest.mark.parametrize("word", ["ca. 3", "#DIV/0!", "<0.1", "5k", "see note"])
@pytest.mark.parametrize("n_rows", [3, 1000])
def test_one_word_leaves_a_column_numeric(word, n_rows):
    result = typed([*map(str, range(n_rows)), word])
    assert result.values.to_list() == [*range(n_rows), None]
    assert result.unparsed.to_list() == [n_rows]


def test_a_frequent_word_among_many_numbers_is_a_gap():
    assert typed([*map(str, range(100)), *["<LOD"] * 40]).values.null_count() == 40


@pytest.mark.parametrize(
    "form",
    [
        "%b %d, %Y @ %H:%M:%S.000",
        "%a %b %d %H:%M:%S %Y UTC",
        "%a %b  %d %H:%M:%S.000 CET %Y",
        "%Y-%m-%d-%H.%M.%S.000000",
        "%Y-%m-%d_%H-%M-%S",
        "%Y.%m.%d. %H:%M",
        "%Y. %m. %d. %H:%M:%S",
        "%d. %m. %Y. %H:%M",
        "%Y年%m月%d日 %H:%M",
        "%Y:%m:%d %H:%M:%S",
        "%Y%m%dT%H%M%SZ",
        "%d%b%Y:%H:%M:%S",
        "%b. %d, %Y, %I:%M %p",
        "%d de %b de %Y %H:%M",
        "%H:%M %d/%m/%Y",
        "[%a %b %d %H:%M:%S %Y]",
        "%Y-%m-%d %H:%M:%S:000",
    ],
)
def test_rarer_layouts_of_dates(form):
    cells = [moment.strftime(form) for moment in MOMENTS]
    assert typed(cells).values.to_list() == MOMENTS
    assert typed(cells, format1=True).values.to_list() == cells


@pytest.mark.parametrize(("n_dates", "n_words"), [(20, 4), (6, 14)])
def test_a_recurring_word_among_dates_is_unparsed(n_dates, n_words):
    cells = ["Awaiting"] * n_words + [f"{1 + row % 3}-Mar-2025" for row in range(n_dates)]
    result = typed(cells)
    assert result.values[-1].date() == dt.date(2025, 3, 1 + (n_dates - 1) % 3)
    assert result.unparsed.to_list() == list(range(n_words))
    assert typed(cells, format1=True).values.to_list() == cells


@pytest.mark.parametrize("name", ["x", "date"])
@pytest.mark.parametrize("n_serial", [1, 9])
def test_spreadsheet_days_among_dates(name, n_serial):
    values = typed(["25/12/2023", "13/01/2024", *["45322.5"] * n_serial], name).values
    assert values[:3].to_list() == [dt.datetime(2023, 12, 25), dt.datetime(2024, 1, 13), dt.datetime(2024, 1, 31, 12)]


def test_numbers_as_large_as_spreadsheet_days_stay_numbers():
    assert typed(["45322.5", "45000.25", "40000"]).values.to_list() == [45322.5, 45000.25, 40000]


@pytest.mark.parametrize(
    "cells",
    [
        ["1,200.50 Cr", "30.25 Dr", "0.00"],
        ["1,200.50CR", "30.25DB", "0.00"],
        ["₹1,200.50 Cr.", "₹30.25 Dr.", "₹0.00"],
        ["1200.50(Cr)", "30.25(Dr)", "0.00"],
        ["CR 1200.50", "DR 30.25", "0.00"],
        ["1200.50 USD credit", "30.25 USD debit", "0.00"],
        ["1.200,50 H", "30,25 S", "0,00"],
        ["1200.50 C", "30.25 D", "0.00"],
        ["1200.50", "30.25 Dr", "0.00"],
        ["1200.50", "30.25 CR", "0.00"],
    ],
)
def test_credits_and_debits_are_signed(cells):
    assert typed(cells).values.to_list() == [1200.5, -30.25, 0]


def test_a_lone_letter_is_a_unit():
    assert typed(["1.50 s", "2.25 s"]).values.to_list() == [1.5, 2.25]
    assert typed(["1.50 s", "2.25 h", "3.00 s", "4.75 h"]).format.kind == "text"


@pytest.mark.parametrize("form", ["({}, {})", "{{{},{}}}", "({} {})"])
def test_vectors_in_other_brackets(form):
    assert typed([form.format(1.5, -2), form.format("NaN", 3e-9)]).values.list.last().to_list() == [-2, 3e-9]


def test_parentheses_around_one_number_are_a_minus():
    assert typed(["(1,234.50)", "(12)"]).values.to_list() == [-1234.5, -12]


def test_a_percent_sign_scales_only_its_own_cell():
    assert typed(["5%", "7%", "0.3"]).values.to_list() == [0.05, 0.07, 0.3]
    assert typed(["5%", "7%", "0.3"], format1=True).values.to_list() == [0.05, 0.07, 0.003]


@pytest.mark.parametrize("odd", [" a", "a ", "\xa0a", "a\u3000", "a\n", "a\0", "\ufeffa"])
def test_one_cell_with_a_space_is_found_in_a_long_column(odd):
    cells = [f"k{n}" for n in range(LONG_COLUMN)]
    assert blanked(pl.Series([*cells, odd, None, "NA"]), ["na"]).to_list() == [*cells, "a", None, None]


@pytest.mark.parametrize("ending", ["png", "mp3", "csv.gz"])
def test_numbered_files_are_not_numbers_with_a_unit(ending):
    assert type_column(pl.Series([f"{number}.{ending}" for number in range(50)])).format.kind == "text"
    assert type_column(pl.Series([f"{number}.e3" for number in range(50)] + ["1,000"])).values[2] == 2000
