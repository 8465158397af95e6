"""`rarefind tell`"""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rarefind.cli import options
from rarefind.cli.console import print_notes, printable, progress_bars, stderr, stdout
from rarefind.cli.projects import Normal, ProjectFile, advised_command, open_project, row_name, typed_row
from rarefind.errors import InputError
from rarefind.wording import counted

if TYPE_CHECKING:
    from rarefind.project.records import Entry
    from rarefind.project.view import Orphan, ProjectView

SETTINGS = {"ignore_unknown_options": True}  # so that -1 can be a label
ADVISED_CELLS = 1_000_000  # advice needs the table encoded, which up to this size takes a fraction of a second
_OPTION = re.compile(r"--|-[^\W\d]")


@options.with_table_options
def command(
    table: options.TableFile,
    shared: options.TableOptions,
    row: Annotated[str | None, typer.Argument(metavar="ROW", help="A row's number, from 1, or its key.")] = None,
    label: Annotated[str | None, typer.Argument(metavar="LABEL", help="Its class, known or new.")] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="A note to keep with the answer.")] = None,
    skip: Annotated[bool, typer.Option("--skip", help="Leave ROW without a class, and do not ask again.")] = False,
    forget: Annotated[bool, typer.Option("--forget", help="Make ROW unanswered again.")] = False,
    source: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="FILE", help="A filled-in `next` sheet, or labels by id. --encoding is then this file's."
        ),
    ] = None,
    column: Annotated[str, typer.Option(metavar="COL", help="The column of FILE that holds the labels.")] = "label",
    rename: Annotated[
        tuple[str, str] | None, typer.Option(metavar="OLD NEW", help="Rename a class. If NEW exists, the two merge.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last change.")] = False,
    normal: Normal = None,
    project: ProjectFile = None,
) -> None:
    """Save labels, or change the classes.

    Example: rarefind tell payments.csv 412 "card testing"
    """
    from rarefind.project.history import describe
    from rarefind.project.store import is_project
    from rarefind.project.summary import progress

    for word in (row, label):
        if word and _OPTION.match(word):
            raise InputError(f"there is no option {word}; see `rarefind tell --help`")
    n_jobs = [row is not None, source is not None, rename is not None, undo].count(True)
    if n_jobs > 1 or not (n_jobs or normal) or (undo and normal):
        raise InputError("give one of: ROW LABEL, --from FILE, --rename OLD NEW, --normal CLASS or --undo")
    _check_answer(row, n_answers=[label is not None, skip, forget].count(True), has_note=note is not None)
    sheet_encoding = None
    if source is not None:
        sheet_encoding = shared.reading.get("encoding") or None
    if sheet_encoding and not _table_needs_encoding(table, project, shared):
        del shared.reading["encoding"]
    adds_labels = row is not None or source is not None
    opened = open_project(table, project, shared, normal=normal, create=adds_labels, discover=False)
    if row is not None and forget:
        done = _forget(opened, _find(opened, row))
    elif row is not None:
        done = _answer(opened, _find(opened, row), label, note)
    elif source is not None:
        done = _import(opened, source, column, sheet_encoding, names_batch=not is_project(table))
    elif rename is not None:
        done = _rename(opened, *rename)
    elif undo:
        done = f"undone: {describe(opened.undo())}"
    else:
        done = "the normal classes are set"
    opened.save()
    stdout.print(printable(f"{done} ({progress(opened)})"), soft_wrap=True)
    if source is not None and stderr.is_terminal:  # it can double the time, which a script would pay for nothing
        _advise(opened, table, project)


def _advise(opened: "ProjectView", table: Path, project: Path | None) -> None:
    """Say what to do next, if that is quick. The labels are saved, so nothing here may fail the command."""
    if len(opened.frame) * opened.frame.width > ADVISED_CELLS:
        return
    with suppress(InputError):
        with progress_bars():
            advice = opened.discovery.advice()
        stderr.print(printable(advice.sentence))
        stderr.print(printable(f"  {advised_command(advice, table, project)}"))


def _check_answer(row: str | None, *, n_answers: int, has_note: bool) -> None:
    if row is None and n_answers == 0 and not has_note:
        return
    if row is not None and n_answers == 1:
        return
    message = "give a ROW and then one of: a LABEL, --skip or --forget"
    if row and Path(row).suffix:
        message += "; a filled-in sheet goes after --from"
    raise InputError(message)


def _table_needs_encoding(table: Path, project: Path | None, shared: options.TableOptions) -> bool:
    """Whether the sheet's encoding has to serve for the table too: it is not UTF-8, and no project says what it is."""
    from rarefind.project.store import project_path
    from rarefind.reading.table import load_table

    if project_path(table, project).exists():
        return False
    try:
        load_table(table, text=True, **(shared.reading | {"encoding": "utf-8"}))
    except InputError:
        return True
    return False


def _find(project: "ProjectView", typed: str) -> "int | Orphan":
    """A key may be that of a row in another batch, or of one whose cells have changed since its answer."""
    from rarefind.project.late import row_elsewhere
    from rarefind.project.returned import KEY_PATTERN

    key = typed.strip()
    try:
        return typed_row(project, key)
    except InputError:
        if not re.match(KEY_PATTERN, key):
            raise
    answer = project.history.answers.get(key)
    row = None if answer is None else project.row_of(answer)
    return row_elsewhere(project, key) if row is None else row


def _name(project: "ProjectView", place: "int | Orphan") -> str:
    if isinstance(place, int):
        return f"row {row_name(project, place)}"
    batch = project.batches[(place.batch or project.batch.number) - 1]
    return f"the row {place.entry.id or place.kept.key} of {batch.name}"


def _in_force(project: "ProjectView", place: "int | Orphan") -> "Entry | None":
    return project.answer_at(place) if isinstance(place, int) else project.history.answers.get(place.kept.key)


def _forget(project: "ProjectView", place: "int | Orphan") -> str:
    project.forget(place if isinstance(place, int) else place.kept.key)
    return f"{_name(project, place)} has no answer now"


def _answer(project: "ProjectView", place: "int | Orphan", label: str | None, note: str | None) -> str:
    from rarefind.project.view import Answer

    name = _name(project, place)
    earlier = _in_force(project, place)
    is_new = label is not None and project.history.find_class(label) is None
    if isinstance(place, int):
        project.record([Answer(place, label, note)])
    else:
        project.record([], orphans=[place._replace(entry=place.entry._replace(label=label, note=note))])
    in_force = _in_force(project, place)
    disagreement = next((found for found in project.disagreements if in_force and found.key == in_force.key), None)
    if label is not None and disagreement:
        return f"{name} is {disagreement.opinions}; the first counts until `rarefind settle`"
    if label is None and in_force and in_force.label is not None:
        return f'{name} stays "{in_force.label}", as {in_force.author} labelled it'
    spelled = label and project.history.known_class(label)
    said = "is skipped" if spelled is None else f'is "{spelled}"'
    if is_new:
        said += ", a new class"
    if earlier and earlier.label not in (None, spelled):
        said += f'; it was "{earlier.label}"'
    return f"{name} {said}"


def _import(project: "ProjectView", source: Path, column: str, encoding: str | None, *, names_batch: bool) -> str:
    from rarefind.project.incoming import import_labels

    with progress_bars():
        result = import_labels(project, source, column, encoding, names_batch=names_batch)
    print_notes(result.notes)
    said = f"saved {counted(result.n_changes, 'label')}"
    n_known = result.n_labels - result.n_changes
    if n_known > 0:
        said += f"; {n_known:,} had been saved before"
    return said


def _rename(project: "ProjectView", old: str, new: str) -> str:
    old = project.history.known_class(old)
    n_classes = len(project.history.counts)
    new = project.rename(old, new)
    if len(project.history.counts) < n_classes:
        return f'"{old}" merged into "{new}"'
    return f'"{old}" renamed to "{new}"'
