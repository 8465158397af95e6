"""The members together: a weighted sum of their log odds for "any class of interest" against "normal".

The forest's votes also choose among the classes on each side, and say which rows are worth the costly members' time.
If held-out rows show that another member tells the classes apart clearly better with the forest than the forest does
alone, the two make that choice together. The later members, which see only a few features, are then left out.
"""

from typing import NamedTuple

import numpy as np

from rarefind.compute.logistic import expit
from rarefind.detection.blending import ClassBlend, Scores, Weights, fit_blend, fit_class_blend, usual_blend
from rarefind.detection.choice import log_odds
from rarefind.detection.members import MEMBERS
from rarefind.detection.members.forest import Forest
from rarefind.detection.members.protocol import N_FOLDS, Member, Opinion, Task
from rarefind.detection.rows import TrainingRows
from rarefind.detection.trees import Directions
from rarefind.learning.folds import deal_folds

# These were chosen on the design tables that docs/benchmarks.md names.
GATE = 0.02  # with a smaller share of the votes a row is plainly normal, and is spared the costly members
FLOOR_SHARE = 0.05  # such a row counts as scoring what this share of the other rows stay below
ABOVE_CEILING = 4  # with a pool, an unbounded member's ceiling has this many examples above it, or half of them
POOL_STRESS = 3.0  # a false alert among the pool's many rows costs this much more than the row's training weight
LEAST_BELIEF = 0.25  # a pool row that is less surely normal is no test of an alert
FEWEST_VALIDATED = 2  # distinct rows on each side
FEWEST_BESIDE_POOL = 5  # with fewer, the usual blend does better
FOREST_BESIDE = 0.1  # the forest's own usual weight beside a member whose opinion already holds the forest's

NO_CEILING = 1e30  # finite, so that JSON can hold it


class WeighedMember(NamedTuple):
    """A member's part in the sum."""

    member: Member
    weight: float
    floor: float = 0.0  # a costly member counts from here upwards, so that it adds nothing for a row that it skips
    ceiling: float = NO_CEILING
    forest_power: float = 1.0  # these two are the `ClassBlend` of a member that tells all classes apart
    power: float = 0.0

    def bounded(self, logits: np.ndarray) -> np.ndarray:
        logits = np.minimum(logits, self.ceiling, dtype=np.float64)
        if self.member.is_costly:
            return np.maximum(logits - self.floor, 0)
        return logits

    def joined(self, opinion: Opinion, votes: np.ndarray, is_interest: np.ndarray) -> Opinion:
        """The member's opinion, taken together with the forest's votes if it has one of all classes."""
        if opinion.shares is None:
            return opinion
        shares = ClassBlend(self.forest_power, self.power).shares(votes, opinion.shares)
        return Opinion(log_odds(shares, is_interest), shares, opinion.strangeness)


class Verdict(NamedTuple):
    """What the stack makes of some rows."""

    logits: np.ndarray  # the log odds of the classes of interest against the normal ones
    shares: np.ndarray  # for each class
    strangeness: np.ndarray | None = None  # how unlike all classes a row is, if the leading member measures that


class Stack(NamedTuple):
    forest: Forest
    forest_weight: float
    others: list[WeighedMember]
    intercept: float

    @property
    def is_interest(self) -> np.ndarray:
        """For each class."""
        return self.forest.is_interest

    def score(self, view: np.ndarray) -> Verdict:
        forest_logits, shares, _ = self.forest.score(view)
        assert shares is not None
        logits = self.forest_weight * forest_logits.astype(np.float64) + self.intercept
        is_doubted = self.forest.share_of_interest(shares) >= GATE
        doubted = view[is_doubted]
        verdict = Verdict(logits, shares)
        for term in self.others:
            if not term.member.is_costly:
                opinion = term.joined(term.member.score(view), shares, self.is_interest)
                logits += term.weight * term.bounded(opinion.logits)
                if opinion.shares is not None:
                    verdict = Verdict(logits, opinion.shares, opinion.strangeness)
            elif len(doubted):
                logits[is_doubted] += term.weight * term.bounded(term.member.score(doubted).logits)
        return verdict._replace(logits=logits)

    def score_classes(self, view: np.ndarray) -> Verdict:
        """As `score`, but without the members that say nothing about the classes: the logits are incomplete."""
        return self._replace(others=[term for term in self.others if term.power]).score(view)


class StackFit(NamedTuple):
    stack: Stack
    held_out: Verdict  # on the training rows
    is_fair: np.ndarray  # for which of them that is a fair test
    is_validated: bool  # whether those were enough to weigh the members by


def fit_stack(rows: TrainingRows, is_interest: np.ndarray, directions: Directions, *, seed: int) -> StackFit:
    """Fit each member, and weigh them by their held-out scores."""
    rng = np.random.default_rng(seed)
    n_rows, n_features = rows.view.shape
    task = Task(
        rows=rows,
        is_interest=is_interest,
        folds=_deal_folds(is_interest[rows.codes], rows.groups, rng),
        directions=directions,
        seed=seed,
        suspicion=np.ones(n_rows),
        importance=np.ones(n_features),
        is_tested=np.ones(n_rows, bool),
    )
    forest, (forest_logits, shares, _) = Forest.fit(task, rng)
    assert shares is not None
    scores: Scores = {Forest: forest_logits.astype(np.float64)}
    task = task._replace(
        rows=_with_whole_pool(rows),
        suspicion=expit(scores[Forest]),
        importance=forest.importance,
    )
    is_fair = ~rows.is_alone() & shares.any(axis=1)
    is_fair &= rows.is_labeled | (task.rows.weights > LEAST_BELIEF)
    is_doubted = forest.share_of_interest(shares) >= GATE
    is_tested = _tests_of_classes(rows, is_fair, seed)
    task = task._replace(is_tested=is_tested)

    terms = {}
    held_out = Verdict(scores[Forest], shares)
    usual_weights: Weights = {Forest: Forest.usual_weight}
    for kind in MEMBERS:
        if kind is Forest or (kind.is_costly and not np.any(is_doubted & is_fair)):
            continue
        fitted = kind.fit(task, rng)
        if fitted is None:
            continue
        member, opinion = fitted
        term = _bounded_term(member, opinion.logits, task, is_doubted & is_fair)
        if opinion.shares is not None:
            class_blend = fit_class_blend(shares[is_tested], opinion.shares[is_tested], rows.codes[is_tested])
            if class_blend is None:
                continue
            term = term._replace(**class_blend._asdict())
            opinion = term.joined(opinion, shares, is_interest)
        terms[kind] = term
        usual_weights[kind] = kind.usual_weight
        scores[kind] = term.bounded(opinion.logits)
        if kind.is_costly:
            scores[kind][~is_doubted] = 0
        if opinion.shares is not None:
            held_out = Verdict(opinion.logits, opinion.shares, opinion.strangeness)
            usual_weights[Forest] = FOREST_BESIDE
            break

    is_validated = _can_validate(task, is_fair)
    fair_scores = {kind: own[is_fair] for kind, own in scores.items()}
    if is_validated:
        blend = fit_blend(fair_scores, task.is_positive[is_fair], judging_weights(rows)[is_fair], usual_weights)
    else:
        blend = usual_blend(fair_scores if is_fair.any() else scores, usual_weights)
    others = [term._replace(weight=blend.weights.get(kind, 0.0)) for kind, term in terms.items()]
    others = [term for term in others if term.weight or term.power]
    logits = np.sum([weight * scores[kind] for kind, weight in blend.weights.items()], axis=0) + blend.intercept
    stack = Stack(forest, blend.weights[Forest], others, blend.intercept)
    return StackFit(stack, held_out._replace(logits=logits), is_fair, is_validated)


def judging_weights(rows: TrainingRows) -> np.ndarray:
    """The rows' weights for calibration and for the threshold."""
    return np.where(rows.is_labeled, rows.weights, np.minimum(1, POOL_STRESS * rows.weights))


def best_class(shares: np.ndarray, is_candidate: np.ndarray) -> np.ndarray:
    """For each row, the code of the candidate class with the most votes."""
    candidates = np.flatnonzero(is_candidate)
    if len(candidates) == 1:
        return np.full(len(shares), candidates[0])
    return candidates[shares[:, candidates].argmax(axis=1)]


def _with_whole_pool(rows: TrainingRows) -> TrainingRows:
    """The other members have no bags, so the pool counts in full but for the rows that may be of interest."""
    heaviest = rows.weights[~rows.is_labeled].max(initial=1e-9)
    return rows._replace(weights=np.where(rows.is_labeled, rows.weights, rows.weights / heaviest))


def _tests_of_classes(rows: TrainingRows, is_fair: np.ndarray, seed: int) -> np.ndarray:
    """The fair rows that have a label, and as many of the pool as it weighs where it is simply taken for normal."""
    is_drawn = np.random.default_rng([seed, 1]).random(len(is_fair)) < (1 - rows.trust) * rows.weights
    return is_fair & (rows.is_labeled | is_drawn)


def _deal_folds(is_positive: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    has_interest = np.bincount(groups, is_positive) > 0
    return deal_folds(has_interest, N_FOLDS, rng)[groups]


def _bounded_term(member: Member, held_out: np.ndarray, task: Task, is_doubted: np.ndarray) -> WeighedMember:
    """The member with its floor and ceiling, and no weight yet."""
    term = WeighedMember(member, weight=0.0)
    if member.is_costly:
        term = term._replace(floor=float(np.quantile(held_out[is_doubted], FLOOR_SHARE)))
    # An unbounded member ranks any far outlier above the examples. Labelled rows would show that up; a pool cannot.
    if member.is_unbounded and not task.rows.is_labeled.all():
        examples = held_out[task.is_positive]
        share_below = max(0.5, 1 - ABOVE_CEILING / len(examples))
        term = term._replace(ceiling=float(np.quantile(examples, share_below)))
    return term


def _can_validate(task: Task, is_fair: np.ndarray) -> bool:
    fewest = FEWEST_VALIDATED if task.rows.is_labeled.all() else FEWEST_BESIDE_POOL
    sides = task.is_positive, ~task.is_positive
    return all(len(np.unique(task.rows.groups[is_fair & side])) >= fewest for side in sides)
