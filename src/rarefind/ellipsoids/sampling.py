"""Thin a large training set by importance sampling: each point is kept by a chance, and weighs 1 / chance if it is.

The negatives near the positives shape the ellipsoids, so those are all kept, and few of the distant ones.
"""

from typing import NamedTuple

import numpy as np

from rarefind.compute.blocks import map_blocks
from rarefind.ellipsoids.metric import learn_projection
from rarefind.neighbors.pairwise import sq_distances

# Beyond these, a weighted sample stands for the rest. They bound the time of a fit, whatever the table's size.
MOST_NEGATIVES = 6000
MOST_POSITIVES = 3000
RANKING_CENTERS = 128  # positives from which every negative is measured; the pass takes time in proportion
RANKING_BLOCK_ROWS = 2048  # their distances to those positives fill a megabyte
CAPPING_ROUNDS = 4  # each passes the excess of the chances above 1 on to the others; the count need not be exact


class WeightedPoints(NamedTuple):
    """Distinct points, each with the weight of its copies inside and outside the class."""

    points: np.ndarray
    positive_mass: np.ndarray
    negative_mass: np.ndarray
    own_mass: np.ndarray  # the weight of one positive copy
    groups: np.ndarray

    def take(self, rows: np.ndarray) -> "WeightedPoints":
        return WeightedPoints(*(array[rows] for array in self))


def importance_sample(whole: WeightedPoints, rng: np.random.Generator) -> tuple[np.ndarray, WeightedPoints]:
    """The positions of the points that are kept, and those points with their new weights."""
    is_positive = whole.positive_mass > 0
    positives = np.flatnonzero(is_positive)
    negatives = np.flatnonzero(~is_positive)
    chances = np.ones(len(is_positive))
    chances[positives] = _chances(whole.positive_mass[positives] + whole.negative_mass[positives], MOST_POSITIVES)
    if len(negatives) > MOST_NEGATIVES:
        mass = whole.negative_mass[negatives]
        chances[negatives] = _chances(mass, MOST_NEGATIVES // 2)
        _, pilot = _draw(whole, chances, rng)
        ranks = _rank_by_likeness(whole.points, positives, negatives, pilot, rng)
        chances[negatives] = _chances(mass / ranks, MOST_NEGATIVES)
    return _draw(whole, chances, rng)


def _rank_by_likeness(
    points: np.ndarray, positives: np.ndarray, negatives: np.ndarray, pilot: WeightedPoints, rng: np.random.Generator
) -> np.ndarray:
    """Each negative's better rank, from 1, by distance and by trend, in a space learned from the pilot sample."""
    projection, _ = learn_projection(pilot.points, pilot.positive_mass, pilot.negative_mass, rng)
    projection = projection.astype(np.float32)
    anchors = points[rng.permutation(positives)[:RANKING_CENTERS]] @ projection[:, :-1]
    blocks = map_blocks(
        _remoteness, points, projection, anchors, n_items=len(points), block_size=RANKING_BLOCK_ROWS, local=True
    )
    remoteness = np.hstack([block for _, block in blocks])[:, negatives]
    ranks = np.empty(remoteness.shape)
    for rank, values in zip(ranks, remoteness, strict=True):
        rank[np.argsort(values)] = np.arange(1, len(negatives) + 1)
    return ranks.min(axis=0)


def _remoteness(points: np.ndarray, projection: np.ndarray, anchors: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Two rows that are low for a point like the positives: its distance from the nearest, and minus its trend."""
    projected = points[start:stop] @ projection
    to_nearest = sq_distances(anchors, projected[:, :-1]).min(axis=0)
    return np.stack([to_nearest, -projected[:, -1]])


def _chances(priorities: np.ndarray, count: int) -> np.ndarray:
    """Chances in proportion to the priorities, but at most 1, that add up to about `count`."""
    if len(priorities) <= count:
        return np.ones(len(priorities))
    chances = np.zeros(len(priorities))
    for _ in range(CAPPING_ROUNDS):
        is_sure = chances >= 1
        n_left = count - np.count_nonzero(is_sure)
        scale = n_left / priorities[~is_sure].sum()
        chances = np.minimum(priorities * scale, 1)
    return chances


def _draw(whole: WeightedPoints, chances: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, WeightedPoints]:
    kept = np.flatnonzero(rng.random(len(chances)) < chances)
    sample = whole.take(kept)
    return kept, sample._replace(
        positive_mass=sample.positive_mass / chances[kept],
        negative_mass=sample.negative_mass / chances[kept],
        own_mass=sample.own_mass / chances[kept],
    )
