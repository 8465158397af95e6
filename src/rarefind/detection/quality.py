"""What held-out rows say about a detector: its precision and recall, and what those rest on."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rarefind.detection.model import Model
from rarefind.learning.thresholds import rate_for_cut

FEW_LABELS = 10  # with fewer, one row moves a class's recall by more than a tenth


class ClassQuality(NamedTuple):
    """`precision` and `recall` are None where no held-out row gives them."""

    label: Any
    normal: bool
    n_labels: int
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class Quality:
    """Estimates from labelled rows that were held out.

    Attributes
    ----------
    classes : list of ClassQuality
    precision, recall, f1 : float or None
        Of the alerts, whichever class of interest they name.
    alert_rate : float
        The share of the training table, or of its unlabelled rows, that raises an alert.
    n_rows : int
        In the training table, labelled or not.
    basis : list of str
        What the estimates rest on, as sentences to show beside them.
    """

    classes: list[ClassQuality]
    precision: float | None
    recall: float | None
    f1: float | None
    alert_rate: float
    n_rows: int
    basis: list[str]


def judge(model: Model, cut: float) -> Quality:
    """The model's quality if rows whose log odds exceed `cut` raise an alert."""
    held_out = model.held_out
    is_alert = held_out.logits > cut
    is_positive = model.stack.is_interest[held_out.true_codes]
    n_caught = held_out.weights[is_alert & is_positive].sum()
    n_alerts = held_out.weights[is_alert].sum()
    n_positives = held_out.weights[is_positive].sum()
    # With no held-out normal row every alert is right, which says nothing.
    has_both_sides = bool(is_positive.any() and not is_positive.all())
    return Quality(
        classes=_judge_classes(model, is_alert, has_both_sides),
        precision=_ratio(n_caught, n_alerts) if has_both_sides else None,
        recall=_ratio(n_caught, n_positives),
        f1=_ratio(2 * n_caught, n_alerts + n_positives) if has_both_sides else None,
        alert_rate=rate_for_cut(model.cuts, cut),
        n_rows=int(model.n_labels.sum()) + model.n_unlabeled,
        basis=_basis(model),
    )


def _judge_classes(model: Model, is_alert: np.ndarray, has_both_sides: bool) -> list[ClassQuality]:
    held_out = model.held_out
    n_classes = len(model.classes)
    predicted = np.where(is_alert, held_out.alert_codes, held_out.normal_codes)
    is_right = predicted == held_out.true_codes
    n_right = np.bincount(predicted[is_right], held_out.weights[is_right], n_classes)
    n_named = np.bincount(predicted, held_out.weights, n_classes)
    n_true = np.bincount(held_out.true_codes, held_out.weights, n_classes)
    return [
        ClassQuality(
            label=label,
            normal=not model.stack.is_interest[code],
            n_labels=int(model.n_labels[code]),
            precision=_ratio(n_right[code], n_named[code]) if has_both_sides and n_true[code] else None,
            recall=_ratio(n_right[code], n_true[code]),
        )
        for code, label in enumerate(model.classes.tolist())
    ]


def _basis(model: Model) -> list[str]:
    n_labels = model.n_labels
    basis = [f"The figures rest on {n_labels.sum():,} labelled rows, each judged by models that had not seen it."]
    if not n_labels[~model.stack.is_interest].any():
        basis.append(
            "No row is labelled as normal, so the unlabelled rows stand for that class and precision is unknown."
        )
    elif model.n_unlabeled:
        basis.append(
            "Rows chosen for labelling are seldom a random sample: they hold more rare and hard cases than the table. "
            "Label a random sample of the alerts to measure precision."
        )
    n_few = np.count_nonzero((n_labels > 0) & (n_labels < FEW_LABELS))
    if n_few:
        basis.append(
            f"{n_few:,} of the classes {'has' if n_few == 1 else 'have'} under {FEW_LABELS} labels, which gives only "
            "a rough figure; a class with one cannot be tested."
        )
    basis.append(
        "The same rows set the members' weights and the default threshold, which flatters the figures a little."
    )
    return basis


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
