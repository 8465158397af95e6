"""A detector's classes: the labels as given, their roles, and the normal class that the pool may stand for."""

import difflib
import math
import warnings
from itertools import count
from numbers import Real
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from rarefind.errors import InputError, option
from rarefind.learning.labels import UNLABELED, as_label, check_class_count, name_key
from rarefind.learning.roles import normal_classes
from rarefind.limits import MAX_CLASSES
from rarefind.wording import listed

POOL_NAME = "normal"
TYPO_LIKENESS = 0.8  # by difflib's ratio: one wrong letter in five


def encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, in the type that they were given, and each row's position among them. Bytes become text."""
    labels = _label_array(y)
    if labels.dtype.kind in "OS":
        found, codes = _distinct_objects(labels)
    else:
        classes, codes = np.unique(labels, return_inverse=True)
        found = classes.tolist()
    for code, label in enumerate(found[: MAX_CLASSES + 1]):
        problem = _label_problem(label)
        if problem:
            raise InputError(f"y, row {np.argmax(codes == code)}: {problem}")
    check_class_count(len(found))
    if labels.dtype.kind not in "OS":
        return classes, codes
    found = [as_label(label) if isinstance(label, bytes) else label for label in found]
    ordered = sorted(set(found), key=lambda label: (isinstance(label, str), label))
    positions = np.array([ordered.index(label) for label in found], np.intp)
    return np.array(ordered, object), positions[codes]


def _label_array(y: Any) -> np.ndarray:
    if y is None:
        raise InputError("RareDetector requires y to be passed, but the target y is None")
    labels = np.asarray(y)
    if isinstance(y, list | tuple) and labels.dtype.kind in "US" and labels.ndim == 1 and {*map(type, y)} != {str}:
        labels = np.array(y, object)  # NumPy would turn numbers and gaps into text
    if labels.ndim == 2 and labels.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected; its one column is used"
        warnings.warn(message, DataConversionWarning, stacklevel=5)
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"y should be a 1d array with one label for each row, not of shape {labels.shape}")
    return labels


def _distinct_objects(labels: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """As `np.unique`, but in order of appearance, for objects that may not be comparable."""
    seen: dict[Any, int] = {}
    try:
        codes = np.fromiter((seen.setdefault(label, len(seen)) for label in labels), np.intp, len(labels))
    except TypeError as error:
        raise InputError(f"Unknown label type ({error}); give text or whole numbers") from None
    return list(seen), codes


def _label_problem(label: object) -> str | None:
    """Why `as_label` refuses a label, in the words that scikit-learn's users know."""
    try:
        as_label(label)
    except InputError:
        if isinstance(label, Real) and math.isfinite(label):
            return f"Unknown label type: {label} is continuous; give text or whole numbers"
        return f"{label!r} is no label (NaN, infinity, a gap or an unknown type); pass unlabelled rows as unlabeled="
    return None


def one_class_error(label: Any) -> InputError:
    return InputError(
        f"the labels have only one class, {label!r}; label a row of another class, "
        "or give rows of interest together with unlabelled rows"
    )


def settle_normal(
    given: list[Any] | None, classes: list[Any], *, codes: np.ndarray, view: np.ndarray, weights: np.ndarray
) -> list[Any]:
    """The normal classes: some of `classes`, or else one new class that the pool stands for.

    `given` is the user's choice, or None for that of `normal_classes`, which takes the other arguments.
    """
    has_pool = bool(np.any(codes == UNLABELED))
    if given is not None:
        normal = given
    elif len(classes) == 1:
        normal = classes if _is_named_normal(classes[0]) else []
    else:
        normal = normal_classes(classes, codes, view, weights)

    unknown = [label for label in normal if label not in classes]
    if has_pool and not normal:
        return [_free_label(classes)]
    if has_pool and unknown == normal:
        guessed = normal_classes(classes, codes, view, weights)
        if not _is_typo(unknown[0], classes, guessed):
            return unknown[:1]
    if unknown:
        names = listed(map(repr, classes), most=12)
        raise InputError(f"no row has the label {unknown[0]!r}, so it cannot be normal; the classes are {names}")
    if len(classes) == 1:
        raise one_class_error(classes[0])
    if not normal:
        raise InputError(f"no class is marked as normal and no row is unlabelled; name one with {option('normal')}")
    if set(normal) == set(classes):
        raise InputError("every class is marked as normal; a detector needs at least one class of interest")
    return normal


def with_label(classes: np.ndarray, label: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes with one more, and the new position of each of the old ones."""
    labels = [*classes.tolist(), label]
    if classes.dtype.kind == "f" and not isinstance(label, str):
        labels[-1] = float(label)
    is_uniform = classes.dtype != object and len({*map(type, labels)}) == 1
    more, positions = encode_labels(np.array(labels, None if is_uniform else object))
    return more, positions[:-1]


def _is_named_normal(label: Any) -> bool:
    """Whoever labels one class alone means it to be found, however common it is, unless its name says otherwise."""
    by_name = normal_classes([label], np.array([UNLABELED]), np.zeros((1, 1)), np.ones(1))
    return bool(by_name) or label == 0


def _free_label(classes: list[Any]) -> Any:
    """A label for the pool's class, of the others' type: "normal", 0 or False, unless that is taken."""
    if not any(isinstance(label, str) for label in classes):
        kind = type(classes[0])
        if 0 not in classes:
            return kind(0)
        if not isinstance(classes[0], bool):
            return kind(max(classes) + 1)
        if len(classes) == 1:
            return True
    taken = set(map(name_key, classes))
    if POOL_NAME not in taken:
        return POOL_NAME
    return next(f"{POOL_NAME} {number}" for number in count(2) if f"{POOL_NAME} {number}" not in taken)


def _is_typo(name: Any, classes: list[Any], guessed_normal: list[Any]) -> bool:
    """Whether a name with no label was meant for a class: it is one but for its spelling, or is like a common one.

    Likeness to a rare class is no sign of a slip, since "normal" is like "abnormal" and "type 0" like "type 1".
    """
    key = name_key(name)
    if key in map(name_key, classes):
        return True
    common = [name_key(label) for label in guessed_normal]
    return len(classes) > 1 and bool(difflib.get_close_matches(key, common, cutoff=TYPO_LIKENESS))
