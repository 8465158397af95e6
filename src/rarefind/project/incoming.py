"""Files that come back: a filled-in sheet, older labels, or the output of `score`."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.errors import InputError
from rarefind.frames.convert import plain_name
from rarefind.frames.parsing import type_column
from rarefind.frames.spelling import AmbiguousCell, Spelling
from rarefind.frames.text import as_text, folded
from rarefind.learning.labels import name_key
from rarefind.project.rows import RowIndex
from rarefind.project.session import Answer, Project
from rarefind.project.sheets import sheet_name
from rarefind.project.store import Entry
from rarefind.reading.table import load_table
from rarefind.wording import counted

KEY_PATTERN = "^r[0-9a-f]{16}$"
_LINE = "\0line"  # a name that no file's column has


class Import(NamedTuple):
    n_labels: int
    n_changes: int
    notes: list[str]


def import_labels(project: Project, path: Path, column: str = "label") -> Import:
    """Save the labels in a file as one action, or none of them if any cannot be matched to a row."""
    sheet = _Sheet(project, path)
    if (cells := sheet.column(column)) is None:
        raise InputError(f'{path} has no column "{column}"; name the one that holds the labels with --column')
    labels = cells.str.strip_chars().fill_null("")
    gaps = [
        word for word in labels.filter(folded(labels).is_null()).unique().sort() if not project.history.find_class(word)
    ]
    if listed := ", ".join(f'"{word}"' for word in gaps if word):
        sheet.notes.append(f"took {listed} for no label")
    is_filled = ~labels.is_in(gaps)
    if not is_filled.any():
        raise InputError(f'the column "{column}" of {path} is empty; fill it in and save the file first')
    sheet.keep(is_filled)
    found, labels = sheet.match(), labels.filter(is_filled)
    notes = sheet.own_column("note")
    answers, orphans = [], []
    for place, label, note in zip(found, labels, [None] * len(labels) if notes is None else notes, strict=True):
        if isinstance(place, Entry):
            orphans.append(place._replace(label=label, note=note or None))
        else:
            answers.append(Answer(place, label, note or None))
    if not answers:
        raise InputError(
            f"no labelled row of {path} is in {project.name}; check that the file was made from this table"
        )
    answers = _one_for_each_key(sheet, answers, [line for line, place in enumerate(found) if isinstance(place, int)])
    earlier = [(project.answer_at(answer.row), answer.label or "") for answer in answers]
    if n_replaced := sum(bool(old and old.label and name_key(old.label) != name_key(new)) for old, new in earlier):
        sheet.notes.append(
            f"this replaces {counted(n_replaced, 'earlier label')}; `rarefind tell --undo` takes it back"
        )
    if orphans:
        sheet.notes.append(f"kept {counted(len(orphans), 'label')} whose rows are not in {project.name}")
    return Import(len(answers) + len(orphans), project.record(answers, orphans=orphans), sheet.notes)


def has_unsaved_labels(project: Project, path: Path) -> bool:
    """Whether this file is a filled-in sheet with a label for a row that the project has no answer for."""
    try:
        sheet = _Sheet(project, path)
    except InputError:
        return False
    if (keys := sheet.column("key")) is None or (labels := sheet.column("label")) is None:
        return False
    rows = project.index.find_keys(keys.filter(folded(labels).is_not_null()).to_list())
    return any(row is not None and project.answer_at(row) is None for row in rows)


def flagged_rows(project: Project, path: Path) -> np.ndarray:
    """The rows that `rarefind score` flagged as unknown, the most novel first."""
    sheet = _Sheet(project, path)
    if (flags := sheet.column("unknown")) is None:
        raise InputError(f'{path} has no column "unknown"; give the file that `rarefind score` wrote for this table')
    sheet.keep(folded(flags).is_in(["true", "1", "yes", "wahr", "vrai"]).fill_null(False))
    if not len(sheet.frame):
        raise InputError(f"no row of {path} is flagged as unknown; leave out --flagged")
    if (novelty := sheet.column("novelty")) is not None:
        order = novelty.str.replace(",", ".").cast(pl.Float64, strict=False).arg_sort(descending=True, nulls_last=True)
        sheet.frame = sheet.frame[order]
    if not (rows := [row for row in sheet.match() if isinstance(row, int)]):
        raise InputError(f"no flagged row of {path} is in {project.name}; name the table that was scored")
    return np.array(rows)


def _one_for_each_key(sheet: "_Sheet", answers: list[Answer], lines: list[int]) -> list[Answer]:
    chosen: dict[str, tuple[Answer, int]] = {}
    n_clashes = 0
    for key, answer, line in zip(sheet.index.keys([answer.row for answer in answers]), answers, lines, strict=True):
        first, first_line = chosen.setdefault(key, (answer, line))
        if first is answer or name_key(first.label or "") == name_key(answer.label or ""):
            continue
        if first.row == answer.row and not sheet.is_table_copy:
            raise InputError(
                f'{sheet.place(line)} gives row {answer.row + 1:,} the label "{answer.label}", and '
                f'{sheet.place(first_line)} gives it "{first.label}"; keep one. Nothing was saved'
            )
        n_clashes += 1
    if n_clashes:
        sheet.notes.append(
            f"identical rows share the first one's label, which leaves out {counted(n_clashes, 'label')}"
        )
    return [answer for answer, _ in chosen.values()]


class _Sheet:
    """A file whose lines stand for rows of the project's table. Its cells are read as written."""

    def __init__(self, project: Project, path: Path) -> None:
        self.project, self.index, self.path = project, project.index, path
        frame, self.notes = load_table(path, text=True)
        self.frame = frame.with_row_index(_LINE, 1)
        self._names = {plain_name(name): name for name in reversed(frame.columns)}
        reading = project.store.settings().get("reading", {})
        self._hint = Spelling("", reading.get("decimal", ""), reading.get("date_order", "").lower())
        self.is_table_copy = False

    def column(self, name: str) -> pl.Series | None:
        found = self._names.get(plain_name(name))
        return None if found is None else as_text(self.frame[found])

    def own_column(self, name: str) -> pl.Series | None:
        """A column of the sheet's own, as opposed to one of the table's that has the same name."""
        is_tables = name in map(plain_name, self.project.frame.columns) and self._keys() is None
        return None if is_tables else self.column(name)

    def keep(self, is_kept: pl.Series) -> None:
        self.frame = self.frame.filter(is_kept)

    def place(self, line: int) -> str:
        return f"row {self.frame[_LINE][line]:,} of {self.path}"

    def match(self) -> list[int | Entry]:
        """Each line's row: by key, else by all of its cells, else by id, else by number.

        A line with a key that the table lacks gives an entry, under which its label can be kept.
        """
        keys, id_column = self._keys(), self.index.id_column
        cells = [column for name in self.project.frame.columns if (column := self._table_column(name)) is not None]
        has_id = id_column in [column.name for column in cells]
        self.is_table_copy = keys is None and len(cells) == self.project.frame.width
        if keys is not None or self.is_table_copy:
            return self._by_key(RowIndex(pl.DataFrame([*map(self._typed, cells)]), id_column if has_id else None), keys)
        if has_id:
            ids = pl.DataFrame(cells)[id_column or ""].to_list()
            return self._complete(self.index.find_ids(ids), ids, f'is not in "{id_column}" exactly once')
        if (numbers := self.own_column("row")) is None:
            wanted = f'"key", "{id_column}" or "row"' if id_column else '"key" or "row"'
            raise InputError(f"{self.path} does not say which rows it means; give it a column {wanted}")
        self.notes.append(f"{self.path} has no keys, so its row numbers are taken to count from 1 in today's order")
        n_rows = len(self.project.frame)
        rows = [row if row is not None and 0 <= row < n_rows else None for row in _positions(numbers)]
        return self._complete(rows, numbers.to_list(), f"is not a row number from 1 to {n_rows:,}")

    def _keys(self) -> pl.Series | None:
        if (keys := self.column("key")) is None:
            return None
        keys = keys.str.strip_chars().str.to_lowercase()
        return keys if keys.str.contains(KEY_PATTERN).any() else None

    def _table_column(self, name: str) -> pl.Series | None:
        column = self.column(sheet_name(name, self.project.frame.columns))
        if column is None and self._keys() is None:
            column = self.column(name)
        return None if column is None else column.alias(name)

    def _typed(self, cells: pl.Series) -> pl.Series:
        """The cells read as the table's were, which gives them the same keys. Any that cannot be just match less."""
        if self.project.frame[cells.name].dtype == pl.String:
            return cells
        with suppress(AmbiguousCell):
            return type_column(cells, self._hint).values.alias(cells.name)
        return cells

    def _by_key(self, own: RowIndex, keys: pl.Series | None) -> list[int | Entry]:
        n_lines = len(self.frame)
        if keys is not None:
            rows: list[int | None] = [0 if is_key else None for is_key in keys.str.contains(KEY_PATTERN)]
            self._complete(rows, keys.to_list(), "is not a key as `rarefind next` wrote it")
        entries = own.identify(range(n_lines)) if own.frame.width else [Entry("")] * n_lines
        if keys is not None:
            numbers = self.column("row")
            hints = [None] * n_lines if numbers is None else _positions(numbers)
            entries = [
                entry._replace(key=key, row=None if hint is None or hint < 0 else hint + 1)
                for entry, key, hint in zip(entries, keys, hints, strict=True)
            ]
        rows = [None if place is None else place.row for place in self.index.locate(entries)]
        if keys is None:
            return self._complete(rows, None, f"has cells that no row of {self.project.name} has")
        return [entry if row is None else row for entry, row in zip(entries, rows, strict=True)]

    def _complete(self, rows: list[int | None], cells: list[str | None] | None, fault: str) -> list[int | Entry]:
        if None in rows:
            line, n_more = rows.index(None), rows.count(None) - 1
            value = "" if cells is None else f': "{cells[line] or ""}"'
            more = f" and {n_more:,} more like it" if n_more else ""
            raise InputError(f"{self.place(line)}{value} {fault}; correct or remove that row{more}. Nothing was saved")
        return [row for row in rows if row is not None]


def _positions(numbers: pl.Series) -> list[int | None]:
    """Row numbers from 1, with whatever thousands marks or zero decimals a spreadsheet gave them, as positions."""
    digits = numbers.str.strip_chars().str.replace(r"[.,]0{1,2}$", "").str.replace_all(r"[\s.,'’]([0-9]{3})", "${1}")
    return (digits.cast(pl.Int64, strict=False) - 1).to_list()
