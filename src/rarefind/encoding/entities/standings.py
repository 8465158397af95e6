"""Each row's standing against the earlier rows of its entity.

These are the recency, frequency and amount aggregates of fraud detection (Whitrow et al., "Transaction aggregation as
a strategy for credit card fraud detection", 2009). "Earlier" goes by time, and among equal times by row. A row looks
back a bounded number of rows, so a bounded tail of a table is all the history that later rows need.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import polars as pl

from rarefind.compute.blocks import run_blocks
from rarefind.compute.memory import require_memory
from rarefind.encoding.entities.events import KEPT, MINUTE, TIME, Key, Moment, Timeline, are_resent, read_events
from rarefind.encoding.entities.measures import FEWEST_EARLIER, are_short, measured
from rarefind.encoding.findings import MIN_COMPARED, MINORITY, Finding
from rarefind.encoding.kinds.number import Number
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.kinds.standing import Standing
from rarefind.encoding.readings import ColumnReader
from rarefind.encoding.storage import column_from_fields, fields_of
from rarefind.errors import InputError, option
from rarefind.frames.convert import as_frame, find_columns
from rarefind.wording import percent

RECENT_ROWS = 8  # fit under a row on the page
WORKING_COLUMNS = 6  # of float64, beside the events and the results
MORE_SHORT = 0.4  # of the rows, beyond the share in training; newcomers alone hardly make so many
_SOURCES: dict[str, type[Column]] = {kind.__name__: kind for kind in (Key, Moment, Number)}


@dataclass
class Standings:
    """The fitted stage. It holds no id, and no value of a single entity.

    Attributes
    ----------
    sources : list of Column
        What reads each column of the events: the time, the row's id, the entities, and the columns that are compared.
    columns : list of Standing
        The columns that `extend` adds, those of one entity column together.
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

        The rows may come in any order. `history` has earlier rows, or the last of them, and may overlap the frame.
        Warns if history is plainly lacking. To say that there is none, give a table of no rows.
        """
        if set(self.names) <= set(frame.columns):
            return frame
        return self.joined(frame, self.after(self._given(history), self.events(frame)))

    def extend_pieces(self, read: Callable[[], Iterable[pl.DataFrame]], history: Any = None) -> Iterator[pl.DataFrame]:
        """`extend` for a table that `read` yields in pieces. It is read twice, and only its events are held whole."""
        events = [self.events(frame) for frame in read()]
        if not events:
            return
        ends = np.cumsum([len(piece) for piece in events])
        values = self.after(self._given(history), np.concatenate(events))
        del events
        for frame, piece in zip_longest(read(), np.split(values, ends[:-1])):
            if frame is None or piece is None or len(frame) != len(piece):
                raise InputError("the table changed while it was read, which entities need twice; score a copy of it")
            yield self.joined(frame, piece)

    def are_last(self, events: np.ndarray, n: int = KEPT) -> np.ndarray:
        """Whether each event is among the last `n` of one of its entities."""
        is_kept = np.zeros(len(events), bool)
        for entity in self.entities:
            is_kept[self.timeline(events, entity).last_rows(n)] = True
        return is_kept

    def recent(self, frame: pl.DataFrame, row: int, n: int = RECENT_ROWS) -> np.ndarray:
        """The positions of the last `n` rows before this one, oldest first, by the first of the entity columns."""
        entity = next(iter(self.entities))
        ids = frame[find_columns(entity, frame.columns)[0]]
        own = (ids == ids.slice(row, 1)).arg_true().to_numpy().astype(np.intp)
        if not len(own):
            return own
        timeline = self.timeline(self.events(frame[own]), entity)
        originals = np.arange(len(own))
        originals[timeline.copies] = timeline.originals
        place = np.flatnonzero(timeline.rows == originals[own.searchsorted(row)]).max(initial=0)
        return own[timeline.rows[:place][-n:]]

    def events(self, frame: pl.DataFrame) -> np.ndarray:
        """The matrix of the frame's rows, with a column for each of `sources`. NaN is a gap."""
        width = len(self.sources) + WORKING_COLUMNS + len(self.columns)
        require_memory(8 * width * len(frame), f"The history of {len(frame):,} rows")
        return read_events(self._reader, frame)

    def timeline(self, events: np.ndarray, entity: str) -> Timeline:
        """A row that comes again through a spreadsheet has lost its seconds, and is still a copy."""
        return Timeline.of(events, self.entities[entity], slack=MINUTE if self._is_dated else 0.0)

    def are_among(self, events: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Whether each event is among the others too, with or without its seconds."""
        return are_resent(events, others) if self._is_dated else np.zeros(len(events), bool)

    def measure(self, events: np.ndarray, entity: str, start: int = 0) -> tuple[np.ndarray, Timeline]:
        """The events' standings for one entity column, of shape (n_events, n_its_columns), and their timeline.

        The events before `start` are only history: their standings mean nothing, and the timeline may leave them out.
        """
        timeline = self.timeline(events, entity)
        if start:
            timeline = timeline.since(start)
        columns = [column for column in self.columns if column.entity == entity]
        values = np.full((len(events), len(columns)), np.nan, np.float32)
        blocks = timeline.blocks()

        def fill(position: int, _: int) -> None:
            rows = timeline.rows[blocks[position]]
            n_earlier = timeline.n_earlier[blocks[position]]
            sources = events.take(rows, axis=0).T.copy()
            found = [measured(c, sources[self._position_of[c.source]], sources[TIME], n_earlier) for c in columns]
            values[rows] = np.array(found, np.float32).T

        if len(blocks) == 1:
            fill(0, 1)
        else:
            run_blocks(fill, n_items=len(blocks), block_size=1)
        values[timeline.copies] = values[timeline.originals]
        return values, timeline

    def joined(self, frame: pl.DataFrame, values: np.ndarray) -> pl.DataFrame:
        """The frame with these standings, in place of any that it has."""
        names = self.names
        if not set(names).isdisjoint(frame.columns):
            frame = frame.drop(names, strict=False)
        added = [pl.Series(name, own, nan_to_null=True) for name, own in zip(names, values.T, strict=True)]
        return frame.hstack(added)

    def history_events(self, history: Any) -> np.ndarray:
        try:
            frame = as_frame(history)
            return self.events(frame) if len(frame) else np.empty((0, len(self.sources)))
        except InputError as error:
            raise InputError(f"in the history, {error}") from None

    def check(self, frame: pl.DataFrame) -> list[Finding]:
        """A finding for each column of ids that is empty throughout. The encoder does not look at those."""
        findings = []
        for source, position in zip(self.sources, self._reader.positions(frame.columns), strict=True):
            if position is None or not (source.name in self.entities or source.name in self.partners):
                continue
            gap_share = self.short_share if source.name in self.entities else source.gap_share
            cells = frame.to_series(position)
            if gap_share < MINORITY and _is_empty(source, cells.head(MIN_COMPARED)) and _is_empty(source, cells):
                message = f'column "{source.name}" has no value in any row, so no row can be compared by it'
                findings.append(Finding(source.name, "empty", message, is_broken=True))
        return findings

    def after(self, history: np.ndarray | None, events: np.ndarray) -> np.ndarray:
        """The standings of the events, given those of a history, with a column for each of `columns`."""
        earlier = events[:0] if history is None else history
        is_said_to_be_first = history is not None and not len(earlier)
        if len(earlier):
            is_needed = np.zeros(len(earlier), bool)
            for key in self.entities.values():
                is_needed |= pl.Series(earlier[:, key]).is_in(pl.Series(events[:, key]).implode()).to_numpy()
            is_needed &= ~self.are_among(earlier, events)
            if not is_needed.all():
                earlier = earlier[is_needed]
        both = np.concatenate([earlier, events]) if len(earlier) else events
        found: list[np.ndarray] = []
        for entity in self.entities:
            values, timeline = self.measure(both, entity, start=len(earlier))
            if not found and len(events) and not is_said_to_be_first:
                share = are_short(timeline, len(both))[len(earlier) :].mean()
                self._warn_if_history_lacks(events, share, is_given=history is not None)
            found.append(values[len(earlier) :])
        return np.hstack(found)

    def _given(self, history: Any) -> np.ndarray | None:
        return None if history is None else self.history_events(history)

    def _warn_if_history_lacks(self, events: np.ndarray, share: float, *, is_given: bool) -> None:
        """Rows that start later than the fitted table did have a past, whether or not it shows in their number."""
        entity = next(iter(self.entities))
        are_many_short = len(events) >= MIN_COMPARED and share > self.short_share + MORE_SHORT
        if not is_given and (are_many_short or np.fmin.reduce(events[:, TIME]) > self.start):
            message = (
                f'the model compares each row with the earlier rows of its "{entity}", and was given none from before '
                f"this table, so the first rows of each count as usual for it; give them with {option('history')}"
            )
        elif are_many_short:
            message = (
                f'{percent(share)} of the rows have under {FEWEST_EARLIER} earlier rows of their "{entity}" '
                f"({percent(self.short_share)} in training), and count as usual for it; check that the history has "
                f'the same ids, and that its "{self.time}" comes before theirs'
            )
        else:
            return
        warnings.warn(message, stacklevel=2)

    @property
    def _is_dated(self) -> bool:
        return isinstance(self.sources[TIME], Moment)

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


def _is_empty(source: Column, cells: pl.Series) -> bool:
    return bool(source.read(cells)[0].is_nan().all())
