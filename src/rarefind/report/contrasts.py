"""The columns that tell a class from the rest of the table."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.discovery.pool import Pool
from rarefind.encoding.columns import Date
from rarefind.frames.text import as_text, folded
from rarefind.learning.labels import Label
from rarefind.report.cells import rounded
from rarefind.report.table_map import TableMap
from rarefind.wording import percent, shortened

N_CONTRASTS = 4
MIN_SEPARATION = 0.4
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
    own, others = pool.matrix[pool.point_of[rows]], np.sort(pool.matrix[pool.point_of[rest]].T, axis=1)
    ranks = [
        np.searchsorted(column, values, "left").mean() + np.searchsorted(column, values, "right").mean()
        for column, values in zip(others, own.T, strict=True)
    ]
    separation = np.abs(np.array(ranks) / len(rest) - 1)
    best: dict[str, Contrast] = {}
    for j in np.argsort(-separation, kind="stable"):
        name = pool.features[j].column
        if len(best) == N_CONTRASTS or separation[j] < MIN_SEPARATION:
            break
        if name not in best:
            cells = pool.frame[name]
            words = _in_words(pool, int(j), cells.gather(rows), cells.gather(rest))
            best[name] = Contrast(name, float(separation[j]), *words)
    return list(best.values())


def _in_words(pool: Pool, j: int, own: pl.Series, rest: pl.Series) -> tuple[str, str]:
    feature = pool.features[j]
    column = next(column for column in pool.encoder.columns_ if column.name == feature.column)
    if feature.kind == "gap":
        return _share_of(None, own), _share_of(None, rest)
    if isinstance(column, Date) and own.dtype in (pl.Datetime, pl.Date, pl.Time):
        pattern = "hour %H" if feature.kind == "hour" else "%A"
        own, rest = own.dt.to_string(pattern), rest.dt.to_string(pattern)
    elif feature.kind == "number" and own.dtype.is_numeric():
        return _range(own), _range(rest)
    elif column.role in ("text", "vector", "date"):
        return "differs", ""
    own, rest = as_text(own), as_text(rest)
    most_frequent = own.to_frame("value").group_by("value", maintain_order=True).len().top_k(1, by="len")["value"][0]
    value = feature.category if feature.kind == "category" and feature.category in own else most_frequent
    return _share_of(value, own), _share_of(value, rest)


def _share_of(value: str | None, cells: pl.Series) -> str:
    plain = folded(as_text(cells))
    share = plain.eq_missing(folded(pl.Series([value], dtype=pl.String))[0]).sum() / len(cells)
    return f"{'empty' if value is None else shortened(value, 40)} in {percent(share)}"


def _range(cells: pl.Series) -> str:
    """The median, and the range of the middle nine tenths."""
    values = cells.cast(pl.Float64).to_numpy()
    if not len(values := values[np.isfinite(values)]):
        return "empty"
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95], method="nearest").tolist()
    spread = high - low
    return rounded(middle, spread) + f" ({rounded(low, spread)} to {rounded(high, spread)})" * (spread > 0)
