"""Turn whatever holds a table into a polars frame."""

import difflib
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from rarefind.errors import InputError
from rarefind.limits import check_width


def as_frame(data: Any) -> pl.DataFrame:
    """A polars frame from NumPy, lists, dicts, pandas, polars or Arrow.

    Columns without names become x0, x1 and so on. A pandas index is left out: rows are positions.
    """
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        frame = data
    elif is_pandas(data):
        check_width(data.shape[1])
        types = set(data.dtypes.tolist())
        if len(types) == 1 and isinstance(dtype := types.pop(), np.dtype) and dtype.kind in "biuf":
            frame = pl.DataFrame(list(map(series_of, pandas_names(data), data.to_numpy().T)))  # no Series are made
        else:
            frame = pl.DataFrame(list(map(_from_pandas, pandas_names(data), (column for _, column in data.items()))))
    elif isinstance(data, Mapping) and not hasattr(data, "toarray"):  # one sparse format is a dict
        columns = list(map(series_of, unique_names(data), data.values()))
        if len({len(column) for column in columns}) > 1:
            raise InputError("the columns differ in length; give each one a value for every row")
        frame = pl.DataFrame(columns)
    elif isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return as_frame({name: [row.get(name) for row in data] for name in names})
    elif hasattr(data, "__arrow_c_stream__") and getattr(data, "ndim", 2) == 2 and not isinstance(data, pl.Series):
        frame = pl.DataFrame(data)
    elif isinstance(data, np.ndarray) and data.dtype.names:
        return as_frame({name: data[name] for name in data.dtype.names})
    else:
        array = as_array(data)
        frame = pl.DataFrame(list(map(series_of, array_names(array.shape[1]), array.T)))
    check_width(frame.width)
    return _flattened(frame)


def as_array(data: Any) -> np.ndarray:
    """A two-dimensional array from an array or a list of rows."""
    if isinstance(data, str | bytes) or hasattr(data, "__fspath__"):
        raise InputError(f"expected a table, not the text {str(data)[:80]!r}; read a file with rarefind.read_table")
    if hasattr(data, "toarray"):
        raise InputError("sparse input is not supported; pass a dense array, such as X.toarray()")
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float if data.dtype.kind in "biuf" else object), np.nan)
    array = np.array(data, dtype=object) if isinstance(data, list | tuple) else np.asarray(data)
    if array.ndim != 2:
        raise InputError(
            f"expected a 2D table with rows of one length, not shape {array.shape}. Reshape your data: "
            "reshape(-1, 1) makes one column and reshape(1, -1) one row"
        )
    check_width(array.shape[1])
    return array


def is_number_array(data: Any) -> bool:
    return type(data) in (np.ndarray, np.memmap) and data.ndim == 2 and data.dtype.kind in "biuf"


def is_pandas(data: Any) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def array_names(n_columns: int) -> list[str]:
    return [f"x{j}" for j in range(n_columns)]


def pandas_names(data: Any) -> list[str]:
    names = data.columns.tolist()
    return array_names(len(names)) if names == list(range(len(names))) else unique_names(names)


def unique_names(names: Iterable[Any]) -> list[str]:
    """Column names as text, with a name for each blank one and a number after each repeated one."""
    written = [("" if name is None else str(name)) or f"column_{j}" for j, name in enumerate(names, 1)]
    written = [f"{name}_" if _is_pattern(name) else name for name in written]
    taken = set(written)
    if len(taken) == len(written):
        return written
    copies: dict[str, int] = {}
    for j, name in enumerate(written):
        if name in copies:
            while written[j] in taken:
                copies[name] += 1
                written[j] = f"{name}_{copies[name]}"
            taken.add(written[j])
        else:
            copies[name] = 1
    return written


def _is_pattern(name: str) -> bool:
    """polars takes such a name for a regular expression, even inside the column's own methods."""
    return name.startswith("^") and name.endswith("$")


def plain_name(name: str) -> str:
    """A column name without the case and spacing that retyping changes."""
    return " ".join(name.split()).casefold()


def find_columns(wanted: str | int | Iterable[str | int] | None, names: Sequence[str]) -> list[str]:
    """The table's names for the wanted columns, given by name or position. Case and spacing may differ."""
    if wanted is None:
        return []
    known = set(names)
    found = []
    for name in [wanted] if isinstance(wanted, str | int | np.integer) else wanted:
        if str(name) in known:
            found.append(str(name))
        elif isinstance(name, int | np.integer) and 0 <= name < len(names):
            found.append(names[name])
        elif len(alike := [other for other in names if plain_name(other) == plain_name(str(name))]) == 1:
            found.append(alike[0])
        else:
            close = difflib.get_close_matches(str(name), names, n=1)
            listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
            hint = f'did you mean "{close[0]}"?' if close else f"its columns are {listed}"
            if "," in str(name) and {*map(plain_name, str(name).split(","))} <= {*map(plain_name, names)}:
                hint = "name each column by itself, repeating the option"
            raise InputError(f'the table has no column "{name}"; {hint}')
    return found


def series_of(name: str, values: Any) -> pl.Series:
    """A column from an array or from Python objects. Objects of mixed types become text."""
    if isinstance(values, pl.Series):
        return values.alias(name)
    if hasattr(values, "isna"):
        return _from_pandas(name, values)
    if isinstance(values, np.ndarray):
        if values.dtype.kind == "c":
            raise InputError(f'Complex data not supported: split column "{name}" into real and imaginary parts')
        if values.dtype.kind == "f" and values.dtype.itemsize not in (4, 8):
            values = values.astype(np.float64)
        elif values.dtype.kind in "mM":
            values = values.astype(f"{values.dtype.kind}8[us]")
        if values.dtype.kind in "biufmM":
            return pl.Series(name, np.ascontiguousarray(values, values.dtype.newbyteorder("=")))
        values = values.tolist()
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f'column "{name}" is a single value; give a list with a value for each row')
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in values]
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in cells]
    types = set(map(type, cells)) - {type(None)}
    try:
        if float in types and types <= {bool, int, float}:
            return pl.Series(name, cells, dtype=pl.Float64)
        if types and types <= {list, tuple, np.ndarray}:
            return pl.Series(
                name, [cell if cell is None else np.asarray(cell).tolist() for cell in cells], strict=False
            )
        if len(types) <= 1 and (series := pl.Series(name, cells)).dtype != pl.Object:
            return series
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        pass  # polars has no one type for these objects
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _from_pandas(name: str, column: Any) -> pl.Series:
    """polars' own conversion needs pyarrow for text, and fails on a column of mixed objects."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return series_of(name, column.to_numpy())
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(name, column.array.__arrow_array__())
    if getattr(dtype, "tz", None) is not None:
        return series_of(name, column.dt.tz_localize(None).to_numpy())
    if dtype.name == "category":
        codes = pl.Series(column.cat.codes.to_numpy())
        values = _from_pandas(name, dtype.categories.to_series()).cast(pl.String)
        return values.gather(codes.set(codes < 0, None)).cast(pl.Categorical)
    return series_of(name, column.to_numpy(dtype=object, na_value=None))


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Each field of a nested record as a column of its own, and a usable name for each column."""
    is_named = all(name and not _is_pattern(name) for name in frame.columns)
    if is_named and not any(isinstance(dtype, pl.Struct) for dtype in frame.dtypes):
        return frame
    columns = []
    for column in frame:
        if isinstance(column.dtype, pl.Struct):
            columns += [field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest()]
        else:
            columns.append(column)
    return as_frame(pl.DataFrame(list(map(pl.Series.alias, columns, unique_names(c.name for c in columns)))))
