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
    from rarefind.project.session import Project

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
    from rarefind.detection.detector import RareDetector, check_threshold, stored_parameters
    from rarefind.detection.storage import WHAT_A_MODEL_HOLDS, save_model
    from rarefind.detection.streams import fit_file
    from rarefind.project.store import project_path

    check_place(output, table, project)
    outputs.check_loss(output, outputs.model_loss, force=force)
    check_threshold(alert_rate, None)
    if target is not None and project:
        raise InputError("the labels come from --target or from --project; give one of them")
    if target is None and table.exists() and not project_path(table, project).exists():
        raise InputError(f"{table} has no labels yet; name its column of labels with --target, or run `rarefind label`")
    if target is None:
        opened = open_project(table, project, shared, create=False)
        with cluster.connected(scheduler), progress_bars():
            detector = _fit_project(opened, normal or []).set_params(alert_rate=alert_rate)
    else:
        detector = RareDetector(normal=normal or None, alert_rate=alert_rate, **shared.roles)
        with cluster.connected(scheduler), progress_bars():
            notes = fit_file(detector, table, target, **shared.reading)
        print_notes(notes)
        print_roles(detector.quality_.n_rows, detector.columns_)
    save_model(output, detector.model_, stored_parameters(detector))  # unlike `save`, this heeds --force
    if target is None:
        opened.save()
    print_quality(detector)
    if not normal:
        print_notes(
            ["a role that you have not set is a guess from the class's name and size; --normal CLASS sets the roles"]
        )
    for message in detector.warnings_:
        stderr.print(f"warning: {printable(message)}")
    stderr.print(f"Wrote {printable(output)}. {WHAT_A_MODEL_HOLDS}")


def _fit_project(project: "Project", normal: list[str]) -> "RareDetector":
    """The project's detector. Where no class is normal, `normal` may be a new name, for the unlabelled rows."""
    are_new = all(project.history.find_class(name) is None for name in normal)
    has_normal_class = any(found.normal for found in project.discovery.classes)
    pool_name = {}
    if normal and are_new and not has_normal_class:
        pool_name = {"normal": normal}
    elif normal:
        project.set_normal([project.history.known_class(name) for name in normal])
    return project.detector(**pool_name)


def print_quality(detector: "RareDetector") -> None:
    from rarefind.report.quality import describe_detector

    quality = describe_detector(detector)
    print_rows("Quality on held-out rows", [name.lower() for name in quality.header], quality.rows)
    threshold = f"The threshold on alert_score is {detector.threshold_:.3g}."
    stdout.print(f"\n{threshold} {quality.summary}\n{quality.basis}", soft_wrap=True)
