"""A weighted sum of Gaussians and the length of its gradient: by all pairs if they are few, and else by a kd-tree.

Units are such that a centre of weight w at distance r adds w·2^(-r²), and the weights add up to 1.
"""

import math

import numpy as np
from scipy.spatial.distance import cdist

from rarefind.compute.blocks import map_blocks
from rarefind.kernels.gaussian_sums import NEGLIGIBLE, NOISE, sum_leaves
from rarefind.kernels.ranking import PAIR_OVERHEAD
from rarefind.kernels.simd.lanes import WIDTH
from rarefind.kernels.tree import Tree, leaf_rows
from rarefind.neighbors.kd_tree import build_tree

# Work is counted as pairs × (features + PAIR_OVERHEAD). A core does 3e10 or more a second.
SMALL_WORK = 5e6  # NumPy does this much in some 20 ms, so it is not worth loading or compiling a kernel
BLOCK_WORK = 1.5e10  # half a second if nothing is pruned
MIN_BLOCKS = 64  # pruning makes the work of a block uneven, and many blocks even it out over the threads


class Mixture:
    """Gaussians at `centers` (float64), with positive `weights`. `gains` scale the gradient's components."""

    def __init__(self, centers: np.ndarray, weights: np.ndarray, gains: np.ndarray) -> None:
        self.weights = weights / weights.sum()
        self.gains = gains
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
            return self._by_tree(None, stretch, gradient=True)
        return self._by_all_pairs(self.centers, self.centers * stretch, gradient=True)

    def _is_small(self, n_queries: int) -> bool:
        return len(self.weights) == 1 or n_queries * self.work_per_query <= SMALL_WORK

    def _by_all_pairs(self, centers: np.ndarray, queries: np.ndarray, gradient: bool) -> np.ndarray:
        sq_dist = cdist(queries, centers, "sqeuclidean")
        if gradient:
            sq_dist[sq_dist == 0] = np.inf  # a centre right under the query has no gradient
        shifts = sq_dist.min(axis=1, keepdims=True)  # without these, a distant query underflows to log(0)
        shifts[np.isinf(shifts)] = 0
        terms = np.exp2(np.maximum(shifts - sq_dist, NEGLIGIBLE)) * self.weights
        sizes = terms.sum(axis=1)
        if gradient:
            pulls = np.einsum("qc,qcf->qf", terms, queries[:, None] - centers) * self.gains
            sizes = np.hypot(np.linalg.norm(pulls, axis=1), NOISE * self.gains.max() * sizes)
        return np.log(sizes) - math.log(2) * shifts[:, 0]

    def _by_tree(self, query_tree: Tree | None, stretch: np.ndarray, gradient: bool) -> np.ndarray:
        """With no `query_tree`, the queries are the centres. Either way they are multiplied by `stretch`."""
        tree = self.centers if isinstance(self.centers, Tree) else build_tree(self.centers)
        queries = query_tree or tree
        n_leaves = len(queries.leaves)
        weights = np.append(self.weights[tree.rows], np.zeros(WIDTH))
        shared = tree, weights, self.gains / self.gains.max(), query_tree, stretch, gradient
        block_size = min(BLOCK_WORK // (WIDTH * self.work_per_query), n_leaves // MIN_BLOCKS)
        block_size = int(max(1, block_size))
        description = "Scoring rows" if len(queries.rows) * self.work_per_query > BLOCK_WORK else None
        blocks = map_blocks(sum_leaves, *shared, n_items=n_leaves, block_size=block_size, description=description)
        results = np.empty(len(queries.rows))
        for block, values in blocks:
            results[leaf_rows(queries, block.start, block.stop)] = values
        if gradient:
            results += math.log(self.gains.max())
        return results
