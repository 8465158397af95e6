"""A table's cells for the page, the terminal and the report."""

from collections.abc import Sequence

import polars as pl

from rarefind.encoding.display import shown_cells

SHOWN_CHARACTERS = 1000  # a screenful


def shown_rows(frame: pl.DataFrame, rows: Sequence[int], columns: Sequence[str]) -> dict[str, list[str | None]]:
    """Each column's cells in these rows as text, `None` for a gap. Only very long cells are cut."""
    picked = frame[list(rows)]
    return {name: shown_cells(picked[name], SHOWN_CHARACTERS, exact=True).to_list() for name in columns}
