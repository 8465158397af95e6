"""What the user has said so far, as a log of events and the state that it leads to.

`Discovery` names a row by its position, and a project by its key. Both replay their events through `Answers`.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from rarefind.learning.labels import Label

Row = Any  # a position or a key


class Offer(NamedTuple):
    """The question that a row was put as: its goal, and what that goal needs to know later, fit for JSON."""

    goal: str
    detail: dict[str, float] | None = None


class Told(NamedTuple):
    row: Row
    label: Label
    offer: Offer | None = None


class Skipped(NamedTuple):
    row: Row
    offer: Offer | None = None


class Forgotten(NamedTuple):
    row: Row


class Renamed(NamedTuple):
    old: Label
    new: Label


class Marked(NamedTuple):
    label: Label
    normal: bool


class MarkedAll(NamedTuple):
    """Every class, present and future, gets this role until it is marked itself."""

    normal: bool


Event = Told | Skipped | Forgotten | Renamed | Marked | MarkedAll


def _itself(label: Label) -> Label:
    return label


class Answers:
    """The state after some events. A row is in `labels` or in `skipped`, or is unanswered.

    Parameters
    ----------
    normal : labels
        The classes that are normal from the start.
    role_key : function of a label
        What a role is filed under. A role may be set before its class is found, and so under another spelling.
    """

    def __init__(
        self,
        normal: Iterable[Label] = (),
        events: Iterable[Event] = (),
        *,
        role_key: Callable[[Label], Label] = _itself,
    ) -> None:
        self.labels: dict[Row, Label] = {}  # in the order of each row's first label
        self.skipped: dict[Row, None] = {}  # an ordered set
        self.offers: dict[Row, Offer] = {}  # the question that each row first answered, if it was asked about
        self.counts: dict[Label, int] = {}  # a class keeps its place for as long as it has a row
        self.is_normal = {role_key(label): True for label in normal}  # only the roles that the user has set
        self._role_key = role_key
        self._default_role: bool | None = None
        for event in events:
            self.apply(event)

    def apply(self, event: Event) -> None:
        match event:
            case Told(row, label, offer):
                self._attach(row, offer)
                self.counts[label] = self.counts.get(label, 0) + 1
                self._uncount(row)
                self.skipped.pop(row, None)
                self.labels[row] = label
            case Skipped(row, offer):
                self._attach(row, offer)
                self._unlabel(row)
                self.skipped[row] = None
            case Forgotten(row):
                self._unlabel(row)
                self.skipped.pop(row, None)
                self.offers.pop(row, None)
            case Renamed(old, new) if old != new and old in self.counts:
                self._rename(old, new)
            case Marked(label, normal):
                self.is_normal[self._role_key(label)] = normal
            case MarkedAll(normal):
                self.is_normal = {}
                self._default_role = normal

    @property
    def classes(self) -> list[Label]:
        """The classes in the order of their first row."""
        return list(dict.fromkeys(self.labels.values()))

    def role_of(self, label: Label) -> bool | None:
        """Whether the user has set this class as normal; `None` if the user has not said."""
        return self.is_normal.get(self._role_key(label), self._default_role)

    def _attach(self, row: Row, offer: Offer | None) -> None:
        """A changed answer is still an answer to the first question."""
        if offer is not None and row not in self.labels and row not in self.skipped:
            self.offers[row] = offer

    def _rename(self, old: Label, new: Label) -> None:
        role = self.is_normal.pop(self._role_key(old), None)
        if new in self.counts:  # in a merge, the receiving class keeps its place and its role
            self.counts[new] += self.counts.pop(old)
        else:
            self.counts = {new if label == old else label: count for label, count in self.counts.items()}
            if role is not None:
                self.is_normal[self._role_key(new)] = role
        self.labels = {row: new if label == old else label for row, label in self.labels.items()}

    def _unlabel(self, row: Row) -> None:
        self._uncount(row)
        self.labels.pop(row, None)

    def _uncount(self, row: Row) -> None:
        label = self.labels.get(row)
        if label is None:
            return
        self.counts[label] -= 1
        if not self.counts[label]:
            del self.counts[label]
