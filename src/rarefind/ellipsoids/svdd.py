"""Solve the enclosing ball's dual: maximise Σ α_i ‖x_i − c‖² for c = Σ α_i x_i, with Σ α = 1 and 0 ≤ α ≤ μ/n.

This is support vector data description (Tax and Duin, 2004), solved by decomposition (Joachims, 1999): each round
optimises a working set of the rows that are most out of place. `gamma` is None for the plain ball. Otherwise distances
are those of the Gaussian kernel's feature space.

A row's `reach` is its squared distance from the centre, less the centre's own squared norm.
"""

from typing import NamedTuple

import numpy as np

from rarefind.compute.blocks import map_blocks, run_blocks
from rarefind.kernels.gram import GROUP, add_gaussians, fill_sq_distances
from rarefind.kernels.simd.jit import read_only
from rarefind.kernels.simd.lanes import WIDTH, aligned_empty
from rarefind.kernels.smo import MOST_POINTS, shift_weights
from rarefind.kernels.tiles import as_tiles

WORKING_SET = 256  # rows at first; it grows up to `MOST_POINTS`,
GROWTH = 2  # to this many times the rows on the boundary, since each round costs a pass over the table
MAX_ROUNDS = 2000  # only a guard against a tolerance that rounding does not allow
STEPS_PER_POINT = 40  # in one round; it does not pay to finish a working set that is about to change
ROUND_GAIN = 1000  # for the same reason, a round need only narrow the violation by this factor
LEAST_SCALE = 1e-3  # of the rows' squared norms: the tolerance is relative to this where R² is even less
BLOCK_WORK = 2**26  # rows × centres × features: two milliseconds, and less would not pay for starting a thread
EXP_WORK = 12  # an exponential costs as much as this many features
CACHED_CELLS = 2**24  # kernel values, in 134 MB
CACHED_FEATURES = 32  # with fewer, a kernel value is computed about as fast as it is stored and fetched
NOT_KEPT = -1


class Ball(NamedTuple):
    alpha: np.ndarray
    sq_radius: float
    center_sq_norm: float  # with a kernel
    slack: float  # rows on the boundary lie within this of `sq_radius`
    n_iter: int
    converged: bool


def gaussian_sums(
    X: np.ndarray, centers: np.ndarray, weights: np.ndarray, gamma: float, *, local: bool = False
) -> np.ndarray:
    """Σ_j weight_j exp(−gamma ‖x − centre_j‖²) for each row."""
    tiles = as_tiles(centers, np.float64)
    tile_weights = np.pad(weights, (0, -len(weights) % WIDTH)).reshape(-1, WIDTH)
    shared = read_only(X, np.float64), tiles, tile_weights, gamma
    block_size = _block_size(tiles)
    sums = np.empty(len(X))
    for rows, block in map_blocks(_sum_block, *shared, n_items=len(X), block_size=block_size, local=local):
        sums[rows] = block
    return sums


def _block_size(tiles: np.ndarray) -> int:
    work_per_row = len(tiles) * WIDTH * (tiles.shape[1] + EXP_WORK)
    return GROUP * (BLOCK_WORK // (GROUP * work_per_row) + 1)


def _sum_block(
    X: np.ndarray, tiles: np.ndarray, weights: np.ndarray, gamma: float, start: int, stop: int
) -> np.ndarray:
    sums = np.zeros(stop - start)
    add_gaussians(X[start:stop], tiles, weights, gamma, aligned_empty((GROUP, WIDTH), np.float64), sums)
    return sums


def solve_ball(X: np.ndarray, mu: float, gamma: float | None, tolerance: float) -> Ball:
    """Optimise the rows that are most out of place, a few hundred at a time. Memory is linear in the rows."""
    centered = X - X.mean(axis=0, dtype=np.float64)
    sq_lengths = np.einsum("ij,ij->i", centered, centered)
    if gamma is None:
        X = centered
        sq_norms = sq_lengths
    else:  # the kernel takes differences itself, and a mean that one huge value has moved would round them away
        X = X.astype(np.float64, copy=False)
        sq_norms = np.ones(len(X))
    del centered
    upper = min(mu / len(X), 2.0)  # weights add up to 1, so any limit above that is no limit

    # The farthest rows start with all the weight that they may have.
    n_start = min(int(1 / upper) + 1, len(X))
    start = np.argpartition(-sq_lengths, n_start - 1)[:n_start]
    alpha = np.zeros(len(X))
    alpha[start] = np.clip(1 - upper * np.arange(n_start), 0, upper)
    products = _InnerProducts(X, gamma)
    reach = sq_norms - 2 * products.with_sum(start, alpha[start])

    n_iter = 0
    size = WORKING_SET
    for _ in range(MAX_ROUNDS):
        # At the optimum, no row that may gain weight lies farther out than one that may lose it.
        growing = np.flatnonzero(alpha < upper)
        shrinking = np.flatnonzero(alpha > 0)
        outer = reach[growing].max(initial=-np.inf)
        inner = reach[shrinking].min()
        center_sq_norm = alpha @ (sq_norms - reach) / 2
        slack = tolerance * max(inner + center_sq_norm, LEAST_SCALE * (alpha @ sq_norms))
        converged = outer - inner <= slack
        if converged:
            break

        growing = growing[reach[growing] > inner]
        shrinking = shrinking[reach[shrinking] < outer]
        free = shrinking[alpha[shrinking] < upper]
        size = min(max(size, GROWTH * len(free)), MOST_POINTS)
        working = np.union1d(_lowest(growing, -reach, size // 2), _lowest(shrinking, reach, size // 2))
        with_free = np.union1d(working, free)
        if len(with_free) <= MOST_POINTS:
            working = with_free

        # The kernel works in units of the violation, where float32 is precise enough.
        violation = outer - inner
        between = _sq_distances_among(X[working], gamma, scale=1 / violation)
        heights = (reach[working] - inner) / violation
        weights = alpha[working]
        goal = float(max(slack / (2 * violation), 1 / ROUND_GAIN))
        n_iter += shift_weights(between, weights, heights, upper, goal, STEPS_PER_POINT * len(working))
        changes = weights - alpha[working]
        moved = np.flatnonzero(changes)
        if len(moved) == 0:
            break
        reach -= 2 * products.with_sum(working[moved], changes[moved])
        alpha[working] = weights

    # With no row on the boundary, every radius between the last row inside and the first outside is optimal.
    sq_radius = (max(outer + center_sq_norm, 0) + inner + center_sq_norm) / 2
    return Ball(
        alpha=alpha,
        sq_radius=max(float(sq_radius), 0.0),
        center_sq_norm=float(center_sq_norm),
        slack=float(slack),
        n_iter=n_iter,
        converged=bool(converged),
    )


class _InnerProducts:
    """Of every row with weighted sums of rows, in the feature space.

    The same rows move in round after round, so their kernel values are kept while there is room, as in LIBSVM.
    """

    def __init__(self, X: np.ndarray, gamma: float | None) -> None:
        self.X = X
        self.gamma = gamma
        self.slots = np.full(len(X), NOT_KEPT)
        self.n_kept = 0
        self.capacity = 0
        if gamma is not None and X.shape[1] >= CACHED_FEATURES and len(X) * WORKING_SET <= CACHED_CELLS:
            self.capacity = min(len(X), CACHED_CELLS // len(X))
            self.tiles = as_tiles(X, np.float64)
            self.sq_distances = aligned_empty((self.capacity, len(self.tiles), WIDTH), np.float64)

    def with_sum(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self.gamma is None:
            return self.X @ (weights @ self.X[rows])
        new = rows[self.slots[rows] == NOT_KEPT]
        stop = self.n_kept + len(new)
        if stop > self.capacity:
            return gaussian_sums(self.X, self.X[rows], weights, self.gamma, local=True)
        _fill(self.X[new], self.tiles, self.gamma, 1.0, self.sq_distances[self.n_kept : stop])
        self.slots[new] = np.arange(self.n_kept, stop)
        self.n_kept = stop
        by_slot = np.bincount(self.slots[rows], weights, minlength=stop)
        summed = by_slot @ self.sq_distances[:stop].reshape(stop, -1)
        return weights.sum() - summed[: len(self.X)] / 2  # a squared distance is 2 − 2 · kernel


def _sq_distances_among(rows: np.ndarray, gamma: float | None, *, scale: float) -> np.ndarray:
    """In float32, with each row padded to whole tiles."""
    tiles = as_tiles(rows, np.float64)
    result = aligned_empty((len(rows), len(tiles), WIDTH), np.float32)
    _fill(rows, tiles, gamma or 0.0, scale, result)
    return result.reshape(len(rows), -1)


def _fill(rows: np.ndarray, tiles: np.ndarray, gamma: float, scale: float, result: np.ndarray) -> None:
    run_blocks(_fill_block, rows, tiles, gamma, scale, result, n_items=len(rows), block_size=_block_size(tiles))


def _fill_block(
    rows: np.ndarray, tiles: np.ndarray, gamma: float, scale: float, result: np.ndarray, start: int, stop: int
) -> None:
    scratch = aligned_empty((GROUP, WIDTH), np.float64)
    fill_sq_distances(rows[start:stop], tiles, gamma, scale, scratch, result[start:stop])


def _lowest(rows: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    if len(rows) <= count:
        return rows
    return rows[np.argpartition(values[rows], count)[:count]]
