"""The candidates for a question: every point of a small table, and a few thousand of a large one."""

from typing import NamedTuple

import numpy as np

from rarefind.compute.progress import task
from rarefind.discovery.pool import Pool
from rarefind.discovery.ranking import profile
from rarefind.discovery.ranking.neighborhoods import NEAR, survey
from rarefind.neighbors.gaps import farthest_first

MAX_CANDIDATES = 6000
# How a large table's candidates are made up. An even sample alone would lose exactly the rows that matter.
N_TYPICAL, N_SPREAD, N_REPEATED = 2000, 1600, 100
N_BEST = {
    "jump_most": 700,
    "jump_of_neighbors": 400,
    "radius_3": 300,
    "out_along_minor_axes": 300,
    "tail_most": 400,
    "duplicates_beyond_neighbors": N_REPEATED,
}
CROWD = 8  # a point adds nothing to a list that already has one of this many nearest neighbours
USUAL_TAIL = np.log(2000)  # past the size of the tables that the weights were learned on, rarer counts for no more


class Shortlist(NamedTuple):
    """Arrays over the candidates, which are `points` of the pool. Rows are centred, in units of `spread`."""

    points: np.ndarray
    is_typical: np.ndarray  # marks an even sample of the table
    center: np.ndarray
    spread: np.ndarray
    smoothed: np.ndarray  # one matrix for each of `profile.SMOOTHED_OVER`
    tails: np.ndarray
    log_radii: np.ndarray  # to neighbours 8 and 24
    signal_names: np.ndarray
    signals: np.ndarray  # a row for each name
    all_near: np.ndarray  # for every point of the pool, the log radius of its close neighbourhood

    def find(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's position among the candidates, and whether it is one."""
        positions = self.points.searchsorted(points).clip(max=len(self.points) - 1)
        return positions, self.points[positions] == points


def make_shortlist(pool: Pool, max_candidates: int = MAX_CANDIDATES) -> Shortlist:
    view = pool.compact
    is_whole = len(view) <= max_candidates
    sample = np.arange(len(view)) if is_whole else np.random.default_rng(0).choice(len(view), N_TYPICAL, replace=False)
    wide_sample = view[:: -(-len(view) // 50_000)]
    center, variance = wide_sample.mean(axis=0, dtype=float), max(wide_sample.var(axis=0, dtype=float).sum(), 1e-12)
    center, spread = center.astype(np.float32), np.sqrt(variance, dtype=np.float32)
    hoods = survey(view, variance, sample if is_whole else np.concatenate([sample, _extremes(view, pool.counts)]))
    with task("Choosing candidates"):
        is_typical = np.isin(hoods.points, sample)
        rows = (view[hoods.points] - center) / spread
        smoothed = np.array([(profile.smoothed_rows(view, hoods, n) - center) / spread for n in profile.SMOOTHED_OVER])
        tails = profile.tail_surprises(view, hoods.points)
        is_number = ~pool.is_indicator if view is pool.robust and not pool.is_indicator.all() else slice(None)
        signals = profile.neighborhood_signals(hoods, pool.counts, is_typical)
        signals |= profile.position_signals(rows, smoothed[-1], tails, hoods.log_radii[:, 2 * NEAR - 1], is_typical)
        signals["tail_most"] = tails[:, is_number].max(axis=1) - min(np.log(len(view)), USUAL_TAIL)
        chosen = np.ones(len(rows), bool)
        if not is_whole:
            chosen = is_typical.copy()
            chosen[farthest_first(rows + smoothed[0], N_SPREAD)] = True
            for name, n_best in N_BEST.items():
                chosen[_best_apart(signals[name], hoods.points, hoods.neighbors, n_best)] = True
    return Shortlist(
        points=hoods.points[chosen],
        is_typical=is_typical[chosen],
        center=center,
        spread=np.asarray(spread),
        smoothed=smoothed[:, chosen],
        tails=tails[chosen],
        log_radii=hoods.log_radii[chosen][:, [7, 23]].T,
        signal_names=np.array(list(signals)),
        signals=np.array([values[chosen] for values in signals.values()], np.float32),
        all_near=hoods.all_near,
    )


def _extremes(view: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The most repeated points and, in each of some stretches of the table, the lowest and highest of each column."""
    found = []
    step = max(-(-len(view) // 1024), view.shape[1] * len(view) // 4000)
    for start in range(0, len(view), step):
        block = view[start : start + step]
        found += [start + block.argmin(axis=0), start + block.argmax(axis=0)]
    return np.concatenate([*found, np.argpartition(-counts, N_REPEATED)[:N_REPEATED]])


def _best_apart(signal: np.ndarray, points: np.ndarray, neighbors: np.ndarray, n_best: int) -> list[int]:
    best: dict[int, int] = {}
    for position in np.argsort(-signal, kind="stable")[: 20 * n_best].tolist():
        if best.keys().isdisjoint(neighbors[position, :CROWD].tolist()):
            best[int(points[position])] = position
            if len(best) == n_best:
                break
    return list(best.values())
