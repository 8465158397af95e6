"""What a detector states about itself, against the truth."""

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, precision_recall_curve

import rarefind
from benchmarks.harness import answer
from benchmarks.suites.whole_job import chosen_tables

MOST_ROWS = 8000
NORMAL_SHARE = 0.06  # of the table, from which a class is set as normal
FEWEST_LEFT = 15  # unlabelled rows of interest; with fewer, the true recall is itself noise


def set_roles(discovery, y):
    """Returns the classes of interest."""
    shares = np.bincount(y) / len(y)
    for found in discovery.classes:
        discovery.mark(found.label, normal=shares[found.label] >= min(NORMAL_SHARE, shares.max()))
    return [found.label for found in discovery.classes if not found.normal]


def stated(name, value, bounds, truth):
    low, high = bounds
    return {f"{name} error": abs(value - truth), f"{name} covered": low <= truth <= high, f"{name} width": high - low}


def figures(discovery, frame, y):
    rest = np.setdiff1d(np.arange(len(y)), list(discovery.labels))
    is_wanted = np.isin(y[rest], set_roles(discovery, y))
    if is_wanted.sum() < FEWEST_LEFT:
        return {}
    detector = discovery.detector()
    scores = detector.alert_score(frame.iloc[rest])
    is_alert = scores > detector.threshold_
    precisions, recalls, _ = precision_recall_curve(is_wanted, scores)
    best_f1 = np.max(2 * precisions * recalls / np.maximum(precisions + recalls, 1e-12))
    result = {"F1 lost": best_f1 - f1_score(is_wanted, is_alert)}
    quality = detector.quality_
    if quality.is_measured and is_alert.any():
        result |= stated("precision", quality.precision, quality.precision_range, is_wanted[is_alert].mean())
        result |= stated("recall", quality.recall, quality.recall_range, is_alert[is_wanted].mean())
    return result


def one_run(frame, y, seed, settings):
    rows = np.random.default_rng(seed).permutation(len(y))[:MOST_ROWS]
    frame = frame.iloc[rows]
    y = y[rows]
    discovery = rarefind.Discovery(frame, random_state=seed)
    answer(discovery, y, 30, goal="discover")
    if len(set_roles(discovery, y)) in (0, len(discovery.classes)):
        return
    n_each = 2 if settings.size == "tiny" else 20
    answer(discovery, y, n_each, goal="collect")
    answer(discovery, y, n_each, goal="refine")
    yield {"labels to verify": 0} | figures(discovery, frame, y)
    answer(discovery, y, 50, goal="verify")
    yield {"labels to verify": 50} | figures(discovery, frame, y)


def ranges(settings):
    """Means after 30 labels to discover, 20 to collect and 20 to refine, and again after 50 to verify.

    The truth is taken on the unlabelled rows, for the classes found that have under 6% of the table. "F1 lost" is what
    the default threshold gives away against the best one. "Covered" is how often a 90% range holds the truth.
    """
    results = [
        result
        for _, frame, y in chosen_tables(settings)
        for seed in range(settings.count(3))
        for result in one_run(frame, y, seed, settings)
    ]
    if results:
        yield pd.DataFrame(results).astype(float).groupby("labels to verify").mean().T.rename_axis("labels to verify")


PARTS = [ranges]
