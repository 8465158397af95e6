"""Neighbours from a shortlist: k-means cuts the points into cells, and each point searches the cells nearest to it.

Distances are exact; only the shortlist is approximate. The rows of a small, tight group have much the same nearest
centres, and search more cells once they have found one of their own, so a border seldom hides them from each other.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rarefind.compute.blocks import map_blocks, run_blocks
from rarefind.compute.memory import require_memory
from rarefind.kernels.ranking import (
    BLOCK_WORK,
    NO_KEY,
    PAIR_OVERHEAD,
    Neighbors,
    Ranking,
    kth_distance,
    new_ranking,
    offer_tile,
    split_keys,
)
from rarefind.kernels.simd.jit import bare_kernel, read_only
from rarefind.kernels.simd.lanes import WIDTH, aligned_empty, first_lanes
from rarefind.kernels.tree import split_rows

SAMPLE_PER_ROOT = 80  # k-means sees this many rows times √n, which makes about 1.4·√n cells
LLOYD_STEPS = 2
MIN_PROBES = 4  # cells that a point searches however large they are, its own included
TIGHT = 0.3  # a point is in a tight group if its nearest neighbour is within this share of its depth
TIGHT_ONE_IN, WIDENING = 32, 6  # at most one point in 32 counts as such, and gets a shortlist six times as long


class Tiles(NamedTuple):
    """Points in cell order. Each cell starts a new tile."""

    rows: np.ndarray  # (n_points,) row numbers
    edges: np.ndarray  # (n_tiles + 1,) where each tile starts in `rows`
    cell_edges: np.ndarray  # (n_cells + 1,) each cell's first tile
    values: np.ndarray  # (n_tiles, n_features, 64)


class _Index(NamedTuple):
    tiles: Tiles
    centers: Tiles
    probes: np.ndarray  # (n_points, n_probes) each point's nearest cells, its own first
    depths: np.ndarray  # (n_points,) squared distance to its own centre
    window: int  # the tiles in a shortlist


def search_cells(points: np.ndarray, k: int, shortlist: int) -> Iterator[tuple[np.ndarray, Neighbors]]:
    """Yield blocks of row numbers and their neighbours, comparing each row with about `shortlist` others."""
    n_points, n_features = points.shape
    work = f"Finding neighbours among {n_points:,} rows of {n_features:,} features"
    require_memory(1.2 * points.nbytes + 64 * n_points, work)
    centers = _k_means(points)
    n_probes = int(np.clip((shortlist - len(centers)) * len(centers) / n_points, MIN_PROBES, WIDTH))
    probes, depths = _nearest_centers(points, centers, min(n_probes, len(centers)), "Grouping rows")
    tiles = _make_tiles(points, probes[:, 0], depths, len(centers))
    index = _Index(tiles, _one_cell(centers), probes, depths, shortlist // WIDTH)
    block_size = max(1, int(2 * BLOCK_WORK // (WIDTH * shortlist * (n_features + PAIR_OVERHEAD))))
    blocks = map_blocks(
        _search_tiles, index, k, n_items=len(tiles.values), block_size=block_size, description="Finding neighbours"
    )
    for block, neighbors in blocks:
        yield tiles.rows[tiles.edges[block.start] : tiles.edges[block.stop]], neighbors


def _k_means(points: np.ndarray) -> np.ndarray:
    """Centres that start from the tiles of a sample, so that their cells hold like numbers of points."""
    size = min(len(points), int(SAMPLE_PER_ROOT * math.sqrt(len(points))), 2**21)
    sample = read_only(points[np.sort(np.random.default_rng(0).choice(len(points), size, replace=False))])
    order, cuts = split_rows(sample, WIDTH)
    starts = np.unique(np.append(cuts[:, 1], 0))
    for step in range(LLOYD_STEPS + 1):
        sums = np.add.reduceat(sample[order], starts, dtype=np.float64)
        centers = read_only(sums / np.diff(starts, append=size)[:, None], np.float32)
        if step < LLOYD_STEPS:
            cells = _nearest_centers(sample, centers, 1)[0].ravel()
            order = cells.argsort(kind="stable")
            starts = np.unique(cells[order], return_index=True)[1]
    return centers


def _nearest_centers(
    points: np.ndarray, centers: np.ndarray, count: int, description: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's `count` nearest centres, and its squared distance to the first."""
    nearest, depths = np.empty((len(points), count), np.uint16), np.empty(len(points), np.float32)
    block_size = int(np.clip(BLOCK_WORK // (len(centers) * (points.shape[1] + PAIR_OVERHEAD)), WIDTH, 2**14))
    arguments = points, _one_cell(centers), count
    for block, (indices, sq_dist) in map_blocks(
        _rank_centers, *arguments, n_items=len(points), block_size=block_size, description=description
    ):
        nearest[block], depths[block] = indices, sq_dist
    return nearest, depths


def _rank_centers(points: np.ndarray, tiles: Tiles, count: int, start: int, stop: int) -> Neighbors:
    size = stop - start
    visits, ranking = np.array([[0, size, 0, len(tiles.values)]]), new_ranking(size, count)
    _rank(tiles, points[start:stop], np.full(size, -1, np.int32), np.arange(size), visits, ranking)
    indices, sq_dist = split_keys(ranking.keys[:, :count])
    return indices.astype(np.uint16), sq_dist[:, 0].copy()


def _make_tiles(points: np.ndarray, cells: np.ndarray, depths: np.ndarray, n_cells: int) -> Tiles:
    """Within a cell, points go from its centre outwards."""
    rows = cells.argsort(kind="stable").astype(np.int32)
    sizes = np.bincount(cells, minlength=n_cells)
    bounds = np.append(0, sizes.cumsum())
    for start, stop in pairwise(bounds):
        rows[start:stop] = rows[start:stop][depths[rows[start:stop]].argsort(kind="stable")]
    edges = np.concatenate([*(np.arange(start, stop, WIDTH) for start, stop in pairwise(bounds)), [len(rows)]])
    values = aligned_empty((len(edges) - 1, points.shape[1], WIDTH), np.float32)
    tiles = Tiles(rows, edges, np.searchsorted(edges, bounds), values)
    run_blocks(_fill_tiles, points, tiles, n_items=len(values), block_size=max(1, 2**13 // points.shape[1]))
    return tiles


def _one_cell(points: np.ndarray) -> Tiles:
    return _make_tiles(points, np.zeros(len(points), np.uint16), np.zeros(len(points), np.float32), 1)


def _fill_tiles(points: np.ndarray, tiles: Tiles, start: int, stop: int) -> None:
    positions = np.minimum(tiles.edges[start:stop, None] + np.arange(WIDTH), len(tiles.rows) - 1)
    tiles.values[start:stop] = points.take(tiles.rows[positions], axis=0).transpose(0, 2, 1)


def _search_tiles(index: _Index, k: int, start: int, stop: int) -> Neighbors:
    """The neighbours of the points in a run of tiles."""
    tiles, window = index.tiles, index.window
    edges = tiles.edges[start : stop + 1] - tiles.edges[start]
    rows = tiles.rows[tiles.edges[start] : tiles.edges[stop]]
    queries = tiles.values[start:stop].transpose(0, 2, 1)[np.arange(WIDTH) < np.diff(edges)[:, None]]
    probes, everyone, ranking = index.probes[rows], np.arange(len(rows)), new_ranking(len(rows), k)

    # An overfull cell is searched in part: at the query's own depth by its members, and at its rim by others.
    last = tiles.cell_edges[1:]
    first = np.maximum(tiles.cell_edges[:-1], last - window)
    homes = probes[edges[:-1], 0]
    home_first = np.clip(np.arange(start, stop) - window // 2, tiles.cell_edges[homes], first[homes])
    at_home = np.column_stack([edges[:-1], edges[1:], home_first, np.minimum(home_first + window, last[homes])])
    _rank(tiles, queries, rows, everyone, at_home, ranking)

    def search(slots: np.ndarray, cells: np.ndarray, n_done: np.ndarray | int, n_tiles: int) -> np.ndarray:
        """Go on through each query's `cells` until it has seen `n_tiles`. Return how many it has then searched."""
        n_wanted = np.maximum(((last - first)[cells].cumsum(axis=1) <= n_tiles).sum(axis=1), MIN_PROBES)
        ranks = np.arange(cells.shape[1])
        wanted = (np.reshape(n_done, (-1, 1)) <= ranks) & (ranks < n_wanted[:, None])
        bounds = np.append(0, np.bincount(cells[wanted], minlength=len(last)).cumsum())
        by_cell = slots[wanted.nonzero()[0][cells[wanted].argsort(kind="stable")]]
        _rank(tiles, queries, rows, by_cell, np.column_stack([bounds[:-1], bounds[1:], first, last]), ranking)
        return np.minimum(n_wanted, cells.shape[1])

    n_done = search(everyone, probes, 1, window)

    tightness = split_keys(ranking.keys[:, 0])[1] / index.depths[rows].astype(float).clip(1e-100, 1e100)
    tight = np.flatnonzero(tightness < TIGHT)
    tight = tight[tightness[tight].argsort(kind="stable")[: len(rows) // TIGHT_ONE_IN + WIDTH]]
    more = _rank_centers(queries[tight], index.centers, min(2 * WIDTH, len(last)), 0, len(tight))[0]
    search(tight, more, n_done[tight], WIDENING * window)

    short = np.flatnonzero(ranking.keys[:, k - 1] == NO_KEY)  # their cells held fewer than k points
    ranking.keys[short] = NO_KEY
    _rank(tiles, queries, rows, short, np.array([[0, len(short), 0, len(tiles.values)]]), ranking)
    return split_keys(ranking.keys[:, :k])


def _rank(
    tiles: Tiles, queries: np.ndarray, own_rows: np.ndarray, slots: np.ndarray, visits: np.ndarray, ranking: Ranking
) -> None:
    """Each visit is a run of `slots`, which are rows of `queries`, and the run of tiles to compare them with."""
    lanes = aligned_empty((queries.shape[1] + 2, WIDTH), np.float32)
    lanes.fill(0)
    features = np.arange(queries.shape[1], dtype=np.uint32)
    _visit(tiles, read_only(queries), read_only(own_rows), slots, visits, features, lanes, ranking)


@bare_kernel
def _visit(
    tiles: Tiles,
    queries: np.ndarray,
    own_rows: np.ndarray,
    slots: np.ndarray,
    visits: np.ndarray,
    features: np.ndarray,
    lanes: np.ndarray,
    ranking: Ranking,
) -> None:
    """`lanes` is scratch: 64 queries feature by feature, then their limits, then zeros."""
    limits, zeros = lanes[-2], lanes[-1]
    for visit in range(len(visits)):
        stop = visits[visit, 1]
        for start in range(visits[visit, 0], stop, WIDTH):
            count = WIDTH if stop - start > WIDTH else stop - start
            for lane in range(count):
                slot = np.uint64(slots[start + lane])
                ranking.slots[lane], ranking.own_rows[lane] = slot, own_rows[slot]
                limits[lane] = kth_distance(ranking.keys, slot, ranking.k)
                for j in range(len(features)):
                    lanes[j, lane] = queries[slot, j]
            for tile in range(visits[visit, 2], visits[visit, 3]):
                rows = tiles.rows[tiles.edges[tile] : tiles.edges[tile + 1]]
                offer_tile(ranking, lanes, first_lanes(count), limits, zeros, tiles.values[tile], features, rows)
