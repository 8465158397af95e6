"""Approximate neighbours from an inverted-file index (IVF; Sivic and Zisserman, 2003; Jégou, Douze and Schmid, 2011).

k-means gives centroids, each point joins the list of its nearest centroid, and a query probes the lists whose centroids
are nearest to it. Distances are exact; only that shortlist is approximate. The rows of a small, tight group have much
the same nearest centroids, and probe more lists once they have found one of their own, so a border between lists
seldom hides them from each other.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rarefind.compute.blocks import map_blocks, run_blocks
from rarefind.compute.memory import require_memory
from rarefind.kernels.neighbor_search import InvertedLists, rank_in_lists
from rarefind.kernels.ranking import BLOCK_WORK, NO_KEY, PAIR_OVERHEAD, Neighbors, Ranking, new_ranking, split_keys
from rarefind.kernels.simd.jit import read_only
from rarefind.kernels.simd.lanes import WIDTH, aligned_empty
from rarefind.kernels.tiles import pack_tiles
from rarefind.neighbors.kd_tree import split_rows

SAMPLE_PER_ROOT = 80  # k-means sees this many rows times √n, which makes about 1.4·√n lists
LARGEST_SAMPLE = 2**21  # which keeps the lists few enough to number them in a uint16
LLOYD_STEPS = 2  # the lists need only be compact, not optimal, and each step costs a search
MIN_PROBES = 4  # lists that a point searches however long they are, its own included
MAX_PROBES = 64  # each costs two bytes for every point
TIGHT = 0.3  # a point is in a tight group if its nearest neighbour is within this share of its depth
TIGHT_ONE_IN = 32  # at most one point in this many counts as such,
WIDENING = 6  # and gets a shortlist this many times as long: together, under a fifth more work
BLOCK_ROWS = 2**14  # at most, which bounds the keys that a block holds
BLOCK_TILE_ROWS = 2**13  # tiles × features that a block packs: 2 MB, which stays in the cache


class _InvertedFile(NamedTuple):
    lists: InvertedLists
    centroids: InvertedLists  # as one list
    probes: np.ndarray  # (n_points, n_probes) each point's nearest lists, its own first
    depths: np.ndarray  # (n_points,) squared distance to its own centroid
    window: int  # the tiles in a shortlist


def search_inverted_file(points: np.ndarray, k: int, shortlist: int) -> Iterator[tuple[np.ndarray, Neighbors]]:
    """Yield blocks of row numbers and their neighbours, comparing each row with about `shortlist` others."""
    n_points, n_features = points.shape
    work = f"Finding neighbours among {n_points:,} rows of {n_features:,} features"
    require_memory(1.2 * points.nbytes + 64 * n_points, work)
    index = _build_index(points, shortlist)
    lists = index.lists
    tile_work = WIDTH * shortlist * (n_features + PAIR_OVERHEAD)
    block_size = max(1, int(2 * BLOCK_WORK // tile_work))
    blocks = map_blocks(
        _search_tiles, index, k, n_items=len(lists.values), block_size=block_size, description="Finding neighbours"
    )
    for block, neighbors in blocks:
        yield lists.rows[lists.edges[block.start] : lists.edges[block.stop]], neighbors


def _build_index(points: np.ndarray, shortlist: int) -> _InvertedFile:
    centroids = _k_means(points)
    n_lists = len(centroids)
    n_affordable = (shortlist - n_lists) * n_lists / len(points)  # the centroids count against the shortlist too
    n_probes = int(np.clip(n_affordable, MIN_PROBES, MAX_PROBES))
    probes, depths = _nearest_centroids(points, centroids, min(n_probes, n_lists), "Grouping rows")
    lists = _make_lists(points, probes[:, 0], depths, n_lists)
    return _InvertedFile(lists, _one_list(centroids), probes, depths, window=shortlist // WIDTH)


def _k_means(points: np.ndarray) -> np.ndarray:
    """Centroids that start from the kd-tree leaves of a sample, so that their lists have like lengths."""
    size = min(len(points), int(SAMPLE_PER_ROOT * math.sqrt(len(points))), LARGEST_SAMPLE)
    chosen = np.random.default_rng(0).choice(len(points), size, replace=False)
    sample = read_only(points[np.sort(chosen)])
    order, cuts = split_rows(sample, WIDTH)
    centroids = _means(sample[order], starts=np.unique(np.append(cuts[:, 1], 0)))
    for _ in range(LLOYD_STEPS):
        homes = _nearest_centroids(sample, centroids, 1)[0].ravel()
        order = homes.argsort(kind="stable")
        centroids = _means(sample[order], starts=np.unique(homes[order], return_index=True)[1])
    return centroids


def _means(rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    sums = np.add.reduceat(rows, starts, dtype=np.float64)
    sizes = np.diff(starts, append=len(rows))
    return read_only(sums / sizes[:, None], np.float32)


def _nearest_centroids(
    points: np.ndarray, centroids: np.ndarray, count: int, description: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's `count` nearest centroids, and its squared distance to the first."""
    nearest = np.empty((len(points), count), np.uint16)
    depths = np.empty(len(points), np.float32)
    row_work = len(centroids) * (points.shape[1] + PAIR_OVERHEAD)
    block_size = int(np.clip(BLOCK_WORK // row_work, WIDTH, BLOCK_ROWS))
    shared = points, _one_list(centroids), count
    blocks = map_blocks(_rank_centroids, *shared, n_items=len(points), block_size=block_size, description=description)
    for block, (indices, sq_dist) in blocks:
        nearest[block] = indices
        depths[block] = sq_dist
    return nearest, depths


def _rank_centroids(points: np.ndarray, centroids: InvertedLists, count: int, start: int, stop: int) -> Neighbors:
    size = stop - start
    search = _ListSearch(centroids, points[start:stop], np.full(size, -1, np.int32), new_ranking(size, count))
    search.visit_all(np.arange(size))
    indices, sq_dist = search.neighbors()
    return indices.astype(np.uint16), sq_dist[:, 0].copy()


def _make_lists(points: np.ndarray, homes: np.ndarray, depths: np.ndarray, n_lists: int) -> InvertedLists:
    """Within a list, points go from its centroid outwards."""
    rows = homes.argsort(kind="stable").astype(np.int32)
    bounds = np.append(0, np.bincount(homes, minlength=n_lists).cumsum())
    tile_starts = []
    for start, stop in pairwise(bounds):
        members = rows[start:stop]
        rows[start:stop] = members[depths[members].argsort(kind="stable")]
        tile_starts.append(np.arange(start, stop, WIDTH))
    edges = np.concatenate([*tile_starts, [len(rows)]])
    values = aligned_empty((len(edges) - 1, points.shape[1], WIDTH), np.float32)
    lists = InvertedLists(rows, edges, np.searchsorted(edges, bounds), values)
    run_blocks(_fill_lists, points, lists, n_items=len(values), block_size=max(1, BLOCK_TILE_ROWS // points.shape[1]))
    return lists


def _one_list(points: np.ndarray) -> InvertedLists:
    return _make_lists(points, np.zeros(len(points), np.uint16), np.zeros(len(points), np.float32), n_lists=1)


def _fill_lists(points: np.ndarray, lists: InvertedLists, start: int, stop: int) -> None:
    """A list's last tile is filled up with the points that follow, which the search masks out."""
    positions = np.minimum(lists.edges[start:stop, None] + np.arange(WIDTH), len(lists.rows) - 1)
    pack_tiles(points.take(lists.rows[positions.ravel()], axis=0), lists.values[start:stop])


class _ListSearch(NamedTuple):
    """A block of queries, and the nearest points that they have met so far. A slot is a query's place in the block."""

    lists: InvertedLists
    queries: np.ndarray
    own_rows: np.ndarray  # the row that each query must not list, or -1
    ranking: Ranking

    def visit(self, slots: np.ndarray, visits: np.ndarray) -> None:
        """Each row of `visits` has the start and stop of a run of `slots`, and of the tiles to compare them with."""
        n_features = self.queries.shape[1]
        lanes = aligned_empty((n_features + 2, WIDTH), np.float32)
        lanes.fill(0)
        features = np.arange(n_features, dtype=np.uint32)
        queries = read_only(self.queries)
        rank_in_lists(self.lists, queries, read_only(self.own_rows), slots, visits, features, lanes, self.ranking)

    def visit_all(self, slots: np.ndarray) -> None:
        self.visit(slots, np.array([[0, len(slots), 0, len(self.lists.values)]]))

    def neighbors(self) -> Neighbors:
        return split_keys(self.ranking.keys[:, : self.ranking.k])


def _search_tiles(index: _InvertedFile, k: int, start: int, stop: int) -> Neighbors:
    """The neighbours of the points in a run of tiles."""
    lists = index.lists
    rows = lists.rows[lists.edges[start] : lists.edges[stop]]
    is_filled = np.arange(WIDTH) < np.diff(lists.edges[start : stop + 1])[:, None]
    queries = lists.values[start:stop].transpose(0, 2, 1)[is_filled]
    search = _ListSearch(lists, queries, rows, new_ranking(len(rows), k))

    everyone = np.arange(len(rows))
    search.visit(everyone, _visits_at_home(index, start, stop))
    n_done = _probe(index, search, everyone, index.probes[rows], n_done=1, n_tiles=index.window)

    tight = _in_tight_groups(search, index.depths[rows])
    n_lists = len(lists.list_edges) - 1
    more_probes, _ = _rank_centroids(queries[tight], index.centroids, min(2 * MAX_PROBES, n_lists), 0, len(tight))
    _probe(index, search, tight, more_probes, n_done=n_done[tight], n_tiles=WIDENING * index.window)

    short = np.flatnonzero(search.ranking.keys[:, k - 1] == NO_KEY)  # their lists held fewer than k points
    search.ranking.keys[short] = NO_KEY
    search.visit_all(short)
    return search.neighbors()


def _rims(index: _InvertedFile) -> tuple[np.ndarray, np.ndarray]:
    """The start and stop of the tiles that outsiders search in each list: of an overlong one, only the outermost."""
    edges = index.lists.list_edges
    return np.maximum(edges[:-1], edges[1:] - index.window), edges[1:]


def _visits_at_home(index: _InvertedFile, start: int, stop: int) -> np.ndarray:
    """Each tile searches its own list: in an overlong one, only the tiles at about its own depth."""
    lists = index.lists
    homes = index.probes[lists.rows[lists.edges[start:stop]], 0]
    rim_starts, list_stops = _rims(index)
    first = np.clip(np.arange(start, stop) - index.window // 2, lists.list_edges[homes], rim_starts[homes])
    last = np.minimum(first + index.window, list_stops[homes])
    slot_edges = lists.edges[start : stop + 1] - lists.edges[start]
    return np.column_stack([slot_edges[:-1], slot_edges[1:], first, last])


def _probe(
    index: _InvertedFile,
    search: _ListSearch,
    slots: np.ndarray,
    probes: np.ndarray,
    *,
    n_done: np.ndarray | int,
    n_tiles: int,
) -> np.ndarray:
    """Go on through each query's `probes` until it has seen `n_tiles`. Return how many lists it has then searched."""
    first, last = _rims(index)
    tiles_seen = (last - first)[probes].cumsum(axis=1)
    n_wanted = np.maximum(np.count_nonzero(tiles_seen <= n_tiles, axis=1), MIN_PROBES)
    ranks = np.arange(probes.shape[1])
    is_wanted = (np.reshape(n_done, (-1, 1)) <= ranks) & (ranks < n_wanted[:, None])
    # All the queries of a list go together, so that its tiles are loaded once.
    wanted_lists = probes[is_wanted]
    askers = slots[is_wanted.nonzero()[0]]
    by_list = askers[wanted_lists.argsort(kind="stable")]
    bounds = np.append(0, np.bincount(wanted_lists, minlength=len(last)).cumsum())
    search.visit(by_list, np.column_stack([bounds[:-1], bounds[1:], first, last]))
    return np.minimum(n_wanted, probes.shape[1])


def _in_tight_groups(search: _ListSearch, depths: np.ndarray) -> np.ndarray:
    """The slots whose nearest neighbour so far is much closer than their centroid, the tightest first."""
    _, nearest = split_keys(search.ranking.keys[:, 0])
    tightness = nearest / depths.astype(float).clip(1e-100, 1e100)  # neither 0/0 nor ∞/∞
    tight = np.flatnonzero(tightness < TIGHT)
    most = len(depths) // TIGHT_ONE_IN + WIDTH
    return tight[tightness[tight].argsort(kind="stable")[:most]]
