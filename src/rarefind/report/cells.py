"""The text of a project's cells."""

from collections.abc import Sequence

import polars as pl

from rarefind.frames.text import as_text
from rarefind.project.session import Project


def cell_texts(project: Project, rows: Sequence[int], column: str) -> list[str | None]:
    """Each cell's whole text, and None for a gap. A word among numbers, such as ERR, is no gap to a reader."""
    texts = as_text(project.frame[column].gather(list(rows))).to_list()
    unparsed = project.unparsed.get(column)
    if unparsed is None:
        return texts
    words = dict(unparsed.filter(pl.col("row").is_in(list(rows))).select("row", "text").rows())
    return [words.get(row, text) for row, text in zip(rows, texts, strict=True)]
