"""A detector with entities, as a user meets it."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal
from sklearn.base import clone

import rarefind
from rarefind.cli.console import print_roles
from rarefind.detection.sample import sample_table
from rarefind.encoding.digests import short_digests
from rarefind.encoding.encoder import Encoder
from rarefind.errors import InputError, options_as_flags

N_ROWS = 4500
N_EARLY = 3000


@pytest.fixture(scope="module")
def payments():
    """Fraud is 14 times its customer's usual amount, and well within the range of the others."""
    rng = np.random.default_rng(0)
    who = rng.integers(90, size=N_ROWS)
    is_fraud = (rng.random(N_ROWS) < 0.03) & (who < 45) & (np.arange(N_ROWS) > 600)
    columns = {
        "customer_id": [f"cust-{number}x" for number in who],
        "time": np.datetime64("2026-01-01", "ms") + 1000 * np.sort(rng.integers(90 * 86_400, size=N_ROWS)),
        "shop_id": [f"shop-{number}x" for number in rng.integers(300, size=N_ROWS)],
        "amount": (5 * 1.06**who * rng.lognormal(0, 0.2, N_ROWS) * np.where(is_fraud, 14, 1)).round(2),
    }
    return pl.DataFrame(columns), np.where(is_fraud, "fraud", "normal")


@pytest.fixture(scope="module")
def detector(payments):
    frame, y = payments
    return rarefind.RareDetector(entity="customer_id").fit(frame[:N_EARLY], y[:N_EARLY])


def with_newcomers(frame):
    is_new = (pl.int_range(N_ROWS) >= N_EARLY) & pl.col("customer_id").str.contains("[0-3]x")
    return frame.with_columns(pl.when(is_new).then(pl.col("customer_id") + "-new").otherwise("customer_id"))


def test_it_finds_what_only_history_shows_and_says_why(payments, detector):
    frame, y = payments
    found = detector.assess(frame[N_EARLY:], history=frame[:N_EARLY])
    assert_array_equal(found["class"], y[N_EARLY:])
    assert found.filter("alert")["reason"].str.contains(r"amount is [\d.]+ times this customer's usual").all()
    assert detector.warnings_ == []


def test_every_method_gives_with_history_what_it_gives_on_the_whole(payments, detector):
    frame, _ = payments
    for name in ("predict", "predict_proba", "decision_function", "alert_score", "novelty", "is_unknown"):
        method = getattr(detector, name)
        assert_array_equal(method(frame[N_EARLY:], history=frame[:N_EARLY].to_pandas()), method(frame)[N_EARLY:])
    assert_frame_equal(detector.assess(frame[-1], history=frame), detector.assess(frame)[-1])


def test_the_ids_are_neither_features_nor_in_the_file(payments, detector, tmp_path):
    frame, _ = payments
    roles = {column.name: column.role for column in detector.columns_}
    assert (roles["customer_id"], roles["shop_id"]) == ("entity", "partner")
    assert detector.feature_names_in_.tolist() == frame.columns
    detector.save(tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    [digest], _ = short_digests(pl.Series(["cust-1x"]))
    assert not any(mark in content for mark in (b"cust-", b"shop-", str(digest).encode()))
    renamed = frame.with_columns(pl.col("customer_id", "shop_id") + " renamed")
    loaded = rarefind.load(tmp_path / "model")
    assert_frame_equal(loaded.assess(renamed), detector.assess(frame))
    assert clone(loaded).entity == "customer_id"


def test_new_customers_are_not_unknown_with_the_option_or_without(payments, detector):
    frame, y = payments
    plain = rarefind.RareDetector().fit(frame[1000:N_EARLY].drop("time"), y[1000:N_EARLY])
    for each in (detector, plain):
        is_unknown = each.is_unknown(with_newcomers(frame))
        assert is_unknown[N_EARLY:][y[N_EARLY:] == "normal"].mean() < 0.03


def test_standings_are_taken_before_the_labels_are_set_apart_or_rows_are_sampled(payments, monkeypatch):
    frame, y = payments
    monkeypatch.setattr("rarefind.detection.sample.MOST_ROWS", 800)
    rest = frame.filter(np.arange(N_ROWS) % 50 > 0)
    sampled = sample_table(frame[::50], y[::50], rest, np.random.default_rng(0), encoder=Encoder(entity="customer_id"))
    whole = Encoder(entity="customer_id").fit_standings(frame)
    assert len(sampled.frame) < 400
    assert_frame_equal(
        sampled.frame, sampled.frame.select(frame.columns).join(whole, frame.columns), check_row_order=False
    )


@pytest.mark.parametrize("rows", [slice(N_EARLY, None), slice(-1, None), slice(0, None, 30)])
def test_scoring_without_history_says_so(payments, detector, rows):
    frame, _ = payments
    with pytest.warns(UserWarning, match='earlier rows of its "customer_id", and was given none .* history='):
        detector.alert_score(frame[rows])
    detector.alert_score(frame[rows], history=frame.clear())


def test_a_history_that_does_not_fit_names_the_cause(payments, detector):
    frame, _ = payments
    with pytest.warns(UserWarning, match="check that the history has the same ids"):
        detector.assess(frame[-100:], history=frame.with_columns(pl.col("customer_id").str.to_uppercase()))
    with pytest.raises(InputError, match='in the history, the table has no column "amount"'):
        detector.assess(frame[-100:], history=frame.drop("amount"))
    with pytest.raises(InputError, match='no column "customer_id"'):
        detector.assess(frame.drop("customer_id"))


@pytest.mark.filterwarnings("ignore:the model compares")
@pytest.mark.parametrize("name", ["customer_id", "shop_id", "time"])
def test_an_empty_column_of_ids_or_times_is_broken(payments, detector, name):
    frame, _ = payments
    with pytest.raises(InputError, match=f'"{name}" has no value in any row'):
        detector.assess(frame.with_columns(frame[name].clear(N_ROWS)))


def test_arrays_match_by_position(payments, detector):
    frame, _ = payments
    assert_array_equal(detector.alert_score(frame.to_numpy()), detector.alert_score(frame))
    numbers = frame.select(pl.col("customer_id").rank("dense"), pl.col("time").dt.epoch("s"), "amount").to_numpy()
    encoder = Encoder(entity=0, time=1).fit(numbers)
    later = encoder.with_standings(numbers[N_EARLY:], numbers[:N_EARLY])
    assert_array_equal(encoder.transform(later), encoder.transform(numbers)[N_EARLY:])
    with pytest.raises(InputError, match="X has 3 features, but the encoder is expecting 4"):
        detector.assess(numbers)


def test_history_for_a_model_without_entities_is_refused(payments):
    frame, y = payments
    with pytest.raises(InputError, match="history= is for a model that was trained with entity="):
        rarefind.RareDetector().fit(frame[500:1000], y[500:1000]).predict(frame, history=frame)


def test_discovery_and_simulation_use_the_standings(payments):
    frame, y = payments
    indexed = frame.to_pandas().set_index("time")
    discovery = rarefind.Discovery(indexed, entity="customer_id", time="time")
    frauds = np.flatnonzero(y == "fraud")
    assert "times this customer's usual (" in discovery.explain(frauds[0]).reason
    for row in [*frauds[:8], *range(8)]:
        discovery.tell(row, y[row])
    assert discovery.detector().alert_score(indexed)[frauds].mean() > 0.5
    simulation = rarefind.simulate(frame.with_columns(kind=y), "kind", strategies=["farthest"], entity="customer_id")
    assert simulation.labels_to_find("farthest") <= 3
    assert not any("kind" in column.name for column in simulation.columns if column.is_added)


def test_a_table_with_dates_and_recurring_ids_gets_one_suggestion(payments, capsys):
    frame, _ = payments
    with options_as_flags():
        columns = Encoder().fit(frame.select("shop_id", "customer_id", "time", "amount")).columns_
    assert [column.name for column in columns if "--entity customer_id" in column.reason] == ["customer_id"]
    print_roles(len(frame), columns)
    assert capsys.readouterr().err.count("--entity") == 1
    for encoder, table in [(Encoder(), frame.drop("time")), (Encoder(entity="shop_id"), frame)]:
        assert not any("entity=" in column.reason for column in encoder.fit(table).columns_)


def test_a_new_word_in_a_fixed_vocabulary_is_still_unknown():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"event_id": np.minimum(rng.geometric(0.2, 2000), 25), "size": rng.normal(size=2000)})
    detector = rarefind.RareDetector().fit(frame, np.where(frame["size"] > 2, "large", "normal"))
    assert detector.is_unknown({"event_id": [99], "size": [0.0]}).all()


def test_numbered_users_are_ids_and_counts_of_users_are_not():
    numbers = np.random.default_rng(0).integers(50, size=500)
    names = ["user", "account_no", "users", "calls_per_user", "sensor"]
    roles = [column.role for column in Encoder().fit(dict.fromkeys(names, numbers)).columns_]
    assert roles == ["category", "category", "number", "number", "number"]
