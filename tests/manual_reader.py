"""A reader who follows a page of the manual: runs its blocks in order, and labels from the samples' truth."""

import io
import json
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import polars as pl
import pytest

from rarefind.cli.app import main

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def truth_of(name):
    """The right labels of a file that examples/samples.py wrote."""
    return pl.Series("truth", Path("truth", f"{name}.txt").read_text(encoding="utf-8").splitlines())


class Reader:
    """Commands run in this process, which saves importing the libraries for each line."""

    def __init__(self, monkeypatch):
        self.monkeypatch = monkeypatch
        self.namespace = {"__name__": "__main__"}
        self.replies = []  # the service's
        self._batch = None  # the sample that is being labelled
        self._service_url = None
        self._background = ExitStack()

    def follow(self, page, *, with_commands=False):
        """A Python block that starts with a comment such as `# name.py` is saved under that name."""
        text = page.read_text(encoding="utf-8")
        with self._background:
            for block in FENCE.finditer(text):
                language, code = block.groups()
                if language == "python" and (script := re.match(r"# (\w+\.py)\n", code)):
                    Path(script[1]).write_text(code, encoding="utf-8")
                elif language == "python":
                    lines_above = "\n" * text.count("\n", 0, block.start(2))  # so that a traceback points into the page
                    exec(compile(lines_above + code, page, "exec"), self.namespace)
                elif language == "console" and with_commands:
                    for line in re.findall(r"^\$ (.*)", code, re.MULTILINE):
                        self._run(line)

    def _run(self, line):
        match shlex.split(line, comments=True):
            case ["python", "-c", code]:
                exec(code, {})
            case ["python", script, *arguments]:
                self.monkeypatch.setattr(sys, "argv", [script, *arguments])
                runpy.run_path(script if Path(script).exists() else str(ROOT / script), run_name="__main__")
            case ["tail", "-n", "+1", "-F", log, "|", "rarefind", *arguments]:
                with Path(log).open(encoding="utf-8") as lines, self.monkeypatch.context() as patch:
                    patch.setattr(sys, "stdin", lines)
                    self._command(arguments)
            case ["rarefind", "serve", *arguments, "--port", _, "&"]:
                self._serve(arguments)
            case ["curl", url, "-d", body]:
                self._post(urlsplit(url).path, body)
            case ["rarefind", "label", table, *arguments]:
                self._note_batch(table)
                self._label([table, *arguments], n_answers=int(re.search(r"# (\d+) answers", line)[1]))
            case ["rarefind", "add", project, table, *arguments]:
                self._note_batch(table)
                self._command(["add", project, table, *arguments])
            case ["rarefind", "tell", table, "--from", sheet, *arguments] if Path("truth").exists():
                rows = pl.read_csv(sheet)
                rows.with_columns(label=truth_of(table)[rows["row"] - 1]).write_csv(sheet)
                self._command(["tell", table, "--from", sheet, *arguments])
            case ["rarefind", *arguments]:
                self._command(arguments)
            case _:
                pytest.fail(f"cannot run: {line}")

    def _note_batch(self, table):
        if not table.endswith(".rarefind"):
            self._batch = table

    def _command(self, arguments):
        self.monkeypatch.setattr(sys, "argv", ["rarefind", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        assert not ending.value.code, arguments

    def _label(self, arguments, n_answers):
        """Answer in the terminal, which asks what the page would."""
        truth = truth_of(self._batch)
        screen = io.StringIO()

        def typed_lines():
            for _ in range(n_answers):
                row = re.findall(r"^Row ([\d,]+)\b", screen.getvalue(), re.MULTILINE)[-1]
                yield truth[int(row.replace(",", "")) - 1]

        lines = typed_lines()
        with self.monkeypatch.context() as patch, redirect_stdout(screen):
            patch.setattr("builtins.input", lambda _prompt: next(lines, "/quit"))
            self._command(["label", *arguments, "--terminal"])

    def _serve(self, arguments):
        """On a free port, since the page's own may be taken."""
        program = [sys.executable, "-c", "from rarefind.cli.app import main; main()"]
        service = subprocess.Popen([*program, "serve", *arguments, "--port", "0"], stdout=subprocess.PIPE, text=True)
        self._background.enter_context(service)
        self._background.callback(service.terminate)
        self._service_url = service.stdout.readline().strip()
        assert self._service_url, "the service did not start"

    def _post(self, path, body):
        with build_opener(ProxyHandler({})).open(self._service_url + path, body.encode()) as reply:
            self.replies.append(json.load(reply))
