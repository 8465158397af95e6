"""Weka's ARFF, in which OpenML keeps its tables."""

import io
import re
from collections.abc import Iterator
from itertools import repeat

import numpy as np
import polars as pl

from rarefind.errors import InputError
from rarefind.frames.convert import as_frame
from rarefind.reading.file import File
from rarefind.reading.library import library_reading
from rarefind.reading.source import ReadRequest, Source

_START = re.compile(r"(?i)\s*(?:%.*\s+)*+@relation\s")
WAY_OUT = "if it has string attributes, sparse rows or accents, which SciPy does not read, have Weka save it as CSV"


class Arff(Source):
    is_streamed = True

    @staticmethod
    def recognises(file: File) -> bool:
        is_commented = ".arff" in file.suffixes and file.first_lines.lstrip().startswith("%")  # for many pages
        return is_commented or bool(_START.match(file.first_lines))

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        from scipy.io.arff import loadarff

        text = b"".join(self.file.as_utf8(repeat(request.chunk_bytes), request.notes)).decode()
        top, *rows = re.split(r"(?im)^(?=@data)", text, maxsplit=1)
        if rows and '"' not in rows[0] and "\\'" not in rows[0]:
            text = top + rows[0].replace("'", '"')  # SciPy knows Weka's quotes only if the first row has some
        try:
            with library_reading(self.file, "ARFF"):
                records, _ = loadarff(io.StringIO(text, newline=None))
                frame = as_frame({name.strip("'\""): _column(records[name]) for name in records.dtype.names})
        except InputError as error:
            raise InputError(f"{error}; {WAY_OUT}") from error
        yield frame


def _column(values: np.ndarray) -> np.ndarray | pl.Series:
    if values.dtype.kind == "S":
        return pl.Series(values).cast(pl.String).replace("?", None)
    return values
