"""The signals that need no label: how isolated, how tightly grouped and how extreme each candidate is.

They are scores from outlier detection, made free of units: the distance to the k-th neighbour (Ramaswamy et al., 2000),
ratios of densities as in the local outlier factor (Breunig et al., 2000), lengths along the major and minor principal
axes (Shyu et al., 2003), and empirical tail probabilities as in ECOD (Li et al., 2022).

The learned weights are tied to the constants here. Run `python -m training` after changing one.
"""

import numpy as np

from rarefind.discovery.ranking.algebra import thinned, top_rank
from rarefind.discovery.ranking.neighborhoods import FAR, NEAR, REVERSE, Neighborhoods

# Pairs of neighbour ranks. A compact group whose size lies between them makes the distance jump.
JUMPS = ((2, 10), (4, 12), (6, 24), (10, 30), (16, 64), (30, 64), (6, 64))
CLOSE = slice(8, 24)  # the neighbours just outside a small group
AROUND = slice(32, None)  # and those outside a larger one
SMOOTHED_OVER = (3, 11)  # neighbours, besides the row itself
SPREAD_FLOOR = 0.05  # in log units; keeps a grid, whose rows all look alike, from magnifying its rounding
TAIL_ROWS = 200_000  # that each column's distribution is taken from


def neighborhood_signals(hoods: Neighborhoods, counts: np.ndarray, typical: np.ndarray) -> dict[str, np.ndarray]:
    """`typical` indexes the kept points that are an even sample of the table."""
    neighbors = hoods.neighbors
    radius = hoods.log_radius
    near_of_neighbors = hoods.all_near[neighbors]
    far_of_neighbors = hoods.all_far[neighbors]

    def relative(values: np.ndarray) -> np.ndarray:
        return _relative(values, typical)

    jumps = {pair: relative(radius(pair[1]) - radius(pair[0])) for pair in JUMPS}
    jump_most = np.arcsinh(2 * np.max(list(jumps.values()), axis=0))
    jump_of_neighbors = (far_of_neighbors[:, :5] - near_of_neighbors[:, :5]).mean(axis=1)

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
        "radius_24": radius(24) - usual_radius,
        "radius_64": radius(64) - usual_radius,
        "radius_relative": relative(radius(2)),
        "sparser_than_close": relative(radius(NEAR) - near_of_neighbors[:, CLOSE].mean(axis=1)),
        "sparser_than_around": relative(radius(NEAR) - near_of_neighbors[:, AROUND].mean(axis=1)),
        "sparser_at_24": relative(radius(FAR) - far_of_neighbors[:, AROUND].mean(axis=1)),
        "radius_rank": top_rank(radius(8), typical),
        "jump_2": jumps[2, 10],
        "jump_6": jumps[6, 24],
        "jump_most": jump_most,
        "groups_ahead": np.log1p(n_groups_ahead).clip(max=4),
        "jump_of_neighbors": np.arcsinh(2 * relative(jump_of_neighbors)),
        "times_listed": np.log((hoods.all_times_listed[hoods.points] + 1) / REVERSE),
        "mutual": (hoods.log_radii[:, :NEAR] <= near_of_neighbors[:, :NEAR]).mean(axis=1),
        "rank_of_denser": np.log1p(rank_of_denser),
        "duplicates_beyond_neighbors": np.maximum(extra_duplicates, 0),
    }


def smoothed_rows(view: np.ndarray, hoods: Neighborhoods, n_neighbors: int) -> np.ndarray:
    """Each row averaged with its nearest neighbours: a lone outlier is drawn in, and an outlying group stays put."""
    total = view[hoods.points]
    for rank in range(n_neighbors):
        total += view[hoods.neighbors[:, rank]]
    return total / np.float32(n_neighbors + 1)


def position_signals(
    rows: np.ndarray, *, smoothed: np.ndarray, tails: np.ndarray, log_radius: np.ndarray, typical: np.ndarray
) -> dict[str, np.ndarray]:
    """`rows` and `smoothed` are centred, and in units of the table's spread."""
    sample = rows[typical].astype(float)
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    variances = variances.clip(0)
    mean_variance = 1 / len(variances)
    sq_coordinates = np.square(rows @ axes.astype(np.float32))
    is_minor = np.arange(len(variances)) < max(1, len(variances) // 2)
    major_weights = variances / (variances + 2 * mean_variance)
    minor_weights = np.where(is_minor, 1 / (variances + 0.01 * mean_variance), 0)

    def length(weights: np.ndarray) -> np.ndarray:
        return _relative(_log_root(sq_coordinates @ weights.astype(np.float32)), typical)

    return {
        "out_along_major_axes": length(major_weights),
        "out_along_minor_axes": length(minor_weights),
        # The mean shift is SEDER's density gradient at a bandwidth that adapts to the row.
        "mean_shift": _log_root(np.square(smoothed - rows).sum(axis=1)) - log_radius,
        "tail_sum_rank": top_rank(tails.sum(axis=1), typical),
    }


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


def _log_root(squares: np.ndarray) -> np.ndarray:
    return 0.5 * np.log(squares + 1e-6)


def _relative(values: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """The distance from the typical median, in interdecile ranges."""
    low, middle, high = np.quantile(values[typical], [0.1, 0.5, 0.9])
    return (values - middle) / (high - low + SPREAD_FLOOR)
