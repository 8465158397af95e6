"""Solve the enclosing ball's dual: maximise Σ α_i ‖x_i − c‖² for c = Σ α_i x_i, with Σ α = 1 and 0 ≤ α ≤ μ/n.

`gamma` is None for the plain ball. Otherwise distances are those of the Gaussian kernel's feature space.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform

from rarefind.compute.blocks import map_blocks
from rarefind.kernels.centers import add_gaussians, as_tiles
from rarefind.kernels.simd.jit import read_only
from rarefind.kernels.simd.lanes import WIDTH
from rarefind.kernels.smo import shift_weights

WORKING_SET, LARGEST_WORKING_SET = 256, 2048
MAX_ROUNDS = 2000
STEPS_PER_POINT = 40
BLOCK_WORK = 2**24  # rows × centres × features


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
    tiles, sums = as_tiles(centers), np.empty(len(X))
    shared = read_only(X, np.float64), tiles, np.pad(weights, (0, -len(weights) % WIDTH)).reshape(-1, WIDTH), gamma
    block_size = BLOCK_WORK // tiles.size + 1
    for rows, block in map_blocks(_sum_block, *shared, n_items=len(X), block_size=block_size, local=local):
        sums[rows] = block
    return sums


def _sum_block(
    X: np.ndarray, tiles: np.ndarray, weights: np.ndarray, gamma: float, start: int, stop: int
) -> np.ndarray:
    sums = np.empty(stop - start)
    add_gaussians(X[start:stop], tiles, weights, gamma, sums)
    return sums


def solve_ball(X: np.ndarray, mu: float, gamma: float | None, tolerance: float) -> Ball:
    """Optimise the rows that are most out of place, a few hundred at a time. No n × n array is held."""
    X = X - X.mean(axis=0, dtype=np.float64)
    sq_norms = np.einsum("ij,ij->i", X, X)
    upper = min(mu / len(X), 2.0)  # weights add up to 1, so any limit above that is no limit

    def pull(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return X @ (weights @ X[rows]) if gamma is None else gaussian_sums(X, X[rows], weights, gamma, local=True)

    alpha, n_start = np.zeros(len(X)), min(int(1 / upper) + 1, len(X))
    start = np.argpartition(-sq_norms, n_start - 1)[:n_start]
    alpha[start] = np.clip(1 - upper * np.arange(n_start), 0, upper)
    own = sq_norms if gamma is None else np.ones(len(X))
    reach = own - 2 * pull(start, alpha[start])  # the squared distance from the centre, less the centre's own norm
    n_iter, size = 0, WORKING_SET
    for _ in range(MAX_ROUNDS):
        growing, shrinking = np.flatnonzero(alpha < upper), np.flatnonzero(alpha > 0)
        outer, inner = reach[growing].max(initial=-np.inf), reach[shrinking].min()
        center_sq_norm = alpha @ (own - reach) / 2
        slack = tolerance * max(inner + center_sq_norm, 1e-3 * (alpha @ own if gamma is None else 1))
        if converged := outer - inner <= slack:
            break
        growing, shrinking = growing[reach[growing] > inner], shrinking[reach[shrinking] < outer]
        n_free = int(np.count_nonzero(alpha[shrinking] < upper))
        size = min(max(size, 3 * n_free // 2), LARGEST_WORKING_SET)
        working = np.union1d(_lowest(growing, -reach, size // 2), _lowest(shrinking, reach, size // 2))
        if n_free < size:
            working = np.union1d(working, shrinking[alpha[shrinking] < upper])
        between = pdist(X[working], "sqeuclidean")
        between = squareform(between if gamma is None else -2 * np.expm1(-gamma * between))
        weights, goal = alpha[working], float(max(slack / 2, (outer - inner) / 1000))
        n_iter += shift_weights(between, weights, reach[working], upper, goal, STEPS_PER_POINT * len(working))
        moved = weights != alpha[working]
        if not moved.any():
            break
        reach -= 2 * pull(working[moved], (weights - alpha[working])[moved])
        alpha[working] = weights
    # With no row on the boundary, every radius between the last row inside and the first outside is optimal.
    sq_radius = (max(outer + center_sq_norm, 0) + inner + center_sq_norm) / 2
    return Ball(alpha, max(float(sq_radius), 0.0), float(center_sq_norm), float(slack), n_iter, bool(converged))


def _lowest(rows: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    return rows if len(rows) <= count else rows[np.argpartition(values[rows], count)[:count]]
