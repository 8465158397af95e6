"""What to do next.

The order is that of the job. Discovery comes first, then a few more rows of each class of interest, since nothing can
be learned from one. Refining then takes turns with discovery for as long as new classes are likely. Verifying comes
once the detector has taken shape, and training when nothing is left to advise. Only the batch's questions count,
so each new batch starts with discovery again, and is measured by its own draws.

The numbers were set by hand, and checked by the macro-F1 after 200 labels: `python -m benchmarks goals.advice`.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from rarefind.discovery.knowledge import Knowledge
from rarefind.discovery.outlook import HORIZON, LIKELY, LITTLE, Forecast, rounded_chance
from rarefind.learning.labels import Label
from rarefind.learning.labels_needed import labels_needed
from rarefind.wording import counted, shortened

FIRST_DISCOVERY = 30  # questions, which find most of the classes that stand apart
MOST_COLLECTED = 12  # questions: refining favours the classes with the fewest labels too, and misses less
REFINED_PER_CLASS = 25  # questions
FEWEST_REFINED = 60
MOST_REFINED = 150
TURN = 10  # questions of one goal in a row, so that the advice does not change at each answer
ENOUGH_DRAWS = 50  # which put precision and recall within about 0.1
NAME_LENGTH = 40  # keeps the advice to a line


class Advice(NamedTuple):
    """`goal` is "discover", "collect", "refine", "verify" or "train". `like` is the class to collect."""

    goal: str
    like: Label | None
    sentence: str


def advise(knowledge: Knowledge, forecast: Forecast, has_run_dry: Callable[[Label], bool]) -> Advice:
    classes = knowledge.answers.classes
    if not classes:
        return Advice("discover", None, "Discover: label a few rows to see which classes there are.")
    asked = Counter(knowledge.goals)
    has_open_rows = knowledge.evidence.is_open.any()
    is_searching = forecast.chance >= LITTLE
    if is_searching and (asked["discover"] < FIRST_DISCOVERY or forecast.group is not None):
        return _discover(forecast)

    of_interest = [label for label in classes if not knowledge.is_normal(label)]
    if not of_interest or len(classes) == 1:
        if is_searching:
            return _discover(forecast)
        sentence = "Little is left to discover, and no class stands out from the rest: stop, or change the columns."
        if len(classes) > 1:
            sentence = "Little is left to discover, and every class is normal: mark one as of interest, or stop."
        return Advice("discover", None, sentence)
    if not has_open_rows:
        return Advice("train", None, "Train a detector: every row has an answer.")

    counts = knowledge.answers.counts
    if asked["collect"] < MOST_COLLECTED:
        for label in labels_needed({label: counts[label] for label in of_interest}):
            if not has_run_dry(label):
                name = shortened(str(label), NAME_LENGTH)
                return Advice("collect", label, f'Collect more of "{name}": it has {counted(counts[label], "label")}.')

    n_unrefined = sum(knowledge.earlier_counts[label] < REFINED_PER_CLASS for label in classes)
    n_to_refine = min(max(REFINED_PER_CLASS * n_unrefined, FEWEST_REFINED), MOST_REFINED) - asked["refine"]
    if n_to_refine > 0:
        if is_searching and _is_turn_to_discover(asked, forecast.chance):
            return _discover(forecast)
        return Advice("refine", None, f"Refine: about {counted(n_to_refine, 'more label')} will sharpen the detector.")

    n_to_verify = ENOUGH_DRAWS - sum(draw.label is not None for draw in knowledge.draws)
    if n_to_verify > 0:
        return Advice("verify", None, f"Verify: {counted(n_to_verify, 'more label')} will measure the detector.")
    if is_searching:
        return _discover(forecast)
    return Advice("train", None, "Train a detector: it is refined and measured, and little is left to discover.")


def _discover(forecast: Forecast) -> Advice:
    if forecast.group is not None:
        size = counted(round(forecast.group.n_rows), "row")
        return Advice("discover", None, f"Discover: a group of about {size} has no label yet.")
    odds = rounded_chance(forecast.chance)
    return Advice("discover", None, f"Discover: the chance of a new class in the next {HORIZON} questions is {odds}.")


def _is_turn_to_discover(asked: Counter[str | None], chance: float) -> bool:
    """Every third turn while a new class is likely, and every fourth after that."""
    turn = (asked["discover"] + asked["refine"] - FIRST_DISCOVERY) // TURN
    period = 3 if chance >= LIKELY else 4
    return turn % period == period - 1
