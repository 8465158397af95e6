"""The time of every public feature, on generated tables of nine shapes, beside the fastest peer where there is one.

The first table of a part has our times, and the second has each peer's time over ours: under 1, the peer wins. The
peers have as many threads. Only the text model is left out, since it needs a download: `text.speed` times it.
"""

import json
import os
import subprocess
import sys
import uuid
from collections import defaultdict
from functools import cached_property, partial
from typing import NamedTuple

import httpx
import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import OneClassSVM
from sklearn.tree import DecisionTreeClassifier

import rarefind
from benchmarks.generated_events import cards
from benchmarks.generated_logs import log
from benchmarks.generated_tables import categories, mostly_duplicates, mostly_missing, numbers, prose
from benchmarks.harness import COMMAND, answer, run_command, scratch_folder, seconds, server, table_of, tell_labels
from benchmarks.peers import column_transformer, extra_trees, farthest_first, tuned_for_f1
from benchmarks.suites.deploy import post_each, requests_of, service
from benchmarks.suites.seder import blas_seconds

SHAPES = {  # rows at the full size, and the generator
    "tall": (200_000, partial(numbers, n_columns=20)),
    "wide": (2000, lambda rng, n_rows: numbers(rng, n_rows, n_rows)),
    "categorical": (100_000, partial(categories, n_columns=20, n_values=8)),
    "many-valued": (100_000, partial(categories, n_columns=4, n_values=100_000)),
    "missing": (100_000, mostly_missing),
    "duplicate": (500_000, mostly_duplicates),
    "prose": (20_000, prose),
    "log": (100_000, lambda rng, n_rows: log(n_rows, n_templates=50)[0]),
    "entities": (100_000, lambda rng, n_rows: cards(n_rows, rng).drop("kind")[:n_rows]),
}
COMMAND_SHAPES = ("tall", "wide", "categorical", "prose", "log", "entities")  # each takes half a minute
SMALL_ROWS = 2000
SMALL_WIDE_ROWS = 300
N_LABELS = 200
N_RARE_LABELS = 24
N_QUESTIONS = 5
N_STREAMED = 20
N_PEER_WORDS = 200
SEDER_ROWS = 10_000
FITTED_ROWS = 3000  # of a large table, whose whole would take the peers many minutes


class Timing(NamedTuple):
    feature: str
    seconds: float
    peer: str = ""
    peer_seconds: float = np.nan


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
        self.is_text = shape in ("prose", "log")
        self.entity = frame.columns[0] if shape == "entities" else None
        self.folder = folder

    def encoded(self):
        """The table as scikit-learn prepares it for the peers."""
        if self.is_text:
            words = TfidfVectorizer(max_features=N_PEER_WORDS, dtype=np.float32)
            return words.fit_transform(self.frame.to_series()).toarray()
        return np.float32(column_transformer(max_categories=20).fit_transform(self.frame.to_pandas()))

    @cached_property
    def matrix(self):
        return self.encoded()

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
    formats = {
        "CSV": (case.csv, partial(pl.read_csv, try_parse_dates=True)),
        "Parquet": (case.folder / "table.parquet", pl.read_parquet),
        "JSON Lines": (case.folder / "table.jsonl", partial(pl.read_ndjson, infer_schema_length=None)),
    }
    for name, (path, read) in formats.items():
        ours = seconds(rarefind.read_table, path, repeats=2)
        yield Timing(f"read {name}", ours, "polars", seconds(read, path, repeats=2))


def discovery_times(case):
    start = partial(rarefind.Discovery, case.frame, entity=case.entity)
    yield Timing("Discovery(table)", seconds(start), "scikit-learn's encoding", seconds(case.encoded))
    discovery = start()
    rows = farthest_first(case.matrix)
    yield Timing("discover, first", seconds(answer, discovery, case.truth), "farthest-first", seconds(next, rows))
    ours = typical_seconds(answer, discovery, case.truth)
    yield Timing("discover, the next few", ours, "farthest-first", typical_seconds(next, rows))
    for row, label in case.labels.items():
        discovery.tell(row, label)
    for goal in ("discover", "collect", "refine", "verify", "auto", "audit"):
        yield Timing(f"{goal}, after {N_LABELS} labels at once", seconds(answer, discovery, case.truth, goal=goal))
        yield Timing(f"{goal}, later", typical_seconds(answer, discovery, case.truth, goal=goal))
    yield Timing("a batch of 20", seconds(discovery.ask, 20))
    yield Timing("explain", np.median([seconds(discovery.explain, row) for row in range(N_QUESTIONS)]))
    yield Timing("outlook", seconds(discovery.outlook))
    yield Timing("detector()", seconds(discovery.detector))
    later = start(labels=case.labels, since=len(case.frame) // 2)
    yield Timing("a later batch, first", seconds(answer, later, case.truth))
    yield Timing("a later batch, later", typical_seconds(answer, later, case.truth))
    open_project = partial(rarefind.Project, case.folder / "table.rarefind", case.frame, entity=case.entity)
    yield Timing("Project, new", seconds(open_project))
    project = open_project()
    yield Timing("Project, tell", seconds(project.tell, 0, "usual"))
    yield Timing("Project, add", seconds(project.add, case.frame[1:]))


def estimator_times(case):
    X, counts = np.unique(case.matrix[:SEDER_ROWS], axis=0, return_counts=True)
    seder = rarefind.SEDER()
    ours = seconds(seder.fit, X, sample_weight=counts, repeats=2)
    yield Timing("SEDER", ours, "blocked BLAS, given the bandwidths", blas_seconds(seder, X, counts, seconds))

    X = case.matrix[:FITTED_ROWS]
    ball = rarefind.MinimumEnclosingBall(kernel="rbf")
    ours = seconds(ball.fit, X, repeats=2)
    svm = OneClassSVM(nu=1 / ball.mu, gamma=ball.gamma_)
    yield Timing("ball, fit", ours, "one-class SVM", seconds(svm.fit, X, repeats=2))
    yield Timing("ball, score", seconds(ball.predict, X), "one-class SVM", seconds(svm.predict, X))

    model = rarefind.ME2Classifier()
    trees = extra_trees(n_jobs=os.cpu_count())
    training = case.matrix[case.fitted], case.truth[case.fitted]
    yield Timing("ME², fit", seconds(model.fit, *training), "extra trees", seconds(trees.fit, *training))
    ours = seconds(model.predict_proba, case.matrix)
    yield Timing("ME², score", ours, "extra trees", seconds(trees.predict_proba, case.matrix))


def detection_times(case):
    detector = rarefind.RareDetector(entity=case.entity)
    trees = tuned_for_f1(extra_trees(n_jobs=os.cpu_count()))
    y = case.truth[case.fitted]
    ours = seconds(detector.fit, case.frame[case.fitted], y)
    theirs = seconds(trees.fit, case.matrix[case.fitted], y != "usual")
    yield Timing("RareDetector, fit", ours, "tuned extra trees", theirs)
    ours = seconds(detector.predict_proba, case.frame)
    yield Timing("predict_proba, all rows", ours, "extra trees", seconds(trees.predict_proba, case.matrix))
    ours = typical_seconds(detector.predict_proba, case.frame[:1])
    yield Timing("predict_proba, one row", ours, "extra trees", typical_seconds(trees.predict_proba, case.matrix[:1]))
    yield Timing("assess, all rows", seconds(detector.assess, case.frame))
    tree = DecisionTreeClassifier(max_depth=4, max_leaf_nodes=8, random_state=0)
    theirs = seconds(tree.fit, case.matrix, detector.predict(case.frame) != "usual")
    yield Timing("rules", seconds(detector.rules, case.frame), "one tree, given the verdicts", theirs)
    yield Timing("save", seconds(detector.save, case.folder / "saved.model", repeats=2))
    yield Timing("load", seconds(rarefind.load, case.folder / "saved.model", repeats=2))


def library_times(case):
    for times in (reading_times, discovery_times, estimator_times, detection_times):
        yield from times(case)


def page_times(case):
    times = defaultdict(list)
    with server(case.csv) as (_, url), httpx.Client(base_url=url, trust_env=False, timeout=None) as client:

        def post(title, path, **fields):
            response = client.post(f"api/{path}", json=fields).raise_for_status()
            times[title].append(response.elapsed.total_seconds())
            return response

        for goal in ("discover", "collect", "refine", "verify") * 3:
            row = post(f"a question to {goal}", "question", goal=goal).json()["question"]["row"]
            post("an answer", "answer", row=row, label=case.truth[row - 1], action=uuid.uuid4().hex)
            post("the overview", "overview")
        post("a list of likely rows", "list", like="a")
        post("a search by column", "list", search=f'"{case.frame.columns[0]}" is not empty')
        post("a search for text", "list", search="ka")
    for title, each in times.items():
        yield Timing(f"page: {title}", np.median(each))


def stream_seconds(model, rows):
    """For `score -` to answer one row."""
    command = [*COMMAND, "score", model, "-", "--format", "jsonl"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:

        def score(line):
            print(line, file=process.stdin)
            json.loads(process.stdout.readline())

        return np.median([seconds(score, line) for line in rows.write_ndjson().splitlines()])


def command_times(case, settings):
    model = case.folder / "table.model"
    options = ["--entity", case.entity] if case.entity else []
    yield Timing("tell --from", tell_labels(case.csv, case.labels, *options).seconds)
    for name in ("next", "status", "export", "report"):
        yield Timing(name, run_command(name, case.csv).seconds)
    yield Timing("train", run_command("train", case.csv, "-o", model).seconds)
    yield Timing("score", run_command("score", model, case.csv, "-o", case.folder / "scored.csv").seconds)
    yield Timing("rules", run_command("rules", model, case.csv).seconds)
    yield Timing("stream: a row", stream_seconds(model, case.frame[:N_STREAMED]))
    with service(settings, model) as (_, port):
        replies = list(post_each(port, requests_of(case.frame[:N_STREAMED])))
    yield Timing("service: a row", np.median([each for each, _ in replies]))
    yield from page_times(case)
    case.frame[1:].write_csv(case.folder / "later.csv")
    yield Timing("add", run_command("add", f"{case.csv}.rarefind", case.folder / "later.csv").seconds)


def timings_on(shape, n_rows, times_of):
    with scratch_folder() as folder:
        return list(times_of(Case(shape, n_rows, folder)))


def tables(sizes, times_of):
    """Our times on each `(shape, n_rows)`, and the peers' times over ours."""
    milliseconds = defaultdict(dict)
    leads = defaultdict(dict)
    for shape, n_rows in sizes:
        column = f"{shape}, {n_rows:,}"
        for timing in timings_on(shape, n_rows, times_of):
            milliseconds[timing.feature][column] = 1000 * timing.seconds
            if timing.peer:
                leads[f"{timing.feature} ({timing.peer})"][column] = timing.peer_seconds / timing.seconds
    yield table_of(milliseconds, "ms")
    if leads:
        yield table_of(leads, "the peer's time over ours")


def library(settings):
    """Mostly single runs in Python. SEDER gets 10,000 rows, and the other models are fitted on about 3,000.

    Apart from reading and encoding, the peers get a ready matrix, where discovery and the detector get the raw table.
    """
    if settings.size != "tiny":
        for shape in ("tall", "log", "entities"):
            timings_on(shape, FITTED_ROWS, library_times)  # loads the libraries and the kernels
    yield from tables([(shape, settings.rows(SHAPES[shape][0])) for shape in settings.some(SHAPES)], library_times)


def small(settings):
    """The same on small tables, where fixed costs count. Run it after `library`, which loads the kernels."""
    if settings.size == "full":
        sizes = dict.fromkeys(SHAPES, SMALL_ROWS) | {"wide": SMALL_WIDE_ROWS}
        yield from tables(sizes.items(), library_times)


def commands(settings):
    """Whole processes, with 200 labels; and a single row or request once a process is running."""
    sizes = [("tall", settings.rows(SMALL_ROWS))]
    if settings.size == "full":
        sizes += [(shape, SHAPES[shape][0]) for shape in COMMAND_SHAPES]
    yield from tables(sizes, partial(command_times, settings=settings))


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


PARTS = [library, small, commands, startup]
