"""Ask about a huge table at once, while another thread prepares the default strategy.

Only the choice of the next row differs meanwhile. The table, its row numbers and the way that answers are saved are
the same before and after, so nothing has to be carried over when the preparation ends.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from rarefind.compute.progress import Advance, listening
from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies.auto import Auto
from rarefind.discovery.strategies.protocol import Evidence, Picker
from rarefind.neighbors.gaps import sq_dist_to_nearest

MOST_AWAITED = 200_000  # points, which are prepared in a few seconds


class Preparation:
    """Work on a thread that does not keep the program from ending."""

    def __init__(self) -> None:
        self.picker: Future[Picker] = Future()
        self._step = ""

    @property
    def step(self) -> str | None:
        """What is being done, and how far that is; None before the start and after the end."""
        if not self.picker.running():
            return None
        return self._step or "Starting"

    def start(self, prepare: Callable[[], Picker]) -> None:
        self.picker.set_running_or_notify_cancel()
        threading.Thread(target=copy_context().run, args=[self._run, prepare], daemon=True).start()

    def _run(self, prepare: Callable[[], Picker]) -> None:
        try:
            with listening(self._follow):
                self.picker.set_result(prepare())
        except Exception as error:  # the next question raises it
            self.picker.set_exception(error)

    @contextmanager
    def _follow(self, description: str, total: int | None) -> Iterator[Advance]:
        self._step = description
        n_done = 0

        def advance(n_steps: int) -> None:
            nonlocal n_done
            n_done += n_steps
            if total:
                self._step = f"{description}, {n_done / total:.0%}"

        yield advance


@dataclass(frozen=True)
class AutoInBackground(Auto):
    """Until `Auto` is ready, farthest-first traversal of the pool's sample. So its questions depend on the clock."""

    preparation: Preparation = field(default_factory=Preparation)

    def prepare(self, pool: Pool, seed: int) -> Picker:
        prepare = partial(super().prepare, pool, seed)
        if len(pool.counts) <= MOST_AWAITED:
            return prepare()
        sample, _ = pool.sample
        view = pool.robust[sample]
        self.preparation.start(prepare)
        picker = self.preparation.picker

        def pick(evidence: Evidence) -> int:
            is_open = evidence.is_open[sample]
            if picker.done() or not is_open.any():
                return picker.result()(evidence)
            if len(evidence.points):
                scores = sq_dist_to_nearest(view, pool.robust[evidence.points])
            else:
                scores = -sq_dist_to_nearest(view, view.mean(axis=0, keepdims=True))
            return int(sample[is_open][np.argmax(scores[is_open])])

        return pick
