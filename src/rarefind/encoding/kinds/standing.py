"""A row's standing against the earlier rows of its entity. `encoding/entities` makes these columns.

A row without earlier ones reads as usual, with no mark for the gap: otherwise every new customer would be strange.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rarefind.encoding.display import rounded
from rarefind.encoding.histograms import Histogram, histogram_of_amounts
from rarefind.encoding.kinds.protocol import Column, Feature, Part
from rarefind.frames.gaps import without_nan
from rarefind.wording import counted

MEASURES = ("ratio", "peak", "deviation", "pause", "count", "new")
UNITS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
SHORTEST_PAUSE = 1e-3  # of the typical one; shorter pauses all count as none
LEAST_SCALES = {"pause": 1.0, "count": 1.0, "new": 1.0}  # of a logarithm: smaller factors are chance


@dataclass
class Standing(Column):
    """One measure of one column, for one entity column.

    `size` is a count's window; for a deviation, the spread that entities typically have; and else the typical pause,
    which is also how long a value stays new.
    """

    roles = ("history",)

    measure: str = "ratio"
    entity: str = ""
    noun: str = ""  # for one entity, as in "customer"
    source: str = ""
    size: float = 1.0
    is_dated: bool = True  # whether times are in seconds, or else in the time column's own units

    def parts(self) -> list[Part]:
        return [Part("standing", least_scale=LEAST_SCALES.get(self.measure, 0.0))]

    def read(self, cells: pl.Series) -> list[pl.Series]:
        return [pl.Series(self._readings(cells.cast(pl.Float64).to_numpy()))]

    def read_cell(self, cell: Any) -> list[float] | None:
        if cell is not None and not isinstance(cell, float):
            return None
        return [float(self._readings(np.array(cell, np.float64)))]

    def _readings(self, values: np.ndarray) -> np.ndarray:
        is_gap = np.isnan(values)
        if self.measure in ("ratio", "peak"):
            return np.where(is_gap, 1, values)
        if self.measure == "pause":
            return np.where(is_gap, 0, np.log(values / self.size + SHORTEST_PAUSE))
        if self.measure == "deviation":
            return np.where(is_gap, 0, values)
        return np.where(is_gap, 0, np.log1p(values))

    def phrases(self, cells: pl.Series) -> pl.Series:
        return pl.Series([self._phrase(value) for value in without_nan(cells)], dtype=pl.String)

    def _phrase(self, value: float | None) -> str:
        whose = f"this {self.noun}'s"
        if value is None:
            return f"there is too little of {whose} history to compare {self.source} with"
        if self.measure == "ratio":
            return f"{self.source} is {_figure(value)} times {whose} usual"
        if self.measure == "peak":
            return f"a recent {self.source} was {_figure(value)} times {whose} usual"
        if self.measure == "deviation":
            side = "below" if value < 0 else "above"
            return f"{self.source} is {_figure(abs(value))} typical deviations {side} {whose} usual"
        if self.measure == "pause" and not value:
            return f"{whose} last row has the same {self.source}"
        if self.measure == "pause":
            return f"{whose} last row was {self.span(value)} earlier"
        if self.measure == "count":
            return f"this {self.noun} had {counted(round(value), 'other row')} within {self.span(self.size)}"
        return f"{self.source} is {'new' if value else 'usual'} for this {self.noun}"

    def span(self, length: float) -> str:
        """A length of time, as in "3 hours"."""
        if not self.is_dated:
            return f"{rounded(length)} in {self.source}"
        for unit, seconds in UNITS.items():
            if length >= 2 * seconds or length == seconds:
                return counted(round(length / seconds), unit)
        return f"{_figure(length)} seconds"

    def contrast(self, feature: Feature, own: pl.Series, rest: pl.Series) -> tuple[str, str]:
        in_class, elsewhere = (self._phrase(cells.quantile(0.5)) for cells in (own, rest))
        return f"typically, {in_class}", elsewhere

    def histogram(self, cells: pl.Series, sample: pl.Series) -> Histogram | None:
        return histogram_of_amounts(cells, sample)

    def validate(self) -> None:
        if self.measure not in MEASURES or not 0 < self.size < math.inf:
            raise ValueError("a standing's measure or size is unknown")


def _figure(value: float) -> str:
    """Two significant digits."""
    return rounded(float(f"{value:.2g}"))
