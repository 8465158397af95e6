"""A fitted detector as plain data."""

from dataclasses import dataclass, field

import numpy as np

from rarefind.detection.held_out import HeldOut
from rarefind.detection.novelty import Landmarks
from rarefind.detection.stack import Stack
from rarefind.detection.survey import Survey
from rarefind.encoding.encoder import Encoder
from rarefind.learning.labels import Label

FEW_UNLABELED = 0.05  # of the rows; with no more, the labelled ones stand for the table


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    encoder: Encoder
    classes: np.ndarray
    stack: Stack
    landmarks: Landmarks
    held_out: HeldOut
    best_cut: float  # the log odds above which alerts give the best F1
    cuts: np.ndarray  # the log odds for each of `learning.thresholds.RATES`
    n_labels: np.ndarray  # for each class
    n_unlabeled: int
    usual: dict[str, str]  # a normal row's typical cell in each column, for reasons
    key_words: list[list[int]]  # for each class, digests of the words that mark its texts, for reasons
    usual_row: np.ndarray  # and that row in the robust view
    warnings: list[str]
    tests: list[HeldOut] = field(default_factory=list)  # in time order and by entity, in place of `held_out`
    test_notes: list[str] = field(default_factory=list)
    survey: Survey | None = None

    @property
    def normal(self) -> list[Label]:
        return self.classes[~self.stack.is_interest].tolist()

    @property
    def n_rows(self) -> int:
        return int(self.n_labels.sum()) + self.n_unlabeled

    @property
    def is_fully_labeled(self) -> bool:
        return self.n_unlabeled <= FEW_UNLABELED * self.n_rows
