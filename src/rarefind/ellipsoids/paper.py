"""ME² as published (Metzler et al., 2017): all ellipsoids share B, μ and λ, and a row's nearest centre judges it."""

from collections.abc import Callable, Iterator
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from rarefind.compute.blocks import map_blocks
from rarefind.compute.memory import require_memory
from rarefind.ellipsoids.ellipsoid import ON_BOUNDARY, sq_lengths, warn_unconverged
from rarefind.ellipsoids.explanation import EllipsoidExplanation, split_distance
from rarefind.errors import InputError
from rarefind.kernels.active_set import solve_ellipsoid
from rarefind.kernels.centers import find_nearest, mark_within, measure_in_own_metric
from rarefind.kernels.closeness import EllipsoidSet
from rarefind.kernels.simd.jit import read_only
from rarefind.kernels.simd.lanes import WIDTH
from rarefind.kernels.tiles import as_tiles
from rarefind.learning.calibration import platt_scaling
from rarefind.neighbors.exact import nearest_neighbors

# The grid where none is given, in units that suit any table. The first of each wins a tie, and serves one positive.
NEIGHBOR_GRID = (20, 5, 80)  # B is the median squared distance from a positive to this negative
PULL_GRID = (1.0, 8.0, 100.0)  # nμB
STIFFNESS_GRID = (1.0, 10.0, 0.1, 0.01)  # nλ/B

WIDEST_SPAN = 1e60  # λ goes with the span squared, and the stability with its fourth power
TYPICAL_RANK = 64  # of an ellipsoid's factor in a wide table; it serves only to estimate the memory
SAMPLE_ROWS = 4096  # negatives for the two numbers of Platt scaling, and for the medians
BLOCK_WORK = 2**27  # rows × centres × features: some 20 ms
ANNOUNCED_WORK = 64 * BLOCK_WORK  # about a second
NO_CENTER = -1


class PaperSetting(NamedTuple):
    bound: float
    mu: float
    lam: float


class Problem(NamedTuple):
    centers: np.ndarray
    X: np.ndarray
    is_negative: np.ndarray
    grid: list[PaperSetting]


class _Solution(NamedTuple):
    center: int
    setting: int  # its position in the grid
    factor: np.ndarray
    sq_radius: float
    converged: bool


class PaperModel(NamedTuple):
    setting: PaperSetting
    example_rows: np.ndarray
    ellipsoids: EllipsoidSet
    tiles: np.ndarray  # the centres, packed for the search
    median: np.ndarray
    slope: float  # from margins to log odds
    intercept: float


def parameter_grid(
    X: np.ndarray,
    is_positive: np.ndarray,
    bounds: list[float] | None,
    mus: list[float] | None,
    lams: list[float] | None,
) -> list[PaperSetting]:
    """Every combination of the values given, with values that suit the table in place of each `None`."""
    n_negatives = int(np.count_nonzero(~is_positive))
    grid = []
    for bound in dict.fromkeys(bounds or _default_bounds(X, is_positive)):
        own_mus = mus or [pull / (n_negatives * bound) for pull in PULL_GRID]
        own_lams = lams or [stiffness * bound / n_negatives for stiffness in STIFFNESS_GRID]
        grid += [PaperSetting(bound, mu, lam) for mu, lam in product(own_mus, own_lams)]
    return grid


def _default_bounds(X: np.ndarray, is_positive: np.ndarray) -> list[float]:
    half_spans = X.max(axis=0) / 2 - X.min(axis=0) / 2  # halved, so that no difference overflows
    span = 2 * float(half_spans.max()) or 1.0
    if not 1 / WIDEST_SPAN < span < WIDEST_SPAN:
        raise InputError(f"the values span {span:g}, which is too extreme to square twice; scale the columns first")
    origin = X[0].astype(np.float64)
    scaled = ((X - origin) / span).astype(np.float32)  # the search is in float32, whatever the table's units
    negatives = scaled[~is_positive]
    _, sq_dist = nearest_neighbors(negatives, min(max(NEIGHBOR_GRID), len(negatives)), scaled[is_positive])
    bounds = []
    for k in NEIGHBOR_GRID:
        to_kth = sq_dist[:, min(k, len(negatives)) - 1]
        if to_kth.any():
            bounds.append(float(np.median(to_kth[to_kth > 0])) * span**2)
    return bounds or [span**2]


def fit_paper(X: np.ndarray, is_positive: np.ndarray, grid: list[PaperSetting], n_folds: int, seed: int) -> PaperModel:
    """One ellipsoid for each positive, at the setting with the best cross-validated F1."""
    rng = np.random.default_rng(seed)
    X = read_only(X, np.float64)
    positives = np.flatnonzero(is_positive)
    negatives = np.flatnonzero(~is_positive)
    n_factor_rows = len(positives) * min(len(negatives), X.shape[1], TYPICAL_RANK)
    require_memory(16 * n_factor_rows * X.shape[1], f"Fitting {len(positives):,} ellipsoids in {X.shape[1]:,} columns")

    n_folds = min(n_folds, len(positives), len(negatives))
    setting = grid[0]
    if len(grid) > 1 and n_folds > 1:
        setting = grid[_cross_validated_f1(X, is_positive, grid, n_folds, rng).argmax()]
    ellipsoids = _solve_all(Problem(X[positives], X, ~is_positive, [setting]))
    tiles = as_tiles(ellipsoids.centers, np.float64)

    # Probabilities come from the positives, each without its own ellipsoid, and a sample of the negatives.
    sample = rng.choice(negatives, min(len(negatives), SAMPLE_ROWS), replace=False)
    rows = np.concatenate([positives, sample])
    own = np.concatenate([np.arange(len(positives)), np.full(len(sample), NO_CENTER)])
    nearest = nearest_centers(X[rows], tiles, len(positives), barred=own)
    margins = _margins(X[rows], nearest, ellipsoids, setting)
    weights = np.where(is_positive[rows], 1, len(negatives) / len(sample))
    slope, intercept = platt_scaling(margins, is_positive[rows], weights)
    return PaperModel(
        setting=setting,
        example_rows=positives,
        ellipsoids=ellipsoids,
        tiles=tiles,
        median=np.median(X[sample], axis=0),
        slope=slope,
        intercept=intercept,
    )


def _solve_all(problem: Problem) -> EllipsoidSet:
    solutions = list(chain.from_iterable(_over_tiles(_solve_tile, problem)))
    unconverged = [solution for solution in solutions if not solution.converged]
    if unconverged:
        warn_unconverged(len(unconverged))
    factors = [solution.factor for solution in solutions]
    return EllipsoidSet(
        centers=problem.centers,
        sq_radii=np.array([solution.sq_radius for solution in solutions]),
        factor_starts=np.cumsum([0, *map(len, factors)]),
        factors=np.concatenate(factors),
    )


def _cross_validated_f1(
    X: np.ndarray, is_positive: np.ndarray, grid: list[PaperSetting], n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    folds = np.empty(len(X), np.int64)
    for side in is_positive, ~is_positive:
        folds[side] = rng.permutation(side.sum()) % n_folds
    largest_bound = max(setting.bound for setting in grid)
    counts = np.zeros((len(grid), 2))
    for fold in range(n_folds):
        is_held = folds == fold
        centers = X[is_positive & ~is_held]
        rows = X[is_held]
        truth = is_positive[is_held]
        nearest = nearest_centers(rows, as_tiles(centers, np.float64), len(centers))
        # A row farther from its centre than the largest bound is outside at every setting.
        in_reach = ((rows - centers[nearest]) ** 2).sum(axis=1) < largest_bound
        used, nearest = np.unique(nearest[in_reach], return_inverse=True)
        problem = Problem(centers[used], X, ~is_positive & ~is_held, grid)
        counts += sum(_over_tiles(_count_alerts, problem, rows[in_reach], nearest, truth[in_reach]))
    false_alerts, true_alerts = counts.T
    return 2 * true_alerts / (false_alerts + true_alerts + is_positive.sum())


def _over_tiles(function: Callable[..., Any], problem: Problem, *more: np.ndarray) -> list[Any]:
    work = len(problem.centers) * problem.X.size * len(problem.grid)
    description = "Fitting ellipsoids" if work > ANNOUNCED_WORK else None
    blocks = map_blocks(
        function, problem, *more, n_items=len(problem.centers), block_size=WIDTH, description=description
    )
    return [result for _, result in blocks]


def _solutions(problem: Problem, start: int, stop: int) -> Iterator[_Solution]:
    """The ellipsoids of one tile of centres, at every setting. All share one search for the negatives in reach."""
    centers = read_only(problem.centers)
    X = read_only(problem.X)
    [tile] = as_tiles(centers[start:stop], np.float64)
    masks = np.empty(len(X), np.int64)
    mark_within(X, tile, max(setting.bound for setting in problem.grid), masks)
    near = np.flatnonzero((masks != 0) & problem.is_negative)
    masks = masks[near]
    weights = read_only(np.ones(len(X)))
    n_negatives = np.count_nonzero(problem.is_negative)
    for lane, j in enumerate(range(start, stop)):
        in_reach = near[(masks >> lane) & 1 == 1]
        within: dict[float, np.ndarray] = {}  # for each bound, the rows that its first solution found to matter
        for index, (bound, mu, lam) in enumerate(problem.grid):
            pull = n_negatives * mu * bound
            stiffness = n_negatives * lam / bound
            factor, sq_radius, within[bound], _, _, converged = solve_ellipsoid(
                centers[j], X, weights, within.get(bound, in_reach), bound, pull, stiffness
            )
            yield _Solution(j, index, factor, sq_radius, converged)


def _solve_tile(problem: Problem, start: int, stop: int) -> list[_Solution]:
    return list(_solutions(problem, start, stop))


def _count_alerts(
    problem: Problem, rows: np.ndarray, nearest: np.ndarray, truth: np.ndarray, start: int, stop: int
) -> np.ndarray:
    """For each setting, the false and the true alerts among the rows whose nearest centre is in this tile."""
    counts = np.zeros((len(problem.grid), 2))
    for solution in _solutions(problem, start, stop):
        if solution.setting == 0:  # a new centre
            is_near = nearest == solution.center
            offsets = rows[is_near] - problem.centers[solution.center]
            labels = truth[is_near]
        rounding = ON_BOUNDARY * problem.grid[solution.setting].bound
        is_inside = sq_lengths(offsets, solution.factor) < solution.sq_radius - rounding
        counts[solution.setting] += np.bincount(labels[is_inside], minlength=2)
    return counts


def nearest_centers(X: np.ndarray, tiles: np.ndarray, n_centers: int, barred: np.ndarray | None = None) -> np.ndarray:
    """The Euclidean-nearest centre to each row, leaving out the row's `barred` one unless there is no other."""
    if barred is None:
        barred = np.full(len(X), NO_CENTER)
    shared = read_only(X, np.float64), read_only(tiles), n_centers, barred
    nearest = np.empty(len(X), np.int64)
    for rows, block in map_blocks(_nearest_block, *shared, n_items=len(X), block_size=BLOCK_WORK // tiles.size + 1):
        nearest[rows] = block
    return nearest


def _nearest_block(
    X: np.ndarray, tiles: np.ndarray, n_centers: int, barred: np.ndarray, start: int, stop: int
) -> np.ndarray:
    nearest = np.empty(stop - start, np.int64)
    find_nearest(X[start:stop], tiles, n_centers, barred[start:stop], nearest)
    return nearest


def _margins(X: np.ndarray, chosen: np.ndarray, ellipsoids: EllipsoidSet, setting: PaperSetting) -> np.ndarray:
    """(R − distance²) / (R + distance²) under each row's chosen ellipsoid: 1 at the centre, and −1 far away."""
    sq_distances = np.empty(len(X))
    measure_in_own_metric(
        read_only(X, np.float64),
        chosen,
        read_only(ellipsoids.centers),
        read_only(ellipsoids.factor_starts),
        read_only(ellipsoids.factors),
        sq_distances,
    )
    sq_radii = ellipsoids.sq_radii[chosen]
    rounding = ON_BOUNDARY * setting.bound  # so that only a row strictly inside is above 0
    return 2 * sq_radii / (sq_radii + rounding + sq_distances) - 1


def paper_margins(model: PaperModel, X: np.ndarray) -> np.ndarray:
    X = read_only(X, np.float64)
    nearest = nearest_centers(X, model.tiles, len(model.example_rows))
    return _margins(X, nearest, model.ellipsoids, model.setting)


def explain_paper(model: PaperModel, X: np.ndarray) -> EllipsoidExplanation:
    ellipsoids = model.ellipsoids
    nearest = nearest_centers(X, model.tiles, len(model.example_rows))
    sq_radii = np.maximum(ellipsoids.sq_radii, ON_BOUNDARY * model.setting.bound)
    apart = np.empty(X.shape)
    toward = np.empty(X.shape)
    for j in np.unique(nearest):
        is_near = nearest == j
        center = ellipsoids.centers[j]
        apart[is_near], toward[is_near] = split_distance(
            offsets=X[is_near] - center,
            typical=model.median - center,
            factor=ellipsoids.factor(j),
            sq_radius=sq_radii[j],
        )
    return EllipsoidExplanation(model.example_rows[nearest], apart.sum(axis=1), apart, toward)
