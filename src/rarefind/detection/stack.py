"""Four members, weighed by how well each tells the classes of interest from the normal ones on held-out rows.

The forest also chooses among the classes on each side.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rarefind.detection.forest import BAG_SHARE, Forest, Slants, bag_rates, feature_credit, forest_votes, grow_forest
from rarefind.detection.regressions import (
    Surface,
    Task,
    deal_folds,
    fit_surface,
    fit_trend,
    surface_logits,
    trend_logits,
)
from rarefind.ellipsoids.scorer import Scorer, fit_scorer, score_rows
from rarefind.learning.calibration import fit_logistic, smoothed_targets

# These values were chosen on the development tasks of benchmarks/detection.py and benchmarks/whole_job.py.
MEMBERS = ("forest", "trend", "ellipsoids", "surface")
USUAL_WEIGHTS = np.array([0.5, 0.17, 0.15, 0.18])
WEIGHT_RIDGE = 20.0  # a member's weight moves from the usual one only on the evidence of some tens of rows
SLOPE_RIDGE, LEAST_SLOPE = 4.0, 0.1
N_TREES, FIRST_TREES = 300, 48
BALANCE = 0.5  # a class's rows weigh its size to the power of minus this
VOTE_FLOOR = 0.005
GATE = 0.02  # with a smaller share of the votes a row is plainly normal, and is spared the last two members' cost
FLOOR_SHARE = 0.05  # such a row counts as scoring what this share of the other rows stay below
ABOVE_CEILING, NO_CEILING = 4, 1e30  # with a pool, the ceiling has this many examples above it, or half of them
CREDIT_ROWS, CREDIT_TREES = 500, 64
LONG_WORK = 2**18  # cells, from which growing shows its progress and may go to a cluster
POOL_STRESS = 3.0
LEAST_BELIEF = 0.25  # a pool row that is less surely normal is no test of an alert
UNTESTED_CUT = -0.5  # log odds, or 38% of the votes: trees draw a class of one or two rows too tightly
UNTESTED_SHARE = 0.5  # of its usual weight, for a member other than the forest that cannot be validated
FEWEST_VALIDATED, FEWEST_BESIDE_POOL = 2, 5  # distinct rows on each side; with a pool, UNTESTED_CUT does well


class Rows(NamedTuple):
    """Training rows. One from the pool has a normal class's code, and a weight far below 1."""

    view: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    groups: np.ndarray  # equal rows have one number, and are held out together
    is_labeled: np.ndarray

    @property
    def judging_weights(self) -> np.ndarray:
        """For calibration and the threshold, where a false alert among the pool's many rows must cost more."""
        return np.where(self.is_labeled, self.weights, np.minimum(1, POOL_STRESS * self.weights))


class Stack(NamedTuple):
    forest: Forest
    trend: np.ndarray
    scorer: Scorer | None
    surface: Surface | None
    blend: np.ndarray  # a coefficient for each member, and the intercept
    floors: np.ndarray  # the least scores of the ellipsoids and of the surface
    ceilings: np.ndarray  # the greatest of the trend and of the surface
    importance: np.ndarray  # for each feature
    is_interest: np.ndarray  # for each class


class Evidence(NamedTuple):
    """What the stack makes of some rows."""

    logits: np.ndarray  # the log odds of the classes of interest against the normal ones
    shares: np.ndarray  # of the forest's votes, for each class


def fit_stack(
    rows: Rows, is_interest: np.ndarray, slants: Slants, seed: int, members: tuple[str, ...] = MEMBERS
) -> tuple[Stack, Evidence, np.ndarray]:
    """The stack, its held-out evidence on the rows, and for which rows that evidence is a fair test.

    It is none for a class with one distinct row: held out, that row would leave nothing to learn the class from.
    """
    view, codes, weights, groups, is_labeled = rows
    is_alone = np.bincount(codes[np.unique(groups * len(is_interest) + codes, return_index=True)[1]])[codes] == 1
    forest, unseen = grow_rows(rows, is_alone, slants, N_TREES, seed)
    votes = forest_votes(forest, view, len(is_interest), unseen)
    n_votes = votes.sum(axis=1, keepdims=True)
    shares, is_fair, positive = votes / np.maximum(n_votes, 1), ~is_alone & (n_votes[:, 0] > 0), is_interest[codes]

    importance = _importance(forest, rows, is_interest, rng := np.random.default_rng(seed))
    scores, floors = np.zeros((len(view), len(MEMBERS))), np.zeros(2)
    scores[:, 0], is_open = _forest_logits(shares, is_interest)
    # The other members have no bags, so the pool counts in full but for the rows that may be of interest.
    weights = np.where(is_labeled, weights, weights / weights[~is_labeled].max(initial=1e-9))
    is_fair &= is_labeled | (weights > LEAST_BELIEF)
    task = Task(view, positive, weights, deal_folds(positive, groups, rng))
    scorer, surface, trend = None, None, np.zeros(view.shape[1] + 1, np.float32)
    if "trend" in members and (fitted_trend := fit_trend(task, rng)):
        trend, scores[:, 1] = fitted_trend
    if (is_open & is_fair).any():
        if "ellipsoids" in members:
            scorer, held_out = fit_scorer(view, positive, [1], weights=weights, groups=groups, random_state=seed)
            scores[:, 2] = held_out[:, 0]
        if "surface" in members and (fitted_surface := fit_surface(task, expit(scores[:, 0]), importance, rng)):
            surface, scores[:, 3] = fitted_surface
        floors = np.quantile(scores[is_open & is_fair, 2:], FLOOR_SHARE, axis=0)
    # A linear part ranks any far outlier above the examples. Labelled rows would show that up; a pool cannot.
    ceilings = np.full(2, NO_CEILING)
    if not is_labeled.all():
        ceilings = np.quantile(scores[positive][:, 1::2], max(0.5, 1 - ABOVE_CEILING / positive.sum()), axis=0)
    scores[:, 1::2] = np.minimum(scores[:, 1::2], ceilings)
    scores[:, 2:] = np.maximum(scores[:, 2:] - floors, 0) * is_open[:, None]

    if can_validate(rows, positive, is_fair):
        blend = _weigh(scores[is_fair], positive[is_fair], rows.judging_weights[is_fair])
    else:
        blend = _usual_blend(scores[is_fair] if is_fair.any() else scores)
    scorer, surface = scorer if blend[2] else None, surface if blend[3] else None
    stack = Stack(forest, trend, scorer, surface, blend, floors, ceilings, importance, is_interest)
    return stack, Evidence(scores @ blend[:-1] + blend[-1], shares), is_fair


def _importance(forest: Forest, rows: Rows, is_interest: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How much the trees use each feature to set the classes apart, those of interest above all."""
    quotas = CREDIT_ROWS * np.where(is_interest, 1 / is_interest.sum(), 0.1 / (~is_interest).sum())
    drawn = rng.random(len(rows.codes)) * np.bincount(rows.codes)[rows.codes] < np.maximum(1, quotas[rows.codes])
    drawn &= rows.is_labeled
    return feature_credit(forest, rows.view[drawn], rows.codes[drawn], CREDIT_TREES).sum(axis=0)


def can_validate(rows: Rows, positive: np.ndarray, is_fair: np.ndarray) -> bool:
    fewest = FEWEST_VALIDATED if rows.is_labeled.all() else FEWEST_BESIDE_POOL
    return all(len(np.unique(rows.groups[is_fair & side])) >= fewest for side in (positive, ~positive))


def grow_rows(rows: Rows, is_alone: np.ndarray, slants: Slants, n_trees: int, seed: int) -> tuple[Forest, np.ndarray]:
    """Grow the forest. Each tree takes a different few rows of the pool, so a rare row hiding there misleads few."""
    rates = BAG_SHARE * np.minimum(rows.weights, 1)
    rates[rows.is_labeled] = bag_rates(rows.codes[rows.is_labeled])
    rates[is_alone] = 1
    weights = rows.weights * np.bincount(rows.codes, rows.weights)[rows.codes] ** -BALANCE
    return grow_forest(
        rows.view,
        rows.codes,
        weights=weights / (weights / rates).min(),
        rates=rates,
        groups=rows.groups,
        slants=slants,
        n_trees=n_trees,
        seed=seed,
        description="Growing trees" if rows.view.size > LONG_WORK else None,
    )


def _forest_logits(shares: np.ndarray, is_interest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    share = np.einsum("ij,j->i", shares, is_interest.astype(np.float32))
    return np.log((share + VOTE_FLOOR) / (1 + VOTE_FLOOR - share)), share >= GATE


def _weigh(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Calibrate each member, then fit weights that are not negative and stay near the usual ones."""
    targets, slopes = smoothed_targets(positive, weights), np.zeros(len(MEMBERS))
    used = np.ptp(scores, axis=0) > 0
    used[0] = True
    for member in np.flatnonzero(used):
        (slope,), _ = fit_logistic(scores[:, [member]], targets, weights, ridge=SLOPE_RIDGE, prior=1.0)
        slopes[member] = max(slope, LEAST_SLOPE)
    while True:
        usual = USUAL_WEIGHTS[used] / USUAL_WEIGHTS[used].sum()
        found, intercept = fit_logistic((scores * slopes)[:, used], targets, weights, ridge=WEIGHT_RIDGE, prior=usual)
        if found[1:].min(initial=1) > 0:
            break
        used[np.flatnonzero(used)[1 + found[1:].argmin()]] = False
    if found[0] <= 0:  # the forest has learned nothing that carries over, and the rest is as likely chance
        return _usual_blend(scores)
    blend = np.append(np.zeros(len(MEMBERS)), intercept)
    blend[:-1][used] = found * slopes[used]
    return blend


def _usual_blend(scores: np.ndarray) -> np.ndarray:
    """With nothing to validate on, the forest's votes place the boundary and the others only reorder rows."""
    coefficients = USUAL_WEIGHTS / USUAL_WEIGHTS[0] * np.append(1, UNTESTED_SHARE * (np.ptp(scores[:, 1:], axis=0) > 0))
    near_boundary = scores[np.argsort(np.abs(scores[:, 0] - UNTESTED_CUT), kind="stable")[:10]]
    return np.append(coefficients, -coefficients[1:] @ near_boundary[:, 1:].mean(axis=0) - UNTESTED_CUT)


def _vote_shares(stack: Stack, view: np.ndarray) -> np.ndarray:
    """Most rows are plainly normal. If the first trees all name one normal class, the others are not asked."""
    starts, n_classes = stack.forest.starts, len(stack.is_interest)
    n_first = min(FIRST_TREES, len(starts) - 1)
    votes = forest_votes(stack.forest._replace(starts=starts[: n_first + 1]), view, n_classes)
    rows = np.flatnonzero(~(votes[:, ~stack.is_interest] == n_first).any(axis=1))
    shares = votes / np.float32(n_first)
    if len(rows) and len(starts) > n_first + 1:
        later_votes = forest_votes(stack.forest._replace(starts=starts[n_first:]), view[rows], n_classes)
        shares[rows] = (votes[rows] + later_votes) / (len(starts) - 1)
    return shares


def weigh_rows(stack: Stack, view: np.ndarray) -> Evidence:
    """The evidence on new rows."""
    shares = _vote_shares(stack, view)
    forest_weight, trend_weight, scorer_weight, surface_weight, intercept = stack.blend
    scores, is_open = _forest_logits(shares, stack.is_interest)
    logits = (
        forest_weight * scores
        + trend_weight * np.minimum(trend_logits(stack.trend, view), stack.ceilings[0])
        + intercept
    )
    if len(doubted := view[is_open]):
        if stack.scorer:
            logits[is_open] += scorer_weight * np.maximum(score_rows(stack.scorer, doubted)[:, 0] - stack.floors[0], 0)
        if stack.surface:
            heights = np.minimum(surface_logits(stack.surface, doubted), stack.ceilings[1])
            logits[is_open] += surface_weight * np.maximum(heights - stack.floors[1], 0)
    return Evidence(logits, shares)


def best_on_each_side(shares: np.ndarray, is_interest: np.ndarray) -> np.ndarray:
    """For each row, the codes of the normal class and of the class of interest with the most votes."""
    sides = np.flatnonzero(~is_interest), np.flatnonzero(is_interest)
    best = np.empty((len(shares), 2), np.int64)
    for column, side in enumerate(sides):
        best[:, column] = side[shares[:, side].argmax(axis=1)] if len(side) > 1 else side[0]
    return best
