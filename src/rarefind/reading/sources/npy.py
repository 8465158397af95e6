"""NumPy's format for one array."""

from collections.abc import Iterator
from tokenize import TokenError

import numpy as np
import polars as pl

from rarefind.errors import InputError
from rarefind.frames.convert import as_frame
from rarefind.reading.file import File
from rarefind.reading.source import FEWEST_ROWS, ReadRequest, Source


class Npy(Source):
    @staticmethod
    def recognises(file: File) -> bool:
        return file.head.startswith(b"\x93NUMPY")

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        path = self.file.path
        try:
            array = np.load(path, mmap_mode="r", allow_pickle=False)
        except (ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:  # its header is Python source
            raise InputError(f"cannot read {path}: it is damaged, compressed or holds Python objects") from error
        if array.ndim < 2 and not array.dtype.names:
            array = array.reshape(-1, 1)
        array = np.atleast_1d(array)
        if not array.nbytes:
            yield as_frame(np.array(array[:0]))
            return
        n_rows = max(FEWEST_ROWS, request.chunk_bytes // array[:1].nbytes)
        for start in range(0, len(array), n_rows):
            yield as_frame(np.array(array[start : start + n_rows]))
