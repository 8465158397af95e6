"""Whether more questions are likely to show a new class.

The forecast is learned from how finds were spaced in runs of discovery. Only questions that looked for a new class
count towards it: a hundred answers about rows like the known ones, or about random rows, say next to nothing about a
rare class elsewhere. Whatever those say, a large or striking group without an answer keeps the chance up.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from rarefind.discovery.goals.audit import Audit
from rarefind.discovery.groups import Group, striking_groups, unanswered
from rarefind.discovery.knowledge import Knowledge
from rarefind.discovery.pool import Pool
from rarefind.discovery.ranking.experts import Signals, as_chance, shipped
from rarefind.discovery.strategies.protocol import PENDING
from rarefind.learning.labels import Label

HORIZON = 50  # questions
LIKELY = 0.5  # from this chance up, the verdict is to keep looking
LITTLE = 0.15  # and below this one, that little is left
# Every training table has a class to find, so the learned chance hardly falls on a table that has none. It is capped
# by that of a wait with a Pareto tail of this index, which is heavier than the waits in those runs.
TAIL_INDEX = 0.5
GROUP_CHANCE = 0.2  # the least that is stated while a group has no answer


class ClassSummary(NamedTuple):
    """A known class. `found_at` counts the labels up to its first one.

    The classes' `estimated_rows` add up to the table, or to its latest batch. `estimated_range` holds the true
    number nine times in ten.
    """

    label: Label
    n_labeled: int
    estimated_rows: int
    normal: bool
    normal_is_guessed: bool
    found_at: int
    estimated_range: tuple[int, int]


class Outlook(NamedTuple):
    """`chance_of_new_class` is the chance that the default strategy's next 50 questions show a class not seen yet."""

    chance_of_new_class: float
    classes: list[ClassSummary]
    audit: Audit

    @property
    def verdict(self) -> str:
        """The chance in words."""
        if not self.classes:
            return "Label a few rows to see whether more classes are likely."
        chance = self.chance_of_new_class
        odds = f"The chance of a new class in the next {HORIZON} Discover questions is {rounded_chance(chance)}."
        if chance >= LIKELY:
            return f"More classes are likely. {odds}"
        if chance >= LITTLE:
            return f"New classes are getting rarer. {odds}"
        return f"Little is left to discover. {odds}"


class Forecast(NamedTuple):
    """`group` is the largest one without an answer, if nothing else speaks for going on."""

    chance: float
    group: Group | None = None


class Forecaster:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def __call__(self, knowledge: Knowledge) -> Forecast:
        chance = chance_by_history(knowledge)
        if chance >= LITTLE or not knowledge.evidence.is_open.any():
            return Forecast(chance)
        groups = unanswered(self._groups, self._pool, knowledge.evidence.points)
        if groups:
            return Forecast(GROUP_CHANCE, groups[0])
        return Forecast(chance)

    @cached_property
    def _groups(self) -> list[Group]:
        return striking_groups(self._pool)


def rounded_chance(chance: float) -> str:
    """To the nearest 5%, which is all that the forecast can tell apart."""
    if chance > 0.95:
        return "over 95%"
    if chance < 0.05:
        return "under 5%"
    return f"about {round(chance * 20) / 20:.0%}"


def chance_by_history(knowledge: Knowledge) -> float:
    """From the answers to Discover questions, and from each class's first label, wherever that came from."""
    evidence = knowledge.evidence
    n_open = int(np.count_nonzero(evidence.is_open))
    if not n_open:
        return 0.0
    if not evidence.names:
        return 1.0
    is_counted = np.array([goal == "discover" for goal in knowledge.goals])
    is_counted[knowledge.first_labels] = True
    classes = evidence.classes[is_counted & (evidence.classes != PENDING)]
    if knowledge.earlier_counts:  # together they are like a table's first class, which is no find
        is_new = np.isin(classes, evidence.classes[knowledge.first_labels])
        classes = np.append(-1, np.where(is_new, classes, -1))
    signals = history_signals(classes, len(classes) + n_open)
    learned = as_chance(shipped("outlook").score(signals)[0])
    n_since_last_find = np.exp(signals["since_last_find"])
    return min(learned, float(TAIL_INDEX * HORIZON / n_since_last_find))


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
