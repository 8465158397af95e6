"""The default search in a later batch. Three ways of choosing a row take turns.

Most questions go to the row that looks newest (`newness.py`) and is far from every answer. A group that is plainly
denser than the earlier rows were there gets turns of its own, since it may lie deep inside a known class. The usual
search gets the rest: it finds the classes that the earlier rows have too, and that nobody has come upon.

The constants were set by hand on the design tables that docs/benchmarks.md names, and on generated ones.
"""

from functools import lru_cache

import numpy as np

from rarefind.compute.blas import serial_blas
from rarefind.compute.progress import task
from rarefind.discovery.coverage import Coverage
from rarefind.discovery.knowledge import Knowledge
from rarefind.discovery.newness import Newness, newness
from rarefind.discovery.pool import Pool
from rarefind.discovery.ranking.algebra import TINY
from rarefind.discovery.strategies.auto import OUT_OF_REACH
from rarefind.discovery.strategies.protocol import Evidence, Picker
from rarefind.learning.labels import Label
from rarefind.neighbors.gaps import sq_dist_to_nearest

GAP_POWER = 0.9  # of the squared distance to the nearest answer
CROWDING = 1.4  # off a row's score for each of the batch's answers that is nearer to it than any earlier row is
MOST_RECENT = 64  # answers that count towards that
USUAL_EVERY = 4  # questions
FEW_LABELS = 30  # with fewer earlier answers, most classes are still to be found, and every second question is usual
DENSE_TURNS = (1, 2)  # of each four, from 0
FLOOD_SHARE = 0.25  # of the questions at most, after the first, go to the parts of the batch that have flooded
STRIKING = 5.0  # in `Newness.surges`; among some thousand rows that have not changed, the largest is about 3


class Later:
    """`usual` is the search of the whole pool."""

    def __init__(self, pool: Pool, usual: Picker, seed: int) -> None:
        self._pool = pool
        self._usual = usual
        self._seed = seed
        self._candidates = lru_cache(maxsize=1)(self._prepare)

    def pick(self, knowledge: Knowledge, evidence: Evidence) -> int:
        """`evidence` is the knowledge's, with any rows that wait for an answer."""
        is_earlier = ~self._pool.is_in_batch(np.array(knowledge.answered_rows, np.intp))
        asked = np.delete(evidence.points, np.flatnonzero(is_earlier))
        candidates = self._candidates(tuple(knowledge.earlier_labels.items()))
        usual_every = 2 if np.count_nonzero(is_earlier) < FEW_LABELS else USUAL_EVERY
        is_usual_turn = len(asked) % usual_every == usual_every - 1
        is_open = evidence.is_open[candidates.found.points]
        if is_usual_turn or not is_open.any():
            return self._usual(evidence)
        scores = candidates.scores(evidence.points, asked)
        return int(candidates.found.points[np.where(is_open, scores, -np.inf).argmax()])

    def _prepare(self, labels: tuple[tuple[int, Label], ...]) -> "_Candidates":
        """It depends on the earlier labels alone, so the batch's answers never bring this work back."""
        code_of: dict[Label, int] = {}
        points = self._pool.point_of[np.array([row for row, _ in labels], np.intp)]
        classes = np.array([code_of.setdefault(label, len(code_of)) for _, label in labels], np.intp)
        with task("Comparing the batch with the earlier rows"), serial_blas():
            return _Candidates(self._pool, newness(self._pool, points, classes, self._seed))


class _Candidates:
    def __init__(self, pool: Pool, found: Newness) -> None:
        self.found = found
        self._pool = pool
        self._coverage = Coverage(self._sq_gaps)
        self._claimed_by = lru_cache(maxsize=2 * MOST_RECENT)(self._is_nearer_than_earlier)

    def scores(self, answered: np.ndarray, asked: np.ndarray) -> np.ndarray:
        """`asked` are the answered points of the batch."""
        found = self.found
        if not len(answered):  # the first answer should name the bulk
            return -np.square(found.rows - np.median(found.rows, axis=0)).sum(axis=1)
        n_claims = np.zeros(len(found.points))
        for point in asked[-MOST_RECENT:].tolist():
            n_claims += self._claimed_by(point)
        sq_gaps = self._coverage(answered)
        is_unanswered = (n_claims == 0) & (sq_gaps >= found.sq_dist / 2)  # the half allows for rounding
        n_flooded = np.count_nonzero(np.isin(asked, found.points[found.is_flooded]))
        is_barred = found.is_flooded & (n_flooded > FLOOD_SHARE * len(asked))
        is_striking = is_unanswered & ~is_barred & (found.surges > STRIKING)
        if len(asked) % USUAL_EVERY in DENSE_TURNS and is_striking.any():
            return np.where(is_striking, found.surges, 0)
        scores = found.scores + GAP_POWER * np.log(sq_gaps + TINY) - CROWDING * n_claims
        return np.where(is_barred, scores - OUT_OF_REACH, scores)

    def _is_nearer_than_earlier(self, point: int) -> np.ndarray:
        return self._sq_gaps(np.array([point])) < self.found.sq_dist

    def _sq_gaps(self, points: np.ndarray) -> np.ndarray:
        view = self.found.view
        is_later = self._pool.counts[points, None] > 0
        return sq_dist_to_nearest(self.found.rows, np.where(is_later, view.later(points), view.earlier(points)))
