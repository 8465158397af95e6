"""Walk a tree with 64 queries at once, each with its own limit on squared distance."""

from typing import NamedTuple

import numpy as np

from rarefind.kernels.simd.jit import inner_kernel
from rarefind.kernels.simd.lanes import WIDTH, aligned_empty, at_most, clamp, count_lanes, load, spread, store
from rarefind.kernels.tree import Tree

LARGEST = float(np.finfo(np.float32).max)
BOX_SLACK = 1 - 1e-5  # a box and its points sum their squares in different orders; rounding must not hide a point


class Walk(NamedTuple):
    """A tile of queries, and the stack of nodes that they have still to visit."""

    queries: np.ndarray  # (n_features, 64)
    limits: np.ndarray  # (1, 64) the caller lowers these as it goes
    nodes: np.ndarray  # (n_slots,)
    masks: np.ndarray  # (n_slots,) the queries that the node waits for
    fixed: np.ndarray  # (n_slots, 64) squared distance along the features that are constant in the node
    gaps: np.ndarray  # (n_slots, 64) squared distance to the node's box
    gap_factor: float  # that those are multiplied by


def new_walk(tree: Tree, tolerance: float = 0.0) -> Walk:
    """With a `tolerance` of ε, a box counts as 1 + ε times as far away as it is."""
    n_slots = 2 * tree.height + 1  # each level leaves at most two nodes waiting
    dtype = tree.values.dtype
    return Walk(
        queries=aligned_empty((tree.lower.shape[1], WIDTH), dtype),
        limits=aligned_empty((1, WIDTH), dtype),
        nodes=np.empty(n_slots, np.int64),
        masks=np.empty(n_slots, np.int64),
        fixed=aligned_empty((n_slots, WIDTH), dtype),
        gaps=aligned_empty((n_slots, WIDTH), dtype),
        gap_factor=BOX_SLACK * (1 + tolerance) ** 2,
    )


@inner_kernel
def unpack_tile(tree: Tree, node: int, queries: np.ndarray) -> None:
    """Write out every feature of a leaf's points."""
    for j in range(len(queries)):
        feature = tree.features[node, j]
        if j < tree.n_varying[node]:
            store(queries, feature, load(tree.values, tree.first_value[node] + j))
        else:
            store(queries, feature, spread(tree.lower[node, feature]))


@inner_kernel
def start_walk(tree: Tree, walk: Walk, mask: int) -> int:
    """Send the queries in `mask` to the root, with no limit. Return the height of the stack."""
    for lane in range(WIDTH):
        walk.limits[0, lane] = np.inf
        walk.fixed[0, lane] = 0
        walk.gaps[0, lane] = 0
    for j in range(tree.n_varying[0], len(walk.queries)):
        feature = tree.features[0, j]
        offset = load(walk.queries, feature) - tree.lower[0, feature]
        store(walk.fixed, 0, load(walk.fixed, 0) + offset * offset)
    walk.nodes[0] = 0
    walk.masks[0] = mask
    return 1


@inner_kernel
def next_leaf(tree: Tree, walk: Walk, top: int, enough: int) -> int:
    """Find the next leaf within any query's limit, nearer ones first.

    Return the slot that describes it, which is also the new height of the stack, or -1 at the end.
    Of a run of equal points, only the first `enough` are sure to be visited.
    """
    limits = load(walk.limits, 0)
    unlimited = ~at_most(limits, LARGEST)
    while top > 0:
        top -= 1
        node = walk.nodes[top]
        active = walk.masks[top] & at_most(load(walk.gaps, top), limits)
        if active == 0:
            continue
        left = tree.first_child[node]
        if left == 0:
            walk.masks[top] = active
            return top
        inherited = load(walk.fixed, top)
        for side in range(2):
            child = left + side
            features = tree.features[child]
            lower = tree.lower[child]
            upper = tree.upper[child]
            sq_dist = inherited
            for j in range(tree.n_varying[child], tree.n_varying[node]):
                offset = load(walk.queries, features[np.uint64(j)]) - lower[features[np.uint64(j)]]
                sq_dist = sq_dist + offset * offset
            slot = top + 1 - side
            store(walk.fixed, slot, sq_dist)
            for j in range(tree.n_varying[child]):
                values = load(walk.queries, features[j])
                offset = values - clamp(values, lower[features[j]], upper[features[j]])
                sq_dist = sq_dist + offset * offset
            store(walk.gaps, slot, sq_dist * walk.gap_factor)
            walk.nodes[slot] = child
            walk.masks[slot] = active
        if tree.n_varying[node] == 0 and tree.spans[left, 1] - tree.spans[left, 0] >= enough:
            walk.masks[top] = 0

        # The left child lies on top, and the right one below it.
        for_left = active & ~at_most(load(walk.gaps, top), load(walk.gaps, top + 1))
        for_right = active & ~at_most(load(walk.gaps, top + 1), load(walk.gaps, top))
        # The majority picks the order, but a query with no limit yet goes its own way, to start with a near leaf.
        outvoted = count_lanes(for_right) > count_lanes(for_left)
        early = active & ~(for_left & unlimited) if outvoted else for_right & unlimited
        if early:
            store(walk.fixed, top + 2, load(walk.fixed, top))
            store(walk.gaps, top + 2, load(walk.gaps, top))
            walk.nodes[top + 2] = left + 1
            walk.masks[top + 2] = early
            walk.masks[top] &= ~early
            top += 1
        top += 2
    return -1
