"""How the unlabelled rows, the pool, take part in training.

Labels from discovery show the odd corners of a table and hardly its bulk. The pool fills that in, as in bagging for
positive and unlabelled examples (Mordelet and Vert, "A bagging SVM to learn from positive and unlabeled examples",
2014): each of its rows counts as a fraction of a normal row, and less if a forest of the labelled rows takes it for
one of interest. If the labelled classes seem to make up the whole table, the pool hardly counts as a class of its own.
"""

import numpy as np

from rarefind.detection.members.forest import grow_balanced
from rarefind.detection.rows import TrainingRows
from rarefind.detection.stack import best_class
from rarefind.detection.trees import Directions, forest_votes
from rarefind.neighbors.exact import nearest_neighbors
from rarefind.neighbors.gaps import sq_dist_to_nearest

# These were chosen on the design tables that docs/benchmarks.md names.
POOL_ROWS = 3000  # that the members train on
POOL_WEIGHT = 40  # in labelled rows, for all of those together
POOL_PER_EXAMPLE = 15  # more for each label of interest, while there are too few normal labels to set it against
TRUSTED_LABELS = 20  # with far fewer normal labels, a first guess at the pool's classes is worth nothing
FIRST_GUESS_TREES = 48
MAPPING_LABELS = 80  # of three classes or more, from which the first guess has met all the common kinds
MAPPED_NORMAL_LABELS = 10  # of those must be normal
LEAST_NORMAL_SHARE = 1 / 3  # of the pool, below which it is not mostly normal by any reading
NEAR_COPY = 0.4  # of the distance to the other side's nearest label; log lines of one template are far nearer
COVERED_POOL_WEIGHT = 0.5  # in labelled rows, where the labelled classes seem to make up the whole table
COVERED_NORMAL_SHARE = 0.67  # by the first guess; above it, the pool is mostly normal however well it is covered
COVERING_CLASSES = 3  # fewer are no sign that the labels came from a search of the whole table
CENTRAL_SHARE = 0.2  # of the pool, nearest to its centre; with classes of like size, the centre itself may be empty
COVERING_RATIO = 0.9  # a pool row's distance to a label over a label's to the next; discovery leaves about 0.75
LEAST_BELIEF = 1e-4  # the members need weights above zero


def first_guess(rows: TrainingRows, n_classes: int, directions: Directions, seed: int) -> np.ndarray:
    """Each pool row's shares of the votes of a small forest of the labelled rows."""
    known = rows.labeled()
    is_only_label = np.bincount(known.codes, known.weights)[known.codes] == 1
    trees, _ = grow_balanced(known, is_only_label, directions, n_trees=FIRST_GUESS_TREES, seed=seed)
    return forest_votes(trees, rows.view[~rows.is_labeled], n_classes) / FIRST_GUESS_TREES


def with_pool_as_normal(
    rows: TrainingRows, is_interest: np.ndarray, directions: Directions, *, seed: int
) -> TrainingRows:
    """The rows, with a normal class and a weight for each one of the pool."""
    shares = first_guess(rows, len(is_interest), directions, seed)
    known = rows.labeled()
    counts = np.bincount(known.codes, known.weights, len(is_interest))
    n_rare = counts[is_interest].sum()
    n_normal = counts[~is_interest].sum()
    pool = rows.view[~rows.is_labeled]
    trust = _trust(counts, is_interest, shares)
    is_sparse = trust < 1
    normal_share = np.mean(~is_interest[shares.argmax(axis=1)])
    is_covered = is_sparse and normal_share < COVERED_NORMAL_SHARE and _labels_cover(pool, known)
    if is_covered and n_normal:
        trust = 1.0

    belief = 1 - trust + trust * shares[:, ~is_interest].sum(axis=1) ** 2
    if is_sparse and n_normal:
        belief = _with_near_copies(belief, pool, known, is_interest)
    is_copy = np.isin(rows.groups[~rows.is_labeled], known.groups[is_interest[known.codes]])
    belief[is_copy] = 0
    total = POOL_WEIGHT + max(0, n_rare - n_normal) + (1 - trust) * POOL_PER_EXAMPLE * min(n_rare, TRUSTED_LABELS)
    if is_covered and not n_normal:
        total = COVERED_POOL_WEIGHT
    weights = np.maximum(belief, LEAST_BELIEF) * min(1, total / len(belief))
    codes = best_class(shares, ~is_interest)
    return rows._replace(codes=np.append(known.codes, codes), weights=np.append(known.weights, weights), trust=trust)


def _with_near_copies(belief: np.ndarray, pool: np.ndarray, known: TrainingRows, is_interest: np.ndarray) -> np.ndarray:
    """A pool row that is far nearer to a label on one side than to any on the other is surely on that side."""
    is_example = is_interest[known.codes]
    sq_dist_to_example = sq_dist_to_nearest(pool, known.view[is_example])
    sq_dist_to_normal = sq_dist_to_nearest(pool, known.view[~is_example])
    belief = np.where(sq_dist_to_example < NEAR_COPY**2 * sq_dist_to_normal, 0, belief)
    return np.where(sq_dist_to_normal < NEAR_COPY**2 * sq_dist_to_example, 1, belief)


def _labels_cover(pool: np.ndarray, known: TrainingRows) -> bool:
    """Whether a label lies at the table's centre, and the pool is no farther from the labels than they are apart.

    Discovery leaves such labels. Examples of some rare classes alone do not.
    """
    if len(np.unique(known.codes)) < COVERING_CLASSES:
        return False
    center = np.median(pool, axis=0, keepdims=True)
    nearest_label = sq_dist_to_nearest(known.view, center).min()
    share_nearer = np.mean(sq_dist_to_nearest(pool, center) < nearest_label)
    if share_nearer > CENTRAL_SHARE:
        return False
    _, sq_dist_apart = nearest_neighbors(known.view, 1)
    return bool(np.median(sq_dist_to_nearest(pool, known.view)) <= COVERING_RATIO**2 * np.median(sq_dist_apart))


def _trust(counts: np.ndarray, is_interest: np.ndarray, shares: np.ndarray) -> float:
    """From 0, at which the whole pool is taken for normal, to 1, at which the first guess decides.

    `counts` are the labels of each class. A class of interest may be common, and its many rows in the pool must not
    be learned as normal where the labels can tell them apart.
    """
    n_normal = counts[~is_interest].sum()
    if len(counts) > 2 and counts[~is_interest].min() > 1:
        is_mapped = counts.sum() >= MAPPING_LABELS and n_normal >= MAPPED_NORMAL_LABELS
        normal_share = np.mean(~is_interest[shares.argmax(axis=1)])
        if is_mapped or normal_share < LEAST_NORMAL_SHARE:
            return 1.0
    return float(1 - np.exp(-((n_normal / TRUSTED_LABELS) ** 2)))
