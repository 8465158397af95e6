"""What a log's words are: wording, which makes a line's template, or parameters, which hardly count.

A line becomes a weighted set of terms. Its wording counts in full, and pairs of neighbours add its order. The rest are
variants: a word in a slot and the words inside a compound, which count less the more different ones stand there, and
the line's punctuation. They still keep lines apart, so a state or a path that was taken for a parameter is asked about
later and is not lost. Only where they would make too many different lines are the rarer variants all counted as one.

The weights were chosen on the four design logs that docs/benchmarks.md names. Words are held as digests alone.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.digests import cut
from rarefind.encoding.masking import Tokens
from rarefind.encoding.slots import FEWEST_FILLERS, contexts_of, count_fillers, summed
from rarefind.frames.mixing import mix, number_bits

DIGEST_BITS = 36  # with MOST_WORDS, a new word is taken for a known one less than once in a million
MOST_WORDS = 20_000  # of wording, and as many of parameters; a large program's messages have a few thousand
MOST_STATES = 6  # words in a slot; more are likelier to be names
OPEN_ENDED = 100  # a slot with this many words holds names, which are left out altogether
MOST_VARIED_LINES = 2000  # beyond one for each template; about what a person could ever be asked about
VARIANTS_KEPT = (1000, 200, 40, 8, 0)  # tried in turn, until the lines are that few

# Squared lengths, beside 1 for a word of the wording.
PAIR_WEIGHT = 0.15
STRAY_FILLER_WEIGHT = 0.05  # for a word outside a slot that is known from inside one
DETAIL_WEIGHT = 0.03  # shared by the words of a compound
STATE_WEIGHT = 0.1  # from here up, as with MOST_STATES, a word is always kept and may be named in a reason


class Terms(NamedTuple):
    lines: np.ndarray
    digests: np.ndarray
    weights: np.ndarray


class Weighed(NamedTuple):
    """The terms of some lines. `word_weights` goes with their tokens, and is 0 for a parameter."""

    wording: Terms
    variants: Terms
    word_weights: np.ndarray
    n_lines: int

    def templates(self) -> np.ndarray:
        """A digest for each line, equal for those with the same wording."""
        return summed(self.wording.lines, self.wording.digests, self.n_lines)

    def keys(self) -> np.ndarray:
        """A digest for each line, equal for those with the same terms."""
        variants = mix(self.variants.digests + number_bits(self.variants.weights))
        return self.templates() + summed(self.variants.lines, variants, self.n_lines)


@dataclass(kw_only=True)
class Lexicon:
    """Lists of digests. `counts` are the fitted rows with each of `wording` and then of `fillers`."""

    wording: list[int] = field(default_factory=list)
    fillers: list[int] = field(default_factory=list)  # words that mostly stand in slots
    counts: list[int] = field(default_factory=list)
    n_rows: int = 1
    slots: list[int] = field(default_factory=list)  # their contexts
    slot_sizes: list[int] = field(default_factory=list)
    keeps_all_variants: bool = True
    kept_variants: list[int] = field(default_factory=list)

    def learn(self, tokens: Tokens, n_rows: np.ndarray) -> None:
        """Fit to distinct lines, each of which stands for some rows."""
        lines = tokens.words.lines
        digests = tokens.words.digests[tokens.words.which]
        n_fillers = count_fillers(tokens)
        found = pl.DataFrame({"line": lines, "digest": cut(digests, DIGEST_BITS), "in_slot": n_fillers > 1})
        found = found.with_columns(count=n_rows[lines]).filter(~tokens.is_parameter)
        words = found.group_by("digest").agg(
            pl.col("count").filter(pl.col("line").is_first_distinct()).sum(), is_filler=pl.col("in_slot").mean() >= 0.5
        )
        words = words.sort("count", "digest", descending=True)
        wording = words.filter(~pl.col("is_filler")).head(MOST_WORDS)
        fillers = words.filter("is_filler").head(MOST_WORDS)
        self.wording = wording["digest"].to_list()
        self.fillers = fillers["digest"].to_list()
        self.counts = [*wording["count"], *fillers["count"]]
        self.n_rows = int(n_rows.sum())

        is_fixed = _is_among(tokens.words.digests, self.wording)[tokens.words.which]
        contexts = cut(contexts_of(lines, digests, is_fixed), DIGEST_BITS)
        slots = pl.DataFrame({"context": contexts, "size": n_fillers}).filter(~is_fixed & (n_fillers > 1))
        slots = pl.concat([slots, _slots_of_compounds(tokens, contexts)]).group_by("context").max().sort("context")
        self.slots = slots["context"].to_list()
        self.slot_sizes = slots["size"].to_list()
        self._limit_variants(tokens, n_rows)

    def _limit_variants(self, tokens: Tokens, n_rows: np.ndarray) -> None:
        weighed = self.weigh(tokens)
        most_lines = len(np.unique(weighed.templates())) + MOST_VARIED_LINES
        variants, which = np.unique(cut(weighed.variants.digests, DIGEST_BITS), return_inverse=True)
        totals = np.bincount(which, n_rows[weighed.variants.lines] * weighed.variants.weights)
        by_total = variants[np.argsort(-totals, kind="stable")]
        for n_kept in VARIANTS_KEPT:
            if len(np.unique(weighed.keys())) <= most_lines:
                return
            self.keeps_all_variants = False
            self.kept_variants = by_total[:n_kept].tolist()
            weighed = weighed._replace(variants=self._with_rare_as_one(weighed.variants))

    def weigh(self, tokens: Tokens) -> Weighed:
        lines = tokens.words.lines
        digests = tokens.words.digests[tokens.words.which]
        is_fixed = _is_among(tokens.words.digests, self._known[0])[tokens.words.which]
        in_slot = self._weights_in_slots(lines, digests, is_fixed)
        # A known word of the wording is that wherever it stands. An unknown word is too, unless it is in a slot.
        is_stray = _is_among(tokens.words.digests, self._known[1])[tokens.words.which] & (in_slot == 1)
        weights = np.select([tokens.is_parameter, is_stray], [0, STRAY_FILLER_WEIGHT], in_slot)

        is_wording = weights == 1
        template = np.where(is_wording, digests, np.uint64(0))
        is_pair = (lines[1:] == lines[:-1]) & (is_wording[1:] | is_wording[:-1])
        pairs = mix(mix(template[1:][is_pair]) + template[:-1][is_pair])
        wording = joined(
            Terms(lines[is_wording], digests[is_wording], weights[is_wording]),
            Terms(lines[1:][is_pair], pairs, np.full(len(pairs), PAIR_WEIGHT)),
        )

        is_filler = ~is_wording & (weights > 0)
        details = tokens.details
        detail_weights = DETAIL_WEIGHT * details.shares * in_slot[details.owners]
        is_counted = detail_weights > 0
        variants = joined(
            Terms(lines[is_filler], digests[is_filler], weights[is_filler]),
            Terms(lines[details.owners[is_counted]], details.digests[is_counted], detail_weights[is_counted]),
            Terms(np.arange(tokens.n_lines), mix(~tokens.rests), np.full(tokens.n_lines, DETAIL_WEIGHT)),
        )
        return Weighed(wording, self._with_rare_as_one(variants), weights, tokens.n_lines)

    def _weights_in_slots(self, lines: np.ndarray, digests: np.ndarray, is_fixed: np.ndarray) -> np.ndarray:
        """For each token; 1 if it is in none."""
        weights = np.ones(len(lines))
        if self.slots and not is_fixed.all():
            contexts = cut(contexts_of(lines, digests, is_fixed)[~is_fixed], DIGEST_BITS)
            slot_weights = _weight_in_slot(np.array(self.slot_sizes))
            weights[~is_fixed] = pl.Series(contexts).replace_strict(self.slots, slot_weights, default=1.0).to_numpy()
        return weights

    @cached_property
    def _known(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.wording, np.int64), np.array(self.fillers, np.int64)

    def _with_rare_as_one(self, variants: Terms) -> Terms:
        """The kept variants, and one more term for each line that has any other."""
        if self.keeps_all_variants:
            return variants
        is_kept = _is_among(variants.digests, self.kept_variants) | (variants.weights >= STATE_WEIGHT)
        lines = np.flatnonzero(np.bincount(variants.lines[~is_kept]))
        others = Terms(lines, mix(np.ones(len(lines), np.uint64)), np.full(len(lines), DETAIL_WEIGHT))
        return joined(Terms(*(values[is_kept] for values in variants)), others)

    def validate_lexicon(self) -> None:
        for digests in (self.wording + self.fillers, self.slots, self.kept_variants):
            if len({*digests}) < len(digests) or not all(0 <= digest < 2**DIGEST_BITS for digest in digests):
                raise ValueError("a message column's digests are out of range")
        if len(self.counts) != len(self.wording) + len(self.fillers) or len(self.slots) != len(self.slot_sizes):
            raise ValueError("a message column's words and counts do not agree")
        if not 0 < self.n_rows < 2**53 or not all(0 < count <= self.n_rows for count in self.counts):
            raise ValueError("a message column's counts are out of range")
        if not all(FEWEST_FILLERS <= size < 2**31 for size in self.slot_sizes):
            raise ValueError("a message column's slots are out of range")


def _slots_of_compounds(tokens: Tokens, contexts: np.ndarray) -> pl.DataFrame:
    """The places that hold several different paths or host names, whatever their numbers."""
    compounds = summed(tokens.details.owners, tokens.details.digests, len(contexts))
    found = pl.DataFrame({"context": contexts, "compound": compounds}).filter(tokens.is_parameter)
    sizes = found.group_by("context").agg(size=pl.col("compound").n_unique().cast(pl.Int64))
    return sizes.filter(pl.col("size") >= FEWEST_FILLERS)


def _weight_in_slot(sizes: np.ndarray) -> np.ndarray:
    """Near a half for one of three words, which may be states. It falls faster past MOST_STATES, to 0.001 at twenty."""
    weights = (2 / sizes * np.minimum(MOST_STATES / sizes, 1)) ** 2
    return np.where(sizes < OPEN_ENDED, weights, 0)


def _is_among(digests: np.ndarray, known: np.ndarray | list[int]) -> np.ndarray:
    return pl.Series(cut(digests, DIGEST_BITS)).is_in(pl.Series(known, dtype=pl.Int64).implode()).to_numpy()


def joined(*parts: Terms) -> Terms:
    return Terms(*map(np.concatenate, zip(*parts, strict=True)))
