"""What the report, the page and the commands say of a detector."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rarefind.detection.detector import RareDetector
from rarefind.detection.quality import Curve
from rarefind.detection.quality_text import class_table, has_class_figures, summary
from rarefind.detection.storage import WHAT_A_MODEL_HOLDS
from rarefind.discovery.outlook import ClassSummary
from rarefind.learning.descriptions import ranged, threshold_text
from rarefind.learning.labels import Label

WORKLOADS = (0.25, 0.5, 1, 2, 4)  # times the present number of alerts


class QualityText(NamedTuple):
    """`basis` says what the figures rest on or, if there are none, that they have not been measured, and how to."""

    summary: str
    header: list[str]
    rows: list[list[str]]
    warnings: list[str]
    basis: str
    has_class_figures: bool
    contents: str = WHAT_A_MODEL_HOLDS


def describe_detector(detector: RareDetector, guessed: Iterable[Label]) -> QualityText:
    """`guessed` are the classes whose roles the user has not set."""
    quality = detector.quality_
    header, *rows = class_table(quality, set(guessed))
    return QualityText(
        summary=summary(quality),
        header=header,
        rows=rows,
        warnings=list(detector.warnings_),
        basis=" ".join(quality.basis),
        has_class_figures=has_class_figures(quality),
    )


def guessed_roles(classes: Iterable[ClassSummary]) -> list[Label]:
    return [found.label for found in classes if found.normal_is_guessed]


def workloads(curve: Curve, n_alerts: float) -> list[list[str]]:
    """A table of a few points of the curve around the present one. Its first line is its header."""
    wanted = np.maximum(n_alerts, 1) * np.array(WORKLOADS)
    nearest = np.abs(np.log(curve.n_alerts[:, None] / wanted)).argmin(axis=0)
    table = [["Alerts", "Precision", "Recall", "Threshold"]]
    for point in np.unique(nearest):
        precision = ranged(curve.precision[point], curve.precision_low[point], curve.precision_high[point])
        recall = ranged(curve.recall[point], curve.recall_low[point], curve.recall_high[point])
        table.append([f"{curve.n_alerts[point]:,.0f}", precision, recall, threshold_text(curve.thresholds[point])])
    return table
