"""Sheets that go out to a spreadsheet: questions to fill in, and the labels so far."""

import codecs
import io
import json
from collections.abc import Container, Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import polars as pl

from rarefind.frames.convert import plain_name
from rarefind.frames.keys import as_digests
from rarefind.frames.text import as_text
from rarefind.frames.writing import write_csv
from rarefind.project.cells import written_cells
from rarefind.project.history import History
from rarefind.project.row_index import json_cells
from rarefind.project.store import Entry, KeptRow, Store
from rarefind.project.view import ProjectView
from rarefind.wording import shortened

OWN_COLUMNS = ("row", "key", "reason", "label", "note")
EXPORT_COLUMNS = ("time", "status", "old_row", "cells", "batch", "author", "second_opinions")  # beside those
MOST_COLUMNS = 200  # of the table's; more than anyone scrolls through, and far below Excel's 16,384
CELL_CHARACTERS = 16_000  # Excel's limit is 32,767 UTF-16 units, and a character can take two
LIST_CHARACTERS = 200  # nobody reads more of an embedding


class _Line(NamedTuple):
    answer: Entry
    status: str
    opinions: str | None
    old_row: int | None = None
    cells: str | None = None


def question_sheet(project: ProjectView, rows: Sequence[int]) -> pl.DataFrame:
    """`row`, `key`, the id, `reason`, the other cells, and an empty `label`. It is cut to a readable size."""
    explanations = [project.discovery.explain(row) for row in rows]
    id_column = project.index.id_column
    shown = set(_shown_columns(project, [[finding.column for finding in one.columns] for one in explanations]))
    cells = [written_cells(project, name, rows) for name in project.frame.columns if name in shown or name == id_column]
    taken = set(project.frame.columns)
    return pl.DataFrame(
        [
            pl.Series("row", [row + 1 for row in rows], pl.Int64),
            _text("key", project.index.keys(rows)),
            *(_readable(_apart(column, taken)) for column in cells if column.name == id_column),
            _readable(_text("reason", [explanation.reason for explanation in explanations])),
            *(_readable(_apart(column, taken)) for column in cells if column.name in shown),
            _text("label", [None] * len(rows)),
        ]
    )


def label_sheet(project: ProjectView, *, skipped: bool = False) -> pl.DataFrame:
    """One line an answer: the rows of the table in the order answered, then those that are not in it."""
    rows = list(project.answers)
    lines = []
    for row, key, id in zip(rows, project.index.keys(rows), project.index.ids(rows), strict=True):
        opinions = _opinions(project.history, project.answers[row])
        answer = project.answers[row]._replace(row=row + 1, key=key, id=id, batch=project.batch.number)
        lines.append(_Line(answer, "edited" if row in project.edited else "ok", opinions))
    for status, answers in ("gone", project.orphans), ("other batch", project.earlier_answers):
        kept_rows = project.store.kept_rows([answer.key or "" for answer in answers])
        for answer in answers:  # its number is now another row's, so it stays out of `row`
            opinions = _opinions(project.history, answer)
            lines.append(_Line(answer._replace(row=None), status, opinions, answer.row, _kept_cells(answer, kept_rows)))
    return _answer_sheet(lines, project.index.id_column, skipped)


def unchecked_export(store: Store, *, skipped: bool = False) -> pl.DataFrame:
    """The same without the table. `row` is where each row was when it was answered."""
    kept_rows = store.kept_rows()
    history = History(store.entries())
    lines = [
        _Line(answer, "unchecked", _opinions(history, answer), answer.row, _kept_cells(answer, kept_rows))
        for answer in history.answers.values()
    ]
    return _answer_sheet(lines, store.settings().get("id_column"), skipped)


def labelled_table(project: ProjectView) -> pl.DataFrame:
    """The whole table with a `label` column, which is empty where there is none. Identical rows share theirs."""
    labels = [answer.label for answer in project.answers.values()]
    keys = project.index.keys(list(project.answers))
    label_of = dict(zip(as_digests(keys), labels, strict=True))
    digests = pl.Series(list(label_of), dtype=pl.UInt64)
    column = project.index.digests.replace_strict(digests, [*label_of.values()], default=None, return_dtype=pl.String)
    row = pl.int_range(1, len(column) + 1, eager=True).alias("row")
    taken = set(project.frame.columns)
    cells = [_apart(written_cells(project, name), taken) for name in project.frame.columns]
    return pl.DataFrame([row, *cells, column.alias("label")])


def csv_bytes(sheet: pl.DataFrame, *, for_excel: bool = False) -> bytes:
    """Only with a byte order mark does Excel take a file for UTF-8, and save what is typed into it as UTF-8."""
    buffer = io.BytesIO()
    if for_excel:
        buffer.write(codecs.BOM_UTF8)
    write_csv(sheet, buffer)
    return buffer.getvalue()


def sheet_name(column: str, taken: Container[str] = ()) -> str:
    """What a sheet calls a column of the table: its own name, unless one of the sheet's columns has that."""
    if plain_name(column) not in OWN_COLUMNS:
        return column
    column = f"{column} (table)"
    while column in taken:
        column = f"{column} (table)"
    return column


def exported_id_name(id_column: str) -> str:
    if plain_name(id_column) in EXPORT_COLUMNS:
        return f"{id_column} (table)"
    return sheet_name(id_column)


def _shown_columns(project: ProjectView, rankings: list[list[str]]) -> list[str]:
    """The columns but for the id. Of too many, each row's most telling one, then each row's second, and so on."""
    by_rank = chain.from_iterable(zip_longest(*(ranking[:MOST_COLUMNS] for ranking in rankings)))
    unused = [column.name for column in project.columns if not column.is_used]
    # Columns that are not in use have no rank, and often say what a row is: its name, or a comment.
    names = dict.fromkeys([*unused[: MOST_COLUMNS // 10], *by_rank, *project.frame.columns])
    return [name for name in names if name not in (None, project.index.id_column)][:MOST_COLUMNS]


def _readable(column: pl.Series) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return column
    limit = LIST_CHARACTERS if isinstance(column.dtype, pl.List | pl.Array) else CELL_CHARACTERS
    return _text(column.name, [cell and shortened(cell, limit) for cell in as_text(column)])


def _opinions(history: History, answer: Entry) -> str | None:
    """The other authors' labels of the row, by author, as JSON."""
    others = history.second_opinions.get(answer.key or "")
    return json_cells({author or "": entry.label for author, entry in others.items()}) if others else None


def _kept_cells(answer: Entry, kept_rows: Mapping[str, KeptRow]) -> str | None:
    """As many of the row's cells as fit in one of a spreadsheet's."""
    kept = kept_rows.get(answer.key or "")
    if kept is None or kept.cells is None:
        return None
    fitting = {}
    room = CELL_CHARACTERS
    for name, cell in json.loads(kept.cells).items():
        size = len(json_cells({name: cell}))
        if size <= room:
            fitting[name] = cell
            room -= size
    return json_cells(fitting)


def _answer_sheet(lines: list[_Line], id_column: str | None, skipped: bool) -> pl.DataFrame:
    """A skipped row that has a note is always listed."""
    lines = [line for line in lines if skipped or line.answer.label is not None or line.answer.note]
    answers = [line.answer for line in lines]
    columns = [
        pl.Series("row", [answer.row for answer in answers], pl.Int64),
        _text("key", [answer.key for answer in answers]),
    ]
    if id_column:
        columns.append(_text(exported_id_name(id_column), [answer.id for answer in answers]))
    columns += [_text(name, [getattr(answer, name) for answer in answers]) for name in ("label", "note", "time")]
    columns.append(_text("status", [line.status for line in lines]))
    columns.append(pl.Series("batch", [answer.batch for answer in answers], pl.Int64))
    columns.append(_text("author", [answer.author for answer in answers]))
    columns.append(_text("second_opinions", [line.opinions for line in lines]))
    if any(line.status not in ("ok", "edited") for line in lines):
        columns.append(pl.Series("old_row", [line.old_row for line in lines], pl.Int64))
        columns.append(_text("cells", [line.cells for line in lines]))
    return pl.DataFrame(columns)


def _apart(column: pl.Series, taken: Container[str]) -> pl.Series:
    return column.alias(sheet_name(column.name, taken))


def _text(name: str, cells: Sequence[str | None]) -> pl.Series:
    return pl.Series(name, cells, pl.String)
