"""How unlike every known class a row is: far from the known rows, and dividing the trees.

Novelty adds the distance to the nearest of some training rows, the landmarks, to the entropy of the forest's votes.
Distance alone misses a new kind that lies between two known ones, and entropy alone one that lies far beyond them.
Where a member measures how strange a row is to every class, that takes the place of the entropy.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.detection.arrays import Arrays, checked
from rarefind.detection.blocks import block_means
from rarefind.detection.members.forest import Forest
from rarefind.detection.rows import TrainingRows
from rarefind.detection.stack import Verdict
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.kinds.category import Category
from rarefind.learning.sampling import sampling_rates
from rarefind.neighbors.duplicates import distinct_rows
from rarefind.neighbors.exact import nearest_neighbors

N_LANDMARKS = 768  # scoring takes time in proportion to them
SCALING_ROWS = 8000  # 80 of these lie above the limit, which is enough to place it
UNKNOWN_RATE = 0.01  # of the rows of the training table: few enough for a person to look through
FAR = 1.25  # times the distance that so few exceed: past it a row is unknown, however sure the trees are
LEAST_SPREAD = 0.3  # keeps a rare indicator from being stretched without limit
LEAST_IMPORTANCE = 0.2  # an unseen kind may differ in a column that no tree has needed
LEAST_DOUBT_SPREAD = 0.2  # in nats; where the trees nearly always agree, a little doubt must not outweigh distance
NATS_PER_STRANGENESS = 2.0  # gives it about the spread of an entropy
# In a table of few distinct rows every distance is zero. These keep a slight change there from being unknown.
LEAST_DISTANCE_SPREAD = 0.05
LEAST_REACH = 0.5
STEADY = 0.97  # of a column's steps from row to row go one way, if it counts time or rows
FEWEST_STEPS = 20  # chance sends that many one way in two of a million columns
LARGEST = 1e9  # of a stored number, so that squared distances stay finite


class Scales(NamedTuple):
    """Novelty is the larger of a sum of the first two, and the last."""

    distance: float
    doubt: float
    distance_alone: float


class Landmarks(NamedTuple):
    gains: np.ndarray  # (n_features,) from the robust view to the space of `points`
    points: np.ndarray  # training rows
    scales: Scales

    def offsets(self, view: np.ndarray) -> np.ndarray:
        """From the nearest landmark to each row."""
        points = view * self.gains
        nearest, _ = nearest_neighbors(self.points, 1, points)
        return points - self.points[nearest.ravel()]

    def novelty(self, offsets: np.ndarray, verdict: Verdict) -> np.ndarray:
        """Above 1 for an unknown row. The search's own distances would round differently for a row alone."""
        distance = np.sqrt(np.einsum("ij,ij->i", offsets, offsets)).astype(np.float64)
        together = self.scales.distance * distance + self.scales.doubt * _doubt(verdict).astype(np.float64)
        return np.maximum(together, self.scales.distance_alone * distance)

    def to_arrays(self) -> Arrays:
        return {"gains": self.gains, "points": self.points, "scales": np.array(self.scales, np.float64)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int) -> "Landmarks":
        gains = checked(arrays, "gains", np.float32, n_features)
        points = checked(arrays, "points", np.float32, max(1, len(arrays["points"])), n_features)
        scales = checked(arrays, "scales", np.float64, len(Scales._fields))
        if scales.min() <= 0 or max(np.abs(array).max() for array in (gains, points, scales)) > LARGEST:
            raise ValueError("a landmark is out of range")
        return cls(gains, points, Scales(*scales.tolist()))


def passing_features(encoder: Encoder, in_order: pl.DataFrame) -> np.ndarray:
    """The features that time alone takes to new values: steady ones, and those of ids such as a customer's."""
    ids = {column.name for column in encoder.columns_ if isinstance(column, Category) and column.is_recurring_id}
    is_of_id = np.array([feature.column in ids and feature.kind != "gap" for feature in encoder.features_])
    return is_of_id | _steady_features(encoder.transform(in_order))


def _steady_features(in_order: np.ndarray) -> np.ndarray:
    """Whether each feature rises or falls with the row number, given some rows with none left out between them."""
    steps = np.sign(np.diff(in_order, axis=0))
    n_steps = np.abs(steps).sum(axis=0)
    n_net = np.abs(steps.sum(axis=0))
    return (n_steps >= FEWEST_STEPS) & (n_net > (2 * STEADY - 1) * n_steps)


def fit_landmarks(
    rows: TrainingRows,
    held_out: Verdict,
    forest: Forest,
    *,
    blocks: np.ndarray,
    is_passing: np.ndarray,
    rng: np.random.Generator,
) -> Landmarks:
    """Keep some rows of each class, and scale novelty so that it passes 1 on few of the weighted rows.

    Passing features are left out: later rows leave their range, and are no stranger for it. The features of a block
    all get one gain, which keeps the angles between embeddings.
    """
    strata = _strata(rows, forest.is_interest, rng)
    stratum_rows = SCALING_ROWS / np.count_nonzero(forest.is_interest)
    rates = np.minimum(1, stratum_rows / np.bincount(strata)[strata])
    kept = rng.random(len(rates)) < rates
    view = rows.view[kept]
    gains = block_means(feature_gains(view, forest.importance, is_passing), blocks)
    points = view * gains

    drawn = np.flatnonzero(rng.random(len(view)) < sampling_rates(strata[kept], N_LANDMARKS))
    first, _, n_copies = distinct_rows(points[drawn])
    chosen = drawn[first]
    sq_dist = nearest_neighbors(points[chosen], 1, points)[1].ravel()
    if len(chosen) > 1:  # a landmark is measured from the others
        sq_dist_to_others = nearest_neighbors(points[chosen], 1)[1].ravel()
        sq_dist[chosen] = np.where(n_copies > 1, 0, sq_dist_to_others)
    scales = _fit_scales(np.sqrt(sq_dist), _doubt(held_out)[kept], (rows.weights / rates)[kept])
    return Landmarks(gains, points[chosen], scales)


def _strata(rows: TrainingRows, is_interest: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A stratum for each class. The bulk of the table gets as many as there are classes of interest."""
    is_bulk = ~is_interest[rows.codes]
    if not rows.is_labeled.all():
        is_bulk &= ~rows.is_labeled
    bulk_strata = len(is_interest) + rng.integers(np.count_nonzero(is_interest), size=len(is_bulk))
    return np.where(is_bulk, bulk_strata, rows.codes)


def feature_gains(view: np.ndarray, importance: np.ndarray, is_passing: np.ndarray) -> np.ndarray:
    """What each feature is multiplied by in a distance: more for its importance, and less for its spread."""
    is_used = ~is_passing | is_passing.all()
    importance = np.where(is_used, importance, 0)
    relative = importance / max(importance.mean(), 1e-9)
    gains = np.sqrt(relative + LEAST_IMPORTANCE) / np.maximum(view.std(axis=0), LEAST_SPREAD)
    return np.where(is_used, gains, 0).astype(np.float32)


def _fit_scales(distance: np.ndarray, doubt: np.ndarray, weights: np.ndarray) -> Scales:
    per_distance = 1 / max(_spread(distance, weights), LEAST_DISTANCE_SPREAD)
    per_doubt = 1 / max(_spread(doubt, weights), LEAST_DOUBT_SPREAD)
    sums = per_distance * distance + per_doubt * doubt
    limit, reach = np.quantile([sums, distance], 1 - UNKNOWN_RATE, axis=1, weights=weights, method="inverted_cdf")
    limit = max(limit, 1.0)
    return Scales(float(per_distance / limit), float(per_doubt / limit), float(1 / max(FAR * reach, LEAST_REACH)))


def _spread(values: np.ndarray, weights: np.ndarray) -> float:
    mean = np.average(values, weights=weights)
    return np.sqrt(np.average((values - mean) ** 2, weights=weights))


def _doubt(verdict: Verdict) -> np.ndarray:
    """In nats, the entropy of the classes' shares; or else what the leading member measures, on a like scale."""
    if verdict.strangeness is not None:
        return NATS_PER_STRANGENESS * verdict.strangeness
    return -np.einsum("ij,ij->i", verdict.shares, np.log(np.maximum(verdict.shares, 1e-9)))
