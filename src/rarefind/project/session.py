"""A table with its project file: the answers by row, and the next questions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.columns import Column
from rarefind.encoding.encoder import Encoder
from rarefind.errors import InputError
from rarefind.learning.labels import class_name, name_key
from rarefind.limits import MAX_CLASSES
from rarefind.project.history import History, describe
from rarefind.project.names import note_text
from rarefind.project.rows import EarlierViews, Place, RowIndex
from rarefind.project.store import Entry, Store

if TYPE_CHECKING:
    from rarefind.discovery.loop import Discovery


class Answer(NamedTuple):
    """What the user says of a row, counted from 0. No label is a skip. No note keeps the row's earlier note."""

    row: int
    label: str | None
    note: str | None = None


class Project:
    """One process's view of a table and its labels. It is not thread-safe.

    Every change goes to the project file first and is read back from there, like the changes of other processes.

    Attributes
    ----------
    answers : dict of row to Entry
        The answers whose rows are in the table, as of the last `refresh`.
    orphans : list of Entry
        The answers whose rows are gone.
    edited : set of row
        The rows whose cells have changed since their answer, and that were found again by their id.
    flagged : ndarray of rows
        What the goal "unknown" asks about, the most novel first.
    notes : list of str
        What the user should know of how the table was read, and of answers whose rows have changed.
    """

    def __init__(
        self,
        store: Store,
        frame: pl.DataFrame,
        name: str,
        roles: Mapping[str, Any],
        earlier_views: EarlierViews = tuple,
    ) -> None:
        self.store, self.frame, self.name = store, frame, name
        self.history = History()
        self.answers: dict[int, Entry] = {}
        self.orphans: list[Entry] = []
        self.edited: set[int] = set()
        self.notes: list[str] = []
        self.flagged = np.empty(0, np.intp)
        self._encoder, self._earlier_views = Encoder(**roles), earlier_views
        self._places: dict[tuple[str | None, int | None], Place | None] = {}
        self._n_replayed = 0

    @cached_property
    def index(self) -> RowIndex:
        return RowIndex(self.frame, self._fitted_encoder().id_column_, self._earlier_views)

    @property
    def columns(self) -> list[Column]:
        """Each column's role, with the reason for it."""
        return self._fitted_encoder().columns_

    @property
    def discovery(self) -> "Discovery":
        """The ask/tell loop with this project's answers and roles. Give answers to the project, not to it."""
        discovery = self._discovery
        if self._n_replayed != self.history.n_entries:
            discovery.clear()
            for row, answer in self.answers.items():
                if answer.label is None:
                    discovery.skip(row)
                else:
                    discovery.tell(row, answer.label)
            for label in {answer.label for answer in self.answers.values() if answer.label is not None}:
                if (normal := self.history.is_normal(label)) is not None:
                    discovery.mark(label, normal=normal)
            self._n_replayed = self.history.n_entries
        return discovery

    def refresh(self) -> None:
        """Take in what has been added to the log, by this process or another."""
        if not (entries := self.store.entries(after=self.history.n_entries)):
            return
        unplaced = {(e.key, e.row): e for e in entries if e.key and (e.key, e.row) not in self._places}
        self._places.update(zip(unplaced, self.index.locate(list(unplaced.values())), strict=True))
        self.history.extend(entries)
        self.answers, self.orphans, self.edited = {}, [], set()
        for answer in self.history.answers.values():
            place = self._places[answer.key, answer.row]
            if place is None:
                self.orphans.append(answer)
                continue
            if rival := self.answers.get(place.row):  # two rows have become one; the later answer holds
                older, answer = sorted([rival, answer], key=lambda entry: entry.time)
                self.orphans.append(older)
            self.answers[place.row] = answer
            if place.is_edited:
                self.edited.add(place.row)

    def row_of(self, answer: Entry) -> int | None:
        place = self._places.get((answer.key, answer.row))
        return None if place is None else place.row

    def answer_at(self, row: int) -> Entry | None:
        """The row's answer, which may have been given for an identical row."""
        return self.answers.get(row) or self.history.answers.get(self.index.keys([self.checked_row(row)])[0])

    def checked_row(self, row: int) -> int:
        if not 0 <= row < len(self.frame):
            raise InputError(f"there is no row {row + 1}; the rows of {self.name} are 1 to {len(self.frame):,}")
        return row

    def ask(self, n: int = 1, goal: str = "discover", like: str | None = None) -> list[int]:
        """Up to `n` unanswered rows, no two of them identical. The goals are `Discovery.ask`'s, and "unknown"."""
        if goal == "unknown":
            return self._unlike_flagged_rows(n)
        like = None if like is None else self.history.known_class(like)
        rows = self.discovery.ask(min(n, len(self.frame)), goal=goal, like=like).tolist()
        keys = self.index.keys(rows)
        if len(set(keys)) == len(keys) and self._answered_keys().isdisjoint(keys):
            return rows
        # Only repeated rows are left, and identical ones need no answer of their own.
        all_keys = self.index.all_keys
        is_open = ~all_keys.is_in(list(self._answered_keys()))
        order = pl.concat([pl.Series(rows, dtype=pl.UInt32), is_open.arg_true()])
        return order.filter(is_open.gather(order) & all_keys.gather(order).is_first_distinct())[:n].to_list()

    def has_run_dry(self, label: str) -> bool:
        return self.discovery.has_run_dry(self.history.known_class(label))

    def record(self, answers: Sequence[Answer], action: str | None = None, *, orphans: Sequence[Entry] = ()) -> int:
        """Save these answers as one action, and return how many of them change anything."""
        self.refresh()
        rows = [self.checked_row(answer.row) for answer in answers]
        spelled = self._speller()
        changes = []
        for answer, entry in zip(answers, self.index.identify(rows), strict=True):
            earlier = self.answers.get(answer.row) or self.history.answers.get(entry.key or "")
            old_key = earlier.key if earlier and earlier.key != entry.key else None
            changes.append((entry._replace(label=answer.label, note=answer.note, value=old_key), earlier))
        changes += [(entry, self.history.answers.get(entry.key or "")) for entry in orphans]
        entries = []
        for entry, earlier in changes:
            label = None if entry.label is None else spelled(entry.label)
            note = note_text(entry.note) if entry.note is not None else earlier.note if earlier else None
            if earlier is None or (earlier.label, earlier.note) != (label, note):
                entries.append(entry._replace(kind="skip" if label is None else "label", label=label, note=note))
        self._append(entries, action)
        return len(entries)

    def forget(self, row: int, action: str | None = None) -> None:
        """Make a row unanswered again."""
        self.refresh()
        if earlier := self.answer_at(row):
            self._append([Entry("forget", key=earlier.key, row=row + 1)], action)

    def rename(self, old: str, new: str, action: str | None = None) -> str:
        """Rename a class, or merge it into the class `new` if there is one. Returns the name as it is spelled."""
        self.refresh()
        old, new = self.history.known_class(old), class_name(new)
        if name_key(new) != name_key(old):
            new = self.history.find_class(new) or new
        self._append([Entry("rename", old, new)] * (new != old), action)
        return new

    def mark(self, label: str, *, normal: bool, action: str | None = None) -> None:
        self.refresh()
        self._append([Entry("mark", self.history.known_class(label), "normal" if normal else "interest")], action)

    def set_normal(self, labels: Iterable[str]) -> None:
        """Set these classes as normal and all others, present and future, as of interest."""
        self.refresh()
        entries = [Entry("mark", None, "interest"), *(Entry("mark", class_name(label), "normal") for label in labels)]
        wanted, names = History(entries), ["", *self.history.counts, *(entry.label or "" for entry in entries)]
        if any(wanted.is_normal(name) != self.history.is_normal(name) for name in names):
            self._append(entries, None)

    def undo(self, target: str | None = None, action: str | None = None) -> list[Entry]:
        """Take back an action, by default the last one, and return its entries; none if it is undone already."""
        self.refresh()
        if (target := target or self.history.last_action) is None:
            raise InputError("there is nothing to undo")
        if (entries := self.history.actions.get(target)) and target != self.history.last_action:
            last = describe(self.history.actions[self.history.last_action or ""])
            raise InputError(f"nothing was undone, because there is a newer change from elsewhere: {last}")
        self._append([Entry("undo", value=target)] * bool(entries), action)
        return entries or []

    @cached_property
    def _discovery(self) -> "Discovery":
        from rarefind.discovery.loop import Discovery
        from rarefind.discovery.pool import Pool

        return Discovery(Pool(self.frame, self._encoder), cache=f"{self.store.path}.cache")

    def _fitted_encoder(self) -> Encoder:
        return self._encoder if hasattr(self._encoder, "columns_") else self._encoder.fit(self.frame)

    def _append(self, entries: list[Entry], action: str | None) -> None:
        if entries:
            self.store.append(entries, action)
            self.refresh()

    def _answered_keys(self) -> set[str]:
        return set(self.index.keys(list(self.answers)))

    def _speller(self) -> Callable[[str], str]:
        """A function from a typed name to its class's spelling, which also holds the number of classes to the limit."""
        spellings = {name_key(label): label for label in self.history.counts}

        def spelled(typed: str) -> str:
            name = class_name(typed)
            name = spellings.setdefault(name_key(name), name)
            if len(spellings) > MAX_CLASSES:
                raise InputError(f'"{name}" would pass the limit of {MAX_CLASSES:,} classes; merge some first')
            return name

        return spelled

    def _unlike_flagged_rows(self, n: int) -> list[int]:
        """Each time the flagged row farthest from those answered, so that one large new class cannot fill the list."""
        from rarefind.neighbors.gaps import sq_dist_to_nearest

        pool, answered = self.discovery.pool, list(self.answers)
        is_open = ~np.isin(pool.point_of[self.flagged], pool.point_of[answered])
        if not len(candidates := self.flagged[is_open]):
            return []
        points = pool.robust[pool.point_of[candidates]]
        gaps = sq_dist_to_nearest(points, pool.robust[pool.point_of[answered]])
        rows: list[int] = []
        while len(rows) < n and (gaps >= 0).any():
            rows.append(int(candidates[best := gaps.argmax()]))
            gaps = np.minimum(gaps, sq_dist_to_nearest(points, points[[best]]))
            gaps[pool.point_of[candidates] == pool.point_of[rows[-1]]] = -1
        return rows
