"""The default search in a later batch."""

from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies.auto import Auto
from rarefind.discovery.strategies.protocol import Evidence, Picker


def prepare(pool: Pool, auto: Auto, seed: int) -> Picker:
    usual = auto.prepare(pool.whole, seed)

    def pick(evidence: Evidence) -> int:
        if not len(evidence.points):
            return evidence.best(pool.counts)
        return usual(evidence)

    return pick
