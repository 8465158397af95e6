"""A question as the project file keeps it: the JSON list `[goal, detail, rows in the batch, batch]`."""

import json
from functools import lru_cache
from typing import NamedTuple

from rarefind.learning.answers import Offer

MOST_ROWS_CHANGED = 0.02  # as a share of the table; this moves a figure by far less than its range is wide


class Population(NamedTuple):
    """The rows that questions are drawn from."""

    n_rows: int
    batch: int

    def text(self, offer: Offer) -> str:
        return json.dumps([*offer, *self], separators=(",", ":"))

    def offer(self, text: str | None) -> Offer | None:
        """A question about another batch says nothing of this one, and a draw from other rows is no fair sample."""
        if text is None:
            return None
        offer, then = parsed_offer(text)
        if then.batch != self.batch:
            return None
        if abs(self.n_rows - then.n_rows) > MOST_ROWS_CHANGED * then.n_rows:
            return Offer(offer.goal)
        return offer

    def is_draw(self, text: str | None) -> bool:
        """Whether the row was drawn with a known chance, which makes its answer measure a detector."""
        offer = self.offer(text)
        return offer is not None and offer.detail is not None

    def is_outdated(self, text: str | None) -> bool:
        """Whether this is a draw from this batch that no longer counts as one."""
        offer = self.offer(text)
        return offer is not None and offer.goal == "verify" and offer.detail is None


@lru_cache(maxsize=4096)  # every answer is replayed after each change
def parsed_offer(text: str) -> tuple[Offer, Population]:
    goal, detail, n_rows, batch = json.loads(text)
    return Offer(goal, detail), Population(n_rows, batch)
