"""Which row of the open batch each answer in force belongs to."""

from collections.abc import Sequence

from rarefind.project.following import Follower, Place
from rarefind.project.records import Entry
from rarefind.project.store import Store


class Seating:
    """`seat` replaces the attributes and never changes them, so a shallow copy keeps its state.

    `batch` is the number of the batch whose rows are the follower's.

    Attributes
    ----------
    answers, by_key : dict to Entry
        The answers whose rows are here, by row and by the key that the row has today.
    orphans, elsewhere : list of Entry
        The answers whose rows are not here: those of this batch, and those of the others.
    edited : set of row
    """

    def __init__(self, store: Store, follower: Follower, batch: int) -> None:
        self.answers: dict[int, Entry] = {}
        self.by_key: dict[str, Entry] = {}
        self.orphans: list[Entry] = []
        self.elsewhere: list[Entry] = []
        self.edited: set[int] = set()
        self._store = store
        self._index = follower.index
        self._follower = follower
        self._batch = batch
        self._places: dict[tuple[str | None, int | None], Place | None] = {}

    def row_of(self, answer: Entry) -> int | None:
        place = self._places.get((answer.key, answer.row))
        return None if place is None else place.row

    def expect(self, answer: Entry, row: int) -> None:
        """Spare the search for an answer that is about to be given."""
        self._places[answer.key, answer.row] = Place(row)

    def seat(self, answers: Sequence[Entry]) -> None:
        """Give each row its answer. Of two that have come to one row, the row's own holds, or else the later."""
        self._place([answer for answer in answers if (answer.key, answer.row) not in self._places])
        placed = [(answer, self._places[answer.key, answer.row]) for answer in answers]
        absent = [answer for answer, place in placed if place is None]
        present = [(answer, place) for answer, place in placed if place is not None]
        orphans = [answer for answer in absent if answer.batch == self._batch]
        seated: dict[str, tuple[Entry, Place]] = {}
        for key, (answer, place) in zip(self._index.keys([place.row for _, place in present]), present, strict=True):
            rival = seated.get(key)
            if rival and (rival[0].key == key, rival[0].time) > (answer.key == key, answer.time):
                orphans.append(answer)
                continue
            if rival:
                orphans.append(rival[0])
            seated[key] = answer, place
        self.orphans = orphans
        self.elsewhere = [answer for answer in absent if answer.batch != self._batch]
        self.by_key = {key: answer for key, (answer, _) in seated.items()}
        self.answers = {place.row: answer for answer, place in seated.values()}
        self.edited = {place.row for _, place in seated.values() if place.is_edited}

    def _place(self, answers: list[Entry]) -> None:
        """Later batches' answers are found by key alone: they may be coming in one by one, from another process."""
        own = [answer for answer in answers if answer.batch == self._batch]
        earlier = [answer for answer in answers if answer.batch < self._batch]
        later = [answer for answer in answers if answer.batch > self._batch]
        for group, locate in (own, self._locate), (earlier, self._locate_repeats), (later, self._follower.same_key):
            if group:
                self._places.update(zip(((answer.key, answer.row) for answer in group), locate(group), strict=True))

    def _locate(self, answers: Sequence[Entry]) -> list[Place | None]:
        """Where their rows are. The kept rows are read only if one has moved, or lacks its cells."""
        places = self._follower.unmoved(answers)
        if None not in places and not self._store.lacks_cells():
            return places
        keys = [answer.key or "" for answer in answers]
        kept_rows = self._store.kept_rows(keys if self._places else None)
        places = self._follower.locate(answers, kept_rows)
        if findings := self._follower.findings(answers, places, kept_rows):
            self._store.keep(findings)
        return places

    def _locate_repeats(self, answers: Sequence[Entry]) -> list[Place | None]:
        kept_rows = self._store.kept_rows([answer.key or "" for answer in answers])
        places = self._follower.locate_repeats(answers, kept_rows)
        if findings := self._follower.findings(answers, places, kept_rows, are_earlier=True):
            self._store.keep(findings)
        return places
