"""Many rows at once: a class's likely rows, what a search finds, a template, a map's region, an entity's rows."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from rarefind.encoding.kinds.message import Message
from rarefind.errors import InputError
from rarefind.project.cells import cell_texts
from rarefind.project.search import search
from rarefind.project.view import ProjectView
from rarefind.web.cells import Json
from rarefind.web.fields import Fields
from rarefind.web.row_view import RowViews
from rarefind.wording import counted

LIST_ROWS = 50  # about what a person will check before an answer
MOST_COLUMNS = 7  # that fit on one line
FIRST_BLOCK = 2 * LIST_ROWS  # rows whose keys are worked out at first; each further block is twice the last


class Found(NamedTuple):
    title: str
    rows: np.ndarray
    columns: Sequence[str] = ()  # that show why they were found


def row_list(project: ProjectView, views: RowViews, fields: Fields) -> Json:
    """The next rows to answer, but for those `passed` over. If there is room, answered rows follow them."""
    passed = [project.checked_row(row) for row in fields.rows("passed")]
    found = _found(project, fields, LIST_ROWS + len(passed))
    is_answered = np.isin(found.rows, list(project.answers))
    candidates = np.append(passed, found.rows[~is_answered]).astype(np.intp)  # so their copies are passed over too
    rows = list(islice((row for row in open_rows(project, candidates) if row not in passed), LIST_ROWS))
    summary = _summary(len(found.rows), int(is_answered.sum()), len(rows), is_ranked="like" in fields)
    rows += found.rows[is_answered][: LIST_ROWS - len(rows)].tolist()
    return {
        "title": found.title,
        "summary": summary,
        "isGrid": views.has_pictures,
        "rows": _with_answers(project, _briefs(views, rows, found.columns)),
    }


def entity_rows(project: ProjectView, views: RowViews, row: int, telling: Sequence[str]) -> Json | None:
    """A row and, the latest first, its entity's rows just before it. The columns behind the `telling` ones lead."""
    if project.entities is None:
        return None
    standings = project.entities.stage
    entity = next(iter(standings.entities))
    [name] = cell_texts(project, [row], entity)
    if name is None:
        return None
    earlier = standings.recent(project.frame, row)[::-1].tolist()
    source_of = {column.name: column.source for column in standings.columns}
    names = [standings.time, *(source_of.get(column, column) for column in telling), *source_of.values()]
    columns = [column for column in dict.fromkeys(names) if column in project.frame and column != entity]
    start = f"The last {counted(len(earlier), 'row')}" if earlier else "No row"
    return {
        "title": f"{start} of {entity} {name} before this one, in {project.name}",
        "rows": _with_answers(project, views.cells([row, *earlier], columns[:MOST_COLUMNS])),
    }


def open_rows(project: ProjectView, rows: Sequence[int] | np.ndarray) -> Iterator[int]:
    """The rows with no answer, no two of them identical: one answer serves all copies of a row."""
    keys = set()
    start = 0
    while start < len(rows):
        stop = 2 * start + FIRST_BLOCK
        block = np.asarray(rows[start:stop]).tolist()
        for row, key, answer in zip(block, project.index.keys(block), project.answers_at(block), strict=True):
            if answer is None and key not in keys:
                keys.add(key)
                yield row
        start = stop


def _with_answers(project: ProjectView, briefs: list[Json]) -> list[Json]:
    answers = project.answers_at([brief["row"] - 1 for brief in briefs])
    return [brief | {"answer": given and {"label": given.label}} for brief, given in zip(briefs, answers, strict=True)]


def _found(project: ProjectView, fields: Fields, n_likely: int) -> Found:
    if like := fields.optional("like", str):
        like = project.history.present_name(like) or like
        rows = project.ask(n_likely, "collect", like, holder=fields.holder)
        return Found(f"Likely “{like}”", np.array(rows, np.intp))
    if "search" in fields:
        text = fields.required("search", str)
        return Found(f"Search: {text}", *search(project, text))
    if name := fields.optional("template", str):
        return Found(f"The template of row {fields.row + 1:,}", _template_rows(project, name, fields.row), [name])
    if "rows" not in fields:
        raise InputError("there is no class to list more of")
    rows = [project.checked_row(row) for row in fields.rows("rows")]
    return Found("A region of the map", np.array(rows, np.intp))


def _template_rows(project: ProjectView, name: str, row: int) -> np.ndarray:
    pool = project.discovery.pool
    column = next((column for column in pool.text_columns if column.name == name), None)
    if not isinstance(column, Message):
        raise InputError(f'there is no column "{name}" of log lines')
    templates = pool.templates(column)[pool.point_of[: len(project.frame)]]
    return np.flatnonzero(templates == templates[project.checked_row(row)])


def _briefs(views: RowViews, rows: list[int], first_columns: Sequence[str]) -> list[Json]:
    briefs = views.briefs(rows)
    if not briefs or not first_columns or views.has_pictures:
        return briefs
    names = dict.fromkeys([*first_columns, *(cell["name"] for cell in briefs[0]["cells"])])
    return views.cells(rows, list(names)[:MOST_COLUMNS])


def _summary(n_found: int, n_answered: int, n_listed: int, *, is_ranked: bool) -> str:
    if is_ranked:
        return f"{counted(n_listed, 'row')}, the likeliest first"
    if not n_found:
        return "No row fits"
    parts = [counted(n_found, "row")]
    if n_answered:
        parts.append(f"{n_answered:,} answered")
    n_unlisted = n_found - n_answered - n_listed
    if n_unlisted and n_listed == LIST_ROWS:
        parts.append(f"the next {n_listed} shown")
    elif n_unlisted:
        parts.append(f"{n_unlisted:,} left out as copies or as unticked")
    return ", ".join(parts)
