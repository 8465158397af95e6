"""The signals for class sizes: how strong each class's claim is to each unlabelled row of a sample.

Labels that were chosen for being odd are no sample of the table, so a classifier's own probabilities do not add up to
the sizes. Its votes are one signal here. The others say where a class ends: how many rows and how many labels of other
classes lie nearer to it than the row does, and whether the row lies in a denser or thinner place than its labels.

The learned weights are tied to the constants here. Run `python -m training` after changing one.
"""

from typing import NamedTuple

import numpy as np

from rarefind.detection.trees import forest_votes, grow_trees, oblique_directions
from rarefind.discovery.knowledge import Knowledge
from rarefind.discovery.pool import Pool
from rarefind.discovery.ranking.algebra import TINY, latest_of_each_class, thinned
from rarefind.discovery.ranking.experts import Signals
from rarefind.kernels.votes import near_votes
from rarefind.neighbors.exact import nearest_neighbors
from rarefind.neighbors.pairwise import sq_distances

# These four keep an estimate within some 20 ms.
N_TREES = 32
MAX_REFERENCES = 400  # labelled rows
MAX_ROWS = 1500
MAX_CLAIMS = 20_000  # rows times classes
FEWEST_ROWS = 200
N_NEIGHBORS = 6  # whose distance measures how dense the table is around a row
DENSITY_ROWS = 10_000  # among which those neighbours are looked for
VOTE_FLOOR = 0.02  # under one tree's vote


class Claims(NamedTuple):
    """`by_row` holds arrays of shape (n_classes, n_points), and `by_class` arrays of shape (n_classes,)."""

    points: np.ndarray
    weights: np.ndarray  # the rows that each point stands for
    by_row: dict[str, np.ndarray]
    by_class: dict[str, np.ndarray]

    def signals(self) -> Signals:
        """For each pair of a class and a point, class by class."""
        signals = {name: values.ravel() for name, values in self.by_row.items()}
        return signals | {name: values.repeat(len(self.points)) for name, values in self.by_class.items()}


class Claimant:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._points, self._weights = pool.sample
        self._sample = pool.compact[self._points]
        self._center = self._sample.mean(axis=0)
        self._spread = np.sqrt(self._sample.var(axis=0).sum() + TINY)
        self._directions = oblique_directions(self._sample)
        self._crowd = thinned(self._sample, DENSITY_ROWS)
        self._log_radii = self._log_radius(self._sample)
        self._sorted_radii = np.sort(self._log_radii)
        self._sorted_offsets = np.sort(self._sq_offsets(self._sample))

    def __call__(self, knowledge: Knowledge) -> Claims:
        """Some row has a label."""
        all_points, all_classes = knowledge.evidence.labeled
        references = np.sort(latest_of_each_class(all_classes, MAX_REFERENCES))
        labeled = self._pool.compact[all_points[references]]
        classes = all_classes[references]

        weights = np.where(np.isin(self._points, all_points), 0, self._weights)
        if not weights.any():  # the few rows that are left are not in the sample
            weights = self._weights
        votes = self.votes(labeled, classes, self._sample)
        kept, weights = _drawn_by_votes(votes, weights)
        votes = np.ascontiguousarray(votes[kept].T)

        label_radii = self._log_radius(labeled)
        by_row = {"forest_votes": votes, "forest_log_votes": np.log(votes + VOTE_FLOOR)}
        by_row |= self._by_distance(labeled, classes, label_radii, kept, weights)
        by_class = _by_answers(knowledge) | self._by_place(labeled, classes, label_radii)
        by_class["labels_per_reference"] = np.log(np.bincount(all_classes) / np.bincount(classes))
        shares = weights / weights.sum()
        floor = 1 / len(self._sample)
        by_class["forest_share"] = np.log(votes @ shares + floor)
        by_class["forest_sure_share"] = np.log(votes**3 @ shares + floor)
        by_class["near_share"] = np.log(by_row["near_votes"] @ shares + floor)
        by_class["handicapped_share"] = np.log((by_row["handicapped_behind"] == 0) @ shares + floor)
        return Claims(self._points[kept], weights, by_row, by_class)

    def votes(self, labeled: np.ndarray, classes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For each of `rows`, the share of a small forest's votes that each class gets."""
        ones = np.ones(len(classes))
        forest, _ = grow_trees(
            labeled,
            classes,
            weights=ones,
            rates=ones,
            groups=np.arange(len(classes)),
            directions=self._directions,
            n_trees=N_TREES,
            seed=0,
        )
        return forest_votes(forest, rows, classes.max() + 1) / N_TREES

    def _by_distance(
        self, labeled: np.ndarray, classes: np.ndarray, label_radii: np.ndarray, kept: np.ndarray, weights: np.ndarray
    ) -> dict[str, np.ndarray]:
        n_classes = classes.max() + 1
        labeled = (labeled - self._center) / self._spread
        sq_dist = sq_distances(labeled, (self._sample[kept] - self._center) / self._spread) + TINY
        sq_gaps, votes, _ = near_votes(sq_dist, classes, n_classes)
        votes /= votes.sum(axis=0)
        # A label in a denser place than the row counts as farther away, or the one label of a compact group would
        # claim the thinly labelled region around it. So does one in a sparser place, unless it is of the largest
        # class: an outlier says little about the crowd beside it.
        radius_ratios = np.outer(np.exp(label_radii), np.exp(-self._log_radii[kept]))
        sq_dist /= np.minimum(radius_ratios, 1)
        _, _, nearest = near_votes(sq_dist, classes, n_classes)
        shares = np.bincount(classes[nearest], weights) / weights.sum()
        is_minor = classes != shares.argmax()
        sq_dist[is_minor] *= np.maximum(radius_ratios[is_minor], 1) ** float(shares.max() ** 2)
        sq_handicapped, handicapped_votes, _ = near_votes(sq_dist, classes, n_classes)

        steps = sq_distances(labeled, labeled) + TINY
        np.fill_diagonal(steps, np.inf)
        sq_steps, _, _ = near_votes(steps.clip(max=np.finfo(np.float32).max), classes, n_classes)

        rows_nearer = np.empty_like(sq_gaps)
        misses_nearer = np.empty_like(sq_gaps)
        members_nearer = np.empty_like(sq_gaps)
        for code, order in enumerate(np.argsort(sq_gaps, axis=1)):
            in_order = sq_gaps[code, order]
            rows_nearer[code, order] = np.cumsum(weights[order]) / weights.sum()
            misses_nearer[code, order] = np.sort(sq_steps[code, classes != code]).searchsorted(in_order)
            members_nearer[code, order] = np.sort(sq_steps[code, classes == code]).searchsorted(in_order)

        log_gaps = 0.5 * np.log(sq_gaps)
        class_radii = np.bincount(classes, label_radii) / np.bincount(classes)
        sparser_by = (self._log_radii[kept] - class_radii[:, None].astype(np.float32)).clip(-2, 2)
        return {
            "near_votes": votes,
            "behind_nearest": np.minimum(log_gaps - log_gaps.min(axis=0), 3),
            "handicapped_votes": handicapped_votes / handicapped_votes.sum(axis=0),
            "handicapped_behind": np.minimum(0.5 * np.log(sq_handicapped / sq_handicapped.min(axis=0)), 3),
            "gap_over_radius": (log_gaps - self._log_radii[kept]).clip(-1, 3),
            "rows_nearer": np.log(rows_nearer + 1 / len(self._sample)),
            "misses_nearer": np.log1p(misses_nearer),
            "members_nearer": members_nearer / np.bincount(classes)[:, None].astype(np.float32),
            "sparser_than_class": np.maximum(sparser_by, 0),
            "denser_than_class": np.maximum(-sparser_by, 0),
        }

    def _by_place(self, labeled: np.ndarray, classes: np.ndarray, label_radii: np.ndarray) -> dict[str, np.ndarray]:
        """A class whose labels all lie far out, or in thin places, is small."""
        signals = {}
        for name, ordered, values in [
            ("sparser", self._sorted_radii, label_radii),
            ("farther_out", self._sorted_offsets, self._sq_offsets(labeled)),
        ]:
            log_shares = np.log((len(ordered) - ordered.searchsorted(values) + 1) / len(ordered))
            most = np.full(classes.max() + 1, -np.inf)
            np.maximum.at(most, classes, log_shares)
            signals[f"rows_{name}"] = np.bincount(classes, log_shares) / np.bincount(classes)
            signals[f"most_rows_{name}"] = most
        return signals

    def _sq_offsets(self, rows: np.ndarray) -> np.ndarray:
        return np.square(rows - self._center).sum(axis=1)

    def _log_radius(self, rows: np.ndarray) -> np.ndarray:
        _, sq_dist = nearest_neighbors(self._crowd, min(N_NEIGHBORS + 1, len(self._crowd)), rows)
        return 0.5 * np.log(sq_dist[:, -1] / self._spread**2 + TINY)


def _drawn_by_votes(votes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A systematic sample with about as many rows of every class, and its weights (Horvitz and Thompson, 1952)."""
    n_rows = np.clip(MAX_CLAIMS // votes.shape[1], FEWEST_ROWS, MAX_ROWS)
    if np.count_nonzero(weights) <= n_rows:
        kept = np.flatnonzero(weights)
        return kept, weights[kept]
    importance = weights * (votes @ (1 / (weights @ votes + 1)))
    chances = np.minimum(n_rows * importance / importance.sum(), 1)
    kept = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    return kept, weights[kept] / chances[kept]


def _by_answers(knowledge: Knowledge) -> dict[str, np.ndarray]:
    """How often each class was the answer, by what the question was for."""
    _, classes = knowledge.evidence.labeled
    n_classes = len(knowledge.evidence.names)
    goals = np.array(knowledge.goals[: len(classes)], object)
    counts = np.bincount(classes)
    signals = {
        "n_labels": np.log(counts),
        "has_one_label": (counts == 1).astype(float),
        "label_share": np.log(counts / len(classes)),
    }
    for goal in ["discover", "collect", "refine", "audit", "verify", None]:
        answers = np.bincount(classes[goals == goal], minlength=n_classes)
        signals[f"answers_to_{goal or 'none'}"] = np.log1p(answers)
    return signals
