"""What the page shows, as plain JSON. Rows are counted from 1 here, as on the page."""

import math
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from rarefind.discovery.explain import UNUSUAL_SHARE, ColumnFinding, Explanation
from rarefind.frames.convert import plain_name
from rarefind.project.history import describe
from rarefind.project.session import Project
from rarefind.project.summary import advice, audit_result, progress
from rarefind.report.cells import shown_rows
from rarefind.report.histograms import Histograms
from rarefind.report.table_map import TableMap
from rarefind.wording import counted, percent

FIRST_COLUMNS = 14
MAP_LABELS = 3000

Json = dict[str, Any]


class Views:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._histograms = Histograms(project.frame, project.columns)

    def table(self) -> Json:
        """What stays the same for as long as the server runs."""
        project = self._project
        return {
            "name": project.name,
            "nRows": len(project.frame),
            "nColumns": project.frame.width,
            "notes": project.notes,
            "nFlagged": len(project.flagged),
            "map": {"rows": (self._map.rows + 1).tolist(), "places": self._places(self._map.rows)},
        }

    def state(self, n_recent: int) -> Json:
        """The classes and the latest answers, which take no computing."""
        project, history = self._project, self._project.history
        last = history.last_action
        recent = [(project.row_of(answer), answer) for answer in islice(history.latest_answers(), n_recent)]
        return {
            "version": history.n_entries,
            "progress": progress(project),
            "undo": last and {"action": last, "description": describe(history.actions[last])},
            "classes": [
                {"name": name, "key": history.shortcuts.get(name), "count": count}
                for name, count in history.counts.items()
            ],
            "nAnswers": len(history.answers),
            "recent": [
                {"row": None if row is None else row + 1, "id": answer.id, "label": answer.label, "note": answer.note}
                for row, answer in recent
            ],
        }

    def question(self, goal: str, like: str | None) -> Json | None:
        rows = self._project.ask(1, goal, like)
        return self.row(rows[0]) if rows else None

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
        cells = shown_rows(project.frame, rows, matches[:n_columns])
        picked, ids = project.frame[rows], project.index.ids(rows)
        columns = []
        for name, (value, *other) in cells.items():
            column: Json = {
                "name": name,
                "value": value,
                "closest": other[0] if other else None,
                "unused": unused.get(name),
            }
            if name in findings:
                column |= _rarity(findings[name])
            if histogram := self._histograms[name]:
                column["histogram"] = {
                    "counts": histogram.counts,
                    "ends": histogram.ends,
                    "marks": [None if math.isnan(at) else at for at in histogram.place(picked[name]).tolist()],
                    "compressed": histogram.is_compressed,
                }
            columns.append(column)
        return {
            "row": row + 1,
            "idColumn": project.index.id_column,
            "id": ids[0],
            "reason": _headline(explanation),
            "answer": answer and {"label": answer.label, "note": answer.note},
            "closest": None if closest is None else {"row": closest + 1, "label": explanation.closest_label},
            "columns": columns,
            "nColumns": len(matches),
            "place": self._places([row])[0],
        }

    def overview(self, like: str | None) -> Json:
        """The estimates and the map's colours, which the page asks for once it has shown the next row."""
        project, discovery = self._project, self._project.discovery
        outlook, labels = discovery.outlook(), discovery.labels
        position = {found.label: i for i, found in enumerate(outlook.classes)}
        drawn = [*labels][-MAP_LABELS:]
        return {
            "version": project.history.n_entries,
            "nLabels": len(labels),
            "advice": advice(outlook),
            "audit": audit_result(outlook.audit),
            "isDry": like in position and discovery.has_run_dry(like),
            "classes": [
                {
                    "name": found.label,
                    "rows": found.estimated_rows,
                    "share": percent(found.estimated_rows / len(project.frame)),
                    "normal": found.normal,
                    "guessed": found.normal_is_guessed,
                    "foundAt": found.found_at,
                }
                for found in outlook.classes
            ],
            "closest": [position[label] for label in self._map.closest_labels(labels)],
            "labelled": {
                "rows": [row + 1 for row in drawn],
                "places": self._places(drawn),
                "classes": [position[labels[row]] for row in drawn],
            },
        }

    @cached_property
    def _map(self) -> TableMap:
        return TableMap(self._project.discovery.pool)

    def _places(self, rows: list[int] | np.ndarray) -> list[list[float]]:
        return self._map.places(rows).round(3).tolist()


def _is_usual(finding: ColumnFinding) -> bool:
    return finding.share > UNUSUAL_SHARE


def _rarity(finding: ColumnFinding) -> Json:
    if _is_usual(finding):
        return {}
    where = {"high": "highest", "low": "lowest"}.get(finding.side, "only")
    return {"rarity": f"{where} {percent(max(finding.share, 0.0001))} of rows"}


def _headline(explanation: Explanation) -> str:
    """Shorter than the explanation's reason, because the page shows the values themselves just below."""
    n_unusual = sum(not _is_usual(finding) for finding in explanation.columns)
    values = f"Unusual in {counted(n_unusual, 'column')}." if n_unusual else "No single value is unusual."
    n_alike = explanation.n_near_identical
    return values + f" It is one of {n_alike:,} near-identical rows." * (n_alike > 1)
