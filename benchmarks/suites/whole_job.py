"""From an unlabelled table to a detector, judged on rows that neither step saw."""

from itertools import islice

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score

import rarefind
from benchmarks.harness import answer, table_of
from benchmarks.peers import balanced_forest, farthest_first, z_scores
from benchmarks.public_tables import discovery_tables

MIN_ROWS = 1000  # in a smaller table, 200 labels are a large share of the rows
HELD_OUT_SHARE = 0.3
PEER_BATCH = 5


def labelled(frame, y, n_each, seed):
    discovery = rarefind.Discovery(frame, random_state=seed)
    answer(discovery, y, n_each, goal="discover")
    answer(discovery, y, n_each, goal="refine")
    return discovery


def peer_rows(values, y, n_each):
    rows = list(islice(farthest_first(values), n_each))
    while len(rows) < 2 * n_each:
        confidence = balanced_forest(30).fit(values[rows], y[rows]).predict_proba(values).max(axis=1)
        confidence[rows] = np.inf
        rows.extend(np.argsort(confidence, kind="stable")[:PEER_BATCH])
    return rows


def split(n_rows, seed):
    order = np.random.default_rng(seed).permutation(n_rows)
    return np.split(order, [int((1 - HELD_OUT_SHARE) * n_rows)])


def job(frame, y, n_each, seed):
    pool, new = split(len(y), seed)
    ours = labelled(frame.iloc[pool], y[pool], n_each, seed).detector().predict(frame.iloc[new])
    values = z_scores(frame)
    asked = pool[peer_rows(values[pool], y[pool], n_each)]
    theirs = balanced_forest(100).fit(values[asked], y[asked]).predict(values[new])
    judged = np.intersect1d(y[pool], y[new])
    return {
        name: f1_score(y[new], predicted, labels=judged, average="macro", zero_division=0)
        for name, predicted in {"rarefind": ours, "peer": theirs}.items()
    }


def chosen_tables(settings):
    for name, frame, y in discovery_tables(settings):
        if len(y) >= MIN_ROWS or settings.size == "tiny":
            yield name, frame, y


def macro_f1(settings):
    """Macro-F1 on a held-out 30% after 100 labels to discover and 100 to refine; one shuffle of each table.

    The tables are discovery's that have 1,000 rows or more, whole. The peer labels farthest-first, then by least
    confidence five at a time, and fits a balanced random forest.
    """
    n_each = settings.count(100, tiny=10)
    results = table_of({name: job(frame, y, n_each, 0) for name, frame, y in chosen_tables(settings)}, "macro-F1")
    results.loc["mean"] = results.mean()
    yield results


def unseen_class(frame, y, n_each):
    pool, new = split(len(y), 0)
    sizes = pd.Series(y[new]).value_counts()
    hidden = sizes.index[len(sizes) // 2]
    pool = pool[y[pool] != hidden]
    discovery = labelled(frame.iloc[pool], y[pool], n_each, 0)
    scored = discovery.detector().assess(frame.iloc[new])
    values = z_scores(frame)
    asked = pool[list(discovery.labels)]
    confidence = balanced_forest(100).fit(values[asked], y[asked]).predict_proba(values[new]).max(axis=1)
    is_unseen = y[new] == hidden
    is_flagged = scored["unknown"].to_numpy()
    return {
        "AUC, novelty": roc_auc_score(is_unseen, scored["novelty"]),
        "AUC, a forest's doubt": roc_auc_score(is_unseen, -confidence),
        "its rows flagged unknown": is_flagged[is_unseen].mean(),
        "other rows flagged": is_flagged[~is_unseen].mean(),
    }


def novelty(settings):
    """The same job with the class of median size left out of the table, which the detector then meets in new rows."""
    n_each = settings.count(100, tiny=10)
    results = table_of({name: unseen_class(frame, y, n_each) for name, frame, y in chosen_tables(settings)}, "table")
    results.loc["mean"] = results.mean()
    yield results


PARTS = [macro_f1, novelty]
