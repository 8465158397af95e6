"""The chance that a row is of interest, given its score, learned from a few rows that were drawn at random.

This is Bayesian logistic regression. The prior is a Gaussian process around the detector's own log odds: a line that
may bend in three places, a trend in the log of the rank, and local bumps. The posterior is sampled by importance
resampling from its Laplace approximation. A model is needed because a range for recall from the chances of the draws
alone takes thousands of labels; compare OASIS (Marchant and Rubinstein, 2017).
"""

from typing import NamedTuple

import numpy as np

from rarefind.compute.logistic import expit, log_expit, softmax

N_CURVES = 1000  # place the ends of a range to within about a percentile
N_PROPOSALS = 4000
PROPOSAL_SPREAD = 1.05  # of the Laplace approximation's, whose tails are a little too light

# The prior, in log odds. It was chosen on the design tables that docs/benchmarks.md names.
PIVOT = -1.5  # the score at which the line's level is given, near the usual threshold
LEVEL_SD = 1.1
SLOPE = 1.3  # the detector learns from hard cases, and so is too unsure of the table's rows
SLOPE_SD = 0.4
TOP_BEND = 0.0  # above this score,
TOP_SLOPE = 0.4  # the line is steeper by this much
TAIL_BENDS = (-2.0, -4.0)  # and below the first of these,
TAIL_SLOPE = 0.2  # by this much
BEND_SD = 0.7
RANK_SD = 0.6  # for each factor of e in the rank, which stands in where the scores' scale is off
RANK_SCORE = -1.0  # ranks count in units of the rows above this score,
FEWEST_RANKED = 20  # or of this many
N_BUMPS = 12  # evenly spaced in the log of the rank
BUMP_WIDTH = 0.7  # of their spacing
BUMP_SD = 0.5


class RankedTable(NamedTuple):
    """Distinct rows from the highest score down, and how many of the table's rows each stands for."""

    logits: np.ndarray
    counts: np.ndarray
    totals: np.ndarray  # of the counts, up to each

    @classmethod
    def of(cls, logits: np.ndarray, counts: np.ndarray) -> "RankedTable":
        order = np.argsort(-logits, kind="stable")
        return cls(logits[order], counts[order], np.cumsum(counts[order]))

    def n_above(self, logits: np.ndarray | float) -> np.ndarray:
        n_distinct = len(self.logits) - np.searchsorted(self.logits[::-1], logits, side="right")
        return np.where(n_distinct > 0, self.totals[n_distinct - 1], 0)

    def logits_at(self, ranks: np.ndarray) -> np.ndarray:
        return self.logits[np.minimum(np.searchsorted(self.totals, ranks), len(self.logits) - 1)]


class Prior:
    """A curve's log odds are `mean + basis @ z`, for a standard normal z."""

    def __init__(self, ranking: RankedTable, shift: float) -> None:
        self._ranking = ranking
        self._shift = shift
        self.rank_unit = max(FEWEST_RANKED, int(ranking.n_above(RANK_SCORE)))
        self._centers, self._spacing = np.linspace(0, np.log1p(ranking.totals[-1]), N_BUMPS, retstep=True)

    def at(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the basis at these scores."""
        logits = np.clip(logits, self._ranking.logits[-1], self._ranking.logits[0])
        ranks = 1 + self._ranking.n_above(logits)
        top = np.maximum(logits - TOP_BEND, 0)
        tails = np.minimum(logits[:, None] - TAIL_BENDS, 0)
        trend = np.log(ranks / self.rank_unit + 1 / 3)  # level among the very first rows
        distances = (np.log(ranks)[:, None] - self._centers) / (BUMP_WIDTH * self._spacing)
        mean = PIVOT + self._shift + SLOPE * (logits - PIVOT) + TOP_SLOPE * top + TAIL_SLOPE * tails[:, 0]
        basis = [
            np.full(len(logits), LEVEL_SD),
            SLOPE_SD * (logits - PIVOT),
            BEND_SD * top,
            BEND_SD * tails,
            RANK_SD * trend,
            BUMP_SD * np.exp(-(distances**2) / 2),
        ]
        return mean, np.column_stack(basis)

    def chances(self, curves: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """For each of `posterior_curves`, the chance of interest at each score."""
        mean, basis = self.at(logits)
        return expit(mean + curves @ basis.T)


def posterior_curves(
    prior: Prior, logits: np.ndarray, is_positive: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """`N_CURVES` samples of z, given the draws' scores and answers. `weights` are the powers of their likelihoods."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import minimize

    mean, basis = prior.at(logits)
    signs = np.where(is_positive, 1, -1)

    def loss(z: np.ndarray) -> np.ndarray:
        return (z**2).sum(axis=-1) / 2 - log_expit(signs * (mean + z @ basis.T)) @ weights

    def gradient(z: np.ndarray) -> np.ndarray:
        return z + (weights * (expit(mean + basis @ z) - is_positive)) @ basis

    def hessian(z: np.ndarray) -> np.ndarray:
        chances = expit(mean + basis @ z)
        return np.eye(len(z)) + (basis.T * weights * chances * (1 - chances)) @ basis

    mode = minimize(loss, np.zeros(basis.shape[1]), jac=gradient, hess=hessian, method="trust-exact").x
    noise = rng.standard_normal((N_PROPOSALS, len(mode)))
    root = np.linalg.cholesky(hessian(mode))
    proposals = mode + PROPOSAL_SPREAD * solve_triangular(root.T, noise.T).T
    importance = softmax((noise**2).sum(axis=1) / 2 - loss(proposals))
    return rng.choice(proposals, N_CURVES, p=importance)
