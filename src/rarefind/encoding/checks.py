"""Compare a later table's columns with the fitted ones.

A batch may be small, filtered or from another month, and then differs from the fitted table in many honest ways. So a
column is called broken only where no such choice of rows would explain it, and a doubtful one gets a note.
"""

import dataclasses
from functools import lru_cache
from itertools import islice

import numpy as np
import polars as pl

from rarefind.encoding.findings import CHANCE, Finding, is_beyond_a_filter
from rarefind.encoding.kinds.number import AMOUNT
from rarefind.encoding.kinds.parsed import Parsed
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.readings import ColumnReader
from rarefind.encoding.scaling import Scale
from rarefind.frames.convert import array_names, series_of
from rarefind.frames.text import as_text, folded
from rarefind.wording import percent, shortened

CHECKED_ROWS = 2_000  # a share in this many is right to about 2%
GLANCED_ROWS = 8  # if most of these are known values, the batch is hardly 95% new
SCREENED_ROWS = 256  # enough for quartiles
QUOTED_CHARACTERS = 40  # of a cell, in a message
USUAL_QUARTILE_RANGE = (0.5, 6)  # in typical deviations; it is about 2, and a change of units moves it eightfold


def check_table(table: pl.DataFrame | np.ndarray, reader: ColumnReader, scales: list[Scale | None]) -> list[Finding]:
    """One finding at most for each column in use. `scales` has one for each part of each."""
    names = table.columns if isinstance(table, pl.DataFrame) else array_names(table.shape[1])
    remaining = iter(scales)
    own_scales = [list(islice(remaining, len(column.parts()))) for column in reader.used]
    columns = list(zip(reader.used, reader.positions(names), own_scales, strict=True))
    amounts = {
        position: own[0]
        for column, position, own in columns
        if position is not None and own[0] is not None and column.parts() == [AMOUNT]
    }
    usual = _plainly_usual(table, amounts)
    findings = []
    for column, position, own in columns:
        if position is None:
            findings.append(_absent_column(column, len(table)))
        elif position not in usual:
            findings.append(_check_column(column, series_of(column.name, table[:, position]), own))
    return [finding for finding in findings if finding]


def _plainly_usual(table: pl.DataFrame | np.ndarray, amounts: dict[int, Scale]) -> set[int]:
    """The columns of numbers that need no closer look. Taking them together spares most of a check's time."""
    positions = list(amounts)
    if isinstance(table, pl.DataFrame):
        dtypes = table.dtypes
        positions = [j for j in positions if dtypes[j].is_numeric() or dtypes[j] == pl.Boolean]
    if not positions:
        return set()
    sample = table[:: len(table) // SCREENED_ROWS + 1][:, positions]
    values = np.sort(np.asarray(sample, np.float64), axis=0)  # gaps go last
    last = np.maximum(np.count_nonzero(values == values, axis=0) - 1, 0)
    least, lower, upper, most = values[np.outer([0, 1, 3, 4], last) // 4, np.arange(len(positions))]
    center, scale, low, high, two_valued = np.array([amounts[j][:5] for j in positions]).T
    narrowest, widest = USUAL_QUARTILE_RANGE
    with np.errstate(all="ignore"):
        spread = (upper - lower) / scale
        is_spread_usual = (narrowest < spread) & (spread < widest)
        is_tied_as_usual = (lower == center) & (upper == center) & (most - least > narrowest * scale)
    is_in_range = (low <= lower) & (upper <= high)
    is_usual = (least < most) & is_in_range & (is_spread_usual | is_tied_as_usual | (two_valued > 0))
    return set(np.array(positions)[is_usual].tolist())


def _check_column(column: Column, cells: pl.Series, scales: list[Scale | None]) -> Finding | None:
    """Look at a sample of the cells, and at all of them only if the sample is empty or constant."""
    if column.needs_no_check(cells.gather_every(len(cells) // GLANCED_ROWS + 1).to_list()):
        return None
    if isinstance(column, Parsed):  # unparsed cells are reported when they are scored
        column = dataclasses.replace(column, has_strays=True)
    if len(cells) > CHECKED_ROWS:
        finding = _check(column, cells.gather(_checked_rows(len(cells))), scales)
        if finding is None or finding.kind not in ("empty", "constant"):
            return finding
    return _check(column, cells, scales)


def _absent_column(column: Column, n_rows: int) -> Finding | None:
    """A field that was optional may be absent from a whole batch."""
    if column.gap_share**n_rows > CHANCE:
        return None
    message = f'the table has no column "{column.name}", so it counts as empty; {_how_filled(column)}'
    return Finding(column.name, "absent", message, is_broken=False)


def _check(column: Column, cells: pl.Series, scales: list[Scale | None]) -> Finding | None:
    readings = column.read(cells)
    if not np.isnan(readings[0].to_numpy()).all():
        return column.check(cells, readings, scales)
    if column.gap_share ** len(cells) > CHANCE:
        return None
    problem = "has no value in any row"
    written = as_text(cells).filter(folded(as_text(cells)).is_not_null())
    if len(written):
        problem = f'has no readable value in any row, only cells such as "{shortened(written[0], QUOTED_CHARACTERS)}"'
    message = f'column "{column.name}" {problem}; {_how_filled(column)}'
    is_broken = is_beyond_a_filter(len(cells), share=column.gap_share, n_fitted=column.n_gaps)
    return Finding(column.name, "empty", message, is_broken)


def _how_filled(column: Column) -> str:
    return f"it was filled in {percent(1 - column.gap_share)} of the rows when fitting"


@lru_cache(maxsize=2)
def _checked_rows(n_rows: int) -> pl.Series:
    return pl.Series(np.sort(np.random.default_rng(0).choice(n_rows, CHECKED_ROWS, replace=False)))
