"""Folds for cross-validation that are stratified and keep groups together.

scikit-learn's `StratifiedGroupKFold` does the same job with a Python loop over the groups, and here nearly every row
is a group of its own.
"""

import numpy as np


def deal_folds(strata: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each group, given each group's stratum. Index the result by the rows' groups.

    The strata are shuffled and dealt like cards, one after the other from the lowest. So each stratum, and each run of
    neighbouring strata, is spread over the folds as evenly as it can be.

    Examples
    --------
    >>> folds = deal_folds(np.array([0, 0, 1, 1, 1, 1]), 2, np.random.default_rng(0))
    >>> np.bincount(folds[:2]).tolist(), np.bincount(folds[2:]).tolist()
    ([1, 1], [2, 2])
    """
    shuffled = [rng.permutation(np.flatnonzero(strata == stratum)) for stratum in np.unique(strata)]
    folds = np.empty(len(strata), np.intp)
    folds[np.concatenate(shuffled)] = np.arange(len(strata)) % n_folds
    return folds
