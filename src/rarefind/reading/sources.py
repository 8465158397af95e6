"""Each file format as a series of frames. Text is left as text."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import polars as pl

from rarefind.compute.memory import require_memory
from rarefind.errors import InputError
from rarefind.frames.convert import as_frame
from rarefind.frames.numbers import EITHER_MARK
from rarefind.frames.text import as_text
from rarefind.limits import check_width
from rarefind.reading.delimited import Delimited
from rarefind.reading.layout import TOP_ROWS, Notes, data_rows, find_header
from rarefind.reading.streams import TextFile, open_bytes

WORKBOOK_GROWTH = 40  # memory for each byte of a zipped workbook


class Source(NamedTuple):
    chunks: Callable[[int, Notes], Iterator[pl.DataFrame]]  # given a rough size in bytes; at least one frame
    separator: str = ""
    is_sheet: bool = False  # made for people to read, so it may have totals and the like

    def rows(self, size: int, notes: Notes) -> Iterator[pl.DataFrame]:
        """The chunks without the rows that are not data."""
        return data_rows(self.chunks(size, notes), notes) if self.is_sheet else self.chunks(size, notes)


def open_source(
    path: Path,
    *,
    separator: str | None,
    encoding: str | None,
    header: int | None,
    sheet: str | None,
    number_types: dict[str, Any],
) -> Source:
    """The reader for a file. Its first bytes decide the format, since names often lie."""
    if path.is_dir():
        return Source(partial(_parquet, path))
    if not path.is_file():
        raise InputError(f"{path} is a pipe or a device; save it as a file" if path.exists() else f"no file {path}")
    with open_bytes(path) as stream:
        start = stream.read(4096)
    if start.startswith(b"PAR1") and b"\0" in start:
        return Source(partial(_parquet, path))
    if start.startswith(b"ARROW1\0"):
        return Source(lambda size, notes: _batches(pl.scan_ipc(path, glob=False), size))
    if start.startswith(b"\x93NUMPY"):
        return Source(partial(_array, path))
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Source(lambda size, notes: iter([_workbook(path, sheet, header, notes)]), is_sheet=True)
    if start.startswith(
        (b"SQLite format", b"%PDF", b"\x89PNG", b"\x89HDF", b"\x28\xb5\x2f\xfd", b"\x80\x04", b"\x80\x05")
    ):
        raise InputError(f"{path} is not a table that can be read; save it as CSV, xlsx, Parquet or JSON Lines")
    file = TextFile.sniff(path, encoding)
    text = start.decode(file.encoding, "ignore")
    if text.count("\0") > len(text) / 10:
        raise InputError(f"{path} is not text, or is UTF-16 without its mark; for that, give --encoding utf-16-le")
    if re.match(r'\s*(\[\s*)?\{\s*["}]', text) or {".json", ".jsonl", ".ndjson"} & {
        *map(str.lower, path.suffixes[-2:])
    }:
        return Source(partial(_json_array if text.lstrip().startswith("[") else _json_lines, file))
    delimited = Delimited.sniff(file, separator, number_types)
    return Source(partial(delimited.chunks, header), delimited.separator, is_sheet=True)


def _batches(table: pl.LazyFrame, size: int) -> Iterator[pl.DataFrame]:
    check_width(len(table.collect_schema()))
    head = table.head(100).collect()
    if len(head) < 100:
        yield as_frame(head)
    else:
        n_rows = max(256, int(size * 100 / max(head.estimated_size(), 100)))
        yield from map(as_frame, table.collect_batches(chunk_size=n_rows))


def _parquet(path: Path, size: int, notes: Notes) -> Iterator[pl.DataFrame]:
    parts = parquet_parts(path)
    if len({frozenset(part.collect_schema()) for part in parts}) > 1:
        notes.guesses.append("the files differ in their columns; a column that a file lacks is empty in its rows")
    return _batches(pl.concat(parts, how="diagonal_relaxed"), size)


def parquet_parts(path: Path) -> list[pl.LazyFrame]:
    """One file, or a folder's files in the order of their names. Folders such as year=2024 add a column."""
    if path.is_file():
        return [pl.scan_parquet(path, glob=False, hive_partitioning=False)]
    parts = []
    for file in sorted(path.rglob("*"), key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file))):
        *folders, _ = steps = file.relative_to(path).parts
        if file.is_file() and file.suffix.lower() in (".parquet", ".pq") and not any(s[0] in "._" for s in steps):
            pairs = {unquote(name): unquote(value) for name, _, value in (f.partition("=") for f in folders) if value}
            part = pl.scan_parquet(file, glob=False, hive_partitioning=False)
            parts.append(part.with_columns(pl.lit(value).alias(name) for name, value in pairs.items()))
    if not parts:
        raise InputError(f"{path} is a folder with no Parquet files; give one file, or a folder of Parquet files")
    return parts


def _array(path: Path, size: int, notes: Notes) -> Iterator[pl.DataFrame]:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        raise InputError(f"cannot read {path}: it is cut short, compressed or holds Python objects") from error
    if array.ndim < 2 and not array.dtype.names:
        array = array.reshape(-1, 1)
    n_rows = max(256, size // max(1, array[:1].nbytes))
    for start in range(0, max(1, len(array)), n_rows):
        yield as_frame(np.array(array[start : start + n_rows]))


def _workbook(path: Path, sheet: str | None, header: int | None, notes: Notes) -> pl.DataFrame:
    import fastexcel

    require_memory(WORKBOOK_GROWTH * path.stat().st_size, f"reading {path}", "save the sheet as CSV")
    try:
        book = fastexcel.read_excel(path.read_bytes())
        load = partial(book.load_sheet, header_row=None, skip_rows=0)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f'{path} has no sheet "{sheet}"; its sheets are {", ".join(book.sheet_names)}')
        sheets = [load(name, dtypes="string") for name in ([sheet] if sheet else book.sheet_names)]
        chosen = max(sheets, key=lambda found: (found.visible == "visible", found.height * found.width))
        check_width(chosen.width)
        text = chosen.to_polars()
        numbers, truths = (load(chosen.name, dtypes=kind).to_polars() for kind in ("float", "boolean"))
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{path} is not a readable workbook; unzip it or remove its password, or save it again"
        ) from error
    if len(sheets) > 1:
        others = ", ".join(f'"{other.name}"' for other in sheets if other is not chosen)
        notes.guesses.append(f'read the largest sheet, "{chosen.name}", and not {others}; --sheet picks another')
    cells = pl.DataFrame(list(map(_sheet_column, text, numbers, truths)))
    top = [[cell or "" for cell in row] for row in cells.head(TOP_ROWS + max(0, header or 0)).rows()]
    names, n_above = find_header(top, header, notes)
    return cells[n_above:].rename(dict(zip(cells.columns, names, strict=True)))


def _sheet_column(text: pl.Series, numbers: pl.Series, truths: pl.Series) -> pl.Series:
    """A sheet's cells as text. The library's own text rounds numbers to nine decimals, and dates a time of day."""
    is_number = truths.is_not_null() & ~text.is_in(["true", "false"])  # it gives no truth value to text and dates
    exact = as_text(numbers)
    exact = exact.zip_with(~exact.str.contains(EITHER_MARK), exact + "0")  # so that 1.234 cannot mean 1234
    return exact.zip_with(is_number.fill_null(False), text).str.strip_prefix("1899-12-31 ").alias(text.name)


def _json_lines(file: TextFile, size: int, notes: Notes) -> Iterator[pl.DataFrame]:
    line = 0
    for block in file.blocks(repeat(size)):
        try:
            frame = pl.read_ndjson(block.encode(), infer_schema_length=None)
        except (pl.exceptions.PolarsError, OSError):  # polars gives no line, and takes neither NaN nor mixed types
            lines = enumerate(block.split("\n"), line + 1)
            frame = _records([_json(text, file, number) for number, text in lines if text.strip()], file)
        line += block.count("\n")
        yield as_frame(frame)
    if not line and not any(file.blocks([1])):
        raise InputError("the file is empty")


def _json_array(file: TextFile, size: int, notes: Notes) -> Iterator[pl.DataFrame]:
    require_memory(10 * file.path.stat().st_size, f"reading {file.path}", "save it as JSON Lines")
    with file.open() as stream:
        yield _records(_json(stream.read(), file, 1), file)


def _json(text: str, file: TextFile, line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        problem, line = getattr(error, "msg", "too deep or too long"), line + getattr(error, "lineno", 1) - 1
        raise InputError(f"{file.path}, line {line:,}: not JSON ({problem}); put one object on each line") from None


def _records(records: list[Any], file: TextFile) -> pl.DataFrame:
    def flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
        cells: dict[str, Any] = {}
        for name, value in record.items():
            cells |= flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
        return cells

    for record in records:
        if not isinstance(record, dict):
            raise InputError(f"{file.path}: {json.dumps(record)[:40]} is not a JSON object; make each row an object")
    return as_frame(list(map(flat, records))) if records else pl.DataFrame()
