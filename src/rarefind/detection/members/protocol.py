"""What a member of the detector is given, and what it must do."""

from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from rarefind.detection.arrays import Arrays
from rarefind.detection.rows import TrainingRows
from rarefind.detection.trees import Directions

N_FOLDS = 4  # each costs a fit, and three quarters of the rows already give nearly the final model


class Task(NamedTuple):
    """Tell the rows of the classes of interest from the others."""

    rows: TrainingRows
    is_interest: np.ndarray  # for each class
    folds: np.ndarray  # for each row, below `N_FOLDS`
    directions: Directions  # for oblique splits
    seed: int
    # The members after the forest get these from it. The forest itself gets equal values.
    suspicion: np.ndarray  # each row's held-out probability of being of interest
    importance: np.ndarray  # for each feature
    is_tested: np.ndarray  # whether a row's label is a fair test of telling the classes apart

    @property
    def is_positive(self) -> np.ndarray:
        """Whether each row is of a class of interest."""
        return self.is_interest[self.rows.codes]


class Opinion(NamedTuple):
    """What a member makes of some rows."""

    logits: np.ndarray  # the log odds of the classes of interest against the normal ones
    shares: np.ndarray | None = None  # of shape (n_rows, n_classes), from a member that tells all classes apart
    strangeness: np.ndarray | None = None  # from such a member: how unlike all classes a row is, from 0


class Member(Protocol):
    name: ClassVar[str]  # in the model file
    usual_weight: ClassVar[float]  # before held-out rows say more; chosen on the design tables
    is_costly: ClassVar[bool]  # if so, it is asked only about rows that the forest has some doubt about
    is_unbounded: ClassVar[bool]  # if so, its score grows without limit far from the training rows

    @classmethod
    def fit(cls, task: Task, rng: np.random.Generator) -> tuple["Member", Opinion] | None:
        """The member, and its opinion of each row as if it had not seen that row's group. None if it cannot learn."""

    def score(self, view: np.ndarray) -> Opinion:
        """A row's score must be the same, to the last bit, alone and in any batch."""

    def to_arrays(self) -> Arrays:
        """All that `from_arrays` needs."""

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int) -> Self:
        """Raises a `ValueError` or a `LookupError` unless the member is safe to score with."""
