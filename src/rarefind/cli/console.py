"""The terminal: results on stdout, progress and errors on stderr."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from rarefind.compute.progress import COMPILING, Advance, listening
from rarefind.wording import counted, listed

if TYPE_CHECKING:
    from rarefind.encoding.kinds.protocol import Column

# Markup is off because cells, column names and class names are the user's text.
stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_CONTROLS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}


def printable(value: object) -> str:
    """The user's text with control characters spelled out, so that it cannot steer the terminal."""
    return str(value).translate(_CONTROLS)


def print_notes(notes: Iterable[object]) -> None:
    for note in notes:
        stderr.print(f"note: {printable(note)}")


@contextmanager
def warnings_as_notes() -> Iterator[None]:
    """Print the library's warnings about the user's data as notes, once the block has succeeded."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    print_notes(dict.fromkeys(str(warning.message) for warning in caught))


def print_roles(n_rows: int, columns: Sequence["Column"]) -> None:
    """Report the guessed column roles: a few names for each role in use, then for each reason to leave one out."""
    from rarefind.encoding.entities.suggestion import entity_suggestions

    n_own = sum(not column.is_added for column in columns)
    stderr.print(f"{counted(n_rows, 'row')} and {counted(n_own, 'column')}")
    used = defaultdict(list)
    left_out = defaultdict(list)
    for column in columns:
        if column.is_used:
            used[column.role].append(column.name)
        elif not column.is_added:
            left_out[f"left out as {column.role} ({column.reason})"].append(column.name)
    for heading, names in (used | left_out).items():
        stderr.print(printable(f"  {heading}: {listed(names)}"))
    if prose := [column.name for column in columns if column.role == "text" and column.is_text]:
        print_notes([f"the prose in {listed(prose)} is read by its words; --embed reads it by meaning"])
    print_notes(entity_suggestions(columns))


def print_rows(
    title: str, header: Sequence[str], rows: Iterable[Sequence[object]], total: Sequence[object] = ()
) -> None:
    """Print a table whose first column is names and whose other columns are figures."""
    table = Table(box=box.SIMPLE if total else box.SIMPLE_HEAD, show_footer=bool(total), show_edge=False)
    for position, name in enumerate(header):
        footer = printable(total[position]) if total else ""
        table.add_column(printable(name), footer, justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    stdout.print(f"\n{printable(title)}", style="bold", soft_wrap=True)
    if table.row_count:
        stdout.print(table)


@cache
def _print_once(message: str) -> None:
    stderr.print(message)


@contextmanager
def _say_if_compiling(description: str, total: int | None) -> Iterator[Advance]:
    if description == COMPILING:
        _print_once(description)
    yield lambda steps: None


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the library's progress while the block runs. Print results after it."""
    if not stderr.is_terminal:
        with listening(_say_if_compiling):
            yield
        return
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=stderr, transient=True, redirect_stdout=False)

    @contextmanager
    def show(description: str, total: int | None) -> Iterator[Advance]:
        bar = bars.add_task(printable(description), total=total)
        try:
            yield lambda steps: bars.advance(bar, steps)
        finally:
            bars.remove_task(bar)

    with bars, listening(show):
        yield
