"""The space in which the default's ellipsoids are learned.

An ellipsoid can only shrink from a ball, so the ball's metric matters most. It is learned as in a recursive feature
machine: fit a kernel regression to the labels, then stretch the directions along which that fit changes.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from rarefind.compute.blocks import run_blocks
from rarefind.learning.calibration import fit_logistic, fit_wide_logistic
from rarefind.neighbors.pairwise import sq_distances

# These values were chosen on the development tasks of benchmarks/me2_default.py.
SCALING_ROWS = 4096
LEAST_SPREAD = 0.5  # keeps a rare indicator from being stretched without limit
FARTHEST = 60.0  # in squashed units; 1e13 typical deviations
WIDEST_BASIS = 128
NOISE_MARGIN = 1.2  # over the largest eigenvalue of pure noise, by the Marchenko–Pastur law
WIDEST_METRIC = 32
ROUNDS = 3
REGRESSION_POSITIVES, REGRESSION_ROWS = 200, 500
REGRESSION_RIDGE = 0.02
# Columns mean more than mixtures of them, so correlations between gradients shrink: by half at this many positives.
DOUBTED_POSITIVES, LEAST_SHRINKAGE = 10, 0.1
STRETCH_POWER = 0.8
LEAST_STRETCH = 0.02
TREND_RIDGE = 1.0
BLOCK_CELLS = 2**17


class Scaling(NamedTuple):
    """Columns become `unit · asinh((x − median) · gain)`, which is free of units and tames long tails."""

    median: np.ndarray
    gain: np.ndarray
    unit: np.ndarray


def fit_scaling(X: np.ndarray, rng: np.random.Generator) -> Scaling:
    sample = X[rng.choice(len(X), SCALING_ROWS, replace=False)] if len(X) > SCALING_ROWS else X
    median = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
    deviations = np.sort(np.abs(sample / 2 - median / 2), axis=0)  # halved, so that no difference overflows
    n_ties = (deviations == 0).sum(axis=0)
    typical = deviations[(n_ties + len(sample) - 1) // 2, np.arange(X.shape[1])]
    for column in np.flatnonzero(typical == 0) if len(sample) < len(X) else ():
        typical[column] = np.abs(X[:, column] / 2 - median[column] / 2).max()
    gain = np.divide(0.25, typical, out=np.zeros(len(typical)), where=typical > 1e-300)
    spread = squash(Scaling(median, gain, np.full(len(gain), 2.0)), sample).std(axis=0, dtype=np.float64)
    return Scaling(median, gain, 2 / np.maximum(spread, LEAST_SPREAD))


def squash(scaling: Scaling, X: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        scaled = np.multiply(X, 0.5, dtype=np.float64)
        scaled -= scaling.median / 2
        scaled *= 2 * scaling.gain
    squashed = np.arcsinh(np.clip(scaled, -np.sinh(FARTHEST / 2), np.sinh(FARTHEST / 2), out=scaled).astype(np.float32))
    squashed *= scaling.unit.astype(np.float32)
    return squashed


def squash_all(scaling: Scaling, X: np.ndarray) -> np.ndarray:
    squashed = np.empty(X.shape, np.float32)
    run_blocks(_squash_block, scaling, X, squashed, n_items=len(X), block_size=max(1, BLOCK_CELLS // X.shape[1]))
    return squashed


def _squash_block(scaling: Scaling, X: np.ndarray, squashed: np.ndarray, start: int, stop: int) -> None:
    squashed[start:stop] = squash(scaling, X[start:stop])


def learn_projection(
    points: np.ndarray, positive_mass: np.ndarray, negative_mass: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """A matrix that maps points to the learned space and, last, to the class's linear trend; the trend's intercept."""
    is_positive, is_wide = positive_mass > 0, points.shape[1] > WIDEST_BASIS
    basis = _narrow_basis(points, is_positive, rng) if is_wide else np.eye(points.shape[1], dtype=np.float32)
    narrow, targets = points @ basis, positive_mass / (positive_mass + negative_mass)
    stretch = basis @ _learn_stretch(narrow - narrow.mean(axis=0), is_positive, targets, rng)[:, -WIDEST_METRIC:]
    boosted = positive_mass * np.sqrt(negative_mass.sum() / positive_mass.sum())
    mass = boosted + negative_mass
    trend, intercept = (fit_wide_logistic if is_wide else fit_logistic)(points, boosted / mass, mass, ridge=TREND_RIDGE)
    return np.column_stack([stretch, trend]), intercept


def _narrow_basis(points: np.ndarray, is_positive: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For a wide table: the columns in which the positives stand out most, and the main directions of the others."""
    positives = points[rng.permutation(np.flatnonzero(is_positive))[:REGRESSION_POSITIVES]]
    sample = points[rng.permutation(len(points))[:REGRESSION_ROWS]]
    mean, variance = sample.mean(axis=0), sample.var(axis=0) + LEAST_SPREAD**2
    shift = (positives.mean(axis=0) - mean) / np.sqrt(variance)
    widening = np.log((positives.var(axis=0) + LEAST_SPREAD**2) / variance)
    columns = np.argsort(-(shift**2 + widening**2 / 4), kind="stable")[: WIDEST_BASIS // 2]
    rest = sample - mean
    rest[:, columns] = 0
    values, vectors = np.linalg.eigh(rest @ rest.T)
    # A direction that is only noise is long for the sampled rows and for no others, which would mislead the metric.
    rank = min(rest.shape)
    noise_edge = NOISE_MARGIN * (1 + np.sqrt(rank / max(rest.shape))) ** 2 * np.median(values[-rank:])
    main = np.flatnonzero(values > max(noise_edge, 1e-5 * values[-1]))[-WIDEST_BASIS // 2 :]
    basis = np.zeros((points.shape[1], WIDEST_BASIS), np.float32)
    basis[columns, np.arange(len(columns))] = 1
    basis[:, len(columns) : len(columns) + len(main)] = rest.T @ (vectors[:, main] / np.sqrt(values[main]))
    return basis


def _learn_stretch(
    points: np.ndarray, is_positive: np.ndarray, targets: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Columns are orthogonal directions scaled by their importance, the most important last."""
    stretch, n_varying = np.eye(points.shape[1]), np.count_nonzero(np.ptp(points, axis=0))
    shrinkage = max(DOUBTED_POSITIVES / (DOUBTED_POSITIVES + is_positive.sum()), LEAST_SHRINKAGE)
    for _ in range(ROUNDS):
        stretched = points @ stretch.astype(np.float32)
        rows = _regression_rows(stretched, is_positive, rng)
        gradients = _regression_gradients(stretched[rows].astype(np.float64), targets[rows]) @ stretch.T
        outer = gradients.T @ gradients
        outer += shrinkage * (np.diag(np.diag(outer)) - outer)
        if not outer.trace() > 0:
            break
        values, vectors = np.linalg.eigh(outer)
        importance = values.clip(0) ** STRETCH_POWER
        stretch = vectors * np.sqrt(importance * (n_varying / importance.sum()) + LEAST_STRETCH)
    return stretch


def _regression_rows(points: np.ndarray, is_positive: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Some positives, and negatives drawn mostly from among those nearest to them."""
    positives = rng.permutation(np.flatnonzero(is_positive))[:REGRESSION_POSITIVES]
    negatives, count = np.flatnonzero(~is_positive), REGRESSION_ROWS - len(positives)
    if len(negatives) > count:
        nearest_first = negatives[np.argsort(sq_distances(points[positives], points[negatives]).min(axis=0))]
        waits = rng.exponential(size=len(negatives)) * (np.arange(len(negatives)) + count / 4)
        negatives = nearest_first[np.argpartition(waits, count)[:count]]
    return np.concatenate([positives, negatives])


def _regression_gradients(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The gradient at each point, up to a common factor, of a ridge regression with a Laplace kernel."""
    distances = np.sqrt(sq_distances(points, points))
    reach = distances.mean()
    if reach == 0:
        return np.zeros_like(points)
    similarity = np.exp(distances / -reach)
    system = similarity.copy()
    system.flat[:: len(points) + 1] += REGRESSION_RIDGE
    factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
    similarity *= cho_solve(factor, targets - targets.mean(), check_finite=False)
    distances[distances < 1e-4 * reach] = np.inf  # the kernel has a cusp, and so no gradient, at its own centre
    similarity /= distances
    return similarity @ points - similarity.sum(axis=1)[:, None] * points
