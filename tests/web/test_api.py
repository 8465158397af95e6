import json
import re
import resource
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import polars as pl
import pytest
from awkward_tables import AWKWARD_TABLES
from workbench import COMMAND, Client, labelled_project, labels_of, run, saved, sensors, server_process, serving

from rarefind.discovery.goals import verify
from rarefind.errors import InputError
from rarefind.project.opening import load_project
from rarefind.project.view import ProjectView
from rarefind.web.api import Api


def reply_to(api, name, **fields):
    """Through JSON, as the page gets it."""
    status, reply = api.call(name, json.dumps(fields).encode())
    assert status == 200, reply
    return json.loads(json.dumps(reply, allow_nan=False))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """For the tests that change nothing."""
    with serving(labelled_project(saved(sensors(), tmp_path_factory.mktemp("served")))) as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        version = client.call("state").json()["state"]["version"]
        yield client
        assert client.call("state").json()["state"]["version"] == version


def test_the_page_is_served_on_loopback_under_a_strict_policy(server, client):
    assert server.url.startswith("http://127.0.0.1:")
    response = client.get("")
    assert "What is this row?" in response.text
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert "unsafe" not in response.headers["content-security-policy"]


@pytest.mark.parametrize("path", ["/", "/api/state", "/wrong/api/answer", "/é/", "/main.js"])
def test_nothing_is_served_without_the_token(client, path):
    for method in "GET", "POST":
        response = client.request(method, client.base_url.copy_with(path=path))
        assert response.status_code == 403
        assert client.base_url.path.strip("/") not in response.text


@pytest.mark.parametrize(
    "headers",
    [{"Host": "other.test"}, {"Host": "localhost.other.test"}, {"Origin": "http://other.test"}, {"Origin": "null"}],
)
def test_other_hosts_and_origins_are_refused(client, headers):
    fields = {"row": 100, "label": "fine", "action": "x"}
    assert client.post("api/answer", json=fields, headers=headers).status_code == 403


def test_a_tunnel_from_another_port_works(client):
    headers = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.post("api/state", headers=headers).status_code == 200


def test_an_old_address_says_that_the_answers_are_safe(client):
    assert "answer is safe" in client.get(client.base_url.copy_with(path="/earlier-run/")).text


def test_a_named_proxy_is_let_through_with_the_token_only(table):
    with (
        serving(labelled_project(table), proxy="HTTPS://Hub.test:443/user/me/proxy/{port}") as server,
        Client(server.url) as client,
    ):
        prefix = f"/user/me/proxy/{client.base_url.port}"
        token = client.base_url.path.strip("/")
        assert server.proxy_url == f"https://hub.test{prefix}/{token}/"

        def status(path, **headers):
            return client.post(client.base_url.copy_with(path=path), headers=headers).status_code

        for path in f"/{token}/api/state", f"{prefix}/{token}/api/state":
            assert status(path, host="hub.test", origin="https://hub.test") == 200
            assert status(path, origin="https://hub.test") == 200
            assert status(path, host="other.test", origin="https://hub.test") == 403
            assert status(path, host="hub.test", origin="https://other.test") == 403
            assert status(path, host="hub.test", origin="http://hub.test") == 403
            assert status(path.replace(token, "wrong"), host="hub.test", origin="https://hub.test") == 403
        assert client.get(client.base_url.copy_with(path=f"/{token}")).headers["location"] == f"{token}/"


@pytest.mark.parametrize("address", ["", "hub.test", "ftp://hub.test", "https://hub.test:x/", "https://hub.test/?a=1"])
def test_a_proxy_that_is_no_address_is_refused(table, address):
    assert "--proxy takes an address" in run("label", table, "--proxy", address).err


def test_the_address_given_to_the_browser_works_once(server, client):
    assert client.get(server.single_use_url, follow_redirects=True).url == server.url
    assert client.get(server.single_use_url).status_code == 403


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b"[]", 400),
        (b"[" * 100_000, 400),
        (b"\xff", 400),
        (b'{"row": "1", "label": "fine", "action": "x"}', 400),
        (b'{"row": true, "label": "fine", "action": "x"}', 400),
        (b'{"row": 0, "label": "fine", "action": "x"}', 400),
        (b'{"row": 1' + b"0" * 30 + b', "label": "fine", "action": "x"}', 400),
        (b'{"row": 99, "label": "fine"}', 400),
        (b'{"row": 99, "label": "renamed meanwhile", "action": "x"}', 400),
        (b'{"row": 99, "label": " ", "isNew": true, "action": "x"}', 400),
        (b'{"row": 99, "label": "\\ud800", "isNew": true, "action": "x"}', 400),
        (b" " * 1_000_001, 413),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_requests_are_refused(client, body, status):
    assert client.post("api/answer", content=body).status_code == status


def test_a_row_has_its_unusual_column_first_beside_the_closest_label(client):
    question = client.call("row", row=158).json()["question"]
    first, closest = question["columns"][0], question["closest"]
    assert (first["name"], first["value"]["text"]) == ("shake", str(sensors()["shake"][157]))
    assert (closest["label"], first["closest"]["text"]) == ("loose", str(sensors()["shake"][closest["row"] - 1]))
    assert first["rarity"].startswith("highest")
    assert min(first["histogram"]["marks"]) > 0.8
    assert question["id"] == sensors()["unit_id"][157]


def test_a_taken_port_is_named_and_the_default_finds_a_free_one(server, table):
    result = run("label", table, "--no-browser", "--port", httpx.URL(server.url).port)
    assert result.code == 1
    assert "leave out --port" in result.err


@pytest.mark.parametrize("name", AWKWARD_TABLES)
def test_awkward_tables_give_valid_json(tmp_path, name):
    AWKWARD_TABLES[name].write_parquet(table := tmp_path / "t.parquet")
    api = Api(load_project(table))
    reply_to(api, "table")
    for label in "ab":
        row = reply_to(api, "question", goal="discover")["question"]["row"]
        reply_to(api, "list", rows=[1, row])
        reply_to(api, "list", search="1")
        reply_to(api, "answer", row=row, label=label, isNew=True, action=label)
        reply_to(api, "list", like=label)
    assert reply_to(api, "overview")["nLabels"] == 2


def test_a_list_shows_identical_rows_once_and_passes_over_their_copies(tmp_path):
    frame = sensors(60).drop("unit_id")
    api = Api(load_project(saved(pl.concat([frame[[0] * 500], frame]), tmp_path)))

    def listed(**fields):
        reply = reply_to(api, "list", search="heat > 80", **fields)
        return [brief["row"] for brief in reply["rows"] if not brief["answer"]]

    assert listed() == [1, 521, 541]
    assert listed(passed=[1]) == [521, 541]
    reply_to(api, "label", rows=[1, 2, 521], label="hot", isNew=True, action="a")
    assert listed() == [541]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("label", {"rows": [100, 201], "label": "fine"}),
        ("label", {"rows": [100, "101"], "label": "fine"}),
        ("label", {"rows": [100]}),
        ("list", {"rows": [10**30]}),
        ("list", {"search": "x", "passed": [-1]}),
        ("list", {"template": "site", "row": 1}),
        ("list", {"like": "unheard of"}),
        ("settle", {"key": "k", "label": "fine"}),
    ],
)
def test_bad_requests_about_lists_are_refused(client, name, fields):
    assert client.call(name, **fields).status_code == 400


def test_an_answer_is_saved_while_a_detector_trains(table, monkeypatch):
    is_training = threading.Event()
    is_saved = threading.Event()

    def slow_detector(project):
        is_training.set()
        is_saved.wait(60)
        raise InputError(f"trained on {len(project.discovery.labels)}")

    monkeypatch.setattr(ProjectView, "detector", slow_detector)
    with serving(labelled_project(table)) as server, Client(server.url) as client, ThreadPoolExecutor() as threads:
        training = threads.submit(client.call, "train")
        assert is_training.wait(60)
        assert client.call("answer", row=100, label="fine").json()["state"]["nAnswers"] == 16
        assert not training.done()
        is_saved.set()
        assert training.result().json() == {"error": "trained on 15"}


def test_an_answer_is_saved_while_verifying_trains_its_detector(table, monkeypatch):
    api = Api(labelled_project(table))
    fit = verify.fit_on_labels
    replies = []

    def fit_beside_an_answer(*arguments):
        monkeypatch.undo()
        replies.append(threads.submit(reply_to, api, "answer", row=100, label="fine", action="a").result(60))
        return fit(*arguments)

    monkeypatch.setattr(verify, "fit_on_labels", fit_beside_an_answer)
    with ThreadPoolExecutor() as threads:
        assert reply_to(api, "question", goal="verify")["question"]
    assert [reply["state"]["nAnswers"] for reply in replies] == [16]


def test_a_repeated_request_changes_nothing(table):
    project = labelled_project(table, [1])
    with serving(project) as server, Client(server.url) as client:
        requests = [
            ("answer", {"row": 5, "label": "fine", "action": "a"}),
            ("answer", {"row": 5, "label": "other", "isNew": True, "action": "b"}),
            ("rename", {"old": "fine", "new": "good", "action": "c"}),
            ("answer", {"row": 6, "action": "d"}),
            ("undo", {"target": "d", "action": "e"}),
        ]
        for name, fields in requests * 2:
            assert client.call(name, **fields).status_code == 200
    assert labels_of(project) == {1: "good", 4: "other"}
    assert len(project.store.entries()) == 6


def test_an_answer_is_saved_even_if_the_next_question_fails(table, monkeypatch):
    project = labelled_project(table, [1])
    monkeypatch.setattr(type(project), "discovery", property(lambda self: 1 / 0))
    with serving(project) as server, Client(server.url) as client:
        assert client.call("question", goal="discover").status_code == 500
        assert client.call("answer", row=5, label="fine").status_code == 200
        assert len(pl.read_csv(client.call("labels").content)) == 2


def test_two_tabs_and_the_command_line_at_once_lose_and_double_nothing(table):
    project = load_project(table)
    with serving(project) as server:
        commands = [subprocess.Popen([*COMMAND, "tell", table, str(row), "cli"]) for row in (199, 200)]

        def tab(first_row):
            """Keeps answering for as long as the commands run."""
            confirmed = []
            with Client(server.url) as client:
                while len(confirmed) < 99 or any(command.poll() is None for command in commands):
                    row, label = first_row + len(confirmed) % 99, f"round {len(confirmed) // 99}"
                    client.call("answer", row=row, label=label, isNew=True).raise_for_status()
                    confirmed.append((row, label))
            return confirmed

        with ThreadPoolExecutor() as threads:
            confirmed = [answer for answers in threads.map(tab, [1, 100]) for answer in answers]
    assert [command.wait() for command in commands] == [0, 0]
    logged = [(entry.row, entry.label) for entry in project.store.entries()]
    assert sorted(logged) == sorted([*confirmed, (199, "cli"), (200, "cli")])


def test_kills_in_mid_labelling_lose_no_confirmed_label(table):
    confirmed = {}
    for seconds in 0.01, 0.03, 0.05:
        with server_process(table) as (process, client):
            timer = threading.Timer(seconds, process.kill)
            for row in range(len(confirmed), 200):
                try:
                    client.call("answer", row=row + 1, label=f"at {seconds}", isNew=True).raise_for_status()
                except httpx.TransportError:
                    break
                confirmed[row] = f"at {seconds}"
                if timer.ident is None:
                    timer.start()
        assert confirmed.items() <= labels_of(load_project(table, discover=False)).items()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limiting a running process needs Linux")
def test_a_disk_that_takes_no_more_gives_an_error_and_then_recovers(table):
    with server_process(table) as (process, client):
        client.call("answer", row=1, label="before", isNew=True).raise_for_status()
        limits = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        refused = client.call("answer", row=2, label="during", isNew=True)
        assert refused.status_code == 507
        assert "nothing was saved" in refused.json()["error"]
        assert "full" in refused.json()["error"]
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)
        client.call("answer", row=3, label="after", isNew=True).raise_for_status()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
        assert process.stderr.read().splitlines()[-1].startswith("2 labels in 2 classes, saved in")
    assert labels_of(load_project(table, discover=False)) == {0: "before", 2: "after"}


def test_a_word_among_numbers_is_shown_as_written_everywhere(tmp_path):
    heat = sensors()["heat"].cast(pl.String).scatter([10, 11, 12], ["ERR", "<0.5", None])
    table = saved(sensors().with_columns(heat), tmp_path)
    api = Api(load_project(table))
    shown = []
    for row in 11, 12, 13:
        [column] = reply_to(api, "row", row=row, search="heat")["question"]["columns"]
        shown.append(column["value"])
    assert shown == [{"text": "ERR"}, {"text": "<0.5"}, None]
    assert re.search("heat +ERR", run("label", table, "--terminal", typed="/row 11\n").out)
