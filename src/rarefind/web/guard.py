"""Who may talk to the server: the user's own browser, on the page that this run printed."""

import ipaddress
import secrets
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rarefind.errors import InputError

SECRET_BYTES = 24  # 192 random bits
MAX_REQUEST_BYTES = 1_000_000  # many times the longest note
DEFAULT_PORTS = {"http": 80, "https": 443}  # which a browser leaves out of Host and Origin
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
OTHER_HOST = "This page is served only at 127.0.0.1 and localhost, and at an address that --proxy names."
OTHER_SITE = "Requests from other sites are refused. Behind a proxy, name its address with --proxy."
OLD_ADDRESS = (
    "This is not the address of the present run of rarefind. Every confirmed answer is safe in the project file.\n"
    "Open the address that `rarefind label` printed; it is new on each run."
)


def is_loopback(name: str) -> bool:
    """Whether a host's name or address means this machine alone. No name is looked up."""
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def names_loopback(host_header: str) -> bool:
    """Any port will do, since an SSH tunnel may use another."""
    if host_header.startswith("["):
        return is_loopback(host_header[1:].partition("]")[0])
    return is_loopback(host_header.partition(":")[0])


class Proxy(NamedTuple):
    """The address at which a forwarding proxy shows this server's port. `path` has no slash at its end."""

    scheme: str
    host: str
    path: str

    @classmethod
    def at(cls, address: str) -> "Proxy":
        problem = f"--proxy takes an address such as https://HOST/proxy/{{port}}/, not {address!r}"
        try:
            parts = urlsplit(address)
            port = parts.port
        except ValueError:
            raise InputError(problem) from None
        if parts.scheme not in DEFAULT_PORTS or not parts.hostname or parts.query or parts.fragment or parts.username:
            raise InputError(problem)
        host = parts.netloc.lower()
        if port == DEFAULT_PORTS[parts.scheme]:
            host = host.rpartition(":")[0]
        return cls(parts.scheme, host, parts.path.rstrip("/"))

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.host}"


class Guard:
    """Lets through only requests under /`token`/, so every link on the page can be relative.

    A browser is started with /`ticket`, which leads to the page once: other users can read a command line.
    """

    def __init__(self, app: ASGIApp, token: str, proxy: Proxy | None = None) -> None:
        self._app = app
        self._proxy = proxy
        self.token = token
        self.ticket = secrets.token_urlsafe(SECRET_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if self._proxy and scope["path"].startswith(f"{unquote(self._proxy.path)}/"):  # some proxies keep their prefix
            scope = {**scope, "path": scope["path"].removeprefix(unquote(self._proxy.path))}
        respond = self._own_response(scope) or self._app
        await respond(scope, receive, send_with_headers)

    def _own_response(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if refusal := self._foreign_source(headers):
            return PlainTextResponse(refusal, 403)
        secret, slash, _ = scope["path"].removeprefix("/").partition("/")
        if secrets.compare_digest(secret.encode(), self.ticket.encode()):
            self.ticket = secrets.token_urlsafe(SECRET_BYTES)
            return RedirectResponse(f"/{self.token}/")
        if not secrets.compare_digest(secret.encode(), self.token.encode()):
            return PlainTextResponse(OLD_ADDRESS, 403)
        if not slash:
            return RedirectResponse(f"{self.token}/")  # relative, since a proxy may have taken off a prefix
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            return PlainTextResponse(f"A request must state its length, at most {MAX_REQUEST_BYTES:,} bytes.", 413)
        return None

    def _foreign_source(self, headers: Headers) -> str | None:
        """Why a request's Host or Origin is refused. A proxy passes on its own Host, or puts loopback in its place."""
        host = headers.get("host", "").lower()
        is_local = names_loopback(host)
        origins = set()
        if is_local:
            origins.add(f"http://{host}")
        if self._proxy and (is_local or host == self._proxy.host):
            origins.add(self._proxy.origin)
        if not origins:
            return OTHER_HOST
        if "origin" in headers and headers["origin"] not in origins:
            return OTHER_SITE
        return None
