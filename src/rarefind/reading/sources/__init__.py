"""The file formats, a module each. To add one, subclass `Source` and list it in `SOURCES`."""

from rarefind.errors import InputError, option
from rarefind.reading.database import Database
from rarefind.reading.file import File
from rarefind.reading.source import Source
from rarefind.reading.sources.arff import Arff
from rarefind.reading.sources.arrays import Mat, Npz
from rarefind.reading.sources.arrow import Arrow
from rarefind.reading.sources.astronomy import Ecsv, Fits, Ipac, VoTable
from rarefind.reading.sources.delimited import Delimited
from rarefind.reading.sources.delta import Delta
from rarefind.reading.sources.duckdb import DuckDb
from rarefind.reading.sources.fcs import Fcs
from rarefind.reading.sources.foreign import Foreign
from rarefind.reading.sources.h5ad import H5ad
from rarefind.reading.sources.json_rows import JsonDocument, JsonLines
from rarefind.reading.sources.log import Log
from rarefind.reading.sources.npy import Npy
from rarefind.reading.sources.parquet import Parquet
from rarefind.reading.sources.postgresql import PostgreSql
from rarefind.reading.sources.sparse_text import Libsvm, MatrixMarket
from rarefind.reading.sources.sqlite import Sqlite
from rarefind.reading.sources.workbook import Workbook
from rarefind.reading.sources.zeek import Zeek
from rarefind.reading.zips import ZipMember, unzipped

# The first that recognises a file reads it. Binary formats come before text, and the least particular last.
SOURCES: list[type[Source]] = [
    Delta,
    Parquet,
    Arrow,
    Npy,
    Npz,
    Mat,
    Workbook,
    Sqlite,
    DuckDb,
    H5ad,
    Fits,
    Fcs,
    Ecsv,
    Ipac,
    VoTable,
    Foreign,
    JsonDocument,
    JsonLines,
    Zeek,
    Arff,
    MatrixMarket,
    Libsvm,
    Log,
    Delimited,
]


def open_source(file: File) -> Source:
    if PostgreSql.recognises(file):  # an address, and so no file to look into
        return PostgreSql(file)
    if not file.path.exists():
        raise InputError(f"no file {file.path}")
    if not file.path.is_file() and not file.path.is_dir():
        raise InputError(f"{file.path} is a pipe or a device; save it as a file")
    file = unzipped(file)
    source = next(source for source in SOURCES if source.recognises(file))
    if file.options.query and not issubclass(source, Database):
        raise InputError(f"{file.path} is not an SQLite or DuckDB database; leave out {option('query')}")
    if isinstance(file, ZipMember) and not source.is_streamed:
        raise InputError(f'"{file.member}" cannot be read while it is inside {file.path}; unzip it first')
    return source(file)
