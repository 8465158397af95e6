"""Read a table from a file, whole or in batches: a `Source` splits it into cells, and a `Schema` types them."""

import lzma
import warnings
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import polars as pl

from rarefind.compute.memory import require_memory
from rarefind.compute.process import require_polars
from rarefind.errors import InputError, option
from rarefind.frames.convert import find_columns, plain_name
from rarefind.frames.formats import Format
from rarefind.frames.gaps import blanked
from rarefind.frames.name_patterns import CODE_NAME
from rarefind.frames.sparse import is_sparse
from rarefind.frames.text import as_text
from rarefind.frames.writing import as_typed
from rarefind.limits import check_width
from rarefind.reading.address import as_location
from rarefind.reading.file import File
from rarefind.reading.options import ReadOptions
from rarefind.reading.schema import Schema
from rarefind.reading.source import ReadRequest, Source
from rarefind.reading.sources import open_source

BATCH_BYTES = 2**21  # as text, a cell takes 16 bytes or more, so a batch grows up to eightfold
CHUNK_BYTES = 2**22  # of a table that is read whole; half as much takes a sixth longer, and twice as much gains nothing
CHECKED_CHUNKS = 4  # between two looks at the free memory, each of which takes a millisecond
GAP_BYTES = 8  # for each cell that is added to a chunk that lacks a column


class Table(NamedTuple):
    frame: pl.DataFrame
    notes: list[str]  # rows and cells that were set aside, then guesses


class TypedTable(Table):
    """A `Table` that also tells how its text was typed."""

    formats: dict[str, Format]  # of the columns that were text
    unparsed: dict[str, pl.DataFrame]  # by column, the `row` and `text` of the cells that became gaps
    written: dict[str, pl.Series]  # the text of typed columns that a program would write otherwise, if not too many


def read_table(
    path: str | Path,
    *,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    pad: bool = False,
    table: str | None = None,
    query: str | None = None,
    text: str | Iterable[str] | Literal[True] | None = (),
) -> pl.DataFrame:
    """Read a file as a polars frame with typed columns, and warn of any row or cell that was set aside.

    Parameters
    ----------
    path : str or Path
        CSV or TSV (also compressed), a workbook, Parquet (a file or a folder), Delta, Arrow, JSON Lines or .npy.
        Also an SQLite or DuckDB file, a postgresql:// address, and the formats of astronomy and cytometry.
    separator, encoding : str, optional
        Of a text file. They are detected by default. With the separator "none", each line is a row.
    decimal : {".", ","}, optional
    date_order : {"dmy", "mdy", "ymd"}, optional
        These two settle cells such as 1,234 and 01/02/2024 where nothing else in the column does.
    header : int, optional
        The line that holds the column names, from 1; 0 if there is none.
    sheet : str, optional
        Of a workbook. The default is the largest.
    pad : bool, optional
        Fill the end of a short row with gaps, in place of refusing it.
    table : str, optional
        The table of a database, or of a file that holds several.
    query : str, optional
        A SELECT statement whose result is the table. A database is opened read-only.
    text : column names, optional
        Columns to keep as written. With True, all are, and every row below the header is kept.

    Raises
    ------
    InputError
        If the file is ragged, ambiguous or damaged. The message has the place and the option that settles it.
    """
    options = ReadOptions(
        separator=separator,
        encoding=encoding,
        decimal=decimal,
        date_order=date_order,
        header=header,
        sheet=sheet,
        pad=pad,
        table=table,
        query=query,
    )
    path = as_location(path)
    frame, schema = _load(path, options, text)
    for note in schema.notes.set_aside:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    return frame


def load_table(
    path: str | Path,
    *,
    text: str | Iterable[str] | Literal[True] | None = (),
    labels: str | None = None,
    **options: Any,
) -> TypedTable:
    """Like `read_table`, but returns what was set aside and what was guessed in place of warning.

    The column `labels` is kept as written, down to words such as NA and None, which may be the names of classes.
    """
    frame, schema = _load(as_location(path), ReadOptions(**options), text, labels)
    return _typed_table(frame, schema)


def read_batches(
    path: str | Path,
    *,
    like: Mapping[str, Format] | None = None,
    text: str | Iterable[str] | None = (),
    labels: str | None = None,
    batch_bytes: int = BATCH_BYTES,
    **options: Any,
) -> Iterator[TypedTable]:
    """Read a file of any size in bounded memory. There is at least one batch, which may have no rows.

    A column's kind, decimal mark and date order are decided once, looking ahead if the first rows are ambiguous.
    `like` gives the formats of columns by their plain names, and all others are then kept as written.
    Workbooks are read whole. The options are those of `load_table`.
    """
    path = as_location(path)
    if like and any(expected.format1 for expected in like.values()):
        options["format1"] = True
    with naming_damage(path):
        source = _open(path, ReadOptions(**options))
        schema = _new_schema(source)
        seen_all = False
        for chunk in source.chunks(ReadRequest(batch_bytes, schema.notes, number_types=schema.number_types)):
            _keep_as_written(schema, find_columns(text, chunk.columns) + find_columns(labels, chunk.columns))
            if like:
                for name in chunk.columns:
                    schema.formats.setdefault(name, like.get(plain_name(name), Format("text")))
            else:  # a later batch may hold 007
                _keep_as_written(schema, filter(CODE_NAME.search, chunk.columns))
            chunk = schema.with_plain_numbers(chunk)
            typed, doubtful = schema.learn(chunk)
            if doubtful and not seen_all:
                seen_all = _look_ahead(source, schema, doubtful, batch_bytes)
            frame = schema.finish(chunk, typed, doubtful)
            yield _typed_table(_with_labels(frame, chunk, labels), schema)


def _typed_table(frame: pl.DataFrame, schema: Schema) -> TypedTable:
    table = TypedTable(frame, schema.notes.take())
    table.formats = dict(schema.formats)
    table.unparsed = schema.unparsed
    table.written = schema.written
    return table


def _open(path: Path, options: ReadOptions) -> Source:
    require_polars()
    return open_source(File(path.expanduser(), options))


def _new_schema(source: Source) -> Schema:
    options = source.file.options
    given = Format(decimal=options.decimal or "", date_order=options.date_order or "", format1=options.format1)
    return Schema(given, source.separator, {})


def _keep_as_written(schema: Schema, names: Iterable[str]) -> None:
    for name in names:
        schema.formats[name] = Format("text")


def _look_ahead(source: Source, schema: Schema, doubtful: list[pl.Series], chunk_bytes: int) -> bool:
    """Learn from the file until the doubtful columns are settled. Returns whether that took all of it."""
    for chunk in source.chunks(ReadRequest(chunk_bytes, number_types=schema.number_types)):
        schema.learn(schema.with_plain_numbers(chunk))
        _, still_doubtful = schema.learn(pl.DataFrame(doubtful))
        if not still_doubtful:
            return False
    return True


def _load(
    path: Path, options: ReadOptions, text: str | Iterable[str] | Literal[True] | None, labels: str | None = None
) -> tuple[pl.DataFrame, Schema]:
    with naming_damage(path):
        source = _open(path, options)
        if text is True:
            schema = _new_schema(source)
            frame = _joined(list(source.chunks(ReadRequest(CHUNK_BYTES, schema.notes, every_row=True))))
            return pl.DataFrame(list(map(_verbatim, frame))), schema
        as_written = [text] if isinstance(text, str) else list(text or ())
        if labels is not None:
            as_written.append(labels)
        cells, schema = _gather(source, as_written)
        frame = _with_labels(schema.finish(cells, *schema.learn(cells)), cells, labels)
    columns = [column for j, column in enumerate(frame, 1) if not _is_margin(column, j)]
    columns = [_without_midnights(column) if column.name in schema.formats else column for column in columns]
    # Taking any rows from a sparse column that is in pieces would copy all of it, each time.
    columns = [column.rechunk() if is_sparse(column.dtype) else column for column in columns]
    return pl.DataFrame(columns) if columns else frame, schema


def _verbatim(column: pl.Series) -> pl.Series:
    """Text in which only an empty cell is a gap."""
    return as_typed(blanked(as_text(column), [""]))


def _with_labels(frame: pl.DataFrame, cells: pl.DataFrame, labels: str | None) -> pl.DataFrame:
    """The typed frame, with the labels as they were before typing."""
    for name in find_columns(labels, cells.columns):
        if cells[name].dtype == pl.String:
            frame = frame.with_columns(_verbatim(cells[name]))
    return frame


def _is_margin(column: pl.Series, number: int) -> bool:
    """An empty column with no name: the margin of a sheet, or a separator at the end of each line."""
    return column.name == f"column_{number}" and len(column) > 0 and not column.count()


def _without_midnights(column: pl.Series) -> pl.Series:
    if not isinstance(column.dtype, pl.Datetime) or column.dtype.time_zone is not None:
        return column
    if all((part.dt.truncate("1d") == part).all() for part in (column.head(100), column)):  # the head mostly says no
        return column.dt.date()
    return column


def _gather(source: Source, text: list[str]) -> tuple[pl.DataFrame, Schema]:
    """All rows. Plain numbers, dates and truths are typed on the way, so that their text is never held at once.

    If such a column turns out to hold something else, its text is needed after all, and the file is read again.
    """
    not_plain: set[str] = set()
    while True:
        schema = _new_schema(source)
        chunks: list[pl.DataFrame] = []
        typed_early: set[str] = set()
        for chunk in source.chunks(ReadRequest(CHUNK_BYTES, schema.notes, number_types=schema.number_types)):
            _keep_as_written(schema, find_columns(text, chunk.columns))
            was_text = _text_columns(chunk)
            chunk = schema.with_plain_numbers(chunk, leaving=not_plain)
            chunk = schema.with_plain_dates_and_truths(chunk, leaving=not_plain, is_first=not chunks)
            not_plain |= _text_columns(chunk)
            typed_early |= was_text - not_plain
            chunks.append(chunk)
            if len(chunks) % CHECKED_CHUNKS == 0:
                _require_room(chunks)
        if not typed_early & not_plain:
            return _joined(chunks), schema


def _text_columns(chunk: pl.DataFrame) -> set[str]:
    return {name for name, dtype in zip(chunk.columns, chunk.dtypes, strict=True) if dtype == pl.String}


def _require_room(chunks: list[pl.DataFrame]) -> None:
    """Stop while there is still memory for half as much again."""
    n_bytes = len(chunks) * chunks[-1].estimated_size()
    require_memory(n_bytes / 2, "reading the rest of the table", "use a sample of its rows")


def _joined(chunks: list[pl.DataFrame]) -> pl.DataFrame:
    with suppress(pl.exceptions.PolarsError):  # four times as fast on wide chunks, but their types must agree
        return pl.concat(chunks)
    width = len({name for chunk in chunks for name in chunk.columns})
    check_width(width)
    n_gaps = sum(len(chunk) * (width - chunk.width) for chunk in chunks)
    require_memory(GAP_BYTES * n_gaps, f"a table with {width:,} columns", "keep fewer fields")
    return pl.concat(chunks, how="diagonal_relaxed")


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Turn the errors of a damaged or unreadable file into an `InputError`."""
    try:
        yield
    except UnicodeError as error:
        encoding = getattr(error, "encoding", "such")
        raise InputError(f"{path} is not {encoding} text throughout; set {option('encoding')}") from error
    except (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        first_line = str(error).partition("\n")[0]
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({first_line[:200]})"
        raise InputError(f"cannot read {path}: {cause}") from error
