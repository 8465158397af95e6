"""Open the project and the batch that a command's TABLE stands for."""

from contextlib import suppress
from pathlib import Path

from rarefind.errors import InputError, option
from rarefind.project.batches import stored_batches
from rarefind.project.opener import Opener, require_rows
from rarefind.project.remembered import (
    Options,
)
from rarefind.project.store import SUFFIX, Store, StoreError, is_project, project_path
from rarefind.project.view import ProjectView
from rarefind.reading.address import POSTGRESQL, Address


def load_project(
    table: Path,
    path: Path | None = None,
    *,
    reading: Options | None = None,
    roles: Options | None = None,
    create: bool = True,
    discover: bool = True,
    hold: bool = False,
    needs_rows: bool = True,
) -> ProjectView:
    """Open the batch that `table` is, or the latest if `table` is a project file.

    Nothing is created or remembered unless the table can be used. With `hold`, nothing at all is written until
    `ProjectView.save`, so that a command that fails changes nothing. Without `discover` the table is not encoded until
    questions are asked, which is quicker for a command that asks none. Unless the caller `needs_rows`, the project's
    sample may stand in for a table that is not at hand.
    """
    store = Store(project_path(table, path))
    is_new = not store.path.exists()
    if is_project(table) and (is_new or table.resolve() != store.path.resolve()):
        raise _no_such_project(table, path)
    if is_new and not create:
        raise _no_labels(table, store.path)
    opener = Opener(store, reading, roles)
    if is_project(table):
        project = opener.open_stored(opener.batches[-1])
    else:
        project = opener.open_table(table, is_default_project=path is None)
    if needs_rows:
        require_rows(project)
    if discover:
        with opener.reminding():
            _ = project.discovery
    if is_new:
        project.notes += _projects_with(table, store.path) or _stray_projects(store.path)
    if not hold:
        project.save()
    return project


def _no_such_project(table: Path, path: Path | None) -> InputError:
    if path is not None and table.exists():
        return InputError(f"{table} is a project itself; leave out {option('project')}")
    return InputError(f"there is no project {table}; start one with `rarefind add {table} FILE`")


def _no_labels(table: Path, path: Path) -> InputError:
    may_exist = isinstance(table, Address) or table.exists()
    missing = f"{table} has no labels yet: there is no file {path}" if may_exist else f"there is no {table}"
    return InputError(f"{missing}; start with `rarefind label`, or name an earlier project with {option('project')}")


def _projects_with(table: Path, path: Path) -> list[str]:
    """Naming a batch's file without its project would otherwise seem to have lost the classes and the options."""
    notes = []
    for other in sorted(path.parent.glob(f"*{SUFFIX}")):
        with suppress(StoreError):
            batches = [] if other == path else stored_batches(Store(other).settings())
            if any(batch.is_at(table, other) for batch in batches):
                notes.append(
                    f"this starts a new project; {table.name} is a batch of {other.name} already, "
                    f"and {option('project', str(other))} would carry on with its labels and options"
                )
    return notes


def _stray_projects(path: Path) -> list[str]:
    """A table that was renamed leaves its project behind, and would otherwise seem to have lost its labels."""
    strays = [other for other in sorted(path.parent.glob(f"*.*{SUFFIX}")) if not other.with_suffix("").exists()]
    strays = [other for other in strays if not other.name.startswith(POSTGRESQL)]  # its table is on a server
    return [
        f"this starts a new project; {other.name} has no table beside it, "
        f"and {option('project', str(other))} would resume it"
        for other in strays[:3]
        if other != path
    ]
