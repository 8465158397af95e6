"""Which classes are normal, and which are of interest."""

from collections.abc import Hashable, Mapping
from typing import TypeVar

Label = TypeVar("Label", bound=Hashable)

COMMON_SHARE = 0.15  # tables that people call imbalanced have up to an eighth of their rows in the rare class
NEAR_LARGEST = 0.25  # among many classes of like size, none is rare although each share is small


def guess_normal(shares: Mapping[Label, float]) -> set[Label]:
    """The classes too common to be of interest, from their estimated shares of the table (or their sizes).

    A class is normal if it holds 15% of the rows, or a quarter as many as the largest class.

    Examples
    --------
    >>> sorted(guess_normal({"web": 0.6, "mail": 0.38, "scan": 0.02}))
    ['mail', 'web']
    """
    floor = min(COMMON_SHARE * sum(shares.values()), NEAR_LARGEST * max(shares.values(), default=0.0))
    return {label for label, share in shares.items() if share >= floor}
