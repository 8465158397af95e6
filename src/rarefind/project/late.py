"""Labels that arrive after their batch has been followed by another: a feed by id, or a sheet that was still out."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl

from rarefind.errors import InputError
from rarefind.frames.text import as_text
from rarefind.project.batches import kept_sample
from rarefind.project.opener import Opener
from rarefind.project.records import Entry, KeptRow
from rarefind.project.row_index import RowIndex, find_ids
from rarefind.project.store import Store, StoreError
from rarefind.project.view import Orphan, ProjectView

Find = Callable[[RowIndex, Sequence[str | None]], list[int | None]]

# Batches that overlap have a few ids in common, on rows that are much the same. Ids that each export makes anew are
# nearly all in common, on rows that differ in most of their cells.
MOST_CHANGED = 0.5  # of the cells that do not name the row


def rows_by_id(project: ProjectView, ids: Sequence[str | None]) -> dict[str | None, Orphan]:
    """The other batches' rows that have these ids: in their files, or else among the rows that the project keeps."""
    found = _in_other_batches(project, ids, RowIndex.find_ids)
    answers = project.earlier_answers
    missing = [id for id in ids if id not in found]
    positions = find_ids(pl.Series([answer.id for answer in answers], dtype=pl.String), missing)
    answered = {id: answers[position] for id, position in zip(missing, positions, strict=True) if position is not None}
    kept_rows = project.store.kept_rows([answer.key or "" for answer in answered.values()])
    for id, answer in answered.items():
        if answer.key in kept_rows:
            found[id] = Orphan(Entry("", key=answer.key, row=answer.row, id=answer.id), kept_rows[answer.key])
    return found


def rows_by_key(project: ProjectView, keys: Sequence[str | None]) -> dict[str | None, Orphan]:
    return _in_other_batches(project, keys, RowIndex.find_keys)


def row_elsewhere(project: ProjectView, key: str) -> Orphan:
    """The row of a key that the open batch lacks: an answered one, or one that another batch's table has."""
    answer = project.history.answers.get(key)
    if answer is not None:
        kept = project.store.kept_rows([key]).get(key, KeptRow(key))
        return Orphan(Entry("", key=key, row=answer.row, id=answer.id), kept, answer.batch)
    if found := rows_by_key(project, [key]):
        return found[key]
    where = project.name if len(project.batches) == 1 else "any batch that is at hand"
    raise InputError(f'no row of {where} has the key "{key}"; a key changes with its row\'s cells')


def ids_start_anew(project: ProjectView) -> bool:
    """Whether another batch gave the same ids to other rows, so that an id alone does not say which row it means."""
    id_column = project.index.id_column
    for batch in project.batches:
        sample = pl.DataFrame() if batch.number == project.batch.number else kept_sample(project.store, batch)
        if id_column is None or id_column not in sample.columns:
            continue
        rows = pl.Series(project.index.find_ids(as_text(sample[id_column]).to_list()), dtype=pl.Int64)
        theirs = sample.filter(rows.is_not_null()).drop(id_column)
        ours = project.frame[rows.drop_nulls()]
        varying = [cells for cells in theirs if cells.name in ours.columns and sample[cells.name].n_unique() > 1]
        is_changed = [as_text(cells).ne_missing(as_text(ours[cells.name])) for cells in varying]
        if is_changed and pl.concat(is_changed).sum() > MOST_CHANGED * len(varying) * len(theirs):
            return True
    return False


def _in_other_batches(project: ProjectView, wanted: Sequence[str | None], find: Find) -> dict[str | None, Orphan]:
    found: dict[str | None, Orphan] = {}
    missing = list(dict.fromkeys(wanted))
    others = _other_batches(project)
    while missing and (other := next(others, None)):
        row_of = {name: row for name, row in zip(missing, find(other.index, missing), strict=True) if row is not None}
        rows = list(row_of.values())
        for name, id, kept in zip(row_of, other.index.ids(rows), other.kept_rows(rows), strict=True):
            earlier = other.answer_at(row_of[name])
            if earlier is not None and earlier.key is not None:  # its cells may have changed since
                kept = kept._replace(key=earlier.key)
            number = None if other.is_sample else row_of[name] + 1
            found[name] = Orphan(Entry("", key=kept.key, row=number, id=id), kept, other.batch.number)
        missing = [name for name in missing if name not in found]
    return found


def _other_batches(project: ProjectView) -> Iterator[ProjectView]:
    """The latest first, one at a time, and only to be read. One that cannot be opened is left out."""
    for batch in reversed(project.batches):
        if batch.number != project.batch.number:
            try:
                yield Opener(Store(project.store.path), None, None).open_stored(batch)
            except StoreError:
                raise
            except InputError:
                continue
