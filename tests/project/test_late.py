"""Labels that arrive after the next batch, and exports of several batches and authors."""

import polars as pl
import pytest
from workbench import run, saved, sensors

from rarefind.project import batches
from rarefind.project.opening import load_project


@pytest.fixture
def path(tmp_path, monkeypatch):
    """March and April. The project samples a quarter of March, and has a label of Ann's on its row 151."""
    monkeypatch.setattr(batches, "SAMPLE_ROWS", 50)
    path = tmp_path / "units.rarefind"
    assert run("add", path, saved(sensors(seed=3), tmp_path, "march.csv")).code == 0
    assert run("tell", path, 151, "fine", "--author", "ann").code == 0
    assert run("next", path, "-n", 2, "-o", tmp_path / "sheet.csv").code == 0
    assert run("add", path, saved(sensors(seed=4), tmp_path, "april.csv")).code == 0
    return path


def tell_feed(path, ids, *options, label="returned"):
    feed = saved(pl.DataFrame({"unit_id": ids, "label": label}), path.parent, "feed.csv")
    return run("tell", path, "--from", feed, *options)


def trained_rows(path, label):
    project = load_project(path)
    rows = [row for row, other in project.discovery.labels.items() if other == label]
    return sorted(project.rows(rows)["heat"])


def test_a_feed_lands_on_its_rows_in_every_batch_and_foreign_ids_are_listed(path):
    march = sensors(seed=3)[[5, 199]]
    april = sensors(seed=4)[[9]]
    ids = [*march["unit_id"], *april["unit_id"], "X1", march["unit_id"][0], "X2"]
    result = tell_feed(path, ids)
    assert "saved 3 labels" in result.out
    assert "left out 2 lines whose ids are not in any batch: X1, X2" in result.err
    assert trained_rows(path, "returned") == sorted([*march["heat"], *april["heat"]])
    exported = run("export", path).sheet.filter(label="returned")
    assert exported["batch", "row", "old_row"].rows() == [("2", "10", None), ("1", None, "6"), ("1", None, "200")]
    assert "saved 0 labels; 3 had been saved before" in tell_feed(path, ids).out
    run("tell", path, "--undo")
    assert trained_rows(path, "returned") == []


def test_without_its_file_a_batch_takes_the_labels_of_the_rows_that_are_kept(path):
    (path.parent / "march.csv").unlink()
    project = load_project(path)
    sample = project.rows_of(project.batches[0]).sample
    march = sensors(seed=3)
    lost = march.head(100).filter(~pl.col("heat").is_in(sample["heat"].implode()))["unit_id"][0]
    result = tell_feed(path, [sample["unit_id"][0], march["unit_id"][150], lost], "--author", "ann")
    assert trained_rows(path, "returned") == sorted([sample["heat"][0], march["heat"][150]])
    assert "this replaces 1 earlier label" in result.err
    assert f"{lost}. Of march.csv, only the rows that the project keeps" in result.err


def test_a_feed_that_differs_from_another_author_is_a_disagreement(path):
    result = tell_feed(path, [sensors(seed=3)["unit_id"][150]], "--author", "bank")
    assert "disagrees with 1 label by others" in result.err
    assert "replaces" not in result.err
    assert '"fine" to ann, "returned" to bank' in run("status", path).out


@pytest.mark.parametrize(("labels", "cause"), [(["a", "b"], "both the label"), (None, "no labelled row")])
def test_a_feed_that_contradicts_itself_or_has_no_known_id_saves_nothing(path, labels, cause):
    ids = [sensors(seed=3)["unit_id"][0]] * 2 if labels else ["X1"]
    result = tell_feed(path, ids, label=labels or "a")
    assert result.code
    assert cause in result.err
    assert len(run("export", path).sheet) == 1


def test_ids_that_start_anew_in_each_batch_need_their_batch_named(tmp_path):
    path = tmp_path / "units.rarefind"
    months = [sensors(seed=seed).with_columns(unit_id=pl.int_range(200)) for seed in (3, 4)]
    files = [saved(month, tmp_path, f"{number}.csv") for number, month in enumerate(months)]
    run("add", path, *files)
    assert "could mean any of them" in " ".join(tell_feed(path, [7]).err.split())
    assert run("tell", files[0], "--project", path, "--from", tmp_path / "feed.csv").code == 0
    assert trained_rows(path, "returned") == [months[0]["heat"][7]]


@pytest.mark.parametrize("has_file", [True, False])
def test_a_sheet_that_comes_back_after_the_next_batch_trains(path, has_file):
    sheet = pl.read_csv(path.parent / "sheet.csv", infer_schema=False).with_columns(label=pl.lit("odd"))
    if not has_file:
        (path.parent / "march.csv").unlink()
    assert "saved 2 labels" in run("tell", path, "--from", saved(sheet, path.parent, "sheet.csv")).out
    assert trained_rows(path, "odd") == sorted(sheet["heat"].cast(pl.Float64))


def test_an_export_keeps_its_authors_and_a_correction_in_it_is_the_importers(path, tmp_path):
    run("tell", path, 1, "hot", "--author", "bo")
    exported = run("export", path).sheet
    assert exported["label", "status", "batch", "author"].rows() == [
        ("hot", "ok", "2", "bo"),
        ("fine", "other batch", "1", "ann"),
    ]
    assert "saved 0 labels" in run("tell", path, "--from", saved(exported, tmp_path, "out.csv"), "--author", "cy").out
    run("tell", tmp_path / "april.csv", "--from", tmp_path / "out.csv", "--author", "cy")
    assert run("export", tmp_path / "april.csv").sheet["author"].to_list() == ["bo", "ann"]
    corrected = saved(exported.head(1).with_columns(label=pl.lit("loose")), tmp_path, "out.csv")
    run("tell", path, "--from", corrected, "--author", "cy")
    assert [found.opinions for found in load_project(path).disagreements] == ['"hot" to bo, "loose" to cy']


def test_telling_says_when_the_first_authors_label_stays(path):
    run("tell", path, 1, "hot", "--author", "bo")
    assert '"hot" to bo, "new" to cy' in run("tell", path, 1, "new", "--author", "cy").out
    assert 'stays "hot"' in run("tell", path, 1, "--skip", "--author", "di").out
    assert "Labels by author: bo 1, ann 1." in run("status", path).out
