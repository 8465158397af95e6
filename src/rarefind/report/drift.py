"""The columns whose values differ between two batches.

Each encoded feature is cut at some of its quantiles, and the two batches' shares below each cut are compared, much as
in the Kolmogorov–Smirnov test. A difference counts if it is large by Cohen's h (1988), which weighs a rise from 0 to 2%
like one from 43 to 57%, and if Fisher's exact test finds it real after Bonferroni's correction for all the cuts.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.encoder import Encoder
from rarefind.encoding.kinds.category import Category
from rarefind.encoding.kinds.protocol import Column
from rarefind.errors import InputError
from rarefind.frames.name_patterns import CODE_NAME, SERIAL_NAME
from rarefind.project.earlier import joined
from rarefind.report.contrasts import contrast_words

CUTS = np.array([0.01, 0.025, *np.linspace(0.05, 0.95, 19), 0.975, 0.99])
LEAST_EFFECT = 0.28  # between Cohen's small and medium; a shift of a third of a standard deviation reaches it
FALSE_ALARMS = 0.01  # the chance that two samples of one distribution show any drift, at most
RUN_ON = 3  # a clock's span, and its pause between two batches, are at most this many times those of the batch before


class Drift(NamedTuple):
    column: str
    before: str
    now: str
    effect: float  # Cohen's h, from 0 to π


def drifted_columns(before: pl.DataFrame, now: pl.DataFrame, categorical: Collection[str] = ()) -> list[Drift]:
    """The largest drift first. The frames are samples with the same columns, each in its table's order."""
    both = joined([before, now])
    names = [name for name in both.columns if not _moves_by_design(before[name], now[name])]
    encoder = Encoder(categorical=[name for name in categorical if name in names])
    try:
        matrix = encoder.fit(both[names]).transform(both[names])
    except InputError:  # no column is left that varies
        return []
    columns = {column.name: column for column in encoder.columns_}
    level = FALSE_ALARMS / (len(CUTS) * matrix.shape[1])
    effects = np.array([_effect(values[: len(before)], values[len(before) :], level) for values in matrix.T])
    found: dict[str, Drift] = {}
    for j in np.argsort(-effects, kind="stable")[: np.count_nonzero(effects)]:
        feature = encoder.features_[j]
        column = columns[feature.column]
        if column.name not in found and (feature.kind == "gap" or not _names_or_dates(column)):
            cells = both[column.name]
            words = contrast_words(column, feature, cells.tail(len(now)), cells.head(len(before)))
            found[column.name] = Drift(column.name, words[1], words[0], float(effects[j]))
    return list(found.values())


def _effect(before: np.ndarray, now: np.ndarray, level: float) -> float:
    """The largest h among the cuts whose p-value is under `level`, or 0."""
    from scipy.stats import hypergeom

    cuts = np.unique(np.quantile(np.append(before, now), CUTS, method="lower"))
    below_before, below_now = (np.sort(values).searchsorted(cuts, "right") for values in (before, now))
    effects = 2 * np.abs(np.arcsin(np.sqrt(below_before / len(before))) - np.arcsin(np.sqrt(below_now / len(now))))
    for cut in np.argsort(-effects)[: np.count_nonzero(effects >= LEAST_EFFECT)]:
        margins = len(before) + len(now), below_before[cut] + below_now[cut], len(now)
        if 2 * min(hypergeom.cdf(below_now[cut], *margins), hypergeom.sf(below_now[cut] - 1, *margins)) < level:
            return float(effects[cut])
    return 0.0


def _names_or_dates(column: Column) -> bool:
    """New customers and a new month are no drift, but such a column that has become empty is."""
    if isinstance(column, Category) and column.is_recurring_id:
        return True
    return column.role == "date" or bool(CODE_NAME.search(column.name) or SERIAL_NAME.search(column.name))


def _moves_by_design(before: pl.Series, now: pl.Series) -> bool:
    """Whether the column names its batch, as a month does, or is a clock or a counter that runs on from the last."""
    if before.n_unique() == now.n_unique() == 1:
        return not (before.has_nulls() or now.has_nulls())
    if not (before.dtype.is_numeric() and now.dtype.is_numeric()):
        return False
    first, second = (cells.cast(pl.Float64).to_numpy() for cells in (before, now))
    first, second = (values[np.isfinite(values)] for values in (first, second))
    if not len(first) or not len(second):
        return False
    if np.all(np.diff(first) >= 0) and np.all(np.diff(second) >= 0) and np.ptp(second) > 0:
        return bool(second[0] > np.median(first))  # the batches may overlap
    longest_pause = np.diff(np.sort(first)).max(initial=0)
    has_like_span = 0 < np.ptp(second) <= RUN_ON * np.ptp(first)
    return bool(has_like_span and 0 <= second.min() - first.max() <= RUN_ON * longest_pause)
