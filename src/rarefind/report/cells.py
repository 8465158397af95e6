"""Cells and figures as people read them."""

import math
from collections.abc import Sequence

import polars as pl

from rarefind.frames.text import as_text
from rarefind.wording import shortened

SHOWN_CHARACTERS = 1000


def shown_rows(frame: pl.DataFrame, rows: Sequence[int], columns: Sequence[str]) -> dict[str, list[str | None]]:
    """Each column's cells in these rows as text, `None` for a gap. Only very long cells are cut."""
    picked = frame[list(rows)]
    return {
        name: [None if cell is None else shortened(cell, SHOWN_CHARACTERS) for cell in as_text(picked[name]).to_list()]
        for name in columns
    }


def rounded(value: float, spread: float = 0.0) -> str:
    """A figure with three significant digits, or as many more as tell it from others within `spread`."""
    size = min(abs(value), spread or math.inf)
    if not value or not math.isfinite(value) or not 1e-5 < abs(value) < 1e15:
        return f"{value + 0:.3g}"
    text = f"{value:,.{min(max(0, 2 - math.floor(math.log10(size))), 12)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text
