"""Serve the labelling page on loopback."""

import mimetypes
import os
import secrets
import socket

import uvicorn

from rarefind.errors import InputError
from rarefind.project.view import ProjectView
from rarefind.web.api import Api
from rarefind.web.guard import SECRET_BYTES, Guard, Proxy

HOST = "127.0.0.1"


class PageServer:
    """Holds its port from the start, so a browser sent to `url` waits for `run` and is never turned away."""

    def __init__(self, project: ProjectView, port: int = 0, proxy: str | None = None) -> None:
        """`proxy` is the address at which a forwarding proxy shows the port, for which it may have "{port}"."""
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise InputError(f"cannot use port {port}: {cause}; leave out --port to get a free one") from error
        # Without it, each reply's body waits 40 ms for the browser to acknowledge its headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say otherwise, and modules then fail
        port = self._socket.getsockname()[1]
        try:
            forwarder = None if proxy is None else Proxy.at(proxy.replace("{port}", str(port)))
        except InputError:
            self._socket.close()
            raise
        token = secrets.token_urlsafe(SECRET_BYTES)
        self.api = Api(project)
        guard = Guard(self.api.application(f"/{token}"), token, forwarder)
        self.url = f"http://{HOST}:{port}/{token}/"
        self.single_use_url = f"http://{HOST}:{port}/{guard.ticket}"
        self.proxy_url = None if forwarder is None else f"{forwarder.origin}{forwarder.path}/{token}/"
        options = {"lifespan": "off", "ws": "none", "log_level": "warning", "proxy_headers": False}
        self._server = uvicorn.Server(uvicorn.Config(guard, timeout_keep_alive=60, **options))  # type: ignore[arg-type]

    def run(self) -> None:
        """Serve until Ctrl-C or `stop`."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True
