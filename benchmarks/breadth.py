"""Time every public feature through Python, the commands and the page, on generated tables of six shapes.

    python benchmarks/breadth.py [--only PART ...] [--shapes SHAPE ...] [--sizes small large]

Cells are milliseconds, with the peer's in brackets. Peers get a ready matrix and as many threads.
"""

import argparse
import subprocess
import tempfile
import uuid
import warnings
from collections import defaultdict
from functools import cached_property, partial
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import polars as pl
from harness import best_seconds, print_table
from reading import categories, numbers
from seder_speed import blas_seconds
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.svm import OneClassSVM
from workbench import COMMAND, server

import rarefind
from rarefind.compute.blocks import thread_count
from rarefind.encoding.encoder import Encoder
from rarefind.kernels.duplicates import distinct_rows


def duplicates(rng, n_rows, n_distinct):
    return numbers(rng, n_distinct, 10)[rng.zipf(1.1, n_rows) % n_distinct]


OTHERS = pl.nth(range(1, 50))  # one column stays full, since a blank line in a CSV is no row
SHAPES = {  # rows at the large size, and the generator
    "tall": (200_000, lambda rng, n: numbers(rng, n, 20)),
    "wide": (2_000, lambda rng, n: numbers(rng, n, n)),
    "categorical": (100_000, lambda rng, n: categories(rng, n, 20, 8)),
    "many-valued": (100_000, lambda rng, n: categories(rng, n, 4, 100_000)),
    "missing": (100_000, lambda rng, n: numbers(rng, n, 50).with_columns(pl.when(OTHERS > 3.6).then(OTHERS))),
    "duplicate": (500_000, lambda rng, n: duplicates(rng, n, max(400, n // 100))),
}
SIZES = "small", "large"
SMALL_ROWS, SMALL_WIDE = 2_000, 300
N_LABELS, N_QUESTIONS = 200, 5
SEDER_ROWS, FITTED_ROWS = 10_000, 3_000  # of a large table, whose whole would take the peers many minutes


def once(function, *arguments, **options):
    return best_seconds(partial(function, *arguments, **options), repeats=1)


class Case:
    """A table with three rare classes, each of which has one row's values in half of the columns."""

    def __init__(self, shape, size, folder):
        rng, (n_rows, generate) = np.random.default_rng(0), SHAPES[shape]
        frame = generate(rng, n_rows if size == "large" else SMALL_WIDE if shape == "wide" else SMALL_ROWS)
        n_rows, n_rare = len(frame), max(24, len(frame) // 100)
        self.rows = rng.permutation(n_rows)
        rare, kinds = self.rows[:n_rare], np.arange(n_rare) % 3
        self.truth = np.full(n_rows, "usual", object)
        self.truth[rare] = np.array(["a", "b", "c"])[kinds]
        source = np.arange(n_rows)
        source[rare] = rare[kinds]
        self.frame = frame.with_columns(pl.col(frame.columns[::2]).gather(source))
        self.labelled = np.append(rare[:24], self.rows[24 - N_LABELS :])
        self.folder = folder

    @cached_property
    def matrix(self):
        return Encoder().fit_transform(self.frame)

    @cached_property
    def csv(self):
        self.frame.write_csv(path := self.folder / "table.csv")
        return path

    def run(self, *arguments):
        return once(subprocess.run, [*COMMAND, *arguments], check=True, capture_output=True, cwd=self.folder)

    @cached_property
    def tell_seconds(self):
        """Starts the project that the commands and the page work on."""
        sheet = pl.DataFrame({"row": self.labelled + 1, "label": list(self.truth[self.labelled])})
        sheet.write_csv(self.folder / "labels.csv")
        return self.run("tell", self.csv, "--from", "labels.csv")


def reading(case):
    case.frame.write_parquet(parquet := case.folder / "table.parquet")
    case.frame.write_ndjson(lines := case.folder / "table.jsonl")
    peers = {
        "CSV": (case.csv, pl.read_csv),
        "Parquet": (parquet, pl.read_parquet),
        "JSON Lines": (lines, partial(pl.read_ndjson, infer_schema_length=None)),
    }
    for name, (path, peer) in peers.items():
        yield f"read {name} (polars)", *(best_seconds(partial(read, path), 2) for read in (rarefind.read_table, peer))


def farthest_first(matrix):
    """The peer: one matrix-vector product a question."""
    sq_norms, nearest = np.einsum("ij,ij->i", matrix, matrix), np.full(len(matrix), np.inf, matrix.dtype)
    row = sq_norms.argmax()
    while True:
        yield row
        row = np.minimum(nearest, sq_norms - matrix @ (2 * matrix[row]) + sq_norms[row], out=nearest).argmax()


def discovery(case):
    loops, peer = [], farthest_first(case.matrix)
    yield "Discovery(table)", once(lambda: loops.append(rarefind.Discovery(case.frame)))
    [loop] = loops

    def answer(goal):
        [row] = loop.ask(goal=goal)
        loop.tell(row, case.truth[row])

    def typical(function, *arguments):
        return np.median([once(function, *arguments) for _ in range(N_QUESTIONS)])

    yield "discover, first (farthest-first)", once(answer, "discover"), once(next, peer)
    for row in case.labelled:
        loop.tell(row, case.truth[row])
    yield f"discover, after {N_LABELS} labels at once", once(answer, "discover")
    yield "discover, later (farthest-first)", typical(answer, "discover"), typical(next, peer)
    for goal in "collect", "refine", "audit":
        yield f"{goal}, first", once(answer, goal)
        yield f"{goal}, later", typical(answer, goal)
    yield "a batch of 20", once(loop.ask, 20)
    rows = iter(case.rows[24:])
    yield "explain, first", once(loop.explain, next(rows))
    yield "explain, later", typical(lambda: loop.explain(next(rows)))
    yield "outlook", once(loop.outlook)
    yield "detector()", once(loop.detector)


def forest():
    return ExtraTreesClassifier(200, criterion="entropy", bootstrap=True, n_jobs=thread_count(), random_state=0)


def training_rows(case):
    return np.union1d(case.labelled, np.arange(min(len(case.frame), FITTED_ROWS)))


def estimators(case):
    first, _, counts = distinct_rows(some := case.matrix[:SEDER_ROWS])
    points, seder = some[first][:, some.std(axis=0) > 0], rarefind.SEDER()
    yield "SEDER (blocked BLAS)", once(seder.fit, points, sample_weight=counts), blas_seconds(seder, points, counts)
    some, gamma = some[:FITTED_ROWS], 1 / (some.shape[1] * float(some.var()))
    models = rarefind.MinimumEnclosingBall(kernel="rbf", gamma=gamma), OneClassSVM(nu=0.1, gamma=gamma)
    yield "ball, fit (one-class SVM)", *(once(model.fit, some) for model in models)
    yield "ball, score (one-class SVM)", *(once(model.predict, some) for model in models)
    rows, models = training_rows(case), (rarefind.ME2Classifier(), forest())
    yield "ME², fit (extra trees)", *(once(model.fit, case.matrix[rows], case.truth[rows]) for model in models)
    yield "ME², score (extra trees)", *(once(model.predict_proba, case.matrix) for model in models)


def detection(case):
    rows, detector, path = training_rows(case), rarefind.RareDetector(), case.folder / "saved.model"
    peer, y = TunedThresholdClassifierCV(forest(), scoring="f1", cv=3), case.truth[rows]
    fits = once(detector.fit, case.frame[rows], y), once(peer.fit, case.matrix[rows], y != "usual")
    yield "RareDetector, fit (tuned extra trees)", *fits
    for name, n_rows in ("all rows", None), ("one row", 1):
        pairs = (detector, case.frame[:n_rows]), (peer, case.matrix[:n_rows])
        yield f"predict_proba, {name} (extra trees)", *(once(model.predict_proba, X) for model, X in pairs)
    yield "assess, all rows", once(detector.assess, case.frame)
    yield "save", once(detector.save, path)
    yield "load", once(rarefind.load, path)


def commands(case):
    yield "tell --from", case.tell_seconds
    for name in "next", "status", "export", "report":
        yield name, case.run(name, case.csv)
    yield "train", case.run("train", case.csv, "-o", "table.model")
    yield "score", case.run("score", "table.model", case.csv, "-o", "scored.csv")


def page(case):
    _ = case.tell_seconds  # starts the project
    with server(case.csv) as (_, url), httpx.Client(base_url=url, trust_env=False, timeout=None) as client:
        client.post("api/table").raise_for_status()
        seconds = defaultdict(list)

        def post(name, **fields):
            response = client.post(f"api/{name}", json=fields).raise_for_status()
            seconds[" ".join([name, fields.get("goal", "")]).strip()].append(response.elapsed.total_seconds())
            return response

        for goal in ("discover", "collect", "refine") * 3:
            row = post("question", goal=goal).json()["question"]["row"]
            post("answer", row=row, label=case.truth[row - 1], action=uuid.uuid4().hex)
            post("row", row=row)
            post("overview")
        for name in "table", "labels", "report", "train":
            post(name)
    yield from ((f"page: {name}", np.median(times)) for name, times in seconds.items())


PARTS = {part.__name__: part for part in (reading, discovery, estimators, detection, commands, page)}


def measure(parts, shape, size):
    def shown(seconds):
        return f"{1e3 * seconds:,.{int(seconds < 0.01)}f}"

    with tempfile.TemporaryDirectory() as folder:
        case = Case(shape, size, Path(folder))
        cells = {
            feature: shown(ours) + "".join(f" ({shown(seconds)})" for seconds in peer)
            for part in parts
            for feature, ours, *peer in PARTS[part](case)
        }
    return f"{shape}, {case.frame.height:,} × {case.frame.width:,}", cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for option, choices in ("--only", PARTS), ("--shapes", SHAPES), ("--sizes", SIZES):
        parser.add_argument(option, nargs="+", choices=choices, default=list(choices))
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "column .* alone tells")
    in_process = [part for part in arguments.only if part not in ("commands", "page")]
    measure(in_process, "tall", "small")  # loads the libraries and the kernels
    for size in arguments.sizes:
        # On a small table a process spends its time in starting, so the first shape stands for all.
        parts = [arguments.only if size == "large" or not j else in_process for j in range(len(arguments.shapes))]
        columns = dict(map(partial(measure, size=size), parts, arguments.shapes))
        features = next(iter(columns.values()))
        print_table(pd.DataFrame(columns, list(features)).fillna("").rename_axis(f"{size} tables, ms"))


if __name__ == "__main__":
    main()
