"""The service's three addresses. Every reply is JSON, and a refusal is an object with an `error`."""

import json
from typing import Any, Protocol

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from rarefind.errors import InputError
from rarefind.reading.stream.json_lines import parse_json
from rarefind.service.access import check_access

MAX_REQUEST_BYTES = 10_000_000  # some 40,000 rows of a dozen columns, which hold up other requests for under a second
MAX_REQUEST_ROWS = 50_000  # so that the reply to a list of tiny rows is bounded too
QUICK_BYTES = 2**14  # of a request that is scored in the server's own thread; handing it over would cost as much again
METHODS = {"/score": "POST", "/health": "GET", "/columns": "GET"}
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Backend(Protocol):
    @property
    def is_busy(self) -> bool:
        """Whether `score` would have to wait."""

    def score(self, rows: list[Any]) -> bytes:
        """A JSON list with a result for each row."""

    def health(self) -> dict[str, Any]: ...

    def description(self) -> dict[str, Any]: ...


class Routes:
    """An ASGI application."""

    def __init__(self, backend: Backend, token: str | None = None) -> None:
        self._backend = backend
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = Response(await self._reply(Request(scope, receive)), 200, HEADERS, "application/json")
        except HTTPException as refusal:
            headers = {**HEADERS, **(refusal.headers or {})}
            response = Response(json.dumps({"error": refusal.detail}), refusal.status_code, headers, "application/json")
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    async def _reply(self, request: Request) -> bytes | str:
        check_access(request.headers, self._token)
        path = request.scope["path"]
        if path not in METHODS:
            known = ", ".join(f"{method} {name}" for name, method in METHODS.items())
            raise HTTPException(404, f"the service has {known}")
        if request.method != METHODS[path]:
            raise HTTPException(405, f"use {METHODS[path]} {path}", {"Allow": METHODS[path]})
        if path == "/health":
            return json.dumps(self._backend.health())
        if path == "/columns":
            return json.dumps(self._backend.description())
        body = await _body(request)
        if len(body) <= QUICK_BYTES and not self._backend.is_busy:
            return self._score(body)
        return await run_in_threadpool(self._score, body)

    def _score(self, body: bytes) -> bytes:
        try:
            rows = parse_json(body)
        except InputError as error:
            raise HTTPException(400, f"the request is {error}") from None
        if not isinstance(rows, list):
            raise HTTPException(400, 'send a JSON list of rows, even for one row: [{"column": value, ...}]')
        if len(rows) > MAX_REQUEST_ROWS:
            raise _too_large()
        return self._backend.score(rows)


async def _body(request: Request) -> bytes:
    """It is refused by its stated length or, if it comes in chunks, as soon as it passes the limit."""
    if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        raise _too_large()
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise _too_large()
    return bytes(body)


def _too_large() -> HTTPException:
    limits = f"{MAX_REQUEST_BYTES:,} bytes and {MAX_REQUEST_ROWS:,} rows"
    return HTTPException(413, f"a request may have at most {limits}; send the rows in several")
