"""Open a table with its project, under the options that the project remembers."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from rarefind.encoding.text_model import embed_option
from rarefind.errors import InputError, option
from rarefind.frames.convert import plain_name
from rarefind.frames.formats import Format
from rarefind.project.offers import is_outdated
from rarefind.project.old_keys import earlier_keys
from rarefind.project.row_index import json_cells
from rarefind.project.store import SUFFIX, Store, project_path
from rarefind.project.view import ProjectView
from rarefind.reading.address import POSTGRESQL, Address
from rarefind.reading.options import columns_as_written
from rarefind.reading.table import load_table
from rarefind.wording import counted, listed

Options = Mapping[str, Any]

CHOICES = ("table", "query")  # the reading options that choose among a database's rows


def load_project(
    table: Path,
    path: Path | None = None,
    *,
    reading: Options | None = None,
    roles: Options | None = None,
    create: bool = True,
    discover: bool = True,
    hold: bool = False,
) -> ProjectView:
    """Options that are given replace remembered ones; an empty one clears.

    Nothing is created or remembered unless the table can be used. With `hold`, nothing at all is written until
    `ProjectView.save`, so that a command that fails changes nothing. Without `discover` the table is not encoded until
    questions are asked, which is quicker for a command that asks none.
    """
    store = Store(project_path(table, path))
    is_new = not store.path.exists()
    if is_new and not create:
        raise _no_project(table, store.path)
    store.hold()
    settings = store.settings()
    reading = _updated_reading(settings.get("reading", {}), reading or {})
    if path is None and not is_new:
        _refuse_other_rows(store, settings.get("reading", {}), reading)
    roles = _updated(settings.get("roles", {}), roles)
    try:
        loaded = load_table(table, text=columns_as_written(roles), **reading)
        frame, notes = loaded
        layout = {"reading": reading, "roles": roles, "columns": frame.columns}
        layouts = [layout, *(other for other in reversed(settings.get("layouts", [])) if other != layout)]
        project = ProjectView(
            store,
            frame,
            table.name,
            roles,
            hint=_hint(reading),
            earlier_id=settings.get("id_column"),
            is_id_settled=settings.get("layouts", [])[-1:] == [layout] and settings.get("n_rows") == len(frame),
            earlier_keys=partial(earlier_keys, table, frame, layouts),
        )
        if discover:
            _ = project.discovery
        id_column = project.index.id_column
    except InputError as error:
        raise InputError(f"{error}{_remembered(settings)}") from error
    if is_new:
        notes += _stray_projects(store.path)
        store.create()
    now = {"reading": reading, "roles": roles, "id_column": id_column, "layouts": layouts[::-1], "n_rows": len(frame)}
    store.remember({name: value for name, value in now.items() if value != settings.get(name)})
    project.refresh()
    if roles != settings.get("roles"):
        _drop_kept_cells(store, project.index.ignored)
    if not hold:
        project.save()
    project.unparsed = loaded.unparsed
    project.formats = loaded.formats
    project.notes = notes + _changes(project)
    return project


def _no_project(table: Path, path: Path) -> InputError:
    may_exist = isinstance(table, Address) or table.exists()
    missing = f"{table} has no labels yet: there is no file {path}" if may_exist else f"there is no {table}"
    return InputError(f"{missing}; start with `rarefind label`, or name an earlier project with {option('project')}")


def _changes(project: ProjectView) -> list[str]:
    """What has become of the answered rows since they were answered."""
    notes = []
    n_gone = sum(answer.label is not None for answer in project.orphans)
    if n_gone:
        notes.append(
            f"{counted(n_gone, 'label')} {'has' if n_gone == 1 else 'have'} no row in {project.name} any more; "
            "such labels are kept, `rarefind export` lists them, and they count again if their rows come back"
        )
    if project.edited:
        rows = listed((f"{row + 1:,}" for row in sorted(project.edited)), most=5)
        notes.append(
            f'{counted(len(project.edited), "answer")} followed the id in "{project.index.id_column}" '
            f"to a row whose cells have changed: row {rows}"
        )
    offers = {answer.offer for answer in project.answers.values()}
    if any(is_outdated(offer, len(project.frame)) for offer in offers):
        notes.append(
            f"{project.name} has gained or lost rows since some were drawn to verify; "
            "those keep their labels, and no longer measure the detector"
        )
    return notes


def _drop_kept_cells(store: Store, ignored: set[str]) -> None:
    """Take a column that is ignored from now on out of the rows that were kept before."""
    if not ignored:
        return
    names = set(map(plain_name, ignored))
    trimmed = []
    for kept in store.kept_rows().values():
        cells = json.loads(kept.cells or "{}")
        rest = {name: cell for name, cell in cells.items() if plain_name(name) not in names}
        if len(rest) < len(cells):
            trimmed.append(kept._replace(cells=json_cells(rest), is_whole=0))
    store.keep(trimmed)


def _updated(remembered: Options, given: Options | None) -> dict[str, Any]:
    return {name: value for name, value in {**remembered, **(given or {})}.items() if value not in ("", [""], [])}


def _updated_reading(remembered: Options, given: Options) -> dict[str, Any]:
    """A table takes the place of a remembered query, and the other way round."""
    if any(given.get(name) for name in CHOICES):
        given = {**dict.fromkeys(CHOICES, ""), **given}
    return _updated(remembered, given)


def _refuse_other_rows(store: Store, remembered: Options, reading: Options) -> None:
    """A database has one project by default. Another query's rows would take its labels, by ids that happen to agree.

    A table that needed no name may be given one, as it must be once the database has a second.
    """
    before = _choice(remembered)
    after = _choice(reading)
    if before == after or (not before and "query" not in after) or not store.entries():
        return
    earlier = " ".join(option(name, value) for name, value in before.items()) or "its only table"
    raise InputError(
        f"{store.path} holds the labels for {earlier}; keep these rows' labels apart with "
        f"{option('project', f'NAME{SUFFIX}')}, or carry the labels over with {option('project', str(store.path))}"
    )


def _choice(reading: Options) -> dict[str, str]:
    return {name: " ".join(reading[name].split()).rstrip("; ") for name in CHOICES if name in reading}


def _hint(reading: Options) -> Format:
    return Format(decimal=reading.get("decimal", ""), date_order=reading.get("date_order", "").lower())


def _remembered(settings: Options) -> str:
    options = []
    for name, value in (settings.get("reading", {}) | settings.get("roles", {})).items():
        values = value if isinstance(value, list) else [value]
        if name != "embed":
            options += [option(name, one) for one in values]
        elif value:
            options.append(embed_option(value))
    if not options:
        return ""
    return f"\nThe project remembers {' '.join(options)}. Give an option again to change it, or as '' to drop it."


def _stray_projects(path: Path) -> list[str]:
    """A table that was renamed leaves its project behind, and would otherwise seem to have lost its labels."""
    strays = [other for other in sorted(path.parent.glob(f"*{SUFFIX}")) if not other.with_suffix("").exists()]
    strays = [other for other in strays if not other.name.startswith(POSTGRESQL)]  # its table is on a server
    return [
        f"this starts a new project; {other.name} has no table beside it, "
        f"and {option('project', str(other))} would resume it"
        for other in strays[:3]
    ]
