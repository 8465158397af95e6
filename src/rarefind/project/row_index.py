"""A table's rows by key and by id, and the cells that a project keeps of them."""

import json
from collections.abc import Collection, Sequence
from functools import cached_property

import polars as pl

from rarefind.frames.keys import as_digests, as_keys, row_digests
from rarefind.frames.text import as_text, folded

SMALL_TABLE_CELLS = 1_000_000  # digesting all of these costs about as much as a few calls for one row
IDLE_TABLE_CELLS = 30_000_000  # about a second's work


class RowIndex:
    """A large table is digested whole only when a row is looked for."""

    def __init__(self, frame: pl.DataFrame, id_column: str | None, ignored: Collection[str] = ()) -> None:
        self.frame = frame
        self.id_column = id_column
        self.ignored = set(ignored)
        self._keys: dict[int, str] = {}
        self._n_cells = len(frame) * frame.width

    @cached_property
    def digests(self) -> pl.Series:
        """Every row's key, as a number."""
        return pl.Series("digest", row_digests(self.frame))

    def use_idle_time(self) -> None:
        """Digest the whole table if that takes only a moment, which makes every later answer quicker."""
        if self._n_cells <= IDLE_TABLE_CELLS:
            _ = self.digests

    def keys(self, rows: Sequence[int]) -> list[str]:
        new = [row for row in rows if row not in self._keys]
        if new:
            takes_all = self._n_cells <= SMALL_TABLE_CELLS or "digests" in vars(self)
            digests = self.digests[new].to_numpy() if takes_all else row_digests(self.frame[new])
            self._keys.update(zip(new, as_keys(digests).to_list(), strict=True))
        return [self._keys[row] for row in rows]

    def ids(self, rows: Sequence[int]) -> list[str | None]:
        if self.id_column is None or not len(rows):
            return [None] * len(rows)
        return as_text(self.frame[self.id_column].gather(list(rows))).to_list()

    def cells(self, rows: Sequence[int]) -> list[str]:
        """What a project keeps of each row: all but the ignored columns."""
        if not len(rows):
            return []
        return as_json([column for column in self.frame[list(rows)] if column.name not in self.ignored])

    def find_keys(self, keys: Sequence[str | None]) -> list[int | None]:
        return find_values(self.digests, as_digests(keys), unique=False)

    def find_ids(self, ids: Sequence[str | None]) -> list[int | None]:
        if self.id_column is None:
            return [None] * len(ids)
        return find_ids(self.frame[self.id_column], ids)


def as_json(columns: Sequence[pl.Series]) -> list[str]:
    """Each row as a JSON object of text and nulls."""
    return pl.DataFrame([as_text(column) for column in columns]).write_ndjson().split("\n")[:-1]


def json_cells(cells: dict[str, str | None]) -> str:
    """One row as `as_json` writes it."""
    return json.dumps(cells, ensure_ascii=False, separators=(",", ":"))


def find_ids(column: pl.Series, ids: Sequence[str | None]) -> list[int | None]:
    """The row of each id that exactly one row has: as written or, failing that, as a spreadsheet leaves it."""
    column = as_text(column)
    rows = find_values(column, ids, unique=True)
    if None not in rows:
        return rows
    loose = find_values(_loose_ids(column), _loose_ids(pl.Series(ids, dtype=pl.String)).to_list(), unique=True)
    return [other if row is None else row for row, other in zip(rows, loose, strict=True)]


def find_values(column: pl.Series, wanted: Sequence[str | int | None], *, unique: bool) -> list[int | None]:
    """The first row with each wanted value; with `unique`, only if it is also the last."""
    rows = column.is_in(pl.Series(wanted, dtype=column.dtype).drop_nulls().implode()).arg_true()
    values = column.gather(rows)
    is_kept = values.is_unique() if unique else values.is_first_distinct()
    row_of = dict(zip(values.filter(is_kept), rows.filter(is_kept), strict=True))
    return [row_of.get(value) for value in wanted]


def counts_rows(column: pl.Series, *, without_gaps: bool = False) -> bool:
    """Whether the cells, after any letters, number the rows, in whatever order. Each export may make such ids anew."""
    if not column.dtype.is_integer():
        column = as_text(column).str.extract(r"^\D*([0-9]{1,18})$").cast(pl.Int64)
    numbers = column.drop_nulls()
    if len(numbers) <= len(column) / 2:
        return False
    span = int(numbers.max()) - int(numbers.min()) + 1  # type: ignore[arg-type]
    if without_gaps:
        return span == len(column) and numbers.n_unique() == span
    return span <= 2 * len(column)


def _loose_ids(ids: pl.Series) -> pl.Series:
    return folded(ids).str.replace(r"^0+([0-9]+)$", "${1}")
