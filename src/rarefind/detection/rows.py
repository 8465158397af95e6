"""The encoded rows that the members learn from."""

from typing import NamedTuple

import numpy as np


class TrainingRows(NamedTuple):
    """The labelled rows, and then the pool's. Those get the code of a normal class, and a weight far below 1."""

    view: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    groups: np.ndarray  # equal rows have one number, and are held out together
    is_labeled: np.ndarray
    trust: float = 0.0  # from 0, if the pool is simply taken for normal, to 1, if the labels can tell its rows' classes

    def take(self, rows: np.ndarray | slice) -> "TrainingRows":
        return TrainingRows(
            view=self.view[rows],
            codes=self.codes[rows],
            weights=self.weights[rows],
            groups=self.groups[rows],
            is_labeled=self.is_labeled[rows],
            trust=self.trust,
        )

    def labeled(self) -> "TrainingRows":
        return self.take(slice(np.count_nonzero(self.is_labeled)))

    def has_copies(self) -> np.ndarray:
        return np.bincount(self.groups)[self.groups] > 1

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The first of each set of copies in one class, and each row's set."""
        keys = self.groups * (self.codes.max() + 1) + self.codes
        _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
        return first, copy_of

    def is_alone(self) -> np.ndarray:
        """Whether a row's class has no other distinct row. Held out, it would leave nothing to learn the class from."""
        distinct, _ = self.distinct()
        return np.bincount(self.codes[distinct])[self.codes] == 1
