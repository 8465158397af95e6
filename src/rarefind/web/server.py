"""Serve the labelling page on loopback."""

import mimetypes
import secrets

from rarefind.errors import InputError
from rarefind.project.view import ProjectView
from rarefind.web.api import Api
from rarefind.web.guard import SECRET_BYTES, Guard, Proxy
from rarefind.web.listener import LOOPBACK, Listener


class PageServer:
    """Holds its port from the start, so a browser sent to `url` waits for `run` and is never turned away."""

    def __init__(self, project: ProjectView, port: int = 0, proxy: str | None = None) -> None:
        """`proxy` is the address at which a forwarding proxy shows the port, for which it may have "{port}"."""
        self._listener = Listener(LOOPBACK, port, way_out="leave out --port to get a free one")
        mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say otherwise, and modules then fail
        try:
            forwarder = None if proxy is None else Proxy.at(proxy.replace("{port}", str(self._listener.port)))
        except InputError:
            self._listener.close()
            raise
        token = secrets.token_urlsafe(SECRET_BYTES)
        self.api = Api(project)
        self._guard = Guard(self.api.application(f"/{token}"), token, forwarder)
        self.url = f"{self._listener.url}/{token}/"
        self.single_use_url = f"{self._listener.url}/{self._guard.ticket}"
        self.proxy_url = None if forwarder is None else f"{forwarder.origin}{forwarder.path}/{token}/"

    def run(self) -> None:
        """Serve until Ctrl-C or `stop`."""
        self._listener.run(self._guard)

    def stop(self) -> None:
        self._listener.stop()
