"""The rows to train on: every row of the small classes, and a weighted sample of the large ones and of the pool."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rarefind.detection.classes import encode_labels
from rarefind.encoding.encoder import Encoder
from rarefind.errors import InputError
from rarefind.frames.convert import array_names, as_frame, find_columns
from rarefind.learning.labels import UNLABELED
from rarefind.learning.sampling import class_cap
from rarefind.limits import MAX_CLASSES

MOST_ROWS = 200_000  # labelled ones; more rows of a common class teach little
MOST_CELLS = 20_000_000  # so that a wide table trains in under a gigabyte too
WHOLE_CLASS_ROWS = 100  # a class this small is never sampled, however many classes share the budget
POOL_SHARE = 0.25  # of the budget, for the unlabelled rows: enough to place an alert rate of 1 in 1,000
HEAD_ROWS = 5000  # ample to see that a column counts the rows
SLACK = 1.5  # a stream's sample is thinned when it is this many times too large, so that rows are seldom copied


class Sample(NamedTuple):
    frame: pl.DataFrame
    codes: np.ndarray  # the position of each row's class in `classes`, or UNLABELED
    weights: np.ndarray  # how many rows each one stands for
    classes: np.ndarray
    sizes: np.ndarray  # before sampling: the rows of each class, and last, at UNLABELED, the unlabelled ones
    head: pl.DataFrame  # some rows with none left out between them, in which a counter still looks like one
    n_own: int | None = None  # if the labelled rows after the first `n_own` are of an earlier table than the pool's

    @property
    def n_labels(self) -> np.ndarray:
        return self.sizes[:UNLABELED]

    @property
    def n_unlabeled(self) -> int:
        return int(self.sizes[UNLABELED])

    def with_classes(self, classes: np.ndarray, positions: np.ndarray) -> "Sample":
        """The same rows among other classes, in which code i becomes `positions[i]`, which may be UNLABELED."""
        sizes = np.zeros(len(classes) + 1, np.int64)
        sizes[positions] = self.sizes[: len(positions)]
        sizes[UNLABELED] += self.sizes[UNLABELED]
        codes = np.append(positions, UNLABELED)[self.codes]
        return self._replace(codes=codes, classes=classes, sizes=sizes)


def keep_rates(sizes: np.ndarray, n_columns: int) -> np.ndarray:
    """The share to keep of each class and of the pool, given `Sample.sizes`. It only falls as the sizes grow."""
    budget = min(MOST_ROWS, MOST_CELLS / max(1, n_columns))
    caps = np.full(len(sizes), max(WHOLE_CLASS_ROWS, class_cap(sizes[:UNLABELED], budget)), float)
    caps[UNLABELED] = POOL_SHARE * budget
    return np.minimum(1, caps / np.maximum(sizes, 1))


def sample_table(
    X: Any, y: Any, unlabeled: Any, rng: np.random.Generator, *, n_first: int = 0, encoder: Encoder | None = None
) -> Sample:
    """The sample of a labelled table in memory, and of its pool. It starts with the `n_first` first rows of `X`.

    If `encoder` has entities, the rows first get their standings, which depend on those that the sample leaves out.
    """
    frame = as_frame(X)
    classes, codes = encode_labels(y)
    if not frame.width:
        shape = np.shape(X) if hasattr(X, "shape") else frame.shape
        raise InputError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if len(frame) != len(codes) or not len(codes):
        raise InputError(f"X has {len(frame):,} rows and y has {len(codes):,} labels; give rows, each with one label")
    pool = frame.clear() if unlabeled is None else _with_columns_of(frame, as_frame(unlabeled))
    if encoder and encoder.entity is not None and not encoder.standings_:
        frame, pool = _with_standings(encoder, frame, pool)
    sizes = np.append(np.bincount(codes), len(pool))
    rates = keep_rates(sizes, frame.width)
    is_kept = rng.random(len(frame), np.float32) < rates[codes]
    is_kept[:n_first] = True
    rows = np.flatnonzero(is_kept)
    pool_rows = np.flatnonzero(rng.random(len(pool), np.float32) < rates[UNLABELED])
    head = max(frame, pool, key=len).head(HEAD_ROWS)
    if len(pool) or len(rows) < len(frame):
        frame = _stacked([frame[rows], pool[pool_rows]])
    codes = np.append(codes[rows], np.full(len(pool_rows), UNLABELED))
    return Sample(frame=frame, codes=codes, weights=1 / rates[codes], classes=classes, sizes=sizes, head=head)


def _with_standings(encoder: Encoder, frame: pl.DataFrame, pool: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The labelled rows are spread among the others, or they would come first wherever times are equal."""
    if not len(pool):
        frame = encoder.fit_standings(frame)
        return frame, frame.clear()
    order = np.argsort(np.append(np.linspace(0, 1, len(frame)), np.linspace(0, 1, len(pool))), kind="stable")
    whole = encoder.fit_standings(_stacked([frame, pool])[order])[np.argsort(order)]
    return whole[: len(frame)], whole[len(frame) :]


def _with_columns_of(frame: pl.DataFrame, pool: pl.DataFrame) -> pl.DataFrame:
    """The pool's columns under the frame's names. They match by position if one of the two was an array."""
    has_array = array_names(pool.width) in (pool.columns, frame.columns)
    if has_array and pool.width == frame.width and set(pool.columns) != set(frame.columns):
        names = pool.columns
    else:
        try:
            names = find_columns(frame.columns, pool.columns)
        except InputError as error:
            raise InputError(f"unlabeled needs the columns of X, but {error}") from None
    return pl.DataFrame([pool[name].alias(own) for name, own in zip(names, frame.columns, strict=True)])


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Frames one under the other. A column whose types differ takes one that holds them all."""
    try:
        return pl.concat(frames, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"a column's type differs from one part of the rows to another: {error}") from None


def sample_batches(batches: Iterable[tuple[pl.DataFrame, np.ndarray]], rng: np.random.Generator) -> Sample:
    """The sample of batches of rows and their codes, in bounded memory. The caller supplies the classes.

    Each row gets one random draw, and stays while that is below its class's falling rate. So the sample does not
    depend on where the batches end.
    """
    frames: list[pl.DataFrame] = []
    codes = np.empty(0, np.intp)
    draws = np.empty(0)
    sizes = np.zeros(MAX_CLASSES + 1, np.int64)
    rates = np.ones(len(sizes))
    head = pl.DataFrame()

    def thinned() -> tuple[list[pl.DataFrame], np.ndarray, np.ndarray]:
        keep = draws < rates[codes]
        return [_stacked(frames).filter(keep)], codes[keep], draws[keep]

    for frame, new_codes in batches:
        if len(head) < HEAD_ROWS:
            head = _stacked([head, frame.head(HEAD_ROWS - len(head))])
        sizes += np.bincount(new_codes % len(sizes), minlength=len(sizes))  # UNLABELED counts last
        rates = keep_rates(sizes, frame.width)
        new_draws = rng.random(len(frame))
        keep = new_draws < rates[new_codes]
        frames.append(frame.filter(keep).rechunk())
        codes = np.append(codes, new_codes[keep])
        draws = np.append(draws, new_draws[keep])
        if len(codes) > SLACK * (sizes @ rates):
            frames, codes, draws = thinned()
    (frame,), codes, _ = thinned()
    return Sample(
        frame=frame.rechunk(), codes=codes, weights=1 / rates[codes], classes=np.empty(0), sizes=sizes, head=head
    )
