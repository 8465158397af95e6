"""With entities, batch after batch gives the standings that the whole table would."""

import itertools

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from workbench import run, saved

import rarefind
from rarefind.project.batches import entity_frames, kept_frame
from rarefind.project.opening import load_project
from rarefind.project.view import Answer

N_ROWS = 300  # a month
ENTITY = ("--entity", "customer")


def payments():
    """Three months of five customers. Every 25th payment is ten times its customer's usual."""
    rng = np.random.default_rng(0)
    rows = np.arange(3 * N_ROWS)
    customers = rng.integers(5, size=len(rows))
    amounts = 10 * 4.0**customers * rng.lognormal(0, 0.15, len(rows)) * np.where(rows % 25 == 24, 10, 1)
    return pl.DataFrame(
        {
            "payment_id": [f"p{number}" for number in rng.permutation(10**4)[rows]],
            "at": np.datetime64("2026-01-01", "ms") + 1000 * np.cumsum(rng.integers(60, 16_000, len(rows))),
            "customer": [f"c{number}" for number in customers],
            "amount": amounts.round(2),
            "shop": rng.choice(["kiosk", "mall", "web"], len(rows)),
        }
    )


@pytest.fixture
def months(tmp_path):
    return [saved(part, tmp_path, f"month{i}.csv") for i, part in enumerate(payments().iter_slices(N_ROWS), 1)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cards.rarefind"


def succeeds(*arguments):
    result = run(*arguments)
    assert result.code == 0, result.err


def label(table):
    rows = [*range(49, N_ROWS, 25), *range(30, 48)]
    load_project(table, discover=False).record([Answer(row, "fraud" if row % 25 == 24 else "fine") for row in rows])


def assert_as_if_whole(path):
    """The open batch and every labelled row have the standings of the whole table. Returns how many are labelled."""
    project = load_project(path)
    stage = project.entities.stage
    columns = ["payment_id", *stage.names]
    whole = stage.extend(payments(), payments().clear())[columns]
    rows = [*range(len(project.frame)), *project.discovery.labels]
    found = project.discovery.pool.frame[rows][columns]
    assert_frame_equal(found, found[["payment_id"]].join(whole, "payment_id", maintain_order="left"))
    return len(project.discovery.labels)


def test_old_files_can_go_and_batches_can_overlap_or_be_sorted(path, months, tmp_path):
    payments()[2 * N_ROWS - 40 :].write_csv(months[2])
    succeeds("add", path, months[0], *ENTITY)
    for done, following in itertools.pairwise(months):
        label(path)
        done.unlink()
        succeeds("add", path, following)
    assert assert_as_if_whole(path) == 58
    payments()[2 * N_ROWS - 40 :].reverse().write_csv(months[2])
    assert_as_if_whole(path)
    succeeds("train", path, "-o", tmp_path / "m.model")
    alerts = rarefind.load(tmp_path / "m.model").assess(payments()[-100:], history=payments()[:-100])["alert"]
    assert alerts.arg_true().to_list() == [24, 49, 74, 99]


def test_a_project_of_one_table_keeps_its_history_too(months):
    succeeds("tell", months[0], 100, "fraud", *ENTITY)
    months[0].unlink()
    succeeds("add", months[0], months[1])
    assert assert_as_if_whole(months[0].with_name("month1.csv.rarefind")) == 1


def test_an_entity_that_is_named_later_goes_back_over_the_files(path, months):
    for month in months[:2]:
        succeeds("add", path, month)
        label(path)
    succeeds("add", path, months[2], *ENTITY)
    assert assert_as_if_whole(path) == 58
    succeeds("tell", path, 1, "fine", "--entity", "")
    assert entity_frames(load_project(path, discover=False).store) == []


def test_a_compared_column_may_go_and_an_ignored_one_leaves_the_history(path, months):
    payments()[N_ROWS : 2 * N_ROWS].drop("shop").write_csv(months[1])
    succeeds("add", path, *months[:2], *ENTITY)
    assert_as_if_whole(path)
    succeeds("add", path, months[2], "--ignore", "amount")
    project = load_project(path)
    assert not any("amount" in name for name in project.entities.stage.names)
    assert not any("amount" in kept_frame(project.store, name) for name in entity_frames(project.store))


def test_a_batch_without_its_entity_or_its_time_is_refused(path, months):
    succeeds("add", path, months[0], *ENTITY)
    for name in "customer", "at":
        payments()[N_ROWS:].drop(name).write_csv(months[1])
        assert f'no column "{name}"' in run("add", path, months[1]).err


def test_a_project_is_scored_as_its_latest_batch_and_serves_as_the_history(months, path, tmp_path):
    model = tmp_path / "cards.model"
    succeeds("add", path, *months[:2], *ENTITY)
    label(path)
    succeeds("train", path, "-o", model)
    whole = run("score", model, saved(payments(), tmp_path)).sheet.drop("row")
    months[0].unlink()
    assert_frame_equal(run("score", model, path).sheet.drop("row"), whole[N_ROWS : 2 * N_ROWS])

    months[1].unlink()
    assert "month2.csv, which is not at hand" in run("score", model, path).err
    from_file = run("score", model, months[2], "--history", path)
    from_pipe = run("score", model, "-", "--history", path, piped=months[2].read_bytes())
    for result in from_file, from_pipe:
        assert_frame_equal(result.sheet[whole.columns], whole[2 * N_ROWS :])

    assert "give --history once" in run("score", model, months[2], "--history", path, "--history", months[2]).err
    succeeds("add", tmp_path / "plain.rarefind", months[2])
    assert "keeps no history" in run("score", model, months[2], "--history", tmp_path / "plain.rarefind").err


@pytest.mark.parametrize("column", ["at", "customer"])
def test_a_batch_without_any_time_or_entity_is_refused(months, path, tmp_path, column):
    succeeds("add", path, months[0], *ENTITY)
    result = run("add", path, saved(pl.read_csv(months[1]).with_columns(pl.lit(None).alias(column)), tmp_path))
    assert result.code == 1
    assert f'column "{column}" of sensors.csv has no value' in result.err
    assert len(load_project(path, discover=False).batches) == 1


def test_batches_out_of_time_order_are_pointed_out(months, path):
    assert "in order of time" not in run("add", path, *months[1:], *ENTITY).err
    assert "most rows of month1.csv come before" in run("add", path, months[0]).err


def test_the_history_outlasts_a_month_that_is_written_differently(path):
    """The second month has its times as numbers, only customers with numbers, and other spellings of the categories."""
    table = payments().with_columns(
        pl.col("customer").str.replace("c([0-3])", "1$1"),
        is_web=pl.col("customer").is_in(["c0", "c1"]) ^ (pl.int_range(pl.len()) % 97 == 0),
    )
    first, second, third = table.iter_slices(N_ROWS)
    second = second.filter(pl.col("customer") != "c4")
    respelled = second.with_columns(
        pl.col("at").dt.epoch("s"), pl.col("customer", "is_web").cast(pl.Int64), pl.col("shop").str.to_titlecase() + "."
    )
    project = rarefind.Project(path, first, entity="customer")
    stage = project.view.entities.stage
    whole = stage.extend(pl.concat([first, second, third]), first.clear())[stage.names]
    assert any("is_web" in name for name in stage.names)
    project.add(respelled)
    assert_frame_equal(project.view.extended[stage.names], whole[N_ROWS:-N_ROWS])
    project.add(third)
    assert_frame_equal(project.view.extended[stage.names], whole[-N_ROWS:])


def test_a_stream_that_excel_saved_scores_like_the_file(months, path, tmp_path):
    model = tmp_path / "cards.model"
    succeeds("add", path, months[0], *ENTITY)
    label(path)
    succeeds("train", path, "-o", model)
    expected = run("score", model, months[1], "--history", path).sheet
    piped = b"sep=;\r\n" + months[1].read_bytes().replace(b",", b";").replace(b"web", "ｗｅｂ".encode())
    assert_frame_equal(run("score", model, "-", "--history", path, piped=piped).sheet[expected.columns], expected)


def test_an_overlap_that_went_through_a_spreadsheet_counts_once_without_ids(path):
    exact = payments().drop("payment_id")
    second = exact[N_ROWS - 40 : N_ROWS + 20].with_columns(pl.col("at").dt.truncate("1m"))
    project = rarefind.Project(path, exact[:N_ROWS], entity="customer")
    stage = project.view.entities.stage
    project.add(second)
    assert_frame_equal(project.view.extended, stage.extend(second, exact[: N_ROWS - 40]))
    third = exact[N_ROWS + 20 : 2 * N_ROWS]
    project.add(third)
    assert_frame_equal(project.view.extended, stage.extend(third, pl.concat([exact[:N_ROWS], second[40:]])))


def test_a_batch_that_is_taken_back_leaves_the_history_as_it_was(path, months, tmp_path):
    succeeds("add", path, *months[:2], *ENTITY)
    label(path)
    wrong = payments()[2 * N_ROWS :].drop("shop").with_columns(pl.col("amount") * 2)
    succeeds("add", path, saved(wrong, tmp_path))
    months[0].unlink()
    succeeds("add", path, "--undo")
    assert_as_if_whole(path)
    succeeds("add", path, months[2])
    assert assert_as_if_whole(path) == 29
