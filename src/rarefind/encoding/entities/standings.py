"""Each row's standing against the earlier rows of its entity.

These are the recency, frequency and amount aggregates of fraud detection (Whitrow et al., "Transaction aggregation as
a strategy for credit card fraud detection", 2009). "Earlier" goes by time, and among equal times by row. A row looks
back a bounded number of rows, so a bounded tail of a table is all the history that later rows need.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from rarefind.compute.memory import require_memory
from rarefind.encoding.entities.events import TIME, Key, Moment, Timeline
from rarefind.encoding.entities.measures import FEWEST_EARLIER, measured
from rarefind.encoding.findings import MIN_COMPARED
from rarefind.encoding.kinds.number import Number
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.kinds.standing import Standing
from rarefind.encoding.readings import ColumnReader
from rarefind.encoding.storage import column_from_fields, fields_of
from rarefind.errors import InputError, option
from rarefind.frames.convert import as_frame, find_columns

RECENT_ROWS = 8  # fit under a row on the page
WORKING_COLUMNS = 10  # of float64, beside the events and the results
MORE_UNSEEN = 0.25  # of the rows, beyond the share in training: more newcomers than a month brings
NO_HISTORY = (
    "these rows are compared with the earlier rows of their {entity}, and none were given, so the first rows of each "
    "count as usual; give the earlier rows with {option}"
)
_SOURCES: dict[str, type[Column]] = {kind.__name__: kind for kind in (Key, Moment, Number)}


@dataclass
class Standings:
    """The fitted stage. It holds no id, and no value of a single entity.

    Attributes
    ----------
    sources : list of Column
        What reads each column of the events: the time, the row's id, the entities, and the columns that are compared.
    columns : list of Standing
        The columns that `extend` adds.
    partners : list of str
        Other columns of recurring ids. Like the entities, they are no features themselves.
    start : float
        The first time in the fitted table.
    short_share : float
        The share of the fitted rows that had too few earlier ones to compare with.
    """

    sources: list[Column]
    columns: list[Standing]
    partners: list[str]
    start: float
    short_share: float

    @property
    def time(self) -> str:
        return self.sources[TIME].name

    @cached_property
    def entities(self) -> dict[str, int]:
        """Each entity column's name, and its position in the events."""
        return {column.entity: self._position_of[column.entity] for column in self.columns}

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def settled(self) -> list[Column]:
        """The columns whose roles this stage decides."""
        entities = [Column(name, "entity", "each row is compared with its earlier ones") for name in self.entities]
        reason = "a recurring id, so only whether it is new for the entity is used"
        return [*entities, *(Column(name, "partner", reason) for name in self.partners), *self.columns]

    def extend(self, frame: pl.DataFrame, history: Any = None) -> pl.DataFrame:
        """The frame with its standing columns. One that has them already is left as it is.

        The rows may come in any order. `history` has earlier rows, or the `tail` of them, and may overlap the frame.
        Warns if history is plainly lacking. To say that there is none, give a table of no rows.
        """
        if set(self.names) <= set(frame.columns):
            return frame
        return self.joined(frame, self._after(history, self.events(frame)))

    def extend_pieces(self, read: Callable[[], Iterable[pl.DataFrame]], history: Any = None) -> Iterator[pl.DataFrame]:
        """`extend` for a table that `read` yields in pieces. It is read twice, and only its events are held whole."""
        events = [self.events(frame) for frame in read()]
        if not events:
            return
        ends = np.cumsum([len(piece) for piece in events])
        values = self._after(history, np.concatenate(events))
        del events
        for frame, piece in zip(read(), np.split(values, ends[:-1], axis=1), strict=True):
            yield self.joined(frame, piece)

    def tail(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows and columns that later rows can depend on, in their order: a bounded number for each entity."""
        events = self.events(frame)
        is_kept = np.zeros(len(frame), bool)
        for entity in self.entities.values():
            is_kept[Timeline.of(events, entity).last_rows()] = True
        positions = {position for position in self._reader.positions(frame.columns) if position is not None}
        return frame[:, sorted(positions)].filter(is_kept)

    def recent(self, frame: pl.DataFrame, row: int, n: int = RECENT_ROWS) -> np.ndarray:
        """The positions of the last `n` rows before this one, oldest first, by the first of the entity columns."""
        name, entity = next(iter(self.entities.items()))
        ids = frame[find_columns(name, frame.columns)[0]]
        own = (ids == ids.slice(row, 1)).arg_true().to_numpy().astype(np.intp)
        if not len(own):
            return own
        timeline = Timeline.of(self.events(frame[own]), entity)
        place = max(0, timeline.place_of[own.searchsorted(row)])
        return own[timeline.rows[:place][-n:]]

    def events(self, frame: pl.DataFrame) -> np.ndarray:
        """The matrix of the frame's rows, with a column for each of `sources`. NaN is a gap."""
        width = len(self.sources) + WORKING_COLUMNS + len(self.columns) / 2
        require_memory(8 * width * len(frame), f"The history of {len(frame):,} rows")
        events = np.array(self._reader.read(frame).take(slice(None)), np.float64, order="C")
        events[np.isinf(events)] = np.nan
        return events

    def measure(self, events: np.ndarray, entity: str, start: int, out: np.ndarray) -> Timeline:
        """Write one entity column's standings of the events from `start` on into `out`, which has a row a column."""
        timeline = Timeline.of(events, self.entities[entity])
        places = timeline.place_of[start:]
        for column, values in zip(self.columns, out, strict=True):
            if column.entity == entity:
                source = events[timeline.rows, self._position_of[column.source]]
                values[:] = np.append(measured(column, source, timeline.n_earlier), np.nan)[places]
        return timeline

    def joined(self, frame: pl.DataFrame, values: np.ndarray) -> pl.DataFrame:
        """The frame with these standings, in place of any that it has."""
        names = self.names
        if not set(names).isdisjoint(frame.columns):
            frame = frame.drop(names, strict=False)
        return frame.hstack([pl.Series(name, own, nan_to_null=True) for name, own in zip(names, values, strict=True)])

    def history_events(self, history: Any) -> np.ndarray:
        try:
            frame = as_frame(history)
            return self.events(frame) if len(frame) else np.empty((0, len(self.sources)))
        except InputError as error:
            raise InputError(f"in the history, {error}") from None

    def _after(self, history: Any, events: np.ndarray) -> np.ndarray:
        """The standings of the events, with a row for each of `columns`."""
        earlier = events[:0] if history is None else self.history_events(history)
        is_said_to_be_first = history is not None and not len(earlier)
        is_needed = np.zeros(len(earlier), bool)
        for entity in self.entities.values():
            is_needed |= pl.Series(earlier[:, entity]).is_in(pl.Series(events[:, entity]).implode()).to_numpy()
        both = np.concatenate([earlier[is_needed], events]) if is_needed.any() else events
        start = len(both) - len(events)
        values = np.empty((len(self.columns), len(events)), np.float32)
        for position, entity in enumerate(self.entities):
            timeline = self.measure(both, entity, start, values)
            if position == 0 and not is_said_to_be_first:
                self._warn_of_lacking_history(events, timeline, has_history=history is not None)
        return values

    def _warn_of_lacking_history(self, events: np.ndarray, timeline: Timeline, *, has_history: bool) -> None:
        places = timeline.place_of[len(timeline.place_of) - len(events) :]
        is_short = np.append(timeline.n_earlier, 0)[places] < FEWEST_EARLIER
        are_many_short = len(events) >= MIN_COMPARED and is_short.mean() > self.short_share + MORE_UNSEEN
        entity = f'"{next(iter(self.entities))}"'
        if not has_history and (are_many_short or np.fmin.reduce(events[:, TIME], initial=np.nan) > self.start):
            warnings.warn(NO_HISTORY.format(entity=entity, option=option("history")), stacklevel=2)
        elif are_many_short:
            warnings.warn(
                f"{is_short.mean():.0%} of the rows have fewer than {FEWEST_EARLIER} earlier rows of their {entity} "
                f"({self.short_share:.0%} in training), and count as usual for it; check that the history has the "
                f'same ids, and that its "{self.time}" comes before theirs',
                stacklevel=2,
            )

    @cached_property
    def _reader(self) -> ColumnReader:
        return ColumnReader(self.sources)

    @cached_property
    def _position_of(self) -> dict[str, int]:
        return {source.name: position for position, source in enumerate(self.sources)}

    def to_dict(self) -> dict[str, Any]:
        """The stage as plain JSON."""
        return {
            "sources": [[type(source).__name__, fields_of(source)] for source in self.sources],
            "columns": [fields_of(column) for column in self.columns],
            "partners": self.partners,
            "start": self.start,
            "short_share": self.short_share,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The stage that `to_dict` described. Damage raises a built-in error."""
        sources = [column_from_fields(_SOURCES[kind], fields) for kind, fields in stored["sources"]]
        columns = [column_from_fields(Standing, fields) for fields in stored["columns"]]
        names = {source.name for source in sources}
        is_complete = columns and all({column.entity, column.source} <= names for column in columns)
        if not is_complete or len(sources) < 3 or any(len(source.parts()) != 1 for source in sources):
            raise ValueError("the standings lack a column")
        partners = [str(name) for name in stored["partners"]]
        return cls(sources, columns, partners, float(stored["start"]), float(stored["short_share"]))
