"""The ask/tell loop."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rarefind.discovery.audit import RandomAudit
from rarefind.discovery.collect import Collector
from rarefind.discovery.explain import Explanation, explain
from rarefind.discovery.outlook import ClassSummary, Outlook, chance_of_new_class
from rarefind.discovery.pool import Pool
from rarefind.discovery.sizes import SizeEstimator
from rarefind.discovery.strategies.auto import Auto
from rarefind.discovery.strategies.names import as_strategy
from rarefind.discovery.strategies.protocol import PENDING, Evidence, Picker, Strategy
from rarefind.encoding.encoder import Encoder
from rarefind.errors import InputError
from rarefind.frames.convert import as_frame
from rarefind.learning.answers import Answers, Event, Marked, Renamed, Skipped, Told
from rarefind.learning.labels import Label, as_label
from rarefind.learning.roles import guess_normal
from rarefind.limits import MAX_CLASSES

if TYPE_CHECKING:
    from rarefind.detection.detector import RareDetector

GOALS = ("discover", "collect", "refine", "audit")


class Discovery:
    """Ask about the rows of a table that teach the most, and take the answers.

    Parameters
    ----------
    data : DataFrame or array-like of shape (n_rows, n_columns)
        A raw table from NumPy, pandas, polars or Arrow. Rows are named by position, from 0.
    strategy : str or Strategy, default="auto"
        How to look for new classes: "auto", "seder", "kernel", "farthest", "random", or a strategy object.
    ignore, id, categorical
        Column names that correct the guessed roles, which `columns` reports.
    labels : mapping of row to label, optional
        Earlier answers to start from.
    normal : list of labels, optional
        The classes that are normal; the rest are of interest. By default it is guessed from their sizes.
    cache : path, optional
        A file that keeps the preparation of a large table between runs. It can be deleted at any time.
    random_state : int, default=0
        The same table, seed and answers give the same questions.

    Examples
    --------
    >>> values = np.random.default_rng(0).normal(size=(500, 2))
    >>> values[7] = 9
    >>> discovery = Discovery(values)
    >>> for _ in range(3):
    ...     row = discovery.ask()[0]
    ...     discovery.tell(row, "odd" if row == 7 else "usual")
    >>> discovery.labels[7]
    'odd'
    """

    def __init__(
        self,
        data: Any,
        *,
        strategy: str | Strategy = "auto",
        ignore: Iterable[str] = (),
        id: str | None = None,
        categorical: Iterable[str] = (),
        labels: Mapping[int, Label] | None = None,
        normal: Iterable[Label] | None = None,
        cache: str | Path | None = None,
        random_state: int | None = 0,
    ) -> None:
        self._strategy = as_strategy(strategy)
        if cache is not None and isinstance(self._strategy, Auto):
            self._strategy = replace(self._strategy, cache=Path(cache))
        self._seed = _as_seed(random_state)
        self._normal = None if normal is None else {as_label(label) for label in _as_list(normal)}
        encoder = Encoder(ignore=ignore, id=id, categorical=categorical)
        self.pool = data if isinstance(data, Pool) else Pool(as_frame(data), encoder)
        self.clear()
        for row, label in ({} if labels is None else labels).items():
            self.tell(row, label)

    def ask(self, n: int = 1, *, goal: str = "discover", like: Label | None = None) -> np.ndarray:
        """Return up to `n` unanswered rows, best first and unlike each other. Asking changes nothing.

        The goal "discover" looks for a class not seen yet. "collect" looks for more rows of the class `like`, or of
        every class of interest. "refine" asks where a detector would be unsure. "audit" draws rows at random, which
        gives `outlook` a bound on the share of rows in unseen classes.
        """
        if (n := _as_integer(n, "n")) < 0:
            raise InputError(f"n must be 0 or more, not {n}")
        if goal not in GOALS:
            raise InputError(f"there is no goal {goal!r}; choose from {', '.join(GOALS)}")
        if like is not None and goal != "collect":
            raise InputError('like= names the class to collect; pass it with goal="collect"')
        if goal == "audit":
            return self._audit.next_rows(self._answers, n)
        evidence, pick = self._evidence(), self._picker(goal, like)
        points: list[int] = []
        while len(points) < n and evidence.is_open.any():
            points.append(point := pick(evidence))
            evidence.is_open[point] = False
            evidence = evidence._replace(
                points=np.append(evidence.points, point), classes=np.append(evidence.classes, PENDING)
            )
        rows = self.pool.first_row[points].astype(np.intp)
        if len(rows) < n:  # only duplicates are left
            taken = [*self._answers.labels, *self._answers.skipped, *rows]
            rows = np.append(rows, np.delete(np.arange(self.pool.n_rows), taken)[: n - len(rows)])
        return rows

    def tell(self, row: int, label: Label) -> None:
        """Give a row its class, or a different one. A new class may appear at any time."""
        label = as_label(label)
        if label not in self._answers.counts and len(self._answers.counts) >= MAX_CLASSES:
            raise InputError(f"{label!r} would pass the limit of {MAX_CLASSES:,} classes; merge some first")
        self._record(Told(self._as_row(row), label))

    def skip(self, row: int) -> None:
        """Leave a row without a label, and do not ask about it again."""
        self._record(Skipped(self._as_row(row)))

    def rename(self, old: Label, new: Label) -> None:
        """Rename a class. If `new` exists, the two merge."""
        self._record(Renamed(self._as_class(old), as_label(new)))

    def mark(self, label: Label, *, normal: bool) -> None:
        """Set a class as normal or as of interest."""
        self._record(Marked(self._as_class(label), bool(normal)))

    def undo(self) -> Event | None:
        """Take back the last tell, skip, rename or mark, and return it; `None` if there is none."""
        if not self._events:
            return None
        event = self._events.pop()
        self._answers = Answers(self._normal or (), self._events)
        return event

    def clear(self) -> None:
        """Forget every answer, and keep the work done on the table."""
        self._events: list[Event] = []
        self._answers = Answers(self._normal or ())

    def explain(self, row: int) -> Explanation:
        """Say what sets a row apart, in the table's own columns and units, beside the closest labelled row."""
        return explain(self.pool, self._as_row(row), self._answers.labels)

    def outlook(self) -> Outlook:
        """Say whether more questions are likely to show a new class, and how large each known class is."""
        return Outlook(chance_of_new_class(self._evidence()), self.classes, self._audit.result(self._answers))

    def has_run_dry(self, label: Label) -> bool:
        """Whether collecting is unlikely to find more rows of this class."""
        evidence = self._evidence()
        return self._collector.has_run_dry(evidence, evidence.names.index(self._as_class(label)))

    def detector(self, **options: Any) -> "RareDetector":
        """Fit a `RareDetector`, with these options, on the labels and the unlabelled rest of the table."""
        from rarefind.detection.detector import RareDetector

        if len(self._answers.counts) < 2:
            raise InputError(
                f"a detector needs labels of two classes or more, and the classes are: {self._known_classes()}"
            )
        rows, labels = list(self._answers.labels), list(self._answers.labels.values())
        is_unlabeled = np.ones(self.pool.n_rows, bool)
        is_unlabeled[rows] = False
        classes = self.classes
        normal: list[Label] | None = [summary.label for summary in classes if summary.normal]
        if len(normal or ()) in (0, len(classes)) and all(summary.normal_is_guessed for summary in classes):
            normal = None  # the guess leaves nothing to alert on, and the detector has a rule for that
        roles = {name: getattr(self.pool.encoder, name) for name in ("ignore", "id", "categorical")}
        detector = RareDetector(**{"normal": normal, "random_state": self._seed, **roles, **options})
        y = np.array(labels, None if len({*map(type, labels)}) == 1 else object)
        return detector.fit(self.pool.frame[rows], y, unlabeled=self.pool.frame.filter(is_unlabeled))

    @property
    def classes(self) -> list[ClassSummary]:
        """The known classes in the order found, each with its estimated size and its role."""
        evidence, labels = self._evidence(), list(self._answers.labels.values())
        if not labels:
            return []
        sizes = dict(zip(evidence.names, self._sizes(evidence).tolist(), strict=True))
        normal = guess_normal(sizes) if self._normal is None else set()
        return [
            ClassSummary(
                label=label,
                n_labeled=self._answers.counts[label],
                estimated_rows=size,
                normal=self._answers.is_normal.get(label, label in normal),
                normal_is_guessed=self._normal is None and label not in self._answers.is_normal,
                found_at=labels.index(label) + 1,
            )
            for label, size in sizes.items()
        ]

    @property
    def labels(self) -> dict[int, Label]:
        """The label of each labelled row, in the order given."""
        return dict(self._answers.labels)

    @property
    def skipped(self) -> list[int]:
        return list(self._answers.skipped)

    @property
    def columns(self) -> list[Any]:
        """Each column's role, with the reason for it."""
        return list(self.pool.encoder.columns_)

    def _record(self, event: Event) -> None:
        self._events.append(event)
        self._answers.apply(event)

    def _evidence(self) -> Evidence:
        names = self._answers.classes
        code_of = {label: code for code, label in enumerate(names)}
        rows = np.array([*self._answers.labels, *self._answers.skipped], np.intp)
        classes = [code_of[label] for label in self._answers.labels.values()] + [PENDING] * len(self._answers.skipped)
        points = self.pool.point_of[rows].astype(np.intp)
        is_open = np.ones(len(self.pool.counts), bool)
        is_open[points] = False
        return Evidence(points, np.array(classes, np.intp), names, is_open)

    def _picker(self, goal: str, like: Label | None) -> Picker:
        if goal == "discover":
            return self._discoverer
        if goal == "refine":
            return self._refiner if len(self._answers.counts) > 1 else self._discoverer
        if like is not None:
            wanted = [self._answers.classes.index(self._as_class(like))]
        elif not (wanted := [code for code, summary in enumerate(self.classes) if not summary.normal]):
            raise InputError("no class of interest has been found yet; discover one first, or name a class to collect")
        return lambda evidence: self._collector.pick(evidence, wanted)

    @cached_property
    def _discoverer(self) -> Picker:
        return self._strategy.prepare(self.pool, self._seed)

    @cached_property
    def _refiner(self) -> Picker:
        from rarefind.discovery.refine import Refine

        return Refine().prepare(self.pool, self._seed)

    @cached_property
    def _collector(self) -> Collector:
        return Collector(self.pool)

    @cached_property
    def _sizes(self) -> SizeEstimator:
        return SizeEstimator(self.pool)

    @cached_property
    def _audit(self) -> RandomAudit:
        return RandomAudit(self.pool, self._seed)

    def _known_classes(self) -> str:
        return ", ".join(map(repr, self._answers.classes)) or "none yet"

    def _as_row(self, row: object) -> int:
        position = _as_integer(row, "a row")
        if not 0 <= position < self.pool.n_rows:
            raise InputError(f"there is no row {position}; the rows are 0 to {self.pool.n_rows - 1}")
        return position

    def _as_class(self, label: object) -> Label:
        if (name := as_label(label)) not in self._answers.counts:
            raise InputError(f"no row has the label {name!r}; the classes are: {self._known_classes()}")
        return name


def _as_integer(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InputError(f"{what} must be one integer, not {value!r}") from None


def _as_seed(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(np.random.default_rng(random_state).bytes(4))
    if (seed := _as_integer(random_state, "random_state")) < 0:
        raise InputError(f"random_state must be 0 or more, not {seed}")
    return seed


def _as_list(labels: Any) -> list[Any]:
    return [labels] if np.isscalar(labels) else list(labels)
