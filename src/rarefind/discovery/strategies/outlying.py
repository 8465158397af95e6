"""How much a text's distance from the answered ones should count, in the search for a rare kind of text.

In many dimensions all gaps are much alike, and farthest-first traversal spends its questions on odd wordings of
common topics. Such a text still has many others at a fair distance, and a text on a rare topic has only its few
fellows. So a gap is weighted by the distance to about the twentieth neighbour, the outlier score of Ramaswamy, Rastogi
and Shim (2000), which is averaged with the two nearest texts' because a topic's texts are all remote together.

Neighbours are counted among a fixed number of landmarks, which keeps the time linear. The constants were chosen on
BANKING77, for n-grams and embeddings alike.
"""

import numpy as np

from rarefind.compute.blas import serial_blas
from rarefind.compute.blocks import run_blocks
from rarefind.neighbors.pairwise import sq_distances

MOST_LANDMARKS = 2500
RANKS = (14, 24)  # of the neighbours whose distances are averaged: past the fellows of a topic of a dozen texts
LEAST_LAST_RANK = 8  # the ranks shrink with the landmarks' share of the texts, down to here
SMALL_SHARE = 0.125  # of the landmarks, past which the ranks do not reach in a small table
N_FELLOWS = 2
POWER = 4  # 8 did about as well
# Landmarks within this share of the median radius count once. Else forty fillings of one form letter would be each
# other's neighbours, and never be asked about.
NEAR_COPY = 0.55
BLOCK_TEXTS = 1024


def remoteness(view: np.ndarray) -> np.ndarray:
    """A factor for each of these distinct rows: about 1 for a usual one, and more where few others are near."""
    with serial_blas():
        landmarks = _landmarks(view)
        if len(landmarks) * SMALL_SHARE <= N_FELLOWS:
            return np.ones(len(view), np.float32)
        radii, fellows = _radii(view, landmarks)
    radii = (radii + radii[fellows].sum(axis=1)) / (1 + N_FELLOWS)
    if not radii.any():
        return np.ones(len(view), np.float32)
    return (radii / np.median(radii[radii > 0])) ** POWER


def _landmarks(view: np.ndarray) -> np.ndarray:
    """A sample of the rows, in rising order, without those that nearly copy an earlier one."""
    size = min(len(view), MOST_LANDMARKS)
    sample = np.sort(np.random.default_rng(0).choice(len(view), size, replace=False))
    if size * SMALL_SHARE <= N_FELLOWS:
        return sample
    points = view[sample]
    sq_dist = sq_distances(points, points)
    _, last = _ranks(size, len(view))
    sq_radius = np.median(np.partition(sq_dist, last, axis=1)[:, last])
    is_copy = np.tril(sq_dist < NEAR_COPY**2 * sq_radius, -1).any(axis=1)
    return sample[~is_copy]


def _ranks(n_landmarks: int, n_texts: int) -> tuple[int, int]:
    last = max(LEAST_LAST_RANK, RANKS[1] * min(MOST_LANDMARKS, n_texts) // n_texts)
    last = min(last, int(SMALL_SHARE * n_landmarks))
    return last * RANKS[0] // RANKS[1], last


def _radii(view: np.ndarray, landmarks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean distance to the landmarks of those ranks, and its nearest landmarks, leaving out itself."""
    first, last = _ranks(len(landmarks), len(view))
    points = view[landmarks]
    radii = np.empty(len(view))
    fellows = np.empty((len(view), N_FELLOWS), np.intp)

    def measure(start: int, stop: int) -> None:
        sq_dist = sq_distances(view[start:stop], points)
        own = np.flatnonzero((start <= landmarks) & (landmarks < stop))
        sq_dist[landmarks[own] - start, own] = np.inf
        nearest = np.sort(np.partition(sq_dist, last, axis=1)[:, :last], axis=1)
        radii[start:stop] = np.sqrt(nearest[:, first:]).mean(axis=1)
        for rank in range(N_FELLOWS):
            closest = sq_dist.argmin(axis=1)
            fellows[start:stop, rank] = landmarks[closest]
            sq_dist[np.arange(stop - start), closest] = np.inf

    run_blocks(measure, n_items=len(view), block_size=BLOCK_TEXTS, description="Comparing texts")
    return radii, fellows
