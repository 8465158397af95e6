"""What the page shows, as plain JSON. Rows are counted from 1 here, as on the page."""

import math
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from rarefind.discovery.explain import UNUSUAL_SHARE, ColumnFinding, Explanation
from rarefind.discovery.goals import GOALS, GoalName
from rarefind.discovery.terms import Template, TextFinding, key_terms, suggested_name
from rarefind.frames.convert import plain_name
from rarefind.project.cells import cell_texts
from rarefind.project.history import History, describe
from rarefind.project.summary import audit_result, lack_of_labels, progress, size_range
from rarefind.project.view import ProjectView
from rarefind.report.colours import class_colours
from rarefind.report.histograms import Histograms
from rarefind.report.marking import marked_parts
from rarefind.report.table_map import TableMap
from rarefind.web.cells import page_cells
from rarefind.wording import counted, percent

FIRST_COLUMNS = 14  # about a screenful
MAP_LABELS = 3000  # the latest; more dots would only cover each other

Json = dict[str, Any]


class Views:
    def __init__(self, project: ProjectView) -> None:
        self._project = project
        self._histograms = Histograms(project.frame, project.columns)

    @property
    def first_goal(self) -> str:
        return "unknown" if len(self._project.flagged) else "auto"

    def table(self) -> Json:
        """What stays the same for as long as the server runs."""
        project = self._project
        goals = [
            {
                "name": name,
                "title": goal.title,
                "key": goal.key,
                "hint": _hint(goal),
                "nClasses": goal.classes_needed,
            }
            for name, goal in GOALS.items()
            if name != "unknown" or len(project.flagged)
        ]
        return {
            "name": project.name,
            "nRows": len(project.frame),
            "nColumns": project.frame.width,
            "notes": project.notes,
            "hasText": bool(project.discovery.pool.text_columns),
            "goals": goals,
            "firstGoal": self.first_goal,
            "map": {"rows": (self._map.rows + 1).tolist(), "places": self._places(self._map.rows)},
        }

    def state(self, n_recent: int, like: str | None) -> Json:
        """The classes and the latest answers, which take no computing, and what has become of the class `like`."""
        project = self._project
        history = project.history
        colours = class_colours(history)
        last = history.last_action
        recent = [(project.row_of(answer), answer) for answer in islice(history.latest_answers(), n_recent)]
        return {
            "version": history.n_entries,
            "progress": progress(project),
            "undo": last and {"action": last, "description": describe(history.actions[last])},
            "classes": [
                {"name": name, "key": history.shortcuts.get(name), "count": count, "colour": colours[name]}
                for name, count in history.counts.items()
            ],
            "like": {"asked": like, "now": like and _present_name(history, like)},
            "nAnswers": len(history.answers),
            "recent": [
                {"row": None if row is None else row + 1, "id": answer.id, "label": answer.label, "note": answer.note}
                for row, answer in recent
            ],
        }

    def question(self, goal: str, like: str | None) -> Json | None:
        """Under "auto", `following` is the advice that chose the row."""
        rows = self._project.ask(1, goal, like)
        if not rows:
            return None
        question = self.row(rows[0])
        if goal == "auto":
            question["following"] = self._project.discovery.advice()._asdict()
        return question

    def few_labels(self) -> Json:
        """What to say before training: which classes need more labels, and the first of them."""
        needed = self._project.discovery.labels_needed()
        return {"sentence": lack_of_labels(needed), "first": next(iter(needed), None)}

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
            "place": self._places([row])[0],
        }

    def overview(self, like: str | None) -> Json:
        """The estimates and the map's colours, which the page asks for once it has shown the next row."""
        project = self._project
        discovery = project.discovery
        outlook = discovery.outlook()
        advice = discovery.advice()
        labels = discovery.labels
        position = {found.label: i for i, found in enumerate(outlook.classes)}
        terms = key_terms(discovery.pool, labels)
        drawn = [*labels][-MAP_LABELS:]
        return {
            "version": project.history.n_entries,
            "nLabels": len(labels),
            "advice": advice.sentence,
            "verdict": None if advice.goal == "discover" else outlook.verdict,  # that advice gives the chance itself
            "audit": audit_result(outlook.audit),
            "isDry": like in position and discovery.has_run_dry(like),
            "classes": [
                {
                    "name": found.label,
                    "rows": found.estimated_rows,
                    "range": size_range(found),
                    "normal": found.normal,
                    "guessed": found.normal_is_guessed,
                    "terms": terms[found.label],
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

    @cached_property
    def _map(self) -> TableMap:
        return TableMap(self._project.discovery.pool)

    def _places(self, rows: list[int] | np.ndarray) -> list[list[float]]:
        return self._map.places(rows).round(3).tolist()


def _hint(goal: GoalName) -> str:
    return f"Asks about {goal.asks_about}."


def _present_name(history: History, name: str) -> str | None:
    """The class that `name` has been renamed or merged into, if it is not there itself; None if it is gone."""
    if name in history.counts:
        return name
    for entries in history.actions.values():
        if entries[0].kind == "rename" and entries[0].label == name:
            name = entries[0].value or name
    return history.find_class(name)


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
