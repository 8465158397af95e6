"""What every suite shares: its settings, clocks, rarefind's command and server, and Markdown output."""

import resource
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from threadpoolctl import threadpool_limits

import rarefind

SIZES = ("tiny", "small", "full")
TINY_ROWS = 600  # room for a few rare classes and for every question that a suite asks
# Not the installed script, so that PYTHONPATH decides which checkout runs.
COMMAND = [sys.executable, "-c", "from rarefind.cli.app import main; main()"]
# A small process that runs and measures a command, since a child's peak memory starts from its parent's.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


@dataclass(frozen=True)
class Settings:
    size: str
    data: Path | None
    pictures: Path | None

    def count(self, full, *, tiny=1):
        """How many repeats, labels or rows to use. The small size is a tenth of the full one."""
        return {"tiny": tiny, "small": max(tiny, full // 10), "full": full}[self.size]

    def rows(self, full):
        return self.count(full, tiny=min(full, TINY_ROWS))

    def some(self, cases):
        """All of the cases, or only the first at the tiny size."""
        if self.size == "tiny":
            return list(cases)[:1]
        return list(cases)

    def save_picture(self, figure, name):
        if self.pictures:
            figure.savefig(self.pictures / name, dpi=100)


def seconds(function, *arguments, repeats=1, clock=time.perf_counter, **options):
    """The shortest time of `repeats` calls."""
    return min(timeit.repeat(lambda: function(*arguments, **options), timer=clock, repeat=repeats, number=1))


@contextmanager
def one_thread():
    with rarefind.resources(threads=1), threadpool_limits(1):
        yield


def cpu_seconds(function, *arguments, repeats=3, **options):
    """The shortest processor time of several calls on one thread."""
    with one_thread():
        return seconds(function, *arguments, repeats=repeats, clock=time.process_time, **options)


def gigabytes(max_rss):
    unit = 1 if sys.platform == "darwin" else 1024
    return max_rss * unit / 1e9


def peak_gigabytes():
    return gigabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def in_new_process(function, *arguments):
    """Call a function in a process with a peak memory of its own. A spawned one would start from this one's peak."""
    with ProcessPoolExecutor(1, get_context("forkserver")) as process:
        return process.submit(function, *arguments).result()


@contextmanager
def scratch_folder():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gigabytes: float


def run_command(*arguments):
    """Run `rarefind ARGUMENTS` as a whole process."""
    ended = subprocess.run([sys.executable, "-c", METER, *COMMAND, *arguments], capture_output=True, text=True)
    if ended.returncode:
        raise RuntimeError(f"rarefind {arguments[0]} failed: {ended.stderr}")
    wall_seconds, processor_seconds, max_rss = map(float, ended.stdout.split())
    return Cost(wall_seconds, processor_seconds, gigabytes(max_rss))


def tell_labels(table, labels, *options):
    """Record `{row: label}` in the project of a table's file."""
    sheet = table.with_name("labels.csv")
    pl.DataFrame({"row": [int(row) + 1 for row in labels], "label": list(labels.values())}).write_csv(sheet)
    return run_command("tell", table, "--from", sheet, *options)


@contextmanager
def server(table):
    """The process of `rarefind label`, and the address of its page."""
    command = [*COMMAND, "label", table, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def answer(discovery, truth, n_questions=1, **asking):
    """Ask one question at a time, and answer it from `truth`."""
    for _ in range(n_questions):
        [row] = discovery.ask(**asking)
        discovery.tell(row, truth[int(row)])


def geometric_mean(values, axis=0):
    return np.exp(np.log(values).mean(axis=axis))


def table_of(rows, title):
    """A frame from `{row name: {column name: figure}}`."""
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(title)


def cell_text(value):
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:#.3g}"


def markdown(table):
    lines = [[table.index.name or "", *map(str, table.columns)], ["---"] * (table.shape[1] + 1)]
    lines += [[cell_text(value) for value in row] for row in table.itertuples()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
