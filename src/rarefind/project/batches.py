"""The batches of a project: where each one's table is, and the rows that the project keeps in its stead."""

import io
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from rarefind.project.row_index import RowIndex
from rarefind.project.store import Store
from rarefind.reading.address import Address, as_location

SAMPLE_ROWS = 10_000  # these show a class of one row in a thousand, to within a third
SAMPLE_BYTES = 2**23  # wide rows are sampled more thinly, so that years of batches stay a small file
FEWEST_SAMPLED = 100

ENTITIES = "entities"  # the setting that `entity_history.py` keeps
_SETTING = "batch "


class Batch(NamedTuple):
    """One table of a project. Each is a setting of its own, so that no process writes over another's batch."""

    number: int  # from 1
    name: str
    n_rows: int
    time: str  # when it was added
    columns: list[str]
    reading: dict[str, Any]
    places: list[str]  # its file, relative to the project's folder and then in full; none for a frame
    digest: str | None = None  # of its rows when they were sampled; none if they never were
    formats: dict[str, dict[str, Any]] | None = None  # each column's `Format` then, which the sample does not show
    unused: list[list[str]] | None = None  # the name, role and reason of each column that it has no use for

    @property
    def setting(self) -> dict[str, Any]:
        return {setting_name(self.number): self._asdict()}

    @property
    def sample_name(self) -> str:
        return f"sample {self.number}"

    def files(self, project: Path) -> list[Path]:
        """Where its table may be. The project may have been moved with it, or without it."""
        locations = map(as_location, self.places)
        return [place if isinstance(place, Address) else _resolved(_folder(project) / place) for place in locations]

    def find_file(self, project: Path) -> Path | None:
        return next((file for file in self.files(project) if isinstance(file, Address) or file.exists()), None)

    def folder(self, project: Path) -> Path:
        """The working folder stands in for that of a frame or a server."""
        folders = [file.parent for file in self.files(project) if not isinstance(file, Address)]
        return next(filter(Path.is_dir, folders), Path.cwd())

    def is_at(self, table: Path, project: Path) -> bool:
        return str(_resolved(table)) in map(str, self.files(project))

    def moved_to(self, table: Path, project: Path) -> Self:
        """An address is stored without its password."""
        places = [str(_resolved(table))]
        if not isinstance(table, Address):
            with suppress(ValueError):  # they are on different drives
                places.insert(0, os.path.relpath(places[0], _folder(project)))
        return self._replace(name=table.name, places=places)


def setting_name(number: int) -> str:
    return f"{_SETTING}{number}"


def stored_batches(settings: Mapping[str, Any]) -> list[Batch]:
    """The setting of one that was taken back is empty."""
    batches = [Batch(**fields) for name, fields in settings.items() if name.startswith(_SETTING) and fields]
    return sorted(batches, key=lambda batch: batch.number)


def rows_digest(index: RowIndex) -> str:
    """The same for the same rows, in whatever order and file format."""
    numbers = index.digests.to_numpy()
    return f"{numbers.sum():x} {len(numbers)}"


def sample_of(frame: pl.DataFrame) -> pl.DataFrame:
    """A uniform sample, in the table's order. A small table is its own sample."""
    n_fitting = int(SAMPLE_BYTES * len(frame) / max(frame.estimated_size(), 1))
    return thinned(frame, int(np.clip(n_fitting, FEWEST_SAMPLED, SAMPLE_ROWS)))


def thinned(frame: pl.DataFrame, n_rows: int) -> pl.DataFrame:
    if len(frame) <= n_rows:
        return frame
    return frame[np.sort(np.random.default_rng(0).choice(len(frame), n_rows, replace=False))]


def keep_frame(store: Store, name: str, frame: pl.DataFrame) -> None:
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    store.keep_frame(name, buffer.getvalue())


def kept_frame(store: Store, name: str) -> pl.DataFrame:
    return pl.read_parquet(store.frame(name))


def kept_sample(store: Store, batch: Batch) -> pl.DataFrame:
    """It is empty for a first table that was gone when the second was added."""
    if batch.digest is None:
        return pl.DataFrame()
    return kept_frame(store, batch.sample_name)


def tail_name(number: int) -> str:
    return f"tail {number}"


def entity_frames(store: Store) -> list[str]:
    return list((store.settings().get(ENTITIES) or {}).get("frames", ()))


def forget_entities(store: Store) -> None:
    for name in entity_frames(store):
        store.keep_frame(name, b"")
    store.remember({ENTITIES: None})


def _folder(project: Path) -> Path:
    return _resolved(project).parent


def _resolved(path: Path) -> Path:
    if isinstance(path, Address):
        return path
    return Path(os.path.realpath(path.expanduser()))
