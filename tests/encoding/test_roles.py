import datetime as dt

import numpy as np
import pytest
from awkward_tables import mixed_table

from rarefind.encoding.encoder import Encoder

N = 500
rng = np.random.default_rng(0)
SECONDS = 1_700_000_000 + rng.integers(0, 10**7, N)
DAYS = [dt.date(2024, 1, 1) + dt.timedelta(int(day)) for day in rng.integers(0, 300, N)]


def test_every_kind_of_column():
    encoder = Encoder().fit(mixed_table())
    roles = "id number number number boolean category category category date duration text vector constant"
    assert [column.role for column in encoder.columns_] == roles.split()
    assert all(column.reason for column in encoder.columns_)
    assert encoder.id_column_ == "order_id"


CASES = {
    "row number": ("n", np.arange(N), "counter"),
    "row number in other units": ("n", np.arange(N) * 0.02 + 7, "counter"),
    "countdown": ("n", np.arange(N)[::-1], "counter"),
    "shuffled row number": ("n", rng.permutation(N), "counter"),
    "filtered row number": ("n", np.flatnonzero(rng.random(3 * N) < 0.7)[:N], "counter"),
    "running total": ("n", np.cumsum(rng.integers(1, 20, N)), "counter"),
    "elapsed seconds with ties": ("Time", np.sort(rng.integers(0, 200, N)), "counter"),
    "distinct whole measurement": ("bytes", rng.choice(20 * N, N, replace=False), "number"),
    "sorted whole measurement": ("bytes", np.sort(rng.choice(20 * N, N, replace=False)), "number"),
    "sorted uniform measurement": ("depth", np.sort(rng.random(N)), "number"),
    "sorted measurement with ties": ("age", np.sort(rng.integers(18, 90, N)), "number"),
    "sorted race times": ("time", np.sort(rng.lognormal(5, 0.5, N)), "number"),
    "named epoch seconds": ("created", SECONDS, "date"),
    "ordered epoch milliseconds": ("n", np.sort(SECONDS) * 1000, "date"),
    "sorted amount as large as an epoch": ("revenue", np.sort(rng.normal(1.5e9, 1e7, N).round()), "number"),
    "amount as large as an epoch": ("revenue", SECONDS, "number"),
    "duration with an offset": ("time", 1e9 + rng.normal(size=N), "number"),
    "spreadsheet days": ("order date", [(day - dt.date(1899, 12, 30)).days for day in DAYS], "date"),
    "compact days": ("date", [int(f"{day:%Y%m%d}") for day in DAYS], "date"),
    "a few minutes of times": ("at", [dt.datetime(2024, 1, 1) + dt.timedelta(seconds=s) for s in range(N)], "counter"),
    "named id": ("orderId", rng.choice(10**9, N, replace=False), "id"),
    "repeated named id": ("customer_id", rng.integers(0, 40, N), "category"),
    "a word that ends in id": ("acid", rng.choice(10**9, N, replace=False), "number"),
    "tokens": ("x", [f"{n:x}q" for n in rng.choice(10**9, N, replace=False)], "id"),
    "zero-padded codes": ("x", [f"{n:05d}" for n in rng.integers(0, 30, N)], "category"),
    "counts and a word": ("doors", rng.choice(["2", "3", "4", "5more"], N), "category"),
    "lists of tags": ("tags", [["a", "b"][: i % 3] for i in range(N)], "category"),
    "empty": ("x", [None] * N, "constant"),
    "not a number throughout": ("x", [np.nan] * N, "constant"),
}


@pytest.mark.parametrize(("name", "values", "role"), CASES.values(), ids=CASES)
def test_role(name, values, role):
    encoder = Encoder().fit({name: values, "other": np.random.default_rng(1).normal(size=N)})
    assert encoder.columns_[0].role == role


@pytest.mark.parametrize("n_rows", [20, 50, 300, 5_000])
def test_sorting_by_a_measurement_never_makes_it_a_counter(n_rows):
    rng = np.random.default_rng(n_rows)
    X = np.sort(np.hstack([rng.random((n_rows, 100)), rng.normal(size=(n_rows, 100))]), axis=0)
    assert {column.role for column in Encoder().fit(X).columns_} == {"number"}


def test_dates_mean_the_same_however_they_are_written():
    encoder = Encoder().fit({"date": DAYS})
    for written in (CASES["spreadsheet days"][1], CASES["compact days"][1], list(map(str, DAYS))):
        np.testing.assert_array_equal(encoder.transform({"date": written}), encoder.transform({"date": DAYS}))


def test_evenly_spaced_numbers_are_used_if_there_is_nothing_else():
    assert Encoder().fit(np.arange(100).reshape(50, 2)).transform([[0, 1]]).shape == (1, 2)


def test_options_override_the_guesses():
    encoder = Encoder(ignore="amount", id="seller", categorical=[2]).fit(mixed_table())
    roles = {column.name: column.role for column in encoder.columns_}
    assert (roles["amount"], roles["seller"], roles["items"]) == ("ignored", "id", "category")
    assert encoder.id_column_ == "seller"
    assert not {"amount", "seller"} & {feature.column for feature in encoder.features_}


def test_a_column_prints_as_its_name_role_and_reason():
    [column] = Encoder().fit({"state": ["ok", "worn", "ok"]}).columns_
    assert repr(column) == "Column(name='state', role='category', reason='2 different values')"
