"""Time and memory on large generated tables."""

import time

import httpx
import numpy as np
import polars as pl

import rarefind
from benchmarks.generated_tables import payments, planted
from benchmarks.harness import (
    answer,
    in_new_process,
    peak_gigabytes,
    run_command,
    scratch_folder,
    seconds,
    server,
    table_of,
)

MOST_LABELS = 300


def write_planted(path, n_rows, n_columns):
    values, classes = planted(n_rows, n_columns)
    pl.from_numpy(values).cast(pl.Float64).write_parquet(path)
    return classes


def slow_question_ms(discovery, classes, n_questions, goal):
    return 1000 * np.quantile([seconds(answer, discovery, classes, goal=goal) for _ in range(n_questions)], 0.95)


def job_figures(path, classes, settings):
    start = time.perf_counter()
    frame = rarefind.read_table(path)
    discovery = rarefind.Discovery(frame)
    discovery.ask()
    figures = {"first question, s": time.perf_counter() - start}
    answer(discovery, classes, settings.count(100))
    for goal, n_questions in {"discover": 100, "collect": 30, "refine": 30}.items():
        figures[f"a question to {goal}, ms"] = slow_question_ms(
            discovery, classes, settings.count(n_questions, tiny=10), goal
        )
    before_training = time.perf_counter()
    detector = discovery.detector()
    before_scoring = time.perf_counter()
    predicted = detector.predict(frame)
    end = time.perf_counter()
    is_named = predicted > 0
    return figures | {
        "training, s": before_scoring - before_training,
        "scoring every row, s": end - before_scoring,
        "the whole job, s": end - start,
        "rare rows named, of 300": np.count_nonzero(is_named & (predicted == classes)),
        "rows named wrongly": np.count_nonzero(is_named & (predicted != classes)),
        "peak memory, GB": peak_gigabytes(),
    }


def library(settings):
    """The whole job in Python, on 260 labels, from a float64 Parquet file with six planted classes of 50 rows.

    The first question includes reading the file, but not importing the package. Later ones are 95th percentiles.
    """
    results = {}
    for full_rows, n_columns in settings.some([(1_000_000, 20), (10_000_000, 20), (200_000, 384)]):
        n_rows = settings.count(full_rows, tiny=5000)
        with scratch_folder() as folder:
            path = folder / "table.parquet"
            classes = in_new_process(write_planted, path, n_rows, n_columns)
            results[f"{n_rows:,} × {n_columns}"] = in_new_process(job_figures, path, classes, settings)
    yield table_of(results, "").astype(object).T.rename_axis("planted classes")


def write_labelled(path, n_rows):
    """One row in 500 is a fault, which sits apart in three of 20 columns."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((n_rows, 20), np.float32)
    is_fault = rng.random(n_rows) < 0.002
    values[is_fault, :3] = 2.5 + 0.5 * values[is_fault, :3]
    kinds = pl.when(pl.Series(is_fault)).then(pl.lit("fault")).otherwise(pl.lit("fine"))
    pl.from_numpy(values).with_columns(kind=kinds).write_parquet(path)


def write_payments(path, n_rows):
    frame = payments(n_rows).drop("kind")
    if path.suffix == ".csv":
        frame.write_csv(path)
    else:
        frame.write_parquet(path)


def page_seconds(table):
    """From the command's start until the page has its first row, and until nothing is being prepared any more."""
    start = time.perf_counter()
    with server(table) as (_, url), httpx.Client(base_url=url, trust_env=False, timeout=None) as client:
        client.post("api/table", json={}).raise_for_status()
        client.post("api/question", json={"goal": "auto"}).raise_for_status()
        first_row = time.perf_counter() - start
        while client.post("api/state", json={}).json()["state"]["preparing"]:
            time.sleep(0.5)
        return {"label: first row, s": first_row, "label: all prepared, s": time.perf_counter() - start}


def starting(settings):
    """`label` and `next` on payments, each with a new project."""
    n_rows = settings.count(10_000_000, tiny=5000)
    results = {}
    for name in settings.some(["payments.parquet", "payments.csv"]):
        with scratch_folder() as folder:
            table = folder / name
            in_new_process(write_payments, table, n_rows)
            cost = run_command("next", table, "--project", folder / "other.rarefind")
            results[name] = page_seconds(table) | {f"next: {what}": figure for what, figure in cost._asdict().items()}
    yield table_of(results, f"{n_rows:,} rows")


def finding(settings):
    """The labels that show every class, or 300 if some are still missing then."""
    n_rows = settings.count(10_000_000, tiny=5000)
    figures = {"payments": in_new_process(labels_for_payments, n_rows)}
    figures["planted, 20 columns"] = in_new_process(labels_for_planted, n_rows)
    yield table_of({name: {"labels": n_labels} for name, n_labels in figures.items()}, f"{n_rows:,} rows")


def labels_for_payments(n_rows):
    frame = payments(n_rows)
    return labels_to_find_all(frame.drop("kind"), frame["kind"].rank("dense").to_numpy())


def labels_for_planted(n_rows):
    return labels_to_find_all(*planted(n_rows, 20))


def labels_to_find_all(table, classes):
    n_classes = len(np.unique(classes))
    discovery = rarefind.Discovery(table)
    while len(set(discovery.labels.values())) < n_classes and len(discovery.labels) < MOST_LABELS:
        answer(discovery, classes)
    return len(discovery.labels)


def commands(settings):
    """Whole processes on a Parquet file of 20 numeric columns."""
    n_rows = settings.count(10_000_000, tiny=5000)
    with scratch_folder() as folder:
        labelled = folder / "labelled.parquet"
        model = folder / "labelled.model"
        in_new_process(write_labelled, labelled, n_rows)
        costs = {
            "train": run_command("train", labelled, "--target", "kind", "-o", model),
            "score": run_command("score", model, labelled, "-o", folder / "scored.csv"),
        }
    yield table_of({name: cost._asdict() for name, cost in costs.items()}, f"{n_rows:,} rows")


PARTS = [library, starting, finding, commands]
