"""A detector's precision and recall on the unlabelled rows, from rows that were drawn with known chances.

The detector also trains on those rows, so each is placed by its held-out score. `chance_curve` gives curves that agree
with the answers; each curve gives a possible count of the rows of interest at every score; and the figures are the
quantiles of those counts. A draw that settles nothing, such as a skipped one, widens the ranges to hold either answer.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from rarefind.detection.arrays import Arrays, checked
from rarefind.detection.chance_curve import Prior, RankedTable, posterior_curves
from rarefind.detection.figures import NO_ALERTS, TAILS, Estimate, Figures
from rarefind.detection.held_out import HeldOut
from rarefind.learning.thresholds import best_f1_threshold

FEWEST_DRAWS = 10  # with fewer answers, the figures would be those of the prior
# A drawn row that the detector missed teaches it about rows like that one, so held-out scores err more than a fixed
# detector's would. Each answer counts for this much, which made the ranges hold on the design tables.
ANSWER_WEIGHT = 0.75
RANK_STEP = 1.02  # between the workloads at which the figures are kept
N_EVEN_CUTS = 100  # more of them, evenly spaced in score, so that one falls in any gap between groups
FEWEST_HITS = 10  # with fewer left among the unlabelled rows, those alone say little about the detector


class Draws(NamedTuple):
    logits: np.ndarray  # held out
    chances: np.ndarray  # of being drawn
    is_positive: np.ndarray
    is_settled: np.ndarray  # whether `is_positive` is known, and tells about other rows with that score


class Survey(NamedTuple):
    """The figures as each step of rows joins the alerts. Each figure is a row of value, low and high."""

    lowest: np.ndarray  # the lowest logit of each step
    n_alerts: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray
    n_settled: int
    n_unsettled: int
    counts_labels: bool  # whether the labelled rows count too

    def figures(self, cut: float) -> Figures:
        step = np.count_nonzero(self.lowest > cut) - 1
        if step < 0:
            return NO_ALERTS
        estimates = (Estimate(*figure[step].tolist()) for figure in (self.precision, self.recall, self.f1))
        return Figures(float(self.n_alerts[step]), *estimates)

    def to_arrays(self) -> Arrays:
        return {name: np.asarray(value) for name, value in self._asdict().items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Survey":
        n_steps = arrays["lowest"].size
        return cls(
            lowest=checked(arrays, "lowest", np.float64, n_steps),
            n_alerts=checked(arrays, "n_alerts", np.float64, n_steps),
            precision=checked(arrays, "precision", np.float64, n_steps, 3),
            recall=checked(arrays, "recall", np.float64, n_steps, 3),
            f1=checked(arrays, "f1", np.float64, n_steps, 3),
            n_settled=int(checked(arrays, "n_settled", np.int64)),
            n_unsettled=int(checked(arrays, "n_unsettled", np.int64)),
            counts_labels=bool(checked(arrays, "counts_labels", np.bool_)),
        )


class KnownRows(NamedTuple):
    """Rows whose role needs no estimate."""

    logits: np.ndarray
    counts: np.ndarray
    is_positive: np.ndarray

    @classmethod
    def of(cls, held_out: HeldOut, is_interest: np.ndarray) -> "KnownRows":
        return cls(held_out.logits, held_out.weights, is_interest[held_out.true_codes])

    def joined(self, other: "KnownRows") -> "KnownRows":
        return KnownRows(*map(np.append, self, other))


class Steps:
    """A table's rows, grouped by falling score. `cuts` lie between the groups."""

    def __init__(self, ranking: RankedTable, known: KnownRows, cuts: np.ndarray) -> None:
        logits = np.append(ranking.logits, known.logits)
        _, steps = np.unique(-np.searchsorted(np.sort(cuts), logits), return_inverse=True)
        n_steps = steps.max() + 1
        open_steps, known_steps = np.split(steps, [len(ranking.logits)])
        self.lowest = np.full(n_steps, np.inf)
        np.minimum.at(self.lowest, steps, logits)
        self.n_open = np.bincount(open_steps, ranking.counts, n_steps)
        self.n_rows = self.n_open + np.bincount(known_steps, known.counts, n_steps)
        self.n_known_hits = np.bincount(known_steps, known.counts * known.is_positive, n_steps)
        self.logits = np.bincount(steps, logits) / np.bincount(steps)
        # Copies of a row share one role, so they vary as fewer rows would: Kish's effective size.
        squares = np.bincount(open_steps, ranking.counts.astype(float) ** 2, n_steps)
        self._n_trials = np.maximum(1, np.round(self.n_open**2 / np.maximum(squares, 1))).astype(np.int64)

    def simulate(self, chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Precision, recall and F1, for each curve of `chances` and each step."""
        shares = rng.binomial(self._n_trials, chances) / self._n_trials
        hits = np.cumsum(shares * self.n_open + self.n_known_hits, axis=1)
        n_alerts = np.cumsum(self.n_rows)
        n_positives = hits[:, -1:]
        recall = np.divide(hits, n_positives, out=np.ones_like(hits), where=n_positives > 0)
        return np.array([hits / n_alerts, recall, 2 * hits / (n_alerts + n_positives)])


def run_survey(
    ranking: RankedTable, draws: Draws, *, copies: KnownRows, labeled: KnownRows, shift: float
) -> tuple[Survey, float]:
    """The survey, and the cut for the best F1.

    `ranking` has the rows of unknown role, `copies` the unlabelled copies of labelled rows, and `labeled` the labelled
    rows with their held-out scores. `shift` is what the detector's log odds are expected to lack.
    """
    rng = np.random.default_rng(0)
    prior = Prior(ranking, shift)
    weights = _likelihood_weights(ranking, draws, prior.rank_unit)
    curves = posterior_curves(prior, draws.logits, draws.is_positive, weights * draws.is_settled, rng)
    cuts = _step_cuts(ranking, labeled)
    with_labels = copies.joined(labeled)
    cut = _best_cut(Steps(ranking, with_labels, cuts), prior, curves)

    cuts = np.append(cuts, cut)
    steps = Steps(ranking, copies, cuts)
    hits = prior.chances(curves, steps.logits).mean(axis=0) * steps.n_open + steps.n_known_hits
    n_labeled_hits = labeled.counts[labeled.is_positive & (labeled.logits > cut)].sum()
    counts_labels = bool(hits[steps.lowest > cut].sum() < min(FEWEST_HITS, n_labeled_hits))
    if counts_labels:
        steps = Steps(ranking, with_labels, cuts)

    outcomes = steps.simulate(prior.chances(curves, steps.logits), rng)
    value, low, high = np.quantile(outcomes, [0.5, *TAILS], axis=1)
    for is_positive in _extreme_answers(draws, cut):
        curves = posterior_curves(prior, draws.logits, is_positive, weights, rng)
        outcomes = steps.simulate(prior.chances(curves, steps.logits), rng)
        other_low, other_high = np.quantile(outcomes, TAILS, axis=1)
        low = np.minimum(low, other_low)
        high = np.maximum(high, other_high)
    _allow_perfection(high, steps.lowest, draws)

    precision, recall, f1 = np.stack([value, low, high], axis=-1)
    survey = Survey(
        lowest=steps.lowest,
        n_alerts=np.cumsum(steps.n_rows),
        precision=precision,
        recall=recall,
        f1=f1,
        n_settled=int(np.count_nonzero(draws.is_settled)),
        n_unsettled=int(np.count_nonzero(~draws.is_settled)),
        counts_labels=counts_labels,
    )
    return survey, cut


def draw_weights(ranks: np.ndarray, n_alerts: float) -> np.ndarray:
    """How likely a row is to be drawn, up to a factor. Each doubling of the rank past the alerts gets as many draws."""
    return 1 / (ranks + n_alerts)


def _likelihood_weights(ranking: RankedTable, draws: Draws, n_alerts: float) -> np.ndarray:
    """An earlier detector chose the draws. These make them stand for draws by this one, at Kish's size."""
    weights = draw_weights(1 + ranking.n_above(draws.logits), n_alerts) / draws.chances
    return ANSWER_WEIGHT * weights * weights.sum() / (weights @ weights)


def _step_cuts(ranking: RankedTable, labeled: KnownRows) -> np.ndarray:
    n_ranks = int(np.log(ranking.totals[-1]) / np.log(RANK_STEP)) + 1
    at_ranks = np.unique(ranking.logits_at(RANK_STEP ** np.arange(n_ranks)))
    even = np.linspace(ranking.logits[-1], labeled.logits.max(initial=ranking.logits[0]), N_EVEN_CUTS)
    _, ties = np.unique(ranking.logits, return_counts=True)
    tied = np.intersect1d(at_ranks, np.unique(ranking.logits)[ties > 1])  # get a step to themselves
    return np.concatenate([at_ranks, np.nextafter(tied, -np.inf), even])


def _best_cut(steps: Steps, prior: Prior, curves: np.ndarray) -> float:
    """A rare curve with very many rows of interest would decide a mean, so each step takes its median."""
    hits = np.median(prior.chances(curves, steps.logits), axis=0) * steps.n_open + steps.n_known_hits
    is_hit = np.repeat([True, False], len(hits))
    return best_f1_threshold(np.tile(steps.logits, 2), is_hit, np.append(hits, steps.n_rows - hits))


def _extreme_answers(draws: Draws, cut: float) -> list[np.ndarray]:
    """The answers if the unsettled draws on each side of the cut were all of interest, or none of them."""
    if draws.is_settled.all():
        return []
    guesses = [np.where(draws.logits > cut, above, below) for above, below in product([False, True], repeat=2)]
    return list(np.unique([np.where(draws.is_settled, draws.is_positive, guess) for guess in guesses], axis=0))


def _allow_perfection(high: np.ndarray, lowest: np.ndarray, draws: Draws) -> None:
    """A smooth curve never reaches 0 or 1. Where no draw shows a mistake, the range ends at 1, as Jeffreys' does."""
    is_exact = lowest > draws.logits[draws.is_settled & ~draws.is_positive].max(initial=-np.inf)
    is_complete = lowest <= draws.logits[draws.is_settled & draws.is_positive].min(initial=np.inf)
    precision, recall, f1 = high
    precision[is_exact] = 1
    recall[is_complete] = 1
    f1[is_exact & is_complete] = 1
