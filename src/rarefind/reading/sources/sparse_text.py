"""Sparse matrices as text: Matrix Market and libsvm."""

import io
import re
from collections.abc import Iterator
from itertools import repeat

import polars as pl

from rarefind.compute.memory import require_memory
from rarefind.frames.convert import as_frame, sparse_frame
from rarefind.reading.file import File
from rarefind.reading.library import library_reading
from rarefind.reading.source import ReadRequest, Source

NAME_BYTES = 100  # for each row and column that a file announces, however few entries it has

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LIBSVM_ROW = re.compile(rf"{_NUMBER}(?:\s+qid:\d+)?((?:\s+(?:0|[1-9]\d*):{_NUMBER})*)\s*(?:#.*)?")


class MatrixMarket(Source):
    is_streamed = True

    @staticmethod
    def recognises(file: File) -> bool:
        return file.first_lines.startswith("%%MatrixMarket")

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        from scipy.io import mminfo, mmread

        content = _content(self.file, request)
        with library_reading(self.file, "Matrix Market"):
            n_rows, n_columns, n_entries, *_ = mminfo(io.BytesIO(content))
            _require_room(n_rows + n_columns + n_entries // 4, self.file)
            frame = as_frame(mmread(io.BytesIO(content)))
        if any(self.file.path.parent.glob("*barcodes.tsv*")):
            request.notes.set_aside.append(
                "the rows of a 10x matrix are genes; for a row for each cell, save it as .h5ad with scanpy.read_10x_mtx"
            )
        yield frame


class Libsvm(Source):
    """The columns are named by the indices as written, so that two files agree whichever features they lack."""

    is_streamed = True

    @staticmethod
    def recognises(file: File) -> bool:
        lines = [line for line in file.first_lines.splitlines() if line.strip() and not line.startswith("#")]
        rows = [_LIBSVM_ROW.fullmatch(line) for line in lines]
        entries = [row[1] for row in rows if row]
        are_clock_times = all(re.fullmatch(r"(\s+[12]?\d:[0-5]\d)*", text) for text in entries)
        return len(entries) == len(lines) and not are_clock_times and file.options.separator is None

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        from sklearn.datasets import load_svmlight_file

        content = _content(self.file, request)
        with library_reading(self.file, "libsvm"):
            matrix, labels = load_svmlight_file(io.BytesIO(content), zero_based=True)
            _require_room(matrix.shape[1], self.file)
            first = min(1, matrix.indices.min(initial=1))
            names = [f"x{j}" for j in range(first, matrix.shape[1])]
            frame = sparse_frame(matrix[:, first:] if first else matrix, names)
        label = pl.Series("label", labels)
        if (label == label.cast(pl.Int64, strict=False)).all(ignore_nulls=False):
            label = label.cast(pl.Int64)
        yield frame.with_columns(label)


def _content(file: File, request: ReadRequest) -> bytes:
    """All text, with a line end after the last line. A plain file comes in one piece, which is then not copied."""
    size = max(request.chunk_bytes, file.path.stat().st_size)
    content = b"".join(filter(None, file.as_utf8(repeat(size), request.notes)))
    return content if content.endswith(b"\n") else content + b"\n"


def _require_room(n_items: int, file: File) -> None:
    require_memory(NAME_BYTES * n_items, f"reading {file.path}", "check the sizes and indices in it")
