"""The page's requests. Each takes and returns JSON, except the downloads."""

import json
import logging
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from rarefind import report
from rarefind.errors import InputError
from rarefind.project.history import note_text
from rarefind.project.sheets import csv_bytes, label_sheet
from rarefind.project.store import StoreError
from rarefind.project.view import Answer, ProjectView
from rarefind.web.row_view import FIRST_COLUMNS, Json
from rarefind.web.views import Views

MAX_SHOWN = 2000  # columns or answers in one reply
RECENT_ANSWERS = 30  # more than the page's History shows without scrolling


class Fields:
    """A request's JSON object, with each field's type checked as it is taken."""

    def __init__(self, body: bytes) -> None:
        try:
            self._values = json.loads(body or b"{}")
        except (ValueError, RecursionError) as error:
            raise InputError("the request is not JSON") from error
        if not isinstance(self._values, dict):
            raise InputError("the request is not a JSON object")

    def optional(self, name: str, kind: type) -> Any:
        return None if self._values.get(name) is None else self.required(name, kind)

    def required(self, name: str, kind: type) -> Any:
        value = self._values.get(name)
        if type(value) is not kind:
            raise InputError(f'the request needs "{name}" as {kind.__name__}')
        if isinstance(value, str):
            return note_text(value) or ""
        return value

    def count(self, name: str, default: int) -> int:
        return min(max(self.optional(name, int) or default, 1), MAX_SHOWN)

    @property
    def row(self) -> int:
        """The row's position. The page counts from 1."""
        return self.required("row", int) - 1

    @property
    def action(self) -> str:
        """The page's name for a change. Sending the change again under this name does nothing."""
        return self.required("action", str)


Call = Callable[[Fields], Json | bytes]


class Api:
    """Saving and asking are separate requests, so an answer is confirmed even if the next question fails."""

    def __init__(self, project: ProjectView, lock: AbstractContextManager[Any] | None = None) -> None:
        """`lock` is held whenever the project is used, for a caller who uses it too."""
        self._project = project
        self._views = Views(project)
        self._lock = lock or threading.RLock()
        self._slow_lock = threading.Lock()  # for training and the report, which work on a snapshot
        self._model: bytes | None = None
        reads = self.table, self.state, self.question, self.row, self.overview, self.find, self.needs
        changes = self.answer, self.note, self.forget, self.undo, self.rename, self.mark
        self._calls = {call.__name__: self._locked(call) for call in (*reads, *changes, self.labels, self.model)}
        self._calls |= {"report": self.report, "train": self.train}

    def call(self, name: str, body: bytes) -> tuple[int, Json | bytes]:
        """Answer a request, whatever has carried it: an HTTP status, and the result or `{"error": message}`.

        Any thread may call this. `body` is a JSON object.
        """
        if name not in self._calls:
            return 404, {"error": f"there is no request named {name!r}"}
        try:
            return 200, self._calls[name](Fields(body))
        except StoreError as error:
            return 507, {"error": str(error)}
        except InputError as error:
            return 400, {"error": str(error)}
        except Exception as error:  # the page shows it, and labelling can go on
            logging.getLogger(__name__).exception("%s failed", name)
            return 500, {"error": f"{type(error).__name__}: {error}"}

    def application(self, prefix: str) -> Starlette:
        """The calls and the page's files over HTTP."""

        async def respond(request: Request) -> Response:
            status, result = await run_in_threadpool(self.call, request.path_params["name"], await request.body())
            if isinstance(result, bytes):
                return Response(result, status, media_type="application/octet-stream")
            return JSONResponse(result, status)

        calls = Route("/api/{name}", respond, methods=["POST"])
        page = Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
        theme = Route("/theme.css", lambda request: FileResponse(Path(report.__file__).with_name("theme.css")))
        return Starlette(routes=[Mount(prefix, routes=[calls, theme, page])])

    def warm_up(self) -> None:
        """Do the work on the table now, while the terminal can show its progress."""
        self._views.table()
        self._views.question(self._views.first_goal, None)
        self._views.overview(None)

    def table(self, fields: Fields) -> Json:
        return self._views.table()

    def state(self, fields: Fields) -> Json:
        return self._views.state(fields.count("recent", RECENT_ANSWERS), fields.optional("like", str))

    def question(self, fields: Fields) -> Json:
        return {"question": self._views.question(fields.required("goal", str), fields.optional("like", str))}

    def row(self, fields: Fields) -> Json:
        search = fields.optional("search", str) or ""
        return {"question": self._views.row(fields.row, fields.count("columns", FIRST_COLUMNS), search)}

    def overview(self, fields: Fields) -> Json:
        self._project.index.use_idle_time()
        return self._views.overview(fields.optional("like", str))

    def find(self, fields: Fields) -> Json:
        """The class that a typed name is a spelling of, if any."""
        return {"name": self._project.history.find_class(fields.required("name", str))}

    def needs(self, fields: Fields) -> Json:
        return self._views.few_labels()

    def answer(self, fields: Fields) -> Json:
        """No label is a skip. Unless `isNew`, the class must exist: another tab may have renamed it."""
        project = self._project
        if self._is_repeated(fields):
            return self.state(fields)
        label = fields.optional("label", str)
        if label is not None and not fields.optional("isNew", bool):
            label = project.history.known_class(label)
        earlier = project.answer_at(fields.row)
        project.record([Answer(fields.row, label, fields.optional("note", str))], fields.action)
        return {**self.state(fields), "replaced": earlier and earlier.label}

    def note(self, fields: Fields) -> Json:
        """Change an answer's note, and leave its class as it is by now."""
        earlier = self._project.answer_at(fields.row)
        if earlier is None:
            raise InputError(f"row {fields.row + 1:,} has no answer any more; its note is saved once you give it one")
        self._project.record([Answer(fields.row, earlier.label, fields.required("note", str))], fields.action)
        return self.state(fields)

    def forget(self, fields: Fields) -> Json:
        earlier = self._project.answer_at(fields.row)
        self._project.forget(fields.row, fields.action)
        return {**self.state(fields), "note": earlier and earlier.note}

    def undo(self, fields: Fields) -> Json:
        """An undone answer comes back with its `row`, and with its `note` unless that was all that it changed."""
        undone = self._project.undo(fields.required("target", str), fields.action)
        reply = {**self.state(fields), "row": None, "note": None}
        if len(undone) != 1 or undone[0].kind == "forget":
            return reply
        row = self._project.row_of(undone[0])
        if row is None:
            return reply
        reply["row"] = row + 1
        now = self._project.answer_at(row)
        if now is None or now.label != undone[0].label:
            reply["note"] = undone[0].note
        return reply

    def rename(self, fields: Fields) -> Json:
        project = self._project
        if self._is_repeated(fields):
            return self.state(fields)
        n_classes = len(project.history.counts)
        name = project.rename(fields.required("old", str), fields.required("new", str), fields.action)
        is_merged = len(project.history.counts) < n_classes
        return {**self.state(fields), "mergedInto": name if is_merged else None}

    def mark(self, fields: Fields) -> Json:
        self._project.mark(fields.required("label", str), normal=fields.required("normal", bool), action=fields.action)
        return self.state(fields)

    def labels(self, fields: Fields) -> bytes:
        return csv_bytes(label_sheet(self._project), for_excel=True)

    def report(self, fields: Fields) -> bytes:
        from rarefind.report.document import report_html

        with self._snapshot() as project:
            return report_html(project).encode()

    def train(self, fields: Fields) -> Json:
        from rarefind.report.quality import describe_detector, guessed_roles

        with self._snapshot() as project:
            detector = project.detector()
            quality = describe_detector(detector, guessed_roles(project.discovery.classes))
            needs_verifying = not (detector.quality_.is_measured or detector.model_.is_fully_labeled)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "detector.model")
            detector.save(path)
            self._model = path.read_bytes()
        return quality._asdict() | {"needsVerifying": needs_verifying}

    def model(self, fields: Fields) -> bytes:
        if self._model is None:
            raise InputError("train a detector first")
        return self._model

    def _is_repeated(self, fields: Fields) -> bool:
        return fields.action in self._project.history.actions

    def _locked(self, call: Call) -> Call:
        def locked(fields: Fields) -> Json | bytes:
            with self._lock:
                self._project.refresh()
                return call(fields)

        return locked

    @contextmanager
    def _snapshot(self) -> Iterator[ProjectView]:
        """The project as it is now, for slow work during which answers must go on being saved."""
        with self._slow_lock:
            with self._lock:
                self._project.refresh()
                snapshot = self._project.snapshot()
            yield snapshot
