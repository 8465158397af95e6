"""Find the columns of a chunk that hold only plain numbers, and type them at once.

`type_column` would find the same values. Here each step takes all columns together, and a file's numbers are never
held as text. docs/cells.md has what that saves.
"""

from collections.abc import Iterable
from itertools import compress

import numpy as np
import polars as pl

from rarefind.frames.name_patterns import CODE_NAME
from rarefind.frames.numbers import shows_point

FIRST_CELLS = 16  # of each column, which rule out nearly all text before a whole column is cast

_USUAL_GAPS = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "NaN", "nan", "?"]


def plain_numbers(text: pl.DataFrame) -> dict[str, pl.Series]:
    """The columns that hold only plain numbers, typed. Codes such as 007, and a column of 1.234, are left out."""
    heads = pl.concat(text.head(FIRST_CELLS).get_columns(), rechunk=True)

    def count(cells: pl.Series) -> np.ndarray:
        return cells.fill_null(False).to_numpy().reshape(text.width, -1).sum(axis=1)

    n_filled = count(~heads.is_in(_USUAL_GAPS))
    starts_whole = count(heads.cast(pl.Int64, strict=False).is_not_null()) == n_filled
    starts_numeric = count(heads.cast(pl.Float64, strict=False).is_not_nan()) == n_filled
    starts_with_point = dict(zip(text.columns, count(shows_point(heads)), strict=True))
    columns = text.get_columns()
    found = {}
    whole = cast_all(compress(columns, starts_whole), pl.Int64)
    if whole:
        cell = pl.selectors.by_name(whole)
        is_padded = text.select((cell.str.starts_with("0") & (cell != "0")).any()).row(0, named=True)
        found = {name: values for name, values in whole.items() if not is_padded[name]}
    others = (column for column in compress(columns, starts_numeric) if column.name not in whole)
    for name, values in cast_all(others, pl.Float64).items():
        if not CODE_NAME.search(name) and (starts_with_point[name] or shows_point(text[name]).any()):
            found[name] = values
    return found


def cast_all(columns: Iterable[pl.Series], dtype: type[pl.DataType]) -> dict[str, pl.Series]:
    """The columns in which every cell is of this type or is a usual word for a gap."""
    found = {}
    for cells in columns:
        values = cells.cast(dtype, strict=False)
        if values.null_count() == cells.null_count() or cells.filter(values.is_null()).is_in(_USUAL_GAPS).all():
            found[cells.name] = values
    return found
