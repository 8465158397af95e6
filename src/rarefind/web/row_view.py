"""Rows as the page shows them, as plain JSON: one in full, or many in brief. The JSON counts rows from 1."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from rarefind.discovery.explain import UNUSUAL_SHARE, ColumnFinding, Explanation
from rarefind.discovery.pool import Pool
from rarefind.discovery.terms import Template, TextFinding, suggested_name
from rarefind.encoding.display import rounded
from rarefind.encoding.kinds.image import holds_image_paths
from rarefind.errors import InputError
from rarefind.frames.convert import plain_name
from rarefind.project.cells import cell_texts
from rarefind.project.view import ProjectView
from rarefind.report.histograms import Histograms
from rarefind.report.marking import marked_parts
from rarefind.web.cells import Json, page_cells, picture_cells, short_cell
from rarefind.web.thumbnails import thumbnail
from rarefind.wording import counted, percent

FIRST_COLUMNS = 14  # about a screenful
BRIEF_COLUMNS = 7  # as many as fit across a list
LEAST_SPREAD = 0.01  # a feature that is constant in the sample has that of a category of one row in 10,000


class RowViews:
    def __init__(self, project: ProjectView) -> None:
        self._project = project

    @property
    def has_pictures(self) -> bool:
        return bool(self._picture_columns)

    def row(self, row: int, n_columns: int = FIRST_COLUMNS, search: str = "") -> Json:
        """A row with its pictures and its most telling columns, or with those whose names hold `search`."""
        project = self._project
        answer = project.answer_at(project.checked_row(row))
        explanation = project.discovery.explain(row)
        closest = explanation.closest_row
        rows = [row] if closest is None else [row, closest]
        findings = {finding.column: finding for finding in sorted(explanation.columns, key=_is_usual)}
        unused = {column.name: column.reason for column in project.columns if column.name not in findings}
        others = [name for name in (*findings, *unused) if name != project.index.id_column]
        names = list(dict.fromkeys([*self._picture_columns, *others]))
        matches = [name for name in names if plain_name(search) in plain_name(name)] if search else names
        texts = {finding.column: finding for finding in explanation.texts}
        picked = project.rows(rows)
        columns = []
        for name in matches[:n_columns]:
            column = self._column(rows, picked[name])
            column["unused"] = unused.get(name)
            if name in findings:
                column |= _rarity(findings[name])
            if name in texts and column["value"]:
                column |= _wording(column["value"]["text"], texts[name])
            columns.append(column)
        return {
            "row": row + 1,
            "idColumn": project.index.id_column,
            "id": project.index.ids([row])[0],
            "reason": _headline(explanation),
            "answer": answer and {"label": answer.label, "note": answer.note},
            "closest": None if closest is None else self._origin(closest) | {"label": explanation.closest_label},
            "suggestedName": suggested_name(self._pool, row, project.discovery.labels) if texts else None,
            "columns": columns,
            "nColumns": len(matches),
        }

    def briefs(self, rows: Sequence[int]) -> list[Json]:
        """`cells` of the few columns that tell most of these rows: pictures, texts, then where they stand out."""
        if not len(rows):
            return []
        pool = self._pool
        texts = [column.name for column in pool.text_columns if pool.frame[column.name].dtype == pl.String]
        mean, spread = self._moments
        deviations = np.abs(pool.robust[pool.point_of[list(rows)]] - mean).mean(axis=0) / spread
        telling = [pool.features[j].column for j in np.argsort(-deviations, kind="stable")]
        names = list(dict.fromkeys([*self._picture_columns, *texts, *telling]))
        return self.cells(rows, names[:BRIEF_COLUMNS])

    def cells(self, rows: Sequence[int], names: Sequence[str]) -> list[Json]:
        """Each row's number, its id, and these columns' cells in their short form."""
        picked = self._project.rows(rows)
        columns = {name: self._cells(rows, picked[name]) for name in names}
        briefs = []
        for i, (row, id) in enumerate(zip(rows, self._project.index.ids(rows), strict=True)):
            cells = [{"name": name, "value": short_cell(shown[i])} for name, shown in columns.items()]
            briefs.append({"row": int(row) + 1, "id": id, "cells": cells})
        return briefs

    def picture(self, row: int, column: int, size: int) -> bytes:
        """A thumbnail of the file that a row names in one of the columns of pictures. Any thread may call this."""
        project = self._project
        if not 0 <= column < len(self._picture_columns):
            raise InputError("the table has no such column of image files")
        if not 0 <= row < len(self._pool.frame):
            raise InputError(f"there is no row {row + 1:,}")
        [cell] = cell_texts(project, [row], self._picture_columns[column])
        return thumbnail(cell or "", project.folder_of(row), size)

    @cached_property
    def _pool(self) -> Pool:
        return self._project.discovery.pool

    @cached_property
    def _histograms(self) -> Histograms:
        return Histograms(self._project.extended, self._project.columns)

    @cached_property
    def _picture_columns(self) -> list[str]:
        """Whatever their roles: a column that is set as the id, or as ignored, is still worth seeing."""
        return [cells.name for cells in self._project.frame if holds_image_paths(cells)]

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's mean and standard deviation, against which a rare category stands out as a number does."""
        pool = self._pool
        points, _ = pool.sample
        sample = pool.robust[points]
        return sample.mean(axis=0), sample.std(axis=0) + LEAST_SPREAD

    def _origin(self, row: int) -> Json:
        """A labelled row's number, and the name of its batch if that is an earlier one."""
        answer = self._project.origin(row)
        if answer is None:
            return {"row": row + 1}
        return {"row": answer.row, "batch": self._project.batches[answer.batch - 1].name}

    def _cells(self, rows: Sequence[int], cells: pl.Series) -> list[Json | None]:
        name = cells.name
        if name not in self._project.frame:  # a standing against an entity's history
            return page_cells(cells, [None if value is None else rounded(value) for value in cells.fill_nan(None)])
        texts = self._texts(rows, name)
        if name in self._picture_columns:
            return picture_cells(rows, self._picture_columns.index(name), texts)
        return page_cells(cells, texts)

    def _texts(self, rows: Sequence[int], name: str) -> list[str | None]:
        """As the file has them, such as "12%" for 0.12. Of an earlier batch, only the values are kept."""
        texts = cell_texts(self._project, rows, name)
        written = self._project.written.get(name)
        for i, row in enumerate(rows):
            if written is not None and row < len(written) and texts[i] is not None:
                texts[i] = written[int(row)].strip()
        return texts

    def _column(self, rows: list[int], cells: pl.Series) -> Json:
        """`rows` has the row, and then the closest labelled row if there is one."""
        name = cells.name
        value, *other = self._cells(rows, cells)
        column: Json = {"name": name, "value": value, "closest": other[0] if other else None}
        if name not in self._project.frame and (phrases := self._pool.column(name).phrases(cells)) is not None:
            column["phrase"] = phrases[0]
        if histogram := self._histograms[name]:
            marks = histogram.place(cells).tolist()
            column["histogram"] = {
                "counts": histogram.counts,
                "ends": histogram.ends,
                "marks": [None if math.isnan(at) else at for at in marks],
                "compressed": histogram.is_compressed,
            }
        return column


def _is_usual(finding: ColumnFinding) -> bool:
    return finding.share > UNUSUAL_SHARE


def _rarity(finding: ColumnFinding) -> Json:
    if _is_usual(finding):
        return {}
    where = {"high": "highest", "low": "lowest"}.get(finding.side, "only")
    return {"rarity": f"{where} {percent(max(finding.share, 0.0001))} of rows"}


def _wording(text: str, finding: TextFinding) -> Json:
    wording: Json = {"parts": [part._asdict() for part in marked_parts(text, finding)]}
    if finding.template:
        wording["template"] = {"text": finding.template.text, "nRows": finding.template.n_rows}
    return wording


def _sharing(template: Template) -> str:
    if template.n_rows == 1:
        return "It is the only line with its template."
    return f"It is one of {template.n_rows:,} lines with its template."


def _headline(explanation: Explanation) -> str:
    """Shorter than the explanation's reason, because the page shows the values themselves just below."""
    n_unusual = sum(not _is_usual(finding) for finding in explanation.columns)
    headline = "No single value is unusual."
    if n_unusual:
        headline = f"Unusual in {counted(n_unusual, 'column')}."
    elif any(finding.terms for finding in explanation.texts):
        headline = "The marked words set it apart."
    templates = [finding.template for finding in explanation.texts if finding.template]
    if templates:
        headline += f" {_sharing(templates[0])}"
    elif explanation.n_near_identical > 1:
        headline += f" It is one of {explanation.n_near_identical:,} near-identical rows."
    return headline
