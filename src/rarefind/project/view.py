"""A batch with its project file: the next questions, and the detector that all the batches' labels give."""

import copy
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from rarefind.encoding.encoder import Encoder
from rarefind.encoding.kinds.protocol import Column
from rarefind.errors import InputError
from rarefind.frames.formats import Format
from rarefind.frames.keys import as_digests
from rarefind.project.batches import Batch, sample_of
from rarefind.project.earlier import BatchRows, EarlierRows, joined
from rarefind.project.following import Follower
from rarefind.project.history import History
from rarefind.project.ledger import Answer, Ledger, Orphan
from rarefind.project.offers import Population
from rarefind.project.records import Entry, Hold
from rarefind.project.row_index import as_json
from rarefind.project.store import Store, StoreError

if TYPE_CHECKING:
    from rarefind.detection.detector import RareDetector
    from rarefind.discovery.loop import Discovery
    from rarefind.discovery.pool import Pool
    from rarefind.project.background import Preparation
    from rarefind.project.entity_history import EntityHistory  # it loads numba

__all__ = ["QUESTION_SECONDS", "SHEET_SECONDS", "Answer", "Orphan", "ProjectView"]

ENTITY_ROLES = ("entity", "partner")
QUESTION_SECONDS = 15 * 60  # a row on a screen is kept from others for the length of a break
SHEET_SECONDS = 7 * 24 * 3600  # and a sheet's rows for a working week


class ProjectView(Ledger):
    """One process's view of a batch and of the project's labels. It is not thread-safe.

    Row numbers are the open batch's. In `discovery`, the rows of the other batches come after them.

    Attributes
    ----------
    batches : list of Batch
        All of them, the oldest first. `batch` is the open one.
    is_sample : bool
        Whether `frame` is only the project's sample of the batch, because its table is not at hand.
    flagged : ndarray of rows
        What the goal "unknown" asks about, the most novel first.
    scored : dict of row to str
        The class that a scored file gave some rows.
    n_held : int
        The rows that the last `ask` left to other holders.
    preparation : Preparation or None
        What `prepare_in_background` has set going.
    notes : list of str
        What the user should know of how the table was read, and of answers whose rows have changed.
    remarks : list of str
        What is worth knowing about the batches, and is no cause for concern.
    unparsed : dict of column to DataFrame
        The `row` and `text` of the cells that were not of their column's type, and became gaps.
    written : dict of column to Series
        The file's own text of the columns that a reader would miss it in, such as "12%" and "$1,200".
    formats : dict of column to Format
        How the file wrote its numbers and dates.
    """

    def __init__(
        self,
        store: Store,
        follower: Follower,
        encoder: Encoder,
        *,
        batches: Sequence[Batch],
        batch: Batch,
        entities: "EntityHistory | None",
    ) -> None:
        self.entities = entities
        self.batch = batch
        self.batches = [batch if other.number == batch.number else other for other in batches]
        self.is_sample = len(follower.index.frame) < batch.n_rows
        # A sample lacks most of its batch's answered rows, so it counts as a later batch that repeats a few.
        super().__init__(store, follower, batch.name, len(batches) + 1 if self.is_sample else batch.number)
        self.hint = follower.hint
        self.population = Population(len(self.frame), self._batch_number)
        self.notes: list[str] = []
        self.remarks: list[str] = []
        self.unparsed: dict[str, pl.DataFrame] = {}
        self.written: dict[str, pl.Series] = {}
        self.formats: dict[str, Format] = {}
        self.flagged = np.empty(0, np.intp)
        self.scored: dict[int, str] = {}
        self.n_held = 0
        self.preparation: Preparation | None = None
        self._holders: set[str] = set()
        self._encoder = encoder
        self._replayed: tuple[History, int, int] | None = None  # with its entries, and the answers seated then

    @property
    def extended(self) -> pl.DataFrame:
        """`frame` and, with entities, its standing columns."""
        return self.frame if self.entities is None else self.entities.extended

    @property
    def columns(self) -> list[Column]:
        """Each column's role, with the reason for it."""
        if hasattr(self._encoder, "columns_"):
            return self._encoder.columns_
        if len(self.batches) == 1:
            return self._encoder.fit(self.extended).columns_
        encoder = self._discovery.pool.encoder  # which spares a second fit
        left_out = {fields[0]: Column(*fields) for fields in self.batch.unused or ()}
        return [column if column.is_used else left_out.get(column.name, column) for column in encoder.columns_]

    @property
    def discovery(self) -> "Discovery":
        """The ask/tell loop with this project's answers and roles. Give answers to the project, not to it."""
        discovery = self._discovery
        answers = self._answers_to_add()
        keys: Iterable[str | None]
        if answers is None:
            discovery.clear()
            answers = self.answers
            earlier_answers = self.earlier_answers
            keys = self.history.labelled_keys
        else:
            earlier_answers = []
            keys = [answer.key for answer in answers.values()]
        labelled = {}
        for row, answer in answers.items():
            offer = self.population.offer(answer.offer)
            if answer.label is not None:
                labelled[answer.key] = (row, answer.label, offer)
            if answer.label is None or self.population.is_draw(answer.offer):  # a draw keeps its first answer's place
                discovery.skip(row, offer=offer)
        for answer in earlier_answers:
            if answer.label is not None and answer.key in self._earlier.position:
                labelled[answer.key] = (self._earlier.position[answer.key], answer.label, None)
        for key in keys:
            if key in labelled:
                row, label, offer = labelled[key]
                discovery.tell(row, label, offer=offer)
        for label in {label for _, label, _ in labelled.values()}:
            normal = self.history.is_normal(label)
            if normal is not None:
                discovery.mark(label, normal=normal)
        self._replayed = (self.history, self.history.n_entries, len(self.answers))
        return discovery

    def prepare_in_background(self) -> None:
        """From now on, a huge table's questions do not wait for the search of all its rows."""
        from rarefind.discovery.loop import Discovery
        from rarefind.project.background import AutoInBackground

        strategy = AutoInBackground(Path(self._cache))
        self.preparation = strategy.preparation
        self._discovery = Discovery(self._discovery.pool, strategy=strategy)
        self._replayed = None

    def detector(self, **options: Any) -> "RareDetector":
        """`Discovery.detector`, set to read files that are written as the table's is. Show its `warnings_`."""
        from rarefind.detection.leaks import LeakWarning

        with warnings.catch_warnings(action="ignore", category=LeakWarning):
            detector = self.discovery.detector(**options)
        detector.model_.encoder.adopt_spellings(self.formats)
        return detector

    @property
    def can_be_measured(self) -> bool:
        """Whether a detector's precision and recall may be known, which spares training one to find out."""
        from rarefind.detection.survey import FEWEST_DRAWS

        labelled = [answer for answer in self.answers.values() if answer.label is not None]
        n_draws = sum(self.population.is_draw(answer.offer) for answer in labelled)
        return n_draws >= FEWEST_DRAWS or len(labelled) == len(self.frame)

    def snapshot(self) -> "ProjectView":
        """A copy that another thread can read while this project takes more answers. It shares the encoded table."""
        from rarefind.discovery.loop import Discovery

        discovery = Discovery(self._discovery.pool, cache=self._cache)
        snapshot = copy.copy(self)
        snapshot.history = History(entry for entries in self.history.actions.values() for entry in entries)
        snapshot._seating = copy.copy(self._seating)
        snapshot._discovery = discovery
        return snapshot

    def ask(
        self,
        n: int = 1,
        goal: str = "discover",
        like: str | None = None,
        *,
        holder: str | None = None,
        seconds: int = QUESTION_SECONDS,
    ) -> list[int]:
        """Up to `n` unanswered rows, no two of them identical. The goals are `Discovery.ask`'s.

        No other holder is asked about them for `seconds`, or until this one asks again. Without a `holder` they are
        the author's, whose own tabs and sheets may still have them.
        """
        if like is not None:
            like = self.history.known_class(like)
        holder = holder or self.author or ""
        self._holders.add(holder)
        while True:
            rivals = [hold for hold in self.store.holds() if self._yields_to(hold, holder)]
            held = self._held_rows(rivals)
            self.n_held = len(held)
            offers = self._pick(n, goal, like, held)
            is_last_resort = bool(held) and not offers and seconds < SHEET_SECONDS
            if is_last_resort:  # a closed tab must not hide the last rows
                offers = self._pick(n, goal, like, {})
            if self._claim(offers, holder, seconds, insists=is_last_resort):
                return list(offers)

    def release(self) -> None:
        """Give up the questions that this view has asked, when nobody is there to answer them any more."""
        if self._holders:
            self.store.release(self._holders)

    def has_run_dry(self, label: str) -> bool:
        return self.discovery.has_run_dry(self.history.known_class(label))

    def suggestion(self, row: int) -> str | None:
        """The row's class according to the scored file, or else to a detector of the other batches' labels."""
        name = self.scored.get(row)
        if name is None and self._earlier_detector is not None:
            name = str(self._earlier_detector.predict(self.rows([row]))[0])
        return None if name is None else self.history.present_name(name)

    def rows(self, rows: Sequence[int]) -> pl.DataFrame:
        """The cells of some of `discovery`'s rows: the open batch's, and labelled ones of the others."""
        if max(rows, default=0) < len(self.frame):
            return self.extended[list(rows)]
        return joined([self.extended, self._earlier.labelled])[list(rows)]

    def origin(self, row: int) -> Entry | None:
        """For a labelled row of another batch, its answer, which has its batch and its number there."""
        return None if row < len(self.frame) else self._earlier.answers[row - len(self.frame)]

    def folder_of(self, row: int) -> Path:
        """Where the file of this row's batch is, or was. Paths in its cells start from there."""
        answer = self.origin(row)
        batch = self.batch if answer is None else self.batches[answer.batch - 1]
        return batch.folder(self.store.path)

    def rows_of(self, batch: Batch) -> BatchRows:
        """A batch's sample, and the rows that were labelled in it, as a detector of this project can score them."""
        pooled = self.discovery.pool.frame
        answers = [*self.answers.items()]
        answers += [(self._earlier.position.get(answer.key, -1), answer) for answer in self.earlier_answers]
        labels = {row: answer.label for row, answer in answers if answer.batch == batch.number and answer.label}
        labels.pop(-1, None)
        if batch.number == self.batch.number:
            return BatchRows(sample_of(self.extended), pooled[list(labels)], [*labels.values()], [])
        sample, lacking = self._earlier.sample(batch)
        return BatchRows(sample, pooled[list(labels)], [*labels.values()], lacking)

    def standings(self, rows: Sequence[int]) -> Sequence[str | None]:
        if self.entities is None or not rows:
            return super().standings(rows)
        return as_json(self.extended[self.entities.stage.names][list(rows)].get_columns())

    @cached_property
    def _earlier(self) -> EarlierRows:
        others = [batch for batch in self.batches if batch.number != self.batch.number]
        return EarlierRows(self.store, self.extended, others, self.earlier_answers)

    @cached_property
    def _earlier_detector(self) -> "RareDetector | None":
        answers = self.history.answers.values()
        if all(answer.batch == self._batch_number for answer in answers):
            return None
        from rarefind.discovery.detecting import fit_on_labels  # it loads scikit-learn

        discovery = self.discovery
        own = {row for row, answer in self.answers.items() if answer.batch == self._batch_number}
        labels = {row: label for row, label in discovery.labels.items() if row not in own}
        normal = [found.label for found in discovery.classes if found.normal and found.label in labels.values()]
        if set(labels.values()) <= set(normal):
            return None
        with suppress(InputError):  # a hint is no reason to stop labelling
            return fit_on_labels(discovery.pool, labels, {"normal": normal, "random_state": 0})[0]
        return None

    @cached_property
    def _discovery(self) -> "Discovery":
        from rarefind.discovery.loop import Discovery

        return Discovery(self._pool(), cache=self._cache)

    def _pool(self) -> "Pool":
        from rarefind.discovery.pool import Pool

        if len(self.batches) == 1 and not self.is_sample:
            return Pool(self.extended, self._encoder, is_fitted=hasattr(self._encoder, "columns_"))
        earlier = self._earlier.frame
        unused = [name for name, role, _ in self.batch.unused or () if name in earlier and role not in ENTITY_ROLES]
        encoder = copy.copy(self._encoder)
        encoder.id = self.index.id_column
        encoder.ignore = sorted(self.index.ignored | {name for name in unused if self._marks_batch(name, earlier)})
        return Pool(joined([self.extended, earlier]), encoder, batch=range(len(self.frame)))

    def _marks_batch(self, name: str, earlier: pl.DataFrame) -> bool:
        """Whether a column that this batch has no use for would only tell the batches apart: a month, or a counter.

        A flag that is nearly always off, and happens to be off throughout this batch, does not.
        """
        if name == self.index.id_column:
            return False
        value = self.extended[name].head(1)
        return 2 * earlier[name].cast(value.dtype, strict=False).eq_missing(value).sum() < len(earlier)

    @property
    def _cache(self) -> str:
        return f"{self.store.path}.cache"

    def _answers_to_add(self) -> dict[int, Entry] | None:
        """The first answers that the discovery lacks; None if more has changed, so that it must be told all again."""
        if self._replayed is None:
            return None
        history, n_entries, n_seated = self._replayed
        n_new = history.n_entries - n_entries
        if history is not self.history or history.revised_at > n_entries or len(self.answers) != n_seated + n_new:
            return None
        return dict(islice(self.answers.items(), n_seated, None))

    def _yields_to(self, hold: Hold, holder: str) -> bool:
        return hold.holder not in (holder, self.author) and hold.until > time.time()

    def _held_rows(self, holds: list[Hold]) -> dict[str, int]:
        """By key, the held rows that are still where they were, and have no answer."""
        rows = {key: row for hold in holds for key, row in hold.rows.items() if key not in self._seating.by_key}
        places = self.follower.unmoved([Entry("", key=key, row=row + 1) for key, row in rows.items()])
        moved = [key for key, place in zip(rows, places, strict=True) if place is None]
        found = rows | dict(zip(moved, self.index.find_keys(moved) if moved else [], strict=True))
        return {key: row for key, row in found.items() if row is not None}

    def _pick(self, n: int, goal: str, like: str | None, held: Mapping[str, int]) -> dict[int, str | None]:
        """Rows with their offers. The held rows count as waiting for an answer, so these are unlike them too."""
        discovery = self.discovery
        if goal == "unknown":
            discovery.flag(self.flagged)
        if held:
            self._replayed = None
            stored = self.store.offers()
            for key, row in held.items():
                discovery.skip(row, offer=self.population.offer(stored.get(key)))
        rows = discovery.ask(min(n, len(self.frame)), goal=goal, like=like).tolist()
        offers = {row: discovery.offer(row) for row in self._distinct(rows, n, {*self._seating.by_key, *held})}
        return {row: offer and self.population.text(offer) for row, offer in offers.items()}

    def _claim(self, offers: Mapping[int, str | None], holder: str, seconds: int, *, insists: bool) -> bool:
        """False if another process was quicker. A project that cannot be written can still ask, but for draws."""
        rows = dict(zip(self.index.keys(list(offers)), offers, strict=True))
        texts = {key: text for key, text in zip(rows, offers.values(), strict=True) if text}
        hold = Hold(holder, rows, int(time.time()) + seconds)
        try:
            return self.store.claim(hold, texts, lambda other: not insists and self._yields_to(other, holder))
        except StoreError:
            if any(map(self.population.is_draw, texts.values())):
                raise
            return True

    def _distinct(self, rows: list[int], n: int, taken: set[str]) -> list[int]:
        keys = self.index.keys(rows)
        if len(set(keys)) == len(keys) and taken.isdisjoint(keys):
            return rows
        # Only repeated rows are left, and identical ones need no answer of their own.
        digests = self.index.digests
        is_open = ~digests.is_in(pl.Series(as_digests(taken), dtype=pl.UInt64).implode())
        order = pl.concat([pl.Series(rows, dtype=pl.UInt32), is_open.arg_true()])
        return order.filter(is_open.gather(order) & digests.gather(order).is_first_distinct())[:n].to_list()
