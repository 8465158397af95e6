"""The words that mean an empty cell."""

import math

import polars as pl

# Row keys depend on GAP_WORDS and SPACES, so a change to either would part stored answers from their rows.
GAP_WORDS = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n", "?"]
SPACES = " \t\n\r\xa0\u2009\u200b\u202f\u3000\ufeff\0\x1a"  # and the padding that old exports leave
# "none" and "-" can be real categories, so they are gaps only among numbers and dates.
NO_VALUE_WORDS = [*GAP_WORDS, "none", "nil", "missing", "unknown", "n.a.", "n.a", ".", "..", "-", "--", "---", "–", "—"]

PROBED_CELLS = 1_000  # enough to see repeats, and cheap beside any column that is worth the look
LONG_COLUMN = 20_000  # cells, from which on a search costs less than it saves
FEW_DISTINCT = 600  # of the probed cells; drawing from 1,000 equally frequent values shows about 630


def blanked(text: pl.Series, words: list[str]) -> pl.Series:
    """Stripped text, with null in place of any of `words` in any letter case."""
    distinct = distinct_if_few(text)
    most_bytes = max(map(len, words)) + 2  # a capital can take two bytes more than its small letter
    if len(distinct) <= PROBED_CELLS:  # Python looks at these in less time than the calls below take
        cells = set(distinct.to_list()) - {None}
        lowered = (cell.lower() for cell in cells if len(cell) <= most_bytes)
        if set(words).isdisjoint(lowered) and all(cell == cell.strip(SPACES) for cell in cells):
            return text
    stripped = _stripped(distinct)
    short = stripped.filter(stripped.str.len_bytes() <= most_bytes)
    gaps = short.filter(short.str.to_lowercase().is_in(words)).unique().to_list()
    if distinct is text:
        text = stripped
    elif not stripped.equals(distinct):
        text = text.str.strip_chars(SPACES)
    if not gaps:
        return text
    return without(text, text.is_in(gaps))


def _stripped(text: pl.Series) -> pl.Series:
    """A long column seldom has spaces at its cells' ends, and looking costs a third of stripping."""
    if len(text) > LONG_COLUMN:
        starts_plain = ((text >= "!") & (text < "\x7f")).all()
        if starts_plain and not text.str.contains("[^!-~]$").any():
            return text
    return text.str.strip_chars(SPACES)


def without(cells: pl.Series, unwanted: pl.Series) -> pl.Series:
    """The cells, with null wherever `unwanted` is true."""
    return cells.set(unwanted.fill_null(False), None)


def without_nan(numbers: pl.Series) -> pl.Series:
    """Floats with null for NaN. Most have none, and the sum shows that without waking polars' threads."""
    return numbers.fill_nan(None) if math.isnan(numbers.sum()) else numbers


def distinct_if_few(text: pl.Series) -> pl.Series:
    """The distinct cells where finding them is likely to save work, and otherwise the column itself."""
    if len(text) > PROBED_CELLS and text.head(PROBED_CELLS).n_unique() < FEW_DISTINCT:
        return text.unique()
    return text
