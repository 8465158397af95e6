"""`rarefind next`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rarefind.cli import options, outputs
from rarefind.cli.console import print_notes, printable, progress_bars, stderr
from rarefind.cli.projects import (
    Flagged,
    Normal,
    ProjectFile,
    check_place,
    check_sheet_loss,
    command_line,
    open_project,
    write_sheet,
)
from rarefind.discovery.goals import GOALS
from rarefind.errors import InputError
from rarefind.files import is_stream
from rarefind.wording import counted

MAX_QUESTIONS = 10_000  # far more than a person labels at a sitting

_CHOICES = [name for name in GOALS if name != "unknown"]  # which --flagged chooses
_GOAL_HELP = ", ".join(f"{name} ({GOALS[name].asks_about})" for name in _CHOICES) + "."
Goal = StrEnum("Goal", _CHOICES)  # type: ignore[misc]  # typer takes its choices from an enum


@options.with_table_options
def command(
    table: options.TableFile,
    shared: options.TableOptions,
    n: Annotated[int, typer.Option("-n", min=1, max=MAX_QUESTIONS, metavar="N", help="How many rows.")] = 10,
    goal: Annotated[
        Goal | None, typer.Option("--goal", metavar="GOAL", help=_GOAL_HELP, show_default="discover")
    ] = None,
    like: Annotated[str | None, typer.Option(metavar="CLASS", help="Collect more rows of this class.")] = None,
    flagged: Flagged = None,
    output: outputs.Output = None,
    force: outputs.Force = False,
    normal: Normal = None,
    project: ProjectFile = None,
) -> None:
    """Write the next rows to label as CSV. Fill in its `label` column, then give it to `tell --from`.

    Example: rarefind next payments.csv -n 20 -o sheet.csv
    """
    from rarefind.project.sheets import question_sheet
    from rarefind.project.view import SHEET_SECONDS

    if like is not None and goal not in (None, "collect"):
        raise InputError(f"--like collects one class, so it cannot go with --goal {goal}; leave one of them out")
    if flagged and (goal or like is not None):
        raise InputError("--flagged chooses the rows itself; leave out --goal and --like")
    goal_name = str(goal or "discover")
    if flagged:
        goal_name = "unknown"
    elif like is not None:
        goal_name = "collect"
    outputs.check_csv_name(output)
    check_place(output, table, project, flagged_file=flagged)
    opened = open_project(table, project, shared, normal=normal, flagged=flagged)
    check_sheet_loss(output, opened, force=force)
    with progress_bars():
        rows = opened.ask(n, goal_name, like, holder=_holder(output), seconds=SHEET_SECONDS)
        sheet = question_sheet(opened, rows)
    write_sheet(sheet, output)
    opened.save()
    if output and rows and not is_stream(output):
        author = ["--author", shared.author] if shared.author else []
        tell = command_line("tell", table, project, "--from", output, *author)
        stderr.print(printable(f"Fill in the column `label` of {output}, then: {tell}"))
    if goal_name == "auto":
        stderr.print(printable(opened.discovery.advice().sentence))
    if len(rows) < n and opened.n_held:
        print_notes([f"this leaves out {counted(opened.n_held, 'row')} that other sheets or people have been given"])
    elif len(rows) < n:
        print_notes(["every other row has an answer, or repeats one that has" if rows else "no row is left to label"])
    elif like is not None and opened.has_run_dry(like):
        print_notes([f'few rows of "{like}" seem to be left'])


def _holder(output: Path | None) -> str | None:
    """Each file has rows of its own, and the same rows if it is written again. On stdout they are the author's."""
    if output is None or is_stream(output):
        return None
    return f"sheet {str(output.resolve())!a}"
