"""Move a threshold to a round number that serves about as well as the best one."""

import math

import numpy as np

from rarefind.frames.numbers import EXACT_INTEGERS

MARGIN = 0.25  # of the range of good thresholds, at each end; one at its very end fails on the next rows
NEGLIGIBLE = 0.02  # of the values' interquartile range; a move this small may cost one row more
ROW_SLACKS = 5  # unless that row weighs more than so many times the slack, as it does in a small class
MOST_DECIMALS = 6  # values with more are taken for continuous
DIGITS = 17  # tell any two doubles apart


def round_threshold(values: np.ndarray, gains: np.ndarray, *, slack: float, is_single: bool) -> float | None:
    """A threshold t at which the sum of `gains` over `values >= t` is within about `slack` of its greatest.

    It is None if the values leave no choice. `is_single` says that the column holds float32.
    """
    is_finite = np.isfinite(values)
    distinct, which = np.unique(values[is_finite], return_inverse=True)
    if len(distinct) < 2:
        return None
    losses = np.cumsum(np.bincount(which, gains[is_finite]))[:-1]  # of a threshold just above each value
    ends = _middle(*_good_range(distinct, losses, slack))
    low, high = _good_range(distinct, losses, slack + min(np.abs(gains).min(), ROW_SLACKS * slack))
    quartiles = distinct[[len(distinct) // 4, 3 * (len(distinct) - 1) // 4]]
    leeway = abs(NEGLIGIBLE * quartiles[1] - NEGLIGIBLE * quartiles[0])
    ends = np.clip(ends + np.array([-leeway, leeway]), np.nextafter(low, high), high)
    for decimals in range(MOST_DECIMALS + 1):
        if np.abs(distinct).max() < EXACT_INTEGERS and (distinct == distinct.round(decimals)).all():
            ends = np.ceil(ends * 10**decimals) / 10**decimals  # no finer than the values are
            break
    found = _roundest(*ends.tolist(), is_single=is_single)
    return found if found is not None and low < found <= high else float(distinct[np.argmin(losses) + 1])


def _good_range(distinct: np.ndarray, losses: np.ndarray, slack: float) -> tuple[float, float]:
    """The thresholds around the best one that lose at most `slack`: those above the first value, up to the second."""
    best = np.argmin(losses)
    too_bad = np.flatnonzero(losses > losses[best] + slack)
    first = too_bad[too_bad < best].max(initial=-1) + 1
    last = too_bad[too_bad > best].min(initial=len(losses))
    return distinct[first], distinct[last]


def _middle(low: float, high: float) -> np.ndarray:
    margin = MARGIN * high - MARGIN * low  # their difference may overflow
    return np.array([low + margin, high - margin])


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
