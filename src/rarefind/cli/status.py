"""`rarefind status`"""

from typing import TYPE_CHECKING

from rarefind.cli import options
from rarefind.cli.console import print_rows, printable, progress_bars, stdout
from rarefind.cli.projects import Normal, ProjectFile, open_project

if TYPE_CHECKING:
    from rarefind.project.session import Project


@options.with_table_options
def command(
    table: options.TableFile, shared: options.TableOptions, normal: Normal = None, project: ProjectFile = None
) -> None:
    """Show the classes found, their estimated sizes, and whether to keep looking.

    Example: rarefind status payments.csv
    """
    opened = open_project(table, project, shared, normal=normal, create=False)
    print_status(opened)
    opened.save()


def print_status(project: "Project") -> None:
    from rarefind.project.summary import advice, audit_result, progress, role
    from rarefind.wording import percent

    with progress_bars():
        outlook = project.discovery.outlook()
    n_rows = len(project.frame)
    title = f"{project.name}: {n_rows:,} rows, {progress(project)}"
    if outlook.classes:
        # Said once in the header, the guess leaves long class names room in 80 columns.
        all_guessed = all(found.normal_is_guessed for found in outlook.classes)
        rows = [
            [
                found.label,
                f"{found.n_labeled:,}",
                f"{found.estimated_rows:,}",
                percent(found.estimated_rows / n_rows),
                role(found.normal, found.normal_is_guessed and not all_guessed),
            ]
            for found in outlook.classes
        ]
        print_rows(
            title, ["class", "labels", "estimated rows", "share", "guessed role" if all_guessed else "role"], rows
        )
        stdout.print()
    else:
        stdout.print(printable(title), soft_wrap=True)
    for line in filter(None, [advice(outlook), audit_result(outlook.audit)]):
        stdout.print(line, soft_wrap=True)
