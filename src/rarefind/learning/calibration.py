"""Turn held-out scores into probabilities and a threshold."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit

NEWTON_STEPS = GRADIENT_STEPS = 60
SMALLEST_STEP = 1e-9
NEAR_BEST = 0.9  # cuts within this share of the best F1 count as equally good


def _as_arrays(scores: ArrayLike, is_positive: ArrayLike, weights: ArrayLike | None) -> tuple[np.ndarray, ...]:
    values = np.asarray(scores, dtype=np.float64)
    mass = np.ones(len(values)) if weights is None else np.asarray(weights, dtype=np.float64)
    return values, np.asarray(is_positive, dtype=bool), mass


def best_f1_threshold(
    scores: ArrayLike, is_positive: ArrayLike, weights: ArrayLike | None = None, *, near_best: float = NEAR_BEST
) -> float:
    """The cut for `scores > threshold` that should give the best F1 on new rows.

    With few positives the F1 curve is jagged and its peak is mostly noise, so this averages the cuts whose F1 is
    near the best, each weighted by how near. `near_best=1` gives the peak itself. Cuts lie midway between two scores.
    """
    values, positive, mass = _as_arrays(scores, is_positive, weights)
    order = np.argsort(-values, kind="stable")
    values, hits, alerts = values[order], np.cumsum((mass * positive)[order]), np.cumsum(mass[order])
    if hits[-1] == 0:
        return float(values[0])
    ends = np.flatnonzero(np.append(values[:-1] > values[1:], True))
    f1 = 2 * hits[ends] / (alerts[ends] + hits[-1])
    cuts = np.append((values[ends[:-1]] + values[ends[:-1] + 1]) / 2, np.nextafter(values[-1], -np.inf))
    # The margin narrows as F1 nears 1: there the peak is no accident, and any other cut makes mistakes.
    margin = (1 - near_best) * f1.max() * min(1.0, 2 * (1 - f1.max()))
    merit = np.maximum(f1 - (f1.max() - margin), 0)
    return float(np.average(cuts, weights=merit) if np.count_nonzero(merit) > 1 else cuts[f1.argmax()])


def platt_scaling(scores: ArrayLike, is_positive: ArrayLike, weights: ArrayLike | None = None) -> tuple[float, float]:
    """The slope (never negative) and intercept for which `expit(slope * score + intercept)` is a probability.

    Targets are smoothed, so separable scores give a finite slope.
    """
    values, positive, mass = _as_arrays(scores, is_positive, weights)
    targets = smoothed_targets(positive, mass)
    rate = np.average(targets, weights=mass)
    middle, spread = values.mean(), values.std()
    if spread > 1e-12 * abs(middle):
        (slope,), intercept = fit_logistic(((values - middle) / spread)[:, None], targets, mass, ridge=1e-9)
        if slope > 0:
            return float(slope / spread), float(intercept - slope * middle / spread)
    return 0.0, float(np.log(rate / (1 - rate)))


def smoothed_targets(is_positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Labels moved towards one half by Laplace's rule of succession."""
    n_positives, n_negatives = weights[is_positive].sum(), weights[~is_positive].sum()
    return np.where(is_positive, (n_positives + 1) / (n_positives + 2), 1 / (n_negatives + 2))


def fit_logistic(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, *, ridge: float, prior: ArrayLike = 0.0
) -> tuple[np.ndarray, float]:
    """Coefficients and intercept that minimise the weighted log loss plus `ridge / 2 * |coefficients - prior|²`.

    Targets may lie anywhere in [0, 1], which scikit-learn does not allow. Newton's method: meant for few features.
    """
    design = np.column_stack([features, np.ones(len(features))])
    penalty = np.append(np.full(features.shape[1], ridge), 1e-9)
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
        shift, length = design @ step, 1.0
        while (lower := loss(logits - length * shift, coefficients - length * step)) > current:
            length /= 2
            if length < SMALLEST_STEP:
                return coefficients[:-1], float(coefficients[-1])
        coefficients, logits = coefficients - length * step, logits - length * shift
        if current - lower <= 1e-6 * current:
            break
        current = lower
    return coefficients[:-1], float(coefficients[-1])


def fit_wide_logistic(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, *, ridge: float
) -> tuple[np.ndarray, float]:
    """As `fit_logistic`, but nearly, by L-BFGS: a step costs two passes over the features however many they are."""

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = parameters[:-1]
        logits = (features @ coefficients.astype(features.dtype)).astype(np.float64) + parameters[-1]
        residuals = weights * (expit(logits) - targets)
        gradient = np.append(residuals.astype(features.dtype) @ features + ridge * coefficients, residuals.sum())
        return _log_loss(logits, targets, weights) + ridge * (coefficients @ coefficients) / 2, gradient

    start, options = np.zeros(features.shape[1] + 1), {"maxiter": GRADIENT_STEPS, "ftol": 1e-6}
    solution = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    return solution[:-1], float(solution[-1])


def _log_loss(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    return weights @ (np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits))) - targets * logits)
