"""For each binned column, the subset of its bins that best tells wanted rows from unwanted ones."""

import numpy as np

from rarefind.kernels.simd.jit import inner_kernel, kernel

# The subsets that one condition can name. Bin 0 holds the gaps or, under NAMED, the values that have no name.
ORDERED = 0  # the bins below or above a threshold, with or without bin 0
CYCLIC = 1  # an arc of the circle of bins from 1 on
NAMED = 2  # a few bins, or all but a few
MOST_NAMED = 4  # a longer list of values no longer reads as one condition
VALUE_PRICE = 2  # times the price; at less, rules learn the ids of single rows by heart
LONGEST_ARC = 0.75  # of a circle, which admits Monday to Friday; longer arcs only step around stray rows


@kernel
def bins_of(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """One more than the number of sorted edges up to each value, and 0 for NaN.

    All values take each step of the bisection together and without a branch, several times as fast as `searchsorted`.
    """
    bins = np.zeros(len(values), np.uint16)
    n_left = len(edges)
    while n_left > 1:
        half = n_left // 2
        for i in range(len(values)):
            bins[i] += half * (edges[np.uint64(bins[i] + half)] <= values[i])
        n_left -= half
    for i in range(len(values)):
        bins[i] = 0 if np.isnan(values[i]) else bins[i] + 1 + (edges[bins[i]] <= values[i])
    return bins


@kernel
def best_subsets(
    bins: np.ndarray,
    rows: np.ndarray,
    signed_weights: np.ndarray,
    starts: np.ndarray,
    orders: np.ndarray,
    costs: np.ndarray,
    price: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each cost and column, the subset with the greatest `wanted - cost * unwanted` among `rows`.

    `bins` has shape (n_rows, n_columns), and column j's are at `starts[j]` to `starts[j + 1]` of the result's bins. A
    wanted row's weight is positive and another's negative. `price` is what a further clause has to gain.
    Returns which bins are chosen, of shape (n_costs, n_bins), and their two weights, each (n_costs, n_columns).
    """
    n_columns = len(orders)
    totals = np.zeros((2, starts[-1]))
    for row in rows:
        side = totals[0] if signed_weights[row] > 0 else totals[1]
        weight = abs(signed_weights[row])
        for j in range(n_columns):
            side[np.uint64(starts[j] + bins[row, j])] += weight

    gains = np.empty(starts[-1])
    is_chosen = np.zeros((len(costs), starts[-1]), np.bool_)
    wanted = np.zeros((len(costs), n_columns))
    unwanted = np.zeros((len(costs), n_columns))
    for c in range(len(costs)):
        for b in range(len(gains)):
            gains[b] = totals[0, b] - costs[c] * totals[1, b]
        for j in range(n_columns):
            own_gains = gains[starts[j] : starts[j + 1]]
            own_choice = is_chosen[c, starts[j] : starts[j + 1]]
            if orders[j] == ORDERED:
                _choose_side(own_gains, price, own_choice)
            elif orders[j] == CYCLIC:
                _choose_arc(own_gains, own_choice)
            else:
                _choose_named(own_gains, VALUE_PRICE * price, own_choice)
            for b in range(starts[j], starts[j + 1]):
                if is_chosen[c, b]:
                    wanted[c, j] += totals[0, b]
                    unwanted[c, j] += totals[1, b]
    return is_chosen, wanted, unwanted


@inner_kernel
def _choose_side(gains: np.ndarray, price: float, is_chosen: np.ndarray) -> None:
    below = 0.0
    most = 0.0
    least = 0.0
    after_most = 1
    after_least = 1
    for b in range(1, len(gains)):
        below += gains[b]
        if below > most:
            most = below
            after_most = b + 1
        if below < least:
            least = below
            after_least = b + 1
    first = after_least
    stop = len(gains)
    if most > below - least:
        first = 1
        stop = after_most
    gain = max(most, below - least)
    is_chosen[0] = gains[0] > price
    if is_chosen[0] and gain <= price:  # being empty says it all
        stop = first
    elif gains[0] < 0 and gain <= below + price:  # or being filled does
        first = 1
        stop = len(gains)
    for b in range(first, stop):
        is_chosen[b] = True


@inner_kernel
def _choose_arc(gains: np.ndarray, is_chosen: np.ndarray) -> None:
    """Of equal arcs it takes one of middling length, since hours without rows speak for neither side."""
    n = len(gains) - 1
    best = -np.inf
    best_first = 0
    best_length = 0
    for first in range(n):
        gain = 0.0
        for length in range(1, int(LONGEST_ARC * n) + 1):
            gain += gains[1 + (first + length - 1) % n]
            if gain > best or (gain == best and length < best_length):
                best = gain
                best_first = first
                best_length = length
    n_before = 0
    while best_length + n_before < n and gains[1 + (best_first + n - n_before - 1) % n] == 0:
        n_before += 1
    n_after = 0
    while best_length + n_after < n and gains[1 + (best_first + best_length + n_after) % n] == 0:
        n_after += 1
    for step in range(-(n_before // 2), best_length + n_after // 2):
        is_chosen[1 + (best_first + n + step) % n] = True


@inner_kernel
def _choose_named(gains: np.ndarray, price: float, is_chosen: np.ndarray) -> None:
    gain_of_few = _mark_best(gains, 1.0, price, is_chosen)
    gain_of_rest = _mark_best(gains, -1.0, price, is_chosen)
    for b in range(len(gains)):
        gain_of_rest += gains[b]
    if gain_of_rest > gain_of_few + 1e-9:  # the same rows, summed in another order, are no gain
        for b in range(len(gains)):
            is_chosen[b] = not is_chosen[b]
    else:
        _mark_best(gains, 1.0, price, is_chosen)


@inner_kernel
def _mark_best(gains: np.ndarray, sign: float, price: float, is_marked: np.ndarray) -> float:
    """Mark the few bins with the greatest `sign * gains`, and return their sum less the price of all but one."""
    for b in range(len(gains)):
        is_marked[b] = False
    total = price
    for n_marked in range(MOST_NAMED):
        best = 0
        for b in range(1, len(gains)):
            if not is_marked[b] and (best == 0 or sign * gains[b] > sign * gains[best]):
                best = b
        if best == 0 or (n_marked > 0 and sign * gains[best] <= price):
            break
        is_marked[best] = True
        total += sign * gains[best] - price
    return total
