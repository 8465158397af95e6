"""`rarefind tell`"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rarefind.cli import options
from rarefind.cli.console import print_notes, printable, stdout
from rarefind.cli.projects import Normal, ProjectFile, open_project
from rarefind.errors import InputError

if TYPE_CHECKING:
    from rarefind.project.session import Project

SETTINGS = {"ignore_unknown_options": True}  # so that -1 can be a label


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
        Path | None, typer.Option("--from", metavar="FILE", help="A filled-in `next` sheet, or older labels.")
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
    from rarefind.project.incoming import import_labels
    from rarefind.project.summary import progress
    from rarefind.wording import counted

    if mistyped := next((word for word in (row, label) if re.match(r"--|-[^\W\d]", word or "")), None):
        raise InputError(f"there is no option {mistyped}; see `rarefind tell --help`")
    n_jobs = sum([row is not None, source is not None, rename is not None, undo])
    if n_jobs > 1 or not (n_jobs or normal) or (undo and normal):
        raise InputError("give one of: ROW LABEL, --from FILE, --rename OLD NEW, --normal CLASS or --undo")
    if sum([label is not None, skip, forget]) != (row is not None) or (note is not None and row is None):
        hint = "; a filled-in sheet goes after --from" if row and Path(row).suffix else ""
        raise InputError(f"give a ROW and then one of: a LABEL, --skip or --forget{hint}")
    adds_labels = row is not None or source is not None
    opened = open_project(table, project, shared, normal=normal, create=adds_labels, discover=False)
    if row is not None:
        done = _answer(opened, _position(opened, row), label, note, forget)
    elif source is not None:
        result = import_labels(opened, source, column)
        print_notes(result.notes)
        n_known = result.n_labels - result.n_changes
        done = f"saved {counted(result.n_changes, 'label')}" + f"; {n_known:,} had been saved before" * (n_known > 0)
    elif rename is not None:
        old, n_classes = opened.history.known_class(rename[0]), len(opened.history.counts)
        new = opened.rename(*rename)
        done = f'"{old}" {"merged into" if len(opened.history.counts) < n_classes else "renamed to"} "{new}"'
    else:
        done = f"undone: {describe(opened.undo())}" if undo else "the normal classes are set"
    stdout.print(printable(f"{done} ({progress(opened)})"), soft_wrap=True)


def _position(project: "Project", typed: str) -> int:
    if re.fullmatch(r"[0-9]{1,18}|[0-9]{1,3}(,[0-9]{3})+", typed := typed.strip()):
        if typed.startswith("0") and len(typed) > 1:
            return _by_name(project, typed)
        return project.checked_row(int(typed.replace(",", "")) - 1)
    return _by_name(project, typed)


def _by_name(project: "Project", typed: str) -> int:
    for find in (project.index.find_keys, project.index.find_ids):
        if (row := find([typed])[0]) is not None:
            return row
    raise InputError(f'"{typed}" is not a row; give a number from 1 to {len(project.frame):,}, or a key from `next`')


def _answer(project: "Project", row: int, label: str | None, note: str | None, forget: bool) -> str:
    from rarefind.project.session import Answer

    earlier, known, [id] = project.answer_at(row), set(project.history.counts), project.index.ids([row])
    name = f"row {row + 1:,}" + f" ({project.index.id_column} {id})" * (id is not None)
    if forget:
        project.forget(row)
        return f"{name} has no answer now"
    project.record([Answer(row, label, note)])
    now = saved.label if (saved := project.answer_at(row)) else None
    said = "is skipped" if now is None else f'is "{now}"' + ", a new class" * (now not in known)
    return f"{name} {said}" + (f'; it was "{earlier.label}"' if earlier and earlier.label not in (None, now) else "")
