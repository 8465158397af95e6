"""RareDetector, the estimator."""

import warnings
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from rarefind.detection import model as scoring
from rarefind.detection.assessment import assess
from rarefind.detection.model import Model
from rarefind.detection.quality import Quality, cut_for_rate, judge
from rarefind.detection.sample import Sample, sample_table
from rarefind.detection.stack import MEMBERS
from rarefind.detection.storage import load_model, save_model
from rarefind.detection.training import train
from rarefind.encoding.encoder import Encoder, Names
from rarefind.errors import InputError
from rarefind.frames.convert import array_names, as_frame, is_number_array


class RareDetector(ClassifierMixin, BaseEstimator):
    """Learn rare classes from few labels, on a raw table, with nothing to tune.

    A forest of randomised trees, ME² ellipsoids and a logistic regression are weighed by how well each does on
    held-out rows. Large classes and the pool are sampled, so fitting takes bounded time and memory. Scoring is linear
    in the rows. It fails where the columns do not tell the classes apart, and its estimates are only as
    representative as the labels.

    Parameters
    ----------
    normal : label or list of labels, optional
        The normal classes; the rest are of interest. By default it is guessed from their shares of the table.
    ignore, id, categorical : column names, optional
        Correct the guessed column roles, which `columns_` reports.
    alert_rate : float, optional
        Alert on this share of rows like those of the training table. The default aims at the best F1.
    threshold : float, optional
        Or alert where `alert_score` is above this. `set_params` changes either without refitting.
    random_state : int, default=0

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    normal_ : list of labels
    threshold_ : float
    quality_ : Quality
        Precision and recall on held-out rows at the present threshold, and what they rest on.
    columns_ : list
        Each column's name, role and the reason for it.
    warnings_ : list of str
        The columns that give the target away. `fit` also warns of them.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(400, 3))
    >>> y = np.where(X[:, 0] + X[:, 1] > 2.2, "fault", "ok")
    >>> detector = RareDetector().fit(X, y)
    >>> detector.predict([[2.0, 2.0, 0.0], [0.0, 0.0, 0.0]]).tolist()
    ['fault', 'ok']
    >>> detector.is_unknown([[0.0, 0.0, 40.0]]).tolist()
    [True]
    """

    _members: tuple[str, ...] = MEMBERS  # the benchmarks leave some out

    def __init__(
        self,
        *,
        normal: Any = None,
        ignore: Names = (),
        id: str | int | None = None,
        categorical: Names = (),
        alert_rate: float | None = None,
        threshold: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.normal = normal
        self.ignore = ignore
        self.id = id
        self.categorical = categorical
        self.alert_rate = alert_rate
        self.threshold = threshold
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, unlabeled: Any = None) -> Self:
        """Learn from labelled rows and, if given, from the unlabelled rest of their table.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_columns)
        y : array-like of shape (n_samples,)
            Text or whole numbers. With `unlabeled`, labels of interest are enough: the pool then stands for a
            normal class, which `normal` can name.
        unlabeled : DataFrame or array-like, optional
            It shows what ordinary rows look like, which labels chosen by discovery do not.
        """
        self._fit(lambda rng: sample_table(X, y, unlabeled, rng))
        for message in self.warnings_:
            warnings.warn(message, stacklevel=2)
        return self

    def _fit(self, sampler: Callable[[np.random.Generator], Sample]) -> Self:
        self.__dict__.pop("_model", None)
        self._check_threshold()
        try:
            rng = np.random.default_rng(self.random_state)
        except (TypeError, ValueError):
            raise InputError(f"random_state must be a whole number from 0, not {self.random_state!r}") from None
        sample = sampler(rng)
        is_many = isinstance(self.normal, Iterable) and not isinstance(self.normal, str)
        normal = None if self.normal is None else list(self.normal) if is_many else [self.normal]
        encoder = Encoder(ignore=self.ignore, id=self.id, categorical=self.categorical)
        return self._adopt(train(sample, encoder, normal, int(rng.integers(2**31)), self._members))

    def _adopt(self, model: Model) -> Self:
        self._model, self.classes_, self.warnings_ = model, model.classes, model.warnings
        self.normal_ = model.classes[~model.stack.is_interest].tolist()
        self.columns_, self.n_features_in_ = model.encoder.columns_, len(model.encoder.columns_)
        self.__dict__.pop("feature_names_in_", None)
        if (names := [column.name for column in self.columns_]) != array_names(len(names)):
            self.feature_names_in_ = np.array(names, object)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of interest for a row that raises an alert, and otherwise the likeliest normal one."""
        codes = self._over_rows(X, scoring.predicted_codes, self._cut())
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, given that the row is of a known class."""
        return self._over_rows(X, scoring.probabilities)

    def decision_function(self, X: Any) -> np.ndarray:
        """With two classes, above zero where `classes_[1]` is predicted; with more, largest for the predicted class."""
        return self._over_rows(X, scoring.decisions, self._cut())

    def alert_score(self, X: Any) -> np.ndarray:
        """The probability of any class of interest. A row above `threshold_` raises an alert."""
        return self._over_rows(X, scoring.alert_scores)

    def novelty(self, X: Any) -> np.ndarray:
        """How unlike every known class each row is, from 0. About 1% of the training table is above 1."""
        return self._over_rows(X, scoring.novelties)

    def is_unknown(self, X: Any) -> np.ndarray:
        """Whether `novelty` is above 1. Such a row may be of an unseen kind, whatever class is predicted."""
        return self.novelty(X) > 1

    def assess(self, X: Any) -> pl.DataFrame:
        """A row for each of `X`: its id, class, probability, alert, alert_score, unknown, novelty and reason."""
        return assess(self._fitted(), as_frame(X), self._cut())

    def changed_scales(self, X: Any) -> list[str]:
        """A message for each column whose numbers are clearly on another scale than in training."""
        return self._fitted().encoder.changed_scales(X)

    @property
    def threshold_(self) -> float:
        return float(expit(self._cut()))

    @property
    def quality_(self) -> Quality:
        return judge(self._fitted(), self._cut())

    def save(self, path: str | Path) -> None:
        """Write one file, readable by its owner alone, for `rarefind.load`. It holds values from training rows."""
        self._check_threshold()
        seed = self.random_state if isinstance(self.random_state, Integral) else None
        save_model(Path(path).expanduser(), self._fitted(), self.get_params() | {"random_state": seed})

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("this RareDetector is not fitted yet; call fit, or use rarefind.load")
        return self._model

    def _over_rows(self, X: Any, function: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        model = self._fitted()
        if is_number_array(X) and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but RareDetector is expecting {self.n_features_in_} features as input"
            )
        return scoring.over_rows(model, X, function, *arguments)

    def _check_threshold(self) -> None:
        for name, value in (("alert rate", self.alert_rate), ("threshold", self.threshold)):
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < 1):
                raise InputError(f"the {name} must lie between 0 and 1, such as 0.01 for 1%, not {value!r}")
        if self.alert_rate is not None and self.threshold is not None:
            raise InputError("give an alert rate or a threshold, not both")

    def _cut(self) -> float:
        """The log odds above which a row raises an alert."""
        model = self._fitted()
        self._check_threshold()
        if self.alert_rate is not None:
            return cut_for_rate(model.cuts, self.alert_rate)
        return model.best_cut if self.threshold is None else float(logit(self.threshold))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def load(path: str | Path) -> RareDetector:
    """The detector that `RareDetector.save` or `rarefind train` wrote.

    Raises
    ------
    InputError
        If the file is no model, is damaged, or comes from a newer format. Nothing in a file is ever executed.
    """
    model, parameters = load_model(path)
    try:
        detector = RareDetector(**parameters)
        detector._check_threshold()
    except (TypeError, InputError) as error:
        raise InputError(f"{path} is damaged ({error}); train the model again") from error
    return detector._adopt(model)
