"""Spellings of one category that folding leaves apart: 00777 and 777, or yes, Y, true and 1.

They are one value only in a column that bears this out. Among the letters n, t and y, or the versions 1.1 and 1.10,
they are not.
"""

import polars as pl

from rarefind.frames.parsing import LOOSE_TRUTH

RULES = ("", "truth", "number")
MOST_TRUTH_WORDS = 14  # a column with more values has some that are none
MOST_OTHER_ANSWERS = 2  # beside yes and no, such as "unknown" and "maybe"

_NUMBER = r"^[-+]?[0-9]+(?:\.[0-9]+)?$"


def choose_rule(plain: pl.Series) -> str:
    """The rule for a column with these distinct folded values."""
    if len(plain) <= MOST_TRUTH_WORDS and not LOOSE_TRUTH.keys().isdisjoint(plain):
        truths = _truths(plain)
        may_be_initials = len(plain) > 2 and (plain.str.len_chars() == 1).all()
        if not truths.has_nulls() and truths.n_unique() == min(2, len(plain)) and not may_be_initials:
            return "truth"
        words = plain.filter(truths.is_not_null())
        is_pair = len(words) == truths.drop_nulls().n_unique() == 2 and not words.str.contains("[01]").any()
        if is_pair and truths.null_count() <= MOST_OTHER_ANSWERS and not may_be_initials:
            return "truth"
    if not plain.str.contains(_NUMBER).any():
        return ""
    if respelled(plain, "number").n_unique() == len(plain):
        return "number"
    # Codes of one width, of which some went through a spreadsheet.
    padded_widths = plain.filter(plain.str.contains("^0[0-9]")).str.len_bytes()
    if plain.str.contains("^[0-9]+$").all() and padded_widths.n_unique() == 1:
        return "number"
    return ""


def respelled(plain: pl.Series, rule: str) -> pl.Series:
    """Folded text, with one spelling for each value."""
    if rule == "truth":
        return _truths(plain).cast(pl.String).fill_null(plain)
    if rule == "number":
        return plain.str.replace(r"^\+?(-?)0*([0-9]+)(?:\.0+|(\.[0-9]*[1-9])0*)?$", "${1}${2}${3}")
    return plain


def _truths(plain: pl.Series) -> pl.Series:
    return plain.replace_strict(LOOSE_TRUTH, default=None, return_dtype=pl.Boolean)
