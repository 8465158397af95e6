"""The exact solver of one maximum excluding ellipsoid.

Everything is in units of the bound B. With offsets u_i from the centre and weights w_i, the problem and its dual are

    min  Σ w_i [r − u_iᵀM u_i]₊ + pull (1 − r)² + stiffness ‖M − I‖²
    min  ½ αᵀQα − Σ α_i (1 − ‖u_i‖²),   0 ≤ α_i ≤ w_i,   Q_ij = (u_iᵀu_j)² / 2 stiffness + 1 / 2 pull

with M = I + Σ α_i u_i u_iᵀ / 2 stiffness and r = 1 − Σα / 2 pull. The dual's gradient is u_iᵀM u_i − r.

It is solved by an active-set method (Nocedal and Wright, Numerical Optimization, section 16.5) on a working set of the
worst violators, with a Cholesky factor of the free variables that each pivot updates.
"""

from typing import Any

import numpy as np

from rarefind.kernels.simd.jit import inner_kernel, kernel, summing_kernel

TOLERANCE = 1e-12  # on the gradient, whose natural size is 1
FLAT = 1e-14  # a curvature below this share of Q_jj is rounding error
LOOSEST_TOLERANCE = 1e-8  # where rounding allows no better: the root of float64's precision
FIRST_BATCH = 32  # violators that join the working set in one round; later, as many as there are supports,
LARGEST_BATCH = 1024  # up to this, since the working set has a dense square matrix
MAX_ROUNDS = 2000  # only a guard against cycling
TURNS_PER_VARIABLE = 50  # likewise, within a round
ZERO: Any = np.int64(0)  # numba compiles a callee a second time for a counter that starts at a literal


@summing_kernel
def _dot(rows: np.ndarray, i: int, others: np.ndarray, j: int) -> float:
    total = 0.0
    for f in range(rows.shape[1]):
        total += rows[i, f] * others[j, f]
    return total


@inner_kernel
def _violation(gradient: float, alpha: float, upper: float) -> float:
    """How fast the dual falls when this variable moves the way that its bounds allow."""
    if gradient < 0:
        return -gradient if alpha < upper else 0.0
    return gradient if alpha > 0 else 0.0


@inner_kernel
def _drop_from_cholesky(factor: np.ndarray, size: int, gone: int) -> None:
    """Remove one variable from a lower Cholesky factor, and restore its shape by Givens rotations."""
    for i in range(gone, size - 1):
        for j in range(i + 2):
            factor[i, j] = factor[i + 1, j]
    for j in range(gone, size - 1):
        length = np.hypot(factor[j, j], factor[j, j + 1])
        cosine = factor[j, j] / length
        sine = factor[j, j + 1] / length
        for i in range(j, size - 1):
            left = factor[i, j]
            right = factor[i, j + 1]
            factor[i, j] = cosine * left + sine * right
            factor[i, j + 1] = cosine * right - sine * left


@summing_kernel
def _solve_cholesky(factor: np.ndarray, size: int, vector: np.ndarray) -> float:
    """Overwrite `vector` with Q⁻¹ vector and return vectorᵀQ⁻¹ vector; row `size` of the factor gets L⁻¹ vector."""
    sq_norm = 0.0
    for i in range(size):
        total = vector[i]
        for j in range(i):
            total -= factor[i, j] * vector[j]
        vector[i] = factor[size, i] = total / factor[i, i]
        sq_norm += vector[i] ** 2
    for i in range(size - 1, -1, -1):
        solved = vector[i] = vector[i] / factor[i, i]
        for j in range(i):
            vector[j] -= factor[i, j] * solved
    return sq_norm


@kernel
def _solve_working_set(
    offsets: np.ndarray,
    working: np.ndarray,
    n_interior: int,
    upper: np.ndarray,
    alpha: np.ndarray,
    all_gradients: np.ndarray,
    pull: float,
    stiffness: float,
    tolerance: float,
) -> int:
    """Minimise the dual over the `working` variables by pivoting; returns the number of pivots.

    The first `n_interior` lie strictly between their bounds. Entering them again rebuilds the factor of the free
    block and removes the rounding error of the round before.
    """
    size = len(working)
    q = np.empty((size, size))
    factor = np.empty((size + 1, size + 1))
    gradient = np.empty(size)
    response = np.empty(size)
    free = np.empty(size, np.int64)
    has_row = np.zeros(size, np.bool_)
    is_free = np.zeros(size, np.bool_)
    for i in range(size):
        gradient[i] = all_gradients[working[i]]
    n_free = n_pivots = ZERO
    for turn in range(TURNS_PER_VARIABLE * size):
        entering = turn
        worst = tolerance / 2
        if turn >= n_interior:
            entering = -1
            for i in range(size):
                violation = _violation(gradient[i], alpha[working[i]], upper[working[i]])
                if violation > worst and not is_free[i]:
                    entering = i
                    worst = violation
            if entering < 0:
                break
        row = working[entering]
        if not has_row[entering]:
            has_row[entering] = True
            for i in range(size):
                q[entering, i] = _dot(offsets, row, offsets, working[i]) ** 2 * (0.5 / stiffness) + 0.5 / pull
        sign = 1.0 if gradient[entering] < 0 else -1.0
        while True:
            n_pivots += 1
            for i in range(n_free):
                response[i] = q[entering, free[i]]
            curvature = q[entering, entering] - _solve_cholesky(factor, n_free, response)
            step = upper[row] - alpha[row] if sign > 0 else alpha[row]
            blocker = ZERO - 1
            is_full_step = False
            slope = max(-sign * gradient[entering], 0.0)
            if curvature > FLAT * q[entering, entering] and slope < step * curvature:
                step = slope / curvature
                is_full_step = True
            for i in range(n_free):
                member = working[free[i]]
                speed = -sign * response[i]
                room = max(upper[member] - alpha[member] if speed > 0 else alpha[member], 0.0)
                if room < step * abs(speed):
                    step = room / abs(speed)
                    blocker = i
            move = sign * step
            alpha[row] += move
            for j in range(size):
                gradient[j] += move * q[entering, j]
            for i in range(n_free):
                member = free[i]
                change = move * response[i]
                alpha[working[member]] -= change
                for j in range(size):
                    gradient[j] -= change * q[member, j]
            if blocker < 0:
                break
            leaving = working[free[blocker]]
            alpha[leaving] = upper[leaving] if sign * response[blocker] < 0 else 0.0
            is_free[free[blocker]] = False
            _drop_from_cholesky(factor, n_free, blocker)
            n_free -= 1
            for i in range(blocker, n_free):
                free[i] = free[i + 1]
        if is_full_step:
            factor[n_free, n_free] = np.sqrt(curvature)
            free[n_free] = entering
            is_free[entering] = True
            n_free += 1
        else:
            alpha[row] = upper[row] if sign > 0 else 0.0
    return n_pivots


@kernel
def _refresh_gradient(
    offsets: np.ndarray, sq_norms: np.ndarray, alpha: np.ndarray, pull: float, stiffness: float, gradient: np.ndarray
) -> float:
    """Recompute the gradient from α alone, and return r."""
    n_rows, width = offsets.shape
    supports = np.empty(n_rows, np.int64)
    n_supports = 0
    radius = 1.0
    for i in range(n_rows):
        if alpha[i] > 0:
            supports[n_supports] = i
            n_supports += 1
            radius -= alpha[i] * (0.5 / pull)
    is_dense = n_supports > width
    excess = np.zeros((width if is_dense else 0, width))  # M − I, where that is smaller than its supports
    for s in supports[: n_supports if is_dense else 0]:
        for f in range(width):
            scaled = alpha[s] * offsets[s, f]
            for g in range(width):
                excess[f, g] += scaled * offsets[s, g]
    for i in range(n_rows):
        extra = 0.0
        if sq_norms[i] < radius or alpha[i] > 0:  # M ⪰ I, so any other row is outside whatever its direction
            if is_dense:
                for f in range(width):
                    extra += offsets[i, f] * _dot(excess, f, offsets, i)
            else:
                for s in range(n_supports):
                    extra += alpha[supports[s]] * _dot(offsets, supports[s], offsets, i) ** 2
        gradient[i] = sq_norms[i] + extra * (0.5 / stiffness) - radius
    return radius


@inner_kernel
def _keep_largest(keys: np.ndarray, items: np.ndarray, size: int, count: int) -> None:
    """Reorder the first `size` entries so that the `count` largest keys come first (quickselect)."""
    low = 0
    high = size - 1
    while low < high and count < size:
        pivot = keys[(low + high) // 2]
        i = low
        j = high
        while i <= j:
            while keys[i] > pivot:
                i += 1
            while keys[j] < pivot:
                j -= 1
            if i <= j:
                keys[i], keys[j], items[i], items[j] = keys[j], keys[i], items[j], items[i]
                i = i + 1
                j = j - 1
        if count <= j:
            high = j
        elif count >= i:
            low = i
        else:
            break


@kernel
def solve_dual(
    offsets: np.ndarray, upper: np.ndarray, pull: float, stiffness: float
) -> tuple[np.ndarray, float, int, bool]:
    """α, r, the number of pivots, and whether the optimality conditions hold."""
    n_rows = len(offsets)
    alpha = np.zeros(n_rows)
    gradient = np.empty(n_rows)
    sq_norms = np.empty(n_rows)
    violations = np.empty(n_rows)
    working = np.empty(n_rows, np.int64)
    violators = np.empty(n_rows, np.int64)
    for i in range(n_rows):
        sq_norms[i] = _dot(offsets, i, offsets, i)
    n_pivots = 0
    radius = 1.0
    tolerance = TOLERANCE
    for _ in range(MAX_ROUNDS):
        radius = _refresh_gradient(offsets, sq_norms, alpha, pull, stiffness, gradient)
        n_interior = n_violators = n_supports = ZERO
        worst = 0.0
        for i in range(n_rows):
            violation = _violation(gradient[i], alpha[i], upper[i])
            worst = max(worst, violation)
            if alpha[i] > 0:
                n_supports += 1
            if 0 < alpha[i] < upper[i]:
                working[n_interior] = i
                n_interior += 1
            elif violation > tolerance:
                violators[n_violators] = i
                violations[n_violators] = violation
                n_violators += 1
        if worst <= tolerance:
            return alpha, max(radius, 0.0), n_pivots, True
        n_joining = min(n_violators, max(FIRST_BATCH, min(n_supports, LARGEST_BATCH)))
        _keep_largest(violations, violators, n_violators, n_joining)
        for i in range(n_joining):
            working[n_interior + i] = violators[i]
        chosen = working[: n_interior + n_joining]
        n_pivots += _solve_working_set(offsets, chosen, n_interior, upper, alpha, gradient, pull, stiffness, tolerance)
        if n_joining == 0:  # only rounding error is left, and an ill-conditioned block cannot shed all of it
            tolerance = min(4 * tolerance, LOOSEST_TOLERANCE)
    return alpha, max(_refresh_gradient(offsets, sq_norms, alpha, pull, stiffness, gradient), 0.0), n_pivots, False


@kernel
def _offsets_within(center: np.ndarray, rows: np.ndarray, candidates: np.ndarray, bound: float) -> tuple:
    """The candidates closer than the squared radius `bound`, and their offsets in its units. No other row matters."""
    kept = np.empty(len(candidates), np.int64)
    offsets = np.empty((len(candidates), len(center)))
    n_kept = ZERO
    scale = 1 / np.sqrt(bound)
    for row in candidates:
        for f in range(len(center)):
            offsets[n_kept, f] = (rows[row, f] - center[f]) * scale
        kept[n_kept] = row
        if _dot(offsets, n_kept, offsets, n_kept) < 1:
            n_kept += 1
    return kept[:n_kept], offsets[:n_kept]


@kernel
def _metric_factor(offsets: np.ndarray, alpha: np.ndarray, stiffness: float) -> np.ndarray:
    """V with M = I + VᵀV, in no more rows than there are supports or features."""
    width = offsets.shape[1]
    n_supports = 0
    for i in range(len(alpha)):
        if alpha[i] > 0 and stiffness < np.inf:
            n_supports += 1
    factor = np.zeros((min(n_supports, width), width))
    row = np.empty(width)
    n_done = 0
    if n_supports == 0:
        return factor
    for i in range(len(alpha)):
        if alpha[i] <= 0:
            continue
        scale = np.sqrt(alpha[i] * (0.5 / stiffness))
        for f in range(width):
            row[f] = scale * offsets[i, f]
        if n_supports <= width:
            for f in range(width):
                factor[n_done, f] = row[f]
            n_done += 1
            continue
        for f in range(width):  # Givens rotations fold the row into a triangle
            length = np.sqrt(factor[f, f] ** 2 + row[f] ** 2)
            if length > 0:
                cosine = factor[f, f] / length
                sine = row[f] / length
                for g in range(f, width):
                    factor[f, g], row[g] = cosine * factor[f, g] + sine * row[g], cosine * row[g] - sine * factor[f, g]
    return factor


@kernel
def solve_ellipsoid(
    center: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    candidates: np.ndarray,
    bound: float,
    pull: float,
    stiffness: float,
) -> tuple[np.ndarray, float, np.ndarray, np.ndarray, int, bool]:
    """Exclude the `candidates` among `rows`: V, R, the rows within the bound, their α, the pivots, and success."""
    kept, offsets = _offsets_within(center, rows, candidates, bound)
    upper = np.empty(len(kept))
    for i in range(len(kept)):
        upper[i] = weights[kept[i]]
    alpha, radius, n_pivots, converged = solve_dual(offsets, upper, pull, stiffness)
    return _metric_factor(offsets, alpha, stiffness), radius * bound, kept, alpha, n_pivots, converged


@summing_kernel
def _screen(center: np.ndarray, rows: np.ndarray, bound: float) -> tuple[np.ndarray, bool]:
    """The rows about within the bound, and whether every squared distance is finite."""
    near = np.empty(len(rows), np.int64)
    n_near = 0
    checksum = 0.0
    for i in range(len(rows)):
        sq_distance = 0.0
        for f in range(len(center)):
            sq_distance += (rows[i, f] - center[f]) ** 2
        checksum += sq_distance
        if sq_distance <= bound:
            near[n_near] = i
            n_near += 1
    return near[:n_near], checksum < np.inf


@kernel
def exclude_rows(
    center: np.ndarray, rows: np.ndarray, bound: float, pull: float, stiffness: float
) -> tuple[np.ndarray, float, np.ndarray, float, int, bool, bool]:
    """Exclude all `rows` in one pass: V, R, the supports, the summed loss, the pivots, success, and finiteness."""
    candidates, is_finite = _screen(center, rows, bound)
    kept, offsets = _offsets_within(center, rows, candidates, bound)
    alpha, radius, n_pivots, converged = solve_dual(offsets, np.ones(len(kept)), pull, stiffness)
    factor = _metric_factor(offsets, alpha, stiffness)
    n_supports = 0
    loss = 0.0
    for i in range(len(kept)):
        if alpha[i] == 1:
            depth = radius - _dot(offsets, i, offsets, i)
            for v in range(len(factor)):
                depth -= _dot(factor, v, offsets, i) ** 2
            loss += max(depth, 0.0)
        if alpha[i] > 0:
            kept[n_supports] = kept[i]
            n_supports += 1
    return factor, radius * bound, kept[:n_supports], loss * bound, n_pivots, converged, is_finite
