"""The minimum enclosing ball as a scikit-learn outlier detector."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from rarefind.compute.blas import serial_blas
from rarefind.ellipsoids.ellipsoid import RAW_TABLES, positive_number
from rarefind.ellipsoids.svdd import gaussian_sums, solve_ball
from rarefind.errors import InputError
from rarefind.seder.validation import checked_matrix

LARGEST_SCATTER = 1e300  # leaves float64 room to add and subtract squared distances


class MinimumEnclosingBall(OutlierMixin, BaseEstimator):
    """The smallest ball that holds the rows, or most of them (SVDD; Tax and Duin, 2004). Outliers lie outside.

    Minimises ``R² + mu · mean([‖x − c‖² − R²]₊)`` over the centre c and the radius R. Distances are in the columns'
    own units, so scale the columns first. Time is near linear in the rows for the plain ball, and grows with rows²/mu
    under the kernel.

    Parameters
    ----------
    mu : float
        At most one training row in `mu` is left outside. At least 1; infinity gives the hard ball.
    kernel : {"linear", "rbf"}
        "rbf" is the Gaussian kernel. Its ball has the boundary of scikit-learn's ``OneClassSVM(nu=1 / mu)``.
    gamma : "scale" or float
        The kernel is ``exp(-gamma ‖x − y‖²)``. "scale" is 1 over the sum of the columns' variances.
    tol : float
        How far the optimality conditions may be off, as a share of R².

    Attributes
    ----------
    center_ : ndarray of shape (n_features,)
        Of the plain ball.
    radius_ : float
    support_, dual_coef_ : ndarray of shape (n_supports,)
        The training rows on the boundary or outside, and their weights in the centre.
    support_vectors_ : ndarray of shape (n_supports, n_features)
    gamma_ : float or None
    offset_ : float
        `decision_function` is `score_samples` less this.
    n_iter_ : int

    Examples
    --------
    >>> ball = MinimumEnclosingBall(mu=np.inf).fit([[0, 0], [6, 8], [3, 3]])
    >>> ball.center_.round(6).tolist(), round(ball.radius_, 6)
    ([3.0, 4.0], 5.0)
    >>> ball.predict([[6, 8], [7, 8]]).tolist()
    [1, -1]
    """

    def __init__(
        self, *, mu: float = 10.0, kernel: str = "linear", gamma: str | float = "scale", tol: float = 1e-7
    ) -> None:
        self.mu = mu
        self.kernel = kernel
        self.gamma = gamma
        self.tol = tol

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Find the ball. `y` is ignored."""
        mu = positive_number(self.mu, "mu", allow_infinity=True)
        tol = positive_number(self.tol, "tol")
        if mu < 1:
            raise InputError(f"mu must be at least 1, not {self.mu!r}: below that the best radius is 0")
        if self.kernel not in ("linear", "rbf"):
            raise InputError(f'kernel must be "linear" or "rbf", not {self.kernel!r}')
        gamma = None if self.gamma == "scale" else positive_number(self.gamma, 'gamma, unless "scale",')
        matrix = checked_matrix(self, X, reset=True, way_out=RAW_TABLES)
        with np.errstate(over="ignore", invalid="ignore"):
            variance = float((matrix - matrix[0]).var(axis=0, dtype=np.float64).sum())
        if not variance * len(matrix) < LARGEST_SCATTER:
            raise InputError("the values are too large to square; scale the columns first")
        if self.kernel == "linear":
            gamma = None
        elif gamma is None:
            gamma = 1 / variance if variance > 0 else 1.0
        self.gamma_ = gamma
        with serial_blas():
            ball = solve_ball(matrix, mu, self.gamma_, tol)
        if not ball.converged:
            warnings.warn(f"the ball did not reach tol={tol}; raise tol", ConvergenceWarning, stacklevel=2)
        self.support_ = np.flatnonzero(ball.alpha)
        self.support_vectors_ = matrix[self.support_].astype(np.float64)
        self.dual_coef_ = ball.alpha[self.support_]
        self.radius_ = float(np.sqrt(ball.sq_radius))
        self.n_iter_ = max(ball.n_iter, 1)
        self._center_sq_norm = ball.center_sq_norm
        if self.gamma_ is None:
            self.center_ = matrix[0] + self.dual_coef_ @ (self.support_vectors_ - matrix[0])
        elif hasattr(self, "center_"):
            del self.center_
        # Rows on the boundary count as inside, however their distances round.
        on_boundary = self.support_vectors_[self.dual_coef_ < mu / len(matrix)]
        self.offset_ = -self._sq_distances(on_boundary).max(initial=ball.sq_radius) - ball.slack
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Minus the squared distance from the centre: lower is more of an outlier."""
        check_is_fitted(self, "offset_")
        return -self._sq_distances(checked_matrix(self, X, reset=False, way_out=RAW_TABLES))

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """R² less the squared distance from the centre: negative outside the ball."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """1 for a row in the ball or on it, and −1 for an outlier."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def _sq_distances(self, matrix: np.ndarray) -> np.ndarray:
        if self.gamma_ is not None:
            sums = gaussian_sums(matrix, self.support_vectors_, self.dual_coef_, self.gamma_)
            return 1 + self._center_sq_norm - 2 * sums
        offsets = matrix - self.center_
        with np.errstate(over="ignore"):
            return np.square(offsets, out=offsets).sum(axis=1)
