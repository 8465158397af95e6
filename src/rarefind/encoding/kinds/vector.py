"""A list of numbers of one length in each cell, such as an embedding.

An embedding means something only as a whole: rescaling its entries one by one would make the faintest as loud as the
rest. So a long list gets one scale. A short one, or a row of measurements in mixed units, is read as separate numbers.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rarefind.encoding.candidates import Candidate
from rarefind.encoding.kinds.parsed import Parsed
from rarefind.encoding.kinds.protocol import TEXT_WEIGHT, Column, Feature, Part, block_parts, block_readings
from rarefind.encoding.scaling import LARGEST
from rarefind.errors import InputError
from rarefind.limits import MAX_COLUMNS, check_width

LEAST_EMBEDDING = 16  # entries; shorter lists are mostly coordinates and the like
UNLIKE_SPREADS = 20  # times, from the first decile of the entries' spreads to the last; an embedding's is 2 or so
MEASURED_ROWS = 4096  # give the centre to within 2% of the spread


@dataclass
class Vector(Parsed):
    """An embedding has a `center`, and a `radius`, which is a row's median distance from it."""

    roles = ("vector",)

    width: int = 0
    center: list[float] = field(default_factory=list)
    radius: float = 0.0

    @classmethod
    def recognize(cls, candidate: Candidate) -> Column | None:
        values = candidate.values
        dtype = values.dtype
        if not (isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric()):
            return None
        lengths = values.arr.len() if dtype == pl.Array else values.list.len()
        widths = lengths.filter(lengths > 0).unique()
        if len(widths) != 1:
            return None
        check_width(widths[0])
        column = cls(candidate.name, "vector", f"lists of {widths[0]:,} numbers", width=widths[0])
        if column.width >= LEAST_EMBEDDING:
            filled = values.filter(lengths > 0)
            n_rows = min(len(filled), MEASURED_ROWS)
            column._measure(column._matrix(filled[np.random.default_rng(0).choice(len(filled), n_rows, replace=False)]))
        return column.with_spelling_of(candidate)

    def _measure(self, matrix: np.ndarray) -> None:
        """Set the centre and the radius, if these rows look like an embedding's."""
        rows = matrix.astype(np.float64)
        rows = rows[(np.abs(rows) < LARGEST).all(axis=1)]  # also without gaps
        if len(rows) < len(matrix) / 2 or _have_mixed_units(rows):
            return
        center = np.median(rows, axis=0)
        distances = np.linalg.norm(rows - center, axis=1)
        if distances.any():
            self.center = center.tolist()
            self.radius = float(np.median(distances[distances > 0]))

    @property
    def is_text(self) -> bool:
        return self.radius > 0

    @cached_property
    def _center(self) -> np.ndarray:
        return np.array(self.center)

    def parts(self) -> list[Part]:
        if self.is_text:
            return block_parts("vector", self.width, TEXT_WEIGHT)
        return [Part("number", str(j)) for j in range(self.width)]

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        if not self.is_text:
            return values
        with np.errstate(over="ignore"):
            scaled = values - self._center
            scaled /= self.radius
            return scaled.astype(np.float32)

    def read(self, cells: pl.Series) -> list[pl.Series]:
        return block_readings(self._scaled(self._matrix(self.typed(cells))))

    def _matrix(self, cells: pl.Series) -> np.ndarray:
        inner = pl.Float32 if getattr(cells.dtype, "inner", None) == pl.Float32 else pl.Float64
        try:
            if cells.dtype == pl.List:  # an empty list is a gap
                cells = cells.to_frame().select(pl.when(pl.first().list.len() > 0).then(pl.first())).to_series()
            return cells.cast(pl.Array(inner, self.width)).to_numpy()
        except pl.exceptions.PolarsError as error:
            raise InputError(f'column "{self.name}" must hold a list of {self.width} numbers in each cell') from error

    def read_cell(self, cell: Any) -> list[float] | None:
        if isinstance(cell, list | np.ndarray) and len(cell) == self.width and np.asarray(cell).dtype.kind in "fi":
            return self._scaled(np.asarray(cell, np.float64)).tolist()
        return None

    def validate(self) -> None:
        super().validate()
        if not 0 < self.width <= MAX_COLUMNS:
            raise ValueError("a vector's width is out of range")
        if self.radius < 0 or (self.is_text and len(self.center) != self.width):
            raise ValueError("a vector's centre and radius cannot be used")

    def contrast(self, feature: Feature, own: pl.Series, rest: pl.Series) -> tuple[str, str]:
        return "differs", ""


def _have_mixed_units(rows: np.ndarray) -> bool:
    """Whether the entries' spreads are very unlike, and most keep their sign, as amounts and counts do."""
    spreads = rows.std(axis=0)
    if not spreads.any():
        return False
    narrow, wide = np.quantile(spreads[spreads > 0], [0.1, 0.9])
    changes_sign = (rows.min(axis=0) < 0) & (rows.max(axis=0) > 0)
    return bool(wide > UNLIKE_SPREADS * narrow and changes_sign.mean() < 0.5)
