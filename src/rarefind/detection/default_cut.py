"""The default threshold beside a pool.

Labels from discovery are hard cases, and the cut that suits them is too high for the table. So the pool's own scores
are read as chances, which gives the F1 to expect at each cut. The best cut is at a chance of half the best F1 (Lipton
et al., "Optimal thresholding of classifiers to maximize F1 measure", 2014). A group that stands above the rest of the
pool is then alerted on, however low its scores are.
"""

import math

import numpy as np

from rarefind.compute.logistic import expit, logit
from rarefind.detection.chance_curve import RankedTable
from rarefind.learning.roles import COMMON_SHARE

# These were chosen on the design tables that docs/benchmarks.md names, whole and with their rare classes thinned.
FIRST_SHIFT = 2.0  # log odds by which the first few examples underrate the rest of their classes
FADING_EXAMPLES = 15  # over which that shift falls by a factor of e
USUAL_POOL = 5000  # rows; scores do not depend on the pool's size, but in a larger one, classes are often rarer
SIZE_SHIFT = 0.6  # for each factor of e beyond that
CALIBRATING_LABELS = 300  # weigh as much in the scores' calibration as the pool does
MOST_BACKGROUND = 0.02  # a typical row's chance is noise up to this; above it, classes of interest are common
GAP_WIDTH = 1.0  # a cut lies in a gap if over these log odds around it,
GAP_GROWTH = 1.2  # the alerts grow by less than this factor
GAP_STEPS = np.linspace(0, 2, 21)  # how far a cut may move down into a gap,
GAP_ALERTS = 5  # if that gives at most this many times the alerts
TYPICAL_EXAMPLE = 1.0  # stands for the held-out score of examples that cannot be held out
# With fewer examples, scores only rank: a gap vouches for no common group, and at most half the pool is alerted on.
FEWEST_HELD_OUT = 5
FEW_ALERTS = 30  # cost a user so little that they are never cut back


def pool_shift(*, n_examples: float, n_labels: float, n_unlabeled: float) -> float:
    """What to add to a pool row's log odds. The examples are the labels of interest."""
    for_examples = FIRST_SHIFT * math.exp(-n_examples / FADING_EXAMPLES)
    for_size = SIZE_SHIFT * math.log(max(1, n_unlabeled / USUAL_POOL))
    return for_examples - for_size * CALIBRATING_LABELS / (CALIBRATING_LABELS + n_labels)


def cut_beside_pool(logits: np.ndarray, is_labeled: np.ndarray, is_positive: np.ndarray, weights: np.ndarray) -> float:
    """The cut for a table's rows.

    `is_positive` counts for the labelled ones. Their logits are held out, and infinite for those that cannot be.
    """
    is_example = is_labeled & is_positive
    n_examples = weights[is_example].sum()
    shift = pool_shift(
        n_examples=n_examples, n_labels=weights[is_labeled].sum(), n_unlabeled=weights[~is_labeled].sum()
    )
    chances = expit(logits + shift)
    # Summed over a large pool, the slight chance that every row gets would outweigh a rare class.
    background = min(float(np.median(chances[~is_labeled])), MOST_BACKGROUND)
    chances = np.where(is_labeled, is_positive, np.maximum(chances - background, 0))

    order = np.argsort(-logits, kind="stable")
    hits = np.cumsum((chances * weights)[order])
    f1 = 2 * hits / (np.cumsum(weights[order]) + hits[-1])
    cut = float(logit(f1.max() / 2 + background) - shift)
    pool = RankedTable.of(logits[~is_labeled], weights[~is_labeled])
    examples = logits[is_example]
    in_gap = _into_gap(cut, RankedTable.of(logits, weights))
    is_tested = np.count_nonzero(np.isfinite(examples)) >= FEWEST_HELD_OUT
    if in_gap is not None and (is_tested or pool.n_above(in_gap) <= COMMON_SHARE * pool.totals[-1]):
        cut = in_gap
    else:
        cut = _near_examples(cut, pool, examples, n_examples)
    if not is_tested:
        return max(cut, float(np.median(pool.logits)))
    return cut


def _into_gap(cut: float, table: RankedTable) -> float | None:
    """The cut moved below a group that stands apart, so as not to split it; None if there is no such group."""
    cuts = cut - GAP_STEPS
    cuts = cuts[table.n_above(cuts) <= GAP_ALERTS * table.n_above(cut)]
    n_above_gap = table.n_above(cuts + GAP_WIDTH / 2)
    growth = np.where(n_above_gap > 0, table.n_above(cuts - GAP_WIDTH / 2), np.inf) / np.maximum(n_above_gap, 1)
    if growth.min() >= GAP_GROWTH:
        return None
    return float(cuts[growth.argmin()])


def _near_examples(cut: float, pool: RankedTable, examples: np.ndarray, n_examples: float) -> float:
    """Far below every example, rows are likelier the edge of the bulk than more of a class."""
    lowest = examples.min() if np.isfinite(examples).any() else TYPICAL_EXAMPLE
    most_alerts = max(FEW_ALERTS, pool.n_above(lowest) + n_examples)
    if pool.n_above(cut) <= most_alerts:
        return cut
    last_alert = float(pool.logits_at(np.array(most_alerts)))
    return math.nextafter(last_alert, -math.inf)
