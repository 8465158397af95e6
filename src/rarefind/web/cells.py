"""One cell as the page shows it."""

import math
from typing import Any

import polars as pl

from rarefind.encoding.display import shown_cells
from rarefind.frames.sparse import is_sparse
from rarefind.wording import listed

NUMBER_CHARACTERS = 13  # as many as fit on one line of a cell
LISTED_NUMBERS = 4  # a longer vector is drawn
SPARSE_ENTRIES = 40  # the largest of a row, which fill a few lines


def page_cells(cells: pl.Series, texts: list[str | None]) -> list[dict[str, Any] | None]:
    """Each cell as its whole `text`, as a number's rounded `text` and its `exact` one, or as a `vector` to draw."""
    shown: list[dict[str, Any] | None] = []
    for value, text, rounded in zip(cells.to_list(), texts, shown_cells(cells), strict=True):
        if text is None:
            shown.append(None)
        elif is_sparse(cells.dtype):
            shown.append({"text": listed(text.split(", "), most=SPARSE_ENTRIES)})
        elif _is_vector(value):
            shown.append({"vector": value})
        elif isinstance(value, float):
            shown.append({"text": text if len(text) <= NUMBER_CHARACTERS else rounded, "exact": text})
        else:
            shown.append({"text": text})
    return shown


def _is_vector(value: object) -> bool:
    if not isinstance(value, list) or len(value) <= LISTED_NUMBERS:
        return False
    return all(isinstance(part, int | float) and math.isfinite(part) for part in value)
