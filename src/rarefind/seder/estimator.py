"""SEDER's density and scores, as a scikit-learn estimator.

Equation numbers are those of He and Carbonell, Prior-Free Rare Category Detection (2009).
"""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from rarefind.compute.blocks import run_blocks
from rarefind.compute.memory import require_memory
from rarefind.errors import InputError
from rarefind.neighbors.duplicates import distinct_rows
from rarefind.seder.features import checked_bandwidths, fit_features
from rarefind.seder.mixture import Mixture
from rarefind.seder.validation import checked_matrix

BASE_TWO = math.sqrt(2 * math.log(2))  # exp(-r²/2) is 2^(-(r / BASE_TWO)²)
FARTHEST = 1e100  # bandwidths; a new point beyond it is scored there, so that squared distances stay finite
BLOCK_CELLS = 2**18  # 2 MB, which stays in the cache through the steps of rescaling
WAY_OUT = "Discovery takes raw tables, with text and gaps"


class SEDER(DensityMixin, BaseEstimator):
    """Score rows by how fast the density changes around them (He and Carbonell, 2009).

    A compact rare class makes a steep bump in a smooth majority, so the rows with the highest scores are the ones to
    label first. `Discovery(data, strategy="seder")` asks about them in turn.

    Densities, gradients and bandwidths are in standardised units, ``(X - mean_) / scale_``, so no result depends on
    the columns' units. Constant columns are left out.

    Parameters
    ----------
    bandwidth : {"cv", "ucv"}, float or array of shape (n_features,), default="cv"
        "cv" is a cross-validation that ties, rounding and duplicates do not collapse. "ucv" is plain unbiased
        cross-validation within bounds. Numbers are used as they are.
    shrink : bool, default=True
        False fixes b at 1, which gives a plain kernel density: the paper's Kernel baseline.

    Attributes
    ----------
    mean_, scale_ : arrays of shape (n_features,)
        The standardisation. A constant column has scale 1.
    bandwidths_ : array of shape (n_features,)
        The paper's σ.
    shrinkage_ : array of shape (n_features,)
        The paper's b (equation 2.4).
    log_scores_ : array of shape (n_samples,)
        The log of equation 2.5. The scores are within 1e-4 of a direct evaluation, relative to their size.

    Notes
    -----
    With many features a row has no neighbour within reach, and its score says only how far it lies from the mean.
    Time is near linear in the distinct rows on most real tables, and quadratic when the kernels span the data.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = np.vstack([rng.normal(size=(500, 2)), rng.normal(1, 0.1, size=(60, 2))])
    >>> bool(SEDER().fit(X).log_scores_.argmax() >= 500)
    True
    """

    def __init__(self, bandwidth: str | ArrayLike = "cv", *, shrink: bool = True) -> None:
        self.bandwidth = bandwidth
        self.shrink = shrink

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate the density and score every row. `sample_weight` says how many times each row occurs."""
        points = checked_matrix(self, X, reset=True, way_out=WAY_OUT)
        n_rows, n_features = points.shape
        bandwidths = checked_bandwidths(self.bandwidth, n_features)
        weights = _checked_weights(sample_weight, n_rows)
        first, inverse, _ = distinct_rows(points)
        counts = np.bincount(inverse, weights)
        present = counts > 0
        rows = first[present]
        require_memory(len(rows) * (20 * n_features + 100), f"SEDER on {len(rows):,} rows of {n_features:,} features")

        fits = fit_features(points, rows, counts[present], bandwidths, shrink=self.shrink)
        self.mean_, self.scale_, self.bandwidths_, self.shrinkage_, varies = fits

        # With no varying column, one column of zeros stands in: a single Gaussian, flat at every row.
        self._columns = np.flatnonzero(varies) if varies.any() else np.array([0])
        b = self.shrinkage_[self._columns]
        self._widths = self.bandwidths_[self._columns] * np.sqrt(b)
        centers = self._in_kernel_units(points, rows, factor=b)
        self._mixture = Mixture(centers, counts[present], gains=BASE_TWO / self._widths)
        del centers  # a large mixture holds its own copy, as a tree
        if present.all():
            log_gradients = self._mixture.log_gradients_at_centers(1 / b)
        else:
            log_gradients = self._mixture.log_sums(self._in_kernel_units(points, first), gradient=True)
        self.log_scores_ = log_gradients[inverse] + self._log_peak()
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log of the density (equation 2.3) at each row. Subtract ``log(scale_).sum()`` for the columns' units."""
        return self._evaluate(X, gradient=False)

    def log_gradient_norm(self, X: ArrayLike) -> np.ndarray:
        """The log of the length of the density's gradient (Theorem 2.4) at each row."""
        return self._evaluate(X, gradient=True)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The total log-density of the rows."""
        return float(self.score_samples(X).sum())

    def _evaluate(self, X: ArrayLike, gradient: bool) -> np.ndarray:
        check_is_fitted(self)
        points = checked_matrix(self, X, reset=False, way_out=WAY_OUT)
        first, inverse, _ = distinct_rows(points)
        require_memory(20 * len(first) * points.shape[1], f"Scoring {len(first):,} rows")
        queries = self._in_kernel_units(points, first)
        return self._mixture.log_sums(queries, gradient=gradient)[inverse] + self._log_peak()

    def _log_peak(self) -> float:
        return -np.log(math.sqrt(2 * math.pi) * self._widths).sum()

    def _in_kernel_units(self, points: np.ndarray, rows: np.ndarray, factor: np.ndarray | float = 1.0) -> np.ndarray:
        columns = self._columns
        scaled = np.empty((len(rows), len(columns)))
        transform = columns, self.mean_[columns], self.scale_[columns], factor / (BASE_TWO * self._widths)
        block_size = max(1, BLOCK_CELLS // points.shape[1])
        run_blocks(_rescale, points, rows, *transform, scaled, n_items=len(rows), block_size=block_size)
        return scaled


def _rescale(
    points: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    factor: np.ndarray,
    scaled: np.ndarray,
    start: int,
    stop: int,
) -> None:
    block = scaled[start:stop]
    values = points[rows[start:stop]]
    if len(columns) < values.shape[1]:
        values = values[:, columns]
    with np.errstate(over="ignore"):
        np.subtract(values, mean, out=block)
        block /= scale
        block *= factor
    block.clip(-FARTHEST, FARTHEST, out=block)


def _checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}; give one count for each of the {n_rows} rows")
    if not (weights.min() >= 0 and 0 < weights.sum() <= 2**53):  # float64 counts exactly up to there
        raise InputError("sample_weight must hold counts: finite, not negative and not all zero")
    return weights
