"""Put a detector's quality into words. A figure is stated only if it was measured, and always with its range."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rarefind.detection.detector import RareDetector
from rarefind.detection.quality import Curve, Quality
from rarefind.detection.storage import WHAT_A_MODEL_HOLDS
from rarefind.discovery.outlook import ClassSummary
from rarefind.learning.labels import Label
from rarefind.project.summary import role
from rarefind.wording import percent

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
    guessed = set(guessed)
    has_class_figures = any(not math.isnan(of_class.recall) for of_class in quality.classes)
    header = ["Class", "Role", "Labels"]
    if has_class_figures:
        header += ["Precision", "Recall"]
    rows = []
    for of_class in quality.classes:
        cells = [str(of_class.label), role(of_class.normal, of_class.label in guessed), f"{of_class.n_labels:,}"]
        if has_class_figures:
            cells.append(ranged(of_class.precision, *of_class.precision_range))
            cells.append(ranged(of_class.recall, *of_class.recall_range))
        rows.append(cells)
    return QualityText(
        summary=summary(quality),
        header=header,
        rows=rows,
        warnings=list(detector.warnings_),
        basis=" ".join(quality.basis),
        has_class_figures=has_class_figures,
    )


def guessed_roles(classes: Iterable[ClassSummary]) -> list[Label]:
    return [found.label for found in classes if found.normal_is_guessed]


def summary(quality: Quality) -> str:
    alerts = f"The detector raises an alert for {percent(quality.alert_rate)} of the table's rows."
    if not quality.is_measured:
        return alerts
    sentences = [alerts]
    if not math.isnan(quality.precision):
        sentences.append(f"Of its alerts, {ranged(quality.precision, *quality.precision_range)} are right (precision).")
    sentences.append(f"It catches {ranged(quality.recall, *quality.recall_range)} of the rows of interest (recall).")
    return " ".join([*sentences, "Brackets are 90% ranges."])


def ranged(share: float, low: float, high: float) -> str:
    """As in "82% (70–91%)". The range is rounded outwards, so that it claims no more than was measured."""
    if math.isnan(share):
        return "–"
    lowest = math.floor(round(100 * low, 6))
    highest = math.ceil(round(100 * high, 6))
    return f"{share:.0%} ({lowest}–{highest}%)"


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


def threshold_text(threshold: float) -> str:
    """Three digits, counted near 1 from the first that is not a 9, since 1 itself is no threshold."""
    if not 0.99 < threshold < 1:
        return f"{threshold:.3g}"
    return f"{threshold:.{2 - math.floor(math.log10(1 - threshold))}f}"
