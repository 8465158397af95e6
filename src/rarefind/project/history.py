"""What the log adds up to: `Answers`, with the project's actions, undo, notes and class keys."""

from collections import Counter
from collections.abc import Iterable, Iterator

from rarefind.errors import InputError
from rarefind.learning.answers import Answers, Forgotten, Marked, MarkedAll, Renamed, Skipped, Told
from rarefind.learning.labels import ClassNames, checked_text, name_key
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
    actions : dict of action to list of Entry
        The actions that have not been undone, oldest first.
    offers : dict of key to str
        The question that each row last answered. It outlasts an undo, after which the row is answered again.
    """

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.n_entries = 0
        self.actions: dict[str, list[Entry]] = {}
        self.offers: dict[str, str] = {}
        self._replay()
        self.extend(entries)

    def extend(self, entries: Iterable[Entry]) -> None:
        has_undo = False
        for entry in entries:
            self.n_entries += 1
            if entry.kind == "undo":
                has_undo = True
                self.actions.pop(entry.value or "", None)
            else:
                self.actions.setdefault(entry.action, []).append(entry)
                self._apply(entry)
            if entry.offer:
                self.offers[entry.key or ""] = entry.offer
        if has_undo:
            self._replay()

    @property
    def counts(self) -> Counter[str]:
        """The labels of each class, in the order in which the classes were found."""
        return Counter({str(label): count for label, count in self._state.counts.items()})

    @property
    def labelled_keys(self) -> Iterable[str]:
        """The keys of the labelled rows, in the order of their first labels. A skip is no label."""
        return self._state.labels.keys()

    @property
    def last_action(self) -> str | None:
        return next(reversed(self.actions), None)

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

    def is_normal(self, label: str) -> bool | None:
        """The role that the user has set, if any. It may have been set before the class was found."""
        return self._state.role_of(label)

    def _replay(self) -> None:
        self._state = Answers(role_key=name_key)
        self.answers: dict[str, Entry] = {}
        self.shortcuts: dict[str, str] = {}
        for entries in self.actions.values():
            for entry in entries:
                self._apply(entry)

    def _apply(self, entry: Entry) -> None:
        if entry.kind in ("label", "skip"):
            self._answer(entry)
        elif entry.kind == "forget":
            self._forget(entry.key or "")
        elif entry.kind == "mark" and entry.label:
            self._state.apply(Marked(entry.label, entry.value == "normal"))
        elif entry.kind == "mark":
            self._state.apply(MarkedAll(entry.value == "normal"))
        elif entry.kind == "rename":
            self._rename(entry.label or "", entry.value or "")

    def _answer(self, entry: Entry) -> None:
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
        self._free_shortcut(self.answers.pop(key, None))

    def _rename(self, old: str, new: str) -> None:
        if old == new:
            return
        shortcut = self.shortcuts.pop(old, None)
        if shortcut is not None and new not in self._state.counts:
            self.shortcuts[new] = shortcut
        self._state.apply(Renamed(old, new))
        self.answers |= {key: entry._replace(label=new) for key, entry in self.answers.items() if entry.label == old}

    def _give_shortcut(self, label: str) -> None:
        free = [key for key in CLASS_KEYS if key not in self.shortcuts.values()]
        if label.isdecimal():  # a class named 3 is on the key 3 or on a letter, never on another digit
            free = [key for key in free if key == label or key.isalpha()]
        if label in free:
            self.shortcuts[label] = label
        elif free:
            self.shortcuts[label] = free[0]

    def _free_shortcut(self, replaced: Entry | None) -> None:
        if replaced and replaced.label is not None and replaced.label not in self._state.counts:
            self.shortcuts.pop(replaced.label, None)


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
        "skip": f"{row} skipped",
        "forget": f"answer removed from {row}",
        "rename": f'"{first.label}" renamed to "{first.value}"',
        "mark": f'"{first.label}" set as {role}',
    }[first.kind]
