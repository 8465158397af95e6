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

    def spanning(self, other: "Estimate") -> "Estimate":
        """With a range that holds the other's too, if both were measured."""
        if math.isnan(self.value) or math.isnan(other.value):
            return self
        return Estimate(self.value, min(self.low, other.low), max(self.high, other.high))


NOT_MEASURED = Estimate(math.nan, math.nan, math.nan)
ZERO = Estimate(0.0, 0.0, 0.0)


class Figures(NamedTuple):
    n_alerts: float
    precision: Estimate
    recall: Estimate
    f1: Estimate


NO_ALERTS = Figures(0.0, NOT_MEASURED, ZERO, ZERO)
