"""On a table with text, each text column and the other columns together have searches of their own, which take turns.

In one shared distance, a text would either drown in ten columns of noise or drown ten useful ones. Here no weight is
needed: a search's share of the questions follows its recent rate of finds, as in a multi-armed bandit. Which search an
answer belongs to is read from the answers themselves, so batches, undo and labels from elsewhere need no record.
"""

from collections.abc import Callable

import numpy as np

from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies.protocol import PENDING, Evidence, Picker
from rarefind.discovery.strategies.texts import TextSearch

GOLDEN_STEP = (np.sqrt(5) - 1) / 2  # its multiples spread any share evenly over the turns
RECENT = 100  # answers that the rates are taken from
PRIOR_FINDS = 0.5
PRIOR_TURNS = 1.0
TEXT_PRIOR = 1.0
SHARPNESS = 2


class Turns:
    """`prepare_rest` makes the search for a pool that has no text."""

    def __init__(self, pool: Pool, prepare_rest: Callable[[Pool], Picker]) -> None:
        self._texts = [TextSearch(pool, column) for column in pool.text_columns]
        self._rest = None
        if (rest := pool.without_texts()) is not None:
            self._rest = _Rest(pool, rest, prepare_rest(rest))

    def pick(self, evidence: Evidence) -> int:
        if not len(evidence.points):
            return self._texts[0].central()
        shares = self.shares(evidence)
        turn = int(np.cumsum(shares)[:-1].searchsorted(len(evidence.points) * GOLDEN_STEP % 1, "right"))
        if turn < len(self._texts):
            return evidence.best(self._texts[turn].scores(evidence))
        assert self._rest is not None
        return self._rest.pick(evidence, tie_break=self._texts[0].scores(evidence))

    def shares(self, evidence: Evidence) -> np.ndarray:
        """Of the next questions, for each text column and then for the other columns."""
        promises = [search.promise(evidence) for search in self._texts]
        promises.append(float(self._rest is not None and self._rest.has_open(evidence)))
        if np.count_nonzero(promises) <= 1:
            return np.eye(len(promises))[np.argmax(promises)]
        weights = (np.array(promises) * self._rates(evidence)) ** SHARPNESS
        return weights / weights.sum()

    def _rates(self, evidence: Evidence) -> np.ndarray:
        """Each search's share of finds among its recent answers, drawn towards a prior."""
        n_answers = len(evidence.points)
        is_find = np.zeros(n_answers, bool)
        is_find[np.unique(evidence.classes, return_index=True)[1]] = True
        n_finds = np.full(len(self._texts) + 1, PRIOR_FINDS)
        n_turns = np.full(len(self._texts) + 1, PRIOR_TURNS)
        for answer in range(max(1, n_answers - RECENT), n_answers):
            if evidence.classes[answer] != PENDING:
                was_choice = [search.was_choice(evidence.points[: answer + 1]) for search in self._texts]
                search = [*was_choice, True].index(True)
                n_turns[search] += 1
                n_finds[search] += is_find[answer]
        return n_finds / n_turns


class _Rest:
    """A search in the columns that are no text. Its pool has one point for several of the whole table's."""

    def __init__(self, pool: Pool, rest: Pool, pick: Picker) -> None:
        self._point_of = rest.point_of[pool.first_row]
        self._n_points = len(rest.counts)
        self._pick = pick

    def has_open(self, evidence: Evidence) -> bool:
        return bool(self._narrowed(evidence).is_open.any())

    def pick(self, evidence: Evidence, *, tie_break: np.ndarray) -> int:
        chosen = self._pick(self._narrowed(evidence))
        return evidence.among(self._point_of == chosen).best(tie_break)

    def _narrowed(self, evidence: Evidence) -> Evidence:
        points = self._point_of[evidence.points].astype(np.intp)
        is_open = np.zeros(self._n_points, bool)
        is_open[self._point_of[evidence.is_open]] = True
        is_open[points] = False
        return evidence._replace(points=points, is_open=is_open)
