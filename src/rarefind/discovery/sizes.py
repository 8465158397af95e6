"""How many of the batch's rows each known class has, with a range.

Labelled rows and their duplicates are counted. The rest is estimated in three steps, on the log odds of a share:

1. Learned experts share out each row of a sample among the classes, by the signals in `ranking.claims`.
2. The truth is taken to follow a logistic distribution around that total. Its shift and its spread are learned too,
   from how clear the claims are, how many labels they rest on, and what the verifying draws showed.
3. Audited rows are a simple random sample, so their binomial likelihood updates that distribution, on a grid.
"""

from typing import NamedTuple

import numpy as np

from rarefind.compute.blas import serial_blas
from rarefind.discovery.knowledge import Knowledge
from rarefind.discovery.pool import Pool
from rarefind.discovery.ranking.claims import Claimant, Claims
from rarefind.discovery.ranking.experts import Experts, Signals, shipped

QUANTILES = (0.05, 0.5, 0.95)
GRID = np.linspace(-12, 12, 481)  # in spreads around the centre: all but a few millionths of the distribution
LEAST_SHARE = 1e-9  # keeps the audit's log likelihood finite
CORE_VOTES = 0.9  # a row with this share of its neighbours' votes is well inside a class
EDGE_WIDTH = 0.3  # in log distance: about as far outside it
FEWEST_AUDITED = 100  # rows: a shorter audit narrows a range little, so its skips widen it little


class Sizes(NamedTuple):
    """For each class, in rows. The estimates add up to the batch."""

    estimates: np.ndarray
    lows: np.ndarray
    highs: np.ndarray


class Tally(NamedTuple):
    """The labels in the order given, with the rows that each stands for."""

    classes: np.ndarray
    n_rows: np.ndarray
    goals: np.ndarray
    known: np.ndarray  # the rows of each class that are labelled, or duplicates of labelled ones
    n_open: float  # all other rows

    @classmethod
    def of(cls, knowledge: Knowledge) -> "Tally":
        _, classes = knowledge.evidence.labeled
        n_rows = knowledge.pool.rows_behind(knowledge.labeled_rows)
        known = np.bincount(classes, n_rows)
        goals = np.array(knowledge.goals[: len(classes)], object)
        return cls(classes, n_rows, goals, known, max(knowledge.pool.n_rows - known.sum(), 0))

    def known_since(self, goal: str) -> np.ndarray:
        """Each class's rows that are known now and were open at a question of this goal, on average over those."""
        n_earlier = np.cumsum(self.goals == goal)
        return np.bincount(self.classes, self.n_rows * n_earlier) / max(n_earlier[-1], 1)


class SizeEstimator:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        with serial_blas():
            self._claimant = Claimant(pool)

    def __call__(self, knowledge: Knowledge) -> Sizes:
        """Some row has a label."""
        tally = Tally.of(knowledge)
        with serial_blas():
            claims = self._claimant(knowledge)
            center, signals = total_signals(knowledge, claims, memberships(claims, shipped("claim")))
        center += shipped("size_shift").score(signals)
        spread = np.exp(shipped("size_spread").score(signals))
        open_rows = _from_log_odds(center[:, None] + spread[:, None] * GRID, tally.n_open)

        log_density = _audit_log_likelihood(tally, open_rows) - 2 * np.logaddexp(GRID / 2, -GRID / 2)
        mass = np.exp(log_density - log_density.max(axis=1, keepdims=True))
        below = (np.cumsum(mass, axis=1) - mass / 2) / mass.sum(axis=1, keepdims=True)
        lows, medians, highs = np.transpose(
            [np.interp(QUANTILES, *pair) for pair in zip(below, open_rows, strict=True)]
        )

        estimates = _rounded_to_total(tally.known + _filled(medians, highs, tally.n_open), self._pool.n_rows)
        skipped_share = _skipped_share(knowledge)
        lows *= 1 - skipped_share
        highs += skipped_share * (tally.n_open - highs)
        most = self._pool.n_rows - (tally.known.sum() - tally.known)
        lows = np.floor(tally.known + lows + LEAST_SHARE).astype(int)
        highs = np.minimum(np.ceil(tally.known + highs - LEAST_SHARE), most.round()).astype(int)
        return Sizes(estimates, np.minimum(lows, estimates), np.maximum(highs, estimates))


def memberships(claims: Claims, experts: Experts) -> np.ndarray:
    """The chance of each class for each row, of shape (n_classes, n_points)."""
    scores = experts.score(claims.signals()).reshape(-1, len(claims.points))
    rates = np.exp(scores - scores.max(axis=0))
    return rates / rates.sum(axis=0)


def total_signals(knowledge: Knowledge, claims: Claims, chances: np.ndarray) -> tuple[np.ndarray, Signals]:
    """The log odds of each class's share of the open rows, and the signals of how far off that may be."""
    tally = Tally.of(knowledge)
    weights = claims.weights * (tally.n_open / claims.weights.sum())
    claimed = np.minimum(chances @ weights, tally.n_open)
    center = log_odds(claimed, tally.n_open)
    signals = {
        **claims.by_class,
        **_edge_signals(claims, weights, center, tally.n_open),
        **_verified_signals(knowledge, tally, claimed),
        "purity": np.square(chances) @ weights / (claimed + 1),
        "won_outright": np.log(((chances > 0.5) @ weights + 1) / (claimed + 1)),
        "rows_claimed": np.log1p(claimed),
        "claimed_per_known": np.log((claimed + 1) / np.maximum(tally.known, np.bincount(tally.classes))),
        "majority": np.maximum(center, 0),
        "all_labels": np.log(len(tally.classes)),
        "all_classes": np.log(len(claimed)),
    }
    return center, signals


def log_odds(n_rows: np.ndarray, n_open: float) -> np.ndarray:
    return np.log((n_rows + 1) / (n_open - n_rows + 1))


def _from_log_odds(values: np.ndarray, n_open: float) -> np.ndarray:
    shares = 0.5 + 0.5 * np.tanh(values / 2)
    return np.clip((n_open + 2) * shares - 1, 0, n_open)


def _edge_signals(claims: Claims, weights: np.ndarray, center: np.ndarray, n_open: float) -> dict[str, np.ndarray]:
    """Counting the rows nearest to a class beats the claims where it has a sharp edge, with few rows just beyond."""
    behind = claims.by_row["handicapped_behind"]
    n_inside = np.minimum((behind == 0) @ weights, n_open)
    n_core = (claims.by_row["handicapped_votes"] > CORE_VOTES) @ weights
    sharpness = (n_core + 1) / ((behind < EDGE_WIDTH) @ weights + 2)
    disagreement = log_odds(n_inside, n_open) - center
    return {
        "sharpness": sharpness,
        "count_over_claims": disagreement,
        "count_over_claims_if_sharp": disagreement * np.sqrt(sharpness),
        "count_against_claims": np.abs(disagreement),
    }


def _verified_signals(knowledge: Knowledge, tally: Tally, claimed: np.ndarray) -> dict[str, np.ndarray | float]:
    """The draws' own estimate (Hansen and Hurwitz, 1943) against the claims, in Kish's (1965) effective draws.

    It is a signal and not a likelihood, since a class's rare draws from far down the ranking make it very skewed.
    """
    code_of: dict[object, int] = {label: code for code, label in enumerate(knowledge.evidence.names)}
    draws = [draw for draw in knowledge.draws if draw.label is not None]
    classes = np.array([code_of[draw.label] for draw in draws], np.intp)
    rows_per_draw = np.array([1 / draw.chance / len(draws) for draw in draws])
    estimated = np.bincount(classes, rows_per_draw, len(claimed))
    draws_per_row = estimated / (np.bincount(classes, rows_per_draw**2, len(claimed)) + LEAST_SHARE)
    n_drawn = estimated * draws_per_row
    n_expected = (claimed + tally.known_since("verify")) * draws_per_row
    return {
        "all_draws": np.log1p(len(draws)),
        "effective_draws": np.log1p(n_drawn),
        "drawn_over_expected": np.log((n_drawn + 1) / (n_expected + 1)),
        "claimed_but_not_drawn": np.where(n_drawn == 0, np.log1p(claimed) * np.log1p(len(draws)) / 4, 0),
    }


def _audit_log_likelihood(tally: Tally, open_rows: np.ndarray) -> np.ndarray:
    n_hits = np.bincount(tally.classes[tally.goals == "audit"], minlength=len(tally.known))[:, None]
    if not n_hits.any():
        return np.zeros_like(open_rows)
    since = tally.known_since("audit")
    shares = (open_rows + since[:, None]) / (tally.n_open + since.sum())
    shares = shares.clip(LEAST_SHARE, 1 - LEAST_SHARE)
    return n_hits * np.log(shares) + (n_hits.sum() - n_hits) * np.log1p(-shares)


def _skipped_share(knowledge: Knowledge) -> float:
    """Of the audit. Rows like these may all be of one class, so the ranges widen to the worst case (Manski, 1989)."""
    n_skipped = sum(knowledge.goal_of(row) == "audit" for row in knowledge.answers.skipped)
    return n_skipped / max(knowledge.goals.count("audit"), FEWEST_AUDITED)


def _filled(medians: np.ndarray, highs: np.ndarray, n_open: float) -> np.ndarray:
    """Medians do not add up. Rows that are left over go where there is room, and a surplus is taken from all alike."""
    if medians.sum() > n_open:
        return medians * (n_open / medians.sum())
    room = np.minimum(highs - medians, medians) + LEAST_SHARE
    return medians + room * (n_open - medians.sum()) / room.sum()


def _rounded_to_total(sizes: np.ndarray, total: int) -> np.ndarray:
    """By the largest remainders."""
    rounded = np.floor(sizes).astype(int)
    rounded[np.argsort(rounded - sizes, kind="stable")[: total - rounded.sum()]] += 1
    return rounded
