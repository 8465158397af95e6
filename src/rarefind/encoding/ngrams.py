"""Texts as TF-IDF vectors of their words and character n-grams, folded into a fixed width.

A term is a word, or four characters in a row of one (McNamee and Mayfield, 2004), so that inflections and slips of
the pen still match, in any language. Terms are known by their digests, and are folded into buckets with random signs
(feature hashing; Weinberger et al., 2009), which keeps inner products but for noise of about 1/sqrt(width).
"""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import polars as pl

from rarefind.compute.blocks import run_blocks
from rarefind.encoding.digests import LEAST_BITS, cut, digests_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

GRAM = 4  # letters; alone, it classified as well as 3 to 5 together, with a third of the terms to collide
UNSPACED_GRAM = 3  # in Thai and its neighbours, whose words are short and have no spaces to mark their ends
SYLLABIC_GRAM = 2  # where a character is a syllable, two are a usual word
WORD_WEIGHT = 0.5  # beside each of its n-grams, which already say most of what the word does
LONGEST_RUN = 40  # characters; a longer word is cut and a longer clause split, since slicing costs the length squared
LEAST_COUNT = 2  # texts; a term of one text alone ties it to no other
MOST_TERMS = 30_000  # some 400 kB in a model file
UNKNOWN_SHARE = 8  # one bucket in so many is kept for unknown terms, which then blur no known one
BLOCK_TEXTS = 4096

_SYLLABIC = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}"
_UNSPACED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[\p{{L}}--[{_SYLLABIC}{_UNSPACED}]]"
_SPACED_WORD = rf"{_LETTER}[{_LETTER}\p{{M}}]*(?:'[a-z]+)?"  # with an ending such as 's or 'll
_SYMBOL = r"[\p{So}\p{Sc}]"  # emoji and currency signs
_OTHER = rf"{_SPACED_WORD}|[{_UNSPACED}]{{1,{LONGEST_RUN}}}|{_SYMBOL}"
_WORD = rf"\p{{Han}}|\p{{Hiragana}}+|[\p{{Katakana}}ー]+|\p{{Hangul}}+|{_OTHER}"
_RUN = rf"[{_SYLLABIC}]{{1,{LONGEST_RUN}}}|{_OTHER}"


def words_of(plain: pl.Series) -> pl.Series:
    """Each folded text's words in order. A Chinese character or an emoji is one, and a number is none."""
    words = plain.str.replace_all("’", "'", literal=True).str.extract_all(_WORD)
    return words.list.eval(pl.element().str.head(LONGEST_RUN))


class Vocabulary(NamedTuple):
    """The terms that recur among `n_texts` distinct texts, the commonest first."""

    digests: np.ndarray
    counts: np.ndarray
    n_texts: int
    by_digest: np.ndarray  # the positions, in order of their digests

    @classmethod
    def of(cls, digests: list[int] | np.ndarray, counts: list[int] | np.ndarray, n_texts: int) -> Self:
        keys = np.array(digests, np.int64)
        return cls(keys, np.array(counts, np.int64), n_texts, keys.argsort())

    @classmethod
    def learn(cls, plain: pl.Series) -> Self:
        terms = _terms_of(plain)
        counts = np.bincount(terms.presence.indices, minlength=len(terms.digests))
        order = np.argsort(-counts, kind="stable")[:MOST_TERMS]
        order = order[counts[order] >= LEAST_COUNT]
        return cls.of(terms.digests[order], counts[order], len(plain))

    def find(self, digests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each term's position, and the number of texts that had it: 0 for an unknown term."""
        if not len(self.digests):
            return np.zeros_like(digests), np.zeros_like(digests)
        positions = self.by_digest.take(self.digests.searchsorted(digests, sorter=self.by_digest), mode="clip")
        return positions, np.where(self.digests[positions] == digests, self.counts[positions], 0)

    def word_shares(self, words: pl.Series) -> np.ndarray:
        return self.find(_short_digests(" " + words + " "))[1] / self.n_texts

    def vectors(self, plain: pl.Series, width: int) -> np.ndarray:
        """A row of length 1 for each folded text, which depends on no other text."""
        matrix = np.empty((len(plain), width), np.float32)

        def fill(start: int, stop: int) -> None:
            matrix[start:stop] = self._vectors(plain[start:stop], width)

        run_blocks(fill, n_items=len(plain), block_size=BLOCK_TEXTS)
        return matrix

    def _vectors(self, plain: pl.Series, width: int) -> np.ndarray:
        terms = _terms_of(plain)
        positions, counts = self.find(terms.digests)
        weights = 1 + np.log((1 + self.n_texts) / (1 + np.maximum(counts, 1)))  # the smoothed inverse frequency
        weights[terms.is_word] *= WORD_WEIGHT
        weights[terms.digests % 2 == 1] *= -1
        # Known terms are dealt out in turn, so that no two of the commonest share a bucket.
        n_unknown = width // UNKNOWN_SHARE
        buckets = np.where(counts > 0, n_unknown + positions % (width - n_unknown), terms.digests // 2 % n_unknown)
        folding = _sparse(np.arange(len(weights)), buckets, (len(weights), width), weights)
        folded = (terms.presence @ folding).toarray()
        folded[~folded.any(axis=1), 0] = 1  # two terms can cancel
        return folded / np.sqrt(np.einsum("ij,ij->i", folded, folded))[:, None]


class _Terms(NamedTuple):
    presence: "csr_array"  # texts by terms; 1 where a text has the term, however often
    digests: np.ndarray  # rising, so that a text's terms are summed in one order whatever its batch
    is_word: np.ndarray


def _terms_of(plain: pl.Series) -> _Terms:
    """Texts are split into runs of letters, and only the distinct runs into terms."""
    found = pl.LazyFrame({"text": plain}).select(run=_runs(pl.col("text"))).with_row_index("text").explode("run")
    found = found.with_columns(pl.col("run").str.head(LONGEST_RUN))
    runs = found.with_columns(position=pl.col("run").rank("dense") - 1).collect(engine="in-memory")
    distinct = runs.lazy().unique("position").select("position", "run")
    words = distinct.select("position", term=pl.col("run").str.extract_all(_WORD)).explode("term").drop_nulls()
    words = words.with_columns(term=" " + pl.col("term") + " ", is_word=True)
    terms = pl.concat([words, _grams(distinct)]).collect(engine="in-memory")

    digests, term_of = np.unique(_short_digests(terms["term"]), return_inverse=True)
    is_word = np.zeros(len(digests), bool)
    is_word[term_of[terms["is_word"].to_numpy()]] = True
    run_of = runs["position"].to_numpy()
    n_runs = int(run_of.max()) + 1
    runs_in_texts = _sparse(runs["text"].to_numpy(), run_of, (len(plain), n_runs))
    presence = runs_in_texts @ _sparse(terms["position"].to_numpy(), term_of, (n_runs, len(digests)))
    presence.sort_indices()
    presence.data[:] = 1
    return _Terms(presence, digests, is_word)


def _runs(text: pl.Expr) -> pl.Expr:
    """A text without letters, such as "???", is one run."""
    runs = text.str.replace_all("’", "'", literal=True).str.extract_all(_RUN)
    return pl.when(text.str.contains(_RUN)).then(runs).otherwise(pl.concat_list(text))


def _grams(runs: pl.LazyFrame) -> pl.LazyFrame:
    """The n-grams of each run, with a space at either end so that beginnings and endings count."""
    is_syllabic = pl.col("run").str.contains(f"^[{_SYLLABIC}]")
    is_unspaced = pl.col("run").str.contains(f"^[{_UNSPACED}]")
    size = pl.when(is_syllabic).then(SYLLABIC_GRAM).when(is_unspaced).then(UNSPACED_GRAM).otherwise(GRAM)
    padded = runs.with_columns(size=size, run=" " + pl.col("run") + " ")
    n_grams = (pl.col("run").str.len_chars().cast(pl.Int32) - pl.col("size") + 1).clip(lower_bound=1)
    starts = padded.with_columns(start=pl.int_ranges(n_grams)).explode("start")
    return starts.select("position", term=pl.col("run").str.slice("start", "size"), is_word=False)


def _sparse(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], values: np.ndarray | float = 1.0
) -> "csr_array":
    from scipy.sparse import csr_array  # slow to import, and commands that only store labels never get here

    return csr_array((np.broadcast_to(values, len(rows)), (rows, columns)), shape=shape)


def _short_digests(terms: pl.Series) -> np.ndarray:
    return cut(digests_of(terms), LEAST_BITS)
