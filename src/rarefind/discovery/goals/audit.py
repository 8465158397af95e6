"""A random audit, which bounds the share of rows in classes not seen yet.

The sample is the stretch at the start of a random order in which every row has an answer. The unseen share only falls
as classes are found, so each draw was new with at least today's chance, and the Clopper–Pearson (1934) bound on the
count of new draws holds for today's share.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from rarefind.discovery.draws import random_order
from rarefind.discovery.goals.protocol import Request, Setting
from rarefind.discovery.knowledge import Knowledge

CONFIDENCE = 0.95
# Rows that were added to a table, or edited, leave holes in the sample. Past the first hole, a stretch in which the
# answers outweigh the holes by this many is what is left of an earlier audit, and not chance.
FEWEST_INTERRUPTED = 10
CHANCE_MARGIN = 6  # a hole weighs this many times the share of all draws that have an answer,
LEAST_COST = 0.1  # and at least this, which still knows an audit in a table that has grown severalfold
MANY_POINTS = 200_000  # putting more in order takes seconds, and other goals' questions hardly ever hit the first draw


class Audit(NamedTuple):
    """With 95% confidence, at most `unseen_share_bound` of the rows are in classes not seen yet.

    It rests on `n_rows` random rows, of which `n_new` were the first of their class or were skipped. If the table has
    gained rows, `n_waiting` more answers make the rest of an earlier audit count again.
    """

    n_rows: int
    n_new: int
    unseen_share_bound: float
    n_waiting: int = 0


class RandomAudit:
    def __init__(self, setting: Setting) -> None:
        self._pool = setting.pool
        self._seed = setting.seed

    @cached_property
    def _draws(self) -> np.ndarray:
        return random_order(self._pool, self._seed)

    @cached_property
    def _is_first(self) -> np.ndarray:
        is_first = np.zeros(len(self._draws), bool)
        is_first[np.unique(self._draws, return_index=True)[1]] = True
        return is_first

    def ask(self, knowledge: Knowledge, request: Request) -> np.ndarray:
        is_open = knowledge.evidence.is_open[self._draws]
        points = self._draws[is_open & self._is_first][: request.n_rows]
        return self._pool.first_row[points].astype(np.intp)

    def result(self, knowledge: Knowledge) -> Audit:
        may_have_begun = "audit" in knowledge.goals or None in knowledge.goals
        if len(self._pool.counts) > MANY_POINTS and not may_have_begun:
            return Audit(n_rows=0, n_new=0, unseen_share_bound=1.0)
        evidence = knowledge.evidence
        is_answered = ~evidence.is_open[self._draws]
        n_rows = int(np.append(is_answered, False).argmin())
        sample = self._draws[:n_rows]

        firsts = knowledge.first_labels
        n_first = int(np.count_nonzero(np.isin(sample, evidence.points[firsts])))
        n_first = min(n_first, len(firsts))  # a class is new once, however many duplicates its first row has
        n_skipped = int(np.count_nonzero(np.isin(sample, evidence.pending)))
        n_new = min(n_rows, n_first + n_skipped)
        bound = 1.0
        if n_new < n_rows:
            from scipy.special import betaincinv

            bound = float(betaincinv(n_new + 1, n_rows - n_new, CONFIDENCE))
        return Audit(n_rows, n_new, bound, self._count_waiting(is_answered, n_rows))

    def _count_waiting(self, is_answered: np.ndarray, n_sampled: int) -> int:
        """The holes in the stretch after the sample where answers are far denser than in the table as a whole.

        A point counts at its first draw alone: one answer to a point of many copies is no sign of an audit.
        """
        cost_of_hole = np.clip(CHANCE_MARGIN * is_answered[self._is_first].mean(), LEAST_COST, 1)
        steps = np.where(is_answered, 1, -cost_of_hole) * self._is_first
        lead = np.cumsum(steps[n_sampled:])
        if lead.max(initial=0) < FEWEST_INTERRUPTED:
            return 0
        stretch = slice(n_sampled, n_sampled + lead.argmax())
        return len(np.unique(self._draws[stretch][~is_answered[stretch]]))


prepare = RandomAudit
