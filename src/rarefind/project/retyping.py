"""Give the kept cells of another batch the types that the open batch's columns have."""

from typing import Any

import polars as pl

from rarefind.errors import InputError
from rarefind.frames.convert import plain_name
from rarefind.frames.formats import Format
from rarefind.frames.parsing import type_column
from rarefind.frames.sparse import as_sparse, feature_names, is_sparse
from rarefind.frames.text import as_text
from rarefind.frames.zones import moved

_KINDS: dict[Any, str] = {
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "date",
    pl.Time: "time",
    pl.Duration: "duration",
}


def kind_of(dtype: pl.DataType) -> str:
    """The kind, as `Format` names it, under which text is read as this type."""
    return "number" if dtype.is_numeric() else _KINDS.get(dtype.base_type(), "text")


def columns_like(frame: pl.DataFrame, like: pl.DataFrame) -> pl.DataFrame:
    """The frame with just the columns of `like`, in their types. One that it lacks is all gaps."""
    by_plain_name = {plain_name(cells.name): cells for cells in frame}
    columns = []
    for wanted in like:
        cells = frame.get_column(wanted.name, default=by_plain_name.get(plain_name(wanted.name)))
        columns.append(wanted.clear(len(frame)) if cells is None else typed_like(cells, wanted))
    return pl.DataFrame(columns)


def typed_like(cells: pl.Series, like: pl.Series) -> pl.Series:
    """The cells under the name and type of `like`, with a gap for each one that is not of that type.

    Numbers that the type is too narrow for, as when this month's amounts happen to be whole, are floats.
    """
    cells = cells.alias(like.name)
    if cells.dtype == like.dtype:
        return cells
    try:
        return _from_text(as_text(cells), like).alias(like.name)
    except (InputError, pl.exceptions.PolarsError):
        return like.clear(len(cells))


def _from_text(text: pl.Series, like: pl.Series) -> pl.Series:
    dtype: Any = like.dtype
    if not text.count() or dtype == pl.Null:
        return like.clear(len(text))
    if dtype.is_numeric():
        exact = text.cast(dtype, strict=False)
        floats = text.cast(pl.Float64, strict=False)
        return exact if exact.count() >= floats.count() else floats
    if dtype == pl.Datetime:
        return _as_times(text, dtype)
    if kind_of(dtype) != "text":
        return type_column(text, Format(kind_of(dtype))).values.cast(dtype)
    if is_sparse(dtype):
        features = feature_names(like)
        is_known = pl.element().struct.field("feature").cast(pl.String).is_in(features.implode())
        rows = as_sparse(text, features.to_list()).list.eval(pl.element().filter(is_known))
        return rows.cast(pl.List(pl.Struct({"feature": pl.String, "value": pl.Float32}))).cast(dtype)
    if dtype.is_nested():
        return text.str.json_decode(pl.List(dtype.inner)).cast(dtype)
    if dtype == pl.Binary:
        return text.str.decode("hex", strict=False)
    return text


def _as_times(text: pl.Series, dtype: pl.Datetime) -> pl.Series:
    """The same instants where both sides have a zone, and otherwise the same clock times."""
    typed = type_column(text, Format("date"))
    clock = typed.values.cast(pl.Datetime("us"))
    if dtype.time_zone is None or typed.utc_offsets is None:
        times = clock.dt.replace_time_zone(dtype.time_zone, ambiguous="earliest", non_existent="null")
    else:
        in_utc, _ = moved(clock, typed.utc_offsets, "UTC")
        times = in_utc.dt.replace_time_zone("UTC").dt.convert_time_zone(dtype.time_zone)
    return times.dt.cast_time_unit(dtype.time_unit)
