"""How the cells of a column are written, and the words for a gap."""

from typing import NamedTuple

import polars as pl

from rarefind.errors import InputError

# "none" and "-" can be real categories, so they are gaps only among numbers and dates. Row keys depend on
# GAP_WORDS and SPACES, so a change to either would part stored answers from their rows.
GAP_WORDS = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n", "?"]
NO_VALUE_WORDS = [*GAP_WORDS, "none", "nil", "missing", "unknown", "n.a.", "n.a", ".", "..", "-", "--", "---", "–", "—"]
SPACES = " \t\n\r\xa0\u2009\u200b\u202f\u3000\ufeff\0\x1a"  # and the padding that old exports leave


class Spelling(NamedTuple):
    """An empty field is not known yet."""

    kind: str = ""  # number, boolean, date, time, duration, vector or text
    decimal: str = ""
    date_order: str = ""
    unit: str = ""


UNKNOWN = Spelling()


class AmbiguousCell(InputError):
    """A cell has two readings, and nothing in its column says which is meant."""

    def __init__(self, column: str, row: int, cell: str, problem: str) -> None:
        super().__init__(column, row, cell, problem)
        self.column, self.row, self.cell, self.problem = column, row, cell, problem

    def __str__(self) -> str:
        return f"{place(self.column, self.row, self.cell)} {self.problem}"


def place(column: str, row: int, cell: str) -> str:
    """Where a cell is and what it holds, for a message. `row` counts from 0."""
    return f'row {row + 1:,}, column "{column}": "{cell if len(cell) <= 60 else cell[:57] + "..."}"'


def blanked(text: pl.Series, words: list[str]) -> pl.Series:
    """Stripped text, with null in place of any of `words` in any letter case."""
    spellings = distinct_if_few(text)
    stripped = spellings.str.strip_chars(SPACES)
    short = stripped.filter(stripped.str.len_bytes() <= max(map(len, words)) + 2)
    gaps = short.filter(short.str.to_lowercase().is_in(words)).unique().to_list()
    if not stripped.equals(spellings):
        text = stripped if spellings is text else text.str.strip_chars(SPACES)
    return text.set(text.is_in(gaps).fill_null(False), None) if gaps else text


def distinct_if_few(text: pl.Series) -> pl.Series:
    """The distinct cells where finding them is likely to save work, and otherwise the column itself."""
    return text.unique() if len(text) > 1_000 and text.head(1_000).n_unique() < 600 else text
