import json
import os
import socket
import subprocess
import threading
from contextlib import contextmanager

import httpx
import polars as pl
import pytest
from live_tables import assert_same_scores, model_file, orders
from workbench import COMMAND

from rarefind import InputError, load
from rarefind.service import routes, served
from rarefind.service.access import TOKEN_VARIABLE, token_for
from rarefind.service.routes import Routes
from rarefind.service.served import ServedModel
from rarefind.web.listener import LOOPBACK, Listener

TOKEN = "a-token-of-some-length"
LATER, _ = orders(120, seed=1)
ROWS = json.loads(LATER.write_json())


@contextmanager
def serving(model, token=None):
    listener = Listener(LOOPBACK, 0, way_out="")
    thread = threading.Thread(target=listener.run, args=[Routes(model, token)])
    thread.start()
    try:
        with httpx.Client(base_url=listener.url, trust_env=False, verify=False, timeout=60) as client:
            yield client
    finally:
        listener.stop()
        thread.join()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return ServedModel(model_file("plain", tmp_path_factory.mktemp("served")), list)


@pytest.fixture(scope="module")
def client(model):
    with serving(model) as client:
        yield client


def test_a_bad_row_gets_its_own_error(client):
    good = ROWS[0]
    misspelt = {"distanse": 0.5} | {name: cell for name, cell in good.items() if name != "distance"}
    lacking = {name: cell for name, cell in good.items() if name != "items"}
    bad = [
        7,
        None,
        good | {"amount": "much"},
        good | {"time": [1]},
        good | {"channel": "x" * 1_100_000},
        misspelt,
        lacking,
    ]
    odd = [good | {"amount": None}, good | {"amount": 1e308}, good | {"channel": "\ud800"}, good | {"items": 10**400}]
    results = client.post("/score", content=json.dumps([good, *bad, *odd, good])).json()
    assert results[0] == results[-1] == client.post("/score", json=[good]).json()[0]
    assert results[0]["order_id"] == results[3]["order_id"] == good["order_id"]
    assert all(result["error"] and result["alert"] is None for result in results[1 : 1 + len(bad)])
    assert all(result["error"] is None and result["class"] for result in results[1 + len(bad) :])
    assert '"distanse"' in results[6]["error"]
    assert '"items"' in results[7]["error"]


@pytest.mark.parametrize("body", [b"", b"{", b'{"amount": 1}', b"\xff", b"[" * 100_000])
def test_a_body_that_is_no_list_is_refused(client, body):
    reply = client.post("/score", content=body)
    assert reply.status_code == 400
    assert "JSON" in reply.json()["error"] or "UTF-8" in reply.json()["error"]


def test_the_other_addresses(client):
    assert client.post("/score", json=[]).json() == []
    assert client.get("/score").status_code == 405
    assert "POST /score" in client.get("/").json()["error"]
    columns = {column.pop("name"): column for column in client.get("/columns").json()["columns"]}
    assert set(columns) == set(LATER.columns)
    assert columns["amount"] == {"role": "number", "type": "number", "required": True}
    assert [name for name, column in columns.items() if not column["required"]] == ["distance", "order_id"]


@pytest.mark.parametrize(
    "rest", [b"Content-Length: 1001\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n3e9\r\n" + b" " * 1001 + b"\r\n"]
)
def test_a_large_request_is_refused_before_its_end(client, monkeypatch, rest):
    monkeypatch.setattr(routes, "MAX_REQUEST_BYTES", 1000)
    with socket.create_connection((LOOPBACK, client.base_url.port), timeout=30) as connection:
        connection.sendall(b"POST /score HTTP/1.1\r\nHost: localhost\r\n" + rest)
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_too_many_rows_are_refused(client):
    assert client.post("/score", json=[0] * (routes.MAX_REQUEST_ROWS + 1)).status_code == 413


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "shop.example"}, 403),
        ({"Host": "127.0.0.1.shop.example"}, 403),
        ({"Origin": "https://shop.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_web_pages_are_kept_out(client, headers, status):
    assert client.post("/score", json=[], headers=headers).status_code == status


def test_with_a_token_every_address_needs_it(model):
    with serving(model, TOKEN) as client:
        for given in ("", TOKEN, f"Bearer {TOKEN[:-1]}", "Bearer é".encode()):
            assert client.get("/health", headers={"Authorization": given}).status_code == 401
        headers = {"Authorization": f"Bearer {TOKEN}", "Host": "scores.example"}
        assert client.post("/score", json=ROWS[:1], headers=headers).status_code == 200


def test_another_host_needs_a_token_that_no_message_shows(monkeypatch, tmp_path):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    assert [token_for(host, None) for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    for host in ("0.0.0.0", "::", "", "scores.example"):
        with pytest.raises(InputError, match=TOKEN_VARIABLE):
            token_for(host, None)
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    assert token_for("0.0.0.0", tmp_path / "token") == TOKEN
    monkeypatch.setenv(TOKEN_VARIABLE, "hunter2")
    with pytest.raises(InputError, match="16 or more") as refusal:
        token_for("0.0.0.0", None)
    assert "hunter2" not in str(refusal.value)


def test_a_column_that_is_broken_over_many_small_requests_is_named(tmp_path):
    notes = []
    model = ServedModel(model_file("plain", tmp_path), notes.extend)
    results = [json.loads(model.score([row | {"amount": 0}]))[0] for row in ROWS[:26]]
    assert '"amount"' in results[-1]["warning"]
    assert (model.health()["status"], model.health()["problems"]) == ("degraded", notes[:1])
    model.score(ROWS[:80])
    model.score(ROWS[:100])
    assert model.health()["status"] == "ok"
    one_request = json.loads(model.score([row | {"amount": 1000 * row["amount"]} for row in ROWS[:30]]))
    assert '"amount"' in one_request[0]["warning"]


def test_a_replaced_model_is_taken_up_under_requests_and_a_damaged_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(served, "LOOK_SECONDS", 0.01)
    path = model_file("plain", tmp_path)
    model = ServedModel(path, list)
    sound = path.read_bytes()

    def scores_until(is_done):
        for _ in range(5_000):
            was_done = is_done()
            [result] = client.post("/score", json=ROWS[:1]).raise_for_status().json()
            assert result["error"] is None
            if was_done:
                return result
        pytest.fail("the file was not noticed")

    with model.following(), serving(model) as client:
        before = scores_until(lambda: True)
        path.write_bytes(sound[:-1])
        assert scores_until(lambda: client.get("/health").json()["status"] == "degraded") == before
        assert "not taken up" in client.get("/health").json()["problems"][0]
        (tmp_path / "new").write_bytes(sound)
        load(tmp_path / "new").set_params(threshold=1e-12).save(path)
        after = scores_until(lambda: client.get("/health").json()["status"] == "ok")
    assert (before["alert"], after["alert"]) == (False, True)


def test_the_entities_rows_outlast_a_model(tmp_path):
    path = model_file("entities", tmp_path)
    earlier, _ = orders(600)
    earlier.write_parquet(tmp_path / "earlier.parquet")
    notes = []
    model = ServedModel(path, notes.extend, history=tmp_path / "earlier.parquet")
    results = json.loads(model.score(ROWS[:60]))
    (tmp_path / "earlier.parquet").unlink()
    load(path).save(path)
    model.refresh()
    assert notes[-1].startswith("took up")
    results += json.loads(model.score(ROWS[60:]))
    assert_same_scores(pl.DataFrame(results, infer_schema_length=None), load(path).assess(LATER, history=earlier))


def test_the_command_serves_with_a_token_and_ends_on_a_signal(tmp_path):
    command = [*COMMAND, "serve", model_file("plain", tmp_path), "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {TOKEN_VARIABLE: TOKEN}, text=True, **pipes) as process:
        try:
            with httpx.Client(base_url=process.stdout.readline().strip(), trust_env=False, verify=False) as client:
                assert client.post("/score", json=ROWS[:1]).status_code == 401
                reply = client.post("/score", json=ROWS[:2], headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60)
                assert [result["order_id"] for result in reply.json()] == LATER["order_id"][:2].to_list()
        finally:
            process.terminate()
        printed = "".join(process.communicate(timeout=60))
    assert TOKEN not in printed
    assert "Traceback" not in printed
