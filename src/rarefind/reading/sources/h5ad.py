"""AnnData's file: a row for each cell, with its name, one matrix of measurements, and the columns of `obs`.

Only that matrix is read, some rows at a time. `anndata.read_h5ad` would load every layer.
"""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import polars as pl

from rarefind.errors import option
from rarefind.extras import require
from rarefind.frames.convert import PCA, sparse_frame, with_observations
from rarefind.frames.series import series_of
from rarefind.reading.choosing import chosen_table
from rarefind.reading.file import File
from rarefind.reading.library import library_reading
from rarefind.reading.source import FEWEST_ROWS, ReadRequest, Source

FORMAT_NAME = "AnnData"
CHUNK_ENTRIES = 2**24  # each chunk lists the genes anew, which takes as long as reading a few million entries


class H5ad(Source):
    @staticmethod
    def recognises(file: File) -> bool:
        return file.head.startswith(b"\x89HDF") and (b"anndata" in file.head or file.path.suffix.lower() == ".h5ad")

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        io = _library("anndata.io")
        with _library("h5py").File(self.file.path, "r") as stored:
            with library_reading(self.file, FORMAT_NAME):
                place = self._place(stored, request)
                observations = io.read_elem(stored["obs"])
                is_embedding = place.startswith("obsm/")
                genes = io.read_elem(stored["raw/var" if place == "raw/X" else "var"]).index.tolist()
                matrix, n_entries = _by_rows(stored[place])
            n_rows = max(FEWEST_ROWS, CHUNK_ENTRIES * len(observations) // max(n_entries, 1))
            for start in range(0, max(len(observations), 1), n_rows):
                rows = slice(start, min(start + n_rows, len(observations)))
                with library_reading(self.file, FORMAT_NAME):
                    if is_embedding:
                        measured = series_of(place.removeprefix("obsm/"), matrix[rows]).to_frame()
                    else:
                        measured = sparse_frame(matrix[rows], genes)
                    frame = with_observations(observations.iloc[rows], measured)
                yield frame

    def _place(self, stored: Any, request: ReadRequest) -> str:
        """The path within the file of the matrix to read."""
        places = {name: name for name in ("X", "raw/X") if name in stored}
        places |= {name: f"layers/{name}" for name in stored.get("layers", ())}
        places |= {name: f"obsm/{name}" for name, item in stored.get("obsm", {}).items() if hasattr(item, "shape")}
        if not self.file.options.table and PCA in places:
            if "X" in places:
                request.notes.set_aside.append(f"using {PCA} in place of X; {option('table', 'X')} uses the genes")
            return places[PCA]
        if not self.file.options.table and "X" in places:
            return "X"
        return places[chosen_table(list(places), self.file)]


def _by_rows(stored: Any) -> tuple[Any, int]:
    """A matrix from which runs of rows can be taken quickly, and the number of its entries."""
    if hasattr(stored, "shape"):
        return stored, stored.size
    if stored.attrs.get("encoding-type") == "csr_matrix":
        return _StoredRows(stored), stored["data"].size
    return _library("anndata.io").read_elem(stored).tocsr(), stored["data"].size


class _StoredRows:
    """A CSR matrix in the file. anndata's own class for this uses SciPy's internals, and breaks with their releases."""

    def __init__(self, stored: Any) -> None:
        self._stored = stored

    def __getitem__(self, rows: slice) -> Any:
        from scipy.sparse import csr_array

        starts = self._stored["indptr"][rows.start : rows.stop + 1]
        entries = slice(starts[0], starts[-1])
        arrays = (self._stored["data"][entries], self._stored["indices"][entries], starts - starts[0])
        matrix = csr_array(arrays, shape=(len(starts) - 1, self._stored.attrs["shape"][1]))
        matrix.check_format()
        return matrix


def _library(module: str) -> ModuleType:
    return require(module, extra="science", purpose="reading .h5ad")
