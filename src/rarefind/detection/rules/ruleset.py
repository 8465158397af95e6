"""Rules as their user holds them: to print, to apply to a table, and to write as SQL."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from rarefind.detection.rules.conditions import RuleCondition
from rarefind.detection.rules.operands import Operand
from rarefind.detection.rules.sql import rules_as_sql
from rarefind.errors import InputError
from rarefind.frames.convert import as_frame, find_columns
from rarefind.learning.labels import Label
from rarefind.wording import counted, listed

FOLLOWING_F1 = 0.8  # against the detector; below it, more than a third of the rows in question are in dispute
FEWEST_HELD_OUT = 3  # rows, to speak for rules or against them; one or two are often luck


@dataclass(frozen=True)
class Overlap:
    """Held-out rows: the detector's alerts, the rows that rules select, and those in both. A sample is scaled up."""

    n_alerts: int
    n_selected: int
    n_both: int

    @property
    def coverage(self) -> float:
        """The share of the detector's alerts that are selected; NaN if there is none."""
        return self.n_both / self.n_alerts if self.n_alerts else np.nan

    @property
    def agreement(self) -> float:
        """The share of the selected rows on which the detector agrees; NaN if there is none."""
        return self.n_both / self.n_selected if self.n_selected else np.nan

    @property
    def n_disputed(self) -> int:
        return self.n_alerts + self.n_selected - 2 * self.n_both

    @property
    def f1(self) -> float:
        return 2 * self.n_both / max(self.n_alerts + self.n_selected, 1)

    def __str__(self) -> str:
        coverage = _share_of(self.n_both, self.n_alerts)
        return f"coverage {coverage}, agreement {_share_of(self.n_both, self.n_selected)}"


def _share_of(part: int, whole: int) -> str:
    if not whole:
        return "not measured"
    return f"{100 * part // whole}% ({part:,} of {whole:,})"  # rounded down, so that 100% means all


@dataclass(frozen=True)
class Rule:
    conditions: tuple[RuleCondition, ...]
    held_out: Overlap

    def __str__(self) -> str:
        return " AND ".join(map(str, self.conditions))


@dataclass(frozen=True)
class ClassRules:
    """A row is selected for the class if it meets any of `rules`. `n_alerts` is the detector's, in the whole table."""

    label: Label
    n_alerts: int
    rules: tuple[Rule, ...]
    held_out: Overlap

    @property
    def follows(self) -> bool:
        return self.held_out.n_alerts >= FEWEST_HELD_OUT and self.held_out.f1 >= FOLLOWING_F1

    @property
    def caveat(self) -> str | None:
        """Why the rules are no stand-in for the detector on this class; None if they are one."""
        if self.follows:
            return None
        if not self.n_alerts:
            return "there is no rule, since the detector raises no such alert in this table"
        if not self.rules:
            return f"there is no rule, since none fits its {counted(self.n_alerts, 'alert')} in this table"
        if min(self.held_out.n_alerts, self.held_out.n_disputed) < FEWEST_HELD_OUT:
            return f"{self.n_alerts:,} alerts are too few to show whether rules follow the detector: {self.held_out}"
        return f"rules cannot follow the detector: {self.held_out}"


@dataclass(frozen=True, repr=False)
class Rules:
    """What `RareDetector.rules` found. `print` shows it.

    Attributes
    ----------
    classes : list of ClassRules
        For each class of interest: its `label`, `rules`, `held_out` figures, and a `caveat` unless it `follows`.
    held_out : Overlap
        The `coverage` and `agreement` of all rules together against the detector's alerts, whatever their class.
    left_out : dict
        The reason for each column that the detector reads and rules cannot.
    """

    classes: list[ClassRules]
    held_out: Overlap
    left_out: dict[str, str]

    def select(self, X: Any, label: Label | None = None) -> np.ndarray:
        """Whether each row meets any rule, or any of one class. These are the rows for which the SQL is true."""
        return select_rows(self._conditions(label), as_frame(X))

    def to_sql(self, dialect: str, label: Label | None = None) -> str:
        """A boolean expression, never NULL, for duckdb, postgresql, sqlite, spark, bigquery or snowflake."""
        return rules_as_sql(self._conditions(label), dialect)

    def _conditions(self, label: Label | None) -> list[tuple[RuleCondition, ...]]:
        classes = [found for found in self.classes if label is None or found.label == label]
        if not classes:
            labels = listed(found.label for found in self.classes)
            raise InputError(f'"{label}" is no class of interest; those are {labels}')
        return [rule.conditions for found in classes for rule in found.rules]

    @property
    def notes(self) -> list[str]:
        """All that the rules miss: classes that they cannot follow, and columns that they cannot read."""
        caveats = [f'for "{found.label}", {found.caveat}' for found in self.classes if found.caveat]
        return caveats + self._column_notes()

    def _column_notes(self) -> list[str]:
        names: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            names.setdefault(reason, []).append(name)
        return [f"left out of the rules ({reason}): {listed(columns)}" for reason, columns in names.items()]

    def lines(self) -> list[str]:
        lines = []
        for found in self.classes:
            lines.append(f"{found.label}: {found.caveat or found.held_out}")
            for number, rule in enumerate(found.rules, 1):
                lines.append(f"  {number}. {rule}")
                if len(found.rules) > 1:
                    lines.append(f"     {rule.held_out}")
            lines.append("")
        return [
            *lines,
            f"All rules against all alerts: {self.held_out}",
            "Coverage is the share of the detector's alerts that rules select, and agreement the share of the",
            "selected rows on which it agrees. Both are measured on rows that the rules were not fitted to.",
            *(f"Note: {note}" for note in self._column_notes()),
        ]

    def __repr__(self) -> str:
        return "\n".join(self.lines())


def select_rows(rules: list[tuple[RuleCondition, ...]], frame: pl.DataFrame) -> np.ndarray:
    @cache
    def readings(operand: Operand) -> pl.Series:
        [name] = find_columns(operand.column, frame.columns)
        return operand.read(frame[name])

    is_selected = np.zeros(len(frame), bool)
    for conditions in rules:
        is_selected |= np.logical_and.reduce([found.holds(readings(found.operand)) for found in conditions])
    return is_selected
