"""ME² as a scikit-learn classifier."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from rarefind.compute.logistic import log_expit, softmax
from rarefind.compute.process import require_polars_for
from rarefind.ellipsoids.ellipsoid import RAW_TABLES, positive_number
from rarefind.ellipsoids.explanation import EllipsoidExplanation
from rarefind.ellipsoids.paper import explain_paper, fit_paper, paper_margins, parameter_grid
from rarefind.ellipsoids.scorer import explain_rows, fit_scorer, score_rows
from rarefind.errors import InputError
from rarefind.learning.thresholds import best_f1_threshold
from rarefind.limits import MAX_CLASSES
from rarefind.seder.validation import checked_matrix

CENTER_BUDGET = 16_384  # ellipsoids in all: sixteen classes can have as many as one class may
# With no signal, a class's best F1 comes from claiming every row, and several such classes leave the background none.
# So a claim must beat the prior odds by a factor of the number of classes that compete, up to this.
MOST_LIFT = 3
BALANCED = 2  # where no class is over twice another, none is rare, and the most probable one is predicted


class ME2Classifier(ClassifierMixin, BaseEstimator):
    """Detect rare classes by an ellipsoid around each of their examples (Metzler et al., 2017).

    Every class but the background gets ellipsoids that exclude all other classes. The background is the larger of two
    classes, or among more, one that holds over half of the rows. It is predicted where no other class claims a row.

    Ellipsoids describe the neighbourhoods of the examples, so a kind of row with no example is missed. Time grows
    linearly with the rows. The table must hold only numbers: `RareDetector` takes raw ones.

    Parameters
    ----------
    method : {"auto", "paper"}
        "auto" needs no tuning or scaling. It learns a metric for the table, sums precision-weighted ellipsoids, adds
        a linear trend, and where classes are rare, sets thresholds for the best F1 on held-out scores. "paper" is the
        published method, on the columns as they are: a row is positive inside the ellipsoid of its nearest example.
    bound, mu, lam : float or list of float, optional
        B, μ and λ of "paper"; see `max_excluding_ellipsoid`. A number is fixed, and a list is searched by
        cross-validation. The default searches a grid that suits the table.
    cv : int
        Folds of that search.
    random_state : int, RandomState or None
        Seeds the folds and samples.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    targets_ : ndarray of int
        The positions in `classes_` of the classes that have ellipsoids.
    thresholds_ : ndarray of shape (n_targets,)
        A class claims the rows that score above this: log odds for "auto", a margin from −1 to 1 for "paper".
        It can be changed without refitting.
    best_params_ : list of dict
        For "paper": the `bound`, `mu` and `lam` of each target.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = np.vstack([rng.normal(size=(500, 3)), rng.normal([4, 0, 0], 0.3, size=(6, 3))])
    >>> model = ME2Classifier().fit(X, ["normal"] * 500 + ["fault"] * 6)
    >>> model.predict([[4, 0, 0], [0, 0, 0]]).tolist()
    ['fault', 'normal']
    >>> int(model.explain([[4, 0, 0]]).toward.argmax())  # the column that makes it a fault
    0
    """

    def __init__(
        self,
        *,
        method: str = "auto",
        bound: ArrayLike | None = None,
        mu: ArrayLike | None = None,
        lam: ArrayLike | None = None,
        cv: int = 4,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.bound = bound
        self.mu = mu
        self.lam = lam
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the ellipsoids of every class but the background."""
        grids = self._checked_grids()
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        matrix = checked_matrix(self, X, reset=True, way_out=RAW_TABLES)
        classes, codes = _encode_classes(y, len(matrix))
        targets = _target_classes(codes)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        if self.method == "auto":
            self.scorer_, held_out = fit_scorer(matrix, codes, targets, center_budget=CENTER_BUDGET, random_state=seed)
            self.thresholds_ = _thresholds(held_out, codes, targets)
        else:
            self.models_ = []
            for target in targets:
                is_positive = codes == target
                grid = parameter_grid(matrix, is_positive, *grids)
                self.models_.append(fit_paper(matrix, is_positive, grid, n_folds=self.cv, seed=seed))
            self.best_params_ = [model.setting._asdict() for model in self.models_]
            self.thresholds_ = np.zeros(len(targets))
        self.targets_ = targets
        self.classes_ = classes
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Scores less their thresholds; the background has 0. With two classes, above 0 means `classes_[1]`."""
        margins = self._by_class(self._margins(self._checked(X)), of_background=0.0)
        if len(self.classes_) == 2:
            return margins[:, 1] - margins[:, 0]
        return margins

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class that is farthest above its threshold. A rare class need not be the most probable to win."""
        just_above_zero = np.finfo(float).tiny  # the background wins a tie
        margins = self._by_class(self._margins(self._checked(X)), of_background=just_above_zero)
        return self.classes_[margins.argmax(axis=1)]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Probabilities in the order of `classes_`, calibrated on held-out scores at the training class shares."""
        logits = self._scores(self._checked(X))
        if hasattr(self, "models_"):
            logits *= [model.slope for model in self.models_]
            logits += [model.intercept for model in self.models_]
        log_none_of_them = log_expit(-logits).sum(axis=1, keepdims=True)
        return softmax(self._by_class(log_expit(logits), of_background=log_none_of_them), axis=1)

    def explain(self, X: ArrayLike, label: Any = None) -> EllipsoidExplanation:
        """The training row that each row falls near, and the columns that put it inside or outside that ellipsoid.

        `label` names the class to compare with. By default it is, for each row, the class with ellipsoids that comes
        closest to claiming it.
        """
        matrix = self._checked(X)
        labels = self.classes_[self.targets_].tolist()
        if label is None:
            chosen = self._margins(matrix).argmax(axis=1)
        elif label in labels:
            chosen = np.full(len(matrix), labels.index(label))
        else:
            raise InputError(f"class {label!r} has no ellipsoids; choose from {labels}")
        n = len(matrix)
        whole = EllipsoidExplanation(
            example=np.empty(n, np.int64),
            sq_distance=np.empty(n),
            apart=np.empty(matrix.shape),
            toward=np.empty(matrix.shape),
        )
        for index in np.unique(chosen):
            rows = chosen == index
            if hasattr(self, "models_"):
                part = explain_paper(self.models_[index], matrix[rows])
            else:
                part = explain_rows(self.scorer_, matrix[rows], index)
            for field, values in zip(whole, part, strict=True):
                field[rows] = values
        return whole

    def _checked(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "classes_")
        return checked_matrix(self, X, reset=False, way_out=RAW_TABLES)

    def _scores(self, matrix: np.ndarray) -> np.ndarray:
        if hasattr(self, "models_"):
            return np.column_stack([paper_margins(model, matrix) for model in self.models_])
        return score_rows(self.scorer_, matrix)

    def _margins(self, matrix: np.ndarray) -> np.ndarray:
        return self._scores(matrix) - self.thresholds_

    def _by_class(self, of_targets: np.ndarray, of_background: float | np.ndarray) -> np.ndarray:
        columns = np.full((len(of_targets), len(self.classes_)), of_background)
        columns[:, self.targets_] = of_targets
        return columns

    def _checked_grids(self) -> list[list[float] | None]:
        if self.method not in ("auto", "paper"):
            raise InputError(f'method must be "auto" or "paper", not {self.method!r}')
        if not isinstance(self.cv, Integral) or self.cv < 2:
            raise InputError(f"cv must be a whole number of folds, 2 or more, not {self.cv!r}")
        grids: list[list[float] | None] = []
        for name in "bound", "mu", "lam":
            given = getattr(self, name)
            if given is None:
                grids.append(None)
                continue
            if self.method == "auto":
                raise InputError(f'{name} belongs to the published method; add method="paper" or leave {name} out')
            values = np.ravel(given).tolist() or [given]  # an empty list is refused as no number
            grids.append([positive_number(value, name, allow_infinity=name == "lam") for value in values])
        return grids


def _target_classes(codes: np.ndarray) -> np.ndarray:
    """The classes that get ellipsoids: all but the background, if there is one."""
    counts = np.bincount(codes)
    classes = np.arange(len(counts))
    if len(counts) == 2 or 2 * counts.max() > len(codes):
        return np.delete(classes, counts.argmax())
    return classes


def _thresholds(held_out: np.ndarray, codes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The log odds above which each target claims a row."""
    counts = np.bincount(codes)
    if counts.max() <= BALANCED * counts.min():
        return np.zeros(len(targets))
    best = [best_f1_threshold(held_out[:, i], codes == target) for i, target in enumerate(targets)]
    prior_odds = counts[targets] / (len(codes) - counts[targets])
    lift = min(len(targets), MOST_LIFT)
    lowest = np.log(lift * prior_odds).clip(max=0)
    return np.maximum(best, lowest)


def _are_bytes(labels: np.ndarray) -> bool:
    """ARFF and FITS readers give text as bytes, which scikit-learn's check refuses. They are predicted as bytes too."""
    return all(isinstance(label, bytes) for label in labels)


def _encode_classes(y: ArrayLike, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    if y is None:
        raise InputError("ME2Classifier requires y to be passed, but the target y is None")
    require_polars_for(y)
    try:
        labels = column_or_1d(y, warn=True)
        if not _are_bytes(labels):
            with np.errstate(invalid="ignore"):
                check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must give every row one class, all as text or all as whole numbers. {error}") from error
    if len(labels) != n_rows:
        raise InputError(f"X has {n_rows:,} rows and y has {len(labels):,} labels")
    if len(classes) < 2:
        raise InputError(
            f"y holds only one class, {classes.tolist()[0]!r}, and ellipsoids need other rows to exclude; "
            "add rows of another class, or use MinimumEnclosingBall"
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(f"y holds {len(classes):,} classes and the limit is {MAX_CLASSES:,}; is it an id or a number?")
    return classes, codes
