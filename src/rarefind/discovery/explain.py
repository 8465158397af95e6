"""What sets a row apart, in the table's own columns and units."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rarefind.discovery.pool import Pool
from rarefind.discovery.terms import Template, TextFinding, text_findings
from rarefind.encoding.display import shown_cells
from rarefind.encoding.kinds.protocol import FINGERPRINT, Feature
from rarefind.encoding.kinds.standing import Standing
from rarefind.encoding.terms import quoted
from rarefind.learning.labels import Label
from rarefind.neighbors.gaps import sq_dist_to_nearest

UNUSUAL_SHARE = 0.02  # a value is named as unusual if at most this share of the rows go as far
NEAR_IDENTICAL = 0.1  # of a typical row's distance from the table's centre
ROUNDING_NOISE = 1e-9  # in typical deviations; values that differ by less are equally high
NAMED_COLUMNS = 3  # so that a reason fits on two lines
NAMED_CHANGES = 2  # each takes two values
NAMED_CHARACTERS = 40
TEMPLATE_CHARACTERS = 70  # from the end, since a line begins with its time and source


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
    """`columns` has every column in use, the most telling first. The two counts include the row itself.

    `texts` has the telling words of each of the row's texts, and the template of a log line.
    """

    row: int
    reason: str
    columns: list[ColumnFinding]
    closest_row: int | None
    closest_label: Label | None
    n_identical: int
    n_near_identical: int
    texts: tuple[TextFinding, ...] = ()

    def __str__(self) -> str:
        return self.reason


def explain(pool: Pool, row: int, labels: Mapping[int, Label]) -> Explanation:
    point = pool.point_of[row]
    sq_dist = sq_dist_to_nearest(pool.robust, pool.robust[[point]])
    closest = None
    closest_label = None
    others = [other for other in labels if other != row]
    if others:
        closest = others[sq_dist[pool.point_of[others]].argmin()]
        closest_label = labels[closest]
    texts = text_findings(pool, row, labels)
    columns = _findings(pool, row, closest, texts)
    n_near = _n_near_identical(pool, point, sq_dist)
    in_words = {text.column: _in_words(text) for text in texts if text.terms}
    phrases = [phrase for column in columns[:NAMED_COLUMNS] if (phrase := _phrase(pool, row, column, in_words))]
    if not phrases and columns[0].column in in_words:
        phrases.append(in_words[columns[0].column])
    if not phrases and closest is not None:
        beside = f"the closest labelled row ({closest_label})"
        changes = " and ".join(islice(_changes(pool, [row, closest], columns), NAMED_CHANGES))
        phrases.append(f"unlike {beside}, {changes}" if changes else f"the same as {beside}")
    if templates := [text.template for text in texts if text.template]:
        phrases.append(_shared_by(templates[0]))
    elif n_near > 1:
        phrases.append(f"one of {n_near:,} near-identical rows")
    reason = "; ".join(phrases) or "no single value is unusual"
    return Explanation(row, reason, columns, closest, closest_label, int(pool.counts[point]), n_near, texts)


def _in_words(text: TextFinding) -> str:
    return f"{text.column} has {quoted([term.text for term in text.terms])}"


def _shared_by(template: Template) -> str:
    if template.n_rows == 1:
        return "the only line with its template"
    if not template.slots:
        return f"one of {template.n_rows:,} equal lines"
    text = " ".join(template.text.split())
    if len(text) > TEMPLATE_CHARACTERS:
        text = "… " + text[-TEMPLATE_CHARACTERS:].split(" ", 1)[-1]
    return f'one of {template.n_rows:,} lines with the template "{text}"'


def _n_near_identical(pool: Pool, point: int, sq_dist: np.ndarray) -> int:
    """Rows with another text or category may lie near in the encoding, and are not alike for that."""
    near = np.flatnonzero(sq_dist <= NEAR_IDENTICAL**2 * pool.typical_sq_radius)
    for j, feature in enumerate(pool.features):
        if feature.part in FINGERPRINT:
            near = near[pool.robust[near, j] == pool.robust[point, j]]
    return int(pool.counts[near].sum())


def _findings(pool: Pool, row: int, closest: int | None, texts: tuple[TextFinding, ...]) -> list[ColumnFinding]:
    """A finding for each column, from its feature that is rarest and furthest from the closest labelled row."""
    point = pool.point_of[row]
    shares, is_high = _shares(pool, point)
    feature_columns = np.array([feature.column for feature in pool.features], object)
    for text in texts:
        shares[feature_columns == text.column] = _share_of_text(pool, point, text)
    interest = -np.log(shares)
    cells = pool.frame.row(row, named=True)
    closest_cells = {}
    if closest is not None:
        interest += np.abs(pool.robust[point] - pool.robust[pool.point_of[closest]])
        closest_cells = pool.frame.row(closest, named=True)
    findings: dict[str, ColumnFinding] = {}
    for j in np.argsort(-interest, kind="stable"):
        feature = pool.features[j]
        name = feature.column
        if name in findings:
            continue
        side = "same"
        typical = None
        if feature.part.is_amount and not pool.is_indicator[j] and cells[name] is not None:
            side = "high" if is_high[j] else "low"
            typical = feature.center if isinstance(cells[name], Number) else None
        findings[name] = ColumnFinding(name, cells[name], float(shares[j]), side, typical, closest_cells.get(name))
    return list(findings.values())


def _share_of_text(pool: Pool, point: int, text: TextFinding) -> float:
    """The share of rows with the same template, or else with the same words."""
    if text.template:
        return text.template.n_rows / pool.n_rows
    texts = pool.texts(pool.column(text.column))
    return texts.counts[texts.text_of[point]] / pool.n_rows


def _shares(pool: Pool, point: int) -> tuple[np.ndarray, np.ndarray]:
    """For each feature, the share of rows that go as far as this point, and whether that is upwards."""
    _, weights = pool.sample
    others = pool.encoded_sample
    [own] = pool.encoded(np.array([point]))

    def share_of(is_like: np.ndarray) -> np.ndarray:
        return np.maximum(weights @ is_like, pool.counts[point]) / pool.n_rows  # a sample can miss the row itself

    as_high = share_of(others >= own - ROUNDING_NOISE)
    as_low = share_of(others <= own + ROUNDING_NOISE)
    # A category's other indicators are 0, as in most rows, so the smallest share is that of its own value.
    shares = np.minimum(as_high, as_low)
    for group in _groups(pool.features):
        part = pool.features[group[0]].part
        if part in FINGERPRINT:  # none is more extreme than another
            shares[group] = 1
        elif part.radius:  # a point has no high or low, only few or many rows near it
            shares[group] = share_of(np.square(others[:, group] - own[group]).sum(axis=1) <= part.radius**2)
        else:  # among many entries one is always extreme: Bonferroni's correction
            shares[group] = np.minimum(shares[group] * len(group), 0.5)
    return shares, as_high < as_low


def _groups(features: list[Feature]) -> list[list[int]]:
    """The features that only mean something together."""
    groups = defaultdict(list)
    for j, feature in enumerate(features):
        if feature.part.name is not None:
            groups[feature.column, feature.part.kind].append(j)
    return list(groups.values())


def _phrase(pool: Pool, row: int, column: ColumnFinding, in_words: dict[str, str]) -> str | None:
    """The column kind's own words for the cell; or else, if it is unusual, its telling words or the cell itself."""
    kind = pool.column(column.column)
    own = kind.phrases(pool.frame[column.column].slice(row, 1))
    if isinstance(kind, Standing) and own is not None:
        return None if column.share > UNUSUAL_SHARE else f"{own.item()} ({_rarity(column)})"
    if own is not None:
        return own.item()
    if column.share > UNUSUAL_SHARE:
        return None
    return in_words.get(column.column) or _unusual(pool, row, column)


def _unusual(pool: Pool, row: int, column: ColumnFinding) -> str:
    [value] = _shown(pool.frame[column.column].slice(row, 1))
    rarity = _rarity(column)
    if column.side != "same":
        rarity += f" are as {column.side}"
    if column.typical is not None:
        rarity += f", typically {_shown(pl.Series([column.typical]))[0]}"
    return f"{column.column} is {value} ({rarity})"


def _rarity(column: ColumnFinding) -> str:
    return f"{column.share:.1%} of rows" if column.share >= 0.001 else "under 0.1% of rows"


def _changes(pool: Pool, rows: list[int], columns: list[ColumnFinding]) -> Iterator[str]:
    """A phrase for each column in which the two rows visibly differ."""
    for column in columns:
        cells = pool.frame[column.column][rows]
        key = pool.column(column.column).key(cells)
        if key is not None and key.n_unique() == 1:  # they differ in parameters at most
            continue
        if column.value != column.closest_value:
            value, other = _shown(cells)
            if value != other:
                yield f"{column.column} is {value}, not {other}"


def _shown(cells: pl.Series) -> list[str]:
    return ["empty" if cell is None else cell for cell in shown_cells(cells, NAMED_CHARACTERS).to_list()]
