"""A project of batches that is named wrongly, or is given the wrong batch or another project's labels."""

import json

import polars as pl
import pytest
from workbench import kind_of, labelled_project, run, saved, sensors

from rarefind.errors import InputError
from rarefind.frames.keys import row_keys
from rarefind.project.opening import load_project
from rarefind.project.store import Store
from rarefind.project.view import Answer
from rarefind.reading.table import load_table


def test_an_export_of_many_batches_leaves_a_new_project_its_table(tmp_path):
    old = labelled_project(saved(sensors(seed=1), tmp_path, "march.csv")).store.path
    april = saved(sensors(seed=2), tmp_path, "april.csv")
    run("add", old, april)
    load_project(old, discover=False).record([Answer(row, kind_of(row)) for row in (0, 1)])
    run("export", old, "-o", tmp_path / "labels.csv")

    new = tmp_path / "new.rarefind"
    run("add", new, april)
    assert run("tell", new, "--from", tmp_path / "labels.csv").code == 0
    result = run("export", new)
    assert "other rows" not in result.err
    assert result.sheet["status"].to_list() == ["ok"] * 2 + ["gone"] * 15


def test_a_batch_that_is_named_without_its_project_points_to_it(tmp_path):
    march = saved(sensors(), tmp_path, "march.csv")
    run("add", tmp_path / "plant.rarefind", march)
    (tmp_path / "damaged.rarefind").write_text("no project")
    result = run("tell", march, 1, "hot")
    assert result.code == 0
    assert "march.csv is a batch of plant.rarefind already" in result.err


@pytest.fixture
def two_batches(tmp_path):
    """A project with 15 labels in March, and then April."""
    path = labelled_project(saved(sensors(seed=1), tmp_path, "march.csv")).store.path
    run("add", path, saved(sensors(seed=2), tmp_path, "april.csv"))
    return path


def test_a_batch_that_is_taken_back_leaves_its_number_to_the_next(two_batches, tmp_path):
    path = two_batches
    run("next", path, "-o", tmp_path / "sheet.csv")
    assert "took back batch 2, april.csv" in run("add", path, "--undo").out
    store = Store(path)
    assert (store.offers(), store.holds()) == ({}, [])
    assert run("export", path).sheet["status"].to_list() == ["ok"] * 15
    assert "only its first batch" in run("add", path, "--undo").err
    assert "batch 2: may.csv" in run("add", path, saved(sensors(seed=3), tmp_path, "may.csv")).out


def test_a_batch_with_labels_goes_only_by_force_and_takes_no_other_label_along(two_batches, tmp_path):
    path = two_batches
    feed = pl.DataFrame({"unit_id": [sensors(seed=seed)["unit_id"][11] for seed in (1, 2)], "label": "odd"})
    run("tell", path, "--from", saved(feed, tmp_path, "feed.csv"))
    run("tell", path, 3, "fine")
    run("tell", path, 3, "--forget")
    before = path.read_bytes()
    assert "has 1 answer that would go with it" in run("add", path, "--undo").err
    assert path.read_bytes() == before

    left_open = load_project(path, discover=False)
    assert "and its 1 answer" in run("add", path, "--undo", "--force").out
    with pytest.raises(InputError, match="taken back"):
        left_open.record([Answer(5, "fine")])
    assert str(sensors(seed=2)["heat"][11]) not in json.dumps(Store(path).kept_rows())
    run("tell", path, "--undo")  # of the forgetting, which must not bring April's label back
    exported = run("export", path).sheet
    assert exported["status"].to_list() == ["ok"] * 16
    assert exported["label"][-1] == "odd"


def test_tell_takes_the_key_of_an_earlier_batch(two_batches):
    path = two_batches
    answered, unanswered = row_keys(load_table(path.with_name("march.csv")).frame).gather([1, 11])
    assert 'of march.csv is "hot"; it was "fine"' in run("tell", path, answered, "hot").out
    assert 'of march.csv is "loose"' in run("tell", path, unanswered, "loose").out
    march = load_project(path.with_name("march.csv"), discover=False)
    assert [march.answers[row].label for row in (1, 11)] == ["hot", "loose"]
    assert "has no answer now" in run("tell", path, answered, "--forget").out
    assert answered not in run("export", path).sheet["key"]
    assert "no row of any batch" in run("tell", path, "r" + "0" * 16, "hot").err


def test_an_export_has_the_second_opinions_and_brings_them_back(tmp_path):
    table = saved(sensors(), tmp_path)
    for author, label in ("ann", "hot"), ("bo", "fine"):
        run("tell", table, 1, label, "--author", author)
    expected = [("hot", "ann", '{"bo":"fine"}')]
    for _ in range(2):
        assert run("export", table, "-o", tmp_path / "labels.csv").code == 0
    assert pl.read_csv(tmp_path / "labels.csv")["label", "author", "second_opinions"].rows() == expected
    for name, rows in ("same.csv", sensors()), ("other.csv", sensors()[1:]):
        other = saved(rows, tmp_path, name)
        run("tell", other, 5, "fine", "--author", "cy")
        exported = pl.concat([run("export", source).sheet for source in (other, table)])
        run("tell", other, "--from", saved(exported, tmp_path, "both.csv"))
        assert run("export", other).sheet["label", "author", "second_opinions"].rows()[1:] == expected
    table.unlink()
    assert run("export", table).sheet["label", "author", "second_opinions"].rows() == expected
