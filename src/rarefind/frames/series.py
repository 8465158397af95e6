"""Turn whatever holds a column into a polars series, with the values and the type that its CSV would give.

polars' own conversion of pandas needs pyarrow, fails on mixed objects, and puts times with an offset on UTC's clock.
"""

import datetime as dt
import json
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from rarefind.compute.process import require_polars
from rarefind.errors import InputError
from rarefind.frames.gaps import without_nan
from rarefind.frames.numbers import EXACT_INTEGERS
from rarefind.frames.text import as_text
from rarefind.frames.zones import join_zone, on_clock

# For each frequency of a pandas period, its length and how pandas writes it. Periods are counted from 1970.
_PERIODS = {
    "Y-DEC": ("y", "%Y"),
    "A-DEC": ("y", "%Y"),
    "Q-DEC": ("q", "%YQ%q"),
    "M": ("mo", "%Y-%m"),
    "D": ("d", "%Y-%m-%d"),
    "h": ("h", "%Y-%m-%d %H:%M"),
    "H": ("h", "%Y-%m-%d %H:%M"),
    "min": ("m", "%Y-%m-%d %H:%M"),
    "T": ("m", "%Y-%m-%d %H:%M"),
    "s": ("s", "%Y-%m-%d %H:%M:%S"),
    "S": ("s", "%Y-%m-%d %H:%M:%S"),
}


def series_of(name: str, values: Any) -> pl.Series:
    """A column from an array or from Python objects. Objects of mixed types become text, and masked cells gaps."""
    require_polars()
    if isinstance(values, pl.Series):
        return values.alias(name)
    if isinstance(values, np.ma.MaskedArray):
        return _from_masked(name, values)
    if isinstance(values, np.ndarray):
        return _from_numpy(name, values)
    if hasattr(values, "isna"):
        return _from_pandas(name, values)
    if hasattr(values, "to_pylist"):
        return _from_arrow(name, values)
    return _from_objects(name, values)


def without_extension(column: pl.Series) -> pl.Series:
    """A column of an Arrow extension type as what it stores. pandas' periods become the text that pandas writes."""
    dtype: Any = column.dtype
    stored = column.ext.storage()
    if dtype.ext_name() != "pandas.period":
        return stored
    with suppress(ValueError, LookupError, TypeError):  # under any other frequency, the count names the period
        length, layout = _PERIODS[json.loads(dtype.ext_metadata())["freq"]]
        starts = pl.lit(dt.datetime(1970, 1, 1)).dt.offset_by(pl.lit(stored).cast(pl.String) + length)
        return pl.select(starts.dt.to_string(layout).alias(column.name)).to_series()
    return stored


def text_of_bytes(values: np.ndarray) -> pl.Series:
    """An array of padded bytes as text. ASCII, which is nearly all of it, takes no Python step for each cell."""
    letters = np.ascontiguousarray(values).view(np.uint8).reshape(len(values), values.itemsize)
    if not letters.size or letters.max() > 127:
        return pl.Series(np.char.decode(values, errors="replace"), dtype=pl.String)
    return pl.Series(letters).cast(pl.List(pl.UInt8)).cast(pl.Binary).cast(pl.String).str.strip_chars_end("\0")


def _from_masked(name: str, values: np.ma.MaskedArray) -> pl.Series:
    if values.ndim != 1 or values.dtype.kind not in "biufmM":
        return _from_objects(name, values.tolist())
    masked = np.flatnonzero(np.ma.getmaskarray(values))
    underneath = np.array(np.ma.getdata(values))
    return _whole_if_gaps(_from_numpy(name, underneath).scatter(masked, None))


def _from_numpy(name: str, values: np.ndarray) -> pl.Series:
    kind = values.dtype.kind
    if kind == "c":
        raise InputError(f'Complex data not supported: split column "{name}" into real and imaginary parts')
    if kind not in "biufmM":
        return _from_objects(name, values.tolist())
    if kind == "f" and values.dtype.itemsize not in (4, 8):
        values = values.astype(np.float64)
    elif kind in "mM":
        values = values.astype(f"{kind}8[us]")
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    if kind == "f" and values.ndim == 1 and np.isnan(values).any():
        return _whole_if_gaps(pl.Series(name, values, nan_to_null=True))
    return pl.Series(name, values)


def _whole_if_gaps(column: pl.Series) -> pl.Series:
    """Whole numbers as integers where they have gaps, since NumPy and pandas hold those only as floats."""
    if not column.dtype.is_float() or not 0 < column.null_count() < len(column):
        return column
    for part in (column.head(100), column):  # the first few rule out nearly every measurement
        if not ((part == part.floor()) & (part.abs() < EXACT_INTEGERS)).all():
            return column
    return column.cast(pl.Int64)


def _from_objects(name: str, values: Any) -> pl.Series:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f'column "{name}" is a single value; give a list with a value for each row')
    cells = values if isinstance(values, list | tuple) else list(values)
    if (plain := _from_plain_objects(name, cells)) is not None:
        return plain
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in cells]
    types = set(map(type, cells))
    gap_types = _gap_types()
    if (types & gap_types) - {type(None)}:
        cells = [None if type(cell) in gap_types else cell for cell in cells]
    types -= gap_types
    with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):  # polars has no one type for them
        if float in types and types <= {bool, int, float}:
            return _whole_if_gaps(pl.Series(name, cells, dtype=pl.Float64))
        if types and all(issubclass(kind, list | tuple | np.ndarray) for kind in types):
            return pl.Series(name, list(map(_as_list, cells)), strict=False)
        if types and all(issubclass(kind, dt.datetime) for kind in types):
            return _from_datetimes(name, cells)
        if len(types) <= 1 and (series := pl.Series(name, cells)).dtype != pl.Object:
            return series
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _from_plain_objects(name: str, cells: list | tuple) -> pl.Series | None:
    """A shortcut for cells that are all text, all floats or all integers, which takes no Python step for each."""
    types = set(map(type, cells)) - {type(None)}
    if types == {str}:
        return pl.Series(name, cells, dtype=pl.String)
    if types == {float}:
        return _whole_if_gaps(without_nan(pl.Series(name, cells, dtype=pl.Float64)))
    if types == {int}:
        with suppress(TypeError, OverflowError):  # past 64 bits
            return pl.Series(name, cells, dtype=pl.Int64)
    return None


def _gap_types() -> set[type]:
    types = {type(None), type(np.ma.masked)}
    if pandas := sys.modules.get("pandas"):
        types |= {type(pandas.NA), type(pandas.NaT)}
    return types


def _as_list(cell: Any) -> list | None:
    return None if cell is None else np.asanyarray(cell).tolist()


def _from_datetimes(name: str, cells: list) -> pl.Series:
    if not any(cell and cell.tzinfo for cell in cells):
        return pl.Series(name, cells, dtype=pl.Datetime("us"))
    clock = pl.Series(name, [cell and cell.replace(tzinfo=None) for cell in cells], dtype=pl.Datetime("us"))
    offsets = pl.Series([cell and cell.utcoffset() for cell in cells], dtype=pl.Duration("us")).dt.total_seconds()
    return _in_own_zone(clock, offsets, next(cell.tzinfo for cell in cells if cell and cell.tzinfo))


def _in_own_zone(clock: pl.Series, offsets: pl.Series, zone: dt.tzinfo) -> pl.Series:
    """The times in the zone that they came with, if it has a name that polars knows, or else in any that fits."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # zoneinfo's, and pytz's
    with suppress(pl.exceptions.PolarsError):
        return join_zone(clock, offsets, name)
    return join_zone(clock, offsets)


def _from_pandas(name: str, column: Any) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(name, column.to_numpy())
    array = getattr(column, "array", column)  # of a Series or an Index
    if getattr(dtype, "storage", None) == "pyarrow":
        return _from_arrow(name, array.__arrow_array__())
    if getattr(dtype, "tz", None) is not None:
        clock = _from_numpy(name, array.tz_localize(None).to_numpy())
        in_utc = _from_numpy(name, array.tz_convert(None).to_numpy())
        return _in_own_zone(clock, (clock - in_utc).dt.total_seconds(), dtype.tz)
    if dtype.name == "category":
        codes = pl.Series(array.codes)
        categories = as_text(_from_pandas(name, dtype.categories))
        return categories.gather(codes.set(codes < 0, None)).cast(pl.Categorical)
    return _from_objects(name, column.to_numpy(dtype=object, na_value=None).tolist())


def _from_arrow(name: str, array: Any) -> pl.Series:
    zone = getattr(array.type, "tz", None) or ""
    if not zone.startswith(("+", "-")):
        return pl.Series(name, array)
    instants = pl.Series(name, array.cast(sys.modules["pyarrow"].timestamp(array.type.unit, "UTC")))
    clock = on_clock(instants.dt.cast_time_unit("us"), zone)
    return join_zone(clock, (clock.dt.epoch("ms") - instants.dt.epoch("ms")) // 1_000)
