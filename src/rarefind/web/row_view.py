"""One row as the page shows it, as plain JSON."""

import math
from typing import Any

import polars as pl

from rarefind.discovery.explain import UNUSUAL_SHARE, ColumnFinding, Explanation
from rarefind.discovery.terms import Template, TextFinding, suggested_name
from rarefind.frames.convert import plain_name
from rarefind.project.cells import cell_texts
from rarefind.project.view import ProjectView
from rarefind.report.histograms import Histograms
from rarefind.report.marking import marked_parts
from rarefind.web.cells import page_cells
from rarefind.wording import counted, percent

FIRST_COLUMNS = 14  # about a screenful

Json = dict[str, Any]


class RowViews:
    def __init__(self, project: ProjectView) -> None:
        self._project = project
        self._histograms = Histograms(project.frame, project.columns)

    def row(self, row: int, n_columns: int = FIRST_COLUMNS, search: str = "") -> Json:
        """A row with its most telling columns, or with those whose names hold `search`."""
        project = self._project
        answer = project.answer_at(project.checked_row(row))
        explanation = project.discovery.explain(row)
        closest = explanation.closest_row
        rows = [row] if closest is None else [row, closest]
        findings = {finding.column: finding for finding in sorted(explanation.columns, key=_is_usual)}
        unused = {column.name: column.reason for column in project.columns if column.name not in findings}
        names = [name for name in (*findings, *unused) if name != project.index.id_column]
        matches = [name for name in names if plain_name(search) in plain_name(name)] if search else names
        picked = project.frame[rows]
        texts = {finding.column: finding for finding in explanation.texts}
        columns = []
        for name in matches[:n_columns]:
            column = self._column(picked[name], cell_texts(project, rows, name))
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
            "closest": None if closest is None else {"row": closest + 1, "label": explanation.closest_label},
            "suggestedName": suggested_name(project.discovery.pool, row, project.discovery.labels) if texts else None,
            "columns": columns,
            "nColumns": len(matches),
        }

    def _column(self, cells: pl.Series, texts: list[str | None]) -> Json:
        """`cells` has the row's cell, and then the closest labelled row's if there is one."""
        value, *other = page_cells(cells, texts)
        column: Json = {"name": cells.name, "value": value, "closest": other[0] if other else None}
        if histogram := self._histograms[cells.name]:
            column["histogram"] = {
                "counts": histogram.counts,
                "ends": histogram.ends,
                "marks": [None if math.isnan(at) else at for at in histogram.place(cells).tolist()],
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
