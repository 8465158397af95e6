"""How new each row of a batch looks beside the earlier rows.

A small forest is grown on the earlier labels. It says which columns matter, and distances are stretched in those. A row
is then compared with its nearest earlier rows in four ways: how far they are; how much farther than its neighbours in
the batch, which is a nearest-neighbour estimate of the ratio of the two densities (Loftsgaarden and Quesenberry, 1965);
how much more the trees doubt it than them; and how differently they vote. A boundary that the trees have always doubted
is therefore no news. The four are joined as a weighted product of their ranks.

Where a class floods the batch, all of its rows look new. They are marked, and left out of the ranks.

In prose, a hundred labels say little about which words matter, and one near text is often chance. There the mean
distance to several earlier rows decides alone.

The weights were fitted on the design tables that docs/benchmarks.md names, and rounded.
"""

from typing import NamedTuple

import numpy as np

from rarefind.detection.blocks import block_means, block_numbers
from rarefind.detection.novelty import feature_gains, passing_features
from rarefind.detection.trees import Trees, feature_credit, forest_votes, grow_trees, oblique_directions
from rarefind.discovery.pool import Pool
from rarefind.discovery.ranking.algebra import TINY, latest_of_each_class, thinned, top_rank
from rarefind.encoding.kinds.message import Message
from rarefind.encoding.scaling import fit_scale
from rarefind.encoding.views import robust_view
from rarefind.neighbors.exact import nearest_neighbors
from rarefind.neighbors.gaps import sq_dist_to_nearest

WEIGHTS = {"distance": 0.8, "density_ratio": 0.45, "doubt": 0.35, "vote_shift": 0.45, "prose_distance": 1.5}
N_TREES = 64
BAG_SHARE = 0.8  # as in the detector's forest
MOST_LABELS = 1500  # that the forest is grown on, which keeps it within a second
N_COMPARED = 8  # earlier rows, whose votes a row's are compared with
N_FELLOWS = 3  # neighbours that give a density: a new class may have as few as five or six rows
LEAST_SQ_RADIUS = 1e-4  # of the batch's variance: rows any closer are no denser for it
MOST_SAMPLED = 10_000  # of the earlier points, and of the batch's; neighbours among more take over a second
LANDMARK_CELLS = 2**14  # that every point of a large batch is compared with: about a second for a million
FEWEST_LANDMARKS = 64  # of each kind, however wide the table
BLOCK_POINTS = 2**15
SHIFT_POINTS = 500  # which show a drift to within a twentieth of a column's spread
FLOOD_SAMPLE = 2000  # rows of each side, in which a flood of a few percent of the batch shows
N_AROUND = 48  # neighbours: far more than a rare class has rows there
FLOODED_SHARE = 0.8  # of them: four times as common as before, and four standard errors from no change
MOST_FLOODED = 0.9  # of the batch; past this, all of it has changed, and no part is set apart
LEAST_SCALE = 0.02  # of the pool's: a column that hardly varied before must not drown the others
CLEAR_FIT = 0.9  # a drift is taken out only if that brings the batch this much nearer to the earlier rows


class EarlierView(NamedTuple):
    """The robust view in the earlier rows' own units. The pool's would shrink a column in which a class floods."""

    values: np.ndarray  # for every point
    is_indicator: np.ndarray
    centers: np.ndarray
    scales: np.ndarray
    gains: np.ndarray  # by which each feature is then stretched
    drift: np.ndarray  # of the whole batch, in `values`

    @classmethod
    def of(cls, pool: Pool, earlier: np.ndarray) -> "EarlierView":
        """With no drift. Features that time alone takes to new values get no gain, unless a sketch has mixed them."""
        values = pool.compact
        is_indicator = np.ones(values.shape[1], bool)
        gains = np.ones(values.shape[1], np.float32)
        if pool.compact is pool.robust:
            values = pool.matrix
            is_indicator = pool.is_indicator
            in_order = pool.frame.slice(pool.batch.start, min(pool.n_rows, SHIFT_POINTS))
            is_passing = passing_features(pool.encoder, in_order)
            gains[is_passing & ~is_passing.all()] = 0
        centers = np.zeros_like(gains)
        scales = np.ones_like(gains)
        for j in np.flatnonzero(~is_indicator):
            scale = fit_scale(values[earlier, j])
            if scale is not None and not scale.two_valued:
                centers[j] = scale.center
                scales[j] = max(scale.scale, LEAST_SCALE)
        return cls(values, is_indicator, centers, scales, gains, np.zeros_like(gains))

    def earlier(self, points: np.ndarray) -> np.ndarray:
        return self._stretched(self.values[points])

    def later(self, points: np.ndarray) -> np.ndarray:
        return self._stretched(self.values[points] - self.drift)

    def _stretched(self, values: np.ndarray) -> np.ndarray:
        return robust_view((values - self.centers) / self.scales, self.is_indicator) * self.gains


class Newness(NamedTuple):
    """Arrays over the candidates, which are `points` of the batch."""

    points: np.ndarray
    scores: np.ndarray  # the log of a rate, up to a constant
    surges: np.ndarray  # the density ratio's excess over its median, in units of that of its ninth decile
    is_flooded: np.ndarray  # whether its whole surroundings are far more common than before
    rows: np.ndarray  # in `view`
    sq_dist: np.ndarray  # to the nearest earlier row
    view: EarlierView


def newness(pool: Pool, labeled: np.ndarray, classes: np.ndarray, seed: int) -> Newness:
    """`labeled` are the points of the earlier labels, and `classes` their codes. There may be none."""
    kept = latest_of_each_class(classes, MOST_LABELS)
    labeled = labeled[kept]
    classes = classes[kept]
    earlier = np.union1d(thinned(pool.earlier_sample[0], MOST_SAMPLED), labeled)
    sample = thinned(pool.sample[0], MOST_SAMPLED)
    plain = _with_drift(EarlierView.of(pool, earlier), earlier, thinned(sample, SHIFT_POINTS))
    is_prose = any(not isinstance(column, Message) for column in pool.text_columns)
    forest = None
    view = plain
    if not is_prose and len(np.unique(classes)) > 1:
        forest, view = _learn(pool, plain, earlier, labeled=labeled, classes=classes, seed=seed)
    landmarks = [view.earlier(earlier), view.later(sample), view.earlier(labeled)]
    points = np.union1d(sample, _farthest(pool, view, landmarks, len(sample)))

    rows = view.later(points)
    nearest, sq_dist = nearest_neighbors(view.earlier(earlier), min(N_COMPARED, len(earlier)), rows)
    ratios = _density_ratios(rows, sq_dist)
    signals = {"distance": sq_dist[:, 0], "density_ratio": ratios[0]}
    if is_prose:
        signals = {"prose_distance": sq_dist.mean(axis=1)}
    if forest is not None:
        votes = forest_votes(forest, plain.later(points), classes.max() + 1) / N_TREES
        earlier_votes = forest_votes(forest, plain.earlier(earlier), classes.max() + 1) / N_TREES
        signals |= _vote_signals(votes, earlier_votes, nearest)
    is_flooded = _is_flooded(rows, view.earlier(earlier), view.later(sample))
    is_sampled = np.isin(points, sample)
    if np.mean(is_flooded[is_sampled]) > MOST_FLOODED:
        is_flooded[:] = False
    scores = np.sum([WEIGHTS[name] * top_rank(values, ~is_flooded) for name, values in signals.items()], axis=0)
    middle, high = np.quantile(ratios[:, is_sampled & ~is_flooded], [0.5, 0.9], axis=1, keepdims=True)
    surges = ((ratios - middle) / (high - middle + TINY)).max(axis=0)
    return Newness(points, scores, surges, is_flooded, rows, sq_dist[:, 0], view)


def _with_drift(view: EarlierView, earlier: np.ndarray, later: np.ndarray) -> EarlierView:
    """The drift is the shift of the medians, if the rows have moved with them; not if one class has only grown."""
    moved = view._replace(drift=np.median(view.values[later], axis=0) - np.median(view.values[earlier], axis=0))
    known = view.earlier(earlier)
    as_they_are, moved_back = (np.median(sq_dist_to_nearest(each.later(later), known)) for each in (view, moved))
    return moved if moved_back < CLEAR_FIT**2 * as_they_are else view


def _learn(
    pool: Pool, view: EarlierView, earlier: np.ndarray, *, labeled: np.ndarray, classes: np.ndarray, seed: int
) -> tuple[Trees, EarlierView]:
    """A forest on the rows of this view, and the view stretched where the trees found the classes to differ."""
    known = view.earlier(earlier)
    examples = view.earlier(labeled)
    blocks = block_numbers(pool.features) if pool.compact is pool.robust else np.arange(known.shape[1])
    forest, _ = grow_trees(
        examples,
        classes,
        weights=np.ones(len(classes)),
        rates=np.full(len(classes), BAG_SHARE),
        groups=np.arange(len(classes)),
        directions=oblique_directions(known, blocks),
        n_trees=N_TREES,
        seed=seed,
    )
    importance = feature_credit(forest, examples, classes).clip(0).mean(axis=0)
    return forest, view._replace(gains=block_means(feature_gains(known, importance, view.gains == 0), blocks))


def _farthest(pool: Pool, view: EarlierView, landmarks: list[np.ndarray], n_points: int) -> np.ndarray:
    """The batch's points that are farthest from some of these rows, among which a sample would miss a small class.

    The batch's own sample is among the landmarks, or else a new class of many rows would fill the list.
    """
    points = np.flatnonzero(pool.counts)
    if len(points) <= 2 * n_points:
        return points
    n_each = max(FEWEST_LANDMARKS, LANDMARK_CELLS // (len(view.gains) * len(landmarks)))
    centers = np.vstack([thinned(rows, n_each) for rows in landmarks if len(rows)])
    blocks = np.array_split(points, range(BLOCK_POINTS, len(points), BLOCK_POINTS))
    sq_dist = np.concatenate([sq_dist_to_nearest(view.later(block), centers) for block in blocks])
    return points[np.argpartition(-sq_dist, n_points)[:n_points]]


def _is_flooded(rows: np.ndarray, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Whether nearly all of each row's many neighbours are later ones, in two samples of one size."""
    size = min(len(earlier), len(later), FLOOD_SAMPLE)
    if size < 2 * N_AROUND:
        return np.zeros(len(rows), bool)
    both = np.vstack([each[np.linspace(0, len(each) - 1, size).astype(np.intp)] for each in (earlier, later)])
    neighbors, _ = nearest_neighbors(both, N_AROUND, rows)
    return np.mean(neighbors >= size, axis=1) > FLOODED_SHARE


def _density_ratios(rows: np.ndarray, to_earlier: np.ndarray) -> np.ndarray:
    """The log of each row's radius among the earlier rows over that in the batch, summed with its neighbours'.

    There is one line for the smallest groups, and a steadier one for larger groups.
    """
    if len(rows) == 1:
        return np.zeros((2, 1))
    fellows, to_fellows = nearest_neighbors(rows, min(N_COMPARED, len(rows) - 1))
    floor = LEAST_SQ_RADIUS * (rows.var(axis=0).sum() + TINY)
    lines = []
    for n in (N_FELLOWS, N_COMPARED):
        ratios = np.log(to_earlier[:, :n] + floor).mean(axis=1) - np.log(to_fellows[:, :n] + floor).mean(axis=1)
        lines.append(ratios + ratios[fellows[:, :n]].sum(axis=1))
    return np.array(lines)


def _entropy(votes: np.ndarray) -> np.ndarray:
    return -(votes * np.log(votes, out=np.zeros_like(votes), where=votes > 0)).sum(axis=1)


def _vote_signals(votes: np.ndarray, earlier_votes: np.ndarray, nearest: np.ndarray) -> dict[str, np.ndarray]:
    usual_votes = sum(earlier_votes[column] for column in nearest.T) / nearest.shape[1]
    usual_doubt = _entropy(earlier_votes)[nearest].mean(axis=1)
    return {
        "doubt": _entropy(votes) - usual_doubt,
        "vote_shift": np.abs(np.sqrt(votes) - np.sqrt(usual_votes)).sum(axis=1),
    }
