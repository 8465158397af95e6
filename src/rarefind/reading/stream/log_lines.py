"""The rows of a log that is being written.

Only the next entry shows that one has no stack trace, or that its trace is complete. So the latest entry waits for a
moment, and is then answered as it stands. If more of it comes after that, it is given again, whole.
"""

import re
import time

import polars as pl

from rarefind.reading.log_shapes import ENTRY_STARTS, UNINDENTED, LogShape
from rarefind.reading.sheet import TOP_ROWS
from rarefind.reading.sources.log import NAME, joined_traces, last_entry, log_fields, log_lines
from rarefind.reading.stream.fields import Fields, Piece

# A logger writes a trace at once. This is just under a tick of `Arrivals`, so that one tick ends the wait.
TRACE_SECONDS = 0.015


class LogRows:
    """`names` are those of the fields on a line, which has `separator` between them if there are several."""

    def __init__(self, fields: Fields, names: list[str], separator: str = "") -> None:
        self._fields = fields
        self._names = names
        self._shape = LogShape(UNINDENTED, separator, len(names))
        self._n_to_look_at = TOP_ROWS  # lines, of which the first that starts like an entry shows how all do
        self._held = pl.Series(NAME, [], pl.String)  # the lines from the latest entry on
        self._answered: list[str] = []  # the rows that they have been given as
        self._waiting_since: float | None = None

    def read(self, text: bytes, *, is_last: bool = False) -> list[Piece]:
        pieces: list[Piece] = []
        if text:
            lines = log_lines(text.decode(errors="replace").encode())
            if self._n_to_look_at > 0:
                lines = self._after_first_entry(lines, pieces)
            self._held = pl.concat([self._held, lines])
            pieces += self._release(last_entry(self._held, self._shape.entry_start))
            self._waiting_since = self._waiting_since or time.monotonic()
        if is_last:
            pieces += self._release(len(self._held))
        elif self._waiting_since and time.monotonic() - self._waiting_since >= TRACE_SECONDS:
            rows, _ = joined_traces(self._held, self._shape.entry_start)
            pieces += self._unanswered(rows)
            self._answered = rows.to_list()
            self._waiting_since = None
        return pieces

    def _after_first_entry(self, lines: pl.Series, pieces: list[Piece]) -> pl.Series:
        """If an entry is among these lines, release those before it and take on its pattern. Returns the others."""
        for position, line in enumerate(lines[: self._n_to_look_at]):
            for pattern in ENTRY_STARTS:
                if re.match(pattern, line):
                    self._held = pl.concat([self._held, lines[:position]])
                    pieces += self._release(len(self._held))
                    self._shape = self._shape._replace(entry_start=pattern)
                    self._n_to_look_at = 0
                    return lines[position:]
        self._n_to_look_at -= len(lines)
        return lines

    def _release(self, n_lines: int) -> list[Piece]:
        if not n_lines:
            return []
        rows, _ = joined_traces(self._held[:n_lines], self._shape.entry_start)
        pieces = self._unanswered(rows)
        self._held = self._held[n_lines:]
        self._answered = []
        self._waiting_since = None
        return pieces

    def _unanswered(self, rows: pl.Series) -> list[Piece]:
        n_same = 0
        for answered, row in zip(self._answered, rows.head(len(self._answered)), strict=False):
            if answered != row:
                break
            n_same += 1
        if n_same == len(rows):
            return []
        columns = log_fields(rows[n_same:], self._shape).get_columns()
        piece = self._fields.typed(dict(zip(self._names, columns, strict=True)), len(rows) - n_same, {})
        return [piece._replace(n_replaced=len(self._answered) - n_same)]
