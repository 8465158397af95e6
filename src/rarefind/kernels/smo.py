"""Sequential minimal optimisation for the dual of the enclosing ball.

The method is Platt's (1998), with the second-order choice of pairs of Fan, Chen and Lin (2005).
"""

import numpy as np

from rarefind.kernels.simd.jit import bare_kernel

LEAST_CURVATURE = 1e-18  # for two copies of one point


@bare_kernel
def shift_weights(
    sq_distances: np.ndarray, alpha: np.ndarray, reach: np.ndarray, upper: float, tolerance: float, max_steps: int
) -> int:
    """Move weight from points near the centre Σ α x to distant ones, a pair at a time; returns the number of steps.

    `sq_distances` is between the points. `reach` is their squared distance from the centre, up to a constant, and is
    kept up to date. Pairs are chosen by second-order gain.
    """
    size = len(alpha)
    for n_steps in range(max_steps):
        far = 0
        farthest = -np.inf
        for i in range(size):
            if reach[i] > farthest and alpha[i] < upper:
                far = i
                farthest = reach[i]
        from_far = sq_distances[far]
        near = 0
        best_gain = 0.0
        widest_gap = 0.0
        for i in range(size):
            gap = max(farthest - reach[i], 0.0) if alpha[i] > 0 else 0.0
            widest_gap = max(widest_gap, gap)
            if gap * gap > best_gain * (from_far[i] + LEAST_CURVATURE):
                near = i
                best_gain = gap * gap / (from_far[i] + LEAST_CURVATURE)
        if widest_gap <= tolerance:
            return n_steps
        from_near = sq_distances[near]
        room = upper - alpha[far]
        step = min((farthest - reach[near]) / (2 * from_far[near] + LEAST_CURVATURE), room, alpha[near])
        alpha[far] = upper if step == room else alpha[far] + step
        alpha[near] -= step
        for i in range(size):
            reach[i] += step * (from_far[i] - from_near[i])
    return max_steps
