"""A list of numbers of one length in each cell, such as an embedding."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rarefind.encoding.candidates import Candidate
from rarefind.encoding.kinds.parsed import Parsed
from rarefind.encoding.kinds.protocol import Column, Feature, Part
from rarefind.errors import InputError
from rarefind.limits import MAX_COLUMNS, check_width


@dataclass
class Vector(Parsed):
    roles = ("vector",)

    width: int = 0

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
        return column.with_spelling_of(candidate)

    def parts(self) -> list[Part]:
        return [Part("number", str(j)) for j in range(self.width)]

    def read(self, cells: pl.Series) -> list[pl.Series]:
        cells = self.typed(cells)
        inner = pl.Float32 if getattr(cells.dtype, "inner", None) == pl.Float32 else pl.Float64
        try:
            if cells.dtype == pl.List:  # an empty list is a gap
                cells = cells.to_frame().select(pl.when(pl.first().list.len() > 0).then(pl.first())).to_series()
            matrix = cells.cast(pl.Array(inner, self.width)).to_numpy()
        except pl.exceptions.PolarsError as error:
            raise InputError(f'column "{self.name}" must hold a list of {self.width} numbers in each cell') from error
        return pl.from_numpy(matrix, orient="row").get_columns()

    def read_cell(self, cell: Any) -> list[float] | None:
        if isinstance(cell, list | np.ndarray) and len(cell) == self.width and np.asarray(cell).dtype.kind in "fi":
            return list(cell)
        return None

    def validate(self) -> None:
        super().validate()
        if not 0 < self.width <= MAX_COLUMNS:
            raise ValueError("a vector's width is out of range")

    def contrast(self, feature: Feature, own: pl.Series, rest: pl.Series) -> tuple[str, str]:
        return "differs", ""
