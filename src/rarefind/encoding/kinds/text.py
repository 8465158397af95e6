"""Free text, read for its length, its shares of digits and of symbols, and how usual its words are."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from rarefind.encoding.candidates import MIN_ROWS, Candidate
from rarefind.encoding.digests import LEAST_BITS, digests_of, look_up, short_digests, validate_digests
from rarefind.encoding.kinds.category import MAX_READABLE
from rarefind.encoding.kinds.protocol import FINGERPRINT, Column, Feature, Part
from rarefind.frames.name_patterns import CODE_NAME
from rarefind.frames.text import as_text, folded

MAX_WORDS = 5_000  # these make up about nine tenths of running English
MIN_WORD_COUNT = 3  # a rarer word is as good as new

MEASURES = [
    Part("text", "length", least_scale=0.25),  # in doublings: a fifth longer
    Part("text", "digits", least_scale=0.05),  # a twentieth of the text
    Part("text", "symbols", least_scale=0.05),
    Part("text", "word frequency", least_scale=1.0),  # a factor of two in a count
]


@dataclass
class Text(Column):
    """`digests` and `counts` are those of the common words."""

    roles = ("text",)

    digests: list[int] = field(default_factory=list)
    digest_bits: int = LEAST_BITS
    counts: list[int] = field(default_factory=list)

    @classmethod
    def recognize(cls, candidate: Candidate) -> Column | None:
        if not candidate.is_text or CODE_NAME.search(candidate.name) or not _are_free(candidate.sample_counts):
            return None
        words = _words(candidate.sample_counts["plain"]).explode().drop_nulls().to_frame("word")
        common = words.group_by("word", maintain_order=True).len("count").filter(pl.col("count") >= MIN_WORD_COUNT)
        common = common.sort("count", descending=True, maintain_order=True).head(MAX_WORDS)
        column = cls(candidate.name, "text", "free text", counts=common["count"].to_list())
        column.digests, column.digest_bits = short_digests(common["word"])
        return column

    def parts(self) -> list[Part]:
        return MEASURES + FINGERPRINT

    def read(self, cells: pl.Series) -> list[pl.Series]:
        text = folded(as_text(cells))
        is_gap = text.is_null()
        length = text.str.len_chars()
        digests = digests_of(text)
        halves = (digests >> np.uint64(32), digests & np.uint64(2**32 - 1))
        return [
            length.log(2),
            text.str.count_matches(r"\d") / length,
            text.str.count_matches(r"[^\w ]") / length,
            pl.Series(self._word_frequency(text)).set(is_gap, None),
            *(pl.Series(half / 2**31 - 1).set(is_gap, None) for half in halves),
        ]

    @cached_property
    def _known(self) -> pl.Series:
        return pl.Series(self.digests, dtype=pl.Int64)

    @cached_property
    def _log_counts(self) -> np.ndarray:
        """Of each common word, and then of any other."""
        return np.log2([*self.counts, 1])

    def _word_frequency(self, text: pl.Series) -> np.ndarray:
        """The mean logarithm of the counts of each text's words."""
        words = _words(text)
        n_words = words.list.len().fill_null(0).to_numpy()
        positions = look_up(words.explode().drop_nulls(), self._known, self.digest_bits).fill_null(-1).to_numpy()
        totals = np.bincount(np.repeat(np.arange(len(text)), n_words), self._log_counts[positions], len(text))
        return totals / np.maximum(n_words, 1)

    def validate(self) -> None:
        validate_digests(self.digests, self.digest_bits, self.counts)

    def contrast(self, feature: Feature, own: pl.Series, rest: pl.Series) -> tuple[str, str]:
        return "differs", ""


def _are_free(texts: pl.DataFrame) -> bool:
    """Whether these distinct texts are sentences that mostly occur once, or many that differ only in their numbers."""
    n_texts = len(texts)
    if n_texts <= MIN_ROWS or (texts["plain"].str.count_matches(" ") >= 2).sum() <= n_texts / 2:
        return False
    if (texts["count"] == 1).sum() > n_texts / 2:
        return True
    return n_texts > MAX_READABLE and texts["plain"].str.replace_all(r"\d+", "0").n_unique() < n_texts / 2


def _words(text: pl.Series) -> pl.Series:
    return text.str.extract_all(r"\p{L}+")
