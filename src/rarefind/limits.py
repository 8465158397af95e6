"""The sizes past which a table is refused."""

from rarefind.errors import InputError

MAX_COLUMNS = 20_000
MAX_CLASSES = 1_000
MAX_CELL_BYTES = 1_000_000


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"the table has {n_columns:,} columns and the limit is {MAX_COLUMNS:,}; "
            "keep fewer columns, or check that rows and columns are not swapped"
        )
