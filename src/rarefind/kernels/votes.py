"""What the labelled rows near each candidate say about it."""

import numpy as np

from rarefind.kernels.simd.jit import summing_kernel


@summing_kernel
def near_votes(sq_dist: np.ndarray, classes: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's least distance and votes, and the nearest row, from `sq_dist` of shape (labelled, candidates).

    The nearest row has one vote, and a row twice as far has 2⁻⁸ of one.
    """
    n_labeled, n = sq_dist.shape
    least = np.full((n_classes, n), np.inf, np.float32)
    votes = np.zeros((n_classes, n), np.float32)
    overall = np.full(n, np.inf, np.float32)
    nearest = np.zeros(n, np.int32)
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
    return least, votes, nearest
