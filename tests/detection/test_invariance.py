"""A row's score depends on the row and the model alone, and a broken batch is refused."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.inspection import partial_dependence

from rarefind import InputError, RareDetector, score_file

ZONES = ["UTC", "America/New_York", "Asia/Kolkata"]
CONTAINERS = {
    "polars": lambda frame: frame,
    "lazy": lambda frame: frame.lazy(),
    "pandas": lambda frame: frame.to_pandas(),
    "records": lambda frame: frame.to_dicts(),
    "columns": lambda frame: frame.to_dict(as_series=False),
}


def orders(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    start = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
    placed = [start + dt.timedelta(minutes=int(minutes)) for minutes in rng.integers(400_000, size=n_rows)]
    return pl.DataFrame(
        {
            "amount": rng.lognormal(3, 1, n_rows).round(2),
            "weight": pl.Series(np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(9, 2, n_rows))).fill_nan(None),
            "channel": rng.choice(["web", "shop", "phone"], n_rows),
            "is_gift": rng.random(n_rows) < 0.3,
            "placed": pl.Series(placed).dt.convert_time_zone("America/New_York"),
        }
    )


def fitted(table):
    return RareDetector().fit(table, (table["amount"] > 30) & (table["placed"].dt.hour() < 7))


@pytest.fixture(scope="module")
def detector():
    return fitted(orders(0))


@pytest.fixture(scope="module")
def new():
    return orders(1)


@pytest.fixture(scope="module")
def whole(detector, new):
    return detector.alert_score(new), detector.novelty(new)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    rows=st.lists(st.integers(0, 399), min_size=1, max_size=40, unique=True),
    container=st.sampled_from(list(CONTAINERS)),
    zone=st.sampled_from(ZONES),
    order=st.permutations(range(5)),
)
def test_a_score_does_not_depend_on_batch_container_zone_or_column_order(
    detector, new, whole, rows, container, zone, order
):
    batch = new[rows].with_columns(pl.col("placed").dt.convert_time_zone(zone))[:, list(order)]
    scores, novelties = whole
    assert_array_equal(detector.alert_score(CONTAINERS[container](batch)), scores[rows])
    assert_array_equal(detector.novelty(CONTAINERS[container](batch)), novelties[rows])


@pytest.mark.parametrize("zone", ZONES)
def test_a_file_scores_as_its_frame_in_any_zone(detector, new, whole, zone, tmp_path):
    new.with_columns(pl.col("placed").dt.convert_time_zone(zone)).write_csv(tmp_path / "new.csv")
    [(scored, _)] = score_file(detector, tmp_path / "new.csv")
    assert_array_equal(scored["alert_score"], whole[0])


def test_reversed_columns_give_the_same_model(detector, new, whole):
    other = fitted(orders(0)[:, ::-1])
    assert_array_equal(other.alert_score(new), whole[0])
    assert_array_equal(other.novelty(new), whole[1])
    assert other.threshold_ == detector.threshold_


@pytest.mark.parametrize("method", ["predict", "alert_score", "novelty", "assess"])
@pytest.mark.parametrize("amount", [None, 0.0])
def test_a_broken_column_is_refused_unless_allowed(detector, new, method, amount, monkeypatch):
    broken = new.with_columns(amount=pl.lit(amount, pl.Float64))
    with pytest.raises(InputError, match=r'column "amount".*allow_broken=True'):
        getattr(detector, method)(broken.to_pandas())
    assert len(getattr(detector, method)(broken[:1])) == 1
    monkeypatch.setattr(detector, "allow_broken", True)
    assert len(getattr(detector, method)(broken)) == len(new)


def test_changed_scales_names_the_column_and_refuses_nothing(detector, new):
    [message] = detector.changed_scales(new.with_columns(pl.col("weight") * 1000))
    assert 'column "weight"' in message


def test_partial_dependence_may_hold_a_column_at_one_value():
    X = np.random.default_rng(0).normal(size=(300, 2))
    detector = RareDetector(normal=False).fit(X, X[:, 0] > 1)
    (chances,) = partial_dependence(detector, X, [0], grid_resolution=3, response_method="predict_proba")["average"]
    assert chances[0] < 0.1 < 0.9 < chances[-1]
    with pytest.raises(InputError, match="allow_broken"):
        detector.assess(np.column_stack([np.full(len(X), 0.5), X[:, 1]]))
