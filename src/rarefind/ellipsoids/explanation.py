"""Split a row's distance from an ellipsoid among the features."""

from typing import NamedTuple

import numpy as np


class EllipsoidExplanation(NamedTuple):
    """Why each row is, or is not, like a labelled example.

    Attributes
    ----------
    example : int array of shape (n_rows,)
        The training row at the centre of the ellipsoid that speaks for each row.
    sq_distance : array of shape (n_rows,)
        From that centre, over the ellipsoid's squared radius: under 1 is inside.
    apart : array of shape (n_rows, n_features)
        Each feature's part of `sq_distance`. The largest are what puts a row outside.
    toward : array of shape (n_rows, n_features)
        How much closer each feature brings the row than the column's median would. The largest are what puts a row
        inside. They add up to the squared distance of the row of medians, less `sq_distance`.
    """

    example: np.ndarray
    sq_distance: np.ndarray
    apart: np.ndarray
    toward: np.ndarray


def split_distance(
    offsets: np.ndarray, typical: np.ndarray, factor: np.ndarray, sq_radius: float, stretch: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """`apart` and `toward`, from the offsets of rows and of the typical row from the centre.

    Both are exact Shapley values, which have a closed form for a quadratic. `stretch` maps features to the space of
    the ellipsoid.
    """

    def half_gradient(vectors: np.ndarray) -> np.ndarray:
        if stretch is not None:
            vectors = vectors @ stretch
        vectors = (vectors + vectors @ factor.T @ factor) / sq_radius
        if stretch is not None:
            vectors = vectors @ stretch.T
        return vectors

    gradients = half_gradient(offsets)
    apart = offsets * gradients
    toward = (typical - offsets) * (gradients + half_gradient(typical))
    return apart, toward
