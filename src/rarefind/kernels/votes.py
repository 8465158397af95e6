"""What the labelled rows near each candidate say about it."""

import numpy as np

from rarefind.kernels.simd.jit import summing_kernel


def near_votes(sq_dist: np.ndarray, classes: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's least distance and votes, and the nearest row, from `sq_dist` of shape (labelled, candidates).

    The nearest row has one vote, and a row twice as far has 2⁻⁸ of one.
    """
    n = sq_dist.shape[1]
    least = np.full((n_classes, n), np.inf, np.float32)
    votes = np.zeros((n_classes, n), np.float32)
    overall = np.full(n, np.inf, np.float32)
    nearest = np.zeros(n, np.int32)
    _fill_votes(sq_dist, classes, least, votes, overall, nearest)
    return least, votes, nearest


@summing_kernel
def _fill_votes(
    sq_dist: np.ndarray,
    classes: np.ndarray,
    least: np.ndarray,
    votes: np.ndarray,
    overall: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """The caller allocates, since loading a kernel that does so imports much more of numba."""
    n_labeled, n = sq_dist.shape
    for row in range(n_labeled):
        distances = sq_dist[row]
        own_least = least[classes[row]]
        for i in range(n):
            own_least[i] = min(own_least[i], distances[i])
        for i in range(n):
            nearest[i] = row if distances[i] < overall[i] else nearest[i]
            overall[i] = min(overall[i], distances[i])
    for row in range(n_labeled):
        distances = sq_dist[row]
        own_votes = votes[classes[row]]
        for i in range(n):
            ratio = overall[i] / distances[i]
            own_votes[i] += (ratio * ratio) * (ratio * ratio)
