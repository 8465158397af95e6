"""What a strategy is, and what it gets to see."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from rarefind.discovery.pool import Pool
from rarefind.learning.labels import Label

PENDING = -1


class Evidence(NamedTuple):
    """The answers so far. A point is an index into the pool's distinct rows.

    Classes are numbered from 0 in the order of their first row. A skipped point, or one that is already in the batch
    being chosen, has the class `PENDING`: it has no label, yet the next question should not resemble it.
    """

    points: np.ndarray
    classes: np.ndarray
    names: list[Label]  # the label of each class
    is_open: np.ndarray  # for every point of the pool, whether it can be asked; at least one can

    @property
    def labeled(self) -> tuple[np.ndarray, np.ndarray]:
        """The points that have a label, and their classes."""
        known = self.classes != PENDING
        return self.points[known], self.classes[known]

    @property
    def pending(self) -> np.ndarray:
        return self.points[self.classes == PENDING]

    def with_pending(self, point: int) -> "Evidence":
        """The evidence once this point is in the batch being chosen."""
        is_open = self.is_open.copy()
        is_open[point] = False
        return Evidence(np.append(self.points, point), np.append(self.classes, PENDING), self.names, is_open)

    def among(self, is_allowed: np.ndarray) -> "Evidence":
        """The same with only these points open."""
        return self._replace(is_open=self.is_open & is_allowed)

    def best(self, scores: np.ndarray) -> int:
        """The open point with the highest score; the first, in a tie."""
        point = int(np.where(self.is_open, scores, -np.inf).argmax())
        if self.is_open[point]:
            return point
        return int(self.is_open.argmax())  # every open point scores minus infinity


Picker = Callable[[Evidence], int]


@runtime_checkable
class Strategy(Protocol):
    def prepare(self, pool: Pool, seed: int) -> Picker:
        """Do the work that needs no label. The picker's choice may depend on its evidence, never on earlier calls."""
