"""A project's cells as a reader expects them. A word among numbers, such as ERR, is no gap to a reader."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rarefind.frames.text import as_text
from rarefind.project.view import ProjectView


def written_cells(project: ProjectView, column: str, rows: Sequence[int] | None = None) -> pl.Series:
    """The cells of these rows, or of all. They keep their type unless the column has such words, and are then text."""
    cells = project.frame[column] if column in project.frame else project.extended[column]
    if rows is not None and max(rows, default=0) >= len(cells):
        cells = project.rows(rows)[column]
    elif rows is not None:
        cells = cells[np.asarray(rows, np.intp)]
    unparsed = project.unparsed.get(column)
    if unparsed is None:
        return cells
    positions = pl.int_range(len(cells), eager=True) if rows is None else pl.Series(rows, dtype=pl.Int64)
    words = positions.replace_strict(unparsed["row"], unparsed["text"], default=None, return_dtype=pl.String)
    return as_text(cells).zip_with(words.is_null(), words)


def cell_texts(project: ProjectView, rows: Sequence[int], column: str) -> list[str | None]:
    """Each cell's whole text, and None for a gap."""
    return as_text(written_cells(project, column, rows)).to_list()
