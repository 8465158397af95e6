"""A project in the place of the table or the history, for the commands that apply a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rarefind.errors import InputError, option

if TYPE_CHECKING:
    import polars as pl

    from rarefind.detection.model import Model
    from rarefind.project.store import Store


class Inputs(NamedTuple):
    table: Path
    history: "Path | pl.DataFrame | None"
    reading: dict[str, Any]


def inputs_of(model: "Model", table: Path, history: list[Path] | None, reading: dict[str, Any]) -> Inputs:
    """A project stands for its latest batch, read as it was added, and with the project's history by default."""
    earlier = history_of(history)
    store = _project_at(table)
    if store is None:
        return Inputs(table, earlier, reading)

    from rarefind.project.entity_history import kept_history
    from rarefind.project.opener import Opener
    from rarefind.project.remembered import updated_reading

    batch = Opener(store, None, None).batches[-1]
    file = batch.find_file(table)
    if file is None:
        raise InputError(f"the latest batch of {table} is {batch.name}, which is not at hand; name a table instead")
    if earlier is None and model.encoder.standings_:
        earlier = kept_history(store)
    return Inputs(file, earlier, updated_reading(batch.reading, reading))


def only_history(given: list[Path] | None) -> Path | None:
    if given and len(given) > 1:
        raise InputError(f"give {option('history')} once: the latest file, the files joined into one, or their project")
    return given[0] if given else None


def history_of(given: list[Path] | None) -> "Path | pl.DataFrame | None":
    """A project stands for the rows that it keeps of each entity."""
    history = only_history(given)
    store = None if history is None else _project_at(history)
    if store is None:
        return history

    from rarefind.project.entity_history import kept_history

    rows = kept_history(store)
    if rows is None:
        raise InputError(f"{history} has no {option('entity')}, so it keeps no history; give a table's file instead")
    return rows


def _project_at(path: Path) -> "Store | None":
    from rarefind.project.store import Store, is_project

    return Store(path) if is_project(path) and path.exists() else None
