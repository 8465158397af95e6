"""What sets a row apart, in the table's own columns and units."""

from collections import defaultdict
from collections.abc import Mapping
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from rarefind.discovery.pool import Pool
from rarefind.learning.labels import Label
from rarefind.neighbors.gaps import sq_dist_to_nearest

UNUSUAL_SHARE = 0.02  # a value is named as unusual if at most this share of the rows go as far
NEAR_IDENTICAL = 0.1  # of a typical row's distance from the table's centre
SAME_TIME = {"hour": 2 * np.pi / 24, "weekday": np.pi / 7}  # an hour, and half a day, along their unit circles
NAMED_COLUMNS = 3
NAMED_CHARACTERS = 40


class ColumnFinding(NamedTuple):
    """One cell beside the rest of its column.

    `share` is the share of rows that are as high (`side` "high"), as low ("low") or have the same value or
    nearly the same time of day or week ("same").
    `typical` is the median of a column of numbers. `closest_value` is the cell of the closest labelled row.
    """

    column: str
    value: Any
    share: float
    side: str
    typical: float | None
    closest_value: Any


class Explanation(NamedTuple):
    """`columns` has every column in use, the most telling first. The two counts include the row itself."""

    row: int
    reason: str
    columns: list[ColumnFinding]
    closest_row: int | None
    closest_label: Label | None
    n_identical: int
    n_near_identical: int

    def __str__(self) -> str:
        return self.reason


def explain(pool: Pool, row: int, labels: Mapping[int, Label]) -> Explanation:
    point, view = pool.point_of[row], pool.robust
    sq_dist = sq_dist_to_nearest(view, view[[point]])
    others = [other for other in labels if other != row]
    closest = others[sq_dist[pool.point_of[others]].argmin()] if others else None
    columns = _findings(pool, row, closest)
    n_near = int(pool.counts[sq_dist <= NEAR_IDENTICAL**2 * pool.typical_sq_radius].sum())
    closest_label = None if closest is None else labels[closest]
    reason = _reason(columns, closest_label, n_near)
    return Explanation(row, reason, columns, closest, closest_label, int(pool.counts[point]), n_near)


def _findings(pool: Pool, row: int, closest: int | None) -> list[ColumnFinding]:
    point, (sample, weights) = pool.point_of[row], pool.sample
    others, own = pool.matrix[sample], pool.matrix[point]
    floor = pool.counts[point] / pool.n_rows  # a sample can miss the row itself
    higher, lower = (np.maximum(weights @ side / pool.n_rows, floor) for side in (others >= own, others <= own))
    # A category's other indicators are 0, as in most rows, so the smallest share is that of its own value.
    shares = np.minimum(higher, lower)
    for (_, kind), parts in _parts(pool).items():
        if kind in SAME_TIME:  # a point on a circle has no high or low, only few or many rows near it
            is_near = np.square(others[:, parts] - own[parts]).sum(axis=1) <= SAME_TIME[kind] ** 2
            shares[parts] = max(weights @ is_near / pool.n_rows, floor)
        else:  # among the many parts of a vector or a text, one is always extreme
            shares[parts] = np.minimum(shares[parts] * len(parts), 0.5)
    gaps = np.zeros(len(own)) if closest is None else np.abs(pool.robust[point] - pool.robust[pool.point_of[closest]])
    interest = -np.log(shares) + gaps
    cells = pool.frame.row(row, named=True)
    closest_cells = {} if closest is None else pool.frame.row(closest, named=True)
    findings: dict[str, ColumnFinding] = {}
    for j in np.argsort(-interest, kind="stable"):
        feature = pool.features[j]
        if (name := feature.column) in findings:
            continue
        is_amount = feature.kind == "number" and feature.category is None and cells[name] is not None
        side = "same" if not is_amount else "high" if (higher[j] < lower[j]) == (feature.scale > 0) else "low"
        typical = feature.center if is_amount and isinstance(cells[name], Number) else None
        findings[name] = ColumnFinding(name, cells[name], float(shares[j]), side, typical, closest_cells.get(name))
    return list(findings.values())


def _parts(pool: Pool) -> dict[tuple[str, str], list[int]]:
    """The features that only mean something together, by column and kind."""
    parts = defaultdict(list)
    for j, feature in enumerate(pool.features):
        if feature.category is not None and feature.kind not in ("category", "gap"):
            parts[feature.column, feature.kind].append(j)
    return parts


def _reason(columns: list[ColumnFinding], closest_label: Label | None, n_near: int) -> str:
    parts = [_unusual(column) for column in columns[:NAMED_COLUMNS] if column.share <= UNUSUAL_SHARE]
    if not parts and closest_label is not None:
        changes = [
            f"{column.column} is {_shown(column.value)}, not {_shown(column.closest_value)}"
            for column in columns
            if _shown(column.value) != _shown(column.closest_value)
        ]
        beside = f"the closest labelled row ({closest_label})"
        parts = [f"unlike {beside}, {' and '.join(changes[:2])}" if changes else f"the same as {beside}"]
    if n_near > 1:
        parts.append(f"one of {n_near:,} near-identical rows")
    return "; ".join(parts) or "no single value is unusual"


def _unusual(column: ColumnFinding) -> str:
    share = f"{column.share:.1%}" if column.share >= 0.001 else "under 0.1%"
    extent = "" if column.side == "same" else f" are as {column.side}"
    typical = "" if column.typical is None else f", typically {_shown(column.typical)}"
    return f"{column.column} is {_shown(column.value)} ({share} of rows{extent}{typical})"


def _shown(value: Any) -> str:
    if value is None or value != value:
        return "empty"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:,.6g}"
    text = str(value)
    return text if len(text) <= NAMED_CHARACTERS else f"{text[: NAMED_CHARACTERS - 1]}…"
