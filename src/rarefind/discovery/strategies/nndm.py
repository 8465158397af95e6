"""NNDM (He and Carbonell, 2007), a baseline of the SEDER paper that is told each class's share of the table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rarefind.compute.progress import task
from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies.protocol import PENDING, Evidence, Picker
from rarefind.errors import InputError
from rarefind.learning.labels import Label

MAX_ROWS = 30_000  # each class compares all pairs of rows
BLOCK_ROWS = 256  # whose distances to MAX_ROWS others take 60 MB
FIRST_REACH = 2  # radii, as in the paper


@dataclass(frozen=True)
class NNDM:
    """For each rare class in turn, ask where the count of neighbours at that class's radius changes most.

    `shares` maps every class to its share of the rows. The largest class is the majority.
    """

    shares: Mapping[Label, float]

    def prepare(self, pool: Pool, seed: int) -> Picker:
        if len(self.shares) < 2 or not all(0 < share < 1 for share in self.shares.values()):
            raise InputError("nndm needs two or more classes, each with a share between 0 and 1")
        if len(pool.counts) > MAX_ROWS:
            raise InputError(f"nndm takes up to {MAX_ROWS:,} distinct rows, and this table has {len(pool.counts):,}")
        return _Search(pool, self.shares).pick


class _Search:
    def __init__(self, pool: Pool, shares: Mapping[Label, float]) -> None:
        self.points = pool.standardized()
        self.counts = pool.counts
        self.majority, *self.rare = sorted(shares, key=lambda label: -shares[label])
        sizes = [max(1, round(pool.n_rows * shares[label])) for label in self.rare]
        radii = np.min([self._radii(distances, sizes) for distances in self._all_pairs(self.points)], axis=0)
        self.radius = dict(zip(self.rare, radii, strict=True))
        self.contrasts = lru_cache(maxsize=2)(self._contrasts)
        self.ball = lru_cache(maxsize=None)(self._ball)

    def _all_pairs(self, others: np.ndarray) -> Iterator[np.ndarray]:
        from scipy.spatial.distance import cdist

        with task("Comparing all pairs of rows", len(self.points)) as advance:
            for start in range(0, len(self.points), BLOCK_ROWS):
                distances = cdist(self.points[start : start + BLOCK_ROWS], others)
                yield distances
                advance(len(distances))

    def _radii(self, distances: np.ndarray, sizes: list[int]) -> list[float]:
        """For each size, the smallest distance from one of these rows to its neighbour of that rank."""
        order = distances.argsort(axis=1)
        reached = self.counts[order].cumsum(axis=1) - 1
        # Duplicates alone would give a radius of 0, which no multiple widens: take the next distinct row.
        ranks = [np.clip((reached < size).sum(axis=1), 1, len(self.points) - 1) for size in sizes]
        rows = np.arange(len(distances))
        return [distances[rows, order[rows, rank]].min() for rank in ranks]

    def _contrasts(self, label: Label) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Neighbour counts, their sorted values, and each row's distance to a row of each count or lower."""
        within = np.concatenate([(block <= self.radius[label]) @ self.counts for block in self._all_pairs(self.points)])
        order = within.argsort()
        levels, starts = np.unique(within[order], return_index=True)
        nearest = [np.minimum.reduceat(block, starts, axis=1) for block in self._all_pairs(self.points[order])]
        return within, levels, np.minimum.accumulate(np.concatenate(nearest, dtype=np.float32), axis=1)

    def _ball(self, point: int, radius: float) -> np.ndarray:
        return np.packbits(np.linalg.norm(self.points - self.points[point], axis=1) <= radius)

    def pick(self, evidence: Evidence) -> int:
        unseen = list(self.rare)
        reach = FIRST_REACH
        excluded = np.packbits(np.zeros(len(self.points), bool))
        for point, code in zip(evidence.points, evidence.classes, strict=True):
            label = self.majority if code == PENDING else evidence.names[code]
            excluded |= self.ball(point, self.radius.get(label, max(self.radius.values())))
            if unseen[:1] == [label]:
                reach = FIRST_REACH
            elif label == self.majority:
                reach += 1
            if label in unseen:
                unseen.remove(label)
        target = unseen[0] if unseen else self.rare[-1]
        within, levels, nearest = self.contrasts(target)
        lowest_in_reach = levels[(nearest <= reach * self.radius[target]).argmax(axis=1)]
        scores = within - lowest_in_reach
        outside_balls = evidence.among(~np.unpackbits(excluded, count=len(scores)).view(bool))
        if outside_balls.is_open.any():
            return outside_balls.best(scores)
        return evidence.best(scores)
