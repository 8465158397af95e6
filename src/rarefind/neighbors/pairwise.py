"""All squared distances between two small sets of rows, by one matrix product: ‖x − y‖² = −2x·y + ‖x‖² + ‖y‖².

This is fast, but only as precise as the rows' own squared lengths.
"""

import numpy as np


def sq_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From each of `rows` to each of `others`, of shape (n_rows, n_others)."""
    row_lengths = np.einsum("ij,ij->i", rows, rows)
    other_lengths = np.einsum("ij,ij->i", others, others)
    return _completed(rows @ (-2 * others.T), row_lengths[:, None], other_lengths, floor=0)


def weighted_sq_distances(
    rows: np.ndarray, weighted: np.ndarray, columns: np.ndarray, sq_lengths: np.ndarray, *, floor: float | np.floating
) -> np.ndarray:
    """From each row to each column, under feature weights that `weighted` and the columns' `sq_lengths` already hold.

    It serves a caller that measures many rows against the same columns. No result is below `floor`.
    """
    row_lengths = (weighted * rows).sum(axis=1)
    return _completed((-2 * weighted) @ columns, sq_lengths, row_lengths[:, None], floor=floor)


def _completed(
    cross_terms: np.ndarray, first: np.ndarray, second: np.ndarray, floor: float | np.floating
) -> np.ndarray:
    """Add both squared lengths in place. Rounding can leave the distance between equal rows below zero."""
    cross_terms += first
    cross_terms += second
    return np.maximum(cross_terms, floor, out=cross_terms)
