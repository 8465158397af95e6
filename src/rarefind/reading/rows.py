"""Leave out the rows of a sheet that are not data.

An odd row is what the user is looking for, so looking odd is never enough. A row goes only if it is blank, repeats the
header, names units, is a remark, or holds the sums of other rows. Its line is always named.
"""

import re
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from rarefind.frames.gaps import SPACES
from rarefind.reading.notes import Notes, shown
from rarefind.reading.sheet import TOP_ROWS, Rows, cells_of, count_filled, figure_columns, has_value, is_figure
from rarefind.reading.totals import find_totals, possible_totals

FEW_ROWS = 20  # a chunk this short joins its neighbour, so that an end row has others to be compared with

_UNIT = re.compile(
    r"[\[(].*[\])]|.*[°%‰µμ²³Ω$€£¥].*|\w+(/[\w^-]+)+|(?i:in \w+|deg(rees?)? ?[cfk]?|y{2,4}\W.*|[dm]{2}\W.*|hh:.*)"
    r"|(?i:[nmcdhk]?(m|g|s|l|v|a|w|wh|j|n|t|k|hz|pa|bar|mol|cal|b|byte)[23]?)|EUR|USD|GBP|CHF|JPY|CNY|CAD|AUD|INR"
    r"|(?i:(unit|piece|pc|count|number|percent|year|yr|month|day|hour|hr|min|minute|sec|second|lb|mile|met(er|re))s?)"
    r"|(?i:ft|in|oz|psi|rpm|mph|ppm|ppb|db|mag|mas|arcsec|rad|gb|utc)"
)
_REMARK = re.compile(
    r"(?i)[#*©†(\[]|-{2,}|={2,}|[\d,.]+ (rows?|records?)\b|[^\W\d]+( [^\W\d]+)?: "
    r"|(source|notes?|quelle|generated|exported|printed|created|downloaded|copyright|confidential|end of|page \d)\b"
)


def data_rows(chunks: Iterator[Rows], read_again: Callable[[], Iterator[Rows]], notes: Notes) -> Iterator[Rows]:
    """The chunks without the rows that are not data.

    Few files have a row that may be a total, so the sums are left to a second pass, over `read_again()`.
    """
    totals = None
    dropped: list[int] = []
    for rows, is_first, is_last in _tidied(chunks, notes):
        if totals is None and len(possible_totals(rows.frame, is_first=is_first, is_last=is_last)):
            totals = find_totals(_tidied(read_again(), Notes()))
        if totals:
            positions = np.flatnonzero(np.isin(rows.lines, totals))
            dropped += rows.lines[positions].tolist()
            rows = rows.without(positions)
        if is_last:
            notes.lines_set_aside(dropped, "as totals: the numbers are sums or means of other rows")
        yield rows


def _tidied(chunks: Iterator[Rows], notes: Notes) -> Iterator[tuple[Rows, bool, bool]]:
    """Each chunk without what a look at one row can rule out, and whether it is the first and the last."""
    blank_lines: list[int] = []
    header_lines: list[int] = []
    held = None
    is_first = True
    for rows in chunks:
        blank, headers = blank_and_header_rows(rows.frame)
        blank_lines += rows.lines[blank].tolist()
        header_lines += rows.lines[headers].tolist()
        rows = rows.without(np.concatenate([blank, headers]))
        if held is None:
            held = rows
        elif min(len(held.lines), len(rows.lines)) <= FEW_ROWS:
            held = held.followed_by(rows)
        else:
            yield _without_units(held, notes) if is_first else held, is_first, False
            held = rows
            is_first = False
    assert held is not None
    if is_first:
        held = _without_units(held, notes)
    held = _without_remarks(held, notes)
    notes.lines_set_aside(blank_lines, "as blank")
    notes.lines_set_aside(header_lines, "as a repeat of the header")
    yield held, is_first, True


def blank_and_header_rows(chunk: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """One column usually rules out every row, and a typed one does so at no cost."""
    column = chunk.to_series(next((j for j, dtype in enumerate(chunk.dtypes) if dtype != pl.String), 0))
    names = ["" if name == f"column_{j}" else name for j, name in enumerate(chunk.columns, 1)]
    headers = pl.Series(dtype=pl.UInt32)
    if column.dtype == pl.String:
        blank = (column < "!").fill_null(True).arg_true()  # "!" sorts after spaces
        if names[0]:
            headers = (column == names[0]).arg_true()
        elif any(names):
            headers = blank
    elif column.has_nulls():
        blank = column.is_null().arg_true()
    else:
        return np.empty(0, int), np.empty(0, int)
    return _matching(chunk, blank, [""] * chunk.width), _matching(chunk, headers, names)


def _matching(chunk: pl.DataFrame, rows: pl.Series, cells: list[str]) -> np.ndarray:
    """Those of the rows that hold just these cells."""
    for j, cell in enumerate(cells):
        if rows.is_empty():
            break
        found = chunk.to_series(j).gather(rows)
        if cell or found.dtype == pl.String:
            rows = rows.filter(found.cast(pl.String).fill_null("").str.strip_chars(SPACES) == cell)
        else:
            rows = rows.filter(found.is_null())
    return rows.to_numpy()


def _without_units(rows: Rows, notes: Notes) -> Rows:
    while len(rows.lines) > 2:
        first, *below = cells_of(rows.frame.head(TOP_ROWS))
        if not _is_units(first, below):
            break
        notes.lines_set_aside([rows.lines[0]], f"as units: {shown(first)}")
        rows = rows.slice(1, len(rows.lines))
    return rows


def _is_units(row: list[str], below: list[list[str]]) -> bool:
    """Over the columns of numbers it has no number but words, half of them known units, and no row has its cells."""
    if any(cell == other[j] and has_value(cell) for other in below for j, cell in enumerate(row)):
        return False
    columns = figure_columns(below)
    words = [row[j] for j in columns if has_value(row[j])]
    if not words or any(map(is_figure, words)):
        return False
    has_name = any(has_value(cell) and not _UNIT.fullmatch(cell) for j, cell in enumerate(row) if j not in columns)
    if has_name and len(words) == 1:
        return False
    return sum(1 for word in words if _UNIT.fullmatch(word)) >= len(words) / 2


def _without_remarks(rows: Rows, notes: Notes) -> Rows:
    """Remarks fill the first cell alone. They follow a blank line, or start as remarks do."""
    tail = cells_of(rows.frame.tail(2 * TOP_ROWS))
    n_lone = 0
    while n_lone < min(TOP_ROWS, len(tail) - 2) and _is_lone(tail[-1 - n_lone]):
        n_lone += 1
    above = tail[: len(tail) - n_lone]
    if not n_lone or any(count_filled(row) < 2 for row in above):
        return rows
    if sum(1 for row in above if _REMARK.match(row[0])) > len(above) / 10:
        return rows  # then that is how this column's values start
    n_rows = len(rows.lines)
    for start in range(n_rows - n_lone, n_rows):
        row = tail[start - n_rows]
        n_lines_above = 1 + sum(cell.count("\n") for cell in tail[start - n_rows - 1])
        if _REMARK.match(row[0]) or rows.lines[start] - rows.lines[start - 1] > n_lines_above:
            notes.lines_set_aside(rows.lines[start:].tolist(), f"below the table, from {shown(row)}")
            return rows.slice(0, start)
    return rows


def _is_lone(row: list[str]) -> bool:
    return bool(row[0]) and count_filled(row) == 1 and not is_figure(row[0])
