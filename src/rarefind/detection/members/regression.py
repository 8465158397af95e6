"""What the members that are logistic regressions share: a bounded sample, and held-out scores by cross-validation."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from rarefind.detection.members.protocol import N_FOLDS, Member, Opinion, Task

MOST_FEATURES = 96  # Newton's method costs their square, so a wider table gives its most telling ones
LEAST_SPREAD = 0.75  # half an indicator's length in the robust view, so that a rare indicator is not stretched

Fitted = TypeVar("Fitted", bound=Member)


def most_telling(merit: np.ndarray) -> np.ndarray:
    """The positions of the features to use, in their own order."""
    return np.sort(np.argsort(-merit, kind="stable")[:MOST_FEATURES])


def cross_fit(
    fit: Callable[[np.ndarray, np.ndarray], Fitted],
    task: Task,
    *,
    appeal: np.ndarray,
    most_rows: int,
    rng: np.random.Generator,
) -> tuple[Fitted, Opinion] | None:
    """`fit(rows, weights)` on all folds, and each row's score from a fit without its own. None if a side is empty.

    Each side of the task gives about half of `most_rows`, drawn in proportion to `appeal`.
    """
    side = task.is_positive.astype(int)
    rates = np.minimum(1, most_rows / 2 * appeal / np.bincount(side, appeal)[side])
    drawn = np.flatnonzero(rng.random(len(side)) < rates)
    weights = task.rows.weights / rates

    def has_both_sides(rows: np.ndarray) -> bool:
        return len(np.unique(side[rows])) == 2

    if not has_both_sides(drawn):
        return None
    whole = fit(drawn, weights[drawn])
    held_out = np.empty(len(side))
    for fold in range(N_FOLDS):
        others = drawn[task.folds[drawn] != fold]
        # Without this fold a side may be empty. Its one group is then no fair test, and any score will do for it.
        part = fit(others, weights[others]) if has_both_sides(others) else whole
        in_fold = task.folds == fold
        held_out[in_fold] = part.score(task.rows.view[in_fold]).logits
    return whole, Opinion(held_out)
