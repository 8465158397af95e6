"""How many rows each known class has."""

import numpy as np

from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies.protocol import Evidence
from rarefind.neighbors.exact import nearest_neighbors

N_NEIGHBORS = 6  # whose distance measures how dense the table is around a row
N_CLAIMANTS = 8  # the labelled rows nearest to a row, of which one gives it its class


class SizeEstimator:
    """Give each row of a sample the class of a labelled row near it, and count.

    A labelled row in a denser place than the row counts as farther away. Otherwise the one label of a compact group
    would claim the whole thinly labelled region around it. So does a labelled row in a sparser place, unless it is of
    the largest class, and the more so the larger that class is: an outlier says little about the crowd beside it.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        points, self._weights = pool.sample
        self._sample = pool.compact[points]
        self._sample_radii = self._radii(self._sample)

    def _radii(self, rows: np.ndarray) -> np.ndarray:
        _, sq_dist = nearest_neighbors(self._sample, min(N_NEIGHBORS + 1, len(self._sample)), rows)
        return np.sqrt(sq_dist[:, -1]) + 1e-3

    def __call__(self, evidence: Evidence) -> np.ndarray:
        points, classes = evidence.labeled
        labeled, n_classes = self._pool.compact[points], len(evidence.names)
        claimants, sq_dist = nearest_neighbors(labeled, min(N_CLAIMANTS, len(points)), self._sample)
        sparser_by, rows = self._radii(labeled)[claimants] / self._sample_radii[:, None], np.arange(len(claimants))
        sq_dist /= np.minimum(sparser_by, 1)
        shares = np.bincount(classes[claimants[rows, sq_dist.argmin(axis=1)]], self._weights) / self._pool.n_rows
        sq_dist *= np.where(classes[claimants] == shares.argmax(), 1, np.maximum(sparser_by, 1) ** shares.max() ** 2)
        owners = claimants[rows, sq_dist.argmin(axis=1)]
        # Labelled points and their duplicates are known, so they are counted and not estimated.
        is_known = np.isin(self._pool.sample[0], points)
        _, same, times = np.unique(points, return_inverse=True, return_counts=True)
        known = np.bincount(classes, self._pool.counts[points] / times[same], n_classes)
        guessed = np.bincount(classes[owners], self._weights * ~is_known, n_classes)
        guessed *= (self._pool.n_rows - known.sum()) / max(guessed.sum(), 1)
        return (known + guessed).round().astype(int)
