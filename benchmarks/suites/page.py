"""The labelling page as a user meets it, in headless Chromium, which must be on PATH."""

import random
import shutil
import threading
import time
import uuid
from contextlib import contextmanager

import httpx
import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright

import rarefind
from benchmarks.generated_tables import payments
from benchmarks.harness import answer, cpu_seconds, run_command, scratch_folder, server, table_of, tell_labels
from benchmarks.public_tables import own_tables
from rarefind.discovery.goals import GOALS
from rarefind.project import search as searching
from rarefind.project.opening import load_project

GOAL_KEYS = {name: goal.key for name, goal in GOALS.items() if name != "unknown"}
SEARCHES = ("amount > 500", "merchant = clothing", "4711", "invoice 4711 paid", "clothing and amount > 500")
LONGEST_PAUSE = 0.4  # seconds between key presses: a quick user, who leaves the server little idle time
SPARE_PRESSES = 50  # for new classes, and for keys that come while the page refreshes
IDLE = "body[aria-busy=false]"
# From the key's own time stamp to the end of the frame that shows the next row.
STOPWATCH = """() => {
  let pressed;
  addEventListener("keydown", (event) => { pressed = event.timeStamp; }, true);
  const stop = () => { window.elapsed = performance.now() - pressed; };
  new MutationObserver(() => requestAnimationFrame(() => setTimeout(stop)))
    .observe(document.getElementById("row-title"), { childList: true });
}"""
# The time of the last press, once its frame has ended; null if the page was not ready and ignored the key.
READ_STOPWATCH = """async () => {
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const elapsed = window.elapsed ?? null;
  window.elapsed = null;
  return elapsed;
}"""
CLASS_KEYS = "buttons => buttons.map(button => [button.dataset.name, button.dataset.key])"


@contextmanager
def browser_page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(600_000)
        yield page


def key_milliseconds(page, truth, n_presses):
    """The time of each press of a class's key. New classes are typed, and not timed."""
    page.evaluate(STOPWATCH)
    rng = random.Random(0)
    times = []
    for _ in range(n_presses + SPARE_PRESSES):
        row = int(page.inner_text("#row-title").removeprefix("Row ").replace(",", "")) - 1
        key = dict(page.eval_on_selector_all("#classes button", CLASS_KEYS)).get(truth[row])
        time.sleep(rng.uniform(0, LONGEST_PAUSE))
        if key:
            page.keyboard.press(key)
        else:
            page.keyboard.press("n")
            page.keyboard.insert_text(truth[row])
            page.keyboard.press("Enter")
        page.wait_for_selector(IDLE)
        elapsed = page.evaluate(READ_STOPWATCH)
        if key and elapsed is not None:
            times.append(elapsed)
        if len(times) == n_presses:
            return times
    raise RuntimeError("the page did not answer to the keys")


def table_to_label(settings):
    kddcup = own_tables(settings, "large").get("kddcup99_10pct")
    if kddcup:
        frame, labels = kddcup()
        return pl.from_pandas(frame), labels
    frame = payments(settings.count(500_000, tiny=2000))
    return frame.drop("kind"), frame["kind"]


def keys(settings):
    """From a key press to the frame that shows the next row, from 1,000 labels on.

    The table is KDD Cup if `--data` has it, or else 500,000 generated payments. The time includes the answer's way to
    the disk. The server and the browser share the machine.
    """
    frame, truth = table_to_label(settings)
    discovery = rarefind.Discovery(frame)
    answer(discovery, truth, settings.count(1000, tiny=30))
    results = {}
    with scratch_folder() as folder, browser_page() as page:
        table = folder / "table.parquet"
        frame.write_parquet(table)
        tell_labels(table, discovery.labels)
        with server(table) as (_, url):
            for goal, key in settings.some(GOAL_KEYS.items()):
                page.goto(url)
                page.wait_for_selector(IDLE)
                page.keyboard.press(key)
                page.wait_for_selector(IDLE)
                times = key_milliseconds(page, truth, settings.count(50, tiny=2))
                results[goal] = {"median": np.median(times), "95th percentile": np.quantile(times, 0.95)}
    yield table_of(results, "ms")


def search(settings):
    """The processor time of a search on one thread, in generated payments with a line of text each."""
    frame = payments(settings.count(1_000_000, tiny=2000)).drop("kind")
    frame = frame.with_columns(memo=pl.format("Invoice {} from the {} shop, paid in full", pl.row_index(), "merchant"))
    with scratch_folder() as folder:
        frame.write_parquet(folder / "table.parquet")
        project = load_project(folder / "table.parquet", discover=False)
        results = {text: {"ms": 1000 * cpu_seconds(searching.search, project, text)} for text in SEARCHES}
    yield table_of(results, "search")


def answer_until_killed(table, rows, label, delay):
    """Post answers as fast as they are confirmed, and kill the server `delay` seconds after the first."""
    confirmed = {}
    with server(table) as (process, url), httpx.Client(base_url=url, trust_env=False, timeout=None) as client:
        killer = threading.Timer(delay, process.kill)
        for row in rows:
            fields = {"row": row, "label": label, "isNew": True, "action": uuid.uuid4().hex}
            try:
                client.post("api/answer", json=fields).raise_for_status()
            except httpx.TransportError:
                break
            if not confirmed:
                killer.start()
            confirmed[row] = label
    return confirmed


def kills(settings):
    """Kill the server while answers stream in, then look for every confirmed label in the export."""
    n_kills = settings.count(100)
    frame = payments(settings.count(20_000, tiny=2000)).drop("kind")
    rows = iter(range(1, len(frame) + 1))
    rng = random.Random(0)
    confirmed = {}
    with scratch_folder() as folder:
        table = folder / "payments.csv"
        frame.write_csv(table)
        for kill in range(n_kills):
            confirmed |= answer_until_killed(table, rows, f"run {kill % 9}", rng.uniform(0.02, 0.2))
        run_command("export", table, "-o", folder / "export.csv")
        kept = dict(pl.read_csv(folder / "export.csv").select("row", "label").iter_rows())
    n_lost = len(confirmed.items() - kept.items())
    yield table_of({n_kills: {"confirmed labels": len(confirmed), "lost": n_lost}}, "kills")
    if n_lost:
        raise RuntimeError("confirmed labels were lost")


PARTS = [keys, search, kills]
