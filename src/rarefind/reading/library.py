"""Reading through another project's library."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from rarefind.errors import InputError
from rarefind.reading.file import File
from rarefind.wording import shortened

CAUSE_CHARACTERS = 200  # some libraries quote whole lines of the file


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
