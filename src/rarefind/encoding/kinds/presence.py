"""An id or a counter that has gaps. Its values say nothing, but being filled does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rarefind.encoding.candidates import NEARLY_ALL
from rarefind.encoding.kinds.protocol import Column, Part
from rarefind.frames.gaps import GAP_WORDS, blanked
from rarefind.frames.text import as_text

LONGEST_GAP = 8  # bytes of a word for a gap, with some spaces; longer cells need no look


@dataclass
class Presence(Column):
    roles = ("presence",)

    is_id: bool = False

    @property
    def names_rows(self) -> bool:
        return self.is_id

    @classmethod
    def instead_of(cls, left_out: Column, cells: pl.Series) -> Column:
        """This kind if the column has gaps, and otherwise the column as it is."""
        filled_share = 1 - _is_gap(cells).mean()
        if filled_share == 1:
            return left_out
        reason = f"{left_out.reason}, so only whether it is filled is used"
        return cls(left_out.name, "presence", reason, is_id=left_out.names_rows and bool(filled_share >= NEARLY_ALL))

    def parts(self) -> list[Part]:
        return [Part("filled")]  # a constant, so that the gap indicator is the one feature

    def read(self, cells: pl.Series) -> list[pl.Series]:
        return [pl.Series(np.where(_is_gap(cells), np.float32("nan"), np.float32(0)))]

    def read_cell(self, cell: Any) -> list[float] | None:
        if isinstance(cell, int) or (isinstance(cell, str) and len(cell) > LONGEST_GAP):
            return [0.0]
        return None


def _is_gap(cells: pl.Series) -> np.ndarray:
    if cells.dtype.is_float():
        return cells.fill_nan(None).is_null().to_numpy()
    is_gap = cells.is_null().to_numpy(writable=True)
    if not (cells.dtype.is_numeric() or cells.dtype.is_temporal()):
        text = as_text(cells)
        short = (text.str.len_bytes() <= LONGEST_GAP).arg_true()
        is_gap[short.to_numpy()] = blanked(text.gather(short), GAP_WORDS).is_null().to_numpy()
    return is_gap
