"""Find more rows of known classes."""

from functools import lru_cache

import numpy as np

from rarefind.compute.blas import serial_blas
from rarefind.discovery.pool import Pool
from rarefind.discovery.ranking.experts import Signals, as_chance, shipped
from rarefind.discovery.ranking.likeness import likeness_signals
from rarefind.discovery.strategies.protocol import PENDING, Evidence
from rarefind.neighbors.gaps import sq_dist_to_nearest

DRY_CHANCE, N_JUDGED = 0.1, 3  # a class has run dry when its best few candidates have less than this chance
N_TYPICAL = 1500
# A large table's candidates are an even sample, and the points nearest to the class's first and latest rows.
MAX_WHOLE, N_FIRST, N_LATEST, N_NEAREST = 5000, 4, 8, 400


class Collector:
    def __init__(self, pool: Pool) -> None:
        self._view = pool.compact
        self._sample = np.random.default_rng(0).choice(len(self._view), min(len(self._view), N_TYPICAL), replace=False)
        self._typical = self._view[self._sample]
        self._nearest = lru_cache(maxsize=4096)(self._find_nearest)

    def _find_nearest(self, point: int) -> np.ndarray:
        sq_dist = sq_dist_to_nearest(self._view, self._view[[point]])
        # A cut from a sample first, since ordering ten million distances would cost more than measuring them.
        close = np.flatnonzero(sq_dist <= np.partition(sq_dist[:: -(-len(sq_dist) // 50_000)], N_NEAREST)[N_NEAREST])
        return close[np.argsort(sq_dist[close], kind="stable")[:N_NEAREST]]

    def signals(self, evidence: Evidence, code: int) -> tuple[np.ndarray, Signals]:
        """The open candidates for a class, of which there is at least one, and their signals."""
        points, classes = evidence.labeled
        candidates = np.empty(0, np.intp)
        if len(self._view) > MAX_WHOLE:
            members = points[classes == code].tolist()
            anchors = members[:N_FIRST] + members[-N_LATEST:]
            candidates = np.unique(np.concatenate([self._sample, *map(self._nearest, anchors)]))
            candidates = candidates[evidence.is_open[candidates]]
        if not len(candidates):
            candidates = np.flatnonzero(evidence.is_open)[:MAX_WHOLE]
        with serial_blas():
            return candidates, likeness_signals(
                self._view[candidates], self._view[points], classes == code, self._typical
            )

    def best(self, evidence: Evidence, code: int) -> tuple[int, float]:
        """The open point most likely to be of a class, and the mean chance of the best few."""
        candidates, signals = self.signals(evidence, code)
        with serial_blas():
            best = np.argsort(-shipped("collect").score(signals), kind="stable")[:N_JUDGED]
            chances = [as_chance(log_odds) for log_odds in shipped("collect_chance").score(signals)[best]]
        return int(candidates[best[0]]), float(np.mean(chances))

    def pick(self, evidence: Evidence, wanted: list[int]) -> int:
        """Serve the class with the fewest labels that has not run dry, or else the likeliest. A batch takes turns."""
        wanted = sorted(wanted, key=np.bincount(evidence.labeled[1]).__getitem__)
        turn = np.count_nonzero(evidence.classes == PENDING) % len(wanted)
        offers = []
        for code in wanted[turn:] + wanted[:turn]:
            point, chance = self.best(evidence, code)
            if chance >= DRY_CHANCE:
                return point
            offers.append((chance, point))
        return max(offers)[1]

    def has_run_dry(self, evidence: Evidence, code: int) -> bool:
        return not evidence.is_open.any() or self.best(evidence, code)[1] < DRY_CHANCE
