"""Files of named arrays: NumPy's .npz and MATLAB's .mat."""

import subprocess
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from rarefind.frames.convert import as_frame
from rarefind.reading.choosing import chosen_table
from rarefind.reading.file import File
from rarefind.reading.library import library_reading
from rarefind.reading.source import ReadRequest, Source
from rarefind.reading.zips import is_npz, members_of
from rarefind.wording import listed

SPARSE_MEMBERS = {"format", "shape", "data"}  # in what scipy.sparse.save_npz writes
_TRIAL = "import sys, scipy.io; scipy.io.loadmat(sys.argv[1], appendmat=False)"


class Npz(Source):
    @staticmethod
    def recognises(file: File) -> bool:
        return is_npz(members_of(file))

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        with library_reading(self.file, "a NumPy archive"), self.file.path.open("rb") as stream:
            archive = np.load(stream, allow_pickle=False)
            if set(archive) >= SPARSE_MEMBERS:
                from scipy.sparse import load_npz

                stream.seek(0)
                arrays = {"matrix": load_npz(stream)}
            else:
                arrays = dict(archive)
            frame = _table_of(arrays, self.file, request)
        yield frame


class Mat(Source):
    @staticmethod
    def recognises(file: File) -> bool:
        return file.head.startswith(b"MATLAB 5.0 MAT-file")

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        from scipy.io import loadmat

        with library_reading(self.file, "a MATLAB file"), self.file.path.open("rb") as stream:
            # SciPy's reader can crash on a damaged tag, so a process that we can afford to lose reads the file first.
            trial = subprocess.run([sys.executable, "-P", "-c", _TRIAL, self.file.path], capture_output=True)
            if trial.returncode not in (0, 1):  # after an ordinary error, the call below gives its message
                raise ValueError("its contents are damaged")
            variables = loadmat(stream)
            arrays = {name: _from_matlab(array) for name, array in variables.items() if not name.startswith("__")}
            frame = _table_of(arrays, self.file, request)
        yield frame


def _from_matlab(array: Any) -> Any:
    """MATLAB has no vectors but matrices of one row or column, and keeps each word of a list in an array of its own."""
    if not isinstance(array, np.ndarray):
        return array
    if array.dtype.names:
        return np.array(None)  # a struct or an object, which is no column
    if array.ndim == 2 and 1 in array.shape:
        array = array.ravel()
    if array.dtype == object and all(cell.dtype.kind == "U" for cell in array.flat):
        return np.array(["".join(cell.flat) for cell in array.flat]).reshape(array.shape)
    return array


def _table_of(arrays: Mapping[str, Any], file: File, request: ReadRequest) -> pl.DataFrame:
    """A matrix, and beside it each vector with an entry for every row, as labels are kept. Or only such vectors."""
    from scipy.sparse import issparse

    matrices = [name for name, array in arrays.items() if array.ndim == 2 or (array.ndim and array.dtype.names)]
    vectors = {name: array for name, array in arrays.items() if array.ndim == 1 and name not in matrices}
    if matrices or not vectors:
        used = [chosen_table(matrices, file)]
        matrix = arrays[used[0]]
        if issparse(matrix):
            matrix.check_format()  # a damaged index would be followed out of the array
        frames = [as_frame(matrix)]
        n_rows = matrix.shape[0]
    else:
        used = []
        frames = []
        n_rows = max(map(len, vectors.values()))
    columns = {name: array for name, array in vectors.items() if len(array) == n_rows}
    if columns:
        frames.append(as_frame(columns))
    if others := [f'"{name}"' for name in arrays if name not in [*used, *columns]]:
        request.notes.set_aside.append(f"left out {listed(others)}: not a value for each of the {n_rows:,} rows")
    return pl.concat(frames, how="horizontal")
