"""The default strategy: two learned searches, for classes that stand apart and for classes that hide, take turns.

Neither search ever stops, so a table that misleads one of them costs a bounded factor. The constants of the schedule
were set on generated tables and on the design tables that docs/benchmarks.md names. A text column gets
a further search of its own (`turns.py`).
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rarefind.compute.blas import serial_blas
from rarefind.discovery.pool import Pool
from rarefind.discovery.ranking.cache import cached_shortlist
from rarefind.discovery.ranking.experts import shipped
from rarefind.discovery.ranking.neighborhoods import REVERSE
from rarefind.discovery.ranking.novelty import Novelty
from rarefind.discovery.ranking.shortlist import Shortlist
from rarefind.discovery.strategies.protocol import PENDING, Evidence, Picker
from rarefind.discovery.strategies.turns import GOLDEN_STEP, Turns

BULK_SHARE = 0.1  # of the rows: a point with this many duplicates is asked at once, however plain it looks
# The far tail of a large table is mostly of its largest class, and a class of one row in a hundred is better met in an
# even sample. So up to this many answers, by when such classes are known, every second question keeps to the sample.
SAMPLED_ANSWERS = 100
PATIENCE = 20  # answers, after which the hidden search gets half of the questions
CLEAR_PATIENCE = 1  # in its place, while a group in plain sight has no answer
DOUBT = 4  # times the patience, for each class that was found standing apart
MOST_DOUBTS = 3
CLEAR_JUMP = 3  # a `jump_most` that most planted groups pass, and few of the chance clumps in real tables
MOST_CLEAR_GROUPS = 5  # more are the texture of the table
OUT_OF_REACH = 1000  # more than any score


@dataclass(frozen=True)
class Auto:
    """Ask about the candidate that is most likely to be of a class not seen yet."""

    cache: Path | None = None

    def prepare(self, pool: Pool, seed: int) -> Picker:
        if pool.text_columns:
            return Turns(pool, self._prepare_without_text).pick
        return self._prepare_without_text(pool)

    def _prepare_without_text(self, pool: Pool) -> Picker:
        with serial_blas():
            return Search(pool, cached_shortlist(pool, self.cache)).pick


def hidden_share(*, n_answers: int, n_found_apart: int, has_clear_group: bool) -> float:
    """The share of the questions for hidden groups. Each class that was found standing apart speaks against them."""
    patience = CLEAR_PATIENCE if has_clear_group else PATIENCE
    patience *= DOUBT ** min(n_found_apart, MOST_DOUBTS)
    return n_answers / (n_answers + patience)


class Search:
    def __init__(self, pool: Pool, shortlist: Shortlist) -> None:
        self._pool = pool
        self._shortlist = shortlist
        self.novelty = Novelty(pool, shortlist)
        # The first answer should name the bulk of the table, which every later row is then compared with.
        sq_radii = np.square(pool.compact[shortlist.points] - shortlist.center).sum(axis=1)
        self.central = int(shortlist.points[sq_radii.argmin()])
        self._bulk = np.flatnonzero(pool.counts >= max(BULK_SHARE * pool.n_rows, 2))
        fixed = self.novelty.fixed
        self._is_dense = fixed["sparser_than_around"] <= 0
        is_peak = fixed["rank_of_denser"] > np.log(REVERSE)
        self._is_clear = self._is_dense & is_peak & (fixed["jump_most"] > CLEAR_JUMP)
        if np.count_nonzero(self._is_clear) > MOST_CLEAR_GROUPS:
            self._is_clear[:] = False

    def pick(self, evidence: Evidence) -> int:
        if not len(evidence.points):
            return self.central
        open_bulk = self._bulk[evidence.is_open[self._bulk]]
        if len(open_bulk):
            return int(open_bulk[0])
        is_open = evidence.is_open[self._shortlist.points]
        if not is_open.any():
            return evidence.best(self._pool.coverage(evidence.points))
        scores = np.where(is_open, self.scores(evidence), -np.inf)
        return int(self._shortlist.points[scores.argmax()])

    def scores(self, evidence: Evidence) -> np.ndarray:
        with serial_blas():
            if self.is_hidden_turn(evidence):
                return self._hidden_scores(evidence)
            return self._apart_scores(evidence)

    def is_hidden_turn(self, evidence: Evidence) -> bool:
        codes, firsts = np.unique(evidence.classes, return_index=True)
        finds = np.sort(firsts[codes != PENDING])[1:]  # the first class is no find
        positions, is_listed = self._shortlist.find(evidence.points[finds])
        was_hidden = is_listed & self._is_dense[positions]
        n_answers = len(evidence.points)
        share = hidden_share(
            n_answers=n_answers,
            n_found_apart=int(np.count_nonzero(~was_hidden)),
            has_clear_group=bool(np.any(self._is_clear & ~self.novelty.is_beside(evidence.points))),
        )
        return n_answers * GOLDEN_STEP % 1 < share

    def _apart_scores(self, evidence: Evidence) -> np.ndarray:
        scores = shipped("apart").score(self.novelty.by_answers(evidence))
        n_answers = len(evidence.points)
        if n_answers < SAMPLED_ANSWERS and n_answers % 2 == 0:
            return _only(self._shortlist.is_typical, scores)
        return scores

    def _hidden_scores(self, evidence: Evidence) -> np.ndarray:
        """Rows that are sparser than their surroundings come last, as do those of a group that has its label."""
        # An answer of the commonest class may be a stray row inside the group, and so names nothing.
        commonest = np.bincount(evidence.labeled[1], minlength=1).argmax()
        is_named = self.novelty.is_beside(evidence.points[evidence.classes != commonest])
        scores = shipped("hidden").score(self.novelty.for_hidden(evidence))
        return _only(self._is_dense & ~is_named, scores)


def _only(is_allowed: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The other candidates come after all allowed ones."""
    return np.where(is_allowed, scores, scores - np.float64(OUT_OF_REACH))
