"""The signals that need no label: how isolated, how tightly grouped and how extreme each candidate is.

They are scores from outlier detection, made free of units: the distance to the k-th neighbour (Ramaswamy et al., 2000),
ratios of densities as in the local outlier factor (Breunig et al., 2000), the length along the minor principal
axes (Shyu et al., 2003), and empirical tail probabilities as in ECOD (Li et al., 2022).

The learned weights are tied to the constants here. Run `python -m training` after changing one.
"""

import numpy as np

from rarefind.discovery.ranking.algebra import TINY, thinned, top_rank
from rarefind.discovery.ranking.neighborhoods import NEAR, REVERSE, Neighborhoods

# Pairs of neighbour ranks. A compact group whose size lies between them makes the distance jump.
JUMPS = ((2, 10), (4, 12), (6, 24), (10, 30), (16, 64), (30, 64), (6, 64))
AROUND = slice(32, None)  # the neighbours outside a group of up to some 30 rows
SMOOTHED_OVER = 11  # neighbours, besides the row itself
SPREAD_FLOOR = 0.05  # in log units; keeps a grid, whose rows all look alike, from magnifying its rounding
TAIL_ROWS = 200_000  # that each column's distribution is taken from


def neighborhood_signals(hoods: Neighborhoods, counts: np.ndarray, typical: np.ndarray) -> dict[str, np.ndarray]:
    """`typical` indexes the kept points that are an even sample of the table."""
    neighbors = hoods.neighbors
    radius = hoods.log_radius
    near_of_neighbors = hoods.all_near[neighbors]

    def relative(values: np.ndarray) -> np.ndarray:
        return _relative(values, typical)

    jumps = [relative(radius(outer) - radius(inner)) for inner, outer in JUMPS]
    jump_most = np.arcsinh(2 * np.max(jumps, axis=0))
    jump_of_neighbors = (hoods.all_far[neighbors[:, :5]] - near_of_neighbors[:, :5]).mean(axis=1)

    # A density peak has no denser point among its nearest neighbours (Rodriguez and Laio, 2014).
    is_denser = near_of_neighbors < radius(NEAR)[:, None]
    is_denser[:, -1] = True
    rank_of_denser = is_denser.argmax(axis=1)
    # One striking group is likely a class. Where there are dozens, they are just how the table is made.
    peak_jumps = np.sort(jump_most[rank_of_denser >= REVERSE])
    n_groups_ahead = len(peak_jumps) - peak_jumps.searchsorted(jump_most, "right")

    usual_radius = np.median(radius(8)[typical])
    extra_duplicates = np.log(counts[hoods.points]) - np.log(counts[neighbors].max(axis=1))
    return {
        "radius_3": radius(3) - usual_radius,
        "radius_64": radius(64) - usual_radius,
        "sparser_than_around": relative(radius(NEAR) - near_of_neighbors[:, AROUND].mean(axis=1)),
        "radius_rank": top_rank(radius(8), typical),
        "jump_most": jump_most,
        "groups_ahead": np.log1p(n_groups_ahead).clip(max=4),
        "jump_of_neighbors": np.arcsinh(2 * relative(jump_of_neighbors)),
        "times_listed": np.log((hoods.all_times_listed[hoods.points] + 1) / REVERSE),
        "mutual": (hoods.log_radii[:, :NEAR] <= near_of_neighbors[:, :NEAR]).mean(axis=1),
        "rank_of_denser": np.log1p(rank_of_denser),
        "duplicates_beyond_neighbors": np.maximum(extra_duplicates, 0),
    }


def smoothed_rows(view: np.ndarray, hoods: Neighborhoods) -> np.ndarray:
    """Each row averaged with its nearest neighbours: a lone outlier is drawn in, and an outlying group stays put."""
    total = view[hoods.points]
    for rank in range(SMOOTHED_OVER):
        total += view[hoods.neighbors[:, rank]]
    return total / np.float32(SMOOTHED_OVER + 1)


def out_along_minor_axes(rows: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """How far each row breaks the table's correlations. `rows` are centred, and in units of the table's spread."""
    sample = rows[typical].astype(float)
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    n_minor = max(1, len(variances) // 2)
    floor = 0.01 / len(variances)  # of the mean variance
    weights = 1 / (variances[:n_minor].clip(0) + floor)
    sq_lengths = np.square(rows @ axes[:, :n_minor].astype(np.float32)) @ weights.astype(np.float32)
    return _relative(0.5 * np.log(sq_lengths + TINY), typical)


def tail_surprises(view: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each cell of these points, minus the log of the share of rows that lie as far out on its side."""
    sample = thinned(view, TAIL_ROWS)
    surprises = np.empty((len(points), view.shape[1]), np.float32)
    for j, values in enumerate(np.ascontiguousarray(view[points].T)):
        column = np.sort(sample[:, j])
        n_as_low = column.searchsorted(values, "right")
        n_as_high = len(column) - column.searchsorted(values, "left")
        n_beyond = np.maximum(np.minimum(n_as_low, n_as_high), 1)
        surprises[:, j] = np.log(len(column) / n_beyond)
    return surprises


def _relative(values: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """The distance from the typical median, in interdecile ranges."""
    low, middle, high = np.quantile(values[typical], [0.1, 0.5, 0.9])
    return (values - middle) / (high - low + SPREAD_FLOOR)
