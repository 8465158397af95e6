"""The labels that it takes to see every class."""

from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from benchmarks.discovery_methods import METHODS, farthest_first_rows, rarefind_rows
from benchmarks.discovery_tasks import FIRST_SEED, hidden_tasks, real_tasks, unseen_tasks
from benchmarks.harness import geometric_mean, one_thread, table_of
from benchmarks.public_tables import DISCOVERY_DESIGN, by_design, own_tables

MAX_LABELS = 400
MAX_LABELS_LARGE = 1000
BATCH = 10
WRONG_SHARE = 0.05
N_NOISE_COLUMNS = 20


def first_sightings(rows, classes, max_labels, answers):
    """For each class, the labels given until one of its rows was rightly answered; infinite if none was."""
    found_at = np.full(classes.max() + 1, np.inf)
    for n_labels, row in enumerate(islice(rows, max_labels), 1):
        if answers[row] == classes[row]:
            found_at[classes[row]] = min(found_at[classes[row]], n_labels)
        if np.isfinite(found_at).all():
            break
    return found_at


def one_run(settings, task, name, method, *, answers=None, batch=1):
    max_labels = settings.count(MAX_LABELS, tiny=2 * BATCH)
    if answers is None:
        answers = task.classes
    with one_thread():  # on tables this small, the peers' threads only get in each other's way
        needed = first_sightings(method(task.frame, answers, task.seed), task.classes, max_labels, answers).max()
    in_whole_batches = batch * np.ceil(needed / batch)
    return {"table": task.table, "method": name, "labels": min(in_whole_batches, max_labels), "cut": np.isinf(needed)}


def runs_of(settings, tasks, names):
    return pd.DataFrame(one_run(settings, task, name, METHODS[name]) for task in tasks for name in names)


def by_table(runs):
    return runs.pivot_table("labels", "table", "method", sort=False).astype(float)


def with_cut_runs(means, runs):
    n_cut = runs.groupby("method")["cut"].sum()
    return {method: f"{mean:.1f} ({n_cut[method]})" for method, mean in means.items()}


def over_tables(runs):
    groups = by_design(runs, DISCOVERY_DESIGN)
    return {name: with_cut_runs(geometric_mean(by_table(group)), group) for name, group in groups.items()}


def labels(settings):
    """Labels to see every class: the mean of ten samples of each table, and the geometric mean over tables.

    A run ends at 400 labels and then counts as 400. Brackets count such runs.
    """
    runs = runs_of(settings, real_tasks(settings, 10), ["rarefind", "CoreSet", "random"])
    yield by_table(runs)
    yield table_of(over_tables(runs), "labels")


def unseen(settings):
    """The same on families of R tables that played no part in the design or the training, with up to six tasks each.

    A task's classes are the values of one column, if the others say something about it.
    """
    runs = runs_of(settings, unseen_tasks(settings, 6), ["rarefind", "CoreSet", "random"])
    means = by_table(runs)
    yield means
    yield table_of({f"{len(means)} families": with_cut_runs(geometric_mean(means), runs)}, "labels")


def peers(settings):
    """The same for every peer, on the first two samples of each table."""
    runs = runs_of(settings, real_tasks(settings, 2), METHODS)
    yield by_table(runs)
    yield table_of(over_tables(runs), "labels")


def hidden(settings):
    """Mean labels to see compact groups inside a majority, on ten generated tables of each shape.

    The seeds are new, but the generator is the one that rarefind's weights were trained on.
    """
    runs = runs_of(settings, hidden_tasks(settings, 10), ["rarefind", "SEDER", "CoreSet", "TypiClust", "random"])
    yield by_table(runs).rename_axis("shape")
    yield table_of({"all shapes": with_cut_runs(by_table(runs).mean(), runs)}, "labels")


def stressed_runs(settings, task):
    """Yield each condition's name with a run of rarefind and one of CoreSet, which ignores batches and answers."""
    rng = np.random.default_rng([FIRST_SEED + task.seed, 1])
    n_rows = len(task.frame)
    n_classes = task.classes.max() + 1
    is_wrong = rng.random(n_rows) < WRONG_SHARE
    other_classes = (task.classes + rng.integers(1, n_classes, n_rows)) % n_classes
    answers = np.where(is_wrong, other_classes, task.classes)
    noise = pd.DataFrame(rng.normal(size=(n_rows, N_NOISE_COLUMNS))).add_prefix("noise")
    noisy = task._replace(frame=task.frame.join(noise))
    in_batches = {"rarefind": partial(rarefind_rows, batch=BATCH), "CoreSet": METHODS["CoreSet"]}
    for name in in_batches:
        yield f"batches of {BATCH}", one_run(settings, task, name, in_batches[name], batch=BATCH)
        yield f"{WRONG_SHARE:.0%} wrong answers", one_run(settings, task, name, METHODS[name], answers=answers)
        yield f"{N_NOISE_COLUMNS} noise columns", one_run(settings, noisy, name, METHODS[name])


def stress(settings):
    """Labels to see every class under harder conditions, on the first two samples of each table.

    Batches count whole. A wrong answer names another class at random, and only a right one finds a class.
    """
    runs = pd.DataFrame(
        {"condition": condition, **run}
        for task in real_tasks(settings, 2)
        for condition, run in stressed_runs(settings, task)
    )
    conditions = runs.groupby("condition", sort=False)
    yield table_of({condition: over_tables(group)["all tables"] for condition, group in conditions}, "labels")


def large(settings):
    """Classes found in whole large tables, in one run each. It needs `--data`."""
    results = {}
    for table, reader in own_tables(settings, "large").items():
        frame, truth = reader()
        order = np.random.default_rng(FIRST_SEED).permutation(len(frame))
        frame = frame.iloc[order].reset_index(drop=True)
        classes = pd.factorize(truth)[0][order]
        for name, method in {"rarefind": rarefind_rows, "CoreSet": farthest_first_rows}.items():
            found_at = first_sightings(method(frame, classes, 0), classes, MAX_LABELS_LARGE, classes)
            counts = {f"at {n:,} labels": np.count_nonzero(found_at <= n) for n in (25, 100, 300, MAX_LABELS_LARGE)}
            results[f"{table} ({len(found_at)} classes), {name}"] = counts | {"labels for all": found_at.max()}
    if results:
        yield table_of(results, "classes found")


PARTS = [labels, unseen, peers, hidden, stress, large]
