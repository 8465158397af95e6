"""The words that tie a text to its class or make it new, for an alert's reason. A model holds them as digests."""

from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.digests import LEAST_BITS, cut, digests_of
from rarefind.encoding.display import shown_cells
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.terms import NAMED_WORDS, WORD_CHARACTERS, information, key_words, word_table

KEPT_WORDS = 20  # of a class; enough for one that has several wordings
COMPARED_ROWS = 100  # of a class
NO_CLASS = -1


class KeyWords(NamedTuple):
    """`digests` has a list for each class. `codes` has the class of each row that is an alert, and else `NO_CLASS`."""

    digests: list[list[int]]
    codes: np.ndarray

    def of_rows(self, rows: np.ndarray) -> "KeyWords":
        return self._replace(codes=self.codes[rows])

    def ranks(self, words: pl.DataFrame) -> pl.Series:
        """For each word of a `word_table`, a number that is lower for a better word of its cell's class; else null."""
        known = [code << LEAST_BITS | digest for code, digests in enumerate(self.digests) for digest in digests]
        codes = self.codes[words["cell"].to_numpy()].astype(np.int64)
        rank_of = {key: rank for rank, key in enumerate(known)}
        keys = pl.Series(codes << LEAST_BITS | _digests(words["word"]))
        return keys.replace_strict(rank_of, default=None, return_dtype=pl.Int64)


def learn_key_words(encoder: Encoder, frame: pl.DataFrame, codes: np.ndarray) -> list[list[int]]:
    """The digests for each class, from the labelled rows of a table; none if it has no text."""
    columns = [column for column in encoder.columns_ if column.is_text]
    if not columns:
        return []
    of_classes = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    rows = np.concatenate([own[:: len(own) // COMPARED_ROWS + 1] for own in of_classes])
    table = word_table(*((column, frame[column.name].gather(rows)) for column in columns))
    if table is None:
        return []
    found = (key_words(table, codes[rows] == code)["word"].head(KEPT_WORDS) for code in range(len(of_classes)))
    return [_digests(words).tolist() for words in found]


def own_phrases(column: Column, cells: pl.Series, key: KeyWords | None) -> pl.Series | None:
    """What the column's kind says in place of the cells themselves; null where it says nothing, or None if nowhere."""
    phrases = column.phrases(cells)
    if phrases is not None:
        return phrases
    words = word_table((column, cells))
    if words is None or words.is_empty():
        return None
    named = _named_words(words.with_columns(rank=key.ranks(words) if key and key.digests else pl.lit(None, pl.Int64)))
    known = pl.when(pl.col("known") != "").then("known")
    one_new = pl.when(pl.col("n_new") == 1).then(pl.format("the new word {}", "new"))
    new = one_new.when(pl.col("n_new") > 1).then(pl.format("the new words {}", "new"))
    listing = pl.concat_str(known, new, separator=" and ", ignore_nulls=True)
    phrases = pl.Series(dtype=pl.String).clear(len(cells))
    return phrases.scatter(named["cell"], named.select(f"{column.name} has " + listing).to_series())


def _named_words(words: pl.DataFrame) -> pl.DataFrame:
    """For each cell, a few of its class's words (`known`) and of its `new` ones; or, without either, its rarest."""
    is_key = pl.col("rank").is_not_null()
    is_new = (pl.col("share") == 0) & ~is_key
    is_telling = is_key | is_new
    words = words.filter(is_telling | ~is_telling.any().over("cell")).with_row_index()
    best = words.sort("cell", "rank", -information(), nulls_last=True, maintain_order=True)
    best = best.filter(pl.int_range(pl.len()).over("cell") < NAMED_WORDS).sort("index")
    best = best.with_columns(word='"' + shown_cells(best["word"], WORD_CHARACTERS) + '"')
    return best.group_by("cell").agg(
        known=pl.col("word").filter(~is_new).str.join(", "),
        new=pl.col("word").filter(is_new).str.join(", "),
        n_new=is_new.sum(),
    )


def _digests(words: pl.Series) -> np.ndarray:
    return cut(digests_of(words), LEAST_BITS)
