"""What a check of a later table finds."""

from typing import Literal, NamedTuple

MIN_COMPARED = 20  # cells; fewer are alike, or all empty, by chance
CHANCE = 1e-9  # of drawing such a batch from the fitted rows; far below 1 in the number of batches and columns
MINORITY = 0.2  # of the fitted rows; a filter may well pick a larger group, such as all the cash payments


def is_beyond_a_filter(n_rows: int, *, share: float, n_fitted: float) -> bool:
    """Whether a batch is too large to be rows picked for a trait that `n_fitted` rows had, a `share` of all."""
    return share < MINORITY and n_rows > n_fitted


class Finding(NamedTuple):
    """A way in which a column differs from the one that was fitted.

    It `is_broken` if no choice of rows like the fitted ones could explain that, so that scores would be wrong.
    It `may_be_what_if` if a program could have made it so on purpose, as a partial dependence plot does.
    """

    column: str
    kind: Literal["absent", "empty", "constant", "unseen", "dates", "units"]
    message: str
    is_broken: bool
    may_be_what_if: bool = False
