"""One cell as the page shows it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from rarefind.encoding.display import shown_cells
from rarefind.frames.sparse import is_sparse
from rarefind.wording import listed, shortened

MOST_DIGITS = 12  # that fit on one line of a cell; a number with more is rounded
LISTED_NUMBERS = 4  # a longer vector is drawn
SPARSE_ENTRIES = 40  # the largest of a row, which fill a few lines
SHORT_CHARACTERS = 400  # of a text in a list, which fill three lines
SHORT_VECTOR = 128  # points of a plot in a list, about one for each pixel

Json = dict[str, Any]


def page_cells(cells: pl.Series, texts: list[str | None]) -> list[Json | None]:
    """Each cell as its whole `text`, as a number's rounded `text` and its `exact` one, or as a `vector` to draw."""
    shown: list[Json | None] = []
    for value, text, rounded in zip(cells.to_list(), texts, shown_cells(cells), strict=True):
        if text is None:
            shown.append(None)
        elif is_sparse(cells.dtype):
            shown.append({"text": listed(text.split(", "), most=SPARSE_ENTRIES)})
        elif _is_vector(value):
            shown.append({"vector": value})
        elif isinstance(value, float):
            n_digits = sum(map(str.isdigit, text))
            shown.append({"text": text if n_digits <= MOST_DIGITS else rounded, "exact": text})
        elif isinstance(value, list) and all(isinstance(part, float) for part in value):
            parts = shown_cells(pl.Series(value, dtype=pl.Float64)).fill_null("NaN")
            shown.append({"text": ", ".join(parts)})
        else:
            shown.append({"text": text})
    return shown


def picture_cells(rows: Sequence[int], column: int, paths: list[str | None]) -> list[Json | None]:
    """Each path as its `text`, with the fields of the request for its `picture`."""
    shown: list[Json | None] = []
    for row, path in zip(rows, paths, strict=True):
        picture = {"row": int(row) + 1, "column": column}
        shown.append({"text": path, "picture": picture} if path else None)
    return shown


def short_cell(shown: Json | None) -> Json | None:
    """The cell for a list of many rows. A long vector keeps the extreme of each stretch, so that a spike stays."""
    if shown is None:
        return None
    if "vector" not in shown:
        return shown | {"text": shortened(shown["text"], SHORT_CHARACTERS)}
    values = np.array(shown["vector"], float)
    middle = np.median(values)
    stretches = np.array_split(values, min(len(values), SHORT_VECTOR))
    return {"vector": [float(stretch[np.abs(stretch - middle).argmax()]) for stretch in stretches]}


def _is_vector(value: object) -> bool:
    if not isinstance(value, list) or len(value) <= LISTED_NUMBERS:
        return False
    return all(isinstance(part, int | float) and math.isfinite(part) for part in value)
