"""`rarefind settle`"""

from typing import Annotated

import typer

from rarefind.cli import options
from rarefind.cli.console import printable, stderr, stdout
from rarefind.cli.projects import ProjectFile, command_line, disagreement_place, open_project, typed_row
from rarefind.errors import InputError
from rarefind.wording import counted

SETTINGS = {"ignore_unknown_options": True}  # so that -1 can be a label


@options.with_table_options
def command(
    table: options.TableFile,
    shared: options.TableOptions,
    row: Annotated[str | None, typer.Argument(metavar="ROW", help="A row's number, from 1, or its key.")] = None,
    label: Annotated[str | None, typer.Argument(metavar="LABEL", help="The class that it is to have.")] = None,
    project: ProjectFile = None,
) -> None:
    """List the rows that authors have labelled differently, or settle one.

    Example: rarefind settle fraud.rarefind 412 "card testing"
    """
    if row is not None and (label is None or label.startswith("--")):
        raise InputError("give a ROW and then its LABEL, or neither to list the disagreements")
    opened = open_project(table, project, shared, create=False, discover=False)
    if row is not None and label is not None:
        opened.settle(row if row in opened.history.answers else typed_row(opened, row), label)
        opened.save()
        left = counted(len(opened.disagreements), "disagreement")
        stdout.print(printable(f'settled as "{opened.history.known_class(label)}" ({left} left)'), soft_wrap=True)
        return
    opened.save()
    for found in opened.disagreements:
        stdout.print(printable(f"{disagreement_place(opened, found)}: {found.opinions}"), soft_wrap=True)
    if opened.disagreements:
        stderr.print(
            printable(f"The first label holds until: {command_line('settle', table, project, 'ROW', 'LABEL')}")
        )
    else:
        stderr.print("There are no disagreements.")
