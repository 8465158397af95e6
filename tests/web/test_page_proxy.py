"""The page behind a real forwarding proxy, which passes on its own Host and Origin as jupyter-server-proxy does."""

import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from tabs import Tab
from workbench import labelled_project, labels_of, serving


class Forwarder(BaseHTTPRequestHandler):
    """Sends /proxy/PORT/path to that port of loopback, as /path."""

    def forward(self):
        _, _, port, path = self.path.split("/", 3)
        connection = HTTPConnection("127.0.0.1", int(port))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        connection.request(self.command, f"/{path}", body, dict(self.headers))
        reply = connection.getresponse()
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.read())
        connection.close()

    do_GET = do_POST = forward


@pytest.fixture
def proxy():
    with ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://hub.localhost:{server.server_port}/proxy/{{port}}"
        server.shutdown()


def test_labelling_through_a_named_proxy_needs_the_token(browser, table, proxy):
    project = labelled_project(table)
    with serving(project, proxy=proxy) as server, browser.new_context() as context:
        tab = Tab(context.new_page())
        without_token = server.proxy_url.rsplit("/", 2)[0]
        assert tab.page.goto(f"{without_token}/").status == 403
        tab.page.goto(server.proxy_url)
        tab.settle()
        row = tab.row
        tab.press("2")
    assert labels_of(project)[row] == "hot"
