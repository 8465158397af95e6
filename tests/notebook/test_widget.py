"""The kernel's end of the widget, with no browser."""

import json
import re
import sys
import threading
from unittest import mock

import pytest
from workbench import sensors

import rarefind
from rarefind.notebook.document import page_document
from rarefind.notebook.widget import PageWidget
from rarefind.web.api import Api


class View:
    """Sends what `widget.js` would."""

    def __init__(self, project):
        self.widget = PageWidget(project.view, threading.RLock())
        self.widget.send = lambda message, buffers=(): self.received.append((message, buffers))
        self.received = []

    def send(self, **message):
        self.received.clear()
        self.widget._handle_custom_msg(message, [])
        return [message for message, _ in self.received]

    def result(self, name, **fields):
        self.send(kind="request", id=name, name=name, body=json.dumps(fields))
        while not (replies := [buffers for message, buffers in self.received if message["id"] == name]):
            self.send(kind="check", id="", waiting=[name])
        return json.loads(replies[0][0])


@pytest.fixture
def project(tmp_path):
    return rarefind.Project(tmp_path / "a.rarefind", sensors())


def test_the_document_needs_no_other_file():
    html = page_document()
    assert re.findall(r'(?:src|href)="(?!data:)[^"]*"', html) == []
    assert '"rarefind/channel.js"' in html


def test_a_slow_request_holds_up_no_answer_and_a_lost_one_is_named(project):
    may_end = threading.Event()

    def report(api, fields):
        may_end.wait(60)
        return b"done"

    with mock.patch.object(Api, "report", report):
        view = View(project)
    assert view.send(kind="request", id="slow", name="report", body="") == []
    view.result("answer", row=8, label="loose", isNew=True, action="first", holder="tab")
    assert project.labels == {7: "loose"}
    [checked] = view.send(kind="check", id="", waiting=["slow", "never arrived"])
    assert checked["lost"] == ["never arrived"]
    may_end.set()
    while len(view.send(kind="check", id="", waiting=["slow"])) == 1:
        pass
    assert view.received[0][1] == [b"done"]


def test_an_unsaved_answer_is_offered_only_to_the_same_rows_of_the_same_project(project, tmp_path):
    def scope(name, frame):
        return View(rarefind.Project(tmp_path / name, frame)).result("document")["scope"]

    own = View(project).result("document")["scope"]
    assert scope("a.rarefind", sensors()) == own
    assert scope("a.rarefind", sensors().reverse()) != own
    assert scope("b.rarefind", sensors()) != own


def test_a_project_has_one_widget_until_its_next_batch(project):
    def widget_id():
        data, _ = project._repr_mimebundle_()
        assert data["text/plain"] == repr(project)
        return data["application/vnd.jupyter.widget-view+json"]["model_id"]

    first = widget_id()
    assert widget_id() == first
    project.add(sensors(seed=1))
    assert widget_id() != first


def test_without_the_extra_one_line_says_how_to_install_it(project):
    with mock.patch.dict(sys.modules, anywidget=None):
        _, advice = project._repr_mimebundle_()["text/plain"].splitlines()
    assert 'pip install ".[notebook]"' in advice
