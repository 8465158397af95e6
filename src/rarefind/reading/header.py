"""Find where the table starts in a sheet made for people, and the names of its columns."""

import re
from collections import Counter
from itertools import pairwise

import polars as pl

from rarefind.errors import InputError, option
from rarefind.frames.convert import array_names, unique_names
from rarefind.frames.writing import unguarded
from rarefind.reading.notes import Notes, shown
from rarefind.reading.sheet import count_filled, figure_columns, has_value, is_figure

DETAIL_ROWS = 10  # the details of an export end with a blank line, within this many
FEWEST_HEADINGS = 5  # five numbers are in order by chance once in 60 rows


def find_header(rows: list[list[str]], lines: list[int], header: int | None, notes: Notes) -> tuple[list[str], int]:
    """The column names, and the number of rows before the data. `header` counts from 1, and 0 means none."""
    filled = [i for i, row in enumerate(rows) if count_filled(row)]
    if not filled:
        raise InputError("the file is empty")
    if header is None:
        start, is_names = _guess_header(rows, notes)
    elif header == 0:
        start = filled[0]
        is_names = False
    elif header - 1 in filled:
        start = header - 1
        is_names = True
    else:
        raise InputError(
            f"there are no column names on line {header}; set {option('header')} to another line, or to 0 for none"
        )
    above = [lines[i] for i in filled if i < start]
    notes.lines_set_aside(above, f"above the table, from {shown(rows[filled[0]])}; {option('header')} sets its start")
    if not is_names:
        return array_names(len(rows[start])), start
    names = pl.Series([" ".join(cell.split()) for cell in rows[start]])
    return unique_names(unguarded(names)), start + 1


def _guess_header(rows: list[list[str]], notes: Notes) -> tuple[int, bool]:
    """The first row of the table, and whether it holds names."""
    start, later = _first_row(rows)
    first = rows[start]
    data = [rows[i] for i in later]
    columns = [j for j in figure_columns(data) if j < len(first) and has_value(first[j])]
    if not columns or not all(is_figure(first[j]) for j in columns):
        return start, True
    below = [[row[j] for j in columns] for row in data if len(row) == len(first)]
    if _are_headings([first[j] for j in columns], below):
        notes.guesses.append(f"took {shown(first)} for the column names; {option('header', 0)} keeps it as data")
        return start, True
    if start and count_filled(rows[start - 1]) and not rows[start - 1][0].startswith(("#", "sep=")):
        return start - 1, True
    notes.guesses.append(
        f"the first line looks like data, so the columns are x0, x1, ...; {option('header', 1)} makes it names"
    )
    return start, False


def _first_row(rows: list[list[str]]) -> tuple[int, list[int]]:
    """The position of the table's first row, and those of its later rows."""
    body = [row for row in rows if count_filled(row)]
    body = body[len(body) // 2 :]  # the lower half is surely below any title
    width = Counter(map(len, body)).most_common(1)[0][0]
    n_used = Counter(map(count_filled, body)).most_common(1)[0][0]
    wide = [i for i, row in enumerate(rows) if _is_wide(row, width, n_used)] or [rows.index(body[0])]
    start = wide[0]
    for below, after in pairwise(wide[1:]):  # names of groups, or details of an export, can fill half a row too
        is_names = count_filled(rows[below]) > count_filled(rows[start]) and not any(map(is_figure, rows[below]))
        if is_names and (any(map(is_figure, rows[after])) or not count_filled(rows[below - 1])):
            start = below
        elif count_filled(rows[below]) >= n_used:
            break
    for below in wide[1:-1]:
        if start < below < DETAIL_ROWS and not count_filled(rows[below - 1]) and rows[below] != rows[start]:
            is_names = all(has_value(cell) and not is_figure(cell) for cell in rows[below])
            if is_names and figure_columns(rows[below + 1 :]):
                start = below
    return start, [i for i in wide if i > start]


def _is_wide(row: list[str], width: int, n_used: int) -> bool:
    """Whether a row fills more than half as many cells as a row of data, and is no comment."""
    n_filled = count_filled(row)
    if not n_filled:
        return False
    if len(row) != width:
        return n_filled > n_used / 2 and not row[0].startswith("#")
    if not row[0]:  # an index has no name
        n_filled += 1
    return n_filled > n_used / 2


def _are_headings(first: list[str], data: list[list[str]]) -> bool:
    """Whether numbers head columns, as positions, years and wavelengths do: they run one way, unlike the rows below."""
    if all(re.fullmatch(r"(19|20)\d\d", cell) for cell in first):
        return not all(len(cell) == 4 for row in data for cell in row)
    if first == [str(j) for j in range(len(first))]:
        return True
    return len(first) >= FEWEST_HEADINGS and _is_sorted(first) and sum(map(_is_sorted, data)) <= len(data) / 10


def _is_sorted(row: list[str]) -> bool:
    keys = [[int(part) for part in re.findall(r"\d{1,18}", cell)] for cell in row]
    return all(a < b for a, b in pairwise(keys)) or all(a > b for a, b in pairwise(keys))
