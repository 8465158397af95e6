"""A fitted detector as plain data, and what it makes of rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from rarefind.compute.blas import serial_blas
from rarefind.compute.blocks import map_blocks
from rarefind.detection.novelty import Landmarks, novelty_of
from rarefind.detection.quality import HeldOut
from rarefind.detection.stack import VOTE_FLOOR, Stack, best_on_each_side, weigh_rows
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.views import robust_view

BLOCK_CELLS = 2**19


class Model(NamedTuple):
    encoder: Encoder
    classes: np.ndarray
    stack: Stack
    landmarks: Landmarks
    held_out: HeldOut
    best_cut: float  # the log odds above which alerts give the best F1
    cuts: np.ndarray  # the log odds for each of `quality.RATES`
    n_labels: np.ndarray  # for each class
    n_unlabeled: int
    usual: dict[str, str]  # a normal row's typical cell in each column, for reasons
    usual_row: np.ndarray  # and that row in the robust view
    warnings: list[str]


def over_rows(model: Model, X: Any, function: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
    """Encode a table, and join `function(model, view, *arguments)` over blocks of its rows."""
    matrix = model.encoder.transform(X)
    block_size = int(np.clip(BLOCK_CELLS // (matrix.shape[1] + len(model.classes)), 512, 16_384))
    if len(matrix) <= block_size:
        return _on_block(model, matrix, function, arguments, 0, len(matrix))
    shared = model, matrix, function, arguments
    blocks = map_blocks(_on_block, *shared, n_items=len(matrix), block_size=block_size, local=True)
    with serial_blas():
        return np.concatenate([result for _, result in blocks])


def _on_block(
    model: Model, matrix: np.ndarray, function: Callable[..., np.ndarray], arguments: tuple, start: int, stop: int
) -> np.ndarray:
    return function(model, robust_view(matrix[start:stop], model.encoder.is_indicator_), *arguments)


def alert_scores(model: Model, view: np.ndarray) -> np.ndarray:
    return expit(weigh_rows(model.stack, view).logits)


def predicted_codes(model: Model, view: np.ndarray, cut: float) -> np.ndarray:
    logits, shares = weigh_rows(model.stack, view)
    best = best_on_each_side(shares, model.stack.is_interest)
    return np.where(logits > cut, best[:, 1], best[:, 0])


def probabilities(model: Model, view: np.ndarray) -> np.ndarray:
    return class_probabilities(*weigh_rows(model.stack, view), model.stack.is_interest)


def class_probabilities(logits: np.ndarray, shares: np.ndarray, is_interest: np.ndarray) -> np.ndarray:
    """Each side's probability, divided among its classes by their votes."""
    result = np.empty(shares.shape)
    for side, sign in ((np.flatnonzero(is_interest), 1), (np.flatnonzero(~is_interest), -1)):
        if len(side) == 1:
            result[:, side[0]] = expit(sign * logits)
        else:
            votes = shares.take(side, axis=1).astype(np.float64) + VOTE_FLOOR / len(side)
            result[:, side] = votes * (expit(sign * logits) / np.einsum("ij->i", votes))[:, None]
    return result


def decisions(model: Model, view: np.ndarray, cut: float) -> np.ndarray:
    """Scores whose sign, or largest entry, is the predicted class."""
    logits, shares = weigh_rows(model.stack, view)
    is_interest = model.stack.is_interest
    margin = np.where(logits == cut, -1e-12, logits - cut)  # a row on the threshold raises no alert
    if len(is_interest) == 2:
        return margin if is_interest[1] else -margin
    result = np.log(shares + VOTE_FLOOR, dtype=np.float64)
    for side, sign in ((is_interest, 1), (~is_interest, -1)):
        result[:, side] += (sign * margin / 2 - result[:, side].max(axis=1))[:, None]
    return result


def novelties(model: Model, view: np.ndarray) -> np.ndarray:
    return novelty_of(model.landmarks, view, weigh_rows(model.stack, view).shares)[0]
