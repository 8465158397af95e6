"""The signals for collecting: how like the labelled rows of one class each candidate is.

They are of three sorts: votes of the nearest labelled rows, under a plain metric and under one that stresses the
columns which set the class apart (relevance feedback, as in Rui et al., 1998); the misfit to a diagonal Student model
of the class; and a ridge regression of the class against the table.

The learned weights are tied to the constants here. Run `python -m training` after changing one.
"""

from typing import NamedTuple

import numpy as np

from rarefind.discovery.ranking.algebra import TINY, latest_of_each_class, ridge_slopes, thinned
from rarefind.discovery.ranking.experts import Signals
from rarefind.kernels.votes import near_votes
from rarefind.neighbors.pairwise import weighted_sq_distances

MAX_REFERENCES = 160  # labelled rows that each candidate is compared with, which bounds a question's time
MAX_BACKGROUND = 400  # unlabelled rows that stand in for the rest of the table in the regression
VARIANCE_FLOOR = np.float32(0.02)  # of the table's variance, shared among the features, so that none has none
# A class is expected to be tighter than the table, and to vary more in a column in which it lies far out. These
# expectations count as a few more rows.
TIGHTNESS = 0.3
SPREAD_OF_OFFSET = 0.05
PRIOR_MEMBERS = 2
PRIOR_OTHERS = 3
RELEVANCE_POWER = 0.75  # below 1, so that no single column takes all the weight
# In the regression, members are scarce, and a row of the background may be a member too.
MEMBER_WEIGHT = 2
BACKGROUND_WEIGHT = 0.1
RIDGE = 0.1


class _References(NamedTuple):
    rows: np.ndarray
    sides: np.ndarray  # 1 for a member of the class, and 0 for another labelled row


def likeness_signals(
    candidates: np.ndarray, labeled: np.ndarray, is_member: np.ndarray, typical: np.ndarray
) -> Signals:
    """All three matrices are in one view. `typical` is an even sample of the table, and some row is a member."""
    center = typical.mean(axis=0)
    spread = np.sqrt(typical.var(axis=0).sum() + TINY)
    labeled = (labeled - center) / spread
    typical = (typical - center) / spread
    columns = np.ascontiguousarray(((candidates - center) / spread).T)
    squares = np.square(columns)

    members = labeled[is_member]
    mean = members.mean(axis=0)
    references = _nearest_references(labeled, is_member, mean)
    others = references.rows[references.sides == 0]

    # For each feature, the mean squared distance from the class's centre: of the table, of members and of other labels.
    usual = typical.var(axis=0) + VARIANCE_FLOOR / len(mean)
    to_table = usual + mean**2
    expected = TIGHTNESS * usual + SPREAD_OF_OFFSET * mean**2
    within = (np.square(members - mean).sum(axis=0) + PRIOR_MEMBERS * expected) / (len(members) + 1)
    to_others = (np.square(others - mean).sum(axis=0) + PRIOR_OTHERS * to_table) / (len(others) + PRIOR_OTHERS)

    class_far_out = np.log(np.square(mean).sum() + 0.01)
    misfit = np.log1p(np.square(columns - mean[:, None]) / (2 * within)[:, None]).mean(axis=0)
    signals: dict[str, np.ndarray | float] = {
        "n_members": np.log(len(members)),
        "n_others": np.log1p(len(others)),
        "class_far_out": class_far_out,
        "far_out": np.log(squares.sum(axis=0) + 0.01) - class_far_out,
        "misfit": np.log(misfit + 0.01),
    }
    metrics = {"plain": np.ones_like(mean), "relevant": np.square(to_others / within) ** RELEVANCE_POWER}
    for metric, weights in metrics.items():
        votes = _neighbor_signals(references, columns, squares, weights / (weights @ to_table))
        signals |= {f"{metric}_{name}": values for name, values in votes.items()}
    return signals | _regression_signals(references, columns, mean, typical)


def _nearest_references(labeled: np.ndarray, is_member: np.ndarray, mean: np.ndarray) -> _References:
    """The class's latest members, and the other classes' rows that matter: those nearest to it."""
    farthest_first = np.argsort(-np.square(labeled - mean).sum(axis=1), kind="stable")
    order = np.concatenate([np.flatnonzero(is_member), farthest_first[~is_member[farthest_first]]])
    sides = is_member[order].astype(np.intp)
    kept = latest_of_each_class(sides, MAX_REFERENCES)
    return _References(labeled[order[kept]], sides[kept])


def _neighbor_signals(
    references: _References, columns: np.ndarray, squares: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    rows, sides = references
    sq_dist = weighted_sq_distances(rows, rows * weights, columns, weights @ squares, floor=TINY)
    (to_other, to_member), votes, _ = near_votes(sq_dist, sides, 2)
    log_ranks = np.empty(len(to_member), np.float32)
    log_ranks[np.argsort(to_member, kind="stable")] = np.log(np.arange(2, len(to_member) + 2))

    # A candidate that lies beyond many misses, and beyond the usual step between members, is unlikely.
    members = rows[sides == 1]
    steps = weighted_sq_distances(members, members * weights, rows.T, weights @ rows.T**2, floor=TINY)
    steps[np.arange(len(members)), np.flatnonzero(sides)] = np.inf  # from a member to itself
    steps = steps.min(axis=0)
    return {
        "gap": np.log(to_member + 1e-3),
        "rank": log_ranks,
        "margin": np.log(to_other / to_member).clip(-3, 3),
        "votes": votes[1] / (votes.sum(axis=0) + 0.5),
        "support": np.log(votes[1] + 0.05),
        "misses_nearer": np.log1p(np.sort(steps[sides == 0]).searchsorted(to_member)),
        "members_nearer": np.log1p(np.sort(steps[sides == 1]).searchsorted(to_member)),
    }


def _regression_signals(
    references: _References, columns: np.ndarray, mean: np.ndarray, typical: np.ndarray
) -> dict[str, np.ndarray]:
    background = thinned(typical, MAX_BACKGROUND)
    rows = np.vstack([references.rows, background])
    targets = np.append(references.sides, np.zeros(len(background)))
    weights = np.append(np.where(references.sides, MEMBER_WEIGHT, 1), np.full(len(background), BACKGROUND_WEIGHT))
    centered_rows = rows - weights @ rows / weights.sum()
    centered_targets = targets - weights @ targets / weights.sum()
    root = np.sqrt(weights)[:, None]
    slopes = ridge_slopes(centered_rows * root, centered_targets[:, None] * root, RIDGE)[:, 0]

    predicted = slopes @ columns
    along_class = (predicted / max(abs(slopes @ mean), TINY)).clip(-1, 2)  # 0 at the table's centre, 1 at the class's
    others = references.rows[references.sides == 0]
    if len(others):
        predicted = predicted - (others @ slopes).mean()
    return {
        "along_class": along_class,
        "past_class": np.maximum(along_class - 1, 0),
        "along_nearby": predicted.clip(-1, 1),
    }
