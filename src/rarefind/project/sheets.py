"""Sheets that go out to a spreadsheet: questions to fill in, and the labels so far."""

import codecs
import io
from collections.abc import Sequence

import polars as pl

from rarefind.frames.convert import plain_name
from rarefind.frames.writing import write_csv
from rarefind.project.history import History
from rarefind.project.session import Project
from rarefind.project.store import Entry

OWN_COLUMNS = ("row", "key", "reason", "label", "note")


def question_sheet(project: Project, rows: Sequence[int]) -> pl.DataFrame:
    """`row`, `key`, the id, `reason`, the other cells, and an empty `label`."""
    cells, id_column = project.frame[list(rows)].get_columns(), project.index.id_column
    return pl.DataFrame(
        [
            pl.Series("row", [row + 1 for row in rows], pl.Int64),
            _text("key", project.index.keys(rows)),
            *(_apart(column, project) for column in cells if column.name == id_column),
            _text("reason", [project.discovery.explain(row).reason for row in rows]),
            *(_apart(column, project) for column in cells if column.name != id_column),
            _text("label", [None] * len(rows)),
        ]
    )


def label_sheet(project: Project, *, skipped: bool = False) -> pl.DataFrame:
    """One line an answer: the rows of the table in the order answered, then those that are gone."""
    rows, answers = list(project.answers), list(project.answers.values())
    found = zip(rows, answers, project.index.keys(rows), project.index.ids(rows), strict=True)
    lines = [
        (answer._replace(row=row + 1, key=key, id=id), "edited" if row in project.edited else "ok")
        for row, answer, key, id in found
    ]
    lines += [(answer._replace(row=None), "gone") for answer in project.orphans]
    return _answer_sheet(lines, project.index.id_column, skipped)


def unchecked_label_sheet(history: History, id_column: str | None, *, skipped: bool = False) -> pl.DataFrame:
    """The same without the table. `row` is where each row was when it was answered."""
    return _answer_sheet([(answer, "unchecked") for answer in history.answers.values()], id_column, skipped)


def labelled_table(project: Project) -> pl.DataFrame:
    """The whole table with a `label` column, which is empty where there is none. Identical rows share theirs."""
    labels = [answer.label for answer in project.answers.values()]
    keys = project.index.keys(list(project.answers))
    label_of = dict(zip(keys, labels, strict=True))
    column = project.index.all_keys.replace_strict(label_of, default=None, return_dtype=pl.String)
    row = pl.int_range(1, len(column) + 1, eager=True).alias("row")
    return pl.DataFrame([row, *(_apart(cells, project) for cells in project.frame), column.alias("label")])


def csv_bytes(sheet: pl.DataFrame, *, for_excel: bool = False) -> bytes:
    """Excel takes a file for UTF-8 only if it starts with a byte order mark, which plain ASCII can do without."""
    write_csv(sheet, buffer := io.BytesIO())
    content = buffer.getvalue()
    return codecs.BOM_UTF8 + content if for_excel and not content.isascii() else content


def sheet_name(column: str, taken: Sequence[str] = ()) -> str:
    """What a sheet calls a column of the table: its own name, unless one of the sheet's columns has that."""
    if plain_name(column) not in OWN_COLUMNS:
        return column
    while (column := f"{column} (table)") in taken:
        pass
    return column


def _answer_sheet(lines: list[tuple[Entry, str]], id_column: str | None, skipped: bool) -> pl.DataFrame:
    lines = [(answer, status) for answer, status in lines if skipped or answer.label is not None]
    names = {"key": "key"}
    if id_column:
        names["id"] = f"{id_column} (table)" if plain_name(id_column) in ("time", "status") else sheet_name(id_column)
    names |= {"label": "label", "note": "note", "time": "time"}
    return pl.DataFrame(
        [
            pl.Series("row", [answer.row for answer, _ in lines], pl.Int64),
            *(_text(name, [getattr(answer, field) for answer, _ in lines]) for field, name in names.items()),
            _text("status", [status for _, status in lines]),
        ]
    )


def _apart(column: pl.Series, project: Project) -> pl.Series:
    return column.alias(sheet_name(column.name, project.frame.columns))


def _text(name: str, cells: Sequence[str | None]) -> pl.Series:
    return pl.Series(name, cells, pl.String)
