"""Let a table's known classes answer the questions, to count the labels that a strategy needs."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rarefind.compute.process import require_polars
from rarefind.compute.progress import task
from rarefind.discovery.loop import Discovery
from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies import DEFAULT_STRATEGIES
from rarefind.discovery.strategies.names import UNSEEDED, as_strategy
from rarefind.discovery.strategies.protocol import Strategy
from rarefind.encoding.encoder import Encoder, Names
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.text_model import Embed
from rarefind.errors import InputError
from rarefind.frames.convert import as_frame, find_columns
from rarefind.learning.labels import Label, read_labels


class Run(NamedTuple):
    """`found_at` has, for each class that was found, the number of questions up to its first row."""

    strategy: str
    seed: int
    found_at: dict[Label, int]
    n_asked: int


class Simulation(NamedTuple):
    """`class_sizes` goes from the largest class to the smallest. `columns` has the columns' roles."""

    runs: list[Run]
    class_sizes: dict[Label, int]
    columns: list[Column]

    def labels_to_find(self, strategy: str, label: Label | None = None) -> float:
        """The median over seeds of the labels needed for one class, or for all; infinite if the budget ran out."""
        wanted = list(self.class_sizes) if label is None else [label]
        runs = [run for run in self.runs if run.strategy == strategy]
        return float(np.median([max(run.found_at.get(each, np.inf) for each in wanted) for run in runs]))


def answer_from(
    discovery: Discovery,
    truth: Sequence[Label | None] | np.ndarray,
    budget: int,
    *,
    batch: int = 1,
    goal: str = "discover",
    until: Iterable[Label] | None = None,
) -> list[Label | None]:
    """Answer up to `budget` questions from `truth`, or until the classes `until` are found, and return the answers."""
    wanted = None if until is None else set(until)
    answers: list[Label | None] = []
    with task("Asking questions", budget) as advance:
        while wanted is None or not wanted.issubset(answers):
            rows = discovery.ask(min(batch, budget - len(answers)), goal=goal)
            if not len(rows):
                break
            for row in rows:
                label = truth[row]
                answers.append(label)
                if label is None:
                    discovery.skip(row)
                else:
                    discovery.tell(row, label)
            advance(len(rows))
    return answers


def simulate(
    data: Any,
    truth: str,
    *,
    strategies: Iterable[str | Strategy] = DEFAULT_STRATEGIES,
    seeds: int = 5,
    budget: int = 1000,
    batch: int = 1,
    ignore: Iterable[str] = (),
    id: str | None = None,
    categorical: Iterable[str] = (),
    embed: Embed = False,
    entity: Names = None,
    time: str | None = None,
) -> Simulation:
    """Run each strategy on a table whose column `truth` holds the classes. That column is hidden from them.

    A run ends when it has found every class or asked `budget` questions, `batch` at a time. Strategies that may draw at
    random, yours among them, run once for each of `seeds` seeds. A row with an empty truth is skipped.

    Examples
    --------
    >>> table = {"size": [1.0, 1.2, 0.9, 1.1, 9.0], "kind": ["a", "a", "a", "a", "b"]}
    >>> simulate(table, "kind", strategies=["farthest"]).labels_to_find("farthest")
    2.0
    """
    require_polars()
    if min(seeds, budget, batch) < 1:
        raise InputError("seeds, budget and batch must each be 1 or more")
    frame = as_frame(data)
    [truth] = find_columns(truth, frame.columns)
    answers = _read_truth(frame[truth])
    sizes = dict(Counter(label for label in answers if label is not None).most_common())
    if len(frame) and not sizes:
        raise InputError(f'column "{truth}" is empty; the truth needs at least one class')
    shares = {label: size / len(frame) for label, size in sizes.items()}
    chosen = {str(strategy): as_strategy(strategy, shares) for strategy in strategies}
    hidden = [truth, *find_columns(ignore, frame.columns)]
    pool = Pool(frame, Encoder(ignore=hidden, id=id, categorical=categorical, embed=embed, entity=entity, time=time))
    runs = []
    for name, strategy in chosen.items():
        for seed in range(1 if isinstance(strategy, UNSEEDED) else seeds):
            with task(f"Running {name}"):
                discovery = Discovery(pool, strategy=strategy, random_state=seed)
                given = answer_from(discovery, answers, budget, batch=batch, until=sizes)
            found_at = {label: given.index(label) + 1 for label in dict.fromkeys(given) if label is not None}
            runs.append(Run(name, seed, found_at, len(given)))
    return Simulation(runs, sizes, pool.encoder.columns_)


def _read_truth(column: pl.Series) -> list[Label | None]:
    try:
        labels, notes = read_labels(column)
    except InputError as error:
        raise InputError(f'column "{column.name}": {error}') from None
    for note in notes:
        warnings.warn(f'column "{column.name}": {note}', stacklevel=3)
    shared = {name: name for name in labels.unique()}  # one string object a class, not one a row
    return [shared[name] for name in labels]
