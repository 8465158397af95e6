"""Sum Gaussians over a tree, taking two short cuts whose errors are checked row by row.

Pruning: all the centres beyond a squared distance L ≥ 1 together add at most 2^(-L) to the sum, and √L·2^(-L) to the
gradient. Each query sets its L from what it has gathered so far, and checks it against the final result.

Rounding: a compact tile is worked in float32, as offsets from its middle, and each query adds up an estimate of what
that costs. Sums over tiles are in float64.

A query that fails either check goes again, with a larger L and in float64 throughout.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rarefind.kernels.simd.jit import bare_kernel, inner_kernel
from rarefind.kernels.simd.lanes import (
    WIDTH,
    aligned_empty,
    at_most,
    clamp,
    dot,
    exp2,
    first_lanes,
    load,
    log2_floor,
    maximum,
    minimum,
    pop_lane,
    replace_zeros,
    smallest,
    spread,
    store,
    total,
)
from rarefind.kernels.tree import Tree, leaf_rows
from rarefind.kernels.walk import BOX_SLACK, Walk, new_walk, next_leaf, start_walk, unpack_tile

PRUNING_BITS = -math.log2(5e-5)  # the bound on the relative error from pruning
SPARE_BITS = 1.0  # a partial gradient may halve as the rest arrives, without a second pass
ROUNDING = (2.0**-24 / 2.5e-5) ** 2  # float32's relative error over the one allowed for its estimated effect, squared
REMEASURE = 1.5  # the limits are set afresh whenever a sum has grown by this factor
HEADROOM = 32.0  # terms may grow to 2^32 before the sums are rescaled
# These two change only the time: beyond them float32 mostly fails its check, and the work is done twice.
COMPACT = 100.0  # float32 is tried on tiles up to this squared half-diagonal,
NEAR = 200.0  # and up to this squared distance
NEGLIGIBLE = -400.0  # exponents stop here, so that even a term's square is no slow subnormal number
NEGLIGIBLE_32 = -60.0  # the same in float32
NOISE = 2.0**-60  # a gradient this small beside the sum is rounding, and is reported as this, not as zero
FAR = 1e300  # an infinite squared distance that can be subtracted from itself

# Rows of `_Sums.state`. Running sums are in units of 2^(-SHIFT), and the last tile's in units of 2^(-TILE_NEAREST).
SUM, MEASURED_SUM, SQ_SIZE, SQ_ERROR, SHIFT, MIN_LIMIT, TILE_SUM, TILE_NEAREST = range(8)


class _Sums(NamedTuple):
    """What 64 queries have gathered."""

    origin: np.ndarray  # (n_features,) the middle of their tile, whose constant features most near tiles share
    pulls: np.ndarray  # (n_features, 64) the terms times their centres' offsets from the origin
    tile_pulls: np.ndarray  # (n_features, 64) the last tile's terms times its offsets, by varying feature
    state: np.ndarray  # (8, 64)


def sum_leaves(
    tree: Tree,
    weights: np.ndarray,
    gains: np.ndarray,
    query_tree: Tree | None,
    stretch: np.ndarray,
    gradient: bool,
    start: int,
    stop: int,
) -> np.ndarray:
    """The log of the sum, or of the gradient's length, at `stretch` times the points of some leaves.

    `weights` are in tree order, with 64 more at the end. `gains`, at most 1, scale the gradient's components.
    """
    query_tree = query_tree or tree
    n_features = len(gains)
    results = np.empty(len(leaf_rows(query_tree, start, stop)))
    sums = _Sums(
        origin=np.empty(n_features),
        pulls=aligned_empty((n_features, WIDTH), np.float64),
        tile_pulls=aligned_empty((n_features, WIDTH), np.float64),
        state=aligned_empty((8, WIDTH), np.float64),
    )
    scratch_shape = 2 * n_features + 1 + WIDTH, WIDTH  # `_sum_tile` describes the rows
    rough = aligned_empty(scratch_shape, np.float32)
    fine = aligned_empty(scratch_shape, np.float64)
    _sum(tree, weights, gains, query_tree, stretch, gradient, new_walk(tree), sums, rough, fine, results, start, stop)
    return results


@bare_kernel
def _sum(
    tree: Tree,
    weights: np.ndarray,
    gains: np.ndarray,
    query_tree: Tree,
    stretch: np.ndarray,
    gradient: bool,
    walk: Walk,
    sums: _Sums,
    scratch_32: np.ndarray,
    scratch_64: np.ndarray,
    results: np.ndarray,
    start: int,
    stop: int,
) -> None:
    state = sums.state
    n_done = 0
    for leaf in range(start, stop):
        home = query_tree.leaves[leaf]
        n_queries = query_tree.spans[home, 1] - query_tree.spans[home, 0]
        unpack_tile(query_tree, home, walk.queries)
        for j in range(len(stretch)):
            store(walk.queries, j, load(walk.queries, j) * stretch[j])
            sums.origin[j] = _middle(query_tree, home, j)
        store(state, MIN_LIMIT, spread(0.0))
        pending = first_lanes(n_queries)
        precise = not gradient
        while pending:
            for j in range(len(gains)):
                store(sums.pulls, j, spread(0.0))
            for row in (SUM, MEASURED_SUM, SQ_ERROR):
                store(state, row, spread(0.0))
            store(state, SHIFT, spread(FAR))
            top = start_walk(tree, walk, pending)
            while True:
                top = next_leaf(tree, walk, top, len(tree.rows))
                if top < 0:
                    break
                sq_extent = _sq_half_diagonal(tree, walk.nodes[top])
                # A row's own tile, at a gap of 0, holds its own term, which is large and has almost no gradient.
                suited = at_most(load(walk.gaps, top), NEAR) & ~at_most(load(walk.gaps, top), 0.0)
                rough = not precise and sq_extent <= COMPACT and walk.masks[top] & ~suited == 0
                if rough:
                    reached = _sum_tile(tree, weights, gradient, walk, top, sums, scratch_32, NEGLIGIBLE_32)
                else:
                    reached = _sum_tile(tree, weights, gradient, walk, top, sums, scratch_64, NEGLIGIBLE)
                if reached:
                    _gather(tree, walk, top, sums, sq_extent, ROUNDING if rough else 0.0)
                if ~at_most(load(state, SUM), load(state, MEASURED_SUM) * REMEASURE):
                    _measure(gains, gradient, walk.queries, sums)
                    wanted = clamp(_needed_limits(state) + SPARE_BITS, load(state, MIN_LIMIT), load(walk.limits, 0))
                    store(walk.limits, 0, wanted)
            _measure(gains, gradient, walk.queries, sums)
            needed = _needed_limits(state)
            finished = pending & at_most(needed, load(walk.limits, 0))
            finished &= at_most(load(state, SQ_ERROR), load(state, SQ_SIZE))
            store(state, MIN_LIMIT, maximum(needed + 1.0, load(state, MIN_LIMIT)))
            pending = pending & ~finished
            precise = True
            while finished:
                query, finished = pop_lane(finished)
                log_size = 0.5 * math.log(state[SQ_SIZE, query]) - math.log(2.0) * state[SHIFT, query]
                results[n_done + np.int64(query)] = log_size
        n_done += n_queries


@inner_kernel
def _sq_half_diagonal(tree: Tree, node: int) -> float:
    sq_diagonal = 0.0
    for j in range(tree.n_varying[node]):
        side = tree.upper[node, tree.features[node, j]] - tree.lower[node, tree.features[node, j]]
        sq_diagonal += side * side
    return sq_diagonal / 4


@inner_kernel
def _sum_tile(
    tree: Tree,
    weights: np.ndarray,
    gradient: bool,
    walk: Walk,
    top: int,
    sums: _Sums,
    scratch: np.ndarray,
    negligible: float,
) -> bool:
    """Sum a leaf along its varying features, in the type of `scratch`. Return whether any query reached it."""
    node = walk.nodes[top]
    waiting = walk.masks[top]
    state = sums.state
    n_varying = tree.n_varying[node]
    # The scratch rows alternate between the centres and the queries. The weights follow, and the terms come last.
    for j in range(n_varying):
        feature = tree.features[node, j]
        middle = _middle(tree, node, feature)
        store(scratch, 2 * j, load(tree.values, tree.first_value[node] + j) - middle)
        store(scratch, 2 * j + 1, load(walk.queries, feature) - middle)
        store(sums.tile_pulls, j, spread(0.0))
    first = tree.spans[node, 0]
    count = tree.spans[node, 1] - tree.spans[node, 0]
    for lane in range(WIDTH):
        weight = weights[np.uint64(first + lane)]
        scratch[np.uint64(2 * n_varying), lane] = weight if lane < count else 0.0
    store(state, TILE_SUM, spread(0.0))
    store(state, TILE_NEAREST, spread(FAR))
    # Short loops overlap one query with the next far better than one long loop does.
    terms = scratch[-WIDTH:]
    _fill_sq_distances(scratch, n_varying, waiting, terms)
    reached = 0
    while waiting:
        query, waiting = pop_lane(waiting)
        sq_dist = load(terms, query)
        nearest = smallest(sq_dist)
        fixed = walk.fixed[top, query]
        if gradient and nearest + fixed == 0:
            # A centre right under the query has no gradient, and must not set the scale for those that do.
            sq_dist = replace_zeros(sq_dist, np.inf)
            nearest = smallest(sq_dist)
            store(terms, query, sq_dist)
        within = ((nearest + fixed) * BOX_SLACK <= walk.limits[0, query]) & (nearest < np.inf)
        state[TILE_NEAREST, query] = nearest if within else FAR
        reached |= np.int64(within) << query
    waiting = reached
    while waiting:
        query, waiting = pop_lane(waiting)
        exponents = maximum(spread(scratch.dtype.type(state[TILE_NEAREST, query])) - load(terms, query), negligible)
        store(terms, query, exp2(exponents) * load(scratch, 2 * n_varying))
    waiting = reached
    while waiting:
        query, waiting = pop_lane(waiting)
        row = load(terms, query)
        state[TILE_SUM, query] = total(row)
        if gradient:
            for j in range(n_varying):
                sums.tile_pulls[j, query] = dot(load(scratch, 2 * j), row)
    return reached != 0


@inner_kernel
def _fill_sq_distances(scratch: np.ndarray, n_varying: int, waiting: int, sq_distances: np.ndarray) -> None:
    """From each waiting query to the tile's centres. Loads limit a wide tile, so three queries share each."""
    while waiting:
        query_a, waiting = pop_lane(waiting)
        query_b, waiting = pop_lane(waiting)
        query_c, waiting = pop_lane(waiting)
        a = spread(scratch.dtype.type(0))
        b = a
        c = a
        for j in range(n_varying):
            centers = load(scratch, 2 * j)
            queries = scratch[np.uint64(2 * j + 1)]
            offset = centers - queries[query_a]
            a = a + offset * offset
            offset = centers - queries[query_b]
            b = b + offset * offset
            offset = centers - queries[query_c]
            c = c + offset * offset
        store(sq_distances, query_a, a)
        store(sq_distances, query_b, b)
        store(sq_distances, query_c, c)


@inner_kernel
def _gather(tree: Tree, walk: Walk, top: int, sums: _Sums, sq_extent: float, rounding: float) -> None:
    """Add the last tile to the running sums, for all queries at once."""
    node = walk.nodes[top]
    state = sums.state
    nearest = load(state, TILE_NEAREST) + load(walk.fixed, top)
    if ~at_most(load(state, SHIFT), nearest + HEADROOM):
        shift = minimum(load(state, SHIFT), nearest)
        old = exp2(maximum(shift - load(state, SHIFT), NEGLIGIBLE))
        store(state, SHIFT, shift)
        store(state, SUM, load(state, SUM) * old)
        store(state, SQ_ERROR, load(state, SQ_ERROR) * old * old)
        store(state, MEASURED_SUM, spread(0.0))
        for j in range(len(sums.origin)):
            store(sums.pulls, j, load(sums.pulls, j) * old)
    scale = exp2(maximum(load(state, SHIFT) - nearest, NEGLIGIBLE))
    tile_sum = load(state, TILE_SUM) * scale
    store(state, SUM, load(state, SUM) + tile_sum)
    # Rounding moves a term's exponent in proportion to its squared offsets, and the term pulls by its distance.
    error = tile_sum * (load(state, TILE_NEAREST) + (sq_extent + 4.0))
    store(state, SQ_ERROR, load(state, SQ_ERROR) + error * rounding * error * (nearest + 4.0))
    for j in range(len(sums.origin)):
        feature = tree.features[node, j]
        offset = _middle(tree, node, feature) - sums.origin[feature]
        if j < tree.n_varying[node]:
            store(sums.pulls, feature, load(sums.pulls, feature) + tile_sum * offset + load(sums.tile_pulls, j) * scale)
        elif offset != 0:
            store(sums.pulls, feature, load(sums.pulls, feature) + tile_sum * offset)


@inner_kernel
def _measure(gains: np.ndarray, gradient: bool, queries: np.ndarray, sums: _Sums) -> None:
    """Work out the squared size of each result so far."""
    running = load(sums.state, SUM)
    store(sums.state, MEASURED_SUM, running)
    sq_size = running * running
    if gradient:
        sq_size = sq_size * (NOISE * NOISE)
        for j in range(len(gains)):
            pull = (load(sums.pulls, j) - (load(queries, j) - sums.origin[j]) * running) * gains[j]
            sq_size = sq_size + pull * pull
    store(sums.state, SQ_SIZE, sq_size)


@inner_kernel
def _middle(tree: Tree, node: int, feature: int) -> float:
    return (tree.lower[node, feature] + tree.upper[node, feature]) / 2


@inner_kernel
def _needed_limits(state: np.ndarray) -> Any:
    """An L for each query at which √L·2^(-L) is within the bound, relative to its result so far."""
    limits = load(state, SHIFT) - log2_floor(load(state, SQ_SIZE)) * 0.5 + PRUNING_BITS
    return limits + log2_floor(limits) * 0.5 + 0.75
