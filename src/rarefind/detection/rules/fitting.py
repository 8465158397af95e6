"""Fit rules to a detector's verdicts on most rows of a table, and measure them on the rest."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from rarefind.compute.progress import task
from rarefind.detection.model import Model
from rarefind.detection.rules.binning import bin_operand, seen_rows
from rarefind.detection.rules.choosing import Writing, choose_operands, columns_in, writing_of
from rarefind.detection.rules.conditions import RuleCondition
from rarefind.detection.rules.covering import BinnedTable, Covering
from rarefind.detection.rules.operands import Operand
from rarefind.detection.rules.rounding import round_threshold
from rarefind.detection.rules.ruleset import ClassRules, Overlap, Rule, Rules
from rarefind.detection.sample import Sample, sample_batches
from rarefind.errors import InputError
from rarefind.learning.folds import deal_folds

N_FOLDS = 4  # one is held out; a rare class cannot spare more of its rows
SLACK = 0.005  # of a class's rows, which a rounder threshold may cost
QUIET = 0  # the code of a row without an alert; the classes of interest follow

Conditions = tuple[RuleCondition, ...]


def find_rules(model: Model, frame: pl.DataFrame, predicted: np.ndarray) -> Rules:
    """Rules that follow `predicted`, the class that the model gives each row of the frame."""
    writings = {
        name: writing_of(column, frame[name], decimal=column.spelling().decimal)
        for name, column in columns_in(model.encoder, frame.columns).items()
    }
    return fit_rules(model, sample_verdicts(model, [(frame, predicted)]), writings)


def sample_verdicts(model: Model, batches: Iterable[tuple[pl.DataFrame, np.ndarray]]) -> Sample:
    """A bounded sample of batches of rows with their predicted classes. Its classes are those of interest."""
    labels = model.classes[model.stack.is_interest]
    code_of = {label: code for code, label in enumerate(labels.tolist(), QUIET + 1)}
    coded = (
        (frame, np.array([code_of.get(label, QUIET) for label in predicted.tolist()], np.intp))
        for frame, predicted in batches
    )
    return sample_batches(coded, np.random.default_rng(0))._replace(classes=labels)


def fit_rules(model: Model, sample: Sample, writings: dict[str, Writing]) -> Rules:
    if sample.frame.is_empty():
        raise InputError("the table has no rows to fit rules to")
    operands, left_out = choose_operands(model.encoder, sample.frame, writings)
    is_held_out = deal_folds(sample.codes, N_FOLDS, np.random.default_rng(0)) == N_FOLDS - 1
    fitted = _Rows(sample, ~is_held_out)
    held_out = _Rows(sample, is_held_out)
    labels = sample.classes.tolist()
    groups = seen_rows(fitted.codes)
    binned = [
        found
        for column, operand in operands
        for found in bin_operand(column, operand, fitted.frame[operand.column], fitted.read(operand), groups)
    ]
    table = BinnedTable([found for found in binned if found.n_bins > 1])

    classes = []
    with task("Finding rules", total=len(labels)) as advance:
        for code, label in enumerate(labels, QUIET + 1):
            found = _class_rules(table, fitted, code)
            is_own = held_out.codes == code
            rules = tuple(Rule(conditions, held_out.overlap([conditions], is_own)) for conditions in found)
            classes.append(ClassRules(label, int(sample.sizes[code]), rules, held_out.overlap(found, is_own)))
            advance(1)
    every_rule = [rule.conditions for found in classes for rule in found.rules]
    return Rules(classes, held_out.overlap(every_rule, held_out.codes != QUIET), left_out)


class _Rows:
    """Some rows with the detector's verdicts. Each operand is read once."""

    def __init__(self, sample: Sample, is_taken: np.ndarray) -> None:
        self.frame = sample.frame.filter(is_taken)
        self.codes = sample.codes[is_taken]
        self.weights = sample.weights[is_taken]
        self._readings: dict[Operand, pl.Series] = {}
        self._holds: dict[RuleCondition, np.ndarray] = {}

    def read(self, operand: Operand) -> pl.Series:
        if operand not in self._readings:
            self._readings[operand] = operand.read(self.frame[operand.column])
        return self._readings[operand]

    def select(self, rules: list[Conditions]) -> np.ndarray:
        is_selected = np.zeros(len(self.codes), bool)
        for conditions in rules:
            meets_all = np.ones(len(self.codes), bool)
            for condition in conditions:
                if condition not in self._holds:
                    self._holds[condition] = condition.holds(self.read(condition.operand))
                meets_all &= self._holds[condition]
            is_selected |= meets_all
        return is_selected

    def overlap(self, rules: list[Conditions], is_alert: np.ndarray) -> Overlap:
        is_selected = self.select(rules)
        return Overlap(*(round(self.weights[rows].sum()) for rows in (is_alert, is_selected, is_alert & is_selected)))


def _class_rules(table: BinnedTable, fitted: _Rows, code: int) -> list[Conditions]:
    is_own = fitted.codes == code
    if not (is_own.any() and table.columns):
        return []
    covering = Covering(table, np.where(is_own, fitted.weights, -fitted.weights))
    rules = [tuple(map(table.condition, splits)) for splits in covering.rules()]
    gains = np.where(is_own, fitted.weights, -covering.cost * fitted.weights)
    for position in range(len(rules)):
        is_open = ~fitted.select(rules[:position] + rules[position + 1 :])
        rules[position] = _rounded(rules[position], fitted, np.where(is_open, gains, 0), SLACK * covering.class_weight)
    rules.sort(key=lambda conditions: -fitted.overlap([conditions], is_own).n_both)
    return [_in_reading_order(conditions) for conditions in rules]


def _in_reading_order(conditions: Conditions) -> Conditions:
    """The conditions on one column side by side, a lower bound first."""
    columns = [condition.operand.column for condition in conditions]
    return tuple(sorted(conditions, key=lambda found: (columns.index(found.operand.column), found.test != ">=")))


def _rounded(conditions: Conditions, fitted: _Rows, gains: np.ndarray, slack: float) -> Conditions:
    """The rule with round thresholds, each placed among the rows that meet its other conditions."""
    for position, condition in enumerate(conditions):
        if condition.test not in ("<", ">="):
            continue
        before = conditions[:position]
        after = conditions[position + 1 :]
        rows = np.flatnonzero(fitted.select([before + after]) & (gains != 0))
        takes_high = (condition.test == ">=") != condition.is_negated
        threshold = round_threshold(
            fitted.read(condition.operand).to_numpy()[rows],
            gains[rows] if takes_high else -gains[rows],
            slack=slack,
            is_single=fitted.frame[condition.operand.column].dtype == pl.Float32,
        )
        if threshold is not None:
            conditions = (*before, replace(condition, values=(threshold,)), *after)
    return conditions
