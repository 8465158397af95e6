"""On a table with text, each text column and the other columns together have searches of their own, which take turns.

In one shared distance, a text would either drown in ten columns of noise or drown ten useful ones. Here no weight is
needed: a search's share of the questions follows its recent rate of finds, as in a multi-armed bandit. Finds are too
few to settle that soon, so a text is also judged by whether rows with like texts got the same class, and one question
is spent on such a pair if none has come up. All of it is read from the answers themselves, so batches, undo and labels
from elsewhere need no record. Early on even noise finds the common classes, so the other columns are also judged by
whether they show any pattern at all.

The constants were set by hand on the design tables and logs that docs/benchmarks.md names.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies.protocol import PENDING, Evidence, Picker
from rarefind.discovery.strategies.texts import TextSearch
from rarefind.neighbors.exact import nearest_neighbors

GOLDEN_STEP = (np.sqrt(5) - 1) / 2  # its multiples spread any share evenly over the turns
RECENT = 100  # answers that a search is judged by
PRIOR = 0.5  # Jeffreys': half a success and half a failure
SHARPNESS = 3  # the power of a search's rate that gives its share; twice the rate gets eight questions in nine
MOST_TRUST = 4  # times its rate, for a text that goes with the classes; as many times less for one that does not
REST_TRUST = (0.45, 2.0)  # times its rate, for other columns that are independent and for ones that plainly are not
DEPENDENCE = (0.03, 0.15)  # at which those hold; columns of noise have 0, give or take 0.02
STRIKING_GAP = 6  # times the median squared gap; the farthest of some thousand rows of noise has about 3
SHUFFLED_POINTS = 500
FEW_POINTS = 50


class _Pairs(NamedTuple):
    """The answers whose text is like an earlier one's. Those that agree on the commonest class say nothing."""

    n_agreeing: int
    n_differing: int
    n_pending: int

    @property
    def trust(self) -> float:
        return float(np.clip((self.n_agreeing + PRIOR) / (self.n_differing + PRIOR), 1 / MOST_TRUST, MOST_TRUST))


class Turns:
    """`prepare_rest` makes the search for a pool that has no text."""

    def __init__(self, pool: Pool, prepare_rest: Callable[[Pool], Picker]) -> None:
        self._texts = [TextSearch(pool, column) for column in pool.text_columns]
        self._rest = _Rest(pool, prepare_rest)

    def pick(self, evidence: Evidence) -> int:
        has_rest = self._rest.has_open(evidence)
        if not len(evidence.points):
            return self._rest.pick(evidence, evidence.is_open) if has_rest else self._texts[0].central()
        promises = np.array([*(search.promise(evidence) for search in self._texts), float(has_rest)])
        if np.count_nonzero(promises) <= 1:
            return self._pick_by(int(promises.argmax()), evidence)

        rates = self._rates(evidence)
        pairs = [_count_pairs(search, evidence) for search in self._texts]
        weights = (promises * rates * [*(found.trust for found in pairs), self._rest.trust(evidence)]) ** SHARPNESS
        bounds = np.cumsum(weights)[:-1] / weights.sum()
        turn = int(bounds.searchsorted(len(evidence.points) * GOLDEN_STEP % 1, "right"))
        is_in_doubt = turn < len(pairs) and not any(pairs[turn]) and rates[turn] <= 0.5
        if is_in_doubt and (fellow := self._fellow_of_a_find(self._texts[turn], evidence)) is not None:
            return fellow
        return self._pick_by(turn, evidence)

    def _pick_by(self, turn: int, evidence: Evidence) -> int:
        if turn < len(self._texts):
            return evidence.best(self._texts[turn].scores(evidence))
        return self._rest.pick(evidence, self._texts[0].scores(evidence))

    def _rates(self, evidence: Evidence) -> np.ndarray:
        """The share of finds among the recent answers of each text column's search, and then of the last search."""
        is_find = np.zeros(len(evidence.points), bool)
        is_find[np.unique(evidence.classes, return_index=True)[1]] = True
        n_finds = np.zeros(len(self._texts) + 1)
        n_turns = np.zeros(len(self._texts) + 1)
        for answer in _recent(evidence):
            if answer > 0 and evidence.classes[answer] != PENDING:
                was_choice = [search.was_choice(evidence.points[: answer + 1]) for search in self._texts]
                search = [*was_choice, True].index(True)
                n_turns[search] += 1
                n_finds[search] += is_find[answer]
        return (n_finds + PRIOR) / (n_turns + 2 * PRIOR)

    def _fellow_of_a_find(self, search: TextSearch, evidence: Evidence) -> int | None:
        """An open point with a text like that of a rarer class's row. The other columns choose among those."""
        everyone = np.arange(len(evidence.is_open))
        commonest = _commonest(evidence)
        for answer in reversed(_recent(evidence)):
            if evidence.classes[answer] not in (PENDING, commonest):
                among = evidence.among(search.are_fellows(evidence.points[answer], everyone))
                if self._rest.has_open(among):
                    return self._rest.pick(among, among.is_open)
        return None


def _recent(evidence: Evidence) -> range:
    return range(len(evidence.points))[-RECENT:]


def _commonest(evidence: Evidence) -> int:
    return int(np.bincount(evidence.labeled[1], minlength=1).argmax())


def _count_pairs(search: TextSearch, evidence: Evidence) -> _Pairs:
    earlier = np.full(len(evidence.points), PENDING)  # for each answer, the class of a fellow before it
    for answer in _recent(evidence):
        if evidence.classes[answer] != PENDING:
            are_fellows = search.are_fellows(evidence.points[answer], evidence.points[answer + 1 :])
            earlier[answer + 1 :][are_fellows] = evidence.classes[answer]
    later = evidence.classes[earlier != PENDING]
    earlier = earlier[earlier != PENDING]
    is_pending = later == PENDING
    is_telling = earlier != _commonest(evidence)
    return _Pairs(
        n_agreeing=int(np.count_nonzero((later == earlier) & is_telling)),
        n_differing=int(np.count_nonzero((later != earlier) & ~is_pending)),
        n_pending=int(np.count_nonzero(is_pending & is_telling)),
    )


class _Rest:
    """The search in the columns that are no text, if they vary. Its pool has one point for several of the table's."""

    def __init__(self, pool: Pool, prepare: Callable[[Pool], Picker]) -> None:
        rest = pool.without_texts()
        self._pick = None
        if rest is not None:
            self._point_of = rest.point_of[pool.first_row]
            self._n_points = len(rest.counts)
            self._pick = prepare(rest)
            self._coverage = rest.coverage
            self._least_trust = float(np.interp(_dependence(rest), DEPENDENCE, REST_TRUST))

    def trust(self, evidence: Evidence) -> float:
        """Columns that look like noise get few turns, unless some row stands out in them."""
        if self._pick is None:
            return 0.0
        if self._least_trust >= 1:
            return self._least_trust
        sq_gaps = self._coverage(self._point_of[evidence.points].astype(np.intp))
        sq_gaps = sq_gaps[sq_gaps > 0]
        if len(sq_gaps) < FEW_POINTS:  # a few combinations of categories, which are soon tried
            return 1.0
        return float(np.clip(sq_gaps.max() / np.median(sq_gaps) / STRIKING_GAP, self._least_trust, 1))

    def has_open(self, evidence: Evidence) -> bool:
        return self._pick is not None and bool(self._narrowed(evidence).is_open.any())

    def pick(self, evidence: Evidence, tie_break: np.ndarray) -> int:
        assert self._pick is not None
        chosen = self._pick(self._narrowed(evidence))
        return evidence.among(self._point_of == chosen).best(tie_break)

    def _narrowed(self, evidence: Evidence) -> Evidence:
        points = self._point_of[evidence.points].astype(np.intp)
        is_open = np.zeros(self._n_points, bool)
        is_open[self._point_of[evidence.is_open]] = True
        is_open[points] = False
        return evidence._replace(points=points, is_open=is_open)


def _dependence(pool: Pool) -> float:
    """The share by which points are nearer to their neighbours than they are once each column is shuffled."""
    rng = np.random.default_rng(0)
    n_points = len(pool.robust)
    points = pool.robust[rng.choice(n_points, min(n_points, SHUFFLED_POINTS), replace=False)]
    orders: dict[str, np.ndarray] = {}
    shuffled = np.empty_like(points)
    for j, feature in enumerate(pool.features):
        if feature.column not in orders:
            orders[feature.column] = rng.permutation(len(points))
        shuffled[:, j] = points[orders[feature.column], j]
    actual, by_chance = (np.sqrt(nearest_neighbors(each, 1)[1]).mean() for each in (points, shuffled))
    return float(1 - actual / by_chance) if by_chance else 0.0
