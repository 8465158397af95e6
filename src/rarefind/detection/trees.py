"""Extremely randomised trees with oblique splits, as plain arrays, and their out-of-bag votes.

A split is the best of some random tries, and a tree is grown until its leaves are pure (Geurts, Ernst and Wehenkel,
"Extremely randomized trees", 2006). An oblique split tests a weighted sum of two features, as in Forest-RC (Breiman,
"Random forests", 2001); here the weight comes from a regression and not from chance.
"""

from typing import NamedTuple

import numpy as np

from rarefind.compute.blocks import map_blocks
from rarefind.kernels.forest import HIGH, LOW, count_votes, credit_features, grow_tree
from rarefind.kernels.simd.jit import read_only
from rarefind.kernels.simd.lanes import WIDTH, aligned_empty
from rarefind.kernels.tiles import as_tiles

# These three were chosen on the design tables that docs/benchmarks.md names.
TRIES = 7  # times the root of the feature count, for each split
N_PARTNERS = 3  # correlated features that a feature's oblique splits may use
BLOCK_TRIES = 4  # a block of features, such as an embedding, is tried as often as this many other features

BLOCK_WIDTH = 64  # the most features that a block counts for in the number of tries, which bounds a tree's time
CORRELATION_CELLS = 2**21  # rows times features that the correlations are taken from; more would not change the choice
PARTNER_GROUP = 1024  # features look for partners within runs of this many, which bounds the correlation matrix
COPY_CORRELATION = 1 - 1e-6  # squared; regressing on such a copy leaves only rounding error
GROWING_CELLS = 2**20  # small tables grow several trees in a block, so that a block is worth a thread
VOTING_CELLS = 2**17  # a block's tiles and votes stay in the processor's cache


class Trees(NamedTuple):
    """Tree t is rows `starts[t]` to `starts[t + 1]` of `links` and `planes`, which `kernels.forest` describes."""

    starts: np.ndarray
    links: np.ndarray
    planes: np.ndarray

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    def first(self, n_trees: int) -> "Trees":
        return Trees(self.starts[: n_trees + 1], self.links, self.planes)

    def after(self, n_trees: int) -> "Trees":
        return Trees(self.starts[n_trees:], self.links, self.planes)


class Directions(NamedTuple):
    """The directions of a feature's splits: `x[feature] + slopes[feature, k] * x[partners[feature, k]]`."""

    partners: np.ndarray
    slopes: np.ndarray
    features: np.ndarray  # a try draws one of these, so a feature that is listed more often is tried more often
    n_tries: int  # for each split


def oblique_directions(matrix: np.ndarray, blocks: np.ndarray | None = None) -> Directions:
    """Half of the directions are a feature alone, and half what is left of it after regressing on a correlated one.

    Where features share a large common part, such as size, classes often differ only in the remainder. `blocks` are
    the features' `block_numbers`.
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
        sq_correlation = covariance**2 / variance / variance[:, None]
        is_copy = sq_correlation > COPY_CORRELATION
        covariance[is_copy] = 0
        sq_correlation[is_copy] = 0
        best = np.argsort(-sq_correlation, axis=1, kind="stable")[:, :N_PARTNERS]
        partners[group, : best.shape[1]] = start + best
        slopes[group, : best.shape[1]] = -np.take_along_axis(covariance / variance, best, axis=1)
    if blocks is None:
        blocks = np.arange(n_features)
    n_counted = np.minimum(np.bincount(blocks), BLOCK_WIDTH).sum()
    return Directions(partners, slopes, _features_to_try(blocks), int(TRIES * np.sqrt(n_counted)))


def _features_to_try(blocks: np.ndarray) -> np.ndarray:
    chances = np.minimum(1, BLOCK_TRIES / np.bincount(blocks)[blocks])
    repeats = np.rint(chances / chances.min()).astype(np.intp)
    return np.repeat(np.arange(len(blocks), dtype=np.int32), repeats)


class _Growing(NamedTuple):
    """What all trees are grown from."""

    columns: np.ndarray
    codes: np.ndarray
    weights: np.ndarray  # in a bag
    by_class: np.ndarray  # the rows' positions, sorted by their codes
    rates: np.ndarray
    groups: np.ndarray
    directions: Directions
    seed: int


def grow_trees(
    matrix: np.ndarray,
    codes: np.ndarray,
    *,
    weights: np.ndarray,
    rates: np.ndarray,
    groups: np.ndarray,
    directions: Directions,
    n_trees: int,
    seed: int,
    description: str | None = None,
) -> tuple[Trees, np.ndarray]:
    """The trees, and for each one the masks of the rows that it did not see.

    A row enters a bag with the chance in `rates`, which may be 0, and then has its weight over that chance. Rows with
    one number in `groups` (from 0, below the row count) share their draw, so no tree votes on a copy of a row that it
    was grown on.
    """
    growing = _Growing(
        columns=read_only(matrix.T, np.float32),
        codes=read_only(codes, np.int32),
        weights=read_only(weights / np.where(rates > 0, rates, 1), np.float32),
        by_class=np.argsort(codes, kind="stable").astype(np.uint32),
        rates=rates,
        groups=groups,
        directions=directions,
        seed=seed,
    )
    block_size = max(1, GROWING_CELLS // matrix.size)
    blocks = map_blocks(
        _grow, growing, n_items=n_trees, block_size=block_size, description=description, local=not description
    )
    grown = [tree for _, block in blocks for tree in block]
    links, planes, unseen = zip(*grown, strict=True)
    starts = np.cumsum([0, *map(len, links)])
    return Trees(starts, np.concatenate(links), np.concatenate(planes)), _as_masks(np.array(unseen))


def _grow(growing: _Growing, start: int, stop: int) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    columns, codes, weights, by_class, rates, groups, directions, seed = growing
    trees = []
    for tree in range(start, stop):
        rng = np.random.default_rng([seed, tree])
        in_bag = rng.random(len(codes), np.float32)[groups] < rates
        if not in_bag.any():
            in_bag[by_class[0]] = True
        bag = by_class[in_bag[by_class]]
        state = rng.bit_generator.random_raw(1)
        links, planes = grow_tree(columns, codes, weights, bag, *directions, state)
        group_in_bag = np.zeros(len(codes), bool)
        group_in_bag[groups[in_bag]] = True
        unseen = np.packbits(~group_in_bag[groups], bitorder="little")
        trees.append((links.copy(), planes.copy(), unseen))
    return trees


def _as_masks(packed: np.ndarray) -> np.ndarray:
    """Bytes of eight rows each as words of a tile each."""
    n_missing = -packed.shape[1] % 8
    return np.pad(packed, ((0, 0), (0, n_missing))).view("<i8")


def forest_votes(trees: Trees, matrix: np.ndarray, n_classes: int, voters: np.ndarray | None = None) -> np.ndarray:
    """How many trees vote for each class, of shape (n_rows, n_classes). `voters` limits the trees for each row."""
    votes = np.empty((len(matrix), n_classes), np.float32)
    n_tiles = VOTING_CELLS // (WIDTH * (matrix.shape[1] + n_classes))
    block_size = WIDTH * min(WIDTH, max(8, n_tiles))
    blocks = map_blocks(_vote, trees, matrix, n_classes, voters, n_items=len(matrix), block_size=block_size, local=True)
    for rows, block in blocks:
        votes[rows] = block
    return votes


def _vote(
    trees: Trees, matrix: np.ndarray, n_classes: int, voters: np.ndarray | None, start: int, stop: int
) -> np.ndarray:
    tiles = as_tiles(matrix[start:stop], np.float32)
    if voters is None:
        masks = np.full((trees.n_trees, len(tiles)), -1, np.int64)
    else:
        first_tile = start // WIDTH
        masks = voters[:, first_tile : first_tile + len(tiles)].copy()
    most_splits = np.diff(trees.starts).max()
    scratch = np.empty((most_splits, len(tiles)), np.int64), np.empty((most_splits, 2), np.int64)
    votes = aligned_empty((len(tiles), n_classes, WIDTH), np.int16)
    votes.fill(0)
    starts, links, planes = map(read_only, trees)
    count_votes(tiles, starts, links, planes, masks, *scratch, votes)
    return votes.transpose(0, 2, 1).reshape(-1, n_classes)[: stop - start]


def feature_credit(trees: Trees, matrix: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """How much each feature sets each row apart, on its way to the leaves of its class."""
    credit = np.zeros(matrix.shape, np.float32)
    starts, links, planes = map(read_only, trees)
    credit_features(read_only(matrix, np.float32), read_only(codes, np.int64), starts, links, planes, credit)
    return credit


def check_trees(trees: Trees, n_features: int, n_classes: int) -> None:
    """Raise a `ValueError` unless the kernels would stay within the arrays, and end."""
    starts, links, planes = trees
    if (starts.dtype, links.dtype, planes.dtype) != (np.int64, np.int32, np.float32):
        raise ValueError("the trees have the wrong number types")
    if starts.ndim != 1 or len(starts) < 2 or not links.shape == planes.shape == (starts[-1], 4):
        raise ValueError("the trees have the wrong shapes")
    if starts[0] != 0 or np.any(starts[1:] <= starts[:-1]):
        raise ValueError("the trees are out of order")
    features = links[:, :LOW]
    children = links[:, LOW : HIGH + 1]
    if features.min() < 0 or features.max() >= n_features or children.min() < -n_classes:
        raise ValueError("a tree names a feature or class that does not exist")
    # Breadth first, a tree's children are its splits 1, 2, 3 and so on, each after its parent.
    position = np.arange(len(links)) - np.repeat(starts[:-1], np.diff(starts))
    parents, _ = np.nonzero(children >= 0)
    found = children[children >= 0] + (parents - position[parents])
    if not np.array_equal(found, np.flatnonzero(position)) or np.any(found <= parents):
        raise ValueError("a tree's splits do not form a tree")
    if np.any(position[found] - position[parents] != found - parents):
        raise ValueError("a split leads into another tree")
