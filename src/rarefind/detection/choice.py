"""Join several models' scores for each class: a logarithmic opinion pool, fitted as a conditional logit model.

D. McFadden, "Conditional logit analysis of qualitative choice behavior", 1974.
"""

from typing import NamedTuple

import numpy as np

from rarefind.compute.logistic import log_softmax

WEIGHT_RIDGE = 8.0  # a weight moves from the usual one only on the evidence of some tens of rows
LEAST_SHARE = 1e-12  # keeps a logarithm finite
MOST_SCORES = 200_000  # rows times classes; ample for two weights


class Choice(NamedTuple):
    weights: np.ndarray  # for each model, never negative
    losses: np.ndarray  # for each row that was used, its weighted log loss


def class_shares(class_logits: np.ndarray) -> np.ndarray:
    """The softmax of each row, the same alone and in any batch."""
    odds = np.exp(class_logits - class_logits.max(axis=1, keepdims=True))
    return odds / np.einsum("ij->i", odds)[:, None]


def log_odds(shares: np.ndarray, is_interest: np.ndarray) -> np.ndarray:
    """Of the classes of interest against the others."""
    of_interest = np.einsum("ij,j->i", shares, is_interest.astype(shares.dtype))
    normal = np.einsum("ij,j->i", shares, (~is_interest).astype(shares.dtype))
    return np.log((of_interest + LEAST_SHARE) / (normal + LEAST_SHARE))


def fit_choice(scores: np.ndarray, codes: np.ndarray, *, usual: np.ndarray) -> Choice:
    """The weights under which `scores`, of shape (n_models, n_rows, n_classes), predict the rows' classes best.

    Small classes count for more than their rows, since they are the ones to be found.
    """
    from scipy.optimize import minimize

    step = 1 + scores[0].size // MOST_SCORES
    sizes = np.bincount(codes)[codes]
    is_kept = np.arange(len(codes)) % np.ceil(step * sizes / sizes.max()) == 0
    scores = scores[:, is_kept]
    codes = codes[is_kept]
    row_weights = np.bincount(codes)[codes] ** -0.5
    row_weights /= row_weights.mean()
    rows = np.arange(len(codes))

    def log_shares(weights: np.ndarray) -> np.ndarray:
        return log_softmax(np.tensordot(weights, scores, 1), axis=1)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_shares(weights)
        residuals = np.exp(logs)
        residuals[rows, codes] -= 1
        pull = weights - usual
        gradient = np.tensordot(scores, residuals * row_weights[:, None], 2) + WEIGHT_RIDGE * pull
        return WEIGHT_RIDGE * (pull @ pull) / 2 - row_weights @ logs[rows, codes], gradient

    weights = minimize(loss_and_gradient, usual, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(usual)).x
    return Choice(weights, -row_weights * log_shares(weights)[rows, codes])
