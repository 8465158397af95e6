"""What the log adds up to: each row's answer, and the classes."""

from collections import Counter
from collections.abc import Iterable, Iterator

from rarefind.errors import InputError
from rarefind.learning.labels import name_key
from rarefind.project.names import CLASS_KEYS
from rarefind.project.store import Entry

ANSWER_KINDS = ("label", "skip")


class History:
    """The state after some log entries.

    Attributes
    ----------
    answers : dict of key to Entry
        The answer in force for each row, under its class's present name, in the order of the rows' first answers.
    counts : Counter of class to int
    shortcuts : dict of class to str
        The key to press. A class keeps it for as long as it exists, whatever happens to the others.
    actions : dict of action to list of Entry
        The actions that have not been undone, oldest first.
    """

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.n_entries = 0
        self.actions: dict[str, list[Entry]] = {}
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
        if has_undo:
            self._replay()

    @property
    def last_action(self) -> str | None:
        return next(reversed(self.actions), None)

    def latest_answers(self) -> Iterator[Entry]:
        """The answers in force, the most recently given first."""
        for action, entries in reversed(self.actions.items()):
            for entry in reversed(entries):
                if (answer := self.answers.get(entry.key or "")) and answer.action == action:
                    yield answer

    def find_class(self, name: str) -> str | None:
        """The class of this name, whatever its case and spacing."""
        if name in self.counts:
            return name
        wanted = name_key(name)
        return next((known for known in self.counts if name_key(known) == wanted), None)

    def known_class(self, name: str) -> str:
        if (found := self.find_class(name)) is None:
            listed = ", ".join(f'"{known}"' for known in self.counts) or "none yet"
            raise InputError(f'there is no class "{name}"; the classes are: {listed}')
        return found

    def is_normal(self, label: str) -> bool | None:
        """The role that the user has set, if any. It may have been set before the class was found."""
        return self._roles.get(name_key(label), self._default_role)

    def _replay(self) -> None:
        self.answers: dict[str, Entry] = {}
        self.counts: Counter[str] = Counter()
        self._roles: dict[str, bool] = {}
        self._default_role: bool | None = None
        self.shortcuts: dict[str, str] = {}
        for entries in self.actions.values():
            for entry in entries:
                self._apply(entry)

    def _apply(self, entry: Entry) -> None:
        key, label, value = entry.key or "", entry.label or "", entry.value or ""
        if entry.kind in ANSWER_KINDS:
            replaced = [self.answers.get(key), self.answers.pop(value, None)]
            self.answers[key] = entry
            self._count(entry)
            for answer in replaced:
                self._uncount(answer)
        elif entry.kind == "forget":
            self._uncount(self.answers.pop(key, None))
        elif entry.kind == "mark" and label:
            self._roles[name_key(label)] = value == "normal"
        elif entry.kind == "mark":
            self._roles, self._default_role = {}, value == "normal"
        elif entry.kind == "rename" and label in self.counts and label != value:
            self._rename(label, value)

    def _count(self, answer: Entry) -> None:
        if (label := answer.label) is None:
            return
        if label not in self.counts:
            free = [key for key in CLASS_KEYS if key not in self.shortcuts.values()]
            if label.isdecimal():  # a class named 3 is on the key 3 or on a letter, never on another digit
                free = [key for key in free if key == label or key.isalpha()]
            if free:
                self.shortcuts[label] = label if label in free else free[0]
        self.counts[label] += 1

    def _uncount(self, answer: Entry | None) -> None:
        if answer and (label := answer.label) is not None:
            self.counts[label] -= 1
            if not self.counts[label]:
                del self.counts[label]
                self.shortcuts.pop(label, None)

    def _rename(self, old: str, new: str) -> None:
        role, shortcut = self._roles.pop(name_key(old), None), self.shortcuts.pop(old, None)
        if new in self.counts:  # in a merge, the receiving class keeps its place, key and role
            self.counts[new] += self.counts.pop(old)
        else:
            self.counts = Counter({new if label == old else label: n for label, n in self.counts.items()})
            self._roles |= {} if role is None else {name_key(new): role}
            self.shortcuts |= {} if shortcut is None else {new: shortcut}
        self.answers |= {key: entry._replace(label=new) for key, entry in self.answers.items() if entry.label == old}


def describe(entries: list[Entry]) -> str:
    """One action in a few words."""
    first = entries[0]
    if first.kind == "mark" and first.label is None:
        return "the normal classes set"
    if len(entries) > 1:
        return f"{len(entries):,} answers given together"
    row = f"row {first.row:,}" if first.row else "a row that is gone"
    return {
        "label": f'{row} labelled "{first.label}"',
        "skip": f"{row} skipped",
        "forget": f"answer removed from {row}",
        "rename": f'"{first.label}" renamed to "{first.value}"',
        "mark": f'"{first.label}" set as {"normal" if first.value == "normal" else "of interest"}',
    }[first.kind]
