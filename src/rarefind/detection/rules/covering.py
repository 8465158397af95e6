"""Find a few short rules for one class, by sequential covering with a beam search.

As in CN2 (Clark and Niblett, 1989), one rule after another is grown on the rows that no rule covers yet, and the beam
is ranked by FOIL's gain (Quinlan, 1990). As in RIPPER (Cohen, 1995), each rule is then learned again beside the
others. Unlike a tree's leaves, such rules share no conditions, so each can spend its four on its own rows.

A rule is worth the weight of its wanted rows, less a cost for each unwanted one and a price for each condition. At the
cost F / (2 − F), that sum rises exactly when the F1 of the whole set does.
"""

from typing import NamedTuple

import numpy as np

from rarefind.detection.rules.binning import Binned
from rarefind.detection.rules.conditions import RuleCondition
from rarefind.encoding.kinds.category import MAX_READABLE
from rarefind.kernels.simd.jit import read_only
from rarefind.kernels.subsets import NAMED, ORDERED, best_subsets

MOST_CONDITIONS = 4
MOST_RULES = 5  # for a class; more no longer read as its description
BEAM = 4  # a wider one found no better rules on the design tables
PRICE_SHARE = 0.003  # of a class's rows, which a condition has to be worth
LEAST_PRICE = 0.75  # rows; in a class of a dozen, a condition that saves one row makes the rule much safer
RULE_PRICE = 2  # conditions; so a rule needs three rows
LEAST_COST = 0.5  # of an unwanted row; cheaper ones would admit rules that are wrong twice as often as right
TINY = 1e-6  # rows; above the rounding of a sum of weights


class Split(NamedTuple):
    column: int
    is_chosen: bytes  # a truth value for each bin, in a form that a set can hold


class Draft(NamedTuple):
    """A rule, with the weights that it covers among the rows that were searched."""

    splits: tuple[Split, ...]
    wanted: float
    unwanted: float


class Subsets(NamedTuple):
    """What `best_subsets` found among the rows of a rule with these `splits`, for each cost and column."""

    splits: tuple[Split, ...]
    starts: np.ndarray
    is_chosen: np.ndarray
    wanted: np.ndarray
    unwanted: np.ndarray

    def added(self, cost: int, column: int) -> Draft:
        split = Split(column, self.is_chosen[cost, self.starts[column] : self.starts[column + 1]].tobytes())
        return Draft((*self.splits, split), self.wanted.item(cost, column), self.unwanted.item(cost, column))


class BinnedTable:
    def __init__(self, columns: list[Binned]) -> None:
        """Of equally good conditions the first column's wins, so those that may be ids go last."""
        columns = sorted(columns, key=lambda column: column.order == NAMED and column.n_bins > MAX_READABLE)
        self.columns = columns
        self.by_column = np.array([column.bins for column in columns], np.uint16)
        self.by_row = read_only(self.by_column.T)
        self.starts = np.cumsum([0, *(column.n_bins for column in columns)])
        self.orders = np.array([column.order for column in columns])

    def covered(self, splits: tuple[Split, ...], rows: np.ndarray) -> np.ndarray:
        """Those of `rows` that meet all the conditions."""
        for column, is_chosen in splits:
            rows = rows.compress(np.frombuffer(is_chosen, bool).take(self.by_column[column].take(rows)))
        return rows

    def condition(self, split: Split) -> RuleCondition:
        return self.columns[split.column].condition(np.frombuffer(split.is_chosen, bool))


class Covering:
    """The search for one class. A row of the class has a positive weight, and any other a negative one."""

    def __init__(self, table: BinnedTable, signed_weights: np.ndarray) -> None:
        self.table = table
        self.signed_weights = signed_weights
        own_weights = signed_weights[signed_weights > 0]
        self.class_weight = own_weights.sum()
        self.price = max(PRICE_SHARE * self.class_weight, LEAST_PRICE * own_weights.mean())
        self.cost = 1.0

    def rules(self) -> list[tuple[Split, ...]]:
        rules = self._extended([])
        self.cost = max(LEAST_COST, self._cost_at(rules))
        for rule in list(rules):
            position = rules.index(rule)
            del rules[position]
            rows = self._uncovered(rules)
            best = self._best_rule(rows, known=rule)
            if self._is_worth_keeping(best):
                rules.insert(position, best.splits)
        return self._extended(rules)

    def _extended(self, rules: list[tuple[Split, ...]]) -> list[tuple[Split, ...]]:
        while len(rules) < MOST_RULES:
            rows = self._uncovered(rules)
            if self._draft((), rows).wanted <= (RULE_PRICE + 1) * self.price:
                break
            best = self._best_rule(rows)
            if not self._is_worth_keeping(best):
                break
            rules = [*rules, best.splits]
        return rules

    def _uncovered(self, rules: list[tuple[Split, ...]]) -> np.ndarray:
        rows = np.arange(len(self.signed_weights))
        is_covered = np.zeros(len(rows), bool)
        for splits in rules:
            is_covered[self.table.covered(splits, rows)] = True
        return np.flatnonzero(~is_covered)

    def _cost_at(self, rules: list[tuple[Split, ...]]) -> float:
        """F / (2 − F) for these rules, which is their Jaccard index with the class."""
        everything = self._draft((), np.arange(len(self.signed_weights)))
        missed = self._draft((), self._uncovered(rules))
        return (everything.wanted - missed.wanted) / (everything.wanted + everything.unwanted - missed.unwanted)

    def _draft(self, splits: tuple[Split, ...], covered: np.ndarray) -> Draft:
        weights = self.signed_weights.take(covered)
        wanted = np.maximum(weights, 0).sum()
        return Draft(splits, wanted, wanted - weights.sum())

    def _worth(self, draft: Draft) -> float:
        return draft.wanted - self.cost * draft.unwanted - self.price * len(draft.splits)

    def _is_worth_keeping(self, draft: Draft) -> bool:
        return bool(draft.splits) and self._worth(draft) > RULE_PRICE * self.price

    def _best_rule(self, rows: np.ndarray, known: tuple[Split, ...] = ()) -> Draft:
        best = self._grown(rows)
        if known:
            best = max(self._draft(known, self.table.covered(known, rows)), best, key=self._worth)
        return self._revised(best, rows)

    def _grown(self, rows: np.ndarray) -> Draft:
        """The best rule that a beam search meets. Lower costs give it wide conditions that later ones can narrow."""
        root = self._draft((), rows)
        best = Draft((), 0.0, 0.0)
        beam = [(root, rows)]
        while beam:
            found = []
            for parent, covered in beam:
                at_balance = min(parent.wanted / max(parent.unwanted, 1), self.cost)
                subsets = self._subsets(parent.splits, covered, [np.sqrt(self.cost * at_balance), at_balance])
                best = max(best, self._best_of(subsets), key=self._worth)
                if len(parent.splits) + 1 < MOST_CONDITIONS:
                    found.append((parent, covered, subsets))
            beam = self._next_beam(found, root, to_beat=max(self._worth(best), RULE_PRICE * self.price))
        return best

    def _next_beam(
        self, found: list[tuple[Draft, np.ndarray, Subsets]], root: Draft, to_beat: float
    ) -> list[tuple[Draft, np.ndarray]]:
        """The narrower rules with the greatest gain, and their rows, among those that one more condition could help."""
        gains = []
        for parent, _, subsets in found:
            is_narrower = subsets.unwanted < parent.unwanted - TINY
            could_win = subsets.wanted - self.price * (len(parent.splits) + 2) > to_beat
            gains.append(np.where(is_narrower & could_win, _foil_gains(subsets, root), 0))
        flat = np.ravel(gains)
        beam: dict[tuple[float, float], tuple[Draft, np.ndarray]] = {}  # equal weights mean the same rows, as a rule
        for position in np.argsort(-flat, kind="stable"):
            if flat[position] <= 0 or len(beam) == BEAM:
                break
            which, cost, column = map(int, np.unravel_index(position, (len(gains), *gains[0].shape)))
            _, covered, subsets = found[which]
            child = subsets.added(cost, column)
            if (child.wanted, child.unwanted) not in beam:
                beam[child.wanted, child.unwanted] = (child, self.table.covered(child.splits[-1:], covered))
        return list(beam.values())

    def _revised(self, draft: Draft, rows: np.ndarray) -> Draft:
        """Drop, replace or add one condition at a time, while that gains. Early ones were chosen without the later."""
        while draft.splits:
            splits = draft.splits
            parents = [splits[:i] + splits[i + 1 :] for i in range(len(splits))]
            if len(splits) < MOST_CONDITIONS:
                parents.append(splits)
            options = []
            for parent in parents:
                covered = self.table.covered(parent, rows)
                options += [self._draft(parent, covered), self._best_of(self._subsets(parent, covered, []))]
            best = max(options, key=self._worth)
            if self._worth(best) < self._worth(draft) + TINY:
                break
            draft = best
        return draft

    def _subsets(self, splits: tuple[Split, ...], rows: np.ndarray, lower_costs: list[float]) -> Subsets:
        table = self.table
        costs = np.array([self.cost, *lower_costs])
        is_chosen, wanted, unwanted = best_subsets(
            table.by_row, rows, self.signed_weights, table.starts, table.orders, costs, self.price
        )
        for split in splits:
            if table.orders[split.column] != ORDERED:  # a second list of its values would be one long list
                wanted[:, split.column] = 0
        return Subsets(splits, table.starts, is_chosen, wanted, unwanted)

    def _best_of(self, subsets: Subsets) -> Draft:
        return subsets.added(0, int(np.argmax(subsets.wanted[0] - self.cost * subsets.unwanted[0])))


def _foil_gains(subsets: Subsets, root: Draft) -> np.ndarray:
    """The wanted weight times the log of its lift, with the precision shrunk towards the prior by one row."""
    prior = (root.wanted + TINY) / (root.wanted + root.unwanted + TINY)
    precision = (subsets.wanted + prior) / (subsets.wanted + subsets.unwanted + 1)
    return subsets.wanted * np.log(precision / prior)
