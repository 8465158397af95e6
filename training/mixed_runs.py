"""Runs that mix the goals as users do."""

from typing import NamedTuple

import numpy as np

import rarefind
from rarefind.discovery.pool import Pool
from rarefind.discovery.simulate import answer_from
from rarefind.learning.answers import Told
from training.generated import log_uniform

NORMAL_SHARE = 0.06  # of the rows: the simulated user marks a class of this size as normal


class MixedRun(NamedTuple):
    pool: Pool
    classes: np.ndarray
    events: list[Told]
    stops: list[int]  # the number of answers at each change of goal


def is_normal_class(classes):
    shares = np.bincount(classes) / len(classes)
    return shares >= min(NORMAL_SHARE, shares.max())


def mixed_run(seed, task):
    rng = np.random.default_rng([seed, 5])
    table, classes = task(seed)
    is_normal = is_normal_class(classes)
    discovery = rarefind.Discovery(table, normal=np.flatnonzero(is_normal), random_state=seed)
    stages = [
        ("discover", int(log_uniform(rng, 3, 15))),
        ("discover", int(log_uniform(rng, 8, 60))),
        ("collect", rng.choice([0, 10, 20, 40])),
        ("refine", rng.choice([0, 10, 20, 40])),
        ("audit", rng.choice([0, 0, 0, 20, 100])),
    ]
    stops = []
    for goal, budget in stages:
        has_interest = not all(is_normal[label] for label in discovery.labels.values())
        if budget and (has_interest or goal != "collect"):
            answer_from(discovery, classes, budget, goal=goal)
            stops.append(len(discovery.labels))
    events = [Told(row, label, discovery.offer(row)) for row, label in discovery.labels.items()]
    return MixedRun(discovery.pool, classes, events, stops)
