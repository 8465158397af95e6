"""The input check of the estimators that take a matrix of numbers."""

from itertools import zip_longest

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from rarefind.compute.process import require_polars_for
from rarefind.errors import InputError


def checked_matrix(estimator: BaseEstimator, X: ArrayLike, *, reset: bool, way_out: str) -> np.ndarray:
    """`X` as finite floats in C order, with the columns that the estimator was fitted on unless `reset`."""
    require_polars_for(X)
    names = _column_names(X)
    if reset:
        estimator._fitted_columns = names
    else:
        _require_same_columns(estimator, names)
    try:
        matrix = validate_data(
            estimator, X, reset=reset, dtype=[np.float64, np.float32], order="C", ensure_all_finite=False
        )
    except ValueError as error:
        raise InputError(f"{type(estimator).__name__} takes a table of numbers ({way_out}). {error}") from error
    if not np.isfinite([matrix.min(), matrix.max()]).all():
        row, column = divmod(int(np.isfinite(matrix).argmin()), matrix.shape[1])
        name = estimator.feature_names_in_[column] if hasattr(estimator, "feature_names_in_") else column
        value = "NaN" if np.isnan(matrix[row, column]) else matrix[row, column]
        raise InputError(f"row {row}, column {name!r}: {value} is not a finite number; replace it ({way_out})")
    return matrix


def _column_names(X: ArrayLike) -> list[str] | None:
    """A frame's names. scikit-learn 1.8 reads them by the interchange protocol, which polars 2 no longer has."""
    # In Arrow, `columns` has the values. The class is asked, since pandas gives its columns as attributes.
    attribute = "column_names" if hasattr(type(X), "column_names") else "columns"
    names = list(getattr(X, attribute, ()))
    if names and all(isinstance(name, str) for name in names):
        return names
    return None


def _require_same_columns(estimator: BaseEstimator, names: list[str] | None) -> None:
    fitted = estimator._fitted_columns
    if names is None or fitted is None:
        return
    for position, (name, expected) in enumerate(zip_longest(names, fitted)):
        if name != expected:
            found = "is missing" if name is None else f"is {name!r}"
            wanted = "no such column" if expected is None else repr(expected)
            raise InputError(
                f"column {position} {found}, where {type(estimator).__name__} was fitted on {wanted}; "
                "select the columns that were passed to fit, in the same order"
            )
