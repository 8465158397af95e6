"""RareDetector, the estimator."""

import os
import warnings
from collections.abc import Callable
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from rarefind.compute.logistic import expit
from rarefind.compute.process import require_polars
from rarefind.detection import scoring
from rarefind.detection.assessment import assess
from rarefind.detection.broken import batch_findings, refuse_broken
from rarefind.detection.fitted import alert_cut
from rarefind.detection.leaks import LeakWarning
from rarefind.detection.model import Model
from rarefind.detection.quality import Quality, judge
from rarefind.detection.quality_text import detector_html
from rarefind.detection.rules.fitting import find_rules
from rarefind.detection.rules.ruleset import Rules
from rarefind.detection.sample import Sample, sample_table
from rarefind.detection.storage import damaged, is_model_file, load_model, save_model
from rarefind.detection.training import train
from rarefind.encoding.encoder import COLUMN_OPTIONS, Encoder, Names
from rarefind.encoding.findings import MIN_COMPARED
from rarefind.encoding.text_model import Embed
from rarefind.errors import InputError
from rarefind.files import check_replaceable, is_stream
from rarefind.frames.convert import array_names, as_frame, index_column, is_number_array
from rarefind.learning.labels import as_labels
from rarefind.learning.thresholds import check_threshold


class RareDetector(ClassifierMixin, BaseEstimator):
    """Learn rare classes from few labels, on a raw table, with nothing to tune.

    A forest of randomised trees, ME² ellipsoids and two logistic regressions are weighed by how well each does
    on held-out rows. Large classes and the pool are sampled, so fitting takes bounded time and memory. Scoring is
    linear in the rows. It fails where the columns do not tell the classes apart, and its estimates are only as
    representative as the labels.

    Parameters
    ----------
    normal : label or list of labels, optional
        The normal classes; the rest are of interest. By default a class is normal only if its name, or firm evidence
        that it is common, says so. With unlabelled rows, `[]` or a new name has those stand for the normal class.
    ignore, id, categorical : column names, optional
        Correct the guessed column roles, which `columns_` reports.
    embed : bool, str or path, default=False
        Read prose by its meaning: True for the default text model, or a name on Hugging Face, or a folder. It needs
        the extra `text`.
    entity : column name or names, optional
        Also compare each row with the earlier rows of its customer, device or the like. The ids are no features. To
        score later rows, pass the earlier ones to any method as `history`.
    time : column name, optional
        What puts an entity's rows in order, unless it is the table's one column of dates.
    alert_rate : float, optional
        Alert on this share of rows like those of the training table. The default aims at the best F1.
    threshold : float, optional
        Or alert where `alert_score` is above this. `set_params` changes either without refitting.
    allow_broken : bool, default=False
        Score a batch even if one of its columns is plainly broken, such as all empty or all zero. It is not saved.
    random_state : int, default=0

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    normal_ : list of labels
    threshold_ : float
    quality_ : Quality
        Precision and recall on the table at the present threshold, with 90% ranges, and what they rest on. Beside
        unlabelled rows they are NaN, until `Discovery` has verified the detector.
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

    def __init__(
        self,
        *,
        normal: Any = None,
        ignore: Names = (),
        id: str | int | None = None,
        categorical: Names = (),
        embed: Embed = False,
        entity: Names = None,
        time: str | int | None = None,
        alert_rate: float | None = None,
        threshold: float | None = None,
        allow_broken: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.normal = normal
        self.ignore = ignore
        self.id = id
        self.categorical = categorical
        self.embed = embed
        self.entity = entity
        self.time = time
        self.alert_rate = alert_rate
        self.threshold = threshold
        self.allow_broken = allow_broken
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
        fit_table(self, X, y, unlabeled)
        for message in self.warnings_:
            warnings.warn(message, LeakWarning, stacklevel=2)
        return self

    def _adopt(self, model: Model) -> Self:
        self._model = model
        self.classes_ = model.classes
        self.normal_ = model.normal
        self.warnings_ = model.warnings
        self.columns_ = model.encoder.columns_
        names = model.encoder.table_names
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if names != array_names(len(names)):
            self.feature_names_in_ = np.array(names, object)
        return self

    def predict(self, X: Any, *, history: Any = None) -> np.ndarray:
        """The likeliest class of interest for a row that raises an alert, and otherwise the likeliest normal one."""
        codes = self._over_rows(X, history, partial(scoring.predicted_codes, cut=alert_cut(self)))
        return self.classes_[codes]

    def predict_proba(self, X: Any, *, history: Any = None) -> np.ndarray:
        """The probability of each of `classes_`, given that the row is of a known class."""
        return self._over_rows(X, history, scoring.probabilities)

    def decision_function(self, X: Any, *, history: Any = None) -> np.ndarray:
        """With two classes, above zero where `classes_[1]` is predicted; with more, largest for the predicted class."""
        return self._over_rows(X, history, partial(scoring.decisions, cut=alert_cut(self)))

    def alert_score(self, X: Any, *, history: Any = None) -> np.ndarray:
        """The probability of any class of interest. A row above `threshold_` raises an alert."""
        return self._over_rows(X, history, scoring.alert_scores)

    def novelty(self, X: Any, *, history: Any = None) -> np.ndarray:
        """How unlike every known class each row is, from 0. About 1% of the training table is above 1."""
        return self._over_rows(X, history, scoring.novelties)

    def is_unknown(self, X: Any, *, history: Any = None) -> np.ndarray:
        """Whether `novelty` is above 1. Such a row may be of an unseen kind, whatever class is predicted."""
        return self.novelty(X, history=history) > 1

    def assess(self, X: Any, *, history: Any = None) -> pl.DataFrame:
        """A row for each of `X`: its id, class, probability, alert, alert_score, unknown, novelty and reason."""
        cut = alert_cut(self)
        frame = as_frame(self.model_.encoder.with_standings(X, history))
        self._check_batch(frame)
        return assess(self.model_, frame, cut, index=index_column(X))

    def rules(self, X: Any, *, history: Any = None) -> Rules:
        """A few short rules for each class of interest, on the raw columns, that follow the alerts on this table.

        `X` needs no labels, but some dozens of alerts of each class. The result prints, and has `select` and `to_sql`.
        """
        frame = as_frame(X)
        return find_rules(self.model_, frame, self.predict(X, history=history))

    def changed_scales(self, X: Any) -> list[str]:
        """A message for each column whose numbers are clearly on another scale than in training."""
        return [finding.message for finding in self.model_.encoder.check(X) if finding.kind == "units"]

    @property
    def threshold_(self) -> float:
        return float(expit(alert_cut(self)))

    @property
    def quality_(self) -> Quality:
        return judge(self.model_, alert_cut(self))

    def save(self, path: str | Path) -> None:
        """Write one file, readable by its owner alone, for `rarefind.load`. It holds values from training rows.

        It replaces an earlier model, and raises an `InputError` if any other file has that name.
        """
        check_threshold(self.alert_rate, self.threshold)
        path = Path(path).expanduser()
        check_replaceable(path)
        if path.is_file() and not is_stream(path) and path.stat().st_size and not is_model_file(path):
            raise InputError(f"{path} already exists and is not a model; choose another name, or delete it first")
        save_model(path, self.model_, stored_parameters(self))

    @property
    def model_(self) -> Model:
        """All that was learned, as plain data. Its fields are no part of the stable interface."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("this RareDetector is not fitted yet; call fit, or use rarefind.load")
        return self._model

    def _over_rows(self, X: Any, history: Any, function: scoring.BlockFunction) -> np.ndarray:
        model = self.model_
        if is_number_array(X) and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but RareDetector is expecting {self.n_features_in_} features as input"
            )
        X = model.encoder.with_standings(X, history)
        n_rows = X.shape[0] if getattr(X, "shape", None) else None
        if n_rows is None or n_rows >= MIN_COMPARED:  # a few rows are spared the conversion, which costs them most
            X = X if is_number_array(X) else as_frame(X)
            self._check_batch(X, allow_what_if=True)
        return scoring.over_rows(model, X, function)

    def _check_batch(self, table: pl.DataFrame | np.ndarray, *, allow_what_if: bool = False) -> None:
        """scikit-learn's partial dependence holds a column at one value on purpose, and calls the plain methods."""
        if self.allow_broken:
            return
        findings = batch_findings(self.model_, table)
        if allow_what_if:
            findings = [finding for finding in findings if not finding.may_be_what_if]
        refuse_broken(findings)

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """What was learned, above scikit-learn's diagram. Like that, it is absent under `display="text"`."""
        diagram = super()._repr_html_
        if not self.__sklearn_is_fitted__():
            return diagram
        return lambda: detector_html(self.model_, self.quality_, self.threshold_) + diagram()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = {"text/plain": repr(self)}
        if hasattr(self, "_repr_html_"):
            bundle["text/html"] = self._repr_html_()
        return bundle

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def stored_parameters(detector: RareDetector) -> dict[str, Any]:
    """What a model file keeps of the parameters. Leave to score one broken table must not outlast that table."""
    parameters = detector.get_params()
    del parameters["allow_broken"]
    if isinstance(detector.embed, os.PathLike):
        parameters["embed"] = os.fspath(detector.embed)
    if not isinstance(detector.random_state, Integral):
        parameters["random_state"] = None
    return parameters


def fit_table(
    detector: RareDetector,
    X: Any,
    y: Any,
    unlabeled: Any,
    *,
    n_first: int = 0,
    has_earlier: bool = False,
    encoder: Encoder | None = None,
) -> np.ndarray:
    """`fit` without its warnings. Returns the held-out logits of the first rows of `X`, or NaN where there is none.

    If the rows have their standings already, `encoder` is the one that gave them those. If `X` `has_earlier` rows
    than the pool's table, those are the ones after the first, and alert rates leave them out.
    """
    detector.__dict__.pop("_model", None)
    check_threshold(detector.alert_rate, detector.threshold)
    try:
        rng = np.random.default_rng(detector.random_state)
    except (TypeError, ValueError):
        raise InputError(f"random_state must be a whole number from 0, not {detector.random_state!r}") from None
    own = new_encoder(detector)
    own.standings_ = encoder.standings_ if encoder else None
    sample = sample_table(X, y, unlabeled, rng, n_first=n_first, encoder=own)
    if has_earlier and (n_first or sample.n_unlabeled):
        sample = sample._replace(n_own=n_first)
    return fit_on_sample(detector, sample, rng, own)[:n_first]


def new_encoder(detector: RareDetector) -> Encoder:
    return Encoder(**{name: getattr(detector, name) for name in COLUMN_OPTIONS})


def fit_on_sample(detector: RareDetector, sample: Sample, rng: np.random.Generator, encoder: Encoder) -> np.ndarray:
    """`fit`, for a caller that has drawn the sample itself, as from a file that is larger than memory.

    `encoder` is a `new_encoder`. With entities, it gave the whole table its standings before the sample was drawn.
    """
    normal = None if detector.normal is None else as_labels(detector.normal)
    model, held_out_logits = train(sample, encoder, normal, seed=int(rng.integers(2**31)))
    detector._adopt(model)
    return held_out_logits


def with_model(detector: RareDetector, model: Model) -> RareDetector:
    return detector._adopt(model)


def load(path: str | Path) -> RareDetector:
    """The detector that `RareDetector.save` or `rarefind train` wrote.

    Raises
    ------
    InputError
        If the file is no model, is damaged, or comes from a newer format. Nothing in a file is ever executed.
    """
    require_polars()
    model, parameters = load_model(path)
    try:
        detector = RareDetector(**parameters)
    except TypeError as error:
        raise damaged(path, error) from error
    return detector._adopt(model)
