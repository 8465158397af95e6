"""What a reader has to tell the user."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rarefind.frames.formats import SHOWN_CHARACTERS
from rarefind.wording import listed, shortened

LISTED_COLUMNS = 3  # in one note, which then fits a terminal's line
LISTED_LINES = 20  # line numbers are short, and a report seldom has more subtotals


@dataclass
class Notes:
    """Rows and cells that were set aside, and guesses."""

    set_aside: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)
    columns_read_as: dict[str, list[str]] = field(default_factory=dict)  # one note for all columns read alike

    def lines_set_aside(self, lines: Sequence[int], reason: str) -> None:
        """Every row that a reader leaves out goes through here, so that none goes without its line."""
        if lines:
            noun = "line" if len(lines) == 1 else "lines"
            self.set_aside.append(f"set aside {noun} {listed(lines, LISTED_LINES)} {reason}")

    def take(self) -> list[str]:
        """The notes made since the last call."""
        spellings = [f"{named_columns(names)}: read {how}" for how, names in self.columns_read_as.items()]
        notes = self.set_aside + self.guesses + spellings
        self.set_aside = []
        self.guesses = []
        self.columns_read_as = {}
        return notes


def named_columns(columns: Sequence[str]) -> str:
    noun = "column" if len(columns) == 1 else "columns"
    quoted = (f'"{name}"' for name in columns)
    return f"{noun} {listed(quoted, LISTED_COLUMNS)}"


def shown(row: Sequence[str]) -> str:
    """A row's first cells, for a message."""
    text = ", ".join(cell.strip() for cell in row if cell.strip())
    return f'"{shortened(text, SHOWN_CHARACTERS)}"'
