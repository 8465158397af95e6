"""A fitted detector as plain data."""

from dataclasses import dataclass

import numpy as np

from rarefind.detection.held_out import HeldOut
from rarefind.detection.novelty import Landmarks
from rarefind.detection.stack import Stack
from rarefind.encoding.encoder import Encoder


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
    usual_row: np.ndarray  # and that row in the robust view
    warnings: list[str]
