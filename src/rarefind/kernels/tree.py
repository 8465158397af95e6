"""A kd-tree whose leaves are tiles of up to 64 points, stored feature by feature for SIMD."""

from typing import NamedTuple

import numpy as np

from rarefind.compute.blocks import map_blocks, run_blocks
from rarefind.compute.memory import require_memory
from rarefind.kernels.simd.jit import bare_kernel, inner_kernel, read_only
from rarefind.kernels.simd.lanes import WIDTH, aligned_empty

SAMPLE = 64  # rows from which a node picks the feature to split
PACKED = 4 * WIDTH  # nodes up to this size are cut into the fewest tiles possible
SUBTREE = 2**14  # rows that one block splits all the way down
FAN_OUT = 8  # a larger part is split only this far in one block, so that an interrupt never waits long


class Tree(NamedTuple):
    """Node 0 is the root, and a node comes before its children.

    A feature that is constant within a node costs nothing below it, which makes one-hot and tied columns cheap.
    """

    rows: np.ndarray  # (n_points,) the points' row numbers, in tree order
    spans: np.ndarray  # (n_nodes, 2) each node's start and stop in `rows`
    first_child: np.ndarray  # (n_nodes,) the second child follows it; 0 for a leaf
    lower: np.ndarray  # (n_nodes, n_features) bounding boxes
    upper: np.ndarray
    features: np.ndarray  # (n_nodes, n_features) those that vary in the node, then those that vary only in its parent
    n_varying: np.ndarray  # (n_nodes,)
    leaves: np.ndarray  # (n_leaves,) nodes, in tree order
    first_value: np.ndarray  # (n_nodes,) where a leaf's tile starts in `values`
    values: np.ndarray  # (*, 64) a row for each varying feature of each leaf; spare lanes repeat the last point
    height: int


def build_tree(points: np.ndarray) -> Tree:
    """Index a finite float32 or float64 matrix with at least one row. The tree holds its own copy of the values."""
    points = read_only(points)
    n_points, n_features = points.shape
    require_memory(1.5 * points.nbytes + 32 * n_points, f"Indexing {n_points:,} rows of {n_features:,} features")
    rows, cuts = split_rows(points, WIDTH)
    spans = np.vstack([[0, n_points], cuts[:, [0, 1, 1, 2]].reshape(-1, 2)])
    keys = spans[:, 0] * (n_points + 1) + spans[:, 1]
    by_key = keys.argsort()
    parents = by_key[np.searchsorted(keys, cuts[:, 0] * (n_points + 1) + cuts[:, 2], sorter=by_key)]
    first_child = np.zeros(len(spans), np.int64)
    first_child[parents] = np.arange(1, len(spans), 2)
    leaves = by_key[first_child[by_key] == 0]

    lower, upper = np.empty((2, len(spans), n_features), points.dtype)
    block_size = max(1, 2**14 // n_features)
    run_blocks(_bound_leaves, points, rows, spans, leaves, lower, upper, n_items=len(leaves), block_size=block_size)
    features = np.empty(lower.shape, np.uint32)
    n_varying, depths = np.zeros((2, len(spans)), np.int64)
    _describe_nodes(first_child, lower, upper, features, n_varying, depths)

    first_value = np.zeros(len(spans), np.int64)
    first_value[leaves] = np.cumsum(n_varying[leaves]) - n_varying[leaves]
    values = aligned_empty((int(n_varying[leaves].sum()), WIDTH), points.dtype)
    height = int(depths.max()) + 1
    tree = Tree(rows, spans, first_child, lower, upper, features, n_varying, leaves, first_value, values, height)
    run_blocks(_fill_tiles, points, tree, n_items=len(leaves), block_size=block_size)
    return tree


def leaf_rows(tree: Tree, start: int, stop: int) -> np.ndarray:
    """The row numbers in a run of leaves."""
    return tree.rows[tree.spans[tree.leaves[start], 0] : tree.spans[tree.leaves[stop - 1], 1]]


def split_rows(points: np.ndarray, max_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Order the rows into boxes of at most `max_size`. Also return each cut's (start, middle, stop), parents first."""
    rows = np.arange(len(points), dtype=np.int32)
    cuts = [np.empty((0, 3), np.int64)]
    parts = np.array([[0, len(points)]])
    while len(parts := parts[parts[:, 1] - parts[:, 0] > max_size]):
        description = "Indexing rows" if len(points) > 16 * SUBTREE else None
        arguments = read_only(points), rows, parts, max_size
        blocks = map_blocks(
            _split_part, *arguments, n_items=len(parts), block_size=1, description=description, local=True
        )
        new_cuts = [result for _, result in blocks]
        cuts += new_cuts
        edges = [np.unique(result) for result in new_cuts]
        parts = np.vstack([np.column_stack([edge[:-1], edge[1:]]) for edge in edges])
    return rows, np.vstack(cuts)


def _split_part(
    points: np.ndarray, rows: np.ndarray, parts: np.ndarray, max_size: int, part: int, _: int
) -> np.ndarray:
    start, stop = parts[part].tolist()
    size = stop - start
    if size > SUBTREE:
        max_size = max(max_size, size // FAN_OUT)
    cuts = np.empty((size, 3), np.int64)
    scratch = np.empty(size, points.dtype), np.empty(size, np.int32), np.empty((2, points.shape[1]))
    n_cuts = _split(points, rows[start:stop], max_size, cuts, *scratch)
    return cuts[:n_cuts] + start


@bare_kernel
def _split(
    points: np.ndarray,
    rows: np.ndarray,
    max_size: int,
    cuts: np.ndarray,
    column: np.ndarray,
    spare: np.ndarray,
    moments: np.ndarray,
) -> int:
    """Cut `rows` in place until no part exceeds `max_size`. Equal points stay in their order."""
    cuts[0, 0], cuts[0, 2] = 0, len(rows)
    n_cuts, done = 1, 0
    while done < n_cuts:
        start, stop = cuts[done, 0], cuts[done, 2]
        middle = start + _partition(points, rows[start:stop], column, spare, moments)
        cuts[done, 1] = middle
        for child_start, child_stop in ((start, middle), (middle, stop)):
            if child_stop - child_start > max_size:
                cuts[n_cuts, 0], cuts[n_cuts, 2] = child_start, child_stop
                n_cuts += 1
        done += 1
    return n_cuts


@inner_kernel
def _partition(points: np.ndarray, rows: np.ndarray, column: np.ndarray, spare: np.ndarray, moments: np.ndarray) -> int:
    """Split at the mean of the widest feature, which parts one-hot values and outliers from the rest."""
    size = len(rows)
    n_tiles = (size + WIDTH - 1) // WIDTH
    half = n_tiles // 2 * WIDTH if n_tiles > 1 else size // 2
    feature, mean = _widest_feature(points, rows, (size + SAMPLE - 1) // SAMPLE, moments)
    n_left = 0
    for i in range(size):
        column[i] = points[np.uint32(rows[i]), np.uint32(feature)]
        n_left += column[i] <= mean
    wastes_a_tile = (n_left + WIDTH - 1) // WIDTH + (size - n_left + WIDTH - 1) // WIDTH > n_tiles
    if size <= PACKED and (wastes_a_tile or n_left == 0 or n_left == size):
        for i in range(size):
            rank = np.int32(0)
            for j in range(size):
                rank = np.int32(rank + ((column[j] < column[i]) | ((column[j] == column[i]) & (j < i))))
            spare[rank] = rows[i]
        n_left = half
    elif n_left == 0 or n_left == size:
        return half
    else:
        left, right = 0, n_left
        for i in range(size):
            goes_left = column[i] <= mean
            spare[np.uint32(left if goes_left else right)] = rows[i]
            left += goes_left
            right += 1 - goes_left
    for i in range(size):
        rows[i] = spare[i]
    return n_left


@inner_kernel
def _widest_feature(points: np.ndarray, rows: np.ndarray, step: int, moments: np.ndarray) -> tuple[int, float]:
    """The feature of largest variance among every `step`-th row (or all, if those are equal), and its mean."""
    origin = points[rows[0]]
    sums, squares = moments[0], moments[1]
    while True:
        for j in range(len(origin)):
            sums[j] = squares[j] = 0.0
        count = 0
        for i in range(0, len(rows), step):
            point = points[rows[i]]
            count += 1
            for j in range(len(origin)):
                offset = np.float64(point[j]) - origin[j]
                sums[j] += offset
                squares[j] += offset * offset
        widest, largest = 0, 0.0
        for j in range(len(origin)):
            scatter = squares[j] * count - sums[j] * sums[j]
            if scatter > largest:
                widest, largest = j, scatter
        if largest > 0 or step == 1:
            return widest, origin[widest] + sums[widest] / count
        step = 1


@bare_kernel
def _bound_leaves(
    points: np.ndarray,
    rows: np.ndarray,
    spans: np.ndarray,
    leaves: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for leaf in range(start, stop):
        node = leaves[leaf]
        low, high = lower[node], upper[node]
        for j in range(len(low)):
            low[j], high[j] = np.inf, -np.inf
        for i in range(spans[node, 0], spans[node, 1]):
            point = points[rows[i]]
            for j in range(len(low)):
                low[j] = point[j] if point[j] < low[j] else low[j]
                high[j] = point[j] if point[j] > high[j] else high[j]


@bare_kernel
def _describe_nodes(
    first_child: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    features: np.ndarray,
    n_varying: np.ndarray,
    depths: np.ndarray,
) -> None:
    """Join the leaves' boxes upwards, then order each node's features downwards."""
    n_nodes, n_features = lower.shape
    for node in range(n_nodes - 1, -1, -1):
        child = first_child[node]
        if child:
            for j in range(n_features):
                low, other_low = lower[child, j], lower[child + 1, j]
                high, other_high = upper[child, j], upper[child + 1, j]
                lower[node, j] = low if low < other_low else other_low
                upper[node, j] = high if high > other_high else other_high
    for j in range(n_features):
        features[0, j] = j
    for node in range(n_nodes):
        count = 0
        for j in range(n_features):
            feature = features[node, j]
            if lower[node, feature] < upper[node, feature]:
                features[node, j] = features[node, count]
                features[node, count] = feature
                count += 1
        n_varying[node] = count
        child = first_child[node]
        if child:
            depths[child] = depths[child + 1] = depths[node] + 1
            for j in range(n_features):
                features[child, j], features[child + 1, j] = features[node, j], features[node, j]


@bare_kernel
def _fill_tiles(points: np.ndarray, tree: Tree, start: int, stop: int) -> None:
    for leaf in range(start, stop):
        node = tree.leaves[leaf]
        tile, features = tree.values[tree.first_value[node] :], tree.features[node]
        position, last = tree.spans[node, 0], tree.spans[node, 1] - 1
        for lane in range(WIDTH):
            point = points[tree.rows[position]]
            for j in range(tree.n_varying[node]):
                tile[j, lane] = point[features[j]]
            position += position < last
