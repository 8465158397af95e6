"""What the answers so far say about a table."""

from functools import cached_property

import numpy as np

from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies.protocol import PENDING, Evidence
from rarefind.learning.answers import Answers
from rarefind.learning.labels import UNLABELED, Label
from rarefind.learning.roles import normal_classes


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
    def evidence(self) -> Evidence:
        names = self.answers.classes
        code_of = {label: code for code, label in enumerate(names)}
        classes = [code_of[label] for label in self.answers.labels.values()]
        classes += [PENDING] * len(self.answers.skipped)
        points = self.pool.point_of[np.array(self.answered_rows, np.intp)].astype(np.intp)
        is_open = np.ones(len(self.pool.counts), bool)
        is_open[points] = False
        return Evidence(points, np.array(classes, np.intp), names, is_open)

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
        sample, sample_weights = pool.sample
        is_unlabeled = ~np.isin(sample, points)
        view = pool.compact[np.append(points, sample[is_unlabeled])]
        codes = np.append(classes, np.full(np.count_nonzero(is_unlabeled), UNLABELED))
        weights = np.append(pool.rows_behind(points), sample_weights[is_unlabeled])
        return normal_classes(self.evidence.names, codes, view, weights)
