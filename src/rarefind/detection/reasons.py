"""Say which cells made a row an alert, in the table's own columns and units."""

from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.detection.key_words import KeyWords, own_phrases
from rarefind.encoding.display import shown_cells
from rarefind.encoding.encoder import Encoder

MOST_COLUMNS = 3  # so that a reason fits on two lines
LEAST_SHARE = 0.3  # of the first column's credit; a column with less is an aside
JOINT = "; "


class _Phrases(NamedTuple):
    plain: pl.Series
    compared: pl.Series  # with the usual cell, where the column has one
    is_unusual: np.ndarray


def usual_cells(encoder: Encoder, normal_rows: pl.DataFrame) -> dict[str, str]:
    """What the normal rows usually have, in each column whose kind can say."""
    found = {column.name: column.usual(cells) for column, cells in zip(encoder.columns_, normal_rows, strict=True)}
    usual: dict[str, str] = {}
    for python_type, dtype in ((str, pl.String), (float, pl.Float64)):
        names = [name for name, value in found.items() if isinstance(value, python_type)]
        shown = shown_cells(pl.Series([found[name] for name in names], dtype=dtype))
        usual |= {name: text for name, text in zip(names, shown, strict=True) if text is not None}
    return dict(sorted(usual.items()))


def rank_columns(encoder: Encoder, credit: np.ndarray) -> np.ndarray:
    """For each row, the few columns whose features have the most credit, as positions in `columns_`; then -1."""
    position = {column.name: j for j, column in enumerate(encoder.columns_)}
    column_of = np.array([position[feature.column] for feature in encoder.features_])
    order = np.argsort(column_of, kind="stable")
    columns, starts = np.unique(column_of[order], return_index=True)
    totals = np.add.reduceat(credit.take(order, axis=1), starts, axis=1)
    floor = LEAST_SHARE * totals.max(axis=1)
    rows = np.arange(len(credit))
    ranked = []
    for _ in range(MOST_COLUMNS):
        best = totals.argmax(axis=1)
        ranked.append(np.where(totals[rows, best] >= floor, columns[best], -1))
        totals[rows, best] = -1
    return np.column_stack(ranked)


def reasons(
    encoder: Encoder, usual: dict[str, str], frame: pl.DataFrame, ranked: np.ndarray, key_words: KeyWords | None = None
) -> pl.Series:
    """Each row's cells in its ranked columns, as a sentence; null for a row with none.

    The words are joined by the operators of series, since a query wakes polars' threads, which takes
    as long as scoring one row does.
    """
    result = pl.Series([None], dtype=pl.String).new_from_index(0, len(frame))
    rows, ranks = np.nonzero(ranked >= 0)
    if not len(rows):
        return result
    by_column = np.argsort(ranked[rows, ranks], kind="stable")
    rows = rows[by_column]
    ranks = ranks[by_column]
    phrases = _phrases(encoder, usual, frame, rows=rows, columns=ranked[rows, ranks], key_words=key_words)
    flagged, row_of = np.unique(rows, return_inverse=True)
    # Where the cells are all as usual, it is their combination that counts.
    has_unusual = np.bincount(row_of, phrases.is_unusual)[row_of] > 0
    chosen = phrases.compared.zip_with(pl.Series(has_unusual), phrases.plain)
    is_said = phrases.is_unusual | ~has_unusual
    slots = np.full((MOST_COLUMNS, len(flagged)), -1)
    slots[ranks[is_said], row_of[is_said]] = np.flatnonzero(is_said)
    sentences = _joined(chosen, slots)
    return sentences if len(flagged) == len(frame) else result.scatter(flagged, sentences)


def _joined(phrases: pl.Series, slots: np.ndarray) -> pl.Series:
    """A sentence for each column of `slots`, which has the positions of its phrases, or -1 for none."""
    is_filled = slots >= 0
    is_later = is_filled & (is_filled.cumsum(axis=0) > 1)
    forms = phrases.clone().append(pl.Series([JOINT]) + phrases).append(pl.Series([""]))
    positions = np.select([is_later, is_filled], [len(phrases) + slots, slots], len(forms) - 1)
    return reduce(add, (forms[of_rank] for of_rank in positions))


def _phrases(
    encoder: Encoder,
    usual: dict[str, str],
    frame: pl.DataFrame,
    *,
    rows: np.ndarray,
    columns: np.ndarray,
    key_words: KeyWords | None,
) -> _Phrases:
    """For some cells, in order of their columns."""
    positions, starts, counts = np.unique(columns, return_index=True, return_counts=True)
    table = encoder.cells_in_use(frame)
    plain = pl.Series(dtype=pl.String)
    compared = pl.Series(dtype=pl.String)
    is_unusual = np.ones(len(rows), bool)
    for position, start, stop in zip(positions, starts, starts + counts, strict=True):
        column = encoder.columns_[position]
        cells = table[column.name]
        if stop - start < len(cells):
            cells = cells[rows[start:stop]]
        own = own_phrases(column, cells, key_words and key_words.of_rows(rows[start:stop]))
        if own is None or own.has_nulls():
            shown = shown_cells(cells)
            shown = shown.zip_with(shown.is_not_null(), pl.Series(["empty"]))
            stated = pl.Series([f"{column.name} is "]) + shown
            own = stated if own is None else own.fill_null(stated)
        else:
            shown = own
        plain.append(own)
        if column.name in usual:
            is_unusual[start:stop] = (shown.str.to_lowercase() != usual[column.name].lower()).to_numpy()
            own = own + f" (usually {usual[column.name]})"
        compared.append(own)
    return _Phrases(plain, compared, is_unusual)
