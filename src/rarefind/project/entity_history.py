"""The standings of a batch's rows, given their entities' rows in the batches before.

Every batch has the same standing columns, which the first one chooses, so that old labelled rows stay comparable with
new ones. Some frames make up for the old files:

=========  ==========================================================================================================
tail N     each entity's last rows in batch N, as far as the batches that followed have not outdated them
standings  those of the latest batch, so that opening it takes no longer as the history grows
=========  ==========================================================================================================

The latest two batches outdate nothing. So if the latest is taken back, the one before it still has all of its history.
"""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.encoder import Encoder
from rarefind.encoding.entities.events import DEPTH, TIME, Key, Moment
from rarefind.encoding.entities.standings import Standings
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.readings import NO_COLUMN
from rarefind.errors import InputError, option
from rarefind.frames.convert import find_columns, plain_name
from rarefind.frames.text import as_text
from rarefind.project.batches import ENTITIES, forget_entities, keep_frame, kept_frame, tail_name
from rarefind.project.earlier import joined
from rarefind.project.remembered import Options
from rarefind.project.retyping import columns_like
from rarefind.project.store import Store

MICROSECONDS = 10**6  # in a second


class _Past(NamedTuple):
    events: np.ndarray  # of the earlier batches' tails, the oldest first
    rows: dict[int, slice]  # where each batch's are


class EntityHistory:
    """For one batch. If the roles are new, so are the standing columns, and no earlier row is known.

    Attributes
    ----------
    stage : Standings
        Without the standings of columns that this batch lacks or ignores.
    """

    def __init__(self, store: Store, frame: pl.DataFrame, roles: Options, *, number: int, is_only_table: bool) -> None:
        self._store = store
        self._frame = frame
        self._number = number
        # Once there are old rows to compare with, no lesser change is worth new columns.
        deciding = ["entity", "time", "id", "ignore", "categorical"] if is_only_table else ["entity", "time"]
        self._state: dict[str, Any] = store.settings().get(ENTITIES) or {}
        if not self._state or any(roles.get(name) != self._state["roles"].get(name) for name in deciding):
            encoder = Encoder(**roles)
            self.extended = encoder.fit_standings(frame)
            assert encoder.standings_ is not None
            forget_entities(store)
            self._state = {"roles": dict(roles), "stage": encoder.standings_.to_dict(), "frames": {}}
            store.remember({ENTITIES: self._state})
        ignored = set(map(plain_name, roles.get("ignore", [])))
        self.stage = _among(Standings.from_dict(self._state["stage"]), frame.columns, ignored)

    @property
    def is_kept(self) -> bool:
        """Whether a later batch can do without this one's file."""
        return any(number >= self._number for number in _tail_numbers(self._state))

    @cached_property
    def extended(self) -> pl.DataFrame:
        """The batch with its standing columns."""
        if self._state["frames"].get("standings") == self._digest:
            return self._frame.hstack(kept_frame(self._store, "standings"))
        values = self.stage.after(self._past.events, self.stage.events(self._frame))
        if self.is_kept:  # or else `keep` will want it next
            del self._past
        return self.stage.joined(self._frame, values)

    def keep(self) -> None:
        events = self.stage.events(self._frame)
        is_kept = self.stage.are_last(events)
        past = self._past
        if past.rows:
            self._keep("standings", self.extended[self.stage.names], self._digest)
            *older, previous = past.rows
            is_kept &= ~self.stage.are_among(events, past.events[past.rows[previous]])
            is_last = self.stage.are_last(past.events[: past.rows[previous].start], DEPTH)
            for number in older:
                self._cut_tail(number, is_last[past.rows[number]])
        self._keep(tail_name(self._number), self._sources.filter(is_kept), self._number)
        vars(self).pop("_past", None)

    def order_notes(self, name: str) -> list[str]:
        """For a batch that has just been added. One in which no row has a standing would train as if all were usual."""
        events = self.stage.events(self._frame)
        for column, position in {self.stage.time: TIME, **self.stage.entities}.items():
            if np.isnan(events[:, position]).all():
                raise InputError(
                    f'column "{column}" of {name} has no value like those of the earlier batches, '
                    f"and {option('entity')} needs it. Nothing was added"
                )
        earlier = self.stage.history_events(self._tail(self._number - 1))[:, TIME]
        if len(earlier) and np.nanmedian(events[:, TIME]) < np.nanmedian(earlier):
            return [
                f'by "{self.stage.time}", most rows of {name} come before those of the earlier batches, which were '
                "compared without them; add the batches in order of time, the oldest first"
            ]
        return []

    @cached_property
    def _past(self) -> _Past:
        """It may be several times as large as the batch, so it is not held for long."""
        parts = [np.empty((0, len(self.stage.sources)))]
        rows = {}
        for number in _tail_numbers(self._state):
            if number < self._number:
                start = sum(map(len, parts))
                parts.append(self.stage.history_events(self._tail(number)))
                rows[number] = slice(start, start + len(parts[-1]))
        return _Past(np.concatenate(parts), rows)

    def _tail(self, number: int) -> pl.DataFrame:
        if tail_name(number) not in self._state["frames"]:
            return self._sources.clear()
        return _retyped(kept_frame(self._store, tail_name(number)), self._sources, self.stage.sources)

    def _cut_tail(self, number: int, is_kept: np.ndarray) -> None:
        if not is_kept.all():
            self._keep(tail_name(number), kept_frame(self._store, tail_name(number)).filter(is_kept), number)

    @cached_property
    def _sources(self) -> pl.DataFrame:
        """The columns that the history holds. Dates that this batch has as numbers are dates, like the others'."""
        names = {plain_name(source.name) for source in self.stage.sources}
        frame = self._frame[[name for name in self._frame.columns if plain_name(name) in names]]
        time = self.stage.sources[TIME]
        cells = frame[find_columns(time.name, frame.columns)[0]]
        if not (isinstance(time, Moment) and cells.dtype.is_numeric()):
            return frame
        seconds = pl.Series(cells.name, self.stage.events(frame)[:, TIME], nan_to_null=True)
        return frame.with_columns((seconds * MICROSECONDS).round().cast(pl.Int64).cast(pl.Datetime("us")))

    @cached_property
    def _digest(self) -> str:
        """Of all that the standings depend on. Another polars may change it, which only costs time."""
        return f"{zlib.crc32(self._sources.hash_rows().to_numpy().tobytes()):x} {self._number}"

    def _keep(self, name: str, frame: pl.DataFrame, mark: int | str) -> None:
        keep_frame(self._store, name, frame)
        self._state["frames"][name] = mark
        self._store.remember({ENTITIES: self._state})


def kept_history(store: Store) -> pl.DataFrame | None:
    """Each entity's last rows before the latest batch, and in it. None if the project has no entities."""
    state = store.settings().get(ENTITIES) or {}
    tails = [kept_frame(store, tail_name(number)) for number in _tail_numbers(state)]
    if not tails:
        return None
    sources = Standings.from_dict(state["stage"]).sources
    return joined([_retyped(tail, tails[-1], sources) for tail in tails])


def _tail_numbers(state: dict[str, Any]) -> list[int]:
    return sorted(mark for name, mark in state.get("frames", {}).items() if name != "standings")


def _retyped(kept: pl.DataFrame, like: pl.DataFrame, sources: Sequence[Column]) -> pl.DataFrame:
    """`columns_like`, but ids and categories stay text if some would be lost, as when this month's are all numbers."""
    typed = columns_like(kept, like)
    keys = {plain_name(source.name) for source in sources if isinstance(source, Key)}
    before = {plain_name(cells.name): cells for cells in kept}
    for cells in typed.get_columns():
        name = plain_name(cells.name)
        if name in keys and name in before and cells.count() < before[name].count():
            typed = typed.with_columns(as_text(before[name]).alias(cells.name))
    return typed


def _among(stage: Standings, columns: Collection[str], ignored: Collection[str]) -> Standings:
    """The time and the entities are read even if they are ignored."""
    present = set(map(plain_name, columns))
    essential = {stage.time, *stage.entities}
    for name in essential:
        if plain_name(name) not in present:
            raise InputError(f'the table has no column "{name}", which {option("entity")} needs')
    usable = present - set(ignored)
    time, row_id, *others = stage.sources
    others = [source for source in others if source.name in essential or plain_name(source.name) in usable]
    if plain_name(row_id.name) not in usable:
        row_id = replace(row_id, name=NO_COLUMN)
    names = {time.name, *(source.name for source in others)}
    return replace(
        stage,
        sources=[time, row_id, *others],
        columns=[column for column in stage.columns if column.source in names],
        partners=[name for name in stage.partners if plain_name(name) in usable],
    )
