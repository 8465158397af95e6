"""A table with its project file: the answers by row, and the next questions."""

import copy
import warnings
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.encoder import Encoder
from rarefind.encoding.kinds.protocol import Column
from rarefind.errors import InputError
from rarefind.frames.convert import find_columns
from rarefind.frames.formats import UNKNOWN, Format
from rarefind.learning.labels import ClassNames, class_name
from rarefind.project.following import EarlierKeys, Follower, Place
from rarefind.project.history import History, describe, note_text
from rarefind.project.offers import is_draw, offer_text, stored_offer
from rarefind.project.row_index import RowIndex
from rarefind.project.store import Entry, KeptRow, Store

if TYPE_CHECKING:
    from rarefind.detection.detector import RareDetector
    from rarefind.discovery.loop import Discovery


class Answer(NamedTuple):
    """What the user says of a row, counted from 0. No label is a skip. No note keeps the row's earlier note.

    `offer` is the question that it answers, if that is not the last one that the row was put as.
    """

    row: int
    label: str | None
    note: str | None = None
    offer: str | None = None


class Orphan(NamedTuple):
    """An imported answer whose row is not in the table."""

    entry: Entry
    kept: KeptRow


class ProjectView:
    """One process's view of a table and its labels. It is not thread-safe.

    Every change goes to the store first and is read back from there, like the changes of other processes.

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
    unparsed : dict of column to DataFrame
        The `row` and `text` of the cells that were not of their column's type, and became gaps.
    formats : dict of column to Format
        How the file wrote its numbers and dates.
    """

    def __init__(
        self,
        store: Store,
        frame: pl.DataFrame,
        name: str,
        roles: Mapping[str, Any],
        *,
        hint: Format = UNKNOWN,
        earlier_id: str | None = None,
        is_id_settled: bool = False,
        earlier_keys: EarlierKeys = tuple,
    ) -> None:
        self.store = store
        self.frame = frame
        self.name = name
        self.hint = hint
        self.history = History()
        self.answers: dict[int, Entry] = {}
        self.orphans: list[Entry] = []
        self.edited: set[int] = set()
        self.notes: list[str] = []
        self.unparsed: dict[str, pl.DataFrame] = {}
        self.formats: dict[str, Format] = {}
        self.flagged = np.empty(0, np.intp)
        self._encoder = Encoder(**roles, embed_cache=f"{store.path}.embeddings")
        self._earlier_id = None if roles.get("id") and not is_id_settled else earlier_id
        self._is_id_settled = is_id_settled
        self._earlier_keys = earlier_keys
        self._places: dict[tuple[str | None, int | None], Place | None] = {}
        self._by_key: dict[str, Entry] = {}  # the same answers, by their rows' keys today
        self._offers: dict[str, str] = {}  # the questions that this process has asked and that are open, by key
        self._n_replayed = 0

    @cached_property
    def index(self) -> RowIndex:
        """The id column is the one that the user names, else the one that the project had, else a guess."""
        if self._is_id_settled:  # fitting the encoder would be most of the work of opening a large table
            ignored = find_columns(self._encoder.ignore, self.frame.columns)
            return RowIndex(self.frame, self._earlier_id, set(ignored) - {self._earlier_id or ""})
        ignored = [column.name for column in self.columns if column.role == "ignored"]
        id_column = self._fitted_encoder().id_column_
        if self._earlier_id in self.frame.columns and self._earlier_id not in ignored:
            id_column = self._earlier_id
        return RowIndex(self.frame, id_column, ignored)

    @cached_property
    def follower(self) -> Follower:
        return Follower(self.index, self.hint, self._earlier_keys)

    @property
    def columns(self) -> list[Column]:
        """Each column's role, with the reason for it."""
        return self._fitted_encoder().columns_

    @property
    def discovery(self) -> "Discovery":
        """The ask/tell loop with this project's answers and roles. Give answers to the project, not to it."""
        discovery = self._discovery
        if self._n_replayed == self.history.n_entries:
            return discovery
        discovery.clear()
        n_rows = len(self.frame)
        labelled = {}
        for row, answer in self.answers.items():
            offer = stored_offer(answer.offer, n_rows)
            if answer.label is not None:
                labelled[answer.key] = (row, answer.label, offer)
            if answer.label is None or is_draw(answer.offer, n_rows):  # a draw keeps the place of its first answer
                discovery.skip(row, offer=offer)
        for key in self.history.labelled_keys:
            if key in labelled:
                row, label, offer = labelled[key]
                discovery.tell(row, label, offer=offer)
        for label in {answer.label for answer in self.answers.values() if answer.label is not None}:
            normal = self.history.is_normal(label)
            if normal is not None:
                discovery.mark(label, normal=normal)
        self._n_replayed = self.history.n_entries
        return discovery

    def detector(self, **options: Any) -> "RareDetector":
        """`Discovery.detector`, set to read files that are written as the table's is. Show its `warnings_`."""
        from rarefind.detection.leaks import LeakWarning

        with warnings.catch_warnings(action="ignore", category=LeakWarning):
            detector = self.discovery.detector(**options)
        detector.model_.encoder.adopt_spellings(self.formats)
        return detector

    @property
    def can_be_measured(self) -> bool:
        """Whether a detector's precision and recall may be known, which spares training one to find out."""
        from rarefind.detection.survey import FEWEST_DRAWS

        labelled = [answer for answer in self.answers.values() if answer.label is not None]
        n_draws = sum(is_draw(answer.offer, len(self.frame)) for answer in labelled)
        return n_draws >= FEWEST_DRAWS or len(labelled) == len(self.frame)

    def snapshot(self) -> "ProjectView":
        """A copy that another thread can read while this project takes more answers. It shares the encoded table."""
        from rarefind.discovery.loop import Discovery

        snapshot = copy.copy(self)
        snapshot.history = History(entry for entries in self.history.actions.values() for entry in entries)
        snapshot._discovery = Discovery(self._discovery.pool, cache=self._cache)
        snapshot._n_replayed = -1
        return snapshot

    def save(self) -> None:
        """Write what has been held back, all of it or none. From then on, each change is written at once."""
        self.store.save()
        if self.store.entries(after=self.history.n_entries):  # another process wrote meanwhile, and so came first
            self.history = History()
            self._n_replayed = -1
            self.refresh()

    def refresh(self) -> None:
        """Take in what has been added to the log, by this process or another."""
        entries = self.store.entries(after=self.history.n_entries)
        if not entries:
            return
        self.history.extend(entries)
        unplaced = [answer for answer in self.history.answers.values() if (answer.key, answer.row) not in self._places]
        if unplaced:
            places = self._locate(unplaced)
            self._places.update(zip(((answer.key, answer.row) for answer in unplaced), places, strict=True))
        self._seat_answers()

    def row_of(self, answer: Entry) -> int | None:
        place = self._places.get((answer.key, answer.row))
        return None if place is None else place.row

    def answer_at(self, row: int) -> Entry | None:
        """The row's answer, which may have been given for an identical row."""
        return self.answers.get(row) or self._by_key.get(self.index.keys([self.checked_row(row)])[0])

    def answers_at(self, rows: Sequence[int]) -> list[Entry | None]:
        """`answer_at` for many rows."""
        return [self._by_key.get(key) for key in self.index.keys(rows)]

    def checked_row(self, row: int) -> int:
        if not 0 <= row < len(self.frame):
            raise InputError(f"there is no row {row + 1}; the rows of {self.name} are 1 to {len(self.frame):,}")
        return row

    def ask(self, n: int = 1, goal: str = "discover", like: str | None = None) -> list[int]:
        """Up to `n` unanswered rows, no two of them identical. The goals are `Discovery.ask`'s.

        Their answers will be saved with these questions. For answers given to another process, call `save_offers`.
        """
        if like is not None:
            like = self.history.known_class(like)
        discovery = self.discovery
        if goal == "unknown":
            discovery.flag(self.flagged)
        rows = self._distinct(discovery.ask(min(n, len(self.frame)), goal=goal, like=like).tolist(), n)
        for row, key in zip(rows, self.index.keys(rows), strict=True):
            if offer := discovery.offer(row):
                self._offers[key] = offer_text(offer, len(self.frame))
        return rows

    def save_offers(self) -> None:
        """Store the open questions of this process."""
        has_draws = any(is_draw(text, len(self.frame)) for text in self._offers.values())
        self.store.keep_offers(self._offers, are_needed=has_draws)

    def has_run_dry(self, label: str) -> bool:
        return self.discovery.has_run_dry(self.history.known_class(label))

    def record(self, answers: Sequence[Answer], action: str | None = None, *, orphans: Sequence[Orphan] = ()) -> int:
        """Save these answers as one action, and return how many of them change anything."""
        self.refresh()
        rows = [self.checked_row(answer.row) for answer in answers]
        names = ClassNames(self.history.counts)
        changes: list[tuple[Entry, KeptRow]] = []
        offers = ChainMap(self._offers, self.store.offers(), self.history.offers)
        for answer, id, kept in zip(answers, self.index.ids(rows), self.follower.kept_rows(rows), strict=True):
            earlier = self._by_key.get(kept.key)
            old_key = earlier.key if earlier and earlier.key != kept.key else None
            offer = earlier.offer if earlier else answer.offer or offers.get(kept.key)
            given = Entry("", answer.label, old_key, answer.note, kept.key, answer.row + 1, id, offer=offer)
            if entry := _as_change(given, earlier, names):
                changes.append((entry, kept))
                self._places[entry.key, entry.row] = Place(answer.row)
        for given, kept in orphans:
            if entry := _as_change(given, self.history.answers.get(kept.key), names):
                changes.append((entry, kept))
        self._append([entry for entry, _ in changes], action, [kept for _, kept in changes])
        for entry, _ in changes:
            self._offers.pop(entry.key or "", None)
        return len(changes)

    def forget(self, row: int, action: str | None = None) -> None:
        """Make a row unanswered again."""
        self.refresh()
        if earlier := self.answer_at(row):
            self._append([Entry("forget", key=earlier.key, row=row + 1)], action)

    def rename(self, old: str, new: str, action: str | None = None) -> str:
        """Rename a class, or merge it into the class `new` if there is one. Returns the name as it is spelled."""
        self.refresh()
        old = self.history.known_class(old)
        new = ClassNames(label for label in self.history.counts if label != old).find(new) or class_name(new)
        if new != old:
            self._append([Entry("rename", old, new)], action)
        return new

    def mark(self, label: str, *, normal: bool, action: str | None = None) -> None:
        self.refresh()
        self._append([Entry("mark", self.history.known_class(label), "normal" if normal else "interest")], action)

    def set_normal(self, labels: Iterable[str]) -> None:
        """Set these classes as normal and all others, present and future, as of interest."""
        self.refresh()
        normal = [class_name(label) for label in labels]
        entries = [Entry("mark", None, "interest"), *(Entry("mark", label, "normal") for label in normal)]
        wanted = History(entries)
        names = ["", *self.history.counts, *normal]  # the blank stands for the classes to come
        if any(wanted.is_normal(name) != self.history.is_normal(name) for name in names):
            self._append(entries, None)

    def undo(self, target: str | None = None, action: str | None = None) -> list[Entry]:
        """Take back an action, by default the last one, and return its entries; none if it is undone already."""
        self.refresh()
        last = self.history.last_action
        target = target or last
        if target is None:
            raise InputError("there is nothing to undo")
        entries = self.history.actions.get(target)
        if not entries:
            return []
        if target != last:
            newer = describe(self.history.actions[last or ""])
            raise InputError(f"nothing was undone, because there is a newer change from elsewhere: {newer}")
        self._append([Entry("undo", value=target)], action)
        return entries

    @cached_property
    def _discovery(self) -> "Discovery":
        from rarefind.discovery.loop import Discovery
        from rarefind.discovery.pool import Pool

        return Discovery(Pool(self.frame, self._encoder), cache=self._cache)

    @property
    def _cache(self) -> str:
        return f"{self.store.path}.cache"

    def _distinct(self, rows: list[int], n: int) -> list[int]:
        keys = self.index.keys(rows)
        if len(set(keys)) == len(keys) and self._by_key.keys().isdisjoint(keys):
            return rows
        # Only repeated rows are left, and identical ones need no answer of their own.
        all_keys = self.index.all_keys
        is_open = ~all_keys.is_in(list(self._by_key))
        order = pl.concat([pl.Series(rows, dtype=pl.UInt32), is_open.arg_true()])
        return order.filter(is_open.gather(order) & all_keys.gather(order).is_first_distinct())[:n].to_list()

    def _locate(self, answers: list[Entry]) -> list[Place | None]:
        """Where their rows are. The kept rows are read only if one has moved, or lacks its cells."""
        places = self.follower.unmoved(answers)
        if None not in places and not self.store.lacks_cells():
            return places
        keys = [answer.key or "" for answer in answers]
        kept_rows = self.store.kept_rows(keys if self._places else None)
        places = self.follower.locate(answers, kept_rows)
        if findings := self.follower.findings(answers, places, kept_rows):
            self.store.keep(findings)
        return places

    def _fitted_encoder(self) -> Encoder:
        if not hasattr(self._encoder, "columns_"):
            self._encoder.fit(self.frame)
        return self._encoder

    def _append(self, entries: list[Entry], action: str | None, kept_rows: Sequence[KeptRow] = ()) -> None:
        if entries:
            self.store.append(entries, action, kept_rows)
            self.refresh()

    def _seat_answers(self) -> None:
        """Give each row its answer. Of two that have come to one row, the row's own holds, or else the later."""
        answers = list(self.history.answers.values())
        places = [self._places[answer.key, answer.row] for answer in answers]
        rows = [place.row for place in places if place is not None]
        keys = self.index.keys(rows)
        self.orphans = []
        if keys == list(self.history.answers):  # no row has changed, as is usual
            self._by_key = dict(self.history.answers)
            self.answers = dict(zip(rows, answers, strict=True))
            self.edited = set()
            return
        key_of = dict(zip(rows, keys, strict=True))
        seated: dict[str, tuple[Entry, Place]] = {}
        for answer, place in zip(answers, places, strict=True):
            if place is None:
                self.orphans.append(answer)
                continue
            key = key_of[place.row]
            rival = seated.get(key)
            if rival and (rival[0].key == key, rival[0].time) > (answer.key == key, answer.time):
                self.orphans.append(answer)
                continue
            if rival:
                self.orphans.append(rival[0])
            seated[key] = answer, place
        self._by_key = {key: answer for key, (answer, _) in seated.items()}
        self.answers = {place.row: answer for answer, place in seated.values()}
        self.edited = {place.row for _, place in seated.values() if place.is_edited}


def _as_change(given: Entry, earlier: Entry | None, names: ClassNames) -> Entry | None:
    """The entry as it is stored, unless it says what the row's earlier answer does."""
    label = None if given.label is None else names.add(given.label)
    note = None if earlier is None else earlier.note
    if given.note is not None:
        note = note_text(given.note)
    if earlier is not None and (earlier.label, earlier.note) == (label, note):
        return None
    return given._replace(kind="skip" if label is None else "label", label=label, note=note)
