"""The stream and the service, as whole processes, on generated payments and logs."""

import http.client
import json
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache
from itertools import islice

import joblib
import numpy as np
import pandas as pd
import polars as pl
import psutil
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

import rarefind
from benchmarks.generated_logs import log
from benchmarks.harness import COMMAND, METER, Cost, gigabytes, run_command, scratch_folder, table_of
from benchmarks.peers import column_transformer
from rarefind.service.routes import Routes
from rarefind.service.served import ServedModel
from rarefind.web.listener import LOOPBACK, Listener

KINDS = ("payments", "customers", "log")
ROWS_PER_CUSTOMER = 80
N_CLIENTS = 4
LOAD_RATE = 50  # requests a second
PEER_COMMAND = [
    sys.executable,
    "-c",
    "import sys; from benchmarks.suites.deploy import serve_peer; serve_peer(sys.argv[1])",
]


def table(kind, n_rows):
    """Rows in time order, and their classes."""
    if kind == "log":
        lines, templates = log(n_rows, n_templates=20)
        return lines, pl.Series(np.where(templates >= 10, "rare", "normal"))
    frame = rarefind.make_payments(n_rows)
    if kind == "customers":
        frame = frame.with_columns(
            customer_id=np.random.default_rng(0).integers(n_rows // ROWS_PER_CUSTOMER, size=n_rows)
        )
    return frame.drop("kind"), frame["kind"]


@cache
def trained(kind, n_rows):
    """A detector of the first half of a table, that half with its classes, and the other half."""
    frame, classes = table(kind, 2 * n_rows)
    detector = rarefind.RareDetector(entity="customer_id" if kind == "customers" else None)
    return detector.fit(frame[:n_rows], classes[:n_rows]), frame[:n_rows], classes[:n_rows], frame[n_rows:]


def model_arguments(kind, settings, folder):
    """The model's file and its options for a command, the later rows, and their scores from Python."""
    detector, earlier, _, later = trained(kind, settings.rows(20_000))
    detector.save(folder / "model")
    if kind != "customers":
        return [folder / "model"], later, detector.assess(later)
    earlier.write_parquet(folder / "earlier.parquet")
    return [folder / "model", "--history", folder / "earlier.parquet"], later, detector.assess(later, history=earlier)


def summary(seconds, results, expected):
    """Times of all rows and of the alerts, and how far the results are from those of `detector.assess`."""
    found = pl.DataFrame(results, infer_schema_length=None)
    expected = expected[: len(found)]
    milliseconds = 1000 * np.array(seconds)
    of_alerts = milliseconds[found["alert"].to_numpy()]
    return {
        "median ms": np.median(milliseconds),
        "99th percentile": np.quantile(milliseconds, 0.99),
        "alerts": len(of_alerts),
        "their median": np.median(of_alerts) if len(of_alerts) else np.nan,
        "their 99th percentile": np.quantile(of_alerts, 0.99) if len(of_alerts) else np.nan,
        "largest difference in score": (found["alert_score"] - expected["alert_score"]).abs().max(),
        "other reasons": found["reason"].cast(pl.String).ne_missing(expected["reason"]).sum(),
    }


def stream_latency(settings):
    """From writing a line to reading its answer, one line after another, without the first."""
    results = {}
    for kind in settings.some(KINDS):
        with scratch_folder() as folder:
            arguments, later, expected = model_arguments(kind, settings, folder)
            later = later[: settings.count(1000, tiny=5)]
            lines = later["line"].to_list() if kind == "log" else later.write_ndjson().splitlines()
            command = [*COMMAND, "score", *arguments, "-", "--format", "jsonl"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            seconds = []
            answers = []
            with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
                for line in lines:
                    start = time.perf_counter()
                    print(line, file=process.stdin)
                    answers.append(json.loads(process.stdout.readline()))
                    seconds.append(time.perf_counter() - start)
        results[kind] = summary(seconds[1:], answers[1:], expected[1:])
    yield table_of(results, "stream")


def piped(path, *arguments):
    """`run_command`, with the file coming through a pipe."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", METER, *COMMAND, *arguments], **pipes) as process:
        with path.open("rb") as file, process.stdin:
            shutil.copyfileobj(file, process.stdin)
        seconds, cpu_seconds, max_rss = map(float, process.stdout.read().split())
    return Cost(seconds, cpu_seconds, gigabytes(max_rss))


def stream_rate(settings):
    """A file against the same bytes through a pipe. Rates are from the difference between two sizes."""
    if settings.size == "tiny":  # each figure needs four processes, and a difference that rows make
        return
    sizes = settings.rows(200_000), settings.rows(2_000_000)
    results = {}
    for kind, ending in [("payments", "csv"), ("payments", "jsonl"), ("customers", "csv"), ("log", "log")]:
        with scratch_folder() as folder:
            whole, classes = table(kind, sizes[1])
            n_trained = settings.rows(20_000)
            if kind == "log":  # a log of another length has other templates
                rarefind.RareDetector().fit(whole[:n_trained], classes[:n_trained]).save(folder / "model")
            else:
                trained(kind, n_trained)[0].save(folder / "model")
            path = folder / f"rows.{ending}"
            costs = {"file": [], "stream": []}
            for n_rows in sizes:
                frame = whole[:n_rows]
                if ending == "jsonl":
                    frame.write_ndjson(path)
                else:
                    frame.write_csv(path, include_header=ending == "csv", quote_style="never")
                costs["file"].append(run_command("score", folder / "model", path, "--allow-broken"))
                costs["stream"].append(piped(path, "score", folder / "model", "-", "--allow-broken"))
        for way, (small, large) in costs.items():
            results[f"{kind}, {ending}, {way}"] = {
                "rows a second": (sizes[1] - sizes[0]) / (large.seconds - small.seconds),
                "a second of CPU": (sizes[1] - sizes[0]) / (large.cpu_seconds - small.cpu_seconds),
                f"GB at {sizes[0]:,}": small.peak_gigabytes,
                f"GB at {sizes[1]:,}": large.peak_gigabytes,
            }
    yield table_of(results, "score")


class Peer:
    """A scikit-learn pipeline as the service's backend. It gives no reason and no unknown flag."""

    is_busy = False

    def __init__(self, path):
        self.pipeline, self.dtypes = joblib.load(path)

    @staticmethod
    def save(frame, classes, path):
        rows = frame.drop("time").to_pandas()
        pipeline = make_pipeline(column_transformer(), RandomForestClassifier(random_state=0))
        joblib.dump((pipeline.fit(rows, classes.to_numpy()), rows.dtypes), path)

    def score(self, rows):
        frame = pd.DataFrame(rows, columns=self.dtypes.index).astype({"km_from_home": float})
        shares = self.pipeline.predict_proba(frame)
        results = [{"class": self.pipeline.classes_[row.argmax()], "probability": row.max()} for row in shares]
        return json.dumps(results).encode()


def serve_peer(path):
    listener = Listener(LOOPBACK, 0, way_out="")
    routes = Routes(Peer(path))
    print(listener.url, flush=True)
    listener.run(routes)


@contextmanager
def service(settings, *arguments, is_peer=False):
    """The server's process and its port. At the tiny size it is a thread, which spares starting Python."""
    if settings.size == "tiny":
        listener = Listener(LOOPBACK, 0, way_out="")
        backend = Peer(arguments[0]) if is_peer else ServedModel(arguments[0], list)
        thread = threading.Thread(target=listener.run, args=[Routes(backend)])
        thread.start()
        try:
            yield psutil.Process(), listener.port
        finally:
            listener.stop()
            thread.join()
        return
    command = [*PEER_COMMAND, *arguments] if is_peer else [*COMMAND, "serve", *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield psutil.Process(process.pid), int(process.stdout.readline().rpartition(":")[2])
        finally:
            process.kill()


def requests_of(frame):
    return [f"[{line}]".encode() for line in frame.write_ndjson().splitlines()]


def post_each(port, bodies):
    """Yield the seconds and the result of each request, over one connection."""
    with closing(http.client.HTTPConnection(LOOPBACK, port)) as connection:
        for body in bodies:
            start = time.perf_counter()
            connection.request("POST", "/score", body)
            reply = connection.getresponse()
            text = reply.read()
            if reply.status != 200:
                raise RuntimeError(f"the service answered {reply.status}: {text}")
            yield time.perf_counter() - start, json.loads(text)[0]


def service_latency(settings):
    """One row a request, one request after another, as the client sees it. The first request counts too."""
    results = {}
    for kind in settings.some(KINDS):
        with scratch_folder() as folder:
            arguments, later, expected = model_arguments(kind, settings, folder)
            with service(settings, *arguments) as (_, port):
                replies = list(post_each(port, requests_of(later[: settings.count(10_000, tiny=5)])))
        results[kind] = summary(*zip(*replies, strict=True), expected)
    yield table_of(results, "service")


def service_rate(settings):
    """Requests of one payment from four clients, against a default random forest's pipeline behind the same server."""
    results = {}
    with scratch_folder() as folder:
        [model], later, _ = model_arguments("payments", settings, folder)
        _, earlier, classes, _ = trained("payments", settings.rows(20_000))
        Peer.save(earlier, classes, folder / "peer")
        bodies = requests_of(later[: settings.count(2000, tiny=N_CLIENTS)])
        for name, path in {"rarefind": model, "scikit-learn": folder / "peer"}.items():
            with service(settings, path, is_peer=path != model) as (process, port):
                list(post_each(port, bodies[:1]))
                cpu_start = sum(process.cpu_times()[:2])
                start = time.perf_counter()
                with ThreadPoolExecutor(N_CLIENTS) as clients:
                    list(clients.map(list, (post_each(port, bodies[i::N_CLIENTS]) for i in range(N_CLIENTS))))
                results[name] = {
                    "requests a second": len(bodies) / (time.perf_counter() - start),
                    "server's CPU ms a request": 1000 * (sum(process.cpu_times()[:2]) - cpu_start) / len(bodies),
                }
    yield table_of(results, "service")


def load(settings):
    """Ten minutes of 50 requests a second, to a model with entities whose file is replaced after each tenth."""
    n_requests = settings.count(60 * LOAD_RATE, tiny=1)  # in a tenth
    results = {}
    with scratch_folder() as folder:
        arguments, later, _ = model_arguments("customers", settings, folder)
        laps = (later.with_columns(pl.col("time").dt.offset_by(f"{14 * lap}d")) for lap in range(2))
        bodies = iter(requests_of(pl.concat(laps)))
        with service(settings, *arguments) as (process, port):
            for tenth in range(1, 11):
                start = time.perf_counter()
                n_errors = 0
                for number, (_, result) in enumerate(post_each(port, islice(bodies, n_requests))):
                    n_errors += result["error"] is not None
                    time.sleep(max(0, start + number / LOAD_RATE - time.perf_counter()))
                results[tenth] = {"requests": n_requests, "errors": n_errors, "MB": process.memory_info().rss / 1e6}
                shutil.copy(folder / "model", folder / "next")
                (folder / "next").replace(folder / "model")
    yield table_of(results, "tenth")


PARTS = [stream_latency, stream_rate, service_latency, service_rate, load]
