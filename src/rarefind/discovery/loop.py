"""The ask/tell loop."""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from rarefind.compute.process import require_polars
from rarefind.discovery.advice import Advice
from rarefind.discovery.explain import Explanation, explain
from rarefind.discovery.goals import GOALS
from rarefind.discovery.goals.protocol import Request, Setting
from rarefind.discovery.html_form import discovery_html
from rarefind.discovery.knowledge import Knowledge
from rarefind.discovery.outlook import ClassSummary, Outlook
from rarefind.discovery.pool import Pool
from rarefind.discovery.sizes import SizeEstimator
from rarefind.discovery.strategies.auto import Auto
from rarefind.discovery.strategies.names import as_strategy
from rarefind.discovery.strategies.protocol import Strategy
from rarefind.encoding.encoder import Encoder, Names
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.text_model import Embed
from rarefind.errors import InputError
from rarefind.frames.convert import with_index
from rarefind.learning.answers import Answers, Event, Marked, Offer, Renamed, Skipped, Told
from rarefind.learning.labels import Label, as_label, as_labels, check_class_count
from rarefind.learning.labels_needed import labels_needed

if TYPE_CHECKING:
    from rarefind.detection.detector import RareDetector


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
    embed : bool, str or path, default=False
        Read prose by its meaning: True for the default text model, or a name on Hugging Face, or a folder. It needs
        the extra `text`.
    entity : column name or names, optional
        Also compare each row with the earlier rows of its customer, device or the like. The ids are no features.
    time : column name, optional
        What puts an entity's rows in order, unless it is the table's one column of dates.
    labels : mapping of row to label, optional
        Earlier answers to start from.
    since : int, optional
        The rows from this position on are a new batch. Questions, class sizes, the outlook and the detector's figures
        are about those alone. The earlier rows show what is not new, and their labels still count and train.
    normal : list of labels, optional
        The classes that are normal; the rest are of interest. By default a class is of interest
        unless it has a name such as "normal" or is plainly the bulk of the table.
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
        embed: Embed = False,
        entity: Names = None,
        time: str | None = None,
        labels: Mapping[int, Label] | None = None,
        since: int | None = None,
        normal: Iterable[Label] | None = None,
        cache: str | Path | None = None,
        random_state: int | None = 0,
    ) -> None:
        require_polars()
        strategy = as_strategy(strategy)
        if cache is not None and isinstance(strategy, Auto):
            strategy = replace(strategy, cache=Path(cache))
        self._strategy = strategy
        self._seed = _as_seed(random_state)
        self._normal = None if normal is None else set(as_labels(normal))
        if isinstance(data, Pool):
            if since is not None:
                raise InputError("a Pool has its batch already; leave out since=")
            self.pool = data
        else:
            frame, id = with_index(data, id)
            embed_cache = None if cache is None else f"{cache}.embeddings"
            encoder = Encoder(
                ignore=ignore,
                id=id,
                categorical=categorical,
                embed=embed,
                embed_cache=embed_cache,
                entity=entity,
                time=time,
            )
            self.pool = Pool(frame, encoder, batch=_as_batch(since, len(frame)))
        self._flagged = np.empty(0, np.intp)
        self.clear()
        if labels is not None:
            for row, label in labels.items():
                self.tell(row, label)

    def ask(self, n: int = 1, *, goal: str = "discover", like: Label | None = None) -> np.ndarray:
        """Return up to `n` unanswered rows, best first and unlike each other. Asking changes no later question.

        The goal "discover" looks for a class not seen yet. "collect" looks for more rows of the class `like`, or of
        every class of interest. "refine" asks where a detector would be unsure. "audit" draws rows at random, which
        gives `outlook` a bound on the share of rows in unseen classes. "unknown" asks about the rows given to `flag`.
        "verify" draws rows with known chances, which measure the `detector`. "auto" follows `advice`.
        """
        n = _as_integer(n, "n")
        if n < 0:
            raise InputError(f"n must be 0 or more, not {n}")
        if goal not in GOALS:
            raise InputError(f"there is no goal {goal!r}; choose from {', '.join(GOALS)}")
        if like is not None and goal != "collect":
            raise InputError('like= names the class to collect; pass it with goal="collect"')
        code = None if like is None else self._code_of(like)
        offers = self._goal(goal).ask(self._knowledge, Request(n, code, self._flagged))
        if not isinstance(offers, dict):
            offers = dict.fromkeys(offers.tolist(), Offer(goal))
        self._offers |= offers
        return np.array(list(offers), np.intp)

    def training_for(self, goal: str) -> Callable[[], object] | None:
        """The training that `ask` would do first for this goal, if any. It may run while more answers are told."""
        if goal == "auto":
            goal = self.advice().goal
        if goal != "verify" or not self._knowledge.evidence.is_open.any():
            return None
        return self._goal("verify").ranking(self._knowledge)

    def look_ahead(self, goal: str) -> None:
        """Do now what `ask` would do for this goal after one more label, whichever that is. It changes no question."""
        if goal == "refine" or (goal == "auto" and self.advice().goal in ("refine", "train")):
            self._goal("refine").look_ahead(self._knowledge)

    def offer(self, row: int) -> Offer | None:
        """The question that a row answered, or else the last one that `ask` put it as; `None` if there is none.

        A caller that takes the answer in another process keeps this, and passes it to `tell` or `skip`.
        """
        position = self._as_row(row)
        if position in self._answers.labels or position in self._answers.skipped:
            return self._answers.offers.get(position)
        return self._offers.get(position)

    def tell(self, row: int, label: Label, *, offer: Offer | None = None) -> None:
        """Give a row its class, or a different one. A new class may appear at any time."""
        label = as_label(label)
        if label not in self._answers.counts:
            check_class_count(len(self._answers.counts) + 1)
        self._record(Told(self._as_row(row), label, offer or self.offer(row)))

    def skip(self, row: int, *, offer: Offer | None = None) -> None:
        """Leave a row without a label, and do not ask about it again."""
        self._record(Skipped(self._as_row(row), offer or self.offer(row)))

    def rename(self, old: Label, new: Label) -> None:
        """Rename a class. If `new` exists, the two merge."""
        self._record(Renamed(self._as_class(old), as_label(new)))

    def mark(self, label: Label, *, normal: bool) -> None:
        """Set a class as normal or as of interest."""
        self._record(Marked(self._as_class(label), bool(normal)))

    def flag(self, rows: ArrayLike) -> None:
        """Set the rows that the goal "unknown" asks about, such as those that a detector did not know."""
        self._flagged = np.array([self._as_row(row) for row in np.ravel(rows)], np.intp)

    def undo(self) -> Event | None:
        """Take back the last tell, skip, rename or mark, and return it; `None` if there is none."""
        if not self._events:
            return None
        event = self._events.pop()
        self._replay()
        return event

    def clear(self) -> None:
        """Forget every question and answer, and keep the work done on the table."""
        self._offers: dict[int, Offer] = {}
        self._events: list[Event] = []
        self._replay()

    def explain(self, row: int) -> Explanation:
        """Say what sets a row apart, in the table's own columns and units, beside the closest labelled row."""
        require_polars()
        return explain(self.pool, self._as_row(row), self._answers.labels)

    def outlook(self) -> Outlook:
        """Say whether more questions are likely to show a new class, and how large each known class is."""
        require_polars()
        chance = self._goal("auto").forecast(self._knowledge).chance
        return Outlook(chance, self.classes, self._goal("audit").result(self._knowledge))

    def advice(self) -> Advice:
        """Say what to do next: discover, collect a named class, refine, verify or train. The goal "auto" follows it."""
        require_polars()
        return self._goal("auto").advice(self._knowledge)

    def has_run_dry(self, label: Label) -> bool:
        """Whether collecting is unlikely to find more rows of this class."""
        return self._goal("collect").has_run_dry(self._knowledge.evidence, self._code_of(label))

    def detector(self, **options: Any) -> "RareDetector":
        """Fit a `RareDetector`, with these options, on the labels and the unlabelled rest of the table.

        Its classes have the roles that `classes` shows. If none is normal, the unlabelled rows stand for one that is.
        Answers to the goal "verify" set its threshold, and give its `quality_`.
        """
        from rarefind.discovery.detecting import fit_detector

        require_polars()
        if "normal" not in options:
            self._knowledge.require_interest("a detector")
        normal = [label for label in self._answers.classes if self._knowledge.is_normal(label)]
        if not normal and self._normal:
            normal = sorted(self._normal, key=str)  # a name for the unlabelled rows
        return fit_detector(self._knowledge, {"normal": normal, "random_state": self._seed} | options)

    def labels_needed(self) -> dict[Label, int]:
        """The classes of interest that have too few labels to train on, and how many more each needs."""
        counts = self._answers.counts
        return labels_needed({label: count for label, count in counts.items() if not self._knowledge.is_normal(label)})

    @property
    def classes(self) -> list[ClassSummary]:
        """The known classes in the order found, each with its estimated size and its role."""
        knowledge = self._knowledge
        labels = list(self._answers.labels.values())
        if not labels:
            return []
        sizes = self._sizes(knowledge)
        return [
            ClassSummary(
                label=label,
                n_labeled=self._answers.counts[label],
                estimated_rows=int(size),
                normal=knowledge.is_normal(label),
                normal_is_guessed=knowledge.is_guessed(label),
                found_at=labels.index(label) + 1,
                estimated_range=(int(low), int(high)),
            )
            for label, size, low, high in zip(knowledge.evidence.names, *sizes, strict=True)
        ]

    @property
    def labels(self) -> dict[int, Label]:
        """The label of each labelled row, in the order given."""
        return dict(self._answers.labels)

    @property
    def skipped(self) -> list[int]:
        return list(self._answers.skipped)

    @property
    def columns(self) -> list[Column]:
        """Each column's role, with the reason for it."""
        return list(self.pool.encoder.columns_)

    def _repr_html_(self) -> str:
        return discovery_html(self._knowledge)

    def __getstate__(self) -> dict[str, Any]:
        """What strategies and goals have prepared may hold closures, and is made again when it is needed."""
        state = dict(self.__dict__)
        state.pop("_setting", None)
        return state

    def _record(self, event: Event) -> None:
        self._events.append(event)
        self._answers.apply(event)
        self._take_stock()

    def _replay(self) -> None:
        self._answers = Answers(self._normal or (), self._events)
        self._take_stock()

    def _take_stock(self) -> None:
        self._knowledge = Knowledge(self.pool, self._answers, guess_roles=self._normal is None)

    def _goal(self, name: str) -> Any:
        return self._setting.goal(name)

    @cached_property
    def _setting(self) -> Setting:
        return Setting(self.pool, self._strategy, self._seed)

    @cached_property
    def _sizes(self) -> SizeEstimator:
        return SizeEstimator(self.pool)

    def _as_row(self, row: object) -> int:
        position = _as_integer(row, "a row")
        n_rows = len(self.pool.frame)
        if not 0 <= position < n_rows:
            raise InputError(f"there is no row {position}; the rows are 0 to {n_rows - 1}")
        return position

    def _as_class(self, label: object) -> Label:
        name = as_label(label)
        if name not in self._answers.counts:
            raise InputError(f"no row has the label {name!r}; the classes are: {self._knowledge.listed_classes()}")
        return name

    def _code_of(self, label: object) -> int:
        return self._answers.classes.index(self._as_class(label))


def _as_integer(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InputError(f"{what} must be one integer, not {value!r}") from None


def _as_batch(since: Any, n_rows: int) -> range | None:
    if since is None:
        return None
    start = _as_integer(since, "since")
    if not 0 <= start < n_rows:
        raise InputError(f"since is the position of the new batch's first row, from 0 to {n_rows - 1}, and not {start}")
    return range(start, n_rows)


def _as_seed(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(np.random.default_rng(random_state).bytes(4))
    seed = _as_integer(random_state, "random_state")
    if seed < 0:
        raise InputError(f"random_state must be 0 or more, not {seed}")
    return seed
