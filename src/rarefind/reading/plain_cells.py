"""Find the columns of a chunk that hold only plain numbers, ISO dates or truths, and type them at once.

`type_column` would find the same values. Here a file's cells are never all held as text, which takes twice to five
times the memory of their values.
"""

from collections.abc import Iterable
from functools import partial
from itertools import compress

import numpy as np
import polars as pl

from rarefind.frames.dates import read_iso
from rarefind.frames.gaps import without
from rarefind.frames.name_patterns import CODE_NAME
from rarefind.frames.numbers import EITHER_MARK, shows_point

FIRST_CELLS = 16  # of each column, which rule out nearly all text before a whole column is cast

_USUAL_GAPS = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "NaN", "nan", "?"]
_TRUTHS = {"true": "false", "True": "False", "TRUE": "FALSE"}


def plain_numbers(text: pl.DataFrame) -> dict[str, pl.Series]:
    """The columns that hold only plain numbers, typed. Codes such as 007, and a column of 1.234, are left out."""
    heads = pl.concat(text.head(FIRST_CELLS).get_columns(), rechunk=True)
    count = partial(_count_by_column, n_columns=text.width)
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


def plain_floats(columns: list[pl.Series]) -> dict[str, pl.Series]:
    """The columns, all of one length, that hold only plain numbers whose point is no thousands mark."""
    floats = cast_all(columns, pl.Float64)
    if not floats:
        return {}
    cells = pl.concat([column for column in columns if column.name in floats], rechunk=True)
    is_doubtful = _count_by_column(cells.str.contains(EITHER_MARK), len(floats)) > 0
    is_doubtful &= _count_by_column(shows_point(cells), len(floats)) == 0
    return dict(compress(floats.items(), ~is_doubtful))


def _count_by_column(truths: pl.Series, n_columns: int) -> np.ndarray:
    """For columns that lie end to end, which spares a call for each."""
    return truths.fill_null(False).to_numpy().reshape(n_columns, -1).sum(axis=1)


def likely_plain_kind(text: pl.Series) -> str:
    """The kind "date" or "boolean" if the first value is written as a program writes those, and else none."""
    first = next((cell for cell in text.head(FIRST_CELLS).to_list() if cell and cell not in _USUAL_GAPS), "")
    if first in _TRUTHS or first in _TRUTHS.values():
        return "boolean"
    return "date" if first[:4].isdecimal() and first[4:5] == "-" else ""


def plain_values(text: pl.Series, kind: str) -> pl.Series | None:
    """The dates or truths, if every cell is one as a program writes it, or is a usual word for a gap."""
    read = read_iso if kind == "date" else _read_truths
    values = read(text)
    if values is None:
        return read(without(text, text.is_in(_USUAL_GAPS)))
    return values


def _read_truths(text: pl.Series) -> pl.Series | None:
    for true, false in _TRUTHS.items():
        values = text == true
        if (values | (text == false)).all():
            return values
    return None


def cast_all(columns: Iterable[pl.Series], dtype: type[pl.DataType]) -> dict[str, pl.Series]:
    """The columns in which every cell is of this type or is a usual word for a gap."""
    found = {}
    for cells in columns:
        values = cells.cast(dtype, strict=False)
        if values.null_count() == cells.null_count() or cells.filter(values.is_null()).is_in(_USUAL_GAPS).all():
            found[cells.name] = values
    return found
