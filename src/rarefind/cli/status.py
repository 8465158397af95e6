"""`rarefind status`"""

from typing import TYPE_CHECKING

from rarefind.cli import options
from rarefind.cli.console import print_rows, printable, progress_bars, stdout
from rarefind.cli.projects import Normal, ProjectFile, advised_command, open_project
from rarefind.errors import InputError

if TYPE_CHECKING:
    from rarefind.discovery.outlook import ClassSummary
    from rarefind.project.view import ProjectView


@options.with_table_options
def command(
    table: options.TableFile, shared: options.TableOptions, normal: Normal = None, project: ProjectFile = None
) -> None:
    """Show the classes found, their sizes, how good a detector is, and what to do next.

    Example: rarefind status payments.csv
    """
    opened = open_project(table, project, shared, normal=normal, create=False)
    print_status(opened)
    stdout.print(printable(f"  {advised_command(opened.discovery.advice(), table, project)}"), soft_wrap=True)
    opened.save()


def print_status(project: "ProjectView") -> None:
    from rarefind.learning.descriptions import role
    from rarefind.project.summary import audit_result, progress, size_range
    from rarefind.wording import percent

    with progress_bars():
        outlook = project.discovery.outlook()
        advice = project.discovery.advice()
        quality = _quality(project, outlook.classes)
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
                size_range(found),
                percent(found.estimated_rows / n_rows),
                role(found.normal, found.normal_is_guessed and not all_guessed),
            ]
            for found in outlook.classes
        ]
        header = ["class", "labels", "rows", "90% range", "share", "guessed role" if all_guessed else "role"]
        print_rows(title, header, rows)
        stdout.print()
    else:
        stdout.print(printable(title), soft_wrap=True)
    verdict = None if advice.goal == "discover" else outlook.verdict  # that advice gives the chance itself
    for line in filter(None, [verdict, audit_result(outlook.audit), quality, advice.sentence]):
        stdout.print(printable(line), soft_wrap=True)


def _quality(project: "ProjectView", classes: list["ClassSummary"]) -> str | None:
    """Nothing while there is no class to detect."""
    if all(found.normal for found in classes):
        return None
    if not project.can_be_measured:
        return "A detector's precision and recall have not been measured; the goal verify measures them."
    from rarefind.detection.quality_text import summary

    try:
        quality = project.detector().quality_
    except InputError as error:
        return f"There is no detector yet: {error}."
    return summary(quality) if quality.is_measured else " ".join(quality.basis)
