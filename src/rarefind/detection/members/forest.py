"""The leading member: a forest of `detection.trees`, judged by its out-of-bag votes.

It tells all classes apart, and it is cheap enough to be asked about every row.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from rarefind.detection.arrays import Arrays, checked
from rarefind.detection.members.protocol import Opinion, Task
from rarefind.detection.rows import TrainingRows
from rarefind.detection.trees import Directions, Trees, check_trees, feature_credit, forest_votes, grow_trees
from rarefind.learning.sampling import sampling_rates

# These were chosen on the design tables that docs/benchmarks.md names.
N_TREES = 300
FIRST_TREES = 48  # if these all name one normal class, the others are not asked
BAG_SHARE = 0.8  # of the rows, for each tree; the rest validate it
BALANCE = 0.5  # a class's rows weigh its size to the power of minus this
VOTE_FLOOR = 0.005  # added to a share of the votes, so that none gives infinite odds; between one and two trees
NORMAL_CREDIT = 0.1  # importance is taken from a tenth as many normal rows as rows of interest
# With few examples, the best of many tries often fits them by chance, and all trees then lean on the same features.
AMPLE_EXAMPLES = 50  # with fewer, a split gets fewer tries in proportion,
LEAST_TRIES = 1 / 3  # down to this share

BAG_ROWS = 50_000  # the largest classes are thinned until a tree has about this many, which bounds its time
CREDIT_ROWS = 500  # with `CREDIT_TREES`, enough to rank the features at a small part of the cost of growing
CREDIT_TREES = 64
LONG_WORK = 2**18  # cells, from which growing takes long enough to show its progress and to go to a cluster


@dataclass(frozen=True)
class Forest:
    name: ClassVar[str] = "forest"
    usual_weight: ClassVar[float] = 0.5
    is_costly: ClassVar[bool] = False
    is_unbounded: ClassVar[bool] = False

    trees: Trees
    is_interest: np.ndarray  # for each class
    importance: np.ndarray  # for each feature

    @classmethod
    def fit(cls, task: Task, rng: np.random.Generator) -> tuple[Self, Opinion]:
        """A row that was in every bag has no votes: its shares are all zero."""
        rows = task.rows
        trees, unseen = grow_balanced(rows, rows.is_alone(), _tempered(task), n_trees=N_TREES, seed=task.seed)
        votes = forest_votes(trees, rows.view, len(task.is_interest), unseen)
        shares = votes / np.maximum(votes.sum(axis=1, keepdims=True), 1)
        forest = cls(trees, task.is_interest, _importance(trees, task, rng))
        return forest, forest._opinion(shares)

    def score(self, view: np.ndarray) -> Opinion:
        n_classes = len(self.is_interest)
        n_first = min(FIRST_TREES, self.trees.n_trees)
        votes = forest_votes(self.trees.first(n_first), view, n_classes)
        shares = votes / np.float32(n_first)
        is_plainly_normal = (votes[:, ~self.is_interest] == n_first).any(axis=1)
        rest = np.flatnonzero(~is_plainly_normal)
        if len(rest) and self.trees.n_trees > n_first:
            later_votes = forest_votes(self.trees.after(n_first), view[rest], n_classes)
            shares[rest] = (votes[rest] + later_votes) / self.trees.n_trees
        return self._opinion(shares)

    def share_of_interest(self, shares: np.ndarray) -> np.ndarray:
        return np.einsum("ij,j->i", shares, self.is_interest.astype(np.float32))

    def _opinion(self, shares: np.ndarray) -> Opinion:
        share = self.share_of_interest(shares)
        return Opinion(np.log((share + VOTE_FLOOR) / (1 + VOTE_FLOOR - share)), shares)

    def to_arrays(self) -> Arrays:
        return self.trees._asdict() | {"is_interest": self.is_interest, "importance": self.importance}

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int) -> Self:
        is_interest = checked(arrays, "is_interest", np.bool_, arrays["is_interest"].size)
        if set(is_interest.view(np.uint8).tolist()) != {0, 1}:
            raise ValueError("there must be a normal class and one of interest")
        trees = Trees(arrays["starts"], arrays["links"], arrays["planes"])
        check_trees(trees, n_features, len(is_interest))
        return cls(trees, is_interest, checked(arrays, "importance", np.float32, n_features))


def bag_rates(codes: np.ndarray) -> np.ndarray:
    """Each labelled row's chance to be in a tree's bag."""
    return BAG_SHARE * sampling_rates(codes, BAG_ROWS / BAG_SHARE)


def grow_balanced(
    rows: TrainingRows, in_every_bag: np.ndarray, directions: Directions, *, n_trees: int, seed: int
) -> tuple[Trees, np.ndarray]:
    """`grow_trees` with more weight on small classes.

    Each tree takes a different few rows of the pool, so a rare row that hides there misleads few.
    """
    rates = BAG_SHARE * np.minimum(rows.weights, 1)
    rates[rows.is_labeled] = bag_rates(rows.codes[rows.is_labeled])
    class_sizes = np.bincount(rows.codes, rows.weights)
    weights = rows.weights * class_sizes[rows.codes] ** -BALANCE
    # Copies share one draw, so the first stands for them all. At its own chance, a common line would miss most trees.
    first, copy_of = rows.distinct()
    is_first = first[copy_of] == np.arange(len(copy_of))
    weights = np.bincount(copy_of, weights)[copy_of]
    rates = np.minimum(np.bincount(copy_of, rates)[copy_of], BAG_SHARE)
    rates[in_every_bag] = 1
    return grow_trees(
        rows.view,
        rows.codes,
        weights=weights / (weights / rates).min(),
        rates=np.where(is_first, rates, 0),
        groups=rows.groups,
        directions=directions,
        n_trees=n_trees,
        seed=seed,
        description="Growing trees" if rows.view.size > LONG_WORK else None,
    )


def _tempered(task: Task) -> Directions:
    """The task's directions, with as many tries for a split as its examples can bear."""
    if not task.rows.is_labeled.all():  # beside a pool, looser trees can rank a far outlier above the examples
        return task.directions
    n_examples = np.count_nonzero(task.is_positive)
    share = np.clip(n_examples / AMPLE_EXAMPLES, LEAST_TRIES, 1)
    return task.directions._replace(n_tries=round(share * task.directions.n_tries))


def _importance(trees: Trees, task: Task, rng: np.random.Generator) -> np.ndarray:
    """How much the trees use each feature to set the classes apart, those of interest above all."""
    rows = task.rows
    n_of_interest = np.count_nonzero(task.is_interest)
    n_normal = len(task.is_interest) - n_of_interest
    quotas = CREDIT_ROWS * np.where(task.is_interest, 1 / n_of_interest, NORMAL_CREDIT / n_normal)
    class_sizes = np.bincount(rows.codes)
    drawn = rng.random(len(rows.codes)) * class_sizes[rows.codes] < np.maximum(1, quotas[rows.codes])
    drawn &= rows.is_labeled
    return feature_credit(trees.first(CREDIT_TREES), rows.view[drawn], rows.codes[drawn]).sum(axis=0)
