"""Turn held-out scores into probabilities: Platt scaling, and the weighted logistic regressions behind it.

J. Platt, "Probabilistic outputs for support vector machines and comparisons to regularized likelihood methods", 1999.
"""

import numpy as np
from numpy.typing import ArrayLike

from rarefind.compute.logistic import expit, logit

NEWTON_STEPS = 60  # a safeguard: Newton's method needs about ten
GRADIENT_STEPS = 60  # bounds the time on a wide table, where a rough optimum ranks rows as well as the exact one
TOLERANCE = 1e-6  # a step that gains less than this share of the loss is the last
SMALLEST_STEP = 1e-9  # a line search that gets this short has met rounding error
NO_RIDGE = 1e-9  # as good as none, but the Hessian stays invertible


def platt_scaling(scores: ArrayLike, is_positive: ArrayLike, weights: ArrayLike | None = None) -> tuple[float, float]:
    """The slope (never negative) and intercept for which `expit(slope * score + intercept)` is a probability.

    Targets are smoothed, so separable scores give a finite slope.
    """
    values = np.asarray(scores, np.float64)
    mass = np.ones(len(values)) if weights is None else np.asarray(weights, np.float64)
    targets = smoothed_targets(np.asarray(is_positive, bool), mass)
    middle = values.mean()
    spread = values.std()
    if spread > 1e-12 * abs(middle):  # more than rounding error
        standardized = (values - middle) / spread
        (slope,), intercept = fit_logistic(standardized[:, None], targets, mass, ridge=NO_RIDGE)
        if slope > 0:
            return float(slope / spread), float(intercept - slope * middle / spread)
    return 0.0, float(logit(np.average(targets, weights=mass)))


def smoothed_targets(is_positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Labels moved towards one half by Laplace's rule of succession."""
    n_positives = weights[is_positive].sum()
    n_negatives = weights[~is_positive].sum()
    return np.where(is_positive, (n_positives + 1) / (n_positives + 2), 1 / (n_negatives + 2))


def fit_logistic(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, *, ridge: float, prior: ArrayLike = 0.0
) -> tuple[np.ndarray, float]:
    """Coefficients and intercept that minimise the weighted log loss plus `ridge / 2 * |coefficients - prior|²`.

    Targets may lie anywhere in [0, 1], which scikit-learn does not allow. Newton's method: meant for few features.
    """
    design = np.column_stack([features, np.ones(len(features))])
    penalty = np.append(np.full(features.shape[1], ridge), NO_RIDGE)
    center = np.append(np.broadcast_to(prior, features.shape[1]), 0.0)

    def loss(logits: np.ndarray, coefficients: np.ndarray) -> float:
        return _log_loss(logits, targets, weights) + penalty @ (coefficients - center) ** 2 / 2

    rate = np.clip(np.average(targets, weights=weights), 1e-9, 1 - 1e-9)
    coefficients = np.append(np.zeros(features.shape[1]), np.log(rate / (1 - rate)))
    logits = design @ coefficients
    current = loss(logits, coefficients)
    for _ in range(NEWTON_STEPS):
        fitted = expit(logits)
        gradient = (weights * (fitted - targets)) @ design + penalty * (coefficients - center)
        rooted = design * np.sqrt(weights * fitted * (1 - fitted))[:, None]
        step = np.linalg.solve(rooted.T @ rooted + np.diag(penalty), gradient)
        shift = design @ step
        length = 1.0
        lower = loss(logits - shift, coefficients - step)
        while lower > current:
            length /= 2
            if length < SMALLEST_STEP:
                return coefficients[:-1], float(coefficients[-1])
            lower = loss(logits - length * shift, coefficients - length * step)
        coefficients = coefficients - length * step
        logits = logits - length * shift
        if current - lower <= TOLERANCE * current:
            break
        current = lower
    return coefficients[:-1], float(coefficients[-1])


def fit_wide_logistic(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, *, ridge: float
) -> tuple[np.ndarray, float]:
    """As `fit_logistic`, but nearly, by L-BFGS: a step costs two passes over the features however many they are."""
    from scipy.optimize import minimize

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = parameters[:-1]
        logits = (features @ coefficients.astype(features.dtype)).astype(np.float64) + parameters[-1]
        residuals = weights * (expit(logits) - targets)
        gradient = np.append(residuals.astype(features.dtype) @ features + ridge * coefficients, residuals.sum())
        return _log_loss(logits, targets, weights) + ridge * (coefficients @ coefficients) / 2, gradient

    start = np.zeros(features.shape[1] + 1)
    options = {"maxiter": GRADIENT_STEPS, "ftol": TOLERANCE}
    solution = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    return solution[:-1], float(solution[-1])


def _log_loss(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    return weights @ (np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits))) - targets * logits)
