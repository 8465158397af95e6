"""Find more rows of known classes: active search (Garnett et al., 2012), greedily, by a learned score."""

from functools import lru_cache, partial

import numpy as np

from rarefind.compute.blas import serial_blas
from rarefind.discovery.goals.protocol import Request, Setting, one_by_one
from rarefind.discovery.knowledge import Knowledge
from rarefind.discovery.pool import Pool
from rarefind.discovery.ranking.algebra import thinned
from rarefind.discovery.ranking.experts import Signals, as_chance, shipped
from rarefind.discovery.ranking.likeness import likeness_signals
from rarefind.discovery.strategies.protocol import Evidence
from rarefind.errors import InputError
from rarefind.neighbors.gaps import sq_dist_to_nearest

DRY_CHANCE = 0.1  # below one hit in ten questions, a user's time is better spent on another goal
N_JUDGED = 3  # candidates whose mean chance says so, since the best one alone jumps about
N_TYPICAL = 1500  # points, which give each feature's spread to within a few percent
MAX_WHOLE = 5000  # points that can all be scored within a key press
# A larger table's candidates are an even sample, and the points nearest to some of the class's rows: the first ones,
# which are its core, and the latest, which are its edge. Together they stay under MAX_WHOLE.
N_FIRST = 4
N_LATEST = 8
N_NEAREST = 400
CUT_SAMPLE = 50_000  # distances that set a first cut: ordering ten million would cost more than measuring them


class Collector:
    def __init__(self, pool: Pool) -> None:
        self._view = pool.compact
        self._is_earlier = pool.counts == 0
        points = np.flatnonzero(pool.counts)
        self._sample = np.random.default_rng(0).choice(points, min(len(points), N_TYPICAL), replace=False)
        self._typical = self._view[self._sample]
        self._nearest = lru_cache(maxsize=4096)(self._find_nearest)

    def ask(self, knowledge: Knowledge, request: Request) -> np.ndarray:
        if request.like is not None:
            wanted = [request.like]
        else:
            wanted = [code for code, label in enumerate(knowledge.evidence.names) if not knowledge.is_normal(label)]
        if not wanted:
            raise InputError("no class of interest has been found yet; discover one first, or name a class to collect")
        if len(wanted) == 1 and knowledge.evidence.is_open.any():  # rows that wait for an answer change no score
            candidates, signals = self.signals(knowledge.evidence, wanted[0])
            if len(candidates) >= request.n_rows:
                return knowledge.pool.first_row[candidates[_ranking(signals)[: request.n_rows]]].astype(np.intp)
        return one_by_one(partial(self._pick, wanted), knowledge, request.n_rows)

    def has_run_dry(self, evidence: Evidence, code: int) -> bool:
        if not evidence.is_open.any():
            return True
        _, chance = self.best(evidence, code)
        return chance < DRY_CHANCE

    def best(self, evidence: Evidence, code: int) -> tuple[int, float]:
        """The open point most likely to be of a class, and the mean chance of the best few."""
        candidates, signals = self.signals(evidence, code)
        best = _ranking(signals)[:N_JUDGED]
        with serial_blas():
            log_odds = shipped("collect_chance").score(signals)[best]
        return int(candidates[best[0]]), float(np.mean([as_chance(each) for each in log_odds]))

    def signals(self, evidence: Evidence, code: int) -> tuple[np.ndarray, Signals]:
        """The open candidates for a class, of which there is at least one, and their signals."""
        points, classes = evidence.labeled
        is_member = classes == code
        candidates = np.empty(0, np.intp)
        if len(self._view) > MAX_WHOLE:
            members = points[is_member].tolist()
            anchors = members[:N_FIRST] + members[-N_LATEST:]
            candidates = np.unique(np.concatenate([self._sample, *map(self._nearest, anchors)]))
            candidates = candidates[evidence.is_open[candidates]]
        if not len(candidates):
            candidates = np.flatnonzero(evidence.is_open)[:MAX_WHOLE]
        with serial_blas():
            signals = likeness_signals(self._view[candidates], self._view[points], is_member, self._typical)
        return candidates, signals

    def _pick(self, wanted: list[int], evidence: Evidence) -> int:
        """Serve the class with the fewest labels that has not run dry, or else the likeliest. A batch takes turns."""
        n_labels = np.bincount(evidence.labeled[1])
        wanted = sorted(wanted, key=lambda code: n_labels[code])
        turn = len(evidence.pending) % len(wanted)
        offers = []
        for code in wanted[turn:] + wanted[:turn]:
            point, chance = self.best(evidence, code)
            if chance >= DRY_CHANCE:
                return point
            offers.append((chance, point))
        _, likeliest = max(offers)
        return likeliest

    def _find_nearest(self, point: int) -> np.ndarray:
        sq_dist = sq_dist_to_nearest(self._view, self._view[[point]])
        sq_dist[self._is_earlier] = np.inf
        sample = thinned(sq_dist, CUT_SAMPLE)
        cut = np.partition(sample, N_NEAREST)[N_NEAREST]
        close = np.flatnonzero(sq_dist <= cut)
        return close[np.argsort(sq_dist[close], kind="stable")[:N_NEAREST]]


def _ranking(signals: Signals) -> np.ndarray:
    with serial_blas():
        return np.argsort(-shipped("collect").score(signals), kind="stable")


def prepare(setting: Setting) -> Collector:
    return Collector(setting.pool)
