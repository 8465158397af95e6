"""Each standing against a slow reference, and the properties that pieces, batches and streams rely on."""

import datetime as dt
import json
import statistics

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from rarefind.detection.tail import Tail
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.entities import events
from rarefind.encoding.entities.events import DEPTH, KEPT, Key
from rarefind.encoding.entities.standings import Standings
from rarefind.errors import InputError

START = np.datetime64("2026-01-01", "ms")
pytestmark = pytest.mark.filterwarnings("ignore:.*earlier rows of")
quickly = settings(derandomize=True, max_examples=15, deadline=None)
seeds = st.integers(0, 2**32)


def table(seed, n_rows=400, *, n_users=3, n_minutes=3000):
    """Rows in the order of time, with equal times, gaps in every column, and rows that were exported twice."""
    rng = np.random.default_rng(seed)
    columns = {
        "user": rng.integers(n_users, size=n_rows),
        "time": START + 60_000 * np.sort(rng.integers(n_minutes, size=n_rows)),
        "till": rng.choice(["north", "south", "east", "west"], n_rows, p=[0.7, 0.25, 0.03, 0.02]),
        "amount": rng.lognormal(3, 1, n_rows).round(),
        "level": rng.normal(size=n_rows).round(1),
    }
    frame = pl.DataFrame(columns)
    frame = frame.select(column.set(pl.Series(rng.random(n_rows) < 0.03), None) for column in frame)
    return frame[np.sort(np.append(np.arange(n_rows), rng.integers(n_rows, size=n_rows // 20)))]


def fitted(frame, entity="user", **options):
    encoder = Encoder(entity=entity, **options)
    encoder.fit_standings(frame)
    return encoder.standings_


@pytest.fixture(scope="module")
def stage():
    return fitted(table(0), ["user", "till"])


def slow_standing(column, row, earlier):
    """`earlier` has all the entity's rows before this one."""
    earlier = earlier[-DEPTH:]
    ages = [(row["time"] - other["time"]).total_seconds() for other in earlier]
    if column.measure == "pause":
        return ages[-1] if ages else None
    if column.measure == "count":
        return sum(age < column.size for age in ages)
    value = row[column.source]
    values = [other[column.source] for other in earlier if other[column.source] is not None]
    if column.measure == "new":
        old = [other[column.source] for other, age in zip(earlier, ages, strict=True) if age >= column.size]
        old = [each for each in old if each is not None]
        if value is None or not old:
            return None
        return 0 if value in old else len(old) / len(set(values))
    if column.measure == "peak":
        value = max((other[column.source] for other in earlier[-10:] if other[column.source] is not None), default=None)
    if value is None or len(values) < 3:
        return None
    lower, median, upper = statistics.quantiles(values, method="inclusive")
    if column.measure == "deviation":
        return (value - median) * (len(values) + 8) / (len(values) * (upper - lower) / 2 + 8 * column.size)
    return value / median if median > 0 else None


def slow_column(column, frame):
    rows = frame.to_dicts()
    known = [row for row in rows if row[column.entity] is not None and row["time"] is not None]
    different = {tuple(row.values()): row for row in sorted(known, key=lambda row: row["time"])}
    pasts = {}
    found = {}
    for cells, row in different.items():
        earlier = pasts.setdefault(row[column.entity], [])
        found[cells] = slow_standing(column, row, earlier)
        earlier.append(row)
    return np.array([found.get(tuple(row.values())) for row in rows], float)


@pytest.mark.parametrize("block_rows", [events.BLOCK_ROWS, 50])
@pytest.mark.parametrize("seed", [1, 2])
def test_every_standing_matches_a_slow_reference(stage, seed, block_rows, monkeypatch):
    monkeypatch.setattr(events, "BLOCK_ROWS", block_rows)
    frame = table(seed).sample(fraction=1, shuffle=True, seed=seed)
    extended = stage.extend(frame)
    assert {column.measure for column in stage.columns} == {"ratio", "peak", "deviation", "pause", "count", "new"}
    for column in stage.columns:
        assert_allclose(extended[column.name].to_numpy(), slow_column(column, frame), rtol=1e-6, err_msg=column.name)


@quickly
@given(seeds, st.integers(1, 400))
def test_later_rows_change_no_earlier_standing(stage, seed, n_first):
    frame = table(seed)
    assert_frame_equal(stage.extend(frame[:n_first]), stage.extend(frame)[:n_first], check_exact=True)


@quickly
@given(seeds, st.lists(st.integers(0, 420), max_size=5), st.sampled_from([40, 3000]))
def test_pieces_equal_the_whole_however_their_history_is_carried(stage, seed, cuts, n_minutes):
    frame = table(seed, n_minutes=n_minutes)
    whole = stage.extend(frame)
    carried = Tail(stage)
    kept = frame.clear()
    pieces = []
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), len(frame)], strict=True):
        piece = frame[start:stop]
        for found in (stage.extend(piece, frame[:start]), stage.extend(piece, kept), carried.extend(piece)):
            assert_frame_equal(found, whole[start:stop], check_exact=True)
        kept = pl.concat([kept, piece])
        kept = kept.filter(stage.are_last(stage.events(kept)))
        pieces.append(piece)
    assert carried.n_late == 0
    assert_frame_equal(pl.concat(stage.extend_pieces(lambda: pieces)), whole, check_exact=True)


@quickly
@given(seeds, st.integers(0, 200), st.integers(200, 420))
def test_history_may_overlap_the_rows_and_go_past_them(stage, seed, start, end_of_history):
    frame = table(seed)
    assert_frame_equal(stage.extend(frame[start:300], frame[:end_of_history]), stage.extend(frame)[start:300])


def test_the_order_of_the_rows_matters_only_among_equal_times(stage):
    frame = table(3).unique("time", maintain_order=True)
    backwards = frame.reverse()
    in_pieces = pl.concat(stage.extend_pieces(lambda: backwards.iter_slices(70)))
    assert_frame_equal(in_pieces.reverse(), stage.extend(frame))


def test_a_table_that_grows_between_its_two_readings_is_refused(stage):
    readings = iter([[table(0)[:50]], [table(0)[:60]]])
    with pytest.raises(InputError, match="changed while it was read"):
        list(stage.extend_pieces(lambda: next(readings)))


def test_an_entity_seen_once_or_missing_reads_as_usual_and_no_gap_is_marked():
    encoder = Encoder(entity="user").fit(table(0))
    rows = table(1).drop_nulls()[:3].with_columns(user=pl.Series([70, 71, None]))
    matrix = encoder.transform(encoder.with_standings(rows, table(0)))
    added = [j for j, feature in enumerate(encoder.features_) if feature.column in encoder.standings_.names]
    assert {encoder.features_[j].kind for j in added} == {"standing"}
    compared = [j for j in added if "other rows" not in encoder.features_[j].column]
    ratio = next(feature for feature in encoder.features_ if feature.column == "amount / user's usual")
    assert_allclose(ratio.center + ratio.scale * matrix[:, encoder.features_.index(ratio)], 1, rtol=1e-6)
    assert (matrix[:, compared] == matrix[0, compared]).all()


def test_standings_read_as_sentences():
    said = {
        "amount / user's usual": (14.2, "amount is 14 times this user's usual"),
        "level − user's usual": (-6.23, "level is 6.2 typical deviations below this user's usual"),
        "seconds since user's last row": (5400.0, "this user's last row was 90 minutes earlier"),
        "user's other rows within 1 hour": (7.0, "this user had 7 other rows within 1 hour"),
        "till is new for user": (13.0, "till is new for this user"),
    }
    columns = {column.name: column for column in fitted(table(0)).columns}
    for name, (value, sentence) in said.items():
        assert columns[name].phrases(pl.Series([value])).item() == sentence


def test_equal_rows_with_different_ids_are_different_events():
    frame = table(0).drop_nulls().with_row_index("payment_id")
    stage = fitted(frame)
    twice = pl.concat([frame[-1], frame[-1].with_columns(pl.col("payment_id") + 1)])
    pause = "seconds since user's last row"
    assert stage.extend(twice, frame.clear())[pause].to_list() == [None, 0]
    assert stage.extend(twice.drop("payment_id"), frame.clear())[pause].to_list() == [None, None]


def test_a_tail_is_bounded():
    frame = table(0, 2000)
    stage = fitted(frame)
    tail = frame.filter(stage.are_last(stage.events(frame)))
    assert tail["user"].value_counts()["count"].to_list() == [KEPT] * 3


@pytest.mark.parametrize("as_text", [False, True])
def test_row_after_row_equals_the_whole(stage, as_text):
    frame = table(4)
    tail = Tail(stage, frame[:330])
    rows = frame[330:].cast(pl.String) if as_text else frame[330:]
    found = pl.concat(tail.extend(row).select(stage.names) for row in rows.iter_slices(1))
    assert_frame_equal(found, stage.extend(frame)[330:].select(stage.names), check_exact=True)


def test_a_stream_repeats_a_standing_and_counts_late_rows(stage):
    frame = table(5).drop_nulls().unique("time", maintain_order=True)
    tail = Tail(stage, pl.concat([frame[:-9], frame[-8:-1]]))
    last = tail.extend(frame[-1])
    assert_frame_equal(tail.extend(last), last)
    assert tail.n_late == 0
    assert_frame_equal(tail.extend(frame[-9]), stage.extend(frame)[-9])
    assert tail.n_late == 1


def test_a_full_stream_forgets_the_entities_unseen_longest():
    frame = table(0).drop_nulls()
    tail = Tail(fitted(frame), max_rows=40)
    visits = frame.unique("time", maintain_order=True)[:60].with_columns(user=pl.int_range(60))
    for row in visits.iter_slices(1):
        tail.extend(row)
    again = tail.extend(visits[[0, 59]].with_columns(pl.col("time") + dt.timedelta(days=9)))
    assert again["seconds since user's last row"].to_list() == [None, 9 * 86_400]


def test_a_stream_passes_its_history_to_a_model_that_needs_no_more(stage):
    frame = table(6)
    narrower = fitted(frame.drop("level"), ["user", "till"])
    passed = Tail(stage, frame[:300].unique(["user", "time"], maintain_order=True)).passed_to(narrower)
    expected = narrower.extend(frame[300:], frame[:300].unique(["user", "time"], maintain_order=True))
    assert_frame_equal(passed.extend(frame[300:]), expected)
    assert passed.passed_to(stage) is None


def test_recent_rows_are_the_entitys_last_in_time(stage):
    days = [dt.datetime(2026, 1, day) for day in (5, 1, 2, 3, 9, 4, 6)]
    frame = table(0).drop_nulls()[:7].with_columns(user=pl.Series([1, 1, 2, 1, 1, 1, None]), time=pl.Series(days))
    assert stage.recent(frame, 0).tolist() == [1, 3, 5]
    assert stage.recent(frame, 4, n=2).tolist() == [5, 0]
    assert stage.recent(frame, 2).tolist() == stage.recent(frame, 6).tolist() == []


def test_a_key_is_the_same_in_every_type_and_by_either_path():
    key = Key("id", "entity", "")
    card = 5_500_000_000_000_004
    groups = [[7, "7", "007", " 7.0"], [card, str(card)], [card + 1], [-7, "-7"], ["+7"], ["aB", "aB "], ["ab"]]
    found = []
    for group in groups:
        by_series = {key.read(pl.Series([cell]))[0].item() for cell in group}
        assert by_series == {key.read_cell(cell)[0] for cell in group}
        found += by_series
    assert len(set(found)) == len(found) == len(groups)
    assert key.read(pl.Series([7.0, None]))[0].to_list() == key.read(pl.Series(["7", "N/A"]))[0].to_list() == [7, None]


def test_summer_time_does_not_reorder_an_entitys_rows():
    times = pl.datetime_range(dt.datetime(2026, 10, 20), dt.datetime(2026, 10, 28), "40m", time_zone="UTC", eager=True)
    frame = pl.DataFrame({"user": 1, "time": times.dt.convert_time_zone("Europe/Paris")})
    for written in (frame, frame.with_columns(pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%:z"))):
        assert set(fitted(written).extend(written)["seconds since user's last row"][1:]) == {2400}


@pytest.mark.parametrize(
    ("time", "windows"),
    [
        (pl.col("time"), ["1 minute", "1 hour"]),
        (pl.col("time").dt.epoch("s"), ["1 minute", "1 hour"]),
        (pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(pl.len()) // 3), ["1 day", "3 days"]),
        (pl.int_range(pl.len()) // 3, ["1 in time", "4 in time"]),
    ],
)
def test_the_windows_come_from_the_pauses(time, windows):
    stage = fitted(table(0).with_columns(time=time))
    counts = [column.name for column in stage.columns if column.measure == "count"]
    assert counts == [f"user's other rows within {window}" for window in windows]


def test_ignored_columns_give_no_standing():
    stage = fitted(table(0), ignore=["amount", "till", "time"], time="time")
    assert {column.source for column in stage.columns} == {"level", "time"}


def test_a_large_table_is_planned_on_whole_entities(monkeypatch):
    frame = table(0, 6000, n_users=300, n_minutes=300_000)
    whole = fitted(frame)
    monkeypatch.setattr("rarefind.encoding.entities.choosing.SAMPLE_ROWS", 1000)
    assert fitted(frame).names == whole.names


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"entity": "usr"}, 'no column "usr"; did you mean "user"'),
        ({}, {"entity": None, "time": "time"}, "name that with entity="),
        ({}, {"time": "user"}, "both the entity and the time"),
        ({}, {"time": "till"}, '"till" holds no dates or numbers'),
        ({"time": pl.lit(None)}, {}, "no column holds dates; name a column .* with time="),
        ({"paid": pl.col("time")}, {}, r"several columns hold times \(time, paid\)"),
        ({"user": pl.lit(None)}, {}, '"user" is empty'),
        ({"user": pl.int_range(pl.len())}, {}, 'no value of "user" has two rows'),
        ({"amount / user's usual": pl.lit(1)}, {}, "the name of a standing"),
    ],
)
def test_a_table_without_a_usable_entity_or_time_names_the_cause(change, options, message):
    with pytest.raises(InputError, match=message):
        fitted(table(0).with_columns(**change), **options)


def test_a_stored_stage_gives_the_same_standings_and_damage_is_refused(stage):
    stored = json.loads(json.dumps(stage.to_dict()))
    assert_frame_equal(Standings.from_dict(stored).extend(table(1)), stage.extend(table(1)))
    for damage in (
        {"columns": []},
        {"sources": stored["sources"][:2]},
        {"columns": [stored["columns"][0] | {"size": 0.0}]},
    ):
        with pytest.raises(ValueError, match="standing"):
            Standings.from_dict(stored | damage)


def payments_by_the_second(*, has_id):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "payment_id": [f"p{number}" for number in rng.permutation(600)],
            "user": rng.integers(3, size=600),
            "time": START + np.cumsum(rng.integers(61_000, 900_000, 600)),
            "amount": rng.lognormal(3, 1, 600).round(2),
        }
    )
    return frame if has_id else frame.drop("payment_id")


@pytest.mark.parametrize("has_id", [True, False])
@pytest.mark.parametrize(("how", "step"), [("truncate", "1m"), ("round", "1m"), ("truncate", "1s")])
def test_rows_that_come_again_with_their_clock_cut_count_once(has_id, how, step):
    exact = payments_by_the_second(has_id=has_id)
    cut = exact.with_columns(getattr(pl.col("time").dt, how)(step))
    stage = fitted(exact)
    for earlier, later in (exact, cut), (cut, exact):
        found = stage.extend(later[300:], earlier[:400])
        expected = stage.extend(later[300:], earlier[:300])
        assert_frame_equal(found, expected)


def test_a_stream_knows_a_row_with_its_seconds_cut_by_its_id():
    exact = payments_by_the_second(has_id=True)
    cut = exact.with_columns(pl.col("time").dt.truncate("1m"))
    stage = fitted(exact)
    found = Tail(stage, exact[:400]).extend(cut[380:])
    assert_frame_equal(found, stage.extend(cut[380:], exact[:380]))


def test_equal_rows_within_a_minute_stay_apart_when_no_clock_was_cut():
    burst = pl.DataFrame({"user": 1, "time": START + 5000 * np.arange(120), "amount": 0.99})
    stage = fitted(payments_by_the_second(has_id=False))
    whole = stage.extend(burst, burst.clear())
    for start in (1, 12, 13, 100):
        assert_frame_equal(stage.extend(burst[start:], burst[:start]), whole[start:])
    assert_frame_equal(stage.extend(burst[12:13], burst), whole[12:13])


def test_equal_payments_of_one_day_stay_apart_by_their_ids():
    days = payments_by_the_second(has_id=True).with_columns(time=START + 86_400_000 * (np.arange(600) // 50))
    stage = fitted(days)
    days = days.with_columns(amount=9.99)
    assert_frame_equal(stage.extend(days[210:], days[:210]), stage.extend(days, days.clear())[210:])
