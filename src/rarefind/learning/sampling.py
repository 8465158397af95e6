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
