"""Groups of rows that anyone would see in a picture of the table, and whether each has an answer yet.

A group is a nearly closed set of the nearest-neighbour graph: a strongly connected component in which most rows have
all their neighbours inside. That finds islands of any size and shape, and tight knots within a crowd. The
graph is that of the pool's sample, so a large table shows only groups of about one row in 2,000 or more.
"""

from typing import NamedTuple

import numpy as np

from rarefind.discovery.pool import Pool
from rarefind.neighbors.exact import nearest_neighbors
from rarefind.neighbors.gaps import sq_dist_to_nearest

N_NEIGHBORS = 7  # with fewer, closed sets arise by chance; the smallest group has one row more
INSIDE_SHARE = 0.5  # of a component's rows: the others may have a neighbour outside, as at the rim of a loose group
LARGE_SHARE = 0.01  # of the rows
MOST_SMALL_GROUPS = 20  # more than these are the texture of the table, and only the large ones count


class Group(NamedTuple):
    points: np.ndarray  # the densest first
    sq_radii: np.ndarray  # from each to its last neighbour
    n_rows: float


def striking_groups(pool: Pool) -> list[Group]:
    """The largest first."""
    points, weights = pool.sample
    if len(points) <= 2 * N_NEIGHBORS:
        return []
    view = pool.compact[points]
    neighbors, sq_dist = nearest_neighbors(view, N_NEIGHBORS)
    sq_radii = sq_dist[:, -1]
    closed = _closed_sets(neighbors)
    large = [members for members in closed if weights[members].sum() >= LARGE_SHARE * pool.n_rows]
    if len(closed) - len(large) > MOST_SMALL_GROUPS:
        closed = large

    groups = []
    for members in closed:
        members = members[np.argsort(sq_radii[members], kind="stable")]
        groups.append(Group(points[members], sq_radii[members], weights[members].sum()))
    return sorted(groups, key=lambda group: -group.n_rows)


def unanswered(groups: list[Group], pool: Pool, answered: np.ndarray) -> list[Group]:
    """The groups in which no row has an answered point among its neighbours. A skip is an answer."""
    answered_view = pool.compact[answered]
    left = []
    for group in groups:
        if np.isin(answered, group.points).any():
            continue
        sq_gaps = sq_dist_to_nearest(pool.compact[group.points], answered_view)
        if np.all(sq_gaps > group.sq_radii):
            left.append(group)
    return left


def _closed_sets(neighbors: np.ndarray) -> list[np.ndarray]:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    n_points, n_neighbors = neighbors.shape
    starts = np.arange(n_points + 1, dtype=np.int32) * n_neighbors
    graph = csr_array((np.ones(neighbors.size), neighbors.ravel(), starts), shape=(n_points, n_points))
    _, components = connected_components(graph, connection="strong")
    is_inside = np.all(components[neighbors] == components[:, None], axis=1)
    inside_shares = np.bincount(components, is_inside) / np.bincount(components)
    return [np.flatnonzero(is_inside & (components == each)) for each in np.flatnonzero(inside_shares >= INSIDE_SHARE)]
