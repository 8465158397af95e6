import numpy as np
import polars as pl
import pytest
from workbench import kind_of, run, saved, sensors

from rarefind import Discovery, InputError, Project
from rarefind.project import batches

ROWS = (1, 2, 3, 4, 5, 6, 8, 9, 0, 20, 40, 60, 7, 57, 107)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "plant.rarefind"


def labelled(project):
    for row in ROWS:
        project.tell(row, kind_of(row))
    return project


def test_a_project_asks_and_concludes_what_discovery_does(path):
    project = Project(path, sensors(), ignore="hours")
    discovery = Discovery(sensors(), ignore=["hours"])
    for _ in range(8):
        [row] = project.ask()
        assert [row] == discovery.ask().tolist()
        project.tell(row, kind_of(row))
        discovery.tell(row, kind_of(row))
    for each in project, discovery:
        each.skip(199)
        each.rename("hot", "burning")
        each.mark("loose", normal=True)
        each.tell(198, "slip")
        each.undo()
    resumed = Project(path, sensors())
    for name in "labels", "skipped", "classes":
        assert getattr(resumed, name) == getattr(discovery, name)
    assert (resumed.advice(), resumed.outlook()) == (discovery.advice(), discovery.outlook())
    assert resumed.explain(20).reason == discovery.explain(20).reason
    assert np.array_equal(resumed.detector().predict(sensors()), discovery.detector().predict(sensors()))


def test_a_notebook_can_be_run_again_from_the_top(path):
    for _ in range(2):
        project = labelled(Project(path, sensors(seed=1)))
        project.add(sensors(seed=2))
        project.tell(11, "worn")
        project.add(sensors(seed=3))
        assert [(batch.number, batch.n_rows) for batch in project.batches] == [(1, 200), (2, 200), (3, 200)]
        assert {found.label: found.n_labeled for found in project.classes} == {
            "fine": 8,
            "hot": 4,
            "loose": 3,
            "worn": 1,
        }
    assert (project.labels, Project(path, sensors(seed=2)).labels) == ({}, {11: "worn"})


def test_an_edited_frame_is_the_same_batch_and_other_rows_are_the_next(path):
    Project(path, sensors(seed=9).drop("site"))
    labelled(Project(path, sensors()))
    edited = Project(path, sensors().reverse().with_columns(ratio=pl.col("heat") / pl.col("shake")))
    assert (len(edited.batches), edited.labels) == (1, {199 - row: kind_of(row) for row in ROWS})
    other = Project(path, sensors(seed=2))
    assert (len(other.batches), other.labels, len(other.classes)) == (2, {}, 3)
    assert len(Project(path, sensors(seed=3)).batches) == 3


def test_the_commands_carry_on_from_python_and_back(path, tmp_path):
    project = labelled(Project(path, sensors(), ignore="site"))
    assert run("tell", path, 12, "worn").code == 0
    assert project.labels[11] == "worn"
    project.add(saved(sensors(seed=2), tmp_path))
    assert run("tell", path, 13, "worn").code == 0
    assert Project(path).labels == {12: "worn"}


def test_a_large_frame_is_needed_again_for_all_but_training_and_adding(path, monkeypatch):
    monkeypatch.setattr(batches, "SAMPLE_ROWS", 120)
    labelled(Project(path, sensors()))
    project = Project(path)
    with pytest.raises(InputError, match="did not come from a file"):
        project.ask()
    assert project.detector().predict(sensors()[[1, 80, 157]]).tolist() == ["fine", "hot", "loose"]
    project.add(sensors(seed=2))
    assert len(project.ask(2)) == 2


def test_bad_input_is_named_and_makes_no_file(path):
    with pytest.raises(InputError, match="there is no project"):
        Project(path)
    with pytest.raises(InputError, match='no column "hots"'):
        Project(path, sensors(), ignore="hots")
    with pytest.raises(TypeError, match="seperator"):
        Project(path, sensors(), seperator=";")
    assert not path.exists()
    project = Project(path, sensors())
    for row in -1, 200, "3":
        with pytest.raises(InputError, match="the rows are 0 to 199"):
            project.tell(row, "a")
    with pytest.raises(InputError, match="cannot name a class"):
        project.tell(1, None)
    assert project.undo() is None


@pytest.mark.parametrize("normal", [0, np.int64(0), 0.0, [0], np.array([0])])
def test_a_normal_class_is_given_alone_or_in_a_collection_of_any_type(path, normal):
    for each in Project(path, sensors(), normal=normal), Discovery(sensors(), normal=normal):
        each.tell(0, 0)
        each.tell(1, 1)
        assert [str(found.label) for found in each.classes if found.normal] == ["0"]
