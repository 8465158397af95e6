"""Free text, read for its length, its shares of digits and of symbols, and how usual its words are."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from rarefind.encoding.candidates import MIN_ROWS, Candidate
from rarefind.encoding.kinds.category import validate_counts
from rarefind.encoding.kinds.protocol import Column, Feature, Part
from rarefind.frames.names import CODE_NAME
from rarefind.frames.text import as_text, folded

MAX_WORDS = 5_000  # these make up about nine tenths of running English
MIN_WORD_COUNT = 3  # a rarer word is as good as new

_MEASURES = [
    Part("text", "length", least_scale=0.25),  # in doublings: a fifth longer
    Part("text", "digits", least_scale=0.05),  # a twentieth of the text
    Part("text", "symbols", least_scale=0.05),
    Part("text", "word frequency", least_scale=1.0),  # a factor of two in a count
]


@dataclass
class Text(Column):
    roles = ("text",)

    values: list[str] = field(default_factory=list)  # the common words
    counts: list[int] = field(default_factory=list)

    @classmethod
    def recognize(cls, candidate: Candidate) -> Column | None:
        if not candidate.is_text or CODE_NAME.search(candidate.name):
            return None
        texts = candidate.sample_counts
        n_single = (texts["count"] == 1).sum()
        if len(texts) <= MIN_ROWS or n_single <= texts["count"].sum() / 2:
            return None
        n_sentences = (texts["plain"].str.count_matches(" ") >= 2).sum()
        if n_sentences <= len(texts) / 2:
            return None
        words = _words(texts["plain"]).explode().drop_nulls().to_frame("word")
        common = words.group_by("word", maintain_order=True).len("count").filter(pl.col("count") >= MIN_WORD_COUNT)
        common = common.sort("count", descending=True, maintain_order=True).head(MAX_WORDS)
        return cls(candidate.name, "text", "free text", common["word"].to_list(), common["count"].to_list())

    def parts(self) -> list[Part]:
        return _MEASURES

    def read(self, cells: pl.Series) -> list[pl.Series]:
        text = folded(as_text(cells))
        length = text.str.len_chars()
        weight = pl.element().replace_strict(self.values, np.log2(self.counts), default=0.0, return_dtype=pl.Float64)
        usual = _words(text).list.eval(weight).list.mean().fill_null(0.0).set(text.is_null(), None)
        return [
            length.log(2),
            text.str.count_matches(r"\d") / length,
            text.str.count_matches(r"[^\w ]") / length,
            usual,
        ]

    def validate(self) -> None:
        validate_counts(self.values, self.counts)

    def contrast(self, feature: Feature, own: pl.Series, rest: pl.Series) -> tuple[str, str]:
        return "differs", ""


def _words(text: pl.Series) -> pl.Series:
    return text.str.extract_all(r"\p{L}+")
