"""Cells and figures as people read them: in explanations, in reasons, on the page and in the report."""

import math

import numpy as np
import polars as pl

from rarefind.frames.text import as_text, folded, trimmed, without_suffix
from rarefind.wording import percent

PHRASE_CHARACTERS = 60  # of a cell inside a sentence, so that three fit on two lines
PHRASE_DIGITS = 6  # as in printf's %g


def shown_cells(cells: pl.Series, limit: int = PHRASE_CHARACTERS, *, exact: bool = False) -> pl.Series:
    """Cells as text of at most `limit` characters, with null for a gap.

    Unless they are to be `exact`, a fraction gets six digits, a large number all those before its point, and a date
    no clock at midnight.
    """
    if not exact and cells.dtype.is_float():
        cells = _significant(cells)
    text = as_text(cells)
    if not exact and cells.dtype == pl.Datetime:
        text = without_suffix(text, " 00:00:00")
    elif not exact and not cells.dtype.is_numeric():
        text = trimmed(text)
    is_long = text.str.len_chars() > limit  # null at a gap, which `zip_with` takes for false
    if not is_long.any():
        return text
    return (text.str.slice(0, limit - 1) + "…").zip_with(is_long, text)


def _significant(cells: pl.Series) -> pl.Series:
    values = cells.to_numpy().astype(np.float64)
    with np.errstate(all="ignore"):
        n_decimals = PHRASE_DIGITS - 1 - np.floor(np.log10(np.abs(values)))
        factors = 10 ** np.clip(n_decimals, 0, 300)  # a larger power of ten would overflow
        return pl.Series(cells.name, np.round(values * factors) / factors)


def rounded(value: float, spread: float = 0.0) -> str:
    """A figure with three significant digits, or as many more as tell it from others within `spread`."""
    if not 1e-5 < abs(value) < 1e15:
        return f"{value + 0:.3g}"
    size = min(abs(value), spread or math.inf)
    n_decimals = min(max(0, 2 - math.floor(math.log10(size))), 12)
    text = f"{value:,.{n_decimals}f}"
    if "." in text:
        return text.rstrip("0").rstrip(".")
    return text


def share_in_words(value: str | None, cells: pl.Series) -> str:
    """As in "web in 62%". A `value` of None stands for a gap."""
    wanted = pl.Series([value], dtype=pl.String)
    n_equal = folded(as_text(cells)).eq_missing(folded(wanted)[0]).sum()
    return f"{shown_cells(wanted).fill_null('empty')[0]} in {percent(n_equal / len(cells))}"


def most_frequent(cells: pl.Series) -> tuple[str | None, int]:
    """The cell that most rows have, as text, and their number. A tie goes to the earliest."""
    counts = as_text(cells).to_frame("value").group_by("value", maintain_order=True).len()
    value, count = counts.sort("len", descending=True, maintain_order=True).row(0)
    return value, count
