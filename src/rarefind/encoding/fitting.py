"""Fit each column on its own: its kind, its scales and where its gaps are."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.compute.blocks import map_blocks
from rarefind.encoding.candidates import Candidate
from rarefind.encoding.kinds import KINDS
from rarefind.encoding.kinds.category import Category
from rarefind.encoding.kinds.counter import Counter
from rarefind.encoding.kinds.identifier import Identifier
from rarefind.encoding.kinds.presence import Presence
from rarefind.encoding.kinds.protocol import Column, Part
from rarefind.encoding.readings import THREADED_ROWS, as_numbers
from rarefind.encoding.scaling import Scale, fit_scale
from rarefind.errors import InputError, option
from rarefind.frames.convert import series_of
from rarefind.frames.name_patterns import CODE_NAME

NAMED_COLUMNS = 8  # in a message

Cells = pl.DataFrame | np.ndarray


class ColumnFit(NamedTuple):
    column: Column
    scales: list[Scale | None]  # one for each reading; None for a code or a constant
    gaps: bytes  # a digest of where the gaps are; empty if there are none


class _Job(NamedTuple):
    table: Cells
    names: list[str]
    roles: dict[str, str]
    unbroken: pl.DataFrame | None
    may_be_code: bool
    settled: dict[str, Column]


def fit_columns(
    table: Cells,
    names: list[str],
    roles: dict[str, str],
    unbroken: pl.DataFrame | None = None,
    settled: Iterable[Column] = (),
) -> list[ColumnFit]:
    """Fit every column. `roles` has those that the user set: id, ignored or category. `settled` need no guess."""
    by_name = {column.name: column for column in settled}
    block_size = 1 if len(table) > THREADED_ROWS else len(names)
    for may_be_code in (True, False):  # evenly spaced numbers are the data if there is nothing else
        job = _Job(table, names, roles, unbroken, may_be_code, by_name)
        blocks = map_blocks(_fit_block, job, n_items=len(names), block_size=block_size, local=True)
        fits = [fit for _, block in blocks for fit in block]
        if any(fit.scales and (fit.column.role != "presence" or not may_be_code) for fit in fits):
            return fits
    raise InputError(_nothing_usable([fit.column for fit in fits], len(table)))


def _fit_block(job: _Job, start: int, stop: int) -> list[ColumnFit]:
    return [_fit_column(job, position) for position in range(start, stop)]


def _fit_column(job: _Job, position: int) -> ColumnFit:
    name = job.names[position]
    role = job.roles.get(name)
    if name in job.settled:
        return _fit_scales(replace(job.settled[name]), job.table[name])  # type: ignore[arg-type]  # an array has none
    if role == "id":
        return _left_out(Identifier(name, role, "set as the id"))
    if role == "ignored":
        return _left_out(Column(name, role, "set as ignored"))
    table = job.table
    cells = table.to_series(position) if isinstance(table, pl.DataFrame) else series_of(name, table[:, position])
    if cells.null_count() == len(cells):
        return _left_out(Column(name, "constant", "it is empty"))
    if role == "category":
        return _fit_scales(Category.of(Candidate(cells, cells), "set as categorical"), cells)
    candidate = Candidate.of(cells, may_be_code=job.may_be_code)
    column = _recognized(candidate)
    if column.role == "number" and job.may_be_code and job.unbroken is not None:
        column = Counter.recognize(Candidate.of(job.unbroken[name])) or column
    if isinstance(column, Identifier | Counter):
        column = Presence.instead_of(column, candidate.written)
    return _fit_scales(column, candidate.values if column.is_parsed else candidate.written)


def _recognized(candidate: Candidate) -> Column:
    guesses = (kind.recognize(candidate) for kind in KINDS)
    return next(guess for guess in guesses if guess is not None)


def _left_out(column: Column) -> ColumnFit:
    return ColumnFit(column, [], b"")


def _fit_scales(column: Column, cells: pl.Series) -> ColumnFit:
    parts = column.parts()
    if not parts:
        return _left_out(column)
    if all(part.fixed_scale for part in parts) and (key := column.key(cells)) is not None:
        return _fit_by_key(column, key)
    scales: list[Scale | None] = []
    gaps = b""
    for part, reading in zip(parts, column.read(cells), strict=True):
        values = as_numbers(reading).to_numpy()
        if values.dtype.kind == "f" and (is_gap := np.isnan(values)).any():
            values = values[~is_gap]
            if not scales and len(values):
                gaps = _note_gaps(column, is_gap)
        scales.append(_scale_of(part, values))
    if not (any(scales) or gaps or any(part.levels for part in parts)):
        return _left_out(Column(column.name, "constant", "the same in every row", is_added=column.is_added))
    return ColumnFit(column, scales, gaps)


def _fit_by_key(column: Column, key: pl.Series) -> ColumnFit:
    """Wide readings whose scales are fixed need not be read. A part that is 0 in every row now may not be later."""
    if not key.ne_missing(key[0]).any():
        return _left_out(Column(column.name, "constant", "the same in every row"))
    gaps = _note_gaps(column, key.is_null().to_numpy()) if key.has_nulls() else b""
    return ColumnFit(column, fixed_scales(column), gaps)


def fixed_scales(column: Column) -> list[Scale | None]:
    """For a block whose readings lie between -1 and 1."""
    return [Scale(0.0, part.fixed_scale, low=-1.0, high=1.0, two_valued=False) for part in column.parts()]


def _note_gaps(column: Column, is_gap: np.ndarray) -> bytes:
    column.gap_share = float(is_gap.mean())
    column.n_gaps = int(is_gap.sum())
    return hashlib.sha256(np.packbits(is_gap).data).digest()


def _scale_of(part: Part, values: np.ndarray) -> Scale | None:
    scale = None if part.levels else fit_scale(values)
    if scale is None:
        return None
    if part.fixed_scale:
        return scale._replace(center=0.0, scale=part.fixed_scale, two_valued=False)
    if part.least_scale:
        return scale._replace(scale=max(abs(scale.scale), part.least_scale), two_valued=False)
    return scale


def guess_id(columns: list[Column], roles: dict[str, str]) -> str | None:
    """The id that the user set; else `uid`, as in Zeek's logs; else the first named like an id; else the first."""
    names = [name for name, role in roles.items() if role == "id"]
    names = names[:1] or [column.name for column in columns if column.names_rows]
    return min(names, key=lambda name: (name.lower() != "uid", not CODE_NAME.search(name)), default=None)


def _nothing_usable(columns: list[Column], n_rows: int) -> str:
    if n_rows == 1:
        return "the table has only 1 sample (one row); at least two different rows are needed"
    reasons = "; ".join(f'"{column.name}": {column.reason}' for column in columns[:NAMED_COLUMNS])
    if all(column.role == "constant" for column in columns):
        return f"all rows of the table count as equal ({reasons}); at least two different rows are needed"
    return f"no column is usable ({reasons}); add a column that varies, or name one with {option('categorical')}"
