"""The default's model of one class: precision-weighted ellipsoids in a learned space, and a linear trend.

Each positive gets a maximum excluding ellipsoid (Metzler et al., 2017). A row's closeness to them all, and its place
along a logistic regression, are two kinds of evidence. They are calibrated (Platt, 1999) and blended on held-out rows,
as in stacking (Wolpert, 1992).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rarefind.compute.blocks import map_blocks
from rarefind.ellipsoids.metric import learn_projection
from rarefind.ellipsoids.sampling import WeightedPoints, importance_sample
from rarefind.kernels.active_set import solve_ellipsoid
from rarefind.kernels.closeness import EllipsoidSet, closeness, summed_closeness
from rarefind.kernels.simd.jit import read_only
from rarefind.kernels.simd.lanes import WIDTH
from rarefind.learning.calibration import fit_logistic, platt_scaling, smoothed_targets
from rarefind.learning.folds import deal_folds
from rarefind.neighbors.exact import nearest_neighbors

# These values were chosen on the design tables that docs/benchmarks.md names.
NEIGHBORS = 64  # an ellipsoid's bound B reaches this many negatives
PULL = 8.0  # nμB: at most twice this many negatives fall inside
STIFFNESS = 0.03  # nλ/B
LEAST_SHARE = 0.05  # floors B against the median B, and R against B, for a positive in a crowd of negatives
LEAST_CLOSENESS_WEIGHT = 0.05  # where validation finds no signal, rows near an example should still rank first
PRIOR_HITS = 0.03  # an ellipsoid that is close to no other row has precision one half
BLEND_RIDGE = 20.0  # holds the two kinds of evidence near equal weights until many positives say otherwise
N_FOLDS = 3  # each costs a whole fit
RIVALS = 2  # negatives that may outscore a lone positive,
RIVAL_PERCENT = 1  # but no more than this share of them

NEVER_HELD_OUT = N_FOLDS  # the fold that the final fit leaves out, which is none
SCRATCH_CELLS = 2**17  # closeness values held at a time, which then stay in the cache
BLOCK_ROWS = 8192  # some milliseconds of scoring
LEAST_CLOSENESS = 1e-200  # keeps the log finite where every ellipsoid has been left out
CLOSENESS, TREND = range(2)  # the columns of the evidence


class ClassModel(NamedTuple):
    projection: np.ndarray  # (n_features, width + 1): to the learned space, and last the trend
    ellipsoids: EllipsoidSet
    precisions: np.ndarray
    blend: np.ndarray  # the weights of log closeness and of the trend, the intercept, and the trend's upper limit


class ClassFit(NamedTuple):
    model: ClassModel
    centers: np.ndarray  # the point at the centre of each ellipsoid
    held_out: np.ndarray  # each point's log odds from a model that did not see it


def closeness_by_chunk(projected: np.ndarray, ellipsoids: EllipsoidSet) -> Iterator[tuple[slice, np.ndarray]]:
    """Each chunk of the points in the learned space, and its closeness to every ellipsoid."""
    n_tiles = max(1, SCRATCH_CELLS // (WIDTH * len(ellipsoids.centers)))
    size = WIDTH * n_tiles
    for start in range(0, len(projected), size):
        rows = slice(start, start + size)
        yield rows, closeness(projected[rows], ellipsoids)


def log_closeness(sums: np.ndarray) -> np.ndarray:
    return np.log(sums + LEAST_CLOSENESS)


def blended(blend: np.ndarray, log_close: np.ndarray, trend: np.ndarray) -> np.ndarray:
    """The log odds of the class."""
    closeness_weight, trend_weight, intercept, trend_limit = blend
    # Without the limit, the trend would raise an alert for any row far enough out along it.
    return closeness_weight * log_close + trend_weight * np.minimum(trend, trend_limit) + intercept


def fit_class(whole: WeightedPoints, most_centers: int, seed: int) -> ClassFit:
    """Fit a model without each fold, and a final one on all. The held-out rows set the final one's blend."""
    rng = np.random.default_rng(seed)
    folds = _assign_folds(whole, rng)
    kept, sample = importance_sample(whole, rng)
    positives = np.flatnonzero(sample.positive_mass > 0)
    centers = np.sort(rng.permutation(positives)[:most_centers])
    fits = map_blocks(_fit_without_fold, sample, centers, folds[kept], seed, n_items=N_FOLDS + 1, block_size=1)
    models, intercepts = zip(*(fit for _, fit in fits), strict=True)

    evidence = np.empty((len(folds), 2))
    shared = models, sample.groups[centers], whole.points, whole.groups, folds
    for rows, block in map_blocks(_held_out_evidence, *shared, n_items=len(folds), block_size=BLOCK_ROWS):
        evidence[rows] = block
    shifts = np.subtract(intercepts, intercepts[NEVER_HELD_OUT])  # put every fold's trend on the final scale
    evidence[:, TREND] += shifts[folds]
    is_lone_positive = (folds == NEVER_HELD_OUT) & (whole.positive_mass > 0)
    if is_lone_positive.any():
        for column in evidence.T:
            column[is_lone_positive] = np.minimum(column[is_lone_positive], _stand_in(column, whole.negative_mass))

    blend = _fit_blend(evidence[kept], sample)
    held_out = blended(blend, evidence[:, CLOSENESS], evidence[:, TREND])
    return ClassFit(models[NEVER_HELD_OUT]._replace(blend=blend), kept[centers], held_out)


def _stand_in(evidence: np.ndarray, negative_mass: np.ndarray) -> float:
    """Nothing can validate a lone positive, so expect its kind to score as the few closest negatives do."""
    order = np.argsort(-evidence)
    allowed = min(RIVALS, RIVAL_PERCENT * negative_mass.sum() / 100)
    first_beaten = order[np.argmax(np.cumsum(negative_mass[order]) > allowed)]
    return evidence[first_beaten] + 1e-3 * evidence.std()  # just above it, and above its ties


def _assign_folds(sample: WeightedPoints, rng: np.random.Generator) -> np.ndarray:
    """A fold for each point, the same within a group. A side's only group is never held out."""
    has_positive = np.bincount(sample.groups, sample.positive_mass) > 0
    has_negative = np.bincount(sample.groups, sample.negative_mass) > 0
    # With the mixed groups in the middle, each side's groups are dealt in one run.
    strata = np.select([~has_negative, has_positive], [0, 1], default=2)
    folds = deal_folds(strata, N_FOLDS, rng)
    for side in has_positive, has_negative:
        if np.count_nonzero(side) == 1:
            folds[side] = NEVER_HELD_OUT
    return folds.astype(np.int8)[sample.groups]


def _fit_without_fold(
    sample: WeightedPoints, centers: np.ndarray, folds: np.ndarray, seed: int, fold: int, _: int
) -> tuple[ClassModel, float]:
    """Learn the space, ellipsoids and precisions without one fold. Also returns the trend's intercept.

    Every centre gets an ellipsoid, so that a held-out row meets as many as a new row will.
    """
    is_seen = (folds != fold) | (fold == NEVER_HELD_OUT)
    if not (sample.positive_mass[is_seen].any() and sample.negative_mass[is_seen].any()):
        is_seen[:] = True  # thinning left a side with nothing outside this fold
    seen = sample.take(is_seen)
    rng = np.random.default_rng([seed, fold])
    projection, intercept = learn_projection(seen.points, seen.positive_mass, seen.negative_mass, rng)
    projected = sample.points @ projection[:, :-1].astype(np.float32)

    # Fewer negatives stand for them all, so that these ellipsoids have the size, and the scores, of the final ones.
    is_negative = is_seen & (sample.negative_mass > 0)
    n_negatives = int(np.count_nonzero(is_negative))
    share = n_negatives / np.count_nonzero(sample.negative_mass)
    n_neighbors = min(int(np.ceil(NEIGHBORS * share)), (n_negatives + 1) // 2)
    mass = sample.negative_mass[is_negative] / share
    ellipsoids = _exclude(projected[centers], projected[is_negative], mass, n_neighbors)

    own_hits = np.where(is_seen, sample.own_mass, 0)[centers]
    precisions = _precisions(ellipsoids, seen._replace(points=projected[is_seen]), own_hits)
    return ClassModel(projection, ellipsoids, precisions, blend=np.empty(0)), intercept


def _exclude(centers: np.ndarray, negatives: np.ndarray, mass: np.ndarray, n_neighbors: int) -> EllipsoidSet:
    """One ellipsoid a centre, from one shared neighbour search."""
    neighbors, sq_dist = nearest_neighbors(negatives, n_neighbors, centers)
    bounds = sq_dist[:, -1].astype(np.float64)
    least_bound = LEAST_SHARE * np.median(bounds[bounds > 0]) if bounds.any() else 1.0
    bounds = np.maximum(bounds, least_bound)
    rows = read_only(negatives, np.float64)
    mass = read_only(mass)
    factors = []
    sq_radii = []
    for center, near, bound in zip(read_only(centers, np.float64), neighbors.astype(np.int64), bounds, strict=True):
        factor, sq_radius, *_ = solve_ellipsoid(center, rows, mass, near, bound, PULL, STIFFNESS)
        factors.append(factor)
        sq_radii.append(sq_radius)
    return EllipsoidSet(
        centers=centers,
        sq_radii=np.maximum(sq_radii, LEAST_SHARE * bounds),
        factor_starts=np.cumsum([0, *map(len, factors)]),
        factors=np.concatenate(factors, dtype=np.float32),
    )


def _precisions(ellipsoids: EllipsoidSet, seen: WeightedPoints, own_hits: np.ndarray) -> np.ndarray:
    """The share of positives among the rows close to each ellipsoid, not counting the one at its centre."""
    masses = np.column_stack([seen.positive_mass, seen.negative_mass])
    by_chunk = [close @ masses[rows] for rows, close in closeness_by_chunk(seen.points, ellipsoids)]
    hits, misses = np.sum(by_chunk, axis=0).T
    hits = np.maximum(hits - own_hits, 0)
    return (hits + PRIOR_HITS) / (hits + misses + 2 * PRIOR_HITS)


def _held_out_evidence(
    models: tuple[ClassModel, ...],
    center_groups: np.ndarray,
    points: np.ndarray,
    groups: np.ndarray,
    folds: np.ndarray,
    start: int,
    stop: int,
) -> np.ndarray:
    """Log closeness and trend, as two columns, with the ellipsoids of each point's own group left out."""
    evidence = np.empty((stop - start, 2))
    has_other_groups = np.ptp(center_groups) > 0
    center_starts = np.array([0, len(center_groups)])
    for fold, model in enumerate(models):
        rows = start + np.flatnonzero(folds[start:stop] == fold)
        left_out = (center_groups, groups[rows]) if has_other_groups else None
        sums, trends = summed_closeness(
            points[rows], model.projection[None], center_starts, model.ellipsoids, model.precisions, groups=left_out
        )
        evidence[rows - start, CLOSENESS] = log_closeness(sums[0])
        evidence[rows - start, TREND] = trends[0]
    return evidence


def _fit_blend(evidence: np.ndarray, sample: WeightedPoints) -> np.ndarray:
    """Calibrate each kind of evidence, then weigh the two: equally, unless the held-out rows show otherwise."""
    # A point with copies on both sides enters twice.
    masses = np.concatenate([sample.positive_mass, sample.negative_mass])
    entries = np.flatnonzero(masses)
    mass = masses[entries]
    is_positive = entries < len(evidence)
    evidence = evidence[entries % len(evidence)]

    slopes = np.array([platt_scaling(column, is_positive, mass)[0] for column in evidence.T])
    logits = evidence * slopes
    targets = smoothed_targets(is_positive, mass)
    shares, _ = fit_logistic(logits - logits.mean(axis=0), targets, mass, ridge=BLEND_RIDGE, prior=0.5)
    shares = shares.clip(0)
    slope, intercept = platt_scaling(logits @ shares, is_positive, mass)
    closeness_weight, trend_weight = slope * shares * slopes

    extra = max(LEAST_CLOSENESS_WEIGHT - closeness_weight, 0)
    intercept -= extra * np.average(evidence[:, CLOSENESS], weights=mass)  # the mean score stays as it was
    return np.array([closeness_weight + extra, trend_weight, intercept, evidence[:, TREND].max()])
