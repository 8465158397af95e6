"""Ask about the rows that a detector flagged as unknown.

The order is farthest-first traversal (Gonzalez, 1985) from the answered rows, so that one large new class cannot fill
the list. With no answer yet, the most novel row comes first.
"""

import numpy as np

from rarefind.discovery.goals.protocol import Request, Setting
from rarefind.discovery.knowledge import Knowledge
from rarefind.neighbors.gaps import sq_dist_to_nearest


class Unknown:
    def __init__(self, setting: Setting) -> None:
        self._pool = setting.pool

    def ask(self, knowledge: Knowledge, request: Request) -> np.ndarray:
        pool = self._pool
        evidence = knowledge.evidence
        flagged = request.flagged[pool.is_in_batch(request.flagged)]
        candidates = flagged[evidence.is_open[pool.point_of[flagged]]]
        if not len(candidates):
            return candidates
        points = pool.point_of[candidates]
        view = pool.robust[points]
        sq_gaps = sq_dist_to_nearest(view, pool.robust[evidence.points])
        chosen: list[int] = []
        while len(chosen) < request.n_rows and sq_gaps.max() > -np.inf:
            best = int(sq_gaps.argmax())
            chosen.append(best)
            sq_gaps = np.minimum(sq_gaps, sq_dist_to_nearest(view, view[[best]]))
            sq_gaps[points == points[best]] = -np.inf
        return candidates[chosen]


prepare = Unknown
