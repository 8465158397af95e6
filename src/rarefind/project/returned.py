"""A file whose lines stand for rows of the project's table, and which rows those are."""

import json
from pathlib import Path

import polars as pl

from rarefind.errors import InputError, option
from rarefind.frames.convert import plain_name
from rarefind.frames.text import as_text
from rarefind.project.linkage import NO_ROW, Records, as_rows, link
from rarefind.project.offers import parsed_offer
from rarefind.project.row_index import as_json, find_ids, json_cells
from rarefind.project.sheets import EXPORT_COLUMNS, OWN_COLUMNS, exported_id_name, sheet_name
from rarefind.project.store import Entry, KeptRow
from rarefind.project.view import Orphan, ProjectView
from rarefind.reading.table import load_table

KEY_PATTERN = "^r[0-9a-f]{16}$"
TEXT_SAMPLE_BYTES = 4096  # workbooks, Parquet and UTF-16 all have a zero byte this early

Place = int | Orphan | None  # a row of the table, one that it lacks, or nothing but an id that it lacks


class ReturnedSheet:
    """Its cells are read as written.

    Attributes
    ----------
    frame : DataFrame
        The lines that have been kept.
    has_keys, is_table_copy : bool
        Whether it has rarefind's keys; and whether, without them, it has every column of the table.
    """

    def __init__(self, project: ProjectView, path: Path, encoding: str | None = None) -> None:
        self.project = project
        self.path = path
        self.frame, self.notes = load_table(path, text=True, encoding=encoding)
        self._lines = pl.int_range(1, len(self.frame) + 1, eager=True)
        self._names = {plain_name(name): name for name in reversed(self.frame.columns)}
        keys = self.keys()
        self.has_keys = keys is not None and keys.str.contains(KEY_PATTERN).any()
        self._table_names = self._find_table_columns()
        self.is_table_copy = not self.has_keys and len(self._table_names) == project.frame.width

    def column(self, name: str) -> pl.Series | None:
        found = self._names.get(plain_name(name))
        return None if found is None else as_text(self.frame[found])

    def keys(self) -> pl.Series | None:
        keys = self.column("key")
        return None if keys is None else keys.str.strip_chars().str.to_lowercase()

    def table_column_named(self, name: str) -> str | None:
        """The table's column that the file's column of this name may be a copy of."""
        wanted = self._names.get(plain_name(name))
        return next((column for column, here in self._table_names.items() if here == wanted), None)

    def other_columns(self) -> list[str]:
        """The columns that are neither rarefind's nor the table's."""
        own = {*OWN_COLUMNS, *EXPORT_COLUMNS} if self._is_export else set(OWN_COLUMNS)
        tables = set(self._table_names.values())
        return [name for name in self.frame.columns if plain_name(name) not in own and name not in tables]

    def keep(self, lines: pl.Series) -> None:
        """Keep the lines at these positions, in this order."""
        self.frame = self.frame[lines]
        self._lines = self._lines.gather(lines)

    def place(self, line: int) -> str:
        return f"row {self._lines[line]:,} of {self.path}"

    @property
    def is_by_id(self) -> bool:
        return not (self.has_keys or self.is_table_copy) and self.project.index.id_column in self._table_names

    def ids(self) -> list[str | None]:
        name = self._table_names.get(self.project.index.id_column or "")
        return [None] * len(self.frame) if name is None else self.frame[name].to_list()

    def authors(self) -> list[str | None]:
        """An export says who gave each label."""
        authors = self.column("author") if self._is_export else None
        return [None] * len(self.frame) if authors is None else authors.to_list()

    def second_opinions(self) -> list[dict[str, str | None]]:
        """And, by author, what the others said."""
        cells = self.column("second_opinions") if self._is_export else None
        return [{}] * len(self.frame) if cells is None else [_json_texts(cell) or {} for cell in cells]

    def match(self) -> list[Place]:
        """Each line's row: by key, else by all of its cells, else by id, else by number.

        A line with a key whose row the table lacks gives an orphan, under which its label can be kept. An id that the
        table lacks gives None.
        """
        if self.has_keys:
            return self._by_key()
        if self.is_table_copy:
            return self._by_cells()
        index = self.project.index
        if self.is_by_id:
            return self._by_id()
        numbers = self.column("row")
        if numbers is None or self.table_column_named("row"):
            wanted = f'"key", "{index.id_column}" or "row"' if index.id_column else '"key" or "row"'
            raise InputError(f"{self.path} does not say which rows it means; give it a column {wanted}")
        self.notes.append(f"{self.path} has no keys, so its row numbers are taken to count from 1 in today's order")
        n_rows = len(self.project.frame)
        rows = [row if row is not None and row < n_rows else None for row in self._positions("row")]
        return self._complete(rows, numbers.to_list(), f"is not a row number from 1 to {n_rows:,}")

    @property
    def _is_export(self) -> bool:
        return self.has_keys and "status" in self._names and "reason" not in self._names

    def _find_table_columns(self) -> dict[str, str]:
        """The file's name for each of the table's columns that it has."""
        id_column = self.project.index.id_column
        taken = set(self.project.frame.columns)
        spellings = {column: sheet_name(column, taken) for column in self.project.frame.columns}
        if self._is_export:
            spellings = {id_column: exported_id_name(id_column)} if id_column else {}
        found = {}
        for column, spelling in spellings.items():
            for name in [spelling] if self.has_keys else [spelling, column]:
                if name in self.frame or plain_name(name) in self._names:
                    found[column] = name if name in self.frame else self._names[plain_name(name)]
                    break
        return found

    def _by_id(self) -> list[Place]:
        index = self.project.index
        ids = self.ids()
        rows = index.find_ids(ids)
        if None in rows:
            firsts = find_ids(index.frame[index.id_column or ""].unique(), ids)
            is_repeated = [row is None and first is not None for row, first in zip(rows, firsts, strict=True)]
            unclear = [line for line, id in enumerate(ids) if not id or is_repeated[line]]
            self._refuse(unclear, ids, f'is not in "{index.id_column}" exactly once')
        return [*rows]

    def _by_cells(self) -> list[Place]:
        index = self.project.index
        cells = pl.DataFrame([self.frame[here].alias(column) for column, here in self._table_names.items()])
        hints = self._positions("row")
        if self.table_column_named("row") or "row" not in self._names:
            hints = (self._lines - 1).to_list()
        records = Records(cells, index.id_column, is_whole=True, rows=as_rows(hints))
        rows = [None if row == NO_ROW else row for row in link(index, records, self.project.hint).rows.tolist()]
        return self._complete(rows, None, f"has cells that no row of {self.project.name} has")

    def _by_key(self) -> list[Place]:
        keys = self.keys()
        assert keys is not None
        is_key = keys.str.contains(KEY_PATTERN).fill_null(False)
        self._refuse((~is_key).arg_true().to_list(), keys.to_list(), "is not a key as `rarefind next` wrote it")
        ids = self.ids()
        entries = []
        for key, row, old_row, id in zip(keys, self._positions("row"), self._positions("old_row"), ids, strict=True):
            position = old_row if row is None else row
            entries.append(Entry("", key=key, row=None if position is None else position + 1, id=id))
        kept_rows = {
            key: KeptRow(key, cells, self.project.index.id_column, int(self._has_every_column))
            for key, cells in zip(keys, self._cells(), strict=True)
        }
        kept_rows |= {key: kept for key, kept in self.project.store.kept_rows(keys.to_list()).items() if kept.cells}
        places = self.project.follower.locate(entries, kept_rows)
        elsewhere = self._keys_elsewhere(keys.to_list())
        return [
            Orphan(entry, kept_rows[key]) if place is None or key in elsewhere else place.row
            for key, entry, place in zip(keys, entries, places, strict=True)
        ]

    def _keys_elsewhere(self, keys: list[str]) -> set[str | None]:
        """Those that another batch answered or asked about. A row of this one with the same id is not theirs."""
        project = self.project
        if len(project.batches) == 1:
            return set()
        offers = project.store.offers()
        asked = [key for key in keys if key in offers and parsed_offer(offers[key])[1].batch != project.batch.number]
        lacking = {key for key, row in zip(asked, project.index.find_keys(asked), strict=True) if row is None}
        return lacking | {answer.key for answer in project.earlier_answers}

    @property
    def _has_every_column(self) -> bool:
        columns = self._whole_columns()
        return not self._is_export and len(columns) == self.project.frame.width and not self.other_columns()

    def _whole_columns(self) -> list[pl.Series]:
        """The file's copies of the table's columns, but for those that are ignored or were cut short."""
        ignored = self.project.index.ignored
        columns = [self.frame[here].alias(name) for name, here in self._table_names.items() if name not in ignored]
        return [column for column in columns if not as_text(column).str.ends_with("…").any()]

    def _cells(self) -> list[str | None]:
        """What each line shows of its row, as a project would keep it."""
        if self._is_export:
            cells = self.column("cells")
            return [None] * len(self.frame) if cells is None else [self._checked_cells(text) for text in cells]
        columns = self._whole_columns()
        return [*as_json(columns)] if columns else [None] * len(self.frame)

    def _checked_cells(self, text: str | None) -> str | None:
        cells = _json_texts(text)
        if cells is None:
            return None
        return json_cells({name: cell for name, cell in cells.items() if name not in self.project.index.ignored})

    def _positions(self, name: str) -> list[int | None]:
        """Row numbers from 1, with whatever thousands marks or zero decimals a spreadsheet gave them, as positions."""
        numbers = self.column(name)
        if numbers is None:
            return [None] * len(self.frame)
        digits = numbers.str.strip_chars().str.replace(r"[.,]0{1,2}$", "")
        digits = digits.str.replace_all(r"[\s.,'’]([0-9]{3})", "${1}")
        return [number - 1 if number and number > 0 else None for number in digits.cast(pl.Int64, strict=False)]

    def _complete(self, rows: list[int | None], cells: list[str | None] | None, fault: str) -> list[Place]:
        self._refuse([line for line, row in enumerate(rows) if row is None], cells, fault)
        return [*rows]

    def _refuse(self, lines: list[int], cells: list[str | None] | None, fault: str) -> None:
        """Raise an error about these lines, if there are any."""
        if not lines:
            return
        line, *others = lines
        value = "" if cells is None else f': "{cells[line] or ""}"'
        more = f" and {len(others):,} more like it" if others else ""
        raise InputError(f"{self.place(line)}{value} {fault}; correct or remove that row{more}. Nothing was saved")


def _json_texts(cell: str | None) -> dict[str, str | None] | None:
    """The cell as an object of texts and nulls; None if it is anything else."""
    try:
        found = json.loads(cell or "")
    except (ValueError, RecursionError):
        return None
    is_flat = isinstance(found, dict) and all(isinstance(value, str | None) for value in found.values())
    return found if is_flat else None


def read_filled_sheet(project: ProjectView, path: Path, column: str, encoding: str | None = None) -> ReturnedSheet:
    """A sheet with what was typed into it as it was typed, or else an error that asks for its encoding.

    Excel saves CSV in the computer's code page without saying which, and a few class names are too little to tell.
    """
    if encoding is not None or not _is_in_a_code_page(path):
        return ReturnedSheet(project, path, encoding)
    tables = project.store.settings().get("reading", {}).get("encoding")
    if tables and not tables.lower().startswith("utf"):
        return ReturnedSheet(project, path, tables)
    sheet = ReturnedSheet(project, path, "latin-1")  # which takes any bytes
    for name in (column, "note"):
        cells = sheet.column(name)
        if cells is not None and not all(map(_reads_alike, cells.drop_nulls().unique())):
            raise InputError(
                f'{path} is not UTF-8, and its column "{name}" reads differently in each code page; give the one it '
                f"was saved in, such as {option('encoding', 'cp1251')} (cp1252 in Western Europe, cp932 in Japan), "
                'or save it as "CSV UTF-8" or as a workbook. Nothing was saved'
            )
    return ReturnedSheet(project, path) if sheet.is_table_copy and _is_ascii(sheet, column) else sheet


def _is_ascii(sheet: ReturnedSheet, column: str) -> bool:
    cells = sheet.column(column)
    return cells is None or "".join(cells.drop_nulls().unique()).isascii()


def _is_in_a_code_page(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            if b"\0" in file.read(TEXT_SAMPLE_BYTES):
                return False
        with path.open(encoding="utf-8") as text:
            for _ in text:
                pass
    except UnicodeDecodeError:
        return True
    except OSError:  # the reader names the cause
        pass
    return False


def _reads_alike(cell: str) -> bool:
    """Whether each word is mostly ASCII, and the same in the Western and the Central European code page."""
    content = cell.encode("latin-1", "replace")
    is_latin = all(2 * sum(byte < 128 for byte in word) > len(word) for word in content.split())
    return is_latin and content.decode("cp1250", "replace") == content.decode("cp1252", "replace") == cell
