"""Add batches to a project. All of it is one transaction, so a failure or a kill leaves the project as it was."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from rarefind.encoding.encoder import Encoder
from rarefind.errors import InputError, option
from rarefind.frames.convert import plain_name
from rarefind.project.batches import Batch, kept_sample, rows_digest, sample_of
from rarefind.project.keeping import keep_batch
from rarefind.project.opener import FRAME_NAME, Data, Opener, Rows, has_other_rows, n_own_answers
from rarefind.project.remembered import Options
from rarefind.project.store import Store, StoreError, is_project, time_now
from rarefind.project.view import ProjectView
from rarefind.wording import counted, listed


def add_batches(
    path: Path,
    tables: Sequence[Data],
    *,
    reading: Options | None = None,
    roles: Options | None = None,
    allow_broken: bool = False,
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
        rows = opener.read(table, opener.batches[-1], is_added=True)
        project = _add(opener, rows, is_first=is_empty, allow_broken=allow_broken)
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


def _add(opener: Opener, rows: Rows, *, is_first: bool, allow_broken: bool) -> ProjectView:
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
    with opener.reminding():
        remarks = _column_notes(name, rows.frame, earlier[-1]) if earlier else []
    batch = Batch(len(earlier) + 1, name, len(rows.frame), time_now(), rows.frame.columns, rows.reading, [])
    opener.store.remember(batch.setting, are_new=True)
    opener.batches = [*earlier, batch]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        project = opener.open(batch, rows)
        if project.batch.digest is None:
            keep_batch(project, digest)
    project.notes += dict.fromkeys(str(warning.message) for warning in caught if warning.category is UserWarning)
    if earlier:
        project.notes += _broken_column_notes(project, earlier[-1], allow_broken=allow_broken)
    if earlier and project.entities is not None:
        project.notes += project.entities.order_notes(name)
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


def _broken_column_notes(project: ProjectView, previous: Batch, *, allow_broken: bool) -> list[str]:
    """Other units spoil a detector of both batches' labels in silence, so those are refused."""
    before = {plain_name(cells.name): cells for cells in kept_sample(project.store, previous)}
    sample = sample_of(project.frame).drop(project.index.ignored)
    notes = []
    earlier_numbers = {}
    for cells in sample:
        old = before.get(plain_name(cells.name))
        if old is None or 2 * old.count() < len(old):
            continue
        if not cells.count():
            notes.append(f'column "{cells.name}" is empty in {project.name}, and a detector does without it')
        elif cells.dtype.is_numeric() and old.dtype.is_numeric():
            earlier_numbers[cells.name] = old
    for name in _in_other_units(sample, pl.DataFrame(earlier_numbers)):
        change = (
            f'column "{name}" is typically {_typical(sample[name])} in {project.name}, and was '
            f"{_typical(earlier_numbers[name])} in {previous.name}; if its units have changed, "
            "the earlier labels will mislead"
        )
        if not allow_broken:
            remedy = f"mend the table, or add it as it is with {option('allow_broken', True)}"
            raise InputError(f"{change}. Nothing was added; {remedy}")
        notes.append(change)
    return notes


def _in_other_units(sample: pl.DataFrame, earlier: pl.DataFrame) -> list[str]:
    try:
        encoder = Encoder().fit(earlier)
    except InputError:  # there were only ids and constants
        return []
    return [finding.column for finding in encoder.check(sample) if finding.kind == "units" and finding.is_broken]


def _typical(numbers: pl.Series) -> str:
    return format(numbers.cast(pl.Float64).median(), ".6g")
