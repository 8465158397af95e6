"""A member that puts a maximum excluding ellipsoid (ME², in `rarefind.ellipsoids`) around each row of interest."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from rarefind.detection.arrays import Arrays
from rarefind.detection.members.protocol import Opinion, Task
from rarefind.ellipsoids.scorer import Scorer, check_scorer, fit_scorer, score_rows


@dataclass(frozen=True)
class Ellipsoids:
    name: ClassVar[str] = "ellipsoids"
    usual_weight: ClassVar[float] = 0.15
    is_costly: ClassVar[bool] = True
    is_unbounded: ClassVar[bool] = False

    scorer: Scorer  # with one target: any class of interest

    @classmethod
    def fit(cls, task: Task, rng: np.random.Generator) -> tuple[Self, Opinion]:
        rows = task.rows
        scorer, held_out = fit_scorer(
            rows.view, task.is_positive, [1], weights=rows.weights, groups=rows.groups, random_state=task.seed
        )
        return cls(scorer), Opinion(held_out.ravel())

    def score(self, view: np.ndarray) -> Opinion:
        return Opinion(score_rows(self.scorer, view).ravel())

    def to_arrays(self) -> Arrays:
        return self.scorer._asdict()

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int) -> Self:
        scorer = Scorer(*(arrays[field] for field in Scorer._fields))
        check_scorer(scorer)
        if scorer.projections.shape[:2] != (1, n_features):
            raise ValueError("the ellipsoids do not fit the features")
        return cls(scorer)
