"""`rarefind add`"""

from pathlib import Path
from typing import Annotated

import typer

from rarefind.cli import options
from rarefind.cli.console import print_notes, print_roles, printable, progress_bars, stderr, stdout
from rarefind.cli.projects import Normal, apply_options, command_line
from rarefind.cli.score import AllowBroken
from rarefind.errors import InputError
from rarefind.reading.address import as_location
from rarefind.wording import counted


@options.with_table_options
def command(
    project: Annotated[Path, typer.Argument(metavar="PROJECT", help="The project file. It is made if it is missing.")],
    shared: options.TableOptions,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", parser=as_location, help="The tables, the oldest first.")
    ] = None,
    normal: Normal = None,
    allow_broken: AllowBroken = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take the latest batch back. Give no FILE.")] = False,
    force: Annotated[bool, typer.Option("--force", help="With --undo: even if the batch has labels.")] = False,
) -> None:
    """Add each file to a project as its next batch. The classes, options and labels carry on.

    Example: rarefind add fraud.rarefind april.csv
    """
    from rarefind.project.adding import add_batches
    from rarefind.project.batches import stored_batches
    from rarefind.project.store import Store

    path = _project_file(project)
    if undo and not files:
        _undo(path, force=force)
        return
    if undo or force or not files:
        raise InputError("give either the tables to add, or --undo to take the latest batch back")
    n_before = len(stored_batches(Store(path).settings()))
    with progress_bars():
        opened = add_batches(path, files, reading=shared.reading, roles=shared.roles, allow_broken=allow_broken)
    print_notes(opened.notes + opened.remarks)
    if not n_before or shared.roles:
        print_roles(len(opened.frame), opened.columns)
    apply_options(opened, shared, normal=normal)
    opened.save()
    for batch in opened.batches[n_before:]:
        stdout.print(printable(f"batch {batch.number}: {batch.name}, {counted(batch.n_rows, 'row')}"), soft_wrap=True)
    counts = +opened.history.counts
    carried = f"{counted(counts.total(), 'label')} in {counted(len(counts), 'class')} so far. " if counts else ""
    stderr.print(printable(f"{carried}To label {opened.batches[-1].name}: {command_line('label', path, None)}"))


def _undo(path: Path, *, force: bool) -> None:
    from rarefind.project.removing import remove_latest_batch

    if not path.exists():
        raise InputError(f"there is no project {path}")
    removed, latest, n_answers = remove_latest_batch(path, force=force)
    said = f"took back batch {removed.number}, {removed.name}"
    if n_answers:
        said += f", and its {counted(n_answers, 'answer')}"
    stdout.print(printable(f"{said}; the latest is now {latest.name}"), soft_wrap=True)


def _project_file(given: Path) -> Path:
    """A table that has been labelled stands for its project."""
    from rarefind.project.store import SUFFIX, is_project, project_path

    path = project_path(given)
    if is_project(given) or path.exists():
        return path
    raise InputError(f"{given} is not a project; name one first, as in `rarefind add NAME{SUFFIX} FILE`")
