"""How unlike every known class a row is: far from the known rows, and dividing the trees."""

from typing import NamedTuple

import numpy as np

from rarefind.detection.forest import class_cap
from rarefind.kernels.duplicates import distinct_rows
from rarefind.neighbors.exact import nearest_neighbors

N_LANDMARKS = 768
UNKNOWN_RATE = 0.01  # of the rows of the training table
FAR = 1.25  # times the distance that so few exceed: past it a row is unknown, however sure the trees are
LEAST_SPREAD = 0.3  # keeps a rare indicator from being stretched without limit
LEAST_IMPORTANCE = 0.2  # an unseen kind may differ in a column that no tree has needed
LEAST_ENTROPY_SPREAD = 0.2  # in nats; where the trees nearly always agree, a little doubt must not outweigh distance


class Landmarks(NamedTuple):
    gains: np.ndarray  # (n_features,) from the robust view to the space of `points`
    points: np.ndarray  # training rows
    scales: np.ndarray  # novelty is the larger of scales[0] * distance + scales[1] * entropy and scales[2] * distance


def fit_landmarks(
    view: np.ndarray,
    strata: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    importance: np.ndarray,
    rng: np.random.Generator,
) -> Landmarks:
    """Keep some rows of each stratum, and scale novelty so that it passes 1 on few of the weighted rows.

    `shares` are the rows' held-out votes. A feature whose `importance` is NaN is left out.
    """
    relative = importance / max(np.nansum(importance) / len(importance), 1e-9)
    gains = np.nan_to_num(np.sqrt(relative + LEAST_IMPORTANCE)) / np.maximum(view.std(axis=0), LEAST_SPREAD)
    points = view * gains.astype(np.float32)
    sizes = np.bincount(strata)
    drawn = np.flatnonzero(rng.random(len(view)) * sizes[strata] < class_cap(sizes, N_LANDMARKS))
    first, _, copies = distinct_rows(points[drawn])
    chosen = drawn[first]
    sq_dist = nearest_neighbors(points[chosen], 1, points)[1][:, 0]
    if len(chosen) > 1:
        sq_dist[chosen] = np.where(copies > 1, 0, nearest_neighbors(points[chosen], 1)[1][:, 0])
    distance, entropy = np.sqrt(sq_dist), _entropy(shares)
    factors = 1 / max(_spread(distance, weights), 0.05), 1 / max(_spread(entropy, weights), LEAST_ENTROPY_SPREAD)
    sums = factors[0] * distance + factors[1] * entropy
    limit, reach = np.quantile([sums, distance], 1 - UNKNOWN_RATE, axis=1, weights=weights, method="inverted_cdf")
    scales = np.append(np.divide(factors, max(limit, 1.0)), 1 / max(FAR * reach, 0.5))
    return Landmarks(gains.astype(np.float32), points[chosen], scales)


def _spread(values: np.ndarray, weights: np.ndarray) -> float:
    return np.sqrt(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights))


def _entropy(shares: np.ndarray) -> np.ndarray:
    return -np.einsum("ij,ij->i", shares, np.log(np.maximum(shares, 1e-9)))


def novelty_of(landmarks: Landmarks, view: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's novelty, and its offset from the nearest landmark."""
    points = view * landmarks.gains
    apart = points - landmarks.points[nearest_neighbors(landmarks.points, 1, points)[0][:, 0]]
    distance = np.sqrt(np.einsum("ij,ij->i", apart, apart))  # the search rounds differently for a row alone
    of_distance, of_entropy, of_distance_alone = landmarks.scales
    return np.maximum(of_distance * distance + of_entropy * _entropy(shares), of_distance_alone * distance), apart
