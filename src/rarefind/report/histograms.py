"""The histograms of a table's columns. Each column's kind draws its own."""

import numpy as np
import polars as pl

from rarefind.encoding.histograms import Histogram
from rarefind.encoding.kinds.protocol import Column

DRAWN_ROWS = 20_000  # more would not move a bar by a pixel


class Histograms:
    """Each column's histogram over a sample of the rows, made when it is first wanted."""

    def __init__(self, frame: pl.DataFrame, columns: list[Column]) -> None:
        self._frame = frame
        self._columns = {column.name: column for column in columns}
        self._rows = np.sort(np.random.default_rng(0).choice(len(frame), min(len(frame), DRAWN_ROWS), replace=False))
        self._made: dict[str, Histogram | None] = {}

    def __getitem__(self, name: str) -> Histogram | None:
        if name not in self._made:
            cells = self._frame[name]
            self._made[name] = self._columns[name].histogram(cells, cells.gather(self._rows))
        return self._made[name]
