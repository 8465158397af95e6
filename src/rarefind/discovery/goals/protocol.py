"""What a goal is, and what it gets to see."""

from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from rarefind.discovery.goals import goal_module
from rarefind.discovery.knowledge import Knowledge
from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies.protocol import Picker, Strategy
from rarefind.learning.answers import Offer


class Setting:
    """What stays the same from one question to the next."""

    def __init__(self, pool: Pool, strategy: Strategy, seed: int) -> None:
        self.pool = pool
        self.strategy = strategy
        self.seed = seed
        self._goals: dict[str, Any] = {}

    def goal(self, name: str) -> Any:
        """The goal of this name, prepared when it is first needed."""
        if name not in self._goals:
            self._goals[name] = goal_module(name).prepare(self)
        return self._goals[name]

    @cached_property
    def find_new_class(self) -> Picker:
        return self.strategy.prepare(self.pool.whole, self.seed)


class Request(NamedTuple):
    n_rows: int
    like: int | None  # the code of the class that the user named
    flagged: np.ndarray  # rows that a detector did not know, the most novel first


class Goal(Protocol):
    def ask(self, knowledge: Knowledge, request: Request) -> np.ndarray | dict[int, Offer]:
        """Up to `request.n_rows` unanswered rows. They depend on the arguments alone, never on earlier calls.

        A goal whose offers hold more than its own name returns each row with its offer.
        """


def one_by_one(pick: Picker, knowledge: Knowledge, n_rows: int) -> np.ndarray:
    """A batch in which each row is picked as if those before it were waiting for an answer."""
    pool = knowledge.pool
    evidence = knowledge.evidence
    points: list[int] = []
    while len(points) < n_rows and evidence.is_open.any():
        points.append(pick(evidence))
        evidence = evidence.with_pending(points[-1])
    rows = pool.first_row[points].astype(np.intp)
    if len(rows) == n_rows:
        return rows
    taken = [*knowledge.answered_rows, *rows]
    duplicates = np.setdiff1d(np.arange(pool.batch.start, pool.batch.stop), taken, assume_unique=True)
    return np.append(rows, duplicates[: n_rows - len(rows)])
