"""How many rows each known class has."""

import numpy as np

from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies.protocol import Evidence
from rarefind.neighbors.exact import nearest_neighbors

N_NEIGHBORS = 6  # whose distance measures how dense the table is around a row
N_CLAIMANTS = 8  # the labelled rows nearest to a row, of which one gives it its class
LEAST_RADIUS = 1e-3  # keeps a ratio of two radii finite


class SizeEstimator:
    """Give each row of a sample the class of a labelled row near it, and count.

    A labelled row in a denser place than the row counts as farther away. Otherwise the one label of a compact group
    would claim the whole thinly labelled region around it. So does a labelled row in a sparser place, unless it is of
    the largest class, and the more so the larger that class is: an outlier says little about the crowd beside it.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._points, self._weights = pool.sample
        self._sample = pool.compact[self._points]
        self._sample_radii = self._radii(self._sample)

    def __call__(self, evidence: Evidence) -> np.ndarray:
        points, classes = evidence.labeled
        n_classes = len(evidence.names)
        # Labelled points and their duplicates are known, so they are counted and not estimated.
        known = np.bincount(classes, self._pool.rows_behind(points), n_classes)
        weights = np.where(np.isin(self._points, points), 0, self._weights)
        guessed = np.bincount(self._sample_classes(points, classes), weights, n_classes)
        guessed *= (self._pool.n_rows - known.sum()) / max(guessed.sum(), 1)
        return (known + guessed).round().astype(int)

    def _sample_classes(self, points: np.ndarray, classes: np.ndarray) -> np.ndarray:
        labeled = self._pool.compact[points]
        claimants, sq_dist = nearest_neighbors(labeled, min(N_CLAIMANTS, len(points)), self._sample)
        claims = classes[claimants]
        rows = np.arange(len(claims))
        sparser_by = self._radii(labeled)[claimants] / self._sample_radii[:, None]
        sq_dist /= np.minimum(sparser_by, 1)

        shares = np.bincount(claims[rows, sq_dist.argmin(axis=1)], self._weights) / self._pool.n_rows
        handicap = np.maximum(sparser_by, 1) ** (shares.max() ** 2)
        sq_dist *= np.where(claims == shares.argmax(), 1, handicap)
        return claims[rows, sq_dist.argmin(axis=1)]

    def _radii(self, rows: np.ndarray) -> np.ndarray:
        _, sq_dist = nearest_neighbors(self._sample, min(N_NEIGHBORS + 1, len(self._sample)), rows)
        return np.sqrt(sq_dist[:, -1]) + LEAST_RADIUS
