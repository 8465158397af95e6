"""Give a column of text its type. Files and users' frames both come through here."""

from contextlib import suppress
from typing import NamedTuple

import polars as pl

from rarefind.frames.dates import read_dates, read_durations, read_times
from rarefind.frames.names import CODE_NAME, DATE_NAME
from rarefind.frames.numbers import CODE, EXACT_INTEGERS, NUMBER_START, read_numbers, read_vectors
from rarefind.frames.spelling import GAP_WORDS, NO_VALUE_WORDS, UNKNOWN, AmbiguousCell, Spelling, blanked

FIRST_LOOK = 500  # cells that decide whether a type is worth trying on the whole column
STRAY_SHARE = 0.1
FEW_VALUES = 30  # a column with no more numbers than this, and with words that recur, holds codes

_IP_ADDRESS = r"^(?:(?:25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})(?:\.|$)){4}$"
_DAY_AND_MONTH = r"^[0-9]{1,2} ?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_SIGNS_OF_A_TYPE = (  # two quick searches that spare most columns of words the forms in `_likely_kind`
    r"(?i)\d|true|fals|wahr|vrai|faux",
    rf"{NUMBER_START}|\d[-/. ].*\d|:\d\d|\[|(?i:inf|true|fals|wahr|vrai|faux)",
)
_TRUTH = {"true": True, "wahr": True, "vrai": True, "false": False, "falsch": False, "faux": False}
_LOOSE_TRUTH = _TRUTH | dict.fromkeys(("yes", "y", "t", "1"), True) | dict.fromkeys(("no", "n", "f", "0"), False)


class Typed(NamedTuple):
    values: pl.Series
    spelling: Spelling
    strays: pl.Series  # the rows whose cells are neither of the column's type nor a word for a gap


def _read_booleans(text: pl.Series, hint: Spelling, *, settle: bool = True) -> tuple[pl.Series, Spelling]:
    words = _LOOSE_TRUTH if settle else _TRUTH
    truths = {cell: words[cell.lower()] for cell in text.drop_nulls().unique() if cell.lower() in words}
    values = text.is_in([cell for cell, truth in truths.items() if truth])
    return values.set(~text.is_in(list(truths)).fill_null(False), None), hint


_READERS = {
    "number": read_numbers,
    "date": read_dates,
    "time": read_times,
    "duration": read_durations,
    "boolean": _read_booleans,
    "vector": read_vectors,
}


def type_column(text: pl.Series, hint: Spelling = UNKNOWN) -> Typed:
    """The column's values in the type that nearly all its cells have, or in the hint's kind if it gives one."""
    kind = hint.kind or _likely_kind(text.drop_nulls().gather_every(text.count() // FIRST_LOOK + 1))
    if kind in ("date", "boolean"):  # most such columns need no cleaning, and a cell that does is not read
        with suppress(AmbiguousCell):
            if (typed := _read_as(text, hint._replace(kind=kind))).strays.is_empty():
                return typed
    if kind in _READERS:
        cells = blanked(text, NO_VALUE_WORDS)
        if hint.kind or not (kind == "number" and _are_codes(cells)):
            typed = _read_as(cells, hint._replace(kind=kind))
            if hint.kind or _are_strays(cells.gather(typed.strays), typed.values.drop_nulls()):
                return typed
    return Typed(text, Spelling("text"), pl.Series(dtype=pl.UInt32))


def _read_as(cells: pl.Series, hint: Spelling) -> Typed:
    values, spelling = _READERS[hint.kind](cells, hint)
    return Typed(values, spelling, (values.is_null() & cells.is_not_null()).arg_true())


def _likely_kind(sample: pl.Series) -> str:
    if not all(sample.str.contains(sign).any() for sign in _SIGNS_OF_A_TYPE):
        return ""
    sample = blanked(sample, NO_VALUE_WORDS).drop_nulls()
    worth_trying = {
        "date": r"\d[-/. ].*\d" + (r"|^\d{5}" if DATE_NAME.search(sample.name) else ""),
        "number": rf"{NUMBER_START}[^:]*$|(?i:inf)",
        "time": r"^\d+:\d\d",
        "duration": r"^[-'\d].*:\d\d",
        "boolean": r"(?i)^(?:true|fals|wahr|vrai|faux)",
        "vector": r"^\[",
    }
    best, most = "", len(sample) / 2
    fits = sample.to_frame().select(pl.first().str.contains(form).sum().alias(k) for k, form in worth_trying.items())
    for kind, n_fitting in fits.row(0, named=True).items():
        if n_fitting > most:
            values, _ = _READERS[kind](sample, Spelling(), settle=False)
            if values.count() > most and _are_strays(sample.filter(values.is_null()), values.drop_nulls(), slack=3):
                best, most = kind, values.count()
    return best


def _are_codes(cells: pl.Series) -> bool:
    """Whether these cells only look like numbers: ids, addresses, 4G, zeros in front, or more digits than fit."""
    if cells.str.contains(f"{_IP_ADDRESS}|{_DAY_AND_MONTH}").sum() > cells.count() / 2:
        return True
    if cells.str.contains(r"^[0-9]+\p{L}+$").all() and cells.n_unique() <= FEW_VALUES:
        return True
    if not cells.str.contains(r"^[0-9]+(?:\.0+)?$").all() and CODE_NAME.search(cells.name):
        return True
    suspects = cells.filter(cells.str.contains(CODE))
    lossy = suspects.str.starts_with("0") | suspects.cast(pl.Int64, strict=False).is_null()
    return lossy.any() and not cells.str.contains(r"[.,][0-9]").any()


def _are_strays(others: pl.Series, values: pl.Series, slack: int = 1) -> bool:
    """Whether the cells that are not of a type are slips, and not values of a column of codes."""
    if others.is_empty():
        return True
    n_words = others.n_unique()
    if values.dtype.is_numeric():
        is_code = others.str.contains(r"^\S*(?:\p{L}\S*\d|\d\S*\p{L})\S*$")
        if others.filter(is_code).n_unique() >= 3 or (values.abs() >= EXACT_INTEGERS).all():
            return False
    if values.n_unique() <= FEW_VALUES and len(others) > max(2, n_words):
        return False
    few = len(others) <= max(1, slack * STRAY_SHARE * (len(values) + len(others)))
    return len(values) > len(others) and (few or n_words <= 2)


def clean_text(text: pl.Series) -> pl.Series:
    """Text without spaces at its ends, and with null for a gap. Among two-letter codes, NA is a code."""
    cells = blanked(text, GAP_WORDS)
    if cells.null_count() > text.null_count() and cells.count() and cells.str.contains("^[A-Z]{2}$").all():
        return blanked(text, [word for word in GAP_WORDS if word != "na"])
    return cells
