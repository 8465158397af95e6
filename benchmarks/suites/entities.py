"""What an entity's history adds to a detector, and what it costs."""

import time

import numpy as np
import pandas as pd
import polars as pl
from sklearn.metrics import average_precision_score

import rarefind
from benchmarks.generated_events import DESIGN_TABLES, HELD_OUT_TABLES, NORMAL, START, cards
from benchmarks.harness import answer, in_new_process, peak_gigabytes, seconds, table_of
from rarefind.detection.tail import Tail
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.entities.events import DEPTH

LABELS = {"discover": 60, "collect": 30, "refine": 60}
FIRST_SEED = 100  # the standings were designed on seeds below 10


def with_newcomers(frame, is_later):
    """The table, in which a third of the entities get a new id from the later rows on."""
    entity = pl.col(frame.columns[0])
    is_renamed = pl.Series(is_later) & (frame.to_series() % 3 == 0)
    return frame.with_columns(pl.when(is_renamed).then(entity + 10**9).otherwise(entity))


def later_figures(table, seed, settings, **options):
    frame = table.drop("kind")
    truth = table["kind"].to_numpy()
    is_later = np.arange(len(frame)) >= 2 / 3 * len(frame)
    discovery = rarefind.Discovery(frame.filter(~is_later), normal=[NORMAL], random_state=seed, **options)
    for goal, n_labels in LABELS.items():
        if goal == "discover" or set(discovery.labels.values()) - {NORMAL}:
            answer(discovery, truth, 4 if settings.size == "tiny" else n_labels, goal=goal)
    is_rare = truth[is_later] != NORMAL
    n_found = len(set(discovery.labels.values()) - {NORMAL})
    figures = {"kinds found": n_found / (len(set(truth)) - 1)}
    if not n_found:
        return figures | {"AP": is_rare.mean(), "AP, a third new": is_rare.mean()}
    detector = discovery.detector()
    for suffix, scored in {"": frame, ", a third new": with_newcomers(frame, is_later)}.items():
        found = detector.assess(scored).filter(is_later)
        figures[f"AP{suffix}"] = average_precision_score(is_rare, found["alert_score"])
        figures[f"unknown, %{suffix}"] = 100 * found["unknown"].filter(~is_rare).mean()
    return figures


def detection(settings):
    """Means over seeds for the last third of 40,000 rows, after 150 labels on the rows before it.

    AP is the average precision for any rare kind; where discovery finds none, it is that of chance. "Unknown" is the
    share of ordinary rows so flagged. In "a third new", that many entities begin with the last third and have no past.
    The first three tables were used to design the standings, and the last three were not.
    """
    results = []
    for make in settings.some(DESIGN_TABLES + HELD_OUT_TABLES):
        for seed in range(FIRST_SEED, FIRST_SEED + settings.count(3)):
            table = make(settings.count(40_000, tiny=1000), np.random.default_rng(seed))
            for way, options in {"plain": {}, "entity=": {"entity": table.columns[0]}}.items():
                results.append({"table": f"{make.__name__}, {way}"} | later_figures(table, seed, settings, **options))
    yield pd.DataFrame(results).groupby("table", sort=False).mean()


def many_payments(n_rows):
    """Ten rows for each customer on average, in the order of time."""
    rng = np.random.default_rng(0)
    columns = {
        "payment_id": np.arange(n_rows),
        "time": START + np.sort(rng.integers(90 * 86_400_000, size=n_rows)),
        "customer_id": rng.integers(n_rows // 10, size=n_rows),
        "shop_id": rng.integers(n_rows // 100, size=n_rows),
        "amount": rng.lognormal(3.5, 1, n_rows).round(2),
    }
    return pl.DataFrame(columns)


def by_rarefind(frame):
    return Encoder(entity="customer_id").fit_standings(frame)


def by_polars(frame):
    """Six like columns from window expressions. Its newness is cheaper: a first time ever, with no weight."""
    amount = pl.col("amount")
    usual = amount.shift().rolling_median(DEPTH, min_samples=3)
    columns = {
        "ratio": amount / usual,
        "peak": amount.shift().rolling_max(10, min_samples=1) / usual,
        "pause": pl.col("time").diff(),
        "day": amount.is_not_null().cast(pl.Int32).rolling_sum_by("time", "1d"),
        "month": amount.is_not_null().cast(pl.Int32).rolling_sum_by("time", "30d"),
        "new": pl.col("shop_id").is_first_distinct(),
    }
    return frame.with_columns(**{name: column.over("customer_id") for name, column in columns.items()})


def cost(function, n_rows):
    function(many_payments(1000))  # loads the kernels
    frame = many_payments(n_rows)
    start = time.perf_counter()
    cpu_seconds = seconds(function, frame, clock=time.process_time)
    return {"s": time.perf_counter() - start, "CPU s": cpu_seconds, "peak memory, GB": peak_gigabytes()}


def history(settings):
    """The standings of a table with a tenth as many customers as rows. The peak memory includes the table."""
    results = {}
    for n_rows in settings.some([settings.count(1_000_000, tiny=2000), settings.count(10_000_000)]):
        for name, function in {"rarefind": by_rarefind, "polars": by_polars}.items():
            if settings.size == "tiny":  # a new process would take most of the time
                results[f"{name}, {n_rows:,} rows"] = cost(function, n_rows)
            else:
                results[f"{name}, {n_rows:,} rows"] = in_new_process(cost, function, n_rows)
    yield table_of(results, "history")


def one_row(settings):
    """Milliseconds of processor time to give one row its standings, against a tail of a million rows."""
    frame = cards(settings.count(1_000_000, tiny=1000), np.random.default_rng(0)).drop("kind")
    n_requests = settings.count(2000, tiny=20)
    encoder = Encoder(entity="customer_id")
    encoder.fit_standings(frame)
    results = {}
    for name, table in {"typed cells": frame, "cells as text": frame.cast(pl.String)}.items():
        tail = Tail(encoder.standings_, table.head(-n_requests))
        times = [seconds(tail.extend, row, clock=time.process_time) for row in table.tail(n_requests).iter_slices(1)]
        results[name] = {"median": 1000 * np.median(times), "99th percentile": 1000 * np.quantile(times, 0.99)}
    yield table_of(results, "one row, ms")


PARTS = [detection, history, one_row]
