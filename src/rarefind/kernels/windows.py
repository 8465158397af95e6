"""Statistics of the rows just before each row, within its group.

The rows of a group lie together and in order. `depth[i]` says how many rows before row i to look at: never more than
its group has, and at most one more than for the row before. NaN is a gap.
"""

import numpy as np

from rarefind.kernels.simd.jit import inner_kernel, kernel


@kernel
def group_positions(keys: np.ndarray) -> np.ndarray:
    """How many rows of its group come before each row."""
    positions = np.zeros(len(keys), np.int32)
    for i in range(1, len(keys)):
        if keys[i] == keys[i - 1]:
            positions[i] = positions[i - 1] + 1
    return positions


@kernel
def first_copies(events: np.ndarray, order: np.ndarray, depth: np.ndarray, slack: float) -> np.ndarray:
    """For each place in `order`, the place of the first copy of its row among the last `depth` different rows.

    A row of `events` starts with its time and its id. Copies agree in every entry, but a missing id agrees with any,
    and under one id, times agree if they are less than `slack` apart.
    """
    first = np.arange(len(order))
    different = np.empty(len(order), np.intp)
    n_different = 0
    group_start = 0
    for i in range(len(order)):
        if depth[i] == 0:
            group_start = n_different
        for k in range(n_different - 1, max(group_start, n_different - depth[i]) - 1, -1):
            other = different[k]
            age = events[order[i], 0] - events[order[other], 0]
            if age > 0 and (age >= slack or np.isnan(events[order[i], 1])):
                break
            if _are_copies(events[order[other]], events[order[i]]):
                first[i] = other
                break
        if first[i] == i:
            different[n_different] = i
            n_different += 1
    return first


@inner_kernel
def _are_copies(one: np.ndarray, other: np.ndarray) -> bool:
    lacks_id = np.isnan(one[1]) or np.isnan(other[1])
    if one[1] != other[1] and not (lacks_id and one[0] == other[0]):
        return False
    for j in range(2, len(one)):  # noqa: SIM110, since numba compiles no generator
        if one[j] != other[j] and not (np.isnan(one[j]) and np.isnan(other[j])):
            return False
    return True


@kernel
def running_quartiles(values: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The median of the earlier values, their interquartile range and their number, from a sorted sliding window."""
    medians = np.full(len(values), np.nan)
    ranges = np.full(len(values), np.nan)
    counts = np.zeros(len(values), np.int16)
    window = np.empty(depth.max() + 1 if len(depth) else 0)
    size = 0
    start = 0
    for i in range(len(values)):
        if depth[i] == 0:
            size = 0
            start = i
        while start < i - depth[i]:
            size = _remove(window, size, values[start])
            start += 1
        if size:
            medians[i] = _quantile(window, size, 0.5)
            ranges[i] = _quantile(window, size, 0.75) - _quantile(window, size, 0.25)
            counts[i] = size
        size = _insert(window, size, values[i])
    return medians, ranges, counts


@inner_kernel
def _insert(window: np.ndarray, size: int, value: float) -> int:
    if np.isnan(value):
        return size
    place = size
    while place > 0 and window[place - 1] > value:
        window[place] = window[place - 1]
        place -= 1
    window[place] = value
    return size + 1


@inner_kernel
def _remove(window: np.ndarray, size: int, value: float) -> int:
    if np.isnan(value):
        return size
    for place in range(size - 1):
        if window[place] >= value:
            window[place] = window[place + 1]
    return size - 1


@inner_kernel
def _quantile(window: np.ndarray, size: int, share: float) -> float:
    position = share * (size - 1)
    below = int(position)
    above = min(below + 1, size - 1)
    return window[below] + (position - below) * (window[above] - window[below])


@kernel
def running_highest(values: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """The highest of the earlier values."""
    highest = np.full(len(values), np.nan)
    for i in range(len(values)):
        for j in range(i - depth[i], i):
            if np.isnan(highest[i]) or values[j] > highest[i]:
                highest[i] = values[j]
    return highest


@kernel
def running_counts(times: np.ndarray, depth: np.ndarray, window: float) -> np.ndarray:
    """How many of the earlier rows are less than `window` older."""
    counts = np.empty(len(times), np.int32)
    start = 0
    for i in range(len(times)):
        start = max(start, i - depth[i])
        while start < i and times[i] - times[start] >= window:
            start += 1
        counts[i] = i - start
    return counts


@kernel
def running_newness(values: np.ndarray, depth: np.ndarray, n_recent: np.ndarray) -> np.ndarray:
    """0 for a value that an old row has; for another, the old rows over the different values of all earlier rows.

    The old rows are the earlier ones but for the last `n_recent`.
    """
    newness = np.full(len(values), np.nan, np.float32)
    is_latest = np.zeros(len(values), np.bool_)  # with its value, so far
    for i in range(len(values)):
        if np.isnan(values[i]):
            continue
        n_old = 0
        n_values = 0
        is_known = False
        for j in range(i - depth[i], i):
            is_old = j < i - n_recent[i]
            is_same = values[j] == values[i]
            n_old += is_old & (not np.isnan(values[j]))
            n_values += is_latest[j]
            is_known |= is_old & is_same
            is_latest[j] &= not is_same
        is_latest[i] = True
        if n_old:
            newness[i] = 0 if is_known else n_old / n_values
    return newness
