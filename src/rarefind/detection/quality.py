"""What is known of a detector's precision and recall on its table, and what that rests on.

A fully labelled table is cross-validated. Beside unlabelled rows, only a survey of them counts: labels that were
chosen say little about the rest, so until then nothing is stated.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rarefind.compute.logistic import expit
from rarefind.detection.figures import NOT_MEASURED, Estimate, Figures
from rarefind.detection.held_out import HeldOut
from rarefind.detection.model import Model
from rarefind.detection.survey import FEWEST_DRAWS, Survey
from rarefind.errors import option
from rarefind.learning.thresholds import RATES, rate_for_cut
from rarefind.wording import counted

CURVE_STEP = 5  # of `RATES`, so that each point of the curve has about a tenth more alerts than the last
Range = tuple[float, float]


class ClassQuality(NamedTuple):
    """The figures of one class, which only a fully labelled table gives. They are NaN otherwise."""

    label: Any
    normal: bool
    n_labels: int
    precision: float
    recall: float
    precision_range: Range
    recall_range: Range


class Curve(NamedTuple):
    """The figures for a rising number of alerts. Each field is an array, and `low` to `high` is a 90% range."""

    n_alerts: np.ndarray
    thresholds: np.ndarray
    precision: np.ndarray
    precision_low: np.ndarray
    precision_high: np.ndarray
    recall: np.ndarray
    recall_low: np.ndarray
    recall_high: np.ndarray


@dataclass(frozen=True)
class Quality:
    """A detector's figures at its present threshold. One that has not been measured is NaN, and so is its range.

    Attributes
    ----------
    classes : list of ClassQuality
    precision, recall, f1 : float
        Of the alerts, whichever class of interest they name. With no alert, there is no precision.
    precision_range, recall_range, f1_range : tuple of (low, high)
        90% ranges.
    alert_rate : float
        The share of the training table that raises an alert.
    n_alerts : float
        Among the rows that the figures are for, as on `curve`.
    n_rows : int
        In the training table, labelled or not.
    n_verified : int
        The verifying answers that the figures rest on.
    basis : list of str
        What the figures rest on, or how to measure them, as sentences to show beside them.
    curve : Curve or None
    """

    classes: list[ClassQuality]
    precision: float
    recall: float
    f1: float
    precision_range: Range
    recall_range: Range
    f1_range: Range
    alert_rate: float
    n_alerts: float
    n_rows: int
    n_verified: int
    basis: list[str]
    _make_curve: Callable[[], Curve | None] = field(repr=False, compare=False)

    @property
    def is_measured(self) -> bool:
        return not math.isnan(self.recall)

    @property
    def curve(self) -> Curve | None:
        return self._make_curve()


def judge(model: Model, cut: float) -> Quality:
    """The model's quality if rows whose log odds exceed `cut` raise an alert."""
    alert_rate = rate_for_cut(model.cuts, cut)
    figures = _figures(model, cut) or Figures(alert_rate * model.n_rows, NOT_MEASURED, NOT_MEASURED, NOT_MEASURED)
    return Quality(
        classes=_judge_classes(model, cut),
        precision=figures.precision.value,
        recall=figures.recall.value,
        f1=figures.f1.value,
        precision_range=figures.precision.range,
        recall_range=figures.recall.range,
        f1_range=figures.f1.range,
        alert_rate=alert_rate,
        n_alerts=figures.n_alerts,
        n_rows=model.n_rows,
        n_verified=model.survey.n_settled if model.survey else 0,
        basis=_basis(model),
        _make_curve=partial(_curve, model),
    )


def _tests(model: Model) -> list[HeldOut]:
    """The held-out rows that speak for the table. With one side alone, every alert would be right, or none."""
    if not model.is_fully_labeled:
        return []
    tests = model.tests or [model.held_out]
    return [test for test in tests if len(np.unique(model.stack.is_interest[test.true_codes])) == 2]


def _figures(model: Model, cut: float) -> Figures | None:
    if model.survey:
        return model.survey.figures(cut)
    tests = _tests(model)
    if not tests:
        return None
    results = [test.figures(cut, model.stack.is_interest) for test in tests]
    n_alerts, precision, recall, f1 = results[0]
    other = results[-1]
    n_alerts *= model.n_rows / tests[0].weights.sum()
    return Figures(n_alerts, precision.spanning(other.precision), recall.spanning(other.recall), f1.spanning(other.f1))


def _judge_classes(model: Model, cut: float) -> list[ClassQuality]:
    tests = _tests(model)
    classes = []
    for code, label in enumerate(model.classes.tolist()):
        results = [test.class_figures(cut, code) for test in tests] or [(NOT_MEASURED, NOT_MEASURED)]
        precision, recall = map(Estimate.spanning, results[0], results[-1])
        quality = ClassQuality(
            label=label,
            normal=not model.stack.is_interest[code],
            n_labels=int(model.n_labels[code]),
            precision=precision.value,
            recall=recall.value,
            precision_range=precision.range,
            recall_range=recall.range,
        )
        classes.append(quality)
    return classes


def _curve(model: Model) -> Curve | None:
    cuts = np.unique([*model.cuts[RATES * model.n_rows >= 1][::CURVE_STEP], model.best_cut, -np.inf])
    points = {}
    for cut in cuts[::-1]:
        figures = _figures(model, cut)
        if figures and figures.n_alerts:
            points[figures.n_alerts] = [figures.n_alerts, expit(cut), *figures.precision, *figures.recall]
    if not points:
        return None
    return Curve(*np.array(list(points.values())).T)


def _basis(model: Model) -> list[str]:
    if model.survey:
        return _survey_basis(model.survey)
    if not model.is_fully_labeled:
        return [
            "Precision and recall have not been measured: rows chosen for labelling are seldom a random sample.",
            f"To measure them, answer about 50 questions with {option('goal', 'verify')} (at least {FEWEST_DRAWS}) "
            "and train again. If the labelled rows are a random sample, train on them alone.",
        ]
    if not _tests(model):
        return [
            "Precision and recall have not been measured. That takes a class of interest and a normal one that each "
            "have two distinct rows, of different entities if an id recurs."
        ]
    return [
        f"The figures rest on {counted(int(model.n_labels.sum()), 'labelled row')}, judged by models that had not seen "
        "them, and hold for a table like those rows.",
        *model.test_notes,
    ]


def _survey_basis(survey: Survey) -> list[str]:
    rows = "unlabelled rows"
    if survey.counts_labels:
        rows = "whole table, since few rows of interest are left unlabelled,"
    basis = [
        f"The figures are for the {rows} and the classes found so far. They rest on "
        f"{counted(survey.n_settled, 'row')} drawn at random to verify, judged by models that had not seen them."
    ]
    if survey.n_unsettled:
        basis.append(
            f"The ranges are wider for {counted(survey.n_unsettled, 'more drawn row')}, skipped or alone in a new "
            "class. Label those, or collect more of that class."
        )
    return basis
