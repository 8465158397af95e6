"""The page's requests over a kernel's own channel. `widget.js` is the other end.

The widget has no synchronised state, so a saved notebook holds nothing of the table.
"""

import hashlib
import json
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import anywidget

from rarefind.notebook.document import page_document
from rarefind.project.view import ProjectView
from rarefind.web.api import Api
from rarefind.web.cells import Json

PATIENCE_SECONDS = 0.5  # a longer request, such as training, goes on beside the kernel, so that answers are still saved
N_THREADS = 8  # more than the page has slow requests at once


class PageWidget(anywidget.AnyWidget):
    """It sends only while it handles a message, since not every notebook delivers what another thread sends."""

    _esm = Path(__file__).with_name("widget.js").read_text(encoding="utf-8")

    def __init__(self, project: ProjectView, lock: AbstractContextManager[Any]) -> None:
        with lock:
            self._api = Api(project, lock)
            self._api.warm_up()
            self._scope = _scope(project)
        self._threads = ThreadPoolExecutor(N_THREADS, "rarefind-page")
        self._running: dict[str, Future[tuple[int, Json | bytes]]] = {}
        self._handling = threading.Lock()  # JupyterLab gives each browser tab a thread of its own in the kernel
        super().__init__()
        self.on_msg(self._receive)

    def _receive(self, widget: object, message: Json, buffers: object) -> None:
        with self._handling:
            if message["kind"] == "request":
                self._running[message["id"]] = self._threads.submit(self._call, message["name"], message["body"])
                wait([self._running[message["id"]]], PATIENCE_SECONDS)
            self._send_finished()
            if message["kind"] == "check":  # any that is neither running nor answered by now was lost on its way
                lost = [id for id in message["waiting"] if id not in self._running]
                self.send({"kind": "checked", "id": message["id"], "lost": lost})

    def _call(self, name: str, body: str) -> tuple[int, Json | bytes]:
        if name == "document":
            return 200, {"html": page_document(), "scope": self._scope}
        return self._api.call(name, body.encode())

    def _send_finished(self) -> None:
        for id in [id for id, call in self._running.items() if call.done()]:
            status, result = self._running.pop(id).result()
            is_file = isinstance(result, bytes)
            body = result if isinstance(result, bytes) else json.dumps(result).encode()
            self.send({"kind": "reply", "id": id, "status": status, "isFile": is_file}, [body])


def _scope(project: ProjectView) -> str:
    """A name for this project with these rows, under which the browser keeps what a restarted kernel did not save."""
    return hashlib.sha256(
        json.dumps([str(project.store.path.resolve()), project.follower.glimpse]).encode()
    ).hexdigest()
