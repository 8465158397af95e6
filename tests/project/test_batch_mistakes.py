"""A project of batches that is named wrongly, or is given another project's labels."""

from workbench import kind_of, labelled_project, run, saved, sensors

from rarefind.project.opening import load_project
from rarefind.project.view import Answer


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
