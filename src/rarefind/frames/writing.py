"""Write CSV that is safe to open in a spreadsheet, and that reads back to the same values."""

from typing import IO

import polars as pl

from rarefind.frames.text import as_text

BLOCK_CELLS = 2**21

# A cell that already has apostrophes before such a start gets one more, so that reading can always take one off.
_FORMULA = r"^'*\s*[=+\-@＝＋－＠]"
_SIGNED_NUMBER = r"^[-+](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?$"
_GUARDED = r"^'('*\s*[=+\-@＝＋－＠])"


def write_csv(frame: pl.DataFrame, file: IO[bytes], *, header: bool = True) -> None:
    """Write UTF-8 CSV. Text that starts like a formula gets an apostrophe in front, which `read_table` takes off."""
    if header:
        names = _guarded(pl.Series(frame.columns, dtype=pl.String))
        file.write(names.to_frame().transpose().write_csv(include_header=False).encode())
    for rows in frame.iter_slices(max(1, BLOCK_CELLS // max(1, frame.width))):
        columns = [column if _is_plain(column) else _guarded(as_text(column)) for column in rows]
        file.write(pl.DataFrame(columns).write_csv(include_header=False).encode())


def _is_plain(column: pl.Series) -> bool:
    return column.dtype.is_integer() or (column.dtype.is_float() and column.is_finite().all())


def _guarded(text: pl.Series) -> pl.Series:
    cell = pl.first()
    is_risky = cell.str.contains(_FORMULA) & ~cell.str.contains(_SIGNED_NUMBER)
    return text.to_frame().select(pl.when(is_risky).then("'" + cell).otherwise(cell).alias(text.name)).to_series()


def unguarded(text: pl.Series) -> pl.Series:
    """The text without the apostrophe that keeps a formula from running."""
    return text.str.replace(_GUARDED, "${1}") if text.str.starts_with("'").any() else text
