"""The default's model of one class: precision-weighted ellipsoids in a learned space, and a linear trend."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rarefind.compute.blocks import map_blocks
from rarefind.ellipsoids.metric import learn_projection, sq_distances
from rarefind.kernels.active_set import solve_ellipsoid
from rarefind.kernels.closeness import Shapes, closeness, summed_closeness
from rarefind.kernels.simd.jit import read_only
from rarefind.learning.calibration import fit_logistic, platt_scaling, smoothed_targets
from rarefind.neighbors.exact import nearest_neighbors

# These values were chosen on the development tasks of benchmarks/me2_default.py.
NEIGHBORS = 64  # an ellipsoid's bound B reaches this many negatives
PULL = 8.0  # nμB: at most twice this many negatives fall inside
STIFFNESS = 0.03  # nλ/B
LEAST_SHARE = 0.05  # floors B against the median B, and R against B, for a positive in a crowd of negatives
PRIOR_HITS = 0.03  # an ellipsoid that is close to no other row has precision one half
BLEND_RIDGE = 20.0
N_FOLDS = 3
RIVALS = 2  # negatives that may outscore a lone positive

MOST_NEGATIVES, MOST_POSITIVES = 6000, 3000  # beyond these, a weighted sample stands for the rest
RANKING_CENTERS = 128
SCRATCH_CELLS = 2**17  # closeness values held at a time, which then stay in the cache
BLOCK_ROWS = 8192
LEAST_CLOSENESS = 1e-200


class Cover(NamedTuple):
    projection: np.ndarray  # (n_features, width + 1): to the learned space, and last the trend
    shapes: Shapes
    precisions: np.ndarray
    blend: np.ndarray  # the weights of log closeness and of the trend, the intercept, and the trend's upper limit


class Sample(NamedTuple):
    """Distinct points, each with the weight of its copies inside and outside the class."""

    points: np.ndarray
    positive_mass: np.ndarray
    negative_mass: np.ndarray
    own_mass: np.ndarray  # the weight of one positive copy
    groups: np.ndarray

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(*(array[rows] for array in self))


def closeness_by_chunk(cover: Cover, points: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Each chunk of the squashed points, and its closeness to every ellipsoid."""
    size = 64 * max(1, SCRATCH_CELLS // (64 * len(cover.precisions)))
    for start in range(0, len(points), size):
        rows = slice(start, start + size)
        yield rows, closeness(points[rows] @ cover.projection[:, :-1], cover.shapes)


def log_closeness(sums: np.ndarray) -> np.ndarray:
    return np.log(sums + LEAST_CLOSENESS)


def blended(blend: np.ndarray, log_close: np.ndarray, trend: np.ndarray) -> np.ndarray:
    """The log odds of the class."""
    # Without the limit, the trend would raise an alert for any row far enough out along it.
    return blend[0] * log_close + blend[1] * np.minimum(trend, blend[3]) + blend[2]


def fit_cover(whole: Sample, most_centers: int, seed: int) -> tuple[Cover, np.ndarray, np.ndarray]:
    """The cover, the points that are its centres, and for every point the logit from a cover that did not see it."""
    rng = np.random.default_rng(seed)
    folds = _deal_folds(whole, rng)
    kept, sample = _thin(whole, rng)
    centers = np.sort(rng.permutation(np.flatnonzero(sample.positive_mass > 0))[:most_centers])
    fits = map_blocks(_fit_without_fold, sample, centers, folds[kept], seed, n_items=N_FOLDS + 1, block_size=1)
    covers, intercepts = zip(*(fit for _, fit in fits), strict=True)
    evidence = np.empty((len(folds), 2))
    shared = covers, sample.groups[centers], whole.points, whole.groups, folds
    for rows, block in map_blocks(_held_out_evidence, *shared, n_items=len(folds), block_size=BLOCK_ROWS):
        evidence[rows] = block
    evidence[:, 1] += np.subtract(intercepts, intercepts[-1])[folds]  # puts every fold's trend on the final scale
    is_lone_positive = (folds == N_FOLDS) & (whole.positive_mass > 0)
    for column in evidence.T if is_lone_positive.any() else ():
        column[is_lone_positive] = np.minimum(column[is_lone_positive], _stand_in(column, whole.negative_mass))
    blend = _fit_blend(evidence[kept], sample)
    return covers[-1]._replace(blend=blend), kept[centers], blended(blend, *evidence.T)


def _stand_in(evidence: np.ndarray, negative_mass: np.ndarray) -> float:
    """Nothing can validate a lone positive, so expect its kind to score as the few closest negatives do."""
    order = np.argsort(-evidence)
    allowed = min(RIVALS, negative_mass.sum() / 100)
    return evidence[order[np.argmax(np.cumsum(negative_mass[order]) > allowed)]] + 1e-3 * evidence.std()


def _deal_folds(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """A fold for each point, the same within a group. A side's only group gets fold `N_FOLDS`: never held out."""
    has_positive = np.bincount(sample.groups, sample.positive_mass) > 0
    has_negative = np.bincount(sample.groups, sample.negative_mass) > 0
    folds, n_dealt = np.zeros(len(has_positive), np.int8), 0
    kinds = has_positive & ~has_negative, has_positive & has_negative, ~has_positive & has_negative
    for kind in kinds:  # in this order, each side's groups are dealt in one run
        folds[rng.permutation(np.flatnonzero(kind))] = np.arange(n_dealt, n_dealt + kind.sum()) % N_FOLDS
        n_dealt += kind.sum()
    for side in has_positive, has_negative:
        if side.sum() == 1:
            folds[side] = N_FOLDS
    return folds[sample.groups]


def _thin(whole: Sample, rng: np.random.Generator) -> tuple[np.ndarray, Sample]:
    """An importance sample that keeps every negative near the positives, and few of the distant ones."""
    is_positive = whole.positive_mass > 0
    positives, negatives = np.flatnonzero(is_positive), np.flatnonzero(~is_positive)
    chances = np.ones(len(is_positive))
    chances[positives] = _chances(whole.positive_mass[positives] + whole.negative_mass[positives], MOST_POSITIVES)
    if len(negatives) > MOST_NEGATIVES:
        mass = whole.negative_mass[negatives]
        chances[negatives] = _chances(mass, MOST_NEGATIVES // 2)
        pilot = _draw(whole, chances, rng)[1]
        projection = learn_projection(pilot.points, pilot.positive_mass, pilot.negative_mass, rng)[0].astype(np.float32)
        anchors = whole.points[rng.permutation(positives)[:RANKING_CENTERS]] @ projection[:, :-1]
        blocks = map_blocks(
            _remoteness, whole.points, projection, anchors, n_items=len(chances), block_size=2048, local=True
        )
        ranks = np.empty((2, len(negatives)))
        for rank, values in zip(ranks, np.hstack([block for _, block in blocks])[:, negatives], strict=True):
            rank[np.argsort(values)] = np.arange(1, len(negatives) + 1)
        chances[negatives] = _chances(mass / ranks.min(axis=0), MOST_NEGATIVES)
    return _draw(whole, chances, rng)


def _remoteness(points: np.ndarray, projection: np.ndarray, anchors: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Two rows that are low for a point like the positives: its distance from the nearest, and minus its trend."""
    projected = points[start:stop] @ projection
    return np.stack([sq_distances(anchors, projected[:, :-1]).min(axis=0), -projected[:, -1]])


def _chances(priorities: np.ndarray, count: int) -> np.ndarray:
    """Chances in proportion to the priorities, but at most 1, that add up to about `count`."""
    if len(priorities) <= count:
        return np.ones(len(priorities))
    chances = np.zeros(len(priorities))
    for _ in range(4):
        is_sure = chances >= 1
        chances = np.minimum(priorities * ((count - is_sure.sum()) / priorities[~is_sure].sum()), 1)
    return chances


def _draw(whole: Sample, chances: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Sample]:
    kept = np.flatnonzero(rng.random(len(chances)) < chances)
    sample, chances = whole.take(kept), chances[kept]
    return kept, sample._replace(
        positive_mass=sample.positive_mass / chances,
        negative_mass=sample.negative_mass / chances,
        own_mass=sample.own_mass / chances,
    )


def _fit_without_fold(
    sample: Sample, centers: np.ndarray, folds: np.ndarray, seed: int, fold: int, _: int
) -> tuple[Cover, float]:
    """Learn the space, shapes and precisions without one fold. Also returns the trend's intercept.

    Every centre gets an ellipsoid, so that a held-out row meets as many as a new row will.
    """
    is_seen = (folds != fold) | (fold == N_FOLDS)
    if not (sample.positive_mass[is_seen].any() and sample.negative_mass[is_seen].any()):
        is_seen[:] = True  # thinning left a side with nothing outside this fold
    seen = sample.take(is_seen)
    rng = np.random.default_rng([seed, fold])
    projection, intercept = learn_projection(seen.points, seen.positive_mass, seen.negative_mass, rng)
    projected = (sample.points @ projection[:, :-1]).astype(np.float32)
    is_negative = is_seen & (sample.negative_mass > 0)
    # Fewer negatives stand for them all, so that these ellipsoids have the size, and the scores, of the final ones.
    share = is_negative.sum() / np.count_nonzero(sample.negative_mass)
    n_neighbors = min(int(np.ceil(NEIGHBORS * share)), (is_negative.sum() + 1) // 2)
    shapes = _exclude(
        projected[centers], projected[is_negative], sample.negative_mass[is_negative] / share, n_neighbors
    )
    cover = Cover(projection, shapes, np.ones(len(centers)), np.empty(0))
    masses = np.column_stack([seen.positive_mass, seen.negative_mass])
    hits, misses = np.sum([close @ masses[rows] for rows, close in closeness_by_chunk(cover, seen.points)], axis=0).T
    hits = np.maximum(hits - (sample.own_mass * is_seen)[centers], 0)
    return cover._replace(precisions=(hits + PRIOR_HITS) / (hits + misses + 2 * PRIOR_HITS)), intercept


def _exclude(centers: np.ndarray, negatives: np.ndarray, mass: np.ndarray, n_neighbors: int) -> Shapes:
    """One ellipsoid a centre, from one shared neighbour search."""
    neighbors, sq_dist = nearest_neighbors(negatives, int(n_neighbors), centers)
    bounds = sq_dist[:, -1].astype(np.float64)
    bounds = np.maximum(bounds, LEAST_SHARE * np.median(bounds[bounds > 0]) if bounds.any() else 1.0)
    rows, mass = read_only(negatives, np.float64), read_only(mass)
    solutions = [
        solve_ellipsoid(center, rows, mass, candidates, bound, PULL, STIFFNESS)[:2]
        for center, candidates, bound in zip(
            read_only(centers, np.float64), neighbors.astype(np.int64), bounds, strict=True
        )
    ]
    factors, sq_radii = zip(*solutions, strict=True)
    starts = np.cumsum([0, *map(len, factors)])
    return centers, np.maximum(sq_radii, LEAST_SHARE * bounds), starts, np.concatenate(factors, dtype=np.float32)


def _held_out_evidence(
    covers: tuple[Cover, ...],
    center_groups: np.ndarray,
    points: np.ndarray,
    groups: np.ndarray,
    folds: np.ndarray,
    start: int,
    stop: int,
) -> np.ndarray:
    """Log closeness and trend, as two columns, with the ellipsoids of each point's own group left out."""
    evidence = np.empty((stop - start, 2))
    for fold, cover in enumerate(covers):
        rows = start + np.flatnonzero(folds[start:stop] == fold)
        left_out = (center_groups, groups[rows]) if np.ptp(center_groups) else None
        only_set = cover.projection[None], np.array([0, len(center_groups)])
        (sums,), (trends,) = summed_closeness(points[rows], *only_set, cover.shapes, cover.precisions, left_out)
        evidence[rows - start] = np.column_stack([log_closeness(sums), trends])
    return evidence


def _fit_blend(evidence: np.ndarray, sample: Sample) -> np.ndarray:
    """Calibrate each kind of evidence, then weigh the two: equally, unless the held-out rows show otherwise."""
    masses = np.concatenate([sample.positive_mass, sample.negative_mass])
    entries = np.flatnonzero(masses)
    mass, is_positive, evidence = masses[entries], entries < len(evidence), evidence[entries % len(evidence)]
    slopes = np.array([platt_scaling(column, is_positive, mass)[0] for column in evidence.T])
    logits, targets = evidence * slopes, smoothed_targets(is_positive, mass)
    shares = fit_logistic(logits - logits.mean(axis=0), targets, mass, ridge=BLEND_RIDGE, prior=0.5)[0].clip(0)
    slope, intercept = platt_scaling(logits @ shares, is_positive, mass)
    weights = slope * shares * slopes
    # Where validation finds no signal, as with two unlike positives, rows near an example should still rank first.
    extra = max(LEAST_SHARE - weights[0], 0)
    intercept -= extra * np.average(evidence[:, 0], weights=mass)
    return np.array([weights[0] + extra, weights[1], intercept, evidence[:, 1].max()])
