"""Give a column of text its type. Files and users' frames both come through here.

A sample of the cells suggests a kind, the whole column is read as that kind, and the result stands if the cells that
are left unparsed look like slips and not like codes.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from rarefind.frames.clocks import read_durations, read_times
from rarefind.frames.dates import plausible_dates, read_dates, read_each_date
from rarefind.frames.formats import UNKNOWN, AmbiguousCell, Format, Typed
from rarefind.frames.gaps import GAP_WORDS, NO_VALUE_WORDS, blanked, without
from rarefind.frames.name_patterns import CODE_NAME, DATE_NAME
from rarefind.frames.numbers import (
    CODE,
    EXACT_INTEGERS,
    NUMBER_START,
    plausible_numbers,
    read_each_number,
    read_numbers,
    read_vectors,
)
from rarefind.frames.zones import usual_zone

SAMPLE_CELLS = 500  # these show a share of the column to within about five points
UNPARSED_SHARE = 0.1  # slips are rarer than this
SAMPLE_UNPARSED_SHARE = 0.3  # a sample only rules a kind out, so it errs towards trying
FEW_VALUES = 30  # a column with no more numbers than this, and with words that recur, holds codes
MOST_PLACEHOLDERS = 2  # different words that may stand for a value any number of times: "<LOD", "Pending"
LEAST_CODES = 3  # different cells such as C5001 that make a column of numbers one of codes

_IP_ADDRESS = r"^(?:(?:25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})(?:\.|$)){4}$"
_DAY_AND_MONTH = r"^[0-9]{1,2} ?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_TRUTH_START = r"(?i:true|fals|wahr|vrai|faux)"
_DATE_LIKE = r"\d,?[-/. 年년].*\d|^\d\d?[A-Za-z]{3}\d\d|^\d{8}[T_]"
_SIGNS_OF_A_TYPE = (  # two quick searches that spare most columns of words a search for each kind
    rf"\d|{_TRUTH_START}",
    rf"{NUMBER_START}|{_DATE_LIKE}|:\d\d|\[|(?i:inf)|{_TRUTH_START}",
)
_TRUTH = {"true": True, "wahr": True, "vrai": True, "false": False, "falsch": False, "faux": False}
LOOSE_TRUTH = _TRUTH | dict.fromkeys(("yes", "y", "t", "1"), True) | dict.fromkeys(("no", "n", "f", "0"), False)


def _truths(text: pl.Series, words: dict[str, bool]) -> pl.Series:
    truths = {cell: words[cell.lower()] for cell in text.drop_nulls().unique() if cell.lower() in words}
    values = text.is_in([cell for cell, truth in truths.items() if truth])
    return without(values, ~text.is_in(list(truths)))


def _read_booleans(text: pl.Series, hint: Format) -> Typed:
    return Typed(text, _truths(text, LOOSE_TRUTH), hint)


class _Parser(NamedTuple):
    looks: str  # a pattern that is quick to search for, and that every cell of the kind has
    read: Callable[[pl.Series, Format], Typed]
    attempt: Callable[[pl.Series, Format], pl.Series] | None = None  # for a sample, if `read` is too strict or too lax
    read_each: Callable[[pl.Series, Format], Typed] | None = None  # if in `read` one cell has a say on another


_PARSERS = {  # the earlier one wins a tie
    "date": _Parser(_DATE_LIKE, read_dates, plausible_dates, read_each_date),
    "number": _Parser(rf"{NUMBER_START}[^:]*$|(?i:inf)", read_numbers, plausible_numbers, read_each_number),
    "time": _Parser(r"^\d+:\d\d", read_times),
    "duration": _Parser(r"^[-'\d].*:\d\d", read_durations),
    "boolean": _Parser(f"^{_TRUTH_START}", _read_booleans, lambda text, _: _truths(text, _TRUTH)),
    "vector": _Parser(r"^[\[({]", read_vectors),
}


def type_column(text: pl.Series, hint: Format = UNKNOWN) -> Typed:
    """The column's values in the type that nearly all its cells have, or in the hint's kind if it gives one.

    Examples
    --------
    >>> typed = type_column(pl.Series(["1.234,5 kg", "12 kg", "n/a", "heavy"]))
    >>> typed.values.to_list(), typed.format.decimal, typed.unparsed.to_list()
    ([1234.5, 12.0, None, None], ',', [3])
    """
    kind = hint.kind or _likely_kind(text, hint)
    if kind in ("date", "boolean"):  # most such columns need no cleaning, and a cell that does is not read
        with suppress(AmbiguousCell):
            typed = _read_as(kind, text, hint)
            if typed.unparsed.is_empty():
                return typed
    if kind in _PARSERS:
        cells = blanked(text, NO_VALUE_WORDS)
        if hint.kind:
            return _read_as(kind, cells, hint)
        if kind != "number" or not _are_codes(cells):
            typed = _read_as(kind, cells, hint)
            if _are_slips(cells, typed.values, UNPARSED_SHARE, hint):
                return typed
    return Typed(text, text, Format("text"))


def type_each(text: pl.Series, hint: Format) -> Typed:
    """Each cell's value in the hint's kind, whatever the other cells hold. One that needs them is left unparsed.

    Examples
    --------
    >>> type_each(pl.Series(["13/02/2024", "01/02/2024"]), Format("date")).unparsed.to_list()
    [1]
    """
    hint = hint._replace(learned=True, format1=False)
    return _read_as(hint.kind, blanked(text, NO_VALUE_WORDS), hint, each=True)


def _read_as(kind: str, cells: pl.Series, hint: Format, *, each: bool = False) -> Typed:
    parser = _PARSERS[kind]
    read = parser.read_each if each and parser.read_each else parser.read
    typed = read(cells, hint._replace(kind=kind))
    if kind == "number" and hint.learned and len(typed.unparsed):  # a flag that was 0 and 1 may come back as words
        return replace(typed, values=typed.values.fill_null(_truths(cells, LOOSE_TRUTH).cast(typed.values.dtype)))
    if typed.utc_offsets is not None and not hint.zone:
        return replace(typed, format=typed.format._replace(zone=usual_zone(typed.values, typed.utc_offsets)))
    return typed


def _likely_kind(text: pl.Series, hint: Format) -> str:
    """The kind that reads most cells of a sample, or "" if none reads enough."""
    sample = text.drop_nulls().gather_every(text.count() // SAMPLE_CELLS + 1)
    if not all(sample.str.contains(sign).any() for sign in _SIGNS_OF_A_TYPE):
        return ""
    sample = blanked(sample, NO_VALUE_WORDS).drop_nulls()
    looks = {kind: parser.looks for kind, parser in _PARSERS.items()}
    if hint.format1:
        looks["date"] = r"\d[-/. ].*\d"
    if DATE_NAME.search(sample.name) or (not hint.format1 and sample.str.contains(r"\d[-/.]\w+[-/.]\d").any()):
        looks["date"] += r"|^\d{5}"  # a spreadsheet's day numbers
    searches = [pl.first().str.contains(pattern).sum().alias(kind) for kind, pattern in looks.items()]
    n_alike = sample.to_frame().select(searches).row(0, named=True)
    best = ""
    most = 0.0
    for kind, parser in _PARSERS.items():
        to_beat = max(most, len(sample) / 2)
        if kind == "date" and not hint.format1:
            to_beat = len(sample) * UNPARSED_SHARE  # most dates may be still to come
        if n_alike[kind] <= to_beat:
            continue
        bare_hint = Format(format1=hint.format1)
        values = parser.attempt(sample, bare_hint) if parser.attempt else parser.read(sample, bare_hint).values
        if values.count() > to_beat and _are_slips(sample, values, SAMPLE_UNPARSED_SHARE, hint):
            best = kind
            most = values.count()
    return best


def _are_codes(cells: pl.Series) -> bool:
    """Whether these cells only look like numbers: ids, addresses, 4G, zeros in front, or more digits than fit."""
    if cells.str.contains(f"{_IP_ADDRESS}|{_DAY_AND_MONTH}").sum() > cells.count() / 2:
        return True
    if cells.str.contains(r"^[0-9]+\p{L}+$").all() and cells.n_unique() <= FEW_VALUES:
        return True
    if CODE_NAME.search(cells.name) and not cells.str.contains(r"^[0-9]+(?:\.0+)?$").all():
        return True
    suspects = cells.filter(cells.str.contains(CODE))
    is_lossy = suspects.str.starts_with("0") | suspects.cast(pl.Int64, strict=False).is_null()
    return is_lossy.any() and not cells.str.contains(r"[.,][0-9]").any()


def _are_slips(cells: pl.Series, values: pl.Series, share: float, hint: Format) -> bool:
    """Whether the cells that have no value are slips and placeholders, and not values of a column of codes."""
    if values.null_count() == cells.null_count():
        return True
    unparsed = cells.filter(values.is_null()).drop_nulls()
    values = values.drop_nulls()
    n_words = unparsed.n_unique()
    if values.dtype == pl.Datetime and not hint.format1:  # nobody writes codes as dates
        if n_words <= MOST_PLACEHOLDERS and not unparsed.str.contains(r"\d").any():
            return len(values) > 0
    elif values.n_unique() <= FEW_VALUES and len(unparsed) > max(MOST_PLACEHOLDERS, n_words):
        return False
    if values.dtype.is_numeric():
        is_code = unparsed.str.contains(r"^\S*(?:\p{L}\S*\d|\d\S*\p{L})\S*$")
        if unparsed.filter(is_code).n_unique() >= LEAST_CODES or (values.abs() >= EXACT_INTEGERS).all():
            return False
    are_few = len(unparsed) <= max(1, share * cells.count())
    return len(values) > len(unparsed) and (are_few or n_words <= MOST_PLACEHOLDERS)


def clean_text(text: pl.Series) -> pl.Series:
    """Text without spaces at its ends, and with null for a gap. Among two-letter codes, NA is a code."""
    cells = blanked(text, GAP_WORDS)
    has_gap_words = cells.null_count() > text.null_count()
    if has_gap_words and cells.count() and cells.str.contains("^[A-Z]{2}$").all():
        return blanked(text, [word for word in GAP_WORDS if word != "na"])
    return cells
