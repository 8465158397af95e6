"""Keep what later batches need of the open one, and erase what the user no longer wants kept."""

import json
from collections.abc import Collection

from rarefind.frames.convert import plain_name
from rarefind.project.batches import entity_frames, keep_frame, kept_frame, sample_of
from rarefind.project.row_index import json_cells
from rarefind.project.store import Store
from rarefind.project.view import ProjectView


def keep_batch(project: ProjectView, digest: str) -> None:
    """Store a sample of the open batch and, with entities, their last rows and the answered rows' standings."""
    store = project.store
    formats = {name: spelling._asdict() for name, spelling in project.formats.items()}
    batch = project.batch._replace(digest=digest, formats=formats)
    keep_frame(store, batch.sample_name, sample_of(project.extended.drop(project.index.ignored)))
    store.remember(batch.setting)
    project.batch = batch
    project.batches[batch.number - 1] = batch
    if project.entities is None:
        return
    project.entities.keep()
    rows = {answer.key or "": row for row, answer in project.answers.items() if answer.batch == batch.number}
    kept_rows = store.kept_rows(rows)
    standings = project.standings([rows[key] for key in kept_rows])
    store.keep(kept._replace(standings=own) for kept, own in zip(kept_rows.values(), standings, strict=True))


def erase_ignored(project: ProjectView) -> None:
    """Take the ignored columns out of every row that has been kept. A history needs its entities and their times."""
    store = project.store
    names = set(map(plain_name, project.index.ignored))
    if not names:
        return
    trimmed = []
    for kept in store.kept_rows().values():
        cells = json.loads(kept.cells or "{}")
        rest = {name: cell for name, cell in cells.items() if plain_name(name) not in names}
        if len(rest) < len(cells):
            trimmed.append(kept._replace(cells=json_cells(rest), is_whole=0))
    store.keep(trimmed)
    for batch in project.batches:
        if batch.digest is not None:
            _erase(store, batch.sample_name, names)
    if project.entities is not None:
        needed = {plain_name(source.name) for source in project.entities.stage.sources}
        for frame_name in entity_frames(store):
            _erase(store, frame_name, names - needed)


def _erase(store: Store, frame_name: str, plain_names: Collection[str]) -> None:
    frame = kept_frame(store, frame_name)
    if erased := [name for name in frame.columns if plain_name(name) in plain_names]:
        keep_frame(store, frame_name, frame.drop(erased))
