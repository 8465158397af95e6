"""Say which cells made a row an alert, in the table's own columns and units."""

import numpy as np
import polars as pl

from rarefind.encoding.encoder import Encoder
from rarefind.frames.convert import find_columns
from rarefind.frames.text import as_text

MOST_COLUMNS = 3
LEAST_SHARE = 0.3  # of the first column's credit
LONGEST_CELL = 60


def usual_cells(encoder: Encoder, normal_rows: pl.DataFrame) -> dict[str, str]:
    """The median of each column of numbers, and the most frequent value of each category."""
    usual, numbers = {}, []
    for column, cells in zip(encoder.columns_, normal_rows, strict=True):
        if column.role == "number" and cells.dtype.is_numeric():
            numbers.append(cells)
        elif column.role in ("category", "boolean"):
            ((value, count),) = as_text(cells).alias("value").value_counts(sort=True)[:1].rows()
            if value is not None and count > len(cells) / 2:
                usual[column.name] = value.strip()[:LONGEST_CELL]
    if numbers:
        values = np.sort(pl.DataFrame(numbers).cast(pl.Float64).to_numpy(), axis=0)  # gaps go last
        medians = values[np.count_nonzero(values == values, axis=0) // 2, np.arange(len(numbers))]
        shown = zip(numbers, _shown(pl.Series(medians)), strict=True)
        usual |= {cells.name: median for cells, median in shown if median is not None}
    return usual


def _shown(cells: pl.Series) -> pl.Series:
    """Cells as text. A fraction gets six digits, and a large number all those before its point."""
    if cells.dtype == pl.Datetime:
        return as_text(cells).str.strip_suffix(" 00:00:00")
    if not cells.dtype.is_float():
        return as_text(cells)
    values = cells.to_numpy().astype(np.float64)
    with np.errstate(all="ignore"):
        factors = 10 ** np.clip(5 - np.floor(np.log10(np.abs(values))), 0, 300)
        return as_text(pl.Series(np.round(values * factors) / factors))


def rank_columns(encoder: Encoder, credit: np.ndarray) -> np.ndarray:
    """For each row, the few columns whose features have the most credit, as positions in `columns_`; then -1."""
    position = {column.name: j for j, column in enumerate(encoder.columns_)}
    column_of = np.array([position[feature.column] for feature in encoder.features_])
    order = np.argsort(column_of, kind="stable")
    columns, starts = np.unique(column_of[order], return_index=True)
    totals = np.add.reduceat(credit.take(order, axis=1), starts, axis=1)
    floor, rows, ranked = LEAST_SHARE * totals.max(axis=1), np.arange(len(credit)), []
    for _ in range(MOST_COLUMNS):
        best = totals.argmax(axis=1)
        ranked.append(np.where(totals[rows, best] >= floor, columns[best], -1))
        totals[rows, best] = -1
    return np.column_stack(ranked)


def reasons(encoder: Encoder, usual: dict[str, str], frame: pl.DataFrame, ranked: np.ndarray) -> pl.Series:
    """Each row's cells in its ranked columns, as a sentence; null for a row with none."""
    rows, ranks = np.nonzero(ranked >= 0)
    result = pl.Series(dtype=pl.String).extend_constant(None, len(frame))
    if not len(rows):
        return result
    order = np.argsort(ranked[rows, ranks], kind="stable")
    columns, starts, counts = np.unique(ranked[rows, ranks][order], return_index=True, return_counts=True)
    names = [encoder.columns_[column].name for column in columns]
    found = zip(find_columns(names, frame.columns), np.split(rows[order], starts[1:]), strict=True)
    cells = pl.concat([_shown(frame.get_column(name).gather(own)) for name, own in found])
    which = np.repeat(np.arange(len(names)), counts)
    before = pl.Series([f"{name} is " for name in names]).gather(which)
    after = pl.Series([f" (usually {usual[name]})" if name in usual else "" for name in names]).gather(which)
    # A row's phrases lie at `slots`; a rank that it lacks points past the end, at a null.
    flagged, row_of = np.unique(rows, return_inverse=True)
    slots = np.full((MOST_COLUMNS, len(flagged)), len(rows))
    slots[ranks[order], row_of[order]] = np.arange(len(rows))
    phrases = pl.select(
        pl.concat_str(before, pl.lit(cells).str.strip_chars().fill_null("empty").str.slice(0, LONGEST_CELL), after)
    )
    padded = phrases.to_series().append(result[:1])
    joined = pl.select(pl.concat_str([padded.gather(slot) for slot in slots], separator="; ", ignore_nulls=True))
    return result.scatter(flagged, joined.to_series())
