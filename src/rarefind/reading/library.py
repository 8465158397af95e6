"""Reading through another project's library."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from rarefind.errors import InputError
from rarefind.reading.file import File
from rarefind.reading.source import FEWEST_ROWS, ReadRequest
from rarefind.wording import shortened

CAUSE_CHARACTERS = 200  # some libraries quote whole lines of the file
CELL_BYTES = 8
FEWEST_CELLS = 2**20  # in a chunk; with fewer, the calls for each column take longer than a library takes for its cells


@contextmanager
def library_reading(file: File, format_name: str) -> Iterator[None]:
    """Turn the library's errors into an `InputError`, and drop its warnings, which are about units and standards."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # on a damaged file, these libraries raise errors of every kind
        cause = shortened(str(error).strip().partition("\n")[0], CAUSE_CHARACTERS) or "it is damaged or cut short"
        raise InputError(f"cannot read {file.path} as {format_name}: {cause}") from error


def rows_in_chunk(request: ReadRequest, n_columns: int) -> int:
    """For a source whose cells are typed already."""
    n_cells = max(FEWEST_CELLS, request.chunk_bytes // CELL_BYTES)
    return max(FEWEST_ROWS, n_cells // max(n_columns, 1))
