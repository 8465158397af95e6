"""The weight of each member, from its held-out scores.

This is stacking (Wolpert, "Stacked generalization", 1992) with weights that are not negative (Breiman, "Stacked
regressions", 1996). Labels are few, so the weights are also pulled towards each member's usual one.
"""

from typing import NamedTuple

import numpy as np

from rarefind.detection.choice import LEAST_SHARE, class_shares, fit_choice
from rarefind.detection.members.forest import VOTE_FLOOR, Forest
from rarefind.detection.members.protocol import Member
from rarefind.learning.calibration import fit_logistic, smoothed_targets

# These were chosen on the design tables that docs/benchmarks.md names.
WEIGHT_RIDGE = 20.0  # a member's weight moves from the usual one only on the evidence of some tens of rows
SLOPE_RIDGE = 4.0  # likewise for the slope that calibrates it, which starts at 1
LEAST_SLOPE = 0.1  # whether a member is dropped is for the joint fit to say
UNTESTED_CUT = -0.5  # log odds, or 38% of the votes: trees draw a class of one or two rows too tightly
UNTESTED_SHARE = 0.5  # of its usual weight, for a member other than the forest that cannot be validated
BOUNDARY_ROWS = 10  # nearest to that cut, on which the other members are centred
USUAL_POWERS = (0.2, 0.9)  # of the forest's shares and of another member's
LEAST_Z_SCORE = 2.0  # of the gain in log loss, for such a member to be kept
LEAST_GAIN = 0.1  # as a share of that loss; less is not worth the member's time
MOST_LOSS = 1.2  # of the member alone, over the forest's; about 0.75 on texts, and 1.6 on network records

Scores = dict[type[Member], np.ndarray]
Weights = dict[type[Member], float]


class Blend(NamedTuple):
    weights: Weights  # a member that does not help is absent
    intercept: float


class ClassBlend(NamedTuple):
    """The classes' shares are in proportion to the forest's and a member's, each to its power."""

    forest_power: float
    power: float

    def shares(self, votes: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return class_shares(self.forest_power * _log_votes(votes) + self.power * _log_shares(shares))


def fit_blend(scores: Scores, is_positive: np.ndarray, row_weights: np.ndarray, usual_weights: Weights) -> Blend:
    """Calibrate each member, then fit them together, dropping the worst while any has a negative weight."""
    targets = smoothed_targets(is_positive, row_weights)
    kinds: list[type[Member]] = [Forest, *_varying_others(scores)]
    slopes = {}
    for kind in kinds:
        (slope,), _ = fit_logistic(scores[kind][:, None], targets, row_weights, ridge=SLOPE_RIDGE, prior=1.0)
        slopes[kind] = max(slope, LEAST_SLOPE)
    while True:
        calibrated = np.column_stack([scores[kind] * slope for kind, slope in slopes.items()])
        usual = np.array([usual_weights[kind] for kind in slopes])
        found, intercept = fit_logistic(calibrated, targets, row_weights, ridge=WEIGHT_RIDGE, prior=usual / usual.sum())
        weights = dict(zip(slopes, found, strict=True))
        harmful = [kind for kind in slopes if kind is not Forest and weights[kind] <= 0]
        if not harmful:
            break
        del slopes[min(harmful, key=weights.__getitem__)]
    lead = _lead(usual_weights)
    if weights.get(lead, 0) <= 0:  # it has learned nothing that carries over, and the rest is as likely chance
        return usual_blend(scores, usual_weights)
    weights[Forest] = max(weights[Forest], 0)
    return Blend({kind: float(weights[kind] * slope) for kind, slope in slopes.items()}, intercept)


def usual_blend(scores: Scores, usual_weights: Weights) -> Blend:
    """With nothing to validate on, the leading member places the boundary and the others only reorder rows."""
    lead = _lead(usual_weights)
    near_boundary = np.argsort(np.abs(scores[lead] - UNTESTED_CUT), kind="stable")[:BOUNDARY_ROWS]
    weights: Weights = {Forest: 0.0}
    weights[lead] = 1.0
    intercept = -UNTESTED_CUT
    kinds: list[type[Member]] = [Forest, *_varying_others(scores)]
    for kind in kinds:
        if kind is lead:
            continue
        weights[kind] = UNTESTED_SHARE * usual_weights[kind] / usual_weights[lead]
        intercept -= weights[kind] * float(scores[kind][near_boundary].mean())
    return Blend(weights, intercept)


def fit_class_blend(votes: np.ndarray, shares: np.ndarray, codes: np.ndarray) -> ClassBlend | None:
    """From the forest's and a member's held-out shares. None unless both do clearly better than the forest alone."""
    scores = np.array([_log_votes(votes), _log_shares(shares)])
    alone = fit_choice(scores[:1], codes, usual=np.ones(1))
    together = fit_choice(scores, codes, usual=np.array(USUAL_POWERS))
    gains = alone.losses - together.losses
    if gains.sum() <= max(LEAST_Z_SCORE * np.sqrt(gains @ gains), LEAST_GAIN * alone.losses.sum()):
        return None
    by_member = fit_choice(scores[1:], codes, usual=np.ones(1))
    # Labels are asked for where the forest is unsure, so on them even a poor second opinion seems to help.
    if by_member.losses.sum() > MOST_LOSS * alone.losses.sum():
        return None
    return ClassBlend(*together.weights.tolist())


def _log_votes(votes: np.ndarray) -> np.ndarray:
    return np.log(votes + VOTE_FLOOR, dtype=np.float64)


def _log_shares(shares: np.ndarray) -> np.ndarray:
    return np.log(shares + LEAST_SHARE)


def _lead(usual_weights: Weights) -> type[Member]:
    return max(usual_weights, key=usual_weights.__getitem__)


def _varying_others(scores: Scores) -> list[type[Member]]:
    return [kind for kind, own in scores.items() if kind is not Forest and np.ptp(own) > 0]
