"""Write CSV that is safe to open in a spreadsheet, and that reads back to the same values.

A cell that starts like a formula gets an apostrophe in front, as OWASP advises against "CSV injection". A spreadsheet
that splits at semicolons does not see our quotes, since they are not at the start of its cells. So what
follows a semicolon or a line end inside a cell is guarded in the same way.
"""

from typing import IO

import polars as pl

from rarefind.frames.text import as_text

BLOCK_CELLS = 2**21  # written at once; as text they take some 50 MB

# A cell that already has apostrophes before such a start gets one more, so that reading can always take one off.
_FORMULA = r"'*\s*[=+\-@＝＋－＠]"
_INNER_FORMULA = r"""['" ]*[=+\-@＝＋－＠]"""
_BREAK = r"[;\r\n]"
_HARMLESS = r"^(?:[-+](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[-+]+)$"  # a signed number, or signs alone
_NEEDS_QUOTES = r'^$|[,";\t\r\n]'


def write_csv(frame: pl.DataFrame, file: IO[bytes], *, header: bool = True) -> None:
    """Write UTF-8 CSV. Text that starts like a formula gets an apostrophe in front, which `read_table` takes off."""
    if header:
        names = _as_cells(pl.Series(frame.columns, dtype=pl.String))
        file.write(f"{','.join(names)}\n".encode())
    for rows in frame.iter_slices(max(1, BLOCK_CELLS // max(1, frame.width))):
        columns = [column if _is_plain(column) else _as_cells(as_text(column)) for column in rows]
        file.write(pl.DataFrame(columns).write_csv(include_header=False, quote_style="never").encode())


def _is_plain(column: pl.Series) -> bool:
    return column.dtype.is_integer() or (column.dtype.is_float() and column.is_finite().all())


def _as_cells(text: pl.Series) -> pl.Series:
    """Guarded, and quoted wherever any spreadsheet might split."""
    cell = pl.first()
    is_risky = cell.str.contains(f"^{_FORMULA}") & ~cell.str.contains(_HARMLESS)
    guarded = pl.when(is_risky).then("'" + cell).otherwise(cell)
    cells = text.to_frame().select(guarded.alias(text.name)).to_series()
    rows = cells.str.contains(_NEEDS_QUOTES).arg_true()
    if rows.is_empty():
        return cells
    inside = cells.gather(rows).str.replace_all(f"({_BREAK})({_INNER_FORMULA})", "${1}'${2}")
    return cells.scatter(rows, '"' + inside.str.replace_all('"', '""', literal=True) + '"')


def unguarded(text: pl.Series) -> pl.Series:
    """The text without the apostrophe that keeps a formula at its start from running."""
    if not text.str.starts_with("'").any():
        return text
    return text.str.replace(f"^'({_FORMULA})", "${1}")


def as_typed(text: pl.Series) -> pl.Series:
    """A sheet's text without any guard. Other tables keep those inside a cell: in a log, `;'--` is the finding."""
    return unguarded(text.str.replace_all(f"({_BREAK})'({_INNER_FORMULA})", "${1}${2}"))
