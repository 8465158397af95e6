"""A member that is a ridge logistic regression.

Trees cut along few columns at a time. This wins where the classes overlap and the evidence is spread over many.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from rarefind.detection.arrays import Arrays, checked
from rarefind.detection.members.protocol import Opinion, Task
from rarefind.detection.members.regression import LEAST_SPREAD, cross_fit, most_telling
from rarefind.learning.calibration import fit_logistic

# These were chosen on the design tables that docs/benchmarks.md names.
MOST_ROWS = 8000
RIDGE = 0.3
BALANCE = 0.25  # each side's weight moves towards the other's by their ratio to this power


@dataclass(frozen=True)
class Trend:
    name: ClassVar[str] = "trend"
    usual_weight: ClassVar[float] = 0.17
    is_costly: ClassVar[bool] = False
    is_unbounded: ClassVar[bool] = True

    slopes: np.ndarray  # for each feature
    intercept: np.ndarray  # of shape ()

    @classmethod
    def fit(cls, task: Task, rng: np.random.Generator) -> tuple["Trend", Opinion] | None:
        def fit_rows(rows: np.ndarray, weights: np.ndarray) -> "Trend":
            return cls._regress(task.rows.view[rows], task.is_positive[rows], weights)

        return cross_fit(fit_rows, task, appeal=np.ones(len(task.folds)), most_rows=MOST_ROWS, rng=rng)

    @classmethod
    def _regress(cls, view: np.ndarray, is_positive: np.ndarray, weights: np.ndarray) -> Self:
        mean = view.mean(axis=0)
        spread = np.maximum(view.std(axis=0), LEAST_SPREAD)
        shift = view[is_positive].mean(axis=0) - view[~is_positive].mean(axis=0)
        used = most_telling(np.abs(shift) / spread)
        standardized = (view[:, used] - mean[used]) / spread[used]
        tilt = (weights[~is_positive].sum() / weights[is_positive].sum()) ** BALANCE
        balanced = weights * np.where(is_positive, tilt, 1 / tilt)
        coefficients, intercept = fit_logistic(standardized, is_positive.astype(float), balanced, ridge=RIDGE)
        slopes = np.zeros(view.shape[1], np.float32)
        slopes[used] = coefficients / spread[used]
        return cls(slopes, np.array(intercept - slopes @ mean, np.float32))

    def score(self, view: np.ndarray) -> Opinion:
        # Unlike BLAS, einsum sums a row alike alone and in a batch.
        return Opinion(np.einsum("ij,j->i", view, self.slopes) + self.intercept)

    def to_arrays(self) -> Arrays:
        return {"slopes": self.slopes, "intercept": self.intercept}

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int) -> Self:
        return cls(checked(arrays, "slopes", np.float32, n_features), checked(arrays, "intercept", np.float32))
