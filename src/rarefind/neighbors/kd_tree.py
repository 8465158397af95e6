"""Build a kd-tree (Bentley, 1975) whose leaves are SIMD tiles, on all threads.

A node splits at the mean of its widest feature, not at the median: that parts one-hot values and outliers from the
rest, and a feature that becomes constant costs nothing below.
"""

import numpy as np

from rarefind.compute.blocks import map_blocks, run_blocks
from rarefind.compute.memory import require_memory
from rarefind.kernels.simd.jit import read_only
from rarefind.kernels.simd.lanes import WIDTH, aligned_empty
from rarefind.kernels.tree import Tree, bound_leaves, describe_nodes, fill_leaves, split_in_place

SUBTREE = 2**14  # rows that one block splits all the way down, in some milliseconds
FAN_OUT = 8  # a larger part is split only this far in one block, so that an interrupt never waits long
ANNOUNCED_ROWS = 16 * SUBTREE  # fewer are indexed before a progress bar could be read
BLOCK_TILE_ROWS = 2**14  # leaves × features in a block: a million values
START, MIDDLE, STOP = range(3)  # the columns of the cuts


def build_tree(points: np.ndarray) -> Tree:
    """Index a finite float32 or float64 matrix with at least one row. The tree holds its own copy of the values."""
    points = read_only(points)
    n_points, n_features = points.shape
    require_memory(1.5 * points.nbytes + 32 * n_points, f"Indexing {n_points:,} rows of {n_features:,} features")
    rows, cuts = split_rows(points, WIDTH)
    spans, first_child, leaves = _link_nodes(cuts, n_points)

    lower, upper = np.empty((2, len(spans), n_features), points.dtype)
    block_size = max(1, BLOCK_TILE_ROWS // n_features)
    run_blocks(bound_leaves, points, rows, spans, leaves, lower, upper, n_items=len(leaves), block_size=block_size)
    features = np.empty(lower.shape, np.uint32)
    n_varying, depths = np.zeros((2, len(spans)), np.int64)
    describe_nodes(first_child, lower, upper, features, n_varying, depths)

    tile_heights = n_varying[leaves]
    first_value = np.zeros(len(spans), np.int64)
    first_value[leaves] = np.cumsum(tile_heights) - tile_heights
    tree = Tree(
        rows=rows,
        spans=spans,
        first_child=first_child,
        lower=lower,
        upper=upper,
        features=features,
        n_varying=n_varying,
        leaves=leaves,
        first_value=first_value,
        values=aligned_empty((int(tile_heights.sum()), WIDTH), points.dtype),
        height=int(depths.max()) + 1,
    )
    run_blocks(fill_leaves, points, tree, n_items=len(leaves), block_size=block_size)
    return tree


def _link_nodes(cuts: np.ndarray, n_points: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The tree's `spans`, `first_child` and `leaves`. Cut i makes nodes 2i + 1 and 2i + 2."""
    halves = cuts[:, [START, MIDDLE, MIDDLE, STOP]].reshape(-1, 2)
    spans = np.vstack([[0, n_points], halves])
    # A cut splits the node that has its span. One number for each span makes that a binary search.
    node_keys = spans[:, 0] * (n_points + 1) + spans[:, 1]
    cut_keys = cuts[:, START] * (n_points + 1) + cuts[:, STOP]
    by_key = node_keys.argsort()
    parents = by_key[np.searchsorted(node_keys, cut_keys, sorter=by_key)]
    first_child = np.zeros(len(spans), np.int64)
    first_child[parents] = np.arange(1, len(spans), 2)
    leaves = by_key[first_child[by_key] == 0]
    return spans, first_child, leaves


def split_rows(points: np.ndarray, max_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Order the rows into boxes of at most `max_size`. Also return each cut's (start, middle, stop), parents first."""
    rows = np.arange(len(points), dtype=np.int32)
    cuts = [np.empty((0, 3), np.int64)]
    parts = np.array([[0, len(points)]])
    description = "Indexing rows" if len(points) > ANNOUNCED_ROWS else None
    while True:
        parts = parts[parts[:, 1] - parts[:, 0] > max_size]
        if len(parts) == 0:
            return rows, np.vstack(cuts)
        shared = read_only(points), rows, parts, max_size
        blocks = map_blocks(_split_part, *shared, n_items=len(parts), block_size=1, description=description, local=True)
        new_cuts = [result for _, result in blocks]
        cuts += new_cuts
        edges = [np.unique(result) for result in new_cuts]
        parts = np.vstack([np.column_stack([edge[:-1], edge[1:]]) for edge in edges])


def _split_part(
    points: np.ndarray, rows: np.ndarray, parts: np.ndarray, max_size: int, part: int, _: int
) -> np.ndarray:
    start, stop = parts[part].tolist()
    size = stop - start
    if size > SUBTREE:
        max_size = max(max_size, size // FAN_OUT)
    cuts = np.empty((size, 3), np.int64)
    column = np.empty(size, points.dtype)
    spare = np.empty(size, np.int32)
    moments = np.empty((2, points.shape[1]))
    n_cuts = split_in_place(points, rows[start:stop], max_size, cuts, column, spare, moments)
    return cuts[:n_cuts] + start
