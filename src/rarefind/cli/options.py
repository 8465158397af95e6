"""The options for reading a table and for its column roles, which every command shares."""

import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rarefind.compute.process import threads_from_environment
from rarefind.reading.address import as_location

if TYPE_CHECKING:
    from rarefind.reading.table import Table

TableFile = Annotated[
    Path,
    typer.Argument(
        metavar="TABLE",
        parser=as_location,
        help="CSV, xlsx, Parquet, JSON, a log, a database file, postgresql://USER@HOST/DATABASE, or a project file.",
    ),
]

Ignore = Annotated[list[str] | None, typer.Option("--ignore", metavar="COL", help="Leave this column out. Repeatable.")]
Id = Annotated[str | None, typer.Option("--id", metavar="COL", help="The column that names each row.")]
Categorical = Annotated[
    list[str] | None,
    typer.Option("--categorical", metavar="COL", help="This column holds codes, not amounts. Repeatable."),
]
Embed = Annotated[
    bool | None,
    typer.Option("--embed/--no-embed", help="Read prose by its meaning. Downloads a text model of 23 MB once."),
]
EmbedModel = Annotated[
    str | None,
    typer.Option("--embed-model", metavar="NAME", help="Embed with this model from Hugging Face, or in this folder."),
]
Entity = Annotated[
    list[str] | None,
    typer.Option("--entity", metavar="COL", help="Compare each row with this customer's, or device's, earlier ones."),
]
Time = Annotated[
    str | None, typer.Option("--time", metavar="COL", help="What orders an entity's rows, if several columns could.")
]

Separator = Annotated[
    str | None,
    typer.Option(
        "--separator", metavar="CHAR", help="What stands between cells, such as ';' or 'tab'; 'none' for a log."
    ),
]
Encoding = Annotated[str | None, typer.Option("--encoding", metavar="NAME", help="The text encoding, such as cp1250.")]
Decimal = Annotated[str | None, typer.Option("--decimal", metavar="MARK", help="The decimal mark: '.' or ','.")]
DateOrder = Annotated[
    str | None, typer.Option("--date-order", metavar="ORDER", help="How to read 01/02/03: dmy, mdy or ymd.")
]
Header = Annotated[
    int | None, typer.Option("--header", metavar="LINE", help="The line with the column names; 0 if there is none.")
]
Sheet = Annotated[str | None, typer.Option("--sheet", metavar="NAME", help="The sheet of a workbook.")]
Pad = Annotated[bool | None, typer.Option("--pad", help="Fill the end of a short row with gaps.")]
TableName = Annotated[
    str | None, typer.Option("--table", metavar="NAME", help="The table of a database, or of a file with several.")
]
Query = Annotated[str | None, typer.Option("--query", metavar="SQL", help="Or a SELECT statement, for a database.")]


Author = Annotated[
    str | None, typer.Option("--author", metavar="NAME", help="Who gives the answers.", show_default="the login name")
]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, as keywords for `load_table` or `Encoder`."""
    return {name: value for name, value in options.items() if value is not None}


_PREFIX = "shared_"  # keeps the option --table apart from the argument TABLE
_ROLES = {
    "ignore": Ignore,
    "id": Id,
    "categorical": Categorical,
    "embed": Embed,
    "embed_model": EmbedModel,
    "entity": Entity,
    "time": Time,
}
_READING = {
    "separator": Separator,
    "encoding": Encoding,
    "decimal": Decimal,
    "date_order": DateOrder,
    "header": Header,
    "sheet": Sheet,
    "pad": Pad,
    "table": TableName,
    "query": Query,
}


@dataclass(frozen=True)
class ReadingOptions:
    """The options that the user set for reading a file, as keywords for `load_table` and `read_batches`."""

    reading: dict[str, Any]


@dataclass(frozen=True)
class TableOptions(ReadingOptions):
    """Also the column roles that the user set, as keywords for `Encoder`, `Discovery` and `RareDetector`."""

    roles: dict[str, Any]
    author: str | None = None  # only a command that works on a project takes one

    def load(self, path: Path, *labels: str) -> "Table":
        """Read a table. The columns in `labels`, and those with a role, stay as written."""
        from rarefind.reading.options import columns_as_written
        from rarefind.reading.table import load_table

        return load_table(path, text=columns_as_written(self.roles, *labels), **self.reading)


def _with_one_embed(roles: dict[str, Any]) -> dict[str, Any]:
    """The library has one option for both flags. A folder is made absolute, since a project remembers it."""
    name = roles.pop("embed_model", None)
    if name is None:
        return roles
    if not name or roles.get("embed") is False:
        return roles | {"embed": False}
    from rarefind.encoding.text_model import model_name

    return roles | {"embed": model_name(name)}


def _every_core() -> AbstractContextManager[None]:
    """A command runs polars anyway, which has counted the cores that a container allows."""
    import polars as pl

    from rarefind.compute.blocks import resources

    return resources(threads=threads_from_environment() or pl.thread_pool_size())


def with_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Put the shared options in the place of the command's `TableOptions` or `ReadingOptions` parameter."""
    signature = inspect.signature(command)
    (slot,) = (p for p in signature.parameters.values() if p.annotation in (TableOptions, ReadingOptions))
    has_roles = slot.annotation is TableOptions
    shared = _ROLES | _READING if has_roles else _READING
    if has_roles and "project" in signature.parameters:
        shared = {"author": Author} | shared

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        reading = given(**{name: arguments.pop(_PREFIX + name) for name in _READING})
        if has_roles:
            roles = given(**{name: arguments.pop(_PREFIX + name) for name in _ROLES})
            arguments[slot.name] = TableOptions(
                reading, _with_one_embed(roles), arguments.pop(_PREFIX + "author", None)
            )
        else:
            arguments[slot.name] = ReadingOptions(reading)
        with _every_core():
            command(**arguments)

    parameters = [p for p in signature.parameters.values() if p is not slot]
    for name, annotation in shared.items():
        parameters.append(inspect.Parameter(_PREFIX + name, slot.KEYWORD_ONLY, default=None, annotation=annotation))
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run
