"""The rows to train on: every row of the small classes, and a weighted sample of the large ones and of the pool."""

import math
import warnings
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.exceptions import DataConversionWarning

from rarefind.errors import InputError
from rarefind.frames.convert import array_names, as_frame, find_columns
from rarefind.learning.labels import UNLABELED
from rarefind.learning.sampling import class_cap
from rarefind.limits import MAX_CLASSES

MOST_ROWS, MOST_CELLS = 200_000, 20_000_000  # of the labelled rows; more rows of a common class teach little
POOL_SHARE = 0.25  # of that many, for the unlabelled rows: enough to place an alert rate of 1 in 1,000
HEAD_ROWS = 5000


class Sample(NamedTuple):
    frame: pl.DataFrame
    codes: np.ndarray  # the position of each row's class in `classes`, or UNLABELED
    weights: np.ndarray  # how many rows each one stands for
    classes: np.ndarray
    sizes: np.ndarray  # before sampling: the rows of each class, and then the unlabelled ones
    head: pl.DataFrame  # some rows with none left out between them, in which a counter still looks like one

    @property
    def n_labels(self) -> np.ndarray:
        return self.sizes[:UNLABELED]

    @property
    def n_unlabeled(self) -> int:
        return int(self.sizes[UNLABELED])

    def with_classes(self, classes: np.ndarray, positions: np.ndarray) -> "Sample":
        """The same rows among other classes, in which code i becomes `positions[i]`."""
        sizes = np.zeros(len(classes) + 1, np.int64)
        sizes[positions], sizes[UNLABELED] = self.sizes[: len(positions)], self.sizes[UNLABELED]
        return self._replace(codes=np.append(positions, UNLABELED)[self.codes], classes=classes, sizes=sizes)


def encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, in the type that they were given, and each row's position among them."""
    if y is None:
        raise InputError("RareDetector requires y to be passed, but the target y is None")
    labels = np.asarray(y)
    if isinstance(y, list | tuple) and labels.dtype.kind == "U" and labels.ndim == 1 and {*map(type, y)} != {str}:
        labels = np.array(y, object)  # NumPy would turn numbers and gaps into text
    if labels.ndim == 2 and labels.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected; its one column is used"
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"y should be a 1d array with one label for each row, not of shape {labels.shape}")
    if labels.dtype == object:
        seen: dict[Any, int] = {}
        try:
            codes = np.fromiter((seen.setdefault(label, len(seen)) for label in labels), np.intp, len(labels))
        except TypeError as error:
            raise InputError(f"Unknown label type ({error}); give text or whole numbers") from None
        found = list(seen)
    else:
        classes, codes = np.unique(labels, return_inverse=True)
        found = classes.tolist()
    for code, label in enumerate(found[: MAX_CLASSES + 1]):
        if problem := _label_problem(label):
            raise InputError(f"y, row {np.argmax(codes == code)}: {problem}")
    check_class_count(len(found))
    if labels.dtype == object:
        order = sorted(range(len(found)), key=lambda code: (isinstance(found[code], str), found[code]))
        classes, codes = np.array([found[code] for code in order], object), np.argsort(order)[codes]
    return classes, codes


def _label_problem(label: object) -> str | None:
    if isinstance(label, Integral | np.bool_) or (isinstance(label, str) and label.strip()):
        return None
    if isinstance(label, Real) and math.isfinite(label):
        is_whole = float(label).is_integer()
        return None if is_whole else f"Unknown label type: {label} is continuous; give text or whole numbers"
    return f"{label!r} is no label (NaN, infinity, a gap or an unknown type); pass unlabelled rows as unlabeled="


def check_class_count(n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise InputError(
            f"the labels have more than {MAX_CLASSES:,} classes, which is the limit; "
            "check that they are classes and not ids or amounts, or merge some"
        )


def keep_rates(sizes: np.ndarray, n_columns: int) -> np.ndarray:
    """The share to keep of each class, given their sizes and then the pool's. It only falls as the sizes grow."""
    budget = min(MOST_ROWS, MOST_CELLS / max(1, n_columns))
    caps = np.append(np.full(len(sizes) - 1, max(100, class_cap(sizes[:-1], budget))), POOL_SHARE * budget)
    return np.minimum(1, caps / np.maximum(sizes, 1))


def sample_table(X: Any, y: Any, unlabeled: Any, rng: np.random.Generator) -> Sample:
    """The sample of a labelled table in memory, and of its pool."""
    frame, (classes, codes) = as_frame(X), encode_labels(y)
    if len(frame) != len(codes) or not len(codes):
        if not frame.width:
            shape = np.shape(X) if hasattr(X, "shape") else frame.shape
            raise InputError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
        raise InputError(f"X has {len(frame):,} rows and y has {len(codes):,} labels; give rows, each with one label")
    pool = frame.clear() if unlabeled is None else _like(frame, as_frame(unlabeled))
    sizes = np.append(np.bincount(codes), len(pool))
    rates = keep_rates(sizes, frame.width)
    rows = np.flatnonzero(rng.random(len(frame), np.float32) < rates[codes])
    pool_rows = np.flatnonzero(rng.random(len(pool), np.float32) < rates[UNLABELED])
    codes = np.append(codes[rows], np.full(len(pool_rows), UNLABELED))
    kept = stacked([frame[rows], pool[pool_rows]]) if len(pool) or len(rows) < len(frame) else frame
    return Sample(kept, codes, 1 / rates[codes], classes, sizes, max(frame, pool, key=len).head(HEAD_ROWS))


def _like(frame: pl.DataFrame, pool: pl.DataFrame) -> pl.DataFrame:
    if pool.width == frame.width and array_names(pool.width) in (pool.columns, frame.columns):
        names = frame.columns if set(pool.columns) == set(frame.columns) else pool.columns
    else:
        try:
            names = find_columns(frame.columns, pool.columns)
        except InputError as error:
            raise InputError(f"unlabeled needs the columns of X, but {error}") from None
    return pl.DataFrame([pool[name].alias(own) for name, own in zip(names, frame.columns, strict=True)])


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Frames one under the other. A column whose types differ takes one that holds them all."""
    try:
        return pl.concat(frames, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"a column's type differs from one part of the rows to another: {error}") from None


def sample_batches(batches: Iterable[tuple[pl.DataFrame, np.ndarray]], rng: np.random.Generator) -> Sample:
    """The sample of batches of rows and their codes, in bounded memory. The caller supplies the classes."""
    frames: list[pl.DataFrame] = []
    sizes, codes, draws = np.zeros(MAX_CLASSES + 1, np.int64), np.empty(0, np.intp), np.empty(0)
    head, rates = pl.DataFrame(), np.ones(len(sizes))

    def thin() -> tuple[list[pl.DataFrame], np.ndarray, np.ndarray]:
        keep = draws < rates[codes]
        return [stacked(frames).filter(keep)], codes[keep], draws[keep]

    for frame, new_codes in batches:
        if len(head) < HEAD_ROWS:
            head = stacked([head, frame.head(HEAD_ROWS - len(head))])
        sizes += np.bincount(new_codes % len(sizes), minlength=len(sizes))
        rates, new_draws = keep_rates(sizes, frame.width), rng.random(len(frame))
        keep = new_draws < rates[new_codes]
        frames.append(frame.filter(keep).rechunk())
        codes, draws = np.append(codes, new_codes[keep]), np.append(draws, new_draws[keep])
        if len(codes) > 1.5 * (sizes @ rates):
            frames, codes, draws = thin()
    (frame,), codes, _ = thin()
    return Sample(frame.rechunk(), codes, 1 / rates[codes], np.empty(0), sizes, head)
