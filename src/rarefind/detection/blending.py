"""The weight of each member, from its held-out scores.

This is stacking (Wolpert, "Stacked generalization", 1992) with weights that are not negative (Breiman, "Stacked
regressions", 1996). Labels are few, so the weights are also pulled towards each member's usual one.
"""

from typing import NamedTuple

import numpy as np

from rarefind.detection.members.forest import Forest
from rarefind.detection.members.protocol import Member
from rarefind.learning.calibration import fit_logistic, smoothed_targets

# These were chosen on the design tables that docs/benchmarks.md names.
WEIGHT_RIDGE = 20.0  # a member's weight moves from the usual one only on the evidence of some tens of rows
SLOPE_RIDGE = 4.0  # likewise for the slope that calibrates it, which starts at 1
LEAST_SLOPE = 0.1  # whether a member is dropped is for the joint fit to say
UNTESTED_CUT = -0.5  # log odds, or 38% of the votes: trees draw a class of one or two rows too tightly
UNTESTED_SHARE = 0.5  # of its usual weight, for a member other than the forest that cannot be validated
BOUNDARY_ROWS = 10  # nearest to that cut, on which the other members are centred

Scores = dict[type[Member], np.ndarray]


class Blend(NamedTuple):
    weights: dict[type[Member], float]  # a member that does not help is absent
    intercept: float


def fit_blend(scores: Scores, is_positive: np.ndarray, row_weights: np.ndarray) -> Blend:
    """Calibrate each member, then fit them together, dropping the worst while any has a negative weight."""
    targets = smoothed_targets(is_positive, row_weights)
    kinds: list[type[Member]] = [Forest, *_varying_others(scores)]
    slopes = {}
    for kind in kinds:
        (slope,), _ = fit_logistic(scores[kind][:, None], targets, row_weights, ridge=SLOPE_RIDGE, prior=1.0)
        slopes[kind] = max(slope, LEAST_SLOPE)
    while True:
        calibrated = np.column_stack([scores[kind] * slope for kind, slope in slopes.items()])
        usual = np.array([kind.usual_weight for kind in slopes])
        found, intercept = fit_logistic(calibrated, targets, row_weights, ridge=WEIGHT_RIDGE, prior=usual / usual.sum())
        weights = dict(zip(slopes, found, strict=True))
        harmful = [kind for kind in slopes if kind is not Forest and weights[kind] <= 0]
        if not harmful:
            break
        del slopes[min(harmful, key=weights.__getitem__)]
    if weights[Forest] <= 0:  # the forest has learned nothing that carries over, and the rest is as likely chance
        return usual_blend(scores)
    return Blend({kind: float(weights[kind] * slope) for kind, slope in slopes.items()}, intercept)


def usual_blend(scores: Scores) -> Blend:
    """With nothing to validate on, the forest's votes place the boundary and the others only reorder rows."""
    near_boundary = np.argsort(np.abs(scores[Forest] - UNTESTED_CUT), kind="stable")[:BOUNDARY_ROWS]
    weights: dict[type[Member], float] = {Forest: 1.0}
    intercept = -UNTESTED_CUT
    for kind in _varying_others(scores):
        weights[kind] = UNTESTED_SHARE * kind.usual_weight / Forest.usual_weight
        intercept -= weights[kind] * float(scores[kind][near_boundary].mean())
    return Blend(weights, intercept)


def _varying_others(scores: Scores) -> list[type[Member]]:
    return [kind for kind, own in scores.items() if kind is not Forest and np.ptp(own) > 0]
