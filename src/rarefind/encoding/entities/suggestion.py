"""Point out that a table has entities."""

import re
from collections.abc import Iterable

from rarefind.encoding.kinds.category import ENTITY_NAME, ENTITY_NOUNS, Category
from rarefind.encoding.kinds.date import Date
from rarefind.encoding.kinds.protocol import Column
from rarefind.errors import option
from rarefind.frames.name_patterns import CODE_NAME

FEWEST_ROWS = 2  # for each value on average; with fewer, hardly a row has a history
_PLACE_NAME = re.compile(r"(?i)zip|post")


def suggest_entity(columns: list[Column]) -> None:
    """If there are dates, give the likeliest column of recurring ids a suggestion, which its reason repeats."""
    if not any(isinstance(column, Date) and column.cell_kind != "time" for column in columns):
        return
    candidates = [column for column in columns if isinstance(column, Category) and _may_be_entity(column)]
    if candidates:
        best = min(candidates, key=_rank)
        best.suggestion = f"{option('entity', best.name)} compares each row with the earlier rows of its {best.name}"
        best.reason += f"; {best.suggestion}"


def entity_suggestions(columns: Iterable[Column]) -> list[str]:
    """The one line that `suggest_entity` left, or none."""
    return [column.suggestion for column in columns if isinstance(column, Category) and column.suggestion]


def _may_be_entity(column: Category) -> bool:
    if sum(column.counts) < FEWEST_ROWS * len(column.counts) or _PLACE_NAME.search(column.name):
        return False
    return column.is_recurring_id or bool(ENTITY_NAME.search(column.name) and CODE_NAME.search(column.name))


def _rank(column: Category) -> int:
    named = ENTITY_NAME.search(column.name)
    return ENTITY_NOUNS.index(named["noun"].lower()) if named else len(ENTITY_NOUNS)
