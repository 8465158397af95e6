"""What the page shows, as plain JSON. Rows are counted from 1 here, as on the page."""

from functools import cached_property
from itertools import islice

import numpy as np

from rarefind.discovery.goals import GOALS, GoalName
from rarefind.discovery.terms import key_terms
from rarefind.encoding.entities.suggestion import entity_suggestions
from rarefind.project.history import describe
from rarefind.project.ledger import Disagreement
from rarefind.project.records import Entry
from rarefind.project.summary import audit_result, lack_of_labels, progress, size_range
from rarefind.project.view import ProjectView
from rarefind.report.colours import class_colours
from rarefind.report.table_map import TableMap
from rarefind.web.cells import Json
from rarefind.web.fields import Fields
from rarefind.web.lists import entity_rows, row_list
from rarefind.web.row_view import FIRST_COLUMNS, RowViews

MAP_LABELS = 3000  # the latest; more dots would only cover each other
SHOWN_DISAGREEMENTS = 50  # the next ones move up as these are settled


class Views:
    def __init__(self, project: ProjectView) -> None:
        self._project = project
        self.rows = RowViews(project)

    @property
    def first_goal(self) -> str:
        return "unknown" if len(self._project.flagged) else "auto"

    def table(self) -> Json:
        """What stays the same for as long as the server runs."""
        project = self._project
        n_batches = len(project.batches)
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
            "batch": f"batch {project.batch.number} of {n_batches}" if n_batches > 1 else None,
            "notes": [*project.notes, *project.remarks],
            "tip": " ".join(entity_suggestions(project.columns)),
            "hasText": bool(project.discovery.pool.text_columns),
            "goals": goals,
            "firstGoal": self.first_goal,
            "map": {"rows": (self._map.rows + 1).tolist(), "places": self._places(self._map.rows)},
        }

    def state(self, n_recent: int, like: str | None, holder: str | None) -> Json:
        """The classes and the latest answers, which take no computing, and what has become of the class `like`."""
        project = self._project
        history = project.history
        colours = class_colours(history)
        last = project.last_action(holder)
        disagreements = project.disagreements
        return {
            "version": history.n_entries,
            "progress": progress(project),
            "preparing": project.preparation and project.preparation.step,
            "undo": last and {"action": last, "description": describe(history.actions[last])},
            "classes": [
                {"name": name, "key": history.shortcuts.get(name), "count": count, "colour": colours[name]}
                for name, count in history.counts.items()
            ],
            "like": {"asked": like, "now": like and history.present_name(like)},
            "nAnswers": len(history.answers),
            "recent": [self._given(answer) for answer in islice(history.latest_answers(), n_recent)],
            "nDisagreements": len(disagreements),
            "disagreements": [_disagreement(found) for found in disagreements[:SHOWN_DISAGREEMENTS]],
        }

    def question(self, goal: str, like: str | None, holder: str | None) -> Json | None:
        """Under "auto", `following` is the advice that chose the row."""
        rows = self._project.ask(1, goal, like, holder=holder)
        if not rows:
            return None
        question = self.row(rows[0])
        if goal == "auto":
            question["following"] = self._project.discovery.advice()._asdict()
        elif goal == "unknown":
            question["nFlagged"] = self._count_flagged()
        return question

    def few_labels(self) -> Json:
        """What to say before training: which classes need more labels, and the first of them."""
        needed = self._project.discovery.labels_needed()
        return {"sentence": lack_of_labels(needed), "first": next(iter(needed), None)}

    def row(self, row: int, n_columns: int = FIRST_COLUMNS, search: str = "") -> Json:
        """The row, with what else is known of it."""
        dispute = self._project.disagreement_at(row)
        shown = self.rows.row(row, n_columns, search)
        return shown | {
            "place": self._places([row])[0],
            "suggestion": self._project.suggestion(row),
            "dispute": dispute and _disagreement(dispute)["answers"],
            "earlier": entity_rows(self._project, self.rows, row, [column["name"] for column in shown["columns"]]),
        }

    def row_list(self, fields: Fields) -> Json:
        shown = row_list(self._project, self.rows, fields)
        return shown | {"places": self._places([brief["row"] - 1 for brief in shown["rows"]])}

    def overview(self, like: str | None) -> Json:
        """The estimates and the map's colours, which the page asks for once it has shown the next row."""
        project = self._project
        discovery = project.discovery
        outlook = discovery.outlook()
        advice = discovery.advice()
        labels = discovery.labels
        position = {found.label: i for i, found in enumerate(outlook.classes)}
        terms = key_terms(discovery.pool, labels)
        drawn = [row for row in labels if row < len(project.frame)][-MAP_LABELS:]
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

    def _count_flagged(self) -> int:
        """Those left to ask about. One answer serves all the rows that differ only in their id."""
        project = self._project
        point_of = project.discovery.pool.point_of
        return len(np.setdiff1d(point_of[project.flagged], point_of[list(project.answers)]))

    def _given(self, answer: Entry) -> Json:
        project = self._project
        return {
            "row": _from_one(project.row_of(answer)),
            "batch": None if answer.batch == project.batch.number else answer.batch,
            "id": answer.id,
            "label": answer.label,
            "note": answer.note,
            "by": None if answer.author == project.author else answer.author,
        }

    @cached_property
    def _map(self) -> TableMap:
        return TableMap(self._project.discovery.pool)

    def _places(self, rows: list[int] | np.ndarray) -> list[list[float]]:
        return self._map.places(rows).round(4).tolist()


def _hint(goal: GoalName) -> str:
    return f"Asks about {goal.asks_about}."


def _from_one(row: int | None) -> int | None:
    return None if row is None else row + 1


def _disagreement(found: Disagreement) -> Json:
    first = found.answers[0]
    place = f"a row of batch {first.batch}" if found.row is None else f"row {found.row + 1:,}"
    answers = [{"author": answer.author or "Someone", "label": answer.label} for answer in found.answers]
    return {"row": _from_one(found.row), "key": found.key, "place": place, "answers": answers}
