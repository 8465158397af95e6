"""Prose, read as a vector of its words and character n-grams."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rarefind.encoding.candidates import MIN_ROWS, Candidate
from rarefind.encoding.digests import FLOAT_BITS, LEAST_BITS, cut, digests_of, validate_digests
from rarefind.encoding.kinds.protocol import TEXT_WEIGHT, Column, Feature, Part, block_parts, block_readings
from rarefind.encoding.ngrams import UNKNOWN_SHARE, Vocabulary, words_of
from rarefind.encoding.terms import contrast_in_words
from rarefind.frames.name_patterns import CODE_NAME
from rarefind.frames.text import as_text, folded
from rarefind.limits import MAX_COLUMNS

# Against no folding at all, 1,024 buckets cost a classifier of intents about 0.005 of its macro-F1, and 512 cost 0.02.
WIDTHS = (1024, 512, 256, 128)
MOST_CELLS = 2**26  # of a table's vectors: 256 MB
LEARNED_TEXTS = 20_000  # the terms' counts come from so many distinct texts at most
LEARNED_BYTES = 2**23  # and from about so much text

# Three words; or, in a script without spaces, more characters in a row than a name has.
SENTENCE = r" .* |[\p{Han}\p{Hiragana}\p{Katakana}]{6}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{15}"


@dataclass
class Text(Column):
    """`digests` and `counts` are those of the terms that recur among `n_texts` distinct texts."""

    roles = ("text",)

    width: int = WIDTHS[0]
    n_texts: int = 1
    digests: list[int] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)

    @classmethod
    def recognize(cls, candidate: Candidate) -> Column | None:
        if not candidate.is_text or CODE_NAME.search(candidate.name) or not _are_prose(candidate.sample_counts):
            return None
        vocabulary = Vocabulary.learn(_spread_sample(candidate.sample_counts["plain"]))
        return cls(
            candidate.name,
            "text",
            "prose, read by its words",
            width=_width(n_rows=len(candidate.written), n_terms=len(vocabulary.digests)),
            n_texts=vocabulary.n_texts,
            digests=vocabulary.digests.tolist(),
            counts=vocabulary.counts.tolist(),
        )

    @property
    def is_text(self) -> bool:
        return True

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary.of(self.digests, self.counts, self.n_texts)

    @cached_property
    def _parts(self) -> list[Part]:
        return block_parts(self.role, self.width, TEXT_WEIGHT)

    def parts(self) -> list[Part]:
        return self._parts

    def vectors(self, plain: pl.Series) -> np.ndarray:
        """A row of length 1 for each of these folded texts, which are distinct."""
        return self._vocabulary.vectors(plain, self.width)

    def _matrix(self, cells: pl.Series) -> np.ndarray:
        plain = folded(as_text(cells))
        distinct = plain.drop_nulls().unique(maintain_order=True)
        if distinct.is_empty():
            return np.full((len(cells), self.width), np.nan, np.float32)
        vectors = self.vectors(distinct)
        if len(distinct) == len(plain):
            return vectors
        positions = plain.replace_strict(distinct, pl.int_range(len(distinct), eager=True), default=0)
        matrix = vectors[positions.to_numpy()]
        matrix[plain.is_null().to_numpy()] = np.nan
        return matrix

    def read(self, cells: pl.Series) -> list[pl.Series]:
        return block_readings(self._matrix(cells))

    def read_cell(self, cell: Any) -> list[float] | None:
        if cell is None or isinstance(cell, str):
            return self._matrix(pl.Series([cell], dtype=pl.String))[0].tolist()
        return None

    def key(self, cells: pl.Series) -> pl.Series:
        plain = folded(as_text(cells))
        return pl.Series(cut(digests_of(plain), FLOAT_BITS)).set(plain.is_null(), None)

    def words(self, cells: pl.Series) -> pl.Series:
        return words_of(folded(as_text(cells)))

    def word_shares(self, words: pl.Series) -> np.ndarray:
        return self._vocabulary.word_shares(words)

    def needs_no_check(self, cells: list[Any]) -> bool:
        """Only an empty column is a finding."""
        texts = pl.Series([cell for cell in cells if isinstance(cell, str)], dtype=pl.String)
        return folded(texts).count() > 0

    def validate(self) -> None:
        validate_digests(self.digests, LEAST_BITS, self.counts)
        if not UNKNOWN_SHARE <= self.width <= MAX_COLUMNS or not max(self.counts, default=1) <= self.n_texts < 2**53:
            raise ValueError("a text column's sizes are out of range")

    def contrast(self, feature: Feature, own: pl.Series, rest: pl.Series) -> tuple[str, str]:
        return contrast_in_words(self, own, rest)


def _are_prose(texts: pl.DataFrame) -> bool:
    """Whether these distinct texts are sentences that mostly occur once."""
    n_texts = len(texts)
    if n_texts <= MIN_ROWS or texts["plain"].str.contains(SENTENCE).sum() <= n_texts / 2:
        return False
    return bool((texts["count"] == 1).sum() > n_texts / 2)


def _width(*, n_rows: int, n_terms: int) -> int:
    """As many buckets as memory allows, unless half as many would leave each term one of its own."""
    for width in WIDTHS:
        if width * n_rows <= MOST_CELLS and width / 4 < n_terms:
            return width
    return WIDTHS[-1]


def _spread_sample(plain: pl.Series) -> pl.Series:
    """Some of the distinct texts, picked by their digests, so that the order of the rows does not matter."""
    plain = plain.gather(digests_of(plain).argsort()[:LEARNED_TEXTS])
    n_bytes = plain.str.len_bytes().cast(pl.Int64).cum_sum()
    return plain.head(max(MIN_ROWS, int((n_bytes <= LEARNED_BYTES).sum())))
