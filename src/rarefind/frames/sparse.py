"""A sparse matrix as one column of a frame.

A cell lists its row's non-zero entries, each a `feature` and a `value`. The feature is an enumeration of the matrix's
column names, so the column carries those names wherever its rows go, at two bytes for an entry.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from rarefind.compute.memory import require_memory
from rarefind.errors import InputError

if TYPE_CHECKING:  # importing it takes a tenth of a second, which other tables are spared
    from scipy.sparse import csr_array

BLOCK_ENTRIES = 2**21  # at a time, so that working copies stay at tens of megabytes
ENTRY_BYTES = 8  # while a column is built: its own six, and the features' codes once more

_BETWEEN_ENTRIES = ", "
_BEFORE_VALUE = ": "


def is_sparse(dtype: Any) -> bool:
    """Whether a column of this type holds sparse rows."""
    if not (isinstance(dtype, pl.List) and isinstance(dtype.inner, pl.Struct)):
        return False
    fields = dtype.inner.to_schema()
    return list(fields) == ["feature", "value"] and fields["feature"] == pl.Enum and fields["value"] == pl.Float32


def feature_names(column: pl.Series) -> pl.Series:
    dtype: Any = column.dtype
    return dtype.inner.fields[0].dtype.categories


def sparse_column(name: str, matrix: Any, features: Sequence[str]) -> pl.Series:
    """The rows of a matrix, in single precision. `features` has a different name for each of its columns."""
    if matrix.dtype.kind == "c":
        raise InputError("Complex data not supported: split the matrix into real and imaginary parts")
    rows = _canonical(matrix)
    require_memory(ENTRY_BYTES * rows.nnz, f"a sparse matrix of {rows.nnz:,} entries")
    codes = rows.indices.astype(np.min_scalar_type(len(features)))
    entries = pl.DataFrame({"feature": codes, "value": rows.data}).to_struct(name).implode()
    starts = pl.lit(pl.Series(rows.indptr[:-1]))
    lengths = pl.lit(pl.Series(np.diff(rows.indptr)))
    lists = pl.select(pl.lit(entries).list.slice(starts, lengths)).to_series() if rows.shape[0] else entries.clear()
    entry = pl.element().struct
    return lists.list.eval(pl.struct(entry.field("feature").cat.to(pl.Enum(features)), entry.field("value")))


def _canonical(matrix: Any) -> "csr_array":
    """The matrix with each entry once, in order, and none that is zero or NaN. The given one is left alone."""
    from scipy.sparse import csr_array

    rows = csr_array(matrix)
    with np.errstate(over="ignore"):
        values = rows.data.astype(np.float32, copy=False)
    rows = csr_array((values, rows.indices, rows.indptr), shape=rows.shape)
    if rows.has_canonical_format and np.isfinite(values).all() and values.all():
        return rows
    rows = rows.copy()
    rows.sum_duplicates()
    np.nan_to_num(rows.data, copy=False)
    rows.eliminate_zeros()
    return rows


def row_blocks(column: pl.Series) -> Iterator[tuple[slice, "csr_array"]]:
    """Runs of rows as matrices, whose columns are those of `feature_names`. A gap is a row of zeros."""
    from scipy.sparse import csr_array

    width = len(feature_names(column))
    offsets = np.append(0, column.list.len().fill_null(0).cast(pl.Int64).cum_sum().to_numpy())
    n_rows = max(1, BLOCK_ENTRIES * len(column) // max(int(offsets[-1]), 1))
    for start in range(0, len(column), n_rows):
        stop = min(start + n_rows, len(column))
        entries = column[start:stop].explode(empty_as_null=False, keep_nulls=False).struct
        values = entries.field("value").to_numpy(writable=True)
        features = entries.field("feature").to_physical().to_numpy().astype(np.int32)
        starts = (offsets[start : stop + 1] - offsets[start]).astype(np.int32)
        yield slice(start, stop), csr_array((values, features, starts), shape=(stop - start, width))


def sparse_text(column: pl.Series) -> pl.Series:
    """Each row as "CD3E: 12, MS4A1: 3", the largest first, so that a shortened cell shows what matters most."""
    feature = pl.element().struct.field("feature").cast(pl.String)
    value = pl.element().struct.field("value")
    entry = pl.concat_str(feature, value.cast(pl.String).str.strip_suffix(".0"), separator=_BEFORE_VALUE)
    keyed = column.list.eval(pl.struct(rank=-value.cast(pl.Float64), feature=feature, entry=entry))
    entries = keyed.list.sort().list.eval(pl.element().struct.field("entry"))  # polars 2.0 fails at sort_by in a list
    return entries.list.join(_BETWEEN_ENTRIES).replace("", None)


def as_sparse(cells: pl.Series, features: Sequence[str]) -> pl.Series:
    """Sparse rows from `sparse_text`, or from lists of records as Python and JSON hold them.

    The result has these features first, and then any others that the cells name.
    """
    entry = pl.element().struct
    try:
        if cells.dtype == pl.String:
            pattern = f"^(?<feature>.*){_BEFORE_VALUE}(?<value>[^:]*)$"
            cells = cells.str.split(_BETWEEN_ENTRIES).list.eval(pl.element().str.extract_groups(pattern))
        cells = cells.cast(pl.List(pl.Struct({"feature": pl.String, "value": pl.Float32})))
        named = cells.explode(empty_as_null=False, keep_nulls=False).struct.unnest()
        if any(column.has_nulls() for column in named):
            raise pl.exceptions.InvalidOperationError("an entry lacks its feature or its value")
    except pl.exceptions.PolarsError:
        raise InputError(f'column "{cells.name}" must hold sparse rows, such as "CD3E: 12, IL7R: 3"') from None
    names = pl.concat([pl.Series(features, dtype=pl.String), named["feature"]]).unique(maintain_order=True)
    return cells.list.eval(pl.struct(entry.field("feature").cast(pl.Enum(names)), entry.field("value")))
