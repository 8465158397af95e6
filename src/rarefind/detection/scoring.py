"""What a model makes of rows. Each function takes a block of the robust view, and `over_rows` runs it on a table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rarefind.compute.blas import serial_blas
from rarefind.compute.blocks import map_blocks
from rarefind.compute.logistic import expit
from rarefind.detection.members.forest import VOTE_FLOOR
from rarefind.detection.model import Model
from rarefind.detection.stack import Verdict, best_class
from rarefind.encoding.views import robust_view

BLOCK_CELLS = 2**19  # a block's view stays in the processor's cache while the members go over it
FEWEST_BLOCK_ROWS = 512  # with fewer, the calls cost more than the work
MOST_BLOCK_ROWS = 16_384  # so that a narrow table has blocks for all threads too
JUST_BELOW = -1e-12  # the margin of a row on the threshold, which raises no alert

BlockFunction = Callable[[Model, np.ndarray], np.ndarray]


def over_rows(model: Model, X: Any, function: BlockFunction) -> np.ndarray:
    """Encode a table, and join `function(model, view)` over blocks of its rows."""
    matrix = model.encoder.transform(X)
    block_size = block_rows(model)
    if len(matrix) <= block_size:
        return _on_block(model, matrix, function, 0, len(matrix))
    blocks = map_blocks(_on_block, model, matrix, function, n_items=len(matrix), block_size=block_size, local=True)
    with serial_blas():
        return np.concatenate([result for _, result in blocks])


def block_rows(model: Model) -> int:
    n_rows = BLOCK_CELLS // (len(model.encoder.features_) + len(model.classes))
    return min(max(n_rows, FEWEST_BLOCK_ROWS), MOST_BLOCK_ROWS)


def _on_block(model: Model, matrix: np.ndarray, function: BlockFunction, start: int, stop: int) -> np.ndarray:
    return function(model, robust_view(matrix[start:stop], model.encoder.is_indicator_))


def alert_scores(model: Model, view: np.ndarray) -> np.ndarray:
    return expit(model.stack.score(view).logits)


def predicted_codes(model: Model, view: np.ndarray, *, cut: float) -> np.ndarray:
    return chosen_codes(model.stack.score(view), model.stack.is_interest, cut)


def chosen_codes(verdict: Verdict, is_interest: np.ndarray, cut: float) -> np.ndarray:
    """The likeliest class of interest for an alert, and otherwise the likeliest normal class."""
    of_interest = best_class(verdict.shares, is_interest)
    normal = best_class(verdict.shares, ~is_interest)
    return np.where(verdict.logits > cut, of_interest, normal)


def probabilities(model: Model, view: np.ndarray) -> np.ndarray:
    return class_probabilities(model.stack.score(view), model.stack.is_interest)


def class_probabilities(verdict: Verdict, is_interest: np.ndarray) -> np.ndarray:
    """Each side's probability, divided among its classes by their votes."""
    result = np.empty(verdict.shares.shape)
    for is_on_side, logits in ((is_interest, verdict.logits), (~is_interest, -verdict.logits)):
        side = np.flatnonzero(is_on_side)
        if len(side) == 1:
            result[:, side[0]] = expit(logits)
        else:
            votes = verdict.shares.take(side, axis=1).astype(np.float64) + VOTE_FLOOR / len(side)
            per_vote = expit(logits) / np.einsum("ij->i", votes)
            result[:, side] = votes * per_vote[:, None]
    return result


def decisions(model: Model, view: np.ndarray, *, cut: float) -> np.ndarray:
    """Scores whose sign, or largest entry, is the predicted class."""
    logits, shares, _ = model.stack.score(view)
    is_interest = model.stack.is_interest
    margin = np.where(logits == cut, JUST_BELOW, logits - cut)
    if len(is_interest) == 2:
        return margin if is_interest[1] else -margin
    result = np.log(shares + VOTE_FLOOR, dtype=np.float64)
    for side, best_score in ((is_interest, margin / 2), (~is_interest, -margin / 2)):
        shift = best_score - result[:, side].max(axis=1)
        result[:, side] += shift[:, None]
    return result


def novelties(model: Model, view: np.ndarray) -> np.ndarray:
    return model.landmarks.novelty(model.landmarks.offsets(view), model.stack.score_classes(view))
