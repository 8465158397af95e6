"""The columns that tell a class from the rest of the table."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.discovery.pool import Pool
from rarefind.encoding.display import share_in_words
from rarefind.encoding.kinds.protocol import Column, Feature
from rarefind.learning.labels import Label
from rarefind.report.table_map import TableMap

N_CONTRASTS = 4  # a short table under each class
MIN_SEPARATION = 0.4  # an AUC of 0.7, the usual floor for a useful test
CLASS_ROWS = 200  # of a class's labelled rows; more would not change which columns lead


class Contrast(NamedTuple):
    """`separation` is |2 AUC − 1| between the class and the rest: 0 if they mix evenly, 1 if they do not overlap."""

    column: str
    separation: float
    in_class: str
    elsewhere: str


def contrasts(pool: Pool, table_map: TableMap, labels: Mapping[int, Label]) -> dict[Label, list[Contrast]]:
    """Compare each class's labelled rows with the sampled rows whose closest label is another class."""
    closest = np.array(table_map.closest_labels(labels), object)
    rows_of: dict[Label, list[int]] = {}
    for row, label in labels.items():
        rows_of.setdefault(label, []).append(row)
    found = {}
    for label, rows in rows_of.items():
        others = [row for row, other in labels.items() if other != label][:CLASS_ROWS]
        rest = np.union1d(table_map.rows[table_map.is_random & (closest != label)], np.array(others, np.intp))
        found[label] = _contrasts(pool, np.array(rows[:CLASS_ROWS]), rest) if len(rest) else []
    return found


def _contrasts(pool: Pool, rows: np.ndarray, rest: np.ndarray) -> list[Contrast]:
    separation = _separation(pool.encoded(pool.point_of[rows]), pool.encoded(pool.point_of[rest]))
    best: dict[str, Contrast] = {}
    for j in np.argsort(-separation, kind="stable"):
        if len(best) == N_CONTRASTS or separation[j] < MIN_SEPARATION:
            break
        feature = pool.features[j]
        name = feature.column
        if name in best:
            continue
        cells = pool.frame[name]
        words = contrast_words(pool.column(name), feature, cells.gather(rows), cells.gather(rest))
        best[name] = Contrast(name, float(separation[j]), *words)
    return list(best.values())


def contrast_words(column: Column, feature: Feature, own: pl.Series, others: pl.Series) -> tuple[str, str]:
    """A few words each on two sets of a column's cells, which differ in `feature`."""
    if feature.kind == "gap":
        return share_in_words(None, own), share_in_words(None, others)
    return column.contrast(feature, own, others)


def _separation(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each feature, |2 AUC − 1| from the mean midrank of the own rows among the others."""
    twice_ranks = [
        np.searchsorted(ordered, values, "left").mean() + np.searchsorted(ordered, values, "right").mean()
        for ordered, values in zip(np.sort(others.T, axis=1), own.T, strict=True)
    ]
    return np.abs(np.array(twice_ranks) / len(others) - 1)
