"""Score rows as they come, for a stream or a service. A row that cannot be scored gets an error, and the rest go on."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from rarefind.detection.assessment import DECIMALS, LIVE_COLUMNS, OWN_COLUMNS, assess_block, carried, score_columns
from rarefind.detection.fitted import Fitted, alert_cut
from rarefind.detection.scoring import block_rows
from rarefind.detection.tail import Tail
from rarefind.detection.watch import ColumnWatch, findings_of, warning_of
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.entities.events import TIME
from rarefind.encoding.findings import MIN_COMPARED
from rarefind.encoding.readings import is_optional
from rarefind.errors import InputError, option
from rarefind.frames.convert import plain_name
from rarefind.frames.formats import Format
from rarefind.reading.options import ReadOptions
from rarefind.reading.stream.fields import Errors, Field, Fields, Piece
from rarefind.reading.stream.json_lines import JsonRows

REMEMBERED_CELLS = 2**25  # of the rows that are kept for one entity column: a quarter of a gigabyte
TRIAL_CELLS = {"number": 1, "date": "2024-01-31T09:30:00Z", "text": "a trial"}


class LiveScorer:
    """It holds the entities' latest rows and a window of all rows, so it is not safe for threads.

    `keep` names columns to give back beside the id. `history` has the rows before the first piece.
    """

    def __init__(self, detector: Fitted, *, keep: Iterable[str] = (), history: Any = None) -> None:
        self.model = detector.model_
        self.cut = alert_cut(detector)
        encoder = self.model.encoder
        self.fields, self._carried = _fields_of(encoder, keep)
        self.watch = ColumnWatch(self.model)
        self.tail = None
        self._notes: list[str] = []
        if standings := encoder.standings_:
            self.tail = Tail(standings, history, max_rows=REMEMBERED_CELLS // len(standings.sources))
            if history is None:
                self._notes.append(
                    "each row is compared with its entity's earlier ones, so the first of each count as usual; "
                    f"give the rows so far with {option('history')}"
                )
        gaps = self.fields.typed({}, 0, {}).frame
        self._no_scores = self._scores(self.tail.extend(gaps) if self.tail else gaps)

    def score(self, piece: Piece, *, is_batch: bool = False) -> pl.DataFrame:
        """For each row: its id, the kept columns, `OWN_COLUMNS` but for the first, and `LIVE_COLUMNS`.

        If the piece `is_batch`, its sender has chosen its rows: they see each other in any order, as in a file, and
        are also checked by themselves.
        """
        errors = dict(piece.errors)
        n_rows = len(piece.frame)
        frame = piece.frame
        rows = np.arange(n_rows)
        if errors:
            rows = np.delete(rows, list(errors))
            frame = frame[rows]
        if self.tail:
            frame, rows = self._extended(self.tail, frame, rows, errors, is_batch=is_batch)
        scores, is_scored = _sparing(self._scores, frame, rows, errors)
        if not is_scored.all():
            frame = frame.filter(is_scored)
        warnings = self.watch.see(frame)
        if is_batch and len(frame) >= MIN_COMPARED and (own := warning_of(findings_of(self.model, frame))):
            warnings = [own] * len(frame)
        columns = (self._no_scores if scores is None else scores).get_columns()
        columns.append(pl.Series("warning", warnings, pl.String))
        if errors:
            places = pl.Series(dtype=pl.Int64).clear(n_rows).scatter(rows[is_scored], np.arange(len(frame)))
            columns = [column.gather(places) for column in columns]
        messages = [errors.get(row) for row in range(n_rows)] if errors else [None] * n_rows
        own_cells = carried(piece.frame, self._carried, OWN_COLUMNS + LIVE_COLUMNS)
        return pl.DataFrame([*own_cells, *columns, pl.Series("error", messages, pl.String)])

    def take_notes(self) -> list[str]:
        """What the operator should know, and has not been told."""
        notes = self._notes + self.watch.take_notes()
        self._notes = []
        return notes

    def _extended(
        self, tail: Tail, frame: pl.DataFrame, rows: np.ndarray, errors: Errors, *, is_batch: bool
    ) -> tuple[pl.DataFrame, np.ndarray]:
        was_in_order = not tail.n_late
        extend = tail.extend if is_batch else partial(_extended_in_turn, tail)
        extended, is_extended = _sparing(extend, frame, rows, errors)
        if was_in_order and tail.n_late:
            self._notes.append("some rows came after later rows of their entity, which were scored without them")
        return frame.clear() if extended is None else extended, rows[is_extended]

    def _scores(self, frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame(score_columns(self.model, frame, self.cut, decimals=DECIMALS))


def warm_up(detector: Fitted) -> None:
    """Compile or load all that a row can need, so that none has to wait for it."""
    trial = LiveScorer(detector)
    trial.cut = -np.inf  # an alert takes the longest way
    rows = JsonRows(trial.fields.written_as(ReadOptions()))
    row = {field.name: TRIAL_CELLS.get(field.format.kind) for field in trial.fields.all}
    for n_rows in (1, MIN_COMPARED):
        trial.score(rows.of_values([row] * n_rows), is_batch=True)
    # The landmarks have rows of every class, which alone reach the costly members. A whole block is searched by a tree.
    gains, points, _ = trial.model.landmarks
    view = np.divide(points, gains, out=np.zeros_like(points), where=gains > 0)
    block = np.zeros((max(len(view), block_rows(trial.model)), len(gains)), np.float32)
    block[: len(view)] = view
    assess_block(trial.model, block, cut=alert_cut(detector))


def _extended_in_turn(tail: Tail, frame: pl.DataFrame) -> pl.DataFrame:
    """`tail.extend`, where no row sees one that came after it, since that one might as well be in the next piece."""
    events = tail.standings.events(frame)
    overtaken = np.full(len(frame), -1)  # for each row, the one before it of its entity, if that has a later time
    for entity in tail.standings.entities.values():
        rows = np.flatnonzero(~np.isnan(events[:, entity] + events[:, TIME]))
        rows = rows[np.argsort(events[rows, entity], kind="stable")]
        is_late = (np.diff(events[rows, entity]) == 0) & (np.diff(events[rows, TIME]) < 0)
        np.maximum.at(overtaken, rows[1:][is_late], rows[:-1][is_late])
    starts = [0]
    for row in np.flatnonzero(overtaken >= 0).tolist():
        if overtaken[row] >= starts[-1]:
            starts.append(row)
    return pl.concat([tail.extend(frame[start:stop]) for start, stop in pairwise([*starts, len(frame)])])


def _sparing(
    step: Callable[[pl.DataFrame], pl.DataFrame], frame: pl.DataFrame, rows: np.ndarray, errors: Errors
) -> tuple[pl.DataFrame | None, np.ndarray]:
    """The step's result for the rows that it takes, and which those are. Halving finds the others, for `errors`."""
    if not len(rows):
        return None, np.ones(0, bool)
    try:
        return step(frame), np.ones(len(rows), bool)
    except (InputError, pl.exceptions.PolarsError) as error:
        if len(rows) == 1:
            errors[int(rows[0])] = str(error).partition("\n")[0]
            return None, np.zeros(1, bool)
    middle = len(rows) // 2
    halves = [_sparing(step, frame[half], rows[half], errors) for half in (slice(middle), slice(middle, None))]
    results = [result for result, _ in halves if result is not None]
    return pl.concat(results) if results else None, np.concatenate([is_taken for _, is_taken in halves])


def _fields_of(encoder: Encoder, keep: Iterable[str]) -> tuple[Fields, list[str]]:
    """What is read of each row, in the training table's order, and the names of the fields that are given back."""
    spellings = encoder.spellings()
    names = encoder.table_names
    read = {source.name: source for source in encoder.standings_.sources} if encoder.standings_ else {}
    if encoder.id_column_ in read:  # it only tells a row from a copy of it
        del read[encoder.id_column_]
    read |= {column.name: column for column in encoder.columns_ if column.is_used}
    fields = {
        name: Field(
            name,
            spellings[plain_name(name)],
            is_used=True,
            is_required=not is_optional(read[name]),
            takes_words=getattr(read[name], "has_strays", False),
        )
        for name in names
        if name in read
    }
    trained = {plain_name(name): name for name in names}
    given_back = [encoder.id_column_] if encoder.id_column_ else []
    kept = [trained.setdefault(plain_name(name), name) for name in keep]
    for name in given_back + kept:
        fields.setdefault(name, Field(name, Format("text"), is_required=name in kept))
    return Fields(fields.values(), names), given_back + kept
