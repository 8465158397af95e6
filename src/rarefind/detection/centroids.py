"""Class centroids under cosine similarity, refined on unlabelled rows.

A few labels place a class only roughly among hundreds of features, and the pool can place it better. This is
expectation-maximisation with the labelled rows held fixed (Nigam, McCallum, Thrun and Mitchell, "Text classification
from labeled and unlabeled documents using EM", 2000), on the unit sphere. Directions in which rows of one class vary
most are shrunk first, as in regularised discriminant analysis (Friedman, 1989).
"""

from typing import NamedTuple

import numpy as np

from rarefind.compute.logistic import softmax

# These were chosen on intents of the BANKING77 corpus, as hashed n-grams and as sentence embeddings.
SHARPNESS = 22.0  # log odds for a unit of cosine
LABEL_WEIGHT = 6.0  # in pool rows, whose classes are only guessed
N_STEPS = 4
N_AXES = 48  # that are shrunk; the later ones hardly would be
AXIS_RIDGE = 2.0  # times the variance along a typical other axis
FEATURE_RIDGE = 3.0  # times the mean variance of a feature
NOISE_ROWS = 3.0  # the mean of this many rows is half noise, which lowers its cosine with the rest of its class

TINY = 1e-12  # stands in for a length or a variance of zero
LEAST_SQ_LENGTH = 1e-2  # less is what rounding leaves of a class without its only point


class Sphere(NamedTuple):
    """A map to unit vectors: centre, scale each feature, shrink some axes, and divide by the length."""

    center: np.ndarray
    gains: np.ndarray
    axes: np.ndarray  # orthonormal columns
    kept: np.ndarray  # the share of each axis that remains

    @classmethod
    def around(cls, view: np.ndarray) -> "Sphere":
        """With no axes yet. The gains tame a few features that vary far more than the many others."""
        variances = view.var(axis=0)
        gains = 1 / np.sqrt(variances + FEATURE_RIDGE * variances.mean() + TINY)
        return cls(view.mean(axis=0), gains, np.zeros((len(gains), 0), view.dtype), np.zeros(0, view.dtype))

    def shrunk(self, vectors: np.ndarray) -> np.ndarray:
        return vectors - ((vectors @ self.axes) * (1 - self.kept)) @ self.axes.T

    def points(self, view: np.ndarray) -> np.ndarray:
        return unit_rows(self.shrunk((view - self.center) * self.gains))

    def whitened(self, points: np.ndarray, memberships: np.ndarray, rng: np.random.Generator) -> "Sphere":
        """With the main axes of the points about their classes' means, by a randomised SVD (Halko et al., 2011)."""
        means = memberships.T @ points / (memberships.sum(axis=0)[:, None] + TINY)
        residuals = points - memberships @ means
        n_rows, n_features = points.shape
        n_axes = min(N_AXES, n_features // 2, n_rows // 8)  # an axis of fewer rows is chance
        basis = rng.standard_normal((n_features, n_axes), np.float32)
        for _ in range(2):
            basis, _ = np.linalg.qr(residuals.T @ (residuals @ basis))
        projected = residuals @ basis
        variances, rotation = np.linalg.eigh(projected.T @ projected)
        total = np.einsum("ij,ij->", residuals, residuals)
        typical = max(total - variances.sum(), TINY * (1 + total)) / (n_features - n_axes)
        kept = np.sqrt((1 + AXIS_RIDGE) * typical / (np.maximum(variances, typical) + AXIS_RIDGE * typical))
        return self._replace(axes=basis @ rotation, kept=kept)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + TINY)[:, None]


def refined(points: np.ndarray, memberships: np.ndarray, is_labeled: np.ndarray, n_steps: int = N_STEPS) -> np.ndarray:
    """`memberships`, of shape (n_points, n_classes), with those of the unlabelled points estimated anew.

    A point is compared with centroids that leave it out, or it would hold itself in any small class.
    """
    for _ in range(n_steps):
        cosines = held_out_cosines(points, memberships, is_labeled)
        guessed = softmax(SHARPNESS * cosines + np.log(memberships.sum(axis=0) + TINY), axis=1)
        memberships = np.where(is_labeled[:, None], memberships, guessed)
    return memberships


def held_out_cosines(points: np.ndarray, memberships: np.ndarray, is_labeled: np.ndarray) -> np.ndarray:
    """Of each point with each class's centroid, which leaves that point out."""
    own = memberships * _weights(is_labeled)
    sums = own.T @ points
    products = points @ sums.T
    sq_lengths = np.einsum("ij,ij->i", sums, sums) - 2 * own * products + own**2
    return np.clip((products - own) / np.sqrt(np.maximum(sq_lengths, LEAST_SQ_LENGTH)), -1, 1)


def centroids(points: np.ndarray, memberships: np.ndarray, is_labeled: np.ndarray) -> np.ndarray:
    """Each class's direction, of shape (n_classes, n_features). That of few rows is longer, to make up for noise."""
    own = memberships * _weights(is_labeled)
    n_effective = own.sum(axis=0) ** 2 / (np.square(own).sum(axis=0) + TINY)  # Kish's sample size
    return unit_rows(own.T @ points) * np.sqrt(1 + NOISE_ROWS / np.maximum(n_effective, 1))[:, None]


def _weights(is_labeled: np.ndarray) -> np.ndarray:
    return np.where(is_labeled, LABEL_WEIGHT, 1).astype(np.float32)[:, None]
