"""Lines of machine text as tokens, without the parameters that their shape gives away.

Numbers, ids and the names of months and days become the mark `PARAMETER`. So does a compound, such as a path, a host
name or `job_17`, whose own words are kept aside as details. In a URL, a web request or a user agent the path is the
message, so there it is split into words. Models store digests of the tokens, so the recipe is fixed.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.digests import digests_of

PARAMETER = "0"
MOST_CHARACTERS = 2000  # of a masked line become tokens: a stack trace has said what it is by then

_EDGE = r"(?-u:\b)"
_VALUE = "|".join(
    [
        r"[a-z0-9]*[0-9][a-z][a-z0-9]*",  # an id in which letters and digits mix
        rf"{_EDGE}(?:[a-z]{{1,3}}|[a-f]+)[0-9]+",  # a longer stem is a word, and stays
        r"[0-9]+",
        rf"{_EDGE}[a-f]{{8,}}{_EDGE}",
    ]
)
_CALENDAR = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun"
_DAY = rf"{_EDGE}(?:(?:{_CALENDAR}),?[ /-]+)+0"
_UNIT = "[ap]m|[kmgt]i?b|b|[nuµm]?s|secs?|min"  # which a program chooses by the size of the value
_HEX_PAIR = rf"[a-f]{{2}}{_EDGE}"
# Values in a row, such as the parts of a time or of an address or the entries of a list, count as one.
_FIRST = rf"{_DAY}|(?:{_EDGE}(?:{_HEX_PAIR}:)+|-)?0"
_NEXT = rf"[-+:.,/_ ]+(?:0|{_DAY})|:{_HEX_PAIR}|-[a-f]{{4}}{_EDGE}| (?:{_UNIT}){_EDGE}"
_RUN = rf"(?:{_FIRST})(?:{_NEXT})*"

_ALONE = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{So}"  # scripts without spaces, and emoji: a token each
_INNER = rf"[[\w@/\\~%+-]--[{_ALONE}]]"
_CHUNK = rf"(?:[a-z]:\\)?{_INNER}+(?:\.{_INNER}+)*|[{_ALONE}]"
_JOINER = r"[-@/\\.%+~]"
_HAS_PATH_FOR_MESSAGE = rf"^[^ ]*/|{_EDGE}(?:get|post|put|patch|delete|head|options) /"
_IS_COMPOUND = r"[0@/\\.%]|^(?:true|false)$"
_HAS_CONTENT = r"[\w\p{So}]"
_LETTERS = r"[\pL\pM]{2,}"
_MARK = r"[!-$&-*;-?\[\]^`{-}]"  # the punctuation that is no part of a value


class Words(NamedTuple):
    """The words of some lines, one after the other. `which` gives each one's position in `text` and `digests`."""

    lines: np.ndarray
    which: np.ndarray
    text: pl.Series
    digests: np.ndarray


class Details(NamedTuple):
    """The words inside compounds."""

    owners: np.ndarray  # the position of the parameter that each is part of
    digests: np.ndarray
    shares: np.ndarray  # one over the number of words in its compound


class Tokens(NamedTuple):
    words: Words  # with `PARAMETER` for each run of parameters
    is_parameter: np.ndarray
    details: Details
    rests: np.ndarray  # for each line, a digest of what no token has: its punctuation, and the end of a long line

    @property
    def n_lines(self) -> int:
        return len(self.rests)


def masked(text: pl.Series) -> pl.Series:
    """Lower-case text with `PARAMETER` for its values. Most lines of a log are then equal to many others."""
    return text.str.to_lowercase().str.replace_all(_VALUE, PARAMETER)


def tokens_of(lines: pl.Series) -> Tokens:
    """The tokens of masked lines, none of which is null."""
    lines = lines.str.replace_all(_RUN, PARAMETER)
    heads = lines.str.slice(0, MOST_CHARACTERS)
    rests = heads.str.extract_all(_MARK).list.join("") + lines.str.slice(MOST_CHARACTERS)
    split = heads.str.contains(_HAS_PATH_FOR_MESSAGE).arg_true()
    heads = heads.scatter(split, heads.gather(split).str.replace_all(_JOINER, " "))

    line_of, chunks = flattened(heads.str.extract_all(_CHUNK))
    distinct, which = distinct_texts(chunks)
    has_content = distinct.str.contains(_HAS_CONTENT).to_numpy()[which]
    line_of = line_of[has_content]
    which = which[has_content]

    is_compound = distinct.str.contains(_IS_COMPOUND)
    is_parameter = is_compound.to_numpy()[which]
    is_kept = np.ones(len(which), bool)
    is_kept[1:] = ~(is_parameter[1:] & is_parameter[:-1]) | (line_of[1:] != line_of[:-1])
    plain = distinct.set(is_compound, PARAMETER)
    words = Words(line_of[is_kept], which[is_kept], plain, digests_of(plain))
    owners = np.cumsum(is_kept) - 1
    details = _details(distinct.set(~is_compound, ""), owners[is_parameter], which[is_parameter])
    return Tokens(words, is_parameter[is_kept], details, digests_of(rests))


def _details(compounds: pl.Series, owners: np.ndarray, which: np.ndarray) -> Details:
    """For some occurrences of these distinct compounds, given by `which`."""
    compound_of, text = flattened(compounds.str.extract_all(_LETTERS))
    n_words = np.bincount(compound_of, minlength=len(compounds))[which]
    occurrence = np.repeat(np.arange(len(which)), n_words)
    offsets = np.arange(len(occurrence)) - (np.cumsum(n_words) - n_words)[occurrence]
    firsts = compound_of.searchsorted(np.arange(len(compounds)))
    return Details(owners[occurrence], digests_of(text)[firsts[which[occurrence]] + offsets], 1 / n_words[occurrence])


def distinct_texts(text: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct texts in order of first appearance, and each one's position among them. None may be null."""
    distinct = text.unique(maintain_order=True)
    positions = pl.int_range(len(distinct), eager=True)
    return distinct, text.replace_strict(distinct, positions).cast(pl.Int64).to_numpy()


def flattened(lists: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """For each item of these lists, the position of its list; and the items."""
    lengths = lists.list.len().fill_null(0).to_numpy()
    return np.repeat(np.arange(len(lists)), lengths), lists.explode().drop_nulls()
