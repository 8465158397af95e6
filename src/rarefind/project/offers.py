"""A question as the project file keeps it: the JSON list `[goal, detail, rows in the table]`."""

import json
from functools import lru_cache

from rarefind.learning.answers import Offer

MOST_ROWS_CHANGED = 0.02  # as a share of the table; this moves a figure by far less than its range is wide


def offer_text(offer: Offer, n_rows: int) -> str:
    return json.dumps([*offer, n_rows], separators=(",", ":"))


@lru_cache(maxsize=4096)  # every answer is replayed after each change
def stored_offer(text: str | None, n_rows: int) -> Offer | None:
    """The offer, for a table of `n_rows` rows. A draw from a table of another size is no fair sample of this one."""
    if text is None:
        return None
    goal, detail, n_rows_then = json.loads(text)
    if abs(n_rows - n_rows_then) > MOST_ROWS_CHANGED * n_rows_then:
        return Offer(goal)
    return Offer(goal, detail)


def is_draw(text: str | None, n_rows: int) -> bool:
    """Whether the row was drawn with a known chance, which makes its answer measure a detector."""
    offer = stored_offer(text, n_rows)
    return offer is not None and offer.detail is not None


def is_outdated(text: str | None, n_rows: int) -> bool:
    """Whether this is a draw that no longer counts as one."""
    offer = stored_offer(text, n_rows)
    return offer is not None and offer.goal == "verify" and offer.detail is None
