"""A table as the strategies see it: its distinct rows, called points, as numbers."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.compute.blocks import run_blocks
from rarefind.compute.memory import require_memory
from rarefind.compute.progress import task
from rarefind.discovery.coverage import Coverage
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.kinds.message import Message
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.views import BLOCK_CELLS, robust_view
from rarefind.errors import InputError
from rarefind.neighbors.duplicates import distinct_rows

SAMPLE_CELLS = 1_000_000  # a pass over this many takes about a millisecond
FEWEST_SAMPLED = 1000  # rows, which show a share of a few in a thousand
MOST_SAMPLED = 20_000
MAX_WIDTH = 512  # random signs then keep a squared distance to within about 6%
BYTES_PER_CELL = 12  # the matrix, its robust view and the neighbour search's copy, in float32
BYTES_PER_POINT = 60  # the arrays that the neighbour search keeps
MOST_HELD_TWICE = 500_000  # points; the matrix of more becomes their robust view, and is made again if it is needed


class Texts(NamedTuple):
    """The distinct texts of one column, as far as its features tell them apart."""

    first_point: np.ndarray
    text_of: np.ndarray  # for each point
    counts: np.ndarray  # of rows
    view: np.ndarray  # the column's part of the robust view


class Pool:
    """The distinct rows of a table, in order of first appearance.

    `batch` is the stretch of the frame that questions and figures are about, by default all of it. The other rows came
    earlier: they have points, and may have labels, but nothing here counts them. An encoder that `is_fitted` to this
    very frame is not fitted again.

    Attributes
    ----------
    n_rows : int
        In the batch.
    first_row, counts : ndarray of shape (n_points,)
        Each point's first row, in the batch if it has one there, and the number of the batch's rows that equal it in
        every column in use, but for the parameters of machine text. A label belongs to its row alone.
    point_of : ndarray of shape (len(frame),)
    features, is_indicator
        These describe the columns of `matrix`, and of its views.
    """

    def __init__(
        self, frame: pl.DataFrame, encoder: Encoder, *, batch: range | None = None, is_fitted: bool = False
    ) -> None:
        if batch is None:
            batch = range(len(frame))
        elif batch.step != 1 or not 0 <= batch.start < batch.stop <= len(frame):
            raise InputError(f"a batch is one or more rows in a row, from 0 to {len(frame) - 1}, and not {batch}")
        self.batch = batch
        self.n_rows = len(batch)
        with task("Encoding the table"):
            frame = encoder.fit_standings(frame)
            self.frame = frame
            self.encoder = encoder if is_fitted else encoder.fit(frame)
            groups, encode = encoder.distinct_points(frame)
            self.first_row, self.point_of, self.counts = groups
            n_points = len(self.counts)
            n_features = len(encoder.features_)
            require_memory(
                n_points * (BYTES_PER_CELL * n_features + BYTES_PER_POINT),
                f"Discovery on {n_points:,} distinct rows of {n_features:,} features",
            )
            self.features = encoder.features_
            self.is_indicator = np.asarray(encoder.is_indicator_)
            if n_points <= MOST_HELD_TWICE or self.has_earlier or self.text_columns:
                self.matrix = encode()
            else:
                self.robust = _robust_in_place(encode(), self.is_indicator)
        self._texts: dict[str, Texts] = {}
        self._templates: dict[str, np.ndarray] = {}
        if self.has_earlier:
            self._count_only(batch)

    @cached_property
    def matrix(self) -> np.ndarray:
        """The encoded points, of shape (n_points, n_features)."""
        return self.encoder.transform(self.frame, rows=self.first_row)

    def encoded(self, points: np.ndarray) -> np.ndarray:
        """Some rows of `matrix`, which a huge pool need not make for that."""
        if "matrix" in vars(self):
            return self.matrix[points]
        return self.encoder.transform(self.frame[self.first_row[points]])

    def with_batch(self, batch: range) -> "Pool":
        """The same points, with another stretch of the frame as the batch."""
        pool = self._with_rows(self.first_row, self.point_of, self.matrix)
        pool.robust = self.robust
        pool.compact = self.compact
        if len(batch) < len(self.frame):
            pool._count_only(batch)
        return pool

    def _count_only(self, batch: range) -> None:
        self.batch = batch
        self.n_rows = len(batch)
        self.counts = np.bincount(self.batch_points, minlength=len(self.matrix))
        first_in_batch = np.full(len(self.matrix), len(self.frame))
        np.minimum.at(first_in_batch, self.batch_points, np.arange(batch.start, batch.stop))
        self.first_row = np.where(self.counts > 0, first_in_batch, self.first_row)

    @property
    def has_earlier(self) -> bool:
        return self.n_rows < len(self.frame)

    @property
    def batch_points(self) -> np.ndarray:
        """The point of each of the batch's rows."""
        return self.point_of[self.batch.start : self.batch.stop]

    @cached_property
    def earlier_counts(self) -> np.ndarray:
        """Like `counts`, of the rows outside the batch."""
        return np.bincount(self.point_of) - self.counts

    @property
    def whole(self) -> "Pool":
        """The same points with the earlier rows counted too, so that every point has a row."""
        return self._whole if self.has_earlier else self

    @cached_property
    def _whole(self) -> "Pool":
        return self.with_batch(range(len(self.frame)))

    @cached_property
    def robust(self) -> np.ndarray:
        """The points with their long tails pulled in, so that no single column decides a distance."""
        return robust_view(self.matrix, self.is_indicator)

    @cached_property
    def compact(self) -> np.ndarray:
        """The robust view or, if that is very wide, its count sketch (Charikar et al., 2002), which keeps distances."""
        n_features = self.robust.shape[1]
        if n_features <= MAX_WIDTH:
            return self.robust
        signs = np.random.default_rng(0).choice([-1, 1], n_features).astype(np.float32)
        sketch = np.zeros((len(self.robust), MAX_WIDTH), np.float32)
        for start in range(0, n_features, MAX_WIDTH):
            part = self.robust[:, start : start + MAX_WIDTH]
            sketch[:, : part.shape[1]] += part * signs[start : start + MAX_WIDTH]
        return sketch

    @cached_property
    def coverage(self) -> Coverage:
        """Squared distances in the robust view to the nearest of some points."""
        return Coverage.of_view(self.robust)

    @cached_property
    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """Some points of the batch, and how many rows each stands for. A small batch gives all of its points."""
        return self._sampled(self.batch_points, self.counts)

    @cached_property
    def encoded_sample(self) -> np.ndarray:
        return self.encoded(self.sample[0])

    @cached_property
    def earlier_sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The same for the rows outside the batch."""
        return self._sampled(np.delete(self.point_of, slice(self.batch.start, self.batch.stop)), self.earlier_counts)

    def _sampled(self, row_points: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = int(np.clip(SAMPLE_CELLS // len(self.features), FEWEST_SAMPLED, MOST_SAMPLED))
        if np.count_nonzero(counts) <= size:
            return np.flatnonzero(counts), counts[counts > 0].astype(float)
        rows = np.random.default_rng(0).choice(len(row_points), size, replace=False)
        points, times = np.unique(row_points[rows], return_counts=True)
        return points, times * (len(row_points) / size)

    @cached_property
    def typical_sq_radius(self) -> float:
        """The median squared distance of a point from the centre, in the robust view."""
        sample = self.robust[self.sample[0]]
        return float(np.median(np.square(sample - sample.mean(axis=0)).sum(axis=1)))

    def column(self, name: str) -> Column:
        return next(column for column in self.encoder.columns_ if column.name == name)

    @property
    def text_columns(self) -> list[Column]:
        in_use = {feature.column for feature in self.features}
        return [column for column in self.encoder.columns_ if column.is_text and column.name in in_use]

    def texts(self, column: Column) -> Texts:
        if column.name not in self._texts:
            self._texts[column.name] = self._distinct_texts(column)
        return self._texts[column.name]

    def templates(self, column: Message) -> np.ndarray:
        """For each point, a number that stands for its template in this column; NaN at a gap."""
        if column.name not in self._templates:
            texts = self.texts(column)
            cells = self.frame[column.name].gather(self.first_row[texts.first_point])
            self._templates[column.name] = column.templates(cells).to_numpy()[texts.text_of]
        return self._templates[column.name]

    def _distinct_texts(self, column: Column) -> Texts:
        is_own = np.array([feature.column == column.name for feature in self.features])
        matrix = self.matrix if is_own.all() else self.matrix.compress(is_own, axis=1)
        first_point, text_of, _ = distinct_rows(matrix)
        if is_own.all() and len(first_point) == len(matrix):
            return Texts(first_point, text_of, self.counts, self.robust)
        counts = np.bincount(text_of, self.counts).astype(np.intp)
        return Texts(first_point, text_of, counts, robust_view(matrix[first_point], self.is_indicator[is_own]))

    def without_texts(self) -> "Pool | None":
        """The pool that the features of the other columns give; None if they tell no rows apart."""
        names = {column.name for column in self.text_columns}
        is_kept = np.array([feature.column not in names for feature in self.features])
        matrix = self.matrix.compress(is_kept, axis=1)
        first_point, point_of, _ = distinct_rows(matrix)
        if len(first_point) == 1:
            return None
        pool = self._with_rows(self.first_row[first_point], point_of[self.point_of], matrix[first_point])
        pool.features = [feature for feature in self.features if feature.column not in names]
        pool.is_indicator = self.is_indicator[is_kept]
        return pool

    def _with_rows(self, first_row: np.ndarray, point_of: np.ndarray, matrix: np.ndarray) -> "Pool":
        """A pool of the whole frame, with nothing cached."""
        pool = object.__new__(Pool)
        pool.frame = self.frame
        pool.batch = range(len(self.frame))
        pool.n_rows = len(self.frame)
        pool.encoder = self.encoder
        pool.first_row = first_row
        pool.point_of = point_of
        pool.counts = np.bincount(point_of)
        pool.matrix = matrix
        pool.features = self.features
        pool.is_indicator = self.is_indicator
        pool._texts = {}
        pool._templates = {}
        return pool

    def is_in_batch(self, rows: np.ndarray) -> np.ndarray:
        return (self.batch.start <= rows) & (rows < self.batch.stop)

    def rows_behind(self, rows: np.ndarray) -> np.ndarray:
        """How many of the batch's rows each of these stands for: its point's, shared out among those listed.

        An earlier row stands for its copies in the batch, unless one of those is listed itself.
        """
        points = self.point_of[rows]
        is_own = self.is_in_batch(rows)
        has_say = is_own | ~np.isin(points, points[is_own])
        _, same = np.unique(points, return_inverse=True)
        return np.where(has_say, self.counts[points] / np.bincount(same, has_say)[same], 0)

    def standardized(self) -> np.ndarray:
        """The points in float64, with mean 0 and variance 1 over all rows."""
        centered = self.matrix - np.average(self.matrix, axis=0, weights=self.counts)
        scale = np.sqrt(np.average(centered**2, axis=0, weights=self.counts))
        return centered / np.where(scale > 0, scale, 1)


def _robust_in_place(matrix: np.ndarray, is_indicator: np.ndarray) -> np.ndarray:
    def convert(start: int, stop: int) -> None:
        matrix[start:stop] = robust_view(matrix[start:stop], is_indicator)

    run_blocks(convert, n_items=len(matrix), block_size=max(1, BLOCK_CELLS // matrix.shape[1]))
    return matrix
