"""The rows that a project holds of its other batches, as rows of the open one: the labelled ones, and the samples.

A column that a batch lacked is filled with cells drawn at random from the open batch (hot-deck imputation). Gaps would
mark the old rows, and since most examples of a rare class are old, a detector would learn that a gap means that class.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.frames.convert import plain_name
from rarefind.frames.keys import row_keys
from rarefind.project.batches import Batch, kept_sample, thinned
from rarefind.project.records import Entry, KeptRow
from rarefind.project.retyping import columns_like
from rarefind.project.store import Store

POOLED_ROWS = 20_000  # of all the samples together, so that the hundredth batch opens as quickly as the third


class BatchRows(NamedTuple):
    """What is known of one batch, in the open batch's columns and types. The cells in `lacking` are made up."""

    sample: pl.DataFrame
    labelled: pl.DataFrame
    labels: list[str]
    lacking: list[str]


class _Part(NamedTuple):
    frame: pl.DataFrame
    lacking: list[str]


class EarlierRows:
    """The rows that follow the open batch's in its pool: first those of `answers`, and then the samples.

    `like` is the open batch. `answers` are the labels of the others; those whose cells were never kept are left out.
    """

    def __init__(self, store: Store, like: pl.DataFrame, batches: Sequence[Batch], answers: Iterable[Entry]) -> None:
        self._store = store
        self._like = like
        self._batches = batches
        self._samples: dict[int, _Part] = {}
        self._parts: list[_Part] = []
        self.answers: list[Entry] = []
        labelled = [answer for answer in answers if answer.label is not None]
        kept_rows = store.kept_rows([answer.key or "" for answer in labelled]) if labelled else {}
        for group, cells in _by_columns(labelled, kept_rows):
            self.answers += group
            self._parts.append(self._aligned(cells, self._empty_columns(group[0].batch)))
        self.position = {answer.key: position for position, answer in enumerate(self.answers, len(like))}

    @cached_property
    def frame(self) -> pl.DataFrame:
        """A sampled row that is labelled too, or is in two samples, is here once."""
        parts = list(self._parts)
        for batch in self._batches:
            sample, lacking = self.sample(batch)
            sample = thinned(sample, POOLED_ROWS // len(self._batches))
            for part in parts:
                sample = _without_copies(sample, part.frame, {*lacking, *part.lacking})
            parts.append(_Part(sample, lacking))
        return joined([self._like.clear(), *(part.frame for part in parts)])

    @cached_property
    def labelled(self) -> pl.DataFrame:
        """The rows of `answers` as they were, with gaps in the columns that they lacked."""
        parts = [columns_like(part.frame.drop(part.lacking), self._like) for part in self._parts]
        return joined([self._like.clear(), *parts])

    def sample(self, batch: Batch) -> _Part:
        if batch.number not in self._samples:
            sample = kept_sample(self._store, batch)
            self._samples[batch.number] = self._aligned(sample, [cells.name for cells in sample if not cells.count()])
        return self._samples[batch.number]

    def _empty_columns(self, number: int) -> list[str]:
        """A column that a whole batch left empty is as good as lacking."""
        sampled = [batch for batch in self._batches if batch.number == number and batch.digest]
        return self.sample(sampled[0]).lacking if sampled else []

    def _aligned(self, frame: pl.DataFrame, empty: Collection[str]) -> _Part:
        """A column is lacking too if none of its cells is of the type that it has now."""
        typed = columns_like(frame, self._like)
        rightly_blank = {plain_name(cells.name) for cells in frame if not cells.count()} - set(map(plain_name, empty))
        lacking = [cells.name for cells in typed if not cells.count() and plain_name(cells.name) not in rightly_blank]
        rng = np.random.default_rng(len(frame))
        drawn = [self._like[name].gather(rng.integers(len(self._like), size=len(frame))) for name in lacking]
        return _Part(typed.with_columns(drawn), lacking)


def joined(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames with the same columns, whose numbers may differ in width, and whose categories may be plain text."""
    return pl.concat(frames, how="vertical_relaxed")


def _by_columns(answers: list[Entry], kept_rows: Mapping[str, KeptRow]) -> Iterable[tuple[list[Entry], pl.DataFrame]]:
    """The answers of one batch that have the same columns, with their cells as text."""
    groups = defaultdict(list)
    for answer in answers:
        kept = kept_rows.get(answer.key or "")
        if kept and kept.cells:
            cells = json.loads(kept.cells) | json.loads(kept.standings or "{}")
            groups[answer.batch, tuple(cells)].append((answer, list(cells.values())))
    for (_, names), lines in groups.items():
        if names:
            frame = pl.DataFrame([cells for _, cells in lines], dict.fromkeys(names, pl.String), orient="row")
            yield [answer for answer, _ in lines], frame


def _without_copies(frame: pl.DataFrame, others: pl.DataFrame, lacking: Collection[str]) -> pl.DataFrame:
    names = [name for name in frame.columns if name not in lacking]
    if not (names and len(frame) and len(others)):
        return frame
    return frame.filter(~row_keys(frame[names]).is_in(row_keys(others[names]).implode()))
