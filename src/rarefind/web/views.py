"""What the page shows, as plain JSON. Rows are counted from 1 here, as on the page."""

from functools import cached_property
from itertools import islice

import numpy as np

from rarefind.discovery.goals import GOALS, GoalName
from rarefind.discovery.terms import key_terms
from rarefind.project.history import History, describe
from rarefind.project.summary import audit_result, lack_of_labels, progress, size_range
from rarefind.project.view import ProjectView
from rarefind.report.colours import class_colours
from rarefind.report.table_map import TableMap
from rarefind.web.row_view import FIRST_COLUMNS, Json, RowViews

MAP_LABELS = 3000  # the latest; more dots would only cover each other


class Views:
    def __init__(self, project: ProjectView) -> None:
        self._project = project
        self._rows = RowViews(project)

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
        return self._rows.row(row, n_columns, search) | {"place": self._places([row])[0]}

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
