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
ORANGE_TYPES = {"c", "continuous", "d", "discrete", "s", "string", "t", "time"}
ORANGE_ROLES = {"c", "class", "m", "meta", "w", "weight", "i", "ignore"}


def find_header(
    rows: list[list[str]], lines: list[int], header: int | None, notes: Notes, n_comments: int = 0
) -> tuple[list[str], int]:
    """The column names, and the number of rows before the data. `header` counts from 1, and 0 means none.

    The first `n_comments` rows are known to be above the table.
    """
    filled = [i for i, row in enumerate(rows) if count_filled(row)]
    if not filled:
        raise InputError("the file is empty")
    if header is None:
        start, is_names = _guess_header(rows[n_comments:], notes)
        start += n_comments
    elif header == 0:
        start = next(i for i in filled if i >= n_comments)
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
    return column_names(rows[start]), start + 1


def column_names(header: list[str]) -> list[str]:
    return unique_names(unguarded(pl.Series([" ".join(cell.split()) for cell in header], dtype=pl.String)))


def has_row_names(n_names: int, rows: list[list[str]]) -> bool:
    """Whether each row starts with a name of its own that has no heading, as R's `write.table` writes them."""
    if not rows or any(len(row) != n_names + 1 for row in rows) or not any(row[-1].strip() for row in rows):
        return False
    return len({row[0] for row in rows} - {""}) == len(rows)


def is_orange_header(rows: list[list[str]], width: int) -> bool:
    """Whether two rows below the names hold the columns' types and roles, as in Orange's .tab files."""
    if len(rows) < 2 or len(rows[0]) != width:
        return False
    types, roles = rows
    n_typed = sum(cell.strip() in ORANGE_TYPES for cell in types)
    if not n_typed or not all(cell.strip() in ORANGE_TYPES or " " in cell or not cell for cell in types):
        return False  # a discrete column may list its values
    words = " ".join(roles).split()
    has_gap = count_filled(roles) < width  # a row of data may be all "c" and "d", or all "m"
    return has_gap and n_typed > width / 4 and all(word in ORANGE_ROLES or "=" in word for word in words)


def _guess_header(rows: list[list[str]], notes: Notes) -> tuple[int, bool]:
    """The first row of the table, and whether it holds names."""
    start, later = _first_row(rows)
    is_below_summary = bool(later) and _is_summary(rows[start], [rows[i] for i in later])
    if is_below_summary:
        start, *later = later
    first = rows[start]
    data = [rows[i] for i in later]
    columns = [j for j in figure_columns(data) if j < len(first) and has_value(first[j])]
    if not columns or not all(is_figure(first[j]) for j in columns):
        return start, True
    below = [[row[j] for j in columns] for row in data if len(row) == len(first)]
    if _are_headings([first[j] for j in columns], below):
        notes.guesses.append(f"took {shown(first)} for the column names; {option('header', 0)} keeps it as data")
        return start, True
    above = rows[start - 1] if start and not is_below_summary else []
    if count_filled(above) and not above[0].startswith(("#", "sep=")):
        return start - 1, True
    notes.guesses.append(
        f"the first line looks like data, so the columns are x0, x1, ...; {option('header', 1)} makes it names"
    )
    return start, False


def _is_summary(row: list[str], data: list[list[str]]) -> bool:
    """Whether a row is a record of another kind, such as a statement's account: shorter, with figures elsewhere."""
    if len(data) < 2 or len(row) + 1 >= min(map(len, data)):
        return False
    own = {j for j, cell in enumerate(row) if is_figure(cell)}
    return bool(own - set(figure_columns(data)))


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
