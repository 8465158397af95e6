"""Find the places in a log's lines where a word is a parameter, such as a user's name.

Lines that are equal but for a few words form a pattern, and a place in which they have many different words is a
slot. The words left open are any single one, or a line's rarest few, as in SLCT (Vaarandi, 2003). A slot is then
known by its context: the fixed words on either side, and how far off they are. So a name that was never seen is still
a parameter there, while new wording anywhere else is not.
"""

import numpy as np
import polars as pl

from rarefind.encoding.masking import Tokens
from rarefind.frames.mixing import mix

FEWEST_FILLERS = 3  # two words in one place are more often opposites, such as "opened" and "closed", than names
MANY_FILLERS = 20  # more than a program has states or verbs for one place
MOST_OPEN = 4  # words of a line, besides the parameters that their shape gives away
# Of the lines with a pattern's rarest fixed word, the share that it needs. Short messages under one header have less.
LEAST_OWNED = 0.15
# The fixed words that a pattern needs for each open one. Many fillers make up for fewer, or for a smaller share.
FIXED_PER_OPEN = 2


def count_fillers(tokens: Tokens) -> np.ndarray:
    """For each token, how many different words stand in its place; 1 if that is no slot.

    A second round takes the words of wide slots for parameters wherever they stand. It finds the slots of a rare
    message, whose lines are too few to agree in their host's name.
    """
    lines = tokens.words.lines
    which = tokens.words.which
    digests = tokens.words.digests[which]
    n_fillers = _count_once(lines, digests, tokens.is_parameter, tokens.n_lines)
    is_name = np.bincount(which, n_fillers >= MANY_FILLERS)[which] > np.bincount(which)[which] / 2
    if not is_name.any():
        return n_fillers
    is_parameter = tokens.is_parameter | is_name
    digests = np.where(is_parameter, np.uint64(0), digests)
    return np.maximum(n_fillers, _count_once(lines, digests, is_parameter, tokens.n_lines))


def _count_once(lines: np.ndarray, digests: np.ndarray, is_parameter: np.ndarray, n_lines: int) -> np.ndarray:
    places = np.arange(len(lines)) - lines.searchsorted(lines)
    blank = mix(places.astype(np.uint64) + np.uint64(1))
    filled = mix(digests ^ blank)
    wholes = summed(lines, filled, n_lines)  # a digest from which a word can be taken out again

    words = pl.DataFrame({"line": lines, "word": digests, "place": places, "change": blank - filled})
    words = words.with_columns(whole=wholes[lines]).with_row_index("token").filter(~is_parameter)
    words = words.with_columns(n_lines=pl.col("whole").n_unique().over("word"), n_words=pl.len().over("line"))
    words = words.sort("line", "n_lines", "place")
    ordered_lines = words["line"].to_numpy()
    words = words.with_columns(rank=np.arange(len(words)) - ordered_lines.searchsorted(ordered_lines))

    n_fillers = np.ones(len(lines), np.int64)
    for n_open in range(1, MOST_OPEN + 1):
        long_enough = words.filter(pl.col("n_words") >= 2 * n_open)
        opened = _each_opened(long_enough) if n_open == 1 else _rarest_opened(long_enough, n_open)
        slots = _slots(opened, n_open)
        found = slots["token"].to_numpy()
        n_fillers[found] = np.maximum(n_fillers[found], slots["n_fillers"].to_numpy())
    return n_fillers


def _each_opened(words: pl.DataFrame) -> pl.DataFrame:
    """Each word, with the `pattern` that leaves it open and the number of lines with that one's `rarest` fixed word."""
    ranks = words["rank"].to_numpy()
    rarest_other = np.arange(len(words)) + np.where(ranks == 0, 1, -ranks)
    return words.with_columns(pattern=words["whole"] + words["change"], rarest=words["n_lines"].gather(rarest_other))


def _rarest_opened(words: pl.DataFrame, n_open: int) -> pl.DataFrame:
    """The same for the rarest few words of each line, which are left open together."""
    rarest = words.filter(pl.col("rank") == n_open)["n_lines"].to_numpy()
    opened = words.filter(pl.col("rank") < n_open)
    changes = opened["change"].to_numpy().reshape(-1, n_open).sum(axis=1)
    patterns = opened["whole"].to_numpy() + changes.repeat(n_open)
    return opened.with_columns(pattern=patterns, rarest=rarest.repeat(n_open))


def _slots(opened: pl.DataFrame, n_open: int) -> pl.DataFrame:
    counted = opened.with_columns(
        n_fillers=pl.col("word").n_unique().over("pattern", "place"),
        size=pl.col("whole").n_unique().over("pattern"),
    )
    has_many = pl.col("n_fillers") >= MANY_FILLERS
    is_owned = pl.col("size") >= LEAST_OWNED * pl.col("rarest")
    is_mostly_fixed = pl.col("n_words") - n_open >= FIXED_PER_OPEN * n_open
    is_slot = (is_owned & is_mostly_fixed) | (has_many & (is_owned | is_mostly_fixed))
    return counted.filter(is_slot, pl.col("n_fillers") >= FEWEST_FILLERS)


def contexts_of(lines: np.ndarray, digests: np.ndarray, is_fixed: np.ndarray) -> np.ndarray:
    """For each token, a digest of the nearest fixed word on either side, or the line's end, and the steps to it."""
    before = _context_before(lines, digests, is_fixed)
    after = _context_before(lines[::-1], digests[::-1], is_fixed[::-1])[::-1]
    return mix(mix(before) + after)


def _context_before(lines: np.ndarray, digests: np.ndarray, is_fixed: np.ndarray) -> np.ndarray:
    positions = np.arange(len(lines))
    is_first = np.diff(lines, prepend=-1) != 0
    follows_anchor = is_first | np.roll(is_fixed, 1)
    starts = np.maximum.accumulate(np.where(follows_anchor, positions, 0))
    anchors = np.where(is_first[starts], np.uint64(0), digests[starts - 1])
    return anchors + (positions - starts).astype(np.uint64)


def summed(groups: np.ndarray, digests: np.ndarray, n_groups: int) -> np.ndarray:
    """One digest for each group, such as a line, whatever the order of its own."""
    sums = np.zeros(n_groups, np.uint64)
    np.add.at(sums, groups, digests)
    return sums
