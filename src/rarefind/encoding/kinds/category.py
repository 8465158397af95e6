"""Values that recur and have no order.

With few values, each has an indicator. With many, the most frequent have, and the rest are told apart by their counts
and by a fingerprint. A column knows its values by their digests, and keeps them readable only if they are few.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rarefind.encoding.candidates import MIN_ROWS, NEARLY_ALL, Candidate
from rarefind.encoding.digests import LEAST_BITS, digest_of, look_up, short_digests, validate_digests
from rarefind.encoding.display import most_frequent, share_in_words, shown_cells
from rarefind.encoding.findings import CHANCE, MIN_COMPARED, Finding
from rarefind.encoding.histograms import Histogram
from rarefind.encoding.kinds.protocol import FINGERPRINT, UNSEEN, Column, Feature, Part
from rarefind.encoding.scaling import Scale
from rarefind.encoding.synonyms import RULES, choose_rule, respelled
from rarefind.frames.gaps import GAP_WORDS
from rarefind.frames.name_patterns import CODE_NAME
from rarefind.frames.text import as_text, folded
from rarefind.wording import percent, shortened

MAX_ONE_HOT = 100  # values; a column with more keeps indicators for the most frequent only
MOST_FREQUENT = 16
MAX_READABLE = 32  # values; enough for states, channels and product lines, and too few for a list of people
N_BARS = 15  # the less frequent values share one more bar
END_CHARACTERS = 16  # of a value under the histogram
UNSEEN_CORNER = 6.0  # there, a fingerprint is as far from the others as two one-hot values are apart
PLASTIC_NUMBER = 1.324717957244746  # its powers spread points most evenly over a square (Roberts' R2 sequence)
ROUTINE = 0.9  # the share of rows with known values that sets a fixed vocabulary apart from a growing one
FEWEST_ENTITIES = 20  # with fewer values, a column names kinds of row
SINGLES_SHARE = 0.05  # of the values; if more occur only once, the list of them is still growing
N_SHAPES = 8  # kept, of the most frequent values
SHAPE_CHARACTERS = 3  # enough to tell words, numbers and prefixed numbers apart

_GAP = -1  # positions after those of the values, counted from the end
_NEW = -2
_SIMPLE_WORDS = re.compile(r"(?!-?\d+\.0+$)[!-~]+( [!-~]+)*(?<!\.)")  # folding these changes only their case
_PERSONAL = r"@|(?:\d\D?){6}|\d\.\d+\.\d+\.\d"  # an e-mail address, a long number or an IP address
ENTITY_NOUNS = (  # those that act come before those that they deal with
    "customer", "client", "user", "account", "card", "patient", "subject", "person", "member", "employee", "sensor",
    "meter", "machine", "vehicle", "host", "device", "merchant", "shop", "store", "terminal",
)  # fmt: skip
INSTRUMENTS = ("sensor", "meter")  # under these names alone, numbers may be their readings
ENTITY_NAME = re.compile(rf"(?ai)(^|[\W_])(?P<noun>{'|'.join(ENTITY_NOUNS)})s?([\W_]?(id|no|nr|number|key|name))?$")
_PERIOD_NAME = re.compile(r"(?i)day|week|month|quarter|season|year|period|batch|release|version")


@dataclass
class Category(Column):
    """`digests`, `counts` and, if it is kept, `values` go from the most frequent value down."""

    roles = ("category",)

    digests: list[int] = field(default_factory=list)
    digest_bits: int = LEAST_BITS
    counts: list[int] = field(default_factory=list)
    values: list[str] = field(default_factory=list)  # as first written
    n_indicators: int = 0
    synonyms: str = ""  # one of RULES
    shapes: list[str] = field(default_factory=list)
    suggestion: str = ""  # to take the column as the entity

    @classmethod
    def recognize(cls, candidate: Candidate) -> Column | None:
        if candidate.is_text:
            return cls.of(candidate)
        if candidate.is_code or _are_numbered_entities(candidate):
            return cls.of(candidate, "numbers that are codes, so their order means nothing")
        return None

    @classmethod
    def of(cls, candidate: Candidate, reason: str = "") -> Column:
        found = candidate.counts
        if found.is_empty():
            return Column(candidate.name, "constant", "it is empty")
        synonyms = choose_rule(found["plain"])
        if synonyms:
            merged = found.with_columns(plain=respelled(found["plain"], synonyms)).group_by(
                "plain", maintain_order=True
            )
            found = merged.agg(pl.col("value").first(), pl.col("count").sum())
            found = found.sort("count", descending=True, maintain_order=True)
        summary = f"{len(found):,} different values" if len(found) > 1 else "one value"
        column = cls(candidate.name, "category", f"{reason}; {summary}" if reason else summary, synonyms=synonyms)
        column.digests, column.digest_bits = short_digests(found["plain"])
        column.counts = found["count"].to_list()
        column.n_indicators = _n_indicators(column.counts)
        column.shapes = shapes_of(found["plain"])
        is_few = len(found) <= MAX_READABLE and not CODE_NAME.search(candidate.name)
        if is_few and not found["plain"].str.contains(_PERSONAL).any():
            column.values = found["value"].to_list()
        return column

    @cached_property
    def surprise(self) -> float:
        """The Good–Turing chance that a new row's value has been seen: near 1, an unseen one is a surprise."""
        return 1 - self.counts.count(1) / sum(self.counts)

    @property
    def is_recurring_id(self) -> bool:
        """Whether the values name customers, devices or the like, of which new ones will keep coming.

        The name says so, or no few values have most of the rows, as some kinds of event would.
        """
        n_values = len(self.counts)
        if n_values < FEWEST_ENTITIES:
            return False
        if ENTITY_NAME.search(self.name):
            return True
        if sum(self.counts[: min(MOST_FREQUENT, n_values // 4)]) >= sum(self.counts) / 2:
            return False
        is_open = self._has_digits() or self.counts.count(1) > SINGLES_SHARE * n_values
        return bool(CODE_NAME.search(self.name)) or (n_values > MAX_ONE_HOT and is_open)

    def parts(self) -> list[Part]:
        n_values = len(self.counts)
        if n_values <= 2:
            return [Part("category", self._level(n_values - 1))]  # the code itself is the one indicator
        n = self.n_indicators
        parts = []
        if n:
            # At this value in every indicator, an unseen category is as far from the seen ones as they are apart.
            away = (1 - np.sqrt(1 + n)) / n if n == n_values else -np.sqrt(2 / n)
            parts.append(Part("category", levels=tuple(map(self._level, range(n))), unseen_level=self.surprise * away))
        if n < n_values:
            parts += [Part("frequency", least_scale=1.0), *FINGERPRINT]  # a factor of two in a count
        return parts

    def _level(self, position: int) -> str:
        return self.values[position] if self.values else f"value {position + 1}"

    @cached_property
    def _readings(self) -> np.ndarray:
        """For each part, the reading of each value, then of an unseen value, then of a gap."""
        codes = np.arange(len(self.counts))
        if len(codes) <= 2:
            return np.array([[*codes, 2, np.nan]], np.float32)
        readings = []
        unseen_fingerprint = self.surprise * UNSEEN_CORNER
        if self.n_indicators:
            readings.append(np.append(np.minimum(codes, self.n_indicators), [UNSEEN, np.nan]))
            unseen_fingerprint = 0.0  # the indicators set it apart
        readings.append(np.log2(np.append(self.counts, [1 - self.surprise / 2, np.nan])))
        for power in (1, 2):  # from the position and not from the text, so that names change nothing
            fingerprints = 2 * ((codes + 0.5) / PLASTIC_NUMBER**power % 1) - 1
            readings.append(np.append(fingerprints, [unseen_fingerprint, np.nan]))
        return np.array(readings[: len(self.parts())], np.float32)

    @cached_property
    def _known(self) -> pl.Series:
        return pl.Series(self.digests, dtype=pl.Int64)

    @cached_property
    def _as_written(self) -> pl.Enum:
        return pl.Enum(self.values)

    def _positions(self, cells: pl.Series) -> np.ndarray:
        """Each cell's value, by position. Most cells are found as they are, and only the others are folded."""
        text = as_text(cells)
        if self.values:
            found = text.cast(self._as_written, strict=False).to_physical().cast(pl.Int32)
        else:
            found = look_up(text, self._known, self.digest_bits)
        if found.null_count() > text.null_count():
            rows = (found.is_null() & text.is_not_null()).arg_true()
            others = text.gather(rows)
            spellings = others.unique()
            plain = respelled(folded(spellings), self.synonyms)
            positions = look_up(plain, self._known, self.digest_bits).fill_null(_NEW).set(plain.is_null(), _GAP)
            found = found.scatter(rows, others.replace_strict(spellings, positions))
        return found.fill_null(_GAP).to_numpy()

    def read(self, cells: pl.Series) -> list[pl.Series]:
        positions = self._positions(cells)
        return [pl.Series(readings[positions]) for readings in self._readings]

    @cached_property
    def _position_of(self) -> dict[object, int]:
        """Positions by value as written, and by digest."""
        return {key: position for keys in (self.values, self.digests) for position, key in enumerate(keys)}

    def read_cell(self, cell: Any) -> list[float] | None:
        position = _GAP if cell is None else self._position_of.get(str(cell))
        if position is None and isinstance(cell, str | int):
            position = self._position_if_simple(str(cell))
        return None if position is None else self._readings[:, position].tolist()

    def _position_if_simple(self, text: str) -> int | None:
        if not _SIMPLE_WORDS.fullmatch(text):
            return None
        if text.lower() in GAP_WORDS:
            return _GAP
        if self.synonyms == "number" and text.isdigit():
            text = text.lstrip("0") or "0"
        elif self.synonyms:
            return None
        return self._position_of.get(digest_of(text, self.digest_bits), _NEW)

    def validate(self) -> None:
        validate_digests(self.digests, self.digest_bits, self.counts)
        n_values = len(self.counts)
        is_readable = len({*self.values}) == len(self.values) == n_values
        if not n_values or (self.values and not is_readable) or not 0 <= self.n_indicators <= n_values:
            raise ValueError("a category is incomplete")
        if self.synonyms not in RULES:
            raise ValueError("a category's synonyms are unknown")

    def needs_no_check(self, cells: list[Any]) -> bool:
        texts = [str(cell) for cell in cells if isinstance(cell, str | int)]
        positions = [self._position_of.get(text) if self.values else self._position_if_simple(text) for text in texts]
        if self.synonyms == "truth" and len(set(positions)) == 1:
            return False
        return sum(position is not None and position >= 0 for position in positions) > len(cells) / 2

    def check(self, cells: pl.Series, readings: list[pl.Series], scales: list[Scale | None]) -> Finding | None:
        positions = self._positions(cells)
        n_filled = np.count_nonzero(positions != _GAP)
        is_new = positions == _NEW
        if self.synonyms == "truth" and positions[0] >= 0 and (positions == positions[0]).all():
            return self._stuck_flag(cells, share=self.counts[positions[0]] / sum(self.counts))
        if n_filled < MIN_COMPARED or self.surprise < ROUTINE or is_new.sum() < NEARLY_ALL * n_filled:
            return None
        new = as_text(cells).filter(is_new).unique(maintain_order=True)
        is_reshaped = not set(shapes_of(respelled(folded(new), self.synonyms))) & set(self.shapes)
        # New months, batches and sessions look like the old ones. So does a file from one new shop.
        if not is_reshaped and (len(new) == 1 or not self._is_vocabulary()):
            return None
        message = (
            f'column "{self.name}" has values that were not there when fitting, such as "{shown_cells(new[:1])[0]}", '
            f"in {percent(is_new.sum() / n_filled)} of its rows; check how they are written"
        )
        is_recoded = len(new) >= max(2, min(len(self.counts), MIN_COMPARED) / 2)
        return Finding(self.name, "unseen", message, is_broken=is_recoded and not _PERIOD_NAME.search(self.name))

    def _stuck_flag(self, cells: pl.Series, share: float) -> Finding | None:
        """A filter or a quiet month may explain it, so this is a note."""
        if share ** len(cells) > CHANCE:
            return None
        [cell] = shown_cells(cells[:1])
        message = f'column "{self.name}" is "{cell}" in every row, and was in {percent(share)} when fitting'
        return Finding(self.name, "constant", message, is_broken=False)

    def _is_vocabulary(self) -> bool:
        """Whether the values are a few words, which are not expected to give way to others."""
        return len(self.counts) <= MAX_READABLE and not self._has_digits() and not _PERIOD_NAME.search(self.name)

    def _has_digits(self) -> bool:
        return any("9" in shape for shape in self.shapes)

    def usual(self, cells: pl.Series) -> str | None:
        if not self.values:
            return None
        positions = self._positions(cells)
        counts = np.bincount(positions[positions >= 0], minlength=1)
        return self.values[counts.argmax()] if counts.max() > len(cells) / 2 else None

    def contrast(self, feature: Feature, own: pl.Series, rest: pl.Series) -> tuple[str, str]:
        value, _ = most_frequent(own)
        if feature.category in feature.part.levels:
            has_level = self._positions(own) == feature.part.levels.index(feature.category)
            if has_level.any():
                value = as_text(own.filter(has_level))[0]
        return share_in_words(value, own), share_in_words(value, rest)

    def histogram(self, cells: pl.Series, sample: pl.Series) -> Histogram | None:
        def place(cells: pl.Series) -> np.ndarray:
            positions = self._positions(cells)
            bars = np.where(positions == _GAP, np.nan, np.minimum(positions, N_BARS))
            return (bars + 0.5) / len(counts)

        def name_of(position: int) -> str:
            if self.values:
                return shortened(self.values[position], END_CHARACTERS)
            names = sample.filter(self._positions(sample) == position)
            return shown_cells(names[:1], END_CHARACTERS)[0] if len(names) else ""

        counts = self.counts[:N_BARS]
        last = ""
        if len(self.counts) > N_BARS:
            counts.append(sum(self.counts[N_BARS:]))
            last = "rarer"
        elif len(counts) > 1:
            last = name_of(len(counts) - 1)
        return Histogram(counts, (name_of(0), last), place)


def _are_numbered_entities(candidate: Candidate) -> bool:
    """Whether whole numbers recur under a name such as "user" or "account_no". Under "users" they are a count."""
    named = ENTITY_NAME.match(candidate.name)
    if not named or not candidate.is_whole or candidate.name.lower().endswith("s") or named[0].lower() in INSTRUMENTS:
        return False
    return FEWEST_ENTITIES <= candidate.filled.n_unique() <= len(candidate.filled) / 2


def _n_indicators(counts: list[int]) -> int:
    """One for each of a few values. Of many, or of values that hardly recur, one for each that stands out."""
    hardly_recur = len(counts) >= max(MIN_ROWS, NEARLY_ALL * sum(counts))
    if len(counts) <= MAX_ONE_HOT and not hardly_recur:
        return len(counts)
    return sum(count > counts[MOST_FREQUENT] for count in counts[:MOST_FREQUENT])


def shapes_of(plain: pl.Series) -> list[str]:
    """How the first values begin, with "a" for a run of words and 9 for a run of digits: "ab-12" gives "a-9"."""
    masked = plain.head(MAX_ONE_HOT).str.replace_all(r"\pL[\pL ]*", "a").str.replace_all(r"\d+", "9")
    return masked.str.slice(0, SHAPE_CHARACTERS).unique(maintain_order=True).head(N_SHAPES).to_list()
