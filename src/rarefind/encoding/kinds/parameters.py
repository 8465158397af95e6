"""A message with one template, in which the value of some parameter recurs: a status, or one busy address.

Its wording tells no rows apart, so each such value gets an indicator instead. The values are kept as digests.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from rarefind.encoding.candidates import Candidate, recurs
from rarefind.encoding.digests import LEAST_BITS, cut, digests_of
from rarefind.encoding.kinds.protocol import Column, Part
from rarefind.frames.text import as_text, folded

MOST_VALUES = 16  # as many as a many-valued category has indicators
STANDING_OUT = 5  # times the usual count at its place; among many values, some recur a few times by chance
MOST_WORDS = 64  # of a line; a template is seldom half as long

_DATE_OR_TIME = r"\d[-:/]\d"


@dataclass
class Parameters(Column):
    """`digests` has one for each recurring value together with its place in the line."""

    roles = ("parameters",)

    digests: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, candidate: Candidate) -> Column:
        words = _placed_words(candidate.sample).filter(~pl.col("word").str.contains(_DATE_OR_TIME))
        n_lines = candidate.sample.count()
        rows = pl.col("row")
        values = words.group_by("digest", "place").agg(count=pl.len(), span=rows.max() - rows.min() + 1)
        varies = pl.col("count") < n_lines
        is_one_stretch = pl.col("count") == pl.col("span")  # as a day's number is, which later rows will not have
        n_rivals = pl.len().over("place")
        stands_out = (n_rivals <= MOST_VALUES) | (pl.col("count") * n_rivals >= STANDING_OUT * n_lines)
        commonest = values.filter(varies & stands_out & ~is_one_stretch).sort("count", "digest", descending=True)
        counts = commonest.select("digest", "count").head(MOST_VALUES)
        digests = [digest for digest, count in counts.rows() if recurs(count, n_lines)]
        if not digests:
            return Column(candidate.name, "constant", "one message, in which only the parameters vary")
        return cls(candidate.name, "parameters", "one message, read by the parameters that recur", digests)

    def parts(self) -> list[Part]:
        return [Part("parameter") for _ in self.digests]

    def read(self, cells: pl.Series) -> list[pl.Series]:
        words = _placed_words(cells)
        rows = words["row"].to_numpy()
        digests = words["digest"].to_numpy()
        readings = np.full((len(self.digests), len(cells)), np.nan)
        readings[:, rows] = 0
        for reading, digest in zip(readings, self.digests, strict=True):
            reading[rows[digests == digest]] = 1
        return [pl.Series(reading) for reading in readings]


def _placed_words(cells: pl.Series) -> pl.DataFrame:
    """Each `word` of each `row`, with a `digest` of it and of its place."""
    lines = pl.DataFrame({"word": folded(as_text(cells)).str.split(" ").list.head(MOST_WORDS)}).with_row_index("row")
    words = lines.drop_nulls().with_columns(place=pl.int_ranges(pl.col("word").list.len())).explode("word", "place")
    placed = words["place"].cast(pl.String) + " " + words["word"]
    return words.with_columns(digest=cut(digests_of(placed), LEAST_BITS))
