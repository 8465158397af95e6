"""The questions that improve a detector most: margin sampling (Scheffer et al., 2001), one class at a time.

A small forest is grown on the labels, and a class is drawn with a chance inverse to its count of labels. The question
is the row whose votes for that class come nearest to a tie with its strongest rival. Plain uncertainty sampling spends
its questions between the large classes instead.
"""

import math
from functools import cached_property

import numpy as np

from rarefind.detection.trees import Directions, Trees, forest_votes, grow_trees, oblique_directions
from rarefind.discovery.goals.protocol import Request, Setting, one_by_one
from rarefind.discovery.knowledge import Knowledge
from rarefind.discovery.strategies.protocol import Evidence
from rarefind.learning.sampling import class_cap
from rarefind.neighbors.gaps import sq_dist_to_nearest

# The sizes keep a question within about a tenth of a second.
N_TREES = 64
SCREENING_TREES = 12  # vote on a large pool first, to pick the SHORTLIST that all trees vote on
SHORTLIST = 4000
SCREENED_POINTS = 200_000  # a larger pool shows each question a different part
SCREENED_CELLS = 8_000_000
MOST_LABELS = 1500  # that a question's forest is grown on
FEWEST_OF_A_CLASS = 20  # that are kept, however many classes there are
BAG_SHARE = 0.8  # as in the detector's forest
# In a batch, the row is the farthest from those waiting for an answer, among this many of the most doubtful for each.
CONTENDERS = 8
MOST_CONTENDERS = 32


class Refine:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._view = setting.pool.robust

    def ask(self, knowledge: Knowledge, request: Request) -> np.ndarray:
        has_boundary = len(knowledge.evidence.names) > 1
        pick = self._pick if has_boundary else self._setting.find_new_class
        return one_by_one(pick, knowledge, request.n_rows)

    @cached_property
    def _directions(self) -> Directions:
        return oblique_directions(self._view)

    def _pick(self, evidence: Evidence) -> int:
        rng = np.random.default_rng([self._setting.seed, len(evidence.points)])
        counts = np.bincount(evidence.labeled[1])
        forest = self._grow(evidence, counts, rng)
        target = int(rng.choice(len(counts), p=1 / counts / (1 / counts).sum()))
        candidates = self._screen(evidence, forest, target, rng)
        if not len(candidates):
            return int(evidence.is_open.argmax())

        votes = forest_votes(forest, self._view[candidates], len(counts))
        doubt = _doubt(votes, target) + 1e-6 * rng.random(len(candidates))  # the noise breaks ties
        by_doubt = candidates[np.argsort(-doubt, kind="stable")]
        waiting = evidence.pending
        if not len(waiting):
            return int(by_doubt[0])
        contenders = by_doubt[: 1 + min(CONTENDERS * len(waiting), MOST_CONTENDERS)]
        sq_gaps = sq_dist_to_nearest(self._view[contenders], self._view[waiting])
        return int(contenders[sq_gaps.argmax()])

    def _grow(self, evidence: Evidence, counts: np.ndarray, rng: np.random.Generator) -> Trees:
        points, classes = evidence.labeled
        cap = max(FEWEST_OF_A_CLASS, class_cap(counts, MOST_LABELS))
        is_kept = rng.random(len(points)) * counts[classes] < cap
        points = points[is_kept]
        classes = classes[is_kept]
        forest, _ = grow_trees(
            self._view[points],
            classes,
            weights=np.ones(len(points)),
            rates=np.where(counts[classes] == 1, 1, BAG_SHARE),
            groups=np.arange(len(points)),
            directions=self._directions,
            n_trees=N_TREES,
            seed=int(rng.integers(2**31)),
        )
        return forest

    def _screen(self, evidence: Evidence, forest: Trees, target: int, rng: np.random.Generator) -> np.ndarray:
        """The open points that are worth all trees' votes."""
        n_points, n_features = self._view.shape
        n_classes = len(evidence.names)
        n_screened = max(SHORTLIST, min(SCREENED_POINTS, SCREENED_CELLS // (n_features + n_classes)))
        stride = math.ceil(n_points / n_screened)
        part = slice(rng.integers(stride), None, stride)
        candidates = np.arange(part.start, n_points, stride)
        is_open = evidence.is_open[part]
        if len(candidates) <= 2 * SHORTLIST:
            return candidates[is_open]

        first_trees = forest._replace(starts=forest.starts[: SCREENING_TREES + 1])
        votes = forest_votes(first_trees, self._view[part], n_classes)
        own = votes[:, target]
        promise = np.minimum(own, 2 * (SCREENING_TREES - own))  # highest at two thirds of the votes
        promise += rng.random(len(own), np.float32)
        is_divided = np.einsum("ij,ij->i", votes, votes) < SCREENING_TREES**2 / 2
        promise[is_divided] += 0.5
        best = np.sort(np.argpartition(np.where(is_open, -promise, np.inf), SHORTLIST)[:SHORTLIST])
        return candidates[best][is_open[best]]


def _doubt(votes: np.ndarray, target: int) -> np.ndarray:
    """1 where the target class ties with its strongest rival. Doubt among the other classes breaks ties."""
    own = votes[:, target].copy()
    votes[:, target] = 0
    rival = votes.max(axis=1)
    winner = np.maximum(own, rival)
    return np.minimum(own, rival) / winner + 1e-3 * (1 - winner / N_TREES)


prepare = Refine
