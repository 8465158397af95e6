import numpy as np
import polars as pl
import pytest

from rarefind.detection.leaks import leak_warnings
from rarefind.encoding.encoder import Encoder

N_ROWS = 600
CODES = np.repeat([0, 1, 2], [540, 30, 30])
IS_RARE = CODES > 0


def named(**columns):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(N_ROWS, 3))).with_columns(**{k: pl.Series(v) for k, v in columns.items()})
    found = leak_warnings(Encoder().fit(table), table, CODES, np.array([False, True, True]), rng)
    return [message.split('"')[1] for message in found]


def noise(seed=1):
    return np.random.default_rng(seed).random(N_ROWS)


LEAKS = {
    "copy": np.array(["ok", "scam", "theft"])[CODES],
    "code": 10 * CODES,
    "flag": IS_RARE,
    "later": np.where(IS_RARE, 50 * noise(), np.nan),
    "previous": np.where(IS_RARE, 0.7, 0) + 0.3 * noise(),
    "points": np.round(np.where(IS_RARE, 60, 0) + 39 * noise()),
    "vendor_risk": 7 * IS_RARE + 5 * noise() + 300,
    "alert_score": noise(),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_named(name):
    assert named(**{name: LEAKS[name]}) == [name]


def test_measurements_that_separate_are_not_named():
    area = np.where(IS_RARE, 170_000, 40_000) + 30_000 * noise()
    assert named(area=area, amount=np.where(IS_RARE, 0.5, 20) * (1 + noise(2))) == []


def test_the_columns_of_a_normalised_table_are_not_taken_for_scores():
    assert named(a=LEAKS["previous"], b=noise(2), c=noise(3)) == []
