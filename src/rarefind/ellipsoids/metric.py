"""The space in which the default's ellipsoids are learned.

An ellipsoid can only shrink from a ball, so the ball's metric matters most. It is learned as in a recursive feature
machine (Radhakrishnan, Beaglehole, Pandit and Belkin, 2024): fit a kernel regression to the labels, then stretch the
space by the average outer product of that fit's gradients, and repeat.
"""

import numpy as np

from rarefind.compute.blas import serial_blas
from rarefind.ellipsoids.squashing import LEAST_SPREAD
from rarefind.learning.calibration import fit_logistic, fit_wide_logistic
from rarefind.neighbors.pairwise import sq_distances

# These values were chosen on the design tables that docs/benchmarks.md names.
WIDEST_BASIS = 128  # columns that the metric is learned on; its eigenvectors take time in their cube
WIDEST_METRIC = 32  # directions that are kept; scoring takes time in proportion
NOISE_MARGIN = 1.2  # over the largest eigenvalue of pure noise, by the Marchenko–Pastur law
ROUNDS = 3  # of regression and stretching
REGRESSION_ROWS = 500  # the regression takes time in their cube
REGRESSION_POSITIVES = 200  # of those, at most, so that negatives stay the majority
REGRESSION_RIDGE = 0.02  # beside a kernel whose diagonal is 1
# Columns mean more than mixtures of them, so the correlations between gradients are shrunk:
DOUBTED_POSITIVES = 10  # by half at this many positives,
LEAST_SHRINKAGE = 0.1  # and by this much however many there are
STRETCH_POWER = 0.8  # under 1, so that one strong direction does not flatten the others
LEAST_STRETCH = 0.02  # no direction vanishes, so that the next round can still find it
TREND_RIDGE = 1.0  # a standard normal prior on each squashed column's slope

LEAST_EIGENVALUE = 1e-5  # of the largest; in float32 a smaller one is rounding
CUSP = 1e-4  # of the kernel's reach; rows closer than this are copies, up to rounding


def learn_projection(
    points: np.ndarray, positive_mass: np.ndarray, negative_mass: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """A matrix that maps points to the learned space and, last, to the class's linear trend; the trend's intercept."""
    is_positive = positive_mass > 0
    if points.shape[1] > WIDEST_BASIS:
        basis = _narrow_basis(points, is_positive, rng)
    else:
        basis = np.eye(points.shape[1], dtype=np.float32)
    narrow = points @ basis
    targets = positive_mass / (positive_mass + negative_mass)
    stretch = _learn_stretch(narrow - narrow.mean(axis=0), is_positive, targets, rng)
    trend, intercept = _fit_trend(points, positive_mass, negative_mass)
    return np.column_stack([basis @ stretch[:, -WIDEST_METRIC:], trend]), intercept


def _fit_trend(points: np.ndarray, positive_mass: np.ndarray, negative_mass: np.ndarray) -> tuple[np.ndarray, float]:
    """A logistic regression in which the positives weigh halfway, on a log scale, to as much as the negatives."""
    boosted = positive_mass * np.sqrt(negative_mass.sum() / positive_mass.sum())
    mass = boosted + negative_mass
    fit = fit_wide_logistic if points.shape[1] > WIDEST_BASIS else fit_logistic
    return fit(points, boosted / mass, mass, ridge=TREND_RIDGE)


def _narrow_basis(points: np.ndarray, is_positive: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For a wide table: the columns in which the positives stand out most, and the main directions of the others."""
    positives = points[rng.permutation(np.flatnonzero(is_positive))[:REGRESSION_POSITIVES]]
    sample = points[rng.permutation(len(points))[:REGRESSION_ROWS]]
    mean = sample.mean(axis=0)
    variance = sample.var(axis=0) + LEAST_SPREAD**2
    shift = (positives.mean(axis=0) - mean) / np.sqrt(variance)
    widening = np.log((positives.var(axis=0) + LEAST_SPREAD**2) / variance)
    contrast = shift**2 + widening**2 / 4  # the change in mean, and in the log of the standard deviation
    columns = np.argsort(-contrast, kind="stable")[: WIDEST_BASIS // 2]

    rest = sample - mean
    rest[:, columns] = 0
    directions = _principal_directions(rest, WIDEST_BASIS // 2)
    selection = np.zeros((points.shape[1], len(columns)), np.float32)
    selection[columns, np.arange(len(columns))] = 1
    return np.hstack([selection, directions])


def _principal_directions(centered: np.ndarray, most: int) -> np.ndarray:
    """As columns. One that is only noise is long for these rows and for no others, and would mislead the metric."""
    is_tall = len(centered) > centered.shape[1]
    gram = centered.T @ centered if is_tall else centered @ centered.T  # the smaller has the same eigenvalues
    values, vectors = np.linalg.eigh(gram)
    aspect = min(centered.shape) / max(centered.shape)
    noise_edge = NOISE_MARGIN * (1 + np.sqrt(aspect)) ** 2 * np.median(values)
    main = np.flatnonzero(values > max(noise_edge, LEAST_EIGENVALUE * values[-1]))[-most:]
    if is_tall:
        return vectors[:, main]
    return centered.T @ (vectors[:, main] / np.sqrt(values[main]))


def _learn_stretch(
    points: np.ndarray, is_positive: np.ndarray, targets: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Columns are orthogonal directions scaled by their importance, the most important last."""
    stretch = np.eye(points.shape[1])
    n_varying = np.count_nonzero(np.ptp(points, axis=0))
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
        importance *= n_varying / importance.sum()  # the space keeps its overall size
        stretch = vectors * np.sqrt(importance + LEAST_STRETCH)
    return stretch


def _regression_rows(points: np.ndarray, is_positive: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Some positives, and negatives drawn mostly from among those nearest to them."""
    positives = rng.permutation(np.flatnonzero(is_positive))[:REGRESSION_POSITIVES]
    negatives = np.flatnonzero(~is_positive)
    count = REGRESSION_ROWS - len(positives)
    if len(negatives) > count:
        to_nearest = sq_distances(points[positives], points[negatives]).min(axis=0)
        nearest_first = negatives[np.argsort(to_nearest)]
        # The first to arrive in an exponential race are a draw without replacement, by weights of 1 / mean wait.
        mean_waits = np.arange(len(negatives)) + count / 4
        waits = rng.exponential(size=len(negatives)) * mean_waits
        negatives = nearest_first[np.argpartition(waits, count)[:count]]
    return np.concatenate([positives, negatives])


def _regression_gradients(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The gradient at each point, up to a common factor, of a ridge regression with a Laplace kernel."""
    from scipy.linalg import cho_factor, cho_solve

    # The product needs float64 to tell copies from close rows. After it the ridge makes float32 enough.
    distances = sq_distances(points, points).astype(np.float32)
    np.sqrt(distances, out=distances)
    reach = distances.mean()
    if reach == 0:
        return np.zeros_like(points)
    similarity = distances / -reach
    np.exp(similarity, out=similarity)
    system = similarity.copy()
    system.flat[:: len(points) + 1] += REGRESSION_RIDGE
    residuals = (targets - targets.mean()).astype(np.float32)
    with serial_blas():
        factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        similarity *= cho_solve(factor, residuals, check_finite=False)
    distances[distances < CUSP * reach] = np.inf  # the kernel has a cusp, and so no gradient, at its own centre
    similarity /= distances
    return similarity @ points.astype(np.float32) - similarity.sum(axis=1)[:, None] * points
