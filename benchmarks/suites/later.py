"""A second batch after a labelled first: labels to its new classes, its class sizes, drift, and speed."""

import time
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from sklearn.metrics import pairwise_distances_argmin_min

import rarefind
from benchmarks.generated_tables import planted
from benchmarks.harness import answer, geometric_mean, one_thread, table_of
from benchmarks.peers import z_scores
from benchmarks.public_tables import discovery_tables
from rarefind.report.drift import drifted_columns

FEWEST_ROWS = 1000
NEW_SIZES = (12, 8, 6)  # rows of each new class
FIRST_LABELS = {"discover": 60, "refine": 40}
MOST_QUESTIONS = 200
KEPT_ROWS = 20_000  # of the earlier batches, as in a project


class Months(NamedTuple):
    frame: pd.DataFrame
    classes: np.ndarray
    since: int
    new: np.ndarray
    labels: dict


def large_tables(settings):
    tables = discovery_tables(settings)
    return (table for table in tables if len(table[1]) >= FEWEST_ROWS or settings.size == "tiny")


def two_months(settings, frame, classes, seed):
    """Up to three classes, never the largest, are left out of the first half and have a few rows in the second."""
    rng = np.random.default_rng(seed)
    sizes = np.bincount(classes)
    possible = np.setdiff1d(np.flatnonzero(sizes >= min(NEW_SIZES)), sizes.argmax())
    new = rng.permutation(possible)[: np.clip(len(possible) // 2, 1, len(NEW_SIZES))]
    first, second = np.array_split(rng.permutation(np.flatnonzero(~np.isin(classes, new)))[:6000], 2)
    added = [
        rng.permutation(np.flatnonzero(classes == code))[:size] for code, size in zip(new, NEW_SIZES, strict=False)
    ]
    rows = np.append(first, rng.permutation(np.concatenate([second, *added])))
    frame = frame.iloc[rows].reset_index(drop=True)
    discovery = rarefind.Discovery(frame[: len(first)], random_state=seed)
    for goal, n_labels in FIRST_LABELS.items():
        answer(discovery, classes[rows], n_labels // 4 if settings.size == "tiny" else n_labels, goal=goal)
    return Months(frame, classes[rows], len(first), new, discovery.labels)


def all_months(settings, n_seeds):
    for name, frame, classes in large_tables(settings):
        for seed in range(settings.count(n_seeds)):
            yield name, two_months(settings, frame, classes, seed)


def own_order(months):
    discovery = rarefind.Discovery(months.frame, labels=months.labels, since=months.since)
    while len(rows := discovery.ask()):
        discovery.tell(rows[0], months.classes[rows[0]])
        yield rows[0]


def coreset_order(months):
    values = z_scores(months.frame)
    later = values[months.since :]
    _, gaps = pairwise_distances_argmin_min(later, values[list(months.labels)])
    while True:
        row = gaps.argmax()
        yield months.since + row
        gaps = np.minimum(gaps, np.linalg.norm(later - later[row], axis=1))
        gaps[row] = -1


def farthest_order(months):
    values = z_scores(months.frame)
    _, gaps = pairwise_distances_argmin_min(values[months.since :], values[: months.since])
    return months.since + np.argsort(-gaps)


def typical_wait(months, order):
    waits = {}
    for n_asked, row in zip(range(1, MOST_QUESTIONS + 1), order, strict=False):
        if months.classes[row] in months.new:
            waits.setdefault(months.classes[row], n_asked)
        if len(waits) == len(months.new):
            break
    return geometric_mean([waits.get(code, MOST_QUESTIONS) for code in months.new])


def kinds(settings):
    """Labels to a typical new class of 6 to 12 rows, after 100 labels on the first batch; at most 200.

    CoreSet carries on from the same labels. The other peer asks about the rows farthest from the whole first batch.
    """
    methods = {"rarefind": own_order, "CoreSet": coreset_order, "farthest from the first batch": farthest_order}
    runs = [
        {"table": name} | {method: typical_wait(months, order(months)) for method, order in methods.items()}
        for name, months in all_months(settings, 2)
    ]
    table = pd.DataFrame(runs).groupby("table").agg(geometric_mean)
    table.loc["geometric mean"] = geometric_mean(table.to_numpy())
    yield table


def sizes(settings):
    """The known classes' sizes in the second batch, before any question about it and after 30."""
    errors = {0: [], 30: []}
    for _, months in all_months(settings, 1):
        discovery = rarefind.Discovery(months.frame, labels=months.labels, since=months.since)
        for n_questions, found in errors.items():
            answer(discovery, months.classes, n_questions)
            for summary in discovery.classes:
                size = np.count_nonzero(months.classes[months.since :] == summary.label)
                low, high = summary.estimated_range
                found.append([abs(np.log((summary.estimated_rows + 1) / (size + 1))), low <= size <= high])
    results = {
        n_questions: {"typical factor off": np.exp(np.median(factors)), "90% ranges that hold": np.mean(holds)}
        for n_questions, (factors, holds) in ((n, np.transpose(found)) for n, found in errors.items())
    }
    yield table_of(results, "questions")


def drift(settings):
    """Pairs of random parts of one table that show any drift, and pairs in which a column that was moved by half its
    standard deviation is named."""
    results = {}
    for n_rows in settings.some([50, 500, 10_000]):
        alarms = []
        finds = []
        for _, frame, _ in large_tables(settings):
            table = pl.from_pandas(frame.rename(columns=str))
            numbers = [cells for cells in table if cells.dtype.is_numeric() and cells.n_unique() > 10]
            for seed in range(settings.count(10)):
                rows = table[np.random.default_rng(seed).permutation(len(table))[: 2 * n_rows]]
                before = rows.head(len(rows) // 2)
                now = rows.tail(len(rows) // 2)
                alarms.append(bool(drifted_columns(before, now)))
                if numbers and seed < 3:
                    cells = numbers[seed % len(numbers)]
                    moved = now.with_columns(pl.col(cells.name) + cells.std() / 2)
                    finds.append(cells.name in [found.column for found in drifted_columns(before, moved)])
        results[f"up to {n_rows:,}"] = {"pairs": len(alarms), "false alarms": sum(alarms), "found": np.mean(finds)}
    yield table_of(results, "rows a batch")


def speed(settings):
    """Processor seconds on one thread for 20 columns, as a first batch and after 20,000 earlier rows."""
    n_rows = settings.rows(1_000_000)
    n_earlier = min(KEPT_ROWS, n_rows)
    values, classes = planted(n_earlier + n_rows, 20)
    labels = {row: classes[row] for row in rarefind.Discovery(values[:n_earlier]).ask(40).tolist()}
    results = {}
    for name, since in {"first batch": None, "later batch": n_earlier}.items():
        with one_thread():
            start = time.process_time()
            discovery = rarefind.Discovery(values, labels=labels, since=since)
            discovery.ask()
            ready = time.process_time()
            answer(discovery, classes, 20)
            results[name] = {"first question, s": ready - start, "each further, s": (time.process_time() - ready) / 20}
    yield table_of(results, f"{n_rows:,} rows")


PARTS = [kinds, sizes, drift, speed]
