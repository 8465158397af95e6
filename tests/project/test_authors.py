"""Several people on one project."""

import time

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workbench import kind_of, labelled_project, labels_of, run, saved, sensors

from rarefind import Project
from rarefind.errors import InputError
from rarefind.project import view
from rarefind.project.history import History
from rarefind.project.opening import load_project
from rarefind.project.records import Entry
from rarefind.project.view import Answer


@pytest.fixture
def table(tmp_path):
    return saved(sensors(), tmp_path)


def signed(table, *authors):
    projects = [load_project(table, discover=False) for _ in authors]
    for project, author in zip(projects, authors, strict=True):
        project.sign_as(author)
    return projects


def opinions(project):
    project.refresh()
    return {found.row: [(one.author, one.label) for one in found.answers] for found in project.disagreements}


def test_another_authors_label_or_skip_replaces_nothing_until_it_is_settled(table):
    day, night, chief = signed(table, "day", "night", "chief")
    day.record([Answer(1, "a", "looks worn"), Answer(2, "a")])
    assert night.record([Answer(2, None)]) == 0
    assert [night.record([Answer(1, "b", "no, new")]) for _ in range(2)] == [1, 0]
    assert (labels_of(day), opinions(day)) == ({1: "a", 2: "a"}, {1: [("day", "a"), ("night", "b")]})
    assert day.answers[1].note == "looks worn\nno, new"
    chief.settle(1, "b")
    assert (labels_of(day), opinions(day), day.answers[1].author) == ({1: "b", 2: "a"}, {}, "chief")
    chief.undo()
    assert len(opinions(day)) == 1
    night.record([Answer(1, "a")])
    assert opinions(day) == {}


def test_two_answers_that_were_saved_unaware_of_each_other_disagree(table):
    [day] = signed(table, "day")
    night = load_project(table, discover=False, hold=True)
    night.sign_as("night")
    night.record([Answer(1, "b")])
    day.record([Answer(1, "a")])
    night.save()
    assert opinions(night) == {1: [("day", "a"), ("night", "b")]}


def test_a_disagreement_follows_an_edited_row_and_a_merge_ends_it(table):
    day, night = signed(table, "day", "night")
    day.record([Answer(7, "a"), Answer(8, "b")])
    sensors().with_columns(sensors()["hours"].scatter(7, 5)).write_csv(table)
    day, night = signed(table, "day", "night")
    night.record([Answer(7, "b")])
    day.record([Answer(7, "a", "still")])
    assert opinions(day) == {7: [("day", "a"), ("night", "b")]}
    day.rename("b", "a")
    assert opinions(day) == {}


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("xyz"), st.sampled_from(["a", "b", None])), max_size=8))
def test_no_label_is_lost_to_another_author(answers):
    standing = {}
    entries = []
    for action, (author, label) in enumerate(answers):
        entries.append(Entry("label" if label else "skip", label, key="row", author=author, action=str(action)))
        if label is not None:
            standing[author] = label
        elif author == next(iter(standing), None):
            del standing[author]
    history = History(entries)
    kept = [*history.answers.values(), *history.second_opinions.get("row", {}).values()]
    assert [(entry.author, entry.label) for entry in kept if entry.label] == list(standing.items())
    assert history.counts.total() == min(len(standing), 1)


def test_undo_takes_back_ones_own_last_change(table):
    day, night = signed(table, "day", "night")
    day.record([Answer(1, "a")], holder="first tab")
    day.record([Answer(2, "a")], holder="second tab")
    night.record([Answer(1, "b"), Answer(3, "b")])
    day.undo(holder="first tab")
    assert labels_of(day) == {1: "b", 2: "a", 3: "b"}
    with pytest.raises(InputError, match="nothing of yours"):
        day.undo(holder="first tab")
    signed(table, "day")[0].undo(holder="a tab after a restart")
    assert labels_of(day) == {1: "b", 3: "b"}


def test_a_renaming_that_others_have_used_is_not_undone(table):
    day, night = signed(table, "day", "night")
    day.record([Answer(1, "a")])
    day.rename("a", "b")
    night.record([Answer(2, "b")])
    with pytest.raises(InputError, match='used the name "b"'):
        day.undo()


@pytest.mark.parametrize("goal", ["discover", "verify"])
def test_holders_get_different_rows_and_an_abandoned_question_comes_back(table, monkeypatch, goal):
    labelled_project(table)
    day, night = signed(table, "day", "night")
    first = day.ask(3, goal, holder="tab")
    others = night.ask(3, goal)
    assert len({*first, *others, *day.ask(3, goal, holder="other tab")}) == 9
    assert day.discovery.skipped == []
    later = time.time() + view.QUESTION_SECONDS + 1
    monkeypatch.setattr(view.time, "time", lambda: later)
    assert night.ask(3, goal) == first


def test_two_processes_that_pick_at_once_do_not_keep_the_same_row(table, monkeypatch):
    day, night = signed(table, "day", "night")
    taken = []
    claim = day.store.claim

    def claim_late(*arguments):
        taken.extend([] if taken else night.ask())
        return claim(*arguments)

    monkeypatch.setattr(day.store, "claim", claim_late)
    assert day.ask() != taken


def test_a_closed_tab_does_not_hide_the_last_row(table):
    [project] = signed(table, "day")
    project.record([Answer(row, "a") for row in range(199)])
    assert project.ask(holder="closed") == project.ask(holder="open") == [199]


def test_each_sheet_has_its_own_rows_until_it_comes_back(table, tmp_path):
    def sheet(name):
        assert run("next", table, "-n", 4, "--goal", "audit", "-o", tmp_path / name).code == 0
        return pl.read_csv(tmp_path / name, infer_schema=False)

    first = sheet("first.csv")
    assert set(first["row"]).isdisjoint(sheet("second.csv")["row"])
    assert sheet("first.csv").equals(first)
    first.with_columns(label=pl.Series(["a", None, None, None])).write_csv(tmp_path / "first.csv")
    assert run("tell", table, "--from", tmp_path / "first.csv").code == 0
    assert sheet("third.csv")["row"][:3].equals(first["row"][1:])


def test_disagreements_are_listed_and_settled_in_any_batch(table, tmp_path):
    day, night = signed(table, "day", "night")
    day.record([Answer(1, "a"), Answer(2, "a")])
    night.record([Answer(1, "b"), Answer(2, "b")])
    assert run("settle", table).out.splitlines()[0].endswith('): "a" to day, "b" to night')
    assert run("settle", table, 2, "B ", "--author", "chief").out == 'settled as "B" (1 disagreement left)\n'
    assert "nothing to settle" in run("settle", table, 9, "b").err
    project = Project(day.store.path, author="chief")
    project.add(sensors(seed=1))
    [found] = project.disagreements
    assert found.row is None
    assert run("settle", day.store.path).out.startswith(found.key)
    project.settle(found.key, "b")
    assert [(each.label, each.n_labeled) for each in project.classes] == [("B", 2)]


def test_python_and_the_terminal_say_when_an_answer_does_not_hold(table):
    [day] = signed(table, "day")
    day.record([Answer(row, kind_of(row)) for row in (0, 1)])
    with pytest.warns(UserWarning, match='row 0 is "hot" to day, "fine" to night; the first holds'):
        Project(day.store.path, author="night").tell(0, "fine")
    typed = "/row 2\n/skip\n/row 2\nhot\n/row 2\n/settle hot\n"
    said = run("label", table, "--terminal", "--author", "night", typed=typed).out
    assert 'Row 2 keeps the label "fine" that day gave it' in said
    assert 'Row 2 is "fine" to day, "hot" to night' in said
    assert (labels_of(day), list(opinions(day))) == ({0: "hot", 1: "hot"}, [0])


def test_the_name_given_to_label_is_remembered_for_that_login_alone(table, monkeypatch):
    def author(login):
        monkeypatch.setattr("getpass.getuser", lambda: login)
        return load_project(table, discover=False).author

    assert author("first") == "first"
    run("label", table, "--terminal", "--author", " Day  Shift ")
    run("tell", table, 1, "a", "--author", "a colleague")
    assert [author("second"), author("first")] == ["second", "Day Shift"]
    run("label", table, "--terminal", "--author", "")
    assert author("first") == "first"


def test_an_author_is_the_same_in_any_letter_case(tmp_path):
    table = saved(sensors(), tmp_path)
    run("tell", table, 1, "hot", "--author", "Day Shift")
    run("tell", table, 1, "fine", "--author", "day  shift")
    assert run("export", table).sheet["label", "author"].rows() == [("fine", "Day Shift")]
    assert run("tell", table, "--undo", "--author", "DAY SHIFT").code == 0


def test_a_sheet_that_was_out_during_a_renaming_does_not_split_the_class(tmp_path):
    table = saved(sensors(), tmp_path)
    run("tell", table, 1, "hot")
    sheet = run("next", table, "-n", 2).sheet
    sheet.with_columns(label=pl.Series(["Hot", "fine"])).write_csv(tmp_path / "sheet.csv")
    run("tell", table, "--rename", "hot", "overheated")
    assert 'for "overheated"' in run("tell", table, "--from", tmp_path / "sheet.csv", "--author", "night").err
    assert run("export", table).sheet["label"].to_list() == ["overheated", "overheated", "fine"]
