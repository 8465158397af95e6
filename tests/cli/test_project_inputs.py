"""`rules` takes a project for the table, as `score` does."""

from workbench import labelled_project, run, saved, sensors


def test_the_rules_of_a_project_are_those_of_its_table(tmp_path):
    table = saved(sensors(600), tmp_path)
    project = labelled_project(table).store.path
    run("train", project, "-o", tmp_path / "plant.model")
    result = run("rules", tmp_path / "plant.model", project)
    assert "heat >=" in result.out
    assert result == run("rules", tmp_path / "plant.model", table)
