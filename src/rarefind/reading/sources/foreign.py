"""Files that can be recognised but not read. Each is refused by its name, and not taken for text."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from rarefind.errors import InputError
from rarefind.reading.file import File
from rarefind.reading.source import ReadRequest, Source

SAVE_AGAIN = "save its table as CSV, xlsx, Parquet or JSON Lines"
SHORTEST_SIGNATURE = 3  # bytes; many a column's name starts with two that some format has taken

_TEXT_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_CONTROL_CODE = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")


class ForeignFormat(NamedTuple):
    signature: bytes  # a pattern for the start of the file
    name: str
    way_out: str = SAVE_AGAIN


def _through(reader: str) -> str:
    return f"read it with {reader}, and pass that frame or save it as Parquet"


# Formats that hold tables, and so have a way out of their own. puremagic names all others.
FORMATS = [
    ForeignFormat(rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01[\x00\x01]", "a Stata file", _through("pandas.read_stata")),
    ForeignFormat(rb"\$FL[23]@\(#\)", "an SPSS file", _through("pandas.read_spss")),
    ForeignFormat(rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB", "a SAS file", _through("pandas.read_sas")),
    ForeignFormat(rb"RD[XA][23]\n|X\n\x00\x00\x00[\x02\x03]", "a file of R objects", "in R, save it with write.csv"),
    ForeignFormat(rb"MATLAB 7\.3 MAT", "a MATLAB 7.3 file", "in MATLAB, save it again with -v7"),
    ForeignFormat(rb"\x89HDF\r\n", "an HDF5 or netCDF-4 file", _through("pandas.read_hdf, h5py or xarray")),
    ForeignFormat(rb"CDF[\x01\x02\x05]", "a netCDF file", _through("xarray")),
    ForeignFormat(rb"Obj\x01", "an Avro file", _through("polars.read_avro")),
    ForeignFormat(rb"ORC[\x00-\x08\x0b\x0e-\x1f]|ORC\n.{0,16}\x00", "an ORC file", _through("pandas.read_orc")),
    ForeignFormat(rb"\xff{4}.{2}\x00\x00", "an Arrow stream", _through("polars.read_ipc_stream")),
    ForeignFormat(rb"root\x00", "a ROOT file", _through("uproot")),
    ForeignFormat(rb"\x80[\x02-\x05]", "a Python pickle", f"opening one can run code, so {SAVE_AGAIN}"),
    ForeignFormat(rb"\xd4\xc3\xb2\xa1|\xa1\xb2\xc3\xd4|\n\r\r\n.{4}[M\x1a]", "a packet capture", "have Zeek log it"),
    ForeignFormat(rb"ElfFile\x00", "a Windows event log", "export it from Event Viewer as CSV"),
    ForeignFormat(rb"LPKSHHRH", "a systemd journal", "save it with journalctl -o json"),
    ForeignFormat(rb".{257}ustar[\x00 ]", "a tar archive", "unpack it first"),
    ForeignFormat(rb"%PDF-", "a PDF document"),
    ForeignFormat(rb"\{\\rtf", "an RTF document"),
    ForeignFormat(rb"(?i:(\xef\xbb\xbf)?\s*<(!doctype html|html|table)[\s>])", "HTML", _through("pandas.read_html")),
    ForeignFormat(rb"(\xef\xbb\xbf)?\s*<(\?xml |\w+ xmlns)", "XML", _through("pandas.read_xml")),
    ForeignFormat(rb"OFXHEADER:", "an OFX statement", "download it from the bank as CSV"),
    ForeignFormat(rb"!Type:", "a QIF statement", "download it from the bank as CSV"),
    ForeignFormat(rb"-- (MySQL|MariaDB) dump|--\r?\n-- PostgreSQL database dump", "an SQL dump", "restore it first"),
    ForeignFormat(rb">[^\n]*\n[A-Z]{40}|@[^\n]*\n[ACGTN]{20,}\r?\n\+", "a FASTA or FASTQ file of sequences"),
]


class Foreign(Source):
    is_streamed = True

    @staticmethod
    def recognises(file: File) -> bool:
        return _format_of(file) is not None

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        found = _format_of(self.file)
        assert found is not None
        raise InputError(f"{self.file.path} is {found.name}, which rarefind does not read; {found.way_out}")


def _format_of(file: File) -> ForeignFormat | None:
    head = file.head
    for known in FORMATS:
        if re.match(known.signature, head, re.DOTALL):
            return known
    if file.options.encoding or head.startswith(_TEXT_MARKS) or not _CONTROL_CODE.search(head):
        return None
    import puremagic

    with suppress(puremagic.PureError):
        for match in puremagic.magic_string(head):
            if match.offset >= 0 and len(match.byte_match.strip(b"\0")) >= SHORTEST_SIGNATURE:
                return ForeignFormat(match.byte_match, f'in the format "{match.name}"')
    return None
