"""The model in service, which follows its file."""

import datetime as dt
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from rarefind.compute.logistic import expit
from rarefind.detection.fitted import SavedDetector
from rarefind.detection.live import LiveScorer, warm_up
from rarefind.detection.streams import load_history
from rarefind.detection.tail import Tail
from rarefind.reading.options import ReadOptions
from rarefind.reading.stream.json_lines import JsonRows

LOOK_SECONDS = 0.5  # between looks at the file


class _Stamp(NamedTuple):
    """It changes when a file is written to or replaced."""

    modified: float
    size: int
    inode: int


class _Version(NamedTuple):
    scorer: LiveScorer
    rows: JsonRows
    stamp: _Stamp | None


class ServedModel:
    """Scores one request at a time, since a row may depend on those before it.

    Parameters
    ----------
    tell : callable
        It is given the notes for the operator.
    history : table or path, optional
        The rows before the first request.
    parameters : dict, optional
        The `alert_rate` and `threshold`, for this model and any that replaces it.
    reading : dict, optional
        The decimal mark and date order of cells that come as text.
    """

    def __init__(
        self,
        path: Path,
        tell: Callable[[list[str]], None],
        *,
        history: Any = None,
        parameters: dict[str, Any] | None = None,
        reading: dict[str, Any] | None = None,
    ) -> None:
        self._path = path
        self._tell = tell
        self._history = history
        self._parameters = parameters or {}
        self._reading = reading or {}
        self._lock = threading.Lock()
        self._refusal: str | None = None  # of the file as it is now
        self._n_rows = 0
        self._n_errors = 0
        self._seen = self._stamp()
        self._version = self._prepared(self._loaded(), history)
        tell(self._version.scorer.take_notes())

    @property
    def is_busy(self) -> bool:
        return self._lock.locked()

    def score(self, rows: list[Any]) -> bytes:
        with self._lock:
            scorer, reader, _ = self._version
            results = scorer.score(reader.of_values(rows), is_batch=True)
            self._n_rows += len(results)
            self._n_errors += len(results) - results["error"].null_count()
            self._tell(scorer.take_notes())
        return results.write_json().encode()

    def health(self) -> dict[str, Any]:
        version = self._version
        watch = version.scorer.watch
        problems = [problem for problem in (self._refusal, watch.warning) if problem]
        modified = version.stamp and dt.datetime.fromtimestamp(version.stamp.modified, dt.UTC).isoformat()
        return {
            "status": "degraded" if problems else "ok",
            "problems": problems,
            "notes": [finding.message for finding in watch.findings if not finding.is_broken],
            "model_modified": modified,
            "rows": self._n_rows,
            "errors": self._n_errors,
        }

    def description(self) -> dict[str, Any]:
        """The columns that a row is read for, and what the results can say."""
        scorer = self._version.scorer
        model = scorer.model
        roles = {column.name: column.role for column in model.encoder.columns_}
        columns = [
            {
                "name": field.name,
                "role": roles[field.name],
                "type": field.format.kind or "date",
                "required": field.is_required,
            }
            for field in scorer.fields.all
        ]
        return {
            "columns": columns,
            "classes": model.classes.tolist(),
            "normal": model.normal,
            "threshold": float(expit(scorer.cut)),
        }

    @contextmanager
    def following(self) -> Iterator[None]:
        """Call `refresh` from time to time while the block runs."""
        ended = threading.Event()

        def follow() -> None:
            while not ended.wait(LOOK_SECONDS):
                self.refresh()

        thread = threading.Thread(target=copy_context().run, args=[follow], name="rarefind-model", daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def refresh(self) -> None:
        """Take up the file if it has changed and is sound. Requests go to the old model until the new one is warm."""
        stamp = self._stamp()
        if stamp == self._seen:
            return
        self._seen = stamp
        try:
            self._replace(self._loaded())
        except Exception as error:  # whatever is wrong with the new model, the old one goes on
            self._refusal = f"the model file was not taken up, and the earlier model goes on: {error}"
            self._tell([self._refusal])
        else:
            self._refusal = None
            self._tell([f"took up the new {self._path}"])

    def _replace(self, detector: SavedDetector) -> None:
        standings = detector.model_.encoder.standings_
        old_tail = self._version.scorer.tail
        can_pass_on = old_tail and standings and Tail(old_tail.standings).passed_to(standings)
        version = self._prepared(detector, self._history if standings and not can_pass_on else None)
        notes = version.scorer.take_notes()
        with self._lock:
            if old_tail and standings and can_pass_on:
                version.scorer.tail = old_tail.passed_to(standings)
                notes = []  # they say that there is no history
            elif old_tail and standings:
                notes.append("the new model compares other columns, so the rows since the start are forgotten")
            self._version = version
        self._tell(notes)

    def _loaded(self) -> SavedDetector:
        return replace(SavedDetector.load(self._path), **self._parameters)

    def _prepared(self, detector: SavedDetector, history: Any) -> _Version:
        options = ReadOptions(**self._reading)
        earlier, notes = load_history(detector.model_, history, self._reading)
        self._tell(notes)
        scorer = LiveScorer(detector, history=earlier)
        warm_up(detector)
        return _Version(scorer, JsonRows(scorer.fields.written_as(options)), self._seen)

    def _stamp(self) -> _Stamp | None:
        try:
            status = self._path.expanduser().stat()
        except OSError:
            return None
        return _Stamp(status.st_mtime, status.st_size, status.st_ino)
