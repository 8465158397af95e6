"""Find the rows of totals in a report, by adding up the other rows.

A word or a gap only makes a row a candidate: "Total Wine" is a shop, and a huge last row may be the very one to find.
"""

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.frames.numbers import plausible_numbers
from rarefind.reading.plain_cells import plain_floats
from rarefind.reading.sheet import TOP_ROWS, Rows, cells_of, figure_columns

TOLERANCE = 1e-3  # relative; a total is often rounded, as are the cells that it adds
LABEL_COLUMNS = 2  # where the name of a subtotal is looked for; a report groups by its first columns
END_ROWS = 5  # at the bottom, where a total needs no name and a mean may follow it
USUAL_ROWS = 20  # enough to show which columns hold figures, and which are seldom empty
SUMMED_COLUMNS = 16  # enough to rule out chance
MOST_GROUPS = 1_000  # earlier totals that a total may reach back to, beside the table's start
# Of its figures, in which a long table's total stands out at least. With signed numbers, an ordinary row does so in one
# of 16 columns in about one table of two, and each such row costs a second pass.
OUTSIZE_SHARE = 0.2
FEWEST_UNMARKED = 6  # rows to add up for a row with neither name nor gap; 1, 2, 3, 6 happens by chance

_TOTAL = r"(?:(?:grand|sub)[ -]?)?(?:totals?|totale|totaal|sum|summe|suma|somme|gesamt[a-z]*)"
_HAS_TOTAL = rf"\b{_TOTAL}\b|summe\b|ergebnis\b"
_STEM_OF_TOTAL = "(?i-u)tota|sum|somme|gesamt|ergebnis"  # a search for mere letters is ten times as fast
_NAMED_TOTAL = f"(?i-u){_HAS_TOTAL}"  # for polars, which is far faster with ASCII word boundaries
_BARE_TOTAL = re.compile(rf"(?i){_TOTAL}:?")
_DATE = re.compile(r"\d[-/:]\d")
_MEAN = re.compile(r"(?i)(average|avg|mean|overall|all):?")


class Suspect(NamedTuple):
    position: int
    name: str  # such as "Total"; empty if it has none
    has_gaps: bool  # where the rows near it have none


def possible_totals(chunk: pl.DataFrame, *, is_first: bool, is_last: bool) -> list[Suspect]:
    """The rows that are worth adding up for, in their order."""
    named = _named_rows(chunk)
    ends = set()
    if is_first:
        ends.add(0)
    if is_last:
        ends.update(range(max(0, len(chunk) - END_ROWS), len(chunk)))
    if len(chunk) < 3 or not (named or ends):
        return []
    positions = sorted(named | ends)
    usual = [i for i in range(min(len(chunk) - 1, USUAL_ROWS + len(named))) if i and i not in named][:USUAL_ROWS]
    near = cells_of(chunk[usual])
    columns = figure_columns(near)
    if not columns:
        return []
    seldom_empty = [j for j, cells in enumerate(zip(*near, strict=True)) if cells.count("") <= len(near) / 10]
    outsize = _outsize_rows(chunk, sorted(ends), _summed_columns(near, columns))
    found = []
    for position, row in zip(positions, cells_of(chunk[positions]), strict=True):
        name = next((cell for cell in row if re.search(_HAS_TOTAL, cell, re.IGNORECASE)), "")
        words = [cell for j, cell in enumerate(row) if cell and j not in columns and cell != name]
        if position in ends:
            name = name or next(filter(_MEAN.fullmatch, row), "")
        elif words and not _BARE_TOTAL.fullmatch(name) and len(words) >= len(row) - len(columns) - 1:
            continue  # an ordinary row, with all its words
        if name or position in outsize:
            found.append(Suspect(position, name, any(not row[j] for j in seldom_empty)))
    return found


def _named_rows(chunk: pl.DataFrame) -> set[int]:
    named: set[int] = set()
    for column in chunk[:, :LABEL_COLUMNS]:
        if column.dtype != pl.String:
            continue
        if column.str.join("\n").str.contains(_STEM_OF_TOTAL).any():  # one search is faster
            named.update(column.str.contains(_NAMED_TOTAL).arg_true())
        if not column.has_nulls():
            break  # a name stands in the first cell that is filled
    return named


def _outsize_rows(chunk: pl.DataFrame, ends: list[int], columns: list[int]) -> set[int]:
    """The end rows whose numbers are large enough to be sums, going by the rows beside them."""
    found: set[int] = set()
    if not ends or not columns:
        return found
    start = max(0, len(chunk) - TOP_ROWS)
    both = _numbers(pl.concat([chunk[:TOP_ROWS], chunk[start:]]), columns)
    top, bottom = np.split(np.nan_to_num(both, posinf=0, neginf=0), 2)
    for position in ends:
        if position == 0:
            row = top[0]
            near = top[1:]
        else:
            row = bottom[position - start]
            near = bottom[: position - start]
        if len(near) < 2:
            continue
        with np.errstate(over="ignore"):
            is_large = np.abs(row) >= (1 - TOLERANCE) * np.abs(near.sum(axis=0))
        is_too_small = ~is_large & (row != 0) & (near >= 0).all(axis=0)
        stands_out = is_large & (np.abs(row) > np.abs(near).max(axis=0)) & (np.count_nonzero(near, axis=0) > 1)
        n_needed = OUTSIZE_SHARE * np.count_nonzero(row) if len(chunk) > TOP_ROWS else 0
        if np.count_nonzero(stands_out) > n_needed and not is_too_small.any():
            found.add(position)
    return found


def _summed_columns(rows: list[list[str]], columns: list[int]) -> list[int]:
    """The first few columns of figures that are not dates or times."""
    numbers = [j for j in columns if not _DATE.search(rows[-1][j])]
    return numbers[:SUMMED_COLUMNS]


def _numbers(chunk: pl.DataFrame, columns: list[int]) -> np.ndarray:
    """These columns as a matrix, with NaN for what is no number."""
    cells = [chunk.to_series(j) for j in columns]
    plain = plain_floats([column for column in cells if column.dtype == pl.String])
    values = []
    for column in cells:
        if column.name in plain:
            column = plain[column.name]
        elif column.dtype == pl.String:
            column = plausible_numbers(column.str.strip_chars())
        values.append(column.cast(pl.Float64).to_numpy())
    return np.column_stack(values)


def find_totals(chunks: Iterator[tuple[Rows, bool, bool]]) -> list[int]:
    """The lines of the totals. One adds the rows since the start or since an earlier total, or all rows below it."""
    ledger = None
    for rows, is_first, is_last in chunks:
        if ledger is None:
            top = cells_of(rows.frame.head(TOP_ROWS))
            columns = _summed_columns(top, figure_columns(top))
            if not columns:
                return []
            ledger = Ledger(len(columns))
        candidates = possible_totals(rows.frame, is_first=is_first, is_last=is_last)
        with np.errstate(all="ignore"):  # an infinite sum matches nothing
            ledger.enter(_numbers(rows.frame, columns), rows.lines, candidates)
            if is_last:
                ledger.check_first_row()
    return ledger.lines if ledger else []


class Ledger:
    """Running sums of the rows that are data. The sum of a run of rows is the difference of two of them."""

    def __init__(self, n_columns: int) -> None:
        self.lines: list[int] = []  # of the totals found
        self._sums = np.zeros((2, n_columns))  # for each column its total, and how many numbers went into that
        self._starts: list[np.ndarray] = [self._sums.copy()]  # the sums where the data may start
        self._groups: deque[np.ndarray] = deque(maxlen=MOST_GROUPS)  # and at each total
        self._first_row: tuple[Suspect, np.ndarray, int] | None = None
        self._n_rows = 0

    def enter(self, values: np.ndarray, lines: np.ndarray, candidates: list[Suspect]) -> None:
        done = 0
        for candidate in candidates:
            self._add(values[done : candidate.position])
            done = candidate.position + 1
            row = values[candidate.position]
            line = int(lines[candidate.position])
            if not self._n_rows:
                self._first_row = (candidate, row, line)
                self._add(row[np.newaxis])
                self._starts.append(self._sums.copy())
            elif _adds_up(candidate, row, self._sums - np.array([*self._starts, *self._groups])):
                self.lines.append(line)
                self._groups.append(self._sums.copy())
            else:
                self._add(row[np.newaxis])
        self._add(values[done:])

    def check_first_row(self) -> None:
        if self._first_row:
            candidate, row, line = self._first_row
            if _adds_up(candidate, row, self._sums - np.array(self._starts[1:])):
                self.lines.append(line)

    def _add(self, values: np.ndarray) -> None:
        self._sums[0] += np.nansum(values, axis=0)
        self._sums[1] += np.count_nonzero(~np.isnan(values), axis=0)
        self._n_rows += len(values)


def _adds_up(candidate: Suspect, row: np.ndarray, runs: np.ndarray) -> bool:
    """Whether the row sums up one of the runs of rows, each given as its totals and counts by column."""
    is_figure = np.isfinite(row) & (row != 0)
    n_figures = np.count_nonzero(is_figure)
    if not n_figures:
        return False
    figures = row[is_figure]
    totals = runs[:, 0, is_figure]
    counts = runs[:, 1, is_figure]
    is_sum = np.isclose(totals, figures, rtol=TOLERANCE, atol=0)
    is_mean = np.isclose(totals / counts, figures, rtol=TOLERANCE, atol=0)
    n_rows = counts.max(axis=1)
    if _MEAN.fullmatch(candidate.name):
        return bool(((is_sum | is_mean).all(axis=1) & (n_rows > 1)).any())
    if not candidate.name:
        if candidate.has_gaps:
            return bool((is_sum.all(axis=1) & (n_rows > 2)).any())
        return bool(n_figures > 1 and (is_sum.all(axis=1) & (n_rows >= FEWEST_UNMARKED)).any())
    n_matches = np.count_nonzero(is_sum | is_mean, axis=1)
    if candidate.has_gaps and _BARE_TOTAL.fullmatch(candidate.name):
        is_enough = n_matches >= n_figures / 2  # the others may be ratios
    else:
        is_enough = n_matches > n_figures / 2
    is_total = is_enough & is_sum.any(axis=1) & (n_rows > 1)
    if candidate.has_gaps or candidate.name.lower().startswith("sub"):
        is_total |= is_sum.all(axis=1)  # a group may have one row
    return bool(is_total.any())
