"""Say which cells made a row an alert, in the table's own columns and units."""

import numpy as np
import polars as pl

from rarefind.detection.key_words import KeyWords, own_phrases
from rarefind.encoding.display import shown_cells
from rarefind.encoding.encoder import Encoder

MOST_COLUMNS = 3  # so that a reason fits on two lines
LEAST_SHARE = 0.3  # of the first column's credit; a column with less is an aside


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
    """Each row's cells in its ranked columns, as a sentence; null for a row with none."""
    result = pl.Series(dtype=pl.String).extend_constant(None, len(frame))
    rows, ranks = np.nonzero(ranked >= 0)
    if not len(rows):
        return result
    by_column = np.argsort(ranked[rows, ranks], kind="stable")
    rows = rows[by_column]
    ranks = ranks[by_column]
    phrases = _phrases(encoder, usual, frame, rows=rows, columns=ranked[rows, ranks], key_words=key_words)
    # A row's phrases lie at `slots`; a rank that it lacks points past the end, at a null.
    flagged, row_of = np.unique(rows, return_inverse=True)
    slots = np.full((MOST_COLUMNS, len(flagged)), len(rows))
    slots[ranks, row_of] = np.arange(len(rows))
    padded = pl.concat([phrases, phrases.clear(1)])
    telling = [padded["telling"].gather(slot) for slot in slots]
    joined = pl.concat_str(telling, separator="; ", ignore_nulls=True).replace("", None)
    # Where the cells are all as usual, it is their combination that counts.
    plain = pl.concat_str([padded["plain"].gather(slot) for slot in slots], separator="; ", ignore_nulls=True)
    return result.scatter(flagged, pl.select(pl.coalesce(joined, plain)).to_series())


def _phrases(
    encoder: Encoder,
    usual: dict[str, str],
    frame: pl.DataFrame,
    *,
    rows: np.ndarray,
    columns: np.ndarray,
    key_words: KeyWords | None,
) -> pl.DataFrame:
    """For some cells, in order of their columns: a `plain` phrase, and a `telling` one unless the cell is as usual."""
    positions, starts, which = np.unique(columns, return_index=True, return_inverse=True)
    kinds = [encoder.columns_[position] for position in positions]
    names = [kind.name for kind in kinds]
    table = encoder.cells_in_use(frame)
    shown = []
    own = []
    for kind, own_rows in zip(kinds, np.split(rows, starts[1:]), strict=True):
        own_cells = table[kind.name].gather(own_rows)
        own.append(own_phrases(kind, own_cells, key_words and key_words.of_rows(own_rows)))
        shown.append(shown_cells(own_cells) if own[-1].has_nulls() else own[-1])
    columns_used = pl.DataFrame(
        {"name": names, "usual": pl.Series([usual.get(name) for name in names], dtype=pl.String)}
    )
    cells = columns_used[which].with_columns(cell=pl.concat(shown).fill_null("empty"), own=pl.concat(own))
    plain = pl.coalesce("own", pl.format("{} is {}", "name", "cell"))
    is_unusual = pl.col("cell").str.to_lowercase().ne_missing(pl.col("usual").str.to_lowercase())
    compared = pl.concat_str(plain, pl.format(" (usually {})", "usual"), ignore_nulls=True)
    return cells.select(plain=plain, telling=pl.when(is_unusual).then(compared))
