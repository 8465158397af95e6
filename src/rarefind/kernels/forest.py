"""Grow randomised trees, and send rows down them 64 at a time.

A split sends a row high if `x[feature] + slope * x[partner] > threshold`. Splits are stored breadth first, as rows of
`links` and `planes`. A child that is not negative is a later split of the same tree; `~child` is a leaf's class.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from rarefind.kernels.simd.jit import bare_kernel, inner_kernel, kernel, summing_kernel
from rarefind.kernels.simd.lanes import WIDTH, at_most, first_lanes, intrinsic, load, pop_lane

FEATURE, PARTNER, LOW, HIGH = range(4)  # the columns of `links`
SLOPE, THRESHOLD = range(2)  # of `planes`; at LOW and HIGH it has the log of how much that side thins out the rows
SLANT_COST = 1e-4  # in nats: just enough that a split on one feature wins a tie


@inner_kernel
def _uniform(state: np.ndarray) -> float:
    """The next number in [0, 1) from a SplitMix64 stream."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return (bits >> np.uint64(11)) / 2.0**53


@inner_kernel
def _below(state: np.ndarray, limit: int) -> int:
    return int(_uniform(state) * limit)


@inner_kernel
def _x_log_x(x: float) -> float:
    return x * np.log(x) if x > 1e-9 else 0.0


@summing_kernel
def _weight_above(values: np.ndarray, weights: np.ndarray, start: int, stop: int, threshold: np.float32) -> float:
    total = np.float32(0)
    for i in range(np.uint64(start), np.uint64(stop)):
        total += weights[i] * np.float32(values[i] > threshold)
    return np.float64(total)  # type: ignore[return-value]


@inner_kernel
def _project(
    columns: np.ndarray, feature: int, partner: int, slope: np.float32, rows: np.ndarray, values: np.ndarray
) -> None:
    first, second = columns[feature], columns[partner]
    if slope == 0:
        for i in range(len(rows)):
            values[i] = first[rows[i]]
    else:
        for i in range(len(rows)):
            values[i] = first[rows[i]] + slope * second[rows[i]]


@inner_kernel
def _draw_class(state: np.ndarray, codes: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> int:
    """A class in proportion to its weight, so that votes over many trees give the shares in a mixed leaf."""
    chosen, seen = 0, 0.0
    for row in rows:
        seen += weights[row]
        if _uniform(state) * seen < weights[row]:
            chosen = codes[row]
    return chosen


@kernel
def grow_tree(
    columns: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    partners: np.ndarray,
    slopes: np.ndarray,
    n_tries: int,
    state: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Split `rows`, which are sorted by class and get reordered, until each leaf is pure or cannot be split.

    Each try draws two rows of different classes, a feature in which they differ, one of that feature's partners and
    a threshold between the two rows. The try that leaves the least entropy is kept.
    """
    n = len(rows)
    links, planes = np.empty((n, 4), np.int32), np.empty((n, 4), np.float32)
    spans, ends = np.empty((n, 2), np.int32), np.empty(n + 1, np.uint32)
    work = np.empty((3, n), np.float32)
    values, node_weights, totals = work[0], work[1], work[2]
    spare = np.empty(n, np.uint32)
    spans[0, 0], spans[0, 1], ends[0] = 0, n, 0
    node, n_nodes = 0, 1
    while node < n_nodes:
        start, stop = spans[node, 0], spans[node, 1]
        inside = rows[start:stop]
        n_present, total, running = 0, 0.0, 0.0
        for i in range(len(inside)):
            node_weights[i] = weights[inside[i]]
            running += node_weights[i]
            if i + 1 == len(inside) or codes[inside[i]] != codes[inside[i + 1]]:
                totals[n_present] = running
                n_present += 1
                ends[n_present] = i + 1
                total, running = total + running, 0.0

        best, tried = -np.inf, 0
        best_feature, best_partner, best_slope, best_threshold = 0, 0, np.float32(0), np.float32(0)
        for _ in range(4 * (n_tries + len(columns)) if n_present > 1 else 0):
            one = _below(state, n_present)
            other = (one + 1 + _below(state, n_present - 1)) % n_present
            a = ends[one] + _below(state, ends[one + 1] - ends[one])
            b = ends[other] + _below(state, ends[other + 1] - ends[other])
            feature = _below(state, len(columns))
            if columns[feature, inside[a]] == columns[feature, inside[b]]:
                continue
            choice = _below(state, partners.shape[1])
            partner, slope = partners[feature, choice], slopes[feature, choice]
            _project(columns, feature, partner, slope, inside, values)
            low, high = min(values[a], values[b]), max(values[a], values[b])
            if low == high:
                continue
            threshold = np.float32(low + (high - low) * _uniform(state))
            threshold = threshold if threshold < high else low
            gain, above = -SLANT_COST * (slope != 0), 0.0
            for present in range(n_present):
                part = _weight_above(values, node_weights, ends[present], ends[present + 1], threshold)
                gain += _x_log_x(part) + _x_log_x(totals[present] - part)
                above += part
            gain -= _x_log_x(above) + _x_log_x(total - above)
            if gain > best:
                best, best_feature, best_partner, best_slope, best_threshold = gain, feature, partner, slope, threshold
            tried += 1
            if tried == n_tries:
                break

        links[node, FEATURE], links[node, PARTNER] = best_feature, best_partner
        planes[node, SLOPE], planes[node, THRESHOLD], planes[node, LOW], planes[node, HIGH] = 0, 0, 0, 0
        if tried == 0:
            links[node, LOW] = ~_draw_class(state, codes, weights, inside)
            links[node, HIGH] = links[node, LOW]
        else:
            planes[node, SLOPE], planes[node, THRESHOLD] = best_slope, best_threshold
            _project(columns, best_feature, best_partner, best_slope, inside, values)
            n_low, n_high = 0, 0
            for i in range(len(inside)):
                spare[n_high] = inside[i]
                inside[n_low] = inside[i]
                n_high += values[i] > best_threshold
                n_low = i + 1 - n_high
            for i in range(n_high):
                inside[n_low + i] = spare[i]
            for side in range(LOW, HIGH + 1):
                first, last = (start, start + n_low) if side == LOW else (start + n_low, start + n_low + n_high)
                planes[node, side] = np.log(len(inside) / (last - first))
                if codes[rows[first]] == codes[rows[last - 1]]:
                    links[node, side] = ~codes[rows[first]]
                else:
                    links[node, side], spans[n_nodes, 0], spans[n_nodes, 1] = n_nodes, first, last
                    n_nodes += 1
        node += 1
    return links[:n_nodes], planes[:n_nodes]


@intrinsic
def _tally(typing: Any, votes: Any, tile: Any, code: Any, mask: Any) -> Any:
    """Add one to the int16 counts `votes[tile, code, lane]` for the lanes of a mask."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(votes)(context, builder, arguments[0])
        first = cgutils.get_item_pointer(context, builder, votes, array, [*arguments[1:3], ir.IntType(64)(0)])
        counts = ir.VectorType(ir.IntType(16), WIDTH)
        address = builder.bitcast(first, counts.as_pointer())
        ones = builder.zext(builder.bitcast(arguments[3], ir.VectorType(ir.IntType(1), WIDTH)), counts)
        builder.store(builder.add(builder.load(address, align=1), ones), address, align=1)
        return context.get_dummy_value()

    return types.none(votes, types.int64, types.int64, types.int64), build


@bare_kernel
def count_votes(
    tiles: np.ndarray,
    starts: np.ndarray,
    links: np.ndarray,
    planes: np.ndarray,
    voters: np.ndarray,
    masks: np.ndarray,
    queue: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add to `votes[tile, class, lane]` for the rows in `tiles[tile, feature, lane]`; at most 64 tiles.

    `voters[tree, tile]` masks the rows that a tree votes on. All rows descend together: `masks[split, tile]` are the
    lanes that reach a split, and `queue` lists the splits reached, each with a mask of tiles. Both are scratch, with
    a row for each split of the largest tree. Taking a split for many tiles in a row keeps branches predictable.
    """
    for tree in range(len(starts) - 1):
        queue[0, 0], queue[0, 1] = 0, first_lanes(len(tiles))
        head, tail = 0, 1
        for t in range(len(tiles)):
            masks[0, t] = voters[tree, t]
        while head < tail:
            node, waiting = np.uint32(queue[head, 0]), queue[head, 1]
            head += 1
            link, plane = links[starts[tree] + node], planes[starts[tree] + node]
            feature, partner, low, high = link[FEATURE], link[PARTNER], link[LOW], link[HIGH]
            slope, threshold = plane[SLOPE], plane[THRESHOLD]
            low_tiles, high_tiles = np.int64(0), np.int64(0)
            while waiting:
                at, waiting = pop_lane(waiting)
                values = load(tiles[at], feature)
                if slope != 0:
                    values = load(tiles[at], partner) * slope + values
                is_low = at_most(values, threshold)
                low_mask, high_mask = masks[node, at] & is_low, masks[node, at] & ~is_low
                if low < 0:
                    _tally(votes, at, ~low, low_mask)
                else:
                    masks[low, at] = low_mask
                    low_tiles |= np.int64(low_mask != 0) << np.int64(at)
                if high < 0:
                    _tally(votes, at, ~high, high_mask)
                else:
                    masks[high, at] = high_mask
                    high_tiles |= np.int64(high_mask != 0) << np.int64(at)
            for child, reached in ((low, low_tiles), (high, high_tiles)):
                if reached:
                    queue[tail, 0], queue[tail, 1] = child, reached
                    tail += 1


@bare_kernel
def credit_features(
    matrix: np.ndarray, codes: np.ndarray, starts: np.ndarray, links: np.ndarray, planes: np.ndarray, credit: np.ndarray
) -> None:
    """Add to `credit[row, feature]` how far each split sets the row apart, over the trees that vote for its code."""
    for tree in range(len(starts) - 1):
        tree_links, tree_planes = links[starts[tree] :], planes[starts[tree] :]
        for i in range(len(matrix)):
            row = matrix[i]
            for crediting in range(2):
                node = 0
                while node >= 0:
                    link, plane = tree_links[node], tree_planes[node]
                    side = LOW + (row[link[FEATURE]] + plane[SLOPE] * row[link[PARTNER]] > plane[THRESHOLD])
                    if crediting:
                        credit[i, link[FEATURE]] += plane[side]
                        credit[i, link[PARTNER]] += plane[side] * (plane[SLOPE] != 0) / 2
                    node = link[side]
                if ~node != codes[i]:
                    break
