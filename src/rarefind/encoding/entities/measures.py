"""The measures of a row's standing. Each depends on the row and on the `DEPTH` rows before it alone."""

import numpy as np

from rarefind.encoding.entities.events import DEPTH, Timeline
from rarefind.encoding.kinds.standing import Standing
from rarefind.kernels.windows import running_counts, running_highest, running_newness, running_quartiles

FEWEST_EARLIER = 3  # values; the median of fewer is as likely to be the odd one as the row is
RECENT = 10  # rows in which a peak counts, since misuse of a card comes mixed with its owner's payments
PRIOR_ROWS = 8  # the weight of the typical spread against an entity's own, which a few rows give badly
LARGEST = 1e30  # fits a float32


def measured(standing: Standing, values: np.ndarray, times: np.ndarray, n_earlier: np.ndarray) -> np.ndarray:
    """The measure for each row of a timeline, given its source column; NaN where there is nothing to compare with."""
    depth = np.minimum(n_earlier, DEPTH)
    if standing.measure == "pause":
        return np.where(depth > 0, times - times[np.arange(-1, len(times) - 1)], np.nan)
    if standing.measure == "count":
        return running_counts(times, depth, standing.size)
    if standing.measure == "new":
        return running_newness(values, depth, running_counts(times, depth, standing.size))
    usual, quartile_range, n_values = running_quartiles(values, depth)
    usual[n_values < FEWEST_EARLIER] = np.nan
    with np.errstate(over="ignore", invalid="ignore"):
        if standing.measure == "deviation":
            spread = (n_values * quartile_range / 2 + PRIOR_ROWS * standing.size) / (n_values + PRIOR_ROWS)
            result = (values - usual) / spread
        else:
            if standing.measure == "peak":
                values = running_highest(values, np.minimum(depth, RECENT))
            result = values / np.where(usual > 0, usual, np.nan)
    return result.clip(-LARGEST, LARGEST)


def are_short(timeline: Timeline, n_events: int) -> np.ndarray:
    """Whether each event has too few earlier ones to be compared with."""
    is_short = np.ones(n_events, bool)
    is_short[timeline.rows] = timeline.n_earlier < FEWEST_EARLIER
    is_short[timeline.copies] = is_short[timeline.originals]
    return is_short
