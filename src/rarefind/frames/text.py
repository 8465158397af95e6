"""Cells as text, and text in the form in which two spellings of one value are equal."""

import json

import polars as pl

from rarefind.frames.spelling import GAP_WORDS


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text. Whole numbers have no decimals, whether they are stored as integers or not."""
    dtype = column.dtype
    if dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    if dtype == pl.Duration:
        microseconds, day = column.dt.total_microseconds(), 86_400_000_000
        clock = (microseconds % day * 1000).cast(pl.Time).dt.to_string("%H:%M:%S%.f")
        return (microseconds // day).cast(pl.String) + " days " + clock
    if dtype == pl.Datetime:
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    if dtype.is_nested() or dtype == pl.Object:
        cells = [
            cell if cell is None else json.dumps(cell, ensure_ascii=False, default=str) for cell in column.to_list()
        ]
        return pl.Series(column.name, cells, dtype=pl.String)
    return column.cast(pl.String)


def folded(text: pl.Series) -> pl.Series:
    """Text without case, letter width, stray spaces, a closing full stop or ".0"; null for a word that means a gap."""
    return with_folded(pl.LazyFrame({"value": text})).select(pl.col("plain").alias(text.name)).collect().to_series()


def with_folded(table: pl.LazyFrame) -> pl.LazyFrame:
    """The table with a column "plain", which is its column "value" folded."""
    cell = pl.col("value").str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    cell = cell.str.replace_all(r"\s{2,}|[^\S ]", " ").str.replace(r"^(-?[0-9]+)\.0+$|(\pL)\.$", "${1}${2}")
    return table.with_columns(plain=cell).with_columns(plain=pl.when(~pl.col("plain").is_in(GAP_WORDS)).then("plain"))
