"""Fit each column on its own: its role, its scales and where its gaps are."""

import hashlib
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.encoding.columns import PERIODS, Column
from rarefind.encoding.roles import guess_column
from rarefind.encoding.scaling import Scale, fit_scale
from rarefind.frames.convert import series_of

# Differences below these are chance, however alike the rows are: a factor of two in a count, a twentieth of a text.
LEAST_SCALES = {"frequency": 1.0, "word frequency": 1.0, "length": 0.25, "digits": 0.05, "symbols": 0.05}


class Fit(NamedTuple):
    column: Column
    scales: list[Scale | None]  # one for each reading
    gaps: bytes  # a digest of where the gaps are; empty if there are none


def fit_columns(
    table: pl.DataFrame | np.ndarray, names: list[str], roles: dict[str, str], counters: bool, start: int, stop: int
) -> list[Fit]:
    fits = []
    for j in range(start, stop):
        name, role = names[j], roles.get(names[j])
        if role in ("id", "ignored"):
            fits.append(Fit(Column(name, role, "set as the id" if role == "id" else "set as ignored"), [], b""))
            continue
        series = table.to_series(j) if isinstance(table, pl.DataFrame) else series_of(name, table[:, j])
        fits.append(_fit_column(*guess_column(series, categorical=role == "category", counters=counters)))
    return fits


def _fit_column(column: Column, series: pl.Series) -> Fit:
    scales: list[Scale | None] = []
    gaps = b""
    for (kind, measure), part in zip(column.parts(), column.read(series), strict=True):
        values = part.to_numpy()
        if values.dtype.kind == "f" and (is_gap := np.isnan(values)).any():
            values = values[~is_gap]
            if not scales and len(values):
                gaps = hashlib.sha256(np.packbits(is_gap).data).digest()
        scale = None if kind == "code" else fit_scale(values)
        if scale and kind in PERIODS:
            scale = scale._replace(center=0.0, scale=1.0, two_valued=False)  # a circle stays round
        elif scale and kind in ("frequency", "text"):
            scale = scale._replace(scale=max(abs(scale.scale), LEAST_SCALES[measure or kind]), two_valued=False)
        scales.append(scale)
    if scales and not (any(scales) or gaps or column.parts()[0][0] == "code"):
        return Fit(Column(column.name, "constant", "the same in every row"), [], b"")
    return Fit(column, scales, gaps)


def nothing_usable(columns: list[Column], n_rows: int) -> str:
    if n_rows == 1:
        return "the table has only 1 sample (one row); at least two different rows are needed"
    if all(column.role == "constant" for column in columns):
        return "all rows of the table are equal; at least two different rows are needed"
    reasons = "; ".join(f'"{column.name}": {column.reason}' for column in columns[:8])
    return f"no column is usable ({reasons}); add a column that varies, or set one as categorical"
