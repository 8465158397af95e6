"""What a column kind provides.

A kind is a dataclass that derives from `Column`. It sets `roles` and writes `recognize`, `parts` and `read`; the other
methods have defaults. Its fields are what it learns. They are stored in the model file and checked on loading, so each
is a str, bool, int or float, or a list or dict of those.

A reading is one number per row, null or NaN at a gap: a value, a category's code, the sine of the hour. The encoder
turns readings into features, and adds an indicator for the gaps in a column's first reading.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.candidates import Candidate
from rarefind.encoding.display import most_frequent, rounded, share_in_words
from rarefind.encoding.findings import Finding
from rarefind.encoding.histograms import Histogram
from rarefind.encoding.scaling import Scale
from rarefind.encoding.views import INDICATOR_LENGTH
from rarefind.frames.formats import Format

UNSEEN = -1  # the code of a value that was not there when fitting


class Part(NamedTuple):
    """One reading of a column, and how it becomes features.

    By default it is centred on its median and divided by its typical deviation, and the robust view pulls in its tails.
    """

    kind: str  # what is read: "number", "hour"
    name: str | None = None  # which one of several that only mean something together: "sin", an entry of a vector
    least_scale: float = 0.0  # smaller differences are chance, however alike the rows are
    fixed_scale: float = 0.0  # if set, the reading is divided by this, and is not centred
    is_linear: bool = False  # the robust view leaves its tails alone, as it does an indicator's
    levels: tuple[str, ...] = ()  # if set, the reading is a code, and code i gets an indicator named levels[i]
    unseen_level: float = 0.0  # every indicator's value for the code UNSEEN
    radius: float = 0.0  # if set, the parts of this kind make a point, and points this close count as the same
    is_amount: bool = False  # the reading is the cell itself, so that an explanation can call it high or low


def block_parts(kind: str, width: int, weight: float) -> list[Part]:
    """Parts whose readings keep their geometry: in the robust view, they are the readings times `weight`."""
    return [Part(kind, str(j), fixed_scale=INDICATOR_LENGTH / weight, is_linear=True) for j in range(width)]


# For a block whose rows have length 1. Two unrelated texts are then as far apart as two rows of five or six numbers.
TEXT_WEIGHT = 3.0
TRANSPOSED_ROWS = 64  # of a wide matrix, which stay in the processor's cache

# Two coordinates from -1 to 1 that keep different values apart. They mean nothing else, so they weigh little: two
# values are typically an eighth as far apart as two one-hot values are.
FINGERPRINT = block_parts("fingerprint", 2, weight=0.25)


class Feature(NamedTuple):
    """One column of the matrix. For a number, the table's value is `center + scale * feature`.

    `kind` is its part's, or binary (a two-valued number or a boolean), or gap. `category` is the part's name, or the
    level that this feature indicates.
    """

    column: str
    kind: str
    category: str | None = None
    center: float = 0.0
    scale: float = 1.0
    part: Part = Part("gap")


@dataclass
class Column:
    """A column's role and the reason for it. This base class is a column that gives no features."""

    # The roles that this kind gives. A model file finds it by them.
    roles: ClassVar[tuple[str, ...]] = ("constant", "ignored", "entity", "partner")

    name: str
    role: str
    reason: str
    gap_share: float = field(default=0.0, kw_only=True)  # of the fitted rows; the encoder sets it
    n_gaps: int = field(default=0, kw_only=True)
    is_added: bool = field(default=False, kw_only=True)  # it is a standing, and none of the table's own columns

    def __init_subclass__(cls) -> None:
        cls.__repr__ = Column.__repr__  # type: ignore[method-assign]  # or else `dataclass` writes one with every field

    def __repr__(self) -> str:
        return f"Column(name={self.name!r}, role={self.role!r}, reason={self.reason!r})"

    @property
    def is_used(self) -> bool:
        return bool(self.parts())

    @property
    def names_rows(self) -> bool:
        """Whether the column can serve as the table's id."""
        return False

    @property
    def is_text(self) -> bool:
        """Whether the readings are one block that stands for a text, which gets a search of its own in discovery."""
        return False

    @classmethod
    def recognize(cls, candidate: Candidate) -> "Column | None":
        """The fitted column, or None to leave it to the later kinds."""
        return None

    def parts(self) -> list[Part]:
        return []

    def read(self, cells: pl.Series) -> list[pl.Series]:
        """One series of numbers for each part. A row's readings depend on its own cell alone."""
        return []

    def read_cell(self, cell: Any) -> list[float] | None:
        """A shortcut for scoring one row: what `read` gives for this Python object, or None to leave it to `read`.

        A series costs tens of microseconds for each column, which would be most of the time to score a row.
        """
        return None

    def identity(self, cells: pl.Series) -> list[pl.Series]:
        """Further series of numbers, if different cells can have the same readings. Such rows are then not merged."""
        return []

    def key(self, cells: pl.Series) -> pl.Series | None:
        """A cheap stand-in for wide readings when rows are grouped: numbers, equal only for equal readings.

        It is null at a gap. Only a kind whose `is_text` is true may have one.
        """
        return None

    def words(self, cells: pl.Series) -> pl.Series | None:
        """A list of each cell's words in lower case and in order, without parameters; None if the kind has no words."""
        return None

    def word_shares(self, words: pl.Series) -> np.ndarray:
        """For each of these words, the share of the fitted texts that had it; 0 for an unknown one."""
        return np.zeros(len(words))

    @property
    def is_parsed(self) -> bool:
        """Whether text is typed before it is read, which depends on a decimal mark or a date order."""
        return self.spelling().kind != "text"

    def spelling(self) -> Format:
        """How a file's column is to be typed for `read`."""
        return Format("text")

    def validate(self) -> None:
        """Raise a ValueError if loaded fields, whose types are right, cannot be used."""

    def check(self, cells: pl.Series, readings: list[pl.Series], scales: list[Scale | None]) -> Finding | None:
        """What is wrong with a later table's cells, unless all are gaps. `scales` are the parts' when fitting."""
        return None

    def needs_no_check(self, cells: list[Any]) -> bool:
        """A shortcut for `check`: whether these few cells, spread over a batch, show that it would find nothing."""
        return False

    def usual(self, cells: pl.Series) -> str | float | None:
        """What these normal rows usually have, for an alert's reason. It is stored readably in the model file."""
        return None

    def phrases(self, cells: pl.Series) -> pl.Series | None:
        """What stands out in each cell, for a reason; None where the column's name and the cell say it best."""
        return None

    def contrast(self, feature: Feature, own: pl.Series, rest: pl.Series) -> tuple[str, str]:
        """A few words each on a class's cells and on the others, which differ in `feature`.

        By default they give the median of that part, if it is one of several, and else the commonest cell.
        """
        part = feature.part
        if part.name is not None and not (part.is_linear or part.radius or part.levels):
            position = self.parts().index(part)
            in_class, elsewhere = (_median_in_words(part, self.read(cells)[position]) for cells in (own, rest))
            return in_class, elsewhere
        value, _ = most_frequent(own)
        return share_in_words(value, own), share_in_words(value, rest)

    def histogram(self, cells: pl.Series, sample: pl.Series) -> Histogram | None:
        """The column's picture on the page. `sample` is some of the cells."""
        return None


def _median_in_words(part: Part, reading: pl.Series) -> str:
    values = reading.cast(pl.Float64).fill_nan(None).drop_nulls().sort()
    if values.is_empty():
        return "empty"
    return f"{part.kind} {part.name} is typically {rounded(values[len(values) // 2])}"


def block_readings(matrix: np.ndarray) -> list[pl.Series]:
    """A series for each column. Transposing a few rows at a time takes a quarter of the time that polars needs."""
    columns = np.empty(matrix.shape[::-1], matrix.dtype)
    for start in range(0, len(matrix), TRANSPOSED_ROWS):
        rows = slice(start, start + TRANSPOSED_ROWS)
        columns[:, rows] = matrix[rows].T
    return [pl.Series(column) for column in columns]
