"""A member for wide tables that tells all classes apart with one linear function for each.

Trees look at few features at a time, and the other regressions at 96. In a text or an embedding the evidence is spread
thinly over hundreds. Each class's function joins two that are fitted on the unit sphere: the cosine with its centroid
(`detection.centroids`), which needs few labels, and a ridge regression, which also fits a class of several clusters.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from rarefind.compute.blas import serial_blas
from rarefind.detection.arrays import Arrays, checked
from rarefind.detection.centroids import SHARPNESS, TINY, Sphere, centroids, refined
from rarefind.detection.choice import class_shares, fit_choice, log_odds
from rarefind.detection.members.protocol import N_FOLDS, Opinion, Task
from rarefind.detection.members.regression import MOST_FEATURES
from rarefind.detection.rows import TrainingRows
from rarefind.learning.folds import deal_folds
from rarefind.learning.sampling import sampling_rates

# These were chosen on intents of the BANKING77 corpus, as hashed n-grams and as sentence embeddings.
RIDGE = 1.0
POOL_ROW_WEIGHT = 0.3  # in the regression
USUAL_WEIGHTS = (0.8, 0.2)  # of the centroids and the regression, before held-out rows say more
RIDGE_SHARPNESS = 10.0  # log odds for a unit of the regression
RIVAL_SHARE = 0.5  # of the second class's cosine, which is taken from the first's: a row between two is strange too

# These bound the time of a fit.
MOST_LABELS = 6000
REGRESSED_LABELS = 1200
REGRESSED_POOL = 300
LARGEST = 1e18  # of a stored number, so that a row's squared length stays finite


class _Fit(NamedTuple):
    sphere: Sphere
    functions: np.ndarray  # of shape (2, n_classes, n_features): the centroids, and the regression's coefficients


@dataclass(frozen=True)
class Discriminant:
    name: ClassVar[str] = "discriminant"
    usual_weight: ClassVar[float] = 1.0
    is_costly: ClassVar[bool] = False
    is_unbounded: ClassVar[bool] = False

    center: np.ndarray
    gains: np.ndarray
    columns: np.ndarray  # a row is multiplied by these: the classes' functions, their centroids, and the shrunk axes
    is_interest: np.ndarray

    @classmethod
    def fit(cls, task: Task, rng: np.random.Generator) -> tuple[Self, Opinion] | None:
        rows = task.rows
        n_classes = len(task.is_interest)
        if rows.view.shape[1] <= MOST_FEATURES or not task.is_tested.any():
            return None
        is_used = ~rows.is_labeled
        is_used[_thinned(rows.codes, rows.is_labeled, MOST_LABELS, rng)] = True
        folds = _class_folds(rows, rng)
        is_alone = rows.is_alone()
        scores = np.empty((2, len(folds), n_classes), np.float32)
        for fold in range(N_FOLDS):
            in_fold = folds == fold
            # A class with one distinct row stays in, as it does in every tree.
            others = is_used & (~in_fold | is_alone)
            sphere, functions = _fit_rows(rows.take(others), n_classes, rng)
            scores[:, in_fold] = sphere.points(rows.view[in_fold]) @ functions.transpose(0, 2, 1)
        sharpness = np.array([SHARPNESS, RIDGE_SHARPNESS])
        tested = scores[:, task.is_tested] * sharpness[:, None, None]
        weights = sharpness * fit_choice(tested, rows.codes[task.is_tested], usual=np.array(USUAL_WEIGHTS)).weights

        sphere, functions = _fit_rows(rows.take(is_used), n_classes, rng)
        joined = np.vstack([np.tensordot(weights, functions, 1), functions[0]])
        columns = np.hstack([sphere.shrunk(joined).T, sphere.axes * np.sqrt(1 - sphere.kept**2)])
        member = cls(sphere.center, sphere.gains, np.ascontiguousarray(columns, np.float64), task.is_interest)
        return member, member._opinion(np.tensordot(weights, scores, 1), scores[0])

    def score(self, view: np.ndarray) -> Opinion:
        n_classes = len(self.is_interest)
        scaled = np.subtract(view, self.center, dtype=np.float64)
        scaled *= self.gains
        class_logits, cosines, removed = np.split(scaled @ self.columns, [n_classes, 2 * n_classes], axis=1)
        sq_lengths = np.einsum("ij,ij->i", scaled, scaled) - np.einsum("ij,ij->i", removed, removed)
        lengths = np.sqrt(np.maximum(sq_lengths, 0) + TINY)[:, None]
        return self._opinion(_rounded(class_logits / lengths), _rounded(cosines / lengths))

    def _opinion(self, class_logits: np.ndarray, cosines: np.ndarray) -> Opinion:
        shares = class_shares(class_logits)
        second, first = np.sort(cosines, axis=1)[:, -2:].T
        strangeness = np.maximum(1 - first + RIVAL_SHARE * np.maximum(second, 0), 0)
        return Opinion(log_odds(shares, self.is_interest), shares, strangeness)

    def to_arrays(self) -> Arrays:
        return dict(vars(self))

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int) -> Self:
        is_interest = checked(arrays, "is_interest", np.bool_, arrays["is_interest"].size)
        n_columns = max(2 * len(is_interest), arrays["columns"].shape[-1])
        member = cls(
            center=checked(arrays, "center", np.float32, n_features),
            gains=checked(arrays, "gains", np.float32, n_features),
            columns=checked(arrays, "columns", np.float64, n_features, n_columns),
            is_interest=is_interest,
        )
        if max(np.abs(array).max() for array in (member.center, member.gains, member.columns)) > LARGEST:
            raise ValueError("a discriminant is out of range")
        return member


def _rounded(values: np.ndarray) -> np.ndarray:
    """Hides that BLAS sums differently alone and in a batch."""
    return values.astype(np.float32).astype(np.float64)


def _class_folds(rows: TrainingRows, rng: np.random.Generator) -> np.ndarray:
    """Folds that each take a part of every class's labels."""
    strata = np.full(rows.groups.max() + 1, -1)
    strata[rows.groups[rows.is_labeled]] = rows.codes[rows.is_labeled]
    return deal_folds(strata, N_FOLDS, rng)[rows.groups]


def _thinned(codes: np.ndarray, is_candidate: np.ndarray, most_rows: int, rng: np.random.Generator) -> np.ndarray:
    """The positions of about so many candidates. Only the largest classes lose rows."""
    candidates = np.flatnonzero(is_candidate)
    if len(candidates) <= most_rows:
        return candidates
    return candidates[rng.random(len(candidates)) < sampling_rates(codes[candidates], most_rows)]


def _fit_rows(rows: TrainingRows, n_classes: int, rng: np.random.Generator) -> _Fit:
    is_labeled = rows.is_labeled
    given = np.eye(n_classes, dtype=np.float32)[rows.codes]
    held = np.where(is_labeled, 1, (1 - rows.trust) * rows.weights).astype(np.float32)[:, None]

    def with_pool(points: np.ndarray) -> np.ndarray:
        """As far as the labels cannot be trusted to tell the pool's classes, it keeps the normal ones that it has."""
        if is_labeled.all():
            return given
        return (1 - held) * refined(points, held * given, is_labeled) + held * given

    sphere = Sphere.around(rows.view)
    points = sphere.points(rows.view)
    sphere = sphere.whitened(points, with_pool(points), rng)
    points = sphere.points(rows.view)
    memberships = with_pool(points)

    likeliest = memberships.argmax(axis=1)
    labeled = _thinned(likeliest, is_labeled, REGRESSED_LABELS, rng)
    regressed = np.append(labeled, _thinned(likeliest, ~is_labeled, REGRESSED_POOL, rng))
    coefficients = _regression(points[regressed], memberships[regressed], is_labeled[regressed])
    return _Fit(sphere, np.array([centroids(points, memberships, is_labeled), coefficients]))


def _regression(points: np.ndarray, memberships: np.ndarray, is_labeled: np.ndarray) -> np.ndarray:
    """Ridge regression of the memberships in its dual form, with all classes of equal weight."""
    from scipy.linalg import solve

    weights = np.where(is_labeled, 1, POOL_ROW_WEIGHT)
    class_sizes = weights @ memberships + TINY
    weights = weights * (memberships @ (class_sizes.mean() / class_sizes))
    gram = (points @ points.T).astype(np.float64)
    gram[np.diag_indices_from(gram)] += RIDGE / weights
    targets = memberships - np.average(memberships, axis=0, weights=weights)
    with serial_blas():
        return solve(gram, targets, assume_a="pos").T.astype(np.float32) @ points
