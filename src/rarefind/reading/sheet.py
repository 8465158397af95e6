"""The rows of a text file or a workbook, each with its line, and what the guesses about them share."""

import re
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.frames.gaps import NO_VALUE_WORDS

TOP_ROWS = 60  # how far down a header is looked for, and how many neighbours show what a usual row is like
LOOKED_AT = 200  # columns that decide whether a row is a header, units or totals; more would only cost time

_FIGURE = re.compile(r"[-+−(]?\s?[$€£¥]?\s?[.,]?\d[\d\s.,:/'’T+-]*([eE][-+]?\d+)?[)%€Z]?")


class Rows(NamedTuple):
    frame: pl.DataFrame
    lines: np.ndarray  # where each row starts in the file, from 1

    def slice(self, start: int, stop: int) -> "Rows":
        return Rows(self.frame[start:stop], self.lines[start:stop])

    def without(self, positions: np.ndarray) -> "Rows":
        if not len(positions):
            return self
        is_kept = np.ones(len(self.lines), bool)
        is_kept[positions] = False
        return Rows(self.frame.filter(is_kept), self.lines[is_kept])

    def followed_by(self, other: "Rows") -> "Rows":
        frame = pl.concat([self.frame, other.frame], how="vertical_relaxed")
        return Rows(frame, np.concatenate([self.lines, other.lines]))


def cells_of(frame: pl.DataFrame) -> list[list[str]]:
    """A few rows as stripped text, with "" for a gap."""
    columns = [column.cast(pl.String).to_list() for column in frame.get_columns()[:LOOKED_AT]]
    return [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]


def count_filled(row: list[str]) -> int:
    return len(list(filter(str.strip, row)))


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date, in any spelling."""
    return bool(_FIGURE.fullmatch(cell.strip()))


def has_value(cell: str) -> bool:
    return cell.strip().lower() not in NO_VALUE_WORDS


def figure_columns(rows: list[list[str]]) -> list[int]:
    """The columns that hold mostly numbers or dates."""
    found = []
    for j in range(min(LOOKED_AT, max(map(len, rows), default=0))):
        cells = [row[j].strip() for row in rows if j < len(row)]
        others = list(filterfalse(_FIGURE.fullmatch, cells))
        if len(cells) - len(others) > sum(map(has_value, others)):
            found.append(j)
    return found
