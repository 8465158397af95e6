"""What the tests of projects, the page and their commands share."""

import contextlib
import io
import subprocess
import sys
import threading
import uuid
from typing import NamedTuple
from unittest import mock

import httpx
import numpy as np
import polars as pl

from rarefind.cli.app import main
from rarefind.compute.progress import task
from rarefind.discovery.strategies.auto import Auto
from rarefind.project import background
from rarefind.project.opening import load_project
from rarefind.project.view import Answer
from rarefind.web.server import PageServer

COMMAND = [sys.executable, "-c", "from rarefind.cli.app import main; main()"]
MARKUP = "<img src=x onerror=alert(1)>[bold]{{7*7}}</script>"


def sensors(n_rows=200, seed=0):
    """Every 20th row is hot, and every 50th from the 8th is loose. The ids have leading zeros and do not count rows."""
    rng = np.random.default_rng(seed)
    rows = np.arange(n_rows)
    return pl.DataFrame(
        {
            "unit_id": [f"{serial:08d}" for serial in rng.choice(10**6, n_rows, replace=False)],
            "heat": (rng.normal(60, 2, n_rows) + 40 * (rows % 20 == 0)).round(2),
            "shake": (rng.normal(3, 0.3, n_rows) + 9 * (rows % 50 == 7)).round(2),
            "hours": rng.integers(100, 900, n_rows),
            "site": rng.choice(["north", "south", "east"], n_rows),
        }
    )


def kind_of(row):
    return "hot" if row % 20 == 0 else "loose" if row % 50 == 7 else "fine"


def saved(frame, folder, name="sensors.csv"):
    frame.write_csv(folder / name)
    return folder / name


def labelled_project(table, rows=(1, 2, 3, 4, 5, 6, 8, 9, 0, 20, 40, 60, 7, 57, 107)):
    project = load_project(table)
    project.record([Answer(row, kind_of(row)) for row in rows])
    return project


def hold_up_preparation(monkeypatch):
    """Every table counts as huge, and its preparation stops at a quarter until the returned event is set."""
    may_finish = threading.Event()
    prepare = Auto.prepare

    def held_up(self, pool, seed):
        with task("Finding neighbours", 4) as advance:
            advance(1)
            may_finish.wait()
        return prepare(self, pool, seed)

    monkeypatch.setattr(background, "MOST_AWAITED", 0)
    monkeypatch.setattr(Auto, "prepare", held_up)
    return may_finish


def labels_of(project):
    project.refresh()
    return {row: answer.label for row, answer in project.answers.items()}


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def sheet(self):
        assert self.code == 0, self.err
        return pl.read_csv(self.out.encode(), infer_schema=False)


def run(*arguments, typed="", piped=None):
    """Run the command in this process. An error that would show a traceback is raised."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    stdin = io.StringIO(typed) if piped is None else io.TextIOWrapper(io.BytesIO(piped))
    streams = {"argv": ["rarefind", *map(str, arguments)], "stdin": stdin, "stdout": out, "stderr": err}
    code = 0
    with mock.patch.multiple(sys, **streams):
        try:
            main()
        except SystemExit as end:
            code = end.code
    return Result(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


class Client(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=url, trust_env=False, verify=False, timeout=120)  # loading certificates is slow

    def call(self, name, **fields):
        return self.post(f"api/{name}", json={"action": uuid.uuid4().hex, **fields})


@contextlib.contextmanager
def serving(project, **options):
    server = PageServer(project, **options)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


@contextlib.contextmanager
def server_process(table):
    """`rarefind label` as a process of its own, and a client for it."""
    command = [*COMMAND, "label", table, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            with Client(process.stdout.readline().strip()) as client:
                yield process, client
        finally:
            process.kill()
