"""Held-out rows for a fully labelled table whose rows are not independent.

Holding out single rows flatters a detector if the table drifts, or if one entity's rows are alike (Roberts et al.,
"Cross-validation strategies for data with temporal, spatial, hierarchical, or phylogenetic structure", 2017). So more
stacks are fitted, only to be tested: on rows later than those that they learned from, and on other entities' rows.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.detection.held_out import HeldOut
from rarefind.detection.rows import TrainingRows
from rarefind.detection.stack import Stack, Verdict, best_class, fit_stack
from rarefind.detection.trees import Directions
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.kinds.category import ENTITY_NAME, FEWEST_ENTITIES
from rarefind.encoding.kinds.date import Date
from rarefind.frames.name_patterns import CODE_NAME
from rarefind.learning.folds import deal_folds
from rarefind.learning.sampling import sampling_rates
from rarefind.wording import counted

EARLY_SHARE = 0.7  # of the rows of interest: enough to learn nearly as well from, and leaves a test of some size
FEWEST_TESTED = 5  # rows of each side, early and late; with fewer, a range would say nothing
N_FOLDS = 3  # of entities; each costs a fit
MOST_ROWS = 10_000  # that a tested stack learns from, so that it adds little to the time for a large table
ROWS_PER_ENTITY = 1.5  # on average; with fewer, hardly any row has a sibling to learn from


class Key(NamedTuple):
    """A column, and its values as numbers: the order of the times, or a number for each entity."""

    name: str
    values: np.ndarray


class Tests(NamedTuple):
    held_out: list[HeldOut]  # the one with the lowest F1 first
    notes: list[str]


def held_out_rows(verdict: Verdict, rows: TrainingRows, is_interest: np.ndarray) -> HeldOut:
    return HeldOut(
        logits=verdict.logits,
        weights=rows.weights,
        normal_codes=best_class(verdict.shares, ~is_interest),
        alert_codes=best_class(verdict.shares, is_interest),
        true_codes=rows.codes,
        groups=rows.groups,
    )


def stricter_tests(
    encoder: Encoder,
    frame: pl.DataFrame,
    rows: TrainingRows,
    is_interest: np.ndarray,
    directions: Directions,
    *,
    cut: float,
    seed: int,
) -> Tests:
    """The tests that the table's time and entities call for, if any. `frame` has the cells of `rows`."""
    is_positive = is_interest[rows.codes]
    time = find_time(encoder, frame)
    entity = find_entity(encoder, frame, is_positive)
    rng = np.random.default_rng(seed)
    is_late = _is_late(time.values, is_positive) if time else np.zeros(len(frame), bool)
    notes = _notes(time, entity, n_late=round(rows.weights[is_late].sum()))
    if not entity and not is_late.any():
        return Tests([], notes)

    in_time = []
    by_entity = []
    if entity:
        tested = rows._replace(groups=entity.values)
        has_interest = np.bincount(entity.values, is_positive) > 0
        folds = deal_folds(has_interest, N_FOLDS, rng)[entity.values]
        for fold in range(N_FOLDS):
            stack = _fit_on(rows, ~is_late & (folds != fold), is_interest, directions, rng)
            by_entity += _test(stack, tested, folds == fold)
            in_time += _test(stack, tested, is_late & (folds == (fold + 1) % N_FOLDS))
    else:
        in_time += _test(_fit_on(rows, ~is_late, is_interest, directions, rng), rows, is_late)

    tests = [HeldOut.joined(parts) for parts in (in_time, by_entity) if parts]
    tests.sort(key=lambda test: np.nan_to_num(test.figures(cut, is_interest).f1.value, nan=np.inf))
    return Tests(tests, notes)


def _fit_on(
    rows: TrainingRows, is_used: np.ndarray, is_interest: np.ndarray, directions: Directions, rng: np.random.Generator
) -> Stack | None:
    """A stack of some of the rows; None if those are all on one side."""
    rows = rows.take(np.flatnonzero(is_used))
    if len(np.unique(is_interest[rows.codes])) < 2:
        return None
    rates = sampling_rates(rows.codes, MOST_ROWS)
    rows = rows._replace(weights=rows.weights / rates).take(np.flatnonzero(rng.random(len(rates)) < rates))
    rows = rows._replace(groups=np.unique(rows.groups, return_inverse=True)[1])
    return fit_stack(rows, is_interest, directions, seed=int(rng.integers(2**31))).stack


def _test(stack: Stack | None, rows: TrainingRows, is_tested: np.ndarray) -> list[HeldOut]:
    if stack is None or not is_tested.any():
        return []
    rows = rows.take(np.flatnonzero(is_tested))
    return [held_out_rows(stack.score(rows.view), rows, stack.is_interest)]


def _notes(time: Key | None, entity: Key | None, *, n_late: int) -> list[str]:
    notes = []
    if time and n_late:
        notes.append(f'It was tested on the last {counted(n_late, "row")} by "{time.name}", as if they were new.')
    elif time:
        notes.append(f'It was not tested in the order of "{time.name}": too few rows come early or late.')
    if entity:
        notes.append(f'It was tested on rows whose "{entity.name}" it had not seen.')
    if entity and n_late:
        notes.append("The figures are those of the harder test, and the ranges span both.")
    return notes


def find_time(encoder: Encoder, frame: pl.DataFrame) -> Key | None:
    """Of the columns of dates, used or not, the one with the most values. A gap counts as earliest."""
    times = []
    for column, cells in zip(encoder.columns_, frame, strict=True):
        moments = column.typed(cells) if isinstance(column, Date) else cells
        is_number_date = isinstance(column, Date) and moments.dtype.is_numeric()
        if is_number_date or moments.dtype in (pl.Datetime, pl.Date):
            times.append(Key(column.name, moments.rank("dense").fill_null(0).to_numpy()))
    return max(times, key=lambda time: time.values.max(), default=None)


def find_entity(encoder: Encoder, frame: pl.DataFrame, is_positive: np.ndarray) -> Key | None:
    """Of the ids that recur, the one in which the rows of interest have the fewest values. A gap is its own entity."""
    entities = []
    for column, cells in zip(encoder.columns_, frame, strict=True):
        is_set = column.name == encoder.id_column_ or column.role == "entity"
        is_named = not column.is_added and (CODE_NAME.search(column.name) or ENTITY_NAME.search(column.name))
        if not (is_set or is_named):
            continue
        if not (cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Categorical, pl.Enum)):
            continue
        n_values = cells.drop_nulls().n_unique()
        if FEWEST_ENTITIES <= n_values <= cells.count() / ROWS_PER_ENTITY:
            numbers = cells.rank("dense").fill_null(0).to_numpy().astype(np.int64)
            numbers = np.where(numbers > 0, numbers, -np.arange(len(numbers)))
            entities.append(Key(column.name, np.unique(numbers, return_inverse=True)[1]))
    return min(entities, key=lambda entity: len(np.unique(entity.values[is_positive])), default=None)


def _is_late(times: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """The rows to test on; none, if either period would have too few rows of a side."""
    is_late = times > np.quantile(times[is_positive], EARLY_SHARE, method="lower")
    counts = [np.count_nonzero(side & period) for side in (is_positive, ~is_positive) for period in (is_late, ~is_late)]
    if min(counts) < FEWEST_TESTED:
        is_late[:] = False
    return is_late
