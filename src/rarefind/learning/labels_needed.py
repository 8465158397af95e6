"""Whether there are enough labels to train on."""

from collections.abc import Mapping

from rarefind.learning.labels import Label

FEWEST_LABELS = 3  # of a class of interest: one shows where it is, and it takes more to show how far it reaches


def labels_needed(counts: Mapping[Label, int]) -> dict[Label, int]:
    """How many more labels each class needs, given the counts of the classes of interest. Others are left out.

    Examples
    --------
    >>> labels_needed({"fraud": 1, "fault": 12})
    {'fraud': 2}
    """
    return {label: FEWEST_LABELS - count for label, count in counts.items() if count < FEWEST_LABELS}
