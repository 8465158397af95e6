"""Runs of features that only mean something together, such as the entries of an embedding.

A block has hundreds of features, and yet is one column of the table. Counted one by one, they would drown the others.
"""

import numpy as np

from rarefind.encoding.kinds.protocol import Feature

FEWEST_ENTRIES = 32  # a shorter run, such as the parts of a date, drowns nothing


def block_numbers(features: list[Feature]) -> np.ndarray:
    """A number for each feature, from 0. The features of a block share theirs, and any other has its own."""
    keys: dict[tuple[str, str] | int, int] = {}
    numbers = np.empty(len(features), np.intp)
    for position, feature in enumerate(features):
        is_entry = feature.part.is_linear and feature.part.fixed_scale
        key = (feature.column, feature.kind) if is_entry else position
        numbers[position] = keys.setdefault(key, position)
    is_short = np.bincount(numbers)[numbers] < FEWEST_ENTRIES
    numbers[is_short] = np.flatnonzero(is_short)
    return np.unique(numbers, return_inverse=True)[1]


def block_means(values: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """For each feature, the mean of `values` over its block."""
    means = np.bincount(blocks, values) / np.bincount(blocks)
    return means[blocks].astype(values.dtype)
