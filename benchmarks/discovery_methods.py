"""Ways to choose questions: rarefind's strategies, and the peers from scikit-activeml, coniferest and PyOD.

A method is a function of a table, its rows' answers and a seed, which yields the rows to ask about. rarefind gets the
raw table. The peers get z-scores and their default settings.
"""

from functools import partial

import numpy as np
from coniferest.label import Label
from coniferest.pineforest import PineForest
from pyod.models.ecod import ECOD
from pyod.models.iforest import IForest
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import CoreSet, TypiClust, UncertaintySampling
from sklearn.linear_model import LogisticRegression

import rarefind
from benchmarks.peers import farthest_first, z_scores


def rarefind_rows(frame, answers, seed, strategy="auto", batch=1):
    discovery = rarefind.Discovery(frame, strategy=strategy, random_state=seed)
    while len(rows := discovery.ask(batch)):
        for row in rows:
            yield row
            discovery.tell(row, int(answers[row]))


def activeml_rows(query_class, frame, answers, seed):
    values = z_scores(frame)
    known = np.full(len(frame), np.nan)
    strategy = query_class(random_state=seed)
    for _ in range(len(frame)):
        [row] = strategy.query(values, known)
        yield row
        known[row] = answers[row]


def uncertain_rows(frame, answers, seed):
    """Random rows until two classes are known. The classifier is told only of the classes seen so far."""
    values = z_scores(frame)
    known = np.full(len(frame), np.nan)
    strategy = UncertaintySampling(random_state=seed)
    for _ in range(len(frame)):
        seen = np.unique(known[~np.isnan(known)])
        if len(seen) < 2:
            row = np.random.default_rng(seed).choice(np.flatnonzero(np.isnan(known)))
        else:
            [row] = strategy.query(values, known, clf=SklearnClassifier(LogisticRegression(), classes=seen))
        yield row
        known[row] = answers[row]


def pine_forest_rows(frame, answers, seed):
    """Only a class's first row is called an anomaly, which steers the forest away from the known classes."""
    values = z_scores(frame)
    forest = PineForest(random_seed=seed, n_jobs=1)
    rows = []
    verdicts = []
    for _ in range(len(frame)):
        scores = forest.fit_known(values, values[rows], np.array(verdicts, int)).score_samples(values)
        scores[rows] = np.inf
        row = scores.argmin()
        yield row
        verdicts.append(Label.REGULAR if answers[row] in answers[rows] else Label.ANOMALY)
        rows.append(row)


def outlier_rows(detector, frame):
    yield from np.argsort(-detector.fit(z_scores(frame)).decision_scores_, kind="stable")


def farthest_first_rows(frame, answers, seed):
    """CoreSet for large tables. It leaves out repeated rows, which CoreSet never prefers."""
    rows = np.flatnonzero(~frame.duplicated())
    for point in farthest_first(z_scores(frame)[rows]):
        yield rows[point]


METHODS = {
    "rarefind": rarefind_rows,
    "SEDER": partial(rarefind_rows, strategy="seder"),
    "random": partial(rarefind_rows, strategy="random"),
    "CoreSet": partial(activeml_rows, CoreSet),
    "TypiClust": partial(activeml_rows, TypiClust),
    "uncertainty": uncertain_rows,
    "PineForest": pine_forest_rows,
    "ECOD": lambda frame, answers, seed: outlier_rows(ECOD(), frame),
    "IForest": lambda frame, answers, seed: outlier_rows(IForest(random_state=seed), frame),
}
