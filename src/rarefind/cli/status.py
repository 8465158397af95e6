"""`rarefind status`"""

from typing import TYPE_CHECKING

from rarefind.cli import options
from rarefind.cli.console import print_rows, printable, progress_bars, stdout
from rarefind.cli.projects import Normal, ProjectFile, advised_command, disagreement_place, open_project
from rarefind.errors import InputError
from rarefind.wording import counted, listed, percent

if TYPE_CHECKING:
    from rarefind.discovery.outlook import ClassSummary
    from rarefind.project.view import ProjectView
    from rarefind.report.timeline import Timeline

N_COMPARED = 6  # batches, whose shares fit in 80 columns
MOST_LISTED = 8  # drifted columns, and disagreements


@options.with_table_options
def command(
    table: options.TableFile, shared: options.TableOptions, normal: Normal = None, project: ProjectFile = None
) -> None:
    """Show the classes found, their sizes, how good a detector is, and what to do next.

    Example: rarefind status payments.csv
    """
    opened = open_project(table, project, shared, normal=normal, create=False)
    print_status(opened, compare=True)
    stdout.print(printable(f"  {advised_command(opened.discovery.advice(), table, project)}"), soft_wrap=True)
    opened.save()


def print_status(project: "ProjectView", *, compare: bool = False) -> None:
    """With `compare`, the earlier batches are set beside the open one, which takes a moment for each."""
    from rarefind.learning.descriptions import role
    from rarefind.project.summary import audit_result, authors, progress, size_range
    from rarefind.report.timeline import timeline

    with progress_bars():
        outlook = project.discovery.outlook()
        advice = project.discovery.advice()
        quality = _quality(project, outlook.classes)
        compared = timeline(project, N_COMPARED) if compare else None
    n_rows = len(project.frame)
    title = f"{project.name}: {n_rows:,} rows, {progress(project)}"
    if len(project.batches) > 1:
        title = f"{project.name}, batch {project.batch.number}: {n_rows:,} rows; in all batches, {progress(project)}"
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
    else:
        stdout.print(printable(title), soft_wrap=True)
    if compared:
        _print_timeline(compared)
    stdout.print()
    verdict = None if advice.goal == "discover" else outlook.verdict  # that advice gives the chance itself
    people = [authors(project), *_disagreements(project)]
    for line in filter(None, [*people, verdict, audit_result(outlook.audit), quality, advice.sentence]):
        stdout.print(printable(line), soft_wrap=True)


def _print_timeline(compared: "Timeline") -> None:
    if compared.shares:
        rows = [
            [label, *("no sample" if share is None else percent(share.estimate) for share in shares)]
            for label, shares in compared.shares.items()
        ]
        header = ["class", *(f"batch {batch.number}" for batch in compared.batches)]
        print_rows("Estimated shares by batch (the report has their ranges)", header, rows)
        stdout.print()
        stdout.print(printable(" ".join(compared.news)), soft_wrap=True)
    if compared.drifts:
        rows = [[drift.column, drift.before, drift.now] for drift in compared.drifts[:MOST_LISTED]]
        print_rows(compared.drift_heading, ["column", "before", "now"], rows)
        if others := [drift.column for drift in compared.drifts[MOST_LISTED:]]:
            stdout.print(printable(f" and by less: {listed(others)}"), soft_wrap=True)
    else:
        stdout.print(printable(compared.drift_heading), soft_wrap=True)


def _disagreements(project: "ProjectView") -> list[str]:
    found = project.disagreements
    if not found:
        return []
    lines = [f"  {disagreement_place(project, one)}: {one.opinions}" for one in found[:MOST_LISTED]]
    return [f"{counted(len(found), 'disagreement')} to settle with `rarefind settle`:", *lines]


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
