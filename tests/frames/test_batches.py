"""Under a learned format, a cell has one value whatever lies beside it."""

import datetime as dt
import pickle

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarefind.errors import options_as_flags
from rarefind.frames.formats import AmbiguousCell, Format, stored_format
from rarefind.frames.parsing import type_column
from rarefind.reading.table import read_batches

NUMBERS = ["1,234", "1.234", "2,5", "2.5", "1,234.50", "1.234,50", "12", "0.3", "30%", "$5", "5 kg", "5k", "9.50 Cr"]
NUMBERS += ["9.50 Dr", "(7)", "1e3", "007", "ERR", "yes", "-", None]
DATES = ["01/02/2024", "31/01/2024", "01/31/2024", "03.04.2024 09:30", "24-01-31", "01/02/03", "2024-02-01", "45322"]
DATES += ["20240131", "1706693400", "2024-02-01T09:30:00Z", "Jan 5, 2024 @ 09:30:00.000", "Pending", None]

seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def learned_from(*cells):
    return type_column(pl.Series("x", cells)).format._replace(learned=True)


def values_of(cells, hint):
    return type_column(pl.Series("x", cells, pl.String), hint).values.to_list()


@pytest.mark.parametrize(
    ("training", "pool"),
    [
        (["1.5", "2,000.25"], NUMBERS),
        (["1,5", "2.000,25"], NUMBERS),
        (["1.5%", "20%"], NUMBERS),
        (["1.5 kg", "20 kg"], NUMBERS),
        (["1.50 CR", "20.25"], NUMBERS),
        (["25/12/2023", "01/02/2024"], DATES),
        (["12/25/2023 10:00 -05:00", "01/02/2024 11:00 -05:00"], DATES),
    ],
)
def test_a_value_does_not_depend_on_its_batch(training, pool):
    hint = learned_from(*training)
    alone = {cell: values_of([cell], hint)[0] for cell in pool}

    @seeded
    @given(st.lists(st.sampled_from(pool), min_size=2, max_size=4))
    def check(batch):
        try:
            values = values_of(batch, hint)
        except AmbiguousCell:
            return
        assert values == [alone[cell] for cell in batch]

    check()


@pytest.mark.parametrize(
    ("training", "batch", "values"),
    [
        (["1.5"], ["1,234"], [1234]),
        (["1.5"], ["1.234", "2,5", "7.25"], [1.234, 2.5, 7.25]),
        (["1.5"], ["2,5", "3"], [2.5, 3]),
        (["1,5"], ["1.234"], [1234]),
        (["5%", "7.5%"], ["0.3", "20%"], [0.3, 0.2]),
        (["5", "7.5"], ["3k", "4k", "1"], [None, None, 1]),
        (["0", "1"], ["yes", "No", "1"], [1, 0, 1]),
        (["25/12/2023"], ["01/02/2024"], [dt.datetime(2024, 2, 1)]),
        (["25/12/2023"], ["01/31/2024"], [dt.datetime(2024, 1, 31)]),
    ],
)
def test_the_learned_format_decides(training, batch, values):
    assert values_of(batch, learned_from(*training)) == values


@pytest.mark.parametrize(
    ("training", "batch", "option"),
    [
        (["1.5"], ["2,5", "1,234"], "decimal"),
        (["1.5"], ["2,5", "1,234", "7.25"], "decimal"),
        (["1,5"], ["2.5", "1.234"], "decimal"),
        (["25/12/2023"], ["01/31/2024", "01/02/2024"], "date_order"),
    ],
)
def test_a_batch_that_contradicts_training_is_refused(training, batch, option):
    with pytest.raises(AmbiguousCell, match=f'row 2.*training.*{option}="') as caught:
        values_of(batch, learned_from(*training))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.option, copy.row, copy.cell) == (option, 1, batch[1])
    with options_as_flags(), pytest.raises(AmbiguousCell, match="--" + option.replace("_", "-")):
        values_of(batch, learned_from(*training))


def test_the_option_that_the_refusal_names_settles_a_file(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("x;day\n2,5;01/31/2024\n1,234;01/02/2024\n")
    like = {"x": learned_from("1.5"), "day": learned_from("25/12/2023")}
    with pytest.raises(AmbiguousCell):
        list(read_batches(path, like=like))
    [batch] = read_batches(path, like=like, decimal=",", date_order="mdy")
    assert batch.frame.row(1) == (1.234, dt.datetime(2024, 1, 2))


def test_a_stored_format_is_checked():
    hint = learned_from("12/25/2023 10:00 +05:30")
    assert stored_format(hint._asdict()) == hint
    for damage in ({"decimal": ";"}, {"zone": "Mars/Olympus"}, {"learned": "yes"}, {"unit": 1}):
        with pytest.raises(ValueError, match=r"format|zone"):
            stored_format(damage)
    assert stored_format({}) == Format()


def test_a_file_decides_its_mark_if_training_saw_no_text(tmp_path):
    like = {"x": Format("number", learned=True)}
    path = tmp_path / "new.csv"
    path.write_text("x;y\n2,5;a\n1.234;b\n")
    assert next(read_batches(path, like=like)).frame["x"].to_list() == [2.5, 1234]
    path.write_text('x,y\n"1,234",b\n')
    assert next(read_batches(path, like=like)).frame["x"].to_list() == [1234]
    path.write_text('x,y\n"2,5",a\n"1,234",b\n')
    with pytest.raises(AmbiguousCell, match="decimal"):
        next(read_batches(path, like=like))
