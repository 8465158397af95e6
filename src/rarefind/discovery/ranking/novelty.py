"""The signals that follow the answers: how unlike the known classes each candidate is.

Some depend only on where the answered rows lie. The others compare a candidate with the classes in three ways: by a
diagonal Gaussian for each class, by the votes of the nearest labelled rows under a metric that stresses the columns
in which the classes differ (their Fisher scores), and by a ridge regression of the classes on the columns.

The learned weights are tied to the constants here. Run `python -m training` after changing one.
"""

from typing import NamedTuple

import numpy as np

from rarefind.discovery.coverage import Coverage
from rarefind.discovery.pool import Pool
from rarefind.discovery.ranking.algebra import TINY, latest_of_each_class, ridge_slopes, top_rank
from rarefind.discovery.ranking.experts import Signals
from rarefind.discovery.ranking.shortlist import Shortlist
from rarefind.discovery.strategies.protocol import PENDING, Evidence
from rarefind.kernels.votes import near_votes
from rarefind.neighbors.gaps import sq_dist_to_nearest
from rarefind.neighbors.pairwise import weighted_sq_distances

MANY_FEATURES = 25  # past this, more features no longer change what a jump in the distances means
BESIDE = 0.5  # in log units beyond a row's 8th neighbour: a labelled row this near is beside it
MAX_REFERENCES = 192  # labelled rows that every candidate is compared with afresh at each question
# Variances from a few labels are drawn towards a wider estimate, as if by this many more rows.
PRIOR_POOLED = 4
PRIOR_OF_CLASS = 3
RELEVANCE_FLOOR = 0.1  # of a column's variance: smaller differences between classes say nothing
RIDGE = 0.5  # on rows in units of the table's spread


class _Classes(NamedTuple):
    """The answered rows, and a diagonal Gaussian model of their classes."""

    rows: np.ndarray
    codes: np.ndarray
    members: np.ndarray  # rows by classes, 1 for a row's own
    means: np.ndarray
    precisions: np.ndarray
    relevance: np.ndarray  # a weight for each feature
    rarity: np.ndarray  # minus the log of each class's share of the labels
    references: np.ndarray  # the positions of the rows that candidates are compared with


class Novelty:
    """Turns evidence with one answer or more into the signals of every candidate."""

    def __init__(self, pool: Pool, shortlist: Shortlist) -> None:
        self.shortlist = shortlist
        self.fixed = dict(zip(shortlist.signal_names.tolist(), shortlist.signals, strict=True))
        self._view = pool.compact
        self._typical = slice(None) if shortlist.is_typical.all() else np.flatnonzero(shortlist.is_typical)
        rows = self._rows(shortlist.points)
        self._columns = np.ascontiguousarray(rows.T)
        self._squares = np.square(self._columns)
        self._variance = rows[self._typical].var(axis=0) + TINY / rows.shape[1]
        self._indicators = np.flatnonzero(pool.is_indicator if pool.compact is pool.robust else [])
        has_value = self._view[shortlist.points][:, self._indicators] > 0
        self._value_surprises = shortlist.tails[:, self._indicators] * has_value
        self._sq_gaps = self._coverage(rows)
        self._sq_gaps_of_groups = self._coverage(shortlist.smoothed)
        self._beside = self._coverage(rows)

    def by_position(self, evidence: Evidence) -> Signals:
        """The signals that depend on which rows were answered, and not on the answers."""
        log_gap = 0.5 * np.log(self._sq_gaps(evidence.points) + TINY)
        return {
            **self.fixed,
            "gap_of_group": self._standard_log(self._sq_gaps_of_groups(evidence.points)),
            "gap_over_radius": log_gap - self.shortlist.log_radius_8,
            "n_features": np.log(min(len(self._variance), MANY_FEATURES)),
        }

    def for_hidden(self, evidence: Evidence) -> Signals:
        """Those without the signals of outliers, which would draw the search for hidden groups to the table's edge."""
        return {name: values for name, values in self.by_position(evidence).items() if not name.startswith("tail_")}

    def by_answers(self, evidence: Evidence) -> Signals:
        """The signals by position, and those that compare each candidate with the known classes."""
        rows = self._rows(evidence.points)
        classes = self._fit_classes(rows, _with_guesses(rows, evidence.classes))
        return {
            **self.by_position(evidence),
            **self._by_gaussians(classes),
            **self._by_neighbors(classes),
            **self._by_regression(classes),
            "unasked_values": self._unasked_values(evidence.points),
        }

    def is_beside(self, points: np.ndarray) -> np.ndarray:
        """Whether each candidate has one of these points about as near as its nearest neighbours."""
        log_gap = 0.5 * np.log(self._beside(points) + TINY)
        return log_gap < self.shortlist.log_radius_8 + BESIDE

    def _unasked_values(self, points: np.ndarray) -> np.ndarray:
        """How rare those of a candidate's categories are that none of these points has.

        A distance cannot show this: in the robust view, a rare category is as near as a common one.
        """
        is_asked = np.any(self._view[np.ix_(points, self._indicators)] > 0, axis=0)
        return np.log1p(self._value_surprises[:, ~is_asked].sum(axis=1))

    def _fit_classes(self, rows: np.ndarray, codes: np.ndarray) -> _Classes:
        counts = np.bincount(codes).astype(np.float32)
        members = np.eye(len(counts), dtype=np.float32)[codes]
        means = members.T @ rows / counts[:, None]
        scatter = members.T @ np.square(rows - means[codes])
        overall = (rows.var(axis=0) + self._variance) / 2
        within = (scatter.sum(axis=0) + PRIOR_POOLED * overall) / (len(rows) - len(counts) + PRIOR_POOLED)
        relevance = _fisher_scores(means, counts, within, overall)
        relevance /= relevance @ self._variance
        return _Classes(
            rows=rows,
            codes=codes,
            members=members,
            means=means,
            precisions=(counts[:, None] + (PRIOR_OF_CLASS - 1)) / (scatter + PRIOR_OF_CLASS * within),
            relevance=relevance,
            rarity=np.log(len(rows) / counts),
            references=latest_of_each_class(codes, MAX_REFERENCES),
        )

    def _by_gaussians(self, classes: _Classes) -> dict[str, np.ndarray]:
        """And by the columns' own ranges and tails, where the classes differ."""
        cross_terms = 2 * (classes.means * classes.precisions) @ self._columns
        sq_offsets = (classes.means**2 * classes.precisions).sum(axis=1)
        sq_mahalanobis = (classes.precisions @ self._squares - cross_terms + sq_offsets[:, None]).min(axis=0)

        lowest = classes.rows.min(axis=0)[:, None]
        highest = classes.rows.max(axis=0)[:, None]
        outside = self._columns - np.minimum(np.maximum(self._columns, lowest), highest)
        relevant_tails = self.shortlist.tails @ np.square(classes.relevance / classes.relevance.mean())
        return {
            "gap_to_classes_rank": top_rank(sq_mahalanobis, self._typical),
            "outside_range": self._standard_log(classes.relevance @ np.square(outside, out=outside)),
            "tail_where_relevant_rank": top_rank(relevant_tails, self._typical),
        }

    def _by_neighbors(self, classes: _Classes) -> dict[str, np.ndarray]:
        rows = classes.rows[classes.references]
        codes = classes.codes[classes.references]
        n_classes = len(classes.means)
        sq_lengths = classes.relevance @ self._squares
        sq_dist = weighted_sq_distances(rows, rows * classes.relevance, self._columns, sq_lengths, floor=TINY)
        _, votes, _ = near_votes(sq_dist, codes, n_classes)
        votes /= votes.sum(axis=0)
        return {
            "agreement": np.square(votes).sum(axis=0),
            "rarity_nearby": classes.rarity @ votes,
        }

    def _by_regression(self, classes: _Classes) -> dict[str, np.ndarray]:
        """Where a candidate lies along the known differences between classes."""
        center = classes.rows.mean(axis=0)
        centered = classes.rows - center
        targets = np.column_stack([classes.rarity[classes.codes], classes.members])
        slopes = ridge_slopes(centered, targets - targets.mean(axis=0), RIDGE)

        predicted = slopes.T @ self._columns - (center @ slopes)[:, None]
        rarity = predicted[0]
        memberships = predicted[1:]
        sq_lengths = np.square(memberships).sum(axis=0)
        of_references = (centered[classes.references] @ slopes)[:, 1:]
        sq_dist = weighted_sq_distances(of_references, of_references, memberships, sq_lengths, floor=TINY)
        return {
            "predicted_rarity_rank": top_rank(rarity, self._typical),
            "gap_in_predictions": self._standard_log(sq_dist.min(axis=0)),
        }

    def _rows(self, points: np.ndarray) -> np.ndarray:
        return (self._view[points] - self.shortlist.center) / self.shortlist.spread

    def _coverage(self, candidates: np.ndarray) -> Coverage:
        """An answered candidate stands where this view has it; any other answered point, where its row is."""
        candidates = np.ascontiguousarray(candidates)

        def measure(points: np.ndarray) -> np.ndarray:
            positions, is_listed = self.shortlist.find(points)
            centers = np.where(is_listed[:, None], candidates[positions], self._rows(points))
            return sq_dist_to_nearest(candidates, centers)

        return Coverage(measure)

    def _standard_log(self, sq_dist: np.ndarray) -> np.ndarray:
        """The logs, as z-scores among the typical candidates."""
        sq_dist = np.maximum(sq_dist, 0)
        floor = np.float32(0.01) * sq_dist[self._typical].mean() + np.float32(1e-9)
        logs = np.log(sq_dist + floor)
        typical = logs[self._typical]
        return (logs - typical.mean()) / (typical.std() + np.float32(1e-4))


def _with_guesses(rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A pending row is taken to be no find: it gets the class of the nearest labelled row."""
    is_pending = classes == PENDING
    if is_pending.all() or not is_pending.any():
        return np.maximum(classes, 0)
    known = rows[~is_pending]
    nearest = (np.square(known).sum(axis=1) - 2 * rows[is_pending] @ known.T).argmin(axis=1)
    guessed = classes.copy()
    guessed[is_pending] = classes[~is_pending][nearest]
    return guessed


def _fisher_scores(means: np.ndarray, counts: np.ndarray, within: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """For each column, how much the class means differ, over how much they would by chance."""
    trust = np.sqrt(counts) / np.sqrt(counts).sum()
    between = trust @ np.square(means - means.mean(axis=0))
    by_chance = within * (1 - 1 / len(counts)) * (trust / counts).sum()
    floor = RELEVANCE_FLOOR * overall
    return (between + floor) / (by_chance + floor)
