"""Read a table from a file, whole or in batches."""

import lzma
import warnings
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import polars as pl

from rarefind.compute.memory import require_memory
from rarefind.errors import InputError
from rarefind.frames.convert import find_columns, plain_name
from rarefind.frames.dates import DATE_ORDERS
from rarefind.frames.names import CODE_NAME
from rarefind.frames.spelling import Spelling, blanked
from rarefind.frames.text import as_text
from rarefind.frames.writing import unguarded
from rarefind.limits import check_width
from rarefind.reading.layout import Notes
from rarefind.reading.schema import Schema
from rarefind.reading.sources import Source, open_source

CHUNK_BYTES = 2**21  # as text, a cell takes 16 bytes or more, so a chunk grows up to eightfold


class Table(NamedTuple):
    frame: pl.DataFrame
    notes: list[str]  # rows and cells that were set aside, then guesses


def read_table(
    path: str | Path,
    *,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    text: str | Iterable[str] | Literal[True] | None = (),
) -> pl.DataFrame:
    """Read a file as a polars frame with typed columns, and warn of any row or cell that was set aside.

    Parameters
    ----------
    path : str or Path
        CSV or TSV (also compressed), a workbook, Parquet (a file or a folder), Arrow, JSON Lines or .npy.
    separator, encoding : str, optional
        Of a text file. They are detected by default.
    decimal : {".", ","}, optional
    date_order : {"dmy", "mdy", "ymd"}, optional
        These two settle cells such as 1,234 and 01/02/2024 where nothing else in the column does.
    header : int, optional
        The line that holds the column names, from 1; 0 if there is none.
    sheet : str, optional
        Of a workbook. The default is the largest.
    text : column names, optional
        Columns to keep as written. With True, all are, and every row below the header is kept.

    Raises
    ------
    InputError
        If the file is ragged, ambiguous or damaged. The message has the place and the option that settles it.
    """
    spelling = {"separator": separator, "encoding": encoding, "decimal": decimal, "date_order": date_order}
    frame, notes = _load(Path(path), header=header, sheet=sheet, text=text, **spelling)
    for note in notes.set_aside:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    return frame


def load_table(path: str | Path, **options: Any) -> Table:
    """Like `read_table`, but returns what was set aside and what was guessed in place of warning."""
    frame, notes = _load(Path(path), **options)
    return Table(frame, notes.take())


def read_batches(
    path: str | Path,
    *,
    like: Mapping[str, Spelling] | None = None,
    text: str | Iterable[str] | None = (),
    batch_bytes: int = CHUNK_BYTES,
    **options: Any,
) -> Iterator[Table]:
    """Read a file of any size in bounded memory. There is at least one batch, which may have no rows.

    A column's kind, decimal mark and date order are decided once, looking ahead if the first rows are ambiguous.
    `like` gives the spellings of columns by their plain names, and all others are then kept as written.
    Workbooks are read whole. The options are those of `read_table`.
    """
    path = Path(path)
    with naming_damage(path):
        source, schema = _open(path, **options)
        seen_all = False
        for chunk in source.rows(batch_bytes, schema.notes):
            for name in find_columns(text, chunk.columns):
                schema.spellings[name] = Spelling("text")
            for name in chunk.columns if like else filter(CODE_NAME.search, chunk.columns):
                schema.spellings.setdefault(name, (like or {}).get(plain_name(name), Spelling("text")))
            chunk = schema.with_plain_numbers(chunk)
            typed, doubtful = schema.learn(chunk)
            if doubtful and not seen_all:
                seen_all = _look_ahead(source, schema, doubtful, batch_bytes)
            yield Table(schema.finish(chunk, typed, doubtful), schema.notes.take())


def _look_ahead(source: Source, schema: Schema, doubtful: list[pl.Series], size: int) -> bool:
    """Learn from the file until the doubtful columns are settled. Returns whether that took all of it."""
    for chunk in source.rows(size, Notes()):
        schema.learn(schema.with_plain_numbers(chunk))
        if not schema.learn(pl.DataFrame(doubtful))[1]:
            return False
    return True


def _open(
    path: Path,
    *,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
) -> tuple[Source, Schema]:
    if decimal not in (None, ".", ","):
        raise InputError(f'the decimal mark must be "." or ",", not "{decimal}"')
    if date_order is not None and date_order.lower() not in DATE_ORDERS:
        raise InputError(f'the date order must be dmy, mdy or ymd, not "{date_order}"')
    if header is not None and header < 0:
        raise InputError(f"the header must be a line number from 1, or 0 for none, not {header}")
    types: dict[str, Any] = {}
    source = open_source(
        path.expanduser(), separator=separator, encoding=encoding, header=header, sheet=sheet, number_types=types
    )
    return source, Schema(Spelling("", decimal or "", (date_order or "").lower()), source.separator, types)


def _load(
    path: Path, *, text: str | Iterable[str] | Literal[True] | None = (), **options: Any
) -> tuple[pl.DataFrame, Notes]:
    with naming_damage(path):
        source, schema = _open(path, **options)
        if text is True:
            frame = pl.concat(source.chunks(CHUNK_BYTES, schema.notes), how="diagonal_relaxed")
            cells = [unguarded(blanked(as_text(column), [""])) for column in frame]
            return pl.DataFrame(cells), schema.notes
        frame = _gather(source, schema, [text] if isinstance(text, str) else list(text or ()))
        check_width(frame.width)
        frame = schema.finish(frame, *schema.learn(frame))
    columns = []
    for j, column in enumerate(frame, 1):
        if column.name == f"column_{j}" and len(column) and not column.count():
            continue  # the margin of a sheet, or a separator at the end of each line
        if (
            column.name in schema.spellings
            and column.dtype == pl.Datetime
            and all((part.dt.truncate("1d") == part).all() for part in (column.head(100), column))
        ):
            column = column.dt.date()
        columns.append(column)
    return pl.DataFrame(columns) if columns else frame, schema.notes


def _gather(source: Source, schema: Schema, text: list[str]) -> pl.DataFrame:
    """All rows. Plain numbers are typed on the way, so that their text is never held at once."""
    unusual: set[str] = set()
    while True:
        schema.notes, schema.spellings = Notes(), {}
        schema.number_types.clear()
        chunks, typed_early, n_bytes, n_checked = [], set(), 0, 0
        for chunk in source.rows(CHUNK_BYTES, schema.notes):
            schema.spellings |= dict.fromkeys(find_columns(text, chunk.columns), Spelling("text"))
            was_text = _text_columns(chunk)
            chunks.append(schema.with_plain_numbers(chunk, leaving=unusual))
            unusual |= _text_columns(chunks[-1])
            typed_early |= was_text - unusual
            if (n_bytes := n_bytes + int(chunks[-1].estimated_size())) > 1.25 * n_checked:
                n_checked = n_bytes
                require_memory(n_bytes / 2, "reading the rest of the table", "use a sample of its rows")
        if not typed_early & unusual:  # or else a column turned out not to be plain, and its text is needed again
            with suppress(pl.exceptions.PolarsError):  # four times as fast on wide chunks, but their types must agree
                return pl.concat(chunks)
            return pl.concat(chunks, how="diagonal_relaxed")


def _text_columns(chunk: pl.DataFrame) -> set[str]:
    return {name for name, dtype in zip(chunk.columns, chunk.dtypes, strict=True) if dtype == pl.String}


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Turn the errors of a damaged or unreadable file into an `InputError`."""
    try:
        yield
    except UnicodeError as error:
        encoding = getattr(error, "encoding", "the given encoding")
        raise InputError(f"{path} is not {encoding} text throughout; name its encoding with --encoding") from error
    except (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({str(error).splitlines()[0][:200]})"
        raise InputError(f"cannot read {path}: {cause}") from error
