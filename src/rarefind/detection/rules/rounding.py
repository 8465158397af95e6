"""Move a threshold to a round number that serves about as well as the best one."""

import math

import numpy as np

MARGIN = 0.25  # of the range of good thresholds, at each end; one at its very end fails on the next rows
DIGITS = 17  # tell any two doubles apart


def round_threshold(values: np.ndarray, gains: np.ndarray, *, slack: float, is_single: bool) -> float | None:
    """A threshold t at which the sum of `gains` over `values >= t` is within `slack` of its greatest.

    It is None if the values leave no choice. `is_single` says that the column holds float32.
    """
    is_finite = np.isfinite(values)
    distinct, which = np.unique(values[is_finite], return_inverse=True)
    if len(distinct) < 2:
        return None
    losses = np.cumsum(np.bincount(which, gains[is_finite]))[:-1]  # of a threshold just above each value
    best = np.argmin(losses)
    too_bad = np.flatnonzero(losses > losses[best] + slack)
    first = too_bad[too_bad < best].max(initial=-1) + 1
    last = too_bad[too_bad > best].min(initial=len(losses))
    low = float(distinct[first])
    high = float(distinct[last])
    margin = MARGIN * high - MARGIN * low
    ends = np.array([low + margin, high - margin])
    if (distinct == distinct.round()).all():
        ends = np.ceil(ends)
    found = _roundest(*ends.tolist(), is_single=is_single)
    return found if found is not None and low < found <= high else high


def _roundest(low: float, high: float, *, is_single: bool) -> float | None:
    """The multiple of the greatest step such as 100, 50, 10 or 5 in this closed range, nearest to its middle."""
    if low <= 0 <= high:
        return 0.0
    middle = low / 2 + high / 2
    top = math.floor(math.log10(max(abs(low), abs(high))))
    for exponent in range(top + 1, top - DIGITS, -1):
        for step in (5, 1):
            size = float(f"{step}e{exponent}")
            if not 0 < size < math.inf:
                continue
            candidate = float(f"{step * round(middle / size)}e{exponent}")
            if low <= candidate <= high and not (is_single and _lies_above_its_single(candidate)):
                return candidate
    return None


def _lies_above_its_single(threshold: float) -> bool:
    """A float32 cell that prints as 0.7 lies below 0.7. Some databases find the two equal, and others do not."""
    return float(np.float32(threshold)) < threshold
