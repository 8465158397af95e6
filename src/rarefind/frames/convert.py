"""Turn whatever holds a table into a polars frame."""

import difflib
import math
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from rarefind.compute.process import require_polars
from rarefind.errors import InputError
from rarefind.frames.series import series_of, text_of_bytes, without_extension
from rarefind.frames.sparse import sparse_column
from rarefind.limits import check_width
from rarefind.wording import listed

LISTED_NAMES = 12  # about a line of them
PLAIN_WIDTH = 100  # a sparse matrix up to this wide takes hardly more room as plain columns than its encoding does
MAX_SPARSE_WIDTH = 2**22  # four times the width of scikit-learn's hashed words; each column needs a name
SPARSE_NAME = "counts"
PCA = "X_pca"  # where scanpy keeps principal components
CELL_ID = "cell_id"  # for the names of an AnnData's rows, where their index has no name


def as_frame(data: Any) -> pl.DataFrame:
    """A polars frame from NumPy, lists, dicts, pandas, polars, Arrow, a sparse matrix, astropy or AnnData.

    Columns without names become x0, x1 and so on. A pandas index is left out: rows are positions.
    """
    require_polars()
    frame = _converted(data)
    check_width(frame.width)
    return _flattened(frame)


def _converted(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame):
        return data
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if is_pandas(data):
        return _from_pandas(data)
    if _is_sparse_matrix(data):
        return sparse_frame(data)
    if _is_anndata(data):
        return _from_anndata(data)
    if isinstance(data, Mapping):
        return _from_columns(unique_names(data), data.values())
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return _converted({name: [row.get(name) for row in data] for name in names})
    if hasattr(data, "__arrow_c_stream__") and getattr(data, "ndim", 2) == 2 and not isinstance(data, pl.Series):
        return _from_arrow(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _converted({name: data[name] for name in data.dtype.names})
    if hasattr(data, "colnames"):  # astropy's Table, which would lose its masks as an array
        return _converted({name: _astropy_values(data[name]) for name in data.colnames})
    array = as_array(data)
    if isinstance(data, np.ma.MaskedArray):
        array = data
    return _from_columns(array_names(array.shape[1]), array.T)


def _from_columns(names: list[str], columns: Iterable[Any]) -> pl.DataFrame:
    check_width(len(names))
    series = list(map(series_of, names, columns))
    if len({len(column) for column in series}) > 1:
        raise InputError("the columns differ in length; give each one a value for every row")
    return pl.DataFrame(series)


def _from_pandas(data: Any) -> pl.DataFrame:
    dtype, *others = set(data.dtypes.tolist()) or [None]
    if not others and isinstance(dtype, np.dtype) and dtype.kind in "biuf":  # making a Series of each is slower
        return _from_columns(pandas_names(data), data.to_numpy().T)
    return _from_columns(pandas_names(data), (column for _, column in data.items()))


def _from_arrow(data: Any) -> pl.DataFrame:
    if hasattr(data, "column_names"):  # by column, since polars refuses repeated names and zones such as +05:30
        return _from_columns(unique_names(data.column_names), data.columns)
    return pl.DataFrame(data)


def sparse_frame(matrix: Any, names: Iterable[Any] | None = None) -> pl.DataFrame:
    """A matrix, sparse or not, as one column of sparse rows; or, if it is narrow, as plain columns."""
    if matrix.ndim != 2:
        raise InputError(f"expected a 2D table, not shape {matrix.shape}. Reshape your data")
    width = matrix.shape[1]
    if width > MAX_SPARSE_WIDTH:
        raise InputError(f"the sparse matrix has {width:,} columns and the limit is {MAX_SPARSE_WIDTH:,}")
    features = array_names(width) if names is None else unique_names(names)
    if width <= PLAIN_WIDTH:
        return _from_columns(features, (matrix.toarray() if _is_sparse_matrix(matrix) else np.asarray(matrix)).T)
    return sparse_column(SPARSE_NAME, matrix, features).to_frame()


def _from_anndata(data: Any) -> pl.DataFrame:
    if PCA in data.obsm:
        warnings.warn(f"using {PCA} in place of X; to use X, delete obsm[{PCA!r}] from a copy", stacklevel=2)
        return with_observations(data.obs, series_of(PCA, np.asarray(data.obsm[PCA])).to_frame())
    if data.X is None:
        raise InputError(f"the AnnData has neither X nor {PCA}; set X to one of its layers")
    matrix = data.X.to_memory() if hasattr(data.X, "to_memory") else data.X  # it may be backed by a file
    return with_observations(data.obs, sparse_frame(matrix, data.var_names))


def with_observations(obs: Any, measured: pl.DataFrame) -> pl.DataFrame:
    """The table of an AnnData: the cells' names, what was measured, and the columns of `obs`."""
    ids = series_of(str(obs.index.name or CELL_ID), obs.index)
    columns = [ids, *measured, *_from_pandas(obs)]
    return _from_columns(unique_names(column.name for column in columns), columns)


def _astropy_values(column: Any) -> Any:
    """An astropy column as a NumPy array, with its mask and without its unit. Bytes, as FITS holds text, are text."""
    mask = getattr(column, "mask", False)
    if hasattr(column, "datetime64"):  # a Time
        values = column.unmasked.datetime64
    elif hasattr(column, "spherical"):  # sky coordinates, as points on the unit sphere, which has no seam
        points = column.cartesian
        values = np.asarray((points / points.norm()).xyz).T
    else:
        values = np.asarray(getattr(column, "unmasked", column))
    if values.dtype.kind == "S" and values.ndim == 1 and not np.any(mask):
        return text_of_bytes(values)
    if values.dtype.kind == "S":
        values = np.char.decode(values, errors="replace")
    if values.ndim > 2:
        values = values.reshape(len(values), math.prod(values.shape[1:]))
    if np.any(mask):
        return np.ma.array(values, mask=np.reshape(mask, values.shape))
    return values


def index_column(data: Any) -> pl.Series | None:
    """A pandas frame's index, if it has a name that no column has. It names the rows, and is never a feature."""
    if not is_pandas(data) or data.index.name is None:
        return None
    name = _usable_name(data.index.name, position=data.shape[1] + 1)
    if plain_name(name) in map(plain_name, pandas_names(data)):
        return None
    return series_of(name, data.index)


def with_index(data: Any, id: Any = None) -> tuple[pl.DataFrame, Any]:
    """`as_frame` and the id. Unless `id` is another column, a named index is the id; it goes last, to move no other."""
    frame = as_frame(data)
    index = index_column(data)
    if index is None or id not in (None, index.name):
        return frame, id
    return frame.with_columns(index), index.name


def as_array(data: Any) -> np.ndarray:
    """A two-dimensional array from an array or a list of rows."""
    if isinstance(data, str | bytes) or hasattr(data, "__fspath__"):
        raise InputError(f"expected a table, not the text {str(data)[:80]!r}; read a file with rarefind.read_table")
    if isinstance(data, np.ma.MaskedArray):
        wide_enough = float if data.dtype.kind in "biuf" else object
        array = np.asarray(np.ma.filled(data.astype(wide_enough), np.nan))
    elif isinstance(data, list | tuple):
        array = np.array([row.tolist() if np.ma.isMaskedArray(row) else row for row in data], dtype=object)
    else:
        array = np.asarray(data)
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


def _is_sparse_matrix(data: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)


def _is_anndata(data: Any) -> bool:
    return "anndata" in sys.modules and isinstance(data, sys.modules["anndata"].AnnData)


def array_names(n_columns: int) -> list[str]:
    return [f"x{j}" for j in range(n_columns)]


def pandas_names(data: Any) -> list[str]:
    names = data.columns.tolist()
    if names == list(range(len(names))):
        return array_names(len(names))
    return unique_names(names)


def unique_names(names: Iterable[Any]) -> list[str]:
    """Column names as text, with a name for each blank one and a number after each repeated one."""
    written = [_usable_name(name, position) for position, name in enumerate(names, 1)]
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


def _usable_name(name: Any, position: int) -> str:
    if name is None or not str(name):
        return f"column_{position}"
    if _is_pattern(str(name)):
        return f"{name}_"
    return str(name)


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
    if isinstance(wanted, str | int | np.integer):
        wanted = [wanted]
    known = set(names)
    return [str(name) if str(name) in known else _find_loosely(name, names) for name in wanted]


def _find_loosely(wanted: str | int, names: Sequence[str]) -> str:
    if isinstance(wanted, int | np.integer) and 0 <= wanted < len(names):
        return names[wanted]
    text = str(wanted)
    alike = [name for name in names if plain_name(name) == plain_name(text)]
    if len(alike) == 1:
        return alike[0]
    if "," in text and {*map(plain_name, text.split(","))} <= {*map(plain_name, names)}:
        advice = "name each column by itself, repeating the option"
    elif close := difflib.get_close_matches(text, names, n=1):
        advice = f'did you mean "{close[0]}"?'
    else:
        advice = f"its columns are {listed(names, LISTED_NAMES)}"
    raise InputError(f'the table has no column "{text}"; {advice}')


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Each field of a nested record as a column of its own, plain types, and a usable name for each column."""
    is_named = all(name and not _is_pattern(name) for name in frame.columns)
    if is_named and not any(isinstance(dtype, pl.Struct | pl.BaseExtension) for dtype in frame.dtypes):
        return frame
    columns = []
    for column in frame:
        if isinstance(column.dtype, pl.BaseExtension):
            columns.append(without_extension(column))
        elif isinstance(column.dtype, pl.Struct):
            columns += [field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest()]
        else:
            columns.append(column)
    return as_frame(_from_columns(unique_names(column.name for column in columns), columns))
