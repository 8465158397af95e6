"""A port, and the HTTP server behind it, for the labelling page and for the scoring service."""

import os
import socket

import uvicorn
from starlette.types import ASGIApp

from rarefind.errors import InputError

LOOPBACK = "127.0.0.1"
IDLE_SECONDS = 60  # for which a connection is kept


class Listener:
    """Holds its port from the start, so a client that is sent to `url` waits for `run` and is never turned away."""

    def __init__(self, host: str, port: int, *, way_out: str) -> None:
        """`way_out` ends the message if the port cannot be had."""
        is_ipv6 = ":" in host
        try:
            self._socket = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else f"there is no host {host}"
            raise InputError(f"cannot use port {port}: {cause}; {way_out}") from error
        # Without it, each reply's body waits 40 ms for the client to acknowledge its headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://[{host}]:{self.port}" if is_ipv6 else f"http://{host}:{self.port}"
        self._server: uvicorn.Server | None = None
        self._is_stopped = False

    def run(self, app: ASGIApp) -> None:
        """Serve until Ctrl-C or `stop`. Requests are not logged."""
        config = uvicorn.Config(
            app, lifespan="off", ws="none", log_level="warning", proxy_headers=False, timeout_keep_alive=IDLE_SECONDS
        )
        self._server = uvicorn.Server(config)
        with self._socket:
            if not self._is_stopped:
                self._server.run([self._socket])

    def stop(self) -> None:
        self._is_stopped = True
        if self._server:
            self._server.should_exit = True

    def close(self) -> None:
        """Give the port up without having run."""
        self._socket.close()
