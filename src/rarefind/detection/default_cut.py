"""The default threshold beside a pool.

Labels from discovery are hard cases, and the cut that suits them is too high for the table. So the pool's own scores
are read as chances, which gives the F1 to expect at each cut. The best cut is at a chance of half the best F1 (Lipton
et al., "Optimal thresholding of classifiers to maximize F1 measure", 2014). Few labels give only rough chances, so a
gap in the pool's scores overrules them: a group that stands above the rest is alerted on whole, and alone.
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
GAP_SHARE = 0.2  # there are under this share as many rows
GROUP_WIDTH = 2.0  # as in some span this wide above it; beside all the higher rows, any long tail would seem a gap
GAP_STEPS = np.linspace(0, 2, 21)  # how far a cut may move down into a gap,
GAP_ALERTS = 5  # if that gives at most this many times the alerts
EMPTY_WIDTH = 1.5  # log odds without a row, into which a cut may move up from any distance,
KEPT_SHARE = 0.05  # if that leaves this share of the alerts
TYPICAL_EXAMPLE = 1.0  # stands for the held-out score of examples that cannot be held out
# With fewer examples, scores only rank: a gap vouches for no common group, and at most half the pool is alerted on.
FEWEST_HELD_OUT = 5
FEW_ALERTS = 30  # cost a user so little that they are never cut back


def pool_shift(*, n_examples: float, n_labels: float, n_unlabeled: float) -> float:
    """What to add to a pool row's log odds. The examples are the labels of interest."""
    for_examples = FIRST_SHIFT * math.exp(-n_examples / FADING_EXAMPLES)
    for_size = SIZE_SHIFT * math.log(max(1, n_unlabeled / USUAL_POOL))
    return for_examples - for_size * CALIBRATING_LABELS / (CALIBRATING_LABELS + n_labels)


def cut_beside_pool(
    logits: np.ndarray,
    is_labeled: np.ndarray,
    is_positive: np.ndarray,
    weights: np.ndarray,
    *,
    floor: float = -math.inf,
) -> float:
    """The cut for a table's rows, which is at least `floor`.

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
    in_gap = _down_into_gap(cut, RankedTable.of(logits, weights))
    is_tested = np.count_nonzero(np.isfinite(examples)) >= FEWEST_HELD_OUT
    if in_gap is not None and (is_tested or pool.n_above(in_gap) <= COMMON_SHARE * pool.totals[-1]):
        cut = in_gap
    else:
        cut = _near_examples(cut, pool, examples, n_examples)
    if not is_tested:
        floor = max(floor, float(np.median(pool.logits)))
    return _up_into_gap(max(cut, floor), pool, examples.min())


def _down_into_gap(cut: float, table: RankedTable) -> float | None:
    """The cut moved below a group that stands apart, so as not to split it; None if there is no such group."""
    cuts = cut - GAP_STEPS
    cuts = cuts[table.n_above(cuts) <= GAP_ALERTS * table.n_above(cut)]
    n_above_gap = table.n_above(cuts + GAP_WIDTH / 2)
    n_in_gap = table.n_above(cuts - GAP_WIDTH / 2) - n_above_gap
    group_sizes = table.totals - table.n_above(table.logits + GROUP_WIDTH)  # from each row upwards
    n_in_group = np.array([group_sizes[table.logits > top].max(initial=0) for top in cuts + GAP_WIDTH / 2])
    shares = np.where(n_in_group > 0, n_in_gap / np.maximum(n_in_group, 1), np.inf)
    if shares.min() >= GAP_SHARE:
        return None
    return float(cuts[shares.argmin()])


def _up_into_gap(cut: float, pool: RankedTable, lowest_example: float) -> float:
    """The middle of the widest empty stretch between the cut and the examples, if there is a wide one."""
    tops = pool.logits[:-1]
    bottoms = pool.logits[1:]
    keeps_enough = pool.totals[:-1] >= KEPT_SHARE * pool.n_above(cut)
    widths = np.where((tops > cut) & (bottoms < lowest_example) & keeps_enough, tops - bottoms, 0)
    if widths.max(initial=0) < EMPTY_WIDTH:
        return cut
    widest = widths.argmax()
    return max(cut, float(tops[widest] + bottoms[widest]) / 2)


def _near_examples(cut: float, pool: RankedTable, examples: np.ndarray, n_examples: float) -> float:
    """Far below every example, rows are likelier the edge of the bulk than more of a class."""
    lowest = examples.min() if np.isfinite(examples).any() else TYPICAL_EXAMPLE
    most_alerts = max(FEW_ALERTS, pool.n_above(lowest) + n_examples)
    if pool.n_above(cut) <= most_alerts:
        return cut
    last_alert = float(pool.logits_at(np.array(most_alerts)))
    return math.nextafter(last_alert, -math.inf)
