"""`Project`: the ask/tell loop over a project file, in Python."""

import os
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from rarefind.discovery.advice import Advice
from rarefind.discovery.explain import Explanation
from rarefind.discovery.outlook import ClassSummary, Outlook
from rarefind.encoding.encoder import COLUMN_OPTIONS
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.text_model import Embed, model_name
from rarefind.errors import InputError
from rarefind.files import has_project_header
from rarefind.frames.convert import find_columns, with_index
from rarefind.learning.answers import Offer
from rarefind.learning.labels import Label, as_label, as_labels
from rarefind.notebook.display import NotebookPage
from rarefind.project.adding import add_batches, open_or_add
from rarefind.project.batches import Batch
from rarefind.project.history import describe
from rarefind.project.ledger import Disagreement
from rarefind.project.opener import Data, require_rows
from rarefind.project.opening import load_project
from rarefind.project.summary import progress
from rarefind.project.view import Answer, ProjectView
from rarefind.reading.address import as_location
from rarefind.reading.options import ReadOptions

if TYPE_CHECKING:
    from rarefind.detection.detector import RareDetector

Names = str | Iterable[str] | None

SEVERAL_COLUMNS = {"ignore", "categorical", "entity"}  # the roles that are lists


class Project:
    """`Discovery` with each answer saved as it is given, and with further batches to come.

    The commands and the page work on the same file, at the same time if need be. Rows are positions in the open batch,
    from 0. A notebook shows a project as the labelling page. Class names are text, and spellings that
    differ in case or spacing name one class.

    Parameters
    ----------
    path : str or Path
        The project file. It is made if it is missing.
    data : DataFrame, array-like, str or Path, optional
        A table, or its file. If it is one of the project's batches, or an edited copy of the latest, that batch is
        opened. Otherwise it is added. The default is the latest batch.
    ignore, id, categorical, embed, entity, time
        As for `Discovery`. The project remembers them; "" drops one.
    normal : list of labels, optional
        The classes that are normal; all others are of interest.
    author : str, optional
        Who gives the answers. The default is the login name.
    **reading
        The options of `read_table`, which are remembered too.

    Attributes
    ----------
    view : ProjectView
        What the commands and the page use.

    Examples
    --------
    >>> import tempfile
    >>> march, april = np.random.default_rng(0).normal(size=(2, 500, 2))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     project = Project(f"{folder}/sensors.rarefind", march)
    ...     project.tell(7, "odd")
    ...     project.add(april)
    ...     [found.label for found in project.classes], project.labels
    (['odd'], {})
    """

    def __init__(
        self,
        path: str | Path,
        data: Any = None,
        *,
        ignore: Names = None,
        id: str | None = None,
        categorical: Names = None,
        embed: Embed | None = None,
        entity: Names = None,
        time: str | None = None,
        normal: Iterable[Label] | Label | None = None,
        author: str | None = None,
        **reading: Any,
    ) -> None:
        self._path = Path(path).expanduser().absolute()
        self._lock = threading.RLock()
        if data is None and not has_project_header(self._path):
            raise InputError(f"there is no project {path}; give it a table to start with")
        given = {"ignore": ignore, "id": id, "categorical": categorical, "embed": embed, "entity": entity, "time": time}
        table, roles = _table_and_roles(data, given)
        if table is None:
            view = load_project(self._path, reading=_checked(reading), roles=roles, discover=False, needs_rows=False)
        else:
            view = open_or_add(self._path, table, reading=_checked(reading), roles=roles)
        if author is not None:
            view.sign_as(author)
        if normal is not None:
            view.set_normal(map(str, as_labels(normal)))
        self._adopt(view)

    def add(self, data: Any, *, allow_broken: bool = False, **options: Any) -> None:
        """Make a table, or its file, the next batch, and open it. If it is a batch already, that one is opened.

        The classes, roles, options and labels carry on. `options` replace those of the column roles and of reading.
        A column that is plainly in other units than in the last batch is an `InputError`, unless `allow_broken` is set.
        """
        roles = {name: options.pop(name, None) for name in COLUMN_OPTIONS}
        table, roles = _table_and_roles(data, roles)
        if table is None:
            raise InputError("give add a table, or the name of its file")
        with self._lock:
            view = add_batches(self._path, [table], reading=_checked(options), roles=roles, allow_broken=allow_broken)
            view.author = self.view.author
            self._page.close()
            self._adopt(view)

    def ask(self, n: int = 1, *, goal: str = "discover", like: Label | None = None) -> np.ndarray:
        """As `Discovery.ask`. Rows that other people, tabs or sheets are being asked about are left to them."""
        with self._current() as view:
            return np.array(view.ask(n, goal, None if like is None else _name(like)), np.intp)

    def tell(self, row: int, label: Label, *, note: str | None = None) -> None:
        """Give a row its class. If another author gave it a different one, theirs holds until `settle`."""
        with self._current() as view:
            position = self._as_row(row)
            view.record([Answer(position, _name(label), note)])
            if found := view.disagreement_at(position):
                warnings.warn(f"row {position} is {found.opinions}; the first holds until it is settled", stacklevel=2)

    def skip(self, row: int, *, note: str | None = None) -> None:
        """Leave a row without a label, and do not ask about it again. Another author's label stays."""
        with self._current() as view:
            view.record([Answer(self._as_row(row), None, note)])

    def settle(self, row: int | str, label: Label) -> None:
        """End a disagreement, which is named by its `row` or its `key`."""
        with self._current() as view:
            view.settle(row if isinstance(row, str) else self._as_row(row), _name(label))

    def rename(self, old: Label, new: Label) -> None:
        """Rename a class in every batch. If `new` exists, the two merge."""
        with self._current(needs_rows=False) as view:
            view.rename(_name(old), _name(new))

    def mark(self, label: Label, *, normal: bool) -> None:
        """Set a class as normal or as of interest."""
        with self._current(needs_rows=False) as view:
            view.mark(_name(label), normal=normal)

    def flag(self, rows: ArrayLike) -> None:
        """Set the rows that the goal "unknown" asks about. They are not saved."""
        with self._current() as view:
            view.flagged = np.array([self._as_row(row) for row in np.ravel(rows)], np.intp)

    def undo(self) -> str | None:
        """Take back the author's own last change, and say what it was; `None` if there is none."""
        with self._current(needs_rows=False) as view:
            return view.last_action() and describe(view.undo())

    def offer(self, row: int) -> Offer | None:
        """As `Discovery.offer`."""
        with self._current() as view:
            return view.discovery.offer(self._as_row(row))

    def explain(self, row: int) -> Explanation:
        """As `Discovery.explain`. A `closest_row` past the batch's last is a labelled row of another batch."""
        with self._current() as view:
            return view.discovery.explain(self._as_row(row))

    def outlook(self) -> Outlook:
        """As `Discovery.outlook`, for the open batch."""
        with self._current() as view:
            return view.discovery.outlook()

    def advice(self) -> Advice:
        """As `Discovery.advice`."""
        with self._current() as view:
            return view.discovery.advice()

    def has_run_dry(self, label: Label) -> bool:
        """As `Discovery.has_run_dry`."""
        with self._current() as view:
            return view.has_run_dry(_name(label))

    def detector(self, **options: Any) -> "RareDetector":
        """As `Discovery.detector`, on the labels of every batch. It needs none of their tables."""
        from rarefind.detection.leaks import LeakWarning

        with self._current(needs_rows=False) as view:
            detector = view.detector(**options)
        for message in detector.warnings_:
            warnings.warn(message, LeakWarning, stacklevel=2)
        return detector

    def labels_needed(self) -> dict[Label, int]:
        """As `Discovery.labels_needed`."""
        with self._current(needs_rows=False) as view:
            return view.discovery.labels_needed()

    @property
    def classes(self) -> list[ClassSummary]:
        """The classes of every batch, each with its role and its estimated size in the open one."""
        with self._current() as view:
            return view.discovery.classes

    @property
    def labels(self) -> dict[int, str]:
        """The label of each labelled row of the open batch."""
        with self._current() as view:
            return {row: answer.label for row, answer in view.answers.items() if answer.label is not None}

    @property
    def skipped(self) -> list[int]:
        with self._current() as view:
            return [row for row, answer in view.answers.items() if answer.label is None]

    @property
    def disagreements(self) -> list[Disagreement]:
        """The rows that authors have labelled differently, each with their `answers`: `author`, `label` and `note`."""
        with self._current() as view:
            return view.disagreements

    @property
    def columns(self) -> list[Column]:
        """Each column's role, with the reason for it."""
        with self._current(needs_rows=False) as view:
            return list(view.columns)

    @property
    def frame(self) -> pl.DataFrame:
        """The open batch."""
        with self._current() as view:
            return view.frame

    @property
    def batches(self) -> list[Batch]:
        """Each batch's `number`, `name`, `n_rows`, `columns` and the `time` when it was added, the oldest first."""
        return list(self.view.batches)

    def __repr__(self) -> str:
        view = self.view
        batch = f"batch {view.batch.number} of {len(view.batches)}, {view.batch.n_rows:,} rows"
        return f"<Project {self._path.name}: {batch}; {progress(view)}>"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        if self.view.is_sample:
            return {"text/plain": repr(self)}
        return self._page.mimebundle(repr(self))

    def _adopt(self, view: ProjectView) -> None:
        view.save()
        self.view = view
        self._page = NotebookPage(view, self._lock)
        for note in view.notes:
            warnings.warn(note, stacklevel=3)

    @contextmanager
    def _current(self, *, needs_rows: bool = True) -> Iterator[ProjectView]:
        """The view with others' changes in it. A notebook's page calls from another thread."""
        with self._lock:
            if needs_rows:
                require_rows(self.view)
            self.view.refresh()
            yield self.view

    def _as_row(self, row: Any) -> int:
        n_rows = len(self.view.frame)
        if not isinstance(row, Integral) or not 0 <= int(row) < n_rows:
            raise InputError(f"there is no row {row!r}; the rows are 0 to {n_rows - 1}")
        return int(row)


def _table_and_roles(data: Any, given: dict[str, Any]) -> tuple[Data | None, dict[str, Any]]:
    """The roles as the project stores them: only those that are given, and columns by name."""
    roles = {name: value for name, value in given.items() if value is not None}
    table: Data | None = None
    if isinstance(data, str | os.PathLike):
        table = as_location(data)
    elif data is not None:
        table, id = with_index(data, roles.get("id"))
        if id is not None:
            roles["id"] = id
    for role, value in roles.items():
        if role == "embed":
            roles[role] = value is True or model_name(value or False) or False
        elif role in SEVERAL_COLUMNS:
            columns = [value] if isinstance(value, str | int) else value
            roles[role] = [_column_name(column, table) for column in columns]
        else:
            roles[role] = _column_name(value, table)
    return table, roles


def _column_name(column: str | int, table: Data | None) -> str:
    """A position would be another column's in a batch that has gained one."""
    if isinstance(table, pl.DataFrame) and column != "":
        return find_columns(column, table.columns)[0]
    return str(column)


def _checked(reading: dict[str, Any]) -> dict[str, Any]:
    """A misspelt option is a TypeError, and is not remembered."""
    ReadOptions(**{name: value for name, value in reading.items() if value})
    return {name: value for name, value in reading.items() if value is not None}


def _name(label: object) -> str:
    return str(as_label(label))
