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
GROWTH = 3  # to this many times the rows on the boundary, since each round costs a pass over the table
MAX_ROUNDS = 2000  # only a guard against a tolerance that rounding does not allow
STEPS_PER_POINT = 40  # in one round; it does not pay to finish a working set that is about to change
ROUND_GAIN = 1000  # for the same reason, a round need only narrow the violation by this factor
LEAST_SCALE = 1e-3  # of the rows' squared norms: the tolerance is relative to this where R² is even less
BLOCK_WORK = 2**26  # rows × centres × features: two milliseconds, and less would not pay for starting a thread
EXP_WORK = 12  # an exponential costs as much as this many features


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
    """Optimise the rows that are most out of place, a few hundred at a time. No n × n array is held."""
    X = X - X.mean(axis=0, dtype=np.float64)
    sq_lengths = np.einsum("ij,ij->i", X, X)
    sq_norms = sq_lengths if gamma is None else np.ones(len(X))  # in the feature space
    upper = min(mu / len(X), 2.0)  # weights add up to 1, so any limit above that is no limit

    # The farthest rows start with all the weight that they may have.
    n_start = min(int(1 / upper) + 1, len(X))
    start = np.argpartition(-sq_lengths, n_start - 1)[:n_start]
    alpha = np.zeros(len(X))
    alpha[start] = np.clip(1 - upper * np.arange(n_start), 0, upper)
    reach = sq_norms - 2 * _inner_products(X, start, alpha[start], gamma)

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
        reach -= 2 * _inner_products(X, working[moved], changes[moved], gamma)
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


def _inner_products(X: np.ndarray, rows: np.ndarray, weights: np.ndarray, gamma: float | None) -> np.ndarray:
    """Of every row with a weighted sum of some `rows`, in the feature space."""
    if gamma is None:
        return X @ (weights @ X[rows])
    return gaussian_sums(X, X[rows], weights, gamma, local=True)


def _sq_distances_among(rows: np.ndarray, gamma: float | None, *, scale: float) -> np.ndarray:
    """In float32, with each row padded to whole tiles."""
    tiles = as_tiles(rows, np.float64)
    result = aligned_empty((len(rows), len(tiles), WIDTH), np.float32)
    shared = rows, tiles, gamma or 0.0, scale, result
    run_blocks(_fill_block, *shared, n_items=len(rows), block_size=_block_size(tiles))
    return result.reshape(len(rows), -1)


def _fill_block(
    rows: np.ndarray, tiles: np.ndarray, gamma: float, scale: float, result: np.ndarray, start: int, stop: int
) -> None:
    scratch = aligned_empty((GROUP, WIDTH), np.float64)
    fill_sq_distances(rows[start:stop], tiles, gamma, scale, scratch, result[start:stop])


def _lowest(rows: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    if len(rows) <= count:
        return rows
    return rows[np.argpartition(values[rows], count)[:count]]
