"""Nothing that tells rows apart is lost, and nothing that does not is used."""

import datetime as dt
import json
from functools import reduce

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from rarefind import Discovery, RareDetector
from rarefind.detection.reasons import reasons
from rarefind.encoding.digests import digest_of, digests_of
from rarefind.encoding.encoder import Encoder
from rarefind.frames.mixing import mix

N = 1_200
NOISE = np.random.default_rng(0).normal(size=N)


def role_of(cells, name="x"):
    return Encoder().fit({name: cells, "other": NOISE[: len(cells)]}).columns_[0].role


@pytest.mark.parametrize("n_lines", [60, 400])
@pytest.mark.parametrize("n_copies", [1, 2])
def test_a_lone_message_is_asked_early_and_stands_alone(n_lines, n_copies):
    lines = ["backup job ended well"] * 500 + [
        f"retrying upload of chunk {1000 + i}" for i in range(n_lines)
    ] * n_copies
    lines.insert(530, "raid controller lost its battery")
    discovery = Discovery(pl.DataFrame({"message": lines}))
    asked = []
    for _ in range(5):
        asked += discovery.ask().tolist()
        discovery.tell(asked[-1], lines[asked[-1]].split()[0])
    assert 530 in asked
    assert discovery.explain(530).n_near_identical == 1


@pytest.mark.parametrize("n_shops", [101, 600, 20_000])
def test_equally_frequent_values_never_coincide(n_shops):
    table = {"shop": [f"s{i}" for i in range(n_shops)] * 4, "late": np.repeat([True, False], 2 * n_shops)}
    encoder = Encoder().fit(table)
    assert len(encoder.distinct_rows(table)[0]) == 2 * n_shops
    assert len(np.unique(encoder.transform(table), axis=0)) == 2 * n_shops


def test_rows_of_other_shops_are_not_near_identical():
    discovery = Discovery(pl.DataFrame({"shop": [f"s{i}" for i in range(400)] * 3, "open": np.arange(N) % 400 < 200}))
    assert discovery.explain(7).n_near_identical == 3
    assert "shop is" not in discovery.explain(7).reason


def test_a_detector_learns_one_of_many_equally_frequent_values():
    shops = np.array([f"s{i}" for i in range(150)] * 12)
    table = pl.DataFrame({"shop": shops, "amount": np.random.default_rng(1).normal(size=len(shops))})
    is_fraud = shops == "s77"
    detector = RareDetector().fit(table[:1500], is_fraud[:1500])
    assert_array_equal(detector.predict(table[1500:]), is_fraud[1500:])


def test_moments_a_week_apart_and_large_integers_are_different_rows():
    days = [dt.date(2025, 1, 1) + dt.timedelta(day) for day in range(60)]
    assert len(Encoder().fit({"day": days}).distinct_rows({"day": days})[0]) == 60
    table = {"n": [2**60, 2**60 + 1, 5, 2**60]}
    assert Encoder().fit(table).distinct_rows(table)[1].tolist() == [0, 1, 2, 0]


def test_words_among_numbers_are_not_gaps_nor_each_other():
    table = {"level": [*map(str, NOISE[:100].round(4)), "overflow", "<0.5", None]}
    with pytest.warns(UserWarning, match="overflow"):
        encoder = Encoder().fit(table)
    assert len(set(encoder.distinct_rows(table)[1][100:])) == 3
    assert (encoder.transform(table)[100] != encoder.transform(table)[102]).any()
    assert "overflow" not in json.dumps(encoder.to_dict())


SIGNALS = {
    "a code on faulty rows": lambda is_rare, start: [f"F{start + i:x}z" if r else None for i, r in enumerate(is_rare)],
    "a ticket on faulty rows": lambda is_rare, start: np.where(is_rare, start + np.cumsum(is_rare), np.nan),
    "no serial on faulty rows": lambda is_rare, start: [None if r else f"S{start + i}" for i, r in enumerate(is_rare)],
    "one recurring address": lambda is_rare, start: ["hq" if r else f"h{start + i}" for i, r in enumerate(is_rare)],
}


@pytest.mark.filterwarnings("ignore:column .* alone tells")
@pytest.mark.parametrize("make", SIGNALS.values(), ids=SIGNALS)
def test_being_filled_and_recurring_are_signals(make):
    is_rare = np.random.default_rng(2).random(N) < 0.03
    detector = RareDetector().fit({"x": make(is_rare, 0), "noise": NOISE}, is_rare)
    assert_array_equal(detector.predict({"x": make(is_rare, 5_000), "noise": NOISE[::-1]}), is_rare)


def test_an_id_with_a_gap_or_a_copy_still_names_the_rows():
    ids = [f"k{i}" for i in range(N)]
    assert role_of([*ids[:-1], ids[0]]) == "id"
    encoder = Encoder().fit({"order_id": [*ids[:-1], "N/A"], "other": NOISE})
    assert (encoder.columns_[0].role, encoder.id_column_) == ("presence", "order_id")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
@pytest.mark.parametrize("others", [[], [0.9], [0.1, 0.9, 2.5]])
def test_rounding_noise_is_no_signal(dtype, unit, others):
    clean = (np.array([0.7] * 90 + others * 3) * unit).astype(dtype)
    noisy = clean.copy()
    noisy[:20] = np.nextafter(clean[:20], dtype(np.inf))
    matrices = [Encoder().fit_transform({"x": cells, "other": NOISE[: len(clean)]}) for cells in (clean, noisy)]
    assert_array_equal(*matrices)


def test_small_real_differences_are_not_noise():
    assert role_of(np.array([1e15, 1e15 + 1] * 50)) == "number"
    assert role_of(np.array([0.0] * 99 + [1e-200])) == "number"


@pytest.mark.parametrize("n_empty", [0, 300])
@pytest.mark.parametrize(("n_devices", "role"), [(30, "category"), (10**9, "presence")])
def test_roles_do_not_depend_on_the_container(n_empty, n_devices, role):
    rng = np.random.default_rng(3)
    numbers = np.where((rng.random(N) < 0.2) | (np.arange(N) < n_empty), np.nan, rng.integers(n_devices, size=N))
    integers = pl.Series(numbers).fill_nan(None).cast(pl.Int64)
    containers = [pl.Series(numbers), pd.Series(numbers), integers, integers.cast(pl.String)]
    assert {role_of(cells, "meter_id") for cells in containers} == {role}


@pytest.mark.filterwarnings("ignore:column .* alone tells")
def test_a_saved_model_holds_no_value_of_a_many_valued_column(tmp_path):
    rng = np.random.default_rng(4)
    person = np.where(rng.random(N) < 0.6, 0, rng.integers(300, size=N))
    names = ["".join(rng.choice(list("qwxyz"), 9)) for _ in range(300)]
    cards = 4_100_000_000_000_007 + 7_919 * rng.permutation(300)
    table = {
        "mail": [f"{names[i]}@example.org" for i in person],
        "staff": [f"{names[i % 5]}@example.org" for i in person],
        "pan": cards[person],
        "account_no": cards[person] % 10**9 + 10**9,
        "remark": [f"call {names[i % 40]} about order {row}" for row, i in enumerate(person)],
        "channel": rng.choice(["web", "till"], N),
    }
    RareDetector().fit(table, person % 50 == 1).save(tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    secrets = [*names, *map(str, cards // 100), *map(str, table["account_no"])]
    assert not [secret for secret in secrets if secret.encode() in content]
    assert b"till" in content


def test_digests_follow_their_recipe():
    cells = [None, "a", "", "Köln", "x" * 300_000, *(f"Line {i} " * 40 for i in range(1_000)), None]
    sums = [
        reduce(lambda total, byte: (total * 0x9E3779B97F4A7C15 + byte) % 2**64, (cell or "").encode().lower()[::-1], 0)
        for cell in cells
    ]
    expected = mix(np.array(sums, np.uint64))
    assert_array_equal(digests_of(pl.Series(cells)), expected)
    assert digest_of("köln", 64) == expected[3]
    assert digests_of(pl.Series([None, ""])).tolist() == [expected[0]] * 2


def test_a_reason_names_no_cell_that_is_as_usual():
    table = pl.DataFrame({"unit": ["CORE", "core", "disk"], "load": [9.5, 1.0, 1.0]})
    ranked = np.array([[0, 1, -1], [0, -1, -1], [0, -1, -1]])
    assert reasons(Encoder().fit(table), {"unit": "CORE", "load": "1"}, table, ranked).to_list() == [
        "load is 9.5 (usually 1)",
        "unit is core",
        "unit is disk (usually CORE)",
    ]
