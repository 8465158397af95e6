"""Precision, recall and F1 at one threshold, each with its range."""

import math
from typing import NamedTuple

TAILS = (0.05, 0.95)  # the quantiles at the ends of a 90% range


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def range(self) -> tuple[float, float]:
        return self.low, self.high


NOT_MEASURED = Estimate(math.nan, math.nan, math.nan)
ZERO = Estimate(0.0, 0.0, 0.0)


class Figures(NamedTuple):
    n_alerts: float
    precision: Estimate
    recall: Estimate
    f1: Estimate


NO_ALERTS = Figures(0.0, NOT_MEASURED, ZERO, ZERO)
