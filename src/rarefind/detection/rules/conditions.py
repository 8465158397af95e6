"""One condition of a rule: which rows meet it, and how it reads."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from rarefind.detection.rules.operands import Operand, TimeOf

WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")


@dataclass(frozen=True)
class RuleCondition:
    """A test of one operand. A gap fails every test but "gap", and `is_negated` selects all the rows that fail."""

    operand: Operand
    test: Literal["<", ">=", "in", "word", "gap"]
    values: tuple[float | str, ...] = ()  # the threshold; every spelling of the members; the word
    is_negated: bool = False
    names: tuple[str, ...] = ()  # the members, one spelling each, as they are printed

    def holds(self, readings: pl.Series) -> np.ndarray:
        """For each row, given what the operand read."""
        if self.test == "word":
            passes = readings.str.contains(word_pattern(str(self.values[0]))).to_numpy()
        elif readings.dtype == pl.String:
            passes = readings.is_in(self.values).to_numpy()
        elif self.test == "in":
            passes = np.isin(readings.to_numpy(), self.values)
        elif self.test == "<":
            passes = readings.to_numpy() < self.values[0]
        elif self.test == ">=":
            passes = readings.to_numpy() >= self.values[0]
        else:
            passes = np.isnan(readings.to_numpy())
        return passes != self.is_negated

    def __str__(self) -> str:
        name = self.operand.column
        if not re.fullmatch(r"[^\W\d][\w.]*", name):
            name = f'"{name}"'
        if isinstance(self.operand, TimeOf):
            return self._of_time(name, self.operand)
        if self.test == "word":
            return f"{name} {'lacks' if self.is_negated else 'has'} the word '{self.values[0]}'"
        if self.test in ("<", ">="):
            threshold = plain_number(float(self.values[0]))
            if self.is_negated:
                return f"({name} {'>=' if self.test == '<' else '<'} {threshold} or empty)"
            return f"{name} {self.test} {threshold}"
        members = self.names or ("empty",)
        if len(members) == 1:
            return f"{name} {'is not' if self.is_negated else 'is'} {members[0]}"
        return f"{name} is {'none' if self.is_negated else 'one'} of ({', '.join(members)})"

    def _of_time(self, name: str, operand: TimeOf) -> str:
        first = int(self.values[0])
        last = int(self.values[-1])
        if operand.cycle == "hour":
            span = f"from {first:02}:00 to {last:02}:59"
        elif first == last:
            span = f"on {WEEKDAYS[first]}"
        else:
            span = f"from {WEEKDAYS[first]} to {WEEKDAYS[last]}"
        return f"{name} is {span} {operand.zone}".rstrip()


def plain_number(value: float) -> str:
    """The shortest text that reads back as this double."""
    return repr(value + 0.0).removesuffix(".0")


def word_boundary(word: str) -> str:
    """What may stand beside a word or a number, as a class of characters that GLOB and every regex engine share."""
    return "[^0-9]" if word.isdigit() else "[^a-z]"


def word_pattern(word: str) -> str:
    """A word holds letters or digits alone, so nothing in it needs an escape."""
    boundary = word_boundary(word)
    return f"(^|{boundary}){word}({boundary}|$)"
