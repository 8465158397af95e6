"""The page's requests. Each takes and returns JSON, except the downloads."""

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
from rarefind.project.sheets import csv_bytes, label_sheet
from rarefind.project.store import StoreError
from rarefind.project.view import ProjectView
from rarefind.web.cells import Json
from rarefind.web.changes import CHANGES
from rarefind.web.fields import Fields
from rarefind.web.row_view import FIRST_COLUMNS
from rarefind.web.views import Views

RECENT_ANSWERS = 30  # more than the page's History shows without scrolling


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
        reads = self.table, self.state, self.row, self.list, self.brief, self.overview, self.find, self.needs
        self._calls = {call.__name__: self._locked(call) for call in (*reads, self.labels, self.model)}
        self._calls |= {change.__name__: self._locked(self._changing(change)) for change in CHANGES}
        self._calls |= {call.__name__: call for call in (self.question, self.picture, self.report, self.train)}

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
        self._views.question(self._views.first_goal, None, None)
        self._views.overview(None)

    def table(self, fields: Fields) -> Json:
        return self._views.table()

    def state(self, fields: Fields) -> Json:
        n_recent = fields.count("recent", RECENT_ANSWERS)
        return {"state": self._views.state(n_recent, fields.optional("like", str), fields.holder)}

    def question(self, fields: Fields) -> Json:
        """If a detector has to be trained first, other tabs' answers are saved meanwhile."""
        goal = fields.required("goal", str)
        with self._lock:
            self._project.refresh()
            training = self._project.discovery.training_for(goal)
        if training:
            training()
        with self._lock:
            self._project.refresh()
            return {"question": self._views.question(goal, fields.optional("like", str), fields.holder)}

    def row(self, fields: Fields) -> Json:
        search = fields.optional("search", str) or ""
        return {"question": self._views.row(fields.row, fields.count("columns", FIRST_COLUMNS), search)}

    def list(self, fields: Fields) -> Json:
        return self._views.row_list(fields)

    def brief(self, fields: Fields) -> Json:
        return self._views.rows.briefs([self._project.checked_row(fields.row)])[0]

    def picture(self, fields: Fields) -> bytes:
        return self._views.rows.picture(fields.row, fields.required("column", int), fields.required("size", int))

    def overview(self, fields: Fields) -> Json:
        """The page asks for this while the user looks at a new row, which is the time to prepare the next one too."""
        self._project.index.use_idle_time()
        self._project.discovery.look_ahead(fields.optional("goal", str) or "discover")
        return self._views.overview(fields.optional("like", str))

    def find(self, fields: Fields) -> Json:
        """The class that a typed name is a spelling of, if any."""
        return {"name": self._project.history.find_class(fields.required("name", str))}

    def needs(self, fields: Fields) -> Json:
        return self._views.few_labels()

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

    def _changing(self, change: Callable[[ProjectView, Fields], Json]) -> Call:
        return lambda fields: change(self._project, fields) | self.state(fields)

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
