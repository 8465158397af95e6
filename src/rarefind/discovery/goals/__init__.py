"""What questions can be for. A goal is the module of its name here, and one line in `GOALS`.

This file loads nothing heavy, since `--help` lists the goals.
"""

from importlib import import_module
from typing import Any, NamedTuple


class GoalName(NamedTuple):
    """How the commands, the terminal and the page offer a goal."""

    title: str
    key: str  # to press in the page
    asks_about: str
    classes_needed: int = 0  # before it has anything to ask


GOALS = {
    "auto": GoalName("Auto", "o", "whatever the advice says comes next"),
    "discover": GoalName("Discover", "d", "rows most likely to be of a class not seen yet"),
    "collect": GoalName("More like", "m", "more rows of the classes of interest", classes_needed=1),
    "refine": GoalName("Refine", "r", "rows that a detector would be unsure of", classes_needed=2),
    "verify": GoalName("Verify", "v", "a fair sample, which measures the detector", classes_needed=1),
    "audit": GoalName("Audit", "a", "random rows"),
    "unknown": GoalName("Flagged", "f", "rows that a detector flagged as unknown"),
}


def goal_module(name: str) -> Any:
    """The goal's module, whose `prepare(setting)` gives a `protocol.Goal`."""
    return import_module(f"{__name__}.{name}")
