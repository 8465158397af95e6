"""The candidates for a question: every point of a small table, and a few thousand of a large one.

An even sample alone would lose exactly the rows that matter. So a large table's list also has a farthest-first cover
(Gonzalez, 1985), and the points that lead on each of the signals which mark a rare class.
"""

import math
from typing import NamedTuple

import numpy as np

from rarefind.compute.progress import task
from rarefind.discovery.pool import Pool
from rarefind.discovery.ranking import profile
from rarefind.discovery.ranking.algebra import thinned
from rarefind.discovery.ranking.neighborhoods import Neighborhoods, survey
from rarefind.neighbors.gaps import farthest_first

MAX_CANDIDATES = 6000  # scoring this many takes a few milliseconds; the parts below add up to about as many
N_TYPICAL = 2000
N_COVER = 1600
N_REPEATED = 100
N_BEST = {
    "jump_most": 700,
    "jump_of_neighbors": 400,
    "radius_3": 300,
    "out_along_minor_axes": 300,
    "tail_most": 400,
    "duplicates_beyond_neighbors": N_REPEATED,
}
CROWD = 8  # a point adds nothing to a list that already has one of this many nearest neighbours
SEARCH_DEPTH = 20  # times a list's length: how far down a signal's order such points are looked for
USUAL_TAIL = np.log(2000)  # past the size of the tables that the weights were learned on, rarer counts for no more
SPREAD_ROWS = 50_000  # that the table's centre and spread are taken from
MOST_STRETCHES = 1024  # of the table, in each of which every column's extremes are kept
MOST_EXTREMES = 4000  # at each end, over all stretches and columns


class Shortlist(NamedTuple):
    """Arrays over the candidates, which are `points` of the pool. Rows are centred, in units of `spread`."""

    points: np.ndarray
    is_typical: np.ndarray  # marks an even sample of the table
    center: np.ndarray
    spread: np.ndarray
    smoothed: np.ndarray  # each row averaged with its neighbours
    tails: np.ndarray
    log_radius_8: np.ndarray  # to that neighbour
    signal_names: np.ndarray
    signals: np.ndarray  # a row for each name

    def find(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's position among the candidates, and whether it is one."""
        positions = self.points.searchsorted(points).clip(max=len(self.points) - 1)
        return positions, self.points[positions] == points


def make_shortlist(pool: Pool, max_candidates: int = MAX_CANDIDATES) -> Shortlist:
    view = pool.compact
    wide_sample = thinned(view, SPREAD_ROWS)
    center = wide_sample.mean(axis=0, dtype=float).astype(np.float32)
    variance = max(wide_sample.var(axis=0, dtype=float).sum(), 1e-12)
    spread = np.sqrt(variance, dtype=np.float32)

    is_whole = len(view) <= max_candidates
    if is_whole:
        typical = np.arange(len(view))
        hoods = survey(view, variance, typical)
    else:
        typical = np.random.default_rng(0).choice(len(view), N_TYPICAL, replace=False)
        hoods = survey(view, variance, np.concatenate([typical, _extremes(view, pool.counts)]))

    with task("Choosing candidates"):
        is_typical = np.isin(hoods.points, typical)
        rows = (view[hoods.points] - center) / spread
        smoothed = (profile.smoothed_rows(view, hoods) - center) / spread
        tails = profile.tail_surprises(view, hoods.points)
        signals = profile.neighborhood_signals(hoods, pool.counts, is_typical)
        signals["out_along_minor_axes"] = profile.out_along_minor_axes(rows, is_typical)
        signals["tail_most"] = tails[:, _numbers(pool)].max(axis=1) - min(np.log(len(view)), USUAL_TAIL)

        is_chosen = is_typical.copy()
        if not is_whole:
            is_chosen[farthest_first(rows + smoothed, N_COVER)] = True
            for name, n_best in N_BEST.items():
                is_chosen[_best_apart(signals[name], hoods, n_best)] = True
    return Shortlist(
        points=hoods.points[is_chosen],
        is_typical=is_typical[is_chosen],
        center=center,
        spread=np.asarray(spread),
        smoothed=smoothed[is_chosen],
        tails=tails[is_chosen],
        log_radius_8=hoods.log_radius(8)[is_chosen],
        signal_names=np.array(list(signals)),
        signals=np.array([values[is_chosen] for values in signals.values()], np.float32),
    )


def _numbers(pool: Pool) -> np.ndarray | slice:
    """The features that are no indicators, if there are some and the view keeps them apart; otherwise all."""
    if pool.compact is pool.robust and not pool.is_indicator.all():
        return ~pool.is_indicator
    return slice(None)


def _extremes(view: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The most repeated points and, in each of some stretches of the table, the lowest and highest of each column."""
    n_points, n_features = view.shape
    length = max(math.ceil(n_points / MOST_STRETCHES), n_features * n_points // MOST_EXTREMES)
    found = [np.argpartition(-counts, N_REPEATED)[:N_REPEATED]]
    for start in range(0, n_points, length):
        stretch = view[start : start + length]
        found.append(start + stretch.argmin(axis=0))
        found.append(start + stretch.argmax(axis=0))
    return np.concatenate(found)


def _best_apart(signal: np.ndarray, hoods: Neighborhoods, n_best: int) -> list[int]:
    """The positions with the highest signal, by non-maximum suppression."""
    taken: set[int] = set()
    positions = []
    for position in np.argsort(-signal, kind="stable")[: SEARCH_DEPTH * n_best].tolist():
        if taken.isdisjoint(hoods.neighbors[position, :CROWD].tolist()):
            taken.add(int(hoods.points[position]))
            positions.append(position)
            if len(positions) == n_best:
                break
    return positions
