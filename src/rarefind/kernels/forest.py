"""Grow randomised trees, and send rows down them 64 at a time.

Thresholds are drawn at random, as in extremely randomised trees (Geurts, Ernst and Wehenkel, 2006). A split sends a row
high if `x[feature] + slope * x[partner] > threshold`, so it is an oblique split where the slope is not zero.

Splits are stored breadth first, as rows of `links` and `planes`. A child that is not negative is a later split of the
same tree; `~child` is a leaf's class.
"""

import numpy as np

from rarefind.kernels.simd.jit import bare_kernel, inner_kernel, kernel, summing_kernel
from rarefind.kernels.simd.lanes import at_most, first_lanes, load, pop_lane, tally

FEATURE, PARTNER, LOW, HIGH = range(4)  # the columns of `links`
SLOPE, THRESHOLD = range(2)  # of `planes`; at LOW and HIGH it has the log of how much that side thins out the rows
OBLIQUE_COST = 1e-4  # in nats: just enough that a split on one feature wins a tie
DRAWS_PER_TRY = 4  # a draw is wasted where its two rows agree in the feature, as they often do in one-hot columns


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
    if x > 1e-9:  # less is what rounding leaves of an empty side
        return x * np.log(x)
    return 0.0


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
    first = columns[feature]
    second = columns[partner]
    if slope == 0:
        for i in range(len(rows)):
            values[i] = first[rows[i]]
    else:
        for i in range(len(rows)):
            values[i] = first[rows[i]] + slope * second[rows[i]]


@inner_kernel
def _draw_class(state: np.ndarray, codes: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> int:
    """A class in proportion to its weight, so that votes over many trees give the shares in a mixed leaf."""
    chosen = 0
    seen = 0.0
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
    features: np.ndarray,
    n_tries: int,
    state: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Split `rows`, which are sorted by class and get reordered, until each leaf is pure or cannot be split.

    Each try draws two rows of different classes, one of `features` in which they differ, one of its partners and
    a threshold between the two rows. The try that leaves the least entropy is kept.
    """
    n = len(rows)
    links = np.empty((n, 4), np.int32)
    planes = np.empty((n, 4), np.float32)
    spans = np.empty((n, 2), np.int32)
    ends = np.empty(n + 1, np.uint32)
    work = np.empty((3, n), np.float32)
    values = work[0]
    node_weights = work[1]
    totals = work[2]
    spare = np.empty(n, np.uint32)
    spans[0, 0] = 0
    spans[0, 1] = n
    ends[0] = 0
    node = 0
    n_nodes = 1
    while node < n_nodes:
        start = spans[node, 0]
        stop = spans[node, 1]
        inside = rows[start:stop]
        n_present = 0
        total = 0.0
        running = 0.0
        for i in range(len(inside)):
            node_weights[i] = weights[inside[i]]
            running += node_weights[i]
            if i + 1 == len(inside) or codes[inside[i]] != codes[inside[i + 1]]:
                totals[n_present] = running
                n_present += 1
                ends[n_present] = i + 1
                total = total + running
                running = 0.0

        best = -np.inf
        tried = 0
        best_feature = 0
        best_partner = 0
        best_slope = np.float32(0)
        best_threshold = np.float32(0)
        n_draws = DRAWS_PER_TRY * (n_tries + len(columns)) if n_present > 1 else 0
        for _ in range(n_draws):
            one = _below(state, n_present)
            other = (one + 1 + _below(state, n_present - 1)) % n_present
            a = ends[one] + _below(state, ends[one + 1] - ends[one])
            b = ends[other] + _below(state, ends[other + 1] - ends[other])
            feature = features[_below(state, len(features))]
            if columns[feature, inside[a]] == columns[feature, inside[b]]:
                continue
            choice = _below(state, partners.shape[1])
            partner = partners[feature, choice]
            slope = slopes[feature, choice]
            _project(columns, feature, partner, slope, inside, values)
            low = min(values[a], values[b])
            high = max(values[a], values[b])
            if low == high:
                continue
            threshold = np.float32(low + (high - low) * _uniform(state))
            if not threshold < high:
                threshold = low
            gain = -OBLIQUE_COST if slope != 0 else 0.0
            above = 0.0
            for present in range(n_present):
                part = _weight_above(values, node_weights, ends[present], ends[present + 1], threshold)
                gain += _x_log_x(part) + _x_log_x(totals[present] - part)
                above += part
            gain -= _x_log_x(above) + _x_log_x(total - above)
            if gain > best:
                best = gain
                best_feature = feature
                best_partner = partner
                best_slope = slope
                best_threshold = threshold
            tried += 1
            if tried == n_tries:
                break

        links[node, FEATURE] = best_feature
        links[node, PARTNER] = best_partner
        planes[node, SLOPE] = 0
        planes[node, THRESHOLD] = 0
        planes[node, LOW] = 0
        planes[node, HIGH] = 0
        if tried == 0:
            links[node, LOW] = ~_draw_class(state, codes, weights, inside)
            links[node, HIGH] = links[node, LOW]
        else:
            planes[node, SLOPE] = best_slope
            planes[node, THRESHOLD] = best_threshold
            _project(columns, best_feature, best_partner, best_slope, inside, values)
            n_low = 0
            n_high = 0
            for i in range(len(inside)):  # a stable partition with no branch to mispredict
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
                    links[node, side] = n_nodes
                    spans[n_nodes, 0] = first
                    spans[n_nodes, 1] = last
                    n_nodes += 1
        node += 1
    return links[:n_nodes], planes[:n_nodes]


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
        queue[0, 0] = 0
        queue[0, 1] = first_lanes(len(tiles))
        head = 0
        tail = 1
        for t in range(len(tiles)):
            masks[0, t] = voters[tree, t]
        while head < tail:
            node = np.uint32(queue[head, 0])
            waiting = queue[head, 1]
            head += 1
            link = links[starts[tree] + node]
            plane = planes[starts[tree] + node]
            feature = link[FEATURE]
            partner = link[PARTNER]
            low = link[LOW]
            high = link[HIGH]
            slope = plane[SLOPE]
            threshold = plane[THRESHOLD]
            low_tiles = np.int64(0)
            high_tiles = np.int64(0)
            while waiting:
                at, waiting = pop_lane(waiting)
                values = load(tiles[at], feature)
                if slope != 0:
                    values = load(tiles[at], partner) * slope + values
                is_low = at_most(values, threshold)
                low_mask = masks[node, at] & is_low
                high_mask = masks[node, at] & ~is_low
                if low < 0:
                    tally(votes, at, ~low, low_mask)
                else:
                    masks[low, at] = low_mask
                    low_tiles |= np.int64(low_mask != 0) << np.int64(at)
                if high < 0:
                    tally(votes, at, ~high, high_mask)
                else:
                    masks[high, at] = high_mask
                    high_tiles |= np.int64(high_mask != 0) << np.int64(at)
            for child, reached in ((low, low_tiles), (high, high_tiles)):
                if reached:
                    queue[tail, 0] = child
                    queue[tail, 1] = reached
                    tail += 1


@bare_kernel
def credit_features(
    matrix: np.ndarray, codes: np.ndarray, starts: np.ndarray, links: np.ndarray, planes: np.ndarray, credit: np.ndarray
) -> None:
    """Add to `credit[row, feature]` how far each split sets the row apart, over the trees that vote for its code."""
    for tree in range(len(starts) - 1):
        tree_links = links[starts[tree] :]
        tree_planes = planes[starts[tree] :]
        for i in range(len(matrix)):
            row = matrix[i]
            for crediting in range(2):  # the first descent only finds out whether the tree votes for the code
                node = 0
                while node >= 0:
                    link = tree_links[node]
                    plane = tree_planes[node]
                    side = LOW + (row[link[FEATURE]] + plane[SLOPE] * row[link[PARTNER]] > plane[THRESHOLD])
                    if crediting:
                        credit[i, link[FEATURE]] += plane[side]
                        if plane[SLOPE] != 0:
                            credit[i, link[PARTNER]] += plane[side] / 2
                    node = link[side]
                if ~node != codes[i]:
                    break
