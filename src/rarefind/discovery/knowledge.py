"""What the answers so far say about a table."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies.protocol import PENDING, Evidence
from rarefind.errors import InputError
from rarefind.learning.answers import Answers
from rarefind.learning.labels import UNLABELED, Label
from rarefind.learning.roles import normal_classes
from rarefind.wording import listed

FEWEST_EARLIER = 200  # unlabelled rows, which give a class's share to within about 0.03


class Draw(NamedTuple):
    """A row that was drawn to verify, and answered.

    `chance` is that of this one row at its draw, among the rows whose points had no answer then. So a draw of a class
    estimates that class's share of those rows at `1 / chance` rows, and any other draw at none (Hansen and Hurwitz,
    1943). `rank` is the row's place among them by the detector's score at that time, from 1.
    """

    row: int
    label: Label | None  # None if it was skipped
    chance: float
    rank: float


class Knowledge:
    """A view of some answers, which works each thing out once. It is made anew when the answers change.

    With `guess_roles` false, a class that the user has not set as normal is of interest.
    """

    def __init__(self, pool: Pool, answers: Answers, *, guess_roles: bool) -> None:
        self.pool = pool
        self.answers = answers
        self._guess_roles = guess_roles

    @property
    def answered_rows(self) -> list[int]:
        return [*self.answers.labels, *self.answers.skipped]

    @cached_property
    def labeled_rows(self) -> np.ndarray:
        """The rows behind `evidence.labeled`."""
        return np.array(list(self.answers.labels), np.intp)

    @cached_property
    def earlier_labels(self) -> dict[int, Label]:
        """Those of the rows outside the batch."""
        return {row: label for row, label in self.answers.labels.items() if row not in self.pool.batch}

    @cached_property
    def earlier_counts(self) -> Counter[Label]:
        return Counter(self.earlier_labels.values())

    @cached_property
    def first_labels(self) -> np.ndarray:
        """For each class that no earlier row has, where its first label stands in `evidence`."""
        _, firsts = np.unique(self.evidence.labeled[1], return_index=True)
        is_new = np.array([label not in self.earlier_counts for label in self.evidence.names], bool)
        return firsts[is_new]

    @cached_property
    def evidence(self) -> Evidence:
        names = self.answers.classes
        code_of = {label: code for code, label in enumerate(names)}
        classes = [code_of[label] for label in self.answers.labels.values()]
        classes += [PENDING] * len(self.answers.skipped)
        points = self.pool.point_of[np.array(self.answered_rows, np.intp)].astype(np.intp)
        is_open = self.pool.counts > 0
        is_open[points] = False
        return Evidence(points, np.array(classes, np.intp), names, is_open)

    def goal_of(self, row: int) -> str | None:
        """The goal of the question that a row answered; None if it is earlier, or was answered unasked."""
        offer = self.answers.offers.get(row)
        if offer is None or row not in self.pool.batch:
            return None
        return offer.goal

    @cached_property
    def goals(self) -> list[str | None]:
        """`goal_of` each of `answered_rows`, and so of each of `evidence.points`."""
        return [self.goal_of(row) for row in self.answered_rows]

    @cached_property
    def draws(self) -> list[Draw]:
        """The batch's verifying draws, in the order answered."""
        return [
            Draw(row, self.answers.labels.get(row), offer.detail["chance"], offer.detail["rank"])
            for row, offer in self.answers.offers.items()
            if self.goal_of(row) == "verify" and offer.detail
        ]

    def listed_classes(self) -> str:
        return listed(map(repr, self.answers.classes), most=20) or "none yet"

    def require_interest(self, purpose: str) -> None:
        if all(map(self.is_normal, self.answers.classes)):
            raise InputError(
                f"{purpose} needs labels of a class of interest, and the classes are: {self.listed_classes()}"
            )

    def is_guessed(self, label: Label) -> bool:
        return self._guess_roles and label not in self.answers.is_normal

    def is_normal(self, label: Label) -> bool:
        if self.is_guessed(label):
            return label in self._guessed_normal
        return self.answers.is_normal.get(label, False)

    @cached_property
    def _guessed_normal(self) -> list[Label]:
        pool = self.pool
        points, classes = self.evidence.labeled
        sample, sample_weights = pool.whole.sample
        label_weights = pool.whole.rows_behind(self.labeled_rows)
        if self.earlier_counts and np.delete(pool.earlier_counts, points).sum() >= FEWEST_EARLIER:
            # Judged by the earlier rows, a class of interest stays one when it floods the batch.
            sample, sample_weights = pool.earlier_sample
            label_weights *= np.maximum(pool.earlier_counts[points], 1) / pool.whole.counts[points]
        is_unlabeled = ~np.isin(sample, points)
        view = pool.compact[np.append(points, sample[is_unlabeled])]
        codes = np.append(classes, np.full(np.count_nonzero(is_unlabeled), UNLABELED))
        weights = np.append(label_weights, sample_weights[is_unlabeled])
        return normal_classes(self.evidence.names, codes, view, weights)
