"""Compare a later table's columns with the fitted ones.

A batch may be small, filtered or from another month, and then differs from the fitted table in many honest ways. So a
column is called broken only where no such choice of rows would explain it, and a doubtful one gets a note.
"""

import dataclasses
from functools import lru_cache

import numpy as np
import polars as pl

from rarefind.encoding.findings import CHANCE, Finding, is_beyond_a_filter
from rarefind.encoding.kinds.parsed import Parsed
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.scaling import Scale
from rarefind.wording import percent

CHECKED_ROWS = 2_000  # a share in this many is right to about 2%


def check_column(column: Column, cells: pl.Series, scales: list[Scale | None]) -> Finding | None:
    """Look at a sample of the cells, and at all of them only if the sample is empty or constant."""
    if isinstance(column, Parsed):  # unparsed cells are reported when they are scored
        column = dataclasses.replace(column, has_strays=True)
    if len(cells) > CHECKED_ROWS:
        finding = _check(column, cells.gather(_checked_rows(len(cells))), scales)
        if finding is None or finding.kind not in ("empty", "constant"):
            return finding
    return _check(column, cells, scales)


def absent_column(column: Column, n_rows: int) -> Finding | None:
    """A field that was optional may be absent from a whole batch."""
    if column.gap_share**n_rows > CHANCE:
        return None
    message = f'the table has no column "{column.name}", so it counts as empty; {_how_filled(column)}'
    return Finding(column.name, "empty", message, is_broken=False)


def _check(column: Column, cells: pl.Series, scales: list[Scale | None]) -> Finding | None:
    readings = column.read(cells)
    if not np.isnan(readings[0].to_numpy()).all():
        return column.check(cells, readings, scales)
    if column.gap_share ** len(cells) > CHANCE:
        return None
    message = f'column "{column.name}" has no value in any row; {_how_filled(column)}'
    is_broken = is_beyond_a_filter(len(cells), share=column.gap_share, n_fitted=column.n_gaps)
    return Finding(column.name, "empty", message, is_broken)


def _how_filled(column: Column) -> str:
    return f"it was filled in {percent(1 - column.gap_share)} of the rows when fitting"


@lru_cache(maxsize=2)
def _checked_rows(n_rows: int) -> pl.Series:
    return pl.Series(np.sort(np.random.default_rng(0).choice(n_rows, CHECKED_ROWS, replace=False)))
