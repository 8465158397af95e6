"""A project that grows month by month: what the twelfth batch costs, and what a kill during `add` leaves."""

import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.generated_tables import payments
from benchmarks.harness import COMMAND, in_new_process, peak_gigabytes, scratch_folder, table_of
from rarefind.payments import N_DAYS
from rarefind.project.adding import add_batches
from rarefind.project.history import History
from rarefind.project.opening import load_project
from rarefind.project.store import Store
from rarefind.project.view import Answer

N_MONTHS = 12
PAYMENTS_A_CUSTOMER = 20  # in a month
LABELS_A_CLASS = 10  # in a month
FORMAT_1 = Path(__file__).parents[2] / "tests/project/version1"
DELAYS = (1e-3, 0.3)  # in seconds, drawn on a log scale, so that on any disk some kills come before the commit


def write_month(path, first, month):
    """The same kinds of payment as in `first`, with other ids, times, customers and amounts."""
    rng = np.random.default_rng(month)
    n_rows = len(first)
    first.drop("kind").with_columns(
        pl.col("payment_id") + month * n_rows,
        pl.col("time") + pl.duration(days=month * N_DAYS),
        (pl.col("amount") * rng.lognormal(0, 0.1, n_rows)).round(2),
        customer_id=pl.format("C{}", pl.Series(rng.integers(n_rows // PAYMENTS_A_CUSTOMER, size=n_rows))),
    ).write_parquet(path)


def add_and_label(path, table, labels, options):
    start = time.process_time()
    project = add_batches(path, [table], roles=options)
    project.save()
    cost = time.process_time() - start
    project.record([Answer(row, label) for row, label in labels.items()])
    return cost


def open_and_train(path):
    start = time.process_time()
    project = load_project(path)
    opened = time.process_time()
    project.detector()
    return {
        "opening, s": opened - start,
        "opening and training, s": time.process_time() - start,
        "peak memory, GB": peak_gigabytes(),
        "project file, MB": path.stat().st_size / 1e6,
    }


def months(settings):
    """Twelve monthly batches of generated payments, with 60 labels in each. Old files are deleted.

    Times are processor seconds in a new process, without Python's start. With an entity, each of 50,000 customers has
    about 20 payments a month.
    """
    first = payments(settings.count(1_000_000, tiny=1000))
    chosen = first.with_row_index().group_by("kind", maintain_order=True).head(LABELS_A_CLASS)
    labels = dict(chosen.select("index", "kind").iter_rows())
    n_months = 2 if settings.size == "tiny" else N_MONTHS
    for title, options in settings.some({"no entity": {}, "with an entity": {"entity": ["customer_id"]}}.items()):
        results = {}
        with scratch_folder() as folder:
            path = folder / "payments.rarefind"
            for month in range(1, n_months + 1):
                write_month(table := folder / f"month{month}.parquet", first, month)
                add_seconds = add_and_label(path, table, labels, options)
                if month in (1, n_months):
                    figures = open_and_train(path) if settings.size == "tiny" else in_new_process(open_and_train, path)
                    results[f"month {month}"] = figures | {"adding, s": add_seconds}
                table.unlink()
        costs = table_of(results, title)
        costs.loc["last over first"] = costs.iloc[-1] / costs.iloc[0]
        yield costs


def add_until_killed(path, table, delay):
    """Kill `rarefind add` once it has been writing for `delay` seconds."""
    journal = Path(f"{path}-journal")
    with subprocess.Popen([*COMMAND, "add", path, table], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and not journal.exists():
            time.sleep(1e-4)
        time.sleep(delay)
        run.kill()


def kills(settings):
    """Kill `add` while it migrates a project of format 1 and writes a batch to it. Then open the project."""
    n_kills = settings.count(100)
    rng = np.random.default_rng(0)
    outcomes = {"as it was": 0, "with the batch": 0, "answers lost": 0}
    for _ in range(n_kills):
        with scratch_folder() as folder:
            table = Path(shutil.copy(FORMAT_1 / "table.csv", folder))
            path = Path(shutil.copy(FORMAT_1 / "project.sqlite", f"{table}.rarefind"))
            expected = len(History(Store(path).entries()).answers)
            pl.read_csv(table, infer_schema=False)[2:].write_csv(later := folder / "later.csv")
            add_until_killed(path, later, np.exp(rng.uniform(*np.log(DELAYS))))
            project = load_project(path)
            outcomes["as it was" if len(project.batches) == 1 else "with the batch"] += 1
            outcomes["answers lost"] += expected - len(project.answers) - len(project.earlier_answers)
    yield table_of({n_kills: outcomes}, "kills")
    if outcomes["answers lost"]:
        raise RuntimeError("answers were lost")


PARTS = [months, kills]
