"""The stack's two logistic regressions: a linear trend, and a smooth surface of Gaussian bumps.

Trees cut along few columns at a time. These win where the classes overlap and the evidence is spread over many.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from rarefind.ellipsoids.metric import sq_distances
from rarefind.learning.calibration import fit_logistic

# These values were chosen on the development tasks of benchmarks/detection.py.
FOLDS = 4
MOST_FEATURES = 96  # Newton's method costs their square, so a wider table gives its most telling ones
LEAST_SPREAD = 0.75  # keeps a rare indicator from being stretched
TREND_ROWS, TREND_RIDGE = 8000, 0.3
SURFACE_ROWS, SURFACE_RIDGE = 2000, 0.03
N_BUMPS = 160
WHITENING_RIDGE = 0.3
STRETCH_POWER, LEAST_IMPORTANCE = 0.3, 0.05
SLOPE_SCALE = 0.3  # of the surface's linear part against its bumps

Fit = TypeVar("Fit")


class Task(NamedTuple):
    view: np.ndarray
    is_interest: np.ndarray
    weights: np.ndarray
    folds: np.ndarray


class Surface(NamedTuple):
    """With p = `view[:, features] @ projection`, it is `sum(heights * exp(-|p - centers|²)) + p @ slopes`."""

    features: np.ndarray
    projection: np.ndarray
    centers: np.ndarray
    heights: np.ndarray
    slopes: np.ndarray  # and the intercept last


def deal_folds(is_interest: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row, by group. Groups of interest are dealt first, so that every fold gets its share."""
    has_interest = np.bincount(groups, is_interest) > 0
    return np.argsort(np.argsort(rng.random(len(has_interest)) - has_interest))[groups] % FOLDS


def _cross_fit(
    task: Task,
    appeal: np.ndarray,
    most_rows: int,
    fit: Callable[[np.ndarray, np.ndarray], Fit],
    score: Callable[[Fit, np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> tuple[Fit, np.ndarray] | None:
    """`fit(rows, weights)` on all folds, and each row's score from a fit without its own. None if a fit lacks a side.

    Each side of the task gives about half of `most_rows`, drawn in proportion to `appeal`.
    """
    side = task.is_interest.astype(int)
    rates = np.minimum(1, most_rows / 2 * appeal / np.bincount(side, appeal)[side])
    used, weights = np.flatnonzero(rng.random(len(side)) < rates), task.weights / rates
    parts = [used[task.folds[used] != fold] for fold in range(FOLDS)]
    if not np.ptp(side[used]):
        return None
    whole, held_out = fit(used, weights[used]), np.empty(len(side))
    for fold, rows in enumerate(parts):
        # Without this fold a side may be empty. Its one group is then no fair test, and any score will do for it.
        part = fit(rows, weights[rows]) if len(rows) and np.ptp(side[rows]) else whole
        held_out[task.folds == fold] = score(part, task.view[task.folds == fold])
    return whole, held_out


def fit_trend(task: Task, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray] | None:
    """The coefficients with the intercept last, and held-out log odds."""

    def fit(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        view, is_interest = task.view[rows], task.is_interest[rows]
        mean, spread = view.mean(axis=0), np.maximum(view.std(axis=0), LEAST_SPREAD)
        shift = np.abs(view[is_interest].mean(axis=0) - view[~is_interest].mean(axis=0)) / spread
        used = np.sort(np.argsort(-shift, kind="stable")[:MOST_FEATURES])
        tilt = (weights[~is_interest].sum() / weights[is_interest].sum()) ** 0.25
        features, tilted = (view[:, used] - mean[used]) / spread[used], weights * np.where(is_interest, tilt, 1 / tilt)
        coefficients, intercept = fit_logistic(features, is_interest.astype(float), tilted, ridge=TREND_RIDGE)
        trend = np.zeros(view.shape[1] + 1, np.float32)
        trend[used] = coefficients / spread[used]
        trend[-1] = intercept - trend[:-1] @ mean
        return trend

    return _cross_fit(task, np.ones(len(task.view)), TREND_ROWS, fit, trend_logits, rng)


def trend_logits(trend: np.ndarray, view: np.ndarray) -> np.ndarray:
    return np.einsum("ij,j->i", view, trend[:-1]) + trend[-1]  # unlike BLAS, this sums alike alone and in a batch


def fit_surface(
    task: Task, suspicion: np.ndarray, importance: np.ndarray, rng: np.random.Generator
) -> tuple[Surface, np.ndarray] | None:
    """The surface and held-out log odds.

    The bumps sit on rows of interest and on normal rows of high `suspicion`, in a space where features are stretched
    by their `importance` and then partly whitened.
    """
    features = np.sort(np.argsort(-importance, kind="stable")[:MOST_FEATURES])
    sample = task.view[:: 1 + len(task.view) // TREND_ROWS, features].astype(np.float64)
    stretch = (importance[features] / max(importance.mean(), 1e-9) + LEAST_IMPORTANCE) ** STRETCH_POWER
    stretch /= np.maximum(sample.std(axis=0), LEAST_SPREAD)
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(sample * stretch, rowvar=False, bias=True)))
    whitened = np.sum(variances / (variances + WHITENING_RIDGE))
    projection = stretch[:, None] * directions / np.sqrt((variances + WHITENING_RIDGE) * 2 * max(whitened, 1e-9))
    # The linear part is penalised in the stretched space, where the main directions are the cheap ones.
    slope_scales = SLOPE_SCALE * np.sqrt((variances + WHITENING_RIDGE) * 2 * max(whitened, 1e-9))
    appeal = np.where(task.is_interest, 1, suspicion + suspicion.mean() / 2 + 1e-3)

    def fit(rows: np.ndarray, weights: np.ndarray) -> Surface:
        points = task.view[rows][:, features] @ projection
        waits = rng.exponential(size=len(rows)) / np.where(task.is_interest[rows], 3, appeal[rows])
        is_early = np.cumsum(task.is_interest[rows][order := np.argsort(waits)]) <= 0.6 * N_BUMPS
        centers = points[order[is_early | ~task.is_interest[rows][order]][:N_BUMPS]]
        # Nyström's features: a ridge on their coefficients is the kernel's own norm.
        values, vectors = np.linalg.eigh(_bumps(centers, centers))
        basis = vectors[:, values > 1e-4] / np.sqrt(values[values > 1e-4])
        design = np.column_stack([_bumps(points, centers) @ basis, points * slope_scales])
        found, intercept = fit_logistic(design, task.is_interest[rows].astype(float), weights, ridge=SURFACE_RIDGE)
        heights, slopes = np.split(found, [basis.shape[1]])
        return Surface(features, projection, centers, basis @ heights, np.append(slopes * slope_scales, intercept))

    return _cross_fit(task, appeal, SURFACE_ROWS, fit, surface_logits, rng)


def _bumps(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    exponents = np.minimum(sq_distances(points, centers), 50)  # beyond that, exp slows down for nothing
    return np.exp(np.negative(exponents, out=exponents), out=exponents)


def surface_logits(surface: Surface, view: np.ndarray) -> np.ndarray:
    """Rounding to float32 hides that BLAS sums a row differently alone and in a batch."""
    points = view.take(surface.features, axis=1).astype(np.float64) @ surface.projection
    logits = _bumps(points, surface.centers) @ surface.heights + points @ surface.slopes[:-1] + surface.slopes[-1]
    return logits.astype(np.float32)
