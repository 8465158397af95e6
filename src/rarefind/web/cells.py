"""One cell as the page shows it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from rarefind.encoding.display import PHRASE_DIGITS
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
    is_vector = isinstance(cells.dtype, pl.List | pl.Array) and cells.dtype.inner.is_numeric()
    shown: list[Json | None] = []
    for value, text in zip(cells.to_list(), texts, strict=True):
        if text is None:
            shown.append(None)
        elif is_sparse(cells.dtype):
            shown.append({"text": listed(text.split(", "), most=SPARSE_ENTRIES)})
        elif is_vector and value:
            shown.append(_vector_cell(value))
        elif isinstance(value, float):
            is_long = sum(map(str.isdigit, text)) > MOST_DIGITS
            shown.append({"text": _for_reading(value) if is_long else text, "exact": text})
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
    distances = np.nan_to_num(np.abs(values - np.nanmedian(values)), nan=-1)
    stretches = np.array_split(np.arange(len(values)), min(len(values), SHORT_VECTOR))
    return {"vector": [shown["vector"][stretch[distances[stretch].argmax()]] for stretch in stretches]}


def _vector_cell(entries: list[Any]) -> Json:
    """An entry that is not finite is a break in the line. With nothing else, there is no line to draw."""
    values = np.array(entries, float).tolist()
    if len(values) <= LISTED_NUMBERS or not any(map(math.isfinite, values)):
        return {"text": f"[{listed(map(_for_reading, values))}]"}
    return {"vector": [value if math.isfinite(value) else None for value in values]}


def _for_reading(value: float) -> str:
    """Six digits, or all those before the point unless that takes an exponent anyway."""
    if 10**PHRASE_DIGITS <= abs(value) < 2**53:
        return f"{value:.0f}"
    return f"{value:.{PHRASE_DIGITS}g}"
