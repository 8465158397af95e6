"""Follow answers to their rows in today's table, by the cheapest and surest means first."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import polars as pl

from rarefind.frames.formats import Format
from rarefind.project.database import checksum
from rarefind.project.linkage import NO_ROW, Records, as_rows, link
from rarefind.project.old_sketches import find_by_sketch
from rarefind.project.row_index import RowIndex, find_values
from rarefind.project.store import Entry, KeptRow

GLIMPSED_ROWS = 100  # one would do, but for tables in which most rows are the same

# The keys of today's rows, in each way that the table may have been read earlier.
EarlierKeys = Callable[[], Iterable[pl.Series]]


class Place(NamedTuple):
    row: int
    is_edited: bool = False


class _Sought(NamedTuple):
    entry: Entry
    kept: KeptRow

    @property
    def last_row(self) -> int | None:
        """Where it was last seen, from 0."""
        number = self.kept.found_row or self.entry.row
        return number - 1 if number else None


class Follower:
    """While each row is where it was last seen, the work depends on the answers and not on the table's length."""

    def __init__(self, index: RowIndex, hint: Format, earlier_keys: EarlierKeys = tuple) -> None:
        self.index = index
        self.hint = hint
        self._earlier_keys = earlier_keys
        self._n_unchanged = 0

    def unmoved(self, entries: Sequence[Entry]) -> list[Place | None]:
        """The place of each entry whose row is as it was, and where it was, when it was answered."""
        return self._at_rows([entry.row for entry in entries], [entry.key for entry in entries])

    def locate(self, entries: Sequence[Entry], kept_rows: Mapping[str, KeptRow]) -> list[Place | None]:
        """Where each entry's row is now, or `None` if it is gone."""
        places = self.unmoved(entries)
        missing = {}
        for line, entry in enumerate(entries):
            if places[line] is None:
                missing[line] = _Sought(entry, kept_rows.get(entry.key or "") or KeptRow(entry.key or ""))
        searches = [self._where_last_found, self._by_key, self._by_cells, self._by_earlier_key, self._by_sketch]
        for search in searches:
            if not missing:
                break
            for line, place in zip(list(missing), search(list(missing.values())), strict=True):
                if place is not None:
                    places[line] = place
                    del missing[line]
            if search == self._by_key:
                self._n_unchanged = len(entries) - places.count(None)
                missing = {line: one for line, one in missing.items() if one.kept.found_key != self._table_digest}
        return places

    def same_key(self, entries: Sequence[Entry]) -> list[Place | None]:
        """The place of each entry whose row is in the table as it was when it was answered."""
        return [_place(row) for row in self.index.find_keys([entry.key for entry in entries])]

    def locate_repeats(self, entries: Sequence[Entry], kept_rows: Mapping[str, KeptRow]) -> list[Place | None]:
        """`locate` for the answers of earlier batches, of which most are rightly absent, and are looked for once.

        A row that has an answer's id and other cells is a new observation, such as the same account a month later.
        """
        sought = {}
        for line, entry in enumerate(entries):
            kept = kept_rows.get(entry.key or "") or KeptRow(entry.key or "")
            if kept.found_key != self.glimpse:
                sought[line] = _Sought(entry._replace(row=None), kept)
        places: list[Place | None] = [None] * len(entries)
        for search in (self._where_last_found, self._by_key, self._by_cells):
            if not sought:
                break
            for line, place in zip(list(sought), search(list(sought.values())), strict=True):
                if place is not None and not place.is_edited:
                    places[line] = place
                    del sought[line]
        return places

    def findings(
        self,
        entries: Sequence[Entry],
        places: Sequence[Place | None],
        kept_rows: Mapping[str, KeptRow],
        *,
        are_earlier: bool = False,
    ) -> list[KeptRow]:
        """The kept rows that have something to add: cells that they lacked, or what spares the next search."""
        found = [(entry, place) for entry, place in zip(entries, places, strict=True) if place is not None]
        keys = self.index.keys([place.row for _, place in found])
        lacking = [place.row for entry, place in found if not _has_cells(kept_rows.get(entry.key or ""))]
        new_rows = dict(zip(lacking, self.kept_rows(lacking), strict=True))
        updates = []
        for (entry, place), key in zip(found, keys, strict=True):
            kept = kept_rows.get(entry.key or "")
            if kept is None or kept.cells is None:
                kept = new_rows[place.row]._replace(key=entry.key or "")
            if (key, place.row + 1) != (entry.key, entry.row):
                kept = kept._replace(found_key=key, found_row=place.row + 1, is_edited=int(place.is_edited))
            updates.append(kept)
        for entry, gone in zip(entries, places, strict=True):
            if gone is None:
                kept = kept_rows.get(entry.key or "") or KeptRow(entry.key or "")
                digest = self.glimpse if are_earlier else self._table_digest
                updates.append(kept._replace(found_key=digest, found_row=None, is_edited=0))
        return [kept for kept in updates if kept != kept_rows.get(kept.key)]

    def kept_rows(self, rows: Sequence[int]) -> list[KeptRow]:
        index = self.index
        details = zip(index.keys(rows), index.cells(rows), strict=True)
        return [KeptRow(key, cells, index.id_column, is_whole=int(not index.ignored)) for key, cells in details]

    @cached_property
    def _table_digest(self) -> str:
        """It differs for another table, order or id column. Another polars may change it, which costs one search."""
        keys = self.index.digests.to_frame().with_row_index()
        return f"{keys.hash_rows().to_numpy().sum():x} {self.index.id_column}"

    @cached_property
    def glimpse(self) -> str:
        """A digest of the table's length and of a few rows, which tells batches apart at no cost."""
        n_rows = len(self.index.frame)
        keys = self.index.keys(range(0, n_rows, n_rows // GLIMPSED_ROWS + 1))
        return f"{checksum(*keys):x} {n_rows}"

    def _at_rows(self, numbers: list[int | None], keys: list[str | None]) -> list[Place | None]:
        rows = (pl.Series(numbers, dtype=pl.Int64).fill_null(1).clip(1, len(self.index.frame)) - 1).to_list()
        found = zip(rows, keys, self.index.keys(rows), strict=True)
        return [Place(row) if key == key_there else None for row, key, key_there in found]

    def _where_last_found(self, sought: list[_Sought]) -> list[Place | None]:
        places = self._at_rows([one.kept.found_row for one in sought], [one.kept.found_key for one in sought])
        return [place and Place(place.row, bool(one.kept.is_edited)) for one, place in zip(sought, places, strict=True)]

    def _by_key(self, sought: list[_Sought]) -> list[Place | None]:
        """By the key that it was answered under, or else the one that it was last found under."""
        first = self.index.find_keys([one.entry.key for one in sought])
        last = self.index.find_keys([one.kept.found_key for one in sought])
        return [
            _place(row) or _place(other, bool(one.kept.is_edited))
            for one, row, other in zip(sought, first, last, strict=True)
        ]

    def _by_cells(self, sought: list[_Sought]) -> list[Place | None]:
        groups = defaultdict(dict)  # type: ignore[var-annotated]
        for line, one in enumerate(sought):
            cells = json.loads(one.kept.cells or "{}")
            if cells:
                groups[tuple(cells), one.kept.id_column, bool(one.kept.is_whole)][line] = list(cells.values())
        places: list[Place | None] = [None] * len(sought)
        for (names, id_column, is_whole), lines in groups.items():
            frame = pl.DataFrame(list(lines.values()), dict.fromkeys(names, pl.String), orient="row")
            records = Records(frame, id_column, is_whole, as_rows([sought[line].last_row for line in lines]))
            links = link(self.index, records, self.hint, self._n_unchanged)
            for line, row, is_edited in zip(lines, links.rows.tolist(), links.is_edited.tolist(), strict=True):
                if row != NO_ROW:
                    places[line] = Place(row, is_edited)
        return places

    def _by_earlier_key(self, sought: list[_Sought]) -> list[Place | None]:
        places: list[Place | None] = [None] * len(sought)
        for keys in self._earlier_keys():
            rows = find_values(keys, [one.entry.key for one in sought], unique=False)
            for line, (one, row) in enumerate(zip(sought, rows, strict=True)):
                last = one.last_row
                if last is not None and last < len(keys) and keys[last] == one.entry.key:
                    row = last  # of several rows that were identical then
                places[line] = places[line] or _place(row)
            if None not in places:
                break
        return places

    def _by_sketch(self, sought: list[_Sought]) -> list[Place | None]:
        links = find_by_sketch(self.index, [one.entry for one in sought], self.hint, self._n_unchanged)
        found = zip(links.rows.tolist(), links.is_edited.tolist(), strict=True)
        return [None if row == NO_ROW else Place(row, is_edited) for row, is_edited in found]


def _place(row: int | None, is_edited: bool = False) -> Place | None:
    return None if row is None else Place(row, is_edited)


def _has_cells(kept: KeptRow | None) -> bool:
    return kept is not None and kept.cells is not None
