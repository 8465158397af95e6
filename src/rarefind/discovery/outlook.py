"""When to stop."""

from typing import NamedTuple

import numpy as np

from rarefind.discovery.goals.audit import Audit
from rarefind.discovery.ranking.experts import Signals, as_chance, shipped
from rarefind.discovery.strategies.protocol import Evidence
from rarefind.learning.labels import Label

HORIZON = 50  # questions


class ClassSummary(NamedTuple):
    """A known class. `found_at` counts the labels up to its first one."""

    label: Label
    n_labeled: int
    estimated_rows: int
    normal: bool
    normal_is_guessed: bool
    found_at: int


class Outlook(NamedTuple):
    """`chance_of_new_class` is the chance that the default strategy's next 50 questions show a class not seen yet."""

    chance_of_new_class: float
    classes: list[ClassSummary]
    audit: Audit


def chance_of_new_class(evidence: Evidence) -> float:
    if not evidence.is_open.any():
        return 0.0
    _, classes = evidence.labeled
    if not len(classes):
        return 1.0
    return as_chance(shipped("outlook").score(history_signals(classes, len(evidence.is_open)))[0])


def history_signals(classes: np.ndarray, n_points: int) -> Signals:
    """What the order of the labels says about classes still to come."""
    _, first, counts = np.unique(classes, return_index=True, return_counts=True)
    n = len(classes)
    return {
        "n_labels": np.log(n),
        "n_classes": np.log(len(counts)),
        "since_last_find": np.log(n - first.max()),
        "recent_finds": np.log1p(np.sum(first >= n / 2)),
        "seen_once": np.log1p(np.sum(counts == 1)),
        "seen_few_times": np.log1p(np.sum(counts <= 3)),
        "rarest_count": np.log(counts.min()),
        "largest_class": counts.max() / n,
        "n_points": np.log(min(n_points, 30_000)),
        "share_labeled": n / n_points,
    }
