"""Time and memory on large generated tables."""

import time

import numpy as np
import polars as pl

import rarefind
from benchmarks.generated_tables import payments, planted
from benchmarks.harness import answer, in_new_process, peak_gigabytes, run_command, scratch_folder, seconds, table_of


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
    payments(n_rows).drop("kind").write_parquet(path)


def commands(settings):
    """Whole processes on Parquet files: `next` on payments, and `train` and `score` on 20 numeric columns."""
    n_rows = settings.count(10_000_000, tiny=5000)
    with scratch_folder() as folder:
        unlabelled = folder / "payments.parquet"
        labelled = folder / "labelled.parquet"
        model = folder / "labelled.model"
        in_new_process(write_payments, unlabelled, n_rows)
        in_new_process(write_labelled, labelled, n_rows)
        costs = {
            "next, the first time": run_command("next", unlabelled),
            "train": run_command("train", labelled, "--target", "kind", "-o", model),
            "score": run_command("score", model, labelled, "-o", folder / "scored.csv"),
        }
    yield table_of({name: cost._asdict() for name, cost in costs.items()}, f"{n_rows:,} rows")


PARTS = [library, commands]
