"""The rows that a project holds of its other batches, as rows of the open one: the labelled ones, and the samples.

A column that a batch lacked is filled with cells drawn at random from the open batch (hot-deck imputation). Gaps would
mark the old rows, and since most examples of a rare class are old, a detector would learn that a gap means that class.
The same goes for the labelled rows' categories where a batch shares next to none with the open one, as with weeks.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from rarefind.frames.convert import plain_name
from rarefind.frames.text import as_text, folded
from rarefind.project.batches import Batch, kept_sample, sample_of, thinned
from rarefind.project.records import Entry
from rarefind.project.retyping import columns_like
from rarefind.project.store import Store

POOLED_ROWS = 20_000  # of all the samples together, so that the hundredth batch opens as quickly as the third
MOST_CATEGORIES = 100  # in a sample; a column with more holds ids or text, whose values need not recur
LEAST_SHARED = 0.1  # of a batch's rows; fewer than this are the week that two months have in common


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
        self._as_kept = [like.clear()]
        self._filled = [like.clear()]
        self.answers: list[Entry] = []
        for (names, empty, bygone), lines in self._by_columns(answers).items():
            self.answers += [answer for answer, _ in lines]
            text = pl.DataFrame([cells for _, cells in lines], dict.fromkeys(names, pl.String), orient="row")
            typed, lacking = self._aligned(text, empty)
            self._as_kept.append(typed)
            self._filled.append(self._with_drawn(typed, [*lacking, *bygone]))
        self.position = {answer.key: position for position, answer in enumerate(self.answers, len(like))}

    @cached_property
    def frame(self) -> pl.DataFrame:
        """A sampled row may be a copy of a labelled one. The samples only show where the earlier rows lay."""
        samples = [thinned(self.sample(batch).frame, POOLED_ROWS // len(self._batches)) for batch in self._batches]
        return joined([*self._filled, *samples])

    @cached_property
    def labelled(self) -> pl.DataFrame:
        """The rows of `answers` as they were, with gaps in the columns that they lacked."""
        return joined(self._as_kept)

    def sample(self, batch: Batch) -> _Part:
        if batch.number not in self._samples:
            sample = kept_sample(self._store, batch)
            typed, lacking = self._aligned(sample, [cells.name for cells in sample if not cells.count()])
            self._samples[batch.number] = _Part(self._with_drawn(typed, lacking), lacking)
        return self._samples[batch.number]

    def _by_columns(self, answers: Iterable[Entry]) -> dict[tuple[tuple, ...], list[tuple[Entry, list]]]:
        """The labels with their cells, by the columns that they have, and their batch's empty and bygone ones."""
        labelled = {answer.key or "": answer for answer in answers if answer.label is not None}
        samples = {batch.number: self.sample(batch) for batch in self._batches if batch.digest}
        unusable = {number: (tuple(part.lacking), self._bygone(part.frame)) for number, part in samples.items()}
        groups: dict[tuple[tuple, ...], list] = defaultdict(list)
        for key, kept in self._store.kept_rows(labelled).items():
            if cells := json.loads(kept.cells or "{}"):
                cells |= json.loads(kept.standings or "{}")
                answer = labelled[key]
                groups[tuple(cells), *unusable.get(answer.batch, ((), ()))].append((answer, list(cells.values())))
        return groups

    def _aligned(self, frame: pl.DataFrame, empty: Collection[str]) -> _Part:
        """A column is lacking too if none of its cells is of the type that it has now."""
        typed = columns_like(frame, self._like)
        rightly_blank = {plain_name(cells.name) for cells in frame if not cells.count()} - set(map(plain_name, empty))
        lacking = [cells.name for cells in typed if not cells.count() and plain_name(cells.name) not in rightly_blank]
        return _Part(typed, lacking)

    def _with_drawn(self, frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
        rng = np.random.default_rng(len(frame))
        return frame.with_columns(
            self._like[name].gather(rng.integers(len(self._like), size=len(frame))) for name in names
        )

    def _bygone(self, sample: pl.DataFrame) -> tuple[str, ...]:
        """The columns of categories whose values in this sample hardly occur in the open batch."""
        names = []
        for name, current in self._categories.items():
            counts = sample[name].alias("value").drop_nulls().value_counts()
            if len(counts) <= MOST_CATEGORIES:
                is_shared = folded(as_text(counts["value"])).is_in(current.implode())
                if counts["count"].filter(is_shared).sum() < LEAST_SHARED * sample[name].count():
                    names.append(name)
        return tuple(names)

    @cached_property
    def _categories(self) -> dict[str, pl.Series]:
        """The open batch's values, in the columns of text whose values recur."""
        sample = sample_of(self._like)
        distinct = [cells.unique() for cells in sample if cells.dtype in (pl.String, pl.Categorical, pl.Enum)]
        most = min(MOST_CATEGORIES, len(sample) / 2)
        return {values.name: folded(as_text(values)) for values in distinct if 0 < values.count() <= most}


def joined(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames with the same columns, whose numbers may differ in width, and whose categories may be plain text."""
    return pl.concat(frames, how="vertical_relaxed")
