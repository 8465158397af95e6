"""Numbers that count rows or time. They are left out, since every later row would be strange for being later."""

from dataclasses import dataclass

import numpy as np

from rarefind.encoding.candidates import MIN_ROWS, NEARLY_ALL, Candidate, recurs
from rarefind.encoding.kinds.protocol import Column
from rarefind.frames.name_patterns import CLOCK_NAME

STANDARD_ERRORS = 3.5  # by which a counter's steps are more even than a sorted measurement's


@dataclass
class Counter(Column):
    roles = ("counter",)

    is_consecutive: bool = False

    @property
    def names_rows(self) -> bool:
        return self.is_consecutive

    @classmethod
    def recognize(cls, candidate: Candidate) -> Column | None:
        name = candidate.name
        with np.errstate(all="ignore"):
            if _are_consecutive(candidate):
                return cls(name, "counter", "consecutive whole numbers, one for each row", is_consecutive=True)
            if not moves_one_way(candidate):
                return None
            if (CLOCK_NAME.search(name) and candidate.is_steady) or _has_even_steps(candidate.numbers):
                return cls(name, "counter", "it moves steadily with the row number")
        return None


def moves_one_way(candidate: Candidate) -> bool:
    """Whether the first numbers rise or fall. A column that is named like a clock may stand still among them."""
    if not candidate.is_ordered:
        return False
    return bool(candidate.head[0] != candidate.head[-1] or CLOCK_NAME.search(candidate.name))


def _are_consecutive(candidate: Candidate) -> bool:
    head = candidate.head
    if not candidate.is_whole or len(head) < MIN_ROWS or len(set(head.tolist())) < NEARLY_ALL * len(head):
        return False
    ordered = np.sort(candidate.numbers)
    steps = np.diff(ordered)
    if np.mean(steps == 1) <= 0.5 or np.mean(steps == 0) >= 1 - NEARLY_ALL:
        return False
    _, n_repeats = np.unique(ordered[1:][steps == 0], return_counts=True)
    return not recurs(n_repeats.max(initial=0) + 1, len(ordered))


def _has_even_steps(values: np.ndarray) -> bool:
    """Tell a counter from a sorted measurement, whose steps vary at least as much as their mean."""
    steps = np.diff(values) * np.sign(values[-1] - values[0])
    most_variation = 1 - STANDARD_ERRORS / np.sqrt(len(steps))
    return bool(steps.min() > 0 and steps.std() < most_variation * steps.mean())
