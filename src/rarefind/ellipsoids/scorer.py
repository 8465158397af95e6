"""The default ME² scorer as plain arrays: fit it, score and explain rows, and check it after loading."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rarefind.compute.blas import serial_blas
from rarefind.compute.blocks import map_blocks
from rarefind.compute.memory import require_memory
from rarefind.ellipsoids.class_model import ClassFit, ClassModel, blended, closeness_by_chunk, fit_class, log_closeness
from rarefind.ellipsoids.explanation import EllipsoidExplanation, split_distance
from rarefind.ellipsoids.metric import WIDEST_METRIC
from rarefind.ellipsoids.sampling import WeightedPoints
from rarefind.ellipsoids.squashing import BLOCK_CELLS, Squashing, fit_squashing, squash, squash_all
from rarefind.errors import InputError
from rarefind.kernels.closeness import EllipsoidSet, sq_distance_ratio, summed_closeness
from rarefind.kernels.simd.lanes import WIDTH
from rarefind.neighbors.duplicates import distinct_rows

# Scoring takes time in proportion to the ellipsoids, so a large class gives only a random sample of its rows:
MOST_CENTERS = 1024  # at most this many,
FEWEST_CENTERS = 64  # and this many however many classes share the budget
BLOCK_TILES = 64  # at most, so that a narrow table still gives every thread some blocks


class Scorer(NamedTuple):
    """The models of several classes, end to end. `width` is the size of the learned spaces.

    Model files store the arrays under these names.
    """

    median: np.ndarray  # (n_features,)
    gain: np.ndarray  # (n_features,)
    unit: np.ndarray  # (n_features,)
    projections: np.ndarray  # (n_targets, n_features, width + 1)
    blends: np.ndarray  # (n_targets, 4)
    center_starts: np.ndarray  # (n_targets + 1,) into the arrays with a row for each ellipsoid
    example_rows: np.ndarray  # (n_ellipsoids,) the training row at each centre
    examples: np.ndarray  # (n_ellipsoids, n_features) that row, squashed
    centers: np.ndarray  # (n_ellipsoids, width)
    sq_radii: np.ndarray  # (n_ellipsoids,)
    precisions: np.ndarray  # (n_ellipsoids,)
    factor_starts: np.ndarray  # (n_ellipsoids + 1,) into `factors`
    factors: np.ndarray  # (n_factor_rows, width)


class _TrainingSet(NamedTuple):
    points: np.ndarray  # the distinct rows, squashed
    groups: np.ndarray  # of each point
    inverse: np.ndarray  # each row's point
    y: np.ndarray  # of each row
    weights: np.ndarray  # of each row


def fit_scorer(
    X: np.ndarray,
    y: np.ndarray,
    targets: Sequence[int] | np.ndarray,
    *,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    center_budget: int = 2048,
    random_state: int = 0,
) -> tuple[Scorer, np.ndarray]:
    """Learn to tell each class in `targets` from all other rows.

    Parameters
    ----------
    X : finite array of shape (n_samples, n_features), in any units
    y : integer array of shape (n_samples,)
    weights : array of shape (n_samples,), optional
        Above zero; 1 is an ordinary row.
    groups : integer array of shape (n_samples,), optional
        The rows of a group are held out together. Equal rows always are.
    center_budget : int
        The most ellipsoids in all, unless that leaves a class under 64.

    Returns
    -------
    scorer : Scorer
    held_out : array of shape (n_samples, n_targets)
        Each row's log odds with its own ellipsoid left out, and from a metric learned without it. A class with one
        distinct row cannot be held out: that row scores about as its closest rivals do.
    """
    n_bytes = 8 * X.size + len(targets) * (16 * len(X) + 16 * X.shape[1] * WIDEST_METRIC)
    require_memory(n_bytes, f"Fitting ellipsoids for {len(targets):,} classes to {len(X):,} × {X.shape[1]:,} values")
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, dtype=np.float64)
    sizes = np.array([np.count_nonzero(y == target) for target in targets])
    if not len(sizes) or sizes.min() == 0 or sizes.max() == len(X) or not weights.min() > 0:
        raise InputError("each class needs a row of its own and a row of another class, with weights above zero")

    squashing = fit_squashing(X, np.random.default_rng(random_state))
    points = squash_all(squashing, X)
    first, inverse, _ = distinct_rows(points)
    if len(first) < len(X):
        points = points[first]
    if groups is None:
        point_groups = np.arange(len(first))
    else:
        _, point_groups = np.unique(groups[first], return_inverse=True)
    training = _TrainingSet(points=points, groups=point_groups, inverse=inverse, y=y, weights=weights)

    shared = training, targets, _center_limit(sizes, center_budget), random_state
    description = "Fitting ellipsoids" if len(targets) > 1 else None
    models = []
    example_rows = []
    held_out = np.empty((len(X), len(targets)))
    with serial_blas():
        fits = map_blocks(_fit_target, *shared, n_items=len(targets), block_size=1, description=description)
        for block, (fit, rows) in fits:
            models.append(fit.model)
            example_rows.append(rows)
            held_out[:, block.start] = fit.held_out[inverse]
    return _joined(squashing, models, np.concatenate(example_rows), training), held_out


def _center_limit(sizes: np.ndarray, budget: int) -> int:
    """The largest limit on each class's ellipsoids that keeps them all within the budget."""
    limits = np.arange(FEWEST_CENTERS, MOST_CENTERS + 1)
    totals = np.minimum(sizes, limits[:, None]).sum(axis=1)
    return int(limits[totals <= budget].max(initial=FEWEST_CENTERS))


def _fit_target(
    training: _TrainingSet, targets: Sequence[int], most_centers: int, seed: int, index: int, _: int
) -> tuple[ClassFit, np.ndarray]:
    """One class's fit, and for each of its ellipsoids the first row of that class at the centre."""
    inverse = training.inverse
    is_positive = training.y == targets[index]
    positive_mass = np.bincount(inverse, np.where(is_positive, training.weights, 0))
    negative_mass = np.bincount(inverse, np.where(is_positive, 0, training.weights))
    n_copies = np.bincount(inverse[is_positive], minlength=len(training.points))
    whole = WeightedPoints(
        points=training.points,
        positive_mass=positive_mass,
        negative_mass=negative_mass,
        own_mass=positive_mass / np.maximum(n_copies, 1),
        groups=training.groups,
    )
    fit = fit_class(whole, most_centers, seed)
    rows = np.flatnonzero(is_positive)
    positive_points, first_copies = np.unique(inverse[rows], return_index=True)
    return fit, rows[first_copies[np.searchsorted(positive_points, fit.centers)]]


def _joined(squashing: Squashing, models: list[ClassModel], example_rows: np.ndarray, training: _TrainingSet) -> Scorer:
    sets = [model.ellipsoids for model in models]
    ranks = np.concatenate([np.diff(ellipsoids.factor_starts) for ellipsoids in sets])
    return Scorer(
        median=squashing.median,
        gain=squashing.gain,
        unit=squashing.unit,
        projections=np.stack([model.projection for model in models]),
        blends=np.stack([model.blend for model in models]),
        center_starts=np.cumsum([0, *(len(ellipsoids.centers) for ellipsoids in sets)]),
        example_rows=example_rows,
        examples=training.points[training.inverse[example_rows]],
        centers=np.concatenate([ellipsoids.centers for ellipsoids in sets]),
        sq_radii=np.concatenate([ellipsoids.sq_radii for ellipsoids in sets]),
        precisions=np.concatenate([model.precisions for model in models]),
        factor_starts=np.append(0, ranks.cumsum()),
        factors=np.concatenate([ellipsoids.factors for ellipsoids in sets]),
    )


def _class_model(scorer: Scorer, index: int) -> ClassModel:
    start, stop = scorer.center_starts[index : index + 2]
    ellipsoids = EllipsoidSet(
        centers=scorer.centers[start:stop],
        sq_radii=scorer.sq_radii[start:stop],
        factor_starts=scorer.factor_starts[start : stop + 1],
        factors=scorer.factors,
    )
    return ClassModel(scorer.projections[index], ellipsoids, scorer.precisions[start:stop], scorer.blends[index])


def _squashed(scorer: Scorer, X: np.ndarray) -> np.ndarray:
    if X.ndim != 2 or X.shape[1] != len(scorer.median):
        raise InputError(f"the model takes rows of {len(scorer.median)} features, not an array of shape {X.shape}")
    return squash(Squashing(scorer.median, scorer.gain, scorer.unit), X)


def score_rows(scorer: Scorer, X: np.ndarray) -> np.ndarray:
    """The log odds of each target class against all others, of shape (n_rows, n_targets)."""
    n_tiles = BLOCK_CELLS // (WIDTH * len(scorer.median))
    block_size = WIDTH * max(1, min(n_tiles, BLOCK_TILES))
    logits = np.empty((len(X), len(scorer.blends)))
    for rows, block in map_blocks(_score_block, scorer, X, n_items=len(X), block_size=block_size):
        logits[rows] = block
    return logits


def _score_block(scorer: Scorer, X: np.ndarray, start: int, stop: int) -> np.ndarray:
    points = _squashed(scorer, X[start:stop])
    ellipsoids = EllipsoidSet(scorer.centers, scorer.sq_radii, scorer.factor_starts, scorer.factors)
    sums, trends = summed_closeness(points, scorer.projections, scorer.center_starts, ellipsoids, scorer.precisions)
    return blended(scorer.blends.T, log_closeness(sums).T, trends.T)


def explain_rows(scorer: Scorer, X: np.ndarray, index: int) -> EllipsoidExplanation:
    """For each row, the example of the `index`-th target that adds most to its score, and the part of each feature."""
    model = _class_model(scorer, index)
    points = _squashed(scorer, X)
    nearest = np.empty(len(X), np.int64)
    ratios = np.empty(len(X))
    for rows, close in closeness_by_chunk(points @ model.projection[:, :-1], model.ellipsoids):
        best = (close * model.precisions[:, None]).argmax(axis=0)
        nearest[rows] = best
        ratios[rows] = sq_distance_ratio(close[best, np.arange(len(best))])

    start = scorer.center_starts[index]
    apart = np.empty(X.shape)
    toward = np.empty(X.shape)
    for j in np.unique(nearest):
        is_near = nearest == j
        example = scorer.examples[start + j].astype(np.float64)
        apart[is_near], toward[is_near] = split_distance(
            offsets=points[is_near] - example,
            typical=-example,  # the row of medians is squashed to zeros
            factor=model.ellipsoids.factor(j),
            sq_radius=model.ellipsoids.sq_radii[j],
            stretch=model.projection[:, :-1],
        )
    return EllipsoidExplanation(scorer.example_rows[start + nearest], ratios, apart, toward)


def check_scorer(scorer: Scorer) -> None:
    """Raise an `InputError` unless the arrays fit together. The kernels check no bounds, so call this after loading."""
    if scorer.projections.ndim != 3 or scorer.centers.ndim != 2 or scorer.factors.ndim != 2:
        raise InputError("the model's ellipsoids are damaged: an array has the wrong number of dimensions")
    n_targets, n_features, _ = scorer.projections.shape
    n_ellipsoids, width = scorer.centers.shape
    shapes = dict.fromkeys(["median", "gain", "unit"], (n_features,)) | {
        "projections": (n_targets, n_features, width + 1),
        "blends": (n_targets, 4),
        "center_starts": (n_targets + 1,),
        "example_rows": (n_ellipsoids,),
        "examples": (n_ellipsoids, n_features),
        "centers": (n_ellipsoids, width),
        "sq_radii": (n_ellipsoids,),
        "precisions": (n_ellipsoids,),
        "factor_starts": (n_ellipsoids + 1,),
        "factors": (len(scorer.factors), width),
    }
    for name, array in scorer._asdict().items():
        kind = "i" if name.endswith(("starts", "rows")) else "f"
        is_empty = array.size == 0 and name != "factors"
        if array.shape != shapes[name] or is_empty or array.dtype.kind != kind or not np.isfinite(array).all():
            raise InputError(f"the model's ellipsoids are damaged: {name} has the wrong shape, type or values")
    centers = scorer.center_starts
    factors = scorer.factor_starts
    in_range = {
        "center_starts": centers[0] == 0 and centers[-1] == n_ellipsoids and (centers[:-1] < centers[1:]).all(),
        "factor_starts": factors[0] == 0 and factors[-1] == len(scorer.factors) and (factors[:-1] <= factors[1:]).all(),
        "example_rows": scorer.example_rows.min() >= 0,
        "sq_radii": scorer.sq_radii.min() > 0,
        "precisions": scorer.precisions.min() >= 0,
    }
    for name, is_in_range in in_range.items():
        if not is_in_range:
            raise InputError(f"the model's ellipsoids are damaged: {name} is out of range")
