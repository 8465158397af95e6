"""Farthest-first traversal (Gonzalez, 1985), also known as CoreSet (Sener and Savarese, 2018), in the robust view."""

import numpy as np

from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies.protocol import Evidence, Picker


class Farthest:
    """Start at the most central row, then ask about the row farthest from every answered one.

    It finds outlying classes quickly, and is worse than chance at a compact class inside the majority.
    """

    def prepare(self, pool: Pool, seed: int) -> Picker:
        def pick(evidence: Evidence) -> int:
            if len(evidence.points):
                return evidence.best(pool.coverage(evidence.points))
            return evidence.best(-np.square(pool.robust - pool.robust.mean(axis=0)).sum(axis=1))

        return pick
