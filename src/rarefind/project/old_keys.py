"""Find rows by the keys that release 0.1.0 gave them, in its projects, sheets and exports.

A key is made from typed cells, and that release typed some cells in another way than today's reader does. A key is
also a sum over the columns, so each reading that a column could have had shifts every row's sum by a known amount.
This module tries the combinations of those shifts, the fewest first. Keys have 64 bits, so none fits by chance.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.frames.formats import AmbiguousCell, Format
from rarefind.frames.keys import row_keys
from rarefind.frames.parsing import type_column

MOST_COMBINATIONS = 5_000  # every choice among a dozen readings
MOST_SUMS = 10**9  # rows times combinations; about ten seconds
FIRST_LOOK = 1_000  # rows that show whether a typed column has the keys of its text
WORKBOOK_DAY_ZERO = datetime(1899, 12, 31)

_ZONE = r"(?i)([0-9]:[0-9]{2}(?:[.,][0-9]+)?(?:\s?[ap]m)?)\s?(?:[a-z]{1,4})?(?:[-+][0-9]{2}:?(?:[0-9]{2})?)?$"
_CREDIT_OR_DEBIT = r"(?i)\s*[cd]r\.?$"


class Reading(NamedTuple):
    """A table as one set of options reads it."""

    typed: pl.DataFrame
    written: Callable[[], pl.DataFrame]  # the same rows and columns, as text where the file holds text
    hint: Format  # the user's decimal mark and date order


class _Shift(NamedTuple):
    """What another reading of some columns adds to each row's sum."""

    columns: frozenset[str]
    amounts: np.ndarray


def find_old_keys(reading: Reading, keys: Sequence[str], hints: Sequence[int | None]) -> list[int | None]:
    """The row of each key. Among several rows that fit, the hinted one; else the first, if they are all identical."""
    today = _sums(row_keys(reading.typed))
    wanted = _sums(pl.Series(keys, dtype=pl.String)).tolist()
    found: list[int | None] = [None] * len(keys)
    missing = set(range(len(keys)))
    n_tries = min(MOST_COMBINATIONS, MOST_SUMS // max(len(today), 1))
    for shifts in islice(_combinations(reading), n_tries):
        sums = today.copy()
        for shift in shifts:
            sums += shift.amounts
        sought = pl.Series([wanted[line] for line in missing], dtype=pl.UInt64)
        rows_with = defaultdict(list)
        for row in pl.Series(sums).is_in(sought.implode()).arg_true():
            rows_with[int(sums[row])].append(row)
        for line in [line for line in missing if wanted[line] in rows_with]:
            rows = rows_with[wanted[line]]
            if hints[line] in rows:
                found[line] = hints[line]
            elif (today[rows] == today[rows[0]]).all():
                found[line] = rows[0]
            missing.remove(line)
        if not missing:
            break
    return found


def _combinations(reading: Reading) -> Iterator[tuple[_Shift, ...]]:
    """The sets of shifts in which no column is read twice, the smallest first."""
    yield ()  # before the file is read again
    shifts = _shifts(reading)
    n_columns = len({name for shift in shifts for name in shift.columns})
    for size in range(1, n_columns + 1):
        for chosen in islice(combinations(shifts, size), MOST_COMBINATIONS):
            names = [name for shift in chosen for name in shift.columns]
            if len(names) == len(set(names)):
                yield chosen


def _shifts(reading: Reading) -> list[_Shift]:
    """Each other reading of each column. Before them, each reading of all the columns of one type at once."""
    alike = defaultdict(list)
    written = reading.written()
    if len(written) != len(reading.typed):  # a row of totals is known by its numbers
        written = reading.typed
    for column in reading.typed:
        for way, cells in _readings(column, written[column.name], reading.hint):
            if cells.dtype == column.dtype and cells.equals(column):
                continue
            amounts = _column_sums(cells.alias(column.name)) - _column_sums(column)
            if amounts.any():
                alike[way, str(column.dtype)].append(_Shift(frozenset([column.name]), amounts))
    together = []
    for shifts in alike.values():
        if len(shifts) > 1:
            names = frozenset(name for shift in shifts for name in shift.columns)
            together.append(_Shift(names, np.sum([shift.amounts for shift in shifts], axis=0)))
    return together + [shift for shifts in alike.values() for shift in shifts]


def _readings(column: pl.Series, written: pl.Series, hint: Format) -> Iterator[tuple[str, pl.Series]]:
    """The cells that the release could have read where today's reader gives `column`, each under a name."""
    if column.dtype == pl.Duration:
        yield "date in 1900", column.to_frame().select(WORKBOOK_DAY_ZERO + pl.first()).to_series()
    if written.dtype != pl.String:
        return
    if column.dtype.is_numeric() and not _differ_in_keys(column, written):
        return
    yield "text", written.str.replace_all(r"\r\n?", "\n")
    if column.dtype.is_temporal():
        yield from _typed("local clock", written.str.replace(_ZONE, "${1}"), hint._replace(kind="date"))
    if column.dtype.is_numeric() and written.str.contains(_CREDIT_OR_DEBIT).any():
        yield from _typed("unsigned", written.str.replace(_CREDIT_OR_DEBIT, ""), hint._replace(kind="number"))
    if column.dtype == pl.String:
        yield from _typed("typed", written, hint)
    elif not column.dtype.is_nested():
        yield "gap", _without_rare_spellings(column, written)


def _typed(way: str, text: pl.Series, hint: Format) -> Iterator[tuple[str, pl.Series]]:
    with suppress(AmbiguousCell):
        yield way, type_column(text, hint).values


def _differ_in_keys(numbers: pl.Series, written: pl.Series) -> bool:
    """Plain numbers have the same keys as their text, which spares most columns a second digest."""
    is_plain = written.cast(pl.Float64, strict=False).is_not_null() | written.is_null()
    if not is_plain.all():
        return True
    return bool((_column_sums(numbers.head(FIRST_LOOK)) != _column_sums(written.head(FIRST_LOOK))).any())


def _without_rare_spellings(column: pl.Series, written: pl.Series) -> pl.Series:
    """The release took a cell for a gap if it could not read it and could read most others."""
    forms = written.str.replace_all("[0-9]+", "0")
    is_rare = forms != forms.drop_nulls().mode().sort().first()
    return column.to_frame().select(pl.when(~is_rare.fill_null(False)).then(pl.first())).to_series()


def _column_sums(column: pl.Series) -> np.ndarray:
    return _sums(row_keys(column.to_frame()))


def _sums(keys: pl.Series) -> np.ndarray:
    """The sum over the columns that each key was made from: the inverse of `frames.mixing.mix`."""
    bits = keys.str.slice(1).str.to_integer(base=16, dtype=pl.UInt64).to_numpy(writable=True)
    for shift, factor in (31, 0x94D049BB133111EB), (27, 0xBF58476D1CE4E5B9), (30, 1):
        bits ^= (bits >> np.uint64(shift)) ^ (bits >> np.uint64(2 * shift))
        bits *= np.uint64(pow(factor, -1, 2**64))
    return bits
