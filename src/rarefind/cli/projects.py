"""What the commands that work on a project share."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rarefind.cli import outputs
from rarefind.cli.console import print_notes, print_roles, printable, progress_bars
from rarefind.cli.options import TableOptions
from rarefind.errors import InputError
from rarefind.files import atomic_writer

if TYPE_CHECKING:
    import polars as pl

    from rarefind.discovery.advice import Advice
    from rarefind.project.ledger import Disagreement
    from rarefind.project.view import ProjectView

_ROW_NUMBER = re.compile(r"[0-9]{1,18}|[0-9]{1,3}(,[0-9]{3})+")

ProjectFile = Annotated[
    Path | None, typer.Option("--project", metavar="FILE", help="Where the labels live.", show_default="TABLE.rarefind")
]
Normal = Annotated[
    list[str] | None,
    typer.Option("--normal", metavar="CLASS", help="A normal class; all others are then of interest. Repeatable."),
]
Flagged = Annotated[
    Path | None,
    typer.Option("--flagged", metavar="FILE", help="Ask about the rows that `score` flagged as unknown in this file."),
]


def open_project(
    table: Path,
    path: Path | None,
    shared: TableOptions,
    *,
    normal: list[str] | None = None,
    flagged: Path | None = None,
    create: bool = True,
    discover: bool = True,
    needs_rows: bool = True,
) -> "ProjectView":
    """Open the project and print its notes. The columns' roles are printed when they are new or changed.

    Nothing is written until the command calls `ProjectView.save`, so one that fails changes nothing.
    """
    from rarefind.project.opening import load_project
    from rarefind.project.store import project_path

    is_new = not project_path(table, path).exists() or shared.reading or shared.roles
    with progress_bars():
        project = load_project(
            table,
            path,
            reading=shared.reading,
            roles=shared.roles,
            create=create,
            discover=discover,
            hold=True,
            needs_rows=needs_rows,
        )
    print_notes(project.notes + project.remarks)
    if is_new:
        print_roles(len(project.frame), project.columns)
    apply_options(project, shared, normal=normal, has_classes_to_come=create)
    if flagged:
        from rarefind.project.flagged import flag_scored

        flag_scored(project, flagged)
    return project


def apply_options(
    project: "ProjectView", shared: TableOptions, *, normal: list[str] | None, has_classes_to_come: bool = True
) -> None:
    if shared.author is not None:
        project.sign_as(shared.author)
    if normal:
        unknown = [label for label in normal if not project.history.find_class(label)]
        if unknown and not has_classes_to_come:
            project.history.known_class(unknown[0])
        print_notes(f'there is no class "{label}" yet; it will be normal once it is found' for label in unknown)
        project.set_normal(normal)


def check_place(output: Path | None, table: Path, project: Path | None, **other_inputs: Path | None) -> None:
    """`outputs.check_place` for a command that reads a table and its project."""
    from rarefind.project.batches import stored_batches
    from rarefind.project.store import Store, project_path

    path = project_path(table, project)
    outputs.check_place(output, project_file=path, table=table, **other_inputs)
    if output is not None and path.is_file():
        for batch in stored_batches(Store(path).settings()):
            outputs.check_place(output, **{f"table of batch {batch.number}": batch.find_file(path)})


def check_sheet_loss(output: Path | None, project: "ProjectView", *, force: bool) -> None:
    from rarefind.project.unsaved import unsaved_work

    outputs.check_loss(output, lambda path: unsaved_work(project, path), force=force)


def command_line(name: str, table: Path, project: Path | None, *arguments: object) -> str:
    """A command on the same table and project, for the user to copy."""
    words = ["rarefind", name, table, *arguments]
    if project:
        words += ["--project", project]
    return shlex.join(map(str, words))


def advised_command(advice: "Advice", table: Path, project: Path | None) -> str:
    if advice.goal == "train":
        return command_line("train", table, project, "-o", f"{Path(os.fspath(table)).stem}.model")
    choice = ["--goal", advice.goal]
    if advice.like is not None:
        choice = ["--like", str(advice.like)]
    return command_line("next", table, project, *choice, "-o", "sheet.csv")


def row_name(project: "ProjectView", row: int) -> str:
    """The row's number from 1, and its id if it has one."""
    [row_id] = project.index.ids([row])
    if row_id is None:
        return f"{row + 1:,}"
    return f"{row + 1:,} ({project.index.id_column} {row_id})"


def disagreement_place(project: "ProjectView", found: "Disagreement") -> str:
    if found.row is not None:
        return f"row {row_name(project, found.row)}"
    first = found.answers[0]
    return f"{found.key} (row {first.id or first.row} of {project.batches[first.batch - 1].name})"


def typed_row(project: "ProjectView", typed: str) -> int:
    """The row that the user means by a number from 1, a key or an id."""
    typed = typed.strip()
    is_padded = len(typed) > 1 and typed.startswith("0")  # as an id may be
    if _ROW_NUMBER.fullmatch(typed) and not is_padded:
        return project.checked_row(int(typed.replace(",", "")) - 1)
    for find in (project.index.find_keys, project.index.find_ids):
        [row] = find([typed])
        if row is not None:
            return row
    raise InputError(f'"{typed}" is not a row; give a number from 1 to {len(project.frame):,}, or a key from `next`')


def write_sheet(sheet: "pl.DataFrame", output: Path | None) -> None:
    """Write CSV to a file or to stdout. On a terminal, control characters are spelled out."""
    from rarefind.project.sheets import csv_bytes

    if output:
        with atomic_writer(output) as file:
            file.write(csv_bytes(sheet, for_excel=True))
    elif sys.stdout.isatty():
        print(*map(printable, csv_bytes(sheet).decode().removesuffix("\n").split("\n")), sep="\n")
    else:
        sys.stdout.buffer.write(csv_bytes(sheet))
        sys.stdout.flush()
