"""A table as the strategies see it: its distinct rows, called points, as numbers."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.compute.memory import require_memory
from rarefind.compute.progress import task
from rarefind.discovery.coverage import Coverage
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.kinds.message import Message
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.views import robust_view
from rarefind.neighbors.duplicates import distinct_rows

SAMPLE_CELLS = 1_000_000  # a pass over this many takes about a millisecond
FEWEST_SAMPLED = 1000  # rows, which show a share of a few in a thousand
MOST_SAMPLED = 20_000
MAX_WIDTH = 512  # random signs then keep a squared distance to within about 6%
BYTES_PER_CELL = 12  # the matrix, its robust view and the neighbour search's copy, in float32
BYTES_PER_POINT = 60  # the arrays that the neighbour search keeps


class Texts(NamedTuple):
    """The distinct texts of one column, as far as its features tell them apart."""

    first_point: np.ndarray
    text_of: np.ndarray  # for each point
    counts: np.ndarray  # of rows
    view: np.ndarray  # the column's part of the robust view


class Pool:
    """The distinct rows of a table, in order of first appearance.

    Attributes
    ----------
    first_row, counts : ndarray of shape (n_points,)
        Each point's first row, and the number of rows that equal it in every column in use, but for the parameters of
        machine text. A label belongs to its row alone.
    point_of : ndarray of shape (n_rows,)
    matrix : ndarray of shape (n_points, n_features)
        The encoded points. `features` and `is_indicator` describe its columns.
    """

    def __init__(self, frame: pl.DataFrame, encoder: Encoder) -> None:
        self.frame = frame
        self.n_rows = len(frame)
        with task("Encoding the table"):
            self.encoder = encoder.fit(frame)
            self.first_row, self.point_of, self.counts = encoder.distinct_rows(frame)
            n_points = len(self.counts)
            n_features = len(encoder.features_)
            require_memory(
                n_points * (BYTES_PER_CELL * n_features + BYTES_PER_POINT),
                f"Discovery on {n_points:,} distinct rows of {n_features:,} features",
            )
            self.matrix = encoder.transform(frame, rows=None if n_points == len(frame) else self.first_row)
        self.features = encoder.features_
        self.is_indicator = np.asarray(encoder.is_indicator_)
        self._texts: dict[str, Texts] = {}
        self._templates: dict[str, np.ndarray] = {}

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
        """Some points, and how many rows each stands for. A small table gives all of its points."""
        size = int(np.clip(SAMPLE_CELLS // self.matrix.shape[1], FEWEST_SAMPLED, MOST_SAMPLED))
        if len(self.counts) <= size:
            return np.arange(len(self.counts)), self.counts.astype(float)
        rows = np.random.default_rng(0).choice(self.n_rows, size, replace=False)
        points, times = np.unique(self.point_of[rows], return_counts=True)
        return points, times * (self.n_rows / size)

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
        pool = object.__new__(Pool)  # with nothing cached
        pool.frame = self.frame
        pool.n_rows = self.n_rows
        pool.encoder = self.encoder
        pool.first_row = self.first_row[first_point]
        pool.point_of = point_of[self.point_of]
        pool.counts = np.bincount(pool.point_of)
        pool.matrix = matrix[first_point]
        pool.features = [feature for feature in self.features if feature.column not in names]
        pool.is_indicator = self.is_indicator[is_kept]
        return pool

    def rows_behind(self, points: np.ndarray) -> np.ndarray:
        """How many rows each of these points stands for. One that is listed several times shares them out."""
        _, same, times = np.unique(points, return_inverse=True, return_counts=True)
        return self.counts[points] / times[same]

    def standardized(self) -> np.ndarray:
        """The points in float64, with mean 0 and variance 1 over all rows."""
        centered = self.matrix - np.average(self.matrix, axis=0, weights=self.counts)
        scale = np.sqrt(np.average(centered**2, axis=0, weights=self.counts))
        return centered / np.where(scale > 0, scale, 1)
