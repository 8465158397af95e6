"""FITS tables, ECSV, VOTable and IPAC, through astropy. Masked cells are gaps, and units are left out."""

import io
import re
from abc import abstractmethod
from collections.abc import Iterator
from itertools import repeat
from types import ModuleType
from typing import Any

import polars as pl

from rarefind.errors import InputError
from rarefind.extras import require
from rarefind.frames.convert import as_frame, unique_names
from rarefind.reading.choosing import chosen_table
from rarefind.reading.file import HEAD_BYTES, File
from rarefind.reading.library import library_reading, rows_in_chunk
from rarefind.reading.source import ReadRequest, Source

# Keywords and comments after a backslash, up to four lines of names, types, units and nulls between bars, then data
# without bars. The sample may end before the data starts.
_IPAC = re.compile(rb"(?:\\.*\n|[ \r]*\n)*(?:\|.*\| *\r?\n){1,4}[^|\n]*\w[^|\n]*(?:\n|\Z)")
_LONG_IPAC_HEADER = re.compile(rb"(?:\\.*\n|[ \r]*\n)*(?:\|.*\n){0,3}[\\|].*\Z")


class _Astropy(Source):
    format_name = ""

    @abstractmethod
    def table(self, request: ReadRequest) -> Any:
        """The file as an astropy Table."""

    def library(self, module: str) -> ModuleType:
        return require(f"astropy.{module}", extra="science", purpose=f"reading {self.format_name}")

    def text(self, request: ReadRequest) -> str:
        return b"".join(self.file.as_utf8(repeat(request.chunk_bytes), request.notes)).decode()

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        with library_reading(self.file, self.format_name):
            table = self.table(request)
        n_rows = rows_in_chunk(request, len(table.columns))
        for start in range(0, max(len(table), 1), n_rows):
            yield as_frame(table[start : start + n_rows])


class Fits(_Astropy):
    format_name = "FITS"

    @staticmethod
    def recognises(file: File) -> bool:
        return file.head.startswith(b"SIMPLE  =")

    def table(self, request: ReadRequest) -> Any:
        fits = self.library("io.fits")
        with fits.open(self.file.path) as units:
            positions = [j for j, unit in enumerate(units) if isinstance(unit, fits.BinTableHDU | fits.TableHDU)]
            names = unique_names(units[j].name or j for j in positions)
        position = positions[names.index(chosen_table(names, self.file))]
        return self.library("table").Table.read(self.file.path, format="fits", hdu=position, memmap=True)


class Ecsv(_Astropy):
    format_name = "ECSV"

    @staticmethod
    def recognises(file: File) -> bool:
        return file.head.startswith(b"# %ECSV")

    def table(self, request: ReadRequest) -> Any:
        return self.library("io.ascii").read(self.text(request), format="ecsv", guess=False)


class Ipac(_Astropy):
    format_name = "an IPAC table"

    @staticmethod
    def recognises(file: File) -> bool:
        is_cut = len(file.head) == HEAD_BYTES
        return bool(_IPAC.match(file.head) or (is_cut and _LONG_IPAC_HEADER.match(file.head)))

    def table(self, request: ReadRequest) -> Any:
        return self.library("io.ascii").read(self.text(request), format="ipac", guess=False)


class VoTable(_Astropy):
    format_name = "a VOTable"

    @staticmethod
    def recognises(file: File) -> bool:
        return bool(re.match(rb"(?:\xef\xbb\xbf)?\s*<", file.head) and re.search(rb"<(?:\w+:)?VOTABLE\b", file.head))

    def table(self, request: ReadRequest) -> Any:
        with self.file.open() as stream:
            content = stream.read()
        if re.search(rb"<(?:\w+:)?STREAM\b[^>]*\bhref", content):  # astropy would fetch whatever it names
            raise InputError(f"{self.file.path} only links to its rows; give the file that it links to")
        document = self.library("io.votable").parse(io.BytesIO(content), verify="ignore")
        tables = list(document.iter_tables())
        names = unique_names(table.name or table.ID or position for position, table in enumerate(tables, 1))
        return tables[names.index(chosen_table(names, self.file))].to_table(use_names_over_ids=True)
