"""Parquet: one file, or a folder of files, which may be partitioned as Hive does it (`year=2024/`)."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from rarefind.errors import InputError
from rarefind.reading.file import File
from rarefind.reading.source import ReadRequest, Source, lazy_chunks
from rarefind.wording import counted, listed

SIGNATURE = b"PAR1"
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# These keep the files of deleted rows beside the present ones. A pattern finds what marks each one's folder.
TABLE_FORMATS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}


class ParquetFile(NamedTuple):
    """Plain values, so that a worker with another version of polars can take it."""

    path: Path
    partition: dict[str, str | None]

    def scan(self) -> pl.LazyFrame:
        # polars' own Hive support fails on a folder whose files differ in their extensions. Given one file, it also
        # takes columns from the folders above the table, and they overwrite the file's columns of the same name.
        table = pl.scan_parquet(self.path, glob=False, hive_partitioning=False)
        schema = table.collect_schema()
        coarser = {name: _in_microseconds(dtype) for name, dtype in schema.items()}
        if coarser != dict(schema):
            downcast = pl.ScanCastOptions(datetime_cast="nanosecond-downcast")
            table = pl.scan_parquet(
                self.path, glob=False, hive_partitioning=False, schema=coarser, cast_options=downcast
            )
        return table.with_columns(pl.lit(value, pl.String).alias(name) for name, value in self.partition.items())


class Parquet(Source):
    @staticmethod
    def recognises(file: File) -> bool:
        return file.path.is_dir() or (file.head.startswith(SIGNATURE) and b"\0" in file.head)

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        files, others = _contents(self.file.path)
        if others:
            names = listed((other.relative_to(self.file.path) for other in others), most=3)
            request.notes.set_aside.append(f"set aside {counted(len(others), 'file')} in other formats: {names}")
        parts = [file.scan() for file in files]
        if len({frozenset(part.collect_schema()) for part in parts}) > 1:
            request.notes.guesses.append(
                "the files differ in their columns; a column that a file lacks is empty in its rows"
            )
        return lazy_chunks(pl.concat(parts, how="diagonal_relaxed"), request)


def parquet_files(path: Path) -> list[ParquetFile]:
    """The files that are a table, to be read apart. There are none if it takes more than that to read the table."""
    if _table_format(path):
        return []
    files, others = _contents(path)
    return [] if others else files


def _in_microseconds(dtype: pl.DataType) -> pl.DataType:
    """Nanoseconds end in the year 2262, and the INT96 times of Spark and Impala often hold 9999-12-31."""
    if isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns":
        return pl.Datetime("us", dtype.time_zone)
    return dtype


def _contents(path: Path) -> tuple[list[ParquetFile], list[Path]]:
    """The Parquet files in the order of their names, and the other files that might hold rows."""
    if path.is_file():
        return [ParquetFile(path, {})], []
    folder = path.absolute()
    while "=" in folder.name:  # a partition of a larger table
        folder = folder.parent
        _refuse_table_format(folder)
    files = []
    others = []
    for file in sorted(_data_files(path, above=[]), key=_natural_order):
        with file.open("rb") as stream:
            signature = stream.read(len(SIGNATURE))
        if signature == SIGNATURE or file.suffix.lower() in (".parquet", ".pq"):
            files.append(ParquetFile(file, _partition(file.parent.relative_to(path))))
        elif signature:
            others.append(file)
    if not files:
        raise InputError(f"{path} is a folder with no Parquet files; give one file, or a folder of Parquet files")
    return files, others


def _data_files(folder: Path, above: list[Path]) -> Iterator[Path]:
    """Links are followed, unless they lead back up. What Hadoop hides, such as _SUCCESS and .crc files, is left out."""
    real = folder.resolve()
    if real in above:
        return
    _refuse_table_format(folder)
    for entry in folder.iterdir():
        is_partition = entry.is_dir() and "=" in entry.name
        if entry.name.startswith((".", "_")) and not is_partition:
            continue
        if entry.is_dir():
            yield from _data_files(entry, [*above, real])
        elif entry.is_file() or not entry.exists():  # a broken link fails when it is opened
            yield entry


def _natural_order(path: Path) -> str:
    """So that part-2 comes before part-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


def _partition(folders: Path) -> dict[str, str | None]:
    values: dict[str, str | None] = {}
    for folder in folders.parts:
        name, _, value = folder.partition("=")
        if name and value:
            values[unquote(name)] = None if value == NULL_PARTITION else unquote(value)
    return values


def _table_format(folder: Path) -> str | None:
    return next((name for name, marker in TABLE_FORMATS.items() if any(folder.glob(marker))), None)


def _refuse_table_format(folder: Path) -> None:
    name = _table_format(folder)
    if name == "Delta":
        raise InputError(f"{folder} is a Delta table, whose files also hold deleted rows; give that folder itself")
    if name:
        raise InputError(
            f"{folder} is a table in Apache {name}'s format, whose files also hold deleted rows; "
            "export its present rows as Parquet or CSV"
        )
