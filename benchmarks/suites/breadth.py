"""The time of every public feature, on generated tables of six shapes."""

import os
import subprocess
import sys
import uuid
from collections import defaultdict
from functools import cached_property, partial

import httpx
import numpy as np
import pandas as pd
import polars as pl

import rarefind
from benchmarks.generated_tables import categories, mostly_duplicates, mostly_missing, numbers
from benchmarks.harness import COMMAND, answer, run_command, scratch_folder, seconds, server, table_of, tell_labels
from benchmarks.peers import column_transformer, extra_trees, farthest_first, tuned_for_f1

SHAPES = {  # rows at the full size, and the generator
    "tall": (200_000, partial(numbers, n_columns=20)),
    "wide": (2000, lambda rng, n_rows: numbers(rng, n_rows, n_rows)),
    "categorical": (100_000, partial(categories, n_columns=20, n_values=8)),
    "many-valued": (100_000, partial(categories, n_columns=4, n_values=100_000)),
    "missing": (100_000, mostly_missing),
    "duplicate": (500_000, mostly_duplicates),
}
N_LABELS = 200
N_RARE_LABELS = 24
N_QUESTIONS = 5
SEDER_ROWS = 10_000
FITTED_ROWS = 3000  # of a large table, whose whole would take the peers many minutes


class Case:
    """A table with three rare classes, each of which has one row's values in half of the columns."""

    def __init__(self, shape, n_rows, folder):
        rng = np.random.default_rng(0)
        frame = SHAPES[shape][1](rng, n_rows)
        order = rng.permutation(n_rows)
        rare = order[: max(N_RARE_LABELS, n_rows // 100)]
        kinds = np.arange(len(rare)) % 3
        source = np.arange(n_rows)
        source[rare] = rare[kinds]
        self.frame = frame.with_columns(pl.col(frame.columns[::2]).gather(source))
        self.truth = np.full(n_rows, "usual", object)
        self.truth[rare] = np.array(["a", "b", "c"])[kinds]
        labelled = np.append(rare[:N_RARE_LABELS], order[N_RARE_LABELS - N_LABELS :])
        self.labels = {int(row): self.truth[row] for row in labelled}
        self.fitted = np.union1d(labelled, np.arange(min(n_rows, FITTED_ROWS)))
        self.folder = folder

    @cached_property
    def matrix(self):
        return np.float32(column_transformer(max_categories=20).fit_transform(self.frame.to_pandas()))

    @cached_property
    def csv(self):
        path = self.folder / "table.csv"
        self.frame.write_csv(path)
        return path


def typical_seconds(function, *arguments, **options):
    return np.median([seconds(function, *arguments, **options) for _ in range(N_QUESTIONS)])


def reading_times(case):
    case.frame.write_parquet(case.folder / "table.parquet")
    case.frame.write_ndjson(case.folder / "table.jsonl")
    yield "read CSV", seconds(rarefind.read_table, case.csv, repeats=2)
    yield "read Parquet", seconds(rarefind.read_table, case.folder / "table.parquet", repeats=2)
    yield "read JSON Lines", seconds(rarefind.read_table, case.folder / "table.jsonl", repeats=2)


def discovery_times(case):
    yield "Discovery(table)", seconds(rarefind.Discovery, case.frame)
    discovery = rarefind.Discovery(case.frame)
    yield "discover, first", seconds(answer, discovery, case.truth)
    for row, label in case.labels.items():
        discovery.tell(row, label)
    for goal in ("discover", "collect", "refine", "verify", "auto", "audit"):
        yield f"{goal}, after {N_LABELS} labels at once", seconds(answer, discovery, case.truth, goal=goal)
        yield f"{goal}, later", typical_seconds(answer, discovery, case.truth, goal=goal)
    yield "a batch of 20", seconds(discovery.ask, 20)
    yield "explain", np.median([seconds(discovery.explain, row) for row in range(N_QUESTIONS)])
    yield "outlook", seconds(discovery.outlook)
    yield "detector()", seconds(discovery.detector)
    later = rarefind.Discovery(case.frame, labels=case.labels, since=len(case.frame) // 2)
    yield "a later batch, first", seconds(answer, later, case.truth)
    yield "a later batch, later", typical_seconds(answer, later, case.truth)
    path = case.folder / "table.rarefind"
    yield "Project, new", seconds(rarefind.Project, path, case.frame)
    yield "Project, tell", seconds(rarefind.Project(path, case.frame).tell, 0, "usual")


def estimator_times(case):
    yield "SEDER", seconds(rarefind.SEDER().fit, case.matrix[:SEDER_ROWS])
    yield "ball, fit", seconds(rarefind.MinimumEnclosingBall(kernel="rbf").fit, case.matrix[:FITTED_ROWS])
    model = rarefind.ME2Classifier()
    yield "ME², fit", seconds(model.fit, case.matrix[case.fitted], case.truth[case.fitted])
    yield "ME², score", seconds(model.predict_proba, case.matrix)


def detection_times(case):
    detector = rarefind.RareDetector()
    yield "RareDetector, fit", seconds(detector.fit, case.frame[case.fitted], case.truth[case.fitted])
    yield "predict_proba, all rows", seconds(detector.predict_proba, case.frame)
    yield "predict_proba, one row", typical_seconds(detector.predict_proba, case.frame[:1])
    yield "assess, all rows", seconds(detector.assess, case.frame)
    yield "rules", seconds(detector.rules, case.frame)
    yield "save", seconds(detector.save, case.folder / "saved.model", repeats=2)
    yield "load", seconds(rarefind.load, case.folder / "saved.model", repeats=2)


def library_times(case):
    for times in (reading_times, discovery_times, estimator_times, detection_times):
        yield from times(case)


def peer_times(case):
    yield "read CSV: polars", seconds(pl.read_csv, case.csv, repeats=2)
    rows = farthest_first(case.matrix)
    yield "discover, first: farthest-first", seconds(next, rows)
    yield "discover, later: farthest-first", typical_seconds(next, rows)
    trees = tuned_for_f1(extra_trees(n_jobs=os.cpu_count()))
    yield "fit: tuned extra trees", seconds(trees.fit, case.matrix[case.fitted], case.truth[case.fitted] != "usual")
    yield "predict_proba, all rows: extra trees", seconds(trees.predict_proba, case.matrix)
    yield "predict_proba, one row: extra trees", typical_seconds(trees.predict_proba, case.matrix[:1])


def request_times(case):
    times = defaultdict(list)
    with server(case.csv) as (_, url), httpx.Client(base_url=url, trust_env=False, timeout=None) as client:

        def post(title, path, **fields):
            response = client.post(f"api/{path}", json=fields).raise_for_status()
            times[title].append(response.elapsed.total_seconds())
            return response

        for goal in ("discover", "collect", "refine") * 3:
            row = post(f"a question to {goal}", "question", goal=goal).json()["question"]["row"]
            post("an answer", "answer", row=row, label=case.truth[row - 1], action=uuid.uuid4().hex)
            post("the overview", "overview")
        post("a list of likely rows", "list", like="a")
        post("a search", "list", search=f'"{case.frame.columns[0]}" is not empty')
    for title, each in times.items():
        yield f"page: {title}", np.median(each)


def command_times(case):
    model = case.folder / "table.model"
    yield "tell --from", tell_labels(case.csv, case.labels).seconds
    for name in ("next", "status", "export", "report"):
        yield name, run_command(name, case.csv).seconds
    yield "train", run_command("train", case.csv, "-o", model).seconds
    yield "score", run_command("score", model, case.csv, "-o", case.folder / "scored.csv").seconds
    yield "rules", run_command("rules", model, case.csv).seconds
    yield from request_times(case)
    case.frame[1:].write_csv(case.folder / "later.csv")
    yield "add", run_command("add", f"{case.csv}.rarefind", case.folder / "later.csv").seconds


def times_on(shape, n_rows, times_of):
    with scratch_folder() as folder:
        return pd.Series(dict(times_of(Case(shape, n_rows, folder))))


def milliseconds(settings, shapes, times_of):
    columns = {}
    for shape in shapes:
        n_rows = settings.rows(SHAPES[shape][0])
        columns[f"{shape}, {n_rows:,}"] = 1000 * times_on(shape, n_rows, times_of)
    return pd.DataFrame(columns).rename_axis("ms")


def library(settings):
    """Single runs in Python. SEDER gets 10,000 rows, and the other models are fitted on about 3,000."""
    times_on("tall", FITTED_ROWS, library_times)  # loads the libraries and the kernels
    yield milliseconds(settings, settings.some(SHAPES), library_times)


def peers(settings):
    """The peers on the same tables, with as many threads. All but polars get a ready matrix."""
    yield milliseconds(settings, settings.some(SHAPES), peer_times)


def commands(settings):
    """Whole processes and the page's requests, with 200 labels. Below the full size, one shape stands for all."""
    shapes = list(SHAPES) if settings.size == "full" else ["tall"]
    yield milliseconds(settings, shapes, command_times)


def startup(settings):
    """Whole processes on 5,000 payments with 100 labels, beside one that only imports polars and numba."""
    payments = rarefind.make_payments(settings.rows(5000))
    truth = payments.drop_in_place("kind")
    discovery = rarefind.Discovery(payments)
    answer(discovery, truth, settings.count(100, tiny=30))
    with scratch_folder() as folder:
        table = folder / "payments.csv"
        payments.write_csv(table)
        tell_labels(table, discovery.labels)
        discovery.detector().save(folder / "model")
        commands = {
            "import polars, numba": [sys.executable, "-c", "import polars, numba"],
            "score": [*COMMAND, "score", folder / "model", table],
            "next": [*COMMAND, "next", table],
            "status": [*COMMAND, "status", table],
        }
        run = partial(subprocess.run, check=True, capture_output=True)
        times = {name: seconds(run, words, repeats=settings.count(5)) for name, words in commands.items()}
        if settings.size != "tiny":
            nothing_compiled = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
            payments.write_csv(folder / "new.csv")
            first = [*COMMAND, "next", folder / "new.csv", "-n", "1"]
            times["the first question, with nothing compiled"] = seconds(run, first, env=nothing_compiled)
    floor = times["import polars, numba"]
    yield table_of({name: {"seconds": each, "ratio": each / floor} for name, each in times.items()}, "process")


PARTS = [library, peers, commands, startup]
