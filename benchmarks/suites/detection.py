"""How well RareDetector finds a rare class."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import StratifiedKFold

import rarefind
from benchmarks.harness import one_thread
from benchmarks.peers import extra_trees, tuned_for_f1, z_scores
from benchmarks.public_tables import DETECTION_DESIGN, by_design, detection_tables

MAX_ROWS = 5000  # of a table; it keeps the suite to a few minutes
POOL_ROWS = 1500
SCARCE_POSITIVES = 15
SCARCE_NEGATIVES = 300


def sampled_tables(settings):
    for name, frame, y in detection_tables(settings):
        rows = np.sort(np.random.default_rng(0).permutation(len(y))[: settings.rows(MAX_ROWS)])
        yield name, frame.iloc[rows], y[rows]


def fold_results(model, frame, y, n_folds):
    X = frame
    if not isinstance(model, rarefind.RareDetector):
        X = pd.DataFrame(z_scores(frame))
    for train, test in StratifiedKFold(n_folds, shuffle=True, random_state=0).split(X, y):
        with one_thread():
            model.fit(X.iloc[train], y[train])
        yield {
            "average precision": average_precision_score(y[test], model.predict_proba(X.iloc[test])[:, 1]),
            "F1": f1_score(y[test], model.predict(X.iloc[test])),
        }


def cross_validated(settings, models):
    return pd.DataFrame(
        {"table": table, "model": name, **result}
        for table, frame, y in sampled_tables(settings)
        for name, model in models.items()
        for result in fold_results(model, frame, y, settings.count(3, tiny=2))
    )


def by_measure(results, measures=("average precision", "F1")):
    means = [group.assign(table=f"mean of {name}") for name, group in by_design(results, DETECTION_DESIGN).items()]
    for measure in measures:
        yield pd.concat([results, *means]).pivot_table(measure, "table", "model", sort=False).rename_axis(measure)


def accuracy(settings):
    """Means of three stratified folds. The peer gets z-scores, and a threshold tuned for F1 by cross-validation."""
    models = {"rarefind": rarefind.RareDetector(), "extra trees": tuned_for_f1(extra_trees())}
    return by_measure(cross_validated(settings, models))


def other_peers(settings):
    """Two more peers on the same folds."""
    models = {
        "LightGBM": tuned_for_f1(LGBMClassifier(learning_rate=0.05, num_leaves=15, verbose=-1, n_jobs=1)),
        "logistic": tuned_for_f1(LogisticRegression(C=10, max_iter=2000)),
    }
    return by_measure(cross_validated(settings, models))


def from_small_sample(frame, y, seed):
    order = np.random.default_rng(seed).permutation(len(y))
    positives = order[y[order] == 1]
    negatives = order[y[order] == 0]
    train = np.append(positives[: min(SCARCE_POSITIVES, 2 * len(positives) // 3)], negatives[:SCARCE_NEGATIVES])
    test = np.setdiff1d(order, train)
    values = pd.DataFrame(z_scores(frame))
    for name, model, X in [
        ("rarefind", rarefind.RareDetector(), frame),
        ("ME2Classifier", rarefind.ME2Classifier(), values),
        ("extra trees", extra_trees(), values),
    ]:
        with one_thread():
            scores = model.fit(X.iloc[train], y[train]).predict_proba(X.iloc[test])[:, 1]
        yield {"model": name, "average precision": average_precision_score(y[test], scores)}


def scarce(settings):
    """Average precision from 15 labelled positives and 300 negatives, on the other rows: means of five draws."""
    results = pd.DataFrame(
        {"table": table, **result}
        for table, frame, y in sampled_tables(settings)
        for seed in range(settings.count(5))
        for result in from_small_sample(frame, y, seed)
    )
    return by_measure(results, ["average precision"])


def from_examples(frame, y, n_examples):
    order = np.random.default_rng(n_examples).permutation(len(y))
    examples = order[y[order] == 1][:n_examples]
    rest = order[~np.isin(order, examples)]
    pool, test = np.split(rest, [min(POOL_ROWS, len(rest) // 2)])
    detector = rarefind.RareDetector().fit(frame.iloc[examples], y[examples], unlabeled=frame.iloc[pool])
    values = z_scores(frame)
    train = np.append(examples, pool)
    trees = extra_trees().fit(values[train], np.isin(train, examples))
    return {
        "rarefind": average_precision_score(y[test], detector.alert_score(frame.iloc[test])),
        "extra trees": average_precision_score(y[test], trees.predict_proba(values[test])[:, 1]),
    }


def few(settings):
    """Mean average precision from a few labelled positives and an unlabelled pool, with one draw of each.

    The pool hides more positives, at their natural rate. The trees take all of it as negative.
    """
    results = pd.DataFrame(
        {"table": table, "positives": n_examples, **from_examples(frame, y, n_examples)}
        for table, frame, y in sampled_tables(settings)
        for n_examples in settings.some([1, 3, 10])
    )
    for name, group in by_design(results, DETECTION_DESIGN).items():
        yield group.groupby("positives").mean(numeric_only=True).rename_axis(f"positives, {name}")


PARTS = [accuracy, other_peers, scarce, few]
