"""Carry the entities' last rows from one piece of a stream to the next."""

from typing import Any

import numpy as np
import polars as pl

from rarefind.encoding.entities.events import TIME, Timeline
from rarefind.encoding.entities.standings import Standings

GROWTH = 8  # each run is at least this many times as long as the next, so a million rows make six or seven
KEPT_SHARE = 0.75  # of `max_rows` after forgetting, so that it is seldom needed


class Tail:
    """Give piece after piece its standings, as if the pieces were one table. It is not safe for threads.

    A piece takes time in proportion to its own rows, and memory is bounded for each entity. A row that comes again gets
    the same standing and counts once.

    Parameters
    ----------
    history : table, optional
        The rows before the first piece.
    max_rows : int, optional
        Beyond this many kept rows for one entity column, forget the entities that have gone longest without a row.

    Attributes
    ----------
    n_late : int
        How many rows came after a later row of their entity, which had been measured without them.
    """

    def __init__(self, standings: Standings, history: Any = None, *, max_rows: int | None = None) -> None:
        self.standings = standings
        self.max_rows = max_rows
        self.n_late = 0
        self._stores = {name: _Store(position, len(standings.sources)) for name, position in standings.entities.items()}
        if history is not None:
            self._keep(standings.history_events(history))

    def extend(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The frame with its standing columns, in place of any that it has. Its rows join the history."""
        events = self.standings.events(frame)
        found = []
        is_late = np.zeros(len(frame), bool)
        for entity, store in self._stores.items():
            earlier = store.rows_of(events)
            values, timeline = self.standings.measure(np.concatenate([earlier, events]), entity)
            found.append(values[len(earlier) :])
            is_late[_late_rows(timeline, n_old=len(earlier))] = True
        self._keep(events)
        self.n_late += int(is_late.sum())
        return self.standings.joined(frame, np.hstack(found))

    def passed_to(self, standings: Standings) -> "Tail | None":
        """The same history for another model's standings; None if those read a column that this has not kept."""
        kept = [(source.name, source.role) for source in self.standings.sources]
        wanted = [(source.name, source.role) for source in standings.sources]
        if not set(wanted) <= set(kept):
            return None
        columns = [kept.index(source) for source in wanted]
        tail = Tail(standings, max_rows=self.max_rows)
        for entity, store in tail._stores.items():
            store.add(self._stores[entity].whole().take(columns, axis=1))
        return tail

    def _keep(self, events: np.ndarray) -> None:
        for store in self._stores.values():
            store.add(events)
            if self.max_rows is not None and sum(len(entities) for entities, _ in store.runs) > self.max_rows:
                store.forget(n_kept=int(KEPT_SHARE * self.max_rows))


class _Store:
    """Events by entity, as a log-structured merge tree (O'Neil et al., 1996): sorted runs, the oldest first."""

    def __init__(self, entity: int, width: int) -> None:
        self.entity = entity
        self.width = width
        self.runs: list[tuple[np.ndarray, np.ndarray]] = []  # the entities, and the events

    def add(self, events: np.ndarray) -> None:
        while self.runs and len(self.runs[-1][0]) < GROWTH * len(events):
            events = np.concatenate([self.runs.pop()[1], events])
        events = events[Timeline.of(events, self.entity).last_rows()]
        if len(events):
            self.runs.append((events[:, self.entity].copy(), events))

    def whole(self) -> np.ndarray:
        events = np.concatenate([np.empty((0, self.width)), *(kept for _, kept in self.runs)])
        return events[Timeline.of(events, self.entity).last_rows()]

    def forget(self, n_kept: int) -> None:
        """Keep the entities with the latest rows."""
        events = self.whole()
        _, starts, sizes = np.unique(events[:, self.entity], return_index=True, return_counts=True)
        latest_first = np.argsort(-events[starts + sizes - 1, TIME], kind="stable")
        is_kept = np.zeros(len(sizes), bool)
        is_kept[latest_first] = np.cumsum(sizes[latest_first]) <= n_kept
        self.runs = []
        self.add(events[np.repeat(is_kept, sizes)])

    def rows_of(self, events: np.ndarray) -> np.ndarray:
        """The kept events of these events' entities."""
        wanted = np.unique(events[:, self.entity])
        found = [events[:0]]
        for entities, kept in self.runs:
            starts = entities.searchsorted(wanted)
            sizes = entities.searchsorted(wanted, "right") - starts
            if n_rows := sizes.sum():
                found.append(kept[(starts + sizes - sizes.cumsum()).repeat(sizes) + np.arange(n_rows)])
        return np.concatenate(found)


def _late_rows(timeline: Timeline, n_old: int) -> np.ndarray:
    """The new rows, counted from the first, that have an old row of their entity after them."""
    is_old = timeline.rows < n_old
    entity_numbers = np.cumsum(timeline.n_earlier == 0)
    next_old = np.minimum.accumulate(np.where(is_old, entity_numbers, len(is_old) + 1)[::-1])[::-1]
    return timeline.rows[~is_old & (next_old == entity_numbers)] - n_old
