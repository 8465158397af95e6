"""A flat map of the table, on which any row has a fixed place."""

from collections.abc import Mapping, Sequence

import numpy as np

from rarefind.discovery.pool import Pool
from rarefind.neighbors.exact import nearest_neighbors
from rarefind.report.embedding import embed

RANDOM_POINTS = 1700  # with the outlying ones, as many as a map 300 pixels wide can show
OUTLYING_POINTS = 300  # a random sample alone would leave rare classes off the map
OUTLYING_RANK = 5  # the neighbour that counts, since a rare class may have a few rows in the random sample
ASIDE = 0.015  # of the map's width, so that rows by one sampled row do not hide each other


class TableMap:
    """A neighbour embedding of a sample in the robust view. Any other row lies by the sampled row nearest to it.

    Attributes
    ----------
    rows : ndarray
        The sampled rows, which make the map's background.
    is_random : ndarray of bool
        Which of them were drawn at random, and not for lying far from those that were.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        rng = np.random.default_rng(0)
        points, others = np.split(rng.permutation(pool.sample[0]), [RANDOM_POINTS])
        if len(others) > OUTLYING_POINTS:
            _, gaps = nearest_neighbors(pool.robust[points], OUTLYING_RANK, pool.robust[others])
            others = others[np.argsort(-gaps[:, -1], kind="stable")[:OUTLYING_POINTS]]
        self.is_random = np.arange(len(points) + len(others)) < len(points)
        points = np.append(points, others)
        self.rows = pool.first_row[points]
        self._sample = pool.robust[points]
        self._places = embed(self._sample, rng)

    def places(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """Each row's two coordinates, from 0 to 1."""
        if not len(rows):
            return np.empty((0, 2))
        nearest, sq_dist = nearest_neighbors(self._sample, 1, self._view(rows))
        angles = self._pool.point_of[np.asarray(rows, np.intp)]
        aside = ASIDE * np.column_stack([np.cos(angles), np.sin(angles)])
        aside[sq_dist[:, 0] == 0] = 0  # a sampled row keeps its own place
        return (self._places[nearest[:, 0]] + aside).clip(0, 1)

    def closest_labels(self, labels: Mapping[int, str | int]) -> list[str | int]:
        """For each of `rows`, the class of the closest labelled row; nothing while there is no label."""
        if not labels:
            return []
        names = list(labels.values())
        nearest, _ = nearest_neighbors(self._view(list(labels)), 1, self._sample)
        return [names[position] for position in nearest[:, 0].tolist()]

    def _view(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        return self._pool.robust[self._pool.point_of[np.asarray(rows, np.intp)]]
