"""Find the table in a sheet made for people: its header, and the rows that are not data."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import polars as pl

from rarefind.errors import InputError
from rarefind.frames.convert import array_names, unique_names
from rarefind.frames.numbers import read_numbers
from rarefind.frames.spelling import NO_VALUE_WORDS, SPACES, Spelling
from rarefind.frames.writing import unguarded

TOP_ROWS = 60  # how far down a header is looked for, and how far up a footer
FEW_ROWS = 20  # a chunk this short joins its neighbour, so that an end row has others to be compared with
LOOKED_AT = 200  # columns that decide whether a row is a header, units or totals
LISTED_COLUMNS = 3  # in one note

_FIGURE = re.compile(r"[-+−(]?\s?[$€£¥]?\s?[.,]?\d[\d\s.,:/'’T+-]*([eE][-+]?\d+)?[)%€Z]?")
_TOTAL = re.compile(r"(?i)((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt\w*)\b[\w ]{0,12}:?")
_GROUP_TOTAL = r"(?i-u)\b(?:sub-?)?total\b|summe\b|ergebnis\b"
_STATISTIC = re.compile(r"(?i)(average|avg|mean|median|count|min|max|std|overall|all):?")


@dataclass
class Notes:
    """What a reader has to tell the user."""

    set_aside: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)
    columns_read_as: dict[str, list[str]] = field(default_factory=dict)  # one note for all columns read alike

    def take(self) -> list[str]:
        spellings = [f"{_listed(names)}: read {how}" for how, names in self.columns_read_as.items()]
        notes = self.set_aside + self.guesses + spellings
        self.set_aside, self.guesses, self.columns_read_as = [], [], {}
        return notes


def _listed(columns: list[str]) -> str:
    named = ", ".join(f'"{name}"' for name in columns[:LISTED_COLUMNS])
    more = f" and {len(columns) - LISTED_COLUMNS:,} more" if len(columns) > LISTED_COLUMNS else ""
    return f"{'column' if len(columns) == 1 else 'columns'} {named}{more}"


def _filled(row: list[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _is_figure(cell: str) -> bool:
    return bool(_FIGURE.fullmatch(cell.strip()))


def shown(row: list[str]) -> str:
    text = ", ".join(cell.strip() for cell in row if cell.strip())
    return f'"{text if len(text) <= 60 else text[:57] + "..."}"'


def _figure_columns(rows: list[list[str]]) -> list[int]:
    """The columns that hold mostly numbers or dates."""
    found = []
    for j in range(min(LOOKED_AT, max(map(len, rows), default=0))):
        cells = [row[j] for row in rows if j < len(row) and row[j].strip().lower() not in NO_VALUE_WORDS]
        if sum(map(_is_figure, cells)) > len(cells) / 2:
            found.append(j)
    return found


def find_header(rows: list[list[str]], header: int | None, notes: Notes) -> tuple[list[str], int]:
    """The column names, and the number of rows before the data. `header` counts from 1, and 0 means none."""
    if not any(map(_filled, rows)):
        raise InputError("the file is empty")
    if header is None:
        at, named = _guess_header(rows, notes)
    elif not 0 <= header <= len(rows) or (header and not _filled(rows[header - 1])):
        raise InputError(f"there are no column names on line {header}; give another --header, or 0 for none")
    else:
        at, named = (header - 1, True) if header else (next(i for i, row in enumerate(rows) if _filled(row)), False)
    if above := [row for row in rows[:at] if _filled(row)]:
        notes.set_aside.append(
            f"set aside {len(above)} line(s) above the table, from {shown(above[0])}; --header names another start"
        )
    if not named:
        return array_names(len(rows[at])), at
    return unique_names(unguarded(pl.Series([" ".join(cell.split()) for cell in rows[at]]))), at + 1


def _guess_header(rows: list[list[str]], notes: Notes) -> tuple[int, bool]:
    """The first row of the table, and whether it holds names."""
    body = [row for row in rows if _filled(row)]
    body = body[len(body) // 2 :]
    width = Counter(map(len, body)).most_common(1)[0][0]
    used = Counter(map(_filled, body)).most_common(1)[0][0]
    wide = [
        i
        for i, row in enumerate(rows)
        if _filled(row)
        and _filled(row) + (len(row) == width and not row[0]) > used / 2
        and (len(row) == width or not row[0].startswith("#"))
    ] or [rows.index(body[0])]
    at = wide[0]
    for below, after in pairwise(wide[1:]):  # names of groups, or details of an export, can fill half a row too
        is_names = _filled(rows[below]) > _filled(rows[at]) and not any(map(_is_figure, rows[below]))
        if is_names and (any(map(_is_figure, rows[after])) or not _filled(rows[below - 1])):
            at = below
        elif _filled(rows[below]) >= used:
            break
    for below in (i for i in wide[1:-1] if at < i < 10 and not _filled(rows[i - 1]) and rows[i] != rows[at]):
        is_names = not any(_is_figure(cell) or cell.lower() in NO_VALUE_WORDS for cell in rows[below])
        if is_names and _figure_columns(rows[below + 1 :]):
            at = below
    first, data = rows[at], [rows[i] for i in wide if i > at]
    columns = [j for j in _figure_columns(data) if j < len(first) and first[j].strip().lower() not in NO_VALUE_WORDS]
    if not columns or not all(_is_figure(first[j]) for j in columns):
        return at, True
    if _are_headings(
        [first[j] for j in columns], [[row[j] for j in columns] for row in data if len(row) == len(first)]
    ):
        notes.guesses.append(f"took {shown(first)} for the column names; --header 0 keeps it as data")
        return at, True
    if at and _filled(rows[at - 1]) and not rows[at - 1][0].startswith(("#", "sep=")):
        return at - 1, True
    notes.guesses.append("the first line looks like data, so the columns are x0, x1, ...; --header 1 makes it names")
    return at, False


def _are_headings(first: list[str], data: list[list[str]]) -> bool:
    """Whether numbers head columns, as positions, years and wavelengths do: they run one way, unlike the rows below."""

    def runs(row: list[str]) -> bool:
        keys = [[int(part) for part in re.findall(r"\d{1,18}", cell)] for cell in row]
        return all(a < b for a, b in pairwise(keys)) or all(a > b for a, b in pairwise(keys))

    if all(re.fullmatch(r"(19|20)\d\d", cell) for cell in first):
        return not all(len(cell) == 4 for row in data for cell in row)
    if first == [str(j) for j in range(len(first))]:
        return True
    return len(first) >= 5 and runs(first) and sum(map(runs, data)) <= len(data) / 10


def data_rows(chunks: Iterator[pl.DataFrame], notes: Notes) -> Iterator[pl.DataFrame]:
    """The chunks without blank rows, repeated headers, a row of units, totals and footers."""
    n_dropped: Counter[str] = Counter()
    held: pl.DataFrame | None = None
    is_first = True
    for chunk in chunks:
        blank, headers = _blank_and_header_rows(chunk)
        found = {"blank row(s)": blank, "row(s) that repeat the header": headers, "row(s) as totals": _totals(chunk)}
        if dropped := [row for rows in found.values() for row in rows]:
            n_dropped.update({what: len(rows) for what, rows in found.items()})
            chunk = chunk.filter(~pl.int_range(pl.len()).is_in(dropped))
        if held is not None and min(len(held), len(chunk)) > FEW_ROWS:
            yield _without_top(held, notes, whole=False) if is_first else held
            held, is_first = None, False
        held = chunk if held is None else pl.concat([held, chunk], how="vertical_relaxed")
    assert held is not None
    held = _without_bottom(held, notes, whole=is_first)
    notes.set_aside += [f"set aside {count:,} {what}" for what, count in n_dropped.items() if count]
    yield _without_top(held, notes, whole=True) if is_first else held


def _blank_and_header_rows(chunk: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """One column usually rules out every row, and a typed one does so at no cost."""
    column = chunk.to_series(next((j for j, dtype in enumerate(chunk.dtypes) if dtype != pl.String), 0))
    blank, headers = column.is_null().arg_true(), pl.Series(dtype=pl.UInt32)
    names = ["" if name == f"column_{j}" else name for j, name in enumerate(chunk.columns, 1)]
    if column.dtype == pl.String:
        blank = (column < "!").fill_null(True).arg_true()  # "!" sorts after spaces
        if any(names):
            headers = (column == names[0]).arg_true() if names[0] else blank
    return _matching(chunk, blank, [""] * chunk.width), _matching(chunk, headers, names)


def _matching(chunk: pl.DataFrame, rows: pl.Series, cells: list[str]) -> pl.Series:
    for j, cell in enumerate(cells):
        if rows.is_empty():
            break
        found = chunk.to_series(j).gather(rows)
        if cell or found.dtype == pl.String:
            rows = rows.filter(found.cast(pl.String).fill_null("").str.strip_chars(SPACES) == cell)
        else:
            rows = rows.filter(found.is_null())
    return rows


def _totals(chunk: pl.DataFrame) -> pl.Series:
    """Rows anywhere that start with "Subtotal", or with "East Total" and lack cells, and have no other words."""
    column = chunk.to_series(0)
    if column.dtype != pl.String or not column.str.join("\n").str.contains(_GROUP_TOTAL).any():  # one search is faster
        return pl.Series(dtype=pl.UInt32)
    is_named = column.str.contains(_GROUP_TOTAL).fill_null(False)
    near = _rows(chunk.filter(~is_named).head(TOP_ROWS))
    figures, rows = _figure_columns(near), is_named.arg_true()
    always_filled = [j for j, cells in enumerate(zip(*near, strict=True)) if sum(map(bool, cells)) > 0.9 * len(near)]
    is_total = [
        not any(cell for j, cell in enumerate(row) if j and j not in figures)
        and ("sub" in row[0].lower() or not all(row[j] for j in always_filled))
        for row in _rows(chunk[rows])
    ]
    return rows.filter(is_total) if figures and sum(is_total) > len(rows) / 2 else rows.clear()


def _rows(chunk: pl.DataFrame) -> list[list[str]]:
    return [[(cell or "").strip() for cell in row] for row in chunk[:, :LOOKED_AT].cast(pl.String).rows()]


def _without_top(chunk: pl.DataFrame, notes: Notes, *, whole: bool) -> pl.DataFrame:
    while len(chunk) > 2:
        row, *below = _rows(chunk.head(TOP_ROWS))
        if _is_units(row, below):
            notes.set_aside.append(f"set aside the row below the header as units: {shown(row)}")
        elif _is_summary(row, below, chunk[1:], whole=whole):
            notes.set_aside.append(f"set aside the first row as totals: {shown(row)}")
        else:
            break
        chunk = chunk[1:]
    return chunk


def _without_bottom(chunk: pl.DataFrame, notes: Notes, *, whole: bool) -> pl.DataFrame:
    for _ in range(min(TOP_ROWS, len(chunk) - 2)):
        *above, row = _rows(chunk.tail(2 * TOP_ROWS))
        above = above[: max(2, len(above) * 2 // 3)]  # those just above may be totals or notes too
        if _is_summary(row, above, chunk[:-1], whole=whole):
            notes.set_aside.append(f"set aside a row below the table as totals: {shown(row)}")
        elif _is_footer(row, above):
            notes.set_aside.append(f"set aside a line below the table: {shown(row)}")
        else:
            break
        chunk = chunk[:-1]
    return chunk


def _is_units(row: list[str], below: list[list[str]]) -> bool:
    """Words over the columns of numbers and no number. One word in an otherwise ordinary row is a stray."""
    columns = _figure_columns(below)
    words = [j for j in columns if row[j].lower() not in NO_VALUE_WORDS and all(row[j] != r[j] for r in below)]
    if not words or any(_is_figure(row[j]) for j in columns):
        return False
    ordinary = any(cell and any(cell == r[j] for r in below) for j, cell in enumerate(row))
    has_name = any(cell.lower() not in NO_VALUE_WORDS for j, cell in enumerate(row) if j not in columns)
    return not ordinary and (len(words) > 1 or not (has_name or re.search(r"\d\d|\d[.,]\d", row[words[0]])))


def _is_footer(row: list[str], above: list[list[str]]) -> bool:
    """A remark in the first cell and nothing else."""
    if not row[0] or _filled(row) > 1 or _is_figure(row[0]) or any(_filled(other) < 2 for other in above):
        return False

    def shape(cell: str) -> tuple[bool, ...]:
        return " " in cell, ":" in cell, cell[:1].isalpha(), cell[:1].isdigit()

    firsts = [other[0] for other in above]
    return shape(row[0]) not in map(shape, firsts) or len(row[0]) > 2 * max(map(len, firsts))


def _is_summary(row: list[str], near: list[list[str]], others: pl.DataFrame, *, whole: bool) -> bool:
    """Two of three signs: a word such as "Total", gaps where other rows have none, and numbers that are sums."""
    labels = [
        j
        for j, cell in enumerate(row)
        if (_TOTAL.fullmatch(cell) or _STATISTIC.fullmatch(cell)) and all(cell != other[j] for other in near)
    ]
    sparse = sum(not cell and all(other[j] for other in near) for j, cell in enumerate(row))
    columns = _figure_columns(near)
    if labels and not any(row[: labels[0]]):
        needed = 1 if _TOTAL.fullmatch(row[labels[0]]) else 2  # Max is also a name
        if sparse >= needed or labels[0] in columns:
            return True
    figures = [j for j in columns if _is_figure(row[j]) and not re.search(r"\d[-/:]\d", row[j])][:8]
    # With neither other sign, two columns must add up. Without the whole table, a total is at least this part's sum.
    n_sums = 0
    if figures and (labels or sparse or (whole and 5 < len(others) < 10_000)):
        for j in figures:
            cells = pl.concat([pl.Series([row[j]]), others.to_series(j).cast(pl.String).str.strip_chars().alias("")])
            values = read_numbers(cells, Spelling(), settle=False)[0].cast(pl.Float64)
            total, added = values[0], float(values[1:].sum())
            if total is not None and (values[1:] != 0).sum() >= 2 and not (values[1:] == total).any():
                n_sums += abs(total - added) <= 1e-3 * abs(added) or (not whole and total > added > 0)
            if not (n_sums or labels or sparse):
                break
    return n_sums >= (1 if labels else max(len(figures) / 2, 1 if sparse else 2))
