"""Open a table with its project, under the options that the project remembers."""

import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from rarefind.errors import InputError
from rarefind.frames.convert import plain_name
from rarefind.frames.spelling import Spelling
from rarefind.project.old_keys import Reading
from rarefind.project.session import Project
from rarefind.project.store import SUFFIX, Store, project_path
from rarefind.reading.table import Table, load_table
from rarefind.wording import counted

Options = Mapping[str, Any]


def load_project(
    table: Path,
    path: Path | None = None,
    *,
    reading: Options | None = None,
    roles: Options | None = None,
    create: bool = True,
    discover: bool = True,
) -> Project:
    """Options that are given replace remembered ones; an empty one clears.

    Nothing is created or remembered unless the table can be used. Without `discover` the table is not encoded
    until questions are asked, which is quicker for a command that asks none.
    """
    store = Store(project_path(table, path))
    is_new = not store.path.exists()
    if is_new and not create:
        missing = (
            f"{table} has no labels yet: there is no file {store.path}" if table.exists() else f"there is no {table}"
        )
        raise InputError(f"{missing}; start with `rarefind label`, or name an earlier project with --project")
    settings = store.settings()
    reading, roles = _updated(settings.get("reading", {}), reading), _updated(settings.get("roles", {}), roles)
    try:
        frame, notes = _load(table, reading, roles)
        layouts, layout = settings.get("layouts", []), {"reading": reading, "roles": roles, "columns": frame.columns}
        project = Project(store, frame, table.name, roles, lambda: _earlier_views(table, frame, layout, layouts))
        if discover:
            _ = project.discovery
        id_column = project.index.id_column
    except InputError as error:
        raise InputError(f"{error}{_remembered(settings)}") from error
    if is_new:
        notes += _stray_projects(store.path)
        store.create()
    now: dict[str, Any] = {"reading": reading, "roles": roles, "id_column": id_column}
    now["layouts"] = layouts if layout in layouts else [*layouts, layout]
    if now != {name: settings.get(name) for name in now}:
        store.remember(now)
    project.refresh()
    project.notes = notes + _changes(project)
    return project


def _changes(project: Project) -> list[str]:
    """What has become of the answered rows since they were answered."""
    notes = []
    if n_gone := sum(answer.label is not None for answer in project.orphans):
        notes.append(
            f"{counted(n_gone, 'label')} {'has' if n_gone == 1 else 'have'} no row in {project.name} any more; "
            "such labels are kept, `rarefind export` lists them, and they count again if their rows come back"
        )
    if project.edited:
        rows = ", ".join(f"{row + 1:,}" for row in sorted(project.edited)[:5]) + ", …" * (len(project.edited) > 5)
        notes.append(
            f'{counted(len(project.edited), "answer")} followed the id in "{project.index.id_column}" '
            f"to a row whose cells have changed: row {rows}"
        )
    return notes


def _updated(remembered: Options, given: Options | None) -> dict[str, Any]:
    return {name: value for name, value in {**remembered, **(given or {})}.items() if value not in ("", [""], [])}


def _load(table: Path, reading: Options, roles: Options) -> Table:
    as_written = [*roles.get("ignore", ()), *roles.get("categorical", ()), *filter(None, [roles.get("id")])]
    return load_table(table, text=as_written, **reading)


def _remembered(settings: Options) -> str:
    options = {**settings.get("reading", {}), **settings.get("roles", {})}
    listed = " ".join(
        f"--{name.replace('_', '-')} {value!r}"
        for name, values in options.items()
        for value in (values if isinstance(values, list) else [values])
    )
    return f"\nThe project remembers {listed}. Give an option again to change it, or as '' to drop it." * bool(listed)


def _earlier_views(table: Path, frame: pl.DataFrame, now: Options, layouts: list[Options]) -> Iterator[Reading]:
    """Today's rows, also without the columns added since, and under the options of the time."""
    for layout in [now, *(layout for layout in reversed(layouts) if layout != now)]:
        options = layout["reading"]
        try:
            is_read_alike = all(layout[part] == now[part] for part in ("reading", "roles"))
            view = frame if is_read_alike else _load(table, options, layout["roles"]).frame
        except InputError:  # the options were changed because the file had changed
            view = frame
            options = now["reading"]
        written = load_table(table, text=view.columns, **options).frame
        wanted = set(map(plain_name, layout["columns"]))
        kept = [column for column in view if plain_name(column.name) in wanted]
        if len(view) == len(frame) and len(kept) == len(wanted):
            hint = Spelling(decimal=options.get("decimal", ""), date_order=options.get("date_order", "").lower())
            typed = pl.DataFrame(kept)
            yield Reading(typed, written if len(written) == len(view) else typed, hint, zipfile.is_zipfile(table))


def _stray_projects(path: Path) -> list[str]:
    """A table that was renamed leaves its project behind, and would otherwise seem to have lost its labels."""
    strays = [other for other in sorted(path.parent.glob(f"*{SUFFIX}")) if not other.with_suffix("").exists()]
    return [
        f"this starts a new project; {other.name} has no table beside it, and --project {other} would resume it"
        for other in strays[:3]
    ]
