"""A column that decides the alerts, as a later batch may have it."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from rarefind import InputError, RareDetector, load, score_file

pytestmark = pytest.mark.filterwarnings("ignore::rarefind.detection.leaks.LeakWarning")

N_ROWS = 600


def table(cell, seed):
    rng = np.random.default_rng(seed)
    is_odd = rng.random(N_ROWS) < 0.05
    return pl.DataFrame({"noise": rng.normal(size=N_ROWS), "it": [cell(rng, odd) for odd in is_odd]}), is_odd


def moment(rng, is_odd):
    hour = 3 if is_odd else int(rng.integers(8, 20))
    zone = dt.timezone(dt.timedelta(hours=-5))
    return dt.datetime(2026, 1, int(rng.integers(1, 28)), hour, int(rng.integers(60)), tzinfo=zone)


def status(rng, is_odd):
    return f"request {rng.integers(10**6)} finished with status {503 if is_odd else 200}"


def caller(rng, is_odd):
    return "connection accepted from " + ("10.9.9.9" if is_odd else "10.{}.{}.{}".format(*rng.integers(0, 255, 3)))


CASES = {
    "ticks for times with an offset": (lambda *a: moment(*a).isoformat(), lambda *a: int(moment(*a).timestamp())),
    "Y for yes beside a third answer": (
        lambda rng, is_odd: "yes" if is_odd else str(rng.choice(["no", "maybe"])),
        lambda rng, is_odd: "Y" if is_odd else str(rng.choice(["N", "maybe"])),
    ),
    "a status in one template": (status, status),
    "a busy address in one template": (caller, caller),
}


@pytest.mark.parametrize("case", CASES)
def test_the_odd_rows_are_still_the_alerts(case, tmp_path):
    fitted, later = CASES[case]
    RareDetector().fit(*table(fitted, seed=0)).save(tmp_path / "model")
    frame, is_odd = table(later, seed=1)
    frame.write_csv(tmp_path / "later.csv")
    [(scored, _)] = score_file(load(tmp_path / "model"), tmp_path / "later.csv")
    as_fitted = load(tmp_path / "model").alert_score(table(fitted, seed=1)[0])
    assert_allclose(scored["alert_score"], as_fitted, atol=1e-6)
    assert scored["alert"].filter(is_odd).mean() > 0.9
    assert scored["alert"].filter(~is_odd).mean() < 0.02
    assert b"10.9.9.9" not in (tmp_path / "model").read_bytes()


def test_an_empty_column_stops_scoring_if_the_model_rests_on_it():
    def reading(rng, is_odd):
        return rng.normal(100 if is_odd else 10) if is_odd or rng.random() < 0.7 else None

    frame, is_odd = table(reading, seed=0)
    emptied = frame.with_columns(it=pl.lit(None, pl.Float64))
    with pytest.raises(InputError, match='"it" has no value in any row'):
        RareDetector().fit(frame, is_odd).predict(emptied)
    by_noise = frame["noise"].to_numpy() > 1.6
    assert (RareDetector().fit(frame, by_noise).predict(emptied) == by_noise).mean() > 0.98


def test_a_flag_in_words_that_is_stuck_gets_a_note(tmp_path):
    frame, is_odd = table(lambda rng, is_odd: "yes" if is_odd else "no", seed=0)
    frame.with_columns(it=pl.lit("no")).write_csv(tmp_path / "later.csv")
    [(_, notes)] = score_file(RareDetector().fit(frame, is_odd), tmp_path / "later.csv")
    assert 'column "it" is "no" in every row' in notes[0]


@pytest.mark.parametrize("name", ["ssn", "phone", "payer_account"])
def test_long_numbers_named_like_accounts_are_no_amounts(name):
    frame, is_odd = table(lambda rng, is_odd: 123_456_789 + 7_919 * int(rng.integers(90)), seed=0)
    assert RareDetector().fit(frame.rename({"it": name}), is_odd).columns_[1].role == "category"
