"""A random audit, which bounds the share of rows in classes not seen yet."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from rarefind.discovery.pool import Pool
from rarefind.learning.answers import Answers

CONFIDENCE = 0.95
MAX_DRAWS = 100_000


class Audit(NamedTuple):
    """With 95% confidence, at most `unseen_share_bound` of the rows are in classes not seen yet.

    It rests on `n_rows` random rows, of which `n_new` were the first of their class or were skipped.
    """

    n_rows: int
    n_new: int
    unseen_share_bound: float


class RandomAudit:
    """Rows in a fixed random order. The sample is the stretch at its start in which every row has an answer.

    The unseen share only falls as classes are found, so each draw was new with at least today's chance, and the
    Clopper–Pearson bound on the count of new draws holds for today's share.
    """

    def __init__(self, pool: Pool, seed: int) -> None:
        self._pool = pool
        rng = np.random.default_rng([seed, MAX_DRAWS])  # a stream that no strategy draws from
        self._rows = rng.choice(pool.n_rows, min(pool.n_rows, MAX_DRAWS), replace=False)
        self._points = pool.point_of[self._rows]

    def _is_answered(self, answers: Answers) -> np.ndarray:
        return np.isin(self._points, self._pool.point_of[[*answers.labels, *answers.skipped]])

    def next_rows(self, answers: Answers, n: int) -> np.ndarray:
        def unlike_rows() -> Iterator[int]:
            seen = set()
            for draw in np.flatnonzero(~self._is_answered(answers)):
                if self._points[draw] not in seen:
                    seen.add(self._points[draw])
                    yield self._rows[draw]

        return np.fromiter(islice(unlike_rows(), n), np.intp)

    def result(self, answers: Answers) -> Audit:
        from scipy.special import betaincinv

        n_rows = int(np.append(self._is_answered(answers), False).argmin())
        first_rows = {label: row for row, label in reversed(answers.labels.items())}
        n_new = int(np.isin(self._points[:n_rows], self._pool.point_of[[*first_rows.values()]]).sum())
        n_unknown = int(np.isin(self._points[:n_rows], self._pool.point_of[[*answers.skipped]]).sum())
        # A class is new once, however many duplicates its first row has.
        n_new = min(n_rows, n_unknown + min(n_new, len(first_rows)))
        bound = 1.0 if n_new == n_rows else float(betaincinv(n_new + 1, n_rows - n_new, CONFIDENCE))
        return Audit(n_rows, n_new, bound)
