"""`rarefind report`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from rarefind.cli import options, outputs
from rarefind.cli.console import printable, progress_bars, stderr
from rarefind.cli.projects import Normal, ProjectFile, check_place, open_project
from rarefind.files import atomic_writer


@options.with_table_options
def command(
    table: options.TableFile,
    shared: options.TableOptions,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="The HTML file.", show_default="TABLE.report.html"),
    ] = None,
    force: outputs.Force = False,
    normal: Normal = None,
    project: ProjectFile = None,
) -> None:
    """Write one HTML file with the classes found, what sets them apart, and how well a detector does.

    Example: rarefind report payments.csv -o findings.html
    """
    from rarefind.report.document import REPORT_MARK, report_html

    output = output or Path(f"{os.fspath(table)}.report.html")
    check_place(output, table, project)
    outputs.check_loss(output, outputs.unless_marked(REPORT_MARK, "a report"), force=force)
    opened = open_project(table, project, shared, normal=normal, create=False)
    with atomic_writer(output) as file, progress_bars():
        file.write(report_html(opened).encode())
    opened.save()
    stderr.print(f"The report is in {printable(output)}. It shows rows of the table, so share it with that in mind.")
