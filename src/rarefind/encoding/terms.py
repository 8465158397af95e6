"""The words that tell of a text or of a class of texts, for any kind of column that has words."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.masking import distinct_texts, flattened
from rarefind.frames.text import as_text
from rarefind.wording import percent, shortened

NAMED_WORDS = 4  # so that a reason fits on a line
WORD_CHARACTERS = 40
FULL_WORD = 5  # bytes; shorter words are mostly "of" and "the", and count for less in proportion
LEAST_SHARE = 0.001  # stands in for the share of a word that no other text has
LEAST_LIFT = 4  # times as common in a class as outside it, for a key word


class Term(NamedTuple):
    """A word, and where it stands in its cell, in characters."""

    text: str
    start: int
    end: int


def word_table(*texts: tuple[Column, pl.Series]) -> pl.DataFrame | None:
    """Each `cell`'s distinct words in order, with each `word`'s `share` of the fitted texts and its `substance`.

    The cells of several columns are taken together, row by row. It is None if no column has words.
    """
    tables = [table for column, cells in texts if (table := _word_table(column, cells)) is not None]
    if not tables:
        return None
    return pl.concat(tables).unique(["cell", "word"], maintain_order=True)


def _word_table(column: Column, cells: pl.Series) -> pl.DataFrame | None:
    lists = column.words(cells)
    if lists is None:
        return None
    positions, words = flattened(lists)
    table = pl.DataFrame({"cell": positions, "word": words})
    distinct, which = distinct_texts(table["word"])
    substance = (pl.col("word").str.len_bytes() / FULL_WORD).clip(upper_bound=1)
    return table.with_columns(share=column.word_shares(distinct)[which], substance=substance)


def information() -> pl.Expr:
    """How much a word of a `word_table` says: more for a rare one."""
    return -(pl.col("share") + LEAST_SHARE).log() * pl.col("substance")


def telling_words(column: Column, cell: pl.Series, answered: pl.Series) -> list[str] | None:
    """The few words of one cell that the fewest of the answered cells have, and of those the rarest; in order."""
    table = word_table((column, pl.concat([cell, answered])))
    if table is None:
        return None
    own = table.with_columns(n_cells=pl.len().over("word")).filter(pl.col("cell") == 0).with_row_index()
    if (own["n_cells"] == 1).any():
        own = own.filter(pl.col("n_cells") == 1)
    best = own.sort(information() / pl.col("n_cells"), descending=True, maintain_order=True).head(NAMED_WORDS)
    return best.sort("index")["word"].to_list()


def key_words(table: pl.DataFrame, is_own: np.ndarray) -> pl.DataFrame:
    """The words that mark some cells of a `word_table`, the best first, with their shares in `own` and in the `rest`.

    A word scores by its part in the Kullback-Leibler divergence of the class from the other cells and the fitted texts.
    """
    n_own = max(int(np.count_nonzero(is_own)), 1)
    found = table.with_columns(is_own=is_own[table["cell"].to_numpy()]).group_by("word", maintain_order=True)
    shares = found.agg(
        pl.col("share", "substance").first(),
        own=pl.col("is_own").sum() / n_own,
        rest=(~pl.col("is_own")).sum() / max(len(is_own) - n_own, 1),
    )
    own = pl.col("own")
    outside = (pl.col("rest") + pl.col("share")) / 2 + 1 / max(len(is_own), 1 / LEAST_SHARE)
    score = own**2 * (1 + own / outside).log() * pl.col("substance")
    marking = shares.filter(own > LEAST_LIFT * pl.col("rest"))
    return marking.sort(score, descending=True, maintain_order=True).select("word", "own", "rest")


def contrast_in_words(column: Column, own: pl.Series, rest: pl.Series) -> tuple[str, str]:
    """A `Column.contrast` by the class's first key word, as in '"timeout" in 90%'."""
    table = word_table((column, pl.concat([own, rest])))
    found = None if table is None else key_words(table, np.arange(len(own) + len(rest)) < len(own))
    if found is None or found.is_empty():
        return "differs", ""
    word, own_share, rest_share = found.row(0)
    return f"{quoted([word])} in {percent(own_share)}", f"{quoted([word])} in {percent(rest_share)}"


def located(words: list[str], cell: pl.Series) -> list[Term]:
    """The words where they first stand in the cell. One that was written in another form is left out."""
    text = as_text(cell)[0] or ""
    terms = []
    for word in words:
        pattern = re.escape(word)
        if word.isascii():
            pattern = rf"(?<![a-z]){pattern}(?![a-z])"
        if found := re.search(pattern, text, re.IGNORECASE):
            terms.append(Term(found[0], found.start(), found.end()))
    return terms


def quoted(words: list[str]) -> str:
    return ", ".join(f'"{shortened(word, WORD_CHARACTERS)}"' for word in words)
