"""What the kinds whose values may arrive as text have in common."""

import warnings
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import polars as pl

from rarefind.encoding.candidates import Candidate
from rarefind.encoding.digests import FLOAT_BITS, cut, digests_of
from rarefind.encoding.kinds.protocol import Column
from rarefind.errors import InputError
from rarefind.frames.formats import Format, Typed, place, stored_format
from rarefind.frames.parsing import type_column
from rarefind.frames.text import as_text

FEW_SLIPS = 2  # with more unparsed cells than this, and no value, the column is another one

_LEARNED = ("decimal", "date_order", "unit", "sides", "zone")
_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum, pl.Object)


@dataclass
class Parsed(Column):
    """`written_as` has the fields of the column's `Format` when fitting, such as its decimal mark and date order."""

    written_as: dict[str, str] = field(default_factory=dict)
    has_strays: bool = False  # words among the values were reported when fitting
    format1: bool = False  # the column was fitted by release 0.1.0, and is parsed by its rules

    def with_spelling_of(self, candidate: Candidate) -> Self:
        """Remember how the cells were written, and warn of those that are not values."""
        self.adopt_spelling(candidate.spelling)
        rows = candidate.unparsed_rows
        if rows is not None and len(rows):
            self.has_strays = True
            self.reason += f"; {len(rows):,} other cell(s) count as gaps"  # it is stored, so it quotes no cell
            example = place(self.name, rows[0], candidate.written[rows[0]])
            warnings.warn(f"{example} is not a {self.role}; {len(rows):,} such cell(s) count as gaps", stacklevel=2)
        return self

    def adopt_spelling(self, spelling: Format) -> None:
        """Learn what is not known yet of how the cells are written."""
        known = {name: getattr(spelling, name) for name in _LEARNED if getattr(spelling, name)}
        self.written_as = known | self.written_as

    def hint(self, kind: str) -> Format:
        """A format under which a cell's value does not depend on its batch."""
        hint = self._learned(kind)
        if kind == "number" and hint.learned and not hint.decimal:  # they came as numbers, and programs write points
            return hint._replace(decimal=".")
        return hint

    def file_format(self, kind: str) -> Format:
        """Only what was learned. The reader has more to go on for the rest, such as the file's separator."""
        return Format(kind, format1=True) if self.format1 else self._learned(kind)

    def _learned(self, kind: str) -> Format:
        fields: dict[str, Any] = self.written_as
        return Format(kind, learned=not self.format1, format1=self.format1, **fields)

    def spelling(self) -> Format:
        return self.file_format(self.role)

    def parse(self, text: pl.Series) -> Typed:
        return type_column(text, self.hint(self.role))

    def typed(self, cells: pl.Series) -> pl.Series:
        """The cells, parsed if they are text."""
        if cells.dtype not in _TEXT_TYPES:
            return cells
        text = as_text(cells)
        typed = self.parse(text)
        unparsed_rows = typed.unparsed
        if len(unparsed_rows) and not self.has_strays:
            row = unparsed_rows[0]
            problem = f"{place(self.name, row, text[row])} is not a {self.role}"
            if len(unparsed_rows) > FEW_SLIPS and not typed.values.count():
                raise InputError(f"{problem}, as the column was when fitting; mend it, or check the table")
            warnings.warn(f"{problem}; {len(unparsed_rows):,} such cell(s) count as gaps", stacklevel=2)
        return typed.values

    def unparsed_rows(self, cells: pl.Series) -> np.ndarray:
        if cells.dtype not in _TEXT_TYPES:
            return np.empty(0, np.intp)
        return self.parse(as_text(cells)).unparsed.to_numpy()

    def identity(self, cells: pl.Series) -> list[pl.Series]:
        """Different words among the values are all read as gaps."""
        if not self.has_strays:
            return []
        rows = self.unparsed_rows(cells)
        digests = np.zeros(len(cells))
        digests[rows] = cut(digests_of(as_text(cells.gather(rows))), FLOAT_BITS)
        return [pl.Series(digests)]

    def wrong_type(self, cells: pl.Series) -> InputError:
        return InputError(f'column "{self.name}" held a {self.role} when fitting, and now holds {cells.dtype}')

    def validate(self) -> None:
        stored_format(self.hint("")._asdict())
