"""`rarefind train`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rarefind.cli import cluster, options, outputs
from rarefind.cli.console import print_notes, print_roles, print_rows, printable, progress_bars, stderr, stdout
from rarefind.cli.projects import Normal, ProjectFile, check_place, open_project
from rarefind.errors import InputError

if TYPE_CHECKING:
    from rarefind.detection.detector import RareDetector
    from rarefind.learning.labels import Label
    from rarefind.project.view import ProjectView

AlertRate = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="Alert on this share of rows, such as 0.01.", show_default="the best F1"),
]


@options.with_table_options
def command(
    table: options.TableFile,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="Where to write the model.")],
    shared: options.TableOptions,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="COL", help="The column with the labels; empty means unlabelled.", show_default="the project's"
        ),
    ] = None,
    normal: Normal = None,
    alert_rate: AlertRate = None,
    project: ProjectFile = None,
    force: outputs.Force = False,
    scheduler: cluster.Scheduler = None,
) -> None:
    """Train a detector on the project's labels, or on a column of labels.

    Example: rarefind train payments.csv -o payments.model
    """
    from rarefind.detection.detector import RareDetector, stored_parameters
    from rarefind.detection.file_training import fit_file
    from rarefind.detection.storage import WHAT_A_MODEL_HOLDS, save_model
    from rarefind.learning.labels_needed import labels_needed
    from rarefind.learning.thresholds import check_threshold
    from rarefind.project.store import project_path
    from rarefind.report.quality import guessed_roles

    check_place(output, table, project)
    outputs.check_loss(output, outputs.model_loss, force=force)
    check_threshold(alert_rate, None)
    if target is not None and project:
        raise InputError("the labels come from --target or from --project; give one of them")
    if target is None and table.exists() and not project_path(table, project).exists():
        raise InputError(f"{table} has no labels yet; name its column of labels with --target, or run `rarefind label`")
    if target is None:
        opened = open_project(table, project, shared, create=False, needs_rows=False)
        pool_name = _set_roles(opened, normal or [])
        _warn_of_few_labels(opened.discovery.labels_needed())
        with cluster.connected(scheduler), progress_bars():
            detector = opened.detector(**pool_name).set_params(alert_rate=alert_rate)
        guessed = [] if pool_name else guessed_roles(opened.discovery.classes)
    else:
        detector = RareDetector(normal=normal or None, alert_rate=alert_rate, **shared.roles)
        with cluster.connected(scheduler), progress_bars():
            notes = fit_file(detector, table, target, **shared.reading)
        print_notes(notes)
        print_roles(detector.quality_.n_rows, detector.columns_)
        of_interest = [of_class for of_class in detector.quality_.classes if not of_class.normal]
        _warn_of_few_labels(labels_needed({of_class.label: of_class.n_labels for of_class in of_interest}))
        guessed = [] if normal else detector.classes_.tolist()
    save_model(output, detector.model_, stored_parameters(detector))  # unlike `save`, this heeds --force
    if target is None:
        opened.save()
    _print_quality(detector, guessed)
    if guessed:
        print_notes(["a guessed role comes from the class's name and size; --normal CLASS sets the roles"])
    for message in detector.warnings_:
        stderr.print(f"warning: {printable(message)}")
    stderr.print(f"Wrote {printable(output)}. {WHAT_A_MODEL_HOLDS}")


def _set_roles(project: "ProjectView", normal: list[str]) -> dict[str, list[str]]:
    """Where no class is normal, `normal` may be a new name for the unlabelled rows, which is returned as an option."""
    if not normal:
        return {}
    are_new = all(project.history.find_class(name) is None for name in normal)
    if are_new and not any(found.normal for found in project.discovery.classes):
        return {"normal": normal}
    project.set_normal([project.history.known_class(name) for name in normal])
    return {}


def _warn_of_few_labels(needed: dict["Label", int]) -> None:
    from rarefind.project.summary import lack_of_labels

    if sentence := lack_of_labels(needed):
        stderr.print(f"warning: {printable(sentence)}")


def _print_quality(detector: "RareDetector", guessed: list["Label"]) -> None:
    from rarefind.learning.descriptions import threshold_text
    from rarefind.report.quality import describe_detector

    quality = describe_detector(detector, guessed)
    print_rows("The detector's classes", [name.lower() for name in quality.header], quality.rows)
    threshold = f"Its threshold on alert_score is {threshold_text(detector.threshold_)}."
    stdout.print()
    for line in (f"{quality.summary} {threshold}", quality.basis):
        stdout.print(printable(line), soft_wrap=True)
