"""The questions that improve a detector most: margin sampling (Scheffer et al., 2001), one class at a time.

A small forest is grown on the labels, and a class is drawn with a chance inverse to its count of labels. The question
is the row whose votes for that class come nearest to a tie with its strongest rival. Plain uncertainty sampling spends
its questions between the large classes instead.

From a few hundred labels on, one more changes little. Each question then grows only a part of the forest anew, and
takes the other parts from the questions before it. It also leaves out the latest label, so that its work can be done
while the user is still looking at that row.

In a table with a text or an embedding, class centroids take the forest's place whenever they name more of the labelled
rows rightly, each row left out in turn.
"""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from rarefind.detection.blocks import block_numbers
from rarefind.detection.centroids import Sphere, held_out_cosines, refined
from rarefind.detection.trees import Directions, Trees, forest_votes, grow_trees, oblique_directions
from rarefind.discovery.goals.protocol import Request, Setting, one_by_one
from rarefind.discovery.knowledge import Knowledge
from rarefind.discovery.strategies.protocol import Evidence
from rarefind.learning.sampling import sampling_rates
from rarefind.neighbors.gaps import sq_dist_to_nearest

# The sizes keep a question within about a tenth of a second.
N_TREES = 64
SCREENING_TREES = 12  # vote on a large pool first, to pick the SHORTLIST that all trees vote on
SHORTLIST = 4000
SCREENED_POINTS = 200_000  # a larger pool shows each question a different part
SCREENED_CELLS = 8_000_000
MOST_LABELS = 1500  # that a question's forest is grown on
FEWEST_OF_A_CLASS = 20  # that are kept, however many classes there are
N_PARTS = 8
PARTS_FROM = 200  # labels; with fewer, a whole forest grows in a fiftieth of a second
BAG_SHARE = 0.8  # as in the detector's forest
# In a batch, the row is the farthest from those waiting for an answer, among this many of the most doubtful for each.
CONTENDERS = 8
MOST_CONTENDERS = 32
CENTROID_CELLS = 2_500_000  # of the candidates that refine the centroids and are judged by them
CENTROID_STEPS = 2
BLOCK_TREES = 20  # in a table with a block of features, where a tree takes longer to grow


class Screening(NamedTuple):
    """The class that a question is about, and how much some points promise for it by the first trees' votes."""

    target: int
    points: np.ndarray
    promise: np.ndarray | None  # None if the points are so few that all are worth every tree's vote

    def shortlist(self, is_open: np.ndarray) -> np.ndarray:
        is_candidate = is_open[self.points]
        if self.promise is None:
            return self.points[is_candidate]
        best = np.sort(np.argpartition(np.where(is_candidate, -self.promise, np.inf), SHORTLIST)[:SHORTLIST])
        return self.points[best][is_candidate[best]]


class Refine:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._view = setting.pool.robust
        self._points = np.flatnonzero(setting.pool.counts)
        self._part = lru_cache(maxsize=2 * N_PARTS)(self._grow_part)
        self._rolled = lru_cache(maxsize=1)(self._roll)

    def ask(self, knowledge: Knowledge, request: Request) -> np.ndarray:
        has_boundary = len(knowledge.evidence.names) > 1
        if not has_boundary and knowledge.pool.has_earlier:
            return self._setting.goal("discover").ask(knowledge, request)
        pick = self._pick if has_boundary else self._setting.find_new_class
        return one_by_one(pick, knowledge, request.n_rows)

    def look_ahead(self, knowledge: Knowledge) -> None:
        evidence = knowledge.evidence
        labeled = _as_pairs(evidence)
        if self._can_roll(labeled):
            self._rolled(labeled.tobytes(), len(evidence.points) + 1)

    @cached_property
    def _directions(self) -> Directions:
        return oblique_directions(self._view, self._blocks)

    @cached_property
    def _blocks(self) -> np.ndarray:
        return block_numbers(self._setting.pool.features)

    @cached_property
    def _sphere(self) -> Sphere | None:
        """None for a table with no block of features."""
        if self._blocks.max() + 1 == len(self._blocks):
            return None
        return Sphere.around(self._view[self._setting.pool.sample[0]])

    def _pick(self, evidence: Evidence) -> int:
        rng = np.random.default_rng([self._setting.seed, len(evidence.points)])
        n_classes = len(evidence.names)
        before_latest = _as_pairs(evidence)[:-1]
        if self._can_roll(before_latest):
            forest, screening = self._rolled(before_latest.tobytes(), len(evidence.points))
        else:
            points, classes = _thinned(*evidence.labeled, rng)
            forest, unseen = self._grow(points, classes, N_TREES if self._sphere is None else BLOCK_TREES, rng)
            screening = self._screen(forest, evidence.labeled[1], rng)
        target = screening.target
        candidates = screening.shortlist(evidence.is_open)
        if not len(candidates):
            return int(evidence.is_open.argmax())

        votes = forest_votes(forest, self._view[candidates], n_classes)
        if self._sphere is not None:
            held_out = forest_votes(forest, self._view[points], n_classes, unseen)
            labeled = self._sphere.points(self._view[points])
            if _suits_centroids(labeled, classes, held_out):
                n_kept = max(MOST_CONTENDERS, CENTROID_CELLS // self._view.shape[1])
                candidates = candidates[np.argsort(-votes[:, target], kind="stable")[:n_kept]]
                votes = _centroid_votes(labeled, classes, self._sphere.points(self._view[candidates]), n_classes)
        doubt = _doubt(votes, target) + 1e-6 * rng.random(len(candidates))  # the noise breaks ties
        by_doubt = candidates[np.argsort(-doubt, kind="stable")]
        waiting = evidence.pending
        if not len(waiting):
            return int(by_doubt[0])
        contenders = by_doubt[: 1 + min(CONTENDERS * len(waiting), MOST_CONTENDERS)]
        sq_gaps = sq_dist_to_nearest(self._view[contenders], self._view[waiting])
        return int(contenders[sq_gaps.argmax()])

    def _can_roll(self, labeled: np.ndarray) -> bool:
        return self._sphere is None and len(labeled) >= PARTS_FROM and bool(labeled[:, 1].any())

    def _roll(self, labeled: bytes, n_answers: int) -> tuple[Trees, Screening]:
        pairs = np.frombuffer(labeled, np.intp).reshape(-1, 2)
        forest = self._rolling_forest(pairs)
        rng = np.random.default_rng([self._setting.seed, n_answers])
        return forest, self._screen(forest, pairs[:, 1], rng)

    def _rolling_forest(self, labeled: np.ndarray) -> Trees:
        """Each part is grown on one label fewer than the part before it, so all but the first are usually cached."""
        parts = [self._part(labeled[: len(labeled) - age].tobytes()) for age in range(N_PARTS)]
        starts, links, planes = zip(*parts, strict=True)
        sizes = np.concatenate([[0], *map(np.diff, starts)])
        return Trees(np.cumsum(sizes), np.concatenate(links), np.concatenate(planes))

    def _grow_part(self, labeled: bytes) -> Trees:
        points, classes = np.frombuffer(labeled, np.intp).reshape(-1, 2).T
        rng = np.random.default_rng([self._setting.seed, len(points), N_PARTS])
        trees, _ = self._grow(*_thinned(points, classes, rng), N_TREES // N_PARTS, rng)
        return trees

    def _grow(
        self, points: np.ndarray, classes: np.ndarray, n_trees: int, rng: np.random.Generator
    ) -> tuple[Trees, np.ndarray]:
        return grow_trees(
            self._view[points],
            classes,
            weights=np.ones(len(points)),
            rates=np.where(np.bincount(classes)[classes] == 1, 1, BAG_SHARE),
            groups=np.arange(len(points)),
            directions=self._directions,
            n_trees=n_trees,
            seed=int(rng.integers(2**31)),
        )

    def _screen(self, forest: Trees, classes: np.ndarray, rng: np.random.Generator) -> Screening:
        counts = np.bincount(classes)
        n_classes = len(counts)
        target = int(rng.choice(n_classes, p=1 / counts / (1 / counts).sum()))
        n_features = self._view.shape[1]
        n_screened = max(SHORTLIST, min(SCREENED_POINTS, SCREENED_CELLS // (n_features + n_classes)))
        stride = math.ceil(len(self._points) / n_screened)
        candidates = self._points[rng.integers(stride) :: stride]
        if len(candidates) <= 2 * SHORTLIST:
            return Screening(target, candidates, None)

        first_trees = forest._replace(starts=forest.starts[: SCREENING_TREES + 1])
        votes = forest_votes(first_trees, self._view.take(candidates, axis=0), n_classes)
        own = votes[:, target]
        promise = np.minimum(own, 2 * (SCREENING_TREES - own))  # highest at two thirds of the votes
        promise += rng.random(len(own), np.float32)
        is_divided = np.einsum("ij,ij->i", votes, votes) < SCREENING_TREES**2 / 2
        promise[is_divided] += 0.5
        return Screening(target, candidates, promise)


def _as_pairs(evidence: Evidence) -> np.ndarray:
    """Each labelled point beside its class. The bytes of these are a key for the caches."""
    return np.column_stack(evidence.labeled).astype(np.intp)


def _thinned(points: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The labelled points to learn from, and their classes."""
    is_kept = rng.random(len(points)) < sampling_rates(classes, MOST_LABELS, fewest=FEWEST_OF_A_CLASS)
    return points[is_kept], classes[is_kept]


def _suits_centroids(labeled: np.ndarray, classes: np.ndarray, held_out_votes: np.ndarray) -> bool:
    """Whether they name as many of the labelled points rightly as the forest, in the classes that have several."""
    memberships = np.eye(held_out_votes.shape[1], dtype=np.float32)[classes]
    cosines = held_out_cosines(labeled, memberships, np.ones(len(classes), bool))
    is_fair = held_out_votes.any(axis=1)
    n_by_centroids = np.count_nonzero(is_fair & (cosines.argmax(axis=1) == classes))
    n_by_forest = np.count_nonzero(is_fair & (held_out_votes.argmax(axis=1) == classes))
    return bool(n_by_centroids >= n_by_forest)


def _centroid_votes(labeled: np.ndarray, classes: np.ndarray, candidates: np.ndarray, n_classes: int) -> np.ndarray:
    """Each candidate's probability of each class, on the scale of the trees' votes."""
    points = np.vstack([labeled, candidates])
    is_labeled = np.arange(len(points)) < len(labeled)
    memberships = np.zeros((len(points), n_classes), np.float32)
    memberships[np.arange(len(classes)), classes] = 1
    return N_TREES * refined(points, memberships, is_labeled, CENTROID_STEPS)[len(labeled) :]


def _doubt(votes: np.ndarray, target: int) -> np.ndarray:
    """1 where the target class ties with its strongest rival. Doubt among the other classes breaks ties."""
    own = votes[:, target].copy()
    votes[:, target] = 0
    rival = votes.max(axis=1)
    winner = np.maximum(own, rival)
    return np.minimum(own, rival) / winner + 1e-3 * (1 - winner / N_TREES)


prepare = Refine
