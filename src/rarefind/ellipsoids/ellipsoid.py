"""One maximum excluding ellipsoid (Metzler et al., 2017), and its guarantee (Bousquet and Elisseeff, 2002)."""

import warnings
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rarefind.compute.memory import require_memory
from rarefind.compute.process import require_polars_for
from rarefind.errors import InputError
from rarefind.kernels.active_set import exclude_rows
from rarefind.kernels.simd.jit import read_only

RAW_TABLES = "RareDetector takes raw tables, with text and gaps"
ON_BOUNDARY = 1e-9  # support rows lie on the boundary up to rounding, and count as outside


class Ellipsoid(NamedTuple):
    """The set of x with (x − center)ᵀ M (x − center) < sq_radius, where M = I + factorᵀ factor.

    Attributes
    ----------
    center : ndarray of shape (n_features,)
    factor : ndarray of shape (rank, n_features)
    sq_radius : float
        R of the primal problem.
    support : ndarray of int
        The negatives that shape the ellipsoid: those on its boundary or inside it.
    bound, mu, lam, n_negatives
        The problem that was solved.
    risk : float
        The mean hinge loss of the training negatives.
    n_iter : int
        Pivots of the solver.
    converged : bool
    """

    center: np.ndarray
    factor: np.ndarray
    sq_radius: float
    support: np.ndarray
    bound: float
    mu: float
    lam: float
    n_negatives: int
    risk: float
    n_iter: int
    converged: bool

    @property
    def metric(self) -> np.ndarray:
        """M as a dense array."""
        require_memory(16 * len(self.center) ** 2, "a dense metric", "use `factor`, which holds it in low rank")
        return np.eye(len(self.center)) + self.factor.T @ self.factor

    @property
    def objective(self) -> float:
        """The minimum of the primal problem."""
        distortion = 0.0
        if len(self.factor):  # a ball has none, and its λ may be infinite
            distortion = self.lam * np.sum((self.factor @ self.factor.T) ** 2)
        return float(self.risk + self.mu * (self.bound - self.sq_radius) ** 2 + distortion)

    def sq_distance(self, X: ArrayLike) -> np.ndarray:
        """The squared distance of each row from the centre, under M."""
        rows = _as_rows(X, "X", len(self.center))
        _require_finite(rows, "X")
        return sq_lengths(rows - self.center, self.factor)

    def contains(self, X: ArrayLike) -> np.ndarray:
        """Whether each row is strictly inside."""
        return self.sq_distance(X) < self.sq_radius - ON_BOUNDARY * self.bound

    def loss(self, X: ArrayLike) -> np.ndarray:
        """The hinge loss [R − squared distance]₊ of each row, taken as a negative."""
        return np.maximum(self.sq_radius - self.sq_distance(X), 0)

    @property
    def stability(self) -> float:
        """The most that replacing one training negative can change the loss of any row: (1/μ + B²/λ) / n."""
        return (1 / self.mu + self.bound**2 / self.lam) / max(self.n_negatives, 1)

    def risk_bound(self, delta: float = 0.05, *, form: str = "tight", kappa: float = 1.0) -> float:
        """A value that the expected loss on new negatives stays under, with probability 1 − `delta`.

        The loss never exceeds `bound`, so a larger result says nothing: it is vacuous. The guarantee needs negatives
        drawn independently, and `bound`, `mu` and `lam` chosen without looking at them.

        Parameters
        ----------
        form : {"tight", "slides"}
            Both put a stability β/n and a largest loss K into the theorem of Bousquet and Elisseeff (2002).
            "tight" has β = 1/μ + B²/λ and K = B. "slides" has the authors' β = 2 max(1, 4B²)² / (κ min(μ, λ)) and
            K = B + 4B² √(μB²/λ + d).
        kappa : float
            The constant κ, which the authors leave open. Only "slides" uses it.
        """
        if not 0 < delta < 1:
            raise InputError(f"delta must lie between 0 and 1, not {delta!r}")
        if self.n_negatives < 2:
            raise InputError(f"the guarantee needs at least 2 negatives, and this ellipsoid had {self.n_negatives}")
        if form == "tight":
            beta = self.stability * self.n_negatives
            largest_loss = self.bound
        elif form == "slides":
            beta = 2 * max(1, 4 * self.bound**2) ** 2 / (positive_number(kappa, "kappa") * min(self.mu, self.lam))
            metric_norm = np.sqrt(self.mu * self.bound**2 / self.lam + len(self.center))
            largest_loss = self.bound + 4 * self.bound**2 * metric_norm
        else:
            raise InputError(f'form must be "tight" or "slides", not {form!r}')
        deviation = np.sqrt(np.log(1 / delta) / (2 * self.n_negatives))
        return float(self.risk + 2 * beta / self.n_negatives + (4 * beta + largest_loss) * deviation)


def max_excluding_ellipsoid(
    center: ArrayLike, negatives: ArrayLike, *, bound: float, mu: float, lam: float
) -> Ellipsoid:
    """The largest ellipsoid around `center` that keeps the negatives out (Metzler et al., 2017), solved exactly.

    Minimises ``mean([R − (x − c)ᵀM(x − c)]₊) + mu (bound − R)² + lam ‖M − I‖²`` over M and 0 ≤ R ≤ bound. The cost is
    one pass over the negatives, and then depends only on those within `bound` of the centre.

    Parameters
    ----------
    center : array of shape (n_features,)
    negatives : array of shape (n_negatives, n_features)
    bound : float
        B, the largest squared radius.
    mu : float
        How hard R is pulled towards `bound`. At most ``2 n mu bound`` negatives end up inside.
    lam : float
        How hard M is pulled towards the identity. Infinity gives a ball.

    Examples
    --------
    >>> ellipsoid = max_excluding_ellipsoid([0, 0], [[1, 0], [-1, 0]], bound=4, mu=10, lam=1e-3)
    >>> ellipsoid.contains([[0, 1.5], [1.5, 0]]).tolist()
    [True, False]
    """
    bound = positive_number(bound, "bound")
    mu = positive_number(mu, "mu")
    lam = positive_number(lam, "lam", allow_infinity=True)
    point = _as_floats(center, "center")
    if point.ndim != 1 or not point.size:
        raise InputError(f"center must be one row of numbers, but its shape is {point.shape}")
    rows = _as_rows(negatives, "negatives", len(point))
    n = max(len(rows), 1)
    pull = n * mu * bound
    stiffness = n * lam / bound
    factor, sq_radius, support, loss, n_iter, converged, is_finite = exclude_rows(point, rows, bound, pull, stiffness)
    if not (is_finite and len(rows)):  # a pass of its own over the rows would take longer than solving
        _require_finite(point[None], "center")
        _require_finite(rows, "negatives")
    if not converged:
        warn_unconverged(1)
    return Ellipsoid(
        center=point.copy(),
        factor=factor,
        sq_radius=sq_radius,
        support=support,
        bound=bound,
        mu=mu,
        lam=lam,
        n_negatives=len(rows),
        risk=loss / n,
        n_iter=n_iter,
        converged=converged,
    )


def sq_lengths(offsets: np.ndarray, factor: np.ndarray) -> np.ndarray:
    return (offsets**2).sum(axis=1) + ((offsets @ factor.T) ** 2).sum(axis=1)


def warn_unconverged(n_ellipsoids: int) -> None:
    from sklearn.exceptions import ConvergenceWarning  # not at the top: one ellipsoid needs no scikit-learn

    message = f"{n_ellipsoids} ellipsoid(s) missed the optimum by more than rounding; use a less extreme mu or lam"
    warnings.warn(message, ConvergenceWarning, stacklevel=3)


def positive_number(value: object, name: str, *, allow_infinity: bool = False) -> float:
    is_number = isinstance(value, (float, Real)) and not isinstance(value, bool)
    number = float(value) if is_number else np.nan  # type: ignore[arg-type]
    if not (number > 0 and (allow_infinity or number < np.inf)):
        kind = "number" if allow_infinity else "finite number"
        raise InputError(f"{name} must be a {kind} above 0, not {value!r}")
    return number


def _as_floats(data: ArrayLike, name: str) -> np.ndarray:
    require_polars_for(data)
    try:
        return read_only(np.asarray(data), np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold only numbers, in rows of equal length ({error})") from None


def _as_rows(data: ArrayLike, name: str, n_features: int) -> np.ndarray:
    rows = _as_floats(data, name)
    if rows.shape == (0,):
        return rows.reshape(0, n_features)
    if rows.ndim != 2 or rows.shape[1] != n_features:
        raise InputError(f"{name} must have shape (n, {n_features}), like the centre, but its shape is {rows.shape}")
    return rows


def _require_finite(rows: np.ndarray, name: str) -> None:
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise InputError(f"{name} has {rows[row, column]} at row {row}, column {column}; fill the gap or drop the row")
