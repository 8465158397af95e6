"""How many rows to keep of each class when not all can be kept."""

import numpy as np


def class_cap(sizes: np.ndarray, budget: float) -> float:
    """The most rows to keep of any class so that `budget` rows are kept in all; small classes stay whole.

    Examples
    --------
    >>> class_cap(np.array([10, 500, 900]), budget=210)
    100.0
    """
    ordered = np.sort(sizes)
    in_smaller_classes = np.cumsum(ordered) - ordered
    n_classes_left = np.arange(len(sizes), 0, -1)
    return float(np.max((budget - in_smaller_classes) / n_classes_left))


def sampling_rates(codes: np.ndarray, budget: float, *, fewest: float = 0) -> np.ndarray:
    """Each row's chance to be kept under `class_cap`. Whatever the budget, a class keeps about `fewest` rows.

    Examples
    --------
    >>> sampling_rates(np.array([0, 1, 1, 1, 1]), budget=3).tolist()
    [1.0, 0.5, 0.5, 0.5, 0.5]
    """
    sizes = np.bincount(codes)
    cap = max(fewest, class_cap(sizes, budget))
    return np.minimum(1, cap / sizes[codes])
