"""What the user has said so far, as a log of events and the state that it leads to."""

from collections.abc import Iterable
from typing import NamedTuple

from rarefind.learning.labels import Label


class Told(NamedTuple):
    row: int
    label: Label


class Skipped(NamedTuple):
    row: int


class Renamed(NamedTuple):
    old: Label
    new: Label


class Marked(NamedTuple):
    label: Label
    normal: bool


Event = Told | Skipped | Renamed | Marked


class Answers:
    """The state after some events. A row is in `labels` or in `skipped`, or is unanswered."""

    def __init__(self, normal: Iterable[Label] = (), events: Iterable[Event] = ()) -> None:
        self.labels: dict[int, Label] = {}  # in the order of each row's first label
        self.skipped: dict[int, None] = {}
        self.is_normal = dict.fromkeys(normal, True)  # only the roles that the user has set
        self.counts: dict[Label, int] = {}
        for event in events:
            self.apply(event)

    def apply(self, event: Event) -> None:
        match event:
            case Told(row, label):
                self._uncount(row)
                self.skipped.pop(row, None)
                self.labels[row] = label
                self.counts[label] = self.counts.get(label, 0) + 1
            case Skipped(row):
                self._uncount(row)
                self.labels.pop(row, None)
                self.skipped[row] = None
            case Renamed(old, new) if old != new:
                role = self.is_normal.pop(old, None)
                if role is not None and new not in self.counts:  # in a merge, the receiving class keeps its role
                    self.is_normal[new] = role
                self.labels = {row: new if label == old else label for row, label in self.labels.items()}
                self.counts[new] = self.counts.get(new, 0) + self.counts.pop(old)
            case Marked(label, normal):
                self.is_normal[label] = normal

    def _uncount(self, row: int) -> None:
        if (label := self.labels.get(row)) is not None:
            self.counts[label] -= 1
            if not self.counts[label]:
                del self.counts[label]

    @property
    def classes(self) -> list[Label]:
        """The classes in the order of their first row."""
        return list(dict.fromkeys(self.labels.values()))
