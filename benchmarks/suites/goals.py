"""How well collecting works, and how far the outlook and the estimated class sizes can be trusted."""

from itertools import islice

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import rarefind
from benchmarks.discovery_tasks import FIRST_SEED, hidden_tasks, real_tasks
from benchmarks.harness import answer, table_of
from benchmarks.peers import z_scores
from benchmarks.public_tables import DISCOVERY_DESIGN, by_design

BUDGET = 50  # questions to collect a class
DRY_WINDOW = 10
MIN_ROWS = 6  # a class is collected if it has this many rows, and at most the next share of the table
MAX_SHARE = 0.1
CLASSES_A_TASK = 2
HORIZON = 50  # the questions that the outlook looks ahead
CHECKPOINTS = (5, 10, 15, 20, 30, 40, 50, 75, 100, 125, 150)  # labels
SIZE_CHECKPOINTS = (20, 50, 150)
N_BINS = 10


def grouped(settings, records_of):
    """The records of two samples of each task: on all real tables, on the untouched ones, and on hidden groups."""

    def gather(tasks):
        return pd.DataFrame({"table": task.table, **record} for task in tasks for record in records_of(task))

    groups = by_design(gather(real_tasks(settings, 2)), DISCOVERY_DESIGN)
    return groups | {"hidden groups": gather(hidden_tasks(settings, 2))}


def nearest_hits(values, is_member, example, *, follow_finds):
    """Ask for the row nearest to the example or, with `follow_finds`, to any row found so far."""
    gaps = np.linalg.norm(values - values[example], axis=1)
    is_open = np.arange(len(values)) != example
    while is_open.any():
        row = np.where(is_open, gaps, np.inf).argmin()
        is_open[row] = False
        yield is_member[row]
        if follow_finds and is_member[row]:
            gaps = np.minimum(gaps, np.linalg.norm(values - values[row], axis=1))


def collection(frame, classes, example):
    label = int(classes[example])
    discovery = rarefind.Discovery(frame, labels={example: label})
    hits = []
    called_dry = []
    for n_asked in range(min(BUDGET + DRY_WINDOW, len(frame) - 1)):
        if n_asked and n_asked % DRY_WINDOW == 0 and discovery.has_run_dry(label):
            called_dry.append(n_asked)
        [row] = discovery.ask(goal="collect", like=label)
        discovery.tell(row, int(classes[row]))
        hits.append(classes[row] == label)
    is_member = classes == label
    problem = z_scores(frame), is_member, example
    return {
        "most possible": min(BUDGET, is_member.sum() - 1),
        "rarefind": sum(hits[:BUDGET]),
        "nearest to the example": sum(islice(nearest_hits(*problem, follow_finds=False), BUDGET)),
        "nearest to any found row": sum(islice(nearest_hits(*problem, follow_finds=True), BUDGET)),
        "called dry": len(called_dry),
        "rightly": sum(not any(hits[n : n + DRY_WINDOW]) for n in called_dry),
    }


def collections(task):
    is_first = ~task.frame.duplicated().to_numpy()  # a copy of a labelled row is no find
    frame = task.frame[is_first]
    classes = task.classes[is_first]
    rng = np.random.default_rng([FIRST_SEED + task.seed, 2])
    sizes = np.bincount(classes)
    rare = np.flatnonzero((sizes >= MIN_ROWS) & (sizes <= MAX_SHARE * len(frame)))
    for label in rng.permutation(rare)[:CLASSES_A_TASK]:
        yield collection(frame, classes, int(rng.choice(np.flatnonzero(classes == label))))


def collect(settings):
    """Rows of a class found in 50 questions from one example, summed over runs. The baselines use z-scores.

    `has_run_dry` is checked at every tenth question, and is right if the next ten find nothing.
    """
    groups = grouped(settings, collections)
    yield table_of({name: runs.sum(numeric_only=True).to_dict() for name, runs in groups.items()}, "rows")


def moments(task):
    """At each checkpoint of one run: the forecast, what then happened, and the known classes' errors of size."""
    discovery = rarefind.Discovery(task.frame)
    sizes = np.bincount(task.classes)
    outlooks = {}
    for n_labels in range(min(CHECKPOINTS[-1] + HORIZON, len(task.frame))):
        if n_labels in CHECKPOINTS:
            outlooks[n_labels] = discovery.outlook()
        answer(discovery, task.classes)
    answers = list(discovery.labels.values())
    for n_labels, seen in outlooks.items():
        yield {
            "n_labels": n_labels,
            "chance": seen.chance_of_new_class,
            "happened": len(set(answers[: n_labels + HORIZON])) > len(set(answers[:n_labels])),
            "size_ratios": [each.estimated_rows / sizes[each.label] for each in seen.classes],
        }


def reliability(forecasts):
    bins = forecasts.groupby((N_BINS * forecasts["chance"]).astype(int).clip(upper=N_BINS - 1))
    return bins.agg(chance=("chance", "mean"), happened=("happened", "mean"), n=("chance", "size"))


def outlook_figures(forecasts):
    bins = reliability(forecasts)
    figures = {
        "mean forecast": forecasts["chance"].mean(),
        "came true": forecasts["happened"].mean(),
        "calibration error": np.average((bins["chance"] - bins["happened"]).abs(), weights=bins["n"]),
        "Brier score": ((forecasts["chance"] - forecasts["happened"]) ** 2).mean(),
        "of the best constant": forecasts["happened"].var(ddof=0),
    }
    for n_labels in SIZE_CHECKPOINTS:
        ratios = forecasts.loc[forecasts["n_labels"] == n_labels, "size_ratios"].explode().astype(float)
        figures[f"size error at {n_labels}"] = np.maximum(ratios, 1 / ratios).median()
    return figures


def reliability_picture(groups):
    figure = Figure(figsize=(4.6, 4.2), layout="constrained")
    axes = figure.add_subplot(xlabel=f"Stated chance of a new class in {HORIZON} questions", ylabel="Share with one")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for name, forecasts in groups.items():
        bins = reliability(forecasts)
        axes.scatter(bins["chance"], bins["happened"], s=2 * bins["n"], alpha=0.6, linewidths=0, label=name)
    for handle in axes.legend(frameon=False, title="Area: number of forecasts").legend_handles:
        handle.set_sizes([50])
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def outlook(settings):
    """Forecasts after 5 to 150 labels, against whether the next 50 questions showed a new class.

    The calibration error is the mean gap between forecast and outcome in ten bins. The size error is the median
    factor between a known class's `estimated_rows` and its true size.
    """
    groups = grouped(settings, moments)
    yield table_of({name: outlook_figures(forecasts) for name, forecasts in groups.items()}, "outlook")
    settings.save_picture(reliability_picture(groups), "outlook-reliability.png")


PARTS = [collect, outlook]
