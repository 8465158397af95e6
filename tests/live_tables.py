"""Detectors and later rows for the tests of streams and of the service."""

import datetime as dt
from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl
from generated_logs import log

from rarefind import RareDetector
from rarefind.detection.live import LiveScorer
from rarefind.reading.options import ReadOptions
from rarefind.reading.stream.reader import read_stream

SCORES = ["class", "probability", "alert", "alert_score", "unknown", "novelty", "reason"]
START = dt.datetime(2024, 3, 1)


def orders(n_rows, seed=0):
    """Orders in time order, and their classes. One is odd if it is large for its customer, or large and by phone."""
    rng = np.random.default_rng(seed)
    customers = rng.integers(25, size=n_rows)
    is_jump = rng.random(n_rows) < 0.04
    amounts = (10 + 3 * customers) * rng.lognormal(0, 0.2, n_rows) * np.where(is_jump, 9, 1)
    channels = rng.choice(["web", "shop", "phone"], n_rows)
    seconds = np.sort(rng.integers(20 * 86_400, size=n_rows)) + seed * 20 * 86_400
    frame = pl.DataFrame(
        {
            "order_id": [f"{serial:09d}" for serial in rng.choice(10**8, n_rows, replace=False)],
            "time": [START + dt.timedelta(seconds=int(second)) for second in seconds],
            "customer_id": [f"c{number}" for number in customers],
            "amount": amounts.round(2),
            "items": rng.integers(1, 9, n_rows),
            "distance": pl.Series(np.where(channels == "web", np.nan, rng.random(n_rows).round(3)), nan_to_null=True),
            "channel": channels,
            "gift": rng.random(n_rows) < 0.2,
        }
    )
    return frame, np.where(is_jump | ((channels == "phone") & (amounts > 90)), "odd", "fine")


@cache
def _fitted(kind):
    if kind == "log":
        lines, templates = log(sizes=[90, 80, 60, 40, 30, 20, 8, 4])
        return RareDetector().fit(lines, np.where(templates >= 5, "bad", "ok"))
    return RareDetector(entity="customer_id" if kind == "entities" else None).fit(*orders(600))


def model_file(kind, folder):
    """A detector of orders ("plain" or "entities") or of a "log", saved."""
    _fitted(kind).save(folder / f"{kind}.model")
    return folder / f"{kind}.model"


def streamed(detector, text, cuts=(), *, history=None, keep=(), **options):
    """The scores of a stream that is cut before these lines. `detector` may be a kind of `model_file`."""
    detector = _fitted(detector) if isinstance(detector, str) else detector
    lines = text.splitlines(keepends=True)
    runs = [b"".join(lines[start:stop]) for start, stop in pairwise([0, *sorted(cuts), len(lines)])]
    scorer = LiveScorer(detector, keep=keep, history=history)
    scores = []
    for piece in read_stream(runs, scorer.fields, detector.model_.encoder.table_names, ReadOptions(**options)):
        del scores[len(scores) - piece.n_replaced :]
        scores += scorer.score(piece).to_dicts()
    return pl.DataFrame(scores, infer_schema_length=None)


def assert_same_scores(found, expected):
    assert len(found) == len(expected)
    for name in SCORES:
        if expected[name].dtype.is_float():
            np.testing.assert_allclose(found[name].cast(float), expected[name], atol=2e-6)
        else:
            assert found[name].to_list() == expected[name].to_list(), name
