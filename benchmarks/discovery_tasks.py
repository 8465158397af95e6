"""Tasks for the suites that count labels: samples of real tables, and generated tables with hidden groups."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.public_tables import discovery_tables
from training.generated import background, hide_groups, log_uniform
from training.r_tables import r_families
from training.tasks import is_skewed, r_task, thinned_rows

FIRST_SEED = 100_000  # above every seed of the training tasks
N_ROWS = 2000  # the slower peers allow no more
SHAPES = ("blob", "line", "ring", "subspace")


class Task(NamedTuple):
    table: str
    seed: int
    frame: pd.DataFrame
    classes: np.ndarray


def real_tasks(settings, n_samples):
    """Samples of each table. Where its classes are of like size, some are thinned until they are rare."""
    for name, frame, classes in discovery_tables(settings):
        for seed in range(settings.count(n_samples)):
            rng = np.random.default_rng(FIRST_SEED + seed)
            rows = thinned_rows(rng, classes, N_ROWS, keep_shares=is_skewed(classes))
            yield Task(name, seed, frame.iloc[rows].reset_index(drop=True), pd.factorize(classes[rows])[0])


def unseen_tasks(settings, n_draws):
    """From each family of R tables that the training sets aside, the draws of a class column that make a task."""
    for names in settings.some(r_families(set_aside=True)):
        for seed in range(n_draws):
            task = r_task(np.random.default_rng([FIRST_SEED + seed, *names[0].encode()]), names)
            if task is not None:
                yield Task(names[0], seed, *task)


def hidden_tasks(settings, n_samples):
    """One to four compact groups of 8 to 60 rows inside a Gaussian majority, from the generator of the training."""
    for shape in settings.some(SHAPES):
        for seed in range(settings.count(n_samples)):
            rng = np.random.default_rng([FIRST_SEED + seed, SHAPES.index(shape)])
            majority = background(rng, "gaussian", N_ROWS, int(log_uniform(rng, 2, 21)))
            values, classes = hide_groups(rng, majority, [shape])
            yield Task(shape, seed, pd.DataFrame(values).add_prefix("x"), classes)
