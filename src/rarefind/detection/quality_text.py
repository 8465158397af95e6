"""A detector's quality in words. A figure is stated only if it was measured, and always with its range."""

import math
from collections.abc import Container

from rarefind.detection.model import Model
from rarefind.detection.quality import Quality
from rarefind.learning.descriptions import ranged, role, threshold_text
from rarefind.learning.html_form import html_form
from rarefind.learning.labels import Label
from rarefind.wording import counted, percent


def summary(quality: Quality) -> str:
    alerts = f"The detector raises an alert for {percent(quality.alert_rate)} of the table's rows."
    if not quality.is_measured:
        return alerts
    sentences = [alerts]
    if not math.isnan(quality.precision):
        sentences.append(f"Of its alerts, {ranged(quality.precision, *quality.precision_range)} are right (precision).")
    sentences.append(f"It catches {ranged(quality.recall, *quality.recall_range)} of the rows of interest (recall).")
    return " ".join([*sentences, "Brackets are 90% ranges."])


def has_class_figures(quality: Quality) -> bool:
    return any(not math.isnan(of_class.recall) for of_class in quality.classes)


def class_table(quality: Quality, guessed: Container[Label] = ()) -> list[list[str]]:
    """A header, and a line for each class. `guessed` are the classes whose roles the user has not set."""
    table = [["Class", "Role", "Labels", "Precision", "Recall"]]
    for of_class in quality.classes:
        its_role = role(of_class.normal, of_class.label in guessed)
        precision = ranged(of_class.precision, *of_class.precision_range)
        recall = ranged(of_class.recall, *of_class.recall_range)
        table.append([str(of_class.label), its_role, f"{of_class.n_labels:,}", precision, recall])
    if has_class_figures(quality):
        return table
    return [line[:-2] for line in table]


def detector_html(model: Model, quality: Quality, threshold: float) -> str:
    """What a notebook shows for a fitted detector."""
    title = f"RareDetector for a table of {counted(quality.n_rows, 'row')}, with threshold {threshold_text(threshold)}"
    warnings = [f"Warning: {warning}" for warning in model.warnings]
    sentences = [summary(quality), " ".join(quality.basis), *warnings]
    return html_form(title, sentences, class_table(quality), model.encoder.columns_)
