"""Add batches to a project. All of it is one transaction, so a failure or a kill leaves the project as it was."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from rarefind.errors import InputError
from rarefind.frames.convert import plain_name
from rarefind.project.batches import Batch, rows_digest
from rarefind.project.keeping import keep_batch
from rarefind.project.opener import FRAME_NAME, Data, Opener, Rows, has_other_rows, n_own_answers
from rarefind.project.remembered import Options
from rarefind.project.store import Store, StoreError, is_project, time_now
from rarefind.project.view import ProjectView
from rarefind.wording import counted, listed


def add_batches(
    path: Path, tables: Sequence[Data], *, reading: Options | None = None, roles: Options | None = None
) -> ProjectView:
    """Make each table the next batch, unless it is one already. The project is made if it is missing.

    Returns the last table's batch, whose `notes` and `remarks` tell of them all. Nothing is written until its `save`.
    """
    store = Store(path)
    is_empty = not store.settings()
    notes = [] if is_empty else _sample_first(store)
    remarks = []
    opener = Opener(store, reading, roles)
    for table in tables:
        if isinstance(table, Path) and is_project(table):
            raise InputError(f"{table} is a project; name the project first, and then the tables to add")
        project = _add(opener, opener.read(table, opener.batches[-1], is_added=True), is_first=is_empty)
        notes += project.notes
        remarks += project.remarks
        is_empty = False
    project.notes = notes
    project.remarks = remarks
    return project


def open_or_add(path: Path, table: Data, *, reading: Options, roles: Options) -> ProjectView:
    """Open the batch that a table is, or is an edited copy of, and else add it. Nothing is written until `save`.

    A copy is known by the answered rows. While a project has none and one batch, any table takes that one's place.
    """
    store = Store(path)
    if not store.settings():
        return add_batches(path, [table], reading=reading, roles=roles)
    project = Opener(store, reading, roles).open_table(table)
    is_copy = n_own_answers(project) > 0 and not has_other_rows(project)
    if is_copy and project.batch.places:
        return project
    digest = rows_digest(project.index)
    if digest == project.batch.digest:
        return project
    if is_copy or (len(project.batches) == 1 and not project.history.answers):
        keep_batch(project, digest)
        return project
    return add_batches(path, [table], reading=reading, roles=roles)


def _sample_first(store: Store) -> list[str]:
    """A project that began with one table has kept only its answered rows so far."""
    opener = Opener(store, None, None)
    first = opener.batches[-1]
    if first.digest is not None:
        return []
    store.remember(first.setting)
    try:
        project = opener.open_stored(first)
    except StoreError:
        raise
    except InputError:
        project = None
    if project is not None and not has_other_rows(project):
        keep_batch(project, rows_digest(project.index))
        return []
    notes = [f"{first.name} is gone or holds other rows now, so only its labelled rows count as batch 1"]
    if store.lacks_cells():
        notes.append(
            "release 0.1.0 kept no cells with its labels, so they cannot train until you open that table with this "
            f"project once: rarefind status TABLE --project {store.path}"
        )
    return notes


def _add(opener: Opener, rows: Rows, *, is_first: bool) -> ProjectView:
    name = FRAME_NAME if rows.file is None else rows.file.name
    if rows.frame.is_empty():
        raise InputError(f"{name} has no rows; nothing was added")
    digest = rows_digest(rows.index)
    for batch in opener.batches:
        if batch.digest == digest:
            project = opener.open(batch, rows)
            project.remarks = [f"{name} has the same rows as batch {batch.number}, and was not added again"]
            return project
    earlier = [] if is_first else opener.batches
    remarks = _column_notes(name, rows.frame, earlier[-1]) if earlier else []
    batch = Batch(len(earlier) + 1, name, len(rows.frame), time_now(), rows.frame.columns, rows.reading, [])
    opener.store.remember(batch.setting, are_new=True)
    opener.batches = [*earlier, batch]
    project = opener.open(batch, rows)
    if project.batch.digest is None:
        keep_batch(project, digest)
    opener.batches = project.batches
    if project.answers:
        remarks.append(f"{counted(len(project.answers), 'row')} of {name} had been answered in an earlier batch")
    project.remarks += remarks
    return project


def _column_notes(name: str, frame: pl.DataFrame, previous: Batch) -> list[str]:
    """Columns may come and go. If most of them go while others come, this is another table."""
    before = set(map(plain_name, previous.columns))
    now = set(map(plain_name, frame.columns))
    gained = [column for column in frame.columns if plain_name(column) not in before]
    lost = [column for column in previous.columns if plain_name(column) not in now]
    if gained and len(lost) > len(before & now):
        raise InputError(
            f"{name} looks like another table than {previous.name}: it lacks {listed(lost)}, and has {listed(gained)} "
            "instead. Give its columns the earlier names, or give it a project of its own. Nothing was added"
        )
    notes = []
    if gained and before:
        notes.append(f"{name} has columns that {previous.name} lacked: {listed(gained)}")
    if lost:
        notes.append(f"{name} lacks columns that {previous.name} had, and a detector does without: {listed(lost)}")
    return notes
