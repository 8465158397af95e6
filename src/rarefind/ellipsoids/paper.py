"""ME² as published: one B, μ and λ for every ellipsoid, and a row is judged by its nearest centre's."""

from collections.abc import Callable, Iterator
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from rarefind.compute.blocks import map_blocks
from rarefind.compute.memory import require_memory
from rarefind.ellipsoids.ellipsoid import ON_BOUNDARY, sq_lengths, warn_unconverged
from rarefind.ellipsoids.explanation import Explanation, split_distance
from rarefind.errors import InputError
from rarefind.kernels.active_set import solve_ellipsoid
from rarefind.kernels.centers import as_tiles, find_nearest, mark_within, measure_in_own_metric
from rarefind.kernels.simd.jit import read_only
from rarefind.kernels.simd.lanes import WIDTH
from rarefind.learning.calibration import platt_scaling
from rarefind.neighbors.exact import nearest_neighbors

# The grid where none is given, in units that suit any table. The first of each wins a tie, and serves one positive.
NEIGHBOR_GRID = (20, 5, 80)  # B is the median squared distance from a positive to this negative
PULL_GRID = (1.0, 8.0, 100.0)  # nμB
STIFFNESS_GRID = (1.0, 10.0, 0.1, 0.01)  # nλ/B
TYPICAL_RANK = 64
SAMPLE_ROWS = 4096
BLOCK_WORK = 2**27  # rows × centres × features


class Setting(NamedTuple):
    bound: float
    mu: float
    lam: float


class Problem(NamedTuple):
    centers: np.ndarray
    X: np.ndarray
    is_negative: np.ndarray
    grid: list[Setting]


class Shapes(NamedTuple):
    """Ellipsoid j has M = I + VᵀV, with V the rows of `factors` from `factor_starts[j]` to `factor_starts[j + 1]`."""

    sq_radii: np.ndarray
    factor_starts: np.ndarray
    factors: np.ndarray


class PaperModel(NamedTuple):
    setting: Setting
    example_rows: np.ndarray
    centers: np.ndarray
    tiles: np.ndarray
    shapes: Shapes
    median: np.ndarray
    slope: float  # from margins to log odds
    intercept: float


def parameter_grid(
    X: np.ndarray,
    is_positive: np.ndarray,
    bounds: list[float] | None,
    mus: list[float] | None,
    lams: list[float] | None,
) -> list[Setting]:
    """Every combination of the values given, with values that suit the table in place of each `None`."""
    n = int(np.count_nonzero(~is_positive))
    if bounds is None:
        middle = X[0].astype(np.float64)
        unit = 2 * float(np.max(X.max(axis=0) / 2 - X.min(axis=0) / 2)) or 1.0
        if not 1e-60 < unit < 1e60:
            raise InputError(f"the values span {unit:g}, which is too extreme to square twice; scale the columns first")
        scaled = ((X - middle) / unit).astype(np.float32)  # the search is in float32, whatever the table's units
        sq_dist = nearest_neighbors(scaled[~is_positive], min(max(NEIGHBOR_GRID), n), scaled[is_positive])[1]
        columns = [sq_dist[:, min(k, n) - 1] for k in NEIGHBOR_GRID]
        bounds = [float(np.median(column[column > 0])) * unit**2 for column in columns if column.any()] or [unit**2]
    return [
        Setting(bound, mu, lam)
        for bound in dict.fromkeys(bounds)
        for mu, lam in product(
            mus or [pull / (n * bound) for pull in PULL_GRID],
            lams or [stiffness * bound / n for stiffness in STIFFNESS_GRID],
        )
    ]


def fit_paper(X: np.ndarray, is_positive: np.ndarray, grid: list[Setting], n_folds: int, seed: int) -> PaperModel:
    """One ellipsoid for each positive, at the setting with the best cross-validated F1."""
    rng, X = np.random.default_rng(seed), read_only(X, np.float64)
    positives, negatives = np.flatnonzero(is_positive), np.flatnonzero(~is_positive)
    n_factor_rows = len(positives) * min(len(negatives), X.shape[1], TYPICAL_RANK)
    require_memory(16 * n_factor_rows * X.shape[1], f"Fitting {len(positives):,} ellipsoids in {X.shape[1]:,} columns")
    n_folds = min(n_folds, len(positives), len(negatives))
    setting = grid[_cross_validated_f1(X, is_positive, grid, n_folds, rng).argmax() if len(grid) > 1 < n_folds else 0]
    centers = X[positives]
    solved_tiles = _over_tiles(_solve_tile, Problem(centers, X, ~is_positive, [setting]))
    factors, sq_radii, converged = zip(*chain.from_iterable(solved_tiles), strict=True)
    if not all(converged):
        warn_unconverged(converged.count(False))
    shapes = Shapes(np.array(sq_radii), np.cumsum([0, *map(len, factors)]), np.concatenate(factors))

    # Probabilities come from the positives, each without its own ellipsoid, and a sample of the negatives.
    sample = rng.choice(negatives, min(len(negatives), SAMPLE_ROWS), replace=False)
    rows, tiles = X[np.concatenate([positives, sample])], as_tiles(centers)
    own = np.concatenate([np.arange(len(positives)), np.full(len(sample), -1)])
    margins = _margins(rows, nearest_centers(rows, tiles, len(centers), own), centers, shapes, setting)
    slope, intercept = platt_scaling(margins, own >= 0, np.where(own >= 0, 1, len(negatives) / len(sample)))
    return PaperModel(setting, positives, centers, tiles, shapes, np.median(X[sample], axis=0), slope, intercept)


def _cross_validated_f1(
    X: np.ndarray, is_positive: np.ndarray, grid: list[Setting], n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    folds = np.empty(len(X), np.int64)
    for side in is_positive, ~is_positive:
        folds[side] = rng.permutation(side.sum()) % n_folds
    counts = np.zeros((len(grid), 2))
    for fold in range(n_folds):
        is_held = folds == fold
        centers, rows, truth = X[is_positive & ~is_held], X[is_held], is_positive[is_held]
        nearest = nearest_centers(rows, as_tiles(centers), len(centers))
        # A row farther from its centre than the largest bound is outside at every setting.
        in_reach = ((rows - centers[nearest]) ** 2).sum(axis=1) < max(setting.bound for setting in grid)
        used, nearest = np.unique(nearest[in_reach], return_inverse=True)
        problem = Problem(centers[used], X, ~is_positive & ~is_held, grid)
        counts += sum(_over_tiles(_count_alerts, problem, rows[in_reach], nearest, truth[in_reach]))
    return 2 * counts[:, 1] / (counts.sum(axis=1) + is_positive.sum())


def _over_tiles(function: Callable[..., Any], problem: Problem, *more: np.ndarray) -> list[Any]:
    work = len(problem.centers) * problem.X.size * len(problem.grid)
    description = "Fitting ellipsoids" if work > 64 * BLOCK_WORK else None
    blocks = map_blocks(
        function, problem, *more, n_items=len(problem.centers), block_size=WIDTH, description=description
    )
    return [result for _, result in blocks]


def _solutions(problem: Problem, start: int, stop: int) -> Iterator[tuple[int, int, np.ndarray, float, bool]]:
    """The centre, the setting, V, R and success. All share one search for the negatives in reach."""
    centers, X, is_negative, grid = problem
    centers, X, masks = read_only(centers), read_only(X), np.empty(len(X), np.int64)
    mark_within(X, as_tiles(centers[start:stop])[0], max(setting.bound for setting in grid), masks)
    near = np.flatnonzero((masks != 0) & is_negative)
    masks, weights, n = masks[near], read_only(np.ones(len(X))), np.count_nonzero(is_negative)
    for j in range(start, stop):
        in_reach = near[masks >> (j - start) & 1 == 1]
        within: dict[float, np.ndarray] = {}
        for index, (bound, mu, lam) in enumerate(grid):
            factor, sq_radius, within[bound], _, _, converged = solve_ellipsoid(
                centers[j], X, weights, within.get(bound, in_reach), bound, n * mu * bound, n * lam / bound
            )
            yield j, index, factor, sq_radius, converged


def _solve_tile(problem: Problem, start: int, stop: int) -> list[tuple[np.ndarray, float, bool]]:
    return [solution[2:] for solution in _solutions(problem, start, stop)]


def _count_alerts(
    problem: Problem, rows: np.ndarray, nearest: np.ndarray, truth: np.ndarray, start: int, stop: int
) -> np.ndarray:
    """For each setting, the false and the true alerts among the rows whose nearest centre is in this tile."""
    counts = np.zeros((len(problem.grid), 2))
    for j, index, factor, sq_radius, _ in _solutions(problem, start, stop):
        if index == 0:
            offsets, labels = rows[nearest == j] - problem.centers[j], truth[nearest == j]
        is_inside = sq_lengths(offsets, factor) < sq_radius - ON_BOUNDARY * problem.grid[index].bound
        counts[index] += np.bincount(labels[is_inside], minlength=2)
    return counts


def nearest_centers(X: np.ndarray, tiles: np.ndarray, n_centers: int, barred: np.ndarray | None = None) -> np.ndarray:
    """The Euclidean-nearest centre to each row, leaving out the row's `barred` one unless there is no other."""
    nearest = np.empty(len(X), np.int64)
    barred = np.full(len(X), -1) if barred is None else barred
    shared = read_only(X, np.float64), read_only(tiles), n_centers, barred
    for rows, block in map_blocks(_nearest_block, *shared, n_items=len(X), block_size=BLOCK_WORK // tiles.size + 1):
        nearest[rows] = block
    return nearest


def _nearest_block(
    X: np.ndarray, tiles: np.ndarray, n_centers: int, barred: np.ndarray, start: int, stop: int
) -> np.ndarray:
    nearest = np.empty(stop - start, np.int64)
    find_nearest(X[start:stop], tiles, n_centers, barred[start:stop], nearest)
    return nearest


def _own_sq_distances(X: np.ndarray, chosen: np.ndarray, centers: np.ndarray, shapes: Shapes) -> np.ndarray:
    """Each row's squared distance from its chosen centre, under that centre's metric."""
    sq_distances = np.empty(len(X))
    arrays = read_only(X, np.float64), chosen, read_only(centers), read_only(shapes.factor_starts)
    measure_in_own_metric(*arrays, read_only(shapes.factors), sq_distances)
    return sq_distances


def _margins(X: np.ndarray, chosen: np.ndarray, centers: np.ndarray, shapes: Shapes, setting: Setting) -> np.ndarray:
    """(R − distance²) / (R + distance²): 1 at the centre, above 0 strictly inside, and −1 far away."""
    sq_radii, rounding = shapes.sq_radii[chosen], ON_BOUNDARY * setting.bound
    return 2 * sq_radii / (sq_radii + rounding + _own_sq_distances(X, chosen, centers, shapes)) - 1


def paper_margins(model: PaperModel, X: np.ndarray) -> np.ndarray:
    X = read_only(X, np.float64)
    return _margins(X, nearest_centers(X, model.tiles, len(model.centers)), model.centers, model.shapes, model.setting)


def explain_paper(model: PaperModel, X: np.ndarray) -> Explanation:
    nearest = nearest_centers(X, model.tiles, len(model.centers))
    sq_radii, starts, factors = model.shapes
    sq_radii = np.maximum(sq_radii, ON_BOUNDARY * model.setting.bound)
    apart, toward = np.empty(X.shape), np.empty(X.shape)
    for j in np.unique(nearest):
        rows, center = nearest == j, model.centers[j]
        factor = factors[starts[j] : starts[j + 1]]
        apart[rows], toward[rows] = split_distance(X[rows] - center, model.median - center, factor, sq_radii[j])
    return Explanation(model.example_rows[nearest], apart.sum(axis=1), apart, toward)
