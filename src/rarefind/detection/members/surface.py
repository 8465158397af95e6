"""A member that is a kernel logistic regression: a smooth surface of Gaussian bumps, plus a linear part.

The kernel is approximated on a few centres (Williams and Seeger, "Using the Nyström method to speed up kernel
machines", 2001). They are rows of interest and normal rows that the forest suspects, in a space where features are
stretched by their importance and then partly whitened.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from rarefind.detection.arrays import Arrays, checked, checked_positions
from rarefind.detection.members.protocol import Opinion, Task
from rarefind.detection.members.regression import LEAST_SPREAD, cross_fit, most_telling
from rarefind.learning.calibration import fit_logistic
from rarefind.neighbors.pairwise import sq_distances

# These were chosen on the design tables that docs/benchmarks.md names.
MOST_ROWS = 2000
RIDGE = 0.03
N_BUMPS = 160
POSITIVE_APPEAL = 3  # as a centre, against at most about 1 for a normal row
POSITIVE_BUMPS = 0.6  # the largest share of the centres that are rows of interest
LEAST_APPEAL = 1e-3  # any normal row may be drawn
WHITENING_RIDGE = 0.3
STRETCH_POWER = 0.3
LEAST_IMPORTANCE = 0.05
SLOPE_SCALE = 0.3  # of the linear part against the bumps

COVARIANCE_ROWS = 8000  # ample for a covariance of up to 96 features
LEAST_EIGENVALUE = 1e-4  # of the centres' kernel matrix; smaller ones come from centres that nearly coincide
LARGEST_EXPONENT = 50  # beyond it a bump is zero for all purposes, and exp slows down


@dataclass(frozen=True)
class Surface:
    """With p = `view[:, features] @ projection`, it is `sum(heights * exp(-|p - centers|²)) + p @ slopes`."""

    name: ClassVar[str] = "surface"
    usual_weight: ClassVar[float] = 0.18
    is_costly: ClassVar[bool] = True
    is_unbounded: ClassVar[bool] = True

    features: np.ndarray
    projection: np.ndarray
    centers: np.ndarray
    heights: np.ndarray
    slopes: np.ndarray
    intercept: np.ndarray  # of shape ()

    @classmethod
    def fit(cls, task: Task, rng: np.random.Generator) -> tuple["Surface", Opinion] | None:
        view = task.rows.view
        is_positive = task.is_positive
        features = most_telling(task.importance)
        projection, slope_scales = _whitening(view, features, task.importance)
        appeal = np.where(is_positive, 1, task.suspicion + task.suspicion.mean() / 2 + LEAST_APPEAL)

        def fit_rows(rows: np.ndarray, weights: np.ndarray) -> "Surface":
            points = view[rows][:, features] @ projection
            centers = points[_draw_centers(is_positive[rows], appeal[rows], rng)]
            basis = _nystroem_basis(centers)
            design = np.column_stack([_bumps(points, centers) @ basis, points * slope_scales])
            coefficients, intercept = fit_logistic(design, is_positive[rows].astype(float), weights, ridge=RIDGE)
            heights, slopes = np.split(coefficients, [basis.shape[1]])
            return cls(
                features=features,
                projection=projection,
                centers=centers,
                heights=basis @ heights,
                slopes=slopes * slope_scales,
                intercept=np.array(intercept),
            )

        return cross_fit(fit_rows, task, appeal=appeal, most_rows=MOST_ROWS, rng=rng)

    def score(self, view: np.ndarray) -> Opinion:
        points = view.take(self.features, axis=1).astype(np.float64) @ self.projection
        logits = _bumps(points, self.centers) @ self.heights + points @ self.slopes + self.intercept
        return Opinion(logits.astype(np.float32))  # rounding hides that BLAS sums differently alone and in a batch

    def to_arrays(self) -> Arrays:
        return dict(vars(self))

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int) -> Self:
        width = arrays["features"].size
        n_bumps = arrays["heights"].size
        return cls(
            features=checked_positions(arrays, "features", width, below=n_features),
            projection=checked(arrays, "projection", np.float64, width, width),
            centers=checked(arrays, "centers", np.float64, n_bumps, width),
            heights=checked(arrays, "heights", np.float64, n_bumps),
            slopes=checked(arrays, "slopes", np.float64, width),
            intercept=checked(arrays, "intercept", np.float64),
        )


def _whitening(view: np.ndarray, features: np.ndarray, importance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The projection, after which two rows are on average 1 apart, and the scale of the linear part along each axis.

    The linear part is penalised before whitening, where the main directions are the cheap ones.
    """
    sample = view[:: 1 + len(view) // COVARIANCE_ROWS, features].astype(np.float64)
    relative_importance = importance[features] / max(importance.mean(), 1e-9)
    stretch = (relative_importance + LEAST_IMPORTANCE) ** STRETCH_POWER
    stretch /= np.maximum(sample.std(axis=0), LEAST_SPREAD)
    covariance = np.atleast_2d(np.cov(sample * stretch, rowvar=False, bias=True))
    variances, axes = np.linalg.eigh(covariance)
    whitened_variance = max(np.sum(variances / (variances + WHITENING_RIDGE)), 1e-9)
    lengths = np.sqrt((variances + WHITENING_RIDGE) * 2 * whitened_variance)
    return stretch[:, None] * axes / lengths, SLOPE_SCALE * lengths


def _draw_centers(is_positive: np.ndarray, appeal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A weighted sample without replacement: the rows with the shortest exponential waits."""
    waits = rng.exponential(size=len(appeal)) / np.where(is_positive, POSITIVE_APPEAL, appeal)
    order = np.argsort(waits)
    has_room = np.cumsum(is_positive[order]) <= POSITIVE_BUMPS * N_BUMPS
    return order[has_room | ~is_positive[order]][:N_BUMPS]


def _nystroem_basis(centers: np.ndarray) -> np.ndarray:
    """Mixtures of the bumps, such that a ridge on their coefficients is the kernel's own norm."""
    values, vectors = np.linalg.eigh(_bumps(centers, centers))
    kept = values > LEAST_EIGENVALUE
    return vectors[:, kept] / np.sqrt(values[kept])


def _bumps(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    exponents = np.minimum(sq_distances(points, centers), LARGEST_EXPONENT)
    np.negative(exponents, out=exponents)
    return np.exp(exponents, out=exponents)
