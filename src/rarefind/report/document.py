"""The report: one HTML file that needs nothing else."""

import base64
import io
from datetime import date
from typing import Any, NamedTuple

import jinja2
import numpy as np
import polars as pl
from matplotlib.figure import Figure

from rarefind.detection.detector import RareDetector
from rarefind.detection.rules.ruleset import ClassRules
from rarefind.discovery.outlook import ClassSummary
from rarefind.discovery.terms import key_terms
from rarefind.errors import InputError
from rarefind.learning.descriptions import role
from rarefind.learning.labels import Label
from rarefind.project import summary
from rarefind.project.cells import cell_texts
from rarefind.project.view import ProjectView
from rarefind.report.colours import class_colours
from rarefind.report.contrasts import Contrast, contrasts
from rarefind.report.curves import discovery_curves, workload_curves
from rarefind.report.quality import QualityText, describe_detector, guessed_roles, workloads
from rarefind.report.table_map import TableMap
from rarefind.report.timeline import timeline
from rarefind.wording import counted, percent, shortened

# A class's examples fit the width of a page, and a quarter of its height.
N_EXAMPLES = 5
EXAMPLE_COLUMNS = 6
EXAMPLE_CHARACTERS = 80
TEXT_CHARACTERS = 300  # a log line often says what happened only after its first 80
MAP_LABELS = 1000  # of each class; more dots would only cover each other
RULE_ROWS = 200_000  # as many as a detector trains on; scoring all of a larger table would take longer
N_COMPARED = 12  # batches: a year of months
MAP_SIZE = 400, 230
REPORT_MARK = b"made by rarefind on"  # in report.html, just after the styles


class ClassSection(NamedTuple):
    """One class's part of the report. `examples` is a table whose first line is its header."""

    found: ClassSummary
    terms: list[str]
    contrasts: list[Contrast]
    examples: list[list[str | None]]
    dots: str
    labelled_dots: str


class DetectorSection(NamedTuple):
    """`picture` and `workloads` are there once the detector has been measured."""

    quality: QualityText
    lack_of_labels: str | None
    picture: str | None = None
    workloads: list[list[str]] | None = None


def report_html(project: ProjectView) -> str:
    discovery = project.discovery
    labels = discovery.labels
    if not labels:
        raise InputError(f"no row of {project.name} has a label yet; label some with `rarefind label`")
    outlook = discovery.outlook()
    table_map = TableMap(discovery.pool)
    telling = contrasts(discovery.pool, table_map, labels)
    closest = np.array(table_map.closest_labels(labels), object)
    terms = key_terms(discovery.pool, labels)
    findings = []
    for found in outlook.classes:
        rows = [row for row, label in labels.items() if label == found.label]
        rows.sort(key=lambda row: row not in discovery.pool.batch)
        section = ClassSection(
            found=found,
            terms=terms[found.label],
            contrasts=telling[found.label],
            examples=_examples(project, rows[:N_EXAMPLES], telling[found.label]),
            dots=_dots(table_map, table_map.rows[closest == found.label]),
            labelled_dots=_dots(table_map, rows[:MAP_LABELS]),
        )
        findings.append(section)
    detector = None
    rules = {}
    no_detector = None
    try:
        trained = project.detector()
        detector = _detector_section(project, trained, outlook.classes)
        rules = _class_rules(project, trained)
    except InputError as error:
        no_detector = str(error)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rarefind.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(figure="{:,}".format, percent=percent, counted=counted)
    return environment.get_template("report.html").render(
        name=project.name,
        today=date.today().isoformat(),
        n_rows=len(project.frame),
        n_labels=len(labels),
        n_gone=sum(answer.label is not None for answer in project.orphans),
        columns=project.columns,
        progress=summary.progress(project),
        verdict=outlook.verdict,
        advice=discovery.advice().sentence,
        audit=summary.audit_result(outlook.audit),
        findings=findings,
        rules=rules,
        timeline=timeline(project, N_COMPARED),
        authors=summary.authors(project),
        n_disagreements=len(project.disagreements),
        colours=class_colours(project.history),
        curve=_curve([found.found_at for found in outlook.classes], len(labels)),
        map_size=MAP_SIZE,
        detector=detector,
        no_detector=no_detector,
        role=role,
        size_range=summary.size_range,
    )


def _detector_section(project: ProjectView, detector: RareDetector, classes: list[ClassSummary]) -> DetectorSection:
    section = DetectorSection(
        quality=describe_detector(detector, guessed_roles(classes)),
        lack_of_labels=summary.lack_of_labels(project.discovery.labels_needed()),
    )
    quality = detector.quality_
    curve = quality.curve
    if curve is None:
        return section
    picture = _data_address(workload_curves(curve, quality.n_alerts))
    return section._replace(picture=picture, workloads=workloads(curve, quality.n_alerts))


def _class_rules(project: ProjectView, detector: RareDetector) -> dict[Label, ClassRules]:
    pool = project.discovery.pool
    frame = pool.frame[pool.batch.start : pool.batch.stop]
    if len(frame) > RULE_ROWS:
        frame = frame.sample(RULE_ROWS, seed=0)
    return {found.label: found for found in detector.rules(frame).classes}


def _examples(project: ProjectView, rows: list[int], telling: list[Contrast]) -> list[list[str | None]]:
    used = [column.name for column in project.columns if column.is_used]
    names = [*dict.fromkeys([*(contrast.column for contrast in telling), *used])][:EXAMPLE_COLUMNS]
    names = [*filter(None, [project.index.id_column]), *names]
    texts = {
        column.name for column in project.columns if column.is_text and project.frame[column.name].dtype == pl.String
    }
    table: list[list[Any]] = [["row", *(_row_name(project, row) for row in rows)]]
    for name in names:
        cells = cell_texts(project, rows, name)
        limit = TEXT_CHARACTERS if name in texts else EXAMPLE_CHARACTERS
        table.append([name, *(cell and shortened(cell, limit) for cell in cells)])
    notes = [(project.origin(row) or project.answers[row]).note or "" for row in rows]
    if any(notes):
        table.append(["note", *notes])
    return [list(line) for line in zip(*table, strict=True)]


def _row_name(project: ProjectView, row: int) -> str:
    answer = project.origin(row)
    if answer is None:
        return f"{row + 1:,}"
    return f"{answer.row:,} of batch {answer.batch}" if answer.row else f"in batch {answer.batch}"


def _dots(table_map: TableMap, rows: Any) -> str:
    """An SVG path of lines of no length, which round line caps draw as dots."""
    places = table_map.places(rows) * [1, -1] + [0, 1]
    return "".join(f"M{x:.1f} {y:.1f}h0" for x, y in (places * MAP_SIZE).tolist())


def _curve(found_at: list[int], n_labels: int) -> str:
    figure = discovery_curves({"": [found_at]}, n_labels)
    figure.set_size_inches(4.8, 2.9)
    return _data_address(figure)


def _data_address(figure: Figure) -> str:
    """The picture must hold no text of the user's."""
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None}, transparent=True)
    return f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
