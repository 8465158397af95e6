"""Find answered rows again after the table was re-sorted, extended or edited."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import polars as pl

from rarefind.frames.keys import row_keys
from rarefind.frames.text import as_text, folded
from rarefind.project.old_keys import Reading, find_old_keys
from rarefind.project.store import Entry

SMALL_TABLE_CELLS = 1_000_000  # digesting all of these costs about as much as a few calls for one row
IDLE_TABLE_CELLS = 30_000_000
SKETCH_CELLS = 32
SKETCH_DIGITS = 4
KEPT_SHARE = 0.5  # of a row's filled cells, for it to count as edited and not as another row with the same number

# The table as it was read earlier, with other options or fewer columns. Each has today's rows in today's order.
EarlierViews = Callable[[], Iterable[Reading]]


class Place(NamedTuple):
    row: int
    is_edited: bool = False


class RowIndex:
    """A table's rows by key and by id. A large table is digested whole only if an answer is not where it was."""

    def __init__(self, frame: pl.DataFrame, id_column: str | None, earlier_views: EarlierViews = tuple) -> None:
        self.frame, self.id_column, self._earlier_views = frame, id_column, earlier_views
        self._keys: dict[int, str] = {}
        self._n_cells = len(frame) * frame.width

    @cached_property
    def all_keys(self) -> pl.Series:
        return row_keys(self.frame)

    def use_idle_time(self) -> None:
        """Digest the whole table if that takes only a moment, which makes every later answer quicker."""
        if self._n_cells <= IDLE_TABLE_CELLS:
            _ = self.all_keys, self.id_column and self._content.all_keys

    def keys(self, rows: Sequence[int]) -> list[str]:
        if len(rows) and (self._n_cells <= SMALL_TABLE_CELLS or "all_keys" in vars(self)):
            return self.all_keys.gather(list(rows)).to_list()
        if new := [row for row in rows if row not in self._keys]:
            self._keys.update(zip(new, row_keys(self.frame[new]), strict=True))
        return [self._keys[row] for row in rows]

    def ids(self, rows: Sequence[int]) -> list[str | None]:
        if self.id_column is None or not len(rows):
            return [None] * len(rows)
        return as_text(self.frame[self.id_column].gather(list(rows))).to_list()

    def identify(self, rows: Sequence[int]) -> list[Entry]:
        """For each row, an entry that holds all that `locate` can use."""
        entries = [Entry("", key=key, row=row + 1) for row, key in zip(rows, self.keys(rows), strict=True)]
        if self.id_column is None or not entries:
            return entries
        if not self._content.frame.width:
            return [entry._replace(id=id) for entry, id in zip(entries, self.ids(rows), strict=True)]
        sketches = _sketches(self._content.frame[list(rows)])
        details = zip(entries, self.ids(rows), self._content.keys(rows), sketches, strict=True)
        return [entry._replace(id=id, content_key=key, sketch=sketch) for entry, id, key, sketch in details]

    def locate(self, entries: Sequence[Entry]) -> list[Place | None]:
        """Where each entry's row is now, or `None` if it is gone."""
        places: list[Place | None] = [None] * len(entries)
        for search in (self._in_place, self._by_key, self._by_earlier_key, self._after_edit):
            if missing := [i for i, place in enumerate(places) if place is None]:
                for i, place in zip(missing, search([entries[i] for i in missing]), strict=True):
                    places[i] = place
        return places

    def find_keys(self, keys: Sequence[str | None]) -> list[int | None]:
        return _find(self.all_keys, keys, unique=False)

    def find_ids(self, ids: Sequence[str | None]) -> list[int | None]:
        """The row of each id that exactly one row has: as written or, failing that, as a spreadsheet leaves it."""
        if self.id_column is None:
            return [None] * len(ids)
        column = as_text(self.frame[self.id_column])
        rows = _find(column, ids, unique=True)
        if None not in rows:
            return rows
        loose = _find(_loose_ids(column), _loose_ids(pl.Series(ids, dtype=pl.String)).to_list(), unique=True)
        return [other if row is None else row for row, other in zip(rows, loose, strict=True)]

    @cached_property
    def _content(self) -> "RowIndex":
        return RowIndex(pl.DataFrame([column for column in self.frame if column.name != self.id_column]), None)

    @cached_property
    def _earlier(self) -> list[Reading]:
        return list(self._earlier_views())

    def _in_place(self, entries: list[Entry]) -> list[Place | None]:
        rows = [min(max(entry.row or 1, 1), len(self.frame)) - 1 for entry in entries]
        found = zip(entries, rows, self.keys(rows), strict=True)
        return [Place(row) if key == entry.key else None for entry, row, key in found]

    def _by_key(self, entries: list[Entry]) -> list[Place | None]:
        return _places(self.find_keys([entry.key for entry in entries]))

    def _by_earlier_key(self, entries: list[Entry]) -> list[Place | None]:
        places: list[Place | None] = [None] * len(entries)
        for earlier in self._earlier:
            hints = [entry.row - 1 if entry.row else None for entry in entries]
            rows = find_old_keys(earlier, [entry.key or "r0" for entry in entries], hints)
            places = [place or other for place, other in zip(places, _places(rows), strict=True)]
        return places

    def _after_edit(self, entries: list[Entry]) -> list[Place | None]:
        if self.id_column is None or not any(entry.id for entry in entries):
            return [None] * len(entries)
        by_id = self.find_ids([entry.id for entry in entries])
        if not self._ids_count_rows():
            return _places(by_id, is_edited=True)
        # Such ids are often made anew by each export, and then name other rows. The cells have to vouch for them.
        by_content = self._content.find_keys([entry.content_key for entry in entries])
        sketches = _sketches(self._content.frame[[row or 0 for row in by_id]])
        vouched = [
            row if row is not None and _overlap(entry.sketch or "", sketch) >= KEPT_SHARE else None
            for entry, row, sketch in zip(entries, by_id, sketches, strict=True)
        ]
        is_renumbered = any(moved is not None and row is None for moved, row in zip(by_content, vouched, strict=True))
        if is_renumbered:
            return _places(by_content)
        return [
            place or edited for place, edited in zip(_places(by_content), _places(vouched, is_edited=True), strict=True)
        ]

    def _ids_count_rows(self) -> bool:
        """Whether the ids, after any letters, are whole numbers with few gaps, in whatever order."""
        digits = as_text(self.frame[self.id_column or ""]).str.extract(r"^\D*([0-9]{1,18})$")
        numbers = digits.drop_nulls().cast(pl.Int64).to_numpy()
        return len(numbers) > len(digits) / 2 and int(numbers.max() - numbers.min()) < 2 * len(digits)


def _places(rows: Iterable[int | None], is_edited: bool = False) -> list[Place | None]:
    return [None if row is None else Place(row, is_edited) for row in rows]


def _find(column: pl.Series, wanted: Sequence[str | None], *, unique: bool) -> list[int | None]:
    """The first row with each wanted value; with `unique`, only if it is also the last."""
    rows = column.is_in(pl.Series(wanted, dtype=pl.String).drop_nulls().implode()).arg_true()
    values = column.gather(rows)
    keep = values.is_unique() if unique else values.is_first_distinct()
    row_of = dict(zip(values.filter(keep), rows.filter(keep), strict=True))
    return [row_of.get(value) for value in wanted]


def _loose_ids(ids: pl.Series) -> pl.Series:
    return folded(ids).str.replace(r"^0+([0-9]+)$", "${1}")


def _sketches(rows: pl.DataFrame) -> list[str]:
    """For each row, the smallest short digests of its filled cells. Two versions of a row share most of theirs."""
    names, sketches = rows.columns, []
    for cells in zip(*(as_text(column).to_list() for column in rows), strict=True):
        filled = (f"{name}={cell}" for name, cell in zip(names, cells, strict=True) if cell not in (None, "", "0"))
        digests = sorted({zlib.crc32(text.encode()) % 16**SKETCH_DIGITS for text in filled})
        sketches.append(" ".join(f"{digest:0{SKETCH_DIGITS}x}" for digest in digests[:SKETCH_CELLS]))
    return sketches


def _overlap(sketch: str, other: str) -> float:
    first, second = set(sketch.split()), set(other.split())
    return len(first & second) / max(min(len(first), len(second)), 1)
