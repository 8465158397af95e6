"""A cell's value depends on how its column was written when fitting, and never on its batch or its zone."""

import datetime as dt
import json
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rarefind.encoding.encoder import Encoder
from rarefind.errors import InputError
from rarefind.frames.formats import Format

INSTANTS = [dt.datetime(2025, 2, 1, tzinfo=dt.UTC) + dt.timedelta(minutes=1_777 * i) for i in range(120)]
ZONES = [dt.UTC, dt.timezone(dt.timedelta(hours=-5)), dt.timezone(dt.timedelta(hours=5.5)), ZoneInfo("Europe/Paris")]

WRITERS = {
    "text": lambda moments: {"at": [moment.isoformat() for moment in moments]},
    "objects": lambda moments: {"at": moments},
    "pandas": lambda moments: pd.DataFrame({"at": moments}),
}


def reloaded(encoder):
    return Encoder.from_dict(json.loads(json.dumps(encoder.to_dict())))


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.sampled_from(ZONES), st.sampled_from(ZONES), *[st.sampled_from(list(WRITERS.values()))] * 2)
def test_the_same_instants_are_encoded_alike(fitted_zone, later_zone, write_fitted, write_later):
    fitted = [instant.astimezone(fitted_zone) for instant in INSTANTS]
    encoder = reloaded(Encoder().fit(write_fitted(fitted)))
    expected = Encoder().fit_transform({"at": [moment.replace(tzinfo=None) for moment in fitted]})
    later = [instant.astimezone(later_zone) for instant in INSTANTS]
    assert_array_equal(encoder.transform(write_later(later)), expected)
    assert_array_equal(encoder.transform(write_later(later[-1:])), expected[-1:])
    assert_array_equal(encoder.transform({"at": [int(instant.timestamp()) for instant in INSTANTS]}), expected)


def test_mixed_offsets_are_put_on_one_clock():
    mixed = {"at": [instant.astimezone(ZONES[i % 3]).isoformat() for i, instant in enumerate(INSTANTS)]}
    encoder = Encoder().fit(mixed)
    assert_array_equal(encoder.transform({"at": INSTANTS}), encoder.transform(mixed))


@pytest.mark.parametrize(
    ("fitted", "cell", "value"),
    [
        ([0.5, 2.25, 900.0], "4,321", 4321.0),
        (["0.5", "2.25", "900"], "4,321", 4321.0),
        (["0,5", "2,25", "900"], "4,321", 4.321),
        (["5%", "12%", "80%"], "0.3", 0.3),
    ],
)
def test_a_number_is_read_as_its_column_was_learned_or_refused(fitted, cell, value):
    encoder = reloaded(Encoder().fit({"x": fitted}))
    expected = encoder.transform({"x": [value]})[0]
    n_read = 0
    for neighbours in ([], ["7"] * 5, ["2,5"] * 5, ["2.5"] * 5):
        try:
            assert_array_equal(encoder.transform({"x": [cell, *neighbours]})[0], expected)
            n_read += 1
        except InputError:  # the batch contradicts the column, and the cell has two readings
            assert neighbours
    assert n_read >= 3


def test_a_learned_date_order_settles_a_lone_cell():
    days = [dt.date(2025, 1, 1) + dt.timedelta(day) for day in range(60)]
    encoder = reloaded(Encoder().fit({"day": [f"{day:%d/%m/%Y}" for day in days]}))
    assert_array_equal(encoder.transform({"day": ["03/02/2025"]}), encoder.transform({"day": [dt.date(2025, 2, 3)]}))


def test_a_files_formats_are_remembered_for_later_files():
    encoder = Encoder().fit(pl.DataFrame({"Net Mass": np.array([0.5, 2.25, 900.0])}))
    encoder.adopt_spellings({"Net Mass": Format("number", decimal=",", unit="kg")})
    assert reloaded(encoder).spellings() == {"net mass": Format("number", ",", unit="kg", learned=True)}


def test_a_flag_may_come_back_as_words():
    encoder = Encoder().fit({"flag": [0, 1, 0]})
    assert_array_equal(encoder.transform({"flag": ["Y", "no", "true"] * 2}), encoder.transform({"flag": [1, 0, 1] * 2}))
