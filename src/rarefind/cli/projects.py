"""What the commands that work on a project share."""

import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rarefind.cli import outputs
from rarefind.cli.console import print_notes, print_roles, printable, progress_bars
from rarefind.cli.options import TableOptions
from rarefind.files import atomic_writer

if TYPE_CHECKING:
    import polars as pl

    from rarefind.discovery.advice import Advice
    from rarefind.project.view import ProjectView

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
) -> "ProjectView":
    """Open the project and print its notes. The columns' roles are printed when they are new or changed.

    Nothing is written until the command calls `ProjectView.save`, so one that fails changes nothing.
    """
    from rarefind.project.incoming import flagged_rows
    from rarefind.project.opening import load_project
    from rarefind.project.store import project_path

    is_new = not project_path(table, path).exists() or shared.reading or shared.roles
    with progress_bars():
        project = load_project(
            table, path, reading=shared.reading, roles=shared.roles, create=create, discover=discover, hold=True
        )
    print_notes(project.notes)
    if is_new:
        print_roles(len(project.frame), project.columns)
    if normal:
        unknown = [label for label in normal if not project.history.find_class(label)]
        if unknown and not create:
            project.history.known_class(unknown[0])
        print_notes(f'there is no class "{label}" yet; it will be normal once it is found' for label in unknown)
        project.set_normal(normal)
    if flagged:
        project.flagged = flagged_rows(project, flagged)
    return project


def check_place(output: Path | None, table: Path, project: Path | None, **other_inputs: Path | None) -> None:
    """`outputs.check_place` for a command that reads a table and its project."""
    from rarefind.project.store import project_path

    outputs.check_place(output, table=table, project_file=project_path(table, project), **other_inputs)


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
