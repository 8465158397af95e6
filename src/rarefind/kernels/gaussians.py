"""A weighted sum of Gaussians and the length of its gradient.

Units are such that a centre of weight w at distance r adds w·2^(-r²), and the weights add up to 1.
"""

import math

import numpy as np
from scipy.spatial.distance import cdist

from rarefind.compute.blocks import map_blocks
from rarefind.kernels.gaussian_sums import NEGLIGIBLE, NOISE, sum_leaves
from rarefind.kernels.simd.lanes import WIDTH
from rarefind.kernels.tree import Tree, build_tree, leaf_rows

# Work is counted as pairs × (features + PAIR_OVERHEAD). A core does 3e10 or more a second.
PAIR_OVERHEAD = 8
SMALL_WORK = 5e6  # NumPy does this much in some 20 ms, so it is not worth loading or compiling a kernel
BLOCK_WORK = 1.5e10  # if nothing is pruned


class Mixture:
    """Gaussians at `centers` (float64), with positive `weights`. `gains` scale the gradient's components."""

    def __init__(self, centers: np.ndarray, weights: np.ndarray, gains: np.ndarray) -> None:
        self.weights, self.gains = weights / weights.sum(), gains
        self.work_per_query = len(centers) * (centers.shape[1] + PAIR_OVERHEAD)
        self.centers = centers if self._is_small(len(centers)) else build_tree(centers)

    def log_sums(self, queries: np.ndarray, *, gradient: bool) -> np.ndarray:
        """The natural log of Σ w·2^(-r²) at each query, or of ‖gains · Σ w·2^(-r²)·(query - centre)‖."""
        if not isinstance(self.centers, Tree) and self._is_small(len(queries)):
            return self._by_all_pairs(self.centers, queries, gradient)
        return self._by_tree(build_tree(queries), np.ones(len(self.gains)), gradient)

    def log_gradients_at_centers(self, stretch: np.ndarray) -> np.ndarray:
        """`log_sums` of the gradient at `centers * stretch`, which needs no second tree."""
        if isinstance(self.centers, Tree):
            return self._by_tree(None, stretch, True)
        return self._by_all_pairs(self.centers, self.centers * stretch, True)

    def _is_small(self, n_queries: int) -> bool:
        return len(self.weights) == 1 or n_queries * self.work_per_query <= SMALL_WORK

    def _by_all_pairs(self, centers: np.ndarray, queries: np.ndarray, gradient: bool) -> np.ndarray:
        sq_dist = cdist(queries, centers, "sqeuclidean")
        if gradient:
            sq_dist[sq_dist == 0] = np.inf
        shifts = sq_dist.min(axis=1, keepdims=True)
        shifts[np.isinf(shifts)] = 0
        terms = np.exp2(np.maximum(shifts - sq_dist, NEGLIGIBLE)) * self.weights
        sizes = terms.sum(axis=1)
        if gradient:
            pulls = np.einsum("qc,qcf->qf", terms, queries[:, None] - centers) * self.gains
            sizes = np.hypot(np.linalg.norm(pulls, axis=1), NOISE * self.gains.max() * sizes)
        return np.log(sizes) - math.log(2) * shifts[:, 0]

    def _by_tree(self, query_tree: Tree | None, stretch: np.ndarray, gradient: bool) -> np.ndarray:
        tree = self.centers if isinstance(self.centers, Tree) else build_tree(self.centers)
        n_leaves = len((query_tree or tree).leaves)
        results = np.empty(len((query_tree or tree).rows))
        weights = np.append(self.weights[tree.rows], np.zeros(WIDTH))
        arguments = tree, weights, self.gains / self.gains.max(), query_tree, stretch, gradient
        block_size = int(max(1, min(BLOCK_WORK // (WIDTH * self.work_per_query), n_leaves // 64)))
        description = "Scoring rows" if len(results) * self.work_per_query > BLOCK_WORK else None
        blocks = map_blocks(sum_leaves, *arguments, n_items=n_leaves, block_size=block_size, description=description)
        for block, values in blocks:
            results[leaf_rows(query_tree or tree, block.start, block.stop)] = values
        return results + (math.log(self.gains.max()) if gradient else 0)
