"""Open a batch of a project: find its rows, and read them under the options that the project remembers."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import polars as pl

from rarefind.encoding.encoder import Encoder
from rarefind.errors import InputError, option
from rarefind.frames.convert import find_columns
from rarefind.frames.formats import Format, stored_format
from rarefind.project.batches import ENTITIES, Batch, forget_entities, kept_sample, rows_digest, stored_batches
from rarefind.project.following import EarlierKeys, Follower
from rarefind.project.history import History
from rarefind.project.keeping import erase_ignored, keep_batch
from rarefind.project.old_keys import earlier_keys
from rarefind.project.remembered import (
    Options,
    format_hint,
    refuse_other_rows,
    reminder,
    roles_among,
    updated,
    updated_reading,
)
from rarefind.project.row_index import RowIndex
from rarefind.project.store import SUFFIX, Store, StoreError, time_now
from rarefind.project.view import ProjectView
from rarefind.reading.options import columns_as_written
from rarefind.reading.table import load_table, read_batches
from rarefind.wording import counted, listed

Data = Path | pl.DataFrame

FRAME_NAME = "a frame"


@dataclass
class Rows:
    """A table that has been read, and how. Its index has no id column until it is opened as a batch."""

    frame: pl.DataFrame
    file: Path | None
    reading: dict
    notes: list[str] = field(default_factory=list)
    formats: dict[str, Format] = field(default_factory=dict)
    unparsed: dict[str, pl.DataFrame] = field(default_factory=dict)
    written: dict[str, pl.Series] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.index = RowIndex(self.frame, None)

    def as_batch(self, batch: Batch, project: Path) -> Batch:
        batch = batch._replace(n_rows=len(self.frame), columns=self.frame.columns, reading=self.reading)
        return batch if self.file is None else batch.moved_to(self.file, project)


class Opener:
    """Opens batches of one project, and holds back what that would write.

    Attributes
    ----------
    batches : list of Batch
        A project that has no record of any, as in format 1, is that of the table beside it.
    """

    def __init__(self, store: Store, reading: Options | None, roles: Options | None) -> None:
        self.store = store
        store.hold()
        self._settings = store.settings()
        self._given_reading = reading or {}
        self._given_roles = roles or {}
        self.roles = updated(self._settings.get("roles", {}), roles)
        self.batches = stored_batches(self._settings) or [self._first_batch()]
        self._renew_entities()

    def open_table(self, table: Data, *, is_default_project: bool = False) -> ProjectView:
        """A table that is none of the batches is taken for a new version of the latest."""
        here = [batch for batch in self.batches if isinstance(table, Path) and batch.is_at(table, self.store.path)]
        batch = (here or self.batches)[-1]
        if is_default_project and self._settings:
            refuse_other_rows(self.store, batch.reading, updated_reading(batch.reading, self._given_reading))
        rows = self.read(table, batch, batch.columns if here else None)
        if not here and len(self.batches) > 1:
            batch = self._batch_of(rows.index) or batch
        return self.open(batch, rows)

    def open_stored(self, batch: Batch) -> ProjectView:
        """From its file or else from the project's sample. A later export may have taken the file's name."""
        path = self.store.path
        file = batch.find_file(path)
        successors = [later for later in self.batches[batch.number :] if later.reading == batch.reading]
        if file is not None and not any(later.is_at(file, path) for later in successors):
            project = self.open(batch, self.read(file, batch, batch.columns))
            if batch.digest is None or not has_other_rows(project):
                return project
        return self._stand_in(batch)

    def _stand_in(self, batch: Batch) -> ProjectView:
        if batch.digest is None:
            raise _not_at_hand(batch, self.store.path)
        sample = kept_sample(self.store, batch)
        if len(sample) < batch.n_rows and "entity" in self.roles and not self.store.settings().get(ENTITIES):
            raise _not_at_hand(batch, self.store.path)
        frame = sample[[name for name in batch.columns if name in sample.columns]]
        roles = roles_among(self.roles, frame.columns)
        project = self._view(batch, RowIndex(frame, None), roles, is_stand_in=True)
        if project.is_sample and project.entities is not None:
            if not set(project.entities.stage.names) <= set(sample.columns):
                raise _not_at_hand(batch, self.store.path)
            project.entities.extended = sample[[*frame.columns, *project.entities.stage.names]]
        project.formats = {name: stored_format(fields) for name, fields in (batch.formats or {}).items()}
        if batch.places:
            project.notes.append(f"{_absence(batch, self.store.path)}; the project's own rows of it stand in")
        self._remember_roles(project)
        if not project.is_sample and project.entities and not project.entities.is_kept:
            keep_batch(project, batch.digest)
        return project

    def read(self, table: Data, like: Batch, columns: list[str] | None = None, *, is_added: bool = False) -> Rows:
        """Read a table with the options of the batch `like`. It is expected to have `columns`, if they are given."""
        reading = updated_reading(like.reading, self._given_reading)
        if isinstance(table, pl.DataFrame):
            return Rows(table, None, reading)
        is_lenient = is_added or len(self.batches) > 1
        with self.reminding():
            if is_lenient and not columns and columns_as_written(self.roles):
                columns = next(read_batches(table, **reading)).frame.columns
            roles = self._roles_among(columns) if is_lenient and columns else self.roles
            loaded = load_table(table, text=columns_as_written(roles), **reading)
        return Rows(loaded.frame, table, reading, loaded.notes, loaded.formats, loaded.unparsed, loaded.written)

    def open(self, batch: Batch, rows: Rows) -> ProjectView:
        store = self.store
        settings = store.settings()
        frame = rows.frame
        layout = {"reading": rows.reading, "roles": self.roles, "columns": frame.columns}
        layouts = [layout, *(other for other in reversed(settings.get("layouts", [])) if other != layout)]
        is_latest = batch.number == self.batches[-1].number
        is_unchanged = settings.get("layouts", [])[-1:] == [layout] and settings.get("n_rows") == len(frame)
        project = self._view(
            rows.as_batch(batch, store.path),
            rows.index,
            self._roles_among(frame.columns) if len(self.batches) > 1 else self.roles,
            is_id_settled=is_latest and is_unchanged and (batch.number == 1 or batch.unused is not None),
            keys=tuple if rows.file is None else partial(earlier_keys, rows.file, frame, layouts),
        )
        project.unparsed = rows.unparsed
        project.written = rows.written
        project.formats = rows.formats
        if is_latest:
            now = {"reading": rows.reading, "layouts": layouts[::-1], "n_rows": len(frame)}
            now["id_column"] = project.index.id_column
            store.remember({name: value for name, value in now.items() if value != settings.get(name)})
        self._remember_roles(project)
        self._follow(project, batch)
        project.notes = rows.notes + _changes(project)
        if not is_latest:
            project.remarks.append(
                f"{project.name} is batch {batch.number} of {len(self.batches)}; "
                f"for the latest, give {store.path} in the place of the table"
            )
        return project

    @contextmanager
    def reminding(self) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except InputError as error:
            raise InputError(f"{error}{reminder(self._settings)}") from error

    def _follow(self, project: ProjectView, stored: Batch) -> None:
        """Bring the batch's record and its kept rows up to date, unless its table may be another by now."""
        has_changed = not project.batch.setting.items() <= self.store.settings().items()
        lacks_history = project.entities is not None and not project.entities.is_kept
        if not (has_changed or lacks_history) or has_other_rows(project):
            return
        is_vouched = stored.digest is None or n_own_answers(project) > 0
        if not is_vouched and rows_digest(project.index) != stored.digest:
            return
        self.store.remember(project.batch.setting)
        has_grown = stored.digest is not None and stored.n_rows != project.batch.n_rows
        if lacks_history or (has_grown and stored == self.batches[-1]):
            keep_batch(project, rows_digest(project.index))
        self.batches = project.batches

    def _renew_entities(self) -> None:
        """Under new entities or a new time, go through the batches again, as far as their rows are at hand."""
        given = {name: self.roles.get(name, "") for name in ("entity", "time")}
        earlier = self._settings.get("roles", {})
        if all(value == earlier.get(name, "") for name, value in given.items()):
            return
        if self._settings.get(ENTITIES):
            forget_entities(self.store)
        self.store.remember({"roles": updated(earlier, given)})
        if "entity" not in self.roles or self.batches[-1].digest is None:
            return
        opener = Opener(self.store, None, None)
        for batch in self.batches:
            with suppress(InputError):  # it is gone, or has no such column
                opener.open_stored(batch)
        self.batches = opener.batches

    def _view(
        self,
        batch: Batch,
        index: RowIndex,
        roles: Options,
        *,
        is_stand_in: bool = False,
        is_id_settled: bool = False,
        keys: EarlierKeys = tuple,
    ) -> ProjectView:
        """The id column is the one that the user names, else the one that the project had, else a guess."""
        frame = index.frame
        if not self.store.path.exists():
            self.store.create()
        encoder = Encoder(**roles, embed_cache=f"{self.store.path}.embeddings")
        entities = None
        with self.reminding():
            if roles.get("entity") and len(frame):
                from rarefind.project.entity_history import EntityHistory

                is_only_table = len(self.batches) == 1 and not is_stand_in
                entities = EntityHistory(self.store, frame, roles, number=batch.number, is_only_table=is_only_table)
                encoder.standings_ = entities.stage
            if not is_id_settled:  # fitting the encoder would be most of the work of opening a large table
                encoder.fit(frame if entities is None or len(frame) < batch.n_rows else entities.extended)
            index.ignored = set(find_columns(encoder.ignore, frame.columns))
            index.ignored -= set(find_columns(encoder.id, frame.columns))
        index.id_column = self.store.settings().get("id_column")
        if not is_id_settled and (encoder.id or index.id_column not in set(frame.columns) - index.ignored):
            index.id_column = encoder.id_column_
        if not is_id_settled and (len(self.batches) > 1 or is_stand_in):
            unused = [column for column in encoder.columns_ if not column.is_used]
            batch = batch._replace(unused=[[column.name, column.role, column.reason] for column in unused])
        follower = Follower(index, format_hint(batch.reading), keys)
        return ProjectView(self.store, follower, encoder, batches=self.batches, batch=batch, entities=entities)

    def _roles_among(self, columns: list[str]) -> dict:
        """A remembered role may be for a column that this batch lacks. One that is given now may not."""
        return updated(roles_among(self.roles, columns), self._given_roles)

    def _remember_roles(self, project: ProjectView) -> None:
        if self.roles != self.store.settings().get("roles"):
            self.store.remember({"roles": self.roles})
            erase_ignored(project)

    def _batch_of(self, index: RowIndex) -> Batch | None:
        """The batch with these rows. A first one that was never sampled is known by most of its answers' keys."""
        digest = rows_digest(index)
        first = self.batches[0]
        if first.digest is None and first.n_rows in (0, len(index.frame)):
            answers = History(self.store.entries()).answers.values()
            rows = index.find_keys([answer.key for answer in answers if answer.batch == first.number])
            if 2 * rows.count(None) < len(rows):
                return first
        return next((batch for batch in self.batches if batch.digest == digest), None)

    def _first_batch(self) -> Batch:
        settings = self._settings
        columns = settings["layouts"][-1]["columns"] if settings.get("layouts") else []
        entries = self.store.entries() if settings else []
        batch = Batch(1, FRAME_NAME, 0, entries[0].time if entries else time_now(), columns, {}, [])
        if not settings:
            return batch
        table = self.store.path.with_name(self.store.path.name.removesuffix(SUFFIX))
        batch = batch._replace(name=table.name, reading=settings.get("reading", {}))
        return batch if table == self.store.path else batch.moved_to(table, self.store.path)


def has_other_rows(project: ProjectView) -> bool:
    """Whether most of the batch's answered rows are missing from the table that was opened as it.

    Imported labels may be of rows that the batch never had, so a table with the batch's very rows does not count.
    """
    if len(project.orphans) <= n_own_answers(project):
        return False
    return project.batch.digest is None or rows_digest(project.index) != project.batch.digest


def n_own_answers(project: ProjectView) -> int:
    return sum(answer.batch == project.batch.number for answer in project.answers.values())


def require_rows(project: ProjectView) -> None:
    if project.is_sample:
        raise _not_at_hand(project.batch, project.store.path)


def _not_at_hand(batch: Batch, path: Path) -> InputError:
    possible = "export them, add a batch or train" if batch.digest else "export them or add a batch"
    return InputError(
        f"the rows of batch {batch.number} of {path} are not at hand: {_absence(batch, path)}. Its labels are safe, "
        f"and you can {possible}. For anything else, give the table's present name with {option('project', str(path))}"
    )


def _absence(batch: Batch, path: Path) -> str:
    if not batch.places:
        return "they did not come from a file"
    if file := batch.find_file(path):
        return f"{file} holds other rows now, which `rarefind add` would make the next batch"
    return f"there is no {batch.places[-1]} any more"


def _changes(project: ProjectView) -> list[str]:
    """What has become of the answered rows since they were answered."""
    notes = []
    n_gone = sum(answer.label is not None for answer in project.orphans)
    if n_gone:
        notes.append(
            f"{counted(n_gone, 'label')} {'has' if n_gone == 1 else 'have'} no row in {project.name} any more; "
            "such labels are kept, `rarefind export` lists them, and they count again if their rows come back"
        )
    if has_other_rows(project):
        notes.append(f"if these rows are a new batch, the labels carry on with: rarefind add {project.store.path} FILE")
    if project.edited:
        rows = listed((f"{row + 1:,}" for row in sorted(project.edited)), most=5)
        notes.append(
            f'{counted(len(project.edited), "answer")} followed the id in "{project.index.id_column}" '
            f"to a row whose cells have changed: row {rows}"
        )
    if any(map(project.population.is_outdated, {answer.offer for answer in project.answers.values()})):
        notes.append(
            f"{project.name} has gained or lost rows since some were drawn to verify; "
            "those keep their labels, and no longer measure the detector"
        )
    return notes
