"""The answers to a table's rows, and the changes that an author can make to them."""

import getpass
from collections import ChainMap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rarefind.errors import InputError
from rarefind.learning.labels import ClassNames, checked_text, class_name
from rarefind.project.following import Follower
from rarefind.project.history import History, adds_note, describe, is_second_opinion, note_text
from rarefind.project.offers import parsed_offer
from rarefind.project.records import Entry, KeptRow
from rarefind.project.seating import Seating
from rarefind.project.store import Store

MAX_AUTHOR_CHARACTERS = 100  # a full name and an address


class Answer(NamedTuple):
    """What the user says of a row, counted from 0. No label is a skip. No note keeps the row's earlier note.

    `offer` is the question that it answers, from a sheet. `author` is given if it is not the project's.
    """

    row: int
    label: str | None
    note: str | None = None
    offer: str | None = None
    author: str | None = None


class Orphan(NamedTuple):
    """An imported answer whose row is not in the table. `batch` is the one that has its row, if that is known."""

    entry: Entry
    kept: KeptRow
    batch: int | None = None


class Disagreement(NamedTuple):
    """A row that authors have labelled differently. The first answer is in force. In another batch, it has no `row`."""

    row: int | None
    key: str
    answers: list[Entry]

    @property
    def opinions(self) -> str:
        return ", ".join(f'"{answer.label}" to {answer.author or "an unnamed author"}' for answer in self.answers)


class Ledger:
    """Every change goes to the store first and is read back from there, like the changes of other processes.

    A change may name its `action`, which makes a repeat of it do nothing, and its `holder`, such as a tab, which is
    then the one that undoes it.

    Attributes
    ----------
    author : str or None
        Who gives the answers: the name that the project remembers for this login, or else the login name.
    """

    def __init__(self, store: Store, follower: Follower, name: str, batch_number: int) -> None:
        self.store = store
        self.follower = follower
        self.index = follower.index
        self.frame = follower.index.frame
        self.name = name
        self.history = History()
        self.author = store.settings().get(_author_setting()) or login_name()
        self._batch_number = batch_number
        self._seating = Seating(store, follower, batch_number)
        self._old_actions: set[str] = set()  # those from before this process
        self._take_in(store.entries())
        self._old_actions.update(self.history.actions)

    @property
    def answers(self) -> dict[int, Entry]:
        """The answers whose rows are in the table, as of the last `refresh`."""
        return self._seating.answers

    @property
    def orphans(self) -> list[Entry]:
        """This batch's answers whose rows are gone."""
        return self._seating.orphans

    @property
    def earlier_answers(self) -> list[Entry]:
        """The other batches' answers, but for those whose rows are in this one too."""
        return self._seating.elsewhere

    @property
    def edited(self) -> set[int]:
        """The rows whose cells have changed since their answer, and that were found again by their id."""
        return self._seating.edited

    @property
    def disagreements(self) -> list[Disagreement]:
        found = self.history.disagreements().items()
        return [Disagreement(self.row_of(answers[0]), key, answers) for key, answers in found]

    def disagreement_at(self, row: int) -> Disagreement | None:
        answer = self.answer_at(row)
        return next((found for found in self.disagreements if answer and found.key == answer.key), None)

    def sign_as(self, typed: str, *, remember: bool = False) -> None:
        """Set the author. No name is the login name. A name is remembered for this login, and never for others."""
        name = self._author_named(typed)
        self.author = name or login_name()
        if remember:
            self.store.remember({_author_setting(): name})

    def save(self) -> None:
        """Write what has been held back, all of it or none. From then on, each change is written at once."""
        self.store.save()
        if self.store.entries(after=self.history.n_entries):  # another process wrote meanwhile, and so came first
            self.history = History()
            self._take_in(self.store.entries())

    def refresh(self) -> None:
        """Take in what has been added to the log, by this process or another."""
        entries = self.store.entries(after=self.history.n_entries)
        if any(entry.kind == "remove" for entry in entries):
            raise InputError(f"a batch has been taken back from {self.store.path} meanwhile; open the project again")
        self._take_in(entries)

    def _take_in(self, entries: list[Entry]) -> None:
        if entries:
            self.history.extend(entries)
            self._seating.seat(list(self.history.answers.values()))

    def row_of(self, answer: Entry) -> int | None:
        return self._seating.row_of(answer)

    def answer_at(self, row: int) -> Entry | None:
        """The row's answer, which may have been given for an identical row."""
        return self.answers.get(row) or self.answers_at([self.checked_row(row)])[0]

    def answers_at(self, rows: Sequence[int]) -> list[Entry | None]:
        """`answer_at` for many rows."""
        return [self._seating.by_key.get(key) for key in self.index.keys(rows)]

    def checked_row(self, row: int) -> int:
        if not 0 <= row < len(self.frame):
            raise InputError(f"there is no row {row + 1}; the rows of {self.name} are 1 to {len(self.frame):,}")
        return row

    def record(
        self,
        answers: Sequence[Answer],
        action: str | None = None,
        *,
        orphans: Sequence[Orphan] = (),
        holder: str | None = None,
    ) -> int:
        """Save these answers as one action, and return how many of them say anything new.

        Where another author has labelled the row, a label is a second opinion, and a skip changes nothing.
        """
        self.refresh()
        rows = [self.checked_row(answer.row) for answer in answers]
        names = ClassNames(self.history.counts)
        changes: list[tuple[Entry, KeptRow]] = []
        offers = ChainMap(self.store.offers(), self.history.offers)
        for answer, id, kept in zip(answers, self.index.ids(rows), self.kept_rows(rows), strict=True):
            earlier = self._seating.by_key.get(kept.key)
            given = Entry(
                kind="",
                label=answer.label,
                value=earlier.key if earlier and earlier.key != kept.key else None,
                note=answer.note,
                key=kept.key,
                row=answer.row + 1,
                id=id,
                batch=self._batch_number,
                author=answer.author,
                offer=earlier.offer if earlier else answer.offer or offers.get(kept.key),
            )
            if entry := self._as_change(given, earlier, names):
                changes.append((entry, kept))
                self._seating.expect(entry, answer.row)
        for given, kept, batch in orphans:
            earlier = self.history.answers.get(kept.key)
            given = given._replace(batch=batch or self._batch_of_orphan(earlier, offers.get(kept.key)))
            if entry := self._as_change(given, earlier, names):
                changes.append((entry, kept))
        self._append([entry for entry, _ in changes], action, holder, [kept for _, kept in changes])
        self._release_sheets([answer.row for answer in answers if answer.offer])
        return len(changes)

    def settle(self, row: int | str, label: str, action: str | None = None, *, holder: str | None = None) -> None:
        """Give an answered row, or the row of this key in any batch, one label in the place of every author's."""
        self.refresh()
        first = self._answer_of(row)
        if first is None:
            place = f'the key "{row}"' if isinstance(row, str) else f"row {row + 1:,}"
            raise InputError(f"{place} has no answer, so there is nothing to settle")
        label = ClassNames(self.history.counts).add(label)
        self._append([first._replace(kind="settle", label=label, value=None, author=None)], action, holder)

    def forget(self, row: int | str, action: str | None = None, *, holder: str | None = None) -> None:
        """Make a row, or the row of this key in any batch, unanswered again."""
        self.refresh()
        if earlier := self._answer_of(row):
            number = earlier.row if isinstance(row, str) else row + 1
            self._append([Entry("forget", key=earlier.key, row=number)], action, holder)

    def rename(self, old: str, new: str, action: str | None = None, *, holder: str | None = None) -> str:
        """Rename a class, or merge it into the class `new` if there is one. Returns the name as it is spelled."""
        self.refresh()
        old = self.history.known_class(old)
        new = ClassNames(label for label in self.history.counts if label != old).find(new) or class_name(new)
        if new != old:
            self._append([Entry("rename", old, new)], action, holder)
        return new

    def mark(self, label: str, *, normal: bool, action: str | None = None, holder: str | None = None) -> None:
        self.refresh()
        role = "normal" if normal else "interest"
        self._append([Entry("mark", self.history.known_class(label), role)], action, holder)

    def set_normal(self, labels: Iterable[str]) -> None:
        """Set these classes as normal and all others, present and future, as of interest."""
        self.refresh()
        normal = [class_name(label) for label in labels]
        entries = [Entry("mark", None, "interest"), *(Entry("mark", label, "normal") for label in normal)]
        wanted = History(entries)
        names = ["", *self.history.counts, *normal]  # the blank stands for the classes to come
        if any(wanted.is_normal(name) != self.history.is_normal(name) for name in names):
            self._append(entries)

    def declare(self, labels: Iterable[str]) -> list[str]:
        """Give keys to classes that may have no label yet. Returns their names as the project spells them."""
        self.refresh()
        known = self.history.counts
        names = ClassNames(known)
        spelled = [names.adopt(label) for label in labels]
        self._append([Entry("class", label) for label in dict.fromkeys(spelled) if label not in known])
        return spelled

    def last_action(self, holder: str | None = None) -> str | None:
        """The change that `undo` would take back: the holder's last or, without a holder, the author's.

        Every holder counts as its own what its author did before this process began.
        """
        for action, entries in reversed(self.history.actions.items()):
            first = entries[0]
            is_authors = first.holder is None or self.author in (first.author, first.holder)
            if holder is not None and action not in self._old_actions:
                is_authors = first.holder == holder
            if is_authors and first.kind != "class":
                return action
        return None

    def undo(self, target: str | None = None, action: str | None = None, *, holder: str | None = None) -> list[Entry]:
        """Take back one's own last action, which `target` may name. Returns its entries; none if it is undone."""
        self.refresh()
        last = self.last_action(holder)
        if target is not None and target not in self.history.actions:
            return []
        if last is None:
            raise InputError(
                "there is nothing of yours to undo" if self.history.actions else "there is nothing to undo"
            )
        if target not in (None, last):
            newer = describe(self.history.actions[last])
            raise InputError(f"nothing was undone, because there is a newer change from elsewhere: {newer}")
        entries = self.history.actions[last]
        if self.history.is_built_upon(last):
            raise InputError(f'nothing was undone, because others have used the name "{entries[0].value}" since')
        self._append([Entry("undo", value=last)], action, holder)
        return entries

    def standings(self, rows: Sequence[int]) -> Sequence[str | None]:
        """What is kept of each row beside its cells, as JSON. Only a table with entities has any."""
        return [None] * len(rows)

    def kept_rows(self, rows: Sequence[int]) -> list[KeptRow]:
        """What the project keeps of these rows once they are answered."""
        found = zip(self.follower.kept_rows(rows), self.standings(rows), strict=True)
        return [kept._replace(standings=standings) for kept, standings in found]

    def _answer_of(self, row: int | str) -> Entry | None:
        return self.history.answers.get(row) if isinstance(row, str) else self.answer_at(row)

    def _as_change(self, given: Entry, earlier: Entry | None, names: ClassNames) -> Entry | None:
        """The entry as it is stored, unless its author has said all that before."""
        entry = given._replace(
            kind="skip" if given.label is None else "label",
            label=None if given.label is None else names.add(given.label),
            note=None if given.note is None else note_text(given.note),
            author=self._author_named(given.author or "") or self.author,
        )
        if earlier is None:
            return entry
        if is_second_opinion(entry, earlier):
            own = self.history.second_opinions.get(earlier.key or "", {}).get(entry.author)
            has_new_label = entry.label is not None and (own is None or own.label != entry.label)
            return entry if has_new_label or adds_note(entry, earlier) else None
        if given.note is None:
            entry = entry._replace(note=earlier.note)
        return None if (earlier.label, earlier.note) == (entry.label, entry.note) else entry

    def _author_named(self, typed: str) -> str:
        return self.history.known_author(author_name(typed))

    def _batch_of_orphan(self, earlier: Entry | None, offer: str | None) -> int:
        """A sheet may come back after the next batch has been added."""
        if earlier is not None:
            return earlier.batch
        if offer is not None:
            return parsed_offer(offer)[1].batch
        return self._batch_number

    def _release_sheets(self, rows: list[int]) -> None:
        """Once a sheet has come back, the rows that it left blank are anyone's."""
        if rows:
            keys = set(self.index.keys(rows))
            self.store.release(hold.holder for hold in self.store.holds() if keys & hold.rows.keys())

    def _append(
        self,
        entries: list[Entry],
        action: str | None = None,
        holder: str | None = None,
        kept_rows: Sequence[KeptRow] = (),
    ) -> None:
        if entries:
            holder = holder or self.author or ""
            signed = [entry._replace(author=entry.author or self.author, holder=holder) for entry in entries]
            self.store.append(signed, action, kept_rows)
            self.refresh()


def author_name(typed: str) -> str:
    """A name as it is stored, without stray spaces. It may be empty."""
    return " ".join(checked_text(typed, "author", MAX_AUTHOR_CHARACTERS).split())


def _author_setting() -> str:
    return f"author {login_name()}"


def login_name() -> str | None:
    try:
        return getpass.getuser().encode(errors="replace").decode()
    except (KeyError, OSError, ImportError):  # a container's user may have no name
        return None
