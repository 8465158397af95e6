"""The page's requests that change the project. Each returns what the page needs to know besides the new state."""

from rarefind.errors import InputError
from rarefind.learning.answers import Offer
from rarefind.project.history import is_second_opinion
from rarefind.project.records import Entry
from rarefind.project.view import Answer, ProjectView
from rarefind.web.cells import Json
from rarefind.web.fields import Fields
from rarefind.web.lists import open_rows
from rarefind.wording import counted

PICKED = Offer("list")  # the user chose such a row, so it is no draw, even if it was also asked about as one


def answer(project: ProjectView, fields: Fields) -> Json:
    """No label is a skip. `seen` is the row's label as the tab showed it, and `settles` that it showed a dispute."""
    if _is_repeated(project, fields):
        return {"isSaved": True}
    row = fields.row
    label = _label(project, fields)
    if label and fields.optional("settles", bool) and project.disagreement_at(row):
        project.settle(row, label, fields.action, holder=fields.holder)
        return {"isSaved": True, "notice": f"Row {row + 1:,} is settled."}
    earlier = project.answer_at(row)
    notice = None
    if earlier and earlier.label not in (None, label and project.history.find_class(label)):
        start = f"Row {row + 1:,} has been labelled “{earlier.label}”"
        if _is_anothers(project, earlier):
            outcome = "That holds until the disagreement is settled." if label else "That holds."
            notice = f"{start} by {earlier.author}. {outcome}"
        elif fields.holder not in (None, earlier.holder) and fields.optional("seen", str) != earlier.label:
            return {"isSaved": False, "notice": f"{start} elsewhere meanwhile. To change that, answer again."}
        else:
            notice = f"Row {row + 1:,} had been labelled “{earlier.label}”. Undo brings that back."
    project.record([Answer(row, label, fields.optional("note", str))], fields.action, holder=fields.holder)
    return {"isSaved": True, "notice": notice}


def label(project: ProjectView, fields: Fields) -> Json:
    """Give the rows of a list one class, as one action. A row that has got an answer meanwhile keeps it."""
    if _is_repeated(project, fields):
        return {"isSaved": True, "notice": "Those answers were saved already."}
    name = _label(project, fields)
    if name is None:
        raise InputError("the rows of a list need a class")
    given = [project.checked_row(row) for row in fields.rows("rows")]
    offer = project.population.text(PICKED)
    answers = [Answer(row, name, fields.optional("note", str), offer) for row in open_rows(project, given)]
    project.record(answers, fields.action, holder=fields.holder)
    notice = f"{counted(len(answers), 'row')} labelled “{project.history.find_class(name) or name}”."
    if len(answers) < len(given):
        notice += f" {counted(len(given) - len(answers), 'row')} kept an answer that was given elsewhere meanwhile."
    return {"isSaved": bool(answers), "notice": notice}


def note(project: ProjectView, fields: Fields) -> Json:
    """Change an answer's note, and leave its class as it is by now."""
    earlier = project.answer_at(fields.row)
    if earlier is None:
        raise InputError(f"row {fields.row + 1:,} has no answer any more; its note is saved once you give it one")
    own_label = None if _is_anothers(project, earlier) else earlier.label
    project.record([Answer(fields.row, own_label, fields.required("note", str))], fields.action, holder=fields.holder)
    return {}


def settle(project: ProjectView, fields: Fields) -> Json:
    if _is_repeated(project, fields):
        return {}
    key = fields.required("key", str)
    if key not in project.history.disagreements():
        raise InputError("that disagreement has been settled meanwhile")
    project.settle(key, fields.required("label", str), fields.action, holder=fields.holder)
    return {}


def forget(project: ProjectView, fields: Fields) -> Json:
    earlier = project.answer_at(fields.row)
    project.forget(fields.row, fields.action, holder=fields.holder)
    return {"note": earlier and earlier.note}


def undo(project: ProjectView, fields: Fields) -> Json:
    """An undone answer comes back with its `row`, and with its `note` unless that was all that it changed."""
    undone = project.undo(fields.required("target", str), fields.action, holder=fields.holder)
    if len(undone) != 1 or undone[0].kind == "forget":
        return {}
    row = project.row_of(undone[0])
    if row is None:
        return {}
    now = project.answer_at(row)
    is_taken_back = undone[0].kind != "settle" and (now is None or now.label != undone[0].label)
    return {"row": row + 1, "note": undone[0].note if is_taken_back else None}


def rename(project: ProjectView, fields: Fields) -> Json:
    if _is_repeated(project, fields):
        return {}
    n_classes = len(project.history.counts)
    name = project.rename(fields.required("old", str), fields.required("new", str), fields.action, holder=fields.holder)
    is_merged = len(project.history.counts) < n_classes
    return {"mergedInto": name if is_merged else None}


def mark(project: ProjectView, fields: Fields) -> Json:
    normal = fields.required("normal", bool)
    project.mark(fields.required("label", str), normal=normal, action=fields.action, holder=fields.holder)
    return {}


CHANGES = (answer, label, note, settle, forget, undo, rename, mark)


def _is_repeated(project: ProjectView, fields: Fields) -> bool:
    return fields.action in project.history.actions


def _label(project: ProjectView, fields: Fields) -> str | None:
    """Unless `isNew`, the class must exist: another tab may have renamed it."""
    name = fields.optional("label", str)
    if name is None or fields.optional("isNew", bool):
        return name
    return project.history.known_class(name)


def _is_anothers(project: ProjectView, earlier: Entry) -> bool:
    return is_second_opinion(earlier._replace(author=project.author), earlier)
