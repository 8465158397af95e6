"""What the log adds up to: `Answers`, with the project's actions, undo, notes, class keys and second opinions."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from rarefind.errors import InputError
from rarefind.learning.answers import Answers, Forgotten, Marked, MarkedAll, Renamed, Skipped, Told
from rarefind.learning.labels import ClassNames, checked_text, name_key
from rarefind.project.offers import parsed_offer
from rarefind.project.store import Entry
from rarefind.wording import listed

MAX_NOTE_CHARACTERS = 10_000  # several pages, and well within a spreadsheet's cell
CLASS_KEYS = "1234567890bcijklpqwxyz"  # the other letters are the page's commands


class History:
    """The state after some log entries.

    Attributes
    ----------
    answers : dict of key to Entry
        The answer in force for each row, under its class's present name, in the order of the rows' first answers.
    shortcuts : dict of class to str
        The key to press. A class keeps it for as long as it exists, whatever happens to the others.
    second_opinions : dict of key to dict of author to Entry
        The labels that other authors have given a labelled row. The first label stays in force until it is settled.
    actions : dict of action to list of Entry
        The actions that have not been undone, oldest first.
    offers : dict of key to str
        The question that each row last answered. It outlasts an undo, after which the row is answered again.
    """

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.n_entries = 0
        self.revised_at = 0  # the number of the last entry that was not a row's first answer
        self.actions: dict[str, list[Entry]] = {}
        self.offers: dict[str, str] = {}
        self._authors: dict[str, str] = {}
        self._replay()
        self.extend(entries)

    def extend(self, entries: Iterable[Entry]) -> None:
        has_undo = False
        last_author = None
        for entry in entries:
            self.n_entries += 1
            n_answers = len(self.answers)
            if entry.kind == "undo":
                has_undo = True
                self.actions.pop(entry.value or "", None)
            elif entry.kind == "remove":
                has_undo = True
                self._remove_batch(entry.batch)
            else:
                self.actions.setdefault(entry.action, []).append(entry)
                self._apply(entry)
            if len(self.answers) != n_answers + 1:
                self.revised_at = self.n_entries
            if entry.author and entry.author != last_author:
                last_author = entry.author
                self._authors.setdefault(name_key(entry.author), entry.author)
            if entry.offer:
                self.offers[entry.key or ""] = entry.offer
        if has_undo:
            self._replay()

    @property
    def counts(self) -> Counter[str]:
        """The labels of each class, in the order in which the classes were found; then the classes without any."""
        counts = Counter({str(label): count for label, count in self._state.counts.items()})
        counts.update(dict.fromkeys(self._declared, 0))
        return counts

    @property
    def labelled_keys(self) -> Iterable[str]:
        """The keys of the labelled rows, in the order of their first labels. A skip is no label."""
        return self._state.labels.keys()

    @property
    def last_action(self) -> str | None:
        return next(reversed(self.actions), None)

    def disagreements(self) -> dict[str, list[Entry]]:
        """Every author's answer, the one in force first, for each key that has been given different labels."""
        opinions = {key: [self.answers[key], *others.values()] for key, others in self.second_opinions.items()}
        return {key: answers for key, answers in opinions.items() if len({answer.label for answer in answers}) > 1}

    def latest_answers(self) -> Iterator[Entry]:
        """The answers in force, the most recently given first."""
        for action, entries in reversed(self.actions.items()):
            for entry in reversed(entries):
                answer = self.answers.get(entry.key or "")
                if answer and answer.action == action:
                    yield answer

    def find_class(self, name: str) -> str | None:
        """The class of this name, whatever its case and spacing."""
        if name in self._state.counts:
            return name
        return ClassNames(self.counts).find(name)

    def known_class(self, name: str) -> str:
        found = self.find_class(name)
        if found is None:
            classes = listed((f'"{known}"' for known in self.counts), most=20) or "none yet"
            raise InputError(f'there is no class "{name}"; the classes are: {classes}')
        return found

    def present_name(self, name: str) -> str | None:
        """The class that `name` has been renamed or merged into, if it is not there itself; None if it is gone."""
        if name in self.counts:
            return name
        for entries in self.actions.values():
            first = entries[0]
            if first.kind == "rename" and name_key(first.label or "") == name_key(name):
                name = first.value or name
        return self.find_class(name)

    def known_author(self, name: str) -> str:
        """The name as an earlier change spelled it, whatever its case, or else as it is."""
        return self._authors.get(name_key(name), name)

    def is_built_upon(self, action: str) -> bool:
        """Whether this is a renaming whose new name a later action uses. To undo it would split the class in two."""
        first = self.actions[action][0]
        if first.kind != "rename":
            return False
        later = list(self.actions.values())[list(self.actions).index(action) + 1 :]
        return any(entry.label == first.value for entries in later for entry in entries)

    def is_normal(self, label: str) -> bool | None:
        """The role that the user has set, if any. It may have been set before the class was found."""
        return self._state.role_of(label)

    def _remove_batch(self, number: int) -> None:
        """Unlike an undo, this cannot be taken back: another batch will have the number."""
        for action, entries in list(self.actions.items()):
            self.actions[action] = [entry for entry in entries if not is_answer_in(entry, number)]
            if not self.actions[action]:
                del self.actions[action]
        self.offers = {key: offer for key, offer in self.offers.items() if parsed_offer(offer)[1].batch != number}

    def _replay(self) -> None:
        self._state = Answers(role_key=name_key)
        self.answers: dict[str, Entry] = {}
        self.shortcuts: dict[str, str] = {}
        self.second_opinions: dict[str, dict[str | None, Entry]] = {}
        self._declared: dict[str, None] = {}  # an ordered set
        for entries in self.actions.values():
            for entry in entries:
                self._apply(entry)

    def _apply(self, entry: Entry) -> None:
        if entry.kind in ("label", "skip"):
            self._answer(entry)
        elif entry.kind == "settle":
            self.second_opinions.pop(entry.key or "", None)
            self._put_in_force(entry)
        elif entry.kind == "class":
            self._declared[entry.label or ""] = None
            self._give_shortcut(entry.label or "")
        elif entry.kind == "forget":
            self._forget(entry.key or "")
        elif entry.kind == "mark" and entry.label:
            self._state.apply(Marked(entry.label, entry.value == "normal"))
        elif entry.kind == "mark":
            self._state.apply(MarkedAll(entry.value == "normal"))
        elif entry.kind == "rename":
            self._rename(entry.label or "", entry.value or "")

    def _answer(self, entry: Entry) -> None:
        """Whose answer holds is decided here, and not when it is saved, so that two processes cannot both be first."""
        first = self.answers.get(entry.key or "") or self.answers.get(entry.value or "")
        if first is None:
            self._put_in_force(entry)
        elif is_second_opinion(entry, first):
            self._add_opinion(entry, first)
        else:
            others = self.second_opinions.pop(first.key or "", {})
            if entry.label is None and others:  # the first author withdraws, and the next one's label holds
                successor = others.pop(next(iter(others)))
                entry = entry._replace(kind="label", label=successor.label, author=successor.author)
            self._put_in_force(entry)
            if others:
                self.second_opinions[entry.key or ""] = others

    def _add_opinion(self, entry: Entry, first: Entry) -> None:
        """Its note is added to the row's."""
        key = first.key or ""
        if entry.label is not None:
            self.second_opinions.setdefault(key, {})[entry.author] = entry
        if adds_note(entry, first):
            notes = [entry.note or ""]
            if first.note and first.note not in notes[0]:
                notes.insert(0, first.note)
            self.answers[key] = first._replace(note="\n".join(notes))

    def _put_in_force(self, entry: Entry) -> None:
        key = entry.key or ""
        if entry.label is None:
            self._state.apply(Skipped(key))
        else:
            if entry.label not in self._state.counts:
                self._give_shortcut(entry.label)
            self._state.apply(Told(key, entry.label))
        self._free_shortcut(self.answers.get(key))
        self.answers[key] = entry
        if entry.value:  # the key that the row had when it was last answered
            self._forget(entry.value)

    def _forget(self, key: str) -> None:
        self._state.apply(Forgotten(key))
        self.second_opinions.pop(key, None)
        self._free_shortcut(self.answers.pop(key, None))

    def _rename(self, old: str, new: str) -> None:
        if old == new:
            return
        shortcut = self.shortcuts.pop(old, None)
        if shortcut is not None and new not in self.counts:
            self.shortcuts[new] = shortcut
        if old in self._declared:
            self._declared = {new if label == old else label: None for label in self._declared}
        self._state.apply(Renamed(old, new))
        by_key_or_author: list[dict[Any, Entry]] = [self.answers, *self.second_opinions.values()]
        for answers in by_key_or_author:
            answers |= {name: entry._replace(label=new) for name, entry in answers.items() if entry.label == old}

    def _give_shortcut(self, label: str) -> None:
        if label in self.shortcuts:
            return
        free = [key for key in CLASS_KEYS if key not in self.shortcuts.values()]
        if label.isdecimal():  # a class named 3 is on the key 3 or on a letter, never on another digit
            free = [key for key in free if key == label or key.isalpha()]
        if label in free:
            self.shortcuts[label] = label
        elif free:
            self.shortcuts[label] = free[0]

    def _free_shortcut(self, replaced: Entry | None) -> None:
        if replaced is None or replaced.label is None:
            return
        if replaced.label not in self._state.counts and replaced.label not in self._declared:
            self.shortcuts.pop(replaced.label, None)


def is_answer_in(entry: Entry, batch: int) -> bool:
    return entry.kind in ("label", "skip", "settle") and entry.batch == batch


def is_second_opinion(entry: Entry, first: Entry) -> bool:
    """Whether another author has labelled the row. Format 1 had no authors, so anyone may correct its labels."""
    return first.label is not None and first.author not in (None, entry.author)


def adds_note(entry: Entry, first: Entry) -> bool:
    return entry.note is not None and entry.note not in (first.note or "")


def note_text(typed: str) -> str | None:
    """A note as it is stored; `None` if it is blank."""
    return checked_text(typed, "note", MAX_NOTE_CHARACTERS).strip() or None


def describe(entries: list[Entry]) -> str:
    """One action in a few words."""
    first = entries[0]
    if first.kind == "mark" and first.label is None:
        return "the normal classes set"
    if len(entries) > 1:
        return f"{len(entries):,} answers given together"
    row = f"row {first.row:,}" if first.row else "a row that is gone"
    role = "normal" if first.value == "normal" else "of interest"
    return {
        "label": f'{row} labelled "{first.label}"',
        "settle": f'{row} settled as "{first.label}"',
        "class": f'the class "{first.label}" added',
        "skip": f"{row} skipped",
        "forget": f"answer removed from {row}",
        "rename": f'"{first.label}" renamed to "{first.value}"',
        "mark": f'"{first.label}" set as {role}',
    }[first.kind]
