"""How the cells of a column are written, and what reading them gives."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from rarefind.errors import InputError, option
from rarefind.frames.zones import check_zone
from rarefind.wording import shortened

KINDS = ("number", "boolean", "date", "time", "duration", "vector", "text")
DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")
NO_UNIT = "1"  # SI's unit of a bare number
SHOWN_CHARACTERS = 60  # of a cell in a message, which then still fits two lines of a terminal


class Format(NamedTuple):
    """How a column is written. An empty field is not known, and is inferred from the cells."""

    kind: str = ""
    decimal: str = ""
    date_order: str = ""
    unit: str = ""
    sides: str = ""  # the words for a positive and a negative amount, as in "cr/dr"
    zone: str = ""  # whose clock a time with an offset is put on; without one, it keeps its own
    learned: bool = False  # the known fields come from training, so no cell of a batch overrules them
    format1: bool = False  # type cells by the rules under which projects and models of format 1 were stored


UNKNOWN = Format()


def stored_format(fields: dict[str, Any]) -> Format:
    """The format that `Format._asdict` described. Raises a built-in error if the fields do not describe one."""
    stored = Format(**fields)
    if list(map(type, stored)) != list(map(type, UNKNOWN)):
        raise ValueError("a format's field has the wrong type")
    for value, allowed in ((stored.kind, KINDS), (stored.decimal, DECIMAL_MARKS), (stored.date_order, DATE_ORDERS)):
        if value and value not in allowed:
            raise ValueError(f'a format cannot hold "{value}"')
    if stored.zone:
        check_zone(stored.zone)
    return stored


@dataclass(frozen=True, eq=False)
class Typed:
    """A column of text, read. Dates are clock times without a zone, from which `utc_offsets` give the instants."""

    cells: pl.Series  # the text that was read
    values: pl.Series
    format: Format
    utc_offsets: pl.Series | None = None  # seconds east of UTC, null where a cell gives none; None if none does

    @property
    def unparsed(self) -> pl.Series:
        """The rows whose cells are neither of the column's type nor a word for a gap."""
        if self.values.null_count() == self.cells.null_count():
            return pl.Series(dtype=pl.UInt32)
        return (self.values.is_null() & self.cells.is_not_null()).arg_true()


class AmbiguousCell(InputError):
    """A cell has two readings, and its column does not say which is meant.

    `option` is the reading option that settles it, with one of `choices`. It is empty if only mending the cells helps.
    """

    def __init__(
        self, column: str, row: int, cell: str, problem: str, option: str = "", choices: tuple[str, ...] = ()
    ) -> None:
        super().__init__(column, row, cell, problem, option, choices)
        self.column = column
        self.row = row
        self.cell = cell
        self.problem = problem
        self.option = option
        self.choices = choices
        self._message = f"{place(column, row, cell)} {problem}; {_advice(option, choices)}"

    def after(self, n_rows: int) -> "AmbiguousCell":
        """The same error for a batch that has `n_rows` rows before it."""
        return AmbiguousCell(self.column, n_rows + self.row, self.cell, self.problem, self.option, self.choices)

    def __str__(self) -> str:
        return self._message


def _advice(name: str, choices: tuple[str, ...]) -> str:
    if not name:
        return "write the column in one way"
    return "read the file with " + " or ".join(option(name, choice) for choice in choices)


def place(column: str, row: int, cell: str) -> str:
    """Where a cell is and what it holds, for a message. `row` counts from 0."""
    return f'row {row + 1:,}, column "{column}": "{shortened(cell, SHOWN_CHARACTERS)}"'
