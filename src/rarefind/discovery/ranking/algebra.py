"""Small array steps that the signals for discovering and for collecting share."""

import math

import numpy as np

TINY = np.float32(1e-6)  # of the table's variance: the squared distance below which rows count as equal


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """At most this many of the rows, evenly spaced, without a copy."""
    return rows[:: math.ceil(len(rows) / most)]


def latest_of_each_class(classes: np.ndarray, n: int) -> np.ndarray:
    """About `n` positions that share the room evenly among the classes, and leave none out."""
    if len(classes) <= n:
        return np.arange(len(classes))
    order = np.argsort(classes, kind="stable")
    class_ends = np.cumsum(np.bincount(classes))
    age = class_ends[classes[order]] - np.arange(len(classes))  # 1 for the latest of its class
    youngest = np.argsort(age, kind="stable")[: max(n, classes.max() + 1)]
    return order[youngest]


def ridge_slopes(rows: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """Of a ridge regression on centred rows, through the smaller of the two Gram matrices."""
    design = rows.astype(float)
    n_rows, n_features = design.shape
    if n_rows < n_features:
        slopes = design.T @ np.linalg.solve(design @ design.T + penalty * np.eye(n_rows), targets)
    else:
        slopes = np.linalg.solve(design.T @ design + penalty * np.eye(n_features), design.T @ targets)
    return slopes.astype(np.float32)


def top_rank(values: np.ndarray, typical: np.ndarray | slice) -> np.ndarray:
    """Minus the log of the number of typical values that are as high, which spreads out the top and no more."""
    ordered = np.sort(values[typical])
    n_higher = len(ordered) - ordered.searchsorted(values)
    return -np.log(n_higher + 3, dtype=np.float32)  # the 3 keeps the very first places from standing out
