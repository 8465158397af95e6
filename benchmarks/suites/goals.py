"""How well collecting works, and how far the outlook, the class sizes and the advice can be trusted."""

from itertools import islice

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import f1_score

import rarefind
from benchmarks.discovery_tasks import FIRST_SEED, hidden_tasks, real_tasks
from benchmarks.harness import answer, table_of
from benchmarks.peers import z_scores
from benchmarks.public_tables import DISCOVERY_DESIGN, by_design
from benchmarks.suites.whole_job import chosen_tables, labelled, split
from rarefind.discovery.outlook import LITTLE
from rarefind.discovery.simulate import answer_from
from training.mixed_runs import is_normal_class

BUDGET = 50  # questions to collect a class
DRY_WINDOW = 10
MIN_ROWS = 6  # a class is collected if it has this many rows, and at most the next share of the table
MAX_SHARE = 0.1
CLASSES_A_TASK = 2
HORIZON = 50  # the questions that the outlook looks ahead
CHECKPOINTS = (5, 10, 15, 20, 30, 40, 50, 75, 100, 125, 150)  # labels
N_BINS = 10
# What comes before discovering. "import" is labels of random rows, given without a question.
OPENINGS = (
    {},
    {"import": 100},
    {"discover": 2, "collect": 30, "audit": 96},
    {"discover": 20, "collect": 20, "refine": 20},
)
PATIENCE = 300  # Discover questions, within which the outlook should say that little is left
RECIPE = {"discover": 30, "collect": 20, "refine": 20, "verify": 50}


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
    """At each checkpoint of one run: the forecast, and what then happened."""
    discovery = rarefind.Discovery(task.frame)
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
        }


def reliability(forecasts):
    bins = forecasts.groupby((N_BINS * forecasts["chance"]).astype(int).clip(upper=N_BINS - 1))
    return bins.agg(chance=("chance", "mean"), happened=("happened", "mean"), n=("chance", "size"))


def outlook_figures(forecasts):
    bins = reliability(forecasts)
    return {
        "mean forecast": forecasts["chance"].mean(),
        "came true": forecasts["happened"].mean(),
        "calibration error": np.average((bins["chance"] - bins["happened"]).abs(), weights=bins["n"]),
        "Brier score": ((forecasts["chance"] - forecasts["happened"]) ** 2).mean(),
        "of the best constant": forecasts["happened"].var(ddof=0),
    }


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

    The calibration error is the mean gap between forecast and outcome in ten bins.
    """
    groups = grouped(settings, moments)
    yield table_of({name: outlook_figures(forecasts) for name, forecasts in groups.items()}, "outlook")
    settings.save_picture(reliability_picture(groups), "outlook-reliability.png")


def work_on(discovery, classes, goal, budget):
    """Nothing is collected or verified before a class of interest is known."""
    if goal == "import":
        for row in np.random.default_rng(0).permutation(len(classes))[:budget]:
            discovery.tell(row, classes[row])
    elif goal not in ("collect", "verify") or not all(each.normal for each in discovery.classes):
        answer_from(discovery, classes, budget, goal=goal)


def with_true_roles(frame, classes):
    return rarefind.Discovery(frame, normal=np.flatnonzero(is_normal_class(classes)))


def stops(task):
    discovery = with_true_roles(task.frame, task.classes)
    for goal, budget in OPENINGS[(task.seed + len(task.table)) % len(OPENINGS)].items():
        work_on(discovery, task.classes, goal, budget)
    for n_asked in range(0, PATIENCE + 1, 5):
        if discovery.outlook().chance_of_new_class < LITTLE:
            known = set(discovery.labels.values())
            is_wrong = not known.issuperset(answer_from(discovery, task.classes, HORIZON))
            yield {"said so": 1, "after questions": n_asked, "a class followed": float(is_wrong)}
            return
        answer_from(discovery, task.classes, 5)
    yield {"said so": 0}


def stopping(settings):
    """After an opening of mixed goals, discover until the outlook says that little is left, and then 50 times more."""
    groups = grouped(settings, stops)
    yield table_of({name: runs.mean(numeric_only=True).to_dict() for name, runs in groups.items()}, "mean of runs")


def size_records(frame, classes):
    discovery = with_true_roles(frame, classes)
    for goal, budget in RECIPE.items():
        work_on(discovery, classes, goal, budget)
        for each in discovery.classes:
            size = np.count_nonzero(classes == each.label)
            low, high = each.estimated_range
            yield {
                "after": goal,
                "within 2x": size / 2 <= each.estimated_rows <= 2 * size,
                "covered": low <= size <= high,
                "log2 width": np.log2(high / low),
            }


def sizes(settings):
    """Class sizes and their 90% ranges after 30 labels to discover, 20 to collect, 20 to refine and 50 to verify."""
    tasks = real_tasks(settings, 2)
    records = pd.DataFrame(record for task in tasks for record in size_records(task.frame, task.classes))
    yield records.groupby("after", sort=False).mean()


def advised_job(frame, classes, n_labels):
    pool, new = split(len(classes), 0)
    advised = rarefind.Discovery(frame.iloc[pool])
    answer_from(advised, classes[pool], n_labels, goal="auto")
    runs = {"auto": advised, "fixed": labelled(frame.iloc[pool], classes[pool], n_labels // 2, 0)}
    scoring = {"labels": np.intersect1d(classes[pool], classes[new]), "average": "macro", "zero_division": 0}
    return {
        name: f1_score(classes[new], run.detector().predict(frame.iloc[new]), **scoring) for name, run in runs.items()
    }


def advice(settings):
    """Macro-F1 on a held-out 30% after 200 labels of the goal "auto", and after 100 to discover and 100 to refine."""
    n_labels = settings.count(200, tiny=20)
    results = table_of({name: advised_job(*table, n_labels) for name, *table in chosen_tables(settings)}, "macro-F1")
    results.loc["mean"] = results.mean()
    yield results


PARTS = [collect, outlook, stopping, sizes, advice]
