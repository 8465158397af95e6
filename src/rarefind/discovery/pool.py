"""A table as the strategies see it: its distinct rows, called points, as numbers."""

from functools import cached_property

import numpy as np
import polars as pl

from rarefind.compute.memory import require_memory
from rarefind.compute.progress import task
from rarefind.discovery.coverage import Coverage
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.views import robust_view

SAMPLE_CELLS = 1_000_000  # a pass over this many takes about a millisecond
FEWEST_SAMPLED = 1000  # rows, which show a share of a few in a thousand
MOST_SAMPLED = 20_000
MAX_WIDTH = 512  # random signs then keep a squared distance to within about 6%
BYTES_PER_CELL = 12  # the matrix, its robust view and the neighbour search's copy, in float32
BYTES_PER_POINT = 60  # the arrays that the neighbour search keeps


class Pool:
    """The distinct rows of a table, in order of first appearance.

    Attributes
    ----------
    first_row, counts : ndarray of shape (n_points,)
        Each point's first row, and the number of rows that equal it in every column in use.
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

    def rows_behind(self, points: np.ndarray) -> np.ndarray:
        """How many rows each of these points stands for. One that is listed several times shares them out."""
        _, same, times = np.unique(points, return_inverse=True, return_counts=True)
        return self.counts[points] / times[same]

    def standardized(self) -> np.ndarray:
        """The points in float64, with mean 0 and variance 1 over all rows."""
        centered = self.matrix - np.average(self.matrix, axis=0, weights=self.counts)
        scale = np.sqrt(np.average(centered**2, axis=0, weights=self.counts))
        return centered / np.where(scale > 0, scale, 1)
