"""A label is on its own record or on none, and is not lost to a harmless change."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarefind.frames.formats import UNKNOWN
from rarefind.project.following import Follower
from rarefind.project.row_index import RowIndex
from rarefind.project.store import Entry

N_ROWS = 400
TRUTH = "record"  # never shown to the project


def patients(seed, n_rows=N_ROWS, id="none"):
    """Many flags that are nearly always the same, and tests that a fifth of the records lack."""
    rng = np.random.default_rng(seed)
    is_tested = rng.random(n_rows) > 0.2
    start = datetime(2026, 1, 1)
    columns = {
        TRUTH: seed * 10**6 + np.arange(n_rows),
        "age": rng.integers(20, 90, n_rows),
        **{f"flag {j}": np.where(rng.random(n_rows) < 0.04, "t", "f") for j in range(6)},
        "tested": is_tested,
        "level": pl.Series(np.where(is_tested, rng.lognormal(size=n_rows), np.nan)).fill_nan(None),
        "dose": pl.Series(np.where(is_tested, rng.normal(100, 30, n_rows).round(1), np.nan)).fill_nan(None),
        "ward": [f"{code:05d}" for code in rng.integers(0, 300, n_rows)],
        "seen": [start + timedelta(seconds=int(second)) for second in rng.integers(0, 10**7, n_rows)],
    }
    frame = pl.DataFrame(columns)
    if id == "none":
        return frame
    # Each export has the same ids, whatever its records.
    codes = [f"{code:08d}" for code in np.random.default_rng(0).choice(10**7, n_rows, replace=False)]
    return frame.with_columns(id=pl.Series(range(1, n_rows + 1) if id == "counting" else codes))


def of_type(frame, dtype, change):
    return frame.with_columns(change(column) for column in frame if column.dtype == dtype and column.name != TRUTH)


def without_zeros(column):
    numbers = column.cast(pl.Int64, strict=False)
    return column if numbers.has_nulls() else numbers


def renumbered(frame, rng):
    return frame.with_columns(id=pl.int_range(1, pl.len() + 1)) if "id" in frame else frame


def replaced(frame, rng):
    """Other records take over some or all of the rows, with their ids."""
    others = patients(int(rng.integers(100, 200)), len(frame))
    if frame.drop("id", strict=False).schema != others.schema:
        return frame
    is_other = pl.Series(rng.random(len(frame)) < rng.choice([0.2, 1]))
    return frame.with_columns(column.zip_with(is_other, frame[column.name]) for column in others)


def content_column(frame, rng):
    return str(rng.choice([name for name in frame.columns if name not in (TRUTH, "id")]))


def with_names_swapped(frame, rng):
    measured = [name for name in frame.columns if frame[name].dtype == pl.Float64][:2]
    return frame.rename(dict(zip(measured, reversed(measured), strict=True)))


HARMLESS = {
    "sorted": lambda frame, rng: frame[rng.permutation(len(frame))],
    "one renamed": lambda frame, rng: frame.rename({content_column(frame, rng): f"new {rng.integers(10**9)}"}),
    "all renamed": lambda frame, rng: frame.rename(lambda name: name if name == TRUTH else f"{name}."),
    "names swapped": with_names_swapped,
    "reordered": lambda frame, rng: frame[:, rng.permutation(frame.width).tolist()],
    "column added": lambda frame, rng: frame.with_columns(extra=rng.random(len(frame))),
    "id-like column added": lambda frame, rng: frame.drop("line_id", strict=False).with_row_index("line_id", 1),
    "15 digits": lambda frame, rng: of_type(frame, pl.Float64, lambda column: column.round_sig_figs(15)),
    "zeros lost": lambda frame, rng: of_type(frame, pl.String, without_zeros),
    "seconds cut": lambda frame, rng: of_type(frame, pl.Datetime, lambda column: column.dt.truncate("1m")),
    "renumbered": renumbered,
}
LOSSY = {
    "replaced": replaced,
    "rows deleted": lambda frame, rng: frame.filter(rng.random(len(frame)) < 0.7),
    "rows duplicated": lambda frame, rng: pl.concat([frame, frame.sample(fraction=0.3, seed=1)]),
    "column removed": lambda frame, rng: frame.drop(content_column(frame, rng)),
    "one decimal": lambda frame, rng: of_type(frame, pl.Float64, lambda column: column.round(1)),
}


def index_of(frame):
    id_column = next((name for name in frame.columns if name.rstrip(".") == "id"), None)
    return RowIndex(frame.drop(TRUTH), id_column)


def followed(before, after, n_labels=30):
    """For each label, whether it is on its own record; `None` if it is gone."""
    rows = list(range(0, len(before), len(before) // n_labels))[:n_labels]
    kept = Follower(index_of(before), UNKNOWN).kept_rows(rows)
    entries = [Entry("label", key=one.key, row=row + 1) for row, one in zip(rows, kept, strict=True)]
    places = Follower(index_of(after), UNKNOWN).locate(entries, {one.key: one for one in kept})
    return [place and after[TRUTH][place.row] == before[TRUTH][row] for row, place in zip(rows, places, strict=True)]


def changed(frame, names, seed):
    rng = np.random.default_rng(seed)
    for name in names:
        frame = (HARMLESS | LOSSY)[name](frame, rng)
    return frame


IDS = st.sampled_from(["none", "counting", "codes"])
quick = settings(derandomize=True, deadline=None, database=None, max_examples=40)


@quick
@given(st.integers(1, 99), IDS, st.lists(st.sampled_from(list(HARMLESS)), min_size=1, max_size=5))
def test_no_label_is_lost_to_harmless_changes(seed, id, names):
    before = patients(seed, id=id)
    assert followed(before, changed(before, names, seed)) == [True] * 30


@quick
@given(
    st.integers(1, 99),
    IDS,
    st.booleans(),
    st.lists(st.sampled_from([*HARMLESS, *LOSSY]), max_size=5),
    st.sampled_from([1, 5, 30]),
)
def test_no_label_is_ever_on_another_record(seed, id, is_replaced, names, n_labels):
    before = patients(seed, id=id)
    after = changed(before, ["replaced", *names] if is_replaced else names, seed)
    assert False not in followed(before, after, n_labels)


@pytest.mark.parametrize("id", ["none", "counting", "codes"])
@pytest.mark.parametrize("names", [["rows duplicated", "one renamed"], ["column removed"], ["one decimal"]], ids=str)
def test_labels_follow_changes_that_leave_their_rows_recognisable(names, id):
    before = patients(1, id=id)
    assert followed(before, changed(before, [*names, "sorted"], 1)) == [True] * 30


@pytest.mark.parametrize("id", ["counting", "codes"])
def test_common_values_do_not_vouch_for_an_id(id):
    """Without the ward and the time, most records agree with any other in nearly every cell."""
    before, after = (patients(seed, id=id).drop("ward", "seen") for seed in (1, 2))
    after = after.with_columns(pl.col("age") + 0.5)  # so that no record is another's exact copy
    assert followed(before, after, 200) == [None] * 200


def test_a_table_that_shares_only_the_ids_gets_no_labels():
    before = patients(1, id="codes")
    after = patients(2, id="codes").select(TRUTH, "id", "flag 0", price=pl.col("dose") * 1.01)
    assert followed(before, after) == [None] * 30


def test_a_record_that_can_no_longer_be_told_from_another_is_gone():
    first = patients(1)
    twins = first[:1].with_columns(pl.col(TRUTH) * 2, pl.col("age") + 1)
    before = pl.concat([first, twins])
    assert followed(before, before.drop("age").reverse()) == [None] + [True] * 29


def test_a_deleted_record_does_not_pass_its_label_to_a_twin_with_another_id():
    before = patients(1, id="codes")
    twin = before[:1].with_columns(pl.col(TRUTH) * 2, id=pl.lit("another"))
    assert followed(before, pl.concat([before[1:], twin])) == [None] + [True] * 29


def test_long_whole_numbers_differ_in_their_last_digit():
    cards = pl.DataFrame({TRUTH: range(100), "card": range(4 * 10**15, 4 * 10**15 + 300, 3), "x": [1, 2] * 50})
    assert followed(cards, cards.with_columns(pl.col(TRUTH) + 100, pl.col("card") + 1)) == [None] * 30


def test_a_table_of_categories_alone_keeps_its_labels_through_a_renaming():
    grid = np.indices((3, 3, 4, 4)).reshape(4, -1)
    before = pl.DataFrame({name: np.array(list("wxyz"))[codes] for name, codes in zip("abcd", grid, strict=True)})
    before = before.with_row_index(TRUTH)
    assert followed(before, before.rename({"a": "first", "c": "third"}).reverse()) == [True] * 30


def test_renamed_flags_are_told_apart_by_the_rows_that_other_columns_single_out():
    rng = np.random.default_rng(0)
    flags = {f"flag {j}": np.where(rng.random(N_ROWS) < (0.97 if j % 2 else 0.03), "t", "f") for j in range(6, 20)}
    before = patients(1).drop("seen", "level").with_columns(**flags, weight=rng.integers(0, 120, N_ROWS))
    assert followed(before, changed(before, ["all renamed", "reordered", "sorted"], 0)) == [True] * 30


def test_cells_of_every_type_are_recognised_after_a_renaming():
    rng = np.random.default_rng(0)
    before = patients(1).select(
        TRUTH,
        zoned=pl.col("seen").dt.replace_time_zone("Etc/GMT+5"),
        day=pl.col("seen").dt.date(),
        clock=pl.col("seen").dt.time(),
        wait=pl.col("seen") - datetime(2026, 1, 1),
        single=pl.col("level").cast(pl.Float32),
        vector=rng.normal(size=(N_ROWS, 3)),
        words=pl.concat_list("ward", "flag 0"),
        long=pl.col("age") + 2**62,
        category=pl.col("ward").cast(pl.Categorical),
        nothing=None,
    )
    assert followed(before, before.rename({"day": "date"}).reverse()) == [True] * 30
