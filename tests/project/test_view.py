import polars as pl
import pytest
from awkward_tables import AWKWARD_TABLES
from workbench import kind_of, labelled_project, labels_of, saved, sensors

from rarefind.errors import InputError
from rarefind.project.opening import load_project
from rarefind.project.sheets import label_sheet, labelled_table, question_sheet
from rarefind.project.view import Answer


@pytest.fixture
def table(tmp_path):
    return saved(sensors(), tmp_path)


def test_a_resumed_project_asks_what_the_first_run_would_have(table):
    project = load_project(table)
    for _ in range(8):
        [row] = project.ask()
        project.record([Answer(row, kind_of(row))])
    project.record([Answer(project.ask()[0], None)])
    project.rename("fine", "usual")
    resumed = load_project(table)
    assert resumed.ask(5) == project.ask(5)
    assert resumed.discovery.labels == project.discovery.labels
    assert resumed.discovery.skipped == project.discovery.skipped != []


def test_answers_taken_in_one_by_one_leave_the_discovery_as_a_replay_does(table):
    project = labelled_project(table)
    project.set_normal(["fine", "later"])
    for step, label in enumerate(["hot", None, "later", "fine", "new", None, "hot", "fine"]):
        rows = project.ask(1 + step % 2, "verify" if step % 3 else "audit")
        project.record([Answer(row, label) for row in rows])
        if step == 4:
            project.undo()
        kept, replayed = project.discovery, load_project(table).discovery
        assert (list(kept.labels.items()), kept.skipped) == (list(replayed.labels.items()), replayed.skipped)
        assert kept.classes == replayed.classes


def test_two_views_see_each_others_answers(table):
    first, second = load_project(table), load_project(table)
    first.record([Answer(1, "a")])
    second.record([Answer(2, "A ")])
    assert labels_of(first) == labels_of(second) == {1: "a", 2: "a"}


def test_spellings_of_one_name_make_one_class(table):
    project = load_project(table, discover=False)
    names = ["Café  fraud", "cafe\u0301 FRAUD ", "Ｃａｆé fraud", "café\xa0fraud.", "01", "1.0", "1.1", "1.10", "-1"]
    project.record([Answer(row, name) for row, name in enumerate(names)])
    assert project.history.counts == {"Café fraud": 4, "01": 2, "1.1": 1, "1.10": 1, "-1": 1}


def test_undo_refuses_to_reach_past_a_newer_change(table):
    first, second = load_project(table), load_project(table)
    first.record([Answer(1, "a")], "mine")
    second.record([Answer(2, "b")])
    with pytest.raises(InputError, match='newer change from elsewhere: row 3 labelled "b"'):
        first.undo("mine")
    first.undo()
    assert len(first.undo("mine")) == 1
    assert first.undo("mine") == []
    assert labels_of(second) == {}


def test_a_note_stays_until_it_is_replaced(table):
    project = load_project(table)
    notes = []
    for answer in Answer(1, "a", "see me"), Answer(1, "b"), Answer(1, "b", ""):
        project.record([answer])
        notes.append(project.answers[1].note)
    assert notes == ["see me", "see me", None]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (Answer(200, "a"), "no row 201; the rows of sensors.csv are 1 to 200"),
        (Answer(-1, "a"), "no row 0"),
        (Answer(1, " \t"), "cannot be blank"),
        (Answer(1, "x" * 201), "limit is 200"),
        (Answer(1, "caf\udce9"), "not text"),
        (Answer(1, "a", "x" * 10_001), "limit is 10,000"),
    ],
)
def test_one_bad_answer_saves_none(table, answer, message):
    project = load_project(table, discover=False)
    with pytest.raises(InputError, match=message):
        project.record([Answer(0, "good"), answer])
    assert project.store.entries() == []


def test_the_class_limit_is_held_before_anything_is_saved(tmp_path):
    project = load_project(saved(sensors(1001), tmp_path), discover=False)
    with pytest.raises(InputError, match="more than 1,000 classes"):
        project.record([Answer(row, f"class {row}") for row in range(1001)])
    assert project.store.entries() == []


def test_normal_classes_hold_for_classes_found_later_and_can_be_changed(table):
    project = load_project(table)
    project.set_normal(["HOT"])
    project = labelled_project(table)

    def normal():
        return [found.label for found in project.discovery.classes if found.normal]

    assert normal() == ["hot"]
    n_entries = project.history.n_entries
    project.set_normal(["hot"])
    assert project.history.n_entries == n_entries
    project.mark("fine", normal=True)
    assert normal() == ["fine", "hot"]
    project.set_normal(["fine"])
    assert normal() == ["fine"]


def test_identical_rows_share_an_answer_and_are_asked_about_once(tmp_path):
    frame = pl.DataFrame({"x": [1, 1, 5, 1, 5, 9], "y": [2, 2, 3, 2, 3, 7]})
    project = load_project(saved(frame, tmp_path))
    assert sorted(project.ask(10)) == [0, 2, 5]
    project.record([Answer(3, "a"), Answer(2, "b")])
    assert project.answer_at(0).label == "a"
    assert project.ask(10) == [5]
    project.record([Answer(1, "c"), Answer(5, None)])
    assert labelled_table(project)["label"].to_list() == ["c", "c", "b", "c", "b", None]
    assert project.ask(10) == []


def test_rows_that_differ_only_in_their_id_are_asked_about_last(tmp_path):
    frame = pl.DataFrame({"id": ["a", "b", "c", "c"], "x": [1, 1, 5, 5]})
    rows = load_project(saved(frame, tmp_path), roles={"id": "id"}).ask(10)
    assert (sorted(rows[:2]), rows[2:]) == ([0, 2], [1])


@pytest.mark.parametrize("name", AWKWARD_TABLES)
def test_awkward_tables_can_be_labelled_and_resumed(tmp_path, name):
    AWKWARD_TABLES[name].write_parquet(table := tmp_path / "t.parquet")
    project = load_project(table)
    rows = project.ask(2)
    assert question_sheet(project, rows)["row"].to_list() == [row + 1 for row in rows]
    project.record([Answer(row, "a") for row in rows])
    assert label_sheet(load_project(table, discover=False))["row"].to_list() == [row + 1 for row in rows]
