"""Sequential minimal optimisation for the dual of the enclosing ball.

The method is Platt's (1998), with the second-order choice of pairs of Fan, Chen and Lin (2005). Pairs are chosen in
float32, which is enough to narrow the violation a thousandfold; the caller then measures it afresh in float64.
"""

from typing import Any

import numpy as np

from rarefind.kernels.simd.jit import inner_kernel, kernel
from rarefind.kernels.simd.lanes import float_bits

MOST_POINTS = 2048  # a position then takes 11 of a key's bits, and leaves its value 4 digits
LEAST_CURVATURE = np.float32(1e-18)  # for two copies of one point
ZERO = np.float32(0)


@inner_kernel
def _key(value: Any, position: int) -> Any:
    """An integer that sorts as `value` does and ends in `position`. Its maximum vectorises, which no argmax does."""
    return np.int32((float_bits(value) & -MOST_POINTS) | position)


@kernel
def shift_weights(
    sq_distances: np.ndarray, alpha: np.ndarray, start: np.ndarray, upper: float, tolerance: float, max_steps: int
) -> int:
    """Move weight from points near the centre Σ α x to distant ones, a pair at a time; returns the number of steps.

    `sq_distances` is between the points, and its rows may be padded. `start` is their squared distance from the
    centre, less a constant that puts it between 0 and 1.
    """
    size = len(alpha)
    reach = np.empty(size, np.float32)
    # Added to a reach, these bar a point that may not gain weight, or may not lose any.
    if_gaining = np.empty(size, np.float32)
    if_losing = np.empty(size, np.float32)
    for i in range(size):
        reach[i] = start[i]
        _bar(alpha, upper, i, if_gaining, if_losing)
    far = 0
    near = 0
    step = 0.0
    for n_steps in range(max_steps):
        best = np.int32(0)
        for i in range(size):
            reach[i] += np.float32(step) * (sq_distances[far, i] - sq_distances[near, i])
            best = max(best, _key(max(reach[i] + if_gaining[i], ZERO), i))
        far = int(best) % MOST_POINTS
        farthest = reach[far] + if_gaining[far]

        best = np.int32(0)
        widest = np.int32(0)
        for i in range(size):
            gap = max(farthest - reach[i] + if_losing[i], ZERO)
            widest = max(widest, _key(gap, i))
            best = max(best, _key(gap * gap / (sq_distances[far, i] + LEAST_CURVATURE), i))
        if widest <= float_bits(np.float32(tolerance)):
            return n_steps
        near = int(best) % MOST_POINTS

        room = upper - alpha[far]
        step = min((farthest - reach[near]) / (2 * sq_distances[far, near] + LEAST_CURVATURE), room, alpha[near])
        alpha[far] = upper if step == room else alpha[far] + step
        alpha[near] -= step
        _bar(alpha, upper, far, if_gaining, if_losing)
        _bar(alpha, upper, near, if_gaining, if_losing)
    return max_steps


@inner_kernel
def _bar(alpha: np.ndarray, upper: float, i: int, if_gaining: np.ndarray, if_losing: np.ndarray) -> None:
    if_gaining[i] = 0 if alpha[i] < upper else -np.inf
    if_losing[i] = 0 if alpha[i] > 0 else -np.inf
