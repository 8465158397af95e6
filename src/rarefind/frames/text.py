"""Cells as text, and text in the form in which two spellings of one value are equal."""

import json

import polars as pl

from rarefind.frames.clocks import MICROSECONDS_A_DAY
from rarefind.frames.gaps import GAP_WORDS, without_nan
from rarefind.frames.sparse import is_sparse, sparse_text
from rarefind.frames.zones import as_iso_text, split_zone

FEW_CELLS = 32  # Python takes these in the time that polars needs to wake its threads


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text. Whole numbers have no decimals, whether they are stored as integers or not."""
    dtype = column.dtype
    if dtype.is_float():
        return without_suffix(without_nan(column).cast(pl.String), ".0")
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    if dtype == pl.Duration:
        microseconds = column.dt.total_microseconds()
        days = microseconds // MICROSECONDS_A_DAY
        clock = (microseconds % MICROSECONDS_A_DAY * 1000).cast(pl.Time)
        return days.cast(pl.String) + " days " + clock.dt.to_string("%H:%M:%S%.f")
    if dtype == pl.Datetime:
        return as_iso_text(*split_zone(column))
    if is_sparse(dtype):
        return sparse_text(column)
    if dtype.is_nested() or dtype == pl.Object:
        cells = [
            cell if cell is None else json.dumps(cell, ensure_ascii=False, default=str) for cell in column.to_list()
        ]
        return pl.Series(column.name, cells, dtype=pl.String)
    return column.cast(pl.String)


def without_suffix(text: pl.Series, suffix: str) -> pl.Series:
    if len(text) > FEW_CELLS:
        return text.str.strip_suffix(suffix)
    return pl.Series(text.name, [cell and cell.removesuffix(suffix) for cell in text.to_list()], pl.String)


def trimmed(text: pl.Series) -> pl.Series:
    """Without white space at the cells' ends."""
    if len(text) <= FEW_CELLS and all(cell == cell.strip() for cell in text.to_list() if cell):
        return text
    return text.str.strip_chars()


def folded(text: pl.Series) -> pl.Series:
    """Text without case, letter width, stray spaces, a closing full stop or ".0"; null for a word that means a gap."""
    table = with_folded(pl.LazyFrame({"value": text}))
    return table.select("plain").collect().to_series().alias(text.name)


def with_folded(table: pl.LazyFrame) -> pl.LazyFrame:
    """The table with a column "plain", which is its column "value" folded."""
    cell = pl.col("value").str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    cell = cell.str.replace_all(r"\s{2,}|[^\S ]", " ")
    cell = cell.str.replace(r"^(-?[0-9]+)\.0+$|(\pL)\.$", "${1}${2}")
    unless_gap = pl.when(~pl.col("plain").is_in(GAP_WORDS)).then("plain")
    return table.with_columns(plain=cell).with_columns(plain=unless_gap)
