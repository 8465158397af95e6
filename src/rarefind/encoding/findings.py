"""What a check of a later table finds."""

from typing import Literal, NamedTuple

MIN_COMPARED = 20  # cells; fewer are alike, or all empty, by chance


class Finding(NamedTuple):
    """A way in which a column differs from the one that was fitted.

    It `is_broken` if no choice of rows like the fitted ones could explain that, so that scores would be wrong.
    """

    column: str
    kind: Literal["empty", "constant", "unseen", "dates", "units"]
    message: str
    is_broken: bool
