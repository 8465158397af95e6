"""Steps 9 to 13 of SEDER's Algorithm 1: ask where the density changes most, away from the answered rows."""

from dataclasses import dataclass

import numpy as np

from rarefind.discovery.coverage import Coverage
from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies.protocol import Evidence, Picker
from rarefind.neighbors.gaps import box_dist_to_nearest

EXCLUDED_BANDWIDTHS = 3.0  # as in the paper


@dataclass(frozen=True)
class Seder:
    """The highest SEDER score outside the 3σ boxes of the answered rows. The boxes halve when no row is left.

    With ``shrink=False`` it is the paper's Kernel baseline, in which b = 1.
    """

    bandwidth: str = "cv"
    shrink: bool = True

    def prepare(self, pool: Pool, seed: int) -> Picker:
        from rarefind.seder.estimator import SEDER  # loads scikit-learn, which the default strategy does not need

        points = pool.matrix
        model = SEDER(bandwidth=self.bandwidth, shrink=self.shrink).fit(points, sample_weight=pool.counts)
        scores = model.log_scores_
        widths = model.bandwidths_ * model.scale_
        coverage = Coverage(lambda answered: box_dist_to_nearest(points, points[answered], widths))

        def pick(evidence: Evidence) -> int:
            gaps = coverage(evidence.points)
            widest = np.max(gaps, where=evidence.is_open, initial=0)
            if widest == 0:
                return evidence.best(scores)
            box = EXCLUDED_BANDWIDTHS
            while box >= widest:
                box /= 2
            return evidence.among(gaps > box).best(scores)

        return pick
