"""Operands as small whole numbers for the search, and the way back from a subset of bins to a condition."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.detection.rules.choosing import FOREIGN_TRUTHS, TRUTHS, WORDED_ROLES
from rarefind.detection.rules.conditions import RuleCondition, plain_number
from rarefind.detection.rules.operands import STEPS, NumberOf, Operand, TextOf, TimeOf
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.synonyms import respelled
from rarefind.frames.gaps import GAP_WORDS
from rarefind.frames.text import as_text, folded
from rarefind.kernels.simd.jit import read_only
from rarefind.kernels.subsets import CYCLIC, NAMED, ORDERED, bins_of

QUANTILES = 96  # of the classes together; a threshold is placed exactly once its rule is found
FEWEST_QUANTILES = 5  # of one class: its extremes and quartiles
QUIET_QUANTILES = 32  # of the rows without an alert
SEEN_ROWS = 1_000  # of a class, for its quantiles and its words
MOST_VALUES = 250  # of a category; a rule can name those that are commonest among the alerts, or overall
CLASS_WORDS = 24  # tried for each class; several times what its rules can hold
COMMON_WORDS = 40  # tried as well, since the lack of one may be what tells a class


class Binned(NamedTuple):
    bins: np.ndarray  # for each row
    n_bins: int
    order: int  # see `kernels.subsets`
    condition: Callable[[np.ndarray], RuleCondition]  # from which bins are chosen


def seen_rows(codes: np.ndarray) -> list[np.ndarray]:
    """Some rows of each code, spread over the table. The first are those without an alert."""
    groups = [np.flatnonzero(codes == code) for code in np.unique(codes)]
    return [rows[:: len(rows) // SEEN_ROWS + 1] for rows in groups]


def bin_operand(
    column: Column, operand: Operand, cells: pl.Series, readings: pl.Series, groups: list[np.ndarray]
) -> list[Binned]:
    """One binned column for an operand, or one for each telling word of a text. `groups` are `seen_rows`."""
    if isinstance(operand, TimeOf):
        return [_cycle(operand, readings)]
    if isinstance(operand, NumberOf) and column.role == "number":
        return [_amounts(operand, readings, groups)]
    if isinstance(operand, NumberOf):
        return [_codes(operand, readings, groups)]
    if column.role in WORDED_ROLES:
        return _words(column, operand, cells, readings, groups)
    return [_members(column, operand, cells, readings, groups)]


def _cycle(operand: TimeOf, readings: pl.Series) -> Binned:
    n_steps = STEPS[operand.cycle]

    def condition(is_chosen: np.ndarray) -> RuleCondition:
        is_in = is_chosen[1:]
        first = int(np.argmax(is_in & ~np.roll(is_in, 1)))
        return RuleCondition(operand, "in", tuple((first + step) % n_steps for step in range(is_in.sum())))

    return Binned((readings + 1).fill_null(0).to_numpy(), n_steps + 1, CYCLIC, condition)


def _amounts(operand: NumberOf, readings: pl.Series, groups: list[np.ndarray]) -> Binned:
    """Edges lie just below and just above quantiles of each class, since a rare class is lost in those of a table."""
    values = readings.to_numpy()
    counts = [QUIET_QUANTILES] + [max(FEWEST_QUANTILES, QUANTILES // len(groups))] * (len(groups) - 1)
    quantiles = []
    for rows, count in zip(groups, counts, strict=True):
        own = values[rows]
        own = np.sort(own[np.isfinite(own)])
        if len(own):
            quantiles.append(own[np.arange(count) * (len(own) - 1) // (count - 1)])
    pivots = np.unique(np.concatenate([[0.0], *quantiles]))
    edges = np.union1d(pivots, np.nextafter(pivots, np.inf))
    bins = bins_of(read_only(values), edges)

    def condition(is_chosen: np.ndarray) -> RuleCondition:
        takes_gaps = bool(is_chosen[0])
        changes = np.flatnonzero(np.diff(is_chosen[1:]))
        if not len(changes):
            return RuleCondition(operand, "gap", is_negated=not takes_gaps)
        threshold = float(edges[changes[0]])
        return RuleCondition(operand, ">=" if is_chosen[1] == takes_gaps else "<", (threshold,), is_negated=takes_gaps)

    return Binned(bins, len(edges) + 2, ORDERED, condition)


def _nameable(keys: pl.Series, groups: list[np.ndarray]) -> pl.Series:
    """The keys that are commonest in some class, or among the rows without an alert."""
    distinct = keys.drop_nulls().unique()
    if len(distinct) <= MOST_VALUES:
        return distinct.sort()
    shares = [keys.gather(rows).rename("key").drop_nulls().value_counts(normalize=True) for rows in groups]
    ranked = pl.concat(shares).sort("proportion", "key", descending=True)
    return ranked["key"].unique(maintain_order=True).head(MOST_VALUES)


def _named(operand: Operand, readings: pl.Series, spellings: list[list[float] | list[str]], names: list[str]) -> Binned:
    """Bin i + 1 is `names[i]`, which is written in any of `spellings[i]`."""
    bin_of = {spelling: i + 1 for i, own in enumerate(spellings) for spelling in own}
    known = pl.Series(list(bin_of), dtype=readings.dtype)
    bins = readings.replace_strict(known, list(bin_of.values()), default=0, return_dtype=pl.UInt16)

    def condition(is_chosen: np.ndarray) -> RuleCondition:
        is_negated = bool(is_chosen[0])
        members = np.flatnonzero(is_chosen[1:] != is_negated)
        values = tuple(spelling for i in members for spelling in spellings[i])
        return RuleCondition(operand, "in", values, is_negated, tuple(names[i] for i in members))

    return Binned(bins.to_numpy(), len(names) + 1, NAMED, condition)


def _codes(operand: NumberOf, readings: pl.Series, groups: list[np.ndarray]) -> Binned:
    codes = _nameable(readings.fill_nan(None), groups).to_list()
    return _named(operand, readings, [[code] for code in codes], list(map(plain_number, codes)))


def _members(
    column: Column, operand: TextOf, cells: pl.Series, readings: pl.Series, groups: list[np.ndarray]
) -> Binned:
    """The texts that the detector takes for one value share a bin, and a condition lists them all."""
    if column.role == "presence":
        return _named(operand, readings, [GAP_WORDS], ["empty"])
    synonyms = getattr(column, "synonyms", "truth")
    texts = _spellings(operand, readings.unique().sort(), synonyms)
    keys = respelled(folded(texts), synonyms).fill_null("")
    nameable = _nameable(readings.replace_strict(texts, keys, default=None), groups)
    found = pl.DataFrame({"key": keys, "text": texts}).filter(pl.col("key").is_in(nameable.implode()))
    members = found.group_by("key", maintain_order=True).agg("text")
    names = [_shown(key, synonyms) for key in members["key"]]
    return _named(operand, readings, members["text"].to_list(), names)


def _spellings(operand: TextOf, seen: pl.Series, synonyms: str) -> pl.Series:
    """The texts that were seen, their plainest forms, and what a database may have made of them."""
    plainest = respelled(folded(seen), synonyms).drop_nulls()
    others = list(GAP_WORDS)
    if synonyms == "number":
        others += [f"{number}.0" for number in plainest if number.isdigit()]
    if synonyms == "truth":
        others += TRUTHS if operand.stored == "ascii" else TRUTHS + FOREIGN_TRUTHS
    texts = pl.concat([operand.read(plainest), pl.Series(others), seen]).unique(maintain_order=True)
    return texts.filter(~texts.str.contains(r"[\p{Cc}--\s]"))  # SQL has no way to write some of these


def _shown(key: str, synonyms: str) -> str:
    if not key:
        return "empty"
    if synonyms == "truth" and key in ("true", "false"):
        return key
    return f"'{key}'"


def _words(
    column: Column, operand: TextOf, cells: pl.Series, readings: pl.Series, groups: list[np.ndarray]
) -> list[Binned]:
    texts = readings.unique()
    which = readings.replace_strict(texts, pl.int_range(len(texts), eager=True)).to_numpy()

    def binned(word: str) -> Binned:
        has_word = RuleCondition(operand, "word", (word,)).holds(texts)
        return Binned(
            has_word[which], 2, NAMED, lambda is_chosen: RuleCondition(operand, "word", (word,), bool(is_chosen[0]))
        )

    return [binned(word) for word in _telling_words(column, cells, groups)]


def _telling_words(column: Column, cells: pl.Series, groups: list[np.ndarray]) -> list[str]:
    """The words that are commonest without an alert, and for each class those most overrepresented in it."""
    quiet, *classes = (_word_shares(column, cells.gather(rows)) for rows in groups)
    words = quiet.sort("share", "word", descending=True)["word"].head(COMMON_WORDS).to_list()
    elsewhere = pl.col("share_right").fill_null(0) + 1 / SEEN_ROWS
    divergence = pl.col("share") * (pl.col("share") / elsewhere).log()
    for own in classes:
        ranked = own.join(quiet, on="word", how="left").sort(divergence, "word", descending=True)
        words += ranked["word"].head(CLASS_WORDS).to_list()
    return sorted(set(words), key=lambda word: (-len(word), word))  # of equally good words, the longest says most


def _word_shares(column: Column, cells: pl.Series) -> pl.DataFrame:
    words = column.words(cells)
    if words is None:  # a message with one template, in which the parameters matter
        words = as_text(cells).str.to_lowercase().str.extract_all(r"\pL+|[0-9]+")
    found = words.list.unique().explode(empty_as_null=False).drop_nulls().rename("word")
    counts = found.filter(found.str.contains(r"^(?:[\pL\pM]+|[0-9]+)$")).value_counts()
    return counts.select("word", share=pl.col("count") / len(cells))
