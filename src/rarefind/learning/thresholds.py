"""Where to cut a score: for the best F1, or for a given share of alerts. A row is an alert if `score > cut`."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rarefind.errors import InputError

NEAR_BEST = 0.9  # cuts within this share of the best F1 count as equally good
# Alert rates from 1 in 10 million to 1, in steps of about 2%. Stored models hold a cut for each, so they cannot change.
RATES = np.geomspace(1e-7, 1, 800)


def check_threshold(alert_rate: Any, threshold: Any) -> None:
    """Raise an `InputError` unless a user may choose the cut so."""
    for name, value in (("alert rate", alert_rate), ("threshold", threshold)):
        if value is not None and not (isinstance(value, Real) and 0 < float(value) < 1):
            raise InputError(f"the {name} must lie between 0 and 1, such as 0.01 for 1%, not {value!r}")
    if alert_rate is not None and threshold is not None:
        raise InputError("give an alert rate or a threshold, not both")


def best_f1_threshold(
    scores: ArrayLike, is_positive: ArrayLike, weights: ArrayLike | None = None, *, near_best: float = NEAR_BEST
) -> float:
    """The cut that should give the best F1 on new rows.

    With few positives the F1 curve is jagged and its peak is mostly noise, so this averages the cuts whose F1 is
    near the best, each weighted by how near. `near_best=1` gives the peak itself. Cuts lie midway between two scores.
    """
    values = np.asarray(scores, np.float64)
    order = np.argsort(-values, kind="stable")
    values = values[order]
    mass = np.ones(len(values)) if weights is None else np.asarray(weights, np.float64)[order]
    hits = np.cumsum(np.where(np.asarray(is_positive, bool)[order], mass, 0))
    alerts = np.cumsum(mass)
    if hits[-1] == 0:
        return float(values[0])

    last_of_ties = np.flatnonzero(np.append(values[:-1] > values[1:], True))
    f1 = 2 * hits[last_of_ties] / (alerts[last_of_ties] + hits[-1])
    midpoints = (values[last_of_ties[:-1]] + values[last_of_ties[:-1] + 1]) / 2
    cuts = np.append(midpoints, np.nextafter(values[-1], -np.inf))
    # The margin narrows as F1 nears 1: there the peak is no accident, and any other cut makes mistakes.
    margin = (1 - near_best) * f1.max() * min(1.0, 2 * (1 - f1.max()))
    merit = np.maximum(f1 - (f1.max() - margin), 0)
    if np.count_nonzero(merit) > 1:
        return float(np.average(cuts, weights=merit))
    return float(cuts[f1.argmax()])


def cuts_for_rates(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each of `RATES`, the lowest cut that at most that share of the rows exceed."""
    return np.quantile(scores, 1 - RATES, weights=weights, method="inverted_cdf")


def cut_for_rate(cuts: np.ndarray, rate: float) -> float:
    """Of `cuts_for_rates`, the one for the nearest rate that is not above this one."""
    n_not_above = int(np.searchsorted(RATES, rate, side="right"))
    return float(cuts[max(0, n_not_above - 1)])


def rate_for_cut(cuts: np.ndarray, cut: float) -> float:
    """The share of the rows that exceed `cut`, given their `cuts_for_rates`."""
    n_higher = int(np.count_nonzero(cuts > cut))
    if not n_higher:
        return 0.0
    return float(RATES[min(n_higher, len(RATES) - 1)])
