"""The signals that follow the answers: how unlike the known classes each candidate is."""

import numpy as np

from rarefind.discovery.coverage import Coverage
from rarefind.discovery.pool import Pool
from rarefind.discovery.ranking.algebra import TINY, latest_of_each_class, ridge_slopes, sq_distances, top_rank
from rarefind.discovery.ranking.experts import Signals
from rarefind.discovery.ranking.shortlist import Shortlist
from rarefind.discovery.strategies.protocol import PENDING, Evidence
from rarefind.kernels.votes import near_votes
from rarefind.neighbors.gaps import sq_dist_to_nearest

MANY_FEATURES = 25  # past this, more features no longer change what a jump in the distances means
BESIDE = 0.5  # in log units beyond a row's 8th neighbour: a labelled row this near is beside it
MAX_REFERENCES = 192  # labelled rows that every candidate is compared with afresh at each question


class Novelty:
    """Turns evidence with one answer or more into the signals of every candidate."""

    def __init__(self, pool: Pool, shortlist: Shortlist) -> None:
        self._view, self.shortlist = pool.compact, shortlist
        self._typical = slice(None) if shortlist.is_typical.all() else np.flatnonzero(shortlist.is_typical)
        rows = self._rows(shortlist.points)
        self._columns = np.ascontiguousarray(rows.T)
        self._squares = np.square(self._columns)
        self._variance = rows[self._typical].var(axis=0) + TINY / rows.shape[1]
        self._weights = pool.counts[shortlist.points][self._typical]
        self._coverages = [self._coverage(view) for view in (rows, *shortlist.smoothed)]
        self._beside = self._coverage(rows)
        self.fixed = dict(zip(shortlist.signal_names.tolist(), shortlist.signals, strict=True))

    def _rows(self, points: np.ndarray) -> np.ndarray:
        return (self._view[points] - self.shortlist.center) / self.shortlist.spread

    def _coverage(self, candidates: np.ndarray) -> Coverage:
        """An answered candidate stands where this view has it; any other answered point, where its row is."""
        candidates, listed = np.ascontiguousarray(candidates), self.shortlist

        def measure(points: np.ndarray) -> np.ndarray:
            positions, is_listed = listed.find(points)
            centers = np.where(is_listed[:, None], candidates[positions], self._rows(points))
            return sq_dist_to_nearest(candidates, centers)

        return Coverage(measure)

    def _standard(self, values: np.ndarray) -> np.ndarray:
        typical = values[self._typical]
        return (values - typical.mean()) / (typical.std() + np.float32(1e-4))

    def _standard_log(self, sq_dist: np.ndarray) -> np.ndarray:
        sq_dist = np.maximum(sq_dist, 0)
        return self._standard(np.log(sq_dist + (np.float32(0.01) * sq_dist[self._typical].mean() + np.float32(1e-9))))

    def by_position(self, evidence: Evidence) -> Signals:
        """The signals that depend on which rows were answered, and not on the answers."""
        gap, smoothed, of_group = (coverage(evidence.points) for coverage in self._coverages)
        log_gap, (to_8th, to_24th) = 0.5 * np.log(gap + TINY), self.shortlist.log_radii
        return {
            **self.fixed,
            "gap_smoothed": self._standard_log(smoothed),
            "gap_of_group": self._standard_log(of_group),
            "gap_of_group_rank": top_rank(of_group, self._typical),
            "gap_over_radius": log_gap - to_8th,
            "labeled_within_8": (to_8th + BESIDE - log_gap).clip(0, 1),
            "labeled_within_24": (to_24th + 0.05 - log_gap).clip(0, 0.2),
            "n_features": np.log(min(len(self._variance), MANY_FEATURES)),
        }

    def is_beside(self, points: np.ndarray) -> np.ndarray:
        """Whether each candidate has one of these points about as near as its nearest neighbours."""
        return 0.5 * np.log(self._beside(points) + TINY) < self.shortlist.log_radii[0] + BESIDE

    def for_hidden(self, evidence: Evidence) -> Signals:
        """Those without the signals of outliers, which would draw the search for hidden groups to the table's edge."""
        return {name: values for name, values in self.by_position(evidence).items() if not name.startswith("tail_")}

    def by_answers(self, evidence: Evidence) -> Signals:
        """The signals by position, and those that compare each candidate with the known classes."""
        rows = self._rows(evidence.points)
        classes = _with_guesses(rows, evidence.classes)
        return {**self.by_position(evidence), **self._against_classes(evidence.points, rows, classes)}

    def _against_classes(self, points: np.ndarray, rows: np.ndarray, classes: np.ndarray) -> dict[str, np.ndarray]:
        columns, squares = self._columns, self._squares
        counts = np.bincount(classes).astype(np.float32)
        members = np.eye(len(counts), dtype=np.float32)[classes]
        means = members.T @ rows / counts[:, None]
        scatter = members.T @ np.square(rows - means[classes])
        # Variances within classes are drawn towards the overall one, as if by a few more rows.
        overall = (rows.var(axis=0) + self._variance) / 2
        within = (scatter.sum(axis=0) + 4 * overall) / (len(rows) - len(counts) + 4)
        precisions = (counts[:, None] + 2) / (scatter + 3 * within)
        to_classes = precisions @ squares - 2 * (means * precisions) @ columns + (means**2 * precisions).sum(1)[:, None]
        relevance = _relevance(means, counts, within, overall)
        relevance /= relevance @ self._variance

        references = latest_of_each_class(classes, MAX_REFERENCES)
        weighted = rows[references] * relevance
        sq_dist = sq_distances(rows[references], weighted, columns, relevance @ squares)
        least, votes, nearest = near_votes(sq_dist, classes[references], len(counts))
        votes /= votes.sum(axis=0)
        closest = least.min(axis=0)
        np.put_along_axis(least, classes[references][nearest][None], np.inf, axis=0)
        sizes = np.bincount(classes[references][nearest[self._typical]], self._weights, len(counts))
        rarity = np.log(len(rows) / counts)

        # A ridge regression of the classes on the columns says where a row lies along the known differences.
        centered, targets = rows - rows.mean(axis=0), np.column_stack([rarity[classes], members])
        slopes = ridge_slopes(centered, targets - targets.mean(axis=0), 0.5)
        predicted, of_references = (
            slopes.T @ columns - (rows.mean(axis=0) @ slopes)[:, None],
            centered[references] @ slopes,
        )
        sq_length = np.square(predicted[1:]).sum(axis=0)
        to_predictions = sq_distances(of_references[:, 1:], of_references[:, 1:], predicted[1:], sq_length)
        outside = columns - np.minimum(np.maximum(columns, rows.min(axis=0)[:, None]), rows.max(axis=0)[:, None])
        tail = self.shortlist.tails @ np.square(relevance / relevance.mean())
        all_near = self.shortlist.all_near
        return {
            "gap_relevant": self._standard_log(closest),
            "gap_to_classes": self._standard_log(to_classes.min(axis=0)),
            "gap_to_classes_rank": top_rank(to_classes.min(axis=0), self._typical),
            "tail_where_relevant_rank": top_rank(tail, self._typical),
            "predicted_rarity_rank": top_rank(predicted[0], self._typical),
            "gap_in_predictions": self._standard_log(to_predictions.min(axis=0)),
            "margin": self._standard(np.minimum(np.log(least.min(axis=0) / closest), 4)),
            "agreement": np.square(votes).sum(axis=0),
            "rarity_nearby": rarity @ votes,
            "share_nearby": self._standard(np.log(sizes / sizes.sum() + 1e-3).astype(np.float32) @ votes),
            "sparser_than_labeled": self._standard(
                all_near[self.shortlist.points] - all_near[points[references]][nearest]
            ),
            "predicted_most": (predicted[1:] + members.mean(axis=0)[:, None]).max(axis=0),
            "predicted_length": self._standard_log(sq_length),
            "outside_range": self._standard_log(relevance @ np.square(outside, out=outside)),
        }


def _with_guesses(rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A pending row is taken to be no find: it gets the class of the nearest labelled row."""
    is_pending = classes == PENDING
    if is_pending.all() or not is_pending.any():
        return np.maximum(classes, 0)
    known, guessed = rows[~is_pending], classes.copy()
    nearest = (np.square(known).sum(axis=1) - 2 * rows[is_pending] @ known.T).argmin(axis=1)
    guessed[is_pending] = classes[~is_pending][nearest]
    return guessed


def _relevance(means: np.ndarray, counts: np.ndarray, within: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """For each column, how much the class means differ, over how much they would by chance."""
    trust = np.sqrt(counts) / np.sqrt(counts).sum()
    between = trust @ np.square(means - means.mean(axis=0))
    by_chance = within * (1 - 1 / len(counts)) * (trust / counts).sum()
    return (between + 0.1 * overall) / (by_chance + 0.1 * overall)
