"""The questions that improve a detector most."""

from functools import partial

import numpy as np

from rarefind.detection.forest import Slants, class_cap, find_slants, forest_votes, grow_forest
from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies.protocol import PENDING, Evidence, Picker
from rarefind.neighbors.gaps import sq_dist_to_nearest

N_TREES = 64
SCREENING_TREES = 12
MOST_LABELS = 1500  # that a question's forest is grown on
SCREENED_POINTS, SCREENED_CELLS = 200_000, 8_000_000  # a larger pool shows each question a different part
SHORTLIST = 4000
CONTENDERS = 8  # for each question that is waiting for an answer


class Refine:
    """Ask about the edge of one class at a time, and most often about the classes with the fewest labels.

    A small forest is grown on the labels. The question is the row whose votes for the drawn class come nearest to a
    tie with its strongest rival. Plain uncertainty sampling spends its questions between the large classes instead.
    """

    def prepare(self, pool: Pool, seed: int) -> Picker:
        return partial(_pick, pool.robust, find_slants(pool.robust), seed)


def _pick(view: np.ndarray, slants: Slants, seed: int, evidence: Evidence) -> int:
    points, classes = evidence.labeled
    rng = np.random.default_rng([seed, len(evidence.points)])
    counts = np.bincount(classes)
    kept = rng.random(len(points)) * counts[classes] < max(20, class_cap(counts, MOST_LABELS))
    points, classes = points[kept], classes[kept]
    forest, _ = grow_forest(
        view[points],
        classes,
        weights=np.ones(len(points)),
        rates=np.where(counts[classes] == 1, 1, 0.8),
        groups=np.arange(len(points)),
        slants=slants,
        n_trees=N_TREES,
        seed=int(rng.integers(2**31)),
    )
    target = int(rng.choice(len(counts), p=1 / counts / (1 / counts).sum()))

    n_screened = max(SHORTLIST, min(SCREENED_POINTS, SCREENED_CELLS // (view.shape[1] + len(counts))))
    stride = -(-len(view) // n_screened)
    part = slice(rng.integers(stride), None, stride)
    candidates = np.arange(part.start, len(view), stride)
    is_open = evidence.is_open[part]
    if len(candidates) > 2 * SHORTLIST:
        first_trees = forest._replace(starts=forest.starts[: SCREENING_TREES + 1])
        votes = forest_votes(first_trees, view[part], len(counts))
        own = votes[:, target]
        promise = np.minimum(own, 2 * (SCREENING_TREES - own)) + rng.random(len(own), np.float32)
        promise += 0.5 * (np.einsum("ij,ij->i", votes, votes) < SCREENING_TREES**2 / 2)
        best = np.sort(np.argpartition(np.where(is_open, -promise, np.inf), SHORTLIST)[:SHORTLIST])
        candidates, is_open = candidates[best], is_open[best]
    if not len(candidates := candidates[is_open]):
        return int(evidence.is_open.argmax())

    doubt = _doubt(forest_votes(forest, view[candidates], len(counts)), target) + 1e-6 * rng.random(len(candidates))
    waiting = evidence.points[evidence.classes == PENDING]
    contenders = candidates[np.argsort(-doubt, kind="stable")[: 1 + min(CONTENDERS * len(waiting), 4 * CONTENDERS)]]
    if not len(waiting):
        return int(contenders[0])
    return int(contenders[sq_dist_to_nearest(view[contenders], view[waiting]).argmax()])


def _doubt(votes: np.ndarray, target: int) -> np.ndarray:
    """1 where the target class ties with its strongest rival. Doubt among the other classes breaks ties."""
    own = votes[:, target].copy()
    votes[:, target] = 0
    rival = votes.max(axis=1)
    return np.minimum(own, rival) / np.maximum(own, rival) + 1e-3 * (1 - np.maximum(own, rival) / N_TREES)
