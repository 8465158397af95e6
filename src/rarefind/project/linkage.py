"""Record linkage: find kept rows in a table that has changed, by their cells.

As in Fellegi and Sunter's model (1969), a cell that agrees is evidence in proportion to how rare its value is, counted
in bits. A wrong link is worse than none, so there are only three ways to be linked:

1. Every cell that can still be compared agrees with one row, and that is unlikely to be chance.
2. The same but for the id and counters, in a table whose ids were made anew.
3. The id names one row, and rare cells vouch for it more than the changed ones speak against it.

Each column is sorted once, so the time is n log n in the rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.frames.convert import plain_name
from rarefind.frames.formats import Format
from rarefind.frames.mixing import mix, number_bits
from rarefind.project.comparing import GAP, Comparable, Lookup
from rarefind.project.row_index import RowIndex, counts_rows, find_ids

NO_ROW = -1
MARGIN_BITS = 7  # beyond those that single out one row: another record fits by chance in under 1% of tables
VOUCHING_BITS = 10  # beside an id: another record fits once in a thousand
WRONG_LINKS = 0.05  # the expected number, among all, below which links need no evidence of their own
NEARLY_ALL = 0.9  # of the records, for the rows to count as in place, or the ids as unchanged
FEW_RECORDS = 5  # fewer say nothing about the table as a whole
MOST_VARIANTS = 256  # of one record, whose cells may each have been rounded up or down
SAME_ORDER_BITS = 10  # a thousand to one that renamed columns kept their order, where values cannot tell
MOST_TRIALS = 10_000  # pairs of an old and a new column name; past that, renamed columns must have kept their order


class Records(NamedTuple):
    """Rows as they were, all with the same columns."""

    cells: pl.DataFrame  # text
    id_column: str | None
    is_whole: bool  # whether they had no other cells
    rows: np.ndarray  # where each was, or NO_ROW


class Links(NamedTuple):
    rows: np.ndarray  # NO_ROW for a record that was not found
    is_edited: np.ndarray


class Vouching:
    """For some records, how the row that has the same id agrees with them."""

    def __init__(self, n_records: int) -> None:
        self._bits_for = np.zeros(n_records)
        self._bits_against = np.zeros(n_records)
        self._lead_in_cells = np.zeros(n_records, int)

    def add(self, agrees: np.ndarray, differs: np.ndarray, bits: np.ndarray) -> None:
        """One more column."""
        self._bits_for[agrees] += bits[agrees]
        self._bits_against[differs] += bits[differs].clip(min=1)  # a common value that changed still counts
        self._lead_in_cells[agrees] += 1
        self._lead_in_cells[differs] -= 1

    def is_vouched(self, has_id: np.ndarray, n_rows: int, n_unchanged: int) -> np.ndarray:
        """Where most ids name other records, the few that pass do so by chance."""
        needed = np.maximum(self._bits_against, min(VOUCHING_BITS, np.log2(n_rows)))
        is_vouched = has_id & (self._bits_for >= needed) & (self._lead_in_cells > 0)
        is_same = has_id & (self._bits_for >= self._bits_against)
        if np.count_nonzero(is_same) + n_unchanged < np.count_nonzero(has_id & ~is_same):
            return np.zeros_like(is_vouched)
        return is_vouched


class _Candidates(NamedTuple):
    """The rows that agree with some record in every column so far. Both sides carry a running hash of those cells."""

    rows: np.ndarray
    row_hashes: np.ndarray
    owners: np.ndarray  # the record of each variant
    variant_hashes: np.ndarray
    bits: np.ndarray  # each record's evidence
    is_exact: np.ndarray
    n_columns: int = 0

    @classmethod
    def everyone(cls, n_rows: int, n_records: int) -> "_Candidates":
        return cls(
            rows=np.arange(n_rows),
            row_hashes=np.zeros(n_rows, np.uint64),
            owners=np.arange(n_records),
            variant_hashes=np.zeros(n_records, np.uint64),
            bits=np.zeros(n_records),
            is_exact=np.ones(n_records, bool),
        )

    def narrowed(self, column: Comparable, lookup: Lookup) -> "_Candidates":
        has_room = np.bincount(self.owners, minlength=len(self.bits)) < MOST_VARIANTS
        forks = np.flatnonzero((~np.isnan(lookup.rivals) & has_room)[self.owners])
        owners = np.append(self.owners, self.owners[forks])
        values = np.append(lookup.values[self.owners], lookup.rivals[self.owners[forks]])
        variant_hashes = mix(np.append(self.variant_hashes, self.variant_hashes[forks]) ^ mix(number_bits(values)))
        row_hashes = mix(self.row_hashes ^ mix(number_bits(column.values[self.rows])))
        is_wanted = _is_in(row_hashes, variant_hashes)
        is_alive = _is_in(variant_hashes, row_hashes[is_wanted])
        return _Candidates(
            rows=self.rows[is_wanted],
            row_hashes=row_hashes[is_wanted],
            owners=owners[is_alive],
            variant_hashes=variant_hashes[is_alive],
            bits=self.bits + lookup.bits,
            is_exact=self.is_exact & lookup.is_exact,
            n_columns=self.n_columns + 1,
        )

    def n_alive(self) -> int:
        return len(np.unique(self.owners))

    def tally(self) -> tuple[np.ndarray, np.ndarray]:
        """How many rows each record has, and one of them."""
        hashes, firsts, sizes = np.unique(self.row_hashes, return_index=True, return_counts=True)
        groups = np.searchsorted(hashes, self.variant_hashes)
        counts = np.bincount(self.owners, sizes[groups], minlength=len(self.bits))
        rows = np.full(len(self.bits), NO_ROW)
        rows[self.owners] = self.rows[firsts[groups]]
        return counts, rows

    def include(self, rows: np.ndarray) -> np.ndarray:
        """Whether each record's row in `rows` is among its candidates."""
        wanted = rows[self.owners]
        positions = np.searchsorted(self.rows, wanted).clip(max=len(self.rows) - 1)
        fits = (self.rows[positions] == wanted) & (self.row_hashes[positions] == self.variant_hashes)
        return np.isin(np.arange(len(rows)), self.owners[fits])


def link(index: RowIndex, records: Records, hint: Format, n_unchanged: int = 0) -> Links:
    """Each record's row in the table. `n_unchanged` other records have been found by their keys."""
    return _Linkage(index, records, hint, n_unchanged).links()


class _Linkage:
    def __init__(self, index: RowIndex, records: Records, hint: Format, n_unchanged: int) -> None:
        self._frame = index.frame
        self._records = records
        self._hint = hint
        self._n_unchanged = n_unchanged
        self._n_records = len(records.cells)
        self._pairs = _without_reused_names(_pairs_by_name(records, index), records, index.frame, hint)
        self._id_column = self._pairs.get(records.id_column or "")
        self._id_rows = self._rows_by_id()
        self._vouching = Vouching(self._n_records)

    def links(self) -> Links:
        numbering = [old for old, new in self._pairs.items() if new == self._id_column or self._is_counter(new)]
        content = _Candidates.everyone(len(self._frame), self._n_records)
        for old in [old for old in self._pairs if old not in numbering]:
            content = self._compare(content, old, Comparable(self._frame[self._pairs[old]], self._hint))
            if not len(content.rows) and np.all(self._id_rows == NO_ROW):  # as in most later batches
                return Links(self._id_rows, np.zeros(self._n_records, bool))
        content = self._compare_renamed(content)
        whole = content
        for old in numbering:
            column = Comparable(self._frame[self._pairs[old]], self._hint)
            whole = whole.narrowed(column, column.look_up(self._records.cells[old]))

        n_content = self._records.cells.width - len(numbering)
        is_well_compared = content.n_columns >= max(n_content / 2, 1)
        counts, content_rows = content.tally()
        is_telling = content.bits >= np.log2(len(self._frame)) + MARGIN_BITS
        is_sure = (counts == 1) & (is_telling | (is_well_compared and _rarely_wrong(counts)))

        rows = self._agreeing_rows(whole, counts == 1, is_sure | is_telling, is_well_compared)
        has_moved = is_sure & (whole.tally()[0] == 0)
        is_renumbered = self._is_renumbered(int(has_moved.sum()), int((rows != NO_ROW).sum()), numbering)
        is_edited = np.zeros(self._n_records, bool)
        if is_renumbered:
            rows[has_moved] = content_rows[has_moved]
        else:
            is_vouched = self._vouching.is_vouched(self._id_rows != NO_ROW, len(self._frame), self._n_unchanged)
            is_edited = is_vouched & (rows == NO_ROW)
            rows[is_edited] = self._id_rows[is_edited]
        rows[self._is_contested(rows, numbering) & ~self._is_identical(whole)] = NO_ROW
        return Links(rows, is_edited)

    def _agreeing_rows(
        self, whole: _Candidates, is_alone: np.ndarray, is_sure: np.ndarray, is_well_compared: bool
    ) -> np.ndarray:
        """The row that agrees with each record in all columns, where that can be trusted."""
        counts, rows = whole.tally()
        has_stayed = whole.include(self._records.rows)
        is_trusted = self._is_identical(whole) | ((counts == 1) & is_sure)
        if self._id_column is not None:
            is_trusted |= is_sure  # several rows with one id and the same rare cells are copies
        if is_well_compared:
            is_trusted |= has_stayed & is_alone
            if self._id_column is not None and not counts_rows(self._frame[self._id_column]):
                is_trusted |= counts == 1
            if self._n_records >= FEW_RECORDS:
                if has_stayed.mean() >= NEARLY_ALL and is_alone.mean() >= 0.5:  # the rows are where they were
                    is_trusted |= has_stayed
                if self._id_column is not None and np.mean(counts == 1) >= NEARLY_ALL:  # the ids still fit
                    is_trusted |= counts == 1
        rows = np.where(has_stayed, self._records.rows, rows)
        return np.where(is_trusted, rows, NO_ROW)

    def _is_identical(self, whole: _Candidates) -> np.ndarray:
        """Whether a candidate has all of the record's cells, which is as good as having its key."""
        is_complete = self._records.is_whole and whole.n_columns == self._records.cells.width
        return whole.is_exact & is_complete

    def _is_renumbered(self, n_moved: int, n_stayed: int, numbering: list[str]) -> bool:
        """One record that turns up under another id may be a twin of a deleted one, unless the ids have no gap."""
        if not n_moved:
            return False
        if any(self._is_counter(self._pairs[old]) for old in numbering):
            return True
        return n_moved > max(n_stayed + self._n_unchanged, 1)

    def _is_contested(self, rows: np.ndarray, numbering: list[str]) -> np.ndarray:
        """Whether a record that had other cells is linked to the same row."""
        columns = [column for column in self._records.cells if column.name not in numbering]
        if not columns:
            return np.zeros(len(rows), bool)
        claims = pl.DataFrame({"row": rows, "cells": pl.DataFrame(columns).hash_rows()})
        return claims.select(pl.col("cells").n_unique().over("row") > 1).to_series().to_numpy()

    def _compare(self, candidates: _Candidates, old: str, column: Comparable) -> _Candidates:
        lookup = column.look_up(self._records.cells[old])
        at_id = column.values[self._id_rows]
        agrees = lookup.agrees_with(at_id)
        self._vouching.add(agrees, ~agrees, np.where(agrees, lookup.bits, np.maximum(lookup.bits, column.bits(at_id))))
        return candidates.narrowed(column, lookup)

    def _compare_renamed(self, candidates: _Candidates) -> _Candidates:
        """Pair each column whose name is gone with the new column that fits most records, the most varied first."""
        cells = self._records.cells
        taken = set(self._pairs.values())
        olds = [name for name in cells.columns if name not in self._pairs and name != self._records.id_column]
        news = [name for name in self._frame.columns if name not in taken]
        if not olds:
            return candidates
        columns = {position: Comparable(self._frame[name], self._hint) for position, name in enumerate(news)}
        counters = {position for position, name in enumerate(news) if self._is_counter(name)}
        choices = [_fitting_columns(cells[old], columns, position, len(olds)) for position, old in enumerate(olds)]
        # Flags fit any other flag until the varied columns have singled out the rows.
        ranks = [(cells[old].n_unique(), max(fit.values(), default=0)) for old, fit in zip(olds, choices, strict=True)]
        for position in sorted(range(len(olds)), key=ranks.__getitem__, reverse=True):
            fits = []
            for choice in choices[position].keys() & columns.keys():
                lookup = columns[choice].look_up(cells[olds[position]])
                n_alive = candidates.narrowed(columns[choice], lookup).n_alive()
                n_exact = np.count_nonzero(lookup.is_exact)
                log_likelihood = np.log2(columns[choice].counts(lookup.values)).sum()  # ages fit among weights, too
                if choice == position:
                    log_likelihood += SAME_ORDER_BITS
                fits.append((n_alive, choice not in counters, n_exact, log_likelihood, choice))
            if not fits:
                continue
            n_alive, *_, best = max(fits)
            if n_alive >= max(candidates.n_alive() / 2, 1):
                candidates = self._compare(candidates, olds[position], columns.pop(best))
        return candidates

    def _rows_by_id(self) -> np.ndarray:
        if self._id_column is None:
            return np.full(self._n_records, NO_ROW)
        ids = self._records.cells[self._records.id_column or ""].to_list()
        return as_rows(find_ids(self._frame[self._id_column], ids))

    def _is_counter(self, name: str) -> bool:
        column = self._frame[name]
        return (column.dtype.is_integer() or name == self._id_column) and counts_rows(column, without_gaps=True)


def as_rows(rows: Sequence[int | None]) -> np.ndarray:
    return np.array([NO_ROW if row is None else row for row in rows], np.intp)


def _pairs_by_name(records: Records, index: RowIndex) -> dict[str, str]:
    """Today's name for each kept column that still has its own. An id that lost its name pairs with today's id."""
    names = set(index.frame.columns)
    by_plain_name = {plain_name(name): name for name in index.frame.columns}
    pairs = {}
    for old in records.cells.columns:
        if old in names:
            pairs[old] = old
        elif plain_name(old) in by_plain_name:
            pairs[old] = by_plain_name[plain_name(old)]
    if records.id_column in records.cells.columns and index.id_column and index.id_column not in pairs.values():
        pairs.setdefault(records.id_column or "", index.id_column)
    return pairs


def _without_reused_names(pairs: dict[str, str], records: Records, frame: pl.DataFrame, hint: Format) -> dict[str, str]:
    """A name may have passed to another column: its namesake lacks most of the cells, and another has them."""
    if len(pairs) * frame.width > MOST_TRIALS:
        return pairs

    def has_cells(new: str, old: str) -> bool:
        return bool(_fitting_columns(records.cells[old], {0: Comparable(frame[new], hint)}, 0, 1))

    misfits = [old for old, new in pairs.items() if old != records.id_column and not has_cells(new, old)]
    taken = {new for old, new in pairs.items() if old not in misfits}
    free = [name for name in frame.columns if name not in taken]
    moved = [old for old in misfits if any(has_cells(new, old) for new in free)]
    return {old: new for old, new in pairs.items() if old not in moved}


def _fitting_columns(cells: pl.Series, columns: dict[int, Comparable], position: int, n_old: int) -> dict[int, float]:
    """The new columns that have most of these cells, each with the evidence that it would give."""
    if n_old * len(columns) > MOST_TRIALS:
        columns = {position: columns[position]} if position in columns else {}
    evidence = {}
    for choice, column in columns.items():
        lookup = column.look_up(cells)
        is_found = ~np.isnan(lookup.values) & ((lookup.values != GAP) | cells.is_null().to_numpy())
        if is_found.mean() >= 0.5:
            evidence[choice] = float(lookup.bits[is_found].sum())
    return evidence


def _rarely_wrong(counts: np.ndarray) -> bool:
    """Whether records with one candidate can all be trusted, given how many candidates each record has.

    Such a link is wrong if the record's own row is gone and another fits. The records without a candidate show how
    often the first happens, and those with several the second. Each count gets the half of Jeffreys' prior.
    """
    n_gone = np.count_nonzero(counts == 0) + 0.5
    share_with_twin = (np.count_nonzero(counts > 1) + 0.5) / max(int(np.count_nonzero(counts)), 1)
    return bool(n_gone * share_with_twin <= WRONG_LINKS)


def _is_in(hashes: np.ndarray, others: np.ndarray) -> np.ndarray:
    return pl.Series(hashes).is_in(pl.Series(others).implode()).to_numpy()
