"""A forest of randomised trees as plain arrays, with out-of-bag votes."""

from typing import NamedTuple

import numpy as np

from rarefind.compute.blocks import map_blocks
from rarefind.kernels.forest import HIGH, LOW, count_votes, credit_features, grow_tree
from rarefind.kernels.simd.jit import read_only
from rarefind.kernels.simd.lanes import WIDTH, aligned_empty

BAG_SHARE = 0.8  # of the rows, for each tree; the rest validate it
BAG_ROWS = 50_000  # the largest classes are thinned until a tree has about this many
TRIES = 7  # times the root of the feature count, for each split
N_PARTNERS = 3
CORRELATION_CELLS = 2**21  # rows times features that the correlations are taken from
PARTNER_GROUP = 1024  # features look for partners within runs of this many, which bounds the correlation matrix
BLOCK_CELLS = 2**17  # a block's tiles and votes stay in the processor's cache


class Forest(NamedTuple):
    """Tree t is rows `starts[t]` to `starts[t + 1]` of `links` and `planes`, which `kernels.forest` describes."""

    starts: np.ndarray
    links: np.ndarray
    planes: np.ndarray


class Slants(NamedTuple):
    """The directions of a feature's splits: `x[feature] + slopes[feature, k] * x[partners[feature, k]]`."""

    partners: np.ndarray
    slopes: np.ndarray


def find_slants(matrix: np.ndarray) -> Slants:
    """Half of the directions are a feature alone, and half what is left of it after regressing on a correlated one.

    Where features share a large common part, such as size, classes often differ only in the remainder.
    """
    n_features = matrix.shape[1]
    sample = matrix[:: 1 + matrix.size // CORRELATION_CELLS].astype(np.float64)
    sample -= sample.mean(axis=0)
    partners = np.repeat(np.arange(n_features, dtype=np.int32)[:, None], 2 * N_PARTNERS, axis=1)
    slopes = np.zeros(partners.shape, np.float32)
    for start in range(0, n_features, PARTNER_GROUP):
        group = slice(start, start + PARTNER_GROUP)
        covariance = sample[:, group].T @ sample[:, group]
        variance = np.where(covariance.diagonal() > 0, covariance.diagonal(), np.inf)
        np.fill_diagonal(covariance, 0)
        explained = covariance**2 / variance / variance[:, None]
        covariance[explained > 1 - 1e-6] = explained[explained > 1 - 1e-6] = 0  # a copy leaves only rounding error
        best = np.argsort(-explained, axis=1, kind="stable")[:, :N_PARTNERS]
        partners[group, : best.shape[1]] = start + best
        slopes[group, : best.shape[1]] = -np.take_along_axis(covariance / variance, best, axis=1)
    return Slants(partners, slopes)


def bag_rates(codes: np.ndarray) -> np.ndarray:
    """Each row's chance to be in a tree's bag."""
    sizes = np.bincount(codes)
    return BAG_SHARE * np.minimum(1, class_cap(sizes, BAG_ROWS / BAG_SHARE) / sizes[codes])


def class_cap(sizes: np.ndarray, budget: float) -> float:
    """The most rows to keep of any class so that `budget` rows are kept in all; small classes stay whole."""
    ordered = np.sort(sizes)
    return float(np.max((budget - (np.cumsum(ordered) - ordered)) / np.arange(len(sizes), 0, -1)))


def grow_forest(
    matrix: np.ndarray,
    codes: np.ndarray,
    *,
    weights: np.ndarray,
    rates: np.ndarray,
    groups: np.ndarray,
    slants: Slants,
    n_trees: int,
    seed: int,
    description: str | None = None,
) -> tuple[Forest, np.ndarray]:
    """The forest, and for each tree the masks of the rows that it did not see.

    A row enters a bag with the chance in `rates`, and then has its weight over that chance. Rows with one number in
    `groups` (from 0, below the row count) share their draw, so no tree votes on a copy of a row that it was grown on.
    """
    order = np.argsort(codes, kind="stable").astype(np.uint32)
    data = read_only(matrix.T, np.float32), read_only(codes, np.int32), read_only(weights / rates, np.float32)
    block_size = max(1, 2**20 // matrix.size)
    shared = *data, order, rates, groups, slants, seed
    blocks = map_blocks(
        _grow, *shared, n_items=n_trees, block_size=block_size, description=description, local=not description
    )
    links, planes, unseen = zip(*(tree for _, block in blocks for tree in block), strict=True)
    starts = np.cumsum([0, *map(len, links)])
    return Forest(starts, np.concatenate(links), np.concatenate(planes)), _as_masks(np.array(unseen))


def _grow(
    columns: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    rates: np.ndarray,
    groups: np.ndarray,
    slants: Slants,
    seed: int,
    start: int,
    stop: int,
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    n_tries = int(TRIES * np.sqrt(len(columns)))
    trees = []
    for tree in range(start, stop):
        rng = np.random.default_rng([seed, tree])
        draws = rng.random(len(codes), np.float32)[groups]
        in_bag = draws < rates
        in_bag[order[0]] |= not in_bag.any()
        group_in_bag = np.zeros(len(codes), bool)
        group_in_bag[groups[in_bag]] = True
        state = rng.bit_generator.random_raw(1)
        links, planes = grow_tree(columns, codes, weights, order[in_bag[order]], *slants, n_tries, state)
        trees.append((links.copy(), planes.copy(), np.packbits(~group_in_bag[groups], bitorder="little")))
    return trees


def _as_masks(packed: np.ndarray) -> np.ndarray:
    return np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view("<i8")


def as_tiles(matrix: np.ndarray) -> np.ndarray:
    """The rows in groups of 64, feature by feature. The last group is filled with copies of the last row."""
    n_rows, n_features = matrix.shape
    n_full, n_left = divmod(n_rows, WIDTH)
    tiles = aligned_empty((n_full + (n_left > 0), n_features, WIDTH), np.float32)
    tiles[:n_full] = matrix[: n_full * WIDTH].reshape(n_full, WIDTH, n_features).transpose(0, 2, 1)
    if n_left:
        tiles[-1] = matrix[-1, :, None]
        tiles[-1, :, :n_left] = matrix[-n_left:].T
    return tiles


def forest_votes(forest: Forest, matrix: np.ndarray, n_classes: int, voters: np.ndarray | None = None) -> np.ndarray:
    """How many trees vote for each class, of shape (n_rows, n_classes). `voters` limits the trees for each row."""
    votes = np.empty((len(matrix), n_classes), np.float32)
    block_size = WIDTH * min(WIDTH, max(8, BLOCK_CELLS // (WIDTH * (matrix.shape[1] + n_classes))))
    shared = forest, matrix, n_classes, voters
    for rows, block in map_blocks(_vote, *shared, n_items=len(matrix), block_size=block_size, local=True):
        votes[rows] = block
    return votes


def _vote(
    forest: Forest, matrix: np.ndarray, n_classes: int, voters: np.ndarray | None, start: int, stop: int
) -> np.ndarray:
    tiles = as_tiles(matrix[start:stop])
    if voters is None:
        masks = np.full((len(forest.starts) - 1, len(tiles)), -1, np.int64)
    else:
        masks = voters[:, start // WIDTH : start // WIDTH + len(tiles)].copy()
    largest = np.diff(forest.starts).max()
    scratch = np.empty((largest, len(tiles)), np.int64), np.empty((largest, 2), np.int64)
    votes = aligned_empty((len(tiles), n_classes, WIDTH), np.int16)
    votes.fill(0)
    starts, links, planes = map(read_only, forest)
    count_votes(tiles, starts, links, planes, masks, *scratch, votes)
    return votes.transpose(0, 2, 1).reshape(-1, n_classes)[: stop - start]


def feature_credit(forest: Forest, matrix: np.ndarray, codes: np.ndarray, n_trees: int) -> np.ndarray:
    """How much each feature sets each row apart, on its way to a leaf of its class in the first `n_trees` trees."""
    credit = np.zeros(matrix.shape, np.float32)
    starts, links, planes = map(read_only, forest)
    credit_features(
        read_only(matrix, np.float32), read_only(codes, np.int64), starts[: n_trees + 1], links, planes, credit
    )
    return credit


def check_forest(forest: Forest, n_features: int, n_classes: int) -> None:
    """Raise a `ValueError` unless the kernels would stay within the arrays, and end."""
    starts, links, planes = forest
    if (starts.dtype, links.dtype, planes.dtype) != (np.int64, np.int32, np.float32):
        raise ValueError("the trees have the wrong number types")
    if starts.ndim != 1 or len(starts) < 2 or not links.shape == planes.shape == (starts[-1], 4):
        raise ValueError("the trees have the wrong shapes")
    if starts[0] != 0 or np.any(starts[1:] <= starts[:-1]):
        raise ValueError("the trees are out of order")
    children = links[:, LOW : HIGH + 1]
    if links[:, :LOW].min() < 0 or links[:, :LOW].max() >= n_features or children.min() < -n_classes:
        raise ValueError("a tree names a feature or class that does not exist")
    # Breadth first, a tree's children are its splits 1, 2, 3 and so on, each after its parent.
    sizes = np.diff(starts)
    position = np.arange(len(links)) - np.repeat(starts[:-1], sizes)
    parents, _ = np.nonzero(children >= 0)
    found = children[children >= 0] + (parents - position[parents])
    if not np.array_equal(found, np.flatnonzero(position)) or np.any(found <= parents):
        raise ValueError("a tree's splits do not form a tree")
    if np.any(position[found] - position[parents] != found - parents):
        raise ValueError("a split leads into another tree")
