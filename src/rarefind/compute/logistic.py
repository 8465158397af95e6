"""The logistic function and its kin, under SciPy's names.

Importing any part of SciPy takes longer than scoring a small table, so scoring and asking do without it.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def expit(log_odds: ArrayLike) -> Any:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(np.negative(log_odds)))


def log_expit(log_odds: ArrayLike) -> Any:
    return -np.logaddexp(0, np.negative(log_odds))


def logit(chance: ArrayLike) -> Any:
    with np.errstate(divide="ignore"):
        return np.log(np.divide(chance, np.subtract(1, chance)))


def log_softmax(scores: np.ndarray, axis: int | None = None) -> np.ndarray:
    shifted = scores - scores.max(axis=axis, keepdims=True)  # or else large scores overflow
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


def softmax(scores: np.ndarray, axis: int | None = None) -> np.ndarray:
    weights = np.exp(scores - scores.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)
