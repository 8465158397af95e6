"""A kd-tree whose leaves are tiles of up to 64 points, stored feature by feature for SIMD.

This has the compiled steps, and `neighbors.kd_tree` builds a tree from them.
"""

from typing import NamedTuple

import numpy as np

from rarefind.kernels.simd.jit import bare_kernel, inner_kernel
from rarefind.kernels.simd.lanes import WIDTH

SAMPLE = 64  # rows from which a node picks the feature to split; a poor pick costs only time
PACKED = 4 * WIDTH  # nodes up to this size are cut into the fewest tiles possible, by a sort that is quadratic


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


def leaf_rows(tree: Tree, start: int, stop: int) -> np.ndarray:
    """The row numbers in a run of leaves."""
    return tree.rows[tree.spans[tree.leaves[start], 0] : tree.spans[tree.leaves[stop - 1], 1]]


@bare_kernel
def split_in_place(
    points: np.ndarray,
    rows: np.ndarray,
    max_size: int,
    cuts: np.ndarray,
    column: np.ndarray,
    spare: np.ndarray,
    moments: np.ndarray,
) -> int:
    """Cut `rows` in place until no part exceeds `max_size`. Equal points stay in their order."""
    cuts[0, 0] = 0
    cuts[0, 2] = len(rows)
    n_cuts = 1
    done = 0
    while done < n_cuts:
        start = cuts[done, 0]
        stop = cuts[done, 2]
        middle = start + _partition(points, rows[start:stop], column, spare, moments)
        cuts[done, 1] = middle
        for child_start, child_stop in ((start, middle), (middle, stop)):
            if child_stop - child_start > max_size:
                cuts[n_cuts, 0] = child_start
                cuts[n_cuts, 2] = child_stop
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
        left = 0
        right = n_left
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
    sums = moments[0]
    squares = moments[1]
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
        widest = 0
        largest = 0.0
        for j in range(len(origin)):
            scatter = squares[j] * count - sums[j] * sums[j]
            if scatter > largest:
                widest = j
                largest = scatter
        if largest > 0 or step == 1:
            return widest, origin[widest] + sums[widest] / count
        step = 1


@bare_kernel
def bound_leaves(
    points: np.ndarray,
    rows: np.ndarray,
    spans: np.ndarray,
    leaves: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Set the bounding boxes of a run of leaves."""
    for leaf in range(start, stop):
        node = leaves[leaf]
        low = lower[node]
        high = upper[node]
        for j in range(len(low)):
            low[j] = np.inf
            high[j] = -np.inf
        for i in range(spans[node, 0], spans[node, 1]):
            point = points[rows[i]]
            for j in range(len(low)):
                low[j] = point[j] if point[j] < low[j] else low[j]
                high[j] = point[j] if point[j] > high[j] else high[j]


@bare_kernel
def describe_nodes(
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
                low = lower[child, j]
                other_low = lower[child + 1, j]
                high = upper[child, j]
                other_high = upper[child + 1, j]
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
                features[child, j] = features[child + 1, j] = features[node, j]


@bare_kernel
def fill_leaves(points: np.ndarray, tree: Tree, start: int, stop: int) -> None:
    """Write the tiles of a run of leaves, with their varying features alone."""
    for leaf in range(start, stop):
        node = tree.leaves[leaf]
        tile = tree.values[tree.first_value[node] :]
        features = tree.features[node]
        position = tree.spans[node, 0]
        last = tree.spans[node, 1] - 1
        for lane in range(WIDTH):
            point = points[tree.rows[position]]
            for j in range(tree.n_varying[node]):
                tile[j, lane] = point[features[j]]
            if position < last:
                position += 1
