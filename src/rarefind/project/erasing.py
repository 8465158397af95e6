"""Take columns that are ignored from now on out of every row that the project has kept."""

import json
from collections.abc import Collection, Sequence

from rarefind.frames.convert import plain_name
from rarefind.project.batches import Batch, keep_frame, kept_sample
from rarefind.project.row_index import json_cells
from rarefind.project.store import Store


def erase_columns(store: Store, batches: Sequence[Batch], ignored: Collection[str]) -> None:
    if not ignored:
        return
    names = set(map(plain_name, ignored))
    trimmed = []
    for kept in store.kept_rows().values():
        cells = json.loads(kept.cells or "{}")
        rest = {name: cell for name, cell in cells.items() if plain_name(name) not in names}
        if len(rest) < len(cells):
            trimmed.append(kept._replace(cells=json_cells(rest), is_whole=0))
    store.keep(trimmed)
    for batch in batches:
        sample = kept_sample(store, batch)
        if erased := [name for name in sample.columns if plain_name(name) in names]:
            keep_frame(store, batch.sample_name, sample.drop(erased))
