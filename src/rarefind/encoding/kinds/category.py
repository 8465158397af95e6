"""Values that recur and have no order."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rarefind.encoding.candidates import Candidate
from rarefind.encoding.display import most_frequent, share_in_words
from rarefind.encoding.histograms import Histogram
from rarefind.encoding.kinds.protocol import UNSEEN, Column, Feature, Part
from rarefind.frames.names import CODE_NAME
from rarefind.frames.spelling import GAP_WORDS
from rarefind.frames.text import as_text, folded
from rarefind.wording import shortened

MAX_ONE_HOT = 100  # values; a column with more keeps indicators for the most frequent only
MOST_FREQUENT = 16
N_BARS = 15  # the less frequent values share one more bar
END_CHARACTERS = 16  # of a value under the histogram

_GAP = -1  # positions after those of the values, counted from the end
_NEW = -2
_SIMPLE_WORDS = re.compile(r"(?!-?\d+\.0+$)[!-~]+( [!-~]+)*(?<!\.)")  # folding these changes only their case


@dataclass
class Category(Column):
    """Values as first written, the most frequent first. Its readings are a code and, for many values, a frequency."""

    roles = ("category",)

    values: list[str] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)

    @classmethod
    def recognize(cls, candidate: Candidate) -> Column | None:
        if candidate.is_text:
            return cls.of(candidate)
        if candidate.is_whole and CODE_NAME.search(candidate.name):
            return cls.of(candidate, "named like a code, so its order means nothing")
        return None

    @classmethod
    def of(cls, candidate: Candidate, reason: str = "") -> Column:
        counts = candidate.counts
        if counts.is_empty():
            return Column(candidate.name, "constant", "it is empty")
        summary = f"{len(counts):,} different values" if len(counts) > 1 else "one value"
        reason = f"{reason}; {summary}" if reason else summary
        return cls(candidate.name, "category", reason, counts["value"].to_list(), counts["count"].to_list())

    @property
    def n_indicators(self) -> int:
        if len(self.values) <= 2:
            return 0  # the code itself is the one indicator
        return len(self.values) if len(self.values) <= MAX_ONE_HOT else MOST_FREQUENT

    @cached_property
    def surprise(self) -> float:
        """The Good–Turing chance that a new row's value has been seen: near 1, an unseen one is a surprise."""
        return 1 - self.counts.count(1) / sum(self.counts)

    def parts(self) -> list[Part]:
        n = self.n_indicators
        if not n:
            return [Part("category", self.values[-1])]
        # At this value in every indicator, an unseen category is as far from the seen ones as they are apart.
        away = (1 - np.sqrt(1 + n)) / n if n == len(self.values) else -np.sqrt(2 / n)
        code = Part("category", levels=tuple(self.values[:n]), unseen_level=self.surprise * away)
        if n == len(self.values):
            return [code]
        return [code, Part("frequency", least_scale=1.0)]  # a factor of two in a count

    @cached_property
    def _readings(self) -> np.ndarray:
        """For each part, the reading of each value, then of an unseen value, then of a gap."""
        codes = np.arange(len(self.values))
        if not self.n_indicators:
            return np.array([[*codes, 2, np.nan]], np.float32)
        code = np.append(np.minimum(codes, self.n_indicators), [UNSEEN, np.nan])
        frequency = np.log2(np.append(self.counts, [1 - self.surprise / 2, np.nan]))
        return np.array([code, frequency], np.float32)[: len(self.parts())]

    @cached_property
    def _as_written(self) -> pl.Enum:
        return pl.Enum(self.values)

    @cached_property
    def _as_folded(self) -> pl.Series:
        return folded(pl.Series(self.values, dtype=pl.String))

    @cached_property
    def _written_positions(self) -> dict[str | None, int]:
        return {value: position for position, value in enumerate(self.values)} | {None: _GAP}

    @cached_property
    def _folded_positions(self) -> dict[str, int]:
        return {value: position for position, value in enumerate(self._as_folded.to_list())}

    def _positions(self, cells: pl.Series) -> np.ndarray:
        text = as_text(cells)
        found = text.cast(self._as_written, strict=False).to_physical().cast(pl.Int32)
        if found.null_count() > text.null_count():
            rows = (found.is_null() & text.is_not_null()).arg_true()
            others = text.gather(rows)
            spellings = others.unique()
            plain = folded(spellings)
            known = range(len(self.values))
            positions = plain.replace_strict(self._as_folded, known, default=_NEW, return_dtype=pl.Int32)
            found = found.scatter(rows, others.replace_strict(spellings, positions.set(plain.is_null(), _GAP)))
        return found.fill_null(_GAP).to_numpy()

    def read(self, cells: pl.Series) -> list[pl.Series]:
        positions = self._positions(cells)
        return [pl.Series(readings[positions]) for readings in self._readings]

    def read_cell(self, cell: Any) -> list[float] | None:
        position = self._written_positions.get(cell if cell is None else str(cell))
        if position is None and isinstance(cell, str) and _SIMPLE_WORDS.fullmatch(cell):
            plain = cell.lower()
            position = _GAP if plain in GAP_WORDS else self._folded_positions.get(plain, _NEW)
        return None if position is None else self._readings[:, position].tolist()

    def validate(self) -> None:
        validate_counts(self.values, self.counts)

    def usual(self, cells: pl.Series) -> str | None:
        value, count = most_frequent(cells)
        return value if count > len(cells) / 2 else None

    def contrast(self, feature: Feature, own: pl.Series, rest: pl.Series) -> tuple[str, str]:
        if feature.kind == "category" and feature.category in as_text(own):
            return share_in_words(feature.category, own), share_in_words(feature.category, rest)
        return super().contrast(feature, own, rest)

    def histogram(self, cells: pl.Series, sample: pl.Series) -> Histogram | None:
        counts = self.counts[:N_BARS]
        last = self.values[-1] if len(self.values) > 1 else ""
        if len(self.counts) > N_BARS:
            counts.append(sum(self.counts[N_BARS:]))
            last = "rarer"

        def place(cells: pl.Series) -> np.ndarray:
            positions = self._positions(cells)
            bars = np.where(positions == _GAP, np.nan, np.minimum(positions, N_BARS))
            return (bars + 0.5) / len(counts)

        return Histogram(counts, (shortened(self.values[0], END_CHARACTERS), shortened(last, END_CHARACTERS)), place)


def validate_counts(values: list[str], counts: list[int]) -> None:
    if len({*values}) != len(values) or len(values) != len(counts) or not all(0 < n < 2**53 for n in counts):
        raise ValueError("a column's values and counts do not agree")
