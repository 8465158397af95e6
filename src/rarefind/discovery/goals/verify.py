"""Draw rows with known chances, among a detector's alerts and below them, so that the answers measure it.

A detector of the other labels ranks the table, and a row's chance falls with its rank. The draws are systematic: the
golden-ratio sequence from a random start, which spreads any number of them evenly over the ranks. Each offer keeps its
row's chance, so the draws stay valid when the detector changes.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from rarefind.detection.chance_curve import FEWEST_RANKED
from rarefind.detection.survey import draw_weights
from rarefind.discovery.detecting import fit_on_labels, point_logits
from rarefind.discovery.goals.protocol import Request, Setting
from rarefind.discovery.knowledge import Knowledge
from rarefind.learning.answers import Offer
from rarefind.learning.labels import Label

GOLDEN_RATIO = (1 + 5**0.5) / 2
WHOLE_RANKS = 20_000  # past these, a random part of the points stands for the rest, which bounds a question's time


class Candidates(NamedTuple):
    """Points from the highest score down."""

    points: np.ndarray
    ranks: np.ndarray  # in rows
    row_weights: np.ndarray  # one row's chance, up to a factor
    weights: np.ndarray  # that of all the rows that the point stands for


class Verify:
    def __init__(self, setting: Setting) -> None:
        self._pool = setting.pool
        self._seed = setting.seed
        self._start = np.random.default_rng(setting.seed).random()
        self._ranked = lru_cache(maxsize=1)(self._rank)

    def ask(self, knowledge: Knowledge, request: Request) -> dict[int, Offer]:
        if not request.n_rows or not knowledge.evidence.is_open.any():
            return {}
        candidates = self.ranking(knowledge)()
        weights = candidates.weights * knowledge.evidence.is_open[candidates.points]
        n_asked = knowledge.goals.count("verify")
        offers = {}
        for turn in range(n_asked, n_asked + min(request.n_rows, int(np.count_nonzero(weights)))):
            totals = np.cumsum(weights)
            share = (self._start + turn * GOLDEN_RATIO) % 1
            drawn = np.searchsorted(totals, share * totals[-1], side="right")
            weights[drawn] = 0
            row = int(self._pool.first_row[candidates.points[drawn]])
            chance = float(candidates.row_weights[drawn] / totals[-1])
            offers[row] = Offer("verify", {"chance": chance, "rank": float(candidates.ranks[drawn])})
        return offers

    def ranking(self, knowledge: Knowledge) -> Callable[[], Candidates]:
        """The work of ranking, with its own copy of the labels. It leaves out the draws, so it is done once for all."""
        all_labels = knowledge.answers.labels
        labels = {row: label for row, label in all_labels.items() if knowledge.goal_of(row) != "verify"}
        if all(map(knowledge.is_normal, labels.values())):
            knowledge.require_interest("verifying")
            labels = dict(all_labels)
        normal = [label for label in dict.fromkeys(labels.values()) if knowledge.is_normal(label)]
        return partial(self._ranked, tuple(labels.items()), tuple(normal))

    def _rank(self, given: tuple[tuple[int, Label], ...], normal: tuple[Label, ...]) -> Candidates:
        pool = self._pool
        labels = dict(given)
        detector, _ = fit_on_labels(pool, labels, {"normal": list(normal), "random_state": self._seed})
        logits = point_logits(detector.model_, pool)
        points = np.argsort(-logits, kind="stable")
        points = points[(pool.counts[points] > 0) & ~np.isin(points, pool.point_of[list(labels)])]
        counts = pool.counts[points]
        ranks = np.cumsum(counts) - (counts - 1) / 2
        n_alerts = counts[logits[points] > detector.model_.best_cut].sum()
        row_weights = draw_weights(ranks, max(n_alerts, FEWEST_RANKED))

        kept_shares = np.minimum(1, WHOLE_RANKS * counts / np.arange(1, len(points) + 1))
        is_kept = np.random.default_rng([self._seed, 1]).random(len(points)) < kept_shares
        weights = row_weights * counts / kept_shares
        return Candidates(points[is_kept], ranks[is_kept], row_weights[is_kept], weights[is_kept])


prepare = Verify
