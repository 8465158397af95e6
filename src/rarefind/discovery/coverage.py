"""Each point's distance to the nearest answered point, kept up to date cheaply."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np

from rarefind.neighbors.gaps import sq_dist_to_nearest

KEPT_BYTES = 2**26  # for recent results, which make an undo or a new batch as quick as a new answer
FEWEST_KEPT = 2  # the last answer and the one before it
MOST_KEPT = 64  # more than a usual batch


class Coverage:
    """Wraps `measure(answered)`, a minimum over the answered points, so that only new points are measured."""

    def __init__(self, measure: Callable[[np.ndarray], np.ndarray]) -> None:
        self._measure = measure
        self._uncovered = measure(np.empty(0, np.intp))
        n_kept = int(np.clip(KEPT_BYTES // self._uncovered.nbytes, FEWEST_KEPT, MOST_KEPT))
        self._recent: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=n_kept)

    @classmethod
    def of_view(cls, view: np.ndarray) -> Self:
        """Squared Euclidean distances among the rows of `view`."""
        return cls(partial(_sq_gaps, view))

    def __call__(self, answered: np.ndarray) -> np.ndarray:
        n_done = 0
        gaps = self._uncovered
        for points, result in reversed(self._recent):
            if n_done < len(points) and np.array_equal(points, answered[: len(points)]):
                n_done = len(points)
                gaps = result
        if n_done < len(answered):
            gaps = np.minimum(gaps, self._measure(answered[n_done:]))
            self._recent.append((answered.copy(), gaps))
        return gaps


def _sq_gaps(view: np.ndarray, answered: np.ndarray) -> np.ndarray:
    return sq_dist_to_nearest(view, view[answered])
