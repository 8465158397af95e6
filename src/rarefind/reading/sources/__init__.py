"""The file formats, a module each. To add one, subclass `Source` and list it in `SOURCES`."""

from rarefind.errors import InputError
from rarefind.reading.file import File
from rarefind.reading.source import Source
from rarefind.reading.sources.arrow import Arrow
from rarefind.reading.sources.delimited import Delimited
from rarefind.reading.sources.delta import Delta
from rarefind.reading.sources.foreign import Foreign
from rarefind.reading.sources.json_rows import JsonArray, JsonLines
from rarefind.reading.sources.npy import Npy
from rarefind.reading.sources.parquet import Parquet
from rarefind.reading.sources.workbook import Workbook

# The first that recognises a file reads it. Binary formats come before text, and the least particular last.
SOURCES: list[type[Source]] = [
    Delta,
    Parquet,
    Arrow,
    Npy,
    Workbook,
    Foreign,
    JsonLines,
    JsonArray,
    Delimited,
]


def open_source(file: File) -> Source:
    if not file.path.exists():
        raise InputError(f"no file {file.path}")
    if not file.path.is_file() and not file.path.is_dir():
        raise InputError(f"{file.path} is a pipe or a device; save it as a file")
    source = next(source for source in SOURCES if source.recognises(file))
    return source(file)
