"""One cell as the page shows it."""

import math
from typing import Any

import polars as pl

from rarefind.frames.text import as_text

NUMBER_CHARACTERS = 13  # as many as fit on one line of a cell
SIGNIFICANT_DIGITS = 7
LISTED_NUMBERS = 4  # a longer vector is drawn


def shown_cells(cells: pl.Series) -> list[dict[str, Any] | None]:
    """Each cell as its whole `text`, as a number's rounded `text` and its `exact` one, or as a `vector` to draw."""
    shown: list[dict[str, Any] | None] = []
    for value, text in zip(cells.to_list(), as_text(cells), strict=True):
        if text is None:
            shown.append(None)
        elif _is_vector(value):
            shown.append({"vector": value})
        elif isinstance(value, float):
            shown.append({"text": _rounded_to_fit(value, text), "exact": text})
        else:
            shown.append({"text": text})
    return shown


def _is_vector(value: object) -> bool:
    if not isinstance(value, list) or len(value) <= LISTED_NUMBERS:
        return False
    return all(isinstance(part, int | float) and math.isfinite(part) for part in value)


def _rounded_to_fit(value: float, text: str) -> str:
    if len(text) <= NUMBER_CHARACTERS:
        return text
    if 10**SIGNIFICANT_DIGITS <= abs(value) < 10**NUMBER_CHARACTERS:
        return f"{value:.0f}"
    return f"{value:.{SIGNIFICANT_DIGITS}g}"
